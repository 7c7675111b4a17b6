//! Looks at one output for a check. A card gets the first try, and the host does the rest.

use std::ops::Range;

use kernmark_core::contents::HeldAnswer;
use kernmark_core::{Buffer, BufferId, Result, Runner, Tensor};
use kernmark_workload::Shapes;

use super::memory::{Memory, with_elements};
use super::protocol::{Expectation, Readback, Seen};
use crate::buffers::{self, Elements, Nearness};

const SAMPLE_PARTS: usize = 64;
const SAMPLE_PART_BYTES: usize = 4 << 10;

pub fn read_back(
    runner: &mut dyn Runner,
    memory: &Memory,
    id: BufferId,
    wanted: &Readback,
) -> Result<Seen> {
    if let Some(seen) = read_on_device(runner, memory, id, wanted)? {
        return Ok(seen);
    }
    let buffer = &memory.buffers[id];
    with_elements(runner, id, buffer, |got| {
        Ok(match wanted {
            Readback::Compare(expectation) => {
                let want = memory.shared.map(&expectation.answer)?;
                let mask =
                    expectation.mask.as_ref().map(|own| memory.shared.map(own)).transpose()?;
                let mask = mask.as_ref().map(|own| own.elements());
                other_shape(buffer, got, want.elements(), expectation.shapes).map_or_else(
                    || compare(&buffer.name, got, want.elements(), mask, expectation),
                    Seen::OtherShape,
                )
            }
            Readback::Keep => Seen::Kept(memory.shared.store(got)?),
            Readback::Fetch => {
                Seen::Fetched(Tensor::new(got.element, got.shape.into(), got.bytes.into())?)
            }
            Readback::CountVoid(poison) => {
                Seen::Void { void: buffers::count_void(got, *poison), all: got.count() }
            }
            Readback::Sample => {
                sample(buffer, |part| Ok(got.bytes.get(part).unwrap_or_default().to_vec()))?
            }
        })
    })
}

/// What the device can tell for sure.
fn read_on_device(
    runner: &mut dyn Runner,
    memory: &Memory,
    id: BufferId,
    wanted: &Readback,
) -> Result<Option<Seen>> {
    let Some(device) = runner.device_checks(id) else { return Ok(None) };
    let buffer = &memory.buffers[id];
    Ok(match wanted {
        Readback::Compare(Expectation {
            answer,
            bounds,
            allowance: None,
            wants_nearness: false,
            mask: None,
            ..
        }) => {
            let mapped = memory.shared.map(answer)?;
            let answer = HeldAnswer { key: answer.key, bytes: mapped.elements().bytes };
            device
                .matches(id, answer, *bounds)?
                .then_some(Seen::Compared { mismatch: None, nearness: None })
        }
        Readback::CountVoid(poison) => device
            .is_written(id, *poison)?
            .then(|| Seen::Void { void: 0, all: buffer.shape.iter().product() }),
        Readback::Sample => Some(sample(buffer, |part| device.read_part(id, part))?),
        Readback::Compare(_) | Readback::Keep | Readback::Fetch => None,
    })
}

fn sample(buffer: &Buffer, mut read: impl FnMut(Range<usize>) -> Result<Vec<u8>>) -> Result<Seen> {
    let (length, size) = (buffer.byte_len(), buffer.element.size());
    let step = (length / SAMPLE_PARTS).next_multiple_of(size).max(SAMPLE_PART_BYTES);
    let mut bytes = Vec::new();
    for start in (0..length).step_by(step) {
        bytes.extend(read(start..length.min(start + SAMPLE_PART_BYTES))?);
    }
    Tensor::new(buffer.element, vec![bytes.len() / size], bytes).map(Seen::Sample)
}

/// A file may be flat where its buffer is not. Only what a model or a function returns has no shape
/// set, and engines differ in that of a lone number.
fn other_shape(
    buffer: &Buffer,
    got: Elements<'_>,
    want: Elements<'_>,
    shapes: Shapes,
) -> Option<String> {
    let is_reshaped = buffer.shape.is_empty()
        && (shapes == Shapes::Returned || got.count() > 1)
        && got.shape != want.shape;
    (got.count() != want.count() || is_reshaped).then(|| {
        format!("`{}` has the shape {:?}, expected {:?}", buffer.name, got.shape, want.shape)
    })
}

/// Both have as many elements.
fn compare(
    name: &str,
    got: Elements<'_>,
    want: Elements<'_>,
    mask: Option<Elements<'_>>,
    expectation: &Expectation,
) -> Seen {
    let is_real: Vec<_> =
        mask.iter().flat_map(|own| own.values()).map(|value| value != 0.0).collect();
    let of_a_position = (want.count() / is_real.len().max(1)).max(1);
    let counts =
        |index: usize| is_real.is_empty() || is_real.get(index / of_a_position) != Some(&false);

    let is_measured = expectation.wants_nearness || expectation.allowance.is_some();
    let nearness = is_measured.then(|| Nearness::of(got, want, counts));
    let non_finite = nearness.as_ref().and_then(|near| near.non_finite_difference(name));
    let mismatch = if let Some(difference) = non_finite {
        Some(difference + "; --diverge finds the node where they begin")
    } else if let Some((allowed, nearness)) = expectation.allowance.zip(nearness.as_ref()) {
        nearness.excess(name, want.element.is_float(), allowed)
    } else if got.element == want.element && mask.is_none() {
        buffers::mismatch(name, got, want, expectation.bounds, &expectation.remedy)
    } else {
        // In the answer's type, and with the answer's own values where they do not count.
        let pairs = got.values().zip(want.bits()).enumerate();
        let mut bits = pairs
            .map(|(at, (own, right))| if counts(at) { want.element.encode(own) } else { right });
        let alike = Tensor::from_bits(want.element, got.shape.into(), || bits.next().unwrap_or(0));
        buffers::mismatch(name, (&alike).into(), want, expectation.bounds, &expectation.remedy)
    };
    Seen::Compared { mismatch, nearness }
}
