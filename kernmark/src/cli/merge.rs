//! `kernmark merge`.

use kernmark_bench_harness::Harness;
use kernmark_core::{Error, ErrorKind, Result};

use super::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {}

pub fn merge(_args: &Args, _harness: &Harness, _console: &Console) -> Result<Exit> {
    Err(Error::new(ErrorKind::Unsupported, "it is not written yet"))
}
