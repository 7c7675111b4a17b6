//! Compares one buffer with what it should hold, within fixed bounds.

use kernmark_core::contents::Bounds;
use kernmark_core::{Buffer, ElementType, Overrun};

use super::Elements;
use super::passes::{PART_BYTES, for_parts, is_plainly_near};

/// How many tolerances lie between an element and the expected one. At most 1 is right.
fn error(element: ElementType, got: u64, want: u64, bounds: Bounds) -> f64 {
    if got == want || bounds.skips_unwritten && want == bounds.poison {
        return 0.0;
    }
    // The poison is a NaN, but not the one that the reference worked out.
    if got == bounds.poison && element.is_float() {
        return f64::INFINITY;
    }
    let (got, want) = (element.decode(got), element.decode(want));
    match got - want {
        // Their bits differ, even where they round to one f64.
        off if !element.is_float() => 2.0 + off.abs(),
        _ if got == want || got.is_nan() && want.is_nan() => 0.0,
        off if off.is_finite() => off.abs() / (bounds.atol + bounds.rtol * want.abs()),
        _ => f64::INFINITY,
    }
}

/// Whether one element would pass for another.
pub fn is_within(element: ElementType, got: u64, want: u64, bounds: Bounds) -> bool {
    error(element, got, want, bounds) <= 1.0
}

/// Whether every element would pass. Both have one type and one length.
pub fn matches(got: Elements<'_>, want: Elements<'_>, bounds: Bounds) -> bool {
    let part_matches = |_, (own, right): (&[u8], &[u8])| {
        let mut pairs =
            Elements { bytes: own, ..got }.bits().zip(Elements { bytes: right, ..want }.bits());
        is_plainly_near(got.element, own, right, bounds)
            || pairs.all(|(own, right)| is_within(got.element, own, right, bounds))
    };
    !for_parts(got.bytes.chunks(PART_BYTES).zip(want.bytes.chunks(PART_BYTES)), part_matches)
        .contains(&false)
}

pub fn changed_input(buffer: &Buffer, before: &[u8], after: &[u8]) -> Option<String> {
    let before = Elements { element: buffer.element, shape: &buffer.shape, bytes: before };
    let after = Elements { bytes: after, ..before };
    if before.bytes == after.bytes {
        return None;
    }
    let mut changed =
        before.bits().zip(after.bits()).enumerate().filter(|(_, (old, new))| old != new);
    let (index, (old, new)) = changed.next()?;
    let name = &buffer.name;
    Some(format!(
        "it changed the input `{name}`, in {} of its elements; {name}{} is {} and was {}",
        1 + changed.count(),
        before.subscript(index),
        before.show(new),
        before.show(old)
    ))
}

pub fn describe_overrun(buffers: &[Buffer], overrun: Overrun) -> String {
    let Some(buffer) = buffers.get(overrun.buffer) else {
        return "it wrote outside a buffer".into();
    };
    let side = if overrun.index < 0 { "before the start" } else { "past the end" };
    let length: usize = buffer.shape.iter().product();
    format!(
        "it wrote {side} of `{}`, at index {} of {length} elements; check its bounds",
        buffer.name, overrun.index
    )
}
