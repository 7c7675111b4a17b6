//! The readings of one process, from which every figure can be worked out again.

use serde::{Deserialize, Serialize};

use crate::Clock;
use crate::worker::Timed;

/// The readings of one target's process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
pub struct Generation {
    /// Generations of one number ran together, so their slices pair up round by round.
    pub(crate) number: usize,
    /// The iterations and host nanoseconds of each warm-up batch.
    pub(crate) warmup: Vec<(u64, u64)>,
    /// The iterations in each timed batch.
    pub(crate) batch: u64,
    /// The batches in each round's slice.
    pub(crate) slices: Vec<usize>,
    /// Each timed batch by the host's clock.
    pub(crate) host_ns: Vec<u64>,
    /// Each timed batch by the device's clock, null where its reading was unusable. Empty where the
    /// device has no clock.
    pub(crate) device_ns: Vec<Option<f64>>,
    /// The places of the timed batches in which the device held its clock down, in order.
    pub(crate) throttled: Vec<usize>,
}

/// One batch, as `--show-iterations` prints it.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct Iteration {
    /// The iterations that were timed as one.
    pub batch: u64,
    /// The time of each by the host's clock.
    pub host_ns: f64,
    /// The time of each by the device's clock.
    pub device_ns: Option<f64>,
    /// Whether the device held its clock down meanwhile.
    pub throttled: bool,
}

impl Generation {
    /// The warm-up batches, in order.
    pub fn warmup(&self) -> impl Iterator<Item = Iteration> {
        self.warmup.iter().map(|&(batch, ns)| Iteration {
            batch,
            host_ns: ns as f64 / batch as f64,
            device_ns: None,
            throttled: false,
        })
    }

    /// The timed batches, in order.
    pub fn timed(&self) -> impl Iterator<Item = Iteration> {
        (0..self.host_ns.len()).map(|index| Iteration {
            batch: self.batch,
            host_ns: self.host_ns[index] as f64 / self.batch as f64,
            device_ns: self.device_ns.get(index).and_then(|ns| Some((*ns)? / self.batch as f64)),
            throttled: self.was_throttled(index),
        })
    }

    pub(crate) fn push_slice(&mut self, timed: &Timed, device_clock: bool) {
        self.slices.push(timed.host_ns.len());
        let places = (self.host_ns.len()..).zip(&timed.throttled);
        self.throttled.extend(places.filter_map(|(place, was)| was.then_some(place)));
        self.host_ns.extend(&timed.host_ns);
        if device_clock {
            self.device_ns.extend(&timed.device_ns);
        }
    }

    /// Keeps only the best batch of a few slices, which is what a later comparison goes by.
    pub(crate) fn thin(&mut self, clock: Clock) {
        const MOST: usize = 8;
        self.warmup = Vec::new();
        if self.host_ns.len() <= MOST {
            return;
        }
        let (mut next, mut kept) = (0, Vec::new());
        for batches in self.slices.iter().copied() {
            let readings = (next..next + batches)
                .filter_map(|index| Some((index, self.reading(clock, index)?)));
            kept.extend(readings.min_by(|a, b| a.1.total_cmp(&b.1)).map(|(index, _)| index));
            next += batches;
        }
        let kept: Vec<_> = kept.iter().copied().step_by(kept.len().div_ceil(MOST).max(1)).collect();
        if !kept.is_empty() {
            self.throttled =
                (0..kept.len()).filter(|place| self.was_throttled(kept[*place])).collect();
            self.device_ns =
                kept.iter().filter_map(|index| self.device_ns.get(*index).copied()).collect();
            self.host_ns = kept.iter().map(|index| self.host_ns[*index]).collect();
            self.slices = vec![1; kept.len()];
        }
    }

    fn was_throttled(&self, index: usize) -> bool {
        self.throttled.binary_search(&index).is_ok()
    }

    /// Throttled batches are dropped, unless they are the most: that is then the device's speed.
    pub(crate) fn keeps_throttled(&self) -> bool {
        2 * self.throttled.len() > self.host_ns.len()
    }

    fn reading(&self, clock: Clock, index: usize) -> Option<f64> {
        if self.was_throttled(index) && !self.keeps_throttled() {
            return None;
        }
        let batch_ns = match clock {
            // A clock that did not tick gives its least step, since logarithms are taken.
            Clock::Host => self.host_ns[index].max(1) as f64,
            Clock::Device => (*self.device_ns.get(index)?)?,
        };
        Some(batch_ns / self.batch as f64)
    }

    /// The time of one iteration in each batch that has a reading.
    pub(crate) fn times(&self, clock: Clock) -> impl Iterator<Item = f64> {
        (0..self.host_ns.len()).filter_map(move |index| self.reading(clock, index))
    }

    /// The time of one iteration in each round's best batch.
    pub(crate) fn bests(&self, clock: Clock) -> impl Iterator<Item = Option<f64>> {
        self.slices.iter().scan(0, move |next, &batches| {
            let slice = *next..*next + batches;
            *next = slice.end;
            Some(slice.filter_map(|index| self.reading(clock, index)).reduce(f64::min))
        })
    }

    /// Whether its parts fit together, as those of a file that was edited may not.
    pub(crate) fn is_sound(&self) -> bool {
        let batches = self.slices.iter().try_fold(0_usize, |sum, count| sum.checked_add(*count));
        self.batch > 0
            && !self.host_ns.is_empty()
            && self.throttled.is_sorted()
            && batches == Some(self.host_ns.len())
            && [0, self.host_ns.len()].contains(&self.device_ns.len())
            && self.device_ns.iter().flatten().all(|ns| (1e-9..1e19).contains(ns))
    }
}
