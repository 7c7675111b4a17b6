//! A case for each shape that a model's inputs are to have, with those inputs and nothing else yet.

use std::collections::{BTreeMap, HashSet};

use kernmark_core::axis::AxisValue;
use kernmark_core::codes::Code;
use kernmark_core::{Buffer, Error, Result, Role, Warning};
use kernmark_model::Model;

use super::dimensions::{self, Dimensions, Extent};
use super::families::Families;
use super::{contents, fit, sets};
use crate::axes::Axis;
use crate::{Case, Fill, InputSet, Options, Point};

/// Of the user's sets. A folder of texts may have hundreds.
const MOST_TIMED_SHAPES: usize = 16;

/// The axis that tells apart cases whose dimensions have no names of their own.
const SHAPES: &str = "shapes";

/// Gives those points of the open dimensions that are to run.
pub type Points<'a> = &'a dyn Fn(&[Axis]) -> Result<Vec<Point>>;

/// One choice of the shapes that the user has given.
struct Given {
    /// The first is timed.
    sets: Vec<InputSet>,
    dimensions: Dimensions,
    /// Those of each input.
    extents: Vec<Vec<Extent>>,
    warnings: Vec<Warning>,
}

/// `listed` holds a manifest's axes, each of which must name a dimension.
pub fn cases(
    model: &Model,
    listed: &[Axis],
    options: &Options,
    points: Points<'_>,
) -> Result<Vec<Case>> {
    let mut cases = Vec::new();
    for given in all_given(model, options)? {
        let (axes, pinned) = given.dimensions.axes(listed, options)?;
        let shapes = |point: &Point| -> Result<Vec<Vec<usize>>> {
            let shape = |own: &Vec<Extent>| own.iter().map(|extent| extent.at(point)).collect();
            let mut shapes = given.extents.iter().map(shape).collect::<Result<Vec<_>>>()?;
            fit::correct_derived(&mut shapes, &given.extents, &model.rules);
            Ok(shapes)
        };
        let blank = Case {
            pinned: pinned.clone(),
            input_sets: given.sets.into(),
            warnings: given.warnings,
            ..Case::default()
        };
        for mut point in points(&axes)? {
            fit::fit(&mut point, &pinned, &model.rules, &|point| shapes(point).ok());
            let mut case = blank.clone();
            add_inputs(&mut case, model, shapes(&point)?)?;
            case.axes = point;
            cases.push(case);
        }
    }
    tell_apart(&mut cases);
    Ok(cases)
}

fn all_given(model: &Model, options: &Options) -> Result<Vec<Given>> {
    let mut all = Vec::new();
    for sets in sets::by_shape(sets::read(model, options)?) {
        for shapes in std::iter::once(&options.shapes).chain(&options.further_shapes) {
            let mut dimensions = Dimensions::of(&model.inputs);
            let extents = extents(model, &sets[0], shapes, &mut dimensions)?;
            all.push(Given { sets: sets.clone(), dimensions, extents, warnings: Vec::new() });
        }
    }
    if all.len() > 1 {
        all.retain_mut(|given| given.dimensions.is_chosen(options));
    }
    if all.is_empty() {
        return Err(Error::invalid(
            "none of the given shapes has the values of --dim; leave it out",
        ));
    }
    let is_thinned = options.further_shapes.is_empty() && !options.exhaustive;
    Ok(if is_thinned { thinned(all) } else { all })
}

/// Keeps the smallest shape, the largest, and some between. Each also verifies the sets just below it.
fn thinned(all: Vec<Given>) -> Vec<Given> {
    let count = all.len();
    if count <= MOST_TIMED_SHAPES {
        return all;
    }
    let timed: Vec<_> =
        (0..MOST_TIMED_SHAPES).map(|place| place * (count - 1) / (MOST_TIMED_SHAPES - 1)).collect();
    let message = format!(
        "the sets have {count} shapes, and {MOST_TIMED_SHAPES} of them are timed; the others are verified \
         with the next larger, and --exhaustive times all"
    );
    let (mut kept, mut untimed) = (Vec::new(), Vec::new());
    for (index, mut given) in all.into_iter().enumerate() {
        if timed.contains(&index) {
            given.sets.append(&mut untimed);
            given.warnings.push(Warning::new(Code::UntimedShapes, &message));
            kept.push(given);
        } else {
            untimed.append(&mut given.sets);
        }
    }
    kept
}

/// The dimensions of each input, as far as the file, `--shapes` and the user's tensors decide them.
fn extents(
    model: &Model,
    set: &InputSet,
    shapes: &BTreeMap<String, Vec<usize>>,
    dimensions: &mut Dimensions,
) -> Result<Vec<Vec<Extent>>> {
    let mut all = Vec::new();
    for (input, file) in model.inputs.iter().zip(&set.tensors) {
        let shape = shapes.get(&input.name).map(|shape| &shape[..]);
        let of_file = file.as_ref().map(|file| sets::shape_in_graph(input, file));
        if let Some((shape, of_file)) = shape.zip(of_file).filter(|(a, b)| a != b) {
            return Err(Error::invalid(format!(
                "--shapes gives `{}` the shape {shape:?}, but its file has {of_file:?}; leave one out",
                input.name
            )));
        }
        all.push(dimensions.add(input, shape.or(of_file))?);
    }
    Ok(all)
}

fn add_inputs(case: &mut Case, model: &Model, shapes: Vec<Vec<usize>>) -> Result<()> {
    let longest_sequence = shapes.iter().filter_map(|shape| shape.get(1).copied()).max();
    let guesser = contents::Guesser { families: Families::of(&model.inputs), longest_sequence };
    case.work.samples = dimensions::batch(&model.inputs, &shapes).map(|batch| batch as f64);
    let files = case.input_sets[0].tensors.clone();
    for ((input, mut shape), file) in model.inputs.iter().zip(shapes).zip(files) {
        if input.is_text {
            let of_file = file.as_ref().and_then(|file| file.shape().last().copied());
            shape.push(of_file.unwrap_or_else(|| contents::text_width(input)));
        }
        let buffer = Buffer::new(&input.name, input.element, shape, Role::In)?;
        if let Some(values) = guesser.setting(input, &buffer).filter(|_| file.is_none()) {
            case.settings.insert(input.name.clone(), values);
        }
        case.fills
            .push(file.map_or_else(|| guesser.fill(input, &buffer), |file| Ok(Fill::File(file)))?);
        case.buffers.push(buffer);
    }
    Ok(())
}

/// Two cases may not have the same axes.
fn tell_apart(cases: &mut Vec<Case>) {
    let spelled = |case: &Case| {
        let of =
            |buffer: &Buffer| Vec::from_iter(buffer.shape.iter().map(usize::to_string)).join("x");
        Vec::from_iter(case.buffers.iter().map(of)).join("+")
    };
    let mut seen = HashSet::new();
    cases.retain(|case| seen.insert((case.axes.clone(), spelled(case))));
    if cases.iter().map(|case| &case.axes).collect::<HashSet<_>>().len() < cases.len() {
        for case in cases {
            case.axes.insert(SHAPES.into(), AxisValue::Word(spelled(case)));
        }
    }
}
