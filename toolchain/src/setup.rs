//! Finds out whether a step's `setup` writes to an input, which the harness then fills anew.

use kernmark_core::codes::Code;
use kernmark_core::{Buffer, BufferId, Step, Warning};
use kernmark_host::tokens::names_buffer;

/// What each byte of a watched input holds while the setup runs.
pub const MARK: u8 = 0x5a;

/// The inputs that its setup names.
pub fn watched_inputs(step: &Step, buffers: &[Buffer]) -> Vec<BufferId> {
    let Some(setup) = step.call.as_ref().and_then(|call| call.setup.as_ref()) else {
        return Vec::new();
    };
    let is_watched = |own: &Buffer| own.is_input() && names_buffer(&setup.text, &own.name);
    (0..buffers.len()).filter(|id| is_watched(&buffers[*id])).collect()
}

/// A warning, if the setup has left these bytes in a watched input.
pub fn warning(buffer: &Buffer, bytes: &[u8]) -> Option<Warning> {
    let message = format!(
        "its `setup` writes to `{}`, and that is lost when the inputs are filled; move the code to \
         `[prepare]`",
        buffer.name
    );
    bytes.iter().any(|byte| *byte != MARK).then(|| Warning::new(Code::SetupWritesInput, message))
}
