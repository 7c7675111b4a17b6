//! Which spans a summary, listing or export is about.

use foldhash::HashMap;
use kernmark_core::codes::Code;
use kernmark_core::{Error, Result, Span, SpanKind, Warning};

use crate::names;

/// Chooses spans. The default takes them all; a span must pass every part that is set.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct Filter {
    /// Takes spans of any of these kinds.
    pub kinds: Vec<SpanKind>,
    /// Takes spans whose name, as recorded, demangled or shortened, holds any of these texts,
    /// in either case.
    pub names: Vec<String>,
    /// Takes spans that start this long after the trace's first span, or later.
    pub from_ns: Option<u64>,
    /// Takes spans that start less than this long after the trace's first span.
    pub to_ns: Option<u64>,
    /// A text in the name of the range or kernel that begins each step. By default it is `ProfilerStep`.
    pub step: Option<String>,
}

impl Filter {
    pub(crate) fn takes(&self, kind: SpanKind, name: &str) -> bool {
        (self.kinds.is_empty() || self.kinds.contains(&kind))
            && (self.names.is_empty() || holds_any(kind, name, &self.names))
    }

    pub(crate) fn begins_a_step(&self, kind: SpanKind, name: &str) -> bool {
        match &self.step {
            Some(text) => holds_any(kind, name, std::slice::from_ref(text)),
            None => kind == SpanKind::Range && name == names::PROFILER_STEP,
        }
    }

    /// The filter's times on the trace's own clock. The origin may cost a pass over the file, so
    /// it is asked for only when needed.
    pub(crate) fn window(&self, origin: impl FnOnce() -> Result<Option<u64>>) -> Result<Window> {
        if self.from_ns.is_none() && self.to_ns.is_none() {
            return Ok(Window(None));
        }
        let (from, to) = (self.from_ns.unwrap_or(0), self.to_ns.unwrap_or(u64::MAX));
        if from >= to {
            return Err(Error::invalid("the time filter must end after it begins"));
        }
        let origin = origin()?.ok_or_else(|| {
            Error::invalid("this trace has no start times, so it cannot be filtered by time")
        })?;
        Ok(Window(Some((origin.saturating_add(from), origin.saturating_add(to)))))
    }
}

fn holds_any(kind: SpanKind, name: &str, texts: &[String]) -> bool {
    let holds_a_text = |name: &str| {
        let name = name.to_lowercase();
        texts.iter().any(|text| name.contains(&text.to_lowercase()))
    };
    holds_a_text(name)
        || holds_a_text(&names::demangle(name))
        || holds_a_text(&names::shorten(kind, name))
}

/// A stretch of the trace's clock, or all of time.
#[derive(Clone, Copy)]
pub(crate) struct Window(Option<(u64, u64)>);

impl Window {
    pub fn takes(self, span: &Span) -> bool {
        self.0.is_none_or(|(from, to)| span.start_ns.is_some_and(|at| (from..to).contains(&at)))
    }

    /// The start and end of the part of a span that lies inside.
    pub fn clip(self, start_ns: u64, duration_ns: u64) -> Option<[u64; 2]> {
        let (from, to) = self.0.unwrap_or((0, u64::MAX));
        let (start, end) = (start_ns.max(from), start_ns.checked_add(duration_ns)?.min(to));
        (start < end || (from..to).contains(&start_ns)).then_some([start, end])
    }
}

/// A filter at work on one trace. It judges each name once, since demangling is slow.
pub(crate) struct Selection {
    filter: Filter,
    window: Window,
    verdicts: HashMap<(SpanKind, String), bool>,
}

impl Selection {
    /// The origin is the start of the trace's first span.
    pub fn new(filter: &Filter, origin_ns: Option<u64>) -> Result<Self> {
        let window = filter.window(|| Ok(origin_ns))?;
        Ok(Self { filter: filter.clone(), window, verdicts: HashMap::default() })
    }

    pub fn takes(&mut self, span: &Span) -> bool {
        if !self.window.takes(span) {
            return false;
        }
        if self.filter.names.is_empty() {
            return self.filter.takes(span.kind, &span.name);
        }
        let verdict = self.verdicts.entry((span.kind, span.name.clone()));
        *verdict.or_insert_with(|| self.filter.takes(span.kind, &span.name))
    }
}

pub(crate) fn nothing_selected() -> Warning {
    Warning::new(Code::NothingSelected, "the filters leave none of this trace's spans")
}
