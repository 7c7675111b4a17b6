//! What the loop needs of an inference engine.

use kernmark_core::generation::{Generation, Stage};
use kernmark_core::{Batch, Details, Error, ErrorKind, Result, Span, Tensor, Threading};

/// Which stage of a [`Generation`] is run.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Phase {
    Encoder,
    First,
    Later,
}

impl Phase {
    /// In the order that they first run.
    pub const ALL: [Self; 3] = [Self::Encoder, Self::First, Self::Later];

    /// Its stage, if the plan has one.
    pub fn of(self, plan: &Generation) -> Option<&Stage> {
        match self {
            Self::Encoder => plan.encoder.as_ref(),
            Self::First => Some(&plan.first),
            Self::Later => Some(&plan.later),
        }
    }
}

/// Makes an engine on the thread that is to use it.
pub type EngineMaker<E> = Box<dyn FnOnce() -> Result<E> + Send>;

/// An engine that has loaded the files of one [`Generation`].
pub trait Engine: Sized + 'static {
    /// A tensor, wherever the engine keeps it.
    type Value;

    /// A copy of a tensor of the host's.
    fn value(tensor: &Tensor) -> Result<Self::Value>;

    /// The extents and the bytes of the logits.
    fn look_at(logits: &Self::Value) -> Result<(Vec<usize>, &[u8])>;

    /// Takes a stage's inputs and gives its outputs, each in the order of the plan. The logits are then
    /// in the host's memory. The others should stay on the device.
    fn run(&mut self, phase: Phase, inputs: &[&Self::Value]) -> Result<Vec<Self::Value>>;

    /// A further caller of what it has loaded.
    fn twin(&self) -> Result<EngineMaker<Self>>;

    /// As [`kernmark_core::Runner::arm`].
    fn arm(&mut self, batch: Batch) -> Result<()>;

    /// Comes after a batch that had iterations, and is not timed.
    fn after_batch(&mut self) -> Result<()> {
        Ok(())
    }

    /// As [`kernmark_core::Runner::threading`].
    fn threading(&self) -> Threading;

    /// As [`kernmark_core::Runner::details`].
    fn details(&self) -> Details;

    /// What it has recorded of so many generations, each of so many steps.
    fn into_spans(self, _generations: u64, _steps: u64) -> Result<Vec<Span>> {
        Err(Error::new(ErrorKind::Unsupported, "this engine does not profile a generation"))
    }
}
