//! The timelines that kernmark exports.

use kernmark_core::{Error, Result};

use super::stream::Record;
use crate::format::Format;
use crate::own::timeline::Header;
use crate::read::reading::Reading;

fn parse<T: serde::de::DeserializeOwned>(raw: &[u8]) -> Result<T> {
    serde_json::from_slice(raw)
        .map_err(|error| Error::invalid(format!("this is not as kernmark wrote it: {error}")))
}

/// Gives the time that the events count from.
pub(super) fn header(raw: &[u8], reading: &mut Reading) -> Result<u64> {
    // Other documents of kernmark's may use the same key for its version.
    if !raw.starts_with(b"{") {
        return Ok(0);
    }
    let header: Header = parse(raw)?;
    if header.schema != 1 {
        return Err(Error::invalid("a newer kernmark wrote this trace; update to read it"));
    }
    reading.format = Some(Format::Kernmark);
    reading.facts.warnings.extend(header.warnings);
    Ok(header.origin_ns)
}

pub(super) fn event(
    Record { fields, args, .. }: Record,
    origin_ns: u64,
    reading: &mut Reading,
) -> Result<()> {
    let kind = fields.text("cat").unwrap_or_default().parse()?;
    let name = args.text("recorded_name").or_else(|| fields.text("name")).unwrap_or_default();
    let start = fields.time("ts", 3).filter(|_| args.raw("start_unknown").is_none());
    let start = start.and_then(|start| start.checked_add(origin_ns));
    let Some(mut span) = reading.lasting(name, kind, start, fields.time("dur", 3)) else {
        return Ok(());
    };
    span.track = args.text("track").unwrap_or_default().into();
    span.iteration = args.integer("iteration");
    span.attributes = parse(fields.raw("args").unwrap_or(b"{}"))?;
    reading.emit(span);
    Ok(())
}
