//! A value with its place in the manifest. It wraps toml's, which cannot be given a JSON Schema.

use std::ops::Range;

use serde::Deserialize;

#[derive(Deserialize)]
#[serde(transparent)]
pub struct Spanned<T>(toml::Spanned<T>);

impl<T> Spanned<T> {
    pub fn get_ref(&self) -> &T {
        self.0.get_ref()
    }

    pub fn span(&self) -> Range<usize> {
        self.0.span()
    }
}
