//! Finds the tolerance of one output, and holds it to that.

use std::collections::BTreeMap;

use kernmark_core::contents::Bounds;
use kernmark_core::{BufferId, ElementType, Result};
use kernmark_workload::{OutputRule, usual_rtol};
use xxhash_rust::xxh3::xxh3_128;

use super::{Judge, MOST_OFF};
use crate::buffers::{Elements, Nearness};
use crate::record::{Attempt, Failure, Findings, Guess};
use crate::shared::Stored;
use crate::verify::answer::{Answer, precision_of};
use crate::verify::comparison::{Comparison, Outlier, Pair};
use crate::verify::tolerance::{Measured, Tolerance};
use crate::verify::trivial;
use crate::worker::Writes;

/// Nudging goes on for outliers that are no more than this share of an output, or this many.
const FEW_OUTLIERS: (f64, usize) = (0.05, 16);

/// It ends after so many nudges that explain none, or so many in all.
const FRUITLESS_NUDGES: usize = 20;
const MOST_NUDGES: u64 = 120;

/// A move explains an error of up to so many times its size.
const REACH: f64 = 3.0;

/// Under a larger nudge, a move is a jump if it is so many times what that nudge's size explains.
const JUMP: f64 = 6.0;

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

impl Judge<'_> {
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
}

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
        let mut test_the_check = |pair: Pair<'_>, tolerance: &Tolerance<'_>| {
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
        let Some(digest) = digest.filter(|_| !is_known) else {
            return Ok(test_the_check(pair, &plain)?);
        };
        let roughly = pair.compare(&plain);
        if roughly.count <= spare || self.is_right_as_a_whole(&pair, &rule)? {
            test_the_check(pair, &plain)?;
        } else {
            self.with_tolerance(&pair, &rule, &roughly, spare, |tolerance, doubt| {
                let mut hold = |pair: Pair<'_>| {
                    self.hold(&pair, tolerance, spare, findings)?;
                    Ok(test_the_check(pair, tolerance)?)
                };
                match hold(pair) {
                    Err(wrong @ Failure::Wrong(_)) if tolerance.measured().is_some() => {
                        self.against_widened(pair, hold)?.then_some(()).ok_or(wrong)
                    }
                    outcome => outcome.map_err(|failure| failure.and(doubt)),
                }
            })?;
        }
        self.answer.accepted.borrow_mut().insert(digest);
        Ok(())
    }

    /// A reference in 16 bits may itself be further off than nudges show, where its roundings all go
    /// one way. Returns whether the output holds against the answer that it gives in f32.
    fn against_widened(
        &self,
        pair: Pair<'_>,
        hold: impl FnOnce(Pair<'_>) -> Attempt,
    ) -> Attempt<bool> {
        let Judge { host, trial, .. } = *self.judge;
        let _scope = host.shared.scope()?;
        let Some(stored) = self.judge.widened(self.id)? else { return Ok(false) };
        let want = host.shared.map(&stored)?;
        let poisons = [pair.poisons[0], trial.set.poison(stored.element)];
        match hold(Pair { want: want.elements(), poisons, ..pair }) {
            Err(Failure::Wrong(_)) => Ok(false),
            outcome => outcome.map(|()| true),
        }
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
        let measured = match trial.is_outside_range {
            true => measured.outside_the_range(),
            false if self.name().ends_with(".grad") => measured.of_a_gradient(),
            false => measured,
        };
        hold(&Tolerance::Measured(measured), "")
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
            common = measured
                .on_average
                .and_then(|most| Some((comparison.common_error(pair.want.count(), most)?, most)));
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
        let everywhere = common.map(|(typical, most)| {
            format!("the elements of `{name}` are {typical:.1} spreads off on average, where rounding explains {most}; they are off all over")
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
