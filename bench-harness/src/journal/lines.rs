//! The lines of a journal: an entry as JSON, a tab, and a checksum.
//!
//! A heading says how the entries after it were measured, so their checksums start from its own. A
//! damaged case or row then costs only itself, and nothing is taken without its headings.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{self, BufRead, BufReader, Write};

use kernmark_results::merge::Finished;
use kernmark_results::{Part, Sweep, TargetResult};
use serde::{Deserialize, Serialize};
use xxhash_rust::xxh3::xxh3_64_with_seed;

#[derive(Serialize, Deserialize)]
pub enum Entry<S, P, R, F> {
    /// The first: the plan, and the shard's number.
    Plan(S, Option<usize>),
    /// One start of kernmark, to which the cases after it belong.
    Start(P),
    /// More of what the code was built with.
    BuiltWith(BTreeMap<String, String>),
    Screened(R),
    Case(F),
}

pub type Borrowed<'a> = Entry<&'a Sweep, &'a Part, &'a TargetResult, &'a Finished>;
pub type Owned = Entry<Sweep, Part, TargetResult, Finished>;

impl<S, P, R, F> Entry<S, P, R, F> {
    fn is_heading(&self) -> bool {
        matches!(self, Self::Plan(..) | Self::Start(_) | Self::BuiltWith(_))
    }
}

/// Writes or reads the lines of one journal, in order.
#[derive(Default)]
pub struct Lines {
    last_heading: u64,
}

impl Lines {
    pub fn write(&mut self, out: &mut dyn Write, entry: &Borrowed<'_>) -> io::Result<()> {
        let mut line = serde_json::to_vec(entry)?;
        let checksum = xxh3_64_with_seed(&line, self.last_heading);
        if entry.is_heading() {
            self.last_heading = checksum;
        }
        writeln!(line, "\t{checksum:016x}")?;
        out.write_all(&line)
    }

    fn read(&mut self, line: &[u8]) -> Option<Owned> {
        let (json, written) = str::from_utf8(line).ok()?.trim_end().rsplit_once('\t')?;
        let checksum = xxh3_64_with_seed(json.as_bytes(), self.last_heading);
        if u64::from_str_radix(written, 16) != Ok(checksum) {
            return None;
        }
        let entry: Owned = serde_json::from_str(json).ok()?;
        if entry.is_heading() {
            self.last_heading = checksum;
        }
        Some(entry)
    }
}

/// What a journal holds.
#[derive(Default)]
pub struct Contents {
    pub entries: Vec<Owned>,
    /// The numbers, from 1, of the lines that are damaged or follow a damaged heading.
    pub lost_lines: Vec<usize>,
    /// The plan that its first line states, even without a checksum, as other releases may write it.
    pub stated_plan: Option<BTreeMap<String, String>>,
}

impl Contents {
    /// A kill or a power cut can leave the last line in part. That is dropped, and is no damage.
    pub fn read(file: &File) -> io::Result<Self> {
        let mut contents = Self::default();
        let mut lines = Lines::default();
        let mut reader = BufReader::new(file);
        for number in 1.. {
            let mut line = Vec::new();
            if reader.read_until(b'\n', &mut line)? == 0 {
                break;
            }
            if number == 1 {
                contents.stated_plan = stated_plan(&line);
            }
            match lines.read(&line) {
                Some(entry) => contents.entries.push(entry),
                None if line.ends_with(b"\n") => contents.lost_lines.push(number),
                None => {}
            }
        }
        Ok(contents)
    }
}

fn stated_plan(line: &[u8]) -> Option<BTreeMap<String, String>> {
    let json = line.split(|byte| *byte == b'\t').next()?;
    let entry: serde_json::Value = serde_json::from_slice(json).ok()?;
    BTreeMap::deserialize(entry.pointer("/Plan/0/plan")?).ok()
}
