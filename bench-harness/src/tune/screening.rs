//! Screens each device's configurations, where they are too many for one group.

use kernmark_core::codes::Code;
use kernmark_core::{Level, Result, log};
use kernmark_results::{TargetResult, judge};

use super::compile;
use super::screened::{LEADERS, Screened};
use super::screener::Screener;
use crate::journal::Journal;
use crate::plan::CasePlan;
use crate::record::Record;
use crate::rows::Rows;
use crate::targets::Target;
use crate::time::Conditions;
use crate::verify::Verifier;

/// So many are screened a second time, since one brief timing can fall on a slow moment.
const SHORTLIST: usize = 3 * LEADERS;

/// So many are compiled before they are screened, which bounds what a kill can lose.
const COMPILED_AT_ONCE: usize = 256;

pub struct Screening<'a> {
    pub conditions: Conditions<'a>,
    pub plan: &'a CasePlan,
    pub verifier: &'a Verifier,
    pub rows: &'a Rows<'a>,
}

impl<'a> Screening<'a> {
    /// Adds to `screened` as it goes, so that an interruption loses nothing.
    pub fn run(&self, screened: &mut Screened, journal: &mut Journal) -> Result<()> {
        for family in self.families_to_screen() {
            log!(
                &*self.conditions.host.logger,
                Level::Info,
                "screening {} configurations",
                family.len()
            );
            let mut screener = Screener::new(self.conditions, self.verifier);
            let left = self.take_from_journal(&family, screened, journal);
            for some in left.chunks(COMPILED_AT_ONCE) {
                self.screen(some, &mut screener, screened, journal)?;
            }
            self.screen_shortlist(&family, &mut screener, screened)?;
        }
        Ok(())
    }

    /// Each without the reference and the baseline, which are always measured in full.
    fn families_to_screen(&self) -> Vec<Vec<usize>> {
        let (options, targets) = (self.conditions.options, &self.plan.targets);
        if options.exhaustive
            || options.verify_only
            || options.count.is_some()
            || options.against.is_some()
        {
            return Vec::new();
        }
        let baseline = options
            .baseline
            .as_ref()
            .and_then(|name| targets.iter().position(|target| target.is_named(name)));
        let mut families: Vec<_> =
            self.plan.families().filter(|family| family.len() > LEADERS).collect();
        for family in &mut families {
            family.retain(|index| {
                !self.verifier.is_reference(&targets[*index]) && Some(*index) != baseline
            });
        }
        families
    }

    /// Takes the rows that an earlier start screened on the same kind of values, and returns the rest.
    fn take_from_journal(
        &self,
        family: &[usize],
        screened: &mut Screened,
        journal: &mut Journal,
    ) -> Vec<usize> {
        let mut left = Vec::new();
        for &index in family {
            let target = &self.plan.targets[index];
            let values = target.values(self.conditions.renews);
            match journal.screened(&target.id()) {
                Some(row) if row.time.is_none() || (row.values, row.restored) == values => {
                    screened.rows.insert(index, row);
                }
                _ => left.push(index),
            }
        }
        left
    }

    fn screen(
        &self,
        indices: &[usize],
        screener: &mut Screener<'a>,
        screened: &mut Screened,
        journal: &mut Journal,
    ) -> Result<()> {
        let (host, targets) = (self.conditions.host, &self.plan.targets);
        host.progress.begin_phase("compiling configurations");
        let mut refusals = compile::refusals(host, targets, indices)?;
        host.progress.begin_phase("screening configurations");
        for &index in indices {
            host.progress.set_done_of_case(screened.rows.len() as f64 / targets.len() as f64);
            let record = match refusals.remove(&index) {
                Some(error) => Record { failure: Some(error.into()), ..Record::default() },
                None => screener.record_of(&targets[index])?,
            };
            let row = self.rough_row(&targets[index], record);
            journal.add_screened(screened.rows.entry(index).or_insert(row))?;
        }
        Ok(())
    }

    /// Keeps the better of two brief timings, or a failure in the second.
    fn screen_shortlist(
        &self,
        family: &[usize],
        screener: &mut Screener<'a>,
        screened: &mut Screened,
    ) -> Result<()> {
        for index in screened.fastest(family, SHORTLIST) {
            let target = &self.plan.targets[index];
            let again = self.rough_row(target, screener.record_of(target)?);
            if again.time.as_ref().is_none_or(|time| Some(time.min_ns) < screened.rough_ns(index)) {
                screened.rows.insert(index, again);
            }
        }
        Ok(())
    }

    /// A row without what a brief timing in a used worker cannot tell.
    fn rough_row(&self, target: &Target, record: Record) -> TargetResult {
        let mut row = self.rows.measured(target, record, self.verifier, self.conditions.renews);
        row.screened = true;
        row.peak_memory_bytes = None;
        row.compile_ns = None;
        row.warmup.steady = false;
        row.warnings.retain(|warning| !warning.is(Code::TwoModes) && !warning.is(Code::NotSteady));
        judge::thin(&mut row);
        row
    }
}
