//! Keeps what a run has finished, on disk as well where it has a result file.
//!
//! The journal is a line for each entry, synced as it is written.

use std::collections::{BTreeMap, HashMap};
use std::fs::{File, TryLockError};
use std::io;
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Level, Logger, Result, log};
use kernmark_results::merge::{Finished, assemble, same_plan, same_release, split};
use kernmark_results::{OutputFile, Part, Results, Sweep, TargetResult, earlier, judge};
use rustix::process::Signal;

use super::built_with;
use super::lines::{Borrowed, Contents, Entry, Lines, Owned};

pub struct Journal {
    file: Option<(Locked, PathBuf)>,
    lines: Lines,
    sweep: Sweep,
    shard: Option<usize>,
    cases: BTreeMap<usize, Finished>,
    /// The rows that an earlier start screened, of cases that it did not finish.
    screened: HashMap<String, TargetResult>,
}

/// The journal of a result file.
pub fn path_beside(results: &Path) -> PathBuf {
    results.with_added_extension("journal")
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    let message = format!(
        "cannot write {}: {error}; what had finished is kept, so mend that and add --resume",
        path.display()
    );
    Error::unavailable(message)
}

fn advise(difference: Error) -> Error {
    Error::invalid(format!("{difference}; undo that, or leave out --resume"))
}

fn unreadable(path: &Path, error: io::Error) -> Error {
    Error::invalid(format!("cannot read {}: {error}", path.display()))
}

/// The contents of the journal that an earlier run has left, if there is one.
fn read_left(results: &Path) -> Result<Option<Contents>> {
    let path = path_beside(results);
    let file = match File::open(&path) {
        Err(error) if error.kind() == io::ErrorKind::NotFound => return Ok(None),
        opened => opened.map_err(|error| unreadable(&path, error))?,
    };
    if let Err(TryLockError::WouldBlock) = file.try_lock() {
        return Err(Error::invalid(format!(
            "another run is writing {}; name another file",
            results.display()
        )));
    }
    Contents::read(&Locked(file).0).map(Some).map_err(|error| unreadable(&path, error))
}

fn warn_of_lost_lines(lost: &[usize], results: &Path, logger: &dyn Logger) -> Result<()> {
    let Some(first) = lost.first() else { return Ok(()) };
    let journal = path_beside(results);
    let copy = keep_copy(&journal)?;
    log!(
        logger,
        Level::Warning,
        "{} is damaged at line {first}, so what {} of its lines held is measured again; a copy is in {}",
        journal.display(),
        lost.len(),
        copy.display()
    );
    Ok(())
}

/// Keeps a copy of a journal that could not be read in full.
fn keep_copy(journal: &Path) -> Result<PathBuf> {
    let copy = earlier::old_name(journal, |_| false);
    std::fs::copy(journal, &copy).map_err(|error| unwritable(&copy, error))?;
    Ok(copy)
}

/// Makes an old result file of what a run that did not end had left in its journal.
fn set_aside(journal: Contents, results: &Path, logger: &dyn Logger) -> Result<()> {
    let mut left = Journal::empty(Sweep::default(), None);
    let aside = if journal.lost_lines.is_empty() && left.replay(journal.entries).is_ok() {
        let left = left.close(Some(Finished::default()));
        if left.results.iter().all(|row| row.time.is_none()) {
            return Ok(());
        }
        let aside = earlier::name_for(&left, results);
        left.save(&aside)?;
        aside
    } else {
        keep_copy(&path_beside(results))?
    };
    let aside = aside.display();
    log!(
        logger,
        Level::Warning,
        "without --resume, what an unfinished run had left is now {aside}"
    );
    Ok(())
}

impl Journal {
    fn empty(sweep: Sweep, shard: Option<usize>) -> Self {
        Self {
            file: None,
            lines: Lines::default(),
            sweep,
            shard,
            cases: BTreeMap::new(),
            screened: HashMap::new(),
        }
    }

    /// For a run with no result file. `part` is this start of kernmark.
    pub fn in_memory(sweep: Sweep, part: Part) -> Self {
        let mut journal = Self::empty(sweep, part.shard);
        journal.sweep.parts.push(part);
        journal
    }

    /// With `resume`, it begins with what the result file or its journal holds.
    pub fn beside(
        results: &Path,
        resume: bool,
        sweep: Sweep,
        part: Part,
        logger: &dyn Logger,
    ) -> Result<Self> {
        let left = read_left(results)?;
        let mut journal = Self::empty(sweep, part.shard);
        if resume {
            journal.resume(left, results, logger).map_err(|error| {
                error.at(format!("cannot resume {} as this run", results.display()))
            })?;
            log!(logger, Level::Info, "{} cases had finished", journal.cases.len());
        } else if let Some(left) = left {
            set_aside(left, results, logger)?;
        }
        journal.sweep.parts.retain(|part| !part.cases.is_empty());
        journal.sweep.parts.push(part);
        journal.start_file(path_beside(results))?;
        Ok(journal)
    }

    fn resume(
        &mut self,
        left: Option<Contents>,
        results: &Path,
        logger: &dyn Logger,
    ) -> Result<()> {
        let mut lost_lines = Vec::new();
        if let Some(left) = left {
            let own_plan = self.sweep.clone();
            let own_shard = self.shard;
            same_release(&left.stated_plan.unwrap_or_default(), &own_plan.plan).map_err(advise)?;
            self.replay(left.entries)?;
            self.check(&own_plan, own_shard)?;
            lost_lines = left.lost_lines;
        } else if results.exists() {
            self.take_over(Results::load(results)?)?;
        }
        self.forget_the_killed();
        built_with::check(&self.sweep.built_with).map_err(advise)?;
        warn_of_lost_lines(&lost_lines, results, logger)
    }

    /// A worker that was killed from outside, as when memory ran out, may fare better now.
    fn forget_the_killed(&mut self) {
        self.screened.retain(|_, row| !was_killed(row));
        self.cases.retain(|_, case| !case.rows.iter().any(was_killed));
        for part in &mut self.sweep.parts {
            part.cases.retain(|_, index| self.cases.contains_key(index));
        }
    }

    /// Writes all that it holds, whole or not at all so that what was read is never lost, and then
    /// keeps the file open to add to.
    fn start_file(&mut self, path: PathBuf) -> Result<()> {
        let mut plan = self.sweep.clone();
        plan.parts.clear();
        OutputFile::new(&path)?.write(|out| {
            self.lines.write(out, &Entry::Plan(&plan, self.shard))?;
            for part in &self.sweep.parts {
                self.lines.write(out, &Entry::Start(part))?;
                for case in part.cases.values().filter_map(|index| self.cases.get(index)) {
                    self.lines.write(out, &Entry::Case(case))?;
                }
            }
            self.screened.values().try_for_each(|row| self.lines.write(out, &Entry::Screened(row)))
        })?;
        let file =
            File::options().append(true).open(&path).map_err(|error| unwritable(&path, error))?;
        // Not every file system of a cluster has locks, or can sync a folder.
        let _ = file.try_lock();
        let _ = File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all());
        self.file = Some((Locked(file), path));
        Ok(())
    }

    fn check(&self, sweep: &Sweep, shard: Option<usize>) -> Result<()> {
        same_plan(&sweep.plan, &self.sweep.plan).map_err(advise)?;
        if (sweep.shards, shard) != (self.sweep.shards, self.shard) {
            return Err(advise(Error::invalid("they differ in --shard")));
        }
        Ok(())
    }

    /// Takes the plan and all that had finished from a journal's entries.
    fn replay(&mut self, entries: Vec<Owned>) -> Result<()> {
        let mut entries = entries.into_iter();
        let Some(Entry::Plan(sweep, shard)) = entries.next() else {
            return Err(Error::invalid(
                "the first line of its journal is damaged; leave out --resume",
            ));
        };
        self.sweep = sweep;
        self.shard = shard;
        for entry in entries {
            match entry {
                Entry::Start(part) => self.sweep.parts.push(part),
                Entry::BuiltWith(more) => self.sweep.built_with.extend(more),
                Entry::Screened(row) => drop(self.screened.insert(row.id.clone(), row)),
                Entry::Case(case) => self.keep(case),
                Entry::Plan(..) => {}
            }
        }
        Ok(())
    }

    fn take_over(&mut self, mut results: Results) -> Result<()> {
        self.check(&results.sweep, results.sweep.parts.first().and_then(|part| part.shard))?;
        self.sweep.built_with = std::mem::take(&mut results.sweep.built_with);
        // A run that ended in one go lists no parts, and its cases are in the plan's order.
        let is_whole = results.sweep.parts.is_empty();
        let cases = split(&mut results);
        if is_whole {
            let mut whole = Part::default();
            whole.environment = results.environment;
            self.sweep.parts = vec![whole];
            for (index, case) in cases.into_iter().enumerate() {
                self.keep(Finished { index, ..case });
            }
            return Ok(());
        }
        self.sweep.parts = results.sweep.parts;
        for case in cases {
            if case.index == Finished::UNFINISHED {
                let screened = case.rows.into_iter().filter(|row| row.screened);
                self.screened.extend(screened.map(|row| (row.id.clone(), row)));
            } else {
                self.cases.insert(case.index, case);
            }
        }
        Ok(())
    }

    fn keep(&mut self, case: Finished) {
        for row in &case.rows {
            self.screened.remove(&row.id);
        }
        if let Some(part) = self.sweep.parts.last_mut() {
            part.cases.insert(case.case.clone(), case.index);
        }
        self.cases.insert(case.index, case);
    }

    fn write(&mut self, entry: &Borrowed<'_>) -> Result<()> {
        let Some((Locked(file), path)) = &self.file else { return Ok(()) };
        self.lines
            .write(&mut &*file, entry)
            .and_then(|()| file.sync_data())
            .map_err(|error| unwritable(path, error))
    }

    pub fn has(&self, case: &str) -> bool {
        self.sweep.parts.iter().any(|part| part.cases.contains_key(case))
    }

    /// The row of a target that an earlier start screened.
    pub fn screened(&mut self, id: &str) -> Option<TargetResult> {
        self.screened.remove(id)
    }

    pub fn add_screened(&mut self, row: &TargetResult) -> Result<()> {
        self.write(&Entry::Screened(row))
    }

    /// Keeps what the code so far was built with, where the run can be resumed or merged.
    pub fn add_built_with(&mut self, scratch: &Path) -> Result<()> {
        if self.file.is_none() && self.shard.is_none() {
            return Ok(());
        }
        let mut more = built_with::built_with(scratch);
        more.retain(|name, _| !self.sweep.built_with.contains_key(name));
        self.sweep.built_with.extend(more.clone());
        if more.is_empty() { Ok(()) } else { self.write(&Entry::BuiltWith(more)) }
    }

    /// Keeps a case even if it cannot be written.
    pub fn add(&mut self, mut case: Finished) -> Result<()> {
        if self.sweep.thinned {
            case.rows.iter_mut().for_each(judge::thin);
        }
        let written = self.write(&Entry::Case(&case));
        self.keep(case);
        written
    }

    /// The results. A run that was stopped gives the rows of its unfinished case.
    pub fn close(mut self, unfinished: Option<Finished>) -> Results {
        let interrupted = unfinished.is_some();
        let parts = &mut self.sweep.parts;
        if parts.len() > 1 && !interrupted {
            parts.pop_if(|last| last.cases.is_empty());
        }
        let environment = parts.first().map(|part| part.environment.clone()).unwrap_or_default();
        if parts.len() == 1 && self.shard.is_none() && !interrupted {
            parts.clear();
        }
        self.sweep.unfinished.extend(self.shard.filter(|_| interrupted));
        let mut unfinished = unfinished.unwrap_or_default();
        unfinished.rows.extend(self.screened.into_values());
        assemble(
            self.cases.into_values().chain([unfinished]).collect(),
            environment,
            self.sweep,
            interrupted,
        )
    }
}

/// Whether a row's process was ended by a signal that only something else sends.
fn was_killed(row: &TargetResult) -> bool {
    [Signal::KILL, Signal::TERM, Signal::HUP].iter().any(|own| row.signal == Some(own.as_raw()))
}

/// A file whose lock goes with it. Closing it would not do while another thread is starting a process.
struct Locked(File);

impl Drop for Locked {
    fn drop(&mut self) {
        let _ = self.0.unlock();
    }
}
