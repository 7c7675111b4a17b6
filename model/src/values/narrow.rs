//! The element types that quantised models have and kernmark has no arithmetic for.

use kernmark_core::{ElementType, Error, Result, Tensor};

/// A type of 8 bits or fewer. A byte holds its first element in its lowest bits.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[allow(missing_docs)]
pub enum Narrow {
    F8e4m3,
    F8e4m3Fnuz,
    F8e5m2,
    F8e5m2Fnuz,
    F8e8m0,
    F4e2m1,
    U4,
    I4,
    U2,
    I2,
}

impl Narrow {
    /// The type that ONNX's `TensorProto.DataType` numbers so.
    pub(crate) fn numbered(data_type: i32) -> Option<Self> {
        Some(match data_type {
            17 => Self::F8e4m3,
            18 => Self::F8e4m3Fnuz,
            19 => Self::F8e5m2,
            20 => Self::F8e5m2Fnuz,
            21 => Self::U4,
            22 => Self::I4,
            23 => Self::F4e2m1,
            24 => Self::F8e8m0,
            25 => Self::U2,
            26 => Self::I2,
            _ => return None,
        })
    }

    /// The type that holds each of its values exactly.
    pub fn held_in(self) -> ElementType {
        match self {
            Self::U4 | Self::I4 | Self::U2 | Self::I2 => ElementType::I8,
            _ => ElementType::F32,
        }
    }

    fn bits(self) -> usize {
        match self {
            Self::U2 | Self::I2 => 2,
            Self::U4 | Self::I4 | Self::F4e2m1 => 4,
            _ => 8,
        }
    }

    fn value_of(self, code: u8) -> f64 {
        match self {
            Self::F8e4m3 => ElementType::F8e4m3.decode(code.into()),
            Self::F8e5m2 => ElementType::F8e5m2.decode(code.into()),
            // Their one NaN stands where others have a negative zero.
            Self::F8e4m3Fnuz | Self::F8e5m2Fnuz if code == 0x80 => f64::NAN,
            Self::F8e4m3Fnuz => self.finite(code, 3, 8),
            Self::F8e5m2Fnuz => self.finite(code, 2, 16),
            Self::F4e2m1 => self.finite(code, 1, 1),
            Self::F8e8m0 if code == 0xff => f64::NAN,
            Self::F8e8m0 => 2_f64.powi(i32::from(code) - 127),
            Self::U4 | Self::U2 => code.into(),
            Self::I4 | Self::I2 => {
                let unused = 8 - self.bits();
                ((code << unused).cast_signed() >> unused).into()
            }
        }
    }

    /// A float with a sign, an exponent and a fraction.
    fn finite(self, code: u8, fraction_bits: i32, bias: i32) -> f64 {
        let sign = 1 << (self.bits() - 1);
        let exponent = i32::from(code & !sign) >> fraction_bits;
        let fraction = i32::from(code) & ((1 << fraction_bits) - 1);
        let steps = if exponent == 0 { fraction } else { fraction + (1 << fraction_bits) };
        let size = f64::from(steps) * 2_f64.powi(exponent.max(1) - bias - fraction_bits);
        if code & sign == 0 { size } else { -size }
    }

    fn values(self) -> Vec<f64> {
        (0..=u8::MAX).take(1 << self.bits()).map(|code| self.value_of(code)).collect()
    }

    /// Packed elements as a tensor of [`Self::held_in`].
    pub fn unpack(self, shape: Vec<usize>, packed: &[u8]) -> Result<Tensor> {
        let (bits, held, values) = (self.bits(), self.held_in(), self.values());
        let count = shape.iter().try_fold(1_usize, |count, extent| count.checked_mul(*extent));
        if count.map(|count| count.div_ceil(8 / bits)) != Some(packed.len()) {
            return Err(Error::invalid(format!("{} bytes do not make {shape:?}", packed.len())));
        }
        let mut at_bit = 0;
        Ok(Tensor::from_bits(held, shape, || {
            let code = (usize::from(packed[at_bit / 8]) >> (at_bit % 8)) % values.len();
            at_bit += bits;
            held.encode(values[code])
        }))
    }

    /// The nearest values of this type, packed.
    pub fn pack(self, tensor: &Tensor) -> Vec<u8> {
        let (bits, values) = (self.bits(), self.values());
        let code_of = |wanted: f64| {
            let is_it =
                |own: &f64| own.to_bits() == wanted.to_bits() || own.is_nan() && wanted.is_nan();
            let distance = |code: &usize| (values[*code] - wanted).abs();
            let nearest = || (0..values.len()).min_by(|a, b| distance(a).total_cmp(&distance(b)));
            values.iter().position(is_it).or_else(nearest).unwrap_or(0) as u8
        };
        let mut packed = vec![0; tensor.values().len().div_ceil(8 / bits)];
        for (index, value) in tensor.values().enumerate() {
            packed[index * bits / 8] |= code_of(value) << (index * bits % 8);
        }
        packed
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_ends_of_each_type_are_those_of_the_standard() {
        for (narrow, least, greatest) in [
            (Narrow::F8e4m3, -448.0, 448.0),
            (Narrow::F8e4m3Fnuz, -240.0, 240.0),
            (Narrow::F8e5m2Fnuz, -57344.0, 57344.0),
            (Narrow::F8e8m0, 2_f64.powi(-127), 2_f64.powi(127)),
            (Narrow::F4e2m1, -6.0, 6.0),
            (Narrow::I4, -8.0, 7.0),
            (Narrow::U2, 0.0, 3.0),
        ] {
            let ends = [f64::min, f64::max].map(|end| narrow.values().into_iter().reduce(end));
            assert_eq!(ends, [Some(least), Some(greatest)], "{narrow:?}");
        }
    }

    #[test]
    fn packing_undoes_unpacking_and_begins_at_the_low_bits() {
        let three = Narrow::I4.unpack(vec![3], &[0xf1, 0x08]).unwrap();
        assert_eq!(Vec::from_iter(three.values()), [1.0, -1.0, -8.0]);
        assert_eq!(Narrow::I4.pack(&three), [0xf1, 0x08]);
        let codes: Vec<u8> = (0..=255).collect();
        let all = Narrow::F8e5m2Fnuz.unpack(vec![256], &codes).unwrap();
        assert_eq!(Narrow::F8e5m2Fnuz.pack(&all), codes);
        assert!(Narrow::I2.unpack(vec![5], &[0]).is_err());
    }
}
