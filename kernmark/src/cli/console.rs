//! Where a command's tables, JSON, log and progress go.

use std::cell::Cell;
use std::fmt::Display;
use std::io::{self, BufWriter, Write};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use indicatif::{ProgressBar, ProgressDrawTarget, ProgressStyle};
use kernmark_bench_harness::Progress;
use kernmark_core::text::{printable, printable_lines};
use kernmark_core::{Error, Level, Logger, Result, StreamLogger, log};
use kernmark_report::Width;
use kernmark_results::{OutputFile, Results, write_json};
use serde::Serialize;

use super::replacing::{self, Contents, JSON};

const PROGRESS_STEPS: f64 = 1000.0;

/// The width of output that goes to no window.
const USUAL_COLUMNS: usize = 100;
const LEAST_COLUMNS: usize = 40;
const MOST_COLUMNS: usize = 10_000;

#[derive(clap::Args)]
#[group(id = "output")]
#[command(next_help_heading = "Output")]
pub struct Args {
    /// Write the result as JSON; with -, standard output holds it and nothing else
    #[arg(long, global = true, value_name = "FILE")]
    json: Option<PathBuf>,
    /// Show every column and whole names, however wide the window is
    #[arg(long, global = true)]
    wide: bool,
    /// none, error, warning, info or verbose
    #[arg(long, global = true, value_name = "LEVEL", default_value = "warning")]
    log_level: Level,
    /// Add the log to this file instead of standard error
    #[arg(long, global = true, value_name = "FILE")]
    log_file: Option<PathBuf>,
}

pub struct Console {
    args: Args,
    json_file: Option<OutputFile>,
    /// Whether standard output holds a report, so that the tables go to standard error.
    stdout_is_taken: Cell<bool>,
    logger: Arc<StreamLogger>,
    /// It draws only on a terminal, and only when told to: a thread of its own would disturb timing.
    bar: ProgressBar,
}

impl Console {
    pub fn new(args: Args) -> Result<Self> {
        let json_file = args.json.as_deref().filter(|path| *path != Path::new("-"));
        let json_file = json_file.map(OutputFile::new).transpose()?;
        let bar = ProgressBar::hidden();
        let logger = Arc::new(match &args.log_file {
            Some(path) if replacing::LOG.would_replace(path).is_some() => {
                let path = path.display();
                return Err(Error::invalid(format!(
                    "the log would be added to {path}; name another file"
                )));
            }
            Some(path) => StreamLogger::file(path, args.log_level)?,
            None => StreamLogger::new(AboveBar(bar.clone()), args.log_level),
        });
        Ok(Self { args, json_file, stdout_is_taken: Cell::new(false), logger, bar })
    }

    pub fn logger(&self) -> Arc<dyn Logger> {
        self.logger.clone()
    }

    /// What tables must fit: `COLUMNS`, or else the window.
    pub fn width(&self) -> Width {
        let given = std::env::var("COLUMNS").ok().and_then(|text| text.parse().ok());
        let window = || Some(terminal_size::terminal_size_of(io::stdout())?.0.0.into());
        let columns = given.filter(|columns| *columns > 0).or_else(window).unwrap_or(USUAL_COLUMNS);
        (!self.args.wide).then_some(columns.clamp(LEAST_COLUMNS, MOST_COLUMNS))
    }

    pub fn json_path(&self) -> Option<&PathBuf> {
        self.args.json.as_ref()
    }

    /// The file of `--json`, if it is one on a disk.
    pub fn json_file(&self) -> Option<&Path> {
        self.json_file.as_ref()?.regular_path()
    }

    /// Refuses a `--json` that would replace one of the command's own inputs, or a profiler's trace.
    pub fn protect<'a>(&self, inputs: impl IntoIterator<Item = &'a PathBuf>) -> Result<()> {
        self.protect_from([], inputs)
    }

    /// As [`Self::protect`], for a command with more outputs, which must not replace each other.
    pub(super) fn protect_from<'a>(
        &self,
        outputs: impl IntoIterator<Item = (&'a PathBuf, Contents)>,
        inputs: impl IntoIterator<Item = &'a PathBuf>,
    ) -> Result<()> {
        let resolve =
            |path: &PathBuf| path.canonicalize().or_else(|_| std::path::absolute(path)).ok();
        let mut taken: Vec<_> = inputs.into_iter().map(resolve).collect();
        let outputs = outputs.into_iter().map(|(path, contents)| (path.clone(), contents));
        for (output, contents) in outputs.chain(self.args.json.clone().map(|path| (path, JSON))) {
            let is_taken = taken.contains(&resolve(&output));
            let lost = is_taken.then_some("an input or another output");
            let Some(lost) = lost.or_else(|| contents.would_replace(&output)) else {
                taken.push(resolve(&output));
                continue;
            };
            let output = output.display();
            return Err(Error::invalid(format!(
                "{output} would replace {lost}; name another file"
            )));
        }
        Ok(())
    }

    pub fn give_away_stdout(&self) {
        self.stdout_is_taken.set(true);
    }

    /// What draws the progress bar.
    pub fn progress(&self) -> impl Fn(Progress<'_>) + Send + Sync + 'static {
        let bar = self.bar.clone();
        move |progress| {
            if bar.length().is_none() {
                let style =
                    ProgressStyle::with_template("{bar:30} {percent:>3}% {elapsed:>3} {wide_msg}");
                bar.set_style(style.unwrap_or_else(|_| ProgressStyle::default_bar()));
                bar.set_length(PROGRESS_STEPS as u64);
                bar.set_draw_target(ProgressDrawTarget::stderr());
            }
            bar.set_position((progress.done * PROGRESS_STEPS) as u64);
            bar.set_message(printable(progress.what));
        }
    }

    /// Gives a command's result: the document where `--json` says, and the text to the reader. Each
    /// is tried even if the other fails.
    pub fn emit(&self, document: &impl Serialize, text: impl Display) -> Result<()> {
        self.emit_with(&|out| write_json(out, document), text)
    }

    /// As [`Self::emit`], for results, which can be large.
    pub fn emit_results(&self, results: &Results, text: impl Display) -> Result<()> {
        self.emit_with(&|out| results.write_to(out), text)
    }

    fn emit_with(
        &self,
        json: &dyn Fn(&mut dyn Write) -> io::Result<()>,
        text: impl Display,
    ) -> Result<()> {
        self.bar.finish_and_clear();
        let saved = self.json_file.as_ref().map_or(Ok(()), |file| file.write(json));
        let is_piped = self.args.json.is_some() && self.json_file.is_none();
        if (is_piped || self.stdout_is_taken.get()) && self.args.log_level != Level::None {
            let _ = write!(BufWriter::new(io::stderr()), "{text}");
        }
        let shown = if self.stdout_is_taken.get() {
            Ok(())
        } else if is_piped {
            to_stdout(json)
        } else {
            to_stdout(|out| write!(out, "{text}"))
        };
        saved.and(shown)
    }

    /// Says where the results that were in the file of `--json` have gone, if they were kept.
    pub fn tell_of_earlier_results(&self, aside: Option<PathBuf>) {
        if let Some(aside) = aside {
            log!(&*self.logger, Level::Warning, "the earlier results are now {}", aside.display());
        }
    }

    /// The error that ends a command always goes to standard error, and to the log file as well.
    pub fn keep_in_log_file(&self, error: &Error) {
        self.bar.finish_and_clear();
        if self.args.log_file.is_some() {
            log!(&*self.logger, Level::Error, "{error}");
        }
    }
}

/// A reader that has seen enough, such as `head`, is no error.
pub fn to_stdout(write: impl FnOnce(&mut dyn Write) -> io::Result<()>) -> Result<()> {
    let mut out = BufWriter::new(io::stdout().lock());
    match write(&mut out).and_then(|()| out.flush()) {
        Err(error) if error.kind() != io::ErrorKind::BrokenPipe => {
            Err(Error::unavailable(format!("cannot write to standard output: {error}")))
        }
        _ => Ok(()),
    }
}

pub fn complain(error: &Error) {
    let _ = writeln!(io::stderr(), "error: {}", printable_lines(&error.to_string()));
}

/// Standard error, with the progress bar out of the way.
struct AboveBar(ProgressBar);

impl Write for AboveBar {
    fn write(&mut self, line: &[u8]) -> io::Result<usize> {
        self.0.suspend(|| io::stderr().write_all(line)).map(|()| line.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
