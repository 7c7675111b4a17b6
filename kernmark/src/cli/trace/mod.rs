//! `kernmark trace`.

mod export;
mod options;
mod record;

use std::path::PathBuf;

use clap::Subcommand;
use kernmark_core::Result;
use kernmark_report::files::diff_page;
use kernmark_report::trace as tables;
use kernmark_trace::{Diff, Summary};

pub use self::export::Timeline;
use self::options::Shown;
use super::{Console, Exit};

#[derive(Subcommand)]
pub enum Command {
    /// Show where the time of a trace went
    Summary {
        /// The files or the folder of one run
        #[arg(required = true, value_name = "PATH")]
        paths: Vec<PathBuf>,
        /// List each span in order of start, in place of the tables
        #[arg(long, conflicts_with = "html", help_heading = "Tables")]
        list: bool,
        #[command(flatten)]
        shown: Shown,
    },
    /// Show what grew, shrank, came and went between two traces, of any formats
    Diff {
        /// The earlier trace, a file or a folder
        before: PathBuf,
        /// The later trace
        after: PathBuf,
        #[command(flatten)]
        shown: Shown,
    },
    /// Write a trace as a timeline for Perfetto, or as CSV
    Export(export::Args),
    /// Run a command under rocprofv3 or nsys, and summarise its trace
    Record(record::Args),
}

pub fn trace(command: Command, console: &Console) -> Result<Exit> {
    match command {
        Command::Summary { paths, list, shown } => {
            console.protect(&paths)?;
            return if list {
                shown.list(&paths, console)
            } else {
                shown.summarise(&paths, console)
            };
        }
        Command::Diff { before, after, shown } => {
            let page = shown.page(&[before.clone(), after.clone()], console)?;
            let read = |path: &PathBuf| Summary::read([path], &shown.filters.filter());
            let mut diff = Diff::between(&read(&before)?, &read(&after)?);
            diff.paths = Some([before, after].map(|path| path.display().to_string()));
            console
                .emit(&diff, tables::diff(&diff, shown.view(console)))
                .and(page(&|| diff_page(&diff, shown.view(console))))?;
        }
        Command::Export(args) => export::export(&args, console)?,
        Command::Record(args) => return record::record(&args, console),
    }
    Ok(Exit::Success)
}
