//! A model's open dimensions, as axes.

use std::collections::BTreeMap;

use kernmark_core::axis::AxisValue;
use kernmark_core::{ElementType, Error, Result};
use kernmark_host::tokens::is_identifier;
use kernmark_model::test_data::Container;
use kernmark_model::{Dim, Input};

use super::families::Families;
use crate::axes::{self, Axis};
use crate::expr::Expr;
use crate::{Options, Point, suggestion};

/// One dimension of an input, as far as the file and the user's shapes decide it.
pub enum Extent {
    Fixed(usize),
    /// Set by the axis of this name.
    Axis(String),
    /// Exporters write such names as `past_length + length`.
    Derived(Expr),
}

impl Extent {
    pub fn at(&self, point: &Point) -> Result<usize> {
        let (name, value) = match self {
            Self::Fixed(extent) => return Ok(*extent),
            Self::Axis(name) => {
                (&**name, Expr::Axis(name.clone()).integer(point).map_err(Error::invalid)?)
            }
            Self::Derived(expr) => ("a dimension", expr.integer(point).map_err(Error::invalid)?),
        };
        let extent = usize::try_from(value).ok().filter(|n| *n > 0 || is_history(name));
        extent.ok_or_else(|| Error::invalid(format!("{name} is {value}; it must be at least 1")))
    }
}

/// A decoder's cache of earlier tokens, which alone may be empty.
fn is_history(dimension: &str) -> bool {
    dimension.to_lowercase().contains("past")
}

/// The dimensions that the file leaves open.
#[derive(Default)]
pub struct Dimensions {
    /// The value that each gets if nobody sets it, in the order of the inputs.
    defaults: indexmap::IndexMap<String, i64>,
    /// The values that the shapes of `--shapes` and `--input` imply.
    implied: BTreeMap<String, i64>,
    /// Whether those shapes are one choice of several, among which `--dim` picks.
    is_one_of_several: bool,
    families: Families,
}

/// An input's shape as the file has it, such as `[batch, 80, ?]`.
pub fn describe(input: &Input) -> String {
    let spelled = |dim: &Dim| match dim {
        Dim::Fixed(extent) => extent.to_string(),
        Dim::Named(name) => name.clone(),
        Dim::Open => "?".into(),
    };
    let dims = input.dims.as_ref().map(|dims| dims.iter().map(spelled).collect::<Vec<_>>());
    dims.map_or("of any shape".into(), |dims| format!("[{}]", dims.join(", ")))
}

impl Dimensions {
    pub fn of(inputs: &[Input]) -> Self {
        Self { families: Families::of(inputs), ..Self::default() }
    }

    /// Makes the given shapes one choice of several, and tells whether the options leave it in.
    pub fn is_chosen(&mut self, options: &Options) -> bool {
        self.is_one_of_several = true;
        self.implied.iter().all(|(name, implied)| {
            options
                .axis_values(name)
                .is_none_or(|asked| asked.contains(&AxisValue::Integer(*implied)))
        })
    }

    pub fn add(&mut self, input: &Input, given: Option<&[usize]>) -> Result<Vec<Extent>> {
        let name = &input.name;
        if input.container == Container::InputSequence && given.is_none() {
            return Err(Error::invalid(format!(
                "`{name}` is a sequence, which cannot be generated; give a test_data_set folder to --input"
            )));
        }
        let Some(dims) = &input.dims else {
            let extents = given.map(|shape| shape.iter().copied().map(Extent::Fixed).collect());
            return extents.ok_or_else(|| {
                Error::invalid(format!(
                    "`{name}` has no shape; give one, as in --shapes {name}:1x128"
                ))
            });
        };
        let fits =
            |(dim, given): (&Dim, &usize)| !matches!(dim, Dim::Fixed(fixed) if fixed != given);
        if let Some(shape) =
            given.filter(|s| s.len() != dims.len() || !dims.iter().zip(*s).all(fits))
        {
            let dims = describe(input);
            return Err(Error::invalid(format!("`{name}` takes the shape {dims}, not {shape:?}")));
        }
        let extent = |(index, dim): (usize, &Dim)| {
            let given = given.map(|shape| shape[index]);
            let axis = match dim {
                Dim::Fixed(extent) => return Ok(Extent::Fixed(*extent)),
                // A tensor of the user's may be empty, where an axis may not.
                _ if given == Some(0) => return Ok(Extent::Fixed(0)),
                Dim::Open => format!("{name}.{index}"),
                Dim::Named(axis) => match Expr::parse(axis) {
                    Ok(expr) if axis.contains(['+', '*']) && !is_identifier(axis) => {
                        return Ok(given.map_or_else(|| self.derived(expr), Extent::Fixed));
                    }
                    _ => axis.clone(),
                },
            };
            let named = if *dim == Dim::Open { "" } else { &axis };
            let default = self
                .families
                .extent(input, index)
                .unwrap_or_else(|| default_extent(named, index, dims, input.element));
            self.defaults.entry(axis.clone()).or_insert(default);
            let given = given.map(|extent| i64::try_from(extent).unwrap_or(i64::MAX));
            match given.map(|value| (value, *self.implied.entry(axis.clone()).or_insert(value))) {
                Some((value, other)) if value != other => Err(Error::invalid(format!(
                    "the given shapes make `{axis}` both {other} and {value}; make them agree"
                ))),
                _ => Ok(Extent::Axis(axis)),
            }
        };
        dims.iter().enumerate().map(extent).collect()
    }

    fn derived(&mut self, expr: Expr) -> Extent {
        let mut names = Default::default();
        expr.add_axes_to(&mut names);
        for name in names {
            let default = default_extent(name, 1, &[], ElementType::I64);
            self.defaults.entry(name.into()).or_insert(default);
        }
        Extent::Derived(expr)
    }

    /// Each open dimension's values, and the names of those that nobody set.
    pub fn axes(&self, listed: &[Axis], options: &Options) -> Result<(Vec<Axis>, Vec<String>)> {
        if let Some(name) = axes::names(listed).find(|name| !self.defaults.contains_key(*name)) {
            let hint = suggestion(name, self.defaults.keys().map(|name| &**name));
            return Err(Error::invalid(format!("no open dimension `{name}`; {hint}")));
        }
        let (mut axes, mut pinned) = (Vec::<Axis>::new(), Vec::new());
        for (name, default) in &self.defaults {
            let asked = options.axis_values(name).map(whole_numbers).transpose()?;
            if let Some(axis) = listed.iter().find(|axis| axis.has(name)) {
                if !axis.names.iter().any(|name| self.implied.contains_key(name)) {
                    axes.extend((axis.names[0] == *name).then(|| axis.clone()));
                    continue;
                }
                if axis.names.len() > 1 {
                    return Err(Error::invalid(format!(
                        "an input's given shape sets one of `{}`, which move together; leave it out",
                        axis.names.join("`, `")
                    )));
                }
            }
            let values = match (self.implied.get(name), asked) {
                (Some(implied), Some(asked))
                    if asked[..] != [*implied] && !self.is_one_of_several =>
                {
                    return Err(Error::invalid(format!(
                        "an input's given shape makes `{name}` {implied}, not {asked:?}; leave one out"
                    )));
                }
                (Some(implied), _) => vec![*implied],
                (None, asked) => asked.unwrap_or_else(|| {
                    pinned.push(name.clone());
                    vec![*default]
                }),
            };
            axes.push(Axis::of_integers(name, &values));
        }
        Ok((axes, pinned))
    }
}

/// The samples of one inference, where the inputs' dimensions tell.
pub fn batch(inputs: &[Input], shapes: &[Vec<usize>]) -> Option<usize> {
    let dims = |input: usize| inputs[input].dims.as_deref().unwrap_or_default();
    let is_named_so = |dim: &Dim| match dim {
        Dim::Named(name) => {
            let name = name.to_lowercase();
            name.contains("batch") && is_identifier(&name) || ["b", "bs"].contains(&&*name)
        }
        _ => false,
    };
    let named =
        |input: usize| shapes[input].get(dims(input).iter().position(is_named_so)?).copied();
    (0..inputs.len()).find_map(named).or_else(|| {
        let input = shapes.iter().position(|shape| shape.len() > 1)?;
        // Three dimensions may be one image, or a sequence that comes before its batch.
        let is_first = match (dims(input).first(), shapes[input].len()) {
            (Some(Dim::Named(name)), _) if name.eq_ignore_ascii_case("n") => true,
            (Some(Dim::Named(name)), _) if default_extent(name, 0, &[], ElementType::F32) > 1 => {
                false
            }
            (Some(Dim::Fixed(1)), _) | (_, 4..) => true,
            (Some(Dim::Named(_) | Dim::Open), rank) => rank == 2,
            _ => false,
        };
        is_first.then_some(shapes[input][0])
    })
}

/// A usual size for a dimension, by its name or else by its index.
fn default_extent(name: &str, index: usize, dims: &[Dim], element: ElementType) -> i64 {
    let name = name.to_lowercase();
    let says = |words: &[&str]| words.iter().any(|word| name.contains(word));
    let is_image = dims.len() == 4 && (element.is_float() || element == ElementType::U8);
    let channels_last = matches!(dims.last(), Some(Dim::Fixed(1..=4)));
    match index {
        _ if says(&["batch"]) => 1,
        _ if says(&["chan"]) => 3,
        _ if says(&["height", "width"]) => 224,
        _ if says(&["seq", "len", "token", "time", "frame"]) => 128,
        0 => 1,
        1 if is_image && !channels_last => 3,
        _ if is_image => 224,
        _ => 128,
    }
}

fn whole_numbers(values: Vec<AxisValue>) -> Result<Vec<i64>> {
    let number = |value| match value {
        AxisValue::Integer(number) => Ok(number),
        AxisValue::Word(word) => Err(Error::invalid(format!("`{word}` is not a whole number"))),
    };
    values.into_iter().map(number).collect()
}
