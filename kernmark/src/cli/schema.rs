//! `kernmark schema`.

use kernmark_core::Result;

use super::{Exit, console};

#[derive(clap::Args)]
pub struct Args {
    /// The kind of file
    of: Format,
}

#[derive(Clone, clap::ValueEnum)]
enum Format {
    Manifest,
    Results,
}

pub fn schema(args: &Args) -> Result<Exit> {
    let text = match args.of {
        Format::Manifest => include_str!("../../schemas/manifest.json"),
        Format::Results => include_str!("../../schemas/results.json"),
    };
    console::to_stdout(|out| out.write_all(text.as_bytes())).map(|()| Exit::Success)
}
