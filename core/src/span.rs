//! One timed thing, from a live profile or a vendor's file.

use serde::{Deserialize, Serialize};

/// What a span stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum SpanKind {
    /// A call into a runtime.
    Api,
    /// An allocation or a free.
    Allocation,
    /// A copy between memories.
    Transfer,
    /// A kernel's execution.
    Dispatch,
    /// A layer of a model.
    Layer,
}

/// One timed thing.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Span {
    /// The call's, kernel's or layer's name.
    pub name: String,
    /// What it stands for.
    pub kind: SpanKind,
    /// The thread or queue that it ran on.
    pub track: String,
    /// When it began, on a clock that the spans of one profile share.
    pub start_ns: Option<u64>,
    /// How long it took.
    pub duration_ns: u64,
    /// The iteration that it belongs to, from 0.
    pub iteration: Option<u64>,
    /// All else that is known of it.
    pub attributes: Attributes,
}

impl Span {
    /// A span of which nothing else is known.
    pub fn new(name: impl Into<String>, kind: SpanKind, duration_ns: u64) -> Self {
        Self {
            name: name.into(),
            kind,
            track: String::new(),
            start_ns: None,
            duration_ns,
            iteration: None,
            attributes: Attributes::default(),
        }
    }
}

/// What is known of a span beyond its name and times. What is not known is absent, never zero.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Attributes {
    /// The operation that a layer or kernel performs.
    pub operation: Option<String>,
    /// The nodes of the source model that a layer came from.
    pub nodes: Vec<String>,
}
