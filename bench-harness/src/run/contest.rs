//! Runs the targets of one case, group by group, and gathers their rows.

use std::collections::BTreeMap;

use kernmark_core::{Level, Result, Warning, log};

use super::standard::Standard;
use super::tuning;
use crate::inputs::Generator;
use crate::judge::{self, Pairing};
use crate::machine::{self, Load, Memory};
use crate::measure::{Group, Record, Seat};
use crate::plan::{Contest, Planner, Target, is_named};
use crate::sweep::{Finished, Journal};
use crate::worker::{Host, Isolation};
use crate::{Options, Status, TargetResult, Verification};

pub struct Runs<'a, 'p> {
    pub host: &'a Host,
    pub options: &'a Options,
    pub planner: &'a mut Planner<'p>,
    pub journal: &'a mut Journal,
    /// What this case has given so far.
    pub found: Finished,
    pub random: Generator,
}

/// Room for the generations of one group, whose numbers no other group's may share.
const NUMBERS_PER_GROUP: usize = 1000;

impl Runs<'_, '_> {
    /// Fails only when interrupted or unable to save, and has then added the rows that had finished.
    pub fn run(&mut self, contest: &Contest, progress: &dyn Fn(f64)) -> Result<()> {
        progress(0.0);
        let mut records: Vec<Option<Record>> = contest.targets.iter().map(|_| None).collect();
        let mut standards = [
            self.standard(contest, false, &mut records)?,
            self.standard(contest, true, &mut records)?,
        ];
        if let [Some(new), Some(old)] = &mut standards {
            new.verifier.warnings.extend(new.verifier.disagreement(&old.verifier));
        }
        let standard = standards[0].as_ref();
        let is_reference = |target: &Target| standard.is_some_and(|own| own.is_reference(target));
        let mut screened = BTreeMap::new();
        let outcome = standard
            .map_or(Ok(()), |standard| self.screen(contest, standard, &mut screened, progress));
        let leaders = tuning::leaders(contest, &screened);
        let is_kept = |place: &usize| {
            outcome.is_ok() && (!screened.contains_key(place) || leaders.contains(place))
        };
        let kept: Vec<_> = (0..contest.targets.len()).filter(is_kept).collect();
        let mut records: Vec<_> = kept.iter().map(|place| records[*place].take()).collect();
        let targets: Vec<_> = kept.iter().map(|place| contest.targets[*place].clone()).collect();
        let (whole, share) = (contest, kept.len() as f64 / contest.targets.len() as f64);
        let progress = |done: f64| progress(1.0 - share + share * done);
        let contest = &match targets.iter().position(is_reference) {
            _ if self.options.against.is_some() => contest.clone(),
            Some(place) if self.options.baseline.is_none() => Contest::around(targets, Some(place)),
            _ => Contest::with_baseline(targets, self.options),
        };
        let standard_of =
            |target: &Target| standards[usize::from(target.against.is_some())].as_ref();
        let groups = contest.groups();
        let measured = groups.iter().enumerate().try_for_each(|(number, members)| {
            let progress = |done| progress((number as f64 + done) / groups.len() as f64);
            let seat = |&place: &usize| {
                let (target, standard) =
                    (&contest.targets[place], standard_of(&contest.targets[place])?);
                let is_reference = standard.is_reference(target);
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
            Some((record, standard)) => Some(standard.row(target, self.options, record)),
        };
        let rows = contest.targets.iter().zip(records).map(row).collect();
        self.add(contest, rows);
        if outcome.is_ok() && measured.is_ok() {
            self.found.best = tuning::best(whole, &self.found.rows, &screened, self.options.margin);
        }
        screened
            .into_iter()
            .filter(|(place, _)| !kept.contains(place))
            .for_each(|(_, row)| self.push(row));
        outcome.and(measured)
    }

    /// Gets the right answers for the new or the old side of a contest, if it has that side.
    fn standard(
        &mut self,
        contest: &Contest,
        old: bool,
        records: &mut [Option<Record>],
    ) -> Result<Option<Standard>> {
        let side = contest.targets.iter().filter(|t| t.against.is_some() == old && t.can_run());
        let side: Vec<_> = side.collect();
        let Some(first) = side.first() else { return Ok(None) };
        let mut reference = self.planner.reference(first)?;
        let (mut standard, mut record) =
            Standard::new(self.host, self.options, &side, reference.as_ref())?;
        // Where one engine refuses a model, another may still give its right answers.
        let has_failed = record.as_ref().is_some_and(|record| record.failure.is_some());
        if let Some(refusing) = reference.as_ref().filter(|_| has_failed && first.case.is_model())
            && let Some(second) = self.planner.reference_but(first, &refusing.backend)?
            && second.device().is_some_and(|device| device.reference)
        {
            let (other, others) = Standard::new(self.host, self.options, &side, Some(&second))?;
            if others.as_ref().is_none_or(|record| record.failure.is_none()) {
                log!(
                    &*self.host.logger,
                    Level::Warning,
                    "{} failed, so {} is the reference",
                    refusing.id(),
                    second.id()
                );
                if let Some(place) =
                    contest.targets.iter().position(|target| standard.is_reference(target))
                {
                    records[place] = record;
                }
                (standard, record, reference) = (other, others, Some(second));
            }
        }
        if let Some((reference, record)) = reference.zip(record) {
            match contest.targets.iter().position(|target| standard.is_reference(target)) {
                // Its compile time is this worker's: later ones find the code compiled.
                Some(place) => records[place] = Some(record),
                // The options left it out, but its failure fails the run.
                None if record.failure.is_some() => {
                    self.push(judge::row(
                        &reference,
                        self.options,
                        record,
                        Verification::Unverified,
                    ));
                }
                None => {}
            }
        }
        Ok(Some(standard))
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
        conditions.extend(machine::scaling_warning(machine::governor().as_deref()));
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
            self.found.comparisons.extend(comparison);
        }
        let models = rows
            .iter()
            .zip(&contest.targets)
            .filter_map(|(row, target)| row.as_ref().zip(target.form().model.as_deref()));
        self.found.aligned.extend(crate::engines::align(&models.collect::<Vec<_>>()));
        let is_paired =
            |place| contest.pairs.iter().any(|&(old, new)| place == old || place == new);
        let lack = match (&self.options.against, &self.options.baseline) {
            (Some(against), _) => Some(format!("{against} has no such target")),
            (_, Some(baseline))
                if contest.targets.iter().any(|t| is_named(baseline, t) && !t.can_run()) =>
            {
                Some(format!("the baseline `{baseline}` was skipped"))
            }
            _ => None,
        };
        for (place, mut row) in
            rows.into_iter().enumerate().filter_map(|(place, row)| Some((place, row?)))
        {
            if let Some(lack) = lack.as_ref().filter(|_| row.time.is_some() && !is_paired(place)) {
                row.warnings.push(Warning::new(
                    "no-baseline",
                    format!("{lack}, so it is compared with nothing"),
                ));
            }
            self.push(row);
        }
    }

    fn push(&mut self, row: TargetResult) {
        let level = if row.status.is_failure() { Level::Error } else { Level::Info };
        log!(&*self.host.logger, level, "{}: {}", row.id, row.status);
        self.found.rows.push(row);
    }
}
