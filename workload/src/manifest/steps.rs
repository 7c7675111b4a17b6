//! A variant's steps at one point of the axes.

use std::collections::HashMap;
use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::closure::{Closure, Takes};
use kernmark_core::{Arg, Body, ElementType, Launch, Result, Role, Scalar, Step};
use serde::Deserialize;
use serde::de::value::{Error as NameError, StrDeserializer};

use super::Located;
use super::Location;
use super::document::{Document, read_text, reword};
use super::schema::{self, Manifest, NameOr, Number};
use crate::expr::is_identifier;
use crate::{Point, suggestion};

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// Any other language may be a plugin's, so only a near miss of these is an error.
const USUAL_LANGUAGES: [&str; 4] = ["c", "cuda", "hip", "wgsl"];

pub struct Steps<'a> {
    document: &'a Document,
    manifest: &'a Manifest,
    /// The text of each source, by the path as it is written.
    texts: HashMap<&'a str, Arc<str>>,
}

impl<'a> Steps<'a> {
    /// Reads every source.
    pub fn new(document: &'a Document, manifest: &'a Manifest) -> Result<Self> {
        let mut texts = HashMap::new();
        let steps = manifest.variants.values().flat_map(|steps| &steps.value);
        for (language, source) in steps.flat_map(|step| &step.source.value) {
            let refuse = |message: String| document.error(source.location.clone(), message);
            check_language(language).map_err(refuse)?;
            let schema::Source { path, text } = &source.value;
            if text.is_none() && !texts.contains_key(&**path) {
                let text = read_text(&document.file(path), MAX_SOURCE_BYTES).map_err(|error| {
                    refuse(format!("{error}; paths are relative to the manifest"))
                })?;
                texts.insert(&**path, text.into());
            }
        }
        Ok(Self { document, manifest, texts })
    }

    /// The pipeline in each language that all its steps are written in.
    pub fn bodies(
        &self,
        variant: &str,
        written: &Located<Vec<schema::Step>>,
        point: &Point,
    ) -> Result<Vec<(String, Body)>> {
        let steps = &written.value;
        let resolved: Vec<_> =
            steps.iter().map(|step| self.step(step, point)).collect::<Result<_>>()?;
        if let Some(closure) = steps.iter().find_map(|step| step.closure.as_ref()) {
            let ([step], [written]) = (&resolved[..], &steps[..]) else {
                let message = "a closure must be its variant's only step";
                return Err(self.document.error(written.location.clone(), message));
            };
            self.check_parameters(variant, &closure.takes, written, step)?;
            let closure = Closure {
                name: (closure.workload.clone(), variant.into()),
                args: step.args.clone(),
                threads: step.threads,
                code: Some(Arc::clone(&closure.code)),
            };
            return Ok(vec![("closure".into(), Body::Closure(closure))]);
        }
        let mut bodies = Vec::new();
        for language in steps.iter().take(1).flat_map(|first| first.source.value.keys()) {
            let both = steps.iter().zip(&resolved);
            let pipeline: Option<_> =
                both.map(|(written, step)| self.with_source(step, written, language)).collect();
            bodies.extend(pipeline.map(|steps| (language.clone(), Body::Steps(steps))));
        }
        if bodies.is_empty() {
            let message = "a variant needs steps that all have a `source` in one language";
            return Err(self.document.error(written.location.clone(), message));
        }
        Ok(bodies)
    }

    /// The step with its source in one language, if it has that.
    fn with_source(&self, step: &Step, written: &schema::Step, language: &str) -> Option<Step> {
        let schema::Source { path, text } = &written.source.value.get(language)?.value;
        let mut step = step.clone();
        step.source.language = language.into();
        step.source.path = self.document.file(path);
        step.source.text = Arc::clone(text.as_ref().or(self.texts.get(&**path))?);
        Some(step)
    }

    fn check_parameters(
        &self,
        variant: &str,
        takes: &[Takes],
        written: &schema::Step,
        step: &Step,
    ) -> Result<()> {
        let mut seen = Vec::new();
        for ((takes, arg), written) in takes.iter().zip(&step.args).zip(&written.args) {
            let (Takes::Slice(element) | Takes::MutSlice(element), Arg::Buffer(id)) = (takes, arg)
            else {
                continue;
            };
            let Some((name, buffer)) = self.manifest.buffers.get_index(*id) else { continue };
            let (has, role) = (buffer.value.element, buffer.value.role);
            let wanted = match has {
                ElementType::F16 | ElementType::Bf16 => ElementType::U16,
                ElementType::Bool => ElementType::U8,
                other => other,
            };
            let fault = if wanted != *element {
                format!("as a slice of {element}, but it holds {has}; take a slice of {wanted}")
            } else if role == Role::In && matches!(takes, Takes::MutSlice(_)) {
                format!("as `&mut`, but it is an input; take `&[{wanted}]`")
            } else if seen.contains(id) {
                "twice; take it once".into()
            } else {
                seen.push(*id);
                continue;
            };
            let message = format!("the closure `{variant}` takes `{name}` {fault}");
            return Err(self.document.error(written.location.clone(), message));
        }
        Ok(())
    }

    fn step(&self, written: &schema::Step, point: &Point) -> Result<Step> {
        let document = self.document;
        let mut step = Step::default();
        step.entry.clone_from(&written.entry.value);
        if written.source.value.contains_key("c") && !is_identifier(&step.entry) {
            return Err(
                document.error(written.entry.location.clone(), "`entry` must be a function's name")
            );
        }
        step.folder.clone_from(&document.folder);
        step.flags.clone_from(&written.flags);
        step.threads = written.threads.as_ref().map(|n| document.positive(n, point)).transpose()?;
        step.launch =
            written.launch.as_ref().map(|launch| self.launch(launch, point)).transpose()?;
        for arg in &written.args {
            step.args.push(match &arg.value {
                NameOr::Name(name) => self.buffer(name, arg.location.clone())?,
                NameOr::Table(table) => self.scalar(table, arg.location.clone(), point)?,
            });
        }
        for (name, number) in &written.defines {
            let value = match &number.value {
                Number::Float(value) => Scalar::new(ElementType::F64, value.to_bits()),
                whole => Scalar::new(
                    ElementType::I64,
                    document.integer(whole, number.location.clone(), point)? as u64,
                ),
            };
            if !is_identifier(name) || !value.element.decode(value.bits).is_finite() {
                return Err(document.error(
                    number.location.clone(),
                    "a define needs a plain name and a finite value",
                ));
            }
            step.defines.push((name.clone(), value));
        }
        Ok(step)
    }

    fn buffer(&self, name: &str, location: Location) -> Result<Arg> {
        let buffers = &self.manifest.buffers;
        buffers.get_index_of(name).map(Arg::Buffer).ok_or_else(|| {
            let hint = match self.manifest.axes.contains_key(name) {
                true => format!("give an axis a type, as in {{ u32 = \"{name}\" }}"),
                false => suggestion(name, buffers.keys().map(|name| &**name)),
            };
            self.document.error(location, format!("no buffer `{name}`; {hint}"))
        })
    }

    fn scalar(
        &self,
        table: &IndexMap<String, Number>,
        location: Location,
        point: &Point,
    ) -> Result<Arg> {
        let document = self.document;
        let Some((name, number)) = table.first().filter(|_| table.len() == 1) else {
            return Err(
                document.error(location, "a scalar has one type and one value, as in { u32 = 8 }")
            );
        };
        let element = ElementType::deserialize(StrDeserializer::<NameError>::new(name))
            .map_err(|error| document.error(location.clone(), reword(&error.to_string())))?;
        let (bits, fits, shown) = match element.integers() {
            Some(values) => {
                let value = document.integer(number, location.clone(), point)?;
                (value as u64, values.contains(&value.into()), value.to_string())
            }
            None => {
                let value = document.float(number, location.clone(), point)?;
                let bits = element.encode(value);
                (bits, element.decode(bits).is_finite() == value.is_finite(), value.to_string())
            }
        };
        if !fits {
            let message = format!("{shown} does not fit {element}; use a wider type");
            return Err(document.error_at(location, point, message));
        }
        Ok(Arg::Scalar(Scalar::new(element, bits)))
    }

    fn launch(&self, written: &schema::Launch, point: &Point) -> Result<Launch> {
        let document = self.document;
        let grid = |numbers: &Located<Vec<Number>>| {
            if !(1..=3).contains(&numbers.value.len()) {
                return Err(
                    document.error(numbers.location.clone(), "a grid has one to three numbers")
                );
            }
            let mut grid = [1; 3];
            for (extent, number) in grid.iter_mut().zip(&numbers.value) {
                *extent = document.count(number, numbers.location.clone(), point, 1)?;
            }
            Ok(grid)
        };
        let mut launch = Launch::default();
        launch.groups = grid(&written.groups)?;
        launch.size = written.size.as_ref().map(grid).transpose()?;
        if let Some(bytes) = &written.shared_bytes {
            launch.shared_bytes = document.count(&bytes.value, bytes.location.clone(), point, 0)?;
        }
        Ok(launch)
    }
}

fn check_language(language: &str) -> Result<(), String> {
    if language == "closure" {
        return Err("only a program can give a closure".into());
    }
    let is_near = |usual: &&str| {
        strsim::osa_distance(&language.to_lowercase(), usual) <= usize::from(usual.len() > 1)
    };
    match USUAL_LANGUAGES.into_iter().find(is_near) {
        Some(usual) if usual != language => {
            Err(format!("unknown key `{language}`; did you mean `{usual}`?"))
        }
        _ => Ok(()),
    }
}
