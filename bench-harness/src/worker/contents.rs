//! What a buffer is filled with.

use kernmark_core::contents::Pattern;
use kernmark_core::{Buffer, BufferId, Error, Result};
use serde::{Deserialize, Serialize};

use crate::buffers::{self, Change};
use crate::shared::{SharedMemory, Stored};

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub enum Contents {
    Pattern(Pattern),
    Stored(Stored),
    /// What the user's Python makes under this seed.
    Drawn(u64),
    Changed(Box<Contents>, Change),
}

pub type Writes = Vec<(BufferId, Contents)>;

/// Each is made to a buffer in turn.
pub type Changes = Vec<(BufferId, Change)>;

/// The same buffers, with other contents for some.
pub fn replaced(mut writes: Writes, others: &Writes) -> Writes {
    for (id, contents) in &mut writes {
        if let Some((_, other)) = others.iter().find(|(own, _)| own == id) {
            contents.clone_from(other);
        }
    }
    writes
}

pub fn changed(mut writes: Writes, changes: &[(BufferId, Change)]) -> Writes {
    for (id, change) in changes {
        if let Some((_, contents)) = writes.iter_mut().find(|(own, _)| own == id) {
            *contents = Contents::Changed(Box::new(contents.clone()), *change);
        }
    }
    writes
}

/// Any odd step visits every key once.
const KEY_STEP: u64 = 0x9e37_79b9_7f4a_7c15;

impl Contents {
    /// Makes it values that it has never been, if it is random.
    pub fn renew(&mut self) {
        self.reseed(&|key| key.wrapping_add(KEY_STEP));
    }

    /// Makes it other values of the same kind, if it is random.
    pub fn reseed(&mut self, new: &impl Fn(u64) -> u64) {
        match self {
            Self::Pattern(Pattern { key, .. }) | Self::Drawn(key) => *key = new(*key),
            Self::Stored(_) => {}
            Self::Changed(base, change) => {
                base.reseed(new);
                change.reseed(new(0));
            }
        }
    }

    /// The seed that the user's code must make it under, if that does.
    pub fn drawn_seed(&self) -> Option<u64> {
        match self {
            Self::Drawn(seed) => Some(*seed),
            Self::Changed(base, _) => base.drawn_seed(),
            _ => None,
        }
    }

    /// Writes the elements from the index `first` on. For what is drawn, `bytes` must hold that already.
    pub fn write(
        &self,
        buffer: &Buffer,
        shared: &SharedMemory,
        first: usize,
        bytes: &mut [u8],
    ) -> Result<()> {
        match self {
            Self::Pattern(pattern) if first == 0 => buffers::fill(bytes, pattern),
            Self::Pattern(pattern) => pattern.write(first as u64, bytes),
            Self::Stored(stored) => {
                let (mapped, start) = (shared.map(stored)?, first * stored.element.size());
                let own = mapped.elements().bytes.get(start..start + bytes.len());
                bytes.copy_from_slice(own.ok_or_else(|| {
                    Error::invalid(format!("`{}` has another size", buffer.name))
                })?);
            }
            Self::Drawn(_) => {}
            Self::Changed(base, change) => {
                base.write(buffer, shared, first, bytes)?;
                change.apply(buffer.element, first, bytes);
            }
        }
        Ok(())
    }

    pub fn to_bytes(&self, buffer: &Buffer, shared: &SharedMemory) -> Result<Vec<u8>> {
        let mut bytes = vec![0; buffer.byte_len()];
        self.write(buffer, shared, 0, &mut bytes).map(|()| bytes)
    }
}
