//! What a decoder's inputs must agree on. Its graph often hides that inside one fused operator.

use crate::input::{Dim, Input};
use crate::size::{Arithmetic, Relation, Rule, Size};

/// The mask covers the cached tokens and the new ones, and a table of positions holds them all.
pub fn rules(inputs: &[Input]) -> Vec<Rule> {
    let named = |words: &[&str]| {
        inputs.iter().position(|input| {
            words.iter().any(|word| input.name.ends_with(word)) && !input.name.contains("encoder")
        })
    };
    let length_of = |input: usize| match inputs[input].dims.as_ref()?.get(1)? {
        Dim::Fixed(extent) => Some(Size::Known((*extent).try_into().ok()?)),
        _ => Some(Size::Input(input, 1)),
    };
    let Some(new) = named(&["input_ids", "inputs_embeds"]).and_then(length_of) else {
        return Vec::new();
    };
    let cached = cached_tokens(inputs);
    let Some(all) = new.with(Arithmetic::Add, cached.as_ref().unwrap_or(&Size::Known(0))) else {
        return Vec::new();
    };

    let mut rules = Vec::new();
    let positions = named(&["position_ids"]).and_then(|input| inputs[input].index_bound);
    if let Some(rows) = positions.and_then(|rows| rows.try_into().ok()) {
        rules.push(Rule { sides: [all.clone(), Size::Known(rows)], relation: Relation::AtMost });
    }
    let is_flat = |input: &usize| inputs[*input].dims.as_ref().is_some_and(|dims| dims.len() == 2);
    if let Some(mask) = named(&["attention_mask"]).filter(is_flat).and_then(length_of)
        && cached.is_some()
    {
        rules.push(Rule { sides: [mask, all], relation: Relation::Equal });
    }
    rules
}

fn cached_tokens(inputs: &[Input]) -> Option<Size> {
    let is_past = |dim: &Dim| matches!(dim, Dim::Named(name) if name.contains("past") && !name.contains(['+', '*']) && !name.contains("encoder"));
    inputs.iter().enumerate().find_map(|(index, input)| {
        Some(Size::Input(index, input.dims.as_ref()?.iter().position(is_past)?))
    })
}
