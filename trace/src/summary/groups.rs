//! Totals by kind and name.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use foldhash::HashMap;
use kernmark_core::{Span, SpanKind};
use serde::Serialize;

use super::launches::Role;
use crate::filter::Filter;
use crate::names;
use crate::tally::{Tally, Times};

/// The spans of one kind and name.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Group {
    /// Their kind.
    pub kind: SpanKind,
    /// Their name, as the file has it.
    pub name: String,
    /// A kernel's name demangled, without its signature and namespaces.
    pub short_name: String,
    /// The target, where the trace holds the profiles of a run.
    pub target: Option<String>,
    /// How many there are.
    pub count: u64,
    /// The sum of their durations. Spans nest and overlap, so this is not wall time.
    pub total_ns: u64,
    /// The shortest.
    pub min_ns: u64,
    /// The longest.
    pub max_ns: u64,
    /// The mean.
    pub mean_ns: f64,
    /// Their part, from 0 to 1, of the chosen spans of this kind and target, unless those sum to 0.
    pub share: Option<f64>,
}

/// The totals of one name, and what is worked out once for it rather than for each span.
struct Entry {
    tally: Tally,
    role: Role,
    is_chosen: bool,
}

/// The names of one target and kind.
#[derive(Default)]
struct Table {
    entries: HashMap<String, Entry>,
}

pub(super) struct Groups<'a> {
    filter: &'a Filter,
    /// By target and kind.
    tables: BTreeMap<(Option<String>, SpanKind), Table>,
}

impl<'a> Groups<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        Self { filter, tables: BTreeMap::new() }
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Counts a span if the filter takes it. Gives its role, and whether it was counted.
    pub fn add(&mut self, span: &Span, is_in_window: bool) -> (Role, bool) {
        let kind = span.kind;
        let table = self.tables.entry((span.attributes.target.clone(), kind)).or_default();
        let entries = &mut table.entries;
        let entry = match entries.get_mut(&span.name) {
            Some(entry) => entry,
            None => entries.entry(span.name.clone()).or_insert(Entry {
                tally: Tally::default(),
                role: Role::of(span),
                is_chosen: self.filter.takes(kind, &span.name),
            }),
        };
        let is_chosen = entry.is_chosen && is_in_window;
        if is_chosen {
            entry.tally.add(span.duration_ns);
        }
        (entry.role, is_chosen)
    }

    pub fn finish(self) -> Vec<Group> {
        let tables = self.tables.into_iter();
        tables.flat_map(|((target, kind), table)| table.groups(target, kind)).collect()
    }
}

impl Table {
    fn groups(self, target: Option<String>, kind: SpanKind) -> Vec<Group> {
        let all_ns: u128 =
            self.entries.values().map(|entry| u128::from(entry.tally.total_ns)).sum();
        let group = |(name, Entry { tally, .. }): (String, Entry)| {
            let Times { count, min_ns, max_ns, mean_ns } = tally.times()?;
            Some(Group {
                kind,
                short_name: names::shorten(kind, &name),
                name,
                target: target.clone(),
                count,
                total_ns: tally.total_ns,
                min_ns,
                max_ns,
                mean_ns,
                share: (all_ns > 0).then(|| tally.total_ns as f64 / all_ns as f64),
            })
        };
        let mut groups: Vec<_> = self.entries.into_iter().filter_map(group).collect();
        groups.sort_by(|a, b| (Reverse(a.total_ns), &a.name).cmp(&(Reverse(b.total_ns), &b.name)));
        groups
    }
}
