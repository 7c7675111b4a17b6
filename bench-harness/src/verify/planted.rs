//! Checks for an answer that is much smaller than its input, and so can ignore most of it.
//!
//! The **bulk** of one input is drawn from a narrow part of its range, and one extreme element is
//! **planted** in it. A target is judged only where that element moves the reference's answer, so
//! neither ties within the bulk nor rounding can make a right one wrong.

use std::collections::HashSet;

use kernmark_core::contents::Pattern;
use kernmark_core::{Buffer, BufferId, Tensor};
use kernmark_workload::{Case, Fill, OutputRule, Remedies};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::inputs::{Inputs, Series, Set, float_ends};
use super::moves::Move;
use crate::buffers::Elements;
use crate::record::{Attempt, Failure};
use crate::worker::{Check, Contents, Readback, Seen, Stage, Timer, Worker, Writes};

/// An output is small where an input has so many elements for each of its own.
const LEAST_RATIO: usize = 16;

/// A larger output has so many elements that the usual checks find a fault.
const MOST_ELEMENTS: usize = 1 << 16;

/// The bytes that are filled for the random places of one extreme, which sets their number.
const FILLING_BYTES: usize = 64 << 20;
const LEAST_RANDOM_PLACES: usize = 3;
const MOST_RANDOM_PLACES: usize = 24;

/// After this long on one extreme, a process gets only the least number of places.
const BUDGET_NS: u64 = 250_000_000;

/// The first element and the last.
const ENDS: usize = 2;

/// How much of the range a quiet bulk takes, and how far inside the range an extreme lies. Kernels
/// may count on never meeting its very end, as a histogram of values below 1 does.
const SLIVER: f64 = 1.0 / 1024.0;

#[derive(Clone, Copy, PartialEq)]
pub enum Effort {
    /// The first element and the last.
    Ends,
    /// Random places as well.
    Full,
}

#[derive(Clone, Copy, PartialEq)]
enum Extreme {
    High,
    Low,
}

/// The planted checks of one case, with their right answers.
#[derive(Default)]
pub struct Planted {
    /// By buffer.
    rules: Vec<OutputRule>,
    bulks: Vec<Bulk>,
    moved: HashSet<BufferId>,
}

/// One input's bulk, and the places where an extreme in it moves the answer.
struct Bulk {
    input: BufferId,
    outputs: Vec<BufferId>,
    pattern: Pattern,
    extreme: u64,
    remedies: Remedies,
    answers: Vec<Tensor>,
    places: Vec<(u64, Vec<Tensor>)>,
    /// The outputs that any of them moves.
    moved: HashSet<BufferId>,
}

/// An output that did not follow a planted element. Rounding may have moved it, or the reference's, as much.
pub struct Doubt<'a> {
    pub input: (BufferId, Contents),
    pub output: BufferId,
    pub got: &'a Tensor,
    pub want: &'a Tensor,
}

impl Planted {
    /// Asks the reference's worker which planted elements move its answer.
    pub fn find(
        &mut self,
        (case, fills): (&Case, &[Fill]),
        buffers: &[Buffer],
        inputs: &Inputs,
        worker: &mut Worker<'_>,
        timer: &dyn Timer,
    ) -> Attempt {
        self.rules = (0..buffers.len()).map(|id| case.rule(id)).collect();
        for (input, buffer) in buffers.iter().enumerate() {
            let mut outputs = small_outputs(buffers, buffer);
            outputs.retain(|id| case.buffers[*id].is_output() && !self.rules[*id].has_own_check);
            let is_prepared = case.prepared_inputs().any(|id| id == input);
            if !buffer.is_input() || outputs.is_empty() || !case.policy.plants || is_prepared {
                continue;
            }
            for extreme in [Extreme::High, Extreme::Low] {
                let (value, bulks) = bulks_for(&fills[input], buffer, extreme);
                for pattern in
                    bulks.iter().filter_map(|fill| inputs.pattern(fill, buffer, Series::Bulk))
                {
                    let extreme = buffer.element.encode(value);
                    let mut bulk = Bulk {
                        input,
                        outputs: outputs.clone(),
                        pattern,
                        extreme,
                        remedies: case.policy.remedies.clone(),
                        answers: Vec::new(),
                        places: Vec::new(),
                        moved: HashSet::new(),
                    };
                    bulk.find_places(
                        inputs.all(buffers, Set::First),
                        buffer,
                        &self.rules,
                        worker,
                        timer,
                    )?;
                    if !bulk.places.is_empty() {
                        self.moved.extend(&bulk.moved);
                        self.bulks.push(bulk);
                        break;
                    }
                }
            }
        }
        Ok(())
    }

    /// Whether some planted element moves an output, which no trivial answer then follows.
    pub fn moves(&self, output: BufferId) -> bool {
        self.moved.contains(&output)
    }

    /// Holds a target to them. Its outputs are not poisoned, so a stale answer shows as well.
    pub fn check(
        &self,
        buffers: &[Buffer],
        inputs: &Inputs,
        worker: &mut Worker<'_>,
        effort: Effort,
        timer: &dyn Timer,
        is_rounding: impl Fn(Doubt<'_>) -> Attempt<bool>,
    ) -> Attempt {
        for bulk in &self.bulks {
            let writes = inputs.inputs_only(buffers, Set::First);
            let begun = timer.now_ns();
            let on_bulk = bulk.run(writes.clone(), None, worker)?;
            let mut ties = HashSet::new();
            for (number, (index, right)) in bulk.places.iter().enumerate() {
                if effort == Effort::Ends && number >= ENDS || is_spent(number, begun, timer) {
                    break;
                }
                let got = bulk.run(writes.clone(), Some(*index), worker)?;
                for (output, id) in bulk.outputs.iter().enumerate() {
                    let reference = Move::new(&bulk.answers[output], &right[output]);
                    let target = Move::new(&on_bulk[output], &got[output]);
                    let Some(miss) = reference.missed_by(&target, &self.rules[*id]) else {
                        continue;
                    };
                    let doubt = Doubt {
                        input: bulk.contents(Some(*index)),
                        output: *id,
                        got: &got[output],
                        want: &right[output],
                    };
                    // A tie has one winner, so it explains one miss of an element and no more.
                    if miss.may_be_a_tie && ties.insert((output, miss.index)) || is_rounding(doubt)?
                    {
                        continue;
                    }
                    let fault = Failure::Wrong(miss.describe(&buffers[*id]));
                    return Err(fault.when(&bulk.describe(&buffers[bulk.input], *index)));
                }
            }
        }
        Ok(())
    }
}

fn is_spent(places_done: usize, begun_ns: u64, timer: &dyn Timer) -> bool {
    places_done >= ENDS + LEAST_RANDOM_PLACES && timer.now_ns() - begun_ns > BUDGET_NS
}

fn element_count(buffer: &Buffer) -> usize {
    buffer.shape.iter().product()
}

fn small_outputs(buffers: &[Buffer], input: &Buffer) -> Vec<BufferId> {
    let most = MOST_ELEMENTS.min(element_count(input) / LEAST_RATIO);
    let is_small = |id: &BufferId| buffers[*id].is_output() && element_count(&buffers[*id]) <= most;
    let small: Vec<_> = (0..buffers.len()).filter(is_small).collect();
    // Together they may be as large as the input, as a list of its rows is.
    let together: usize = small.iter().map(|id| element_count(&buffers[*id])).sum();
    if together < element_count(input) { small } else { Vec::new() }
}

/// The value to plant, and the bulks to try it in. There are none for a fill that is not random.
fn bulks_for(fill: &Fill, buffer: &Buffer, extreme: Extreme) -> (f64, Vec<Fill>) {
    let is_float = buffer.element.is_float();
    let mut bulks = Vec::new();
    match *fill {
        Fill::Uniform(low, high) => {
            // The usual values, scaled down: a sum rounds as it always does, but one element shows.
            if is_float && low <= 0.0 && high >= 0.0 {
                bulks.push(Fill::Uniform(low * SLIVER, high * SLIVER));
            }
            let quarter = high / 4.0 - low / 4.0;
            let quarter = if is_float { quarter } else { quarter.floor() };
            if quarter > 0.0 {
                bulks.push(Fill::Uniform(low + quarter, high - quarter));
            }
            // The far side, for a test against a threshold.
            let side = if is_float { quarter } else { quarter.max(1.0) };
            let (lowest, highest) = if is_float {
                let margin = 4.0 * quarter * SLIVER;
                float_ends(buffer.element, low + margin, high - margin)
            } else {
                (low, high - 1.0)
            };
            match extreme {
                Extreme::High => {
                    bulks.push(Fill::Uniform(low, low + side));
                    (highest, bulks)
                }
                Extreme::Low => {
                    bulks.push(Fill::Uniform(high - side, high));
                    (lowest, bulks)
                }
            }
        }
        Fill::Normal(mean, deviation) => {
            if is_float && mean == 0.0 {
                bulks.push(Fill::Normal(0.0, deviation * SLIVER));
            }
            bulks.push(Fill::Normal(mean, deviation / 4.0));
            let side = if extreme == Extreme::High { 1.0 } else { -1.0 };
            (mean + side * 3.0 * deviation, bulks)
        }
        _ => (0.0, bulks),
    }
}

impl Bulk {
    /// Keeps the reference's answers for each place that moves them.
    fn find_places(
        &mut self,
        writes: Writes,
        input: &Buffer,
        rules: &[OutputRule],
        worker: &mut Worker<'_>,
        timer: &dyn Timer,
    ) -> Attempt {
        let begun = timer.now_ns();
        self.answers = self.run(writes.clone(), None, worker)?;
        for (number, index) in self.places_to_try(input).into_iter().enumerate() {
            let is_fruitless = number > ENDS && self.places.is_empty();
            if is_fruitless || is_spent(number, begun, timer) {
                break;
            }
            let answers = self.run(writes.clone(), Some(index), worker)?;
            let has_moved = |(output, id): &(usize, &BufferId)| {
                let change = Move::new(&self.answers[*output], &answers[*output]);
                !change.moved(&rules[**id]).is_empty()
            };
            let moved: Vec<_> =
                self.outputs.iter().enumerate().filter(has_moved).map(|(_, id)| *id).collect();
            if !moved.is_empty() {
                self.moved.extend(moved);
                self.places.push((index, answers));
            }
        }
        Ok(())
    }

    /// The first element, the last, and then one in each of some equal parts, in a scattered order.
    fn places_to_try(&self, input: &Buffer) -> Vec<u64> {
        let count = element_count(input) as u64;
        let parts = (FILLING_BYTES / input.byte_len())
            .clamp(LEAST_RANDOM_PLACES, MOST_RANDOM_PLACES) as u64;
        let parts = parts.min(count);
        let random =
            |part: u64| xxh3_64_with_seed(&part.to_le_bytes(), self.pattern.key ^ self.extreme);
        let mut order: Vec<_> = (0..parts).collect();
        order.sort_by_key(|part| random(*part).swap_bytes());
        let within = |part: u64| part * count / parts + random(part) % (count / parts);
        [0, count - 1].into_iter().chain(order.into_iter().map(within)).collect()
    }

    fn contents(&self, index: Option<u64>) -> (BufferId, Contents) {
        let planted = index.map(|index| (index, self.extreme));
        (self.input, Contents::Pattern(Pattern { planted, ..self.pattern }))
    }

    /// The small outputs after one iteration on this bulk, with the extreme at an index.
    fn run(
        &self,
        mut writes: Writes,
        index: Option<u64>,
        worker: &mut Worker<'_>,
    ) -> Attempt<Vec<Tensor>> {
        writes.retain(|(id, _)| *id != self.input);
        writes.push(self.contents(index));
        let readbacks = self.outputs.iter().map(|id| (*id, Readback::Fetch)).collect();
        let inspection = worker.check(Check::new(Stage::Later, writes, readbacks))?;
        if let Some(fault) = inspection.fault {
            return Err(Failure::Wrong(fault.describe(&self.remedies))
                .when("on inputs from a part of their range"));
        }
        let fetched = inspection.seen.into_iter().filter_map(|(_, seen)| match seen {
            Seen::Fetched(tensor) => Some(tensor),
            _ => None,
        });
        Ok(fetched.collect())
    }

    fn describe(&self, input: &Buffer, index: u64) -> String {
        let elements = Elements { element: input.element, shape: &input.shape, bytes: &[] };
        format!(
            "with {} planted at {}{}",
            elements.show(self.extreme),
            input.name,
            elements.subscript(index as usize)
        )
    }
}
