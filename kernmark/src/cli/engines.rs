//! The options that go to backends and engines.

use kernmark_bench_harness::Options;
use kernmark_core::Result;

#[derive(clap::Args)]
#[group(id = "engines")]
pub struct Args {}

impl Args {
    pub fn apply(&self, _options: &mut Options) -> Result<()> {
        Ok(())
    }
}
