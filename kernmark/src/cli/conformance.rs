//! `kernmark conformance`.

use kernmark_core::{Error, ErrorKind, Registry, Result};

use super::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {}

pub fn conformance(_args: &Args, _registry: &Registry, _console: &Console) -> Result<Exit> {
    Err(Error::new(ErrorKind::Unsupported, "it is not written yet"))
}
