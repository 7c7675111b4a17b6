//! The answer of a case in a sentence or two, for the terminal, the page and Markdown alike.

pub mod overall;

use std::collections::HashMap;

use kernmark_core::text::duration;
use kernmark_results::judge::{Pairing, compare_rows};
use kernmark_results::{Clock, Comparison, Status, TargetResult, Verdict};

use crate::cases::Cases;
use crate::fit::{Ends, shorten_apart};
use crate::names::{backend, baseline_in_a_sentence, label, some_of, variant};
use crate::{change, notes, serving};

/// Under `--against`, more targets than these are counted and not each named.
const MOST_NAMED: usize = 3;

const NAME_ENDS: Ends = [30, 29];

/// A target with its comparison and its baseline.
#[derive(Clone, Copy)]
struct Pair<'a> {
    row: &'a TargetResult,
    comparison: &'a Comparison,
    baseline: &'a TargetResult,
}

/// The targets of one case that were timed in full.
pub struct Standing<'a> {
    timed: Vec<&'a TargetResult>,
    /// Those that are left out of `timed`, since a trivial answer would have passed.
    trivial: Vec<&'a TargetResult>,
    /// Those that were only verified.
    untimed: Vec<&'a TargetResult>,
    /// The lowest ratio first.
    pairs: Vec<Pair<'a>>,
    failed: usize,
    margin: f64,
    /// By id.
    names: HashMap<&'a str, String>,
    /// What follows a verdict where the run is about throughput.
    caution: &'static str,
}

impl<'a> Standing<'a> {
    pub fn new(cases: &Cases<'a>, rows: &'a [TargetResult]) -> Self {
        let in_full = rows.iter().filter(|row| row.time.is_some() && !row.screened);
        let is_slower =
            |row| cases.comparison(row).is_some_and(|own| own.verdict == Verdict::Slower);
        let (trivial, timed): (Vec<_>, Vec<_>) = in_full.partition(|row| {
            row.may_be_trivial() && cases.comparison(row).is_some() && !is_slower(row)
        });
        let pair = |row: &&'a TargetResult| {
            let comparison = cases.comparison(row)?;
            Some(Pair { row, comparison, baseline: cases.row(&comparison.baseline)? })
        };
        let mut pairs: Vec<_> = timed.iter().filter_map(pair).collect();
        pairs.sort_by(|a, b| a.comparison.ratio.total_cmp(&b.comparison.ratio));
        Self {
            timed,
            trivial,
            untimed: rows
                .iter()
                .filter(|row| row.status == Status::Ok && row.time.is_none())
                .collect(),
            pairs,
            failed: rows.iter().filter(|row| row.status.is_failure()).count(),
            margin: cases.results.environment.margin,
            names: short_names(rows),
            caution: rows.first().map_or("", |row| serving::caution(cases.results, row)),
        }
    }

    /// Who won, by how much and within what.
    pub fn sentence(&self) -> String {
        let failures = match self.failed {
            0 => String::new(),
            1 => "1 target is wrong or failed. ".into(),
            count => format!("{count} targets are wrong or failed. "),
        };
        let has_interval = self.pairs.iter().any(|pair| pair.comparison.interval.is_some());
        let outcome = if !has_interval {
            self.without_verdicts()
        } else if self.pairs.iter().any(|pair| pair.baseline.against.is_some()) {
            self.between_versions() + self.caution
        } else {
            self.between_variants() + self.caution
        };
        failures
            + &outcome
            + &self.memory().unwrap_or_default()
            + &self.host_bound().unwrap_or_default()
            + &self.unproven().unwrap_or_default()
    }

    /// What a call allocates on both sides of the comparison that the sentence leads with.
    fn memory(&self) -> Option<String> {
        let Pair { row, baseline, .. } = self.leader()?;
        let [own, theirs] = [row.call_memory_bytes?, baseline.call_memory_bytes?].map(notes::size);
        let (name, baseline) = (self.name(row), self.baseline(baseline));
        Some(format!(" A call of {name} allocates {own}, and one of {baseline} {theirs}."))
    }

    fn leader(&self) -> Option<Pair<'a>> {
        if self.pairs.iter().any(|pair| pair.baseline.against.is_some()) {
            return self.worst_first().first().copied();
        }
        let winner = self.pairs.iter().find(|pair| pair.comparison.verdict == Verdict::Faster);
        winner.or(self.pairs.first()).copied()
    }

    fn worst_first(&self) -> Vec<Pair<'a>> {
        let mut pairs = self.pairs.clone();
        let rank = |pair: &Pair<'_>| change::worst_first(pair.comparison);
        pairs.sort_by(|a, b| change::by_rank(rank(a), rank(b)));
        pairs
    }

    /// Of the fastest target and its baseline, those that the card runs sooner than the host can
    /// launch them. Their time is then not what a loop would show.
    fn host_bound(&self) -> Option<String> {
        let rows = match self.pairs.first() {
            Some(pair) => vec![pair.row, pair.baseline],
            None => Vec::from_iter(self.fastest().map(|(row, _)| row)),
        };
        let launch = |row: &&TargetResult| {
            let launch_ns = row.launch_ns?;
            let time = row.time.as_ref().filter(|time| time.clock == Clock::Device)?;
            (launch_ns > time.median_ns)
                .then(|| format!("{} takes {}", self.name(row), duration(launch_ns)))
        };
        let launches: Vec<_> = rows.iter().filter_map(launch).collect();
        (!launches.is_empty()).then(|| {
            format!(
                " In a plain loop the host cannot keep the card fed: launching {}.",
                launches.join(", and ")
            )
        })
    }

    /// The fastest target of the new version, and those that cannot be told from it. It goes by the
    /// paired ratios where all have one baseline, and else by the times.
    pub fn fastest(&self) -> Option<(&'a TargetResult, Vec<&'a TargetResult>)> {
        let new: Vec<_> = self.timed.iter().copied().filter(|row| row.against.is_none()).collect();
        let among_new = |row: &TargetResult| {
            self.pairs.iter().find(|pair| pair.row.id == row.id && pair.baseline.against.is_none())
        };
        let is_paired = new.iter().filter(|row| among_new(row).is_none()).count() == 1;
        let level = |row: &'a TargetResult| match among_new(row) {
            Some(Pair { comparison, .. }) if is_paired => {
                Some((row, comparison.ratio, comparison.interval))
            }
            None if is_paired => Some((row, 1.0, Some([1.0; 2]))),
            _ => row.time.as_ref().map(|time| (row, time.median_ns, time.interval_ns)),
        };
        let levels: Vec<_> = new.iter().copied().filter_map(level).collect();
        let &(best, _, interval) = levels.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
        let is_near = |(row, _, own): &&(&TargetResult, _, _)| {
            row.id != best.id && self.is_too_close([best, row], [interval, *own])
        };
        Some((best, levels.iter().filter(is_near).map(|own| own.0).collect()))
    }

    /// Whether the second row is not surely slower than the first. Rows that were not timed together go by
    /// whether their intervals come within the margin of each other.
    fn is_too_close(
        &self,
        [best, other]: [&TargetResult; 2],
        intervals: [Option<[f64; 2]>; 2],
    ) -> bool {
        let direct = compare_rows(best, other, Pairing::Interleaved, self.margin);
        match (direct.filter(|own| own.interval.is_some()), intervals) {
            (Some(direct), _) => direct.verdict != Verdict::Slower,
            (None, [Some([_, high]), Some([low, _])]) => low <= high * (1.0 + self.margin),
            (None, _) => true,
        }
    }

    fn name(&self, row: &TargetResult) -> String {
        self.names.get(&*row.id).cloned().unwrap_or_else(|| label(row))
    }

    fn baseline(&self, row: &TargetResult) -> String {
        baseline_in_a_sentence(row, |row| self.name(row))
    }

    /// The name of a target that a sentence speaks for, which must not hide that nothing checked it.
    fn subject(&self, row: &TargetResult) -> String {
        self.name(row) + &notes::doubt(row)
    }

    /// Of a run that only verified.
    fn without_times(&self) -> String {
        let names: Vec<_> = self.untimed.iter().map(|row| self.subject(row)).collect();
        match names[..] {
            [] => "No target got a time.".into(),
            _ => format!("No check failed for {}.", some_of(&names)),
        }
    }

    /// Those whose times are no gains.
    fn unproven(&self) -> Option<String> {
        let names: Vec<_> = self.trivial.iter().map(|row| self.name(row)).collect();
        (!names.is_empty()).then(|| {
            format!(
                " An answer that takes no work would pass too, so nothing is said of {}.",
                some_of(&names)
            )
        })
    }

    fn without_verdicts(&self) -> String {
        let times = self.timed.iter().filter_map(|row| Some((row, row.time.as_ref()?)));
        let Some((row, time)) = times.min_by(|a, b| a.1.median_ns.total_cmp(&b.1.median_ns)) else {
            return self.without_times();
        };
        let (name, median) = (self.subject(row), notes::time(time));
        match time.interval_ns.map(|ends| ends.map(|ns| notes::as_known(time, ns, duration))) {
            _ if self.timed.len() > 1 => {
                format!("{name} had the shortest time, {median}, but there is no verdict.")
            }
            Some([low, high]) => format!("{name} takes {median} (95% interval {low} to {high})."),
            None => format!("{name} takes {median}."),
        }
    }

    fn against_baseline(&self, Pair { row, comparison, baseline }: Pair<'_>) -> String {
        let version = if baseline.against.is_some() { "The new " } else { "" };
        let (name, relation) = (self.subject(row), change::relation(comparison));
        format!("{version}{name} {relation} {}{}.", self.baseline(baseline), ending(comparison))
    }

    fn between_variants(&self) -> String {
        let is_faster = |pair: &&Pair<'_>| pair.comparison.verdict == Verdict::Faster;
        let Some(winner) = self.pairs.iter().find(is_faster) else { return self.with_no_gain() };
        let is_near = |other: &&Pair<'_>| {
            let intervals = [winner.comparison.interval, other.comparison.interval];
            other.row.id != winner.row.id && self.is_too_close([winner.row, other.row], intervals)
        };
        let near: Vec<_> =
            self.pairs.iter().filter(is_near).map(|own| self.subject(own.row)).collect();
        let mut text = self.against_baseline(*winner);
        if !near.is_empty() {
            text += &format!(" Too close to it to call: {}.", some_of(&near));
        }
        text
    }

    /// The nearest to the baseline speaks for the rest.
    fn with_no_gain(&self) -> String {
        let Some(nearest) = self.pairs.first() else { return self.without_verdicts() };
        let baseline = self.subject(nearest.baseline);
        if self.pairs.iter().all(|pair| pair.comparison.verdict == Verdict::Slower) {
            let Pair { row, comparison, .. } = nearest;
            let (name, verdict) = (self.name(row), change::verdict(*comparison));
            let lead = if self.caution.is_empty() { "is the fastest" } else { "answers soonest" };
            return format!("{baseline} {lead}: {name} is {verdict}{}.", ending(comparison));
        }
        match self.pairs.len() {
            1 => self.against_baseline(*nearest),
            _ => format!(
                "None is surely faster than {baseline}: {}",
                self.against_baseline(*nearest)
            ),
        }
    }

    /// The worst news first.
    fn between_versions(&self) -> String {
        let pairs = self.worst_first();
        let named = pairs.iter().take(MOST_NAMED).map(|pair| self.against_baseline(*pair));
        let rest = pairs.len().saturating_sub(MOST_NAMED);
        let rest = (rest > 0).then(|| format!("The table has {rest} more."));
        named.chain(rest).collect::<Vec<_>>().join(" ")
    }
}

/// By id. They leave out a backend that all have.
fn short_names(rows: &[TargetResult]) -> HashMap<&str, String> {
    let tried: Vec<_> = rows.iter().filter(|row| row.status != Status::Skipped).collect();
    let has_one_backend = tried.windows(2).all(|two| backend(two[0]) == backend(two[1]));
    let named = || tried.iter().copied().filter(|row| !row.screened);
    let whole: Vec<_> = named().map(if has_one_backend { variant } else { label }).collect();
    named().map(|row| &*row.id).zip(shorten_apart(&whole, NAME_ENDS)).collect()
}

/// The interval of a comparison, and what would settle it.
fn ending(comparison: &Comparison) -> String {
    let within = change::within(comparison).map(|ends| format!(" (95% interval {ends})"));
    let advice = change::advice(comparison).map(|advice| format!("; {advice}"));
    within.into_iter().chain(advice).collect()
}
