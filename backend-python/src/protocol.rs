//! What a runner and a session say to each other, as lines of JSON.
//!
//! Each request is a struct with the type of its reply. `_session.py` has a method of the same name,
//! whose parameters are the fields.

use std::collections::BTreeMap;
use std::path::PathBuf;

use kernmark_core::launch::{Part, PartTimes};
use kernmark_core::script::{CheckSetup, ReferenceFacts};
use kernmark_core::{Buffer, BufferId, ElementType, Examined, OwnCheck, Result, Role};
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
    outline: Outline { program: Description } -> Vec<Outlined>;
    /// Imports it, and runs nothing.
    check: Check { program: Description } -> ();
    /// Then imports its candidate.
    check_candidate: CheckCandidate {} -> ();
    /// Imports it, and makes its inputs.
    open: Open { program: Description } -> Opened;
    /// The reply is whether it lacks the weights that a check moves.
    expect: Expect { buffers: Vec<Buffer>, reference: ReferenceFacts } -> bool;
    /// The versions of its libraries, and the user's files that it has imported.
    facts: Facts {} -> (BTreeMap<String, String>, Vec<PathBuf>);
    /// The bytes that it holds on its card, and those that are free there.
    card_memory: CardMemory {} -> Option<(u64, u64)>;

    /// Takes buffers from the file of contents, each at an offset and of a length.
    write: Write { parts: Vec<(BufferId, usize, usize)> } -> ();
    /// Puts a buffer there, and the small ones that follow it. Each has its offset.
    read: Read { index: BufferId, most: usize } -> Vec<(ElementType, Vec<usize>, u64)>;
    draw: Draw { index: BufferId, seed: u64 } -> ();
    survey: Survey {} -> Surveyed;
    before_check: BeforeCheck { setup: CheckSetup } -> ();
    guards: Guards {} -> Vec<(BufferId, i64)>;
    fault: Fault {} -> Option<String>;
    /// How often it has had code compiled so far, and had Triton's interpreter run a kernel.
    counts: Counts {} -> [u64; 2];
    examine: Examine {} -> Examined;

    first_run: FirstRun { iterations: u64 } -> FirstCall;
    run: Run { iterations: u64 } -> ();
    run_part: RunPart { part: Part } -> PartTimes;
    capture: Capture { sizes: Vec<u64> } -> ();
    flush: Flush { byte_count: usize } -> ();

    record: Record {} -> ();
    /// Its name, each call's start and duration, and whether the file of contents holds torch's trace of them.
    spans: Spans {} -> (String, Vec<[u64; 2]>, bool);

    // Those of `_judged.py`.
    /// Each filter is a list of instructions for seccomp.
    confine: Confine { filters: Vec<Vec<u64>> } -> ();
    libraries: Libraries {} -> Vec<PathBuf>;
    /// Lets a process reach its memory, and tells where its inputs lie.
    places: Places { tracer: u32 } -> Vec<Option<Place>>;
    /// Makes a second tensor for each input, and tells where the inputs lie once they have moved there.
    spare_inputs: SpareInputs {} -> Vec<Option<Place>>;
    /// Has the inputs change places with those.
    move_inputs: MoveInputs {} -> ();
    /// Builds the model. The reply is what may explain a wrong answer.
    load: Load {} -> Option<String>;
    /// Holds outputs, each at an offset in the file of contents, to its suite's rule on the inputs that it has.
    objection: Objection { outputs: Vec<(String, ElementType, Vec<usize>, u64)> } -> Option<String>;
    /// Holds on to the last call's outputs, as a caller might, and lets go of those that it held.
    keep_outputs: KeepOutputs {} -> ();
    /// Puts back what earlier calls changed. The setup has no seed.
    prepare: Prepare { setup: CheckSetup } -> ();
    arm: Arm { iterations: u64, seed: Option<u32> } -> ();
    /// Does the untimed part of the call that it was armed for, such as a backward pass's forward one.
    lead_up: LeadUp {} -> ();
    /// Makes the calls that it was armed for. The reply is their outputs, or what is wrong with those.
    go: Go {} -> std::result::Result<Vec<Output>, String>;
}

/// An array's address in a session's memory, and its strides in elements. With none it is contiguous.
#[derive(Clone, Deserialize)]
pub struct Place(pub u64, pub Vec<usize>);

#[derive(Clone, Deserialize)]
pub struct Output {
    pub name: String,
    pub element: ElementType,
    pub shape: Vec<usize>,
    /// Absent on a card.
    pub place: Option<Place>,
    /// Whether the session has copied it, to make it contiguous.
    pub was_reordered: bool,
}

impl Output {
    /// What is returned is, and so are gradients. The others are its model's state.
    pub fn is_the_callers(&self) -> bool {
        self.name.starts_with("returned") || self.name.ends_with(".grad")
    }
}

pub type ListedAxes = Vec<(String, Vec<Value>)>;

#[derive(Deserialize)]
pub struct Outlined {
    pub name: Option<String>,
    /// Whether it is a `Benchmark` of Triton's `perf_report`.
    pub is_a_report: bool,
    pub axes: ListedAxes,
    pub variants: Vec<(String, ListedAxes)>,
    pub overwrites: Vec<Vec<String>>,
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
pub struct Surveyed {
    pub returned: Vec<Described>,
    pub reference: ReferenceFacts,
    pub weights: Option<ElementType>,
    pub has_other_weights: bool,
    pub has_graph: bool,
    /// Whether it is timed even if it has no output.
    pub may_return_nothing: bool,
    pub opaque: Vec<String>,
    pub own_check: Option<OwnCheck>,
}
