//! What a runner and a session say to each other, as lines of JSON.
//!
//! Each request is a struct with the type of its reply. `_session.py` has a method of the same name,
//! whose parameters are the fields.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kernmark_core::launch::{Part, PartTimes};
use kernmark_core::script::ReferenceFacts;
use kernmark_core::{Buffer, BufferId, ElementType, Result, Role, SpanKind};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};
use serde_json::Value;

use crate::description::Description;

pub trait Request: Serialize {
    const METHOD: &str;
    type Reply: DeserializeOwned;
}

macro_rules! requests {
    ($($(#[$doc:meta])* $method:ident: $name:ident { $($field:ident: $type:ty),* } -> $reply:ty;)+) => {$(
        $(#[$doc])*
        #[derive(Serialize)]
        pub struct $name { $(pub $field: $type),* }

        impl Request for $name {
            const METHOD: &str = stringify!($method);
            type Reply = $reply;
        }
    )+};
}

requests! {
    outline: Outline { program: Description } -> Outlined;
    /// Imports it, and runs nothing.
    check: Check { program: Description } -> ();
    /// Imports it, and makes its inputs.
    open: Open { program: Description } -> Opened;
    expect: Expect { buffers: Vec<Buffer>, reference: ReferenceFacts } -> ();
    /// The versions of its libraries, and the user's files that it has imported.
    facts: Facts {} -> (BTreeMap<String, String>, Vec<PathBuf>);
    /// The bytes that it holds on its card, and those that are free there.
    card_memory: CardMemory {} -> Option<(u64, u64)>;

    /// Takes a buffer from the file of contents.
    write: Write { index: BufferId, byte_count: usize } -> ();
    /// Puts a buffer there.
    read: Read { index: BufferId } -> (ElementType, Vec<usize>);
    draw: Draw { index: BufferId, seed: u64 } -> ();
    returned: Returned {} -> Vec<Described>;
    guards: Guards {} -> Vec<(BufferId, i64)>;
    fault: Fault {} -> Option<String>;

    first_run: FirstRun { iterations: u64 } -> FirstCall;
    run: Run { iterations: u64 } -> ();
    run_part: RunPart { part: Part } -> PartTimes;
    capture: Capture { sizes: Vec<u64> } -> ();
    flush: Flush { byte_count: usize } -> ();

    operators: ListOperators {} -> Operators;
    record: Record {} -> ();
    /// Each with its name, kind, track, start, duration and iteration.
    spans: Spans {} -> Vec<(String, SpanKind, String, u64, u64, u64)>;
}

pub type ListedAxes = Vec<(String, Vec<Value>)>;

#[derive(Deserialize)]
pub struct Outlined {
    pub axes: ListedAxes,
    pub variants: Vec<(String, ListedAxes)>,
    pub reference: Option<String>,
}

#[derive(Deserialize)]
pub struct Opened {
    pub inputs: Vec<Described>,
    pub card: Option<usize>,
    /// Where torch has the card.
    pub facts: Option<CardFacts>,
    /// Whether what the session says of the card's clock can be believed.
    pub has_clock: bool,
    pub work: BTreeMap<String, f64>,
    pub reuses_inputs: bool,
}

/// What torch says of a card.
#[derive(Clone, Copy, Deserialize)]
pub struct CardFacts {
    pub l2_bytes: usize,
    pub hip_version: Option<[i32; 2]>,
}

/// An array or a number.
#[derive(Clone, Deserialize)]
pub struct Described {
    pub name: String,
    pub element: ElementType,
    pub shape: Vec<usize>,
    /// Whether it is one of Python's own numbers, or a list of them.
    pub is_plain: bool,
}

impl Described {
    pub fn buffer(&self, role: Role) -> Result<Buffer> {
        Buffer::new(&self.name, self.element, self.shape.clone(), role)
    }
}

#[derive(Deserialize)]
pub struct FirstCall {
    pub is_single_threaded: bool,
    pub generators: Vec<String>,
}

#[derive(Deserialize)]
pub struct Operators {
    /// At any depth.
    pub used: Vec<String>,
    /// Those that compute, where the function can do nothing but call them.
    pub called: Vec<String>,
}
