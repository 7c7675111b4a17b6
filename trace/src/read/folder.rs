//! Picks the files of one run out of folders and lists, so that nothing is counted twice.

use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};

use kernmark_core::codes::Code;
use kernmark_core::{Error, Result, Span, SpanKind, Warning};

use super::errors::{not_a_trace, unreadable};
use super::reading::{Detail, Reading};
use super::{file, source};
use crate::facts::Facts;
use crate::format::Format;
use crate::names;

/// rocprofv3 writes into a folder for the host, and one for the pass, below the one it is given.
const FOLDER_DEPTH: usize = 3;

const ROCPROFV3_ENDINGS: [&str; 9] = [
    "agent_info",
    "marker_api_trace",
    "hip_api_trace",
    "hsa_api_trace",
    "rccl_api_trace",
    "regions_trace",
    "kernel_trace",
    "memory_copy_trace",
    "memory_allocation_trace",
];

struct Found {
    path: PathBuf,
    format: Format,
    process: Option<u64>,
    /// The kinds of record that it begins with, and for calls their interface.
    holds: BTreeSet<(SpanKind, String)>,
}

/// The files to read, each with the process of its run where another file of that run names it.
pub(super) fn choose(
    paths: &[PathBuf],
    warnings: &mut Vec<Warning>,
) -> Result<Vec<(PathBuf, Option<u64>)>> {
    if let [path] = paths
        && !path.is_dir()
    {
        return Ok(vec![(path.clone(), None)]);
    }
    let found = find(paths, warnings)?;
    check_one_run(&found)?;
    check_no_overlap(&found)?;

    let mut runs = BTreeMap::new();
    for file in &found {
        let process: &mut Option<u64> = runs.entry(run_of(file)).or_default();
        *process = process.or(file.process);
    }
    if let count @ 2.. = runs.keys().flatten().count() {
        let message = format!(
            "the files of {count} runs or processes are added up; name the files of one to see it alone"
        );
        warnings.push(Warning::new(Code::SeveralRuns, message));
    }
    let process = |file: &Found| run_of(file).and_then(|run| runs[&Some(run)]);
    Ok(found.iter().map(|file| (file.path.clone(), process(file))).collect())
}

/// The files, if there are several and each is a whole trace of one profiler's, as those of a run's ranks are.
pub(crate) fn apart(paths: &[PathBuf]) -> Option<Vec<PathBuf>> {
    if matches!(paths, [path] if !path.is_dir()) {
        return None;
    }
    let found = find(paths, &mut Vec::new()).ok().filter(|all| all.len() > 1)?;
    let are_all = |format| found.iter().all(|file| file.format == format);
    let are_whole = are_all(Format::Kineto) || are_all(Format::NsysSqlite);
    are_whole.then(|| found.into_iter().map(|file| file.path).collect())
}

fn find(paths: &[PathBuf], warnings: &mut Vec<Warning>) -> Result<Vec<Found>> {
    let mut found = Vec::new();
    for path in paths {
        let at = |error: Error| error.at(path.display());
        if path.is_dir() {
            found.append(&mut in_folder(path, warnings).map_err(at)?);
        } else {
            path.metadata().map_err(|error| at(unreadable(error)))?;
            match probe(path) {
                Ok(file) => found.push(file),
                // A pattern such as *.csv takes in the profiler's statistics too.
                Err(error) => warnings.push(skipped(path, &error)),
            }
        }
    }
    if found.is_empty() {
        return Err(not_a_trace("none of the files is a trace"));
    }
    let mut seen = BTreeSet::new();
    found.retain(|file| seen.insert(file.path.canonicalize().unwrap_or(file.path.clone())));
    drop_repeats(&mut found);
    Ok(found)
}

fn skipped(path: &Path, error: &Error) -> Warning {
    Warning::new(Code::SkippedFile, format!("{} is left out: {error}", path.display()))
}

/// The profiler's files in the folder, or else in the one folder below it that has any, or else
/// kernmark's own.
fn in_folder(folder: &Path, warnings: &mut Vec<Warning>) -> Result<Vec<Found>> {
    let mut level = vec![folder.to_owned()];
    let (mut exports, mut has_nsys_report) = (Vec::new(), false);
    for _ in 0..FOLDER_DEPTH {
        let mut entries = Vec::new();
        for folder in &level {
            for entry in folder.read_dir().map_err(unreadable)? {
                entries.push(entry.map_err(unreadable)?.path());
            }
        }
        entries.retain(|path| !file_name(path).starts_with('.'));
        entries.sort();
        has_nsys_report |= entries.iter().any(|path| source::is_nsys_report(path));
        let mut found = Vec::new();
        for path in entries.iter().filter(|path| path.is_file()) {
            match probe(path) {
                Ok(file) => found.push(file),
                Err(error) if is_named_as_a_trace(path) => warnings.push(skipped(path, &error)),
                Err(_) => {}
            }
        }
        // An export that was written beside its source, or above it, repeats it.
        if found.iter().any(|file| file.format != Format::Kernmark) {
            found.retain(|file| file.format != Format::Kernmark);
            return Ok(found);
        }
        if exports.is_empty() {
            exports = found;
        }
        entries.retain(|path| path.is_dir());
        level = entries;
    }
    if !exports.is_empty() {
        return Ok(exports);
    }
    Err(if has_nsys_report {
        source::export_first()
    } else {
        not_a_trace("the folder holds no trace")
    })
}

fn file_name(path: &Path) -> String {
    path.file_name().unwrap_or_default().to_string_lossy().trim_end_matches(".gz").to_owned()
}

/// Whether passing over this file in silence could hide a part of the run.
fn is_named_as_a_trace(path: &Path) -> bool {
    let name = file_name(path);
    ["_trace.csv", "results.csv", "results.json", ".db", ".sqlite", ".atp"]
        .iter()
        .any(|ending| name.ends_with(ending))
}

impl Format {
    /// The format of a file, if it is a trace.
    pub fn of(path: impl AsRef<Path>) -> Option<Self> {
        Some(probe(path.as_ref()).ok()?.format)
    }
}

fn probe(path: &Path) -> Result<Found> {
    let (mut facts, mut process, mut holds) = (Facts::default(), None, BTreeSet::new());
    let mut sink = |span: Box<Span>| {
        process = process.or(span.attributes.process);
        let interface = match span.kind {
            SpanKind::Api => names::family(&span.name).unwrap_or(&span.name),
            _ => "",
        };
        holds.insert((span.kind, interface.to_owned()));
    };
    let mut reading = Reading::new(path, Detail::Format, &mut sink, &mut facts);
    let outcome = file::read(&mut reading);
    // Damage in a file of a known format is reported when it is read in earnest.
    match reading.format {
        Some(format) => Ok(Found { path: path.to_owned(), format, process, holds }),
        None => Err(outcome.err().unwrap_or_else(|| not_a_trace("its format is unknown"))),
    }
}

/// Drops the gzipped copy of a file, and rocprof v1's CSV where the JSON lists the same kernels.
fn drop_repeats(found: &mut Vec<Found>) {
    let others: Vec<_> = found.iter().map(|file| (file.path.clone(), file.format)).collect();
    found.retain(|Found { path, format, .. }| {
        let unzipped = path.with_file_name(file_name(path));
        !others.iter().any(|(other, other_format)| {
            let same_stem =
                other.with_file_name(file_name(other)) == unzipped.with_extension("json");
            (other != path && *other == unzipped)
                || (same_stem
                    && (*format, *other_format) == (Format::RocprofV1Csv, Format::RocprofV1Json))
        })
    });
}

/// Only rocprofv3's files of one host share a clock and a numbering of devices, and only
/// trtexec's three kinds complete each other.
fn check_one_run(found: &[Found]) -> Result<()> {
    use Format::{
        Rocpd, Rocprofv3Counters, Rocprofv3Csv, TrtexecLayers, TrtexecProfile, TrtexecTimes,
    };
    let is_trtexec = |format| matches!(format, TrtexecProfile | TrtexecTimes | TrtexecLayers);
    let belong_together = |a: &Found, b: &Found| match a.format {
        _ if [a.format, b.format].contains(&Rocprofv3Counters) => {
            [a, b].iter().all(|own| matches!(own.format, Rocprofv3Counters | Rocprofv3Csv | Rocpd))
        }
        Rocprofv3Csv | Rocpd => a.format == b.format && a.path.parent() == b.path.parent(),
        _ => a.format != b.format && is_trtexec(a.format) && is_trtexec(b.format),
    };
    for (index, b) in found.iter().enumerate() {
        if let Some(a) = found[..index].iter().find(|a| !belong_together(a, b)) {
            let [a, b] = [a, b].map(|file| format!("{} ({})", file.path.display(), file.format));
            return Err(Error::invalid(format!(
                "{a} and {b} are separate traces; name one of them"
            )));
        }
    }
    Ok(())
}

/// rocprofv3 gives a process one file for each kind of record. A second is a copy or another run,
/// unless the prefixes of their names tell two processes apart.
fn check_no_overlap(found: &[Found]) -> Result<()> {
    // This file holds the calls of every interface, whichever it begins with.
    let has_all_calls = |file: &Found| file_name(&file.path).ends_with("regions_trace.csv");
    let has_calls = |file: &Found| file.holds.iter().any(|(kind, _)| *kind == SpanKind::Api);
    let overlap = |a: &Found, b: &Found| {
        !a.holds.is_disjoint(&b.holds)
            || (has_calls(a) && has_calls(b) && (has_all_calls(a) || has_all_calls(b)))
    };
    let tables = found.iter().filter(|file| file.format == Format::Rocprofv3Csv);
    let tables: Vec<_> = tables.map(|file| (file, run_of(file))).collect();
    for (index, (b, run)) in tables.iter().enumerate() {
        let may_share_run =
            |other: &Option<String>| run.is_none() || other.is_none() || run == other;
        let mut earlier = tables[..index].iter();
        if let Some((a, _)) = earlier.find(|(a, other)| may_share_run(other) && overlap(a, b)) {
            let [a, b] = [a, b].map(|file| file.path.display());
            return Err(Error::invalid(format!(
                "{a} and {b} hold the same kind of records, which could count twice; name the \
                 files of one run, or compare two runs with `trace diff`"
            )));
        }
    }
    Ok(())
}

/// What the names of one process's files share.
fn run_of(file: &Found) -> Option<String> {
    let name = file_name(&file.path);
    let prefix = |ending| Some(name.strip_suffix(".csv")?.strip_suffix(ending)?.to_owned());
    match file.format {
        Format::Rocpd => Some(name),
        Format::Rocprofv3Csv => ROCPROFV3_ENDINGS.into_iter().find_map(prefix),
        _ => None,
    }
}
