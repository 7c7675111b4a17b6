//! `kernmark completions`.

use kernmark_core::Result;

use super::{Exit, console};

#[derive(clap::Args)]
pub struct Args {
    /// The shell
    shell: clap_complete::Shell,
}

pub fn completions(args: &Args, mut command: clap::Command) -> Result<Exit> {
    // Into memory, since the generator panics on a closed pipe.
    let mut script = Vec::new();
    clap_complete::generate(args.shell, &mut command, "kernmark", &mut script);
    console::to_stdout(|out| out.write_all(&script)).map(|()| Exit::Success)
}
