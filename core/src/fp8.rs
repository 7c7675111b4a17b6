//! The two 8-bit floats of the OCP's standard, which are CUDA's too.

/// One of the two formats.
#[derive(Clone, Copy)]
pub struct Fp8 {
    mantissa_bits: i32,
    /// The exponent of the least normal value.
    least_exponent: i32,
    /// The bits of the greatest finite value.
    greatest: u8,
    has_infinity: bool,
}

/// It has one NaN of each sign, and no infinity.
pub const E4M3: Fp8 =
    Fp8 { mantissa_bits: 3, least_exponent: -6, greatest: 0x7e, has_infinity: false };

pub const E5M2: Fp8 =
    Fp8 { mantissa_bits: 2, least_exponent: -14, greatest: 0x7b, has_infinity: true };

const SIGN: u8 = 0x80;
const NAN: u8 = 0x7f;

impl Fp8 {
    pub fn decode(self, bits: u8) -> f64 {
        let size = bits & !SIGN;
        let magnitude = if size <= self.greatest {
            // Denormal values have the step of the least normal ones.
            let binade = (i32::from(size) >> self.mantissa_bits).max(1) - 1;
            let steps = i32::from(size) - (binade << self.mantissa_bits);
            f64::from(steps) * self.step(binade)
        } else if self.has_infinity && size == self.greatest + 1 {
            f64::INFINITY
        } else {
            f64::NAN
        };
        if bits & SIGN == 0 { magnitude } else { -magnitude }
    }

    /// The nearest value, and of two the even one. What is too large is infinite, or else NaN.
    pub fn encode(self, value: f64) -> u8 {
        if value.is_nan() {
            return NAN;
        }
        let magnitude = value.abs().min(1e6);
        let exponent = (magnitude.to_bits() >> 52) as i32 - 1023;
        let binade = (exponent - self.least_exponent).max(0);
        let steps = (magnitude / self.step(binade)).round_ties_even() as i32;
        let size = ((binade << self.mantissa_bits) + steps).min(i32::from(self.greatest) + 1);
        size as u8 | if value.is_sign_negative() { SIGN } else { 0 }
    }

    /// The distance between values whose exponent is so far above the least.
    fn step(self, binade: i32) -> f64 {
        f64::from_bits(((1023 + self.least_exponent + binade - self.mantissa_bits) as u64) << 52)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_are_those_of_the_standard() {
        assert_eq!(
            [0x01, 0x08, 0x38, 0x7e].map(|b| E4M3.decode(b)),
            [0.001953125, 0.015625, 1.0, 448.0]
        );
        assert_eq!([464.0, 465.0, f64::NEG_INFINITY].map(|v| E4M3.encode(v)), [0x7e, 0x7f, 0xff]);
        assert_eq!([57344.0, 61440.0].map(|value| E5M2.encode(value)), [0x7b, 0x7c]);
        for bits in 0..=u8::MAX {
            let (own, wide) = (E5M2.decode(bits), half::f16::from_bits(u16::from(bits) << 8));
            assert!(own == wide.to_f64() || own.is_nan() && wide.is_nan(), "{bits}");
        }
    }

    #[test]
    fn values_round_to_the_nearest_and_ties_to_the_even() {
        for format in [E4M3, E5M2] {
            for bits in 0..format.greatest {
                let middle = (format.decode(bits) + format.decode(bits + 1)) / 2.0;
                assert_eq!(format.encode(-format.decode(bits)), bits | SIGN);
                assert_eq!(format.encode(middle.next_down()), bits);
                assert_eq!(format.encode(middle), bits + bits % 2);
                assert_eq!(format.encode(middle.next_up()), bits + 1);
            }
        }
    }
}
