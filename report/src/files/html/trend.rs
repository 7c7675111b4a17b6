//! Each target's time over several stored runs, at the top of their page.

use kernmark_core::text::duration;
use maud::{Markup, html};

use super::chart::{Axis, Series, plot};
use super::figures::grid;
use super::parts::{section, table};
use super::run;
use crate::files::Run;
use crate::trend::{CAUTION, Trend};

/// The trend, if there is one, and then each run in turn.
pub fn page(runs: &[Run<'_>]) -> String {
    run::page(runs).replacen("<body>", &format!("<body>{}", trend(runs).0), 1)
}

fn trend(runs: &[Run<'_>]) -> Markup {
    let trend = Trend::of(runs.iter().map(|(_, run)| *run));
    let chart = |(id, times): (&&str, &Vec<Option<f64>>)| {
        let points = (1..).zip(times).filter_map(|(number, ns)| Some((f64::from(number), (*ns)?)));
        let line = Series {
            name: "median".into(),
            points: points.collect(),
            has_line: true,
            has_marks: true,
            ..Series::default()
        };
        plot(
            id,
            Axis("run", |number| format!("{number:.0}"), false),
            Axis("time", duration, true),
            &[line],
        )
    };
    let contents = html! {
        @if !trend.times_ns.is_empty() {
            (table("", &trend.table())) (grid(&trend.times_ns, chart)) (table("Runs", &trend.legend()))
        }
    };
    section("Trend", CAUTION, contents)
}
