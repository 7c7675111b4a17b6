//! What is guessed for particular families of models. No rule elsewhere knows a family.

use kernmark_model::Input;

const FAMILIES: &[Family] = &[
    // Voices of the VITS family are spoken with this noise, length, and noise of the durations.
    Family { signs: &[], guesses: &[(SCALES, Guess::Values(&[0.667, 1.0, 0.8]))] },
    // Nearly all speech models are made for this rate.
    Family { signs: &[], guesses: &[(SAMPLE_RATE, Guess::Values(&[16_000.0]))] },
    // Voice detectors take one frame at a time, with a state of [layers, batch, width].
    Family {
        signs: &[SAMPLE_RATE, STATE],
        guesses: &[
            (STATE, Guess::Extent { dimension: 1, extent: 1 }),
            (SOUND, Guess::Extent { dimension: 1, extent: 512 }),
        ],
    },
];

const SCALES: Sign = Sign { names: &["scales"], rank: None, is_float: true };
const SAMPLE_RATE: Sign = Sign { names: &["sr", "sampl*rate"], rank: None, is_float: false };
const STATE: Sign =
    Sign { names: &["h", "c", "h0", "c0", "state*"], rank: Some(3), is_float: false };
const SOUND: Sign = Sign { names: &["*"], rank: Some(2), is_float: true };

struct Family {
    /// A model is of the family if it has an input for each of these.
    signs: &'static [Sign],
    guesses: &'static [(Sign, Guess)],
}

/// What tells an input.
struct Sign {
    /// In lower case. A star stands for any text.
    names: &'static [&'static str],
    rank: Option<usize>,
    /// Whether it must be of floats.
    is_float: bool,
}

enum Guess {
    /// All of its elements.
    Values(&'static [f64]),
    Extent {
        dimension: usize,
        extent: i64,
    },
}

impl Sign {
    fn fits(&self, input: &Input) -> bool {
        let name = input.name.to_lowercase();
        let is_named = |pattern: &&str| match pattern.split_once('*') {
            Some((start, end)) => name.starts_with(start) && name.ends_with(end),
            None => name == *pattern,
        };
        self.names.iter().any(is_named)
            && self
                .rank
                .is_none_or(|rank| input.dims.as_ref().is_some_and(|dims| dims.len() == rank))
            && (input.element.is_float() || !self.is_float)
    }
}

/// The families that one model is of.
#[derive(Default)]
pub struct Families(Vec<&'static Family>);

impl Families {
    pub fn of(inputs: &[Input]) -> Self {
        let has = |sign: &Sign| inputs.iter().any(|input| sign.fits(input));
        Self(FAMILIES.iter().filter(|family| family.signs.iter().all(has)).collect())
    }

    fn guesses(&self, input: &Input) -> impl Iterator<Item = &'static Guess> {
        let all = self.0.iter().flat_map(|family| family.guesses);
        all.filter(|(sign, _)| sign.fits(input)).map(|(_, guess)| guess)
    }

    /// For an input of so many elements.
    pub fn values(&self, input: &Input, count: usize) -> Option<Vec<f64>> {
        self.guesses(input).find_map(|guess| match guess {
            Guess::Values(values) if values.len() == count => Some(values.to_vec()),
            _ => None,
        })
    }

    pub fn extent(&self, input: &Input, index: usize) -> Option<i64> {
        self.guesses(input).find_map(|guess| match *guess {
            Guess::Extent { dimension, extent } if dimension == index => Some(extent),
            _ => None,
        })
    }
}
