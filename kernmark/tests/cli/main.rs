//! The `kernmark` binary, used as a user would.
