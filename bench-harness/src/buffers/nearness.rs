//! How near an output is to the expected one, as a whole.

use kernmark_results::{Accuracy, OutputAccuracy};

use super::Elements;

#[derive(Clone, Debug, Default)]
pub struct Nearness {
    /// Among the elements that are finite on both sides.
    pub max_error: f64,
    /// The sums of squares of the output, of the expected one and of their difference.
    squares: [f64; 3],
    product: f64,
    differing: usize,
    is_float: bool,
    pub count: usize,
    /// The elements that are NaN or infinite, in the output and in the expected one.
    pub non_finite: [usize; 2],
    /// Whether any of those is not the same on both sides.
    pub differs_in_non_finite: bool,
    /// The rows along the last dimension whose largest element agrees, and all of them.
    top1: [usize; 2],
}

impl Nearness {
    /// For tensors of one length. `counts` says of an element's index whether it is looked at, and
    /// says the same of a whole row.
    pub fn of(got: Elements<'_>, want: Elements<'_>, counts: impl Fn(usize) -> bool) -> Self {
        let mut near = Self { is_float: want.element.is_float(), ..Self::default() };
        for (_, (got, want)) in
            got.values().zip(want.values()).enumerate().filter(|(at, _)| counts(*at))
        {
            near.add(got, want);
        }
        if let Some(&width @ 2..) = want.shape.last().filter(|_| want.element.is_float()) {
            let pairs = largest_of_rows(got, width).zip(largest_of_rows(want, width));
            for (_, (got, want)) in pairs.enumerate().filter(|(row, _)| counts(row * width)) {
                near.top1[0] += usize::from(got == want);
                near.top1[1] += 1;
            }
        }
        near
    }

    /// Each row is a string, which is the expected one or is not.
    pub fn of_strings(got: Elements<'_>, want: Elements<'_>) -> Self {
        let mut near = Self::default();
        for (own, right) in got.bytes.chunks(want.width()).zip(want.bytes.chunks(want.width())) {
            near.add(f64::from(own == right), 1.0);
        }
        near
    }

    fn add(&mut self, got: f64, want: f64) {
        let is_same = got == want || got.is_nan() && want.is_nan();
        self.count += 1;
        self.differing += usize::from(!is_same);
        if got.is_finite() && want.is_finite() {
            self.max_error = self.max_error.max((got - want).abs());
            for (sum, value) in self.squares.iter_mut().zip([got, want, got - want]) {
                *sum += value * value;
            }
            self.product += got * want;
        } else {
            self.non_finite[0] += usize::from(!got.is_finite());
            self.non_finite[1] += usize::from(!want.is_finite());
            self.differs_in_non_finite |= !is_same;
        }
    }

    /// Adds the same output for another set of inputs.
    pub fn join(&mut self, other: &Self) {
        self.max_error = self.max_error.max(other.max_error);
        self.squares.iter_mut().zip(other.squares).for_each(|(sum, own)| *sum += own);
        self.product += other.product;
        self.differing += other.differing;
        self.count += other.count;
        self.differs_in_non_finite |= other.differs_in_non_finite;
        for side in 0..2 {
            self.non_finite[side] += other.non_finite[side];
            self.top1[side] += other.top1[side];
        }
    }

    pub fn cosine(&self) -> Option<f64> {
        Some((self.product / (self.squares[0].sqrt() * self.squares[1].sqrt())).clamp(-1.0, 1.0))
            .filter(|c| c.is_finite())
    }

    /// The length of the difference over that of the expected output, among the finite elements.
    pub fn relative_error(&self) -> f64 {
        if self.squares[2] == 0.0 { 0.0 } else { (self.squares[2] / self.squares[1]).sqrt() }
    }

    /// Which side has how many elements that are not finite, if the two differ in those.
    pub fn non_finite_difference(&self, name: &str) -> Option<String> {
        let ([own, expected], all) = (self.non_finite, self.count);
        self.differs_in_non_finite.then(|| {
            format!(
                "`{name}` has {own} non-finite values (NaN or infinite) of {all}, and the reference \
                 has {expected}"
            )
        })
    }

    /// How far off it is as a whole. Integers, such as classes, go by how many differ.
    pub fn share_off(&self) -> f64 {
        match self.is_float {
            _ if self.differing == 0 => 0.0,
            true => self.relative_error(),
            false => self.differing as f64 / self.count as f64,
        }
    }
}

/// The index of each row's first largest element.
fn largest_of_rows(all: Elements<'_>, width: usize) -> impl Iterator<Item = Option<usize>> {
    all.bytes.chunks_exact(width * all.element.size()).map(move |bytes| {
        let values = Elements { bytes, ..all }.values().enumerate();
        values.reduce(|best, own| if own.1 > best.1 { own } else { best }).map(|(index, _)| index)
    })
}

/// Each output's figures and the worst of them, unless an error is not a number.
pub fn accuracy(outputs: &[(String, Nearness)]) -> Option<Accuracy> {
    if outputs.iter().any(|(_, near)| near.differs_in_non_finite || !near.max_error.is_finite()) {
        return None;
    }
    let mut accuracy = Accuracy::default();
    for (name, near) in outputs {
        let mut own = OutputAccuracy::default();
        own.name.clone_from(name);
        own.max_error = near.max_error;
        own.cosine = near.cosine();
        own.relative_error = Some(near.share_off()).filter(|error| error.is_finite());
        own.top1 = (near.top1[1] > 0).then(|| near.top1[0] as f64 / near.top1[1] as f64);
        accuracy.outputs.push(own);
    }
    accuracy.max_error = accuracy.outputs.iter().map(|own| own.max_error).reduce(f64::max)?;
    accuracy.cosine = accuracy.outputs.iter().filter_map(|own| own.cosine).reduce(f64::min);
    accuracy.relative_error =
        accuracy.outputs.iter().filter_map(|own| own.relative_error).reduce(f64::max);
    Some(accuracy)
}

#[test]
fn a_string_with_one_other_letter_is_wholly_off() {
    let of = |bytes| Elements { element: kernmark_core::ElementType::U8, shape: &[2, 7], bytes };
    assert_eq!(Nearness::of_strings(of(b"class_aclass_b"), of(b"class_aclass_c")).share_off(), 0.5);
}
