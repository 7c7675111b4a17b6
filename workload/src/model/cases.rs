//! The cases of one model.

use std::path::Path;
use std::sync::Arc;

use kernmark_core::{Body, Buffer, ElementType, Error, Result, Role};
use kernmark_model::Model;

use super::advice;
use super::inputs::{self, Points};
use crate::axes::Axis;
use crate::{
    Case, Configuration, Fill, InputSet, Options, OutputRule, Policy, Shapes, Trials, npy,
};

/// Rounding adds up through a model's many layers.
const F32_RTOL: f64 = 1e-3;

/// Engines approximate a sigmoid to within a part of its whole range, however near zero it comes out.
const SQUASHING_ERROR: f64 = 1e-5;

/// `listed` holds a manifest's axes, each of which must name a dimension.
pub fn cases(
    path: &Path,
    listed: &[Axis],
    options: &Options,
    points: Points<'_>,
) -> Result<Vec<Case>> {
    let model = Arc::new(Model::read(path)?);
    let expand = || {
        let absolute =
            std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
        let mut cases = inputs::cases(&model, listed, options, points)?;
        for case in &mut cases {
            complete(case, &model, ("onnx", Body::Model(absolute.clone())), options)?;
        }
        Ok(cases)
    };
    expand().map_err(|error: Error| error.at(path.display()))
}

/// Gives a case that has its inputs all the rest. `body` comes with its language.
pub fn complete(
    case: &mut Case,
    model: &Arc<Model>,
    (language, body): (&str, Body),
    options: &Options,
) -> Result<()> {
    case.configurations.push(Configuration {
        variant: "model".into(),
        bodies: vec![(language.into(), body)],
        graph: Some(Arc::clone(model)),
        warnings: Vec::from_iter(advice::denormal_weights(model)),
        ..Configuration::default()
    });
    case.model_bytes = model.file_bytes;
    case.tolerance = options.tolerance();
    add_outputs(case, model, options)?;
    case.warnings.extend(advice::case_warnings(model));
    if case.input_sets.len() == 1 {
        case.input_sets = Arc::default();
    }
    case.policy = policy(case);
    Ok(())
}

fn add_outputs(case: &mut Case, model: &Model, options: &Options) -> Result<()> {
    let mut needs_a_reference = model.outputs.is_empty();
    for (index, (name, element)) in model.outputs.iter().enumerate() {
        let id = case.buffers.len();
        let in_set = |set: &InputSet| set.expected.get(index).cloned().flatten();
        let expected = match options.expected.get(name) {
            Some(file) => {
                if let Some((input, _)) = case.inputs().find(|(_, fill)| fill.is_random()) {
                    return Err(Error::invalid(format!(
                        "no file can hold `{name}` while `{0}` is random; add --input {0}=FILE.npy",
                        input.name
                    )));
                }
                let tensor = npy::load(file).and_then(|array| array.held_as(*element));
                Some(Arc::new(tensor.map_err(|error| error.at(file.display()))?))
            }
            None => in_set(&case.input_sets[0]),
        };
        let rule = rule(model, name, *element);
        let is_known =
            expected.is_some() && case.input_sets[1..].iter().all(|set| in_set(set).is_some());
        needs_a_reference |= !is_known && !rule.is_random;
        case.expected.extend(expected.map(|tensor| (id, tensor)));
        case.rules.insert(id, rule);
        case.buffers.push(Buffer::new(name, *element, Vec::new(), Role::Out)?);
        case.fills.push(Fill::Nothing);
    }
    case.reference = needs_a_reference.then_some(0);
    Ok(())
}

pub fn rule(model: &Model, output: &str, element: ElementType) -> OutputRule {
    let operator_of = |outputs: &[(String, String)]| {
        outputs.iter().find(|(name, _)| name == output).map(|(_, operator)| operator.clone())
    };
    let is_squashed = model.squashed_outputs.iter().any(|name| name == output);
    OutputRule {
        usual_rtol: (element == ElementType::F32).then_some(F32_RTOL),
        least_atol: if is_squashed { SQUASHING_ERROR } else { 0.0 },
        is_random: operator_of(&model.random_outputs).is_some(),
        is_text: model.text_outputs.iter().any(|name| name == output),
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
