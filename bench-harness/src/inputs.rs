//! What a buffer holds before a check.

use std::fmt;
use std::sync::Arc;

use kernmark_core::{Buffer, Tensor};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;
use serde::{Deserialize, Serialize};

/// The generator of inputs and of the order of slices. Its stream is fixed for a seed.
pub type Generator = Xoshiro256PlusPlus;

/// Which of a process's two checks. Their random inputs differ, so a remembered result fails.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Check {
    Before,
    After,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub enum Fill {
    /// From the first value up to, but for integers not including, the second.
    Uniform(f64, f64),
    /// The mean and the standard deviation.
    Normal(f64, f64),
    Constant(f64),
    File(Arc<Tensor>),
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

    pub fn is_random(&self) -> bool {
        matches!(self, Self::Uniform(..) | Self::Normal(..))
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

    /// The contents for a check. They depend on the buffer's name and not on its place, so that two
    /// versions of a manifest get the same.
    pub fn contents(&self, buffer: &Buffer, seed: u64, check: Check) -> Option<Arc<Tensor>> {
        let (element, shape) = (buffer.element, buffer.shape.clone());
        let stream = u64::from(crc32fast::hash(buffer.name.as_bytes())) << 1 | check as u64;
        let mut random =
            Generator::seed_from_u64(Generator::seed_from_u64(seed).random::<u64>() ^ stream);
        Some(Arc::new(match *self {
            Self::Uniform(low, high) => Tensor::from_bits(element, shape, || {
                element.encode(low + (high - low) * random.random::<f64>())
            }),
            Self::Normal(mean, deviation) => Tensor::from_bits(element, shape, || {
                let value = mean + deviation * random.sample::<f64, _>(rand_distr::StandardNormal);
                element.encode(if element.is_float() { value } else { value.round() })
            }),
            Self::Constant(value) => {
                let bits = element.encode(value);
                Tensor::from_bits(element, shape, || bits)
            }
            Self::Poison => {
                let bits = poison(buffer, check);
                Tensor::from_bits(element, shape, || bits)
            }
            Self::File(ref tensor) => return Some(Arc::clone(tensor)),
            Self::Nothing => return None,
        }))
    }
}

/// What an output holds before a check. It differs between the two, since a small integer type may
/// rightly hold either value.
pub fn poison(buffer: &Buffer, check: Check) -> u64 {
    buffer.element.poison(29 + check as usize)
}

impl fmt::Display for Fill {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Uniform(low, high) => write!(f, "uniform({low}, {high})"),
            Self::Normal(mean, deviation) => write!(f, "normal({mean}, {deviation})"),
            Self::Constant(value) => write!(f, "constant({value})"),
            Self::File(tensor) => write!(f, "file(crc32 {:08x})", crc32fast::hash(tensor.bytes())),
            Self::Poison | Self::Nothing => f.write_str("none"),
        }
    }
}
