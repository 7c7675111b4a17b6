//! Compiles many programs on all cores, while nothing is being timed.

use std::collections::HashSet;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernmark_core::call::Binding;
use kernmark_core::{Arg, Compiled, Error, ErrorKind, Program, Result, Step};
use kernmark_host::cores;
use kernmark_workload::Case;

use crate::targets::Target;
use crate::worker::{Host, Worker};

pub struct Compilation {
    pub backend: String,
    pub architecture: String,
    pub program: Program,
}

impl Compilation {
    pub fn of(target: &Target) -> Option<Self> {
        let (device, program) = target.program().ok()?;
        let architecture = device.facts.get("architecture").cloned().unwrap_or_default();
        Some(Self { backend: target.backend.clone(), architecture, program })
    }

    fn of_preparation(host: &Host, case: &Case) -> Option<Self> {
        let (language, body) = case.preparation.as_ref()?.code.bodies.first()?;
        let backend = host.registry.iter().find(|own| own.languages().contains(&&**language))?;
        let program = Program::new(case.buffers.clone(), body.clone());
        Some(Self { backend: backend.name().into(), architecture: String::new(), program })
    }

    /// All that a compiler sees of it. Sizes and the values of arguments are not part of that.
    pub fn key(&self) -> String {
        let Self { backend, architecture, program } = self;
        let own = match program.body.steps() {
            Ok(steps) => steps.iter().map(|step| step_key(step, program)).collect(),
            Err(_) => format!("{:?}", (program.body.files(), &program.buffers)),
        };
        format!("{backend} {architecture} {own}")
    }
}

fn step_key(step: &Step, program: &Program) -> String {
    let element_of = |id: usize| program.buffers.get(id).map(|buffer| buffer.element);
    let kind = |arg: &Arg| match *arg {
        Arg::Scalar(scalar) => (false, Some(scalar.element)),
        Arg::Buffer(id) => (true, element_of(id)),
    };
    let seen = |(_, binding): &(String, Binding)| match *binding {
        Binding::Buffer(id) => format!("{:?}", element_of(id)),
        Binding::Variable(value) => i32::try_from(value).is_ok().to_string(),
        constant => format!("{constant:?}"),
    };
    let kinds: Vec<_> = step.args.iter().map(kind).collect();
    let call = step.call.as_ref().map(|call| {
        (
            call.snippets().map(|code| &code.text).collect::<Vec<_>>(),
            call.names.iter().map(seen).collect::<Vec<_>>(),
        )
    });
    let paths: Vec<_> =
        std::iter::once(&step.source).chain(&step.linked).map(|own| &own.path).collect();
    let constants = (&step.defines, &step.word_defines, &step.types);
    format!("{:?}", (&step.entry, paths, constants, &step.flags, kinds, call))
}

/// Compiles before anything is timed. A slow compiler then has all the cores, and a header that is
/// saved later reaches no case.
pub fn compile_ahead(host: &Host, targets: &[Target], has_several_cases: bool) -> Result<()> {
    let may_read_headers = |step: &Step| step.source.text.contains("include");
    let mut keys = HashSet::new();
    let mut all = Vec::new();
    let early = targets.iter().filter(|target| !target.capabilities.compiles_late);
    let preparations =
        targets.iter().filter_map(|own| Compilation::of_preparation(host, &own.case));
    for compilation in early.filter_map(Compilation::of).chain(preparations) {
        let program = &compilation.program;
        let steps = program.body.steps().unwrap_or_default();
        let is_due =
            program.has_whole_files() || has_several_cases && steps.iter().any(may_read_headers);
        if is_due && keys.insert(compilation.key()) {
            all.push(compilation);
        }
    }
    // A refusal is kept for the run, and its target's worker tells of it.
    compile_all(host, &all).map(drop)
}

/// The outcome of each. It fails only when interrupted, or where no worker can be started.
pub fn compile_all(host: &Host, all: &[Compilation]) -> Result<Vec<Result<Compiled>>> {
    // An engine times its kernels while it is built, so it must have the card to itself.
    let must_be_alone = all.iter().any(|own| host.capabilities(&own.backend).tunes_while_compiling);
    let helpers = if must_be_alone { 0 } else { cores().min(all.len()).saturating_sub(1) };
    let taken = AtomicUsize::new(0);
    let work = || compile_some(host, all, &taken);
    let mut outcomes = std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let threads: Vec<_> = (0..helpers).filter_map(spawn).collect();
        let mut outcomes = work()?;
        for thread in threads {
            outcomes
                .extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic))?);
        }
        Result::<_>::Ok(outcomes)
    })?;
    outcomes.sort_by_key(|(index, _)| *index);
    Ok(outcomes.into_iter().map(|(_, outcome)| outcome).collect())
}

/// Takes the next until none is left.
fn compile_some(
    host: &Host,
    all: &[Compilation],
    taken: &AtomicUsize,
) -> Result<Vec<(usize, Result<Compiled>)>> {
    let mut outcomes = Vec::new();
    let mut sound_worker = None;
    loop {
        let index = taken.fetch_add(1, Ordering::Relaxed);
        let Some(Compilation { backend, architecture, program }) = all.get(index) else {
            return Ok(outcomes);
        };
        let name =
            format!("compiling {} of {}, for {backend} {architecture}", index + 1, all.len());
        host.progress.begin_phase(name.trim_end());
        let mut worker = sound_worker.take().map_or_else(|| Worker::start(host), Ok)?;
        let outcome = worker.compile(backend, architecture, program.clone());
        host.check_stop()?;
        // A compiler may crash, so a worker goes on only where it did not.
        let is_sound = |error: &Error| error.kind() == ErrorKind::Unsupported;
        sound_worker = outcome.as_ref().err().is_none_or(is_sound).then_some(worker);
        outcomes.push((index, outcome));
    }
}
