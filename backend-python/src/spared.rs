//! Finds the parts of its outputs that a call did not fill. Each is charged as if it had.
//!
//! - A page that was never written reads as zeros, and leaves its cost to the caller.
//! - A stock of buffers may be filled before any call is timed. An allocator gives an output the same few
//!   places again and again, and a caller spoils each of those. A stock needs a new place for each call,
//!   and is of use only where much of the reference's output never changes.

use std::collections::BTreeMap;
use std::ops::Range;
use std::time::{Duration, Instant};

use kernmark_core::script::ReferenceFacts;

use crate::frozen::Frozen;
use crate::protocol::Output;

/// torch's own allocator comes to about ten.
const MOST_PLACES: usize = 16;

#[derive(Default)]
pub struct Spared {
    calls: usize,
    /// Over all those calls.
    unwritten_bytes: usize,
    /// Those that each steady output has had, until they are too many. No two overlap.
    places: BTreeMap<String, Vec<Range<u64>>>,
}

impl Spared {
    /// The session must be frozen.
    pub fn note_call(&mut self, outputs: &[Output], reference: &ReferenceFacts, frozen: &Frozen) {
        self.calls += 1;
        for own in outputs.iter().filter(|own| own.is_the_callers()) {
            let span = own.place.as_ref().and_then(|at| frozen.span(at, own.element, &own.shape));
            let Some(span) = span.filter(|span| !span.is_empty()) else { continue };
            self.unwritten_bytes += frozen.unwritten_bytes(span.clone());
            if reference.steady.contains(&own.name) {
                self.note_place(&own.name, span);
            }
        }
    }

    fn note_place(&mut self, name: &str, place: Range<u64>) {
        let known = self.places.entry(name.into()).or_default();
        let is_new = known.iter().all(|own| own.end <= place.start || place.end <= own.start);
        if is_new && known.len() <= MOST_PLACES {
            known.push(place);
        }
    }

    fn stocked_bytes(&self) -> usize {
        let stocks = self.places.values().filter(|known| known.len() > MOST_PLACES);
        stocks.map(|known| (known[0].end - known[0].start) as usize).sum()
    }

    /// What it takes to fill as much new memory as one call was spared.
    pub fn time(&self) -> Duration {
        let bytes = self.stocked_bytes().max(self.unwritten_bytes / self.calls.max(1));
        let begun = Instant::now();
        std::hint::black_box(vec![1_u8; bytes]);
        begun.elapsed()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn stocked_bytes(places: u64) -> usize {
        let mut spared = Spared::default();
        for start in (0..100).map(|call| call % places * 4096) {
            spared.note_place("returned", start..start + 4096);
        }
        spared.stocked_bytes()
    }

    #[test]
    fn a_pool_is_no_stock() {
        assert_eq!([stocked_bytes(10), stocked_bytes(100)], [0, 4096]);
    }
}
