//! HSA traces of the Radeon Compute Profiler and CodeXL.
//!
//! One section lists each thread's calls with their arguments, the next their times in the same
//! order, and a third the packets that the queues ran.

mod entries;

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read};

use kernmark_core::{Error, Result};

use self::entries::whole;
use super::errors::{RECORD_LIMIT, too_long, unreadable};
use super::reading::Reading;
use super::source::Peeked;
use super::values::text;
use crate::format::Format;

pub(super) fn recognises(head: &[u8]) -> bool {
    head.split(|byte| *byte == b'\n').any(|line| line.starts_with(b"TraceFileVersion="))
}

#[derive(Clone, Copy, Default, PartialEq)]
enum Section {
    #[default]
    Header,
    Calls,
    Times,
    Packets,
    Other,
}

/// The lines of one thread, or of the packet section: an id and a count, then the entries.
#[derive(Default)]
struct Block {
    thread: Option<u64>,
    count: Option<u64>,
    seen: u64,
}

#[derive(Default)]
struct Parser {
    section: Section,
    block: Block,
    has_queue_index: bool,
    has_hsa_section: bool,
    /// Each thread's calls, waiting for their times.
    calls: BTreeMap<u64, Vec<String>>,
    timed_calls: u64,
    dispatches: u64,
}

pub(super) fn read(source: Peeked, reading: &mut Reading) -> Result<()> {
    reading.format = Some(Format::Atp);
    let (mut source, mut parser, mut line) = (BufReader::new(source), Parser::default(), vec![]);
    for number in 1.. {
        line.clear();
        let mut limited = source.by_ref().take(RECORD_LIMIT as u64 + 1);
        match limited.read_until(b'\n', &mut line).map_err(unreadable)? {
            0 => break,
            length if length > RECORD_LIMIT => return Err(too_long(number)),
            _ => {}
        }
        match parser.line(text(&line).trim(), reading) {
            Err(_) if !line.ends_with(b"\n") => reading.cut_off = true,
            outcome => outcome.map_err(|error| error.at(format!("line {number}")))?,
        }
    }
    if !parser.has_hsa_section {
        return Err(Error::invalid(
            "this .atp file has no HSA section, and OpenCL traces are not read; \
             record with `rcprof --hsatrace`",
        ));
    }
    let listed: u64 = parser.calls.values().map(|calls| calls.len() as u64).sum();
    reading.cut_off |= parser.block_is_short() || parser.section == Section::Calls;
    if !reading.cut_off {
        reading.untimed += listed.saturating_sub(parser.timed_calls);
    }
    Ok(())
}

impl Parser {
    fn block_is_short(&self) -> bool {
        self.block.count.map_or(self.block.thread.is_some(), |count| self.block.seen < count)
    }

    fn line(&mut self, line: &str, reading: &mut Reading) -> Result<()> {
        if line.starts_with("=====") {
            reading.cut_off |= self.block_is_short() || !line.ends_with("=====");
            self.block = Block::default();
            self.section = match line.trim_matches('=').trim_start_matches("CodeXL ") {
                "hsa API Trace Output" => Section::Calls,
                "hsa Timestamp Output" => Section::Times,
                "hsa Kernel Timestamp Output" => Section::Packets,
                _ => Section::Other,
            };
            self.has_hsa_section |= self.section != Section::Other;
            return Ok(());
        }
        match self.section {
            Section::Header => {
                if let Some(version) = line.strip_prefix("TraceFileVersion=") {
                    let parts = version.split('.').map(|part| part.parse().unwrap_or(0));
                    self.has_queue_index = parts.ge([3u32, 2]);
                }
                Ok(())
            }
            Section::Other => Ok(()),
            Section::Packets => self.packet_line(line, reading),
            Section::Calls | Section::Times if line.is_empty() => Ok(()),
            Section::Calls | Section::Times => self.thread_line(line, reading),
        }
    }

    fn packet_line(&mut self, line: &str, reading: &mut Reading) -> Result<()> {
        if self.block.count.is_none() {
            self.block.count = (!line.is_empty()).then(|| whole(line, "a count")).transpose()?;
            return Ok(());
        }
        // Barriers and the empty lines of dropped kernels count as entries, but have no times.
        let is_barrier =
            line.contains("HSA_PACKET_TYPE_") && !line.contains("HSA_PACKET_TYPE_KERNEL_DISPATCH");
        if !line.is_empty() && !is_barrier {
            entries::dispatch(line, self.dispatches, self.has_queue_index, reading)?;
            self.dispatches += 1;
        }
        self.block.seen += 1;
        Ok(())
    }

    fn thread_line(&mut self, line: &str, reading: &mut Reading) -> Result<()> {
        if self.block.count == Some(self.block.seen) {
            self.block = Block::default();
        }
        let Block { thread: Some(thread), count: Some(_), seen } = self.block else {
            match self.block.thread {
                None => self.block.thread = Some(whole(line, "a thread id")?),
                Some(_) => self.block.count = Some(whole(line, "a count")?),
            }
            return Ok(());
        };
        let calls = self.calls.entry(thread).or_default();
        if self.section == Section::Calls {
            calls.push(line.to_owned());
        } else if let Some(call) = calls.get(seen as usize) {
            self.timed_calls += 1;
            let place = entries::Place { thread, sequence: seen, id: self.timed_calls };
            entries::call(call, line, &place, reading)?;
        }
        self.block.seen += 1;
        Ok(())
    }
}
