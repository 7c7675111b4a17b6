//! Expands a description into cases.

use kernmark_core::script::PYTHON;
use kernmark_core::text::describe_point;
use kernmark_core::{BufferId, Error, Result, Role};

use super::buffers::Buffers;
use super::filter::Filter;
use super::prepare::preparation;
use super::resolve::resolved_axes;
use super::schema::{Manifest, Number, StepTable};
use super::split::split_axes;
use super::steps::Steps;
use super::{Document, Located, build};
use crate::axes::{self, Axis};
use crate::{Case, Configuration, Options, Point, Tolerance, Trials, model, suggestion};

/// The most combinations that `where` is asked about.
const MAX_COMBINATIONS: f64 = 2e6;

/// Every case that the axes give and `where` keeps.
pub fn expand(document: &Document, manifest: &Manifest, options: &Options) -> Result<Vec<Case>> {
    let axes = resolved_axes(document, manifest, options)?;
    build::run(document, manifest)?;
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
    let general = tolerance(
        document,
        [&manifest.verify.rtol, &manifest.verify.atol, &manifest.verify.mismatch],
        options,
    )?;
    let own_tolerances = own_tolerances(document, manifest, options)?;
    for case in &mut cases {
        case.work.bytes = amount(document, manifest.work.bytes.as_ref(), &case.axes)?;
        case.work.flops = amount(document, manifest.work.flops.as_ref(), &case.axes)?;
        case.tolerance = general;
        case.policy.has_own_libraries = manifest.build.is_some();
        for (id, own) in &own_tolerances {
            case.rules.entry(*id).or_default().tolerance = *own;
        }
    }
    Ok(cases)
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
    axes: &[Axis],
    options: &Options,
) -> Result<Vec<Case>> {
    if !manifest.buffers.is_empty() || manifest.steps().next().is_some() {
        let message = "a `model` stands in place of buffers and variants; keep one or the other";
        return Err(document.error(file.location.clone(), message));
    }
    let kept_points = |dimensions: &[Axis]| {
        check_combinations(manifest, axes::count(dimensions))?;
        let filter = Filter::new(document, manifest, &[axes::names(dimensions).collect()])?;
        let mut kept = Vec::new();
        for point in axes::points(dimensions) {
            kept.extend(filter.keeps(&point)?.then_some(point));
            axes::check_size(kept.len() as f64)?;
        }
        Ok(kept)
    };
    model::cases(&document.file(&file.value), axes, options, &kept_points)
        .map_err(|error| document.error(file.location.clone(), error))
}

/// With `where`, the limit on targets is on those that it keeps.
fn check_combinations(manifest: &Manifest, combinations: f64) -> Result<()> {
    match manifest.conditions {
        None => axes::check_size(combinations),
        Some(_) if combinations <= MAX_COMBINATIONS => Ok(()),
        Some(_) => Err(Error::invalid(format!(
            "the axes have {combinations:.0} combinations, and `where` is asked about at most \
             {MAX_COMBINATIONS:.0}; shorten an axis, or let some move together"
        ))),
    }
}

/// The options come before what is written.
fn tolerance(
    document: &Document,
    [rtol, atol, mismatch]: [&Option<Located<f64>>; 3],
    options: &Options,
) -> Result<Tolerance> {
    let bound =
        |written: &Option<Located<f64>>| match written {
            Some(value) if !(0.0..f64::INFINITY).contains(&value.value) => Err(document
                .error(value.location.clone(), "a tolerance must be finite and not negative")),
            _ => Ok(written.as_ref().map(|written| written.value)),
        };
    if let Some(share) = mismatch.as_ref().filter(|share| !(0.0..1.0).contains(&share.value)) {
        return Err(document.error(
            share.location.clone(),
            "`mismatch` is a share from 0 to below 1, such as 0.01",
        ));
    }
    Ok(options.tolerance().or(Tolerance {
        rtol: bound(rtol)?,
        atol: bound(atol)?,
        mismatch: bound(mismatch)?,
    }))
}

fn own_tolerances(
    document: &Document,
    manifest: &Manifest,
    options: &Options,
) -> Result<Vec<(BufferId, Tolerance)>> {
    let mut all = Vec::new();
    for (id, Located { value: buffer, .. }) in manifest.buffers.values().enumerate() {
        let Some(written) =
            buffer.rtol.as_ref().or(buffer.atol.as_ref()).or(buffer.mismatch.as_ref())
        else {
            continue;
        };
        if !matches!(buffer.role, Role::Out | Role::InOut) {
            let message = "only an `out` or `inout` buffer has a tolerance";
            return Err(document.error(written.location.clone(), message));
        }
        all.push((
            id,
            tolerance(document, [&buffer.rtol, &buffer.atol, &buffer.mismatch], options)?,
        ));
    }
    Ok(all)
}

fn overwritten(document: &Document, steps: &[StepTable], case: &Case) -> Result<Vec<BufferId>> {
    let inputs = || case.buffers.iter().enumerate().filter(|(_, own)| own.role == Role::In);
    let id_of = |name: &Located<String>| {
        inputs().find(|(_, own)| own.name == name.value).map(|(id, _)| id).ok_or_else(|| {
            let hint = suggestion(&name.value, inputs().map(|(_, own)| &*own.name));
            let message =
                format!("`overwrites` names `{}`, which is no `in` buffer; {hint}", name.value);
            document.error(name.location.clone(), message)
        })
    };
    steps.iter().flat_map(|step| &step.overwrites).map(id_of).collect()
}

fn kernel_cases(
    document: &Document,
    manifest: &Manifest,
    axes: &[Axis],
    options: &Options,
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
    let (cases, configurations) =
        (axes::count(&case_axes), own_axes.iter().map(|own| axes::count(own)).sum::<f64>());
    check_combinations(manifest, cases * configurations).map_err(whole)?;
    let names =
        own_axes.iter().map(|own| axes::names(own).chain(axes::names(&case_axes)).collect());
    let filter = Filter::new(document, manifest, &names.collect::<Vec<_>>())?;

    let steps = Steps::new(document, manifest)?;
    let mut buffers = Buffers::new(document, options);
    let (mut cases, mut targets) = (Vec::new(), 0_u32);
    for mut point in axes::points(&case_axes) {
        if !filter.keeps(&point)? {
            continue;
        }
        let mut case = Case { axes: point.clone(), ..Case::default() };
        buffers.add_to(&mut case, manifest)?;
        case.preparation = preparation(document, manifest, &steps, &case)?;
        for (index, (variant, written)) in manifest.variants.iter().enumerate() {
            point.clone_from(&case.axes);
            for own in axes::points(&own_axes[index]) {
                point.extend(own.clone());
                if filter.keeps(&point)? {
                    if reference == Some(index) {
                        case.reference.get_or_insert(case.configurations.len());
                    }
                    targets += 1;
                    axes::check_size(targets.into()).map_err(whole)?;
                    let pipeline = written.location.of(&*written.value);
                    let bodies = steps.bodies(variant, &pipeline, &point, &case.buffers)?;
                    case.configurations.push(Configuration {
                        variant: variant.clone(),
                        axes: own,
                        bodies,
                        ..Configuration::default()
                    });
                    let overwritten = overwritten(document, &written.value, &case)?;
                    case.let_overwrite(case.configurations.len() - 1, &overwritten);
                }
            }
        }
        if case.reference.is_some() != reference.is_some() && !case.configurations.is_empty() {
            let point = describe_point(&case.axes);
            return Err(
                filter.error(format!("`where` leaves variants at {point} without their reference"))
            );
        }
        let mut bodies = case.configurations.iter().flat_map(|own| &own.bodies);
        if bodies.all(|(language, _)| ["closure", "wgsl", PYTHON].contains(&&**language)) {
            case.policy.trials = Trials::Always;
        }
        case.warnings.extend(document.warnings.take());
        cases.extend((!case.configurations.is_empty()).then_some(case));
    }
    Ok(cases)
}
