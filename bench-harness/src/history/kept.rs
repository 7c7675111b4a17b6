//! What has been measured of one target, for a later search to go on from.
//!
//! Faults are not kept. Their cause may be outside the commit, as a missing library is.

use std::collections::HashMap;

use kernmark_host::{Entry, Store};
use kernmark_results::stats::Estimate;
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_128;

use super::search::Round;

const MOST_KEPT_BYTES: u64 = 64 << 20;

/// By the commits' hashes.
#[derive(Default, Serialize, Deserialize)]
pub struct Measured {
    pub digests: HashMap<String, String>,
    pub ratios: HashMap<([String; 2], Round), Estimate>,
    pub times_ns: HashMap<String, f64>,
}

#[derive(Default)]
pub struct Kept {
    pub measured: Measured,
    entry: Option<Entry>,
}

impl Kept {
    /// `conditions` is all that the measurements depend on, but for the commits.
    pub fn open(conditions: &str, is_fresh: bool) -> Self {
        let key = xxh3_128(format!("{} {conditions}", env!("CARGO_PKG_VERSION")).as_bytes());
        let entry =
            Store::in_cache("history", MOST_KEPT_BYTES).ok().map(|own| own.entry(key, "search"));
        let measured =
            entry.as_ref().filter(|_| !is_fresh).and_then(Entry::load).unwrap_or_default();
        Self { measured, entry }
    }

    /// Without the cache, a later search only measures again.
    pub fn save(&self) {
        let _ = self.entry.as_ref().map(|entry| entry.save(&self.measured));
    }
}
