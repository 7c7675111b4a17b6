//! Tells the axes of the cases from each variant's own.

use std::collections::BTreeSet;

use super::calls::axes_named;
use super::schema::{Manifest, StepTable, axes_of};
use crate::axes::Axis;

/// The axes of the cases, and each variant's own.
///
/// An axis is a variant's own, like a tile size, unless it may change the answer or the work: the
/// buffers or `[work]` use it, the reference takes it as an argument or shares it with another
/// variant, or every one of several variants uses it. Axes that move together go as one.
pub fn split_axes(
    manifest: &Manifest,
    axes: &[Axis],
    reference: Option<usize>,
) -> (Vec<Axis>, Vec<Vec<Axis>>) {
    let variants: Vec<&[StepTable]> =
        manifest.variants.values().map(|steps| &*steps.value).collect();
    let mut used = Vec::new();
    for steps in &variants {
        let mut names = axes_of(steps.iter().flat_map(StepTable::numbers));
        names.extend(steps.iter().flat_map(|step| axes_named(step, axes)));
        used.push(names);
    }

    let mut decisive = axes_of(manifest.case_numbers());
    decisive
        .extend(manifest.buffers.values().filter_map(|buffer| buffer.value.element.value.axis()));
    decisive.extend(manifest.names_in_paths());
    for step in reference.into_iter().flat_map(|index| variants[index]) {
        decisive.extend(axes_of(step.scalars()));
        decisive.extend(axes_named(step, axes));
    }

    if let Some(prepare) = &manifest.prepare {
        decisive.extend(axes_of(prepare.value.numbers()));
        decisive.extend(axes_named(&prepare.value, axes));
    }

    let is_in = |axis: &Axis, names: &BTreeSet<&str>| names.iter().any(|name| axis.has(name));
    let is_of_cases = |axis: &Axis| {
        let users = used.iter().filter(|names| is_in(axis, names)).count();
        let by_reference = reference.is_some_and(|index| is_in(axis, &used[index]));
        is_in(axis, &decisive) || users == 0 || users > 1 && (by_reference || users == used.len())
    };
    let (case_axes, others): (Vec<_>, Vec<_>) = axes.iter().cloned().partition(is_of_cases);
    let own = |names| others.iter().filter(|axis| is_in(axis, names)).cloned().collect();
    (case_axes, used.iter().map(own).collect())
}
