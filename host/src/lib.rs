//! The cache, tools and source files on the user's machine. Internal to kernmark: nothing here is
//! kept stable.
//!
//! ```
//! let words = kernmark_host::tokens::mentions("scale(x); // not this");
//! assert_eq!(Vec::from_iter(words.iter().map(|own| own.word.text)), ["scale", "x"]);
//! ```

pub mod code;
mod files;
mod python;
pub mod sources;
mod store;
pub mod tf32;
pub mod tokens;
mod tools;

pub use files::{entries, folder_in, read_within};
pub use python::{environments, site_packages};
pub use store::{Entry, Store, cache_folder};
pub use tools::{Toolkit, find_program};

/// The cores that this process may use.
pub fn cores() -> usize {
    std::thread::available_parallelism().map_or(1, usize::from)
}
