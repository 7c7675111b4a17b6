//! Has a manifest's `[prepare]` shape the inputs of a check.
//!
//! A trial or a nudge changes the values that it is given, and never those that it leaves. Keys then
//! stay sorted, and a block's scale still fits its elements.

use kernmark_core::Result;

use super::inputs::{Inputs, Set};
use crate::worker::{Changes, Contents, Host, Worker, Writes, changed};

/// The inputs that it makes of a set with these changes; none, where there is no `[prepare]`.
///
/// Each time has a fresh process, so that a generator of the user's gives the same numbers.
pub fn prepared(host: &Host, inputs: &Inputs, set: Set, changes: &Changes) -> Result<Writes> {
    let Some(mut job) = inputs.preparing(set) else { return Ok(Vec::new()) };
    job.raw = changed(job.raw, changes);
    let made = Worker::start(host)?.make_inputs(job).map_err(|error| error.at("in `[prepare]`"))?;
    Ok(made.into_iter().map(|(id, stored)| (id, Contents::Stored(stored))).collect())
}
