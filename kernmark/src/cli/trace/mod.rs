//! `kernmark trace`.

mod export;
mod record;

use std::path::PathBuf;

use clap::Subcommand;
use kernmark_core::{Result, Span, SpanKind};
use kernmark_report::files::{diff_page, summary_page};
use kernmark_report::trace::{self as tables, View};
use kernmark_trace::{Diff, Filter, Summary, Trace};
use serde::Serialize;

pub use self::export::Timeline;
use super::report::Rendered;
use super::{Console, Exit, values};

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

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
struct Filters {
    /// Only these kinds: api, allocation, transfer, dispatch, fill, layer
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    kind: Vec<SpanKind>,
    /// Only names that hold this text, in either case; may be repeated
    #[arg(long, value_name = "TEXT")]
    name: Vec<String>,
    /// Only spans that start at least this long after the trace's first, such as 10ms
    #[arg(long, value_name = "TIME", value_parser = offset)]
    from: Option<u64>,
    /// Only spans that start less than this long after the trace's first
    #[arg(long, value_name = "TIME", value_parser = offset)]
    to: Option<u64>,
}

#[derive(clap::Args)]
pub struct Shown {
    /// How many rows of each table to show, or all
    #[arg(long, value_name = "N", default_value = "20", value_parser = values::layers, help_heading = "Tables")]
    top: usize,
    /// Show kernels with their namespaces and signatures
    #[arg(long, help_heading = "Tables")]
    full_names: bool,
    /// Write the tables with charts, as a page that works offline
    #[arg(long, value_name = "FILE", help_heading = "Tables")]
    html: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

fn offset(text: &str) -> Result<u64, &'static str> {
    let parsed =
        humantime::parse_duration(text).ok().and_then(|time| time.as_nanos().try_into().ok());
    parsed.ok_or("give a time with its unit, such as 2s or 1.5ms")
}

impl Filters {
    fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        (filter.kinds, filter.names) = (self.kind.clone(), self.name.clone());
        (filter.from_ns, filter.to_ns) = (self.from, self.to);
        filter
    }
}

impl Shown {
    fn view(&self) -> View {
        View { top: self.top, full_names: self.full_names }
    }

    fn summarise(&self, paths: &[PathBuf], console: &Console) -> Result<()> {
        let page = self.page(paths, console)?;
        let summary = Summary::read(paths, &self.filters.filter())?;
        console
            .emit(&summary, tables::summary(&summary, self.view()))
            .and(page(&|| summary_page(&summary, self.view())))
    }

    /// Checks the outputs, and gives what writes the page if one was asked for.
    fn page(
        &self,
        inputs: &[PathBuf],
        console: &Console,
    ) -> Result<impl Fn(&dyn Fn() -> String) -> Result<()> + use<>> {
        console.protect_from(&self.html, inputs)?;
        let file = self.html.as_ref().map(|path| Rendered::new(path, console)).transpose()?;
        Ok(move |page: &dyn Fn() -> String| {
            file.iter().try_for_each(|file| file.write(|out| out.write_all(page().as_bytes())))
        })
    }

    fn list(&self, paths: &[PathBuf], console: &Console) -> Result<()> {
        #[derive(Serialize)]
        struct Listed<'a> {
            #[serde(flatten)]
            summary: Summary,
            spans: &'a [Span],
        }
        let (mut trace, filter) = (Trace::read(paths)?, self.filters.filter());
        let summary = trace.summary(&filter)?;
        trace.retain(&filter)?;
        console.emit(&Listed { summary, spans: &trace.spans }, tables::listing(&trace, self.view()))
    }
}

pub fn trace(command: Command, console: &Console) -> Result<Exit> {
    match command {
        Command::Summary { paths, list, shown } => {
            console.protect(&paths)?;
            if list { shown.list(&paths, console)? } else { shown.summarise(&paths, console)? }
        }
        Command::Diff { before, after, shown } => {
            let page = shown.page(&[before.clone(), after.clone()], console)?;
            let read = |path: &PathBuf| Summary::read([path], &shown.filters.filter());
            let mut diff = Diff::between(&read(&before)?, &read(&after)?);
            diff.paths = Some([before, after].map(|path| path.display().to_string()));
            console
                .emit(&diff, tables::diff(&diff, shown.view()))
                .and(page(&|| diff_page(&diff, shown.view())))?;
        }
        Command::Export(args) => export::export(&args, console)?,
        Command::Record(args) => return record::record(&args, console),
    }
    Ok(Exit::Success)
}
