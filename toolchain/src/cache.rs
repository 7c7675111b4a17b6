//! Does a compiler's job once in a run, and keeps what it made for later runs.
//!
//! A run's workers share the outcome through its scratch folder, so an edit meanwhile cannot give them
//! two versions. A later run takes it only if every file that the job read is as it was.

use std::collections::BTreeSet;
use std::fs::File;
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::time::{Duration, SystemTime};

use kernmark_core::{Context, Error, Result};
use kernmark_host::{Entry, Store, sources};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::{Xxh3, xxh3_128};

/// Beyond this, what was used longest ago is removed.
const MOST_KEPT_BYTES: u64 = 2 << 30;

/// A larger file is a library or a table, and asks about no header.
const MOST_HEADER_BYTES: u64 = 1 << 20;

/// A file server's clock may be ahead, and then a file seems to change in every attempt.
const MOST_ATTEMPTS: usize = 2;

pub struct Job<'a> {
    /// All that it is given, in words.
    pub description: String,
    /// Of the file that it makes.
    pub extension: &'a str,
    /// The user's folders that it searches. A new file there may hide one that it read.
    pub searched: &'a [PathBuf],
    /// Whether it tells of all that it reads, and can come again.
    pub is_keepable: bool,
}

/// What a job did.
#[derive(Clone, Default, Serialize, Deserialize)]
pub struct Report {
    pub has_succeeded: bool,
    pub log: String,
    pub read: Vec<PathBuf>,
}

pub struct Outcome {
    pub report: Report,
    /// Where it has succeeded, this holds what it made.
    pub file: PathBuf,
}

#[derive(Serialize, Deserialize)]
struct Kept {
    report: Report,
    fingerprint: u128,
    #[serde(with = "serde_bytes")]
    made: Vec<u8>,
}

pub fn no_room(cx: &Context, error: &std::io::Error) -> Error {
    Error::unavailable(format!("cannot write in {}: {error}; set TMPDIR", cx.scratch().display()))
}

impl Job<'_> {
    /// `work` gets an empty folder, and the file to make. `identity` gives the compiler's, and is
    /// asked for only by the first worker.
    pub fn once(
        &self,
        cx: &Context,
        identity: impl FnOnce() -> Result<String>,
        work: impl Fn(&Path, &Path) -> Result<Report>,
    ) -> Result<Outcome> {
        let refused = |error: std::io::Error| no_room(cx, &error);
        let key_in_run = xxh3_128(self.description.as_bytes());
        let file = cx.scratch().join(format!("code-{key_in_run:032x}.{}", self.extension));
        let record = Store::in_scratch(cx.scratch()).entry(key_in_run, "report");
        let lock = File::create(file.with_extension("lock")).map_err(refused)?;
        lock.lock().map_err(refused)?;
        if let Some(report) = record.load() {
            return Ok(Outcome { report, file });
        }

        let key = xxh3_128((identity()? + &self.description).as_bytes());
        let store = Store::in_cache("code", MOST_KEPT_BYTES).ok().filter(|_| self.is_keepable);
        let entry = store.map(|store| store.entry(key, "job"));
        let report = match entry.as_ref().and_then(|entry| self.recall(entry)) {
            Some(kept) => {
                std::fs::write(&file, kept.made).map(|()| kept.report).map_err(refused)?
            }
            None => self.work_anew(cx, entry.as_ref(), &file, work)?,
        };
        sources::note(cx.scratch(), &report.read)?;
        // Without the record, later workers only do the job again.
        let _ = record.save(&report);
        Ok(Outcome { report, file })
    }

    /// The compiler may have read either version of a file that was saved while it worked, so then it
    /// works again.
    fn work_anew(
        &self,
        cx: &Context,
        entry: Option<&Entry>,
        file: &Path,
        work: impl Fn(&Path, &Path) -> Result<Report>,
    ) -> Result<Report> {
        let mut report = Report::default();
        for _ in 0..MOST_ATTEMPTS {
            let begun = SystemTime::now();
            let folder = tempfile::tempdir_in(cx.scratch()).map_err(|error| no_room(cx, &error))?;
            report = work(folder.path(), file)?;
            let fingerprint = self.fingerprint(&report.read);
            let has_changed =
                |path: &PathBuf| path.metadata().is_ok_and(|own| changed_at(&own) >= begun);
            if !report.read.iter().any(has_changed) {
                // Without the cache, later runs only compile again.
                entry.and_then(|entry| keep(entry, &report, fingerprint, file));
                break;
            }
        }
        Ok(report)
    }

    fn recall(&self, entry: &Entry) -> Option<Kept> {
        let kept: Kept = entry.load()?;
        (kept.fingerprint == self.fingerprint(&kept.report.read)).then_some(kept)
    }

    fn fingerprint(&self, read: &[PathBuf]) -> u128 {
        let mut digest = Xxh3::new();
        let is_for_headers = |folder: &&Path| folder.ends_with("include");
        let of_headers = read.iter().filter_map(|path| path.ancestors().find(is_for_headers));
        let folders: BTreeSet<_> =
            of_headers.chain(self.searched.iter().map(|own| &**own)).collect();
        let add_asked_for = |digest: &mut Xxh3, code: &[u8], beside: Option<&Path>| {
            for name in sources::asked_for(code) {
                for folder in beside.iter().chain(&folders) {
                    digest.update(&[folder.join(&name).is_file().into()]);
                }
            }
        };
        add_asked_for(&mut digest, self.description.as_bytes(), None);
        for path in read {
            digest.update(sources::digest(path).as_bytes());
            if path.metadata().is_ok_and(|file| file.len() < MOST_HEADER_BYTES) {
                add_asked_for(&mut digest, &std::fs::read(path).unwrap_or_default(), path.parent());
            }
            // A linker takes a shared library before an archive.
            let is_archive = path.extension().is_some_and(|ending| ending == "a");
            digest.update(&[(is_archive && path.with_extension("so").exists()).into()]);
            // It may have been asked for as `name.h`, `folder/name.h` or a folder deeper.
            for start in path.ancestors().skip(1).take(3) {
                let name = path.strip_prefix(start).unwrap_or(path);
                for folder in self.searched {
                    digest.update(&[folder.join(name).is_file().into()]);
                }
            }
        }
        digest.digest128()
    }
}

fn keep(entry: &Entry, report: &Report, fingerprint: u128, file: &Path) -> Option<()> {
    if !report.has_succeeded {
        return None;
    }
    entry.save(&Kept { report: report.clone(), fingerprint, made: std::fs::read(file).ok()? }).ok()
}

/// Unlike the time of its last modification, no tool sets this back.
fn changed_at(file: &std::fs::Metadata) -> SystemTime {
    SystemTime::UNIX_EPOCH + Duration::new(file.ctime().max(0) as u64, file.ctime_nsec() as u32)
}
