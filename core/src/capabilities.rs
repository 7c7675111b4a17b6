//! What a backend tells the harness about itself.

use std::time::Duration;

/// How a backend differs from one that compiles kernels and runs them in the calling process. That
/// one is the default.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Capabilities {
    /// Its runners of models give a [`Runner::client`](crate::Runner::client).
    pub has_clients: bool,
    /// Its code runs in a process of the backend's own. So targets never share a worker, and the
    /// worker's size says nothing of them.
    pub has_own_process: bool,
    /// The code picks its device. So each variant runs on just one, which
    /// [`Runner::survey`](crate::Runner::survey) tells.
    pub code_picks_device: bool,
    /// Its code is compiled as it is loaded or first called. So nothing is compiled ahead, and all
    /// but timed batches get more time.
    pub compiles_late: bool,
    /// It times kernels as it builds a model for a card. So it compiles alone, and may take long.
    pub tunes_while_compiling: bool,
    /// It works out all of a model's shapes before it runs, and so refuses some sound models. Where
    /// nobody asked for it and another engine is there, such a refusal is no failure.
    pub fixes_shapes: bool,
}

/// What a worker's code is doing, or was doing when it crashed.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Snapshot {
    /// The user's line, such as `mine.py:12`.
    pub place: Option<String>,
    /// How long a request may take in all while this goes on, as when a compiler is at work.
    pub may_take: Duration,
}
