//! A tensor's contents, wherever they lie.

use kernmark_core::{ElementType, Tensor};

#[derive(Clone, Copy)]
pub struct Elements<'a> {
    pub element: ElementType,
    pub shape: &'a [usize],
    pub bytes: &'a [u8],
}

impl<'a> From<&'a Tensor> for Elements<'a> {
    fn from(tensor: &'a Tensor) -> Self {
        Self { element: tensor.element(), shape: tensor.shape(), bytes: tensor.bytes() }
    }
}

impl<'a> Elements<'a> {
    pub fn count(self) -> usize {
        self.bytes.len() / self.element.size()
    }

    #[inline]
    pub fn bits(self) -> impl ExactSizeIterator<Item = u64> + Clone + 'a {
        self.bytes.chunks_exact(self.element.size()).map(bits_of)
    }

    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = f64> + Clone + 'a {
        self.bits().map(move |bits| self.element.decode(bits))
    }

    #[inline]
    pub fn bits_at(self, index: usize) -> u64 {
        let size = self.element.size();
        bits_of(&self.bytes[index * size..][..size])
    }

    #[inline]
    pub fn value_at(self, index: usize) -> f64 {
        self.element.decode(self.bits_at(index))
    }

    /// The length of its last dimension.
    pub fn width(self) -> usize {
        self.shape.last().copied().unwrap_or(1).max(1)
    }

    /// An element as the user would write it.
    pub fn show(self, bits: u64) -> String {
        match self.element {
            ElementType::U64 => bits.to_string(),
            ElementType::I64 => (bits as i64).to_string(),
            ElementType::F64 => format!("{:?}", self.element.decode(bits)),
            float if float.is_float() => format!("{:?}", float.decode(bits) as f32),
            integer => integer.decode(bits).to_string(),
        }
    }

    /// A flat index along each axis, such as `[2, 5]`.
    pub fn subscript(self, mut index: usize) -> String {
        let mut along = vec![0; self.shape.len()];
        for (slot, extent) in along.iter_mut().zip(self.shape).rev() {
            *slot = index % extent;
            index /= extent;
        }
        format!("{along:?}")
    }
}

#[inline]
fn bits_of(element: &[u8]) -> u64 {
    match *element {
        [a, b] => u16::from_le_bytes([a, b]).into(),
        [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
        _ => element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
    }
}

/// One unit in the last place of a float of this type and about this size.
#[inline]
pub fn unit(element: ElementType, value: f64) -> f64 {
    let least_normal = match element {
        ElementType::F8e4m3 => 1.0 / 64.0,
        ElementType::F16 | ElementType::F8e5m2 => 1.0 / 16384.0,
        ElementType::F64 => f64::MIN_POSITIVE,
        // Hardware may flush what is smaller than this to zero.
        _ => f64::from(f32::MIN_POSITIVE) * (1_u64 << element.fraction_bits().unwrap_or(0)) as f64,
    };
    let power_of_two = f64::from_bits(value.abs().max(least_normal).to_bits() & 0x7ff << 52);
    power_of_two / (1_u64 << element.fraction_bits().unwrap_or(0)) as f64
}
