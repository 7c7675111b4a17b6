//! `kernmark trace record`.

use std::ffi::OsString;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use kernmark_core::codes::Code;
use kernmark_core::text::printable;
use kernmark_core::{Error, Level, Result, log};
use kernmark_report::trace as tables;
use kernmark_trace::Summary;
use kernmark_trace::record::Recorder;
use signal_hook::consts::SIGINT;

use super::options::Shown;
use crate::cli::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The program and its arguments
    #[arg(required = true, last = true, value_name = "COMMAND")]
    command: Vec<OsString>,
    /// [default: the one that is installed]
    #[arg(long, value_parser = ["rocprofv3", "nsys"])]
    profiler: Option<String>,
    /// A new or empty folder for the profiler's files [default: kernmark-trace-N]
    #[arg(long, short, value_name = "DIR")]
    output: Option<PathBuf>,
    #[command(flatten)]
    shown: Shown,
}

pub(super) fn record(args: &Args, console: &Console) -> Result<Exit> {
    console.protect([])?;
    let recorder = Recorder::find(args.profiler.as_deref())?;
    let unused = || {
        let mut names =
            (1..u32::MAX).map(|number| PathBuf::from(format!("kernmark-trace-{number}")));
        names.find(|name| name.symlink_metadata().is_err()).unwrap_or_default()
    };
    let folder = args.output.clone().unwrap_or_else(unused);
    let unusable =
        |error| Error::invalid(format!("cannot record into {}: {error}", folder.display()));
    // The program may change its working folder before the profiler within it writes.
    let mut command =
        recorder.command(&std::path::absolute(&folder).map_err(unusable)?, &args.command)?;
    std::fs::create_dir_all(&folder).map_err(unusable)?;
    if folder.read_dir().map_err(unusable)?.next().is_some() {
        let message = "holds files already, which would be taken for this run's; name a new folder";
        return Err(Error::invalid(format!("{} {message}", folder.display())));
    }
    if console.json_path().is_some_and(|path| path == Path::new("-")) {
        command.stdout(std::io::stderr());
    }
    log!(&*console.logger(), Level::Info, "running {command:?}");

    // Ctrl-C reaches the profiler too, which then writes what it has: that is worth waiting for.
    let may_be_interrupted = Arc::new(AtomicBool::new(false));
    let failed = |message: String| Error::unavailable(message);
    let status =
        signal_hook::flag::register_conditional_default(SIGINT, may_be_interrupted.clone())
            .and_then(|_| command.status())
            .map_err(|error| failed(format!("cannot run {}: {error}", recorder.name)))?;
    may_be_interrupted.store(true, Ordering::SeqCst);

    let ending = format!("{} ended with {status}", recorder.name);
    // This succeeds only if the folder is empty.
    if std::fs::remove_dir(&folder).is_ok() {
        return Err(failed(format!("{ending} and wrote no trace; did the command use the GPU?")));
    }
    let mut summary = Summary::read([&folder], &args.shown.filters.filter())
        .map_err(|error| failed(format!("{ending}, but its files give no summary: {error}")))?;
    if !status.success() {
        let message = format!("{ending}, so the trace may not cover the whole command");
        summary.warnings.push(kernmark_core::Warning::new(Code::CommandFailed, message));
    }
    let place = printable(&folder.display().to_string());
    let tables = tables::summary(&summary, args.shown.view(console));
    console.emit(&summary, format_args!("recorded in {place}\n{tables}"))?;
    Ok(if status.success() { Exit::Success } else { Exit::Failure })
}
