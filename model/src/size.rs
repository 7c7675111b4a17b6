//! Sizes in terms of the inputs' open dimensions, and the rules that a graph sets for them.

use std::sync::Arc;

/// A size of more terms counts as unknown. Some graphs would double it at every node.
const MOST_TERMS: usize = 200;

/// One extent of a tensor.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub enum Size {
    /// The same for all inputs.
    Known(i64),
    /// That of an input, by its index, along one of its dimensions.
    Input(usize, usize),
    /// Worked out from two others.
    Of(Arc<Term>),
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub(crate) enum Arithmetic {
    Add,
    Sub,
    Mul,
    Div,
}

/// Two sizes and what is done with them.
#[derive(Debug, PartialEq, Eq, Hash)]
pub struct Term {
    arithmetic: Arithmetic,
    sides: [Size; 2],
    terms: usize,
}

impl Arithmetic {
    fn of(self, a: i64, b: i64) -> Option<i64> {
        match self {
            Self::Add => a.checked_add(b),
            Self::Sub => a.checked_sub(b),
            Self::Mul => a.checked_mul(b),
            Self::Div => a.checked_div_euclid(b),
        }
    }
}

impl Size {
    pub(crate) fn with(&self, arithmetic: Arithmetic, other: &Self) -> Option<Self> {
        use Arithmetic::{Add, Div, Mul, Sub};
        match (self, arithmetic, other) {
            (Self::Known(a), _, Self::Known(b)) => arithmetic.of(*a, *b).map(Self::Known),
            (_, Add | Sub, Self::Known(0)) | (_, Mul | Div, Self::Known(1)) => Some(self.clone()),
            _ => {
                let terms = self.terms() + other.terms();
                let term = Term { arithmetic, sides: [self.clone(), other.clone()], terms };
                (terms <= MOST_TERMS).then(|| Self::Of(Arc::new(term)))
            }
        }
    }

    fn terms(&self) -> usize {
        if let Self::Of(term) = self { term.terms } else { 1 }
    }

    pub(crate) fn known(&self) -> Option<i64> {
        if let Self::Known(size) = self { Some(*size) } else { None }
    }

    /// Its value where the inputs have these shapes.
    pub fn at(&self, shapes: &[Vec<usize>]) -> Option<i64> {
        match self {
            Self::Known(size) => Some(*size),
            Self::Input(input, dimension) => {
                (*shapes.get(*input)?.get(*dimension)?).try_into().ok()
            }
            Self::Of(term) => {
                term.arithmetic.of(term.sides[0].at(shapes)?, term.sides[1].at(shapes)?)
            }
        }
    }
}

/// What a graph requires of two sizes.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub struct Rule {
    /// The sizes.
    pub sides: [Size; 2],
    /// How they must stand to each other.
    pub relation: Relation,
}

/// How the sides of a [`Rule`] must stand.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum Relation {
    /// They are equal.
    Equal,
    /// They are equal, or one of them is 1.
    Broadcast,
    /// The first is no more than the second.
    AtMost,
}

impl Rule {
    /// The first side less the second, where the inputs have these shapes.
    pub fn excess(&self, shapes: &[Vec<usize>]) -> Option<i64> {
        self.sides[0].at(shapes)?.checked_sub(self.sides[1].at(shapes)?)
    }

    /// Whether inputs of these shapes are known to break it.
    pub fn is_broken(&self, shapes: &[Vec<usize>]) -> bool {
        let has_a_one = || self.sides.iter().any(|side| side.at(shapes) == Some(1));
        self.excess(shapes).is_some_and(|excess| match self.relation {
            Relation::Equal => excess != 0,
            Relation::Broadcast => excess != 0 && !has_a_one(),
            Relation::AtMost => excess > 0,
        })
    }
}
