//! `kernmark report`, and the rendered files of `run` and `merge`.

use std::ffi::OsString;
use std::io::{self, Write};
use std::path::{Path, PathBuf};

use kernmark_core::Result;
use kernmark_report::files::{self, Run};
use kernmark_results::{OutputFile, Results, SCHEMA, write_json};

use super::{Console, Exit, console, replacing};

#[derive(clap::Args)]
pub struct Args {
    /// Runs, as `run --json` wrote them. With no format, their tables are printed
    #[arg(required = true, value_name = "RESULTS.json")]
    paths: Vec<PathBuf>,
    #[command(flatten)]
    formats: Formats,
}

pub fn report(args: &Args, console: &Console) -> Result<Exit> {
    let outputs = args.formats.open(&args.paths, console)?;
    let loaded = args
        .paths
        .iter()
        .map(|path| Ok((path.display().to_string(), Results::load(path)?)))
        .collect::<Result<Vec<_>>>()?;
    let runs: Vec<_> = loaded.iter().map(|(name, results)| (&**name, results)).collect();
    outputs.write(&runs)?;
    let written: Vec<_> =
        args.formats.given().map(|(_, path)| path.display().to_string()).collect();
    let text = std::fmt::from_fn(|out| {
        let shown: Vec<_> =
            runs.iter().filter(|_| written.is_empty()).map(|(_, run)| *run).collect();
        for run in &shown {
            write!(out, "{}", kernmark_report::results(run, 15, console.width()))?;
        }
        write!(out, "{}", kernmark_report::trend(&shown, console.width()))
    });
    console
        .emit(&serde_json::json!({ "schema": SCHEMA, "files": written }), text)
        .map(|()| Exit::Success)
}

#[derive(clap::Args)]
#[command(next_help_heading = "Reports")]
pub struct Formats {
    /// Write a page with the answer and charts, which works offline
    #[arg(long, value_name = "FILE")]
    html: Option<PathBuf>,
    /// Write a summary for a pull request's comment
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Write a row for each result
    #[arg(long, value_name = "FILE")]
    csv: Option<PathBuf>,
    /// Write the times as github-action-benchmark reads them, as customSmallerIsBetter
    #[arg(long, value_name = "FILE")]
    github_benchmark: Option<PathBuf>,
    /// Write the times as Bencher reads them, with its json adapter
    #[arg(long, value_name = "FILE")]
    bencher: Option<PathBuf>,
}

impl Formats {
    fn given(&self) -> impl Iterator<Item = (&'static str, &PathBuf)> {
        let all = [
            ("--html", &self.html),
            ("--markdown", &self.markdown),
            ("--csv", &self.csv),
            ("--github-benchmark", &self.github_benchmark),
            ("--bencher", &self.bencher),
        ];
        all.into_iter().filter_map(|(flag, path)| Some((flag, path.as_ref()?)))
    }

    pub fn paths(&self) -> impl Iterator<Item = &PathBuf> {
        self.given().map(|(_, path)| path)
    }

    /// The same options, for another command.
    pub fn words(&self) -> Vec<OsString> {
        self.given().flat_map(|(flag, path)| [flag.into(), path.into()]).collect()
    }

    /// Refuses, before anything runs, a file that cannot be written or would replace an input.
    pub fn open<'a>(
        &'a self,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
        console: &Console,
    ) -> Result<Outputs> {
        let contents = |flag| match flag {
            "--html" => replacing::HTML,
            "--markdown" => replacing::MARKDOWN,
            "--csv" => replacing::CSV,
            _ => replacing::JSON,
        };
        console.protect_from(self.given().map(|(flag, path)| (path, contents(flag))), inputs)?;
        self.given()
            .map(|(flag, path)| Ok((flag, Rendered::new(path, console)?)))
            .collect::<Result<_>>()
            .map(Outputs)
    }
}

/// A file for people, or standard output.
pub struct Rendered(Option<OutputFile>);

impl Rendered {
    pub fn new(path: &Path, console: &Console) -> Result<Self> {
        if path == "-" {
            console.give_away_stdout();
            return Ok(Self(None));
        }
        OutputFile::new(path).map(Some).map(Self)
    }

    pub fn write(&self, contents: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
        match &self.0 {
            Some(file) => file.write(contents),
            None => console::to_stdout(contents),
        }
    }
}

pub struct Outputs(Vec<(&'static str, Rendered)>);

impl Outputs {
    /// Tries each, even if one fails.
    pub fn write(&self, runs: &[Run<'_>]) -> Result<()> {
        let outcomes = self.0.iter().map(|(flag, file)| {
            file.write(|out| match *flag {
                "--html" => out.write_all(files::page(runs).as_bytes()),
                "--markdown" => out.write_all(files::markdown(runs).as_bytes()),
                "--csv" => files::csv(runs, out),
                "--bencher" => write_json(out, &files::bencher(runs)),
                _ => write_json(out, &files::github_benchmark(runs)),
            })
        });
        outcomes.collect::<Vec<_>>().into_iter().collect()
    }
}
