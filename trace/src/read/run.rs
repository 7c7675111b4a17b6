//! Reads all the files of one run.

use std::path::{Path, PathBuf};

use kernmark_core::codes::Code;
use kernmark_core::{Result, Span, Warning};

use super::errors::not_a_trace;
use super::reading::{Detail, Reading};
use super::{file, folder};
use crate::facts::Facts;
use crate::format::Format;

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
        file::read(&mut reading).map_err(|error| error.at(path.display()))?;
        formats.extend(reading.format);
    }
    let format = formats.into_iter().min().ok_or_else(|| not_a_trace("nothing was read"))?;
    // The export of an empty trace already says so.
    if !any_span
        && facts.counters.is_empty()
        && facts.warnings.iter().all(|warning| !warning.is(Code::NoSpans))
    {
        let message = match format {
            Format::TrtexecLayers => {
                "layer information holds no times; name the file of `trtexec --exportProfile` too"
            }
            Format::Kineto => {
                "the trace holds no operators, calls or kernels; give the profiler its `activities`"
            }
            _ => "the trace holds no calls, kernels, copies or layers",
        };
        facts.warnings.push(Warning::new(Code::NoSpans, message));
    }
    Ok((format, facts))
}
