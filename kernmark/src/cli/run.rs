//! `kernmark run`.

use std::path::PathBuf;
use std::time::Duration;

use kernmark_bench_harness::{
    Harness, LaunchMode, Options, Results, Status, Sweeping, Turn, Warmup, remove_journal,
};
use kernmark_core::{Cache, Error, ErrorKind, Result};

use super::compare::GateArgs;
use super::selection::{Selection, catch_signals};
use super::trace::Timeline;
use super::{Console, Exit, slurm, values};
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
    /// batch, or single to time each iteration alone, with the device idle before it
    #[arg(long, default_value = "batch", value_parser = values::launch, help_heading = "Timing")]
    launch: LaunchMode,
    /// Limit on one compile, load or batch
    #[arg(long, default_value = "60s", value_parser = values::duration, help_heading = "Timing")]
    timeout: Duration,
    /// Seed of the inputs and of the order of slices
    #[arg(long, value_name = "N", default_value_t = Options::default().seed, help_heading = "Timing")]
    seed: u64,
    /// Print a line for each warm-up and timed iteration, then the mean
    #[arg(long, help_heading = "Timing")]
    show_iterations: bool,

    /// Time each layer or kernel, in a pass of its own
    #[arg(long, help_heading = "Profiles")]
    profile: bool,
    /// Profile, and write the spans as a timeline for Perfetto
    #[arg(long, value_name = "FILE", help_heading = "Profiles")]
    trace: Option<PathBuf>,
    /// Profile, and show so many of the longest layers, or all [default: 15]
    #[arg(long, value_name = "N", value_parser = values::layers, help_heading = "Profiles")]
    layers: Option<usize>,

    /// What the others are compared with [default: the reference, else the first variant]
    #[arg(long, value_name = "VARIANT[@BACKEND]", help_heading = "Verdicts")]
    baseline: Option<String>,
    /// Run the workload of another file or commit beside this one, as its baseline
    #[arg(long, value_name = "PATH|REVISION", help_heading = "Verdicts")]
    against: Option<String>,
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
    cluster: slurm::Args,
    #[command(flatten)]
    formats: super::report::Formats,
}

impl Args {
    fn options(&self) -> Result<Options> {
        let mut options = self.selection.options()?;
        options.baseline.clone_from(&self.baseline);
        options.against.clone_from(&self.against);
        options.count = if self.count.is_none() && self.time.is_none() {
            count_in_environment()?
        } else {
            self.count
        };
        (options.time, options.warmup, options.timeout) = (self.time, self.warmup, self.timeout);
        (options.cache, options.seed) = (self.cache, self.seed);
        (options.profile, options.margin) =
            (self.profile || self.trace.is_some() || self.layers.is_some(), self.gate.margin);
        (options.launch, options.exhaustive) = (self.launch, self.exhaustive);
        if self.gate.fail_on_regression && options.count.is_some() {
            return Err(Error::invalid(
                "a fixed count gives no verdict for --fail-on-regression; leave out --count and unset COUNT",
            ));
        }
        Ok(options)
    }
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
    let old = options.against.as_ref().map(PathBuf::from);
    let inputs = || {
        args.selection
            .paths
            .iter()
            .chain(options.inputs.values())
            .chain(options.expected.values())
            .chain(&old)
    };
    console.protect(inputs())?;
    let timeline =
        args.trace.as_ref().map(|path| Timeline::new(path, inputs(), console)).transpose()?;
    let outputs = args.formats.open(inputs().chain(&args.trace), console)?;
    let workloads = args.selection.workloads(own, &options)?;

    catch_signals(harness)?;
    let file = console.json_file();
    if file.is_none() && (args.resume || args.cluster.slurm.is_some()) {
        return Err(Error::invalid("--resume and --slurm need the result's file; add --json FILE"));
    }
    let (mut results, failure) = match args.cluster.slurm.zip(file) {
        Some((shards, file)) => {
            harness.preflight(&workloads, &options)?;
            let job =
                slurm::Job::new(&args.cluster, shards, file, args.resume, args.formats.words())?;
            match job.run(harness, console)? {
                Some(merged) => merged,
                None => return Ok(Exit::Success),
            }
        }
        None => {
            // Jobs that share a node have been given their parts of it, and their time is limited.
            let waits = !args.no_wait && std::env::var_os("SLURM_JOB_ID").is_none();
            let turn = Turn::take(waits, &harness.stop_flag(), &*console.logger())?;
            let sweeping = Sweeping {
                shard: args.shard,
                file,
                resume: args.resume,
                warning: turn.warning.clone(),
            };
            harness.run_sweep(&workloads, &options, &sweeping, &|progress| {
                console.progress(progress.done, progress.case)
            })?
        }
    };
    let is_empty_shard = args.shard.is_some() && results.results.is_empty();
    results.gate = (args.gate.fail_on_regression && !results.interrupted && !is_empty_shard)
        .then(|| results.judge());

    let text = std::fmt::from_fn(|out| {
        let mut shown = results.results.iter().filter(|_| args.show_iterations);
        shown.try_for_each(|row| write!(out, "{}", kernmark_report::iterations(row)))?;
        write!(out, "{}", kernmark_report::results(&results, args.layers.unwrap_or(15)))
    });
    let emitted = console.emit_results(&results, text);
    file.into_iter().filter(|_| emitted.is_ok()).for_each(remove_journal);
    if args.cluster.slurm.is_some() && emitted.is_ok() && failure.is_none() {
        file.into_iter().for_each(slurm::remove_shards);
    }
    let drawn = timeline.map_or(Ok(()), |timeline| timeline.write(&results, console));
    failure.map_or(Ok(()), Err).and(emitted).and(outputs.write(&[("", &results)])).and(drawn)?;
    exit(&results, &options, is_empty_shard)
}

fn exit(results: &Results, options: &Options, is_empty_shard: bool) -> Result<Exit> {
    let unavailable = |message: String| Err(Error::new(ErrorKind::Unavailable, message));
    let mut asked = results
        .environment
        .backends
        .iter()
        .filter(|backend| options.backends.contains(&backend.name));
    let mut statuses = results.results.iter().map(|row| row.status);
    if results.interrupted {
        Ok(Exit::Interrupted)
    } else if let Some((name, reason)) =
        asked.find_map(|backend| Some((&backend.name, backend.reason.as_ref()?)))
    {
        unavailable(format!("the backend `{name}` is unavailable: {reason}"))
    } else if is_empty_shard && results.sweep.shards > Some(1) {
        Ok(Exit::Success)
    } else if statuses.clone().all(|status| status == Status::Skipped) {
        unavailable(
            "nothing could run: no device here fits the variants' languages, --backend and --device; \
             see `kernmark devices`"
                .into(),
        )
    } else if statuses.any(Status::is_failure)
        || results.gate.as_ref().is_some_and(|gate| gate.tripped)
    {
        Ok(Exit::Failure)
    } else if options.against.is_some() && results.comparisons.is_empty() {
        unavailable(
            "nothing could be compared: the old version has no target of the same variant and axes"
                .into(),
        )
    } else {
        Ok(Exit::Success)
    }
}
