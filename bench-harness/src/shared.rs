//! Memory that all processes of a run share, for right answers and inputs from files.
//!
//! It has no name in any file system, so the system frees it however the run ends.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::sync::atomic::{AtomicU64, Ordering};

use kernmark_core::text::quantity;
use kernmark_core::{ElementType, Error, ErrorKind, Result};
use memmap2::{Mmap, MmapOptions};
use serde::{Deserialize, Serialize};

use crate::buffers::Elements;

/// Enough for any element and any vector.
const ALIGNMENT: u64 = 64;

/// Tensors are added at its end. Only one process uses it at a time.
pub struct SharedMemory {
    pub file: File,
}

/// Where a tensor is in shared memory.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Stored {
    /// Unlike its offset, this is never used again.
    pub key: u64,
    offset: u64,
    pub element: ElementType,
    pub shape: Vec<usize>,
}

/// A stored tensor, which this process can read but not write.
pub struct Mapped<'a> {
    stored: &'a Stored,
    map: Mmap,
}

/// Frees all that was stored after it was made, when it is dropped.
pub struct Scope<'a> {
    memory: &'a SharedMemory,
    length: u64,
}

fn refusal(error: io::Error) -> Error {
    Error::unavailable(format!("cannot use shared memory: {error}"))
}

impl SharedMemory {
    pub fn new() -> Result<Self> {
        let file = rustix::fs::memfd_create("kernmark", rustix::fs::MemfdFlags::CLOEXEC)
            .map(File::from)
            .map_err(io::Error::from);
        Ok(Self { file: file.map_err(refusal)? })
    }

    /// The most that the system lets it hold. It counts as a file.
    pub fn limit_bytes() -> Option<u64> {
        rustix::process::getrlimit(rustix::process::Resource::Fsize).current
    }

    pub fn length(&self) -> Result<u64> {
        Ok(self.file.metadata().map_err(refusal)?.len())
    }

    pub fn scope(&self) -> Result<Scope<'_>> {
        Ok(Scope { memory: self, length: self.length()? })
    }

    pub fn store(&self, elements: Elements<'_>) -> Result<Stored> {
        static STORED: AtomicU64 = AtomicU64::new(0);
        let offset = self.length()?.next_multiple_of(ALIGNMENT);
        self.file.write_all_at(elements.bytes, offset).map_err(|error| {
            let needed = quantity(offset as f64 + elements.bytes.len() as f64, "B");
            let message =
                format!("cannot have {needed} of shared memory: {error}; use a smaller size");
            Error::new(ErrorKind::OutOfMemory, message)
        })?;
        let key = u64::from(std::process::id()) << 40 | STORED.fetch_add(1, Ordering::Relaxed);
        Ok(Stored { key, offset, element: elements.element, shape: elements.shape.to_vec() })
    }

    pub fn map<'a>(&self, stored: &'a Stored) -> Result<Mapped<'a>> {
        let bytes = stored.byte_len();
        // SAFETY: a stored tensor is never written again, and its scope ends only between requests,
        // when no process has it mapped.
        let map = unsafe { MmapOptions::new().offset(stored.offset).len(bytes).map(&self.file) };
        Ok(Mapped { stored, map: map.map_err(refusal)? })
    }
}

impl Stored {
    pub fn byte_len(&self) -> usize {
        self.shape.iter().product::<usize>() * self.element.size()
    }
}

impl Mapped<'_> {
    pub fn elements(&self) -> Elements<'_> {
        Elements { element: self.stored.element, shape: &self.stored.shape, bytes: &self.map }
    }
}

impl Scope<'_> {
    /// Lets all that was stored in it stay.
    pub fn keep(self) {
        std::mem::forget(self);
    }
}

impl Drop for Scope<'_> {
    fn drop(&mut self) {
        // Memory that stays is freed with the run.
        let _ = self.memory.file.set_len(self.length);
    }
}
