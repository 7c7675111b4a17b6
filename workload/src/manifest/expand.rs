//! Expands a description into cases.

use std::collections::BTreeSet;

use kernmark_core::text::describe_point;
use kernmark_core::{Error, Result};

use super::buffers::Buffers;
use super::filter::Filter;
use super::schema::{Manifest, Number, Step, axes_of};
use super::steps::Steps;
use super::{Document, Located};
use crate::axes::{self, Axes};
use crate::{Case, Form, Overrides, Point, Tolerance, model, suggestion};

/// The most combinations that `where` is asked about.
const MAX_COMBINATIONS: f64 = 2e6;

/// Every case that the axes give and `where` keeps.
pub fn expand(document: &Document, manifest: &Manifest, options: &Overrides) -> Result<Vec<Case>> {
    let axes = resolved_axes(document, manifest, options)?;
    let mut cases = match &manifest.model {
        None => kernel_cases(document, manifest, &axes, options)?,
        Some(file) => model_cases(document, manifest, file, &axes, options)?,
    };
    if let Some(conditions) = &manifest.conditions
        && cases.is_empty()
    {
        let message = "`where` drops every combination; loosen it, or give the axes other values";
        return Err(document.error(conditions.location.clone(), message));
    }
    let written = tolerance(document, manifest)?;
    for case in &mut cases {
        case.work.bytes = amount(document, manifest.work.bytes.as_ref(), &case.axes)?;
        case.work.flops = amount(document, manifest.work.flops.as_ref(), &case.axes)?;
        case.tolerance =
            Tolerance { rtol: options.rtol.or(written.rtol), atol: options.atol.or(written.atol) };
    }
    Ok(cases)
}

/// The manifest's axes, with the options' values in place of its own.
fn resolved_axes(document: &Document, manifest: &Manifest, options: &Overrides) -> Result<Axes> {
    let mut axes = Axes::new();
    for (name, values) in &manifest.axes {
        if values.value.is_empty() {
            let message = format!("the axis `{name}` has no values");
            return Err(document.error(values.location.clone(), message));
        }
        axes.insert(name.clone(), axes::distinct(options.axes.get(name).unwrap_or(&values.value)));
    }
    Ok(axes)
}

/// An amount of work, unless it is none.
fn amount(
    document: &Document,
    written: Option<&Located<Number>>,
    point: &Point,
) -> Result<Option<f64>> {
    let Some(number) = written else { return Ok(None) };
    let amount: u64 = document.count(&number.value, number.location.clone(), point, 0)?;
    Ok((amount > 0).then_some(amount as f64))
}

fn model_cases(
    document: &Document,
    manifest: &Manifest,
    file: &Located<String>,
    axes: &Axes,
    options: &Overrides,
) -> Result<Vec<Case>> {
    if !manifest.buffers.is_empty() || !manifest.variants.is_empty() {
        let message = "a `model` stands in place of buffers and variants; keep one or the other";
        return Err(document.error(file.location.clone(), message));
    }
    let cases = model::cases(&document.file(&file.value), axes, options)
        .map_err(|error| document.error(file.location.clone(), error))?;
    let names = cases.iter().take(1).flat_map(|case| case.axes.keys().map(|name| &**name));
    let filter = Filter::new(document, manifest, &[names.collect()])?;
    let kept = |case: Case| Ok(filter.keeps(&case.axes)?.then_some(case));
    cases.into_iter().map(kept).filter_map(Result::transpose).collect()
}

fn tolerance(document: &Document, manifest: &Manifest) -> Result<Tolerance> {
    let bound =
        |written: &Option<Located<f64>>| match written {
            Some(value) if !(0.0..f64::INFINITY).contains(&value.value) => Err(document
                .error(value.location.clone(), "a tolerance must be finite and not negative")),
            _ => Ok(written.as_ref().map(|written| written.value)),
        };
    Ok(Tolerance { rtol: bound(&manifest.verify.rtol)?, atol: bound(&manifest.verify.atol)? })
}

fn kernel_cases(
    document: &Document,
    manifest: &Manifest,
    axes: &Axes,
    options: &Overrides,
) -> Result<Vec<Case>> {
    let whole = |error: Error| error.at(&document.name);
    if manifest.variants.is_empty() {
        return Err(whole(Error::invalid(
            "nothing to run; add a [[variants.NAME]] step or a `model`",
        )));
    }
    let index_of = |name: &Located<String>| {
        manifest.variants.get_index_of(&name.value).ok_or_else(|| {
            let hint = suggestion(&name.value, manifest.variants.keys().map(|name| &**name));
            document.error(name.location.clone(), format!("no variant `{}`; {hint}", &name.value))
        })
    };
    let reference = manifest.verify.reference.as_ref().map(index_of).transpose()?;
    let (case_axes, own_axes) = split_axes(manifest, axes, reference);
    let (cases, forms) = (axes::count(&case_axes), own_axes.iter().map(axes::count).sum::<f64>());
    let is_filtered = manifest.conditions.is_some() && cases * forms <= MAX_COMBINATIONS;
    axes::check_size(if is_filtered { cases.max(forms) } else { cases * forms }).map_err(whole)?;
    let names =
        own_axes.iter().map(|own| own.keys().chain(case_axes.keys()).map(|name| &**name).collect());
    let filter = Filter::new(document, manifest, &names.collect::<Vec<_>>())?;

    let steps = Steps::new(document, manifest)?;
    let mut buffers = Buffers::new(document, options);
    let own_points: Vec<_> = own_axes.iter().map(axes::points).collect();
    let (mut cases, mut targets) = (Vec::new(), 0);
    for mut point in axes::points(&case_axes) {
        if !filter.keeps(&point)? {
            continue;
        }
        let mut case = Case { axes: point.clone(), ..Case::default() };
        buffers.add_to(&mut case, manifest)?;
        for (index, (variant, written)) in manifest.variants.iter().enumerate() {
            point.clone_from(&case.axes);
            for own in &own_points[index] {
                point.extend(own.clone());
                if filter.keeps(&point)? {
                    if reference == Some(index) {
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
            let point = describe_point(&case.axes);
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
    let variants: Vec<&Vec<Step>> =
        manifest.variants.values().map(|located| &located.value).collect();
    let used: Vec<BTreeSet<&str>> =
        variants.iter().map(|steps| axes_of(steps.iter().flat_map(Step::numbers))).collect();
    let reference_args =
        reference.into_iter().flat_map(|index| variants[index]).flat_map(Step::scalars);
    let decisive = axes_of(manifest.case_numbers().chain(reference_args));
    let is_of_cases = |name: &str| {
        let users = used.iter().filter(|names| names.contains(name)).count();
        let by_reference = reference.is_some_and(|index| used[index].contains(name));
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
