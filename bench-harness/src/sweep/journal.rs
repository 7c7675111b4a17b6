//! Keeps what a run has finished, on disk as well where it has a result file.
//!
//! The journal is a line of JSON for each entry, synced as it is written. A kill or a power cut can
//! leave only its last line in part, and that line is dropped.

use std::collections::{BTreeMap, HashMap};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};
use std::path::{Path, PathBuf};

use kernmark_core::{Error, ErrorKind, Level, Logger, Result, log};
use serde::{Deserialize, Serialize};

use super::digest::same_plan;
use super::merge::{Finished, assemble, split};
use crate::{OutputFile, Part, Results, Sweep, Sweeping, TargetResult};

#[derive(Serialize, Deserialize)]
enum Entry<S, P, R, F> {
    /// The first: the plan, and the shard's number.
    Plan(S, Option<usize>),
    /// One start of kernmark, to which the cases after it belong.
    Start(P),
    Screened(R),
    Case(F),
}

type Borrowed<'a> = Entry<&'a Sweep, &'a Part, &'a TargetResult, &'a Finished>;

pub struct Journal {
    file: Option<(File, PathBuf)>,
    sweep: Sweep,
    shard: Option<usize>,
    cases: BTreeMap<usize, Finished>,
    /// The rows that an earlier start screened, of cases that it did not finish.
    screened: HashMap<String, TargetResult>,
}

fn beside(results: &Path, ending: &str) -> PathBuf {
    let mut name = results.as_os_str().to_owned();
    name.push(ending);
    name.into()
}

/// For when the result file has been written, and holds all that the journal did.
pub fn remove_journal(results: &Path) {
    // A journal that stays is only set aside by the next run.
    let _ = std::fs::remove_file(beside(results, ".journal"));
}

fn unwritable(path: &Path, error: io::Error) -> Error {
    let message = format!(
        "cannot write {}: {error}; what had finished is kept, so mend that and add --resume",
        path.display()
    );
    Error::new(ErrorKind::Unavailable, message)
}

fn line(out: &mut dyn Write, entry: &Borrowed<'_>) -> io::Result<()> {
    let mut bytes = serde_json::to_vec(entry)?;
    bytes.push(b'\n');
    out.write_all(&bytes)
}

impl Journal {
    pub fn open(
        sweeping: &Sweeping<'_>,
        sweep: Sweep,
        part: Part,
        logger: &dyn Logger,
    ) -> Result<Self> {
        let mut journal = Self {
            file: None,
            sweep,
            shard: part.shard,
            cases: BTreeMap::new(),
            screened: HashMap::new(),
        };
        let Some(results) = sweeping.file else {
            journal.sweep.parts.push(part);
            return Ok(journal);
        };
        let path = beside(results, ".journal");
        let old = File::open(&path).ok();
        if old
            .as_ref()
            .is_some_and(|file| matches!(file.try_lock(), Err(std::fs::TryLockError::WouldBlock)))
        {
            return Err(Error::invalid(format!(
                "another run is writing {}; name another file",
                results.display()
            )));
        }
        let refuse =
            |error: Error| error.at(format!("cannot resume {} as this run", results.display()));
        match old {
            Some(file) if sweeping.resume => journal.replay(&file).map_err(refuse)?,
            None if sweeping.resume && results.exists() => {
                journal.take_over(Results::load(results)?).map_err(refuse)?
            }
            Some(_) => {
                let aside = beside(results, ".journal.old");
                std::fs::rename(&path, &aside).map_err(|error| unwritable(&aside, error))?;
                log!(
                    logger,
                    Level::Warning,
                    "a run that did not end had left {}; without --resume it is now {}",
                    path.display(),
                    aside.display()
                );
            }
            None => {}
        }
        if sweeping.resume {
            log!(logger, Level::Info, "{} cases had finished", journal.cases.len());
        }
        journal.sweep.parts.retain(|part| !part.cases.is_empty());
        journal.sweep.parts.push(part);

        // Whole or not at all, so that what was read is never lost.
        OutputFile::new(&path)?.write(|out| {
            line(
                out,
                &Entry::Plan(&Sweep { parts: Vec::new(), ..journal.sweep.clone() }, journal.shard),
            )?;
            for part in &journal.sweep.parts {
                line(out, &Entry::Start(part))?;
                part.cases
                    .values()
                    .filter_map(|place| journal.cases.get(place))
                    .try_for_each(|case| line(out, &Entry::Case(case)))?;
            }
            journal.screened.values().try_for_each(|row| line(out, &Entry::Screened(row)))
        })?;
        let file =
            File::options().append(true).open(&path).map_err(|error| unwritable(&path, error))?;
        // Not every file system of a cluster has locks, or can sync a folder.
        let _ = (
            file.try_lock(),
            File::open(path.with_file_name(".")).and_then(|folder| folder.sync_all()),
        );
        journal.file = Some((file, path));
        Ok(journal)
    }

    fn check(&self, sweep: &Sweep, shard: Option<usize>) -> Result<()> {
        let advise =
            |error: Error| Error::invalid(format!("{error}; undo that, or leave out --resume"));
        if (sweep.shards, shard) != (self.sweep.shards, self.shard) {
            return Err(advise(Error::invalid("they differ in --shard")));
        }
        same_plan(&sweep.plan, &self.sweep.plan).map_err(advise)
    }

    fn replay(&mut self, file: &File) -> Result<()> {
        let lines = BufReader::new(file).split(b'\n').map_while(io::Result::ok);
        let mut entries = lines.map_while(|line| {
            serde_json::from_slice::<Entry<Sweep, Part, TargetResult, Finished>>(&line).ok()
        });
        let Some(Entry::Plan(sweep, shard)) = entries.next() else {
            return Err(Error::invalid("its journal is damaged; leave out --resume"));
        };
        self.check(&sweep, shard)?;
        for entry in entries {
            match entry {
                Entry::Start(part) => self.sweep.parts.push(part),
                Entry::Screened(row) => drop(self.screened.insert(row.id.clone(), row)),
                Entry::Case(case) => self.keep(case),
                Entry::Plan(..) => {}
            }
        }
        Ok(())
    }

    fn take_over(&mut self, mut results: Results) -> Result<()> {
        self.check(&results.sweep, results.sweep.parts.first().and_then(|part| part.shard))?;
        // A run that ended in one go lists no parts, and its cases are in the plan's order.
        let is_whole = results.sweep.parts.is_empty();
        let cases = split(&mut results);
        let whole = Part { shard: None, environment: results.environment, cases: BTreeMap::new() };
        self.sweep.parts = if is_whole { vec![whole] } else { results.sweep.parts };
        for (place, case) in cases.into_iter().enumerate() {
            match case.place {
                _ if is_whole => self.keep(Finished { place, ..case }),
                usize::MAX => self.screened.extend(
                    case.rows
                        .into_iter()
                        .filter(|row| row.screened)
                        .map(|row| (row.id.clone(), row)),
                ),
                place => drop(self.cases.insert(place, case)),
            }
        }
        Ok(())
    }

    fn keep(&mut self, case: Finished) {
        case.rows.iter().for_each(|row| drop(self.screened.remove(&row.id)));
        self.sweep.parts.last_mut().map(|part| part.cases.insert(case.case.clone(), case.place));
        self.cases.insert(case.place, case);
    }

    fn write(&self, entry: &Borrowed<'_>) -> Result<()> {
        let Some((file, path)) = &self.file else { return Ok(()) };
        line(&mut &*file, entry)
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

    pub fn add_screened(&self, row: &TargetResult) -> Result<()> {
        self.write(&Entry::Screened(row))
    }

    /// Keeps a case even if it cannot be written.
    pub fn add(&mut self, mut case: Finished) -> Result<()> {
        for row in case.rows.iter_mut().filter(|_| self.sweep.thinned) {
            row.time.iter().for_each(|time| {
                row.samples.iter_mut().for_each(|process| process.thin(time.clock))
            });
        }
        let written = self.write(&Entry::Case(&case));
        self.keep(case);
        written
    }

    /// The results, with the rows that an unfinished case has.
    pub fn close(mut self, unfinished: Option<Finished>, interrupted: bool) -> Results {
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
