//! Running totals of durations.

use serde::Serialize;

/// A count of durations, with their range and mean.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Times {
    /// How many there are.
    pub count: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The mean.
    pub mean_ns: f64,
}

impl Times {
    /// These and others together.
    pub(crate) fn with(self, more: Self) -> Self {
        let count = self.count + more.count;
        let total_ns = self.mean_ns * self.count as f64 + more.mean_ns * more.count as f64;
        let (min_ns, max_ns) = (self.min_ns.min(more.min_ns), self.max_ns.max(more.max_ns));
        Self { count, min_ns, max_ns, mean_ns: total_ns / count as f64 }
    }
}

#[derive(Clone, Copy, Default)]
pub(crate) struct Tally {
    pub count: u64,
    pub total_ns: u64,
    min_ns: u64,
    max_ns: u64,
}

impl Tally {
    pub fn add(&mut self, ns: u64) {
        self.min_ns = if self.count == 0 { ns } else { self.min_ns.min(ns) };
        self.max_ns = self.max_ns.max(ns);
        self.total_ns = self.total_ns.saturating_add(ns);
        self.count += 1;
    }

    pub fn times(self) -> Option<Times> {
        let Self { count, total_ns, min_ns, max_ns } = self;
        (count > 0).then(|| Times {
            count,
            min_ns,
            max_ns,
            mean_ns: total_ns as f64 / count as f64,
        })
    }
}
