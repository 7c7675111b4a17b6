//! What the writers ask of a trace, whether it is in memory or on disk.

use std::io;

use kernmark_core::Span;

pub(super) type Visit<'a> = &'a mut dyn FnMut(&Span) -> io::Result<()>;

/// Spans that can be visited more than once, in the same order each time.
pub(super) trait Spans {
    /// Stops at the first error.
    fn each(&mut self, visit: Visit) -> io::Result<()>;
}

impl Spans for Vec<&Span> {
    fn each(&mut self, visit: Visit) -> io::Result<()> {
        self.iter().try_for_each(|span| visit(span))
    }
}
