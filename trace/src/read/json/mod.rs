//! JSON files, told apart by their shape and their first records.

mod chrome;
mod own;
mod rocprof_v1;
mod scan;
mod stream;
mod trtexec;

use kernmark_core::{Error, Result};

use self::stream::{Halt, Record, Stream};
use super::errors::not_a_trace;
use super::number;
use super::reading::Reading;
use super::source::Peeked;
use crate::format::Format;

pub(super) fn recognises(head: &[u8]) -> bool {
    match head.trim_ascii_start() {
        [b'{', ..] => true,
        // A title in brackets may stand above a table.
        [b'[', rest @ ..] => !rest.first().is_some_and(u8::is_ascii_alphabetic),
        _ => false,
    }
}

/// What the readers remember from one record to the next.
#[derive(Default)]
struct Document {
    chrome: chrome::Events,
    rocprof: rocprof_v1::Events,
    inferences: trtexec::Inferences,
    origin_ns: u64,
    /// Whether there is any event but those that name processes and threads.
    has_events: bool,
}

pub(super) fn read(source: Peeked, reading: &mut Reading) -> Result<()> {
    let (mut stream, mut document) = (Stream::new(source), Document::default());
    match document.walk(&mut stream, reading) {
        Err(Halt::Failed(error)) => return Err(error),
        Err(Halt::Cut) => reading.cut_off = true,
        Ok(()) if reading.format.is_none() => {}
        Ok(()) => match stream.scan(|cursor| cursor.peek()) {
            Err(Halt::Cut) => {}
            Err(Halt::Failed(error)) => return Err(error),
            Ok(_) => {
                let message =
                    "more follows the end of the JSON; keep each trace in a file of its own";
                return Err(Error::invalid(message));
            }
        },
    }
    if reading.format.is_none() {
        let cut = "this JSON is cut off before its first record";
        return Err(not_a_trace(if reading.cut_off { cut } else { "this JSON is not a trace" }));
    }
    let is_foreign = document.has_events && !document.chrome.has_known_category;
    if is_foreign && matches!(reading.format, Some(Format::Kineto | Format::OnnxRuntime)) {
        reading.format = None;
        return Err(not_a_trace("no event of this Chrome trace is from PyTorch or ONNX Runtime"));
    }
    document.chrome.finish(reading);
    document.rocprof.finish(reading);
    reading.facts.inferences = document.inferences.finish().or(reading.facts.inferences.take());
    Ok(())
}

impl Document {
    fn walk(&mut self, stream: &mut Stream, reading: &mut Reading) -> Result<(), Halt> {
        if stream.scan(|cursor| cursor.peek())? == b'[' {
            return stream.each(|record| self.item(record, reading));
        }
        stream.scan(|cursor| cursor.expect(b'{'))?;
        while let Some(key) = stream.key()? {
            match &key[..] {
                b"kernmark" => self.origin_ns = own::header(stream.value()?, reading)?,
                b"traceEvents" => {
                    reading.format.get_or_insert(Format::Kineto);
                    stream.each(|record| self.event(record, reading))?;
                }
                b"deviceProperties" => stream.each(|Record { fields, .. }| {
                    let named = fields.integer("id").zip(fields.text("name").map(Into::into));
                    reading.facts.device_names.extend(named);
                    Ok(())
                })?,
                b"distributedInfo" => {
                    let told: serde_json::Value =
                        serde_json::from_slice(stream.value()?).unwrap_or_default();
                    reading.facts.rank = told["rank"].as_u64();
                    reading.facts.world_size = told["world_size"].as_u64();
                }
                b"baseTimeNanoseconds" => {
                    let base = scan::string(stream.value()?);
                    reading.facts.base_ns = number::scaled(base.as_bytes(), 0).unwrap_or(0);
                }
                b"Layers" => stream.each(|record| {
                    trtexec::layer_information(record, reading);
                    Ok(())
                })?,
                _ => stream.skip()?,
            }
        }
        Ok(())
    }

    /// An item of a document that is one bare array.
    fn item(&mut self, record: Record, reading: &mut Reading) -> Result<()> {
        let has = |key| record.fields.raw(key).is_some();
        if has("ph") {
            reading.format.get_or_insert(Format::OnnxRuntime);
            return self.event(record, reading);
        } else if has("averageMs") {
            trtexec::layer_time(record.fields, reading);
        } else if has("latencyMs") {
            self.inferences.add(record.fields, reading);
        } else if reading.format == Some(Format::TrtexecProfile) && has("name") {
            reading.untimed += 1;
        }
        Ok(())
    }

    fn event(&mut self, record: Record, reading: &mut Reading) -> Result<()> {
        let phase = record.fields.bare("ph");
        self.has_events |= phase != Some(b"M");
        match phase {
            Some(b"X") if reading.format == Some(Format::Kernmark) => {
                own::event(record, self.origin_ns, reading)?;
            }
            Some(b"X") => match record.fields.bare("cat") {
                Some(category) if reading.format != Some(Format::RocprofV1Json) => {
                    self.chrome.event(category, record, reading);
                }
                _ => self.rocprof.event(record, reading),
            },
            Some(b"M") => self.rocprof.metadata(record, reading),
            _ => {}
        }
        Ok(())
    }
}
