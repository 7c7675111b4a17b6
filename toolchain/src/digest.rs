//! What tells one build's code from another's.

use kernmark_core::Program;

use crate::library::Built;

impl Built {
    /// For [`Compiled::code_digest`](kernmark_core::Compiled::code_digest). Only a commit's code needs one.
    pub fn code_digest(&self, program: &Program) -> Option<String> {
        let [_, tree] = program.trees.as_ref()?;
        Some(kernmark_host::code::digest(&std::fs::read(&self.library).ok()?, Some(tree)))
    }
}
