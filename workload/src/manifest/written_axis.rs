//! An axis as a manifest or the builder gives it.

use std::fmt;

use kernmark_core::axis::AxisValue;
use serde::Deserialize;
use serde::de::{self, Deserializer, MapAccess, SeqAccess, Visitor};

use crate::axes::MAX_TARGETS;

#[derive(Clone)]
pub enum WrittenAxis {
    List(Vec<Entry>),
    Range(Range),
}

#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(untagged, expecting = "an axis holds integers, words in quotes, or lists of those")]
pub enum Entry {
    Integer(i64),
    Word(String),
    /// The values of axes that move together.
    Row(Vec<Entry>),
}

/// Integers from `from` up to and including `to`.
#[derive(Clone, Deserialize)]
#[cfg_attr(test, derive(schemars::JsonSchema))]
#[serde(deny_unknown_fields)]
pub struct Range {
    from: i64,
    to: i64,
    /// What is added each time; by default 1.
    step: Option<i64>,
    /// What it is multiplied by each time.
    times: Option<i64>,
}

impl WrittenAxis {
    /// The names in its key, and the rows of their values.
    pub fn table(&self, key: &str) -> Result<(Vec<String>, Vec<Vec<AxisValue>>), String> {
        let entries = match self {
            Self::Range(range) => &range.entries()?,
            Self::List(entries) => entries,
        };
        let names: Vec<String> = match entries.first() {
            None => return Err(format!("the axis `{key}` has no values")),
            Some(Entry::Row(_)) => key.split(',').map(|name| name.trim().into()).collect(),
            Some(_) => vec![key.into()],
        };
        let mut rows = Vec::new();
        for entry in entries {
            let row = match entry {
                Entry::Row(row) => row,
                single => std::slice::from_ref(single),
            };
            if row.len() != names.len() {
                return Err(format!(
                    "`{key}` needs a value for each name in each entry, as in \"m,n\" = [[1, 8], [2, 4]]"
                ));
            }
            rows.push(row.iter().map(Entry::value).collect::<Result<_, _>>()?);
        }
        Ok((names, rows))
    }
}

impl Entry {
    fn value(&self) -> Result<AxisValue, String> {
        match self {
            Self::Integer(value) => Ok(AxisValue::Integer(*value)),
            Self::Word(word) => Ok(AxisValue::Word(word.clone())),
            Self::Row(_) => Err("the lists of an axis go two deep at most".into()),
        }
    }
}

impl Range {
    fn entries(&self) -> Result<Vec<Entry>, String> {
        let Self { from, to, .. } = *self;
        let (times, step) = match (self.times, self.step) {
            _ if to < from => return Err("`to` is below `from`; swap them".into()),
            (Some(_), Some(_)) => return Err("a range has `times` or `step`, not both".into()),
            (Some(times), None) if times < 2 || from < 1 => {
                return Err("`times` must be at least 2, and `from` at least 1".into());
            }
            (None, Some(..1)) => return Err("`step` must be at least 1".into()),
            (Some(times), None) => (times, 0),
            (None, step) => (1, step.unwrap_or(1)),
        };
        let next = |value: &i64| value.checked_mul(times)?.checked_add(step);
        let within = std::iter::successors(Some(from), next).take_while(|value| *value <= to);
        let values: Vec<_> = within.take(MAX_TARGETS + 1).collect();
        if values.len() > MAX_TARGETS {
            return Err(format!(
                "the range has over {MAX_TARGETS} values; give a `step` or `times`"
            ));
        }
        Ok(values.into_iter().map(Entry::Integer).collect())
    }
}

impl<'de> Deserialize<'de> for WrittenAxis {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        struct Any;
        impl<'de> Visitor<'de> for Any {
            type Value = WrittenAxis;
            fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
                f.write_str("a sequence, or a range such as { from = 1, to = 64, times = 2 }")
            }
            fn visit_seq<A: SeqAccess<'de>>(self, list: A) -> Result<WrittenAxis, A::Error> {
                Vec::deserialize(de::value::SeqAccessDeserializer::new(list)).map(WrittenAxis::List)
            }
            fn visit_map<A: MapAccess<'de>>(self, map: A) -> Result<WrittenAxis, A::Error> {
                Range::deserialize(de::value::MapAccessDeserializer::new(map))
                    .map(WrittenAxis::Range)
            }
        }
        deserializer.deserialize_any(Any)
    }
}
