//! A buffer on the device, between two guard zones.

use kernmark_core::{Buffer, BufferId, Overrun, Result, Tensor};

use crate::Session;

/// A multiple of every alignment that a kernel may count on.
const GUARD_BYTES: usize = 64 << 10;

pub struct Guarded {
    pub address: u64,
    id: BufferId,
    pub buffer: Buffer,
}

impl Guarded {
    pub fn new(session: &mut Session, id: BufferId, buffer: &Buffer) -> Result<Self> {
        let start = session.allocate(buffer.byte_len() + 2 * GUARD_BYTES);
        let start = start.map_err(|error| error.at(format!("the buffer `{}`", buffer.name)))?;
        let guarded = Self { address: start + GUARD_BYTES as u64, id, buffer: buffer.clone() };
        let pattern = guarded.pattern();
        guarded.zones().into_iter().try_for_each(|zone| session.upload(zone, pattern.bytes()))?;
        Ok(guarded)
    }

    fn zones(&self) -> [u64; 2] {
        [self.address - GUARD_BYTES as u64, self.address + self.buffer.byte_len() as u64]
    }

    /// It differs between buffers, so that copying one's guard zone over another's shows.
    fn pattern(&self) -> Tensor {
        let element = self.buffer.element;
        let bits = element.poison(self.id);
        Tensor::from_bits(element, vec![GUARD_BYTES / element.size()], || bits)
    }

    pub fn overrun(&self, session: &Session) -> Result<Option<Overrun>> {
        let (pattern, size) = (self.pattern(), self.buffer.element.size());
        let [before, after] = self.zones().map(|zone| session.download(zone, GUARD_BYTES));
        let differs = |(got, want): (&u8, &u8)| got != want;
        let past = after?.iter().zip(pattern.bytes()).position(differs);
        let past = past.map(|byte| ((self.buffer.byte_len() + byte) / size) as i64);
        let ahead = before?.iter().zip(pattern.bytes()).rposition(differs);
        let ahead = ahead.map(|byte| (byte / size) as i64 - (GUARD_BYTES / size) as i64);
        Ok(past.or(ahead).map(|index| Overrun::new(self.id, index)))
    }
}
