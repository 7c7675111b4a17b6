//! What a buffer holds before a check.

use std::fmt;
use std::sync::Arc;

use kernmark_core::{Buffer, ElementType, Tensor};
use serde::Serialize;

/// Where a buffer's contents come from.
#[derive(Clone, Debug, Serialize)]
pub enum Fill {
    /// From the first value up to, but for integers not including, the second.
    Uniform(f64, f64),
    /// The mean and the standard deviation.
    Normal(f64, f64),
    /// One value throughout.
    Constant(f64),
    /// The contents of a file.
    File(Arc<Tensor>),
    /// Values that were chosen for a model, such as the few that steer it.
    Setting(Arc<Tensor>),
    /// What the reference's own program makes, and every target then gets.
    Drawn {
        /// Whether another seed gives other values.
        is_random: bool,
        /// What makes them, in words.
        by: &'static str,
    },
    /// For what the program must write before it reads.
    Poison,
    /// A model's output, which its engine allocates.
    Nothing,
}

impl Fill {
    /// What an input holds where nobody says.
    pub fn default_for(buffer: &Buffer) -> Self {
        match buffer.element.integers() {
            None => Self::Uniform(-1.0, 1.0),
            Some(values) => Self::Uniform(0.0, (values.end() + 1).min(100) as f64),
        }
    }

    /// Whether each check can have other values.
    pub fn is_random(&self) -> bool {
        matches!(self, Self::Uniform(..) | Self::Normal(..) | Self::Drawn { is_random: true, .. })
    }

    /// Whether every element is zero, which processors and kernels may have short cuts for.
    pub fn is_zero(&self, buffer: &Buffer) -> bool {
        match self {
            Self::Constant(value) => *value == 0.0,
            Self::Uniform(low, high) => {
                *low == 0.0 && *high <= f64::from(!buffer.element.is_float())
            }
            Self::File(tensor) => tensor.values().all(|value| value == 0.0),
            _ => false,
        }
    }
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform(low, high) => write!(f, "uniform({low}, {high})"),
            Self::Normal(mean, deviation) => write!(f, "normal({mean}, {deviation})"),
            Self::Constant(value) => write!(f, "constant({value})"),
            Self::File(tensor) => write!(f, "file(crc32 {:08x})", crc32fast::hash(tensor.bytes())),
            Self::Setting(tensor) if tensor.element() == ElementType::U8 => {
                write!(f, "chosen(crc32 {:08x})", crc32fast::hash(tensor.bytes()))
            }
            Self::Setting(tensor) => {
                write!(f, "setting{:?}", Vec::from_iter(tensor.values().map(|value| value as f32)))
            }
            Self::Drawn { by, .. } => f.write_str(by),
            Self::Poison | Self::Nothing => f.write_str("none"),
        }
    }
}
