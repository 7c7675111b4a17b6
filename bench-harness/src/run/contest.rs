//! Runs the targets of one case, group by group, and adds their rows to the results.

use std::sync::Arc;

use kernmark_core::{ErrorKind, Level, Result, Warning, log};
use rand::SeedableRng;

use crate::inputs::{Check, Generator};
use crate::judge::{self, Pairing};
use crate::machine::{self, Load, Memory};
use crate::measure::{Failure, Group, Record, Seat};
use crate::plan::{Contest, Planner, Target};
use crate::verify::Verifier;
use crate::worker::{Host, Isolation};
use crate::{Options, Results, Status, TargetResult, Verification};

pub struct Runs<'a, 'p> {
    host: &'a Host,
    options: &'a Options,
    planner: &'a mut Planner<'p>,
    results: &'a mut Results,
    random: Generator,
}

/// How the targets of one version of a case are checked.
struct Standard {
    verifier: Verifier,
    /// The id of the reference's target.
    reference: Option<String>,
}

/// Room for the generations of one group, whose numbers no other group's may share.
const NUMBERS_PER_GROUP: usize = 1000;

impl<'a, 'p> Runs<'a, 'p> {
    pub fn new(
        host: &'a Host,
        options: &'a Options,
        planner: &'a mut Planner<'p>,
        results: &'a mut Results,
    ) -> Self {
        Self { host, options, planner, results, random: Generator::seed_from_u64(options.seed) }
    }

    /// Fails only when interrupted, and has then added the groups that had finished.
    pub fn run(&mut self, contest: &Contest, progress: &dyn Fn(f64)) -> Result<()> {
        progress(0.0);
        let mut records: Vec<Option<Record>> = contest.targets.iter().map(|_| None).collect();
        let standards = [
            self.standard(contest, false, &mut records)?,
            self.standard(contest, true, &mut records)?,
        ];
        let standard_of =
            |target: &Target| standards[usize::from(target.against.is_some())].as_ref();
        let groups = contest.groups();
        let outcome = groups.iter().enumerate().try_for_each(|(number, members)| {
            let progress = |done| progress((number as f64 + done) / groups.len() as f64);
            let seat = |&place: &usize| {
                let (target, standard) =
                    (&contest.targets[place], standard_of(&contest.targets[place])?);
                let is_reference = standard.reference == Some(target.id());
                let failure = records[place].as_ref().and_then(|record| record.failure.clone());
                let record = Record { failure, ..Record::default() };
                Some(Seat::new(
                    self.host,
                    self.options,
                    (target, is_reference),
                    &standard.verifier,
                    record,
                ))
            };
            let seats = members.iter().filter_map(seat).collect();
            for (target, record) in self.measure(seats, number, &progress)? {
                if let Some(place) = contest.targets.element_offset(target) {
                    records[place].get_or_insert_default().absorb(record);
                }
            }
            Ok(())
        });

        let row = |(target, record): (&Target, Option<Record>)| match record
            .filter(Record::is_finished)
            .zip(standard_of(target))
        {
            None => (!target.can_run()).then(|| judge::blank_row(target, self.options)),
            Some((record, standard)) => {
                let verification =
                    standard.verifier.verification(standard.reference == Some(target.id()));
                let mut row = judge::row(target, self.options, record, verification);
                row.warnings.extend(standard.warnings_for(&row));
                Some(row)
            }
        };
        let rows = contest.targets.iter().zip(records).map(row).collect();
        self.add(contest, rows);
        outcome
    }

    /// Gets the right answers for the new or the old side of a contest, if it has that side.
    fn standard(
        &mut self,
        contest: &Contest,
        old: bool,
        records: &mut [Option<Record>],
    ) -> Result<Option<Standard>> {
        let side = || contest.targets.iter().filter(|t| t.against.is_some() == old && t.can_run());
        let Some(first) = side().next() else { return Ok(None) };
        let mut verifier = Verifier::new(Arc::clone(&first.case));
        let reference = self.planner.reference(first)?;
        let id = reference.as_ref().map(Target::id);
        let answers = match &reference {
            None if first.case.reference.is_some() => Err("no device here can run it".into()),
            // Loading a model is dear, and there is no other target to hold to its answers.
            Some(_) if first.case.is_model() && side().all(|target| Some(target.id()) == id) => {
                Ok(None)
            }
            Some(target) => {
                let mut seat = Seat::new(
                    self.host,
                    self.options,
                    (target, true),
                    &verifier,
                    Record::default(),
                );
                let (answers, mut record) = (seat.answers(), seat.into_record());
                let place = contest.targets.iter().position(|target| Some(target.id()) == id);
                let why = match &answers {
                    Err(Failure::Error(error)) if error.kind() == ErrorKind::Interrupted => {
                        return Err(error.clone());
                    }
                    Err(_) if place.is_some() => "it failed".into(),
                    Err(Failure::Wrong(why)) => format!("it is wrong: {why}"),
                    Err(Failure::Error(error)) => format!("it failed: {error}"),
                    Ok(_) => String::new(),
                };
                record.failure = answers.as_ref().err().cloned();
                if let Some(place) = place {
                    // Its compile time is this worker's: later ones find the code compiled.
                    records[place] = Some(record);
                }
                answers.map(Some).map_err(|_| why)
            }
            None => Ok(None),
        };
        match answers {
            Ok(answers) => {
                for (check, seen) in
                    [Check::Before, Check::After].into_iter().zip(answers.into_iter().flatten())
                {
                    verifier.expect(
                        check,
                        seen.outputs.into_iter().map(|(id, t)| (id, Arc::new(t))).collect(),
                    );
                }
            }
            Err(why) => {
                let message = format!("there is no reference to verify it against, since {why}");
                verifier.warnings.push(Warning::new("no-reference", message));
            }
        }
        Ok(Some(Standard { verifier, reference: id }))
    }

    /// Measures one group, and notes on each record what was wrong with the conditions.
    fn measure<'s>(
        &mut self,
        mut seats: Vec<Seat<'s>>,
        number: usize,
        progress: &dyn Fn(f64),
    ) -> Result<Vec<(&'s Target, Record)>> {
        let cases = || seats.iter().map(|seat| &seat.target.case);
        let needed = cases().map(|case| case.worker_bytes()).sum::<f64>()
            + cases().map(|case| case.checking_bytes()).fold(0.0, f64::max);
        let together = seats.len() == 1 || needed < 0.9 * Memory::now().available_bytes;
        // Only workers' time can be told from other programs', and only on the real clock.
        let load = Load::now().filter(|_| self.host.isolation == Isolation::Workers);
        let (host, options, first_number) = (self.host, self.options, number * NUMBERS_PER_GROUP);
        Group { host, options, random: &mut self.random, together, first_number, progress }
            .measure(&mut seats)?;

        let mut conditions = Vec::new();
        conditions.extend(load.and_then(|earlier| Load::now()?.warning_since(earlier)));
        conditions.extend(machine::scaling_warning(self.results.environment.governor.as_deref()));
        if !together {
            let message = "the targets do not fit in memory together, so they ran in turn and a change in \
                           the machine's speed can pass for a difference; narrow them with --variant";
            conditions.push(Warning::new("in-turn", message));
        }
        let finish = |seat: Seat<'s>| {
            let (target, mut record) = (seat.target, seat.into_record());
            record.warn_once(conditions.clone());
            (target, record)
        };
        Ok(seats.into_iter().map(finish).collect())
    }

    fn add(&mut self, contest: &Contest, mut rows: Vec<Option<TargetResult>>) {
        for &(baseline, candidate) in &contest.pairs {
            let Some((old, new)) = rows[baseline].as_ref().zip(rows[candidate].as_ref()) else {
                continue;
            };
            let mut comparison =
                judge::compare_rows(old, new, Pairing::Interleaved, self.options.margin);
            let mut warnings = Vec::new();
            if let Some(comparison) = &mut comparison {
                if self.host.isolation == Isolation::InProcess {
                    let message = "it ran in the caller's process, so the interval cannot see noise between processes";
                    comparison.warnings.push(Warning::new("in-process", message));
                }
                if new.against != old.against {
                    comparison.warnings.extend(crate::compare::row_differences(old, new));
                }
                warnings.clone_from(&comparison.warnings);
            } else if new.status == Status::Ok {
                let message =
                    format!("its baseline {} has no time; mend that, or choose another", old.id);
                warnings.push(Warning::new("no-baseline", message));
            }
            rows[candidate].iter_mut().for_each(|row| row.warnings.append(&mut warnings));
            self.results.comparisons.extend(comparison);
        }
        if let Some(against) = &self.options.against {
            let is_paired =
                |place| contest.pairs.iter().any(|&(old, new)| place == old || place == new);
            let new_rows = rows.iter_mut().enumerate().filter(|(place, _)| !is_paired(*place));
            for row in new_rows.filter_map(|(_, row)| row.as_mut()) {
                let message =
                    format!("{against} has no such target, so it is compared with nothing");
                row.warnings
                    .extend(row.time.is_some().then(|| Warning::new("no-baseline", message)));
            }
        }
        for row in rows.into_iter().flatten() {
            let level = if row.status.is_failure() { Level::Error } else { Level::Info };
            log!(&*self.host.logger, level, "{}: {}", row.id, row.status);
            self.results.results.push(row);
        }
    }
}

impl Standard {
    /// The doubts about the checks that a row passed.
    fn warnings_for(&self, row: &TargetResult) -> Vec<Warning> {
        if row.status != Status::Ok {
            return Vec::new();
        }
        let mut warnings = self.verifier.warnings.clone();
        let unchecked: Vec<_> = self.verifier.unchecked().collect();
        if row.verification == Verification::Passed && !unchecked.is_empty() {
            let message = format!(
                "nothing checks `{}`; give it `expected`, or name a reference",
                unchecked.join("`, `")
            );
            warnings.push(Warning::new("partly-verified", message));
        }
        warnings
    }
}
