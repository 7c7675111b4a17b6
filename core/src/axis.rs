//! The values of axes.
//!
//! An axis is a name that a workload sweeps over, such as a size or an element type.

use std::collections::BTreeMap;
use std::fmt;

use serde::{Deserialize, Serialize};

use crate::ElementType;

/// One value of an axis.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
pub enum AxisValue {
    /// A size, say.
    Integer(i64),
    /// An element type's name, or a name in the user's code.
    Word(String),
}

/// A value for each of some axes.
pub type Point = BTreeMap<String, AxisValue>;

impl AxisValue {
    /// The element type that it names, if any.
    pub fn element(&self) -> Option<ElementType> {
        match self {
            Self::Integer(_) => None,
            Self::Word(word) => ElementType::named(word),
        }
    }
}

impl fmt::Display for AxisValue {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Integer(value) => value.fmt(f),
            Self::Word(word) => word.fmt(f),
        }
    }
}

/// A point's integers and its words, as results keep them.
pub fn split(point: Point) -> (BTreeMap<String, i64>, BTreeMap<String, String>) {
    let (mut integers, mut words) = (BTreeMap::new(), BTreeMap::new());
    for (name, value) in point {
        match value {
            AxisValue::Integer(value) => drop(integers.insert(name, value)),
            AxisValue::Word(word) => drop(words.insert(name, word)),
        }
    }
    (integers, words)
}

/// The reverse of [`split`].
pub fn join(integers: &BTreeMap<String, i64>, words: &BTreeMap<String, String>) -> Point {
    let integers = integers.iter().map(|(name, value)| (name.clone(), AxisValue::Integer(*value)));
    let words = words.iter().map(|(name, word)| (name.clone(), AxisValue::Word(word.clone())));
    integers.chain(words).collect()
}
