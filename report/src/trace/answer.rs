//! The sentences that a summary and a diff open with.

use kernmark_core::SpanKind;
use kernmark_core::text::{four_digits, printable};
use kernmark_trace::{Diff, Group, IdleCause, Parts, StepChange, Summary, Waiting, names};

use super::view::{View, is_work, mean, noun, time};
use crate::notes::percent;

/// A smaller share of a step, or of its change, is not worth a word.
const LEAST_SHARE: f64 = 0.005;

/// The kinds and targets that get a sentence. The tables have them all.
pub(super) const MOST_KINDS: usize = 4;

fn named(parts: Parts) -> [(&'static str, f64); 4] {
    [
        ("kernels", parts.kernels_ns),
        ("communication", parts.communication_ns),
        ("copies", parts.copies_ns),
        ("waiting", parts.waiting_ns),
    ]
}

/// What the device waits for, such as `the host in aten::item`.
pub(super) fn awaited(idle: &IdleCause) -> String {
    match (idle.cause, &idle.name) {
        (Waiting::Host, Some(name)) => format!("the host, in {}", printable(name)),
        (Waiting::Host, None) => "the host, elsewhere".into(),
        (Waiting::OtherStream, _) => "another stream".into(),
        (Waiting::ShortGap, _) => "short gaps between kernels".into(),
        _ => "what the trace does not tell".into(),
    }
}

/// How long a step or an inference takes, and what takes most of it.
pub(crate) fn of_summary(summary: &Summary, view: View) -> Vec<String> {
    let mut all = of_step(summary, view);
    all.extend(of_inferences(summary));
    let kinds = || summary.groups.chunk_by(|a, b| (a.kind, &a.target) == (b.kind, &b.target));
    let work = kinds().filter(|groups| is_work(groups[0].kind) && groups.len() > 1);
    all.extend(work.filter_map(|groups| longest(groups, view)).take(MOST_KINDS));
    if all.is_empty() {
        all.extend(kinds().find_map(|groups| longest(groups, view)));
    }
    if all.is_empty() {
        all.extend(without_times(summary, view));
    }
    all.iter().map(|sentence| printable(sentence)).collect()
}

fn of_inferences(summary: &Summary) -> Option<String> {
    let all = summary.inferences.as_ref()?;
    let rate = all.per_second.map(|rate| format!(", and {} run in a second", four_digits(rate)));
    let (compute, rate) = (mean(all.compute?.mean_ns), rate.unwrap_or_default());
    Some(format!("An inference computes for {compute}, the mean of {}{rate}.", all.count))
}

/// The name that has most of one kind's time.
fn longest(groups: &[Group], view: View) -> Option<String> {
    let most = groups.iter().max_by_key(|group| group.total_ns).filter(|most| most.total_ns > 0)?;
    let all_ns = groups.iter().map(|group| group.total_ns).fold(0, u64::saturating_add);
    let place = most.target.as_ref().map(|target| format!(" in {target}")).unwrap_or_default();
    Some(format!(
        "The {}s{place} take {}, of which {} has {}.",
        noun(most.kind),
        time(all_ns),
        view.name(&most.name, &most.short_name),
        percent(most.total_ns as f64 / all_ns as f64),
    ))
}

/// Of a file that has only counters, or only the names of layers.
fn without_times(summary: &Summary, view: View) -> Option<String> {
    if let Some(kernel) = summary.counters.iter().find(|kernel| !kernel.findings.is_empty()) {
        let name = view.name(&kernel.name, &names::shorten(SpanKind::Dispatch, &kernel.name));
        return Some(format!("{name}: {}", kernel.findings[0]));
    }
    let count = summary.layers.len();
    (count > 0).then(|| format!("The file lists layers, {count} in all, and has no times."))
}

/// Where the time of a step goes.
fn of_step(summary: &Summary, view: View) -> Vec<String> {
    let Some(step) = summary.step.as_ref().filter(|step| step.mean_ns > 0.0) else {
        return Vec::new();
    };
    let mut first = match step.count {
        0 => format!("{} {}", whole(step.parts), mean(step.mean_ns)),
        1 => format!("Its one step takes {}", mean(step.mean_ns)),
        count => format!("A step takes {}, the median of {count}", mean(step.median_ns)),
    };
    let mut sentences = Vec::new();
    if let Some(parts) = step.parts {
        let shares = named(parts).map(|(name, ns)| (name, ns / step.mean_ns)).into_iter();
        let shares = shares.filter(|(_, share)| *share >= LEAST_SHARE);
        let shares: Vec<_> =
            shares.map(|(name, share)| format!("{name} {}", percent(share))).collect();
        first += &format!(": {}", shares.join(", "));
        sentences.extend(idling(summary));
    } else {
        let operators = summary.groups.iter().filter(|group| group.kind == SpanKind::Operator);
        let mut operators: Vec<_> =
            operators.filter_map(|group| Some((group, group.share?))).collect();
        operators.sort_by(|a, b| b.1.total_cmp(&a.1));
        let most = operators.iter().take(3).map(|(own, share)| {
            format!("{} {}", view.name(&own.name, &own.short_name), percent(*share))
        });
        if !operators.is_empty() {
            first +=
                &format!(". Of the operators' own time: {}", most.collect::<Vec<_>>().join(", "));
        }
    }
    sentences.insert(0, first + ".");
    if step.count == 0 {
        sentences.push("It has no steps; --step names what begins each.".into());
    }
    if let Some(longest) = step.stands_out.and_then(|index| summary.steps.get(index)) {
        let number = summary
            .steps
            .iter()
            .take_while(|own| *own != longest)
            .filter(|own| own.rank == longest.rank)
            .count()
            + 1;
        let rank =
            longest.rank.filter(|_| summary.steps.iter().any(|own| own.rank != longest.rank));
        let of_rank = rank.map(|rank| format!(" of rank {rank}")).unwrap_or_default();
        let name = view.name(&longest.name, &longest.name);
        sentences.push(format!(
            "Step {number}{of_rank} ({name}) stands out, at {}.",
            time(longest.duration_ns)
        ));
    }
    sentences.extend(summary.waited_for_rank.map(|rank| {
        format!("The others wait for rank {rank}, which spends the least time in communication.")
    }));
    sentences
}

/// The subject of a sentence about a trace with no steps. Where it has parts, its time is the device's.
fn whole(parts: Option<Parts>) -> &'static str {
    if parts.is_some() { "The device's work lasts" } else { "The trace lasts" }
}

/// Of the device that idles most.
fn idling(summary: &Summary) -> Option<String> {
    let device = summary.devices.iter().max_by_key(|device| device.idle_ns)?;
    let of = |cause| device.idle_causes.iter().filter(move |own| own.cause == cause);
    let sum = |cause| of(cause).map(|own| own.idle_ns).sum::<u64>();
    let cause = device.idle_causes.iter().map(|own| own.cause).max_by_key(|cause| sum(*cause))?;
    let share = percent(sum(cause) as f64 / device.idle_ns as f64);
    Some(match (cause, of(cause).next()?) {
        (Waiting::Host, IdleCause { name: Some(name), .. }) => {
            format!("{share} of the waiting is for the host, most of all in {name}.")
        }
        (Waiting::Host, _) => format!(
            "{share} of the waiting is for the host, most of all outside any operator or call."
        ),
        (Waiting::OtherStream, _) => format!("{share} of the waiting is for another stream."),
        (Waiting::ShortGap, _) => {
            format!("{share} of the waiting is in short gaps between kernels.")
        }
        _ => return None,
    })
}

/// How the time of a step changed, and where.
pub(super) fn of_diff(diff: &Diff, view: View) -> Vec<String> {
    let Some(step) = &diff.step else { return Vec::new() };
    let subject = match step.counts[0] {
        0 if diff.length_ratio == 1.0 => whole(step.parts).into(),
        0 => format!("For as many launches and calls, {}", whole(step.parts).to_lowercase()),
        _ => "The mean step takes".into(),
    };
    let (before, after) = (mean(step.before_ns), mean(step.after_ns));
    let mut first =
        format!("{subject} {after} where it took {before}, so {:.3} times as long", step.ratio);
    let may_be_noise = step.interval.is_some_and(|[low, high]| (low..high).contains(&1.0));
    if !may_be_noise {
        first += &blame(step, view).unwrap_or_default();
    }
    let mut sentences = vec![first + "."];
    if let Some(parts) = step.parts {
        let parts = named(parts)
            .into_iter()
            .filter(|(_, ns)| ns.abs() >= LEAST_SHARE * step.before_ns / 10.0);
        let signed = |(name, ns): (&str, f64)| {
            format!("{name} {}{}", if ns < 0.0 { '-' } else { '+' }, mean(ns.abs()))
        };
        let parts: Vec<_> = parts.map(signed).collect();
        sentences.extend((!parts.is_empty()).then(|| format!("The change: {}.", parts.join(", "))));
    }
    if let Some([low, high]) = step.interval {
        let [earlier, later] = step.counts;
        sentences.push(format!(
            "Over {earlier} and {later} steps the 95% interval is {low:.3} to {high:.3}{}. It cannot see noise between processes.",
            if may_be_noise { ", so this may be noise" } else { "" }
        ));
    }
    sentences
}

fn blame(step: &StepChange, view: View) -> Option<String> {
    let shapes = step
        .shapes
        .as_ref()
        .map(|shapes| format!(" on {}", view.name(shapes, shapes)))
        .unwrap_or_default();
    let name = step.name.as_ref().map(|name| format!("{}{shapes}", view.name(name, name)));
    let range = step.range.as_ref().map(|range| view.name(range, range));
    let place = match (range, name) {
        (Some(range), Some(name)) => format!("{range}, and in {name}"),
        (range, name) => range.or(name)?,
    };
    Some(format!("; the change is most of all in {place}"))
}
