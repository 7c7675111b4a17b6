//! What a harness that stays has learnt of the problems that it has seen.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::rc::Rc;

use kernmark_core::Survey;
use kernmark_host::sources;
use kernmark_results::BackendDevices;
use kernmark_workload::Case;

use super::sides::Sides;
use crate::Options;

/// Of one case.
#[derive(Default)]
pub struct KnownCase {
    pub survey: Option<Survey>,
    /// Their right answers stay in the shared memory.
    pub sides: Option<Rc<Sides>>,
}

#[derive(Default)]
pub struct Known {
    pub cases: HashMap<String, KnownCase>,
    /// The case whose reference's process is still there.
    pub latest: Option<String>,
    pub devices: BTreeMap<String, BackendDevices>,
    /// The files that all this came from, with their digests.
    pub sources: BTreeMap<String, String>,
}

impl Known {
    /// All that decides a case's right answers, but for its files' contents.
    pub fn key(case: &Case, options: &Options) -> String {
        let reference = case.reference.map(|index| &case.configurations[index]);
        let mut options = options.clone();
        options.candidates.clear();
        format!("{reference:?} {options:?}")
    }

    pub fn is_outdated(&self) -> bool {
        self.sources.iter().any(|(file, digest)| sources::digest(Path::new(file)) != *digest)
    }
}
