//! What a run comes to, for the top of a report.

mod headlines;

use indexmap::IndexMap;
use kernmark_results::{Results, TargetResult, Verdict, Verification};

pub use self::headlines::News;
use crate::cases::Cases;
use crate::names::{Namer, label, title};
use crate::sentence::{Standing, overall};
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};
use crate::warnings::{changes_meaning, with_remedy};
use crate::{change, models, notes, serving};

/// A run with the name of its file, which is empty where it is the only one.
pub type Run<'a> = (&'a str, &'a Results);

/// The cases whose answers stand as sentences. The tables have them all.
const MOST_SENTENCES: usize = 8;

const MOST_REASON_CHARACTERS: usize = 400;

/// What one of an answer's tables is about.
#[derive(Clone, Copy)]
pub enum Topic {
    Gate,
    Problems,
    Slower,
    Failures,
    Overall,
    Fastest,
    /// As `Fastest`, in a run that is about throughput.
    Latency,
    Accuracy,
    Configurations,
    Serving,
    Faster,
}

impl Topic {
    pub fn title(self) -> &'static str {
        match self {
            Self::Gate => "What failed the gate",
            Self::Overall => "Over all cases, as geometric means",
            Self::Latency => "Lowest latency",
            Self::Accuracy => "Accuracy",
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
        matches!(self, Self::Gate | Self::Slower | Self::Failures)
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

    /// The first cases, each with its answer as the terminal gives it. A lone case's is a headline.
    pub fn sentences(&self) -> Vec<String> {
        let count = self.cases.each().count();
        if count == 1 {
            return Vec::new();
        }
        let first = self.cases.each().take(MOST_SENTENCES);
        let mut all: Vec<_> = first.map(|rows| headlines::of_case(&self.cases, rows)).collect();
        if let more @ 1.. = count.saturating_sub(MOST_SENTENCES) {
            all.push(format!("The tables have {more} more cases."));
        }
        all
    }

    /// What must not be missed, each line with the kind of news that it is.
    pub fn news(&self) -> Vec<(News, String)> {
        headlines::headlines(&self.cases)
    }

    pub fn headlines(&self) -> Vec<String> {
        self.news().into_iter().map(|(_, line)| line).collect()
    }

    /// The tables that hold the answer, with the worst news first. Some may be empty.
    pub fn tables(&self) -> [(Topic, Table); 10] {
        let served = serving::table(self.results);
        let quickest = if served.rows.is_empty() { Topic::Fastest } else { Topic::Latency };
        [
            (Topic::Gate, self.gate()),
            (Topic::Problems, crate::suite::table(self.results)),
            (Topic::Slower, self.changes(Verdict::Slower)),
            (Topic::Failures, self.failures()),
            (Topic::Serving, served),
            (Topic::Overall, overall::table(&self.cases)),
            (quickest, self.fastest()),
            (Topic::Accuracy, self.accuracy()),
            (Topic::Configurations, crate::sweep::table(&self.cases)),
            (Topic::Faster, self.changes(Verdict::Faster)),
        ]
    }

    /// The targets that the gate's line may not have room for. It names every slower one itself.
    fn gate(&self) -> Table {
        let mut table = Table::new(&[("target", Name), ("why", Words)]);
        let Some(gate) = &self.results.gate else { return table };
        let causes = [
            (&gate.changed_answers, "its answer has changed"),
            (&gate.undone, "it was not measured"),
        ];
        for (ids, why) in causes {
            ids.iter().for_each(|id| table.row([&**id, why]));
        }
        table
    }

    /// Empty unless a target gives up accuracy, or the run sets several models side by side.
    fn accuracy(&self) -> Table {
        let is_approximate = |row: &TargetResult| row.verification == Verification::Approximate;
        let has_choice = |rows: &[TargetResult]| {
            rows.iter().any(|row| is_approximate(row) || row.model != rows[0].model)
        };
        let rows = if self.cases.each().any(has_choice) { &self.results.results[..] } else { &[] };
        models::accuracy(rows, models::MOST_OUTPUTS, "with all results")
    }

    fn failures(&self) -> Table {
        let mut table =
            Table::new(&[("case", Name), ("target", Name), ("status", Name), ("reason", Words)]);
        for row in self.results.results.iter().filter(|row| row.status.is_failure()) {
            let words = row.reason.as_deref().unwrap_or_default().split_whitespace();
            let reason = words.collect::<Vec<_>>().join(" ");
            let beginning = match reason.char_indices().nth(MOST_REASON_CHARACTERS) {
                Some((end, _)) => format!("{}…", &reason[..end]),
                None => reason.clone(),
            };
            let names = [title(row), label(row), row.status.to_string()].map(Cell::from);
            table.row(names.into_iter().chain([Cell::short_for(beginning, &reason)]));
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
                (label(row) + &notes::doubt(row)).into(),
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
            ("check", Words),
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
                notes::verification(best).into(),
                best.time.as_ref().map(notes::time).into(),
                gain.and_then(|own| change::cells(own).into_iter().next()).unwrap_or_default(),
                notes::ceiling_of(best).into(),
                Cell::list(&near.into_iter().map(label).collect::<Vec<_>>()),
            ]);
        }
        table
    }

    /// Each distinct warning with its targets, first those that change what the answer means.
    pub fn warnings(&self) -> Table {
        let mut distinct: IndexMap<_, Vec<_>> = IndexMap::new();
        for row in &self.results.results {
            for warning in &row.warnings {
                let key = (!changes_meaning(warning), &warning.code, with_remedy(warning));
                distinct.entry(key).or_default().push(row);
            }
        }
        distinct.sort_by_cached_key(|(is_remark, code, _), _| (*is_remark, *code));
        let mut table = Table::new(&[("code", Name), ("message", Words), ("targets", Words)]);
        let namer = Namer::new(&self.results.results);
        for ((_, code, message), rows) in distinct {
            table.row([code.clone().into(), message.into(), Cell::targets(&namer.names(&rows))]);
        }
        table
    }
}
