//! All that is learnt of one target, on its way to a row.

use kernmark_core::{Error, ErrorKind, Result, Warning};
use kernmark_results::Generation;
use kernmark_results::judge::{Profile, Timing};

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

    /// What it comes to for a target, whose backend's refusal may only leave it to another.
    pub fn of(self, target: &Target) -> Self {
        match self {
            Self::Error(error)
                if target.may_refuse
                    && [ErrorKind::Compile, ErrorKind::Invalid].contains(&error.kind()) =>
            {
                Self::Skipped(format!("only another engine can run it; {error}"))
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
            Self::Wrong(why) => Self::Wrong(format!("{when}: {why}")),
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
    /// How near each output of its first check was to the expected one.
    pub nearness: Vec<(String, Nearness)>,
    pub times: Times,
}

/// The part of a record that is dropped when a target is timed again in another way.
#[derive(Debug, Default)]
pub struct Times {
    pub generations: Vec<Generation>,
    /// How each of those processes had fared by the end of its timing.
    pub usage: Vec<Usage>,
    /// The host's time to queue one iteration, in each batch on a card.
    pub launch_ns: Vec<f64>,
    pub timing: Timing,
    pub profile: Option<Profile>,
    pub warnings: Vec<Warning>,
}

/// How a target's timed iterations reached its device.
#[derive(Default)]
pub struct Launching {
    /// Such as `graph replay`.
    pub batching: Option<String>,
    pub is_ungated: bool,
}

impl Times {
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
        self.failure.is_some() || !self.times.generations.is_empty()
    }

    /// The record with which a target joins a further group.
    pub fn for_next_group(&self) -> Self {
        Self { failure: self.failure.clone(), is_examined: self.is_examined, ..Self::default() }
    }

    /// Adds what a later group found, as happens to a baseline that several groups share.
    pub fn absorb(&mut self, later: Self) {
        self.failure = self.failure.take().or(later.failure);
        self.first = self.first.take().or(later.first);
        self.is_examined |= later.is_examined;
        self.repeats_are_faster = self.repeats_are_faster.take().or(later.repeats_are_faster);
        if self.nearness.is_empty() {
            self.nearness = later.nearness;
        }

        let (times, later) = (&mut self.times, later.times);
        times.generations.extend(later.generations);
        times.usage.extend(later.usage);
        times.launch_ns.extend(later.launch_ns);
        times.timing.overhead_ns = later.timing.overhead_ns;
        times.timing.unsettled |= later.timing.unsettled;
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
