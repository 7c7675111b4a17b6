//! Finds outputs that a candidate may have filled in advance, as from a stock of zeroed buffers.
//!
//! An allocator gives an output the same few places again and again, and a caller spoils each of those.
//! A stock needs a new place for each call, and is of use only where much of an output never changes.

use std::ops::Range;
use std::time::{Duration, Instant};

use kernmark_core::Result;

/// torch's own allocator comes to about ten.
const MOST_PLACES: usize = 16;

/// One output, over the calls of a process.
#[derive(Default)]
pub struct Stock {
    /// Those that it has had, until they are too many. No two overlap.
    places: Vec<Range<u64>>,
    /// From then on, a sample of its elements in the last call.
    last: Vec<Vec<u8>>,
    compared: usize,
    unchanged: usize,
}

impl Stock {
    /// `sample` gives the same few of its elements in each call.
    pub fn note_call(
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

    /// What a stock may spare each call: the time of filling so much new memory.
    pub fn spared(&self) -> Duration {
        let Some(place) = self.places.first().filter(|_| 3 * self.unchanged > self.compared) else {
            return Duration::ZERO;
        };
        let begun = Instant::now();
        std::hint::black_box(vec![1_u8; (place.end - place.start) as usize]);
        begun.elapsed()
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
        !stock.spared().is_zero()
    }

    #[test]
    fn only_an_unchanging_output_in_many_places_is_charged() {
        assert!(is_charged(100, |_| 0));
        assert!(!is_charged(10, |_| 0));
        assert!(!is_charged(100, |call| call as u8));
    }
}
