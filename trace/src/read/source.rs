//! Opens a file, through gzip if need be, as a database or as text.

use std::fs::File;
use std::io::{self, Chain, Cursor, Read};
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use encoding_rs_io::DecodeReaderBytesBuilder;
use flate2::read::MultiGzDecoder;
use kernmark_core::{Error, Result};

use super::errors::{not_a_trace, unreadable};
use super::reading::Detail;

/// How much of a text is looked at to recognise it.
const HEAD_BYTES: u64 = 1 << 20;

/// A stream whose beginning can be looked at without using it up, so that pipes work too.
pub(super) struct Peeked(Chain<Cursor<Vec<u8>>, Box<dyn Read + Send>>);

impl Peeked {
    fn new(mut stream: impl Read + Send + 'static, length: u64) -> Result<Self> {
        let mut head = Vec::new();
        stream.by_ref().take(length).read_to_end(&mut head).map_err(unreadable)?;
        Ok(Self(Cursor::new(head).chain(Box::new(stream))))
    }

    pub fn head(&self) -> &[u8] {
        self.0.get_ref().0.get_ref()
    }

    /// Passes over the first bytes of the head.
    pub fn skip(&mut self, length: usize) {
        self.0.get_mut().0.set_position(length as u64);
    }
}

impl Read for Peeked {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer)
    }
}

pub(super) enum Content {
    Database(Peeked),
    /// UTF-8, without a byte-order mark.
    Text(Peeked),
}

/// The file's content, and a flag that is set once its gzip stream turns out to be cut off.
pub(super) fn open(path: &Path, detail: Detail) -> Result<(Content, Arc<AtomicBool>)> {
    let cut = Arc::new(AtomicBool::new(false));
    let mut bytes = Peeked::new(File::open(path).map_err(unreadable)?, 100)?;
    if bytes.head().starts_with(b"\x1f\x8b") {
        bytes = Peeked::new(UpToTheCut(MultiGzDecoder::new(bytes), cut.clone()), 100)?;
    }
    if bytes.head().starts_with(b"SQLite format 3\0") {
        return Ok((Content::Database(bytes), cut));
    }
    if bytes.head().starts_with(b"NVIDIA Tegra Profiler Report") || is_nsys_report(path) {
        return Err(export_first());
    }
    if bytes.head().is_empty() {
        return Err(not_a_trace("the file is empty"));
    }
    let text = DecodeReaderBytesBuilder::new().utf8_passthru(true).strip_bom(true).build(bytes);
    let length = if detail == Detail::Format { HEAD_BYTES } else { u64::MAX };
    Ok((Content::Text(Peeked::new(text.take(length), HEAD_BYTES)?), cut))
}

pub(super) fn is_nsys_report(path: &Path) -> bool {
    path.extension().is_some_and(|end| end == "nsys-rep" || end == "qdrep")
}

pub(super) fn export_first() -> Error {
    Error::invalid(
        "only Nsight Systems reads its own reports; run `nsys export --type sqlite REPORT` and \
         name the .sqlite file that it writes",
    )
}

/// Ends quietly where a gzip stream breaks off, so that the records before it are kept.
struct UpToTheCut<R>(R, Arc<AtomicBool>);

impl<R: Read> Read for UpToTheCut<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        match self.0.read(buffer) {
            Err(error) if error.kind() == io::ErrorKind::UnexpectedEof => {
                self.1.store(true, Ordering::Release);
                Ok(0)
            }
            other => other,
        }
    }
}
