//! Carries buffers to and from a session, through the file that both sides hold.
//!
//! A request costs far more than a small buffer's bytes, so those go many at a time.

use std::collections::HashMap;
use std::io;
use std::os::unix::fs::FileExt;

use kernmark_core::{Buffer, BufferId, Error, ErrorKind, Result, Role, Tensor};

use crate::link::Link;
use crate::protocol::{Read, Request, Write};

/// Up to so many bytes wait to be written together. No more than that is left in the file.
const WAITING_BYTES: usize = 4 << 20;

pub const ALIGNMENT: usize = 64;
const MOST_READ_AHEAD: usize = 256;

/// A link, with the writes that it has yet to tell of and the buffers that it has read ahead.
pub struct Carrier {
    pub link: Link,
    waiting: Vec<(BufferId, usize, usize)>,
    ahead: HashMap<BufferId, Tensor>,
    /// It doubles while nothing but reads follow each other.
    read_ahead: usize,
}

pub fn no_memory(error: io::Error) -> Error {
    Error::new(ErrorKind::OutOfMemory, format!("cannot share a buffer with Python: {error}"))
}

/// So many zeros, unless there is no room for them.
pub fn zeros(length: usize) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    bytes.try_reserve_exact(length).map_err(|error| no_memory(error.into()))?;
    bytes.resize(length, 0);
    Ok(bytes)
}

impl Carrier {
    pub fn new(link: Link) -> Self {
        Self { link, waiting: Vec::new(), ahead: HashMap::new(), read_ahead: 1 }
    }

    /// The link, for a request that may see or change the buffers.
    pub fn settled(&mut self) -> Result<&mut Link> {
        self.ahead.clear();
        self.read_ahead = 1;
        self.tell_of_writes()?;
        Ok(&mut self.link)
    }

    pub fn ask<R: Request>(&mut self, request: R) -> Result<R::Reply> {
        self.settled()?.ask(request)
    }

    fn waiting_bytes(&self) -> usize {
        self.waiting
            .last()
            .map_or(0, |(_, offset, length)| (offset + length).next_multiple_of(ALIGNMENT))
    }

    fn tell_of_writes(&mut self) -> Result<()> {
        let used = self.waiting_bytes();
        if !self.waiting.is_empty() {
            self.link.ask(Write { parts: std::mem::take(&mut self.waiting) })?;
        }
        self.release(used)
    }

    fn release(&self, used_bytes: usize) -> Result<()> {
        if used_bytes > WAITING_BYTES {
            self.link.contents.set_len(0).map_err(no_memory)
        } else {
            Ok(())
        }
    }

    pub fn write(&mut self, buffer: BufferId, bytes: &[u8]) -> Result<()> {
        self.ahead.clear();
        let offset = self.waiting_bytes();
        self.link.contents.write_all_at(bytes, offset as u64).map_err(no_memory)?;
        self.waiting.push((buffer, offset, bytes.len()));
        if self.waiting_bytes() > WAITING_BYTES { self.tell_of_writes() } else { Ok(()) }
    }

    pub fn read(&mut self, buffer: BufferId) -> Result<Tensor> {
        if let Some(tensor) = self.ahead.remove(&buffer) {
            return Ok(tensor);
        }
        self.tell_of_writes()?;
        let told = self.link.ask(Read { index: buffer, most: self.read_ahead })?;
        self.read_ahead = (2 * self.read_ahead).min(MOST_READ_AHEAD);
        let mut used = 0;
        for (id, (element, shape, offset)) in (buffer..).zip(told) {
            let mut bytes = zeros(Buffer::new("", element, shape.clone(), Role::Out)?.byte_len())?;
            self.link.contents.read_exact_at(&mut bytes, offset).map_err(no_memory)?;
            used += bytes.len();
            self.ahead.insert(id, Tensor::new(element, shape, bytes)?);
        }
        self.release(used)?;
        self.ahead
            .remove(&buffer)
            .ok_or_else(|| Error::new(ErrorKind::Crashed, "its process answered out of turn"))
    }
}
