//! Turns files into a stream of spans.

mod atp;
mod csv;
mod errors;
mod file;
mod folder;
mod json;
mod number;
mod reading;
mod run;
mod source;
mod sqlite;
mod values;

pub(crate) use self::folder::apart;
pub(crate) use self::reading::{Detail, HOUR_NS};
pub(crate) use self::run::{all, owned};
