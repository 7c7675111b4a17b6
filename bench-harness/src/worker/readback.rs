//! Looks at one output for a check. A card gets the first try, and the host does the rest.

use std::ops::Range;

use kernmark_core::contents::HeldAnswer;
use kernmark_core::{Buffer, BufferId, Result, Runner, Tensor};

use super::memory::{Memory, with_elements};
use super::protocol::{Expectation, Readback, Seen, Void};
use crate::buffers::{self, Elements};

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
            Readback::Compare(expectation) if is_right(buffer, got, expectation, memory)? => {
                Seen::Right
            }
            Readback::Compare(_) | Readback::Keep => Seen::Kept(memory.shared.store(got)?),
            Readback::Fetch => {
                Seen::Fetched(Tensor::new(got.element, got.shape.into(), got.bytes.into())?)
            }
            Readback::CountVoid(poison) => Seen::Void(Void {
                count: buffers::count_void(got, *poison),
                all: got.count(),
                first_bits: got.bits().next().unwrap_or_default(),
                poison: *poison,
            }),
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
        Readback::Compare(Expectation { answer, bounds, is_repeated: true }) => {
            let mapped = memory.shared.map(answer)?;
            let answer = HeldAnswer { key: answer.key, bytes: mapped.elements().bytes };
            device.matches(id, answer, *bounds)?.then_some(Seen::Right)
        }
        Readback::CountVoid(poison) => device
            .is_written(id, *poison)?
            .then(|| Seen::Void(Void { all: buffer.shape.iter().product(), ..Void::default() })),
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

/// A file may be flat where its buffer is not.
fn is_right(
    buffer: &Buffer,
    got: Elements<'_>,
    expectation: &Expectation,
    memory: &Memory,
) -> Result<bool> {
    let mapped = memory.shared.map(&expectation.answer)?;
    let want = mapped.elements();
    let fits =
        if buffer.shape.is_empty() { got.shape == want.shape } else { got.count() == want.count() };
    Ok(fits && got.element == want.element && buffers::matches(got, want, expectation.bounds))
}
