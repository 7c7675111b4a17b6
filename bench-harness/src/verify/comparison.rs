//! Holds each element of an output to its tolerance, and says where the wrong ones lie.

use std::collections::BTreeSet;

use kernmark_workload::Remedies;

use super::nan::{self, Origin};
use super::spreads::PART;
use super::tolerance::{Measured, Tolerance};
use crate::buffers::{Elements, for_parts};

/// The wrong elements whose places are kept.
const MOST_LISTED: usize = 100_000;

/// One element in so many may be behind a kink.
const KINKS: usize = 1000;

/// One integer in so many may lie on an edge that the reference's own rounding has made.
const EDGES: usize = 300;

/// An output beside its answer. Both have as many elements.
#[derive(Clone, Copy)]
pub struct Pair<'a> {
    pub got: Elements<'a>,
    pub want: Elements<'a>,
    /// The bits of an element that the target, and that the reference, never wrote.
    pub poisons: [u64; 2],
    /// Whether an element that the reference never wrote may hold anything.
    pub skips_unwritten: bool,
    /// Whether an element is looked at.
    pub counts: &'a (dyn Fn(usize) -> bool + Sync),
}

/// An element outside its tolerance.
#[derive(Clone, Copy)]
pub struct Outlier {
    pub index: usize,
    pub error: f64,
    /// The error over the tolerance.
    excess: f64,
}

#[derive(Default)]
pub struct Comparison {
    /// The first so many.
    pub outliers: Vec<Outlier>,
    pub count: usize,
    worst: Option<Outlier>,
    /// The least and the greatest row and column among them.
    rows: Option<[usize; 2]>,
    columns: Option<[usize; 2]>,
    /// The largest error in spreads of an element that is within its tolerance.
    pub worst_spreads: f64,
    /// The sum of those errors' squares.
    squares: f64,
}

impl Pair<'_> {
    /// It is infinite where one side is no number, or was not written.
    pub fn error(&self, index: usize) -> f64 {
        let (got, want) = (self.got.bits_at(index), self.want.bits_at(index));
        let is_same = got == want && self.got.element == self.want.element;
        if is_same || self.skips_unwritten && want == self.poisons[1] || !(self.counts)(index) {
            return 0.0;
        }
        // The poison is a NaN, but not the one that the reference worked out.
        if got == self.poisons[0] && self.got.element.is_float() {
            return f64::INFINITY;
        }
        let (got, want) = (self.got.element.decode(got), self.want.element.decode(want));
        match (got - want).abs() {
            // Their bits differ, even where they round to one f64.
            off if self.got.element == self.want.element && !self.got.element.is_float() => {
                off.max(1.0)
            }
            _ if got == want || got.is_nan() && want.is_nan() => 0.0,
            // A narrower type may overflow where the reference's does not.
            _ if got.is_infinite()
                && self.got.element.decode(self.got.element.encode(want)) == got =>
            {
                0.0
            }
            off if off.is_finite() => off,
            _ => f64::INFINITY,
        }
    }

    pub fn compare(&self, tolerance: &Tolerance<'_>) -> Comparison {
        let all = self.want.count();
        let in_part = |_, first: usize| {
            let mut found = Comparison::default();
            (first..all.min(first + PART)).for_each(|index| self.add(index, tolerance, &mut found));
            (first, found)
        };
        let mut parts = for_parts((0..all).step_by(PART), in_part);
        parts.sort_by_key(|(first, _)| *first);
        let mut whole =
            parts.into_iter().map(|(_, part)| part).fold(Comparison::default(), Comparison::join);
        if let Some(measured) = tolerance.measured() {
            whole.forgive_kinks(self.want, measured);
        }
        whole
    }

    fn add(&self, index: usize, tolerance: &Tolerance<'_>, found: &mut Comparison) {
        let error = self.error(index);
        if error == 0.0 {
            return;
        }
        let want = self.want.value_at(index);
        let allowed = tolerance.allowed(index, want);
        // Where a nudge overflows the element, any number will do.
        let is_a_number = || !self.got.value_at(index).is_nan();
        if error <= allowed
            && (error.is_finite() || tolerance.measured().is_some() && is_a_number())
        {
            let spreads = tolerance.measured().map_or(0.0, |own| error / own.spread(index, want));
            if spreads.is_finite() {
                found.worst_spreads = found.worst_spreads.max(spreads);
                found.squares +=
                    spreads.min(tolerance.measured().map_or(0.0, |own| own.times)).powi(2);
            }
            return;
        }
        let excess = if error.is_finite() && allowed > 0.0 { error / allowed } else { error };
        found.add(Outlier { index, error, excess }, self.want.width());
    }

    /// What follows a wrong element that is NaN.
    fn explain_nan(&self, index: usize, remedies: &Remedies) -> String {
        let causes = nan::ARITHMETIC;
        match nan::origin(self.got.element, self.got.bits_at(index), self.poisons[0]) {
            Origin::Unwritten => String::new(),
            Origin::Poison => remedies.nan.into(),
            Origin::Arithmetic => format!(" (the code wrote this NaN, as {causes} gives)"),
            Origin::Unknown => {
                format!(", from {causes}, or from a NaN that was read{}", remedies.nan)
            }
        }
    }

    fn show(&self, side: Elements<'_>, poison: u64, index: usize) -> String {
        let bits = side.bits_at(index);
        if bits == poison { "unwritten".into() } else { side.show(bits) }
    }
}

fn widened(range: Option<[usize; 2]>, [low, high]: [usize; 2]) -> Option<[usize; 2]> {
    Some(range.map_or([low, high], |[least, most]| [least.min(low), most.max(high)]))
}

impl Comparison {
    fn add(&mut self, outlier: Outlier, width: usize) {
        self.count += 1;
        self.rows = widened(self.rows, [outlier.index / width; 2]);
        self.columns = widened(self.columns, [outlier.index % width; 2]);
        if self.worst.is_none_or(|worst| outlier.excess > worst.excess) {
            self.worst = Some(outlier);
        }
        if self.outliers.len() < MOST_LISTED {
            self.outliers.push(outlier);
        }
    }

    fn join(mut self, later: Self) -> Self {
        self.count += later.count;
        self.rows = later.rows.map_or(self.rows, |own| widened(self.rows, own));
        self.columns = later.columns.map_or(self.columns, |own| widened(self.columns, own));
        if later.worst.map(|own| own.excess) > self.worst.map(|own| own.excess) {
            self.worst = later.worst;
        }
        self.outliers.extend(later.outliers.into_iter().take(MOST_LISTED - self.outliers.len()));
        self.worst_spreads = self.worst_spreads.max(later.worst_spreads);
        self.squares += later.squares;
        self
    }

    /// Whether the place of every outlier is known.
    pub fn is_listed(&self) -> bool {
        self.outliers.len() == self.count
    }

    /// Takes out the outliers that have turned out to be right.
    pub fn forgive(&mut self, want: Elements<'_>, is_right: impl Fn(&Outlier) -> bool) {
        if self.is_listed() {
            let left = std::mem::take(&mut self.outliers);
            *self = Self {
                worst_spreads: self.worst_spreads,
                squares: self.squares,
                ..Self::default()
            };
            left.into_iter()
                .filter(|own| !is_right(own))
                .for_each(|own| self.add(own, want.width()));
        }
    }

    /// Takes out the outliers that lie behind a kink, if those are few.
    pub fn forgive_kinks(&mut self, want: Elements<'_>, measured: &Measured<'_>) {
        let is_at_a_kink = |own: &Outlier| own.error <= measured.allowed_to_a_few(own.index);
        let one_in = if want.element.is_float() { KINKS } else { EDGES };
        if self.outliers.iter().filter(|own| is_at_a_kink(own)).count()
            <= want.count().div_ceil(one_in)
        {
            self.forgive(want, is_at_a_kink);
        }
    }

    /// The root mean square of the errors in spreads, if it is more than rounding gives. That shows
    /// a small fault in all elements, of which none stands out.
    pub fn common_error(&self, all: usize, most: f64) -> Option<f64> {
        let typical = (self.squares / all as f64).sqrt();
        (typical > most + 4.0 / (all as f64).sqrt()).then_some(typical)
    }

    /// The error of the worst outlier, in spreads.
    pub fn outlier_spreads(&self, pair: &Pair<'_>, tolerance: &Tolerance<'_>) -> Option<f64> {
        let (worst, measured) = self.worst.zip(tolerance.measured())?;
        Some(worst.error / measured.spread(worst.index, pair.want.value_at(worst.index)))
            .filter(|own| own.is_finite())
    }

    /// Why the output is wrong.
    pub fn describe(
        &self,
        name: &str,
        pair: &Pair<'_>,
        tolerance: &Tolerance<'_>,
        remedies: &Remedies,
    ) -> Option<String> {
        let Outlier { index, error, .. } = self.worst?;
        let mut message = format!(
            "{} of {} elements of `{name}` are wrong; the worst, {name}{}, is {}, expected {}",
            self.count,
            pair.want.count(),
            pair.got.subscript(index),
            pair.show(pair.got, pair.poisons[0], index),
            pair.show(pair.want, pair.poisons[1], index)
        );
        message += &match (tolerance, self.outlier_spreads(pair, tolerance)) {
            (Tolerance::Measured(measured), Some(spreads)) => {
                let spreads =
                    if spreads < 1e4 { format!("{spreads:.0}") } else { "over 10,000".into() };
                let most = measured.allowed_spreads(index, pair.want.value_at(index));
                format!(", which is {spreads} spreads off, where rounding explains {most:.0}")
            }
            (Tolerance::Measured(_), None) if error.is_finite() => {
                ", and no rounding moves it".into()
            }
            (Tolerance::Fixed(bounds), _)
                if error.is_finite() && bounds.rtol + bounds.atol > 0.0 =>
            {
                format!(
                    " (rtol {:.1e}, atol {:.1e}; {})",
                    bounds.rtol, bounds.atol, remedies.tolerance
                )
            }
            _ if pair.got.value_at(index).is_nan() => pair.explain_nan(index, remedies),
            _ if pair.want.value_at(index).is_nan()
                && pair.want.bits_at(index) != pair.poisons[1] =>
            {
                " (the NaN is the reference's, so check that and its inputs)".into()
            }
            _ if pair.want.value_at(index) == f64::INFINITY && pair.want.element.size() <= 2 => {
                " (the reference may overflow there, which it would not in a wider type)".into()
            }
            _ => String::new(),
        };
        Some(
            message
                + &self.place(pair.want).map(|place| format!("; they {place}")).unwrap_or_default(),
        )
    }

    /// Where the outliers lie, if they are several.
    fn place(&self, want: Elements<'_>) -> Option<String> {
        let (rows, columns) = self.rows.zip(self.columns).filter(|_| self.count > 1)?;
        let (width, height) = (want.width(), want.count() / want.width());
        let band = |[first, last]: [usize; 2], all: usize, noun: &str| match () {
            () if all == 1 => None,
            () if first == last => Some(format!("{noun} {first}")),
            () if first >= all / 2 && last + 1 + (all - first) / 4 >= all => {
                Some(format!("the last {} {noun}s", all - first))
            }
            () if last < all / 2 && first <= last / 4 => {
                Some(format!("the first {} {noun}s", last + 1))
            }
            () if last - first < all / 2 => Some(format!("{noun}s {first} to {last}")),
            () => None,
        };
        let across = band(columns, width, if height == 1 { "element" } else { "column" });
        let bands: Vec<_> = across.into_iter().chain(band(rows, height, "row")).collect();
        let distinct_rows =
            self.outliers.iter().map(|own| own.index / width).collect::<BTreeSet<_>>().len();
        Some(match bands[..] {
            [] if self.count == want.count() => "are all of them".into(),
            [] if self.is_listed() && 2 * distinct_rows <= height => {
                format!("lie in {distinct_rows} of {height} rows")
            }
            [] => "lie all over".into(),
            _ => format!("lie in {}", bands.join(" of ")),
        })
    }
}

#[cfg(test)]
mod tests {
    use kernmark_core::ElementType;
    use kernmark_core::contents::Bounds;

    use super::*;

    fn place(shape: &[usize], is_wrong: impl Fn(usize) -> bool) -> String {
        let count = shape.iter().product();
        let got: Vec<_> = (0..count).map(|index| u8::from(is_wrong(index))).collect();
        let zeros = vec![0; count];
        let want = Elements { element: ElementType::U8, shape, bytes: &zeros };
        let got = Elements { bytes: &got, ..want };
        let pair = Pair { got, want, poisons: [9; 2], skips_unwritten: false, counts: &|_| true };
        let exact =
            Tolerance::Fixed(Bounds { rtol: 0.0, atol: 0.0, poison: 9, skips_unwritten: false });
        pair.compare(&exact).place(want).unwrap()
    }

    #[test]
    fn the_wrong_elements_are_placed() {
        assert_eq!(place(&[600, 200], |at| at % 200 >= 192), "lie in the last 8 columns");
        assert_eq!(place(&[3, 4, 20], |at| at / 20 == 7), "lie in row 7");
        assert_eq!(place(&[100], |at| at < 10), "lie in the first 10 elements");
        assert_eq!(place(&[40, 10], |at| at / 10 % 8 == 0), "lie in 5 of 40 rows");
        assert_eq!(place(&[40, 10], |at| at % 3 == 0), "lie all over");
        assert_eq!(place(&[40, 10], |_| true), "are all of them");
    }
}
