//! kernmark as downstream crates use it: under criterion, and with a plugin.
#![allow(clippy::unwrap_used)]

mod adapter;
mod plugin;
