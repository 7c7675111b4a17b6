//! Conversions of 16-bit floats in plain arithmetic, which vectorises and which a card can repeat
//! with no header. They round to the nearest, and a tie to the even one.

/// 2^112, the ratio of two floats whose exponents have the same bits in f16 and in f32.
const F16_SCALE: f32 = f32::from_bits(239 << 23);

/// The value of an f16's bits.
#[inline(always)]
pub fn f16_to_f32(bits: u16) -> f32 {
    let sign = u32::from(bits & 0x8000) << 16;
    let size = u32::from(bits & 0x7fff);
    let value = match size {
        0x7c00.. => f32::from_bits(size << 13 | 0x7f80_0000),
        0x0400.. => f32::from_bits(size << 13) * F16_SCALE,
        _ => size as f32 / 16_777_216.0,
    };
    f32::from_bits(value.to_bits() | sign)
}

/// The value of a bf16's bits.
#[inline(always)]
pub fn bf16_to_f32(bits: u16) -> f32 {
    f32::from_bits(u32::from(bits) << 16)
}

/// For a value that is not NaN.
#[inline(always)]
pub(super) fn f32_to_f16(value: f32) -> u32 {
    let sign = value.to_bits() >> 16 & 0x8000;
    let size = value.to_bits() & 0x7fff_ffff;
    let rounded = if size < 113 << 23 {
        // Beside a half, the last bit of an f32 is worth the least f16.
        (f32::from_bits(size) + 0.5).to_bits() - 0.5_f32.to_bits()
    } else {
        ((size - (112 << 23) + 0xfff + (size >> 13 & 1)) >> 13).min(0x7c00)
    };
    sign | rounded
}

/// For a value that is not NaN.
#[inline(always)]
pub(super) fn f32_to_bf16(value: f32) -> u32 {
    let bits = value.to_bits();
    (bits + 0x7fff + (bits >> 16 & 1)) >> 16
}

#[cfg(test)]
mod tests {
    use half::{bf16, f16};

    use super::*;

    #[test]
    fn conversions_agree_with_the_half_crate() {
        for bits in 0..=u16::MAX {
            let (own, theirs) = (f16_to_f32(bits), f16::from_bits(bits).to_f32());
            assert!(own.to_bits() == theirs.to_bits() || own.is_nan() && theirs.is_nan());
        }
        // Every tie is among these, and a neighbour on each side.
        let all = (0..=u32::MAX).step_by(1 << 12).flat_map(|bits| [bits, bits + 1, bits + 0xfff]);
        for value in all.map(f32::from_bits).filter(|value| !value.is_nan()) {
            assert_eq!(f32_to_f16(value), u32::from(f16::from_f32(value).to_bits()), "{value}");
            assert_eq!(f32_to_bf16(value), u32::from(bf16::from_f32(value).to_bits()), "{value}");
        }
    }
}
