//! The readings of one process, from which every figure can be worked out again.

use std::ops::Range;

use kernmark_core::{Error, Values};
use serde::{Deserialize, Deserializer, Serialize};

use super::{Clock, RISK};

/// The readings of one target's process.
// It holds only readings whose parts fit together, however it was made.
#[derive(Clone, Debug, Default, Serialize)]
#[serde(transparent)]
pub struct Generation(Readings);

/// The readings of one target's process.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema), schemars(rename = "Generation"))]
pub struct Readings {
    /// Generations of one number ran together, so their slices pair up round by round.
    pub number: usize,
    /// The iterations and host nanoseconds of each warm-up batch.
    pub warmup: Vec<(u64, u64)>,
    /// The iterations in each timed batch.
    pub batch: u64,
    /// The batches in each round's slice.
    pub slices: Vec<usize>,
    /// Each timed batch by the host's clock.
    pub host_ns: Vec<u64>,
    /// Each timed batch by the device's clock, null where its reading was unusable. Empty where the
    /// device has no clock.
    pub device_ns: Vec<Option<f64>>,
    /// The indices of the timed batches in which the device held its clock down, in order.
    pub throttled: Vec<usize>,
    /// The chance of a miss that an interval ending with this generation is given. It is absent for
    /// 5%, and less where the run could have stopped after other generations too.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub risk: Option<f64>,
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

impl Readings {
    fn fit_together(&self) -> bool {
        let batches = self.slices.iter().try_fold(0_usize, |sum, count| sum.checked_add(*count));
        self.batch > 0
            && !self.host_ns.is_empty()
            && self.throttled.is_sorted()
            && self.risk.is_none_or(|risk| (1e-9..0.5).contains(&risk))
            && batches == Some(self.host_ns.len())
            && [0, self.host_ns.len()].contains(&self.device_ns.len())
            && self.device_ns.iter().flatten().all(|ns| (1e-9..1e19).contains(ns))
    }
}

impl<'de> Deserialize<'de> for Generation {
    fn deserialize<D: Deserializer<'de>>(reader: D) -> Result<Self, D::Error> {
        Self::new(Readings::deserialize(reader)?).map_err(serde::de::Error::custom)
    }
}

#[cfg(test)]
impl schemars::JsonSchema for Generation {
    fn schema_name() -> std::borrow::Cow<'static, str> {
        Readings::schema_name()
    }

    fn json_schema(generator: &mut schemars::SchemaGenerator) -> schemars::Schema {
        Readings::json_schema(generator)
    }
}

impl Generation {
    #[doc(hidden)]
    pub fn new(readings: Readings) -> Result<Self, Error> {
        if !readings.fit_together() {
            return Err(Error::invalid("a process has samples that do not add up"));
        }
        Ok(Self(readings))
    }

    #[doc(hidden)]
    pub fn readings(&self) -> &Readings {
        &self.0
    }

    /// The chance of a miss that an interval ending with this generation is given.
    pub(crate) fn risk(&self) -> f64 {
        self.0.risk.unwrap_or(RISK)
    }

    /// The warm-up batches, in order.
    pub fn warmup(&self) -> impl Iterator<Item = Iteration> {
        self.0.warmup.iter().map(|&(batch, ns)| Iteration {
            batch,
            host_ns: ns as f64 / batch as f64,
            device_ns: None,
            throttled: false,
        })
    }

    /// The timed batches, in order.
    pub fn timed(&self) -> impl Iterator<Item = Iteration> {
        let Readings { batch, host_ns, device_ns, .. } = &self.0;
        host_ns.iter().enumerate().map(|(index, host_ns)| Iteration {
            batch: *batch,
            host_ns: *host_ns as f64 / *batch as f64,
            device_ns: device_ns.get(index).and_then(|ns| Some((*ns)? / *batch as f64)),
            throttled: self.was_throttled(index),
        })
    }

    /// Keeps only the batch that stands for each of a few slices, which is what a later comparison
    /// goes by.
    pub(crate) fn thin(&mut self, clock: Clock, values: Values) {
        const MOST: usize = 8;
        self.0.warmup = Vec::new();
        if self.0.host_ns.len() <= MOST {
            return;
        }
        let all: Vec<_> =
            self.slices().filter_map(|slice| self.standing_for(slice, clock, values)).collect();
        let step = all.len().div_ceil(MOST).max(1);
        let kept: Vec<_> = all.into_iter().step_by(step).map(|(index, _)| index).collect();
        if kept.is_empty() {
            return;
        }
        self.0 = Readings {
            slices: vec![1; kept.len()],
            host_ns: kept.iter().map(|index| self.0.host_ns[*index]).collect(),
            device_ns: kept
                .iter()
                .filter_map(|index| self.0.device_ns.get(*index).copied())
                .collect(),
            throttled: (0..kept.len()).filter(|new| self.was_throttled(kept[*new])).collect(),
            warmup: Vec::new(),
            ..self.0
        };
    }

    fn was_throttled(&self, index: usize) -> bool {
        self.0.throttled.binary_search(&index).is_ok()
    }

    /// Throttled batches are dropped, unless they are the most: that is then the device's speed.
    pub(crate) fn keeps_throttled(&self) -> bool {
        2 * self.0.throttled.len() > self.0.host_ns.len()
    }

    fn reading(&self, clock: Clock, index: usize) -> Option<f64> {
        if self.was_throttled(index) && !self.keeps_throttled() {
            return None;
        }
        let batch_ns = match clock {
            // A clock that did not tick gives its least step, since logarithms are taken.
            Clock::Host => self.0.host_ns[index].max(1) as f64,
            Clock::Device => (*self.0.device_ns.get(index)?)?,
        };
        Some(batch_ns / self.0.batch as f64)
    }

    /// The time of one iteration in each batch that has a reading.
    pub(crate) fn times(&self, clock: Clock) -> impl Iterator<Item = f64> {
        (0..self.0.host_ns.len()).filter_map(move |index| self.reading(clock, index))
    }

    /// The time of one iteration in each round.
    pub(crate) fn rounds(&self, clock: Clock, values: Values) -> impl Iterator<Item = Option<f64>> {
        self.slices().map(move |slice| Some(self.standing_for(slice, clock, values)?.1))
    }

    /// The indices of each round's batches.
    fn slices(&self) -> impl Iterator<Item = Range<usize>> {
        self.0.slices.iter().scan(0, |next, batches| {
            let first = std::mem::replace(next, *next + batches);
            Some(first..*next)
        })
    }

    /// The index and the time of the batch that stands for a slice. That is its best, which was
    /// disturbed least. On new values it is the middle one, since the best had the easiest input.
    fn standing_for(
        &self,
        slice: Range<usize>,
        clock: Clock,
        values: Values,
    ) -> Option<(usize, f64)> {
        let batches = slice.filter_map(|index| Some((index, self.reading(clock, index)?)));
        if values == Values::Same {
            return batches.min_by(|a, b| a.1.total_cmp(&b.1));
        }
        let mut batches: Vec<_> = batches.collect();
        batches.sort_unstable_by(|a, b| a.1.total_cmp(&b.1));
        batches.get(batches.len() / 2).copied()
    }
}
