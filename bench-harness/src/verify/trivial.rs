//! Tests the check: would an answer that takes no work have passed it?

use kernmark_core::codes::Code;
use kernmark_core::{Buffer, BufferId, Result, Role, Warning};
use kernmark_workload::Case;

use super::comparison::Pair;
use super::tolerance::Tolerance;
use crate::buffers::Elements;
use crate::record::{Findings, Guess};
use crate::shared::SharedMemory;
use crate::worker::{Contents, Writes};

/// The inputs of an output's length that are tried as its copy.
const MOST_COPIES: usize = 8;

/// Most guesses fail within so many elements, so the rest of an input is seldom made.
const FIRST_PART: usize = 256;
const LATER_PARTS: usize = 1 << 18;

/// All that is tried for one output, given its first answer.
pub fn guesses(case: &Case, id: BufferId, answer: Elements<'_>) -> Vec<Guess> {
    let mut all = vec![Guess::Constant(0.0)];
    // Where the inputs never vary, a lone number is no less an answer for being one constant.
    if answer.count() > 1 || case.has_random_input() {
        let step = (answer.count() / FIRST_PART) | 1;
        let some = (0..answer.count()).step_by(step).map(|index| answer.value_at(index));
        let finite = some.filter(|value| value.is_finite());
        let (least, most) = (finite.clone().reduce(f64::min), finite.reduce(f64::max));
        let middle = least.zip(most).map(|(least, most)| least / 2.0 + most / 2.0);
        all.extend(middle.filter(|middle| *middle != 0.0).map(Guess::Constant));
    }
    let is_alike = |input: &BufferId| {
        let buffer = &case.buffers[*input];
        buffer.is_input() && buffer.byte_len() / buffer.element.size() == answer.count()
    };
    let others =
        (0..case.buffers.len()).filter(|input| *input != id).filter(is_alike).take(MOST_COPIES);
    let inputs = Some(id).filter(is_alike).into_iter().chain(others);
    all.extend(inputs.map(|input| Guess::Copy { input, is_exact: true }));
    all
}

/// One output's answer on one trial, with what it is held to.
pub struct Test<'a> {
    pub case: &'a Case,
    pub shared: &'a SharedMemory,
    pub writes: &'a Writes,
    pub pair: Pair<'a>,
    pub tolerance: &'a Tolerance<'a>,
    /// The elements that may be outside the tolerance.
    pub spare: usize,
}

impl Test<'_> {
    /// Keeps the guesses that it would pass.
    pub fn narrow(&self, guesses: &mut Vec<Guess>) -> Result<()> {
        let mut left = Vec::new();
        for guess in guesses.iter() {
            left.extend(match *guess {
                Guess::Constant(value) => self.passes(|_| Ok(value))?.map(|_| *guess),
                Guess::Copy { input, is_exact } => {
                    let passed = self.passes_copy(input)?;
                    passed.map(|is_exact_here| Guess::Copy {
                        input,
                        is_exact: is_exact && is_exact_here,
                    })
                }
            });
        }
        *guesses = left;
        Ok(())
    }

    fn passes_copy(&self, input: BufferId) -> Result<Option<bool>> {
        let buffer = &self.case.buffers[input];
        let contents =
            self.writes.iter().find(|(id, _)| *id == input).map(|(_, contents)| contents);
        let is_alike = buffer.byte_len() / buffer.element.size() == self.pair.want.count();
        let Some(contents) = contents.filter(|own| own.drawn_seed().is_none() && is_alike) else {
            return Ok(None);
        };
        let mut part = Part { buffer, contents, first: 0, bytes: Vec::new() };
        self.passes(|index| part.value_at(index, self.shared))
    }

    /// `None` if these values would fail, and else whether they are the answer's own.
    fn passes(&self, mut value_at: impl FnMut(usize) -> Result<f64>) -> Result<Option<bool>> {
        let (mut outside, mut is_exact) = (0, true);
        for index in 0..self.pair.want.count() {
            let (guessed, want) = (value_at(index)?, self.pair.want.value_at(index));
            // An element that is no number in the answer proves nothing.
            if guessed == want || want.is_nan() || !(self.pair.counts)(index) {
                continue;
            }
            is_exact = false;
            let error = (guessed - want).abs();
            outside +=
                usize::from(!error.is_finite() || error > self.tolerance.allowed(index, want));
            if outside > self.spare {
                return Ok(None);
            }
        }
        Ok(Some(is_exact))
    }
}

/// The part of an input that was last made.
struct Part<'a> {
    buffer: &'a Buffer,
    contents: &'a Contents,
    first: usize,
    bytes: Vec<u8>,
}

impl Part<'_> {
    /// The indices must rise.
    fn value_at(&mut self, index: usize, shared: &SharedMemory) -> Result<f64> {
        let element = self.buffer.element;
        if (index - self.first) * element.size() >= self.bytes.len() {
            let most = if index == 0 { FIRST_PART } else { LATER_PARTS } * element.size();
            self.first = index;
            self.bytes.resize(most.min(self.buffer.byte_len() - index * element.size()), 0);
            self.contents.write(self.buffer, shared, index, &mut self.bytes)?;
        }
        Ok(Elements { element, shape: &[], bytes: &self.bytes }.value_at(index - self.first))
    }
}

/// The warnings about the trivial answers that all of a target's checks would have passed. Where
/// those checks prove nothing, the first is [`Code::TrivialAnswer`].
pub fn conclude(
    case: &Case,
    findings: &Findings,
    is_empty: impl Fn(BufferId) -> bool,
) -> Vec<Warning> {
    // Code that is asked for a copy is right to make one.
    let may_be_asked_to_copy = case.policy.is_trusted && !findings.differs_outside_range;
    // A count of calls is the same for all inputs, and proves nothing either way.
    let (mut trivial, mut counters, mut hides_a_change) = (Vec::new(), 0, false);
    for (id, guesses) in &findings.trivial {
        let name = &case.buffers[*id].name;
        let describe = |guess: &Guess| match *guess {
            _ if is_empty(*id) => Some((Code::EmptyOutput, format!("`{name}` has no elements"))),
            Guess::Constant(0.0) => {
                Some((Code::LooseTolerance, format!("all zeros would pass for `{name}`")))
            }
            Guess::Constant(value) => Some((
                Code::ConstantReference,
                format!("{} in every element would pass for `{name}`", value as f32),
            )),
            Guess::Copy { input, .. } if input == *id => {
                Some((Code::LooseTolerance, format!("leaving `{name}` as it was would pass")))
            }
            Guess::Copy { is_exact: true, .. } if may_be_asked_to_copy => None,
            Guess::Copy { input, .. } => Some((
                Code::LooseTolerance,
                format!("a copy of `{}` would pass for `{name}`", case.buffers[input].name),
            )),
        };
        hides_a_change |= case.buffers[*id].role == Role::InOut
            && guesses.contains(&Guess::Copy { input: *id, is_exact: false });
        let is_a_counter = !case.buffers[*id].element.is_float()
            && case.buffers[*id].role == Role::InOut
            && case.buffers[*id].shape.is_empty();
        counters += usize::from(is_a_counter);
        trivial.extend(guesses.iter().find_map(describe).filter(|_| !is_a_counter));
    }
    let has_other_proof = case.policy.own_check.is_some_and(|check| !check.accepts_zeros);
    let is_all = trivial.len() + counters == findings.trivial.len() && !has_other_proof;
    // With no input, one fixed answer is all that there is to make.
    let proves_nothing =
        case.inputs().count() > 0 && !trivial.is_empty() && (is_all || hides_a_change);

    let mut warnings = Vec::new();
    if case.policy.own_check.is_some_and(|check| check.accepts_zeros) {
        let message = "the check accepts an answer of all zeros, so passing it proves nothing; make it stricter";
        warnings.push(Warning::new(Code::TrivialAnswer, message));
    } else if proves_nothing {
        let all: Vec<_> = trivial.iter().take(3).map(|(_, what)| &**what).collect();
        let message = format!(
            "the check proves nothing, since {}; choose inputs and weights that give a richer answer, or a tighter tolerance",
            all.join(", and ")
        );
        warnings.push(Warning::new(Code::TrivialAnswer, message));
    }
    for (code, what) in trivial.into_iter().filter(|(code, _)| *code != Code::EmptyOutput) {
        if warnings.iter().all(|known| !known.is(code)) {
            warnings.push(Warning::new(
                code,
                format!("{what}, which proves little; vary the inputs, or lower the tolerance"),
            ));
        }
    }
    warnings
}
