//! Tests of the reader as a whole. They are here since they write models with its own messages.

mod memory;
mod properties;
