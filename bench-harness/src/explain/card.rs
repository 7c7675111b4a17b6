//! What a card's kernels need, from their compiler, and what they do, from the vendor's profiler.

use std::ffi::OsString;
use std::fs::File;
use std::path::{Path, PathBuf};

use indexmap::IndexMap;
use kernmark_core::{Cache, Device, Error, Program};
use kernmark_counters::{KernelCounters, NCU_METRICS, ROCPROF_PASSES, add_memory_unit_busy};
use kernmark_host::{Toolkit, entries};
use kernmark_results::{Explanation, Isolation, TargetResult};

use super::findings;
use crate::record::{Attempt, Failure, Record};
use crate::targets::Target;
use crate::verify::Checker;
use crate::worker::{Host, Worker};

/// What a target that has no card here would need of its backend's usual one.
pub fn without_one(host: &Host, target: &Target, found: &mut Explanation) -> Attempt {
    let Some(backend) = host.registry.get(&target.backend) else { return Ok(()) };
    let is_its_own = |language: &String| backend.languages().contains(&&**language);
    let body = target.configuration().bodies.iter().find(|(language, _)| is_its_own(language));
    let architecture = backend.architectures(&[]).and_then(|all| all.into_iter().next());
    match body.filter(|_| !target.capabilities.tunes_while_compiling).zip(architecture) {
        Some(((_, body), architecture)) => {
            let program = Program::new(target.buffers().to_vec(), body.clone());
            add_needs(host, target, program, &architecture, found)
        }
        None => Ok(()),
    }
}

fn add_needs(
    host: &Host,
    target: &Target,
    program: Program,
    architecture: &str,
    found: &mut Explanation,
) -> Attempt {
    found.kernels = Worker::start(host)?.compile(&target.backend, architecture, program)?.kernels;
    findings::of_kernels(architecture, found);
    Ok(())
}

pub fn explain(
    host: &Host,
    target: &Target,
    checker: Checker<'_>,
    row: &TargetResult,
    found: &mut Explanation,
) -> Attempt {
    let (device, program) = target.program().map_err(Error::invalid)?;
    let Some(architecture) = device.facts.get("architecture") else { return Ok(()) };
    add_needs(host, target, program, architecture, found)?;

    let is_nvidia = architecture.starts_with("sm_");
    let profiler = match find_profiler(is_nvidia) {
        Ok(_) if host.isolation != Isolation::Workers => {
            Err("counters need a process of their own; use the command or `main_with`".into())
        }
        found => found,
    };
    let counting = match profiler {
        Ok(profiler) => Counting { host, target, checker, profiler },
        Err(why) => {
            found.notes.push(why);
            return Ok(());
        }
    };
    let outcome =
        if is_nvidia { counting.with_ncu(row.cache) } else { counting.with_rocprof(device) };
    match outcome {
        Ok(kernels) => add_counters(kernels, found),
        Err(failure) => found.notes.push(why_not(failure.unless_interrupted()?)),
    }
    Ok(())
}

fn find_profiler(is_nvidia: bool) -> Result<PathBuf, String> {
    let (name, variable, toolkit, remedy) = match is_nvidia {
        true => ("ncu", "CUDA_HOME", Toolkit::CUDA, "install Nsight Compute"),
        false => ("rocprofv3", "ROCM_PATH", Toolkit::ROCM, "install rocprofiler-sdk"),
    };
    toolkit.find_profiler(name, variable).ok_or_else(|| {
        format!("there are no counters without {name}; {remedy}, and put it on PATH")
    })
}

fn why_not(failure: Failure) -> String {
    let said = failure.into_reason();
    if said.contains("ERR_NVGPUCTRPERM") {
        return "the driver keeps its counters for root; load it with \
                NVreg_RestrictProfilingToAdminUsers=0"
            .into();
    }
    format!(
        "the profiler gave no counters: {}",
        said.split_whitespace().collect::<Vec<_>>().join(" ")
    )
}

struct Counting<'a> {
    host: &'a Host,
    target: &'a Target,
    checker: Checker<'a>,
    profiler: PathBuf,
}

impl Counting<'_> {
    /// ncu locks the clocks and flushes the caches unless it is told otherwise.
    fn with_ncu(&self, cache: Cache) -> Attempt<Vec<KernelCounters>> {
        let caches = if cache == Cache::Cold { "all" } else { "none" };
        self.count(|folder| {
            let words =
                ["--csv", "--clock-control", "none", "--cache-control", caches, "--metrics"];
            let mut words: Vec<OsString> = words.map(Into::into).into();
            words.extend([NCU_METRICS.join(",").into(), "--log-file".into()]);
            words.push(folder.join("counter_collection.csv").into());
            words
        })
    }

    /// A counter that this card lacks costs only its own pass.
    fn with_rocprof(&self, device: &Device) -> Attempt<Vec<KernelCounters>> {
        let (mut all, mut first_failure) = (IndexMap::<String, KernelCounters>::new(), None);
        for counters in ROCPROF_PASSES {
            let pass = self.count(|folder| {
                let output = ["--output-format", "csv", "-o", "pass", "-d"];
                let words = [&["--pmc"], counters, &output].concat();
                words.into_iter().map(OsString::from).chain([folder.into(), "--".into()]).collect()
            });
            match pass {
                Ok(kernels) => {
                    for kernel in kernels {
                        let known = all.entry(kernel.name.clone()).or_insert(kernel.clone());
                        known.counters.extend(kernel.counters);
                    }
                }
                Err(failure) => {
                    first_failure = first_failure.or(Some(failure.unless_interrupted()?))
                }
            }
        }
        if let Some(dies) = device.facts.get("dies").and_then(|dies| dies.parse().ok()) {
            all.values_mut().for_each(|kernel| add_memory_unit_busy(kernel, dies));
        }
        first_failure.filter(|_| all.is_empty()).map_or(Ok(all.into_values().collect()), Err)
    }

    /// Runs one iteration under the profiler. `words` are its arguments, given a folder to write in.
    fn count(&self, words: impl Fn(&Path) -> Vec<OsString>) -> Attempt<Vec<KernelCounters>> {
        let folder = tempfile::tempdir_in(self.host.scratch.path())
            .map_err(|error| Error::unavailable(format!("cannot make a folder: {error}")))?;
        let mut command = vec![self.profiler.clone().into_os_string()];
        command.extend(words(folder.path()));
        // A profiler waits for each launch, so it would never get past the gate.
        let mut target = self.target.clone();
        target.settings.extend(["gate", "graphs"].map(|key| (key.into(), "off".into())));

        let mut worker = Worker::start_under(self.host, &command)?;
        let mut checker = self.checker.for_target(&target);
        let outcome = checker
            .prepare(&mut worker, None)
            .and_then(|_| checker.before_timing(&mut worker, &mut Record::default()));
        let printed = worker.let_end();

        let (mut kernels, mut complaints) = (Vec::new(), String::new());
        for path in counter_files(folder.path()) {
            let unreadable = |error| Error::unavailable(format!("cannot read its file: {error}"));
            kernels.extend(kernmark_counters::read(File::open(&path).map_err(unreadable)?)?);
            let log = std::fs::read_to_string(&path).unwrap_or_default();
            complaints.extend(log.lines().find(|line| line.starts_with("==ERROR==")));
        }
        kernels.retain(KernelCounters::is_the_users);
        if !complaints.is_empty() {
            return Err(Error::unavailable(complaints).into());
        }
        outcome?;
        if kernels.is_empty() {
            return Err(Error::unavailable(format!("it saw no kernel. {printed}")).into());
        }
        Ok(kernels)
    }
}

/// Some versions of rocprofv3 make a folder for the pass.
fn counter_files(folder: &Path) -> Vec<PathBuf> {
    let (folders, mut files): (Vec<_>, Vec<_>) =
        entries(folder, "").into_iter().partition(|path| path.is_dir());
    files.retain(|path| path.to_string_lossy().ends_with("counter_collection.csv"));
    files.extend(folders.iter().flat_map(|below| counter_files(below)));
    files
}

fn add_counters(kernels: Vec<KernelCounters>, found: &mut Explanation) {
    for kernel in kernels {
        let name = kernel.name.split('(').find(|part| !part.is_empty()).unwrap_or_default();
        if kernel.is_suspect() {
            found.notes.push(format!(
                "the counters of `{name}` are all zero, so they are not to be believed"
            ));
            continue;
        }
        let sentences = kernmark_counters::findings(&kernel).into_iter();
        found.findings.extend(sentences.map(|own| own.replacen("It ", &format!("`{name}` "), 1)));
        let counters = kernel.counters.iter();
        found.counters.extend(counters.map(|(own, value)| (format!("{name}: {own}"), *value)));
    }
}
