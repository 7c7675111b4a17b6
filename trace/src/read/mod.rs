//! Turns files into a stream of spans.

mod atp;
mod csv;
mod folder;
mod json;
mod number;
mod source;
mod sqlite;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::atomic::Ordering;

use kernmark_core::{Agent, Attributes, Direction, Error, Result, Span, SpanKind, Warning};

use self::source::Content;
use crate::{Format, Inferences, Layer};

/// The longest line or JSON record that is read.
const RECORD_LIMIT: usize = 16 << 20;

pub(crate) const HOUR_NS: u64 = 3600 * 1_000_000_000;

/// Anything longer comes from a timestamp that was never written.
const YEAR_NS: u64 = 365 * 24 * HOUR_NS;

/// How much of each record the caller needs.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Detail {
    /// None: only the beginning of the file is read, to learn its format.
    Format,
    /// What a summary uses. Readers may leave out the rest.
    Totals,
    Full,
}

/// What a trace says apart from its spans. Any of it may come after them in the file.
#[derive(Default)]
pub(crate) struct Facts {
    pub warnings: Vec<Warning>,
    pub device_names: BTreeMap<u64, String>,
    pub layers: Vec<Layer>,
    pub inferences: Option<Inferences>,
    /// To be added to every start.
    pub base_ns: u64,
}

impl Facts {
    pub fn name_agent(&self, agent: &mut Agent) {
        if agent.name.is_none() {
            agent.name = agent.index.and_then(|index| self.device_names.get(&index)).cloned();
        }
    }
}

/// One file being read.
struct Reading<'a> {
    path: &'a Path,
    detail: Detail,
    sink: &'a mut dyn FnMut(Box<Span>),
    facts: &'a mut Facts,
    /// The process of the run that this file belongs to, which only some of its files name.
    process: Option<u64>,
    /// Whether the trace has no other file.
    is_alone: bool,
    format: Option<Format>,
    cut_off: bool,
    /// Records that were left out for want of a believable time.
    untimed: u64,
    nameless: u64,
}

impl<'a> Reading<'a> {
    fn new(
        path: &'a Path,
        detail: Detail,
        sink: &'a mut dyn FnMut(Box<Span>),
        facts: &'a mut Facts,
    ) -> Self {
        Self {
            path,
            detail,
            sink,
            facts,
            process: None,
            is_alone: false,
            format: None,
            cut_off: false,
            untimed: 0,
            nameless: 0,
        }
    }

    fn is_full(&self) -> bool {
        self.detail == Detail::Full
    }

    /// A span from its start and end. A record with no name or no believable time gives none,
    /// and a warning later.
    fn between(
        &mut self,
        name: impl Into<String>,
        kind: SpanKind,
        start: Option<u64>,
        end: Option<u64>,
    ) -> Option<Box<Span>> {
        self.lasting(name, kind, start, start.zip(end).and_then(|(s, e)| e.checked_sub(s)))
    }

    /// As [`Self::between`], from a duration.
    fn lasting(
        &mut self,
        name: impl Into<String>,
        kind: SpanKind,
        start: Option<u64>,
        duration: Option<u64>,
    ) -> Option<Box<Span>> {
        let name = name.into();
        if name.is_empty() {
            self.nameless += 1;
            return None;
        }
        // A start that was never written is 0, which makes the duration the machine's uptime.
        let may_be_unwritten = start == Some(0) && self.format != Some(Format::Kernmark);
        let longest = if may_be_unwritten { HOUR_NS } else { YEAR_NS };
        let fits = |ns: &u64| *ns <= longest && start.unwrap_or(0).checked_add(*ns).is_some();
        let Some(duration) = duration.filter(fits) else {
            self.untimed += 1;
            return None;
        };
        // A span is large, and readers pass it through several hands.
        let mut span = Box::new(Span::new(name, kind, duration));
        span.start_ns = start;
        Some(span)
    }

    fn emit(&mut self, span: Box<Span>) {
        (self.sink)(span);
    }

    fn warn(&mut self, code: &str, message: impl std::fmt::Display) {
        self.facts.warnings.push(Warning::new(code, format!("{}: {message}", self.path.display())));
    }

    fn run(&mut self) -> Result<()> {
        let (content, gzip_was_cut) = source::open(self.path, self.detail)?;
        match content {
            Content::Database(bytes) => sqlite::read(bytes, self)?,
            Content::Text(text) if json::recognises(text.head()) => json::read(text, self)?,
            Content::Text(text) if atp::recognises(text.head()) => atp::read(text, self)?,
            Content::Text(text) => csv::read(text, self)?,
        }
        if self.cut_off || gzip_was_cut.load(Ordering::Acquire) {
            let message = "the file is cut off, as by a crash or a full disk; only its whole \
                           records were read, so totals are partial";
            self.warn("truncated", message);
        }
        if let count @ 1.. = self.untimed {
            let why = "a time is missing, or the end lies before the start, over a year after it, \
                       or over an hour after a start of 0";
            self.warn("untimed-records", format!("{count} of its records are left out: {why}"));
        }
        if let count @ 1.. = self.nameless {
            let why = "they have no name, as a barrier or a spreadsheet's row of totals has none";
            self.warn("nameless-records", format!("{count} of its records are left out: {why}"));
        }
        Ok(())
    }
}

pub(crate) fn owned(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Vec<PathBuf> {
    paths.into_iter().map(|path| path.as_ref().to_owned()).collect()
}

/// Gives the sink every span of one run's files and folders.
pub(crate) fn all(
    paths: &[PathBuf],
    detail: Detail,
    sink: &mut dyn FnMut(Box<Span>),
) -> Result<(Format, Facts)> {
    let mut facts = Facts::default();
    let (mut formats, mut any_span) = (Vec::new(), false);
    let mut sink = |span| {
        any_span = true;
        sink(span);
    };
    let files = folder::choose(paths, &mut facts.warnings)?;
    for (path, process) in &files {
        let mut reading = Reading::new(path, detail, &mut sink, &mut facts);
        (reading.process, reading.is_alone) = (*process, files.len() == 1);
        reading.run().map_err(|error| error.at(path.display()))?;
        formats.extend(reading.format);
    }
    let format = formats.into_iter().min().ok_or_else(|| not_a_trace("nothing was read"))?;
    // The export of an empty trace already says so.
    if !any_span && facts.warnings.iter().all(|warning| warning.code != "no-spans") {
        let message = match format {
            Format::TrtexecLayers => {
                "layer information holds no times; name the file of `trtexec --exportProfile` too"
            }
            Format::Kineto => {
                "the trace holds no GPU calls or kernels; record it with ProfilerActivity.CUDA"
            }
            _ => "the trace holds no calls, kernels, copies or layers",
        };
        facts.warnings.push(Warning::new("no-spans", message));
    }
    Ok((format, facts))
}

fn not_a_trace(why: &str) -> Error {
    Error::invalid(format!(
        "{why}. kernmark reads these, plain or gzipped: rocprofv3 CSV files and rocpd databases, \
         rocprof v1 CSV and JSON, Radeon Compute Profiler .atp files, Nsight Systems SQLite \
         exports, trtexec's profile, times and layer information, Chrome traces from PyTorch and \
         ONNX Runtime, and its own exports"
    ))
}

fn too_long(line: u64) -> Error {
    let limit = RECORD_LIMIT >> 20;
    Error::invalid(format!("line {line}: a line or record is longer than the limit of {limit} MiB"))
}

fn unreadable(error: impl std::fmt::Display) -> Error {
    Error::invalid(format!("cannot be read: {error}"))
}

fn agent(index: Option<u64>) -> Option<Agent> {
    let mut agent = Agent::default();
    agent.index = Some(index?);
    Some(agent)
}

/// Sets a copy's ends, and as its device the end that is not the host.
fn set_ends(known: &mut Attributes, source: Option<Agent>, destination: Option<Agent>) {
    known.device = match known.direction {
        Some(Direction::HostToDevice) => destination.clone(),
        Some(Direction::DeviceToHost | Direction::DeviceToDevice) => source.clone(),
        _ => None,
    };
    (known.source, known.destination) = (source, destination);
}

/// Three axes, if all are known.
fn axes([x, y, z]: [Option<u64>; 3]) -> Option<[u64; 3]> {
    Some([x?, y?, z?])
}

/// Sets the sizes of a launch whose grid counts work-groups, as CUDA's does.
fn set_grid(known: &mut Attributes, grid: Option<[u64; 3]>, block: Option<[u64; 3]>) {
    known.workgroup_size = block;
    known.global_size = (grid.zip(block))
        .and_then(|(grid, block)| axes([0, 1, 2].map(|axis| grid[axis].checked_mul(block[axis]))));
}

fn text(bytes: &[u8]) -> std::borrow::Cow<'_, str> {
    encoding_rs::UTF_8.decode_without_bom_handling(bytes).0
}
