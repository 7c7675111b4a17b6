//! The checks of one target, in the order that it meets them.

mod odd_values;
mod once;
mod timed_calls;

use std::collections::BTreeMap;

use kernmark_core::codes::Code;
use kernmark_core::contents::Bounds;
use kernmark_core::{BufferId, ElementType, Error, Role, Tensor, Warning};
use kernmark_results::Verification;
use kernmark_workload::{Disagreement, Fill};

use super::answer::Answer;
use super::inputs::Set;
use super::judge::Judge;
use super::trial::Trial;
use super::{Verifier, approximate};
use crate::record::{Attempt, Failure, FirstRun, Record};
use crate::shared::Stored;
use crate::targets::Target;
use crate::worker::{
    Check, Contents, Expectation, Host, Job, PrepareJob, Prepared, Readback, Seen, Stage, Usage,
    Worker, Writes,
};

const INPUTS_ONLY: &str =
    "on new inputs, with outputs and scratch buffers as its last call left them";
const SCRAMBLED: &str = "with scratch buffers as its last call left them, and other values than the poison in its outputs";
const OTHER_WEIGHTS: &str = "; an export must hold the reference's weights";

pub struct Checker<'a> {
    host: &'a Host,
    /// That of the target's own file.
    verifier: &'a Verifier,
    /// That of the case, which is another where the target is a second model.
    of_case: &'a Verifier,
    target: &'a Target,
    /// The coarsest type that its engine says it computes in.
    precision: Option<ElementType>,
    /// What may explain a wrong answer, as the end of a reason.
    advice: String,
    lacks_weights: bool,
}

/// What a check that passed has seen.
#[derive(Clone)]
pub struct Passed {
    pub(super) run_ns: u64,
    usage: Usage,
    /// The buffers that were asked for, and have no answer.
    pub(super) kept: Vec<(BufferId, Stored)>,
}

impl Passed {
    pub fn note_first_run(&self, prepared: Prepared, record: &mut Record) {
        let run_ns = self.usage.details.first_run_ns.unwrap_or(self.run_ns);
        record.first.get_or_insert(FirstRun { prepared, run_ns });
    }
}

type Readbacks = Vec<(BufferId, Readback)>;

/// What the outputs hold as the iteration of a check begins.
#[derive(Clone, Copy, PartialEq)]
enum Outputs {
    Poisoned,
    AsLeft,
}

impl<'a> Checker<'a> {
    pub fn new(host: &'a Host, of_case: &'a Verifier, target: &'a Target) -> Self {
        let verifier = of_case.other_files.get(&target.configuration).unwrap_or(of_case);
        Self {
            host,
            verifier,
            of_case,
            target,
            precision: None,
            advice: String::new(),
            lacks_weights: false,
        }
    }

    /// For a target that another checker has loaded.
    pub(super) fn of(mut self, prepared: &Prepared) -> Self {
        self.note(prepared);
        self
    }

    /// One that holds another target to the same answers.
    pub fn for_target<'b>(&'b self, target: &'b Target) -> Checker<'b> {
        Checker::new(self.host, self.of_case, target)
    }

    fn note(&mut self, Prepared { details, .. }: &Prepared) {
        // An export in a coarse type is to its module what a coarse engine is to a model.
        let graph = self.target.configuration().graph.as_ref().filter(|_| self.is_an_export());
        self.precision = graph.and_then(|graph| graph.precision).or(details.precision);
        self.advice =
            details.advice.as_ref().map(|advice| format!("; {advice}")).unwrap_or_default();
        self.lacks_weights = details.lacks_weights;
    }

    /// Whether it is a model that is held to code which is none.
    fn is_an_export(&self) -> bool {
        let case = &self.verifier.case;
        let has_no_graph = |index: usize| case.configurations[index].graph.is_none();
        self.target.configuration().graph.is_some() && case.reference.is_some_and(has_no_graph)
    }

    /// Loads the target into a worker.
    pub fn prepare(&mut self, worker: &mut Worker<'_>, core: Option<usize>) -> Attempt<Prepared> {
        if self.is_candidate() && self.verifier.first().answers.is_empty() {
            return Err(Failure::Skipped("it was not judged, since the reference failed".into()));
        }
        let (device, program) = self.target.program().map_err(Error::invalid)?;
        if let Some(error) = &self.verifier.unprepared {
            return Err(error.clone().into());
        }
        let (renewal, preparation) = self.renewal();
        let prepared = worker.prepare(Job {
            renewal,
            preparation,
            keeps_timed_calls: !self.verifier.case.policy.is_trusted,
            trials: self
                .verifier
                .timed_trials()
                .map(|trial| (trial.changes.clone(), trial.setup))
                .collect(),
            core,
            concurrency: self.target.concurrency,
            ..Job::new(&self.target.backend, device, program)
        })?;
        self.note(&prepared);
        Ok(prepared)
    }

    pub fn is_candidate(&self) -> bool {
        !self.verifier.case.policy.is_trusted && !self.verifier.is_reference(self.target)
    }

    /// Those that the target is timed on too.
    pub fn timed_trials(&self) -> Vec<&'a Trial> {
        self.verifier.timed_trials().collect()
    }

    /// Whether writing the inputs before each iteration would change anything.
    pub fn has_renewal(&self) -> bool {
        let (writes, preparation) = self.renewal();
        !writes.is_empty() || preparation.is_some()
    }

    fn renewal(&self) -> (Writes, Option<PrepareJob>) {
        if self.target.configuration().has_no_new_values {
            return (Vec::new(), None);
        }
        let held = self.target.program().map(|(_, program)| program.body.packed_inputs());
        self.verifier.inputs.renewal(self.target.buffers(), &held.unwrap_or_default())
    }

    /// Every buffer as it is before the first check.
    pub fn first_writes(&self) -> Writes {
        self.poisoned(self.verifier.first())
    }

    /// The first check. It leaves the buffers as the timed loop finds them.
    pub fn before_timing(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt<Passed> {
        let first = self.verifier.first();
        let outcome =
            self.check(worker, first, Stage::First, self.first_writes(), Outputs::Poisoned, record);
        let advice = if self.is_an_export() { OTHER_WEIGHTS } else { "" };
        let outcome = outcome.map_err(|failure| failure.and(advice));
        let wants_accuracy = self.of_case.case.policy.reports_accuracy
            && !record.is_examined
            && self.of_case.verification(self.target) == Verification::Passed;
        if wants_accuracy && !matches!(outcome, Err(Failure::Error(_))) {
            let measured = self.accuracy(worker, record);
            return outcome.and_then(|passed| measured.map(|()| passed));
        }
        outcome
    }

    /// Sets a model's outputs beside those of the run's first file.
    fn accuracy(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        let _scope = self.host.shared.scope()?;
        let trial = self.of_case.first();
        let readbacks = trial.answers.keys().map(|id| (*id, Readback::Keep)).collect();
        let outputs = self
            .run(worker, Check::new(Stage::Later, self.first_writes(), readbacks), record)?
            .kept;
        let judge =
            Judge { verifier: self.of_case, ..self.judge(trial, Outputs::Poisoned, record) };

        let is_other_file = !std::ptr::eq(self.verifier, self.of_case);
        let is_coarser =
            self.precision.is_some_and(|own| own.size() < 4 && Some(own) != judge.coarse_graph());
        let is_unmeasured =
            judge.coarse_graph().is_some() && !self.of_case.case.expected.is_empty();
        let has_tolerance =
            trial.answers.keys().any(|id| self.of_case.case.rule(*id).tolerance.is_given());
        let may_differ = (is_other_file || is_coarser || is_unmeasured) && !has_tolerance;
        approximate::measure(&judge, &outputs, may_differ, &mut record.findings)?;
        // Its check is only as good as the first file's.
        let plainly_right: Vec<_> =
            trial.answers.keys().filter(|_| is_other_file).map(|id| (*id, None)).collect();
        for trial in &self.of_case.declared {
            Judge { trial, ..judge }.outputs(&plainly_right, &mut record.findings)?;
        }
        Ok(())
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
        let passed = if was_renewed || carries_state {
            let changed = self
                .verifier
                .outputs()
                .filter(|id| case.buffers[*id].role == Role::InOut && !was_renewed);
            let samples = changed.map(|id| (id, Readback::Sample)).collect();
            self.run(worker, Check::new(Stage::AsTimed, Vec::new(), samples), record)
        } else {
            // The last iteration must give what the first did.
            self.check(
                worker,
                self.verifier.first(),
                Stage::AsTimed,
                Vec::new(),
                Outputs::Poisoned,
                record,
            )
        };
        Ok(passed.map_err(|failure| failure.when("after timing"))?.usage)
    }

    /// Two iterations on inputs that the process has not seen: one without help, and one poisoned.
    pub fn after_timing(&self, worker: &mut Worker<'_>, record: &mut Record) -> Attempt {
        let second = &self.verifier.declared[Set::Second as usize];
        let poisoned = self.poisoned(second);
        let mut writes = self.verifier.inputs.inputs_only(self.target.buffers(), Set::Second);
        if writes.len() < poisoned.len() && !second.answers.is_empty() {
            let scrambled = self.scrambled(self.verifier.unchanging.iter().copied());
            let when = if scrambled.is_empty() { INPUTS_ONLY } else { SCRAMBLED };
            writes.extend(scrambled);
            self.check(worker, second, Stage::Later, writes, Outputs::AsLeft, record)
                .map_err(|failure| failure.when(when))?;
        }
        self.check(worker, second, Stage::Later, poisoned, Outputs::Poisoned, record)
            .map_err(|failure| failure.when("on new inputs, after more iterations"))?;
        Ok(())
    }

    /// The outputs of one iteration on the first inputs, by name. They are not checked.
    pub(super) fn outputs(&self, worker: &mut Worker<'_>) -> Attempt<Vec<(&'a str, Tensor)>> {
        let readbacks = self.verifier.outputs().map(|id| (id, Readback::Fetch)).collect();
        let seen = worker.check(Check::new(Stage::First, self.first_writes(), readbacks))?.seen;
        let fetched = |(id, seen): (BufferId, Seen)| match seen {
            Seen::Fetched(tensor) => Some((&*self.target.buffers()[id].name, tensor)),
            _ => None,
        };
        Ok(seen.into_iter().filter_map(fetched).collect())
    }

    /// Has the program make its own inputs of one set, and keeps them. They may depend on the others.
    pub(super) fn draw(
        &self,
        worker: &mut Worker<'_>,
        set: Set,
    ) -> Attempt<Vec<(BufferId, Stored)>> {
        let writes = self.verifier.inputs.inputs_only(self.target.buffers(), set);
        let drawn = writes.iter().filter(|(_, contents)| matches!(contents, Contents::Drawn(_)));
        let readbacks: Readbacks = drawn.map(|(id, _)| (*id, Readback::Keep)).collect();
        if readbacks.is_empty() {
            return Ok(Vec::new());
        }
        Ok(self
            .run(worker, Check::new(Stage::AsTimed, writes, readbacks), &mut Record::default())?
            .kept)
    }

    /// The reference's check, which keeps the outputs that no file gives.
    pub(super) fn answers(
        &self,
        worker: &mut Worker<'_>,
        set: Set,
        record: &mut Record,
    ) -> Attempt<Passed> {
        let trial = &self.verifier.declared[set as usize];
        let mut readbacks = self.readbacks(trial, Outputs::Poisoned, true);
        readbacks.extend(self.verifier.unchecked().map(|id| (id, Readback::Keep)));
        let stage = if set == Set::First { Stage::First } else { Stage::Later };
        let check = Check { stage, writes: self.poisoned(trial), readbacks, setup: trial.setup };
        let passed = self.run(worker, check, record)?;
        self.hold(passed, trial, Outputs::Poisoned, record)
    }

    fn poisoned(&self, trial: &Trial) -> Writes {
        let mut writes = trial.writes(&self.verifier.inputs, self.target.buffers());
        writes.retain(|(id, _)| self.can_be_written(*id));
        writes
    }

    /// An engine makes its outputs itself.
    fn can_be_written(&self, id: BufferId) -> bool {
        self.target.configuration().graph.is_none() || self.target.buffers()[id].is_input()
    }

    fn scrambled(&self, outputs: impl Iterator<Item = BufferId>) -> Writes {
        outputs
            .filter_map(|id| self.verifier.inputs.scrambled(id, &self.target.buffers()[id]))
            .collect()
    }

    /// With `counts_void`, outputs that nothing is expected of are searched for unwritten elements.
    fn readbacks(&self, trial: &Trial, outputs: Outputs, counts_void: bool) -> Readbacks {
        let comparison = |(id, answer): (&BufferId, &Answer)| {
            let plain = answer.plain_bounds(
                &self.verifier.case.rule(*id),
                answer.stored.element,
                trial.set,
            );
            let bounds = Bounds { skips_unwritten: outputs == Outputs::AsLeft, ..plain };
            let is_repeated = trial.when.is_empty();
            (
                *id,
                Readback::Compare(Expectation {
                    answer: answer.stored.clone(),
                    bounds,
                    is_repeated,
                }),
            )
        };
        let poison = |id: BufferId| trial.set.poison(self.target.buffers()[id].element);
        let unchecked = self.verifier.unchecked().filter(|_| counts_void);
        trial
            .answers
            .iter()
            .map(comparison)
            .chain(unchecked.map(|id| (id, Readback::CountVoid(poison(id)))))
            .collect()
    }

    /// Writes buffers, runs an iteration, and holds the outputs to a trial's answers.
    fn check(
        &self,
        worker: &mut Worker<'_>,
        trial: &Trial,
        stage: Stage,
        writes: Writes,
        outputs: Outputs,
        record: &mut Record,
    ) -> Attempt<Passed> {
        let _scope = self.host.shared.scope()?;
        let counts_void =
            outputs == Outputs::Poisoned && stage != Stage::AsTimed && trial.when.is_empty();
        let check = Check {
            stage,
            writes,
            readbacks: self.readbacks(trial, outputs, counts_void),
            setup: trial.setup,
        };
        let passed = self.run(worker, check, record)?;
        self.hold(passed, trial, outputs, record)
    }

    /// Judges the outputs that a check has kept since they were not plainly right.
    fn hold(
        &self,
        mut passed: Passed,
        trial: &Trial,
        outputs: Outputs,
        record: &mut Record,
    ) -> Attempt<Passed> {
        let mut doubtful: BTreeMap<_, _> =
            passed.kept.extract_if(.., |(id, _)| trial.answers.contains_key(id)).collect();
        let all: Vec<_> = trial.answers.keys().map(|id| (*id, doubtful.remove(id))).collect();
        let judge = self.judge(trial, outputs, record);
        let outcome = judge.outputs(&all, &mut record.findings);
        // What is right on the declared inputs has the right weights.
        let advice = if trial.is_outside_range { "" } else { &self.advice };
        self.unless_it_may_differ(outcome.map_err(|failure| failure.and(advice)), record)?;
        Ok(passed)
    }

    /// What a failed check of kernmark's own comes to, by the case's policy.
    fn unless_it_may_differ(&self, outcome: Attempt, record: &mut Record) -> Attempt {
        let warning = match (outcome, self.verifier.case.policy.disagreement) {
            (Err(Failure::Wrong(why)), Disagreement::Unverified) => Warning::new(
                Code::NotVerifiable,
                format!("its answer is not the first line's, which may be meant: {why}"),
            ),
            (Err(Failure::Wrong(why)), Disagreement::Warned) => Warning::new(
                Code::PassedByItsSuite,
                format!("its suite's rule passes it, and kernmark's own checks would not: {why}"),
            ),
            (outcome, _) => return outcome,
        };
        record.findings.warn_once(warning);
        Ok(())
    }

    fn has_a_rule_of_its_own(&self) -> bool {
        self.verifier.case.policy.disagreement == Disagreement::Warned
    }

    fn judge<'t>(&self, trial: &'t Trial, outputs: Outputs, record: &Record) -> Judge<'t>
    where
        'a: 't,
    {
        let Self { host, verifier, target, precision, .. } = *self;
        let tests_the_check = !record.is_examined
            && outputs == Outputs::Poisoned
            && verifier.verification(target) == Verification::Passed;
        Judge {
            host,
            verifier,
            target,
            precision,
            trial,
            skips_unwritten: outputs == Outputs::AsLeft,
            tests_the_check,
        }
    }

    /// Makes a check, and notes the warnings that it leaves. It judges no value.
    fn run(&self, worker: &mut Worker<'_>, check: Check, record: &mut Record) -> Attempt<Passed> {
        let inspection = worker.check(check)?;
        if let Some(fault) = inspection.fault {
            let wrong = Failure::Wrong(fault.describe(&self.verifier.case.policy.remedies));
            // That rule's own refusal comes as a fault.
            if self.has_a_rule_of_its_own() {
                return Err(wrong);
            }
            self.unless_it_may_differ(Err(wrong), record)?;
        }
        let mut passed =
            Passed { run_ns: inspection.run_ns, usage: inspection.usage, kept: Vec::new() };
        let mut warnings = Vec::new();
        for (id, seen) in inspection.seen {
            match seen {
                Seen::Void(found) => warnings.extend(self.void_output(id, found)?),
                Seen::Sample(sample) => warnings.extend(self.drift(id, &sample)),
                Seen::Kept(stored) => passed.kept.push((id, stored)),
                Seen::Right | Seen::Fetched(_) => {}
            }
        }
        record.warn_once(warnings);
        Ok(passed)
    }
}
