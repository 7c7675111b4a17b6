//! What a run comes to, for the top of a report.

use kernmark_core::text::{duration, four_digits};
use kernmark_results::{Results, Status, TargetResult, Verdict};

use crate::names::{label, title};
use crate::notes::{self, ratio_cells, some_of};
use crate::run::Verdicts;
use crate::sweep::{Rows, by_id, gaps};
use crate::table::Align::{Left, Right};
use crate::table::Table;

/// A run with the name of its file, which is empty where it is the only one.
pub type Run<'a> = (&'a str, &'a Results);

pub struct Answer<'a> {
    pub results: &'a Results,
    pub rows: Rows<'a>,
    pub verdicts: Verdicts<'a>,
}

impl<'a> Answer<'a> {
    pub fn new(results: &'a Results) -> Self {
        Self { results, rows: by_id(results), verdicts: Verdicts::new(results) }
    }

    pub fn cases(&self) -> impl Iterator<Item = &'a [TargetResult]> + use<'a> {
        self.results.results.chunk_by(|a, b| title(a) == title(b))
    }

    /// A sentence on the whole, and then what else must not be missed.
    pub fn headlines(&self) -> Vec<String> {
        let (all, verdicts) = (&self.results.results, &self.results.comparisons);
        let timed = all.iter().filter(|row| row.time.is_some()).count();
        let failed = all.iter().filter(|row| row.status.is_failure()).count();
        let with = |verdict| verdicts.iter().filter(|c| c.verdict == verdict).count();
        let counts = [
            (failed, "wrong or failed"),
            (with(Verdict::Slower), "slower"),
            (with(Verdict::Faster), "faster"),
            (with(Verdict::Equivalent), "equivalent"),
            (with(Verdict::Inconclusive), "inconclusive"),
            (all.len() - timed - failed, "skipped"),
        ];
        let counts: Vec<_> = counts
            .iter()
            .filter(|(count, _)| *count > 0)
            .map(|(count, what)| format!("{count} {what}"))
            .collect();
        let whole = match (all.len(), timed) {
            (0, _) => "This run has no results".into(),
            (_, 0) => "No target got a time".into(),
            (all, timed) => format!("{timed} of {all} targets timed"),
        };
        let mut lines = vec![format!(
            "{whole}{}{}.",
            if counts.is_empty() { "" } else { ": " },
            counts.join(", ")
        )];
        lines.extend(crate::suite::headlines(self.results));
        let mut gate = String::new();
        let _ = notes::gate(&mut gate, self.results.gate.as_ref());
        lines
            .extend(gate.trim().strip_prefix("gate:").map(|outcome| format!("The gate{outcome}.")));
        lines.extend(self.results.interrupted.then(|| {
            format!(
                "The run is incomplete{}.",
                gaps(self.results).map(|gaps| format!(": {gaps}")).unwrap_or_default()
            )
        }));
        lines.extend(
            self.results
                .sweep
                .warnings
                .iter()
                .map(|warning| format!("Note that {}.", warning.message)),
        );
        lines
    }

    /// The tables that hold the answer, with the worst news first. Some may be empty.
    pub fn tables(&self) -> [(&'static str, Table); 6] {
        [
            ("Problems", crate::suite::table(self.results)),
            ("Slower than the baseline", self.changes(Verdict::Slower)),
            ("Wrong or failed", self.failures()),
            ("Fastest", self.fastest()),
            ("Best configurations", crate::sweep::table(self.results)),
            ("Faster than the baseline", self.changes(Verdict::Faster)),
        ]
    }

    fn failures(&self) -> Table {
        let mut table =
            Table::new(&[("case", Left), ("target", Left), ("status", Left), ("reason", Left)]);
        for row in self.results.results.iter().filter(|row| row.status.is_failure()) {
            let reason = row
                .reason
                .as_deref()
                .unwrap_or_default()
                .split_whitespace()
                .collect::<Vec<_>>()
                .join(" ");
            let end = reason.char_indices().nth(400).map_or(reason.len(), |(end, _)| end);
            table.row([
                title(row),
                label(row),
                row.status.to_string(),
                reason[..end].to_owned() + if end < reason.len() { "…" } else { "" },
            ]);
        }
        table
    }

    /// The largest change first.
    fn changes(&self, verdict: Verdict) -> Table {
        let mut table = Table::new(&[
            ("case", Left),
            ("target", Left),
            ("ratio", Right),
            ("95% interval", Left),
            ("baseline", Left),
        ]);
        let mut changed: Vec<_> =
            self.results.comparisons.iter().filter(|c| c.verdict == verdict).collect();
        changed.sort_by(|a, b| b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs()));
        for comparison in changed {
            if let Some((row, baseline)) =
                self.rows.get(&*comparison.candidate).zip(self.rows.get(&*comparison.baseline))
            {
                let [ratio, interval, _] = ratio_cells(comparison);
                table.row([title(row), label(row), ratio, interval, label(baseline)]);
            }
        }
        table
    }

    /// Of each case, by the paired ratios where all are against one baseline.
    fn fastest(&self) -> Table {
        let mut table = Table::new(&[
            ("case", Left),
            ("target", Left),
            ("time", Right),
            ("speed-up", Right),
            ("of ceiling", Right),
            ("too close to call", Left),
        ]);
        for rows in self.cases() {
            let timed: Vec<_> = rows
                .iter()
                .filter(|row| row.status == Status::Ok && !row.screened && row.against.is_none())
                .collect();
            let paired = |row: &TargetResult| {
                self.verdicts.of(row).filter(|c| timed.iter().any(|own| own.id == c.baseline))
            };
            let is_paired = timed.iter().filter(|row| paired(row).is_none()).count() == 1;
            let level = |row: &TargetResult| match paired(row).filter(|_| is_paired) {
                Some(comparison) => Some((comparison.ratio, comparison.interval)),
                None if is_paired => Some((1.0, Some([1.0; 2]))),
                None => row.time.as_ref().map(|time| (time.median_ns, time.interval_ns)),
            };
            let levels: Vec<_> = timed.iter().filter_map(|row| Some((*row, level(row)?))).collect();
            let Some(&(best, (_, interval))) = levels.iter().min_by(|a, b| a.1.0.total_cmp(&b.1.0))
            else {
                continue;
            };
            let is_near = |other: Option<[f64; 2]>| {
                interval.zip(other).is_none_or(|([_, high], [low, _])| {
                    low <= high * (1.0 + self.results.environment.margin)
                })
            };
            let near: Vec<_> = levels
                .iter()
                .filter(|(row, (_, own))| row.id != best.id && is_near(*own))
                .map(|(row, _)| label(row))
                .collect();
            let cells = [
                best.time.as_ref().map(|time| duration(time.median_ns)),
                self.verdicts
                    .of(best)
                    .filter(|c| c.verdict == Verdict::Faster)
                    .map(|c| format!("{}×", four_digits(1.0 / c.ratio))),
                best.ceiling.as_ref().map(notes::ceiling),
                Some(some_of(&near)),
            ];
            table.row(
                [title(best), label(best)].into_iter().chain(cells.map(Option::unwrap_or_default)),
            );
        }
        table
    }

    /// Each distinct warning, with the targets that it is about.
    pub fn warnings(&self) -> Table {
        let mut distinct: indexmap::IndexMap<_, Vec<_>> = Default::default();
        for (row, warning) in self
            .results
            .results
            .iter()
            .flat_map(|row| row.warnings.iter().map(move |warning| (row, warning)))
        {
            distinct.entry((&warning.code, &warning.message)).or_default().push(row.id.clone());
        }
        let mut table = Table::new(&[("code", Left), ("message", Left), ("targets", Left)]);
        distinct.iter().for_each(|((code, message), ids)| {
            table.row([code.to_string(), message.to_string(), some_of(ids)])
        });
        table
    }
}
