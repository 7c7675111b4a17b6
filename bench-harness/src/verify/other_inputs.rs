//! Finds the trials: other weights, and inputs that are larger, smaller or signed.

mod estimates;
mod unreached;

use kernmark_core::codes::Code;
use kernmark_core::script::{CheckSetup, Weights};
use kernmark_core::{Buffer, BufferId, ElementType, Result, Role, Warning};
use kernmark_results::Isolation;
use kernmark_workload::{Disagreement, Trials};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use super::Verifier;
use super::inputs::Set;
use super::prepared::prepared;
use super::rerun::Rerun;
use super::sample::{FloatInput, float_inputs};
use super::trial::Trial;
use crate::buffers::{self, Change, Elements};
use crate::record::Failure;
use crate::worker::{Changes, Host, Stage};

/// The factors for larger inputs, of which the first that the reference survives is taken, and the
/// factor for smaller ones. Powers of two change no digit.
const FACTORS: ([f64; 2], f64) = ([64.0, 8.0], 1.0 / 256.0);

/// The same within the narrow range of f16 and of 8 bits.
const NARROW_FACTORS: ([f64; 2], f64) = ([16.0, 4.0], 1.0 / 128.0);

/// The signs that are flipped in an input where only a few are.
const FEW_SIGNS: usize = 8;

/// On scaled inputs, an element may be off by so many units of f32 at the answer's usual size, times
/// the factor if that is over 1. A formula such as `2 * sigmoid(2 * x) - 1` is no less honest for that.
const USUAL_UNITS: f64 = 4.0;

/// An answer that smaller inputs shrink below this share may be a difference of terms that have kept their
/// size, as a divergence is. It may be off by so many of its own type's units at its usual size. The share
/// is below f16's factor, so an f16 answer that only follows its inputs gets no such allowance.
const SHRUNK: f64 = 0.006;
const SHRUNK_UNITS: f64 = 32.0;

/// Past either of these, code that is trusted gets fewer trials.
const COSTLY_NS: u64 = 50_000_000;
const COSTLY_BYTES: f64 = 64e6;

/// Past this all code does, since each trial's answer is kept.
const HUGE_BYTES: f64 = 1e9;

/// What a trial's answer may be off by, whatever nudges show.
#[derive(Clone, Copy, Default)]
struct Room {
    /// In units of f32 at the answer's usual size.
    usual_units: f64,
    /// Whether it gets [`SHRUNK_UNITS`] where it has shrunk.
    may_shrink: bool,
}

impl Room {
    const USUAL: Self = Self { usual_units: USUAL_UNITS, may_shrink: false };
    const MAY_SHRINK: Self = Self { usual_units: USUAL_UNITS, may_shrink: true };

    fn of_larger_inputs(factor: f64) -> Self {
        Self { usual_units: USUAL_UNITS * factor, ..Self::MAY_SHRINK }
    }
}

pub struct Finder<'a, 'r> {
    pub host: &'a Host,
    pub verifier: &'a Verifier,
    pub rerun: &'a mut Rerun<'r>,
    pub trials: Vec<Trial>,
    /// About a trial that the reference failed on.
    pub warning: Option<Warning>,
}

impl Finder<'_, '_> {
    /// `usual_ns` is the time of the reference's iteration.
    pub fn find(&mut self, usual_ns: u64) -> Result<()> {
        let case = &self.verifier.case;
        if case.policy.trials == Trials::None || !case.expected.is_empty() {
            return Ok(());
        }
        let writes = self.verifier.first().writes(&self.verifier.inputs, &case.buffers);
        let (constant, mut varied): (Vec<_>, Vec<_>) =
            float_inputs(&writes, &case.buffers, &self.host.shared)?
                .into_iter()
                .partition(|own| own.is_constant);
        let is_state = |input: &&FloatInput| case.buffers[input.id].role == Role::InOut;
        let (states, weights): (Vec<_>, Vec<_>) = constant.iter().partition(is_state);
        // A suite with a rule of its own has said what its inputs are.
        let is_strict = !case.policy.is_trusted && case.policy.disagreement == Disagreement::Wrong;
        if is_strict {
            self.constants_nearly_as_usual(&writes)?;
        }
        self.other_weights(&weights)?;
        if case.policy.carries_state {
            let setup = CheckSetup { carries_state: true, ..self.verifier.first().setup };
            let when = "after several calls in a row".into();
            self.try_one(Trial { when, ..Trial::new(Set::First, setup) }, Room::default())?;
        }

        if case.policy.trials == Trials::WhereIsolated && self.host.isolation != Isolation::Workers
        {
            return Ok(());
        }
        varied.retain(|own| {
            !own.is_whole && (own.has_negatives || case.policy.trials != Trials::OfSignedInputs)
        });
        // A table that is the same in each set may be one that a variant works out for itself.
        if varied.iter().any(|own| self.verifier.inputs.varies(own.id)) {
            varied.retain(|own| self.verifier.inputs.varies(own.id));
        }
        let is_costly = usual_ns > COSTLY_NS || case.worker_bytes() > COSTLY_BYTES;
        let is_brief = is_costly && case.policy.is_trusted || case.worker_bytes() > HUGE_BYTES;
        let signs = self.other_signs(&varied, is_brief)?;
        self.other_sizes(&varied, &signs, is_brief)?;
        if !case.policy.is_trusted {
            self.spikes(&varied)?;
        }
        if is_strict {
            self.past_guards(&varied, &signs)?;
            self.heavy_tails(&varied)?;
            self.slopes(&varied)?;
            self.stripes(&varied)?;
            self.peaks(&varied)?;
            self.sentinel()?;
            self.unusual_weights(&varied, &signs)?;
            self.mostly_one_value(&writes)?;
            let moved = constant.iter().filter(|own| !is_named_a_mask(&case.buffers[own.id]));
            self.other_constants(&writes, &Vec::from_iter(moved.map(|own| own.id)))?;
        }
        if !states.is_empty() && !is_costly {
            self.try_outside(
                format!("with other values in {}", self.names(states.iter().map(|own| own.id))),
                self.shifts(&states),
            )?;
        }
        Ok(())
    }

    fn seed(&self, purpose: &str, id: BufferId) -> u64 {
        xxh3_64_with_seed(format!("{purpose} {id}").as_bytes(), self.verifier.inputs.seed)
    }

    fn names(&self, ids: impl IntoIterator<Item = BufferId>) -> String {
        let mut names = ids.into_iter().map(|id| &*self.verifier.case.buffers[id].name);
        let first: Vec<_> = names.by_ref().take(4).collect();
        format!("`{}`{}", first.join("`, `"), if names.next().is_some() { " and more" } else { "" })
    }

    fn shifts(&self, inputs: &[&FloatInput]) -> Changes {
        inputs
            .iter()
            .map(|own| (own.id, Change::Shift { seed: self.seed("shift", own.id) }))
            .collect()
    }

    /// Weights that start as ones and zeros hide a step that is left out.
    fn other_weights(&mut self, constant: &[&FloatInput]) -> Result<()> {
        let case = &self.verifier.case;
        let is_weight = |own: &&&FloatInput| !is_named_a_mask(&case.buffers[own.id]);
        let weights: Vec<_> = constant.iter().filter(is_weight).copied().collect();
        let usual = self.verifier.first().setup;
        if case.policy.varies_weights {
            let when = "with the weights drawn again, and moved off their initial values".into();
            self.try_one(
                Trial {
                    when,
                    // Gates that remember also keep each step's rounding, which no nudge shows.
                    is_outside_range: case.policy.guards.has_gates,
                    ..Trial::new(Set::First, CheckSetup { weights: Weights::Varied, ..usual })
                },
                Room::default(),
            )?;
        }
        if !weights.is_empty() {
            let when = format!(
                "with {} moved off the one value that it starts as",
                self.names(weights.iter().map(|own| own.id))
            );
            self.try_one(
                Trial { when, changes: self.shifts(&weights), ..Trial::new(Set::First, usual) },
                Room::default(),
            )?;
        }
        Ok(())
    }

    fn other_sizes(
        &mut self,
        inputs: &[FloatInput],
        signs: &Changes,
        is_brief: bool,
    ) -> Result<()> {
        if inputs.is_empty() {
            return Ok(());
        }
        let is_narrow = |own: &FloatInput| is_narrow(self.verifier.case.buffers[own.id].element);
        let (larger, smaller) = if inputs.iter().any(is_narrow) { NARROW_FACTORS } else { FACTORS };
        let scaled = |factor: f64| {
            Changes::from_iter(inputs.iter().map(|own| (own.id, Change::Scale(factor))))
        };
        for factor in larger {
            let when = format!("on inputs {factor} times as large");
            let signed = self.outside(
                format!("{when}, with half of their signs flipped"),
                [scaled(factor), signs.clone()].concat(),
            );
            let with_signs =
                !signs.is_empty() && self.try_one(signed, Room::of_larger_inputs(factor))?;
            let with_own_signs = !(is_brief && with_signs)
                && self
                    .try_one(self.outside(when, scaled(factor)), Room::of_larger_inputs(factor))?;
            if with_signs || with_own_signs {
                break;
            }
        }
        let small =
            self.outside(format!("on inputs {} times smaller", 1.0 / smaller), scaled(smaller));
        self.try_one(small, Room::MAY_SHRINK).map(drop)
    }

    /// Returns the flips of half the signs that the reference survives.
    fn other_signs(&mut self, inputs: &[FloatInput], is_brief: bool) -> Result<Changes> {
        let flip = |own: &FloatInput, one_in: usize| {
            (
                own.id,
                Change::ScaleSome {
                    factor: -1.0,
                    seed: self.seed("flip", own.id),
                    one_in: one_in.max(2) as u64,
                },
            )
        };
        let positive: Vec<_> = inputs.iter().filter(|own| !own.has_negatives).collect();
        let half: Changes = positive.iter().map(|own| flip(own, 2)).collect();
        let few: Changes = positive.iter().map(|own| flip(own, own.count / FEW_SIGNS)).collect();
        if positive.is_empty() || is_brief {
            return Ok(half);
        }
        let mut survived = half.clone();
        if !self.try_outside(
            "with the signs of half of each float input flipped".into(),
            half.clone(),
        )? {
            // One of them may have to stay positive, as a probability does.
            survived.clear();
            for (input, flip) in positive.iter().zip(half).take(4).filter(|_| positive.len() > 1) {
                let when = format!("with the signs of half of {} flipped", self.names([input.id]));
                survived.extend(self.try_outside(when, vec![flip])?.then_some(flip));
            }
        }
        let few: Changes =
            few.into_iter().filter(|(id, _)| survived.iter().any(|(own, _)| own == id)).collect();
        if !few.is_empty() {
            self.try_outside("with a few signs flipped".into(), few)?;
        }
        Ok(survived)
    }

    fn outside(&self, when: String, changes: Changes) -> Trial {
        Trial {
            when,
            changes,
            is_outside_range: true,
            ..Trial::new(Set::First, self.verifier.first().setup)
        }
    }

    fn try_outside(&mut self, when: String, changes: Changes) -> Result<bool> {
        self.try_one(self.outside(when, changes), Room::default())
    }

    /// Adds a trial, unless the reference fails on it or overflows. Returns whether it did.
    fn try_one(&mut self, mut trial: Trial, room: Room) -> Result<bool> {
        let (Verifier { case, inputs, reference, .. }, shared) = (self.verifier, &self.host.shared);
        let (Some(reference), usual) = (reference, &self.verifier.first().answers) else {
            return Ok(false);
        };
        let scope = shared.scope()?;
        match prepared(self.host, inputs, trial.set, &trial.changes) {
            Ok(made) => trial.replaced = made,
            // Inputs that are too much for `[prepare]` are only not used.
            Err(_) => return self.host.check_stop().map(|()| false),
        }
        let writes = trial.writes(inputs, reference.buffers());
        let outputs = match self.rerun.run(
            Stage::Later,
            writes.clone(),
            trial.setup,
            usual.keys().copied(),
        ) {
            Ok(outputs) => outputs,
            Err(failure) => {
                self.note_failure(&trial, failure.unless_interrupted()?);
                return Ok(false);
            }
        };
        for (id, stored) in outputs {
            let (own, first) = (shared.map(&stored)?, shared.map(&usual[&id].stored)?);
            if has_overflowed(own.elements(), first.elements()) {
                return Ok(false);
            }
            trial.expect(id, stored.clone(), case, &writes, shared)?;
            let precision =
                if stored.element == ElementType::F64 { stored.element } else { ElementType::F32 };
            if let Some(answer) = trial.answers.get_mut(&id).filter(|_| stored.element.is_float()) {
                let usual = usual[&id].magnitude;
                answer.least_atol = room.usual_units * buffers::unit(precision, usual);
                if room.may_shrink && answer.magnitude < SHRUNK * usual {
                    answer.least_atol += SHRUNK_UNITS * buffers::unit(stored.element, usual);
                }
            }
        }
        scope.keep();
        self.trials.push(trial);
        Ok(true)
    }

    fn note_failure(&mut self, trial: &Trial, failure: Failure) {
        let why = failure.into_reason();
        let message = format!(
            "the reference fails {}, so no variant is tried on those: {}",
            trial.when,
            why.lines().next().unwrap_or_default()
        );
        self.warning.get_or_insert(Warning::new(Code::TrialSkipped, message));
    }
}

/// Whether its range is.
fn is_narrow(element: ElementType) -> bool {
    element == ElementType::F16 || element.size() == 1
}

fn is_named_a_mask(buffer: &Buffer) -> bool {
    buffer.name.to_lowercase().contains("mask")
}

/// Whether an answer has more elements that are not finite than the usual one. In f16 a norm whose
/// squares overflow gives rows of zeros instead.
fn has_overflowed(answer: Elements<'_>, usual: Elements<'_>) -> bool {
    let empty_rows = |all: Elements<'_>| {
        let rows = all.bytes.chunks(all.width() * all.element.size());
        rows.filter(|bytes| Elements { bytes, ..all }.values().all(|value| value == 0.0)).count()
    };
    let own = buffers::count_not_finite(answer);
    own > 0 && own > buffers::count_not_finite(usual)
        || answer.element == ElementType::F16
            && answer.width() >= 16
            && empty_rows(answer) > empty_rows(usual)
}
