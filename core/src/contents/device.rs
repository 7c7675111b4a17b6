//! What a card can do in place of copying a large buffer to the host.

use super::Pattern;
use crate::{BufferId, Result};

/// How near an output must be to the right answer.
#[derive(Clone, Copy, Debug, PartialEq, serde::Serialize, serde::Deserialize)]
pub struct Bounds {
    /// A float is right within `atol + rtol * |expected|`. An integer must match.
    pub rtol: f64,
    /// See `rtol`.
    pub atol: f64,
    /// The bits of an element that was never written.
    pub poison: u64,
    /// Whether an element that the reference never wrote may hold anything.
    pub skips_unwritten: bool,
}

/// A right answer, which a card may keep a copy of.
#[derive(Clone, Copy)]
pub struct HeldAnswer<'a> {
    /// No other answer in this process has the same.
    pub key: u64,
    /// Its elements, as many as the buffer has.
    pub bytes: &'a [u8],
}

/// Fills and checks a buffer on its device, in place of copying it.
///
/// Each method says `true` only if it is sure. After `false` the harness does the work on the host,
/// which also finds what to tell the user.
pub trait DeviceChecks {
    /// Fills a buffer with exactly the values that the host would make.
    fn fill(&mut self, buffer: BufferId, pattern: &Pattern) -> Result<bool>;

    /// Whether a buffer holds a pattern, bit for bit.
    fn holds(&mut self, buffer: BufferId, pattern: &Pattern) -> Result<bool>;

    /// Whether every element of a buffer is within the bounds of an answer.
    fn matches(&mut self, buffer: BufferId, answer: HeldAnswer<'_>, bounds: Bounds)
    -> Result<bool>;

    /// Whether no element of a buffer is NaN or has these bits.
    fn is_written(&mut self, buffer: BufferId, poison: u64) -> Result<bool>;

    /// Some of a buffer's bytes.
    fn read_part(&mut self, buffer: BufferId, part: std::ops::Range<usize>) -> Result<Vec<u8>>;
}
