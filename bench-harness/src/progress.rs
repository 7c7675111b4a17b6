//! Tells the user what a run is doing.

use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use kernmark_core::text::duration;
use kernmark_core::{Level, Logger, log};

/// Showing more often would only take time from the run.
const PERIOD: Duration = Duration::from_millis(250);

/// A phase that lasts this long is logged too, for those who see no terminal.
const LONG_PHASE: Duration = Duration::from_secs(1);

/// How far a run has come.
#[derive(Clone, Copy, Debug)]
pub struct Progress<'a> {
    /// The share that is done, from 0 to 1.
    pub done: f64,
    /// The case at hand, and what is being done with it.
    pub what: &'a str,
}

/// Shows progress. It is never called while a batch is being timed.
pub type Display = Arc<dyn Fn(Progress<'_>) + Send + Sync>;

pub struct Reporter {
    display: Display,
    logger: Arc<dyn Logger>,
    state: Mutex<State>,
}

struct State {
    case: String,
    /// The shares of the run that are done before and after the case.
    span: [f64; 2],
    done_of_case: f64,
    phase: String,
    /// Of the phase.
    begun: Instant,
    is_logged: bool,
    due: Instant,
}

impl Reporter {
    pub fn new(display: Display, logger: Arc<dyn Logger>) -> Self {
        let state = State {
            case: String::new(),
            span: [0.0; 2],
            done_of_case: 0.0,
            phase: String::new(),
            begun: Instant::now(),
            is_logged: false,
            due: Instant::now() + PERIOD,
        };
        Self { display, logger, state: Mutex::new(state) }
    }

    fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn begin_case(&self, case: &str, span: [f64; 2]) {
        self.begin_phase("");
        let mut state = self.state();
        state.case = format!("{case}: ");
        state.span = span;
        state.done_of_case = 0.0;
    }

    /// Logs how long the one before took.
    pub fn begin_phase(&self, phase: impl Into<String>) {
        let (mut state, now) = (self.state(), Instant::now());
        if !state.phase.is_empty() {
            let took = duration((now - state.begun).as_nanos() as f64);
            log!(&*self.logger, Level::Info, "{}{} took {took}", state.case, state.phase);
        }
        state.phase = phase.into();
        (state.begun, state.is_logged) = (now, false);
    }

    pub fn set_done_of_case(&self, share: f64) {
        self.state().done_of_case = share;
    }

    /// Shows the state if that is due. Call it often, but never while a batch is being timed.
    pub fn tick(&self) {
        let (mut state, now) = (self.state(), Instant::now());
        if now < state.due || state.phase.is_empty() {
            return;
        }
        state.due = now + PERIOD;
        let what = format!("{}{}", state.case, state.phase);
        if !state.is_logged && now - state.begun > LONG_PHASE {
            state.is_logged = true;
            log!(&*self.logger, Level::Info, "{what}");
        }
        let [before, after] = state.span;
        (self.display)(Progress {
            done: before + state.done_of_case * (after - before),
            what: &what,
        });
    }
}
