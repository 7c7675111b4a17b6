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
    /// For operators it is by their own time.
    pub share: Option<f64>,
    /// For operators and ranges, the time outside the operators, ranges and calls within them.
    pub self_ns: Option<u64>,
    /// For those, the time of the kernels and copies that were launched within them.
    pub device_ns: Option<u64>,
    /// For operators whose inputs were recorded, the shapes that took longest.
    pub shapes: Vec<Shapes>,
    /// Whether they begin the steps.
    #[serde(skip)]
    pub(crate) is_step: bool,
}

/// An operator's calls on inputs of one set of shapes.
#[derive(Clone, Debug, PartialEq, Serialize)]
#[non_exhaustive]
pub struct Shapes {
    /// As the profiler wrote them, such as `[[64, 128], [128]]`.
    pub shapes: String,
    /// How many calls.
    pub count: u64,
    /// The sum of their durations.
    pub total_ns: u64,
}

/// So many of an operator's shapes are told apart, and so many of those are kept.
const MOST_SHAPES: [usize; 2] = [1000, 20];

/// The operators or ranges of one name, as they lie within each other.
#[derive(Clone, Copy, Default)]
pub(super) struct Nested {
    pub tally: Tally,
    pub self_ns: u64,
    pub device_ns: u64,
}

/// What is known of a span by its name.
#[derive(Clone, Copy)]
pub(super) struct Seen {
    /// The number of its kind and name.
    pub id: u64,
    pub role: Role,
    /// Whether the filter takes it.
    pub is_chosen: bool,
    pub is_step: bool,
    pub communicates: bool,
}

/// The totals of one name, and what is worked out once for it rather than for each span.
struct Entry {
    tally: Tally,
    seen: Seen,
    shapes: HashMap<String, Tally>,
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
    ids: u64,
}

impl<'a> Groups<'a> {
    pub fn new(filter: &'a Filter) -> Self {
        Self { filter, tables: BTreeMap::new(), ids: 0 }
    }

    pub fn is_empty(&self) -> bool {
        self.tables.is_empty()
    }

    /// Counts a span if the filter takes it.
    pub fn add(&mut self, span: &Span, is_in_window: bool) -> Seen {
        let (kind, name) = (span.kind, names::pooled(span.kind, &span.name));
        let table = self.tables.entry((span.attributes.target.clone(), kind)).or_default();
        let entries = &mut table.entries;
        let entry = match entries.get_mut(name) {
            Some(entry) => entry,
            None => {
                self.ids += 1;
                let seen = Seen {
                    id: self.ids,
                    role: Role::of(span),
                    is_chosen: self.filter.takes(kind, name),
                    is_step: self.filter.begins_a_step(kind, name),
                    communicates: kind == SpanKind::Dispatch && names::communicates(name),
                };
                let (tally, shapes) = Default::default();
                entries.entry(name.into()).or_insert(Entry { tally, seen, shapes })
            }
        };
        let is_chosen = entry.seen.is_chosen && is_in_window;
        if is_chosen {
            entry.tally.add(span.duration_ns);
            let shapes = span.attributes.arguments.as_ref().filter(|_| kind == SpanKind::Operator);
            shapes.inspect(|shapes| entry.add_shapes(shapes, span.duration_ns));
        }
        Seen { is_chosen, ..entry.seen }
    }

    /// Each name by its id.
    pub fn names(&self) -> HashMap<u64, &str> {
        let entries = self.tables.values().flat_map(|table| &table.entries);
        entries.map(|(name, entry)| (entry.seen.id, &**name)).collect()
    }

    /// Operators and ranges take their figures from `nested`.
    pub fn finish(self, nested: &HashMap<u64, Nested>) -> Vec<Group> {
        let mut groups = Vec::new();
        for ((target, kind), table) in self.tables {
            let group = |(name, entry): (String, Entry)| {
                let nested = nested.get(&entry.seen.id);
                entry.group(kind, name, target.clone(), nested)
            };
            groups.extend(table.entries.into_iter().filter_map(group));
        }
        in_order(groups)
    }
}

impl Entry {
    fn add_shapes(&mut self, shapes: &str, duration_ns: u64) {
        if let Some(tally) = self.shapes.get_mut(shapes) {
            tally.add(duration_ns);
        } else if self.shapes.len() < MOST_SHAPES[0] {
            self.shapes.entry(shapes.into()).or_default().add(duration_ns);
        }
    }

    fn group(
        self,
        kind: SpanKind,
        name: String,
        target: Option<String>,
        nested: Option<&Nested>,
    ) -> Option<Group> {
        let tally = nested.map_or(self.tally, |own| own.tally);
        let Times { count, min_ns, max_ns, mean_ns } = tally.times()?;
        let shapes = |(shapes, own): (String, Tally)| Shapes {
            shapes,
            count: own.count,
            total_ns: own.total_ns,
        };
        Some(Group {
            kind,
            short_name: names::shorten(kind, &name),
            name,
            target,
            count,
            total_ns: tally.total_ns,
            min_ns,
            max_ns,
            mean_ns,
            share: None,
            self_ns: nested.map(|own| own.self_ns),
            device_ns: nested.map(|own| own.device_ns),
            shapes: self.shapes.into_iter().map(shapes).collect(),
            is_step: self.seen.is_step,
        })
    }
}

/// Sorts them, and gives each its share.
fn in_order(mut groups: Vec<Group>) -> Vec<Group> {
    fn key(own: &Group) -> (&Option<String>, SpanKind, Reverse<u64>, &String) {
        (&own.target, own.kind, Reverse(own.total_ns), &own.name)
    }
    groups.sort_by(|a, b| key(a).cmp(&key(b)));
    let weight = |own: &Group| {
        own.self_ns.filter(|_| own.kind == SpanKind::Operator).unwrap_or(own.total_ns)
    };
    for table in groups.chunk_by_mut(|a, b| (&a.target, a.kind) == (&b.target, b.kind)) {
        let all_ns: u128 = table.iter().map(|own| u128::from(weight(own))).sum();
        for group in table {
            group.share = (all_ns > 0).then(|| weight(group) as f64 / all_ns as f64);
            group.shapes.sort_by(|a, b| {
                (Reverse(a.total_ns), &a.shapes).cmp(&(Reverse(b.total_ns), &b.shapes))
            });
            group.shapes.truncate(MOST_SHAPES[1]);
        }
    }
    groups
}

/// Adds up those of one kind and name.
pub(super) fn merged(groups: Vec<Group>) -> Vec<Group> {
    let mut all = BTreeMap::<_, Group>::new();
    for more in groups {
        match all.get_mut(&(more.kind, more.name.clone())) {
            Some(group) => group.absorb(more),
            None => drop(all.insert((more.kind, more.name.clone()), more)),
        }
    }
    in_order(all.into_values().collect())
}

impl Group {
    fn absorb(&mut self, more: Self) {
        let sum = |a: Option<u64>, b| a.into_iter().chain(b).reduce(u64::saturating_add);
        self.count += more.count;
        self.total_ns = self.total_ns.saturating_add(more.total_ns);
        (self.min_ns, self.max_ns) = (self.min_ns.min(more.min_ns), self.max_ns.max(more.max_ns));
        self.mean_ns = self.total_ns as f64 / self.count as f64;
        (self.self_ns, self.device_ns) =
            (sum(self.self_ns, more.self_ns), sum(self.device_ns, more.device_ns));
        for shapes in more.shapes {
            match self.shapes.iter_mut().find(|own| own.shapes == shapes.shapes) {
                Some(own) => {
                    (own.count, own.total_ns) =
                        (own.count + shapes.count, own.total_ns.saturating_add(shapes.total_ns))
                }
                None => self.shapes.push(shapes),
            }
        }
    }
}
