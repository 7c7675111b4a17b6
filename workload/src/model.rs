//! The cases of an ONNX model: a shape and sensible contents for each true input.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use kernmark_core::codes::Code;
use kernmark_core::tokens::is_identifier;
use kernmark_core::{Body, Buffer, ElementType, Error, Result, Role, Tensor, Warning};
use kernmark_model::{Dim, Input, Model};

use super::axes::{self, Axis};
use super::expr::Expr;
use super::{Case, Form, Point, npy, suggestion};
use crate::{Fill, Overrides, Tolerance};

/// One dimension of an input, as far as the file and the user's shapes decide it.
enum Extent {
    Fixed(usize),
    /// Set by the axis of this name.
    Axis(String),
    /// Exporters write such names as `past_length + length`.
    Derived(Expr),
}

/// Gives those points of the open dimensions that are to run.
pub type Points<'a> = &'a dyn Fn(&[Axis]) -> Result<Vec<Point>>;

/// `listed` holds a manifest's axes, each of which must name a dimension.
pub fn cases(
    path: &Path,
    listed: &[Axis],
    options: &Overrides,
    points: Points<'_>,
) -> Result<Vec<Case>> {
    let model = Arc::new(Model::read(path)?);
    expand(&model, path, listed, options, points).map_err(|error| error.at(path.display()))
}

fn expand(
    model: &Arc<Model>,
    path: &Path,
    listed: &[Axis],
    options: &Overrides,
    points: Points<'_>,
) -> Result<Vec<Case>> {
    let mut files = BTreeMap::new();
    for input in &model.inputs {
        if let Some(file) = options.inputs.get(&input.name) {
            files.insert(&input.name, Arc::new(read_input(input, file)?));
        }
    }
    let mut dimensions = Dimensions::default();
    let extents = |input: &Input| {
        let (shape, file) = (options.shapes.get(&input.name), files.get(&input.name));
        if let Some((shape, file)) = shape.zip(file).filter(|(shape, file)| *shape != file.shape())
        {
            return Err(Error::invalid(format!(
                "--shapes gives `{}` the shape {shape:?}, but its file has {:?}; leave one out",
                input.name,
                file.shape()
            )));
        }
        dimensions.add(input, shape.map(|shape| &shape[..]).or(file.map(|file| file.shape())))
    };
    let extents: Vec<_> = model.inputs.iter().map(extents).collect::<Result<_>>()?;
    let (axes, pinned) = dimensions.axes(listed, options)?;

    let absolute = std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
    let bodies = vec![("onnx".into(), Body::Model(absolute))];
    let form =
        Form { variant: "model".into(), bodies, model: Some(Arc::clone(model)), ..Form::default() };
    let case = |point: Point| {
        let mut case = Case { pinned: pinned.clone(), reference: Some(0), ..Case::default() };
        for (input, extents) in model.inputs.iter().zip(&extents) {
            let shape = extents.iter().map(|extent| extent.at(&point)).collect::<Result<_>>()?;
            case.buffers.push(Buffer::new(&input.name, input.element, shape, Role::In)?);
        }
        let longest = case.buffers.iter().filter_map(|b| b.shape.get(1).copied()).max();
        for (input, buffer) in model.inputs.iter().zip(&case.buffers) {
            let file = files.get(&input.name).cloned().map(Fill::File);
            case.fills.push(file.unwrap_or_else(|| fill(input, buffer, longest)));
        }
        let batched = case.buffers.iter().find(|buffer| buffer.shape.len() > 1);
        case.work.samples = batched.map(|buffer| buffer.shape[0] as f64);
        case.tolerance = Tolerance { rtol: options.rtol, atol: options.atol };
        for (name, element) in &model.outputs {
            if let Some(file) = options.expected.get(name) {
                if let Some((input, _)) = case.inputs().find(|(_, fill)| fill.is_random()) {
                    return Err(Error::invalid(format!(
                        "no file can hold `{name}` while `{0}` is random; add --input {0}=FILE.npy",
                        input.name
                    )));
                }
                case.expected.push((case.buffers.len(), Arc::new(npy::read(file, *element)?)));
            }
            case.buffers.push(Buffer::new(name, *element, Vec::new(), Role::Out)?);
            case.fills.push(Fill::Nothing);
        }
        if !case.expected.is_empty() && case.expected.len() == model.outputs.len() {
            case.reference = None;
        }
        if !model.other_outputs.is_empty() {
            let message = format!(
                "the work for `{}` is left out of the time, since only tensors of numbers are computed; \
                 export them as such to include it",
                model.other_outputs.join("`, `")
            );
            case.warnings.push(Warning::new(Code::PartialModel, message));
        }
        Ok(Case { axes: point, forms: vec![form.clone()], model_bytes: model.file_bytes, ..case })
    };
    points(&axes)?.into_iter().map(case).collect()
}

fn read_input(input: &Input, file: &Path) -> Result<Tensor> {
    let tensor = npy::read(file, input.element)?;
    // ONNX counts negative indices from the end.
    let rows = input.index_bound.map_or(f64::INFINITY, |rows| rows as f64);
    let outside = |value: &f64| input.index_bound.is_some() && !(-rows..rows).contains(value);
    if let Some(value) = tensor.values().find(outside) {
        return Err(Error::invalid(format!(
            "{} holds {value}, but `{}` indexes a table of {rows} rows; use this model's own ids",
            file.display(),
            input.name
        )));
    }
    Ok(tensor)
}

/// Contents that make the model do all its work, and that it can take.
fn fill(input: &Input, buffer: &Buffer, longest_sequence: Option<usize>) -> Fill {
    let name = input.name.to_lowercase();
    match (input.index_bound, input.element.integers(), longest_sequence) {
        // `masked_positions` and the like are indices, whatever their name.
        (Some(rows), Some(values), _) if !name.ends_with("mask") => {
            Fill::Uniform(0.0, i128::from(rows).min(values.end() + 1) as f64)
        }
        _ if name.contains("mask") || input.element == ElementType::Bool => Fill::Constant(1.0),
        (_, None, _) => Fill::default_for(buffer),
        (_, _, Some(length)) if name.contains("len") && buffer.shape.len() <= 1 => {
            Fill::Constant(length as f64)
        }
        _ if input.element == ElementType::U8 => Fill::Uniform(0.0, 256.0),
        // It may index a table that was not found, and every table has these two rows.
        _ => Fill::Uniform(0.0, 2.0),
    }
}

impl Extent {
    fn at(&self, point: &Point) -> Result<usize> {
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
struct Dimensions {
    /// The value that each gets if nobody sets it, in the order of the inputs.
    defaults: indexmap::IndexMap<String, i64>,
    /// The values that the shapes of `--shapes` and `--input` imply.
    implied: BTreeMap<String, i64>,
}

impl Dimensions {
    fn add(&mut self, input: &Input, given: Option<&[usize]>) -> Result<Vec<Extent>> {
        let name = &input.name;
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
            let spelled = |dim: &Dim| match dim {
                Dim::Fixed(extent) => extent.to_string(),
                Dim::Named(name) => name.clone(),
                Dim::Open => "?".into(),
            };
            let dims = dims.iter().map(spelled).collect::<Vec<_>>().join(", ");
            return Err(Error::invalid(format!(
                "`{name}` takes the shape [{dims}], not {shape:?}"
            )));
        }
        let extent = |(index, dim): (usize, &Dim)| {
            let given = given.map(|shape| shape[index]);
            let axis = match dim {
                Dim::Fixed(extent) => return Ok(Extent::Fixed(*extent)),
                Dim::Open => format!("{name}.{index}"),
                Dim::Named(axis) => match Expr::parse(axis) {
                    Ok(expr) if axis.contains(['+', '*']) && !is_identifier(axis) => {
                        return Ok(given.map_or_else(|| self.derived(expr), Extent::Fixed));
                    }
                    _ => axis.clone(),
                },
            };
            let named = if *dim == Dim::Open { "" } else { &axis };
            let default = default_extent(named, index, dims, input.element);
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
    fn axes(&self, listed: &[Axis], options: &Overrides) -> Result<(Vec<Axis>, Vec<String>)> {
        if let Some(name) = axes::names(listed).find(|name| !self.defaults.contains_key(*name)) {
            let hint = suggestion(name, self.defaults.keys().map(|name| &**name));
            return Err(Error::invalid(format!("no open dimension `{name}`; {hint}")));
        }
        let (mut axes, mut pinned) = (Vec::<Axis>::new(), Vec::new());
        for (name, default) in &self.defaults {
            if let Some(word) = options.text_axes.get(name).and_then(|words| words.first()) {
                return Err(Error::invalid(format!("`{word}` is not a whole number")));
            }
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
            let values = match (self.implied.get(name), options.axes.get(name)) {
                (Some(implied), Some(asked)) if asked[..] != [*implied] => {
                    return Err(Error::invalid(format!(
                        "an input's given shape makes `{name}` {implied}, not {asked:?}; leave one out"
                    )));
                }
                (Some(implied), _) => vec![*implied],
                (None, asked) => asked.cloned().unwrap_or_else(|| {
                    pinned.push(name.clone());
                    vec![*default]
                }),
            };
            axes.push(Axis::of_integers(name, &values));
        }
        Ok((axes, pinned))
    }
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
