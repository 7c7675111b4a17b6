//! Decoders that make one token at a time.
//!
//! `ports` tells by their names what a decoder's inputs and outputs are for, and `export` makes a plan of
//! that. `steps` is the loop, which is the same on every [`Engine`], and `runner` offers it to the harness.

mod engine;
mod export;
mod ports;
mod runner;
mod sequence;
mod steps;

pub use engine::{Engine, EngineMaker, Phase};
pub use export::{Buffers, Export, Part};
pub use ports::{Job, job_of, takes_an_encoder};
pub use runner::Generator;
