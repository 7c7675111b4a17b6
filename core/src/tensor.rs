//! A buffer's contents on the host.

use serde::{Deserialize, Serialize};

use crate::{ElementType, Error, Result};

/// Elements of one type, in row-major order.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct Tensor {
    element: ElementType,
    shape: Vec<usize>,
    #[serde(with = "serde_bytes")]
    bytes: Vec<u8>,
}

/// The size of a tensor, unless it overflows.
pub(crate) fn byte_len(element: ElementType, shape: &[usize]) -> Option<usize> {
    let bytes = shape.iter().try_fold(element.size(), |bytes, &dim| bytes.checked_mul(dim))?;
    isize::try_from(bytes).is_ok().then_some(bytes)
}

impl Tensor {
    /// A tensor of these bytes, whose number must fit the shape.
    pub fn new(element: ElementType, shape: Vec<usize>, bytes: Vec<u8>) -> Result<Self> {
        if byte_len(element, &shape) != Some(bytes.len()) {
            let count = bytes.len();
            return Err(Error::invalid(format!("{count} bytes do not make {element} {shape:?}")));
        }
        Ok(Self { element, shape, bytes })
    }

    /// A tensor whose elements' bits come from a function, in order.
    pub fn from_bits(element: ElementType, shape: Vec<usize>, next: impl FnMut() -> u64) -> Self {
        fn fill<const N: usize>(bytes: &mut [u8], mut next: impl FnMut() -> u64) {
            for slot in bytes.as_chunks_mut::<N>().0 {
                slot.copy_from_slice(&next().to_le_bytes()[..N]);
            }
        }
        let mut bytes = vec![0; shape.iter().product::<usize>() * element.size()];
        match element.size() {
            1 => fill::<1>(&mut bytes, next),
            2 => fill::<2>(&mut bytes, next),
            4 => fill::<4>(&mut bytes, next),
            _ => fill::<8>(&mut bytes, next),
        }
        Self { element, shape, bytes }
    }

    /// The type of its elements.
    pub fn element(&self) -> ElementType {
        self.element
    }

    /// Its extent along each axis.
    pub fn shape(&self) -> &[usize] {
        &self.shape
    }

    /// Its elements, little-endian.
    pub fn bytes(&self) -> &[u8] {
        &self.bytes
    }

    /// As [`Self::bytes`], without a copy.
    pub fn into_bytes(self) -> Vec<u8> {
        self.bytes
    }

    /// The bits of each element.
    #[inline]
    pub fn bits(&self) -> impl ExactSizeIterator<Item = u64> + Clone {
        self.bytes.chunks_exact(self.element.size()).map(|element| match *element {
            [a, b, c, d] => u32::from_le_bytes([a, b, c, d]).into(),
            _ => element.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)),
        })
    }

    /// The value of each element.
    #[inline]
    pub fn values(&self) -> impl ExactSizeIterator<Item = f64> + Clone {
        self.bits().map(|bits| self.element.decode(bits))
    }
}
