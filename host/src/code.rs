//! Tells whether two builds made the same code.

use std::path::Path;

use object::{Object, ObjectSection, SectionFlags};
use xxhash_rust::xxh3::Xxh3;

/// A digest of all that is loaded of a library. Lines and names for a debugger are not part of that,
/// and nor is the name of the `tree` that it was built in.
pub fn digest(library: &[u8], tree: Option<&Path>) -> String {
    let tree = tree.and_then(Path::file_name).map(|name| name.as_encoded_bytes());
    let mut digest = Xxh3::new();
    for bytes in loaded_sections(library).unwrap_or_else(|| vec![library]) {
        let mut start = 0;
        if let Some(name) = tree {
            for found in memchr::memmem::find_iter(bytes, name) {
                digest.update(&bytes[start..found]);
                start = found + name.len();
            }
        }
        digest.update(&bytes[start..]);
    }
    format!("{:016x}", digest.digest())
}

/// `None` for what is no ELF file.
fn loaded_sections(library: &[u8]) -> Option<Vec<&[u8]>> {
    let file = object::File::parse(library).ok()?;
    let is_loaded = |section: &object::Section<'_, '_>| {
        let is_allocated = matches!(section.flags(), SectionFlags::Elf { sh_flags, .. } if sh_flags.contains(object::elf::SHF_ALLOC));
        is_allocated && section.name().is_ok_and(|name| !name.starts_with(".note"))
    };
    let all: Option<Vec<_>> =
        file.sections().filter(is_loaded).map(|own| own.data().ok()).collect();
    all.filter(|all| !all.is_empty())
}
