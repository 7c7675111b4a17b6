//! What changed between two traces, whichever profilers wrote them.

mod step;

use std::cmp::Reverse;
use std::collections::{BTreeMap, BTreeSet};

use kernmark_core::codes::Code;
use kernmark_core::{SpanKind, Warning};
use kernmark_results::stats;
use serde::Serialize;

pub use self::step::StepChange;
use crate::format::Format;
use crate::names;
use crate::summary::{Group, Shapes, Summary};

/// What grew, shrank, came and went. Each trace is one run, so a small change may be noise.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The version of this document's layout.
    pub schema: u32,
    /// The formats of the earlier and the later trace.
    pub formats: [Format; 2],
    /// Their files or folders. A summary does not know its own, so the caller sets these.
    pub paths: Option<[String; 2]>,
    /// How the time of a step changed.
    pub step: Option<StepChange>,
    /// How many times as long the later recording is: by its steps, or else by what most counts agree on.
    /// Its totals are divided by this before they are compared, but not trtexec's layers, which are means.
    pub length_ratio: f64,
    /// By kind, and within a kind from the largest change in total time.
    pub changes: Vec<Change>,
    /// What is missing or doubtful in either trace, or in comparing them.
    pub warnings: Vec<Warning>,
}

/// One kernel, call, copy or layer in both traces.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// Its kind.
    pub kind: SpanKind,
    /// Its short name, or both names where the traces differ in it.
    pub name: String,
    /// The target, where a trace holds the profiles of several.
    pub target: Option<String>,
    /// Which way its total time went.
    pub trend: Trend,
    /// What the earlier trace has of it.
    pub before: Option<Side>,
    /// What the later trace has of it.
    pub after: Option<Side>,
    /// The later total less the earlier, at the earlier recording's length.
    pub change_ns: i64,
    /// The later total over the earlier, where both exist and the earlier is not zero.
    pub ratio: Option<f64>,
    /// The same of their means.
    pub mean_ratio: Option<f64>,
    #[serde(skip)]
    is_step: bool,
}

/// Which way a total went.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum Trend {
    /// It is longer.
    Grew,
    /// It is shorter.
    Shrank,
    /// It is equal.
    Same,
    /// Only the later trace has it.
    Came,
    /// Only the earlier trace has it.
    Went,
}

/// What one trace has of a kernel, call, copy or layer.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Side {
    /// The names that it has there.
    pub names: Vec<String>,
    /// How many spans.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
    /// Their mean.
    pub mean_ns: f64,
    /// As [`Group::self_ns`].
    pub self_ns: Option<u64>,
    /// As [`Group::device_ns`].
    pub device_ns: Option<u64>,
    #[serde(skip)]
    shapes: Vec<Shapes>,
}

type Pair<'a> = [Vec<&'a Group>; 2];

impl Diff {
    /// Pairs names that are equal, then those of the rest that vendors merely spell differently.
    pub fn between(before: &Summary, after: &Summary) -> Self {
        let targets = |summary: &Summary| {
            summary.groups.iter().map(|g| &g.target).collect::<BTreeSet<_>>().len()
        };
        let by_target = targets(before) > 1 || targets(after) > 1;
        let exact: fn(&Group) -> String = |group| names::demangle(&group.name);
        let portable: fn(&Group) -> String = |group| names::portable(group.kind, &group.name);

        let mut rest: Pair = [before, after].map(|summary| summary.groups.iter().collect());
        let mut pairs = Vec::new();
        for spelling in [exact, portable] {
            let mut by_name = BTreeMap::<_, Pair>::new();
            for (side, groups) in std::mem::take(&mut rest).into_iter().enumerate() {
                for group in groups {
                    let key =
                        (group.target.as_ref().filter(|_| by_target), group.kind, spelling(group));
                    by_name.entry(key).or_default()[side].push(group);
                }
            }
            for [mut earlier, mut later] in by_name.into_values() {
                if earlier.is_empty() || later.is_empty() {
                    rest[0].append(&mut earlier);
                    rest[1].append(&mut later);
                } else {
                    pairs.push([earlier, later]);
                }
            }
        }
        let [went, came] = rest;
        pairs.extend(went.into_iter().map(|group| [vec![group], vec![]]));
        pairs.extend(came.into_iter().map(|group| [vec![], vec![group]]));

        let length_ratio = length_ratio([before, after], &pairs);
        let formats = [before.format, after.format];
        let of_pair = |pair: &Pair| {
            let kind = pair.iter().flatten().next()?.kind;
            change(pair, by_target, divisor(kind, formats, length_ratio))
        };
        let mut changes: Vec<_> = pairs.iter().filter_map(of_pair).collect();
        changes.sort_by_cached_key(|c| {
            (c.target.clone(), c.kind, Reverse(c.change_ns.unsigned_abs()))
        });
        Self {
            schema: 1,
            formats,
            paths: None,
            step: StepChange::between([before, after], &changes, length_ratio),
            length_ratio,
            changes,
            warnings: warnings(before, after),
        }
    }

    /// What the later trace's totals of this kind are divided by.
    #[doc(hidden)]
    pub fn divisor(&self, kind: SpanKind) -> f64 {
        divisor(kind, self.formats, self.length_ratio)
    }
}

/// trtexec gives each layer's mean for one inference, which does not grow with the recording.
fn divisor(kind: SpanKind, formats: [Format; 2], length_ratio: f64) -> f64 {
    let are_means = kind == SpanKind::Layer && formats == [Format::TrtexecProfile; 2];
    if are_means { 1.0 } else { length_ratio }
}

/// More launches of a few kernels are more work, and more of most are a longer recording.
fn length_ratio(traces: [&Summary; 2], pairs: &[Pair]) -> f64 {
    let passes = |own: &Summary| -> usize {
        own.steps.iter().map(|step| usize::from(!step.is_cut) + usize::from(step.is_followed)).sum()
    };
    if let (before @ 1.., after @ 1..) = traces.map(passes).into() {
        return after as f64 / before as f64;
    }
    let ratios = |only_kernels: bool| -> Vec<f64> {
        let is_wanted = |[before, after]: &&Pair| {
            !after.is_empty()
                && before.first().is_some_and(|own| own.kind == SpanKind::Dispatch || !only_kernels)
        };
        let count = |groups: &[&Group]| groups.iter().map(|group| group.count).sum::<u64>() as f64;
        stats::sorted(
            pairs.iter().filter(is_wanted).map(|[before, after]| count(after) / count(before)),
        )
    };
    let ratios = Some(ratios(true)).filter(|all| !all.is_empty()).unwrap_or_else(|| ratios(false));
    let distance = |same: &[f64]| same[0].ln().abs();
    let most = ratios
        .chunk_by(|a, b| a == b)
        .max_by(|a, b| a.len().cmp(&b.len()).then(distance(b).total_cmp(&distance(a))));
    most.map_or(1.0, |same| same[0])
}

fn side(groups: &[&Group]) -> Option<Side> {
    let count: u64 = groups.iter().map(|group| group.count).sum();
    let total_ns = groups.iter().map(|group| group.total_ns).reduce(u64::saturating_add)?;
    let names = groups.iter().map(|group| group.name.clone()).collect();
    let sum = |of: fn(&Group) -> Option<u64>| {
        groups.iter().filter_map(|group| of(group)).reduce(u64::saturating_add)
    };
    Some(Side {
        names,
        count,
        total_ns,
        mean_ns: total_ns as f64 / count as f64,
        self_ns: sum(|group| group.self_ns),
        device_ns: sum(|group| group.device_ns),
        shapes: groups.iter().flat_map(|group| group.shapes.clone()).collect(),
    })
}

fn change(pair: &Pair, by_target: bool, length_ratio: f64) -> Option<Change> {
    let any = pair.iter().flatten().next()?;
    let (before, after) = (side(&pair[0]), side(&pair[1]));
    let [earlier, later] = [&before, &after].map(|side| side.as_ref().map(|side| side.total_ns));
    let later = later
        .map(|ns| if length_ratio == 1.0 { ns } else { (ns as f64 / length_ratio).round() as u64 });
    let trend = match (earlier, later) {
        (None, _) => Trend::Came,
        (_, None) => Trend::Went,
        _ if later > earlier => Trend::Grew,
        _ if later < earlier => Trend::Shrank,
        _ => Trend::Same,
    };
    let name = match [&pair[0][..], &pair[1][..]] {
        [[a], [b]] if a.short_name != b.short_name => {
            format!("{} → {}", a.short_name, b.short_name)
        }
        [[] | [_], [] | [_]] => any.short_name.clone(),
        _ if any.kind == SpanKind::Api => any.short_name.clone(),
        _ => names::portable(any.kind, &any.name),
    };
    let signed = |ns: Option<u64>| i64::try_from(ns.unwrap_or(0)).unwrap_or(i64::MAX);
    let mean_ratio = match (&before, &after) {
        (Some(before), Some(after)) if before.total_ns > 0 => Some(after.mean_ns / before.mean_ns),
        _ => None,
    };
    Some(Change {
        kind: any.kind,
        name,
        target: any.target.clone().filter(|_| by_target),
        trend,
        before,
        after,
        change_ns: signed(later) - signed(earlier),
        ratio: earlier.filter(|ns| *ns > 0).zip(later).map(|(a, b)| b as f64 / a as f64),
        mean_ratio,
        is_step: any.is_step,
    })
}

fn warnings(before: &Summary, after: &Summary) -> Vec<Warning> {
    let kinds = |summary: &Summary| summary.groups.iter().map(|g| g.kind).collect::<BTreeSet<_>>();
    let mut warnings = Vec::new();
    for (which, this, other) in [("first", before, after), ("second", after, before)] {
        let labelled =
            |w: &Warning| Warning::new(&w.code, format!("the {which} trace: {}", w.message));
        warnings.extend(this.warnings.iter().map(labelled));
        let lacking: Vec<_> =
            kinds(other).difference(&kinds(this)).map(ToString::to_string).collect();
        if !lacking.is_empty() {
            let message = format!(
                "the {which} trace has no {} spans at all; they may not have been recorded, so \
                 their coming or going need not be a change in the program",
                lacking.join(" or ")
            );
            warnings.push(Warning::new(Code::KindNotRecorded, message));
        }
    }
    warnings
}
