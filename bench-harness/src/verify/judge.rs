//! Judges an output that is not plainly right. Only then is the reference asked what rounding explains.

use std::collections::BTreeMap;
use std::rc::Rc;

use kernmark_core::codes::Code;
use kernmark_core::contents::Bounds;
use kernmark_core::{BufferId, ElementType, Result, Warning};
use kernmark_results::stats;
use kernmark_workload::{OutputRule, Shapes, usual_rtol};
use xxhash_rust::xxh3::xxh3_128;

use super::Verifier;
use super::answer::{Answer, precision_of};
use super::comparison::{Comparison, Outlier, Pair};
use super::spreads::{Nudger, Spreads};
use super::tolerance::{Measured, Tolerance};
use super::trial::Trial;
use super::trivial;
use crate::buffers::{self, Elements, Nearness};
use crate::record::{Attempt, Failure, Findings, Guess};
use crate::shared::Stored;
use crate::targets::Target;
use crate::worker::{Host, Writes};

/// Spreads of more elements than this are measured again, so that they take no memory meanwhile.
const MOST_KEPT_SPREADS: usize = 1 << 26;

/// Nudging goes on for outliers that are no more than this share of an output, or this many.
const FEW_OUTLIERS: (f64, usize) = (0.05, 16);

/// It ends after so many nudges that explain none, or so many in all.
const FRUITLESS_NUDGES: usize = 20;
const MOST_NUDGES: u64 = 120;

/// A move explains an error of up to so many times its size.
const REACH: f64 = 3.0;

/// Under a larger nudge, a move is a jump if it is so many times what that nudge's size explains.
const JUMP: f64 = 6.0;

/// A graph in a coarse type may be off, as a whole, by so many times what nudges move it.
const WHOLE_SPREADS: f64 = 8.0;

/// An answer that is under so many times what nudges move it is only noise.
const NOISE: f64 = 8.0;

/// No model that is further off is the same model.
pub const MOST_OFF: f64 = 0.5;

/// One target's outputs on one trial.
#[derive(Clone, Copy)]
pub struct Judge<'a> {
    pub host: &'a Host,
    pub verifier: &'a Verifier,
    pub target: &'a Target,
    /// The coarsest type that its engine says it computes in.
    pub precision: Option<ElementType>,
    pub trial: &'a Trial,
    /// Whether what the reference leaves unwritten may hold an earlier call's values.
    pub skips_unwritten: bool,
    /// Whether the trivial answers are tried too.
    pub tests_the_check: bool,
}

impl<'a> Judge<'a> {
    /// `None` stands for an output that was plainly right.
    pub fn outputs(
        &self,
        outputs: &[(BufferId, Option<Stored>)],
        findings: &mut Findings,
    ) -> Attempt {
        let writes = self.trial.writes(&self.verifier.inputs, &self.verifier.case.buffers);
        // A trial that the target fails must not count against a trivial answer.
        let mut trivial = findings.trivial.clone();
        for (id, stored) in outputs {
            let Some(answer) = self.trial.answers.get(id) else { continue };
            let output = Output { judge: self, id: *id, answer, writes: &writes };
            output.judge(stored.as_ref(), &mut trivial, findings)?;
        }
        findings.trivial = trivial;
        Ok(())
    }

    fn nudger(&self, reference: &'a Target) -> Result<Nudger<'_>> {
        Nudger::new(self.host, reference, self.trial, &self.verifier.inputs)
    }

    /// They are measured once for a trial. `None` where there is no reference to ask.
    fn spreads(&self) -> Result<Option<Rc<Spreads>>> {
        let (Some(reference), Some(first)) =
            (&self.verifier.reference, self.trial.answers.values().next())
        else {
            return Ok(None);
        };
        if let Some(known) = self.verifier.spreads.borrow().get(&first.stored.key) {
            return Ok(Some(Rc::clone(known)));
        }
        self.host.progress.begin_phase("measuring what rounding explains");
        let measured = self.trial.answers.iter().filter(|(_, answer)| !answer.is_given);
        let ids: Vec<_> = measured.map(|(id, _)| *id).collect();
        let spreads = Rc::new(self.nudger(reference)?.measure(&ids)?);
        let mut kept = self.verifier.spreads.borrow_mut();
        let elements =
            |own: &Rc<Spreads>| own.outputs.values().map(|moves| moves.own.len()).sum::<usize>();
        if kept.values().map(elements).sum::<usize>() > MOST_KEPT_SPREADS {
            kept.clear();
        }
        kept.insert(first.stored.key, Rc::clone(&spreads));
        Ok(Some(spreads))
    }

    /// Whether the reference gives the same answer again.
    pub fn is_repeatable(&self) -> Result<bool> {
        Ok(self.spreads()?.is_none_or(|own| own.is_repeatable))
    }

    /// Whether rounding moves an output by about its own size, as it does a sum that cancels to zero.
    pub fn is_noise(&self, id: BufferId) -> Result<bool> {
        let is_float = |answer: &&Answer| answer.stored.element.is_float();
        let Some(answer) = self.trial.answers.get(&id).filter(is_float) else { return Ok(false) };
        let spreads = self.spreads()?;
        let moves = spreads.as_ref().and_then(|own| own.outputs.get(&id));
        let moves: Vec<_> =
            moves.iter().flat_map(|own| &own.own).map(|own| f64::from(*own)).collect();
        Ok(!moves.is_empty() && NOISE * stats::median(&moves) > answer.magnitude)
    }

    /// Says of each element of an output whether it is looked at, and is no padding.
    pub fn real_positions(
        &self,
        id: BufferId,
        want: Elements<'_>,
    ) -> Result<impl Fn(usize) -> bool + Sync + use<>> {
        let Verifier { case, inputs, .. } = self.verifier;
        let mask = inputs.mask_for(case, &case.buffers[id].name, want.shape);
        let mapped = mask.as_ref().map(|own| self.host.shared.map(own)).transpose()?;
        let is_real: Vec<_> = mapped
            .iter()
            .flat_map(|own| own.elements().values())
            .map(|value| value != 0.0)
            .collect();
        let of_a_position = (want.count() / is_real.len().max(1)).max(1);
        Ok(move |index: usize| {
            is_real.is_empty() || is_real.get(index / of_a_position) != Some(&false)
        })
    }

    /// Why an output cannot be compared element by element, if it cannot. A file may be flat where its
    /// buffer is not, and engines differ in the shape of a lone number.
    pub fn other_shape(
        &self,
        id: BufferId,
        got: Elements<'_>,
        want: Elements<'_>,
    ) -> Option<String> {
        let (case, name) = (&self.verifier.case, &self.target.buffers()[id].name);
        let must_match = match case.policy.shapes {
            Shapes::Declared => false,
            Shapes::Inferred => got.count() > 1,
            Shapes::Returned => true,
        };
        (got.count() != want.count() || must_match && got.shape != want.shape)
            .then(|| format!("`{name}` has the shape {:?}, expected {:?}", got.shape, want.shape))
    }

    /// A score that lies on a threshold may be selected by one engine and not by another.
    pub fn allow_other_shape(&self, id: BufferId, why: String, findings: &mut Findings) -> Attempt {
        let Some(operator) = self.verifier.case.rule(id).shaped_by else {
            return Err(Failure::Wrong(why));
        };
        let message = format!(
            "{why}, and is not verified, since {operator} makes its shape depend on the data; real inputs may agree"
        );
        findings.warn_once(Warning::new(Code::ShapeByData, message));
        Ok(())
    }

    /// The type of the reference's graph, where that is so coarse that one rounding spreads through it.
    pub fn coarse_graph(&self) -> Option<ElementType> {
        self.verifier.case.configurations[self.verifier.case.reference.unwrap_or(0)]
            .graph
            .as_ref()?
            .precision
    }

    /// How far off an output of such a graph gets by rounding, as a share of its length. `near` is an
    /// output that is to be held to it: the reference is asked only if that is further off than is known to be right.
    pub fn whole_bound(&self, id: BufferId, want: Elements<'_>, near: &Nearness) -> Result<f64> {
        let precision =
            self.coarse_graph().filter(|own| own.is_float()).unwrap_or(ElementType::F16);
        let least = WHOLE_SPREADS * buffers::unit(precision, 1.0);
        let known = self.verifier.whole_bounds.borrow().get(&id).copied().unwrap_or(least);
        if near.relative_error() <= known {
            return Ok(known);
        }
        let spreads = self.spreads()?;
        let Some(moves) = spreads.as_ref().and_then(|own| own.outputs.get(&id)) else {
            return Ok(known);
        };
        let counts = self.real_positions(id, want)?;
        let length = |sizes: &mut dyn Iterator<Item = f64>| {
            let real = sizes.enumerate().filter(|(index, size)| counts(*index) && size.is_finite());
            real.map(|(_, size)| size * size).sum::<f64>().sqrt()
        };
        let moved =
            length(&mut moves.own.iter().copied().map(f64::from)) / length(&mut want.values());
        let bound = known.max(WHOLE_SPREADS * moved).min(MOST_OFF);
        self.verifier.whole_bounds.borrow_mut().insert(id, bound);
        Ok(bound)
    }
}

/// The most that a model may be off where a coarse type cannot be nudged: that of an engine, or of a
/// graph whose answer comes from a file. It is then only approximate.
fn most_off_in(precision: ElementType) -> Option<f64> {
    match precision {
        ElementType::F16 => Some(0.03),
        ElementType::Bf16 => Some(0.12),
        ElementType::I8 | ElementType::U8 => Some(MOST_OFF),
        _ => None,
    }
}

/// One of them.
struct Output<'a> {
    judge: &'a Judge<'a>,
    id: BufferId,
    answer: &'a Answer,
    writes: &'a Writes,
}

type Guesses = BTreeMap<BufferId, Vec<Guess>>;

impl Output<'_> {
    fn name(&self) -> &str {
        &self.judge.verifier.case.buffers[self.id].name
    }

    fn judge(
        &self,
        stored: Option<&Stored>,
        trivial: &mut Guesses,
        findings: &mut Findings,
    ) -> Attempt {
        let Judge { host, verifier, trial, .. } = *self.judge;
        let is_tested =
            self.judge.tests_the_check && trivial.get(&self.id).is_none_or(|own| !own.is_empty());
        if stored.is_none() && !is_tested {
            return Ok(());
        }
        let want = host.shared.map(&self.answer.stored)?;
        let got = host.shared.map(stored.unwrap_or(&self.answer.stored))?;
        let (got, want) = (got.elements(), want.elements());
        if let Some(why) = self.judge.other_shape(self.id, got, want) {
            return self.judge.allow_other_shape(self.id, why, findings);
        }
        self.check_type(got, want)?;

        let rule = verifier.case.rule_for(self.id, got.element);
        let counts = self.judge.real_positions(self.id, want)?;
        let poisons = [got.element, want.element].map(|element| trial.set.poison(element));
        let pair = Pair {
            got,
            want,
            poisons,
            skips_unwritten: self.judge.skips_unwritten,
            counts: &counts,
        };
        let spare = (rule.tolerance.mismatch.unwrap_or(0.0) * want.count() as f64) as usize;
        let mut test_the_check = |tolerance: &Tolerance<'_>| {
            let test = trivial::Test {
                case: &verifier.case,
                shared: &host.shared,
                writes: self.writes,
                pair,
                tolerance,
                spare,
            };
            let guesses = || trivial::guesses(&verifier.case, self.id, want);
            if is_tested {
                test.narrow(trivial.entry(self.id).or_insert_with(guesses))
            } else {
                Ok(())
            }
        };

        let plain = Tolerance::Fixed(self.answer.plain_bounds(&rule, got.element, trial.set));
        let digest = stored.map(|_| xxh3_128(got.bytes) ^ u128::from(pair.skips_unwritten));
        let is_known =
            digest.is_some_and(|own| self.answer.accepted.borrow().contains(&own)) && !is_tested;
        let Some(digest) = digest.filter(|_| !is_known) else { return Ok(test_the_check(&plain)?) };
        let roughly = pair.compare(&plain);
        if roughly.count <= spare || self.is_right_as_a_whole(&pair, &rule)? {
            test_the_check(&plain)?;
        } else {
            self.with_tolerance(&pair, &rule, &roughly, spare, |tolerance, doubt| {
                self.hold(&pair, tolerance, spare, findings)
                    .map_err(|failure| failure.and(doubt))?;
                Ok(test_the_check(tolerance)?)
            })?;
        }
        self.answer.accepted.borrow_mut().insert(digest);
        Ok(())
    }

    /// A session that is trusted has checked the types itself, and knows Python's own numbers.
    fn check_type(&self, got: Elements<'_>, want: Elements<'_>) -> Attempt {
        let case = &self.judge.verifier.case;
        // A Python float has the precision of the arrays that it came from.
        let least = case.rule(self.id).precision.unwrap_or(want.element);
        let is_as_fine = got.element.is_float() == least.is_float()
            && got.element.fraction_bits() >= least.fraction_bits();
        let is_lone = want.shape.is_empty() && want.element.size() == 8;
        if got.element == want.element || case.policy.is_trusted || is_lone && is_as_fine {
            return Ok(());
        }
        Err(Failure::Wrong(format!(
            "`{}` is {}, expected {}",
            self.name(),
            got.element,
            want.element
        )))
    }

    /// A model in a coarse type is judged by the length of its error. Other code is never right so.
    fn is_right_as_a_whole(&self, pair: &Pair<'_>, rule: &OutputRule) -> Attempt<bool> {
        if !self.judge.verifier.case.policy.reports_accuracy {
            return Ok(false);
        }
        let near = Nearness::of(pair.got, pair.want, pair.counts);
        if let Some(difference) = near.non_finite_difference(self.name()) {
            return Err(Failure::Wrong(difference + "; --diverge finds the node where they begin"));
        }
        let (of_graph, of_engine) = (self.judge.coarse_graph(), self.judge.precision);
        let unmeasured = [
            of_engine.filter(|_| of_engine != of_graph),
            of_graph.filter(|_| self.answer.is_given),
        ];
        let most = unmeasured.into_iter().flatten().filter_map(most_off_in).reduce(f64::max);
        if rule.tolerance.is_given() || most.is_none() && of_graph.is_none() {
            return Ok(false);
        }
        if most.is_some_and(|most| near.share_off() <= most) {
            return Ok(true);
        }
        let measured =
            of_graph.map(|_| self.judge.whole_bound(self.id, pair.want, &near)).transpose()?;
        let bound = measured.unwrap_or(0.0).max(most.unwrap_or(0.0));
        if near.relative_error() <= bound || !pair.want.element.is_float() {
            // Integers that are classes may still be explained one by one.
            return Ok(near.relative_error() <= bound);
        }
        Err(Failure::Wrong(format!(
            "`{}` is off by {:.1}%, and its precision explains {:.1}%; the largest error is {:.2e}, and --rtol and --atol can set another bound",
            self.name(),
            100.0 * near.relative_error(),
            100.0 * bound,
            near.max_error
        )))
    }

    /// Lends the tolerance that decides, with what casts doubt on a failure.
    fn with_tolerance(
        &self,
        pair: &Pair<'_>,
        rule: &OutputRule,
        roughly: &Comparison,
        spare: usize,
        hold: impl FnOnce(&Tolerance<'_>, &str) -> Attempt,
    ) -> Attempt {
        let Judge { host, verifier, trial, .. } = *self.judge;
        let fixed = self.answer.fixed_bounds(rule, pair.got.element, trial.set);
        let is_no_number = |own: &&Outlier| pair.got.value_at(own.index).is_nan();
        let is_hopeless = roughly.outliers.iter().filter(is_no_number).count() > spare;
        let is_measured = !rule.tolerance.is_given() && !self.answer.is_given && !is_hopeless;
        let spreads = if is_measured { self.judge.spreads()? } else { None };
        let Some((spreads, moves)) =
            spreads.as_ref().and_then(|own| Some((own, own.outputs.get(&self.id)?)))
        else {
            return hold(&Tolerance::Fixed(fixed), "");
        };
        if !spreads.is_repeatable {
            let doubt = "; the reference itself gives another answer to the same inputs, so it keeps a state \
                         outside its arguments and modules, or draws from a generator of its own";
            return hold(&Tolerance::Fixed(fixed), doubt);
        }

        let (buffer, state) = (&verifier.case.buffers[self.id], self.answer.state.as_ref());
        let before = state.map(|state| state.before.to_bytes(buffer, &host.shared)).transpose()?;
        let before = before.as_ref().map(|bytes| Elements { bytes, ..pair.want });
        let precision = precision_of(rule, pair.got.element);
        let floor = match state {
            _ if precision.size() <= 2 && rule.usual_rtol.is_none() => {
                // Sums in f32 that cancel may leave a trace where the reference has an exact zero, which no
                // nudge moves. So 16 bits are never held tighter than 32 would be.
                let size = state.map_or(self.answer.magnitude, |state| state.change);
                let is_narrow = precision.is_float() && precision.size() == 2;
                let as_f32 = if is_narrow { usual_rtol(ElementType::F32) * size } else { 0.0 };
                Bounds { rtol: 0.0, atol: self.answer.least_atol.max(as_f32), ..fixed }
            }
            Some(state) => {
                Bounds { atol: self.answer.least_atol.max(fixed.rtol * state.change), ..fixed }
            }
            None => fixed,
        };
        let measured = Measured::new(moves, spreads.nudged_in, pair.want, precision, floor, before);
        hold(
            &Tolerance::Measured(if trial.is_outside_range {
                measured.widened()
            } else {
                measured
            }),
            "",
        )
    }

    fn hold(
        &self,
        pair: &Pair<'_>,
        tolerance: &Tolerance<'_>,
        spare: usize,
        findings: &mut Findings,
    ) -> Attempt {
        let (mut comparison, name) = (pair.compare(tolerance), self.name());
        let mut common = None;
        if let Some(measured) = tolerance.measured() {
            self.nudge_on(pair, measured, &mut comparison, spare)?;
            comparison.forgive_kinks(pair.want, measured);
            common = comparison.common_error(pair.want.count()).filter(|_| measured.is_narrow());
            if self.judge.trial.when.is_empty() {
                let worst =
                    comparison.outlier_spreads(pair, tolerance).unwrap_or(comparison.worst_spreads);
                findings.spreads = Some(findings.spreads.unwrap_or(0.0).max(worst));
                if findings.nearness.iter().all(|(known, _)| known != name) {
                    findings
                        .nearness
                        .push((name.into(), Nearness::of(pair.got, pair.want, pair.counts)));
                }
            }
        }
        let remedies = &self.judge.verifier.case.policy.remedies;
        let outliers = (comparison.count > spare)
            .then(|| comparison.describe(name, pair, tolerance, remedies))
            .flatten();
        let everywhere = common.map(|typical| {
            format!("the elements of `{name}` are {typical:.1} spreads off on average, where rounding explains 2; they are off all over")
        });
        outliers.or(everywhere).map_or(Ok(()), |why| Err(Failure::Wrong(why)))
    }

    /// A few outliers may be ties or edges that the first nudges missed. It nudges on, and further,
    /// while they keep turning out to be so.
    fn nudge_on(
        &self,
        pair: &Pair<'_>,
        measured: &Measured<'_>,
        comparison: &mut Comparison,
        spare: usize,
    ) -> Result<()> {
        let Judge { host, verifier, trial, .. } = *self.judge;
        let forgive = |comparison: &mut Comparison| {
            let unstable = self.answer.unstable.borrow();
            comparison.forgive(pair.want, |own| {
                unstable.get(&own.index).is_some_and(|moved| own.error <= REACH * moved)
                    && !pair.got.value_at(own.index).is_nan()
            });
        };
        forgive(comparison);
        let most = FEW_OUTLIERS
            .1
            .max((FEW_OUTLIERS.0 * pair.want.count() as f64) as usize)
            .max(pair.want.width());
        let are_few =
            comparison.is_listed() && comparison.count > spare && comparison.count <= spare + most;
        let Some(reference) = verifier.reference.as_ref().filter(|_| are_few) else {
            return Ok(());
        };
        let mut nudger = self.judge.nudger(reference)?;
        let is_a_handful = comparison.count <= spare + FEW_OUTLIERS.1.max(2 * pair.want.width());
        let sizes: &[i64] = match nudger.nudged_in {
            None => return Ok(()),
            Some(_) if self.judge.coarse_graph().is_some() => &[1, 4, 16],
            // Two values that round to one tie may lie a whole unit apart, and a sum of nudges is less.
            Some(element) if element.size() <= 2 && is_a_handful => &[1, 2, 4, 6],
            Some(element) if element.size() <= 2 => &[1, 1, 2],
            Some(_) => &[4, 16, 64],
        };

        let mut fruitless = 0;
        for (number, units) in (100..100 + MOST_NUDGES).zip(sizes.iter().copied().cycle()) {
            if comparison.count <= spare || fruitless == FRUITLESS_NUDGES {
                break;
            }
            let (_scope, left) = (host.shared.scope()?, comparison.count);
            if let Some(nudged) = nudger.run(number, units, &[self.id])? {
                nudged.with_moves(self.id, trial, reference, &host.shared, |moved| {
                    for &Outlier { index, .. } in &comparison.outliers {
                        let smooth = measured.smooth_move(index, pair.want.value_at(index));
                        let least = if units == 1 && !measured.is_scaled() {
                            0.0
                        } else {
                            JUMP * units as f64 * smooth
                        };
                        if moved(index).abs() > least {
                            let mut unstable = self.answer.unstable.borrow_mut();
                            let reach = unstable.entry(index).or_default();
                            *reach = reach.max(moved(index).abs());
                        }
                    }
                    Ok(())
                })?;
            }
            forgive(comparison);
            fruitless = if comparison.count < left { 0 } else { fruitless + 1 };
        }
        Ok(())
    }
}
