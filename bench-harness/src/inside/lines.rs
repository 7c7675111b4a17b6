//! Turns another process's addresses into lines of the user's source.

use std::collections::HashMap;
use std::ops::Range;
use std::path::Path;

use addr2line::Loader;

use super::skid::Skid;
use super::stack::Stack;

/// Code from these folders is the system's, and its time goes to the user's line that called it.
const SYSTEM_SOURCES: [&str; 5] =
    ["/usr/include/", "/include/c++/", "/lib/gcc/", "/lib/clang/", "/sysroot/usr/"];

/// Where a stack is.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Position {
    /// The innermost line of the user's own.
    Line(String, u32),
    /// In the user's compiled code, which has no table of lines.
    Stripped,
    /// In a library with this file name, with none of the user's code below it.
    Library(String),
    Unknown,
}

struct Mapping {
    addresses: Range<usize>,
    /// Where its file begins.
    base: usize,
    file: String,
}

impl Mapping {
    /// Whether it is code that this run compiled.
    fn is_from(&self, scratch: &Path) -> bool {
        Path::new(&self.file).parent().and_then(Path::file_name) == scratch.file_name()
    }
}

pub struct Lines<'a> {
    mappings: Vec<Mapping>,
    /// The folder that the run's compiled code is in.
    scratch: &'a Path,
    loaders: HashMap<String, Option<Loader>>,
    skids: HashMap<String, Skid>,
}

impl<'a> Lines<'a> {
    /// `maps` is the process's `/proc/self/maps`.
    pub fn new(maps: &str, scratch: &'a Path) -> Self {
        let mut bases = HashMap::new();
        let mapping = |line: &str| {
            let (start, end) = line.split(' ').next()?.split_once('-')?;
            let [start, end] = [start, end].map(|text| usize::from_str_radix(text, 16).ok());
            let file = line[line.find('/')?..].to_owned();
            let base = *bases.entry(file.clone()).or_insert(start?);
            Some(Mapping { addresses: start?..end?, base, file })
        };
        Self {
            mappings: maps.lines().filter_map(mapping).collect(),
            scratch,
            loaders: HashMap::new(),
            skids: HashMap::new(),
        }
    }

    /// Where the time of a timer's sample went.
    pub fn position_of_sample(&mut self, mut stack: Stack) -> Position {
        let mapping = self.mappings.iter().find(|own| own.addresses.contains(&stack[0]));
        if let Some(Mapping { base, file, .. }) = mapping.filter(|own| own.is_from(self.scratch)) {
            let skid = self.skids.entry(file.clone());
            let skid = skid.or_insert_with(|| Skid::of(file.as_ref()).unwrap_or_default());
            stack[0] = base + skid.undo(stack[0] - base);
        }
        self.position(&stack)
    }

    pub fn position(&mut self, stack: &[usize]) -> Position {
        let mut fallback = Position::Unknown;
        for address in stack {
            let Some(mapping) = self.mappings.iter().find(|own| own.addresses.contains(address))
            else {
                continue;
            };
            let file = Path::new(&mapping.file);
            if !mapping.is_from(self.scratch) {
                if fallback == Position::Unknown {
                    let name = file.file_name().unwrap_or_default().to_string_lossy();
                    fallback = Position::Library(name.into());
                }
                continue;
            }
            let loader = self.loaders.entry(mapping.file.clone());
            let loader = loader.or_insert_with(|| Loader::new(file).ok()).as_ref();
            match loader.map(|loader| lines_at(loader, address - mapping.base)) {
                Some(lines) if !lines.is_empty() => {
                    if let Some((file, line)) = lines.into_iter().find(|(file, _)| is_users(file)) {
                        return Position::Line(file, line);
                    }
                }
                _ => fallback = Position::Stripped,
            }
        }
        fallback
    }
}

/// The line of an address, and then those that it was inlined into.
fn lines_at(loader: &Loader, offset: usize) -> Vec<(String, u32)> {
    let mut lines = Vec::new();
    let Ok(mut frames) = loader.find_frames(offset as u64) else { return lines };
    while let Ok(Some(frame)) = frames.next() {
        lines.extend(frame.location.and_then(|at| Some((at.file?.to_owned(), at.line?))));
    }
    lines
}

/// The code that kernmark wraps around a call has names in angle brackets.
fn is_users(file: &str) -> bool {
    !file.ends_with('>') && !SYSTEM_SOURCES.iter().any(|folder| file.contains(folder))
}
