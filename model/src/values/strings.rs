//! Strings as a tensor of bytes, whose last dimension runs along each string.

use kernmark_core::{ElementType, Error, Result, Tensor};

/// Strings of this shape, in row-major order. Each is padded to the longest, and to at least `width`.
pub fn padded(shape: &[usize], strings: &[impl AsRef<[u8]>], width: usize) -> Result<Tensor> {
    let width = strings.iter().map(|own| own.as_ref().len()).fold(width.max(1), usize::max);
    let mut bytes = Vec::new();
    let is_reserved =
        strings.len().checked_mul(width).is_some_and(|all| bytes.try_reserve_exact(all).is_ok());
    if !is_reserved {
        return Err(Error::invalid("its strings do not fit in memory; use fewer or shorter ones"));
    }
    for string in strings {
        let end = bytes.len() + width;
        bytes.extend(string.as_ref());
        bytes.resize(end, 0);
    }
    Tensor::new(ElementType::U8, [shape, &[width]].concat(), bytes)
}

/// The shape of the strings in such a tensor, and each without its padding.
pub fn unpadded(tensor: &Tensor) -> (&[usize], Vec<&[u8]>) {
    let Some((width @ 1.., shape)) = tensor.shape().split_last() else { return (&[], Vec::new()) };
    let strings = tensor.bytes().chunks_exact(*width).map(|padded| {
        let length = padded.iter().rposition(|byte| *byte != 0).map_or(0, |last| last + 1);
        &padded[..length]
    });
    (shape, strings.collect())
}
