//! When a process has warmed up.
//!
//! A short look cannot tell a plateau from the end, and a long one sees the machine change speed as
//! well. So the pilot watches one process for long. If its level moves, a second process shows
//! whether a fresh start brings the move back, and is then watched until it rests. Each later
//! process runs for the time that this took, and on while its own times still move.

use kernmark_results::stats;

use crate::Warmup;

/// No process warms up for longer.
const CAP_NS: f64 = 3e9;

/// Nor for less, which is enough slices to see a steep trend in.
const LEAST_NS: f64 = 12e6;

/// A smaller change of level is no reason to wait.
const LEAST_CHANGE: f64 = 0.01;

/// A process repeats a change if it shows this much of it.
const REPEATED_SHARE: f64 = 0.4;

/// The pilot watches so many iterations, to meet a cost that comes once in a thousand, unless they
/// take longer than this.
const PILOT_ITERATIONS: u64 = 1100;
const PILOT_ITERATIONS_NS: f64 = 400e6;

/// And for so many times its longest delay, to see whether that comes back.
const PILOT_DELAYS: f64 = 6.0;

/// A watch goes on for so much longer to get its slices.
const MORE_FOR_SLICES_NS: f64 = 100e6;

/// The blocks that a course is seen in.
const BLOCKS: usize = 48;

/// What a warm-up must reach.
#[derive(Clone, Copy, Debug)]
pub enum Goal {
    /// So long, and so many slices, or fewer where they are slow.
    Watch {
        least_ns: f64,
        least_slices: usize,
    },
    /// So long, and until it has met the costs that come back now and then.
    Pilot {
        least_ns: f64,
    },
    /// So long, and then no shift in level. Where it is known how the workload settles, only what
    /// comes after that counts, and only a shift in its direction.
    Steady {
        least_ns: f64,
        known: Option<Settling>,
    },
    Iterations(u64),
}

impl Goal {
    /// For the pilot, where `targets` share the time.
    pub fn watch(targets: usize) -> Self {
        Self::Pilot { least_ns: (600e6 / (targets as f64).powf(1.5)).max(100e6) }
    }

    /// The same for a problem, where only a candidate would lose by a plateau that is not waited out.
    pub const WATCH_BRIEFLY: Self = Self::Watch { least_ns: 20e6, least_slices: 16 };

    /// Enough to know a process's first level.
    pub const BRIEF: Self = Self::Watch { least_ns: 8e6, least_slices: 3 };

    /// For the pilot's second process, once it has repeated a change.
    pub fn rest(change: Settling) -> Self {
        Self::Steady { least_ns: 0.0, known: Some(Settling { time_ns: 0.0, ..change }) }
    }

    /// For a process after the pilot.
    pub fn process(warmup: Warmup, known: Option<Settling>) -> Self {
        let least_ns = 1.15 * known.map_or(0.0, |settling| settling.time_ns) + LEAST_NS;
        Self::fixed(warmup).unwrap_or(Self::Steady { least_ns, known })
    }

    /// For a process that has no pilot before it. A slow iteration gets a few all the same.
    pub fn only_process(warmup: Warmup, iteration_ns: f64) -> Self {
        let least_ns = (12.0 * iteration_ns).clamp(40e6, 1e9);
        Self::fixed(warmup).unwrap_or(Self::Steady { least_ns, known: None })
    }

    fn fixed(warmup: Warmup) -> Option<Self> {
        match warmup {
            Warmup::Iterations(count) => Some(Self::Iterations(count)),
            Warmup::Time(time) => {
                Some(Self::Watch { least_ns: time.as_nanos() as f64, least_slices: 0 })
            }
            _ => None,
        }
    }
}

/// How a fresh process came to its last level.
#[derive(Clone, Copy, Debug)]
pub struct Settling {
    pub time_ns: f64,
    /// The logarithm of the last level.
    level: f64,
    /// The logarithm of the last level over the first.
    change: f64,
    /// Whether it was still moving at the cap.
    pub capped: bool,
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
    /// By how much batches took longer than usual: the sum of the squares, and the most.
    squared_delays: f64,
    longest_delay_ns: f64,
    /// A test that is repeated at every slice passes sooner or later, by luck.
    next_test_ns: f64,
    /// Once a [`Goal::Steady`] has ended: whether the times were still moving at the cap.
    pub capped: Option<bool>,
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

    /// The best iteration of the last few slices.
    pub fn recent_best_ns(&self) -> f64 {
        self.levels.iter().rev().take(3).copied().fold(f64::INFINITY, f64::min).exp()
    }

    /// The first slices do not count, since whatever is slow in them may never come again.
    pub fn add_delays(&mut self, delays_ns: impl Iterator<Item = f64>) {
        for delay_ns in delays_ns.filter(|_| self.levels.len() >= 3) {
            self.squared_delays += delay_ns.powi(2);
            self.longest_delay_ns = self.longest_delay_ns.max(delay_ns);
        }
    }

    /// The variance of the mean over some time, relative to the mean's square, is this over that time.
    /// The longest delay is left out, since one that came only once was the machine's.
    pub fn unevenness_ns(&self) -> f64 {
        (self.squared_delays - self.longest_delay_ns.powi(2)).max(0.0) / self.elapsed_ns.max(1.0)
    }

    fn since(&self, start_ns: f64) -> &[f64] {
        &self.levels[self.ends_ns.partition_point(|end| *end <= start_ns)..]
    }

    pub fn later_half(&self) -> &[f64] {
        self.since(self.elapsed_ns / 2.0)
    }

    fn can_afford(&self, iterations: u64) -> bool {
        self.elapsed_ns * iterations as f64 <= PILOT_ITERATIONS_NS * self.iterations as f64
    }

    pub fn has_reached(&mut self, goal: &Goal) -> bool {
        match *goal {
            Goal::Iterations(count) => self.iterations >= count,
            Goal::Watch { least_ns, least_slices } => {
                let wanted = match self.elapsed_ns {
                    elapsed_ns if elapsed_ns < least_ns + MORE_FOR_SLICES_NS => least_slices,
                    ..CAP_NS => least_slices.min(6),
                    _ => 0,
                };
                self.elapsed_ns >= least_ns && self.levels.len() >= wanted
            }
            Goal::Pilot { least_ns } => {
                let has_met_costs = self.elapsed_ns
                    >= (PILOT_DELAYS * self.longest_delay_ns).min(CAP_NS)
                    && (self.iterations >= PILOT_ITERATIONS || !self.can_afford(PILOT_ITERATIONS));
                has_met_costs && self.has_reached(&Goal::Watch { least_ns, least_slices: BLOCKS })
            }
            Goal::Steady { least_ns, known } => {
                let is_due = self.elapsed_ns >= least_ns.max(self.next_test_ns).min(CAP_NS);
                if self.capped.is_none() && is_due {
                    self.next_test_ns = 1.25 * self.elapsed_ns;
                    let from_ns =
                        known.map_or(0.0, |known| known.time_ns).max(self.elapsed_ns / 2.0);
                    let size = |shift: f64| {
                        known.map_or(shift.abs(), |known| shift * known.change.signum())
                    };
                    let moves = stats::shift(self.since(from_ns))
                        .is_some_and(|shift| size(shift) > LEAST_CHANGE / 2.0);
                    self.capped = (!moves || self.elapsed_ns >= CAP_NS).then_some(moves);
                }
                self.capped.is_some()
            }
        }
    }

    /// When the course first came to its last level, unless it began there. The first time, since
    /// what moves it later is the machine and not the process.
    pub fn settling(&self) -> Option<Settling> {
        let blocks = stats::blocks(&self.levels, BLOCKS);
        let early = self.levels.len() - self.since(2.0 * LEAST_NS).len();
        let first = &self.levels[..early.max(3).min(self.levels.len() / 2)];
        if first.is_empty() {
            return None;
        }
        let last = &blocks[blocks.len() - (blocks.len() / 2).min(3)..];
        let level =
            stats::median(if self.capped == Some(false) { self.later_half() } else { last });
        let (change, noise) =
            (level - stats::median(first), stats::noise(&blocks[blocks.len() / 2..]));
        if change.abs() <= LEAST_CHANGE.max(3.0 * noise) {
            return None;
        }
        let near = (LEAST_CHANGE / 3.0).max(noise);
        let has_arrived = |three: &[f64]| (level - stats::median(three)) * change.signum() <= near;
        let block = blocks.windows(3).position(has_arrived).map_or(blocks.len(), |first| first + 1);
        let time_ns = self.ends_ns[(block * self.levels.len() / blocks.len()).max(1) - 1];
        Some(Settling { time_ns, level, change, capped: self.capped == Some(true) })
    }

    /// Whether this process, just begun, is back where the one that ended a moment ago began.
    pub fn starts_over(&self, earlier: &Settling) -> bool {
        !self.levels.is_empty()
            && (earlier.level - stats::median(&self.levels)) / earlier.change > REPEATED_SHARE
    }

    /// Whether this process went the way that an earlier one did. If not, that one saw the machine
    /// change, and later ones need not wait. One that ended too soon to tell changes nothing.
    pub fn repeats(&self, earlier: &Settling) -> bool {
        let first = self.levels.len() - self.since(earlier.time_ns / 8.0).len();
        let last = self.since(0.9 * earlier.time_ns);
        last.is_empty()
            || (stats::median(last) - stats::median(&self.levels[..first.max(1)])) / earlier.change
                > REPEATED_SHARE
    }
}
