//! The types that a buffer's elements can have.

use std::fmt;

use half::{bf16, f16};
use serde::de::value::{Error as NameError, StrDeserializer};
use serde::{Deserialize, Serialize};

use crate::fp8::{E4M3, E5M2};

/// The type of a buffer's elements. They are stored little-endian; a `bool` is one byte.
#[derive(Clone, Copy, Debug, Hash, PartialEq, Eq, Serialize, Deserialize)]
#[cfg_attr(feature = "_schema", derive(schemars::JsonSchema))]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
#[allow(missing_docs)]
pub enum ElementType {
    F16,
    Bf16,
    F32,
    F64,
    Bool,
    I8,
    I16,
    I32,
    I64,
    U8,
    U16,
    U32,
    U64,
    F8e4m3,
    F8e5m2,
}

impl ElementType {
    /// The type of this name, such as `f32`, as a manifest writes it and as it is displayed.
    pub fn named(name: &str) -> Option<Self> {
        Self::parse(name).ok()
    }

    /// As [`Self::named`], with a message that lists the known names.
    pub fn parse(name: &str) -> Result<Self, String> {
        Self::deserialize(StrDeserializer::<NameError>::new(name)).map_err(|why| why.to_string())
    }

    /// The bytes that one element takes.
    #[inline]
    pub fn size(self) -> usize {
        match self {
            Self::Bool | Self::I8 | Self::U8 | Self::F8e4m3 | Self::F8e5m2 => 1,
            Self::F16 | Self::Bf16 | Self::I16 | Self::U16 => 2,
            Self::F32 | Self::I32 | Self::U32 => 4,
            Self::F64 | Self::I64 | Self::U64 => 8,
        }
    }

    /// Whether it is a floating-point type.
    #[inline]
    pub fn is_float(self) -> bool {
        matches!(self, Self::F8e4m3 | Self::F8e5m2 | Self::F16 | Self::Bf16 | Self::F32 | Self::F64)
    }

    /// The bits after the point of a float type.
    #[inline]
    pub fn fraction_bits(self) -> Option<u32> {
        Some(match self {
            Self::F8e5m2 => 2,
            Self::F8e4m3 => 3,
            Self::Bf16 => 7,
            Self::F16 => 10,
            Self::F32 => 23,
            Self::F64 => 52,
            _ => return None,
        })
    }

    /// The values of an integer or boolean type.
    pub fn integers(self) -> Option<std::ops::RangeInclusive<i128>> {
        let bits = 8 * self.size();
        match self {
            Self::Bool => Some(0..=1),
            Self::I8 | Self::I16 | Self::I32 | Self::I64 => {
                Some(-(1 << (bits - 1))..=(1 << (bits - 1)) - 1)
            }
            _ if self.is_float() => None,
            _ => Some(0..=(1 << bits) - 1),
        }
    }

    /// The value of an element's bits. Integers past 2^53 are rounded.
    #[inline]
    pub fn decode(self, bits: u64) -> f64 {
        // The usual type stays in the caller's loop over a whole buffer.
        if self == Self::F32 { f32::from_bits(bits as u32).into() } else { self.decode_any(bits) }
    }

    fn decode_any(self, bits: u64) -> f64 {
        match self {
            Self::F8e4m3 => E4M3.decode(bits as u8),
            Self::F8e5m2 => E5M2.decode(bits as u8),
            Self::F16 => f16::from_bits(bits as u16).to_f64(),
            Self::Bf16 => bf16::from_bits(bits as u16).to_f64(),
            Self::F32 => f32::from_bits(bits as u32).into(),
            Self::F64 => f64::from_bits(bits),
            Self::I8 => (bits as i8).into(),
            Self::I16 => (bits as i16).into(),
            Self::I32 => (bits as i32).into(),
            Self::I64 => bits as i64 as f64,
            Self::Bool | Self::U8 | Self::U16 | Self::U32 | Self::U64 => bits as f64,
        }
    }

    /// The bits of a value: the nearest float, or the integer below it, held to the type's range.
    #[inline]
    pub fn encode(self, value: f64) -> u64 {
        if self == Self::F32 { (value as f32).to_bits().into() } else { self.encode_any(value) }
    }

    fn encode_any(self, value: f64) -> u64 {
        match self {
            Self::F8e4m3 => E4M3.encode(value).into(),
            Self::F8e5m2 => E5M2.encode(value).into(),
            Self::F16 => f16::from_f64(value).to_bits().into(),
            Self::Bf16 => bf16::from_f64(value).to_bits().into(),
            Self::F32 => (value as f32).to_bits().into(),
            Self::F64 => value.to_bits(),
            Self::Bool => (value >= 1.0).into(),
            Self::I8 => (value.floor() as i8 as u8).into(),
            Self::I16 => (value.floor() as i16 as u16).into(),
            Self::I32 => (value.floor() as i32 as u32).into(),
            Self::I64 => value.floor() as i64 as u64,
            Self::U8 => (value as u8).into(),
            Self::U16 => (value as u16).into(),
            Self::U32 => (value as u32).into(),
            Self::U64 => value as u64,
        }
    }

    /// Bits that no correct kernel writes, for outputs before a check and for guard zones.
    ///
    /// A float's poison is a signalling NaN: reading it spoils the result, and any arithmetic on it
    /// changes its bits, so that `y[n] += x` shows. Different salts give different bits, so that
    /// copying one buffer's poison over another's shows too.
    pub fn poison(self, salt: usize) -> u64 {
        let salt = salt as u64 % 31 + 1;
        match self {
            // These have room for no more salt than a sign.
            Self::F8e4m3 => 0x7f | (salt & 1) << 7,
            Self::F8e5m2 => 0x7d | (salt & 1) << 7,
            Self::F16 => 0x7d00 | salt,
            Self::Bf16 => 0x7fa0 | salt,
            Self::F32 => 0x7fa5_a500 | salt,
            Self::F64 => 0x7ff5_a5a5_a5a5_a500 | salt,
            _ => (0xa5a5_a5a5_a5a5_a5a0 >> (64 - 8 * self.size()) & !31) | salt,
        }
    }
}

impl fmt::Display for ElementType {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

#[cfg(test)]
mod tests {
    use super::ElementType::*;

    #[test]
    fn values_survive_encoding() {
        for element in [F8e4m3, F8e5m2, F16, Bf16, F32, F64, I8, I16, I32, I64] {
            assert_eq!(element.decode(element.encode(-96.0)), -96.0, "{element}");
        }
        assert_eq!(U8.decode(U8.encode(300.0)), 255.0);
        assert_eq!(I8.integers(), Some(-128..=127));
        assert_eq!(U64.integers(), Some(0..=u64::MAX.into()));
    }

    #[test]
    fn float_poison_is_a_nan_that_arithmetic_changes() {
        for element in [F8e4m3, F8e5m2, F16, Bf16, F32, F64] {
            assert!(element.decode(element.poison(3)).is_nan());
            assert_ne!(element.poison(3), element.poison(4));
        }
        let poison = std::hint::black_box(f32::from_bits(F32.poison(0) as u32));
        assert_ne!(u64::from((poison + 1.0).to_bits()), F32.poison(0));
    }
}
