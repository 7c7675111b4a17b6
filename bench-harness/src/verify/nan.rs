//! Where a NaN in an output came from, as far as its bits tell.

use kernmark_core::ElementType;

/// What to look for where the code has worked a NaN out.
pub const ARITHMETIC: &str =
    "0/0, inf - inf, 0 * inf, or the root or logarithm of a negative number";

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Origin {
    /// The element still holds its poison.
    Unwritten,
    /// The code read a poison, whose bits a processor's arithmetic carries along.
    Poison,
    /// It is the NaN that arithmetic makes of numbers.
    Arithmetic,
    /// NVIDIA's cards and the narrow types have one NaN for both of those.
    Unknown,
}

/// `bits` are those of an element that is NaN, or that holds `poison`.
pub fn origin(element: ElementType, bits: u64, poison: u64) -> Origin {
    let fraction_bits = match element {
        _ if bits == poison => return Origin::Unwritten,
        ElementType::F32 => f32::MANTISSA_DIGITS - 1,
        ElementType::F64 => f64::MANTISSA_DIGITS - 1,
        _ => return Origin::Unknown,
    };
    // The fraction's highest bit only says that the NaN is a quiet one.
    let payload_mask = (1 << (fraction_bits - 1)) - 1;
    match bits & payload_mask {
        0 => Origin::Arithmetic,
        payload if payload == payload_mask => Origin::Unknown,
        _ => Origin::Poison,
    }
}

#[cfg(test)]
mod tests {
    use std::hint::black_box;

    use super::*;

    #[test]
    fn a_nan_of_arithmetic_is_told_from_one_that_was_read() {
        let poison = ElementType::F32.poison(0);
        let of = |value: f32| origin(ElementType::F32, value.to_bits().into(), poison);
        let unwritten = black_box(f32::from_bits(poison as u32));
        assert_eq!(of(unwritten), Origin::Unwritten);
        assert_eq!(of(unwritten + 1.0), Origin::Poison);
        assert_eq!(of(black_box(-1_f32).sqrt()), Origin::Arithmetic);
        assert_eq!(of(f32::from_bits(0x7fff_ffff)), Origin::Unknown);
        assert_eq!(origin(ElementType::F64, f64::NAN.to_bits(), 0), Origin::Arithmetic);
        assert_eq!(origin(ElementType::F16, 0x7e00, 0), Origin::Unknown);
    }
}
