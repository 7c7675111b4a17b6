//! What a backend is asked to run for a decoder: a prompt, and then one token at a time through a cache.

use std::path::PathBuf;

use serde::{Deserialize, Serialize};

use crate::{BufferId, ElementType};

/// The language of a [`Generation`].
pub const LANGUAGE: &str = "onnx-generation";

/// Where the loop keeps an output of one stage for the stages after it.
pub type Slot = usize;

/// The slot of the logits. Only they must reach the host.
pub const LOGITS: Slot = 0;

/// One iteration runs `encoder`, then `first`, and then `later` for each further token.
///
/// The program's one output holds every step's logits, in the shape `[batch, steps, vocabulary]`.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Generation {
    /// Runs once, before the decoder.
    pub encoder: Option<Stage>,
    /// Takes the whole prompt, and gives the first token.
    pub first: Stage,
    /// Takes one token and the cache, and gives the next. Its file may be that of `first`.
    pub later: Stage,
    /// The tokens that the decoder begins with, in the shape `[batch, length]`.
    pub prompt: BufferId,
    /// The prompt's mask, with zeros where it is padded.
    pub mask: Option<BufferId>,
    /// The token that is taken after each step, in the shape `[batch, steps]`. Once this buffer has been
    /// [drawn](crate::Runner::draw), and until it is written, those are the decoder's own top tokens.
    pub tokens: BufferId,
}

impl Generation {
    /// Its stages, in the order that they first run.
    pub fn stages(&self) -> impl Iterator<Item = &Stage> {
        self.encoder.iter().chain([&self.first, &self.later])
    }
}

/// One way to run one ONNX file.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Stage {
    /// The file.
    pub path: PathBuf,
    /// All of its inputs.
    pub inputs: Vec<StageInput>,
    /// The outputs that are wanted, each with the slot that it replaces.
    pub outputs: Vec<(String, Slot)>,
}

/// One input of a stage.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct StageInput {
    /// Its name in the graph.
    pub name: String,
    /// The type of its elements.
    pub element: ElementType,
    /// What it is given.
    pub feed: Feed,
}

/// What an input is given at each step.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Feed {
    /// One of the program's buffers.
    Buffer(BufferId),
    /// The new tokens, in the shape `[batch, new]`.
    Tokens,
    /// A zero for each new token.
    TokenTypes,
    /// The mask of the cached tokens and the new ones, in the shape `[batch, all]`.
    Mask,
    /// The position of each new token, which does not count padding.
    Positions,
    /// The places of the new tokens in the cache, in the shape `[new]`.
    CachePositions,
    /// Whether the cache holds anything. A merged graph picks its branch by that.
    HasCache,
    /// One value throughout. A cache begins as such a tensor, with no elements.
    Constant {
        /// Its extents.
        shape: Vec<usize>,
        /// Its value.
        value: f64,
    },
    /// An output of an earlier step.
    Kept {
        /// Where that is.
        slot: Slot,
        /// The dimension that each step lengthens, if one does.
        grows_along: Option<usize>,
    },
}
