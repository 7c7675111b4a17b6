//! A decoder's time by the token.

use serde::{Deserialize, Serialize};

/// The parts of one generation. Each is a median over those that were timed.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[non_exhaustive]
pub struct TokenTimes {
    /// Until the first token: the encoder, if there is one, and the prompt.
    pub first_token_ns: f64,
    /// The mean of the later steps, if there are any.
    pub token_ns: Option<f64>,
    /// The tokens that those steps make in a second, for all rows of one request's batch.
    pub tokens_per_second: Option<f64>,
    /// Each step in turn, from the first.
    pub steps_ns: Vec<f64>,
    /// The names of the files that ran.
    pub files: Vec<String>,
}
