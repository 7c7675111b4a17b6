//! A value with where the user gave it, for messages.

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Deserializer};

#[derive(Clone, Debug)]
pub enum Location {
    /// These bytes of a manifest's text.
    Text(Range<usize>),
    /// This part of a builder's workload, such as "the buffer `x`".
    Built(Arc<str>),
}

impl Location {
    pub fn built(part: impl Into<Arc<str>>) -> Self {
        Self::Built(part.into())
    }

    pub fn of<T>(&self, value: T) -> Located<T> {
        Located { value, location: self.clone() }
    }
}

#[derive(Clone)]
pub struct Located<T> {
    pub value: T,
    pub location: Location,
}

impl<'de, T: Deserialize<'de>> Deserialize<'de> for Located<T> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let spanned = toml::Spanned::deserialize(deserializer)?;
        Ok(Location::Text(spanned.span()).of(spanned.into_inner()))
    }
}
