//! Each target's time over several stored runs.

use std::fmt;

use indexmap::IndexMap;
use kernmark_core::text::duration;
use kernmark_results::Results;

use crate::history::{short, signed};
use crate::screen::{Width, shown};
use crate::spark;
use crate::table::Kind::{Figure, Name};
use crate::table::{Cell, Table};

const MOST_BARS: usize = 40;

pub const CAUTION: &str = "Stored runs cannot be paired, so a change of the machine's speed shows here too. `kernmark history` measures the commits beside each other.";

pub struct Trend<'a> {
    /// In the order that they began.
    pub runs: Vec<&'a Results>,
    /// For each target that several of them timed, its time in each.
    pub times_ns: IndexMap<&'a str, Vec<Option<f64>>>,
}

impl<'a> Trend<'a> {
    pub fn of(runs: impl IntoIterator<Item = &'a Results>) -> Self {
        let mut runs = Vec::from_iter(runs);
        runs.sort_by_key(|run| &run.environment.started);
        let mut times_ns = IndexMap::<_, Vec<_>>::new();
        for (place, run) in runs.iter().enumerate() {
            for row in run.results.iter().filter(|row| row.against.is_none() && !row.screened) {
                let own = times_ns.entry(&*row.id).or_insert_with(|| vec![None; runs.len()]);
                own[place] = row.time.as_ref().map(|time| time.median_ns).filter(|ns| *ns > 0.0);
            }
        }
        times_ns.retain(|_, times| times.iter().flatten().count() > 1);
        Self { runs, times_ns }
    }

    pub fn table(&self) -> Table {
        let mut table = Table::new(&[
            ("target", Name),
            ("time by run", Figure),
            ("first", Figure),
            ("last", Figure),
            ("change", Figure),
        ]);
        for (id, times) in &self.times_ns {
            let [first, .., last] = times.iter().flatten().copied().collect::<Vec<_>>()[..] else {
                continue;
            };
            let change = Cell::sorted_by(signed(last / first), last / first);
            table.row([
                Cell::from(*id),
                spark::line(times, MOST_BARS).into(),
                duration(first).into(),
                duration(last).into(),
                change,
            ]);
        }
        table
    }

    /// What each number on a chart's axis stands for.
    pub fn legend(&self) -> Table {
        let mut table =
            Table::new(&[("run", Figure), ("date", Name), ("commit", Name), ("processor", Name)]);
        for (number, at) in (1_usize..).zip(self.runs.iter().map(|run| &run.environment)) {
            let dirt = if at.dirty == Some(true) { ", with changes" } else { "" };
            let commit = at.commit.as_ref().map(|hash| short(hash) + dirt).unwrap_or_default();
            table.row([number.to_string(), at.started.clone(), commit, at.cpu.clone()]);
        }
        table
    }
}

/// A line for each target that several runs timed, or nothing.
pub fn trend(runs: &[&Results], width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        let table = Trend::of(runs.iter().copied()).table();
        screen.section(&format!("trend over {} runs", runs.len()), &table)?;
        if table.rows.is_empty() { Ok(()) } else { screen.sentence(CAUTION) }
    })
}
