//! What `--explain` found inside a target.

use std::fmt;
use std::path::Path;

use kernmark_core::CompiledKernel;
use kernmark_core::text::four_digits;
use kernmark_results::{Explanation, LineText, TargetResult};

use crate::names::label;
use crate::notes::percent;
use crate::screen::Screen;
use crate::table::Kind::{Figure, Name, Words};
use crate::table::{Kind, Table};

/// A smaller share is a few stray samples.
const LEAST_SHARE: f64 = 0.005;

/// A line of source, with its share of the samples and what the compiler says of it.
pub struct SourceLine<'a> {
    pub number: u32,
    pub text: &'a str,
    pub share: Option<f64>,
    pub remarks: Vec<&'a str>,
}

/// Each run of neighbouring lines, with its file's name.
pub fn excerpts<'a>(found: &'a Explanation) -> Vec<(String, Vec<SourceLine<'a>>)> {
    let line = |LineText { file, line, text, .. }: &'a LineText| {
        let hot = found.lines.iter().find(|own| own.file == *file && own.line == *line);
        let remarks = found.remarks.iter().filter(|own| own.file == *file && own.line == *line);
        SourceLine {
            number: *line,
            text,
            share: hot.map(|own| own.share).filter(|share| *share >= LEAST_SHARE),
            remarks: remarks.map(|own| &*own.text).collect(),
        }
    };
    let runs = found.source.chunk_by(|a, b| a.file == b.file && b.line.abs_diff(a.line) == 1);
    let name = |file: &str| Path::new(file).file_name().unwrap_or_default().display().to_string();
    runs.map(|lines| (name(&lines[0].file), lines.iter().map(line).collect())).collect()
}

/// The headings of [`needs`].
pub const NEEDS: [(&str, Kind); 6] = [
    ("kernel", Name),
    ("registers", Figure),
    ("shared B", Figure),
    ("spilled B", Figure),
    ("occupancy", Figure),
    ("limited by", Words),
];

/// What a kernel needs of a card. Where its block's size is unknown, the occupancy is the best size's.
pub fn needs(kernel: &CompiledKernel) -> [Option<String>; 6] {
    let number = |need: Option<u64>| need.map(|need| need.to_string());
    let occupancy = kernel.occupancy.as_ref();
    let most = |is_known: bool| if is_known { "" } else { "≤" };
    [
        Some(kernel.name.clone()),
        number(kernel.registers),
        number(kernel.shared_bytes),
        number(kernel.spill_bytes),
        occupancy
            .map(|own| format!("{}{:.0}%", most(own.block_threads.is_some()), 100.0 * own.share)),
        occupancy.map(|own| own.limited_by.join(", ")),
    ]
}

pub fn kernels(found: &Explanation) -> Table {
    let mut table = Table::new(&NEEDS);
    found.kernels.iter().for_each(|kernel| table.row(needs(kernel)));
    table
}

pub fn counters<'a>(all: impl IntoIterator<Item = (&'a String, &'a f64)>) -> Table {
    let mut table = Table::new(&[("counter", Name), ("value", Figure)]);
    all.into_iter().for_each(|(name, value)| table.row([name.clone(), four_digits(*value)]));
    table
}

pub fn write(screen: &mut Screen<'_>, row: &TargetResult) -> fmt::Result {
    let Some(found) = &row.explanation else { return Ok(()) };
    if found.source.is_empty() && found.kernels.is_empty() && found.findings.is_empty() {
        return Ok(());
    }
    screen.blank_line()?;
    screen.line(&format!("inside {}", label(row)))?;
    for (file, lines) in excerpts(found) {
        screen.line(&format!("  {file}"))?;
        for SourceLine { number, text, share, remarks } in lines {
            let share = share.map(percent).unwrap_or_default();
            screen.line(format!("  {share:>6} {number:>5} | {text}").trim_end())?;
            for remark in remarks {
                screen.line(&format!("{:15}^ compiler: {remark}", ""))?;
            }
        }
    }
    screen.table(&kernels(found))?;
    screen.table(&counters(&found.counters))?;
    found.findings.iter().try_for_each(|finding| screen.indented(finding))
}
