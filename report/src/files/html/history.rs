//! The page of a history: the commits that changed speed, and each target's curve.

use kernmark_core::text::{duration, four_digits, printable};
use kernmark_results::history::{Curve, CurvePoint, History};
use maud::{Markup, html};

use super::chart::{Axis, Point, Series, plot};
use super::figures::grid;
use super::parts::{document, section, table};
use crate::history::{changes, faults, sentences, short, signed};

/// First what was found, and then the curves.
pub fn history_page(history: &History) -> String {
    let ends = [history.commits.first(), history.commits.last()]
        .map(|own| own.map_or(String::new(), |own| short(&own.commit)));
    let (title, at) = (format!("history of {}", ends.join("..")), &history.environment);
    let is_bad = history.steps.iter().chain(&history.creeps).any(|own| own.ratio > 1.0);
    let explanation = "Each mark is a commit that was looked at, and each upright line a step.";
    let body = html! {
        h1 { (title) }
        p.soft { (printable(&at.cpu)) " · " (printable(&at.started)) }
        section.answer {
            @for (index, line) in sentences(history).iter().enumerate() {
                p.headline[index == 0].bad[index == 0 && is_bad].caveat[index > 0] { (line) }
            }
            .news { (table("Steps", &changes(history, &history.steps))) }
            .news { (table("Slow changes", &changes(history, &history.creeps))) }
        }
        (section("Curves", explanation, grid(history.curves.iter().filter(|own| own.points.len() > 1), |own| chart(history, own))))
        (section("Stepped over", "", table("", &faults(history))))
    };
    document(&title, body)
}

fn chart(history: &History, curve: &Curve) -> Markup {
    let place = |hash: &str| history.index_of(hash).unwrap_or(0) as f64;
    let points =
        curve.points.iter().map(|own| (place(&own.commit), own.time_ns.unwrap_or(own.ratio)));
    let note = |own: &CurvePoint| {
        let step =
            history.steps.iter().find(|step| step.id == curve.id && step.commit == own.commit);
        let subject = &history.commits[place(&own.commit) as usize].subject;
        Point {
            label: step.map(|step| signed(step.ratio)).unwrap_or_default(),
            figures: Some(format!("{} at {}, {subject}", signed(own.ratio), short(&own.commit))),
            ..Point::default()
        }
    };
    let line = [Series {
        name: "measured".into(),
        points: points.collect(),
        notes: curve.points.iter().map(note).collect(),
        has_line: true,
        has_marks: true,
        ..Series::default()
    }];
    let steps = history.steps.iter().filter(|step| step.id == curve.id);
    let mut all: Vec<_> = steps.map(|step| Series::upright(place(&step.commit), &line)).collect();
    all.extend(line);
    let up = match curve.points.iter().all(|own| own.time_ns.is_some()) {
        true => Axis("time", duration, true),
        false => Axis("time over the first commit's", four_digits, true),
    };
    plot(&curve.id, Axis("commits after the first", |count| format!("{count:.0}"), false), up, &all)
}
