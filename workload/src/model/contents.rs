//! What a model's inputs hold where the user gives nothing.

use std::sync::Arc;

use kernmark_core::{Buffer, ElementType, Tensor};
use kernmark_model::Input;

use crate::Fill;

/// The rate that nearly all speech models are made for.
const SAMPLE_RATE: f64 = 16_000.0;

/// The noise, the length and the noise of the durations that voices of the VITS family are spoken with.
const VOICE_SCALES: [f64; 3] = [0.667, 1.0, 0.8];

/// Contents that make the model do all its work, and that it can take.
pub fn fill(input: &Input, buffer: &Buffer, longest_sequence: Option<usize>) -> Fill {
    let name = input.name.to_lowercase();
    if let Some(values) = setting(input, buffer, longest_sequence) {
        return match values[..] {
            [value] => Fill::Constant(value),
            _ => {
                let mut bits = values.iter().map(|value| buffer.element.encode(*value));
                let next = || bits.next().unwrap_or_default();
                Fill::Setting(Arc::new(Tensor::from_bits(
                    buffer.element,
                    buffer.shape.clone(),
                    next,
                )))
            }
        };
    }
    match (input.index_bound, input.element.integers()) {
        // `masked_positions` and the like are indices, whatever their name.
        (Some(rows), Some(values)) if !name.ends_with("mask") => {
            Fill::Uniform(0.0, i128::from(rows).min(values.end() + 1) as f64)
        }
        _ if name.contains("mask") || input.element == ElementType::Bool => Fill::Constant(1.0),
        (_, None) => Fill::default_for(buffer),
        _ if input.element == ElementType::U8 => Fill::Uniform(0.0, 256.0),
        // It may index a table that was not found, and every table has these two rows.
        _ => Fill::Uniform(0.0, 2.0),
    }
}

/// The values of an input that steers the model instead of feeding it. One stands for all elements.
pub fn setting(
    input: &Input,
    buffer: &Buffer,
    longest_sequence: Option<usize>,
) -> Option<Vec<f64>> {
    let (name, count) = (input.name.to_lowercase(), buffer.shape.iter().product::<usize>());
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_float = input.element.is_float();
    let value = match count {
        _ if input.index_bound.is_some()
            || says(&["mask"])
            || input.element == ElementType::Bool =>
        {
            return None;
        }
        _ if !is_float && says(&["len"]) && buffer.shape.len() <= 1 => longest_sequence? as f64,
        1 if is_sample_rate(&name) => SAMPLE_RATE,
        3 if is_float && name == "scales" => return Some(VOICE_SCALES.into()),
        ..=4 if is_float && says(&["scale", "speed", "temperature", "penalty", "alpha"]) => 1.0,
        1 if is_float && says(&["threshold"]) => 0.5,
        _ => return None,
    };
    Some(vec![value])
}

pub fn is_sample_rate(name: &str) -> bool {
    name == "sr" || name.starts_with("sampl") && name.ends_with("rate")
}
