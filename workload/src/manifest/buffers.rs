//! A manifest's buffers at one point of its axes.

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::Arc;

use kernmark_core::{Buffer, Result, Role, Tensor};

use super::Location;
use super::document::Document;
use super::schema::{self, Init, Manifest, NameOr, Number};
use crate::Fill;
use crate::Options;
use crate::{Case, Point, npy};

pub struct Buffers<'a> {
    document: &'a Document,
    options: &'a Options,
    /// Each file is read once for each element type, however many cases there are.
    files: HashMap<(String, PathBuf), Arc<Tensor>>,
}

impl<'a> Buffers<'a> {
    pub fn new(document: &'a Document, options: &'a Options) -> Self {
        Self { document, options, files: HashMap::new() }
    }

    /// Gives a case its buffers, their fills and what is expected of them.
    pub fn add_to(&mut self, case: &mut Case, manifest: &Manifest) -> Result<()> {
        let (document, point) = (self.document, &case.axes);
        let expected = manifest.buffers.values().find_map(|buffer| buffer.value.expected.as_ref());
        for (name, written) in &manifest.buffers {
            let (location, written) = (written.location.clone(), &written.value);
            let shape = written.shape.iter().map(|extent| document.positive(extent, point));
            let type_name = &written.element;
            let element =
                document.element(&type_name.value.0, type_name.location.clone(), point)?;
            let buffer = Buffer::new(name, element, shape.collect::<Result<_>>()?, written.role)
                .map_err(|error| document.error_at(location.clone(), point, error))?;
            let given = self.options.inputs.get(name).filter(|_| buffer.role != Role::Out);
            if let Some(file) = expected.filter(|_| given.is_some() && written.init.is_some()) {
                let message =
                    format!("this answer is for the manifest's `{name}`, not for that of --input");
                return Err(document.error(file.location.clone(), message));
            }
            case.fills.push(match given {
                Some(path) => Fill::File(self.file(path.clone(), &buffer, location)?),
                None => self.fill(written, &buffer, point)?,
            });
            if let Some(file) = &written.expected {
                if !buffer.is_output() {
                    let message = "only an `out` or `inout` buffer has something `expected`";
                    return Err(document.error(file.location.clone(), message));
                }
                let tensor =
                    self.file(self.path(&file.value, point), &buffer, file.location.clone())?;
                case.expected.push((case.buffers.len(), tensor));
            }
            case.buffers.push(buffer);
        }

        match expected.zip(case.inputs().find(|(_, fill)| fill.is_random())) {
            None => Ok(()),
            Some((file, (input, _))) => Err(document.error(
                file.location.clone(),
                format!(
                    "no file can hold the answer while `{}` is random; give that buffer \
                     `init = {{ file = ... }}`, or verify against a reference",
                    input.name
                ),
            )),
        }
    }

    fn fill(&mut self, written: &schema::Buffer, buffer: &Buffer, point: &Point) -> Result<Fill> {
        let Some(init) = &written.init else {
            return Ok(if buffer.is_input() { Fill::default_for(buffer) } else { Fill::Poison });
        };
        let (document, location) = (self.document, init.location.clone());
        let refuse = |message: &str| Err(document.error_at(location.clone(), point, message));
        if buffer.role == Role::Out {
            return refuse("an `out` buffer starts poisoned; make it `inout` to give it an `init`");
        }
        let value = |number: &Number| document.float(number, location.clone(), point);
        let fill = match &init.value {
            NameOr::Name(name) if name == "uniform" => Fill::default_for(buffer),
            NameOr::Name(name) if name == "normal" => Fill::Normal(0.0, 1.0),
            NameOr::Table(Init::Uniform(ends)) if ends.len() == 2 => {
                Fill::Uniform(value(&ends[0])?, value(&ends[1])?)
            }
            NameOr::Table(Init::Normal(pair)) if pair.len() == 2 => {
                Fill::Normal(value(&pair[0])?, value(&pair[1])?)
            }
            NameOr::Table(Init::Constant(number)) => Fill::Constant(value(number)?),
            NameOr::Table(Init::File(path)) => {
                Fill::File(self.file(self.path(path, point), buffer, location.clone())?)
            }
            _ => {
                return refuse(
                    "write { uniform = [low, high] }, { normal = [mean, deviation] }, \
                     { constant = value } or { file = \"name.npy\" }",
                );
            }
        };
        let element = buffer.element;
        let holds = |value: f64| match element.integers() {
            Some(values) => value.fract() == 0.0 && values.contains(&(value as i128)),
            None => element.decode(element.encode(value)).is_finite(),
        };
        // An integer range leaves out its upper end.
        let last = |high: f64| high - f64::from(!element.is_float());
        match fill {
            Fill::Uniform(low, high) if low >= high => {
                refuse("the range must run from low to high")
            }
            Fill::Uniform(0.0, 1.0) if element.integers() == Some(0..=1) => {
                Ok(Fill::default_for(buffer))
            }
            Fill::Uniform(low, high) if !holds(low) || !holds(last(high)) => {
                refuse(&format!("the range does not fit {element}"))
            }
            Fill::Normal(mean, deviation)
                if deviation <= 0.0 || !(mean + deviation).is_finite() =>
            {
                refuse("the mean must be finite and the deviation above zero")
            }
            Fill::Constant(value)
                if !(holds(value) || element.is_float() && value.is_infinite()) =>
            {
                refuse(&format!("{value} does not fit {element}"))
            }
            fill => Ok(fill),
        }
    }

    /// With each axis in braces replaced by its value.
    fn path(&self, written: &str, point: &Point) -> PathBuf {
        let with_values = point.iter().fold(written.to_owned(), |path, (name, value)| {
            path.replace(&format!("{{{name}}}"), &value.to_string())
        });
        self.document.data_file(&with_values)
    }

    fn file(&mut self, path: PathBuf, buffer: &Buffer, location: Location) -> Result<Arc<Tensor>> {
        let key = (buffer.element.to_string(), path.clone());
        if !self.files.contains_key(&key) {
            let tensor = npy::read(&path, buffer.element);
            let tensor = tensor.map_err(|error| self.document.error(location.clone(), error))?;
            self.files.insert(key.clone(), Arc::new(tensor));
        }
        let tensor = &self.files[&key];
        // Flat against shaped is no doubt; two shapes of one size may be each other's transpose.
        let long = |shape: &[usize]| shape.iter().copied().filter(|n| *n != 1).collect::<Vec<_>>();
        let (has, wants) = (long(tensor.shape()), long(&buffer.shape));
        let is_flat = has.len().min(wants.len()) <= 1;
        if has == wants || is_flat && tensor.bytes().len() == buffer.byte_len() {
            return Ok(Arc::clone(tensor));
        }
        let (path, has, name, wants) =
            (path.display(), tensor.shape(), &buffer.name, &buffer.shape);
        Err(self
            .document
            .error(location, format!("{path} has the shape {has:?}, but `{name}` has {wants:?}")))
    }
}
