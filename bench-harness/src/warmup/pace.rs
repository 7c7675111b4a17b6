//! How many iterations make a batch, and how many batches a slice.

use kernmark_core::{Batch, Cache};
use kernmark_results::judge::OVERHEADS_PER_BATCH;
use kernmark_results::stats;
use kernmark_workload::Policy;

use crate::worker::{Slice, Timed};
use crate::{LaunchMode, Options};

/// A batch lasts at least this long, which bounds the number of samples.
const LEAST_BATCH_NS: f64 = 20e3;

/// A backend that ignored the batch size would otherwise double it for ever.
const MAX_BATCH: u64 = 1 << 30;

const MAX_BATCHES: f64 = 8192.0;
const SLICE_NS: f64 = 1e6;

/// Batches up to this long are short enough for cold caches to show, and cheap to repeat.
const SHORT_BATCH_NS: f64 = 5e6;

/// After another target's turn, a last-level cache takes about so many passes to hold a target's data
/// again. Until then an iteration may take four times as long, so a shorter slice would seem slower.
const REWARMING_ITERATIONS: u64 = 5;

/// A batch that takes so much longer than the best of its slice may have found the caches cold.
const STILL_COLD: f64 = 1.05;

#[derive(Clone, Copy, Debug)]
pub struct Pace {
    cache: Cache,
    renews: bool,
    most: u64,
    pub batch: u64,
    /// The clock's resolution plus the cost of a call.
    pub overhead_ns: f64,
    /// One iteration at its best; infinite until a slice has run.
    pub iteration_ns: f64,
    /// What a batch costs beyond its timed part, such as flushing.
    untimed_ns: f64,
    /// The relative noise between slices.
    pub noise: f64,
    observed_ns: Option<f64>,
    slice_ns: f64,
    fixed: bool,
    /// The slices of the pilot whose second batch was still slow, and those where it was not.
    second_batches: [u32; 2],
    /// Whether slices allow for [`REWARMING_ITERATIONS`].
    pub rewarms: bool,
}

impl Pace {
    pub fn new(options: &Options, policy: &Policy, renews: bool) -> Self {
        let is_batched = options.cache == Cache::Warm
            && options.launch == LaunchMode::Batch
            && !options.wants_p99()
            && !policy.is_timed_singly
            && !renews;
        Self {
            cache: options.cache,
            renews,
            most: if is_batched { MAX_BATCH } else { 1 },
            batch: 1,
            overhead_ns: 0.0,
            iteration_ns: f64::INFINITY,
            untimed_ns: 0.0,
            noise: 0.0,
            observed_ns: None,
            slice_ns: SLICE_NS,
            fixed: false,
            second_batches: [0; 2],
            rewarms: true,
        }
    }

    fn wanted_batch(&self) -> u64 {
        let least_ns = LEAST_BATCH_NS.max(OVERHEADS_PER_BATCH * self.overhead_ns);
        ((least_ns / self.iteration_ns).ceil() as u64).clamp(1, self.most)
    }

    /// Until the pace is fixed, learns the speed from a slice of batches of this size. The batch
    /// doubles while it is too short, and shrinks once it is far too long. Returns whether it was
    /// long enough.
    pub fn adapt(&mut self, batch: u64, timed: &Timed) -> bool {
        if self.fixed {
            return true;
        }
        let best = timed.host_ns.iter().min().map_or(1, |ns| *ns.max(&1));
        if let [_, second, _, ..] = timed.host_ns[..] {
            self.second_batches[usize::from(second as f64 <= STILL_COLD * best as f64)] += 1;
        }
        let untimed = timed.wall_ns.saturating_sub(timed.host_ns.iter().sum());
        self.iteration_ns = best as f64 / batch as f64;
        self.untimed_ns = untimed as f64 / timed.host_ns.len() as f64;
        let wanted = self.wanted_batch();
        let long_enough = batch as f64 >= 0.8 * wanted as f64;
        if !long_enough || batch > 4 * wanted {
            self.batch = wanted.min(2 * batch);
        }
        long_enough
    }

    /// Takes the speed and the noise from the logarithms of many slices' times.
    pub fn observe(&mut self, levels: &[f64]) {
        if !levels.is_empty() {
            (self.observed_ns, self.noise) =
                (Some(stats::median(levels).exp()), stats::noise(levels));
        }
    }

    /// Fixes the pace for all generations.
    pub fn fix(&mut self) {
        self.iteration_ns = self.observed_ns.unwrap_or(self.iteration_ns);
        (self.batch, self.fixed) = (self.wanted_batch(), true);
        let [slow, quick] = self.second_batches;
        self.rewarms = 2 * slow >= quick;
    }

    fn batch_ns(&self, batch: u64) -> f64 {
        batch as f64 * self.iteration_ns + self.untimed_ns
    }

    fn slice(&self, batch: u64, length_ns: f64) -> Slice {
        let batches = (length_ns / self.batch_ns(batch)).round().clamp(1.0, MAX_BATCHES) as usize;
        Slice {
            batch: Batch::new(batch, self.cache),
            batches,
            lead_in: 0,
            renews: self.renews,
            trial: None,
        }
    }

    /// The batches that make the caches warm again, as far as they are cheap.
    fn rewarming_batches(&self) -> usize {
        let affordable = (SHORT_BATCH_NS / self.batch_ns(self.batch)) as usize;
        let needed = REWARMING_ITERATIONS.div_ceil(self.batch) as usize;
        if self.rewarms && self.cache == Cache::Warm { needed.min(affordable) } else { 0 }
    }

    /// It reaches past the rewarming, or a cold time would size every later slice too short.
    pub fn warmup_slice(&self) -> Slice {
        let slice = self.slice(self.batch, SLICE_NS);
        // While the batch is still doubling, a few of them tell enough.
        if 2 * self.batch <= self.wanted_batch() {
            return Slice { batches: slice.batches.min(3), ..slice };
        }
        Slice { batches: slice.batches.max(self.rewarming_batches() + 1), ..slice }
    }

    /// A core that has slept through a slow target's turn takes a while to regain its speed, so
    /// slices beside one are longer.
    pub fn stretch_beside(&mut self, longest_iteration_ns: f64) {
        self.slice_ns = longest_iteration_ns.clamp(SLICE_NS, 5.0 * SLICE_NS);
    }

    /// Where other targets run between its slices, a short one gets a lead-in.
    pub fn timed_slice(&self, is_interleaved: bool) -> Slice {
        let slice = self.slice(self.batch, self.slice_ns);
        let is_short = self.cache == Cache::Warm && self.batch_ns(self.batch) <= SHORT_BATCH_NS;
        let share = if self.slice_ns > SLICE_NS { 2 } else { 10 };
        let lead_in = slice.batches.div_ceil(share).max(self.rewarming_batches());
        Slice { lead_in: if is_interleaved && is_short { lead_in } else { 0 }, ..slice }
    }

    /// How long a timed slice takes, with its flushing and filling but with no lead-in.
    pub fn timed_slice_ns(&self) -> f64 {
        self.timed_slice(false).batches as f64 * self.batch_ns(self.batch)
    }

    pub fn lead_in_ns(&self) -> f64 {
        self.timed_slice(true).lead_in as f64 * self.batch_ns(self.batch)
    }

    /// A slice of at most `most` single iterations.
    pub fn singles(&self, most: u64) -> Slice {
        let slice = self.slice(1, 5.0 * SLICE_NS);
        Slice { batches: slice.batches.min(most as usize), ..slice }
    }
}
