//! Finds the parts of its outputs that a call did not fill. Each is charged as if it had.
//!
//! - A page that was never written reads as zeros, and leaves its cost to the caller.
//! - A stock of buffers may be filled before any call is timed. An allocator gives an output the same few
//!   places again and again, and a caller spoils each of those. A stock needs a new place for each call,
//!   and is of use only where much of an output never changes.

use std::collections::BTreeMap;
use std::hash::{BuildHasher, RandomState};
use std::ops::Range;
use std::time::{Duration, Instant};

use kernmark_core::Result;

use crate::frozen::Frozen;
use crate::protocol::{Output, Place};
use crate::returned::Placed;

/// torch's own allocator comes to about ten.
const MOST_PLACES: usize = 16;

/// How many elements show whether much of an output never changes.
const SAMPLED_ELEMENTS: usize = 32;

#[derive(Default)]
pub struct Spared {
    /// No other process knows its keys.
    secret: RandomState,
    calls: usize,
    /// Over all those calls.
    unwritten_bytes: usize,
    /// By the name of each output.
    stocks: BTreeMap<String, Stock>,
}

impl Spared {
    /// The session must be frozen.
    pub fn note_call(&mut self, outputs: &[Output], frozen: &Frozen) -> Result<()> {
        self.calls += 1;
        let callers = outputs.iter().filter(|own| own.is_the_callers());
        for own in
            callers.filter_map(|own| Placed::of(own, frozen)).filter(|own| !own.span.is_empty())
        {
            self.unwritten_bytes += frozen.unwritten_bytes(own.span.clone());
            let element = |number: usize| {
                let place = Place(own.address(self.secret.hash_one(number)), Vec::new());
                Ok(frozen.read(&place, own.output.element, &[])?.into_bytes())
            };
            let stock = self.stocks.entry(own.output.name.clone()).or_default();
            stock.note_call(&own.span, || (0..SAMPLED_ELEMENTS).map(element).collect())?;
        }
        Ok(())
    }

    /// What it takes to fill as much new memory as one call was spared.
    pub fn time(&self) -> Duration {
        let stocked: usize = self.stocks.values().map(Stock::bytes).sum();
        let bytes = stocked.max(self.unwritten_bytes / self.calls.max(1));
        let begun = Instant::now();
        std::hint::black_box(vec![1_u8; bytes]);
        begun.elapsed()
    }
}

/// One output, over the calls of a process.
#[derive(Default)]
struct Stock {
    /// Those that it has had, until they are too many. No two overlap.
    places: Vec<Range<u64>>,
    /// From then on, a sample of its elements in the last call.
    last: Vec<Vec<u8>>,
    compared: usize,
    unchanged: usize,
}

impl Stock {
    /// `sample` gives the same few of its elements in each call.
    fn note_call(
        &mut self,
        place: &Range<u64>,
        sample: impl FnOnce() -> Result<Vec<Vec<u8>>>,
    ) -> Result<()> {
        if self.places.len() > MOST_PLACES {
            let sample = sample()?;
            self.compared += self.last.len();
            self.unchanged += self.last.iter().zip(&sample).filter(|(old, new)| old == new).count();
            self.last = sample;
        } else if self.places.iter().all(|own| own.end <= place.start || place.end <= own.start) {
            self.places.push(place.clone());
        }
        Ok(())
    }

    /// The size of the output, if it seems to come from a stock.
    fn bytes(&self) -> usize {
        let place = self.places.first().filter(|_| 3 * self.unchanged > self.compared);
        place.map_or(0, |own| (own.end - own.start) as usize)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn is_charged(places: u64, element_of: fn(u64) -> u8) -> bool {
        let mut stock = Stock::default();
        for call in 0..100 {
            let start = (call % places) << 20;
            let sample = || Ok(vec![vec![element_of(call)]]);
            stock.note_call(&(start..start + (1 << 20)), sample).unwrap();
        }
        stock.bytes() > 0
    }

    #[test]
    fn only_an_unchanging_output_in_many_places_is_charged() {
        assert!(is_charged(100, |_| 0));
        assert!(!is_charged(10, |_| 0));
        assert!(!is_charged(100, |call| call as u8));
    }
}
