//! The options that say what of a trace is shown, and how.

use std::path::PathBuf;

use kernmark_core::codes::Code;
use kernmark_core::{Result, Span, SpanKind};
use kernmark_report::files::summary_page;
use kernmark_report::trace::{self as tables, View};
use kernmark_trace::{Filter, Summary, Trace};
use serde::Serialize;

use crate::cli::replacing::HTML;
use crate::cli::report::Rendered;
use crate::cli::{Console, Exit, values};

#[derive(clap::Args)]
#[command(next_help_heading = "Filters")]
pub struct Filters {
    /// Only these kinds: api, allocation, transfer, dispatch, fill, layer, operator, range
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
    /// A text in the name of the range or kernel that begins each step [default: ProfilerStep]
    #[arg(long, value_name = "NAME")]
    step: Option<String>,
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
    pub filters: Filters,
}

fn offset(text: &str) -> Result<u64, &'static str> {
    let parsed =
        humantime::parse_duration(text).ok().and_then(|time| time.as_nanos().try_into().ok());
    parsed.ok_or("give a time with its unit, such as 2s or 1.5ms")
}

impl Filters {
    pub fn filter(&self) -> Filter {
        let mut filter = Filter::default();
        (filter.kinds, filter.names) = (self.kind.clone(), self.name.clone());
        (filter.from_ns, filter.to_ns) = (self.from, self.to);
        filter.step.clone_from(&self.step);
        filter
    }
}

impl Shown {
    pub fn view(&self, console: &Console) -> View {
        let width = console.width().filter(|_| !self.full_names);
        View { top: self.top, full_names: self.full_names, width }
    }

    pub fn summarise(&self, paths: &[PathBuf], console: &Console) -> Result<Exit> {
        let page = self.page(paths, console)?;
        let summary = Summary::read(paths, &self.filters.filter())?;
        console
            .emit(&summary, tables::summary(&summary, self.view(console)))
            .and(page(&|| summary_page(&summary, self.view(console))))
            .map(|()| exit_for(&summary))
    }

    /// Checks the outputs, and gives what writes the page if one was asked for.
    pub fn page(
        &self,
        inputs: &[PathBuf],
        console: &Console,
    ) -> Result<impl Fn(&dyn Fn() -> String) -> Result<()> + use<>> {
        console.protect_from(self.html.iter().map(|path| (path, HTML)), inputs)?;
        let file = self.html.as_ref().map(|path| Rendered::new(path, console)).transpose()?;
        Ok(move |page: &dyn Fn() -> String| {
            file.iter().try_for_each(|file| file.write(|out| out.write_all(page().as_bytes())))
        })
    }

    pub fn list(&self, paths: &[PathBuf], console: &Console) -> Result<Exit> {
        #[derive(Serialize)]
        struct Listed<'a> {
            #[serde(flatten)]
            summary: Summary,
            spans: &'a [Span],
        }
        let (mut trace, filter) = (Trace::read(paths)?, self.filters.filter());
        let summary = trace.summary(&filter)?;
        let exit = exit_for(&summary);
        trace.retain(&filter)?;
        console
            .emit(
                &Listed { summary, spans: &trace.spans },
                tables::listing(&trace, self.view(console)),
            )
            .map(|()| exit)
    }
}

/// A trace with nothing to show fails.
fn exit_for(summary: &Summary) -> Exit {
    let is_empty = summary.groups.is_empty()
        && summary.layers.is_empty()
        && summary.warnings.iter().any(|own| own.is(Code::NoSpans));
    if is_empty { Exit::Failure } else { Exit::Success }
}
