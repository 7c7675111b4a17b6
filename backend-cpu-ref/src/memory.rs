//! A buffer between guard zones.

use std::ffi::c_void;
use std::ops::Range;

use kernmark_core::{Buffer, BufferId, Error, ErrorKind, Overrun, Result, Tensor};
use memmap2::{MmapOptions, MmapRaw};
use rustix::mm::{MprotectFlags, mprotect};

/// The least size of the poisoned zone on each side, and a multiple of every page size.
const ZONE_BYTES: usize = 64 << 10;

/// Addresses on each side of the zones that trap, so that a far overrun crashes instead of landing
/// in another buffer. They cost no memory.
const MOAT_BYTES: usize = 64 << 20;

/// From the lowest address: moat, zone, contents, zone, moat.
pub struct Guarded {
    map: MmapRaw,
    /// The zones and the contents, within `map`.
    open: Range<usize>,
    /// The contents, within `open`.
    contents: Range<usize>,
    id: BufferId,
    buffer: Buffer,
}

impl Guarded {
    pub fn new(id: BufferId, buffer: &Buffer) -> Result<Self> {
        let refused = |error: std::io::Error| {
            let (name, bytes) = (&buffer.name, buffer.byte_len());
            let message = format!("cannot allocate the {bytes} bytes of `{name}`: {error}");
            Error::new(ErrorKind::OutOfMemory, message)
        };
        // Buffers that start at one offset in their pages make the processor mistake loads from one
        // for stores to another. The steps keep them apart, and aligned for any vector.
        let start = ZONE_BYTES + id % 8 * 512;
        let contents = start..start + buffer.byte_len();
        let open = MOAT_BYTES..MOAT_BYTES + contents.end.next_multiple_of(ZONE_BYTES) + ZONE_BYTES;
        let mut options = MmapOptions::new();
        let map =
            options.len(open.end + MOAT_BYTES).no_reserve_swap().map_anon().map_err(refused)?;
        let map = MmapRaw::from(map);
        for moat in [0, open.end] {
            // SAFETY: the moat is page-aligned and within this map, and only `open` is ever sliced.
            unsafe {
                mprotect(map.as_mut_ptr().add(moat).cast(), MOAT_BYTES, MprotectFlags::empty())
            }
            .map_err(|error| refused(error.into()))?;
        }
        let mut guarded = Self { map, open, contents, id, buffer: buffer.clone() };
        let (poison, size) = (guarded.poison(), buffer.element.size());
        for zone in guarded.zones() {
            zone.chunks_exact_mut(size).for_each(|slot| slot.copy_from_slice(&poison[..size]));
        }
        Ok(guarded)
    }

    fn poison(&self) -> [u8; 8] {
        self.buffer.element.poison(self.id).to_le_bytes()
    }

    fn open(&mut self) -> &mut [u8] {
        // SAFETY: this part of the map is readable and writable for as long as `self` lives. Kernels
        // use it only within a call, when no slice of it exists.
        unsafe {
            std::slice::from_raw_parts_mut(
                self.map.as_mut_ptr().add(self.open.start),
                self.open.len(),
            )
        }
    }

    fn zones(&mut self) -> [&mut [u8]; 2] {
        let contents = self.contents.clone();
        let (before, rest) = self.open().split_at_mut(contents.start);
        [before, &mut rest[contents.len()..]]
    }

    pub fn contents(&mut self) -> &mut [u8] {
        let contents = self.contents.clone();
        &mut self.open()[contents]
    }

    /// The address that a kernel gets. It stays valid while `self` lives, even if `self` moves.
    pub fn address(&mut self) -> *mut c_void {
        self.map.as_mut_ptr().wrapping_add(self.open.start + self.contents.start).cast()
    }

    pub fn tensor(&mut self) -> Result<Tensor> {
        Tensor::new(self.buffer.element, self.buffer.shape.clone(), self.contents().to_vec())
    }

    /// The write into a zone that is nearest to the contents, past the end first.
    pub fn overrun(&mut self) -> Option<Overrun> {
        let (id, poison, size) = (self.id, self.poison(), self.buffer.element.size());
        let length = (self.contents.len() / size) as i64;
        let written = |slot: &[u8]| slot.iter().zip(poison).any(|(byte, poison)| *byte != poison);
        let [before, after] = self.zones();
        let past = after.chunks_exact(size).position(written).map(|at| length + at as i64);
        let ahead = || before.rchunks_exact(size).position(written).map(|at| -1 - at as i64);
        past.or_else(ahead).map(|index| Overrun::new(id, index))
    }
}

pub fn no_buffer(buffer: usize) -> Error {
    Error::invalid(format!("the program has no buffer {buffer} of that size"))
}
