//! Compares one buffer with what it should hold, and says where it differs.

use std::sync::Arc;

use kernmark_core::{Buffer, ElementType, Overrun, Tensor, Warning};

use crate::inputs::{Check, poison};

/// A float is right within `atol + rtol * |expected|`. What is not set follows the element type
/// and the expected values.
#[derive(Clone, Copy, Debug, Default)]
pub struct Tolerance {
    pub rtol: Option<f64>,
    pub atol: Option<f64>,
}

/// What one output must hold.
pub struct Expected {
    pub values: Arc<Tensor>,
    rtol: f64,
    atol: f64,
}

impl Expected {
    pub fn new(values: Arc<Tensor>, tolerance: Tolerance, magnitude: f64) -> Self {
        // Room for the rounding of a long sum in another order, and the type's least step.
        let (rtol, least) = match values.element() {
            ElementType::F16 => (1e-2, 6e-8),
            ElementType::Bf16 => (3e-2, 1e-38),
            ElementType::F32 => (1e-4, 1e-38),
            _ => (1e-10, 0.0),
        };
        let rtol = tolerance.rtol.unwrap_or(rtol);
        let atol = tolerance.atol.unwrap_or_else(|| (rtol * magnitude).max(least));
        Self { values, rtol, atol }
    }

    /// How many tolerances lie between a value and the expected one. At most 1 is right.
    fn error(&self, got: u64, want: u64) -> f64 {
        let element = self.values.element();
        let (got, want, is_float) = (element.decode(got), element.decode(want), element.is_float());
        match got - want {
            // Their bits differ, even where they round to one f64.
            off if !is_float => 2.0 + off.abs(),
            _ if got == want || got.is_nan() && want.is_nan() => 0.0,
            off if off.is_finite() => off.abs() / (self.atol + self.rtol * want.abs()),
            _ => f64::INFINITY,
        }
    }

    pub fn mismatch(&self, buffer: &Buffer, got: &Tensor, check: Check) -> Option<String> {
        let (name, want) = (&buffer.name, &*self.values);
        // A file may be flat where its buffer is not. Only a model's outputs have no shape set.
        let reshaped = buffer.shape.is_empty() && got.bytes().len() > got.element().size();
        if got.bytes().len() != want.bytes().len() || reshaped && got.shape() != want.shape() {
            return Some(format!(
                "`{name}` has the shape {:?}, expected {:?}",
                got.shape(),
                want.shape()
            ));
        }
        let (element, poison) = (got.element(), poison(buffer, check));
        // The poison is a NaN, but not the one that the reference worked out.
        let error = |got, want| {
            if got == poison && element.is_float() { f64::INFINITY } else { self.error(got, want) }
        };
        let difference = Difference::between(got, want, error)?;
        let show = |bits| if bits == poison { "unwritten".into() } else { show(element, bits) };
        let (count, all, index) =
            (difference.count, got.bits().len(), place(got.shape(), difference.index));
        let mut message = format!(
            "{count} of {all} elements of `{name}` are wrong; the worst, {name}{index}, is {}, expected {}",
            show(difference.got),
            show(difference.want)
        );
        if element.is_float() && difference.error.is_finite() {
            message += &format!(
                " (rtol {:.1e}, atol {:.1e}; [verify], --rtol and --atol set them)",
                self.rtol, self.atol
            );
        } else if element.decode(difference.got).is_nan() && difference.got != poison {
            message += " (outputs, scratch buffers and what lies around a buffer start as NaN)";
        }
        Some(message)
    }

    /// Why passing this check shows little.
    pub fn weakness(&self, name: &str) -> Option<Warning> {
        let (mut bits, element) = (self.values.bits(), self.values.element());
        let void = self.values.values().filter(|value| value.is_nan()).count();
        if void > 0 {
            let message = format!(
                "{void} of {} expected elements of `{name}` are NaN or were never written, and prove \
                 little; check the reference and its inputs",
                bits.len()
            );
            return Some(Warning::new("void-output", message));
        }
        let (several, first) = (bits.len() > 1, bits.next()?);
        if several && bits.all(|other| other == first) {
            let message = format!(
                "every expected element of `{name}` is {}, which proves little; vary the inputs",
                show(element, first)
            );
            return Some(Warning::new("constant-reference", message));
        }
        let accepts_zeros =
            element.is_float() && self.values.bits().all(|want| self.error(0, want) <= 1.0);
        let message =
            format!("all zeros would pass for `{name}`; lower the tolerance or change the inputs");
        accepts_zeros.then(|| Warning::new("loose-tolerance", message))
    }
}

/// The usual size of the values: the median of the distinct ones that are not zero. Neither a few
/// huge ones raise it, nor a mask's one huge value in most places.
pub fn magnitude(tensor: &Tensor) -> f64 {
    let sizes = tensor.values().map(f64::abs).filter(|size| size.is_finite() && *size > 0.0);
    // An odd step, so that the sample does not fall on one column.
    let sample: Vec<_> = sizes.clone().step_by((sizes.count() / 20_000) | 1).collect();
    let mut distinct = crate::stats::sorted(sample);
    distinct.dedup();
    distinct.get(distinct.len().saturating_sub(1) / 2).copied().unwrap_or(0.0)
}

/// The elements that differ by more than is allowed, and the worst of them.
struct Difference {
    count: usize,
    index: usize,
    error: f64,
    got: u64,
    want: u64,
}

impl Difference {
    fn between(got: &Tensor, want: &Tensor, error: impl Fn(u64, u64) -> f64) -> Option<Self> {
        if got.bytes() == want.bytes() {
            return None;
        }
        let mut worst = Self { count: 0, index: 0, error: 1.0, got: 0, want: 0 };
        for (index, (got, want)) in got.bits().zip(want.bits()).enumerate() {
            let error = if got == want { 0.0 } else { error(got, want) };
            worst.count += usize::from(error > 1.0);
            if error > worst.error {
                worst = Self { index, error, got, want, ..worst };
            }
        }
        (worst.count > 0).then_some(worst)
    }
}

fn show(element: ElementType, bits: u64) -> String {
    match element {
        ElementType::U64 => bits.to_string(),
        ElementType::I64 => (bits as i64).to_string(),
        ElementType::F64 => format!("{:?}", element.decode(bits)),
        _ if element.is_float() => format!("{:?}", element.decode(bits) as f32),
        _ => element.decode(bits).to_string(),
    }
}

/// A flat index along each axis, such as `[2, 5]`.
fn place(shape: &[usize], mut index: usize) -> String {
    let mut along = vec![0; shape.len()];
    for (slot, extent) in along.iter_mut().zip(shape).rev() {
        (*slot, index) = (index % extent, index / extent);
    }
    format!("{along:?}")
}

pub fn changed_input(buffer: &Buffer, before: &Tensor, after: &Tensor) -> Option<String> {
    let change = Difference::between(after, before, |_, _| 2.0)?;
    let (name, element) = (&buffer.name, buffer.element);
    Some(format!(
        "it changed the input `{name}`, in {} of its elements; {name}{} is {} and was {}; if that is meant, \
         make its role `inout`",
        change.count,
        place(&buffer.shape, change.index),
        show(element, change.got),
        show(element, change.want)
    ))
}

pub fn describe_overrun(buffers: &[Buffer], overrun: Overrun) -> String {
    let Some(buffer) = buffers.get(overrun.buffer) else {
        return "it wrote outside a buffer".into();
    };
    let side = if overrun.index < 0 { "before the start" } else { "past the end" };
    let (name, index, length) =
        (&buffer.name, overrun.index, buffer.shape.iter().product::<usize>());
    format!("it wrote {side} of `{name}`, at index {index} of {length} elements; check its bounds")
}
