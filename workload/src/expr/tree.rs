//! An expression, and its value at a point.

use std::cmp::Ordering;
use std::collections::BTreeSet;

use kernmark_core::ElementType;
use kernmark_core::axis::{AxisValue, Point};

use crate::suggestion;

#[derive(Clone, Debug)]
pub enum Expr {
    Number(i64),
    Float(f64),
    /// In quotes, to compare an axis of words with.
    Word(String),
    Axis(String),
    /// Of an element type, or an axis of them.
    SizeOf(String),
    Function(fn(f64) -> f64, Box<Expr>),
    Apply(Operator, Box<[Expr; 2]>),
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Operator {
    Add,
    Subtract,
    Multiply,
    Divide,
    Remainder,
    Min,
    Max,
    CeilDiv,
    Power,
    /// True where the left side is less than, equal to or greater than the right.
    Compare([bool; 3]),
    And,
    Or,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Value<'a> {
    Integer(i64),
    Float(f64),
    Word(&'a str),
}

/// The value of an expression.
pub struct Outcome<'a> {
    pub value: Value<'a>,
    /// Whether a division of integers in it was not exact.
    pub dropped_a_remainder: bool,
}

impl Value<'_> {
    pub fn float(self) -> Result<f64, String> {
        match self {
            Self::Integer(value) => Ok(value as f64),
            Self::Float(value) => Ok(value),
            Self::Word(word) => Err(format!("`{word}` is a word, and a number is needed here")),
        }
    }

    /// People write sizes as 1e6, so a whole float will do.
    pub fn integer(self) -> Result<i64, String> {
        if let Self::Integer(value) = self {
            return Ok(value);
        }
        match self.float()? {
            value if value.fract() == 0.0 && value.abs() < 9e18 => Ok(value as i64),
            value => Err(format!("{value} is not a 64-bit integer")),
        }
    }
}

impl Expr {
    pub fn evaluate<'a>(&'a self, point: &'a Point) -> Result<Outcome<'a>, String> {
        let mut dropped_a_remainder = false;
        let value = self.value_noting(point, &mut dropped_a_remainder)?;
        Ok(Outcome { value, dropped_a_remainder })
    }

    pub fn integer(&self, point: &Point) -> Result<i64, String> {
        self.evaluate(point)?.value.integer()
    }

    fn value_noting<'a>(
        &'a self,
        point: &'a Point,
        dropped: &mut bool,
    ) -> Result<Value<'a>, String> {
        let value = match self {
            Self::Number(number) => Value::Integer(*number),
            Self::Float(number) => return Ok(Value::Float(*number)),
            Self::Word(word) => Value::Word(word),
            Self::Axis(name) => match axis(name, point)? {
                AxisValue::Integer(value) => Value::Integer(*value),
                AxisValue::Word(word) => Value::Word(word),
            },
            Self::SizeOf(name) => Value::Integer(element_of(name, point)?.size() as i64),
            Self::Function(function, operand) => {
                Value::Float(function(operand.value_noting(point, dropped)?.float()?))
            }
            Self::Apply(operator, operands) => {
                let left = operands[0].value_noting(point, dropped)?;
                // As in C, so that the left side can guard a division on the right.
                match operator {
                    Operator::And if left.float()? == 0.0 => return Ok(Value::Integer(0)),
                    Operator::Or if left.float()? != 0.0 => return Ok(Value::Integer(1)),
                    _ => {
                        operator.apply(left, operands[1].value_noting(point, dropped)?, dropped)?
                    }
                }
            }
        };
        match value {
            Value::Float(value) if !value.is_finite() => Err(format!("the value is {value}")),
            value => Ok(value),
        }
    }

    pub fn add_axes_to<'a>(&'a self, names: &mut BTreeSet<&'a str>) {
        match self {
            Self::Number(_) | Self::Float(_) | Self::Word(_) => {}
            Self::SizeOf(name) if ElementType::named(name).is_some() => {}
            Self::Axis(name) | Self::SizeOf(name) => drop(names.insert(name)),
            Self::Function(_, operand) => operand.add_axes_to(names),
            Self::Apply(_, operands) => operands.iter().for_each(|expr| expr.add_axes_to(names)),
        }
    }
}

fn axis<'a>(name: &str, point: &'a Point) -> Result<&'a AxisValue, String> {
    let unknown = || format!("no axis `{name}`; {}", suggestion(name, point.keys().map(|k| &**k)));
    point.get(name).ok_or_else(unknown)
}

/// The element type that has this name, or that the axis of this name stands for.
pub fn element_of(name: &str, point: &Point) -> Result<ElementType, String> {
    if let Some(element) = ElementType::named(name) {
        return Ok(element);
    }
    match point.get(name) {
        Some(value) => ElementType::parse(&value.to_string()),
        None => ElementType::parse(name),
    }
    .map_err(|unknown| crate::names::reword(&unknown))
}

impl Operator {
    fn apply(
        self,
        left: Value<'_>,
        right: Value<'_>,
        dropped: &mut bool,
    ) -> Result<Value<'static>, String> {
        match (self, left, right) {
            (Self::Compare(holds), Value::Word(left), Value::Word(right)) => {
                Ok(truth_of(holds, left.cmp(right)))
            }
            (Self::And | Self::Or, ..) => Ok(Value::Integer((right.float()? != 0.0).into())),
            (Self::Power, ..) => Ok(Value::Float(left.float()?.powf(right.float()?))),
            (Self::Compare(holds), Value::Integer(left), Value::Integer(right)) => {
                Ok(truth_of(holds, left.cmp(&right)))
            }
            (_, Value::Integer(left), Value::Integer(right)) => {
                let value = self.on_integers(left, right)?;
                *dropped |= self == Self::Divide && value * right != left;
                Ok(Value::Integer(value))
            }
            _ => self.on_floats(left.float()?, right.float()?),
        }
    }

    fn on_integers(self, left: i64, right: i64) -> Result<i64, String> {
        let value = match self {
            Self::Add => left.checked_add(right),
            Self::Subtract => left.checked_sub(right),
            Self::Multiply => left.checked_mul(right),
            Self::Min => Some(left.min(right)),
            Self::Max => Some(left.max(right)),
            _ if right == 0 => return Err("division by zero".into()),
            Self::Remainder => left.checked_rem(right),
            Self::CeilDiv => left.checked_div(right).map(|quotient| {
                quotient + i64::from(left % right != 0 && (left < 0) == (right < 0))
            }),
            _ => left.checked_div(right),
        };
        value.ok_or_else(|| "the value overflows 64 bits; make it smaller".into())
    }

    fn on_floats(self, left: f64, right: f64) -> Result<Value<'static>, String> {
        Ok(Value::Float(match self {
            Self::Compare(holds) => {
                return Ok(truth_of(holds, left.partial_cmp(&right).unwrap_or(Ordering::Equal)));
            }
            Self::Add => left + right,
            Self::Subtract => left - right,
            Self::Multiply => left * right,
            Self::Min => left.min(right),
            Self::Max => left.max(right),
            _ if right == 0.0 => return Err("division by zero".into()),
            Self::Remainder => left % right,
            Self::CeilDiv => (left / right).ceil(),
            _ => left / right,
        }))
    }
}

fn truth_of(holds: [bool; 3], order: Ordering) -> Value<'static> {
    Value::Integer(holds[(order as i8 + 1) as usize].into())
}
