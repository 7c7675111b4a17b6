//! How a command ends.

/// Its exit status.
#[derive(Clone, Copy)]
pub enum Exit {
    Success = 0,
    Failure = 1,
    BadInput = 2,
    Interrupted = 130,
}
