//! Holds what a candidate returns to what a caller expects of it: tensors of their own, in the
//! reference's order, that the caller may keep or change.

use std::hash::{BuildHasher, RandomState};
use std::ops::Range;

use kernmark_core::script::ReferenceFacts;
use kernmark_core::{Buffer, Result, Role};
use xxhash_rust::xxh3::xxh3_64;

use crate::frozen::Frozen;
use crate::protocol::{Output, Place};

/// How many elements of an output are spoilt before the candidate gets its memory back.
const SPOILT_ELEMENTS: usize = 8;

/// An output that lies in the host's memory.
#[derive(Clone)]
struct Placed {
    output: Output,
    place: Place,
    span: Range<u64>,
}

impl Placed {
    fn of(output: &Output, frozen: &Frozen) -> Option<Self> {
        let place = output.place.clone()?;
        let span = frozen.span(&place, output.element, &output.shape)?;
        Some(Self { output: output.clone(), place, span })
    }

    fn overlaps(&self, other: &Range<u64>) -> bool {
        self.span.start.max(other.start) < self.span.end.min(other.end)
    }

    /// Whether an axis steps within the reach of those with smaller steps.
    fn repeats_elements(&self) -> bool {
        let axes = self.place.1.iter().copied().zip(self.output.shape.iter().copied());
        let mut axes: Vec<_> = axes.filter(|(_, extent)| *extent > 1).collect();
        axes.sort();
        let mut reach = 0;
        !self.span.is_empty()
            && axes.into_iter().any(|(stride, extent)| {
                let is_within = stride <= reach;
                reach += stride * (extent - 1);
                is_within
            })
    }

    fn digest(&self, frozen: &Frozen) -> Result<u64> {
        Ok(xxh3_64(frozen.read(&self.place, self.output.element, &self.output.shape)?.bytes()))
    }
}

#[derive(Default)]
pub struct Returned {
    /// No other process knows its keys.
    secret: RandomState,
    calls: u64,
    /// The outputs of one earlier call, which the session still holds, each with its digest.
    kept: Vec<(Placed, u64)>,
    /// The name of one that has changed meanwhile.
    overwritten: Option<String>,
}

/// Those that the reference gives memory of their own.
fn own_tensors(outputs: &[Output], reference: &ReferenceFacts, frozen: &Frozen) -> Vec<Placed> {
    let is_own = |own: &&Output| !reference.views.contains(&own.name);
    outputs.iter().filter(is_own).filter_map(|own| Placed::of(own, frozen)).collect()
}

/// Outputs that are missing, one too many, or on another device.
pub fn malformed(outputs: &[Output], buffers: &[Buffer], is_on_the_host: bool) -> Option<String> {
    let returned = buffers.iter().filter(|buffer| buffer.role == Role::Out);
    let names: Vec<_> = returned.map(|buffer| &*buffer.name).collect();
    let own: Vec<_> = outputs.iter().map(|output| &*output.name).collect();
    match names.iter().find(|name| !own.contains(name)) {
        Some(missing) if !missing.starts_with("returned") => {
            Some(format!("it leaves no `{missing}`, which the reference's call does"))
        }
        None if own.len() == names.len() => {
            let unplaced = outputs.iter().find(|output| output.place.is_none() && is_on_the_host);
            unplaced.map(|output| {
                format!("`{}` is not in the host's memory, where its inputs are", output.name)
            })
        }
        _ => {
            Some(format!("it returns {}, and the reference gives {}", listed(&own), listed(&names)))
        }
    }
}

fn listed(names: &[&str]) -> String {
    if names.is_empty() { "nothing".into() } else { format!("`{}`", names.join("`, `")) }
}

/// An output that lies in other memory, or in another order, would be made by the writing and reading
/// from here.
pub fn misplaced(
    outputs: &[Output],
    inputs: &[(&Buffer, Range<u64>)],
    reference: &ReferenceFacts,
    frozen: &Frozen,
) -> Option<String> {
    let all = own_tensors(outputs, reference, frozen);
    all.iter().enumerate().find_map(|(index, own)| {
        let Output { name, element, shape, .. } = &own.output;
        let input = inputs.iter().find(|(_, span)| own.overlaps(span));
        let earlier = all[..index].iter().find(|other| own.overlaps(&other.span));
        let is_in_any_order = reference.strided.contains(name) || !own.output.is_the_callers();
        let what = if let Some((input, _)) = input {
            format!("a view of the input `{}`", input.name)
        } else if own.repeats_elements() {
            "an expanded view".into()
        } else if is_in_any_order {
            return None;
        } else if let Some(earlier) = earlier {
            format!("a view of `{}`", earlier.output.name)
        } else if !frozen.is_contiguous(&own.place, *element, shape) {
            "a strided view".into()
        } else {
            return None;
        };
        Some(format!("`{name}` is {what}, where the reference gives a tensor of its own"))
    })
}

impl Returned {
    /// Does with a call's outputs as a caller might. Returns whether the session must go on holding
    /// them, in place of those that it holds. The session must be frozen.
    pub fn keep_or_spoil(
        &mut self,
        outputs: &[Output],
        reference: &ReferenceFacts,
        frozen: &Frozen,
    ) -> Result<bool> {
        let mut all = own_tensors(outputs, reference, frozen);
        all.retain(|own| own.output.is_the_callers());
        self.calls += 1;
        if self.secret.hash_one(self.calls).is_multiple_of(self.calls) {
            self.look_at_kept(frozen)?;
            let with_digest = |own: Placed| own.digest(frozen).map(|digest| (own, digest));
            self.kept = all.into_iter().map(with_digest).collect::<Result<_>>()?;
            return Ok(true);
        }
        let is_kept = |own: &Placed| self.kept.iter().any(|(kept, _)| own.overlaps(&kept.span));
        if let Some(own) = all.iter().find(|own| is_kept(own)) {
            self.overwritten = Some(own.output.name.clone());
        }
        for own in all.iter().filter(|own| !own.span.is_empty() && self.overwritten.is_none()) {
            let Output { element, shape, .. } = &own.output;
            for number in 0..SPOILT_ELEMENTS {
                let draw = self.secret.hash_one((self.calls, number)) as usize;
                let index = draw % shape.iter().product::<usize>();
                let address = Frozen::address_of(&own.place, *element, shape, index);
                frozen.write_at(address, &vec![0x7b; element.size()])?;
            }
        }
        Ok(false)
    }

    fn look_at_kept(&mut self, frozen: &Frozen) -> Result<()> {
        for (own, digest) in &self.kept {
            if own.digest(frozen)? != *digest {
                self.overwritten = Some(own.output.name.clone());
            }
        }
        Ok(())
    }

    /// The session must be frozen.
    pub fn fault(&mut self, frozen: &Frozen) -> Result<Option<String>> {
        self.look_at_kept(frozen)?;
        Ok(self.overwritten.as_ref().map(|name| {
            format!(
                "a later call used the memory of `{name}` again, while its caller still held that; \
                 return a new tensor each time"
            )
        }))
    }
}
