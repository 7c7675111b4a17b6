//! What a run comes to, for the top of a report.

use indexmap::IndexMap;
use kernmark_core::text::duration;
use kernmark_results::{Results, Verdict};

use crate::cases::Cases;
use crate::names::{label, some_of, title};
use crate::sentence::Standing;
use crate::sweep::gaps;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::Table;
use crate::warnings::with_remedy;
use crate::{change, notes, serving};

/// A run with the name of its file, which is empty where it is the only one.
pub type Run<'a> = (&'a str, &'a Results);

/// The cases whose answers stand as sentences. The tables have them all.
const MOST_SENTENCES: usize = 8;

/// What one of an answer's tables is about.
#[derive(Clone, Copy)]
pub enum Topic {
    Problems,
    Slower,
    Failures,
    Fastest,
    Configurations,
    Serving,
    Faster,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Problems => "Problems",
            Self::Slower => "Slower than the baseline",
            Self::Failures => "Wrong or failed",
            Self::Fastest => "Fastest",
            Self::Configurations => "Best configurations",
            Self::Serving => "Serving",
            Self::Faster => "Faster than the baseline",
        }
    }

    pub fn is_change(self) -> bool {
        matches!(self, Self::Slower | Self::Faster)
    }

    pub fn is_bad_news(self) -> bool {
        matches!(self, Self::Slower | Self::Failures)
    }
}

pub struct Answer<'a> {
    pub results: &'a Results,
    pub cases: Cases<'a>,
}

impl<'a> Answer<'a> {
    pub fn new(results: &'a Results) -> Self {
        Self { results, cases: Cases::new(results) }
    }

    /// The first cases, each with its answer as the terminal gives it.
    pub fn sentences(&self) -> Vec<String> {
        let told = |rows| (Standing::new(&self.cases, rows).sentence(), rows);
        let mut all: Vec<_> = (self.cases.each().take(MOST_SENTENCES).map(told))
            .map(|(sentence, rows)| format!("{}: {sentence}", title(&rows[0])))
            .collect();
        if let more @ 1.. = self.cases.each().skip(MOST_SENTENCES).count() {
            all.push(format!("The tables have {more} more cases."));
        }
        all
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
        lines.extend(serving::choice(self.results));
        lines.extend(
            self.results.gate.iter().map(|gate| format!("The gate {}.", notes::gate(gate))),
        );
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
    pub fn tables(&self) -> [(Topic, Table); 7] {
        [
            (Topic::Problems, crate::suite::table(self.results)),
            (Topic::Slower, self.changes(Verdict::Slower)),
            (Topic::Failures, self.failures()),
            (Topic::Fastest, self.fastest()),
            (Topic::Configurations, crate::sweep::table(&self.cases)),
            (Topic::Serving, serving::table(self.results)),
            (Topic::Faster, self.changes(Verdict::Faster)),
        ]
    }

    fn failures(&self) -> Table {
        let mut table =
            Table::new(&[("case", Name), ("target", Name), ("status", Name), ("reason", Words)]);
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
            ("case", Name),
            ("target", Name),
            ("verdict", Figure),
            ("within", Figure),
            ("baseline", Name),
        ]);
        let mut changed: Vec<_> =
            self.results.comparisons.iter().filter(|c| c.verdict == verdict).collect();
        changed.sort_by(|a, b| b.ratio.ln().abs().total_cmp(&a.ratio.ln().abs()));
        for comparison in changed {
            let rows = [&comparison.candidate, &comparison.baseline].map(|id| self.cases.row(id));
            let [Some(row), Some(baseline)] = rows else { continue };
            let [verdict, within, ..] = change::cells(comparison);
            table.row([
                title(row).into(),
                label(row).into(),
                verdict,
                within,
                label(baseline).into(),
            ]);
        }
        table
    }

    fn fastest(&self) -> Table {
        let mut table = Table::new(&[
            ("case", Name),
            ("target", Name),
            ("time", Figure),
            ("verdict", Figure),
            ("of ceiling", Figure),
            ("too close to call", Words),
        ]);
        for rows in self.cases.each() {
            let Some((best, near)) = Standing::new(&self.cases, rows).fastest() else { continue };
            let gain = self.cases.comparison(best).filter(|own| own.verdict == Verdict::Faster);
            table.row([
                title(best).into(),
                label(best).into(),
                best.time.as_ref().map(|time| duration(time.median_ns)).into(),
                gain.and_then(|own| change::cells(own).into_iter().next()).unwrap_or_default(),
                best.ceiling.as_ref().map(notes::ceiling).into(),
                some_of(&near.into_iter().map(label).collect::<Vec<_>>()).into(),
            ]);
        }
        table
    }

    /// Each distinct warning, with the targets that it is about.
    pub fn warnings(&self) -> Table {
        let mut distinct: IndexMap<_, Vec<_>> = IndexMap::new();
        for row in &self.results.results {
            for warning in &row.warnings {
                let key = (&warning.code, with_remedy(warning));
                distinct.entry(key).or_default().push(row.id.clone());
            }
        }
        let mut table = Table::new(&[("code", Name), ("message", Words), ("targets", Words)]);
        for ((code, message), ids) in distinct {
            table.row([code.clone(), message, some_of(&ids)]);
        }
        table
    }
}
