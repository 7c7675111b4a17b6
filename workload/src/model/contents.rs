//! What a model's inputs hold where the user gives nothing.

use std::sync::Arc;

use kernmark_core::{Buffer, ElementType, Result, Tensor};
use kernmark_model::Input;
use kernmark_model::values::strings;

use super::families::Families;
use crate::Fill;

/// Of a string where the graph knows none.
const LETTERS: usize = 8;

/// Strings that the graph knows are made on the host, so no more bytes of them than this.
const MOST_WORD_BYTES: usize = 1 << 26;

/// The bytes that each generated string of an input has room for.
pub fn text_width(input: &Input) -> usize {
    input.words.iter().map(Vec::len).max().unwrap_or(LETTERS).max(1)
}

/// What is known of all of a model's inputs together.
pub struct Guesser {
    pub families: Families,
    pub longest_sequence: Option<usize>,
}

impl Guesser {
    /// Contents that make the model do all its work, and that it can take.
    pub fn fill(&self, input: &Input, buffer: &Buffer) -> Result<Fill> {
        if input.is_text {
            return text(input, buffer);
        }
        Ok(match self.setting(input, buffer).as_deref() {
            None => numbers(input, buffer),
            Some([value]) => Fill::Constant(*value),
            Some(values) => {
                let mut bits = values.iter().map(|value| buffer.element.encode(*value));
                let next = || bits.next().unwrap_or_default();
                Fill::Setting(Arc::new(Tensor::from_bits(
                    buffer.element,
                    buffer.shape.clone(),
                    next,
                )))
            }
        })
    }

    /// The values of an input that steers the model instead of feeding it. One stands for all elements.
    pub fn setting(&self, input: &Input, buffer: &Buffer) -> Option<Vec<f64>> {
        let (name, count) = (input.name.to_lowercase(), buffer.shape.iter().product::<usize>());
        let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
        let is_data = input.index_bound.is_some() || input.is_text || says(&["mask"]);
        if is_data || input.element == ElementType::Bool {
            return None;
        }
        if let Some(values) = self.families.values(input, count) {
            return Some(values);
        }
        let is_float = input.element.is_float();
        let value = match count {
            _ if !is_float && says(&["len"]) && buffer.shape.len() <= 1 => {
                self.longest_sequence? as f64
            }
            ..=4 if is_float && says(&["scale", "speed", "temperature", "penalty", "alpha"]) => 1.0,
            1 if is_float && says(&["threshold"]) => 0.5,
            _ => return None,
        };
        Some(vec![value])
    }
}

fn numbers(input: &Input, buffer: &Buffer) -> Fill {
    let name = input.name.to_lowercase();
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

/// The strings that the graph knows, in turn, or else random letters.
fn text(input: &Input, buffer: &Buffer) -> Result<Fill> {
    let is_of_words = !input.words.is_empty() && buffer.byte_len() <= MOST_WORD_BYTES;
    let Some((width, shape)) = buffer.shape.split_last().filter(|_| is_of_words) else {
        return Ok(Fill::Uniform(b'a'.into(), f64::from(b'z') + 1.0));
    };
    let words: Vec<_> = input.words.iter().cycle().take(shape.iter().product()).collect();
    Ok(Fill::Setting(Arc::new(strings::padded(shape, &words, *width)?)))
}
