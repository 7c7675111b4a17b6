//! The tokens so far, and the small inputs that follow from them.

use kernmark_core::generation::Feed;
use kernmark_core::{ElementType, Tensor};

/// Each field has a list for each row of the batch.
pub struct Sequence {
    /// The tokens that are not yet in the cache.
    new: Vec<Vec<f64>>,
    /// Of the cached tokens and the new ones.
    mask: Vec<Vec<f64>>,
}

fn rows(tensor: &Tensor) -> Vec<Vec<f64>> {
    let width = tensor.shape().last().copied().unwrap_or(1).max(1);
    Vec::from_iter(tensor.values()).chunks(width).map(<[f64]>::to_vec).collect()
}

fn width(rows: &[Vec<f64>]) -> usize {
    rows.first().map_or(0, Vec::len)
}

/// A tensor of these values, in row-major order.
pub fn tensor(
    element: ElementType,
    shape: Vec<usize>,
    mut values: impl Iterator<Item = f64>,
) -> Tensor {
    Tensor::from_bits(element, shape, || element.encode(values.next().unwrap_or_default()))
}

impl Sequence {
    pub fn new(prompt: &Tensor, mask: Option<&Tensor>) -> Self {
        let new = rows(prompt);
        let mask = mask.map_or_else(|| vec![vec![1.0; width(&new)]; new.len()], rows);
        Self { new, mask }
    }

    /// The new tokens have gone into the cache, and one for each row follows them.
    pub fn append(&mut self, tokens: &[f64]) {
        self.new = tokens.iter().map(|token| vec![*token]).collect();
        self.mask.iter_mut().for_each(|row| row.push(1.0));
    }

    /// What an input is given at this step, unless that lies in a buffer or a slot.
    pub fn input(&self, feed: &Feed, element: ElementType) -> Option<Tensor> {
        let (batch, new, all) = (self.new.len(), width(&self.new), width(&self.mask));
        let cached = all.saturating_sub(new);
        let (shape, values) = match feed {
            Feed::Tokens => (vec![batch, new], self.new.concat()),
            Feed::TokenTypes => (vec![batch, new], Vec::new()),
            Feed::Mask => (vec![batch, all], self.mask.concat()),
            Feed::Positions => {
                let of_new = self.mask.iter().flat_map(|row| positions(row).skip(cached));
                (vec![batch, new], of_new.collect())
            }
            Feed::CachePositions => (vec![new], (cached..all).map(|place| place as f64).collect()),
            Feed::HasCache => (vec![1], vec![f64::from(cached > 0)]),
            Feed::Constant { shape, value } => {
                return Some(tensor(element, shape.clone(), std::iter::repeat(*value)));
            }
            Feed::Buffer(_) | Feed::Kept { .. } => return None,
        };
        Some(tensor(element, shape, values.into_iter()))
    }
}

/// For each token, the tokens before it that are no padding.
fn positions(mask: &[f64]) -> impl Iterator<Item = f64> {
    mask.iter()
        .scan(0.0, |before, own| Some(std::mem::replace(before, *before + f64::from(*own != 0.0))))
}
