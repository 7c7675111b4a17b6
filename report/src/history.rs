//! What `kernmark history` found, as tables and sentences.

use std::fmt;

use kernmark_core::text::duration;
use kernmark_results::Status;
use kernmark_results::history::{Change, Curve, History};

use crate::screen::{Width, shown};
use crate::spark;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Cell, Table};

const MOST_BARS: usize = 40;

/// Of the commits that do not work, a terminal shows so many.
const MOST_FAULTS: usize = 10;

/// The curves, the commits that changed them, and those that were stepped over.
pub fn history(history: &History, width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        screen.table(&curves(history))?;
        screen.section("steps", &changes(history, &history.steps))?;
        screen.section(
            "slow changes, which no one commit made",
            &changes(history, &history.creeps),
        )?;
        let mut faults = faults(history);
        let more = faults.rows.split_off(faults.rows.len().min(MOST_FAULTS)).len();
        screen.section("stepped over", &faults)?;
        if more > 0 {
            screen.indented(&format!("and {more} more; --json or --html has each"))?;
        }
        screen.blank_line()?;
        for curve in &history.curves {
            curve.reason.iter().try_for_each(|why| {
                screen.note(&format!("no two commits work, {}", curve.id), why)
            })?;
        }
        sentences(history).iter().try_for_each(|sentence| screen.sentence(sentence))
    })
}

pub fn short(hash: &str) -> String {
    format!("{hash:.10}")
}

/// Such as `+3.0%`.
pub fn signed(ratio: f64) -> String {
    format!("{:+.1}%", 100.0 * (ratio - 1.0))
}

/// A curve's ratio at each commit: that of the last point, unless the target does not work there.
pub fn levels(history: &History, curve: &Curve) -> Vec<Option<f64>> {
    let (mut points, mut level) = (curve.points.iter().peekable(), None);
    let at = |own: &kernmark_results::history::Commit| {
        if let Some(point) = points.next_if(|point| point.commit == own.commit) {
            level = Some(point.ratio);
        } else if own.faults.iter().any(|fault| fault.id == curve.id) {
            return None;
        }
        level
    };
    history.commits.iter().map(at).collect()
}

pub fn curves(history: &History) -> Table {
    let mut table = Table::new(&[
        ("target", Name),
        ("time by commit", Figure),
        ("first", Figure),
        ("last", Figure),
        ("change", Figure),
    ]);
    for curve in &history.curves {
        let [first, .., last] = &curve.points[..] else { continue };
        table.row([
            curve.id.clone(),
            spark::line(&levels(history, curve), MOST_BARS),
            first.time_ns.map(duration).unwrap_or_default(),
            last.time_ns.map_or("same code".into(), duration),
            signed(last.ratio),
        ]);
    }
    table
}

pub fn changes(history: &History, all: &[Change]) -> Table {
    let mut table = Table::new(&[
        ("commit", Figure),
        ("target", Name),
        ("time", Figure),
        ("within", Figure),
        ("subject", Words),
    ]);
    for change in all {
        let [old, new] =
            [&change.after, &change.commit].map(|hash| history.index_of(hash).unwrap_or(0));
        let (commit, subject) = match change.range {
            Some(_) => (
                format!("{}..{}", short(&change.after), short(&change.commit)),
                format!("among {} commits", new - old),
            ),
            None => (short(&change.commit), history.commits[new].subject.clone()),
        };
        // Outwards, so that it is never narrowed.
        let [low, high] = [(change.interval[0] * 1e3).floor(), (change.interval[1] * 1e3).ceil()]
            .map(|end| signed(end / 1e3));
        table.row([
            Cell::sorted_by(commit, new as f64),
            change.id.clone().into(),
            Cell::sorted_by(signed(change.ratio), change.ratio),
            format!("{low} to {high}").into(),
            subject.into(),
        ]);
    }
    table
}

/// Each commit that does not work, with the most telling line of its first reason.
pub fn faults(history: &History) -> Table {
    let mut table =
        Table::new(&[("commit", Figure), ("status", Name), ("target", Name), ("reason", Words)]);
    for commit in &history.commits {
        let Some(fault) = commit.faults.first() else { continue };
        let line = fault
            .reason
            .lines()
            .find(|line| line.contains("error"))
            .or(fault.reason.lines().next());
        let targets = match commit.faults.len() {
            1 => fault.id.clone(),
            count => format!("{count} targets"),
        };
        table.row([
            short(&commit.commit),
            fault.status.to_string(),
            targets,
            line.unwrap_or_default().chars().take(300).collect(),
        ]);
    }
    table
}

/// What was found, and what could have been missed.
pub fn sentences(history: &History) -> Vec<String> {
    let count = |number: usize, what: &str| match number {
        0 => format!("no {what}"),
        1 => format!("1 {what}"),
        _ => format!("{number} {what}s"),
    };
    let built = history.commits.iter().filter(|own| own.status != Status::Skipped).count();
    let creeps = match history.creeps.len() {
        0 => String::new(),
        number => format!(" and {}", count(number, "slow change")),
    };
    let mut all = vec![format!(
        "Found {}{creeps} in {}, by looking at {built} of them.",
        count(history.steps.len(), "step"),
        count(history.commits.len(), "commit"),
    )];
    let highest =
        history.curves.iter().map(|curve| curve.highest_unnamed_ratio).fold(1.0, f64::max);
    if highest > 1.0 + history.environment.margin {
        all.push(format!(
            "A further step of up to {:.1}% could hide in the noise; a longer --time narrows that.",
            100.0 * (highest - 1.0)
        ));
    }
    if history.recalled > 0 {
        let (recalled, timings) = (history.recalled, history.recalled + history.measured);
        all.push(format!("{recalled} of {timings} timings are those of an earlier search; --fresh measures them again."));
    }
    all
}
