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
        self.bytes.chunks_exact(self.element.size()).map(|element| match *element {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        })
    }

    #[inline]
    pub fn values(self) -> impl ExactSizeIterator<Item = f64> + Clone + 'a {
        self.bits().map(move |bits| self.element.decode(bits))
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
