//! `kernmark run`.

use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use kernmark_bench_harness::{
    FinishedRun, Harness, LaunchMode, Options, Stay, Sweeping, Warmup, WhenBusy,
};
use kernmark_core::{Cache, Error, Result};
use kernmark_report::Width;
use kernmark_results::Results;

use super::compare::GateArgs;
use super::report::Outputs;
use super::selection::{Selection, catch_signals};
use super::trace::Timeline;
use super::{Console, Exit, console, replacing, tasks, values};
use crate::Workload;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    selection: Selection,

    /// Timed budget for each target [default: sized from a pilot]
    #[arg(long, value_parser = values::duration, help_heading = "Timing")]
    time: Option<Duration>,
    /// Exactly N single timed iterations in one process, so with no interval or verdict [env: COUNT]
    #[arg(long, value_name = "N", value_parser = values::count, conflicts_with = "time", help_heading = "Timing")]
    count: Option<u64>,
    /// auto, a number of iterations, or a time such as 200ms
    #[arg(long, default_value = "auto", value_parser = values::warmup, help_heading = "Timing")]
    warmup: Warmup,
    /// warm, or cold to flush the caches before each iteration
    #[arg(long, default_value = "warm", value_parser = values::cache, help_heading = "Timing")]
    cache: Cache,
    /// same, new to write unseen inputs before each iteration, or auto for new where repeats are faster
    #[arg(long, default_value = "auto", value_parser = values::values, help_heading = "Timing")]
    values: values::ValuesChoice,
    /// batch, or single to time each iteration alone, with the device idle before it
    #[arg(long, default_value = "batch", value_parser = values::launch, help_heading = "Timing")]
    launch: LaunchMode,
    /// Limit on one compile, load or batch
    #[arg(long, default_value = "60s", value_parser = values::duration, help_heading = "Timing")]
    timeout: Duration,
    /// Seed of the inputs and of the order of slices [default: 1, and random for problems]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    seed: Option<u64>,
    /// For `kernmark.compare`: the functions are in the process that listens beside PATH
    #[arg(long, hide = true)]
    pub in_caller: bool,
    /// Print a line for each warm-up and timed iteration, then the mean
    #[arg(long, help_heading = "Timing")]
    show_iterations: bool,

    /// Time each layer or kernel, in a pass of its own
    #[arg(long, help_heading = "Profiles")]
    profile: bool,
    /// Say why each kernel takes its time: hot lines, compilers' remarks, counters and occupancy
    #[arg(long, help_heading = "Profiles")]
    explain: bool,
    /// Profile, and write the spans as a timeline for Perfetto
    #[arg(long, value_name = "FILE", help_heading = "Profiles")]
    trace: Option<PathBuf>,
    /// Profile, and show so many of the longest layers, or all with the runtime's calls [default: 15]
    #[arg(long, value_name = "N", value_parser = values::layers, help_heading = "Profiles")]
    layers: Option<usize>,

    /// Run no reference, and mark the rows unverified
    #[arg(long, help_heading = "Accuracy")]
    no_verify: bool,
    /// Make all checks, and time nothing
    #[arg(long, conflicts_with_all = ["no_verify", "time", "count", "profile", "trace", "layers", "explain", "fail_on_regression"], help_heading = "Accuracy")]
    verify_only: bool,
    /// Call a candidate wrong if it ran no kernel of its own
    #[arg(long, help_heading = "Accuracy")]
    require_own_kernel: bool,
    /// Find the first node at which each model or engine parts from the reference
    #[arg(long, help_heading = "Accuracy")]
    diverge: bool,
    /// Write each target's outputs as .npy files
    #[arg(long, value_name = "FOLDER", help_heading = "Accuracy")]
    save_outputs: Option<PathBuf>,

    /// A model's requests in flight, as an axis
    #[arg(long, value_name = "1,4", value_delimiter = ',', help_heading = "Serving")]
    concurrency: Vec<usize>,
    /// Name the configuration with the most samples a second whose p99 is within this time
    #[arg(long, value_name = "TIME", value_parser = values::duration, help_heading = "Serving")]
    p99_under: Option<Duration>,

    /// What the others are compared with [default: the reference, else the first variant]
    #[arg(long, value_name = "VARIANT[@BACKEND]", help_heading = "Verdicts")]
    baseline: Option<String>,
    /// Run the workload of another file or commit beside this one, as its baseline
    #[arg(long, value_name = "PATH|REVISION", help_heading = "Verdicts")]
    against: Option<String>,
    /// Let the gate pass an answer that differs from the old version's
    #[arg(long, requires = "against", help_heading = "Verdicts")]
    accept_new_answers: bool,
    #[command(flatten)]
    gate: GateArgs,

    /// Measure every configuration in full, instead of screening them first
    #[arg(long, help_heading = "Sweeps")]
    exhaustive: bool,
    /// Run only every Nth case, beginning with the Ith; `merge` joins the results
    #[arg(long, value_name = "I/N", value_parser = values::shard, conflicts_with = "slurm", help_heading = "Sweeps")]
    shard: Option<(usize, usize)>,
    /// Go on with the run whose --json file is named
    #[arg(long, help_heading = "Sweeps")]
    resume: bool,
    /// Do not wait for another run on this machine, but warn of it
    #[arg(long, help_heading = "Sweeps")]
    no_wait: bool,
    #[command(flatten)]
    tasks: tasks::Args,
    #[command(flatten)]
    formats: super::report::Formats,
}

impl Args {
    fn options(&self) -> Result<Options> {
        let mut options = self.selection.options()?;
        options.baseline.clone_from(&self.baseline);
        options.against.clone_from(&self.against);
        options.accept_new_answers = self.accept_new_answers;
        options.count = match (self.count, self.time) {
            (None, None) => count_in_environment()?,
            (count, _) => count,
        };
        options.time = self.time;
        options.warmup = self.warmup;
        options.cache = self.cache;
        options.values = self.values.0;
        options.launch = self.launch;
        options.timeout = self.timeout;
        options.seed = self.seed.unwrap_or(options.seed);
        options.may_draw_seed = self.seed.is_none();
        options.in_caller = self.in_caller;
        options.profile = self.profile || self.trace.is_some() || self.layers.is_some();
        options.explain = self.explain;
        options.no_verify = self.no_verify;
        options.verify_only = self.verify_only;
        options.require_own_kernel = self.require_own_kernel;
        options.diverge = self.diverge;
        options.save_outputs.clone_from(&self.save_outputs);
        options.concurrency.clone_from(&self.concurrency);
        options.p99_under = self.p99_under;
        options.margin = self.gate.margin;
        options.exhaustive = self.exhaustive;
        Ok(options)
    }

    fn sweeping<'a>(&self, console: &'a Console) -> Sweeping<'a> {
        Sweeping {
            shard: self.shard,
            file: console.json_file(),
            resume: self.resume,
            when_busy: match (self.tasks.take_turns, self.no_wait) {
                (true, _) => WhenBusy::TakeTurns,
                (false, true) => WhenBusy::Warn,
                (false, false) => WhenBusy::Wait,
            },
            is_gated: self.gate.fail_on_regression,
        }
    }

    /// Refuses, before anything runs, a file that cannot be written or would replace an input.
    fn open_files(&self, options: &Options, console: &Console) -> Result<Files> {
        let mut inputs = self.selection.paths.clone();
        inputs.extend(options.inputs.values().chain(options.expected.values()).cloned());
        inputs.extend(options.candidates.iter().chain(&options.input_sets).cloned());
        inputs.extend(options.against.as_ref().map(PathBuf::from));
        console.protect(&inputs)?;
        let timeline =
            self.trace.as_ref().map(|path| Timeline::new(path, &inputs, console)).transpose()?;
        let reports = self.formats.open(inputs.iter().chain(&self.trace), console)?;
        Ok(Files { timeline, reports })
    }

    /// Refuses each output that is one of these files.
    fn spare(&self, read: &[PathBuf], console: &Console) -> Result<()> {
        let mut outputs = self.formats.paths().chain(&self.trace).chain(console.json_path());
        outputs.try_for_each(|output| replacing::spare(read, output))
    }

    fn tables(&self, results: &Results, width: Width) -> impl Display {
        std::fmt::from_fn(move |out| {
            if self.show_iterations {
                for row in &results.results {
                    write!(out, "{}", kernmark_report::iterations(row))?;
                }
            }
            write!(out, "{}", kernmark_report::results(results, self.layers.unwrap_or(15), width))
        })
    }
}

/// The files that a run writes, beside its JSON.
struct Files {
    timeline: Option<Timeline>,
    reports: Outputs,
}

fn count_in_environment() -> Result<Option<u64>> {
    let parse = |text: std::ffi::OsString| {
        let text = text.to_string_lossy();
        values::count(&text).map_err(|why| {
            Error::invalid(format!("COUNT={text} in the environment: {why}, or unset it"))
        })
    };
    std::env::var_os("COUNT").filter(|text| !text.is_empty()).map(parse).transpose()
}

pub fn run(args: Args, own: &[Workload], harness: &Harness, console: &Console) -> Result<Exit> {
    let options = args.options()?;
    let sweeping = args.sweeping(console);
    sweeping.check(&options)?;
    let files = args.open_files(&options, console)?;
    let workloads = args.selection.workloads(own, &options)?;
    args.spare(&Vec::from_iter(workloads.iter().flat_map(|own| own.files())), console)?;

    catch_signals(harness)?;
    let finished = match args.tasks.submission(args.formats.words())? {
        None => match args.tasks.workers {
            None => harness.run_sweep(&workloads, &options, &sweeping)?,
            Some(count) => {
                let arguments = tasks::task_arguments();
                harness.run_side_by_side(
                    &workloads,
                    &options,
                    &sweeping,
                    count.into(),
                    &arguments,
                )?
            }
        },
        Some(submission) if args.tasks.dry_run => {
            let scripts = harness.slurm_scripts(&workloads, &options, &sweeping, &submission)?;
            console::to_stdout(|out| out.write_all(scripts.as_bytes()))?;
            return Ok(Exit::Success);
        }
        Some(submission) => harness.run_on_slurm(&workloads, &options, &sweeping, &submission)?,
    };

    let written = write_all(&args, &finished, files, console);
    if let Some(failure) = finished.failure {
        return Err(failure);
    }
    written?;
    if finished.results.interrupted {
        return Ok(Exit::Interrupted);
    }
    Ok(if finished.has_passed(&options)? { Exit::Success } else { Exit::Failure })
}

/// One run of a harness that stays. Its results are the caller's to keep.
pub fn run_staying(
    args: &Args,
    stay: &mut Stay<'_>,
    console: &Console,
) -> Result<(Results, String)> {
    let options = args.options()?;
    let sweeping = Sweeping { is_gated: args.gate.fail_on_regression, ..Sweeping::default() };
    sweeping.check(&options)?;
    let finished = stay.run(&args.selection.workloads(&[], &options)?, &options, &sweeping)?;
    let table = args.tables(&finished.results, console.width()).to_string();
    finished.failure.map_or(Ok((finished.results, table)), Err)
}

/// Tries each output, even if one fails.
fn write_all(args: &Args, finished: &FinishedRun, files: Files, console: &Console) -> Result<()> {
    let results = &finished.results;
    // Only the compilers know every header.
    if let Err(refusal) = args.spare(&finished.read, console) {
        finished.remove_working_files();
        console::to_stdout(|out| write!(out, "{}", args.tables(results, console.width())))?;
        return Err(refusal);
    }
    let saved = finished.save(&*console.logger(), |earlier| {
        console.tell_of_earlier_results(earlier);
        console.emit_results(results, args.tables(results, console.width()))
    });
    if finished.has_nothing_to_save() {
        return saved;
    }
    let drawn = files.timeline.map_or(Ok(()), |timeline| timeline.write(results, console));
    let reported = files.reports.write(&[("", results)]);
    saved.and(reported).and(drawn)
}
