//! How far each element of an output may be off.

use kernmark_core::ElementType;
use kernmark_core::contents::Bounds;

use super::answer::magnitude;
use super::spreads::Moves;
use crate::buffers::{Elements, unit};

/// The spreads that an element may be off by in 16 bits. Honest kernels reach 3, and faults begin at 10.
const NARROW_SPREADS: f64 = 6.0;
const NARROW_AVERAGE: f64 = 2.0;

/// The same for a gradient. A gate that is rounded the other way moves a whole row of it at once, and
/// torch's fused attention reaches 10, and 2.4 on average.
const GRADIENT_SPREADS: f64 = 16.0;
const GRADIENT_AVERAGE: f64 = 4.0;

/// The same in 32 and 64 bits, where a long sum in another order reaches 10.
const WIDE_SPREADS: f64 = 32.0;

/// An element takes its row's spread up to so many times its own, so that the large values of a row
/// do not hide what happens to the small ones.
const OWN_TIMES: f64 = 8.0;

/// It always takes this share of its row's.
const ROW_SHARE: f64 = 1.0 / 16.0;

/// On a trial outside the declared range, the reference's own rounding may swamp its inputs, and no nudge
/// shows that. The faults that trials look for are gross.
const OUTSIDE_SPREADS: f64 = 16.0;

/// The same in 32 and 64 bits. A sum of tiny terms that starts from a bias rounds at that bias's size in
/// each step, and reaches 130 behind a norm.
const WIDE_OUTSIDE_SPREADS: f64 = 1024.0;

/// A move of over so many times a row's usual size is a jump, as to a mask's value, and says nothing of the rest.
const JUMP: f64 = 4.0;

/// The rounding error of one operation, in units.
const ROUNDING: f64 = 0.3;

pub enum Tolerance<'a> {
    Fixed(Bounds),
    Measured(Measured<'a>),
}

pub struct Measured<'a> {
    own: &'a [f32],
    /// What the moves are scaled by, where the nudges were coarser than the output.
    scale: f64,
    /// Each row's root mean square.
    rows: Vec<f32>,
    width: usize,
    /// No element's spread is less.
    least: f64,
    /// Whether a few integers may be off by one, since their inputs have only 16 bits.
    has_coarse_inputs: bool,
    /// `None` for integers and 8-bit floats, whose elements must match unless they move.
    precision: Option<ElementType>,
    /// The spreads that are allowed.
    pub times: f64,
    /// Those of an element that nudges hardly move, whose spread is its last place.
    units: f64,
    /// Those that are allowed on average, where its errors are also judged all together.
    pub on_average: Option<f64>,
    /// What is always allowed.
    floor: Bounds,
    /// For a state, what it held. The floor then goes by the change.
    before: Option<Elements<'a>>,
}

impl<'a> Measured<'a> {
    /// `precision` is the type that the output was worked out in.
    pub fn new(
        moves: &'a Moves,
        nudged_in: Option<ElementType>,
        want: Elements<'_>,
        precision: ElementType,
        floor: Bounds,
        before: Option<Elements<'a>>,
    ) -> Self {
        let is_continuous = precision.is_float() && precision.size() > 1;
        let is_wide = is_continuous && precision.size() > 2;
        let scale = match nudged_in {
            Some(coarse) if is_continuous && !moves.is_rounded_inside => {
                (unit(precision, 1.0) / unit(coarse, 1.0)).min(1.0)
            }
            _ => 1.0,
        };
        let width = want.width();
        let usual = magnitude(want);
        let row = |(number, own): (usize, &[f32])| {
            let size_of = |(column, own): (usize, &f32)| match nudged_in {
                Some(_) => scale * f64::from(*own),
                None => ROUNDING * unit(precision, want.value_at(number * width + column)),
            };
            let sizes = own.iter().enumerate().map(size_of).filter(|own| own.is_finite());
            let mut most = f64::INFINITY;
            if is_continuous && sizes.clone().any(|size| size > JUMP * usual) {
                let row_bytes = width * want.element.size();
                let bytes = &want.bytes[number * row_bytes..][..own.len() * want.element.size()];
                most = JUMP * usual.max(magnitude(Elements { bytes, shape: &[], ..want }));
            }
            let squares = sizes.filter(|size| *size <= most).map(|size| size * size);
            (squares.sum::<f64>() / width as f64).sqrt() as f32
        };
        let times = if is_wide && !moves.is_rounded_inside { WIDE_SPREADS } else { NARROW_SPREADS };
        Self {
            own: &moves.own,
            scale,
            rows: moves.own.chunks(width).enumerate().map(row).collect(),
            width,
            least: 0.0,
            has_coarse_inputs: nudged_in.is_some_and(|own| own.size() <= 2)
                && !precision.is_float(),
            precision: is_continuous.then_some(precision),
            times,
            units: times,
            on_average: (is_continuous && !is_wide).then_some(NARROW_AVERAGE),
            floor,
            before,
        }
    }

    /// For a trial outside the declared range. Each element may move as the whole output does.
    pub fn outside_the_range(self) -> Self {
        let squares: f64 = self.rows.iter().map(|row| f64::from(*row).powi(2)).sum();
        let least = (squares / self.rows.len().max(1) as f64).sqrt();
        // In 16 bits, so many units of an answer that hardly moves would let an estimate of it pass.
        let (times, units) = match self.times == WIDE_SPREADS {
            true => (WIDE_OUTSIDE_SPREADS, WIDE_OUTSIDE_SPREADS),
            false => (OUTSIDE_SPREADS, self.units),
        };
        Self { least, times, units, on_average: None, ..self }
    }

    pub fn of_a_gradient(self) -> Self {
        let on_average = self.on_average.map(|_| GRADIENT_AVERAGE);
        let times = self.times.max(GRADIENT_SPREADS);
        Self { times, units: times, on_average, ..self }
    }

    /// What rounding explains of one element.
    pub fn spread(&self, index: usize, want: f64) -> f64 {
        let (moved, last_place) = self.move_and_last_place(index, want);
        moved.max(last_place)
    }

    /// How far nudges move an element, with its share of how far they move its row. Then its last place, or
    /// that of what it was before if that is larger.
    fn move_and_last_place(&self, index: usize, want: f64) -> (f64, f64) {
        let own = self.scale * f64::from(self.own[index]);
        let Some(precision) = self.precision else { return (own, 0.0) };
        let before = self.before.map_or(0.0, |before| before.value_at(index));
        let last_place = unit(precision, finite(want).abs().max(finite(before).abs()));
        let row = f64::from(self.rows[index / self.width]);
        let most = (OWN_TIMES * own.max(last_place)).max(ROW_SHARE * row);
        (own.max(row.min(most)).max(self.least), last_place)
    }

    /// Whether the nudges were coarser than the output.
    pub fn is_scaled(&self) -> bool {
        self.scale < 1.0
    }

    /// How far a nudge of one unit moves an element that does not jump.
    pub fn smooth_move(&self, index: usize, want: f64) -> f64 {
        self.precision.map_or(0.0, |_| self.spread(index, want) / self.scale)
    }

    fn allowed(&self, index: usize, want: f64) -> f64 {
        let base = self.before.map_or(0.0, |before| before.value_at(index));
        let floor = self.floor.atol + self.floor.rtol * finite(want - base).abs();
        floor.max(self.explained(index, want))
    }

    fn explained(&self, index: usize, want: f64) -> f64 {
        let (moved, last_place) = self.move_and_last_place(index, want);
        (self.times * moved).max(self.units * last_place)
    }

    pub fn allowed_spreads(&self, index: usize, want: f64) -> f64 {
        self.explained(index, want) / self.spread(index, want)
    }

    /// What a few elements may be off by. One that lies just behind a kink, as at a ReLU, does not
    /// move as its row does, and may yet be rounded across it.
    pub fn allowed_to_a_few(&self, index: usize) -> f64 {
        let of_its_row = self.times * f64::from(self.rows[index / self.width]);
        match self.precision {
            Some(_) => of_its_row,
            None if self.has_coarse_inputs => of_its_row.min(1.0),
            None => 0.0,
        }
    }
}

/// An infinite answer, such as a mask's, has no rounding of its own.
fn finite(value: f64) -> f64 {
    if value.is_finite() { value } else { 0.0 }
}

impl Tolerance<'_> {
    pub fn allowed(&self, index: usize, want: f64) -> f64 {
        match self {
            Self::Fixed(bounds) => bounds.atol + bounds.rtol * want.abs(),
            Self::Measured(measured) => measured.allowed(index, want),
        }
    }

    pub fn measured(&self) -> Option<&Measured<'_>> {
        match self {
            Self::Measured(measured) => Some(measured),
            Self::Fixed(_) => None,
        }
    }
}
