//! Reads a manifest and expands it into cases.

mod buffers;
mod document;
mod filter;
#[cfg(test)]
mod json_schema;
mod schema;
mod spanned;
mod steps;

use std::collections::BTreeSet;

use kernmark_core::{Error, Result};
use serde::Deserialize;

use super::axes::{self, Axes};
use super::{Case, Form, Work, model, suggestion};
use crate::verify::Tolerance;
use crate::{Options, SCHEMA};
pub use document::{Additions, Document};
use filter::Filter;
use schema::{Manifest, Number, Step, axes_of};
use spanned::Spanned;

/// The most combinations that `where` is asked about.
const MAX_COMBINATIONS: f64 = 2e6;

/// The workload's name, if it gives one, and its cases.
pub fn read(document: &Document, options: &Options) -> Result<(Option<String>, Vec<Case>)> {
    check_schema(document)?;
    let manifest: Manifest = document.parse()?;
    let mut axes = Axes::new();
    for (name, values) in &manifest.axes {
        if values.get_ref().is_empty() {
            return Err(document.error(values.span(), format!("the axis `{name}` has no values")));
        }
        axes.insert(
            name.clone(),
            axes::distinct(options.axes.get(name).unwrap_or(values.get_ref())),
        );
    }
    let mut cases = match &manifest.model {
        None => kernel_cases(document, &manifest, &axes, options)?,
        Some(file) if manifest.buffers.is_empty() && manifest.variants.is_empty() => {
            let cases = model::cases(&document.file(file.get_ref()), &axes, options)
                .map_err(|error| document.error(file.span(), error))?;
            let names = cases.iter().take(1).flat_map(|case| case.axes.keys().map(|name| &**name));
            let filter = Filter::new(document, &manifest, &[names.collect()])?;
            let kept = |case: Case| Ok(filter.keeps(&case.axes)?.then_some(case));
            cases.into_iter().map(kept).filter_map(Result::transpose).collect::<Result<_>>()?
        }
        Some(file) => {
            let message =
                "a `model` stands in place of buffers and variants; keep one or the other";
            return Err(document.error(file.span(), message));
        }
    };
    if let Some(conditions) = manifest.conditions.as_ref().filter(|_| cases.is_empty()) {
        let message = "`where` drops every combination; loosen it, or give the axes other values";
        return Err(document.error(conditions.span(), message));
    }
    let tolerance = tolerance(document, &manifest)?;
    for case in &mut cases {
        let amount = |number: &Option<Spanned<Number>>| {
            let value = |number: &Spanned<Number>| {
                document.count(number.get_ref(), number.span(), &case.axes, 0)
            };
            let value: Option<u64> = number.as_ref().map(value).transpose()?;
            Ok::<_, Error>(value.filter(|value| *value > 0).map(|value| value as f64))
        };
        let (bytes, flops) = (amount(&manifest.work.bytes)?, amount(&manifest.work.flops)?);
        case.work = Work { bytes, flops, ..case.work };
        case.tolerance = Tolerance {
            rtol: options.rtol.or(tolerance.rtol),
            atol: options.atol.or(tolerance.atol),
        };
    }
    Ok((manifest.name, cases))
}

/// Before all else, since the keys of a newer schema would be reported as mistakes.
fn check_schema(document: &Document) -> Result<()> {
    #[derive(Deserialize)]
    struct Versioned {
        schema: Option<Spanned<u32>>,
    }
    match document.parse::<Versioned>()?.schema {
        Some(schema) if *schema.get_ref() != SCHEMA => Err(document.error(
            schema.span(),
            format!("this kernmark reads schema {SCHEMA}; correct the number, or upgrade kernmark"),
        )),
        _ => Ok(()),
    }
}

fn tolerance(document: &Document, manifest: &Manifest) -> Result<Tolerance> {
    let bound = |written: &Option<Spanned<f64>>| match written {
        Some(value) if !(0.0..f64::INFINITY).contains(value.get_ref()) => {
            Err(document.error(value.span(), "a tolerance must be finite and not negative"))
        }
        _ => Ok(written.as_ref().map(|value| *value.get_ref())),
    };
    Ok(Tolerance { rtol: bound(&manifest.verify.rtol)?, atol: bound(&manifest.verify.atol)? })
}

fn kernel_cases(
    document: &Document,
    manifest: &Manifest,
    axes: &Axes,
    options: &Options,
) -> Result<Vec<Case>> {
    let whole = |error: Error| error.at(&document.name);
    if manifest.variants.is_empty() {
        return Err(whole(Error::invalid(
            "nothing to run; add a [[variants.NAME]] step or a `model`",
        )));
    }
    let place_of = |name: &Spanned<String>| {
        manifest.variants.get_index_of(name.get_ref()).ok_or_else(|| {
            let hint = suggestion(name.get_ref(), manifest.variants.keys().map(|name| &**name));
            document.error(name.span(), format!("no variant `{}`; {hint}", name.get_ref()))
        })
    };
    let reference = manifest.verify.reference.as_ref().map(place_of).transpose()?;
    let (case_axes, own_axes) = split_axes(manifest, axes, reference);
    let (cases, forms) = (axes::count(&case_axes), own_axes.iter().map(axes::count).sum::<f64>());
    let is_filtered = manifest.conditions.is_some() && cases * forms <= MAX_COMBINATIONS;
    axes::check_size(if is_filtered { cases.max(forms) } else { cases * forms }).map_err(whole)?;
    let names =
        own_axes.iter().map(|own| own.keys().chain(case_axes.keys()).map(|name| &**name).collect());
    let filter = Filter::new(document, manifest, &names.collect::<Vec<_>>())?;

    let steps = steps::Steps::new(document, manifest)?;
    let mut buffers = buffers::Buffers::new(document, options);
    let own_points: Vec<_> = own_axes.iter().map(axes::points).collect();
    let (mut cases, mut targets) = (Vec::new(), 0);
    for mut point in axes::points(&case_axes) {
        if !filter.keeps(&point)? {
            continue;
        }
        let mut case = Case { axes: point.clone(), ..Case::default() };
        buffers.add_to(&mut case, manifest)?;
        for (place, (variant, written)) in manifest.variants.iter().enumerate() {
            point.clone_from(&case.axes);
            for own in &own_points[place] {
                point.extend(own.clone());
                if filter.keeps(&point)? {
                    if reference == Some(place) {
                        case.reference.get_or_insert(case.forms.len());
                    }
                    let bodies = steps.bodies(variant, written, &point)?;
                    case.forms.push(Form {
                        variant: variant.clone(),
                        axes: own.clone(),
                        bodies,
                        ..Form::default()
                    });
                }
            }
        }
        if case.reference.is_some() != reference.is_some() && !case.forms.is_empty() {
            let point = super::describe_point(&case.axes);
            return Err(
                filter.error(format!("`where` leaves variants at {point} without their reference"))
            );
        }
        targets += case.forms.len();
        axes::check_size(targets as f64).map_err(whole)?;
        cases.extend((!case.forms.is_empty()).then_some(case));
    }
    Ok(cases)
}

/// The axes of the cases, and each variant's own.
///
/// An axis is a variant's own, like a tile size, unless it may change the answer or the work: the
/// buffers or `[work]` use it, the reference takes it as an argument or shares it with another
/// variant, or every one of several variants uses it.
fn split_axes(manifest: &Manifest, axes: &Axes, reference: Option<usize>) -> (Axes, Vec<Axes>) {
    let variants: Vec<&Vec<Step>> = manifest.variants.values().map(Spanned::get_ref).collect();
    let used: Vec<BTreeSet<&str>> =
        variants.iter().map(|steps| axes_of(steps.iter().flat_map(Step::numbers))).collect();
    let reference_args =
        reference.into_iter().flat_map(|place| variants[place]).flat_map(Step::scalars);
    let decisive = axes_of(manifest.case_numbers().chain(reference_args));
    let is_of_cases = |name: &str| {
        let users = used.iter().filter(|names| names.contains(name)).count();
        let by_reference = reference.is_some_and(|place| used[place].contains(name));
        decisive.contains(name) || users == 0 || users > 1 && (by_reference || users == used.len())
    };
    let select = |keep: &dyn Fn(&str) -> bool| -> Axes {
        axes.iter().filter(|(name, _)| keep(name)).map(|(k, v)| (k.clone(), v.clone())).collect()
    };
    let case_axes = select(&is_of_cases);
    let own = |names: &BTreeSet<&str>| {
        select(&|name| names.contains(name) && !case_axes.contains_key(name))
    };
    let own_axes = used.iter().map(own).collect();
    (case_axes, own_axes)
}
