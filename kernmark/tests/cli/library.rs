//! The library, used as a downstream crate would.
