//! Compares one buffer with what it should hold, and says where it differs.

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

/// Why an output is not the expected one. Both have one type and one length.
pub fn mismatch(
    name: &str,
    got: Elements<'_>,
    want: Elements<'_>,
    bounds: Bounds,
    remedy: &str,
) -> Option<String> {
    let element = got.element;
    let worst = Difference::between(
        got,
        want,
        |got, want| is_plainly_near(element, got, want, bounds),
        |got, want| error(element, got, want, bounds),
    )?;
    let show = |bits| if bits == bounds.poison { "unwritten".into() } else { got.show(bits) };
    let mut message = format!(
        "{} of {} elements of `{name}` are wrong; the worst, {name}{}, is {}, expected {}",
        worst.count,
        got.count(),
        got.subscript(worst.index),
        show(worst.got),
        show(worst.want)
    );
    if element.is_float() && worst.error.is_finite() {
        message += &format!(" (rtol {:.1e}, atol {:.1e}; {remedy})", bounds.rtol, bounds.atol);
    } else if element.decode(worst.got).is_nan() && worst.got != bounds.poison {
        message += " (outputs, scratch buffers and what lies around a buffer start as NaN)";
    }
    Some(message)
}

/// The elements that differ by more than is allowed, and the first of the worst.
#[derive(Clone, Copy, Default)]
struct Difference {
    count: usize,
    index: usize,
    error: f64,
    got: u64,
    want: u64,
}

impl Difference {
    /// `is_fine` is a quick test that spares most parts the look at each element.
    fn between(
        got: Elements<'_>,
        want: Elements<'_>,
        is_fine: impl Fn(&[u8], &[u8]) -> bool + Sync,
        error: impl Fn(u64, u64) -> f64 + Sync,
    ) -> Option<Self> {
        let within_part = |number: usize, (own, right): (&[u8], &[u8])| {
            if is_fine(own, right) {
                return None;
            }
            let indices = number * PART_BYTES / got.element.size()..;
            let pairs =
                Elements { bytes: own, ..got }.bits().zip(Elements { bytes: right, ..want }.bits());
            let all = indices.zip(pairs).map(|(index, (got, want))| Self {
                count: 1,
                index,
                error: error(got, want),
                got,
                want,
            });
            all.filter(|one| one.error > 1.0).reduce(Self::join)
        };
        let parts = got.bytes.chunks(PART_BYTES).zip(want.bytes.chunks(PART_BYTES));
        for_parts(parts, within_part).into_iter().flatten().reduce(Self::join)
    }

    fn join(self, other: Self) -> Self {
        let is_worse =
            other.error > self.error || other.error == self.error && other.index < self.index;
        Self { count: self.count + other.count, ..if is_worse { other } else { self } }
    }
}

pub fn changed_input(buffer: &Buffer, before: &[u8], after: &[u8]) -> Option<String> {
    let before = Elements { element: buffer.element, shape: &buffer.shape, bytes: before };
    let after = Elements { bytes: after, ..before };
    let change =
        Difference::between(after, before, |a, b| a == b, |a, b| if a == b { 0.0 } else { 2.0 })?;
    let name = &buffer.name;
    Some(format!(
        "it changed the input `{name}`, in {} of its elements; {name}{} is {} and was {}",
        change.count,
        before.subscript(change.index),
        before.show(change.got),
        before.show(change.want)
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
