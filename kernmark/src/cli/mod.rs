//! The command line.

mod check;
mod compare;
mod completions;
mod conformance;
mod console;
mod devices;
mod engines;
mod exit;
mod history;
mod init;
mod merge;
mod peak;
mod replacing;
mod report;
mod run;
mod schema;
mod selection;
mod shapes;
mod stay;
mod tasks;
mod trace;
mod values;

use std::ffi::OsString;
use std::process::ExitCode;

use clap::{CommandFactory, Parser, Subcommand};
use kernmark_bench_harness::{Harness, serve_if_worker};
use kernmark_core::{ErrorKind, Registry, Result};

use crate::{Isolation, Workload};
use console::Console;
use exit::Exit;

/// Is it right, is it really faster, and where does the time go?
#[derive(Parser)]
#[command(name = "kernmark", version, max_term_width = 100)]
#[command(
    after_help = "Exit status: 0 all well; 1 a target or a gate failed, or nothing could run; \
                        2 bad arguments or input; 130 interrupted."
)]
struct Cli {
    #[command(subcommand)]
    command: Command,
    #[command(flatten)]
    output: console::Args,
}

#[derive(Subcommand)]
enum Command {
    /// Verify, time and compare manifests (.toml), models (.onnx) and Python files (.py)
    Run(Box<run::Args>),
    /// List each backend's devices, or why it has none
    Devices,
    /// Give verdicts between two stored runs
    Compare(compare::Args),
    /// Find the commits at which speed changed
    History(Box<history::Args>),
    /// Write a manifest for your file, or a small example that runs anywhere
    Init(init::Args),
    /// Compile without running; needs no GPU
    Check(Box<check::Args>),
    /// Render stored runs as HTML, Markdown or CSV
    Report(report::Args),
    /// Measure each device's bandwidth and arithmetic ceilings, and keep them for run
    Peak(peak::Args),
    /// Join the shards of a sweep
    Merge(merge::Args),
    /// Test that backends keep their side of the contract, on their devices
    Conformance(conformance::Args),
    /// Print the completions for a shell
    Completions(completions::Args),
    /// Print the JSON Schema of manifests or of result files
    Schema(schema::Args),
    /// For `kernmark.Judge`: make one run for each line of standard input
    #[command(hide = true)]
    Stay,
    /// Summarise, compare, export and record the traces of vendors' profilers
    #[command(subcommand)]
    Trace(trace::Command),
}

/// The whole `kernmark` command, for a binary's `main` to return.
///
/// Call it before anything else: the executable is started again as a worker for each target.
pub fn main() -> ExitCode {
    main_with(&[])
}

/// As [`main`], for a program with workloads of its own, such as a bench with `harness = false`.
/// Its arguments are those of `kernmark run`, unless they begin with another command.
///
/// Each worker runs `main` up to this call, and must build the same workloads.
///
/// ```no_run
/// fn main() -> std::process::ExitCode {
///     let sum = || (0..1000).map(std::hint::black_box).sum::<u64>();
///     kernmark::main_with(&[kernmark::Workload::new("sum").closure("plain", [], sum)])
/// }
/// ```
pub fn main_with(workloads: &[Workload]) -> ExitCode {
    let registry = crate::backends::registry();
    let serve = |registry| serve_if_worker(registry, workloads);
    if let Some(status) = registry.as_ref().ok().and_then(serve) {
        return status;
    }
    let command = |registry| dispatch(Cli::parse_from(arguments(workloads)), registry, workloads);
    let exit = registry.and_then(command).unwrap_or_else(|error| {
        console::complain(&error);
        match error.kind() {
            ErrorKind::Invalid => Exit::BadInput,
            ErrorKind::Interrupted => Exit::Interrupted,
            _ => Exit::Failure,
        }
    });
    ExitCode::from(exit as u8)
}

fn arguments(own: &[Workload]) -> Vec<OsString> {
    let mut all: Vec<_> = std::env::args_os().collect();
    if !own.is_empty() {
        // `cargo bench` adds it.
        all.retain(|word| word != "--bench");
        if all.get(1).is_none_or(|word| Cli::command().find_subcommand(word).is_none()) {
            all.insert(all.len().min(1), "run".into());
        }
    }
    all
}

fn dispatch(cli: Cli, registry: Registry, own: &[Workload]) -> Result<Exit> {
    let console = Console::new(cli.output)?;
    let isolation = match &cli.command {
        Command::Run(args) if args.in_caller => Isolation::InProcess,
        _ => Isolation::Workers,
    };
    let harness =
        Harness::new(registry.clone(), console.logger(), isolation).showing(console.progress());
    let outcome = match cli.command {
        Command::Run(args) => run::run(*args, own, &harness, &console),
        Command::Stay => stay::stay(&harness, &console),
        Command::Devices => devices::devices(&harness, &console),
        Command::Compare(args) => compare::compare(&args, &console),
        Command::History(args) => history::history(&args, &harness, &console),
        Command::Init(args) => init::init(&args, &console),
        Command::Check(args) => check::check(&args, own, &harness, &console),
        Command::Report(args) => report::report(&args, &console),
        Command::Peak(args) => peak::peak(&args, &harness, &console),
        Command::Merge(args) => merge::merge(&args, &console),
        Command::Completions(args) => completions::completions(&args, Cli::command()),
        Command::Schema(args) => schema::schema(&args),
        Command::Conformance(args) => conformance::conformance(&args, &registry, &console),
        Command::Trace(command) => trace::trace(command, &console),
    };
    outcome.inspect_err(|error| console.keep_in_log_file(error))
}
