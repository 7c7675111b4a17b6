//! What some elements of an input tell of it.

use kernmark_core::{Buffer, BufferId, Result};

use crate::buffers::Elements;
use crate::shared::SharedMemory;
use crate::worker::{Contents, Writes};

const RUNS: usize = 64;
const RUN_ELEMENTS: usize = 128;

/// Evenly spread runs of elements, each with its index.
pub fn sample(
    contents: &Contents,
    buffer: &Buffer,
    shared: &SharedMemory,
) -> Result<Vec<(usize, f64)>> {
    let (size, count) = (buffer.element.size(), buffer.byte_len() / buffer.element.size());
    let mut all = Vec::new();
    // An odd step, so that the runs do not fall on the same columns.
    let step = if count > RUNS * RUN_ELEMENTS { (count / RUNS) | 1 } else { count.max(1) };
    let length = if count > RUNS * RUN_ELEMENTS { RUN_ELEMENTS } else { count };
    for first in (0..count).step_by(step) {
        let mut bytes = vec![0; length.min(count - first) * size];
        contents.write(buffer, shared, first, &mut bytes)?;
        all.extend(
            (first..).zip(Elements { element: buffer.element, shape: &[], bytes: &bytes }.values()),
        );
    }
    Ok(all)
}

/// An array of floats among the inputs.
pub struct FloatInput {
    pub id: BufferId,
    pub count: usize,
    /// Whether it has several elements, and all are one value, as a norm's weights start.
    pub is_constant: bool,
    /// Whether it holds only whole numbers, as a mask or labels do. No rounding has touched those.
    pub is_whole: bool,
    pub has_negatives: bool,
    /// The mean size of its finite elements.
    pub size: f64,
}

/// Lone numbers are left out, since they are settings.
pub fn float_inputs(
    writes: &Writes,
    buffers: &[Buffer],
    shared: &SharedMemory,
) -> Result<Vec<FloatInput>> {
    let mut all = Vec::new();
    for (id, contents) in writes {
        let buffer = &buffers[*id];
        let is_array = !buffer.shape.is_empty() && buffer.byte_len() > 0;
        if !buffer.is_input()
            || !buffer.element.is_float()
            || !is_array
            || contents.drawn_seed().is_some()
        {
            continue;
        }
        let values: Vec<_> =
            sample(contents, buffer, shared)?.into_iter().map(|(_, value)| value).collect();
        let sizes = values.iter().map(|value| value.abs()).filter(|size| size.is_finite());
        all.push(FloatInput {
            size: sizes.sum::<f64>() / values.len() as f64,
            id: *id,
            count: buffer.byte_len() / buffer.element.size(),
            is_constant: values.len() > 1 && values.iter().all(|value| *value == values[0]),
            is_whole: values.iter().all(|value| !value.is_finite() || value.fract() == 0.0),
            has_negatives: values.iter().any(|value| *value < 0.0),
        });
    }
    Ok(all)
}
