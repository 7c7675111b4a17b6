//! What the harness asks of a runner of Python. Internal to kernmark's own crates.
//!
//! The **survey** of a case runs its reference once, and so finds its buffers and its device.

use serde::{Deserialize, Serialize};

use crate::script::Habits;
use crate::{Buffer, BufferId, Program, Result, Span, Warning};

/// What running one case has shown. Of a manifest's step it tells only the device.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Survey {
    /// The index of the device that holds its inputs.
    pub device: usize,
    /// Whether that device's clock can be read from this code.
    pub has_clock: bool,
    /// On a card, the memory that one process holds there after a call.
    pub card_bytes: f64,
    /// What that card had free for it.
    pub free_card_bytes: Option<u64>,
    /// The inputs; for a problem then the seed of its weights; and then what is returned.
    pub buffers: Vec<Buffer>,
    /// Whether another seed gives other inputs of the same shapes.
    pub is_random: bool,
    /// The outputs that are Python's own numbers, and so have no precision of their own.
    pub plain_numbers: Vec<BufferId>,
    /// The size of what is returned.
    pub returned_bytes: f64,
    /// The bytes and the floating-point operations of one call.
    pub work: [Option<f64>; 2],
    /// For every variant's function.
    pub habits: Habits,
}

/// What a runner of such code does beyond the usual.
pub trait Scripted {
    /// Runs it once, if its buffers are not known.
    fn survey(&mut self) -> Result<Survey>;

    /// Goes on as the runner of the same code, whose buffers may have become known.
    fn go_on_as(&mut self, program: &Program) -> Result<()>;

    /// Fills an input with what the user's code makes under a seed.
    fn draw(&mut self, buffer: BufferId, seed: u64) -> Result<()>;

    /// Why the last iteration is wrong whatever its values, as when it returned nothing.
    fn fault(&mut self) -> Result<Option<String>>;

    /// What is worth knowing of the code itself. It may run an iteration.
    fn examine(&mut self) -> Result<Option<Warning>>;

    /// From now on it records spans, so that a profile needs no second first call.
    fn start_recording(&mut self) -> Result<()>;

    /// As [`Profiler::finish`](crate::Profiler::finish).
    fn recorded(&mut self) -> Result<Vec<Span>>;
}
