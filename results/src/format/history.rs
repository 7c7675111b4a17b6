//! What `kernmark history` found.

use serde::Serialize;

use super::{Environment, Status};

/// The commits of a range at which speed changed.
#[derive(Clone, Debug, Default, Serialize)]
pub struct History {
    /// The version of the format.
    pub schema: u32,
    /// Where it was measured.
    pub environment: Environment,
    /// The oldest first, which is the one that the range starts from.
    pub commits: Vec<Commit>,
    /// Each change that one commit made, the oldest first.
    pub steps: Vec<Change>,
    /// Each change that many commits made together, none of them by enough to be named.
    pub creeps: Vec<Change>,
    /// One for each target.
    pub curves: Vec<Curve>,
    /// The timings of two commits that were made now.
    pub measured: usize,
    /// Those that an earlier search had kept.
    pub recalled: usize,
    /// The files of the work tree that were read, or whose earlier versions were.
    #[serde(skip)]
    pub read: Vec<std::path::PathBuf>,
}

/// One commit of a range.
#[derive(Clone, Debug, Serialize)]
pub struct Commit {
    /// Its whole hash.
    pub commit: String,
    /// When it was committed, in RFC 3339.
    pub date: String,
    /// The first line of its message.
    pub subject: String,
    /// That of its first fault; or `skipped`, where the search did not need it.
    pub status: Status,
    /// The targets that do not build or are wrong at it.
    pub faults: Vec<Fault>,
}

/// Why a target has no time at a commit.
#[derive(Clone, Debug, Serialize)]
#[allow(missing_docs)]
pub struct Fault {
    pub id: String,
    pub status: Status,
    pub reason: String,
}

/// A change in a target's speed, as a fresh measurement has confirmed it.
#[derive(Clone, Debug, Serialize)]
pub struct Change {
    /// The first commit that is known to have the new speed.
    pub commit: String,
    /// The target's id.
    pub id: String,
    /// Its time at `commit` over its time at `after`.
    pub ratio: f64,
    /// It allows for the number of changes that were tried.
    pub interval: [f64; 2],
    /// The last commit that is known to have the old speed.
    pub after: String,
    /// The first and the last commit that may be the cause, where those are not one.
    pub range: Option<[String; 2]>,
}

/// A target's speed along the range.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Curve {
    /// The target's id.
    pub id: String,
    /// The commits that were looked at and work, the oldest first.
    pub points: Vec<CurvePoint>,
    /// The largest ratio, either way, that two neighbouring points with no step between them could have.
    pub highest_unnamed_ratio: f64,
    /// Why it has fewer than two points, if it has.
    pub reason: Option<String>,
}

/// A target's speed at one commit.
#[derive(Clone, Debug, Serialize)]
pub struct CurvePoint {
    /// The whole hash.
    pub commit: String,
    /// Its time over that of the first point, from paired timings.
    pub ratio: f64,
    /// The same as a time, unless all commits have the same code and none was timed.
    pub time_ns: Option<f64>,
}

impl History {
    /// The place of a commit among `commits`.
    pub fn index_of(&self, hash: &str) -> Option<usize> {
        self.commits.iter().position(|own| own.commit == hash)
    }
}
