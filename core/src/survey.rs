//! What running a case once has shown, where only that can tell its buffers and its device.

use serde::{Deserialize, Serialize};

use crate::script::ReferenceFacts;
use crate::{Buffer, BufferId, ElementType};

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
    /// The inputs, and then what a call returns or leaves behind.
    pub buffers: Vec<Buffer>,
    /// Whether another seed gives other inputs of the same shapes.
    pub is_random: bool,
    /// Whether its inputs hold a graph for a backward pass, whose saved values would not follow other inputs.
    pub has_graph: bool,
    /// The outputs that are Python's own numbers, and so have no precision of their own.
    pub plain_numbers: Vec<BufferId>,
    /// The size of what is returned.
    pub returned_bytes: f64,
    /// The bytes and the floating-point operations of one call.
    pub work: [Option<f64>; 2],
    /// The coarsest float type among the weights that the code holds, if it holds any.
    pub weights: Option<ElementType>,
    /// Whether a check with other weights would show more.
    pub has_other_weights: bool,
    /// The inputs that may hold arrays, and cannot be looked into.
    pub opaque: Vec<String>,
    /// Whether the user's own check judges what is returned, and if so, whether it accepts zeros.
    pub own_check: Option<OwnCheck>,
    /// For every variant's function.
    pub reference: ReferenceFacts,
}

/// What is known of a user's own check.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
pub struct OwnCheck {
    /// Whether it passes an answer of all zeros, and so proves nothing.
    pub accepts_zeros: bool,
}
