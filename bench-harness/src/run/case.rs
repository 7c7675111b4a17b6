//! Takes one case through the phases: right answers, screening, timing, profiling and rows.

use std::rc::Rc;

use kernmark_core::codes::Code;
use kernmark_core::{Level, Result, Values, Warning, log};
use kernmark_results::merge::Finished;
use kernmark_results::{Isolation, TargetResult};
use kernmark_workload::Memory;
use rand_xoshiro::Xoshiro256PlusPlus;

use super::sides::Sides;
use super::{memory, passes};
use crate::Options;
use crate::journal::Journal;
use crate::machine::{self, Load};
use crate::plan::CasePlan;
use crate::profile::profile_group;
use crate::record::{Record, Times};
use crate::rows::{Rows, align, compare_pairs};
use crate::targets::{Placer, Target};
use crate::time::{Conditions, Generations, Outcome, Questions, TargetState, time_group};
use crate::tune::{self, Screened, Screening};
use crate::verify::{ReferenceRun, verify_sets};
use crate::worker::{Host, Sharing, Worker};

/// Room for the generations of one group, whose numbers no other group's may share.
const NUMBERS_PER_GROUP: usize = 1000;

pub struct CaseRun<'a> {
    conditions: Conditions<'a>,
    plan: &'a CasePlan,
    rows: &'a Rows<'a>,
    random: Xoshiro256PlusPlus,
    /// The comparisons that the run's gate will correct for, or 1.
    gated: usize,
    /// One for each target of the plan.
    records: Vec<Record>,
    screened: Screened,
    /// The indices of the targets that are measured in full.
    finalists: Vec<usize>,
    reference_worker: Option<(Target, Worker<'a>)>,
}

impl<'a> CaseRun<'a> {
    pub fn new(
        host: &'a Host,
        options: &'a Options,
        plan: &'a CasePlan,
        rows: &'a Rows<'a>,
        random: Xoshiro256PlusPlus,
        gated: usize,
    ) -> Self {
        // A candidate could tell a loop on the same values from a check, and skip its work there.
        let is_judged =
            |target: &Target| !target.case.policy.is_trusted && target.case.has_random_input();
        let renews = plan.targets.iter().any(|target| target.case.is_any_input_overwritten())
            || options
                .values
                .map_or(plan.targets.iter().any(is_judged), |values| values == Values::New);
        Self {
            conditions: Conditions { host, options, renews },
            plan,
            rows,
            random,
            gated,
            records: plan.targets.iter().map(|_| Record::default()).collect(),
            screened: Screened::default(),
            finalists: Vec::new(),
            reference_worker: None,
        }
    }

    /// `known` holds the right answers of an earlier run, or takes this one's.
    ///
    /// Fails only when interrupted or unable to save, and has then added the rows that had finished.
    pub fn run(
        mut self,
        placer: &mut Placer<'_>,
        journal: &mut Journal,
        found: &mut Finished,
        known: Option<&mut Option<Rc<Sides>>>,
    ) -> Result<()> {
        let Conditions { host, options, .. } = self.conditions;
        let mut answers = host.shared.scope()?;
        let sides = match known.as_deref() {
            Some(Some(sides)) => Rc::clone(sides),
            _ => {
                let (sides, references) = Sides::find(host, options, self.plan, placer)?;
                let is_whole = references.iter().all(|own| own.record.failure.is_none());
                self.keep_references(references, &sides, found);
                let sides = Rc::new(sides);
                if let Some(known) =
                    known.filter(|_| is_whole && self.candidates(&sides).next().is_some())
                {
                    *known = Some(Rc::clone(&sides));
                    std::mem::replace(&mut answers, host.shared.scope()?).keep();
                }
                sides
            }
        };
        self.load_candidates(&sides)?;
        self.verify_sets(&sides)?;
        let outcome = self.measure(&sides, journal);
        self.add_full_rows(&sides, found);
        if outcome.is_ok() {
            found.best = tune::best(self.plan, &found.rows, &self.screened, options.margin);
        }
        let outcome = outcome.and_then(|()| self.make_later_passes(&sides, found));
        self.add_screened_rows(found);
        outcome
    }

    /// The indices of the targets whose code is not trusted.
    fn candidates(&self, sides: &Sides) -> impl Iterator<Item = usize> {
        let is_candidate = |target: &Target| {
            !target.case.policy.is_trusted
                && sides.of(target).is_some_and(|own| !own.is_reference(target))
        };
        let targets = &self.plan.targets;
        (0..targets.len())
            .filter(move |index| targets[*index].can_run() && is_candidate(&targets[*index]))
    }

    /// Imports several candidates side by side, so that each has compiled what it builds on import.
    fn load_candidates(&mut self, sides: &Sides) -> Result<()> {
        let candidates: Vec<_> = self.candidates(sides).collect();
        if candidates.len() > 1 {
            for (index, error) in
                tune::refusals(self.conditions.host, &self.plan.targets, &candidates)?
            {
                self.records[index].failure = Some(error.into());
            }
        }
        Ok(())
    }

    /// Where a model has several sets of inputs, it is verified on all before it is timed on the first.
    fn verify_sets(&mut self, sides: &Sides) -> Result<()> {
        let Conditions { host, options, .. } = self.conditions;
        for verifier in sides.new.iter().chain(&sides.old) {
            let is_held_to_it = |target: &Target| {
                target.can_run() && sides.of(target).is_some_and(|own| std::ptr::eq(own, verifier))
            };
            let all = self.plan.targets.iter().zip(&mut self.records);
            let mut targets: Vec<_> = all.filter(|(target, _)| is_held_to_it(target)).collect();
            verify_sets(host, options, verifier, &mut targets)?;
        }
        Ok(())
    }

    fn make_later_passes(&self, sides: &Sides, found: &mut Finished) -> Result<()> {
        let Conditions { host, options, .. } = self.conditions;
        for target in self.finalists.iter().map(|index| &self.plan.targets[*index]) {
            let id = target.id();
            if let Some(row) = found.rows.iter_mut().find(|row| row.id == id) {
                passes::after_timing(host, options, target, sides.of(target), row)?;
            }
        }
        Ok(())
    }

    fn keep_references(
        &mut self,
        references: Vec<ReferenceRun<'a>>,
        sides: &Sides,
        found: &mut Finished,
    ) {
        for ReferenceRun { target, record, worker, .. } in references {
            let id = target.id();
            if let Some(index) = self.plan.targets.iter().position(|own| own.id() == id) {
                // Its compile time is this worker's: later ones find the code compiled.
                self.records[index] = record;
                let failure = &mut self.records[index].failure;
                *failure = failure.take().map(|failure| failure.of(&self.plan.targets[index]));
            } else if let Some(verifier) = sides.of(&target)
                && record.failure.is_some()
            {
                // The options left it out, but its failure fails the run.
                self.push(self.rows.measured(&target, record, verifier, false), found);
            }
            self.reference_worker = worker.map(|worker| (target, worker));
        }
    }

    /// Measures on the same values, and all again on new ones if any target gains from repeats.
    fn measure(&mut self, sides: &Sides, journal: &mut Journal) -> Result<()> {
        while self.screen_and_time(sides, journal)? == Outcome::RepeatsAreFaster {
            log!(
                &*self.conditions.host.logger,
                Level::Info,
                "repeats are faster, so the case starts again"
            );
            self.conditions.renews = true;
            self.screened = Screened::default();
            self.finalists.clear();
            for record in &mut self.records {
                record.times = Times::default();
            }
        }
        Ok(())
    }

    fn screen_and_time(&mut self, sides: &Sides, journal: &mut Journal) -> Result<Outcome> {
        if let Some(verifier) = &sides.new {
            let screening = Screening {
                conditions: self.conditions,
                plan: self.plan,
                verifier,
                rows: self.rows,
            };
            screening.run(&mut self.screened, journal)?;
        }
        self.finalists = self.screened.finalists(self.plan);
        let groups = self.finalists_plan(sides).groups();
        let in_plan =
            |members: &Vec<usize>| members.iter().map(|own| self.finalists[*own]).collect();
        let mut groups: Vec<Vec<usize>> = groups.iter().map(in_plan).collect();
        let share = self.finalists.len() as f64 / self.plan.targets.len() as f64;
        let progress = &self.conditions.host.progress;
        let mut number = 0;
        while let Some(indices) = groups.get(number).cloned() {
            let set_done = |done: f64| {
                let done_of_groups = (number as f64 + done) / groups.len() as f64;
                progress.set_done_of_case(1.0 - share + share * done_of_groups);
            };
            let mut outcome = self.measure_group(&indices, number, sides, &set_done)?;
            if self.forget_if_disturbed(&indices, number) {
                outcome = self.measure_group(&indices, number, sides, &set_done)?;
            }
            if outcome == Outcome::RepeatsAreFaster {
                return Ok(Outcome::RepeatsAreFaster);
            }
            number += 1;
            if number == groups.len() {
                groups.extend(self.further_finalists(sides));
            }
        }
        Ok(Outcome::Timed)
    }

    /// A brief timing misses a cost that comes back now and then. Where finalists turn out to pay one,
    /// the configurations that they kept out follow, in a group with the baseline.
    fn further_finalists(&mut self, sides: &Sides) -> Option<Vec<usize>> {
        let timed = |index: &usize| {
            let target = &self.plan.targets[*index];
            Some((*index, self.records[*index].row_so_far(target, self.conditions.renews).time?))
        };
        let times: Vec<_> = self.finalists.iter().filter_map(timed).collect();
        let mut group = self.screened.kept_out(self.plan, &self.finalists, &times)?;
        let baseline =
            self.finalists_plan(sides).pairs.first().map(|(own, _)| self.finalists[*own]);
        self.finalists.extend(&group);
        self.finalists.sort_unstable();
        group.extend(baseline);
        Some(group)
    }

    fn questions(&self, sides: &Sides) -> Questions {
        let plan = self.finalists_plan(sides);
        let ids = |&(old, new): &(usize, usize)| [old, new].map(|own| plan.targets[own].id());
        let is_scored = plan.targets.iter().any(|target| !target.case.policy.is_trusted);
        Questions {
            pairs: plan.pairs.iter().map(ids).collect(),
            seeks_the_fastest: self.conditions.options.against.is_none() && !is_scored,
            gated: self.gated,
        }
    }

    /// A candidate's verdict is scored, so one that was taken on a busy machine is measured again.
    /// Returns whether this group's is.
    fn forget_if_disturbed(&mut self, indices: &[usize], number: usize) -> bool {
        let is_disturbed = |index: &usize| {
            let is_busy =
                self.records[*index].times.warnings.iter().any(|own| own.is(Code::BusyMachine));
            is_busy && !self.plan.targets[*index].case.policy.is_trusted
        };
        let Options { count, verify_only, .. } = self.conditions.options;
        // A judge that stays has other judges beside it, so it would only be busy again.
        let is_among_judges = self.conditions.host.sharing == Sharing::WithJudges;
        if count.is_some() || *verify_only || is_among_judges || !indices.iter().any(is_disturbed) {
            return false;
        }
        log!(
            &*self.conditions.host.logger,
            Level::Info,
            "the machine was busy, so the group is timed again"
        );
        indices
            .iter()
            .for_each(|index| self.records[*index].times.forget_from(number * NUMBERS_PER_GROUP));
        true
    }

    /// The plan of the targets that are measured in full. Its indices are into `finalists`.
    fn finalists_plan(&self, sides: &Sides) -> CasePlan {
        let options = self.conditions.options;
        if options.against.is_some() && self.finalists.len() == self.plan.targets.len() {
            return self.plan.clone();
        }
        let targets: Vec<_> =
            self.finalists.iter().map(|index| self.plan.targets[*index].clone()).collect();
        let is_reference =
            |target: &Target| sides.new.as_ref().is_some_and(|new| new.is_reference(target));
        match targets.iter().position(is_reference) {
            Some(reference) if options.baseline.is_none() => {
                CasePlan::around(targets, Some(reference))
            }
            _ => CasePlan::with_baseline(targets, options),
        }
    }

    fn measure_group(
        &mut self,
        indices: &[usize],
        number: usize,
        sides: &Sides,
        set_done: &dyn Fn(f64),
    ) -> Result<Outcome> {
        let Conditions { host, options, .. } = self.conditions;
        let mut states = Vec::new();
        for &index in indices {
            let target = &self.plan.targets[index];
            let record = self.records[index].for_next_group();
            states.extend(
                sides
                    .of(target)
                    .map(|verifier| TargetState::new(self.conditions, target, verifier, record)),
            );
        }
        let targets: Vec<_> = states.iter().map(|state| state.target).collect();
        let fit_together = memory::fit_together(&targets, Memory::now().available_bytes);
        if !fit_together {
            self.reference_worker = None;
            host.kept().clear();
        }
        // Only workers' time can be told from other programs', and only on the real clock.
        let is_watched = host.isolation == Isolation::Workers && !options.verify_only;
        let load_before = if is_watched { load_now(host) } else { None };
        let mut group = Generations {
            host,
            questions: self.questions(sides),
            random: &mut self.random,
            fit_together,
            shares_workers: true,
            reference_worker: self.reference_worker.take(),
            first_number: number * NUMBERS_PER_GROUP,
            set_done,
        };
        let outcome = time_group(&mut group, &mut states, options)?;
        if outcome == Outcome::Timed && options.profile {
            profile_group(&mut states, group.core());
        }

        let warnings = machine_warnings(host, load_before, fit_together);
        for state in states {
            let Some(index) = self.plan.targets.element_offset(state.target) else { continue };
            let mut record = state.into_record();
            record.warn_once(warnings.clone());
            self.records[index].absorb(record);
        }
        Ok(outcome)
    }

    /// Adds the finalists' rows, their comparisons, and their layers side by side.
    fn add_full_rows(&mut self, sides: &Sides, found: &mut Finished) {
        let Conditions { host, options, renews } = self.conditions;
        let mut plan = self.finalists_plan(sides);
        let records: Vec<_> =
            self.finalists.iter().map(|index| std::mem::take(&mut self.records[*index])).collect();
        plan.leave_out(|index| records[index].is_skipped(), options);
        let launchings: Vec<_> = records.iter().map(|record| record.times.launching()).collect();
        let on_trials: Vec<_> =
            records.iter().map(|record| record.times.on_trials.clone()).collect();
        let row_of = |(target, record): (&Target, Record)| match sides.of(target) {
            _ if !target.can_run() => Some(self.rows.blank(target)),
            Some(verifier) if record.is_finished() => {
                Some(self.rows.measured(target, record, verifier, renews))
            }
            _ => None,
        };
        let mut rows: Vec<_> = plan.targets.iter().zip(records).map(row_of).collect();
        found.comparisons.extend(compare_pairs(
            &plan,
            &mut rows,
            &launchings,
            &on_trials,
            options,
            host.isolation,
        ));
        let models = rows
            .iter()
            .zip(&plan.targets)
            .filter_map(|(row, target)| row.as_ref().zip(target.configuration().graph.as_deref()));
        found.aligned.extend(align(&models.collect::<Vec<_>>()));
        for row in rows.into_iter().flatten() {
            self.push(row, found);
        }
    }

    fn add_screened_rows(&mut self, found: &mut Finished) {
        for (index, row) in std::mem::take(&mut self.screened.rows) {
            if !self.finalists.contains(&index) {
                self.push(row, found);
            }
        }
    }

    fn push(&self, row: TargetResult, found: &mut Finished) {
        let level = if row.status.is_failure() { Level::Error } else { Level::Info };
        log!(&*self.conditions.host.logger, level, "{}: {}", row.id, row.status);
        found.rows.push(row);
    }
}

fn load_now(host: &Host) -> Option<Load> {
    // What the user's command and its descendants compute is no other program's load.
    let command = match host.sharing {
        Sharing::WithParts { parent } => parent,
        Sharing::Alone | Sharing::WithJudges => std::process::id(),
    };
    Load::now([host.scratch.helpers(), vec![command]].concat())
}

/// What was wrong with the machine while a group was timed.
fn machine_warnings(host: &Host, load_before: Option<Load>, fit_together: bool) -> Vec<Warning> {
    let mut warnings = Vec::new();
    warnings.extend(load_before.and_then(|earlier| load_now(host)?.warning_since(earlier)));
    warnings.extend(machine::scaling_warning(machine::governor().as_deref()));
    if !fit_together {
        let message = "the targets do not fit in memory together, so they ran in turn and a change in \
                       the machine's speed can pass for a difference; narrow them with --variant";
        warnings.push(Warning::new(Code::InTurn, message));
    }
    warnings
}
