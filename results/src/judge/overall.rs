//! One ratio for a variant over all cases of its workload.

use std::collections::HashMap;

use indexmap::IndexMap;
use kernmark_core::script::PASS;
use kernmark_core::text::bracketed;

use super::comparison::verdict;
use crate::stats::Estimate;
use crate::{Comparison, Overall, RISK, Results, TargetResult, Verdict};

/// What the rows of one figure share: the workload, the variant, the backend and the pass.
type Key<'a> = (&'a str, String, &'a str, Option<&'a String>);

fn key(row: &TargetResult) -> Key<'_> {
    let mut own_axes = row.point();
    own_axes.retain(|name, _| row.variant_axes.contains(name));
    let backend = row.id.rfind(&format!("@{}", row.backend)).map_or("", |at| &row.id[at + 1..]);
    (
        &row.workload,
        format!("{}{}", row.variant, bracketed(&own_axes)),
        backend,
        row.text_axes.get(PASS),
    )
}

/// A figure for each variant that was compared in two cases or more.
pub fn overall(results: &Results) -> Vec<Overall> {
    let compared: HashMap<_, _> =
        results.comparisons.iter().map(|own| (&own.candidate, own)).collect();
    let mut variants: IndexMap<Key<'_>, Vec<&TargetResult>> = IndexMap::new();
    for row in results.results.iter().filter(|row| row.against.is_none()) {
        variants.entry(key(row)).or_default().push(row);
    }
    let figure = |((workload, variant, backend, pass), rows): (Key<'_>, Vec<&TargetResult>)| {
        // A configuration that is a finalist only where it is quick would be flattered.
        if rows.iter().any(|row| row.screened) {
            return None;
        }
        let is_missing = |row: &&&TargetResult| {
            row.status.is_failure() || row.time.is_some() && row.may_be_trivial()
        };
        let counted = rows.iter().filter(|row| !is_missing(row));
        let all: Vec<_> = counted.filter_map(|row| compared.get(&row.id).copied()).collect();
        let worst =
            all.iter().max_by(|a, b| a.ratio.total_cmp(&b.ratio)).filter(|_| all.len() > 1)?;
        let (ratio, interval) = geometric_mean(&all);
        let missing = rows.iter().filter(is_missing).count();
        let verdict = match verdict(interval, results.environment.margin) {
            Verdict::Faster if missing > 0 => Verdict::Inconclusive,
            own => own,
        };
        Some(Overall {
            workload: workload.into(),
            variant,
            backend: backend.into(),
            pass: pass.cloned(),
            cases: all.len(),
            missing,
            ratio,
            interval,
            verdict,
            worst: worst.candidate.clone(),
        })
    };
    variants.into_iter().filter_map(figure).collect()
}

/// Each case is measured on its own, so their errors add in squares.
fn geometric_mean(all: &[&Comparison]) -> (f64, Option<[f64; 2]>) {
    let count = all.len() as f64;
    let value = all.iter().map(|own| own.ratio.ln()).sum::<f64>() / count;
    let interval = || {
        let each: Vec<_> = all.iter().map(|own| own.log_ratio()).collect::<Option<_>>()?;
        let (error, freedom) = each.iter().copied().reduce(Estimate::plus)?.spread?;
        let risk = all.iter().map(|own| own.risk).fold(RISK, f64::min);
        let [low, high] =
            Estimate { value, spread: Some((error / count, freedom)) }.interval(risk)?;
        // What a candidate could hide from the clock in each case stays in the slow end.
        let hidden = |(own, measured): (&&Comparison, &Estimate)| {
            Some((own.interval?[1] / measured.interval(own.risk)?[1]).ln())
        };
        let hidden: f64 = all.iter().zip(&each).filter_map(hidden).sum();
        Some([low, high * (hidden / count).exp()])
    };
    (value.exp(), interval())
}
