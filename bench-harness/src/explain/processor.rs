//! The hot lines and the counters of C and C++.

use std::collections::{BTreeSet, HashMap};
use std::path::Path;

use indexmap::IndexMap;
use kernmark_core::{Batch, Cache, Error, Step, Values};
use kernmark_host::read_within;
use kernmark_results::{Explanation, HotLine, Isolation, LineText, TargetResult};

use super::{findings, remarks};
use crate::inside::{Lines, Position, Samples};
use crate::record::{Attempt, Record};
use crate::targets::Target;
use crate::verify::Checker;
use crate::worker::{Host, Slice, Worker};

/// With fewer samples, a share would be mostly chance.
const LEAST_SAMPLES: usize = 30;

/// The lines of source that are kept before a hot line, where its loop begins, and after it.
const CONTEXT: (u32, u32) = (4, 1);

const MOST_LINES: usize = 50;
const MOST_LINE_CHARACTERS: usize = 300;
const MOST_SOURCE_BYTES: u64 = 64 << 20;

pub fn explain(
    host: &Host,
    target: &Target,
    mut checker: Checker<'_>,
    row: &TargetResult,
    found: &mut Explanation,
) -> Attempt {
    if host.isolation != Isolation::Workers {
        found
            .notes
            .push("sampling needs a process of its own; use the command or `main_with`".into());
        return Ok(());
    }
    let mut worker = Worker::start(host)?;
    checker.prepare(&mut worker, None)?;
    checker.before_timing(&mut worker, &mut Record::default())?;
    let inside = worker.look_inside(slice_like(row))?;

    match inside.counters {
        Ok(counters) if counters.values().all(|count| *count == 0.0) => {
            found.notes.push("the counters are all zero, so they are not to be believed".into());
        }
        Ok(counters) => found.counters = counters,
        Err(why) => found.notes.push(why),
    }
    findings::of_counters(row, found);

    let (_, program) = target.program().map_err(Error::invalid)?;
    add_lines(&inside.samples, host.scratch.path(), found);
    let hot: Vec<_> =
        found.lines.iter().filter(|own| own.share >= HotLine::HOT_SHARE).cloned().collect();
    found.source = source_around(&hot, program.body.steps()?);
    if !hot.is_empty() {
        let is_clang = row.build.get("compiler").is_some_and(|own| own.contains("lang"));
        let log = worker.compile(&target.backend, "", remarks::asked_of(program, is_clang))?.log;
        found.remarks = remarks::about(&hot, &log, &found.source);
    }
    Ok(())
}

/// One batch under the conditions that the row was timed in, of about a millisecond if it may be long.
fn slice_like(row: &TargetResult) -> Slice {
    let renews = row.values == Values::New || row.restored;
    let iterations = match &row.time {
        Some(time) if !renews && row.cache == Cache::Warm => 1e6 / time.median_ns,
        _ => 1.0,
    };
    Slice {
        batch: Batch::new((iterations as u64).max(1), row.cache),
        batches: 1,
        lead_in: 0,
        renews,
        trial: None,
    }
}

fn add_lines(samples: &Samples, scratch: &Path, found: &mut Explanation) {
    let mut lines = Lines::new(&samples.maps, scratch);
    let (mut known, mut counts) = (HashMap::new(), IndexMap::<Position, usize>::new());
    for stack in &samples.stacks {
        let position = known.entry(stack).or_insert_with(|| lines.position_of_sample(*stack));
        *counts.entry(position.clone()).or_default() += 1;
    }
    counts.sort_by(|_, a, _, b| b.cmp(a));
    let all = samples.stacks.len();
    if all < LEAST_SAMPLES {
        found.notes.push(format!(
            "only {all} samples fell in it, too few to name a line; use a larger size"
        ));
        return;
    }
    for (position, count) in counts {
        let share = count as f64 / all as f64;
        match position {
            Position::Line(file, line) if found.lines.len() < MOST_LINES => {
                found.lines.push(HotLine::new(&file, line, share));
            }
            Position::Stripped if share >= 0.5 => {
                found.notes.push(
                    "its code has no debug information; take -g0 and -s out of `flags`".into(),
                );
            }
            Position::Library(name) if share >= 2.0 * HotLine::HOT_SHARE => {
                found.findings.push(format!(
                    "{:.0}% of the samples are in {name}, below no line of the source.",
                    100.0 * share
                ))
            }
            _ => {}
        }
    }
    if let Some(HotLine { file, line, share, .. }) = found.lines.first() {
        let name = Path::new(file).file_name().unwrap_or_default().display();
        found
            .findings
            .push(format!("Line {line} of {name} has {:.0}% of {all} samples.", 100.0 * share));
    }
}

/// A step's own source is taken as it was when the run began.
fn source_around(hot: &[HotLine], steps: &[Step]) -> Vec<LineText> {
    let mut kept = BTreeSet::new();
    for HotLine { file, line, .. } in hot {
        let mut sources =
            steps.iter().flat_map(|step| std::iter::once(&step.source).chain(&step.linked));
        let text = match sources.find(|source| source.path == Path::new(file)) {
            Some(source) => source.text.to_string(),
            None => String::from_utf8_lossy(
                &read_within(file.as_ref(), MOST_SOURCE_BYTES).unwrap_or_default(),
            )
            .into(),
        };
        let wanted = line.saturating_sub(CONTEXT.0)..=line.saturating_add(CONTEXT.1);
        for (number, text) in (1..).zip(text.lines()).filter(|(number, _)| wanted.contains(number))
        {
            let text: String =
                text.replace('\t', "    ").chars().take(MOST_LINE_CHARACTERS).collect();
            kept.insert(LineText::new(file, number, text.trim_end()));
        }
    }
    kept.into_iter().collect()
}
