//! What the user is told of a model, beside its times.

use kernmark_core::Warning;
use kernmark_core::codes::Code;
use kernmark_model::Model;

use crate::{Case, Fill};

/// What a failed model was given that the user did not choose, and how to choose it.
pub fn guesses(case: &Case) -> String {
    let pinned: Vec<_> = case
        .pinned
        .iter()
        .filter_map(|name| Some(format!("{name}={}", case.axes.get(name)?)))
        .collect();
    let mut advice = String::new();
    if !pinned.is_empty() {
        advice += &format!(
            "; the dimensions were guessed, so try other values in --dim {}",
            pinned.join(",")
        );
    }
    let mut made =
        case.inputs().filter(|(_, fill)| !matches!(fill, Fill::File(_) | Fill::Drawn { .. }));
    if let Some((input, _)) = made.next() {
        advice += &format!(
            "; if it cannot take generated inputs, give real ones with --input {}=FILE.npy or --input FILE.npz",
            input.name
        );
    }
    advice
}

pub fn denormal_weights(model: &Model) -> Option<Warning> {
    let (name, share) = model.denormal_weights.iter().max_by(|a, b| a.1.total_cmp(&b.1))?;
    let others = match model.denormal_weights.len() {
        1 => String::new(),
        count => format!(", as are some of {} more", count - 1),
    };
    let message = format!(
        "{:.0}% of the weight `{name}` is denormal{others}, which can make a processor many times slower; \
         round them to zero, or try --set ort.session.set_denormal_as_zero=1",
        100.0 * share
    );
    Some(Warning::new(Code::DenormalWeights, message))
}

pub fn case_warnings(model: &Model) -> Vec<Warning> {
    let mut warnings = Vec::new();
    if !model.other_outputs.is_empty() {
        let message = format!(
            "the work for `{}` is left out of the time, since kernmark cannot hold its type; \
             export it as a tensor of real numbers to include it",
            Vec::from_iter(model.other_outputs.iter().map(|(_, name)| &**name)).join("`, `")
        );
        warnings.push(Warning::new(Code::PartialModel, message));
    }
    if let Some((_, operator)) = model.random_outputs.first() {
        let names: Vec<_> = model.random_outputs.iter().map(|(name, _)| &**name).collect();
        let message = format!(
            "`{}` depends on the operator {operator}, so it is not verified; where the model lets you \
             turn its noise off, --expected can check it",
            names.join("`, `")
        );
        warnings.push(Warning::new(Code::NonDeterministic, message));
    }
    warnings
}
