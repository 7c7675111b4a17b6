//! A whole trace in memory.

use std::path::Path;

use kernmark_core::{Result, Span, Warning};
use kernmark_counters::KernelCounters;

use crate::complete;
use crate::facts::{Facts, Inferences, Layer};
use crate::filter::{Filter, Selection, nothing_selected};
use crate::format::Format;
use crate::read::{self, Detail};
use crate::summary::{LaunchCheck, Summary};

/// Every span of a trace, with all that its records hold.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Trace {
    /// The kind of file that it came from.
    pub format: Format,
    /// The start of its first span before any filter, from which filters and listings count.
    pub origin_ns: Option<u64>,
    /// The spans in order of start, after those that have none.
    pub spans: Vec<Span>,
    /// The layers that trtexec's layer information describes.
    pub layers: Vec<Layer>,
    /// What is missing or doubtful.
    pub warnings: Vec<Warning>,
    pub(crate) inferences: Option<Inferences>,
    counters: Vec<KernelCounters>,
    rank: Option<u64>,
}

impl Trace {
    /// Reads the files or folders of one run. Formats are recognised by content.
    pub fn read(paths: impl IntoIterator<Item = impl AsRef<Path>>) -> Result<Self> {
        let mut spans = Vec::new();
        let (format, facts) =
            read::all(&read::owned(paths), Detail::Full, &mut |span| spans.push(*span))?;
        complete::spans(&mut spans, &facts);
        let mut warnings = facts.warnings;
        let mut launches = LaunchCheck::default();
        for span in &spans {
            launches.add(span);
        }
        launches.warn(&mut warnings);
        let origin_ns = spans.iter().find_map(|span| span.start_ns);
        Ok(Self {
            format,
            origin_ns,
            spans,
            layers: facts.layers,
            warnings,
            inferences: facts.inferences,
            counters: facts.counters,
            rank: facts.rank,
        })
    }

    /// Joins live profiles, each under its target's name. Their clocks are unrelated, so each is
    /// moved to begin where the one before it ends.
    pub fn from_profiles(profiles: impl IntoIterator<Item = (String, Vec<Span>)>) -> Self {
        let (mut spans, mut free_from) = (Vec::new(), 0u64);
        for (target, mut profile) in profiles {
            let first = profile.iter().filter_map(|span| span.start_ns).min().unwrap_or(0);
            let moved = |ns: u64| ns.saturating_sub(first).saturating_add(free_from);
            for span in &mut profile {
                span.start_ns = span.start_ns.map(moved);
                span.attributes.launch_ns = span.attributes.launch_ns.map(moved);
                span.attributes.target = Some(target.clone());
            }
            free_from = profile.iter().filter_map(Span::end_ns).max().unwrap_or(free_from);
            spans.append(&mut profile);
        }
        complete::spans(&mut spans, &Facts::default());
        let origin_ns = spans.iter().find_map(|span| span.start_ns);
        Self {
            format: Format::Kernmark,
            origin_ns,
            spans,
            layers: vec![],
            warnings: vec![],
            inferences: None,
            counters: vec![],
            rank: None,
        }
    }

    /// Keeps only the spans that the filter takes.
    pub fn retain(&mut self, filter: &Filter) -> Result<()> {
        let mut selection = Selection::new(filter, self.origin_ns)?;
        let had_spans = !self.spans.is_empty();
        self.spans.retain(|span| selection.takes(span));
        self.inferences.take_if(|_| *filter != Filter::default());
        if had_spans && self.spans.is_empty() {
            self.warnings.push(nothing_selected());
        }
        Ok(())
    }

    /// Summarises the spans in memory.
    pub fn summary(&self, filter: &Filter) -> Result<Summary> {
        let facts = Facts {
            warnings: self.warnings.clone(),
            layers: self.layers.clone(),
            inferences: self.inferences.clone(),
            counters: self.counters.clone(),
            rank: self.rank,
            ..Facts::default()
        };
        Summary::of(&self.spans, filter, filter.window(|| Ok(self.origin_ns))?, self.format, facts)
    }
}
