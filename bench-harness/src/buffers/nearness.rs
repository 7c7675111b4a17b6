//! How near a model's output is to the expected one, as a whole.

use kernmark_core::ElementType;
use kernmark_results::Accuracy;
use serde::{Deserialize, Serialize};

use super::Elements;

/// The error that a precision explains, as a share of the expected output's length. `None` where
/// each element is held to a tolerance instead.
pub fn allowance(precision: ElementType) -> Option<f64> {
    match precision {
        ElementType::F16 => Some(0.03),
        ElementType::Bf16 => Some(0.12),
        ElementType::I8 | ElementType::U8 => Some(0.5),
        _ => None,
    }
}

#[derive(Default, Serialize, Deserialize)]
pub struct Nearness {
    max_error: f64,
    /// The sums of squares of the output, of the expected one and of their difference.
    squares: [f64; 3],
    product: f64,
    differing: usize,
    count: usize,
}

impl Nearness {
    /// For tensors of one length. Where only one of two elements is finite, the error is infinite.
    pub fn of(got: Elements<'_>, want: Elements<'_>) -> Self {
        let mut near = Self { count: want.count(), ..Self::default() };
        for (got, want) in got.values().zip(want.values()) {
            let is_same = got == want || got.is_nan() && want.is_nan();
            near.differing += usize::from(!is_same);
            if got.is_finite() && want.is_finite() {
                near.max_error = near.max_error.max((got - want).abs());
                near.squares
                    .iter_mut()
                    .zip([got, want, got - want])
                    .for_each(|(sum, value)| *sum += value * value);
                near.product += got * want;
            } else if !is_same {
                near.max_error = f64::INFINITY;
            }
        }
        near
    }

    fn cosine(&self) -> Option<f64> {
        Some((self.product / (self.squares[0].sqrt() * self.squares[1].sqrt())).clamp(-1.0, 1.0))
            .filter(|c| c.is_finite())
    }

    /// Why it is further off than `allowed`. Integers, such as classes, go by how many differ.
    pub fn excess(&self, name: &str, is_float: bool, allowed: f64) -> Option<String> {
        let share = match is_float {
            _ if self.differing == 0 => 0.0,
            _ if self.max_error.is_infinite() => {
                return Some(format!("`{name}` is NaN or infinite where it should not be"));
            }
            true => (self.squares[2] / self.squares[1]).sqrt(),
            false => self.differing as f64 / self.count as f64,
        };
        (share > allowed || share.is_nan()).then(|| {
            format!(
                "`{name}` is off by {:.1}%, and its precision explains {:.0}%; the largest error is {:.2e}, \
                 and --rtol and --atol can set another bound",
                100.0 * share, 100.0 * allowed, self.max_error
            )
        })
    }
}

/// The worst of several outputs, unless an error is not a number.
pub fn accuracy(outputs: &[Nearness]) -> Option<Accuracy> {
    let max_error = outputs
        .iter()
        .map(|near| near.max_error)
        .reduce(f64::max)
        .filter(|error| error.is_finite())?;
    let mut accuracy = Accuracy::default();
    accuracy.max_error = max_error;
    accuracy.cosine = outputs.iter().filter_map(Nearness::cosine).reduce(f64::min);
    Some(accuracy)
}
