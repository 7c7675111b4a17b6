//! When a process has warmed up.
//!
//! A short look cannot tell a plateau from the end. So the pilot watches for long, and finds how
//! long a fresh process takes to reach its final level. Each later process then runs for that long,
//! and on while its own times still move.

use crate::{Warmup, stats};

/// No process warms up for longer.
pub const CAP_NS: f64 = 3e9;

/// A smaller change of level is no reason to wait.
const LEAST_CHANGE: f64 = 0.01;

/// What a warm-up must reach.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// No shift in level, after at least so long, and so many slices unless they take over a second.
    /// What came before `from_ns` is known not to be steady.
    Steady {
        least_ns: f64,
        least_slices: usize,
        from_ns: f64,
    },
    Iterations(u64),
    Time(f64),
}

impl Goal {
    /// For the pilot, where `targets` share the time.
    pub fn pilot(targets: usize) -> Self {
        Self::Steady {
            least_ns: (600e6 / targets as f64).max(100e6),
            least_slices: 48,
            from_ns: 0.0,
        }
    }

    /// For a process after the pilot.
    pub fn process(warmup: Warmup, settling: Option<Settling>) -> Self {
        let from_ns = settling.map_or(0.0, |settling| settling.time_ns);
        Self::fixed(warmup).unwrap_or(Self::Steady {
            least_ns: 1.15 * from_ns + 8e6,
            least_slices: 1,
            from_ns,
        })
    }

    /// For a process that has no pilot before it.
    pub fn only_process(warmup: Warmup) -> Self {
        Self::fixed(warmup).unwrap_or(Self::Steady {
            least_ns: 40e6,
            least_slices: 12,
            from_ns: 0.0,
        })
    }

    fn fixed(warmup: Warmup) -> Option<Self> {
        match warmup {
            Warmup::Auto => None,
            Warmup::Iterations(count) => Some(Self::Iterations(count)),
            Warmup::Time(time) => Some(Self::Time(time.as_nanos() as f64)),
        }
    }
}

/// How a fresh process comes to its final level.
#[derive(Clone, Copy, Debug)]
pub struct Settling {
    pub time_ns: f64,
    /// The logarithm of the final level over the first.
    change: f64,
    /// Whether it had come to rest when the pilot ended.
    pub ended: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    Reached,
    /// The times were still moving at the cap.
    Capped,
}

/// One process's times, slice by slice, from its start.
#[derive(Debug, Default)]
pub struct Course {
    /// The logarithm of each slice's best iteration.
    levels: Vec<f64>,
    /// When each of those slices ended.
    ends_ns: Vec<f64>,
    pub elapsed_ns: f64,
    pub iterations: u64,
    /// A test that is repeated at every slice passes sooner or later, by luck.
    next_test_ns: f64,
    pub ending: Option<Ending>,
}

impl Course {
    /// Adds a slice. It has no level if its batches were too short to tell one.
    pub fn push(&mut self, wall_ns: u64, iterations: u64, best_ns: Option<f64>) {
        self.elapsed_ns += wall_ns as f64;
        self.iterations += iterations;
        if let Some(best_ns) = best_ns {
            self.levels.push(best_ns.ln());
            self.ends_ns.push(self.elapsed_ns);
        }
    }

    fn since(&self, start_ns: f64) -> &[f64] {
        &self.levels[self.ends_ns.partition_point(|end| *end <= start_ns)..]
    }

    pub fn later_half(&self) -> &[f64] {
        self.since(self.elapsed_ns / 2.0)
    }

    /// Whether the warm-up is over. Once it is, it stays so.
    pub fn is_warm(&mut self, goal: &Goal) -> bool {
        self.ending = self.ending.or_else(|| match *goal {
            Goal::Iterations(count) => (self.iterations >= count).then_some(Ending::Reached),
            Goal::Time(time_ns) => (self.elapsed_ns >= time_ns).then_some(Ending::Reached),
            Goal::Steady { least_ns, least_slices, from_ns } => {
                let at_cap = self.elapsed_ns >= CAP_NS;
                let has_slices = self.levels.len() >= least_slices || self.elapsed_ns >= 1e9;
                if !at_cap && (self.elapsed_ns < least_ns.max(self.next_test_ns) || !has_slices) {
                    return None;
                }
                self.next_test_ns = 1.25 * self.elapsed_ns;
                let shift = stats::shift(self.since(from_ns.max(self.elapsed_ns / 2.0)));
                match shift.is_some_and(|change| change.abs() > LEAST_CHANGE / 2.0) {
                    true => at_cap.then_some(Ending::Capped),
                    false => Some(Ending::Reached),
                }
            }
        });
        self.ending.is_some()
    }

    /// The logarithm of the last level over the first, each taken over a small part.
    fn change(&self, first_until_ns: f64, last_from_ns: f64) -> Option<f64> {
        let (first, last) =
            (self.levels.len() - self.since(first_until_ns).len(), self.since(last_from_ns));
        (!last.is_empty())
            .then(|| stats::median(last) - stats::median(&self.levels[..first.max(1)]))
    }

    /// When the series first came to its final level, unless it was there from the start. The first
    /// time, since what moves it later is the machine and not the process.
    pub fn settling(&self) -> Option<Settling> {
        let ended = self.ending != Some(Ending::Capped);
        let last = self.since(self.elapsed_ns * if ended { 0.5 } else { 0.95 });
        let (level, blocks) = (
            stats::median(last.get(..).filter(|last| !last.is_empty())?),
            stats::blocks(&self.levels, 48),
        );
        let change = level - stats::median(&blocks[..blocks.len().min(3)]);
        let noise = stats::noise(&blocks[blocks.len() / 2..]);
        if change.abs() <= LEAST_CHANGE.max(3.0 * noise) {
            return None;
        }
        let near = (LEAST_CHANGE / 3.0).max(noise);
        let has_arrived = |three: &[f64]| (level - stats::median(three)) * change.signum() <= near;
        let block = blocks.windows(3).position(has_arrived).map_or(blocks.len(), |first| first + 1);
        let time_ns = self.ends_ns[(block * self.levels.len() / blocks.len()).max(1) - 1];
        Some(Settling { time_ns, change, ended })
    }

    /// Whether this process went the way that the pilot's did. If not, the pilot saw the machine
    /// change, and later processes need not wait. One that ended too soon to tell changes nothing.
    pub fn confirms(&self, settling: &Settling) -> bool {
        let change = self.change(settling.time_ns / 8.0, settling.time_ns);
        change.is_none_or(|change| change / settling.change > 0.4)
    }
}
