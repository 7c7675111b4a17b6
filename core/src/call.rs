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
    /// The buffers and axes that the two name.
    pub names: Vec<(String, Binding)>,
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
    /// The setup, if there is one, and then the statement.
    pub fn snippets(&self) -> impl Iterator<Item = &Snippet> {
        self.setup.iter().chain([&self.statement])
    }
}
