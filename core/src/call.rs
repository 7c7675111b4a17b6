//! A step that is a statement in its source's language.
//!
//! A backend finds it in [`Step::call`](crate::Step::call). It binds each of [`Call::names`], runs the
//! setup once, and runs the statement in each iteration.

use serde::{Deserialize, Serialize};

use crate::{BufferId, ElementType};

/// What a step's `call` and `setup` say, at one point of the axes.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Call {
    /// What one iteration runs.
    pub statement: Snippet,
    /// What runs once before.
    pub setup: Option<Snippet>,
    /// What runs untimed after the setup, and again whenever its buffers have been written.
    #[serde(default)]
    pub pack: Option<Pack>,
    /// The buffers and axes that they name.
    pub names: Vec<(String, Binding)>,
}

/// Code that reads some inputs once, as a library does that repacks its weights.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pack {
    /// What it runs.
    pub statement: Snippet,
    /// The inputs that it reads. They keep their values while the step is timed.
    pub reads: Vec<BufferId>,
    /// The scratch buffers that it names, and may keep its work in.
    pub scratch: Vec<BufferId>,
}

impl Pack {
    /// Whether writing these buffers makes its work stale.
    pub fn is_undone_by(&self, written: &[BufferId]) -> bool {
        self.reads.iter().chain(&self.scratch).any(|id| written.contains(id))
    }
}

/// Some of the user's code, from a manifest or a builder.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct Snippet {
    /// The code.
    pub text: String,
    /// The manifest's path, or the builder's part, for messages.
    pub origin: String,
    /// The manifest's line on which the code starts.
    pub line: Option<usize>,
}

/// What a name in a call stands for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum Binding {
    /// A pointer to a buffer's elements.
    Buffer(BufferId),
    /// An integer that the compiler does not see, so that it makes no code for that size alone.
    Variable(i64),
    /// An integer that is needed at compile time, such as a template's argument.
    Constant(i64),
    /// A type.
    Type(ElementType),
}

impl Call {
    /// The setup and the packing, if there are any, and then the statement.
    pub fn snippets(&self) -> impl Iterator<Item = &Snippet> {
        let pack = self.pack.iter().map(|pack| &pack.statement);
        self.setup.iter().chain(pack).chain([&self.statement])
    }

    /// The same, to be changed.
    pub fn snippets_mut(&mut self) -> impl Iterator<Item = &mut Snippet> {
        let pack = self.pack.iter_mut().map(|pack| &mut pack.statement);
        self.setup.iter_mut().chain(pack).chain([&mut self.statement])
    }
}
