//! Measures what rounding explains, by running the reference on inputs that are nudged in their last place.

use std::collections::BTreeMap;

use kernmark_core::script::{CheckSetup, Nudge};
use kernmark_core::{Body, BufferId, ElementType, Result};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::inputs::Inputs;
use super::prepared::prepared;
use super::rerun::{Outputs, Rerun, use_copies};
use super::sample::float_inputs;
use super::trial::Trial;
use crate::buffers::{self, Change, Elements, for_parts};
use crate::record::Attempt;
use crate::shared::{SharedMemory, Stored};
use crate::targets::Target;
use crate::worker::{Changes, Host, Stage, Writes, changed, replaced};

const NUDGES: u64 = 8;

/// A reference rounds to its inputs' type on the way, if opposite nudges fail to cancel by this share.
const LEAST_UNCANCELLED: f64 = 0.1;

/// The elements that a thread takes at a time.
pub const PART: usize = 1 << 16;

/// How far nudges move the reference's outputs on one trial.
pub struct Spreads {
    /// The coarsest type in whose units anything was nudged. `None` if nothing could be.
    pub nudged_in: Option<ElementType>,
    /// Whether the reference gives the same answer to the same inputs. If not, the rest means nothing.
    pub is_repeatable: bool,
    pub outputs: BTreeMap<BufferId, Moves>,
}

/// Those of one output.
#[derive(Default)]
pub struct Moves {
    /// The root of each element's mean square.
    pub own: Vec<f32>,
    /// Whether the reference rounds it, on the way, to a type as coarse as the nudges'.
    pub is_rounded_inside: bool,
    /// The squares of what opposite nudges left over, summed over the elements and the pairs.
    uncancelled: f64,
    runs: usize,
}

/// Runs the reference on one trial's inputs, nudged.
pub struct Nudger<'a> {
    host: &'a Host,
    reference: &'a Target,
    trial: &'a Trial,
    rerun: Rerun<'a>,
    inputs: &'a Inputs,
    writes: Writes,
    /// The inputs that rounding may have touched.
    floats: Vec<BufferId>,
    /// Finer inputs are nudged in this type's units.
    finest: ElementType,
    pub nudged_in: Option<ElementType>,
}

/// The outputs of one nudged run, and for each state what it held before.
pub struct Nudged {
    outputs: Outputs,
    before: BTreeMap<BufferId, Vec<u8>>,
}

impl<'a> Nudger<'a> {
    pub fn new(
        host: &'a Host,
        reference: &'a Target,
        trial: &'a Trial,
        inputs: &'a Inputs,
    ) -> Result<Self> {
        let (case, writes) = (&reference.case, trial.writes(inputs, reference.buffers()));
        let floats = float_inputs(&writes, &case.buffers, &host.shared)?;
        let floats: Vec<_> = floats.iter().filter(|own| !own.is_whole).map(|own| own.id).collect();

        // Code that makes 16 bits of 32 may round its inputs first. A graph in 8 bits rounds the
        // other way too seldom for a smaller nudge to show it.
        let of_graph = reference.configuration().graph.as_ref().and_then(|graph| graph.precision);
        let of_graph = of_graph.map(|own| if own.is_float() { own } else { ElementType::F16 });
        let outputs = trial.answers.values().map(|answer| answer.stored.element);
        let finest = coarsest(outputs.filter(|own| own.size() == 2).chain(of_graph))
            .unwrap_or(ElementType::F64);
        let held = case.policy.weights.or(of_graph.filter(|_| floats.is_empty()));
        let nudged = floats.iter().map(|id| case.buffers[*id].element).chain(held);
        let nudged_in = coarsest(nudged).and_then(|own| coarsest([own, finest]));
        let rerun = Rerun::new(host, reference);
        Ok(Self { host, reference, trial, rerun, inputs, writes, floats, finest, nudged_in })
    }

    /// `None` where the reference fails on those inputs. What it stores must be freed by the caller.
    pub fn run(&mut self, number: u64, units: i64, kept: &[BufferId]) -> Result<Option<Nudged>> {
        let nudge = |salt: usize| Nudge {
            seed: xxh3_64_with_seed(format!("nudge {number} {salt}").as_bytes(), self.inputs.seed),
            fraction_bits: self.finest.fraction_bits().unwrap_or(0),
            units,
        };
        let changes: Changes =
            self.floats.iter().map(|id| (*id, Change::Nudge(nudge(*id)))).collect();
        let all_changes = [&self.trial.changes[..], &changes].concat();
        let Ok(made) = prepared(self.host, self.inputs, self.trial.set, &all_changes) else {
            return self.host.check_stop().map(|()| None);
        };
        let writes = replaced(changed(self.writes.clone(), &changes), &made);
        let of_weights = nudge(usize::MAX);
        let mut before = BTreeMap::new();
        for (id, contents) in writes.iter().filter(|(id, _)| kept.contains(id)) {
            if self.trial.answers.get(id).is_some_and(|answer| answer.state.is_some()) {
                before.insert(
                    *id,
                    contents.to_bytes(&self.reference.case.buffers[*id], &self.host.shared)?,
                );
            }
        }
        let setup =
            CheckSetup { nudge: Some(of_weights), runs_own_check: false, ..self.trial.setup };
        let outputs = self
            .nudge_the_file(of_weights)
            .and_then(|()| self.rerun.run(Stage::Later, writes, setup, kept.iter().copied()));
        match outputs {
            Ok(outputs) => Ok(Some(Nudged { outputs, before })),
            Err(failure) => failure.unless_interrupted().map(|_| None),
        }
    }

    /// One output as the reference gives it when it computes in f32. `None` where it cannot.
    pub fn widened(&mut self, id: BufferId) -> Result<Option<Stored>> {
        let is_a_function =
            self.reference.program().is_ok_and(|(_, own)| matches!(own.body, Body::Function(_)));
        if !is_a_function || self.nudged_in.is_none_or(|own| own.size() != 2) {
            return Ok(None);
        }
        let setup = CheckSetup { is_widened: true, runs_own_check: false, ..self.trial.setup };
        match self.rerun.run(Stage::Later, self.writes.clone(), setup, [id].into_iter()) {
            Ok(mut outputs) => Ok(outputs.remove(&id)),
            Err(failure) => failure.unless_interrupted().map(|_| None),
        }
    }

    /// Where a graph has no float input, its weights are nudged in a copy of its file.
    fn nudge_the_file(&mut self, nudge: Nudge) -> Attempt {
        let graph =
            self.reference.configuration().graph.as_ref().filter(|_| self.floats.is_empty());
        let (Some(_), Ok((_, mut program))) = (graph, self.reference.program()) else {
            return Ok(());
        };
        let change = |element: ElementType, bytes: &mut [u8]| {
            let is_whole =
                Elements { element, shape: &[], bytes }.values().all(|value| value.fract() == 0.0);
            if !is_whole {
                Change::Nudge(nudge).apply(element, 0, bytes);
            }
        };
        let _copy = use_copies(&mut program, self.host, |path, folder| {
            kernmark_model::write_changed(path, folder, change)
        })?;
        self.rerun.load(program)
    }

    /// Measures the spreads of these outputs.
    pub fn measure(&mut self, ids: &[BufferId]) -> Result<Spreads> {
        let shared = &self.host.shared;
        let moves_of = |id: &BufferId| {
            let stored = &self.trial.answers[id].stored;
            (
                *id,
                Moves {
                    own: vec![0.0; stored.byte_len() / stored.element.size()],
                    ..Moves::default()
                },
            )
        };
        let mut outputs: BTreeMap<_, _> = ids.iter().map(moves_of).collect();
        let is_finer = |id: &BufferId| {
            let element = self.trial.answers[id].stored.element;
            element.is_float()
                && element.size() > 2
                && self.nudged_in.is_some_and(|own| own.size() == 2)
        };
        let needs_pairs =
            ids.iter().any(is_finer) && self.reference.configuration().graph.is_none();

        let is_repeatable = self.is_repeatable(ids)?;
        let nudges = if is_repeatable && self.nudged_in.is_some() { NUDGES } else { 0 };
        for number in 0..nudges {
            let _scope = shared.scope()?;
            let Some(one_way) = self.run(number, 1, ids)? else { continue };
            let other_way = if needs_pairs { self.run(number, -1, ids)? } else { None };
            for (id, moves) in &mut outputs {
                one_way.with_moves(*id, self.trial, self.reference, shared, |moved| {
                    moves.add(moved);
                    let Some(other_way) = &other_way else { return Ok(()) };
                    other_way.with_moves(*id, self.trial, self.reference, shared, |back| {
                        let halves =
                            (0..moves.own.len()).map(|index| (moved(index) + back(index)) / 2.0);
                        moves.uncancelled +=
                            halves.filter(|own| own.is_finite()).map(|own| own * own).sum::<f64>();
                        Ok(())
                    })
                })?;
            }
        }
        outputs.values_mut().for_each(Moves::finish);
        Ok(Spreads { nudged_in: self.nudged_in, is_repeatable, outputs })
    }

    /// A reference with a state that nothing restores would seem to move a long way under any nudge.
    fn is_repeatable(&mut self, ids: &[BufferId]) -> Result<bool> {
        let (shared, case) = (&self.host.shared, &self.reference.case);
        if case.policy.has_fixed_answers {
            return Ok(true);
        }
        let _scope = shared.scope()?;
        let setup = CheckSetup { runs_own_check: false, ..self.trial.setup };
        let again =
            match self.rerun.run(Stage::Later, self.writes.clone(), setup, ids.iter().copied()) {
                Ok(again) => again,
                Err(failure) => return failure.unless_interrupted().map(|_| true),
            };
        for (id, stored) in &again {
            let answer = &self.trial.answers[id];
            let (got, want) = (shared.map(stored)?, shared.map(&answer.stored)?);
            let (got, want) = (got.elements(), want.elements());
            // Sums that are added in any order may cancel, or break a tie, another way in a few places.
            let bounds = answer.fixed_bounds(&case.rule(*id), want.element, self.trial.set);
            let pairs = got.bits().zip(want.bits()).filter(|_| got.bytes != want.bytes);
            let differing = pairs
                .filter(|(own, right)| !buffers::is_within(want.element, *own, *right, bounds));
            if got.count() != want.count()
                || got.bytes != want.bytes && differing.count() * 20 > want.count()
            {
                return Ok(false);
            }
        }
        Ok(true)
    }
}

impl Nudged {
    /// Lends how far each element of an output has moved, unless the output has another length. A
    /// state's move is that of its change.
    pub fn with_moves(
        &self,
        id: BufferId,
        trial: &Trial,
        reference: &Target,
        shared: &SharedMemory,
        take: impl FnOnce(&(dyn Fn(usize) -> f64 + Sync)) -> Result<()>,
    ) -> Result<()> {
        let (Some(stored), Some(answer)) = (self.outputs.get(&id), trial.answers.get(&id)) else {
            return Ok(());
        };
        let (got, want) = (shared.map(stored)?, shared.map(&answer.stored)?);
        let (got, want) = (got.elements(), want.elements());
        if got.count() != want.count() {
            return Ok(());
        }
        let buffer = &reference.case.buffers[id];
        let usual_before =
            answer.state.as_ref().map(|state| state.before.to_bytes(buffer, shared)).transpose()?;
        let befores = self.before.get(&id).zip(usual_before.as_ref());
        take(&|index| {
            let (own, right) = (got.value_at(index), want.value_at(index));
            let is_same = own == right || own.is_nan() && right.is_nan();
            let moved = if is_same { 0.0 } else { own - right }
                - befores.map_or(0.0, |both| nudge_of(both, want, index));
            if moved.is_nan() { f64::INFINITY } else { moved }
        })
    }
}

fn nudge_of((nudged, usual): (&Vec<u8>, &Vec<u8>), like: Elements<'_>, index: usize) -> f64 {
    let nudge = Elements { bytes: nudged, ..like }.value_at(index)
        - Elements { bytes: usual, ..like }.value_at(index);
    if nudge.is_finite() { nudge } else { 0.0 }
}

impl Moves {
    fn add(&mut self, moved: &(dyn Fn(usize) -> f64 + Sync)) {
        self.runs += 1;
        for_parts(self.own.chunks_mut(PART), |number, part| {
            for (index, root) in (number * PART..).zip(part) {
                *root = (f64::from(*root).powi(2) + moved(index).powi(2)).sqrt() as f32;
            }
        });
    }

    fn finish(&mut self) {
        let squares: f64 =
            self.own.iter().filter(|own| own.is_finite()).map(|own| f64::from(*own).powi(2)).sum();
        self.is_rounded_inside = self.uncancelled > LEAST_UNCANCELLED.powi(2) * squares;
        let root = (self.runs.max(1) as f32).sqrt();
        self.own.iter_mut().for_each(|own| *own /= root);
    }
}

fn coarsest(elements: impl IntoIterator<Item = ElementType>) -> Option<ElementType> {
    elements.into_iter().filter(|own| own.is_float()).min_by_key(|own| own.fraction_bits())
}
