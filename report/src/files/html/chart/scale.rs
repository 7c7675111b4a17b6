//! Where a value lies along an axis, and which values get a tick.

/// The width of a character of a chart's text, in pixels or a plot's units.
pub const CHARACTER_WIDTH: f64 = 7.0;

/// Whole values each get a tick, if there are no more than these.
const MOST_MEASURED: usize = 24;

/// An axis: its title, how it shows a value, and whether it may be logarithmic.
#[derive(Clone, Copy)]
pub struct Axis<'a>(pub &'a str, pub fn(f64) -> String, pub bool);

/// A labelled place along an axis.
pub struct Tick {
    /// From 0 at the axis's start to 1 at its end.
    pub share: f64,
    pub text: String,
}

/// An axis fitted to its values.
pub struct Scale {
    /// Each once, in order.
    values: Vec<f64>,
    may_be_log: bool,
    pub is_log: bool,
    show: fn(f64) -> String,
}

impl Scale {
    /// There is none where every value is zero. It is logarithmic where it may be, and they span a factor of five.
    pub fn new(
        Axis(_, show, may_be_log): Axis<'_>,
        values: impl Iterator<Item = f64>,
    ) -> Option<Self> {
        let mut values: Vec<_> = values.filter(|value| value.abs() < 1e100).collect();
        values.sort_unstable_by(f64::total_cmp);
        values.dedup();
        let (low, high) = (*values.first()?, *values.last()?);
        let may_be_log = may_be_log && low > 1e-100;
        let is_log = may_be_log && high > 5.0 * low;
        (low.abs().max(high.abs()) > 1e-100).then_some(Self { values, may_be_log, is_log, show })
    }

    /// Makes it logarithmic, if it may be.
    pub fn prefer_log(&mut self) {
        self.is_log = self.may_be_log;
    }

    /// A little beyond its values.
    fn ends(&self) -> [f64; 2] {
        let (low, high) = (self.values[0], self.values[self.values.len() - 1]);
        if self.is_log {
            let room = (high / low).powf(0.05).max(1.005);
            return [low / room, high * room];
        }
        let room = (0.05 * (high - low)).max(0.005 * high.abs().max(low.abs()));
        [if low >= 0.0 { (low - room).max(0.0) } else { low - room }, high + room]
    }

    /// From 0 at its start to 1 at its end.
    pub fn share(&self, value: f64) -> f64 {
        let place = |value: f64| if self.is_log { value.ln() } else { value };
        let [start, end] = self.ends().map(place);
        let share = (place(value) - start) / (end - start);
        if share.is_nan() { 0.0 } else { share.clamp(0.0, 1.0) }
    }

    /// At most so many, at round values.
    pub fn round_ticks(&self, most: usize) -> Vec<Tick> {
        self.ticks(self.round_values(most))
    }

    /// For an axis of sizes or counts: at the measured ones if those are few, and never between whole numbers.
    pub fn measured_ticks(&self, most: usize) -> Vec<Tick> {
        let is_whole = |value: &f64| value.fract() == 0.0;
        match self.values.iter().all(is_whole) {
            true if self.values.len() <= MOST_MEASURED => self.ticks(self.values.clone()),
            true => self.ticks(self.round_values(most).into_iter().filter(is_whole).collect()),
            false => self.round_ticks(most),
        }
    }

    fn ticks(&self, values: Vec<f64>) -> Vec<Tick> {
        let tick = |value| Tick { share: self.share(value), text: trimmed(&(self.show)(value)) };
        let mut all: Vec<_> = values.into_iter().map(tick).collect();
        all.dedup_by(|a, b| a.text == b.text);
        all
    }

    fn round_values(&self, most: usize) -> Vec<f64> {
        let [low, high] = self.ends();
        if self.is_log && high > 5.0 * low {
            round_powers(low, high, most)
        } else {
            round_steps(low, high, most)
        }
    }
}

/// The multiples of the least step of 1, 2 or 5 that gives at most so many.
fn round_steps(low: f64, high: f64, most: usize) -> Vec<f64> {
    let power = 10_f64.powf(((high - low) / most as f64).log10().floor());
    let multiples = |digit: f64| {
        let step = digit * power;
        let counts = (low / step).ceil() as i64..=(high / step).floor() as i64;
        counts.map(|count| count as f64 * step).collect::<Vec<_>>()
    };
    [1.0, 2.0, 5.0, 10.0, 20.0]
        .into_iter()
        .map(multiples)
        .find(|all| all.len() <= most)
        .unwrap_or_default()
}

/// The powers of ten, with 2 and 5 or 3 times each where there is room.
fn round_powers(low: f64, high: f64, most: usize) -> Vec<f64> {
    let with_digits = |digits: &[f64], decades_apart: i32| -> Vec<f64> {
        let decades = low.log10().floor() as i32..=high.log10().ceil() as i32;
        let decades = decades.filter(|decade| decade % decades_apart == 0);
        let all =
            decades.flat_map(|decade| digits.iter().map(move |digit| digit * 10_f64.powi(decade)));
        all.filter(|value| (low..=high).contains(value)).collect()
    };
    let finer = [with_digits(&[1.0, 2.0, 5.0], 1), with_digits(&[1.0, 3.0], 1)];
    let mut all = finer.into_iter().chain((1..).map(|apart| with_digits(&[1.0], apart)));
    all.find(|values| values.len() <= most).unwrap_or_default()
}

/// Without the zeros that end its digits.
fn trimmed(text: &str) -> String {
    let is_of_number = |c: char| c.is_ascii_digit() || ".-".contains(c);
    let (digits, unit) = text.split_at(text.find(|c| !is_of_number(c)).unwrap_or(text.len()));
    match digits.contains('.') {
        true => format!("{}{unit}", digits.trim_end_matches('0').trim_end_matches('.')),
        false => text.into(),
    }
}

/// The ticks whose texts do not touch, along a level axis of this width.
pub fn spaced(mut ticks: Vec<Tick>, width: f64) -> Vec<Tick> {
    let half = |tick: &Tick| (tick.text.chars().count() + 1) as f64 * CHARACTER_WIDTH / 2.0;
    ticks.dedup_by(|next, kept| (next.share - kept.share) * width < half(next) + half(kept));
    ticks
}

#[cfg(test)]
mod tests {
    use super::*;

    fn ticks(values: impl IntoIterator<Item = f64>) -> String {
        let scale = Scale::new(Axis("n", |value| format!("{value:.2}"), true), values.into_iter());
        let ticks = spaced(scale.unwrap().measured_ticks(5), 300.0);
        ticks.into_iter().map(|tick| tick.text).collect::<Vec<_>>().join(" ")
    }

    #[test]
    fn ticks_stand_at_measured_sizes_or_else_at_round_values() {
        assert_eq!(ticks([64.0, 256.0, 128.0, 64.0]), "64 128 256");
        assert_eq!(ticks([1.0, 2.0]), "1 2");
        assert_eq!(ticks([1000.0, 1001.0, 2000.0]), "1000 2000");
        assert_eq!(ticks((1..=300).map(f64::from)), "1 10 100");
        assert_eq!(ticks([0.5, 1.7]), "0.5 1 1.5");
    }
}
