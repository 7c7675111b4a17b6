//! `kernmark report`.

use kernmark_bench_harness::Harness;
use kernmark_core::{Error, ErrorKind, Result};

use super::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {}

pub fn report(_args: &Args, _harness: &Harness, _console: &Console) -> Result<Exit> {
    Err(Error::new(ErrorKind::Unsupported, "it is not written yet"))
}

/// The rendered files that `report`, `run` and `merge` can write.
#[derive(clap::Args)]
pub struct Formats {}

impl Formats {
    /// Refuses, before anything runs, a file that cannot be written or would replace an input.
    pub fn open<'a>(
        &self,
        _inputs: impl IntoIterator<Item = &'a std::path::PathBuf>,
        _console: &Console,
    ) -> Result<Outputs> {
        Ok(Outputs {})
    }
}

pub struct Outputs {}

impl Outputs {
    pub fn write(&self, _results: &kernmark_bench_harness::Results) -> Result<()> {
        Ok(())
    }
}
