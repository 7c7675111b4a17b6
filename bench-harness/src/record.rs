//! All that is learnt of one target, on its way to a row.

use std::collections::BTreeMap;

use kernmark_core::codes::Code;
use kernmark_core::{BufferId, Error, ErrorKind, Examined, Result, Warning};
use kernmark_results::judge::{Profile, Timing, add_time};
use kernmark_results::{Generation, StopRule, TargetResult};

use crate::buffers::Nearness;
use crate::targets::Target;
use crate::worker::{Prepared, Usage};

/// Why a target has no time.
#[derive(Clone, Debug)]
pub enum Failure {
    Wrong(String),
    /// Through no fault of its own.
    Skipped(String),
    Error(Error),
}

/// The outcome of doing something with one target.
pub type Attempt<T = ()> = std::result::Result<T, Failure>;

impl From<Error> for Failure {
    fn from(error: Error) -> Self {
        Self::Error(error)
    }
}

impl Failure {
    /// Passes on an interruption, which ends the run and is no target's failure.
    pub fn unless_interrupted(self) -> Result<Self> {
        match self {
            Self::Error(error) if error.kind() == ErrorKind::Interrupted => Err(error),
            failure => Ok(failure),
        }
    }

    /// What it comes to for a target, whose backend's refusal may only leave it to another. A problem
    /// or a candidate may need a device that is not here.
    pub fn of(self, target: &Target) -> Self {
        match self {
            Self::Error(error) if target.may_refuse && error.kind() != ErrorKind::Interrupted => {
                Self::Skipped(format!("only another engine can run it; {error}"))
            }
            Self::Error(error)
                if !target.case.policy.is_trusted && error.kind() == ErrorKind::Unsupported =>
            {
                Self::Skipped(error.to_string())
            }
            failure => failure,
        }
    }

    pub fn is(&self, kind: ErrorKind) -> bool {
        matches!(self, Self::Error(error) if error.kind() == kind)
    }

    pub fn into_reason(self) -> String {
        match self {
            Self::Wrong(why) | Self::Skipped(why) => why,
            Self::Error(error) => error.to_string(),
        }
    }

    /// Adds to the end of why it is wrong.
    pub fn and(self, more: &str) -> Self {
        match self {
            Self::Wrong(why) => Self::Wrong(why + more),
            other => other,
        }
    }

    /// Says in front of either kind what it is about.
    pub fn at(self, what: &str) -> Self {
        match self {
            Self::Error(error) => Self::Error(error.at(what)),
            wrong => wrong.when(what),
        }
    }

    /// Says in front of why it is wrong when that was seen.
    pub fn when(self, when: &str) -> Self {
        match self {
            Self::Wrong(why) if !when.is_empty() => Self::Wrong(format!("{when}: {why}")),
            error => error,
        }
    }
}

/// A target's first process.
#[derive(Debug)]
pub struct FirstRun {
    pub prepared: Prepared,
    pub run_ns: u64,
}

#[derive(Debug, Default)]
pub struct Record {
    pub failure: Option<Failure>,
    pub first: Option<FirstRun>,
    /// Whether it has had the probe and the checks that are made once, not in every process.
    pub is_examined: bool,
    /// Set where the probe found it slower on new values.
    pub repeats_are_faster: Option<Warning>,
    pub findings: Findings,
    /// The end of what its processes have printed.
    pub printed: String,
    pub times: Times,
}

/// What a target's checks have shown, short of a failure.
#[derive(Clone, Debug, Default)]
pub struct Findings {
    /// How near each output is on the first inputs, where that was measured.
    pub nearness: Vec<(String, Nearness)>,
    /// Its worst element there, in spreads.
    pub spreads: Option<f64>,
    /// For each output, the trivial answers that its checks so far would have passed.
    pub trivial: BTreeMap<BufferId, Vec<Guess>>,
    /// Whether it differs from the reference on a trial outside the declared range.
    pub differs_outside_range: bool,
    /// Whether it is a model that differs from the first by more than that one's own bound.
    pub is_approximate: bool,
    pub examined: Examined,
    pub warnings: Vec<Warning>,
}

impl Findings {
    /// Keeps the first warning of each code.
    pub fn warn_once(&mut self, warning: Warning) {
        if self.warnings.iter().all(|known| known.code != warning.code) {
            self.warnings.push(warning);
        }
    }
}

/// An answer that takes no work.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Guess {
    Constant(f64),
    /// Of an input, or of the output as it was before the call. It may be the very job of the code
    /// where it has been right to the last bit.
    Copy {
        input: BufferId,
        is_exact: bool,
    },
}

/// The part of a record that is dropped when a target is timed again in another way.
#[derive(Debug, Default)]
pub struct Times {
    pub generations: Vec<Generation>,
    /// How each of those processes had fared by the end of its timing.
    pub usage: Vec<Usage>,
    /// The host's time to queue one iteration, in each batch on a card.
    pub launch_ns: Vec<f64>,
    /// For code that is not trusted, its time on each trial in each generation.
    pub on_trials: Vec<TrialTime>,
    pub timing: Timing,
    /// Set once it needs no more generations.
    pub stopped_by: Option<StopRule>,
    pub profile: Option<Profile>,
    pub warnings: Vec<Warning>,
}

#[derive(Clone, Debug)]
pub struct TrialTime {
    /// What sets the trial apart, in words.
    pub when: String,
    pub generation: usize,
    /// The lower one, since a round on the usual inputs goes by its best call.
    pub quartile_ns: f64,
}

/// How a target's timed iterations reached its device.
#[derive(Default)]
pub struct Launching {
    /// Such as `graph replay`.
    pub batching: Option<String>,
    pub is_ungated: bool,
}

impl Times {
    /// Drops the generations from this number on, and the warning that they were disturbed.
    pub fn forget_from(&mut self, number: usize) {
        self.generations.retain(|generation| generation.readings().number < number);
        self.usage.truncate(self.generations.len());
        self.on_trials.retain(|own| own.generation < number);
        self.warnings.retain(|warning| !warning.is(Code::BusyMachine));
    }

    pub fn launching(&self) -> Launching {
        let details = || self.usage.iter().map(|usage| &usage.details);
        Launching {
            batching: details().find_map(|details| details.batching.clone()),
            is_ungated: details().any(|details| details.is_ungated),
        }
    }
}

impl Record {
    pub fn is_skipped(&self) -> bool {
        matches!(self.failure, Some(Failure::Skipped(_)))
    }

    pub fn is_finished(&self) -> bool {
        self.failure.is_some() || !self.times.usage.is_empty()
    }

    /// As much of its row as a verdict needs. One that has failed has no time.
    pub fn row_so_far(&self, target: &Target, renews: bool) -> TargetResult {
        let mut row = TargetResult::default();
        row.id = target.id();
        (row.values, row.restored) = target.values(renews);
        if self.failure.is_none() {
            row.samples.clone_from(&self.times.generations);
            add_time_off_the_clock(&mut row, &self.times.usage);
            add_time(&mut row, self.times.timing);
        }
        row
    }

    /// The record with which a target joins a further group.
    pub fn for_next_group(&self) -> Self {
        let (failure, findings) = (self.failure.clone(), self.findings.clone());
        Self { failure, findings, is_examined: self.is_examined, ..Self::default() }
    }

    /// Adds what a later group found, as happens to a baseline that several groups share.
    pub fn absorb(&mut self, later: Self) {
        self.failure = self.failure.take().or(later.failure);
        self.first = self.first.take().or(later.first);
        self.is_examined |= later.is_examined;
        self.repeats_are_faster = self.repeats_are_faster.take().or(later.repeats_are_faster);
        self.findings = later.findings;
        self.printed = later.printed;

        let (times, later) = (&mut self.times, later.times);
        times.generations.extend(later.generations);
        times.usage.extend(later.usage);
        times.on_trials.extend(later.on_trials);
        times.launch_ns.extend(later.launch_ns);
        times.timing.overhead_ns = later.timing.overhead_ns;
        times.timing.unsettled |= later.timing.unsettled;
        times.stopped_by = later.stopped_by.or(times.stopped_by);
        times.profile = times.profile.take().or(later.profile);
        self.warn_once(later.warnings);
    }

    /// Keeps the first warning of each code from a source that repeats itself in every process.
    pub fn warn_once(&mut self, new: impl IntoIterator<Item = Warning>) {
        let warnings = &mut self.times.warnings;
        let known = warnings.len();
        for warning in new {
            if warnings[..known].iter().all(|old| old.code != warning.code) {
                warnings.push(warning);
            }
        }
    }
}

/// A ratio is a mean over the processes, each of which could hide its own share.
pub fn add_time_off_the_clock(row: &mut TargetResult, usage: &[Usage]) {
    let mean = |of: fn(&Usage) -> Option<f64>| {
        let all: Vec<_> = usage.iter().filter_map(of).collect();
        (!all.is_empty()).then(|| kernmark_results::stats::mean(&all))
    };
    row.hand_over_ns = mean(|own| own.details.hand_over_ns);
    row.between_calls_ns = mean(|own| own.details.between_calls_ns);
}
