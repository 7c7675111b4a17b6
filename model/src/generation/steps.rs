//! The loop that makes tokens. It always takes the top one, and no token ends it early.

use std::time::Instant;

use kernmark_core::generation::{Feed, Generation, LOGITS};
use kernmark_core::{ElementType, Error, ErrorKind, Result, Tensor};

use super::engine::{Engine, Phase};
use super::sequence::{Sequence, tensor};

/// What a generation starts from.
#[derive(Clone)]
pub struct Request {
    pub plan: Generation,
    /// The contents of the program's inputs.
    pub inputs: Vec<Tensor>,
    /// Whether each step is fed the top token of the one before, and not that of `plan.tokens`.
    pub takes_own_tokens: bool,
    pub logits_type: ElementType,
}

/// What a generation has made. Its lists go by step, and then by row of the batch.
#[derive(Default)]
pub struct Made {
    logits: Vec<u8>,
    top_tokens: Vec<f64>,
    /// The first holds the encoder and the prompt.
    pub steps_ns: Vec<u64>,
}

impl Request {
    /// The rows of the batch, and the steps.
    pub fn extents(&self) -> [usize; 2] {
        let shape = self.inputs[self.plan.tokens].shape();
        [0, 1].map(|index| shape.get(index).copied().unwrap_or(1).max(1))
    }

    /// `made` is used again, so that its memory is not new to the process.
    pub fn generate<E: Engine>(&self, engine: &mut E, made: &mut Made) -> Result<()> {
        let mut begun = Instant::now();
        made.logits.clear();
        made.top_tokens.clear();
        made.steps_ns.clear();
        let [batch, steps] = self.extents();
        let given: Vec<_> = self.inputs[self.plan.tokens].values().collect();
        let mask = self.plan.mask.map(|id| &self.inputs[id]);
        let mut sequence = Sequence::new(&self.inputs[self.plan.prompt], mask);
        let mut slots = Vec::new();

        self.run_stage(engine, Phase::Encoder, &sequence, &mut slots)?;
        for step in 0..steps {
            let phase = if step == 0 { Phase::First } else { Phase::Later };
            let at_step = |error: Error| match error.kind() {
                ErrorKind::Invalid => error.at(format!("at token {}", step + 1)),
                _ => error,
            };
            self.run_stage(engine, phase, &sequence, &mut slots).map_err(at_step)?;
            let logits = slots.get_mut(LOGITS).and_then(Option::take).ok_or_else(unfilled)?;
            let (shape, bytes) = E::look_at(&logits)?;
            made.add_step(&shape, bytes, self.logits_type, batch)?;
            if self.takes_own_tokens {
                sequence.append(&made.top_tokens[step * batch..]);
            } else {
                sequence.append(&Vec::from_iter((0..batch).map(|row| given[row * steps + step])));
            }
            let now = Instant::now();
            made.steps_ns.push((now - std::mem::replace(&mut begun, now)).as_nanos() as u64);
        }
        Ok(())
    }

    fn run_stage<E: Engine>(
        &self,
        engine: &mut E,
        phase: Phase,
        sequence: &Sequence,
        slots: &mut Vec<Option<E::Value>>,
    ) -> Result<()> {
        let Some(stage) = phase.of(&self.plan) else { return Ok(()) };
        let mut fresh = Vec::new();
        for input in &stage.inputs {
            let value = match input.feed {
                Feed::Buffer(id) => Some(converted::<E>(&self.inputs[id], input.element)),
                _ => sequence.input(&input.feed, input.element).map(|own| E::value(&own)),
            };
            fresh.push(value.transpose()?);
        }
        let fed = stage.inputs.iter().zip(&fresh).map(|(input, fresh)| match input.feed {
            Feed::Kept { slot, .. } => slots.get(slot)?.as_ref(),
            _ => fresh.as_ref(),
        });
        let outputs = engine.run(phase, &fed.collect::<Option<Vec<_>>>().ok_or_else(unfilled)?)?;
        for ((_, slot), output) in stage.outputs.iter().zip(outputs) {
            slots.resize_with(slots.len().max(slot + 1), || None);
            slots[*slot] = Some(output);
        }
        Ok(())
    }
}

fn unfilled() -> Error {
    Error::invalid("a step needs an output that no step before it gave")
}

/// An encoder and its decoder may take one mask in two types.
fn converted<E: Engine>(own: &Tensor, element: ElementType) -> Result<E::Value> {
    if own.element() == element {
        return E::value(own);
    }
    E::value(&tensor(element, own.shape().to_vec(), own.values()))
}

impl Made {
    /// Keeps the logits of each row's last token, and the index of their largest.
    fn add_step(
        &mut self,
        shape: &[usize],
        bytes: &[u8],
        element: ElementType,
        batch: usize,
    ) -> Result<()> {
        let width_bytes = shape.last().unwrap_or(&0) * element.size();
        if shape.len() < 2
            || shape[0] != batch
            || bytes.is_empty()
            || !bytes.len().is_multiple_of(batch * width_bytes)
        {
            return Err(Error::invalid(format!(
                "the logits have the shape {shape:?}, and not [{batch}, tokens, vocabulary]"
            )));
        }
        for row in bytes.chunks_exact(bytes.len() / batch) {
            let last = &row[row.len() - width_bytes..];
            self.logits.extend_from_slice(last);
            self.top_tokens.push(largest(last, element) as f64);
        }
        Ok(())
    }

    /// In the shape `[batch, steps, vocabulary]`.
    pub fn logits(&self, request: &Request) -> Result<Tensor> {
        let [batch, steps] = request.extents();
        let width_bytes = self.logits.len() / (batch * steps);
        let part = |index: usize| &self.logits[index * width_bytes..][..width_bytes];
        let bytes = Vec::from_iter(by_row(batch, steps).map(part)).concat();
        let width = width_bytes / request.logits_type.size();
        Tensor::new(request.logits_type, vec![batch, steps, width], bytes)
    }

    /// In the shape `[batch, steps]`.
    pub fn top_tokens(&self, request: &Request) -> Tensor {
        let [batch, steps] = request.extents();
        let tokens = by_row(batch, steps).filter_map(|index| self.top_tokens.get(index).copied());
        tensor(request.inputs[request.plan.tokens].element(), vec![batch, steps], tokens)
    }
}

/// The indices into a list of [`Made`], row by row.
fn by_row(batch: usize, steps: usize) -> impl Iterator<Item = usize> {
    (0..batch).flat_map(move |row| (0..steps).map(move |step| step * batch + row))
}

/// The index of the first largest element. It is timed with each token, so the usual types have loops
/// of their own.
fn largest(bytes: &[u8], element: ElementType) -> usize {
    fn index_of_largest(values: impl Iterator<Item = f32>) -> usize {
        let (mut index, mut largest) = (0, f32::NEG_INFINITY);
        for (own, value) in values.enumerate() {
            if value > largest {
                std::hint::cold_path();
                (index, largest) = (own, value);
            }
        }
        index
    }
    match element.size() {
        4 => index_of_largest(bytes.as_chunks().0.iter().map(|own| f32::from_le_bytes(*own))),
        // A float's bits grow with its size, so they order f16 and bf16 alike.
        2 => index_of_largest(bytes.as_chunks().0.iter().map(|own| {
            let bits = u16::from_le_bytes(*own);
            f32::from_bits(u32::from(bits & 0x8000) << 16 | u32::from(bits & 0x7fff) << 14)
        })),
        _ => {
            index_of_largest(bytes.as_chunks().0.iter().map(|own| f64::from_le_bytes(*own) as f32))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_top_token_is_the_first_largest_in_every_type() {
        for element in [ElementType::F16, ElementType::Bf16, ElementType::F32, ElementType::F64] {
            for (values, top) in [([-3.0, 0.5, 7.0, 7.0], 2), ([-9.0, -0.25, -0.5, -100.0], 1)] {
                let logits = tensor(element, vec![4], values.into_iter());
                assert_eq!(largest(logits.bytes(), element), top, "{element}");
            }
        }
    }
}
