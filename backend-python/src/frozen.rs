//! Freezes a session's processes, and reads and writes its memory while they are.

use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::unix::fs::FileExt;
use std::path::{Path, PathBuf};
use std::time::Instant;

use kernmark_core::{Buffer, ElementType, Error, ErrorKind, Result, Role, Tensor};
use kernmark_host::entries;
use rustix::process::{Pid, Signal};
use rustix::thread::{CpuSet, sched_getaffinity, sched_setaffinity};

use crate::contents::zeros;
use crate::link::Link;
use crate::protocol::Place;

/// In an entry of `/proc/PID/pagemap`: the page is a file's, or shared.
const PAGE_IS_SHARED: u64 = 1 << 61;

/// The same: the page is mapped only here, or swapped out. One that was never written is neither.
const PAGE_IS_ITS_OWN: u64 = 1 << 56 | 1 << 62;

/// The hold on a session's process from outside. It is taken before any candidate's code runs there.
pub struct Frozen {
    pid: Pid,
    /// Of its first thread.
    stat: File,
    memory: File,
    pages: File,
    /// No array that it tells of may reach over more.
    most_bytes: usize,
}

impl Frozen {
    pub fn of(link: &Link, most_bytes: usize) -> Result<Self> {
        let refusal = |why: io::Error| {
            Error::unavailable(format!("cannot reach into a candidate's process: {why}"))
        };
        let pid = link.process().ok_or_else(|| refusal(io::ErrorKind::NotFound.into()))?;
        let stat = File::open(format!("/proc/{pid}/task/{pid}/stat")).map_err(refusal)?;
        let memory = File::options()
            .read(true)
            .write(true)
            .open(format!("/proc/{pid}/mem"))
            .map_err(refusal)?;
        let pages = File::open(format!("/proc/{pid}/pagemap")).map_err(refusal)?;
        Ok(Self { pid, stat, memory, pages, most_bytes })
    }

    /// Stops the session's group, and returns the time from which none of it has run.
    ///
    /// Once one thread of a process has stopped, the system has told all its others to.
    pub fn freeze(&self, link: &mut Link) -> Result<Instant> {
        loop {
            link.signal(Signal::STOP);
            match state_in(&self.stat) {
                Some(b'T') => break,
                Some(b'Z' | b'X') | None => {
                    link.signal(Signal::KILL);
                    return Err(link
                        .receive::<()>()
                        .err()
                        .unwrap_or(Error::new(ErrorKind::Crashed, "its process has gone")));
                }
                Some(_) => std::thread::yield_now(),
            }
        }
        let mut stopped = Instant::now();
        // A thread that is in a long system call goes on to its end.
        while !has_stopped(Path::new(&format!("/proc/{}", self.pid))) {
            link.signal(Signal::STOP);
            std::thread::yield_now();
            stopped = Instant::now();
        }
        if self.others().is_empty() {
            return Ok(stopped);
        }
        while !self.others().iter().all(|process| has_stopped(process)) {
            link.signal(Signal::STOP);
            std::thread::yield_now();
        }
        Ok(Instant::now())
    }

    /// The folders in `/proc` of the other processes in its group.
    fn others(&self) -> Vec<PathBuf> {
        let is_other = |entry: &std::fs::DirEntry| {
            let pid = entry.file_name().to_str().and_then(|name| Pid::from_raw(name.parse().ok()?));
            pid.is_some_and(|pid| pid != self.pid && group_of(pid) == Some(self.pid))
        };
        std::fs::read_dir("/proc")
            .into_iter()
            .flatten()
            .flatten()
            .filter(is_other)
            .map(|own| own.path())
            .collect()
    }

    /// Keeps all threads of its group on so many of the cores that this thread may use.
    pub fn hold_to_cores(&self, count: usize) {
        let (Ok(own), mut cores) = (sched_getaffinity(None), CpuSet::new()) else { return };
        let usable = (0..CpuSet::MAX_CPU).filter(|core| own.is_set(*core));
        usable.take(count).for_each(|core| cores.set(core));
        let processes = self.others().into_iter().chain([format!("/proc/{}", self.pid).into()]);
        for task in processes.flat_map(|process| entries(&process.join("task"), "")) {
            let thread =
                task.file_name().and_then(|name| Pid::from_raw(name.to_str()?.parse().ok()?));
            // It fails only for a thread that has ended.
            let _ = thread.map(|thread| sched_setaffinity(Some(thread), &cores));
        }
    }

    pub fn threads(&self) -> usize {
        entries(Path::new(&format!("/proc/{}/task", self.pid)), "").len()
    }

    /// The addresses that an array reaches over.
    pub fn span(
        &self,
        Place(address, strides): &Place,
        element: ElementType,
        shape: &[usize],
    ) -> Option<Range<u64>> {
        let bytes = self.layout(element, shape, strides).ok()?.span_bytes;
        Some(*address..address.saturating_add(bytes as u64))
    }

    pub fn is_contiguous(
        &self,
        Place(_, strides): &Place,
        element: ElementType,
        shape: &[usize],
    ) -> bool {
        self.layout(element, shape, strides).is_ok_and(|own| own.is_contiguous)
    }

    /// The address of an element, by its index in row-major order.
    pub fn address_of(
        Place(address, strides): &Place,
        element: ElementType,
        shape: &[usize],
        index: usize,
    ) -> u64 {
        let (mut rest, mut offset) = (index, if strides.is_empty() { index } else { 0 });
        for (extent, stride) in shape.iter().zip(strides).rev() {
            offset += rest % extent * stride;
            rest /= extent;
        }
        address.saturating_add((offset * element.size()) as u64)
    }

    /// Whether a write to these addresses may show at others too. It is known once they are read or written.
    pub fn is_shared(&self, span: Range<u64>) -> bool {
        self.page_entries(span.clone()).iter().any(|entry| entry & PAGE_IS_SHARED != 0)
            // The system's huge page of zeros has that mark too, and lies in no file.
            && self.maps_a_file(&span).unwrap_or(true)
    }

    /// Shared memory counts as one.
    fn maps_a_file(&self, span: &Range<u64>) -> Option<bool> {
        let maps = std::fs::read(format!("/proc/{}/maps", self.pid)).ok()?;
        for line in String::from_utf8_lossy(&maps).lines() {
            let mut fields = line.split_whitespace();
            let ((start, end), inode) = (fields.next()?.split_once('-')?, fields.nth(3)?);
            let [start, end] = [start, end].map(|own| u64::from_str_radix(own, 16).ok());
            if start? < span.end && span.start < end? && inode != "0" {
                return Some(true);
            }
        }
        Some(false)
    }

    /// How many of these bytes lie in pages that the system has yet to give memory.
    pub fn unwritten_bytes(&self, span: Range<u64>) -> usize {
        let entries = self.page_entries(span);
        let is_unwritten =
            |entry: &&u64| *entry & PAGE_IS_ITS_OWN == 0 || *entry & PAGE_IS_SHARED != 0;
        entries.iter().filter(is_unwritten).count() * rustix::param::page_size()
    }

    fn page_entries(&self, span: Range<u64>) -> Vec<u64> {
        let page = rustix::param::page_size() as u64;
        let (first, end) = (span.start / page, span.end.div_ceil(page));
        let mut bytes = vec![0; 8 * (end - first) as usize];
        if self.pages.read_exact_at(&mut bytes, 8 * first).is_err() {
            return Vec::new();
        }
        bytes.as_chunks().0.iter().copied().map(u64::from_ne_bytes).collect()
    }

    pub fn read(
        &self,
        Place(address, strides): &Place,
        element: ElementType,
        shape: &[usize],
    ) -> Result<Tensor> {
        let layout = self.layout(element, shape, strides)?;
        let mut span = zeros(layout.span_bytes)?;
        self.memory.read_exact_at(&mut span, *address).map_err(unreachable)?;
        if state_in(&self.stat) != Some(b'T') {
            return Err(Error::new(ErrorKind::Crashed, "its process ran while it was frozen"));
        }
        if layout.is_contiguous {
            return Tensor::new(element, shape.into(), span);
        }
        let mut bytes = zeros(layout.bytes)?;
        let slots = bytes.chunks_exact_mut(element.size()).zip(layout.offsets());
        slots.for_each(|(slot, offset)| slot.copy_from_slice(&span[offset..][..element.size()]));
        Tensor::new(element, shape.into(), bytes)
    }

    pub fn write(
        &self,
        Place(address, strides): &Place,
        buffer: &Buffer,
        bytes: &[u8],
    ) -> Result<()> {
        let layout = self.layout(buffer.element, &buffer.shape, strides)?;
        if layout.is_contiguous {
            return self.write_at(*address, bytes);
        }
        let mut span = zeros(layout.span_bytes)?;
        self.memory.read_exact_at(&mut span, *address).map_err(unreachable)?;
        for (element, offset) in bytes.chunks_exact(buffer.element.size()).zip(layout.offsets()) {
            span[offset..][..element.len()].copy_from_slice(element);
        }
        self.write_at(*address, &span)
    }

    pub fn write_at(&self, address: u64, bytes: &[u8]) -> Result<()> {
        self.memory.write_all_at(bytes, address).map_err(unreachable)
    }

    fn layout<'a>(
        &self,
        element: ElementType,
        shape: &'a [usize],
        strides: &'a [usize],
    ) -> Result<Layout<'a>> {
        let bytes = Buffer::new("an output", element, shape.into(), Role::Out)?.byte_len();
        let (mut is_contiguous, mut inner, mut last) = (true, 1_usize, 0_usize);
        for (extent, stride) in shape.iter().zip(strides).rev().filter(|_| bytes > 0) {
            is_contiguous &= *extent == 1 || *stride == inner;
            inner *= extent;
            last = last.saturating_add((extent - 1).saturating_mul(*stride));
        }
        let span_bytes = if is_contiguous {
            bytes
        } else {
            last.saturating_add(1).saturating_mul(element.size())
        };
        if bytes.max(span_bytes) > self.most_bytes
            || !strides.is_empty() && strides.len() != shape.len()
        {
            return Err(Error::new(
                ErrorKind::OutOfMemory,
                format!("an array of the shape {shape:?} is too large to read"),
            ));
        }
        Ok(Layout { size: element.size(), shape, strides, bytes, span_bytes, is_contiguous })
    }
}

struct Layout<'a> {
    size: usize,
    shape: &'a [usize],
    strides: &'a [usize],
    bytes: usize,
    /// From its first element to the end of its last.
    span_bytes: usize,
    is_contiguous: bool,
}

impl Layout<'_> {
    /// Of each element in row-major order, in bytes.
    fn offsets(&self) -> impl Iterator<Item = usize> {
        let (mut index, mut offset) = (vec![0; self.shape.len()], 0);
        std::iter::repeat_with(move || {
            let own = offset * self.size;
            for ((at, extent), stride) in index.iter_mut().zip(self.shape).zip(self.strides).rev() {
                *at += 1;
                if at != extent {
                    offset += stride;
                    break;
                }
                (*at, offset) = (0, offset - (extent - 1) * stride);
            }
            own
        })
    }
}

fn unreachable(error: io::Error) -> Error {
    Error::new(ErrorKind::Crashed, format!("an array is not where its process says: {error}"))
}

/// `None` for a thread of the system's own, which is in no group.
fn group_of(pid: Pid) -> Option<Pid> {
    Pid::from_raw(
        nix::unistd::getpgid(Some(nix::unistd::Pid::from_raw(pid.as_raw_pid()))).ok()?.as_raw(),
    )
}

/// The letter that follows a thread's name, which may itself hold a bracket.
fn state_in(stat: &File) -> Option<u8> {
    let mut start = [0; 64];
    let length = stat.read_at(&mut start, 0).ok()?;
    start.get(start[..length].iter().rposition(|byte| *byte == b')')? + 2).copied()
}

fn has_stopped(process: &Path) -> bool {
    let mut states = entries(&process.join("task"), "")
        .into_iter()
        .filter_map(|own| state_in(&File::open(own.join("stat")).ok()?));
    states.all(|state| b"TZX".contains(&state))
}
