//! `kernmark trace export`, and the timeline of `run --trace`.

use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Level, Result, log};
use kernmark_results::{OutputFile, Results, SCHEMA};
use kernmark_trace::{Export, Trace};

use super::options::Filters;
use crate::cli::console::{Console, to_stdout};
use crate::cli::replacing::{CSV, JSON};

#[derive(clap::Args)]
#[command(group = clap::ArgGroup::new("form").args(["perfetto", "csv"]).required(true).multiple(true))]
pub struct Args {
    /// The files or the folder of one run
    #[arg(required = true, value_name = "PATH")]
    paths: Vec<PathBuf>,
    /// Write a timeline with an arrow from each launch to its kernel; - is standard output
    #[arg(long, value_name = "FILE")]
    perfetto: Option<PathBuf>,
    /// Write a row for each span; - is standard output
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    #[command(flatten)]
    filters: Filters,
}

fn is_stdout(path: &Path) -> bool {
    path == "-"
}

pub(super) fn export(args: &Args, console: &Console) -> Result<()> {
    type Writer = fn(&mut Export, &mut dyn Write) -> io::Result<()>;
    let forms: [(_, Writer); 2] =
        [(&args.perfetto, Export::write_perfetto), (&args.csv, Export::write_csv)];
    let timeline = args.perfetto.iter().map(|path| (path, JSON));
    console.protect_from(timeline.chain(args.csv.iter().map(|path| (path, CSV))), &args.paths)?;
    let mut outputs = Vec::new();
    for (path, write) in forms.into_iter().filter_map(|(path, write)| Some((path.as_ref()?, write)))
    {
        outputs.push(((!is_stdout(path)).then(|| OutputFile::new(path)).transpose()?, write));
    }

    let mut export = Export::read(&args.paths, &args.filters.filter())?;
    for (file, write) in &outputs {
        match file {
            Some(file) => file.write(|out| write(&mut export, out))?,
            None => to_stdout(|out| write(&mut export, out))?,
        }
    }
    let Export { format, count, warnings, .. } = &export;
    let document = serde_json::json!({
        "schema": SCHEMA, "format": format, "exported": count, "warnings": warnings,
    });
    if outputs.iter().any(|(file, _)| file.is_none()) {
        // Standard output holds the export, and nothing else.
        warnings
            .iter()
            .for_each(|warning| log!(&*console.logger(), Level::Warning, "{}", warning.message));
        return console.emit(&document, "");
    }
    let warnings = kernmark_report::trace::warnings(warnings, console.width());
    console.emit(&document, format_args!("exported {count} spans\n{warnings}"))
}

/// The file of `run --trace`, checked before the run so that none is made in vain.
pub struct Timeline(OutputFile);

impl Timeline {
    pub fn new<'a>(
        path: &'a PathBuf,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        console: &'a Console,
    ) -> Result<Self> {
        if is_stdout(path) {
            return Err(Error::invalid(
                "--trace needs a file, since the results go to standard output",
            ));
        }
        console.protect_from([(path, JSON)], inputs)?;
        OutputFile::new(path).map(Self)
    }

    pub fn write(&self, results: &Results, console: &Console) -> Result<()> {
        let profiles = results.results.iter().map(|row| (row.id.clone(), row.spans.clone()));
        let trace = Trace::from_profiles(profiles);
        if trace.spans.is_empty() {
            log!(
                &*console.logger(),
                Level::Warning,
                "no target gave a profile, so --trace wrote nothing"
            );
            return Ok(());
        }
        self.0.write(|out| trace.write_perfetto(out))
    }
}
