//! The cases of one model.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::{Body, Buffer, ElementType, Error, Result, Role};
use kernmark_model::Model;

use super::dimensions::{self, Dimensions, Extent};
use super::{advice, contents, fit, sets};
use crate::axes::Axis;
use crate::{
    Case, Configuration, Fill, InputSet, Options, OutputRule, Point, Policy, Shapes, Trials, npy,
};

/// Rounding adds up through a model's many layers.
const F32_RTOL: f64 = 1e-3;

/// Engines approximate a sigmoid to within a part of its whole range, however near zero it comes out.
const SQUASHING_ERROR: f64 = 1e-5;

/// Gives those points of the open dimensions that are to run.
pub type Points<'a> = &'a dyn Fn(&[Axis]) -> Result<Vec<Point>>;

/// `listed` holds a manifest's axes, each of which must name a dimension.
pub fn cases(
    path: &Path,
    listed: &[Axis],
    options: &Options,
    points: Points<'_>,
) -> Result<Vec<Case>> {
    let model = Arc::new(Model::read(path)?);
    expand(&model, path, listed, options, points).map_err(|error| error.at(path.display()))
}

fn expand(
    model: &Arc<Model>,
    path: &Path,
    listed: &[Axis],
    options: &Options,
    points: Points<'_>,
) -> Result<Vec<Case>> {
    let sets: Arc<[_]> = sets::read(model, options)?.into();
    if sets.len() > 1 && !options.expected.is_empty() {
        return Err(Error::invalid("--expected is for one set of inputs; name one .npz file"));
    }
    let mut dimensions = Dimensions::of(&model.inputs);
    let extents = extents(model, &sets[0], options, &mut dimensions)?;
    let (axes, pinned) = dimensions.axes(listed, options)?;
    let shapes = |point: &Point| -> Result<Vec<Vec<usize>>> {
        let shape = |own: &Vec<Extent>| own.iter().map(|extent| extent.at(point)).collect();
        let mut shapes = extents.iter().map(shape).collect::<Result<Vec<_>>>()?;
        fit::correct_derived(&mut shapes, &extents, &model.rules);
        Ok(shapes)
    };

    let absolute = std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
    let bodies = vec![("onnx".into(), Body::Model(absolute))];
    let configuration = Configuration {
        variant: "model".into(),
        bodies,
        graph: Some(Arc::clone(model)),
        warnings: Vec::from_iter(advice::denormal_weights(model)),
        ..Configuration::default()
    };
    let mut cases = Vec::new();
    for mut point in points(&axes)? {
        fit::fit(&mut point, &pinned, &model.rules, &|point| shapes(point).ok());
        let mut case = Case {
            pinned: pinned.clone(),
            configurations: vec![configuration.clone()],
            reference: Some(0),
            model_bytes: model.file_bytes,
            tolerance: options.tolerance(),
            ..Case::default()
        };
        add_inputs(&mut case, model, shapes(&point)?, &sets[0])?;
        add_outputs(&mut case, model, options)?;
        case.warnings = advice::case_warnings(model);
        case.input_sets = if sets.len() > 1 { Arc::clone(&sets) } else { Arc::default() };
        case.axes = point;
        case.policy = policy(&case);
        cases.push(case);
    }
    Ok(cases)
}

/// The dimensions of each input, as far as the file, `--shapes` and the user's tensors decide them.
fn extents(
    model: &Model,
    given: &InputSet,
    options: &Options,
    dimensions: &mut Dimensions,
) -> Result<Vec<Vec<Extent>>> {
    let mut all = Vec::new();
    for (input, file) in model.inputs.iter().zip(&given.tensors) {
        let shape = options.shapes.get(&input.name).map(|shape| &shape[..]);
        let of_file = file.as_ref().map(|file| file.shape());
        if let Some((shape, of_file)) = shape.zip(of_file).filter(|(a, b)| a != b) {
            return Err(Error::invalid(format!(
                "--shapes gives `{}` the shape {shape:?}, but its file has {of_file:?}; leave one out",
                input.name
            )));
        }
        all.push(dimensions.add(input, shape.or(of_file))?);
    }
    Ok(all)
}

fn add_inputs(
    case: &mut Case,
    model: &Model,
    shapes: Vec<Vec<usize>>,
    given: &InputSet,
) -> Result<()> {
    let longest = shapes.iter().filter_map(|shape| shape.get(1).copied()).max();
    case.work.samples = dimensions::batch(&model.inputs, &shapes).map(|batch| batch as f64);
    for ((input, shape), file) in model.inputs.iter().zip(shapes).zip(&given.tensors) {
        let buffer = Buffer::new(&input.name, input.element, shape, Role::In)?;
        if let Some(values) = contents::setting(input, &buffer, longest).filter(|_| file.is_none())
        {
            case.settings.insert(input.name.clone(), values);
        }
        let file = file.clone().map(Fill::File);
        case.fills.push(file.unwrap_or_else(|| contents::fill(input, &buffer, longest)));
        case.buffers.push(buffer);
    }
    Ok(())
}

fn add_outputs(case: &mut Case, model: &Model, options: &Options) -> Result<()> {
    for (name, element) in &model.outputs {
        if let Some(file) = options.expected.get(name) {
            if let Some((input, _)) = case.inputs().find(|(_, fill)| fill.is_random()) {
                return Err(Error::invalid(format!(
                    "no file can hold `{name}` while `{0}` is random; add --input {0}=FILE.npy",
                    input.name
                )));
            }
            case.expected.push((case.buffers.len(), Arc::new(npy::read(file, *element)?)));
        }
        case.rules.insert(case.buffers.len(), rule(model, name, *element));
        case.buffers.push(Buffer::new(name, *element, Vec::new(), Role::Out)?);
        case.fills.push(Fill::Nothing);
    }
    let has_no_use_for_one =
        |id: usize| case.rule(id).is_random || case.expected.iter().any(|(own, _)| *own == id);
    let outputs = model.inputs.len()..case.buffers.len();
    if !outputs.is_empty() && outputs.into_iter().all(has_no_use_for_one) {
        case.reference = None;
    }
    Ok(())
}

fn rule(model: &Model, output: &str, element: ElementType) -> OutputRule {
    let operator_of = |outputs: &[(String, String)]| {
        outputs.iter().find(|(name, _)| name == output).map(|(_, operator)| operator.clone())
    };
    let is_squashed = model.squashed_outputs.iter().any(|name| name == output);
    OutputRule {
        usual_rtol: (element == ElementType::F32).then_some(F32_RTOL),
        least_atol: if is_squashed { SQUASHING_ERROR } else { 0.0 },
        is_random: operator_of(&model.random_outputs).is_some(),
        shaped_by: operator_of(&model.selected_outputs),
        ..OutputRule::default()
    }
}

fn policy(case: &Case) -> Policy {
    let is_users_mask = |id: &usize| {
        let Buffer { name, shape, .. } = &case.buffers[*id];
        matches!(case.fills[*id], Fill::File(_))
            && name.to_lowercase().contains("mask")
            && shape.len() == 2
    };
    let mut policy = Policy {
        loads_slowly: true,
        has_fixed_answers: true,
        serves_requests: true,
        plants: false,
        trials: Trials::None,
        allows_approximations: true,
        reports_accuracy: true,
        shapes: Shapes::Inferred,
        padding_masks: (0..case.buffers.len()).filter(is_users_mask).collect(),
        ..Policy::default()
    };
    policy.remedies.nan = "";
    policy.remedies.refusal = advice::guesses(case);
    policy
}
