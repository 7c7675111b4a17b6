//! The checks of one target.

use kernmark_core::codes::Code;
use kernmark_core::contents::Bounds;
use kernmark_core::{BufferId, ElementType, Error, Role, Tensor, Warning};
use kernmark_results::Verification;
use kernmark_workload::{Fill, Shapes, Tolerance};

use super::Verifier;
use super::answer;
use super::inputs::Set;
use super::planted::Effort;
use crate::buffers;
use crate::record::{Attempt, Failure, FirstRun, Record};
use crate::shared::Stored;
use crate::targets::Target;
use crate::worker::{
    Check, Contents, Expectation, Host, Job, Prepared, Readback, Seen, Stage, Usage, Worker, Writes,
};

const INPUTS_ONLY: &str =
    "on new inputs, with outputs and scratch buffers as its last call left them";
const SCRAMBLED: &str = "with scratch buffers as its last call left them, and other values than the poison in its outputs";

/// How often a target with no reference must show the same fault, since its answer may be random.
const CONFIRMATIONS: usize = 6;

pub struct Checker<'a> {
    host: &'a Host,
    verifier: &'a Verifier,
    target: &'a Target,
    /// The coarsest type that its engine says it computes in.
    precision: Option<ElementType>,
}

/// What a check that passed has seen.
pub struct Passed {
    run_ns: u64,
    usage: Usage,
    pub(super) kept: Vec<(BufferId, Stored)>,
}

impl Passed {
    pub fn note_first_run(&self, prepared: Prepared, record: &mut Record) {
        let run_ns = prepared.details.first_run_ns.unwrap_or(self.run_ns);
        record.first.get_or_insert(FirstRun { prepared, run_ns });
    }
}

type Readbacks = Vec<(BufferId, Readback)>;

impl<'a> Checker<'a> {
    pub fn new(host: &'a Host, verifier: &'a Verifier, target: &'a Target) -> Self {
        Self { host, verifier, target, precision: None }
    }

    /// For a target that another checker has loaded.
    pub(super) fn of(self, prepared: &Prepared) -> Self {
        Self { precision: prepared.details.precision, ..self }
    }

    /// One that holds another target to the same answers.
    pub fn for_target<'b>(&'b self, target: &'b Target) -> Checker<'b> {
        Checker::new(self.host, self.verifier, target)
    }

    /// Loads the target into a worker.
    pub fn prepare(&mut self, worker: &mut Worker<'_>, core: Option<usize>) -> Attempt<Prepared> {
        let (device, program) = self.target.program().map_err(Error::invalid)?;
        let renewal = self.verifier.inputs.renewal(&program.buffers);
        let concurrency = self.target.concurrency;
        let job =
            Job { renewal, core, concurrency, ..Job::new(&self.target.backend, device, program) };
        let prepared = worker.prepare(job)?;
        self.precision = prepared.details.precision;
        Ok(prepared)
    }

    /// Whether writing the inputs before each iteration would change anything.
    pub fn has_renewal(&self) -> bool {
        !self.verifier.inputs.renewal(self.target.buffers()).is_empty()
    }

    /// Every buffer as it is before the first check.
    pub fn first_writes(&self) -> Writes {
        self.poisoned(Set::First)
    }

    /// The first check. It leaves the buffers as the timed loop finds them.
    pub fn before_timing(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt<Passed> {
        if !self.verifier.case.policy.is_trusted && self.verifier.answers.is_empty() {
            return Err(Failure::Skipped("it was not judged, since the reference failed".into()));
        }
        let check = Check {
            stage: Stage::First,
            writes: self.first_writes(),
            readbacks: self.readbacks(Set::First),
        };
        self.judge(worker, check, record)
    }

    /// Looks at the buffers as the timed iterations left them.
    pub fn as_timed(
        &self,
        worker: &mut Worker<'_>,
        was_renewed: bool,
        record: &mut Record,
    ) -> Attempt<Usage> {
        let case = &self.verifier.case;
        let carries_state = case.buffers.iter().zip(&case.fills).any(|(buffer, fill)| {
            buffer.role != Role::In && !matches!(fill, Fill::Poison | Fill::Nothing)
        });
        let readbacks = if was_renewed {
            Vec::new()
        } else if carries_state {
            let changed =
                self.verifier.outputs().filter(|id| case.buffers[*id].role == Role::InOut);
            changed.map(|id| (id, Readback::Sample)).collect()
        } else {
            // The last iteration must give what the first did.
            self.comparisons(Set::First, false)
        };
        let check = Check { stage: Stage::AsTimed, writes: Vec::new(), readbacks };
        let passed =
            self.judge(worker, check, record).map_err(|failure| failure.when("after timing"))?;
        Ok(passed.usage)
    }

    /// Checks an iteration that comes as the timed ones on new values do, and then the very next: code
    /// that works only now and then cannot be right on both.
    pub fn among_timed(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        for (stage, set) in [(Stage::AmongTimed, Set::Second), (Stage::Later, Set::First)] {
            let writes = self.verifier.inputs.inputs_only(self.target.buffers(), set);
            let check = Check { stage, writes, readbacks: self.comparisons(set, true) };
            self.judge(worker, check, record)
                .map_err(|failure| failure.when("among timed calls"))?;
        }
        Ok(())
    }

    /// Two iterations on inputs that the process has not seen: one without help, and one poisoned.
    pub fn after_timing(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        let poisoned = self.poisoned(Set::Second);
        let mut inputs_only = self.verifier.inputs.inputs_only(self.target.buffers(), Set::Second);
        if inputs_only.len() < poisoned.len() && !self.verifier.answers.is_empty() {
            let unchanging =
                self.verifier.answers.iter().filter(|(_, answer)| answer.is_unchanging);
            let scrambled = self.scrambled(unchanging.map(|(id, _)| *id));
            let when = if scrambled.is_empty() { INPUTS_ONLY } else { SCRAMBLED };
            inputs_only.extend(scrambled);
            let check = Check {
                stage: Stage::Later,
                writes: inputs_only,
                readbacks: self.comparisons(Set::Second, true),
            };
            self.judge(worker, check, record).map_err(|failure| failure.when(when))?;
        }
        let check =
            Check { stage: Stage::Later, writes: poisoned, readbacks: self.readbacks(Set::Second) };
        self.judge(worker, check, record)
            .map_err(|failure| failure.when("on new inputs, after more iterations"))?;
        Ok(())
    }

    /// The checks that one process of a target is enough for. They follow [`Self::after_timing`].
    pub fn once(&self, worker: &mut Worker<'_>, effort: Effort, record: &mut Record) -> Attempt {
        self.against_itself(worker)?;
        if self.verifier.is_reference(self.target) {
            return Ok(());
        }
        let Verifier { planted, inputs, trials, .. } = self.verifier;
        if !self.verifier.case.policy.is_trusted {
            record.warn_once(worker.examine()?);
        }
        for trial in trials {
            let (writes, readbacks) = (trial.writes.clone(), trial.readbacks.clone());
            let check = Check { stage: Stage::Later, writes, readbacks };
            self.judge(worker, check, record).map_err(|failure| failure.when(&trial.when))?;
        }
        planted.check(&self.verifier.shaped(self.target), inputs, worker, effort, &*self.host.timer)
    }

    /// The outputs of one iteration on the first inputs, by name. They are not checked.
    pub(super) fn outputs(&self, worker: &mut Worker<'_>) -> Attempt<Vec<(&'a str, Tensor)>> {
        let readbacks = self.verifier.outputs().map(|id| (id, Readback::Fetch)).collect();
        let seen = worker
            .check(Check { stage: Stage::First, writes: self.first_writes(), readbacks })?
            .seen;
        let fetched = |(id, seen): (BufferId, Seen)| match seen {
            Seen::Fetched(tensor) => Some((&*self.target.buffers()[id].name, tensor)),
            _ => None,
        };
        Ok(seen.into_iter().filter_map(fetched).collect())
    }

    /// Has Python make one set of inputs, and keeps them.
    pub(super) fn draw(
        &self,
        worker: &mut Worker<'_>,
        set: Set,
    ) -> Attempt<Vec<(BufferId, Stored)>> {
        let mut writes = self.poisoned(set);
        writes.retain(|(_, contents)| matches!(contents, Contents::Drawn(_)));
        let readbacks: Readbacks = writes.iter().map(|(id, _)| (*id, Readback::Keep)).collect();
        if readbacks.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .judge(
                worker,
                Check { stage: Stage::AsTimed, writes, readbacks },
                &mut Record::default(),
            )?
            .kept)
    }

    /// The reference's check, which keeps the outputs that no file gives.
    pub(super) fn answers(
        &self,
        worker: &mut Worker<'_>,
        set: Set,
        record: &mut Record,
    ) -> Attempt<Passed> {
        let mut readbacks = self.readbacks(set);
        readbacks.extend(self.verifier.unchecked().map(|id| (id, Readback::Keep)));
        let stage = if set == Set::First { Stage::First } else { Stage::Later };
        self.judge(worker, Check { stage, writes: self.poisoned(set), readbacks }, record)
    }

    /// Where nothing is expected of an output, a call without help must still give what the
    /// target's own poisoned call has just given.
    fn against_itself(&self, worker: &mut Worker<'_>) -> Attempt {
        let (verifier, buffers) = (self.verifier, self.target.buffers());
        let inputs_only = verifier.inputs.inputs_only(buffers, Set::Second);
        if verifier.unchecked().next().is_none()
            || inputs_only.len() == self.poisoned(Set::Second).len()
        {
            return Ok(());
        }
        let _scope = self.host.shared.scope()?;
        let mut run = |stage, writes, readbacks| {
            self.judge(worker, Check { stage, writes, readbacks }, &mut Record::default())
        };
        let keep = verifier.unchecked().map(|id| (id, Readback::Keep)).collect();
        let mut own = Readbacks::new();
        for (id, stored) in run(Stage::AsTimed, Vec::new(), keep)?.kept {
            own.push((id, self.own_answer(id, stored)?));
        }
        let mut fault = None;
        for _ in 0..CONFIRMATIONS {
            let (mut writes, mut when) = (inputs_only.clone(), INPUTS_ONLY);
            if verifier.case.has_random_input() {
                run(Stage::Later, self.first_writes(), Vec::new())?;
            } else {
                writes.extend(self.scrambled(verifier.unchecked()));
                when = SCRAMBLED;
            }
            match run(Stage::Later, writes, own.clone()) {
                Err(wrong @ Failure::Wrong(_)) => fault = Some(wrong.when(when)),
                outcome => return outcome.map(drop),
            }
            match run(Stage::Later, self.poisoned(Set::Second), own.clone()) {
                Ok(_) => {}
                // It differs from itself even with help.
                Err(Failure::Wrong(_)) => return Ok(()),
                Err(error) => return Err(error),
            }
        }
        fault.map_or(Ok(()), Err)
    }

    fn own_answer(&self, id: BufferId, answer: Stored) -> Attempt<Readback> {
        let usual = answer::bounds(
            &self.verifier.case.rule(id),
            [self.host.shared.map(&answer)?.elements(); 2],
        );
        let bounds =
            Bounds { poison: Set::Second.poison(answer.element), skips_unwritten: true, ..usual };
        Ok(Readback::Compare(self.verifier.expectation(answer, bounds)))
    }

    fn poisoned(&self, set: Set) -> Writes {
        self.verifier.inputs.all(self.target.buffers(), set)
    }

    fn scrambled(&self, outputs: impl Iterator<Item = BufferId>) -> Writes {
        outputs
            .filter_map(|id| self.verifier.inputs.scrambled(id, &self.target.buffers()[id]))
            .collect()
    }

    /// The looks of a poisoned check.
    fn readbacks(&self, set: Set) -> Readbacks {
        let mut readbacks = self.comparisons(set, false);
        let poison = |id: BufferId| set.poison(self.target.buffers()[id].element);
        readbacks.extend(self.verifier.unchecked().map(|id| (id, Readback::CountVoid(poison(id)))));
        readbacks
    }

    /// With `has_old_outputs`, what the reference leaves unwritten may hold an earlier call's values.
    fn comparisons(&self, set: Set, has_old_outputs: bool) -> Readbacks {
        let allowance = self.allowance();
        let wants_nearness = self.verifier.case.policy.reports_accuracy
            && set == Set::First
            && self.verifier.verification(self.target) == Verification::Passed;
        let Verifier { case, inputs, .. } = self.verifier;
        let mask_of =
            |id: BufferId, shape: &[usize]| inputs.mask_for(case, &case.buffers[id].name, shape);
        let comparison = |(id, answer): (&BufferId, &answer::Answer)| {
            let bounds = Bounds { skips_unwritten: has_old_outputs, ..answer.bounds(set) };
            (
                *id,
                Readback::Compare(Expectation {
                    allowance,
                    wants_nearness,
                    mask: mask_of(*id, &answer.stored(set).shape),
                    ..self.verifier.expectation(answer.stored(set).clone(), bounds)
                }),
            )
        };
        self.verifier.answers.iter().map(comparison).collect()
    }

    /// A model in a coarse precision is judged as a whole, unless the user has set a tolerance.
    fn allowance(&self) -> Option<f64> {
        let case = &self.verifier.case;
        let Tolerance { rtol: None, atol: None } = case.tolerance else { return None };
        let of_configuration =
            |configuration: usize| case.configurations[configuration].graph.as_ref()?.precision;
        let precisions = [
            self.precision,
            of_configuration(self.target.configuration),
            case.reference.and_then(of_configuration),
        ];
        precisions.into_iter().flatten().filter_map(buffers::allowance).reduce(f64::max)
    }

    /// Makes a check, and notes the warnings that it leaves.
    fn judge(&self, worker: &mut Worker<'_>, check: Check, record: &mut Record) -> Attempt<Passed> {
        let inspection = worker.check(check)?;
        let mut passed =
            Passed { run_ns: inspection.run_ns, usage: inspection.usage, kept: Vec::new() };
        let (mut fault, mut warnings, mut nearnesses) = (
            inspection.fault.map(|fault| fault.describe(&self.verifier.case.policy.remedies)),
            Vec::new(),
            Vec::new(),
        );
        for (id, seen) in inspection.seen {
            match seen {
                Seen::Compared { mismatch, nearness } => {
                    fault = fault.or(mismatch);
                    let name = &self.verifier.case.buffers[id].name;
                    nearnesses.extend(nearness.map(|near| (name.clone(), near)));
                }
                Seen::OtherShape(why) => match self.shape_by_data(id, &why) {
                    Some(warning) => warnings.push(warning),
                    None => fault = fault.or(Some(why)),
                },
                Seen::Void { void, all } => match self.void_output(id, void, all) {
                    Ok(warning) => warnings.extend(warning),
                    Err(why) => fault = fault.or(Some(why)),
                },
                Seen::Sample(sample) => warnings.extend(self.drift(id, &sample)),
                Seen::Kept(stored) => passed.kept.push((id, stored)),
                Seen::Fetched(_) => {}
            }
        }
        if record.nearness.is_empty()
            && self.verifier.verification(self.target) == Verification::Passed
        {
            record.nearness = nearnesses;
        }
        if let Some(why) = fault {
            return Err(Failure::Wrong(why));
        }
        record.warn_once(warnings);
        Ok(passed)
    }

    /// A score that lies on a threshold may be selected by one engine and not by another.
    fn shape_by_data(&self, id: BufferId, why: &str) -> Option<Warning> {
        let operator = self.verifier.case.rule(id).shaped_by?;
        let message = format!(
            "{why}, and is not verified, since {operator} makes its shape depend on the data; real inputs may agree"
        );
        Some(Warning::new(Code::ShapeByData, message))
    }

    /// A warning for an output with void elements, or why a reference that has no others is wrong.
    fn void_output(
        &self,
        id: BufferId,
        void: usize,
        all: usize,
    ) -> Result<Option<Warning>, String> {
        let buffer = &self.target.buffers()[id];
        // An integer of a few bits may rightly equal the poison.
        let is_narrow_integer = !buffer.element.is_float() && buffer.element.size() < 4;
        if void == 0 || is_narrow_integer && void < all.max(8) {
            return Ok(None);
        }
        let message =
            format!("{void} of {all} elements of `{}` are NaN or were never written", buffer.name);
        if void == all
            && self.verifier.is_reference(self.target)
            && self.verifier.case.policy.shapes == Shapes::Declared
        {
            return Err(format!(
                "{message}; a buffer that it reads must have the role `in` or `inout`"
            ));
        }
        Ok(Some(Warning::new(
            Code::VoidOutput,
            format!("{message}; check the code and its inputs"),
        )))
    }

    /// A warning if repeated iterations took an `inout` buffer out of the ordinary floats.
    fn drift(&self, id: BufferId, sample: &Tensor) -> Option<Warning> {
        let least_normal = match sample.element() {
            ElementType::F16 => 6.1e-5,
            ElementType::F64 => f64::MIN_POSITIVE,
            element if element.is_float() => f32::MIN_POSITIVE.into(),
            _ => return None,
        };
        let sizes = sample.values().map(f64::abs);
        let all = sizes.len();
        let zeros = sizes.clone().filter(|size| *size == 0.0).count();
        let odd = sizes
            .filter(|size| *size != 0.0 && !(least_normal..f64::INFINITY).contains(size))
            .count();
        let case = &self.verifier.case;
        let has_faded = zeros * 10 > all * 9 && !case.fills[id].is_zero(&case.buffers[id]);
        let message = format!(
            "`{}` drifted to zero, denormal, infinite or NaN values while it was timed, which can change \
             the speed; choose inputs that keep it in range, write to an `out` buffer, or use --values new",
            case.buffers[id].name
        );
        // A few odd values come by chance, and cost too little to show.
        (odd * 100 > all || has_faded).then(|| Warning::new(Code::Drift, message))
    }
}
