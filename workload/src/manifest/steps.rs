//! A variant's steps at one point of the axes.

use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::closure::{Closure, Takes};
use kernmark_core::script::PYTHON;
use kernmark_core::{Arg, Body, Buffer, ElementType, Launch, Result, Role, Scalar, Step};
use kernmark_host::tokens::is_identifier;

use super::schema::{self, C_FAMILY, Manifest, NameOr, Number};
use super::sources::Sources;
use super::{Document, Located, Location, calls};
use crate::expr::Value;
use crate::{Point, suggestion};

pub struct Steps<'a> {
    document: &'a Document,
    manifest: &'a Manifest,
    sources: Sources<'a>,
}

impl<'a> Steps<'a> {
    /// Reads every source.
    pub fn new(document: &'a Document, manifest: &'a Manifest) -> Result<Self> {
        Ok(Self { document, manifest, sources: Sources::read(document, manifest)? })
    }

    /// The pipeline in each language that all its steps are written in.
    pub fn bodies(
        &self,
        variant: &str,
        written: &Located<&[schema::StepTable]>,
        point: &Point,
        buffers: &[Buffer],
    ) -> Result<Vec<(String, Body)>> {
        let steps = written.value;
        let resolved: Vec<_> =
            steps.iter().map(|step| self.step(step, point)).collect::<Result<_>>()?;
        if let Some(closure) = steps.iter().find_map(|step| step.closure.as_ref()) {
            let ([step], [written]) = (&resolved[..], steps) else {
                let message = "a closure must be its variant's only step";
                return Err(self.document.error(written.location.clone(), message));
            };
            self.check_parameters(variant, &closure.takes, written, step, buffers)?;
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
            let pipeline: Option<_> = both
                .map(|(written, step)| self.with_source(step, written, language, point))
                .collect();
            bodies.extend(pipeline.map(|steps| (language.clone(), Body::Steps(steps))));
        }
        if bodies.is_empty() {
            let message = "a variant needs steps that all have a `source` in one language";
            return Err(self.document.error(written.location.clone(), message));
        }
        Ok(bodies)
    }

    /// The step with its source in one language, if it has that.
    fn with_source(
        &self,
        step: &Step,
        written: &schema::StepTable,
        language: &str,
        point: &Point,
    ) -> Option<Step> {
        let mut sources = self.sources.of(written, language)?.into_iter();
        let mut step = step.clone();
        step.source = sources.next()?;
        step.linked = sources.collect();
        if !written.is_linked(language) {
            step.flags.splice(..0, for_a_kernel_alone(std::mem::take(&mut step.source.flags)));
        }
        if language == PYTHON {
            calls::in_python(self.document, written, point, &mut step);
        }
        Some(step)
    }

    fn check_parameters(
        &self,
        variant: &str,
        takes: &[Takes],
        written: &schema::StepTable,
        step: &Step,
        buffers: &[Buffer],
    ) -> Result<()> {
        let mut seen = Vec::new();
        for ((takes, arg), written) in takes.iter().zip(&step.args).zip(&written.args) {
            let (Takes::Slice(element) | Takes::MutSlice(element), Arg::Buffer(id)) = (takes, arg)
            else {
                continue;
            };
            let Some(&Buffer { ref name, element: has, role, .. }) = buffers.get(*id) else {
                continue;
            };
            let wanted = match has {
                ElementType::F16 | ElementType::Bf16 => ElementType::U16,
                ElementType::Bool | ElementType::F8e4m3 | ElementType::F8e5m2 => ElementType::U8,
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

    fn step(&self, written: &schema::StepTable, point: &Point) -> Result<Step> {
        let document = self.document;
        let mut step = Step::default();
        self.add_entry_or_call(&mut step, written, point)?;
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
            self.add_define(&mut step, name, number, point)?;
        }
        let has_words = !step.types.is_empty() || !step.word_defines.is_empty();
        let other = written.source.value.keys().find(|own| !C_FAMILY.contains(&own.as_str()));
        if let Some(language) = other.filter(|_| has_words) {
            let message =
                format!("`{language}` takes no word in `defines`, and no type in `entry`");
            return Err(document.error(written.source.location.clone(), message));
        }
        Ok(step)
    }

    fn add_entry_or_call(
        &self,
        step: &mut Step,
        written: &schema::StepTable,
        point: &Point,
    ) -> Result<()> {
        let refuse = |at: &Location, message: &str| Err(self.document.error(at.clone(), message));
        let has_entry_keys =
            written.entry.is_some() || !written.args.is_empty() || written.launch.is_some();
        if let Some(pack) = &written.pack
            && (written.call.is_none() || written.source.value.contains_key(PYTHON))
        {
            return refuse(&pack.call.location, "`pack` goes with a `call` in c, cpp, cuda or hip");
        }
        match (&written.call, &written.entry, &written.setup) {
            (Some(call), ..) if has_entry_keys => refuse(
                &call.location,
                "`call` stands in place of `entry`, `args` and `launch`; keep one or the other",
            ),
            (Some(call), ..) if call.value.trim().is_empty() => {
                refuse(&call.location, "`call` is empty; write a statement such as \"f(n, x, y)\"")
            }
            (Some(_), ..) if written.source.value.keys().all(|own| own == PYTHON) => Ok(()),
            (Some(call), ..) => {
                let call = calls::call(self.document, self.manifest, written, call, point)?;
                step.entry = call.statement.text.split_whitespace().collect::<Vec<_>>().join(" ");
                step.call = Some(call);
                Ok(())
            }
            (None, _, Some(setup)) => refuse(&setup.location, "`setup` goes with `call`"),
            (None, None, _) => refuse(
                &written.source.location,
                "the key `entry` is missing here; add it, or a `call`",
            ),
            (None, Some(entry), _) => {
                step.entry = calls::with_words(&entry.value, point);
                step.types = calls::types_in(&step.entry, point);
                if written.source.value.contains_key("c") && !is_identifier(&step.entry) {
                    return refuse(&entry.location, "`entry` must be a function's name");
                }
                Ok(())
            }
        }
    }

    fn add_define(
        &self,
        step: &mut Step,
        name: &str,
        number: &Located<Number>,
        point: &Point,
    ) -> Result<()> {
        let (document, location) = (self.document, number.location.clone());
        let malformed =
            || document.error(location.clone(), "a define needs a plain name and a finite value");
        let outcome = number.value.0.evaluate(point);
        match outcome.map_err(|why| document.error_at(location.clone(), point, why))?.value {
            _ if !is_identifier(name) => return Err(malformed()),
            Value::Integer(value) => {
                step.defines.push((name.into(), Scalar::new(ElementType::I64, value as u64)));
            }
            Value::Float(value) if value.is_finite() => {
                let value = document.float(&number.value, location.clone(), point)?;
                step.defines.push((name.into(), Scalar::new(ElementType::F64, value.to_bits())));
            }
            Value::Word(word) if word.split("::").all(is_identifier) => {
                step.word_defines.push((name.into(), word.into()));
            }
            _ => return Err(malformed()),
        }
        Ok(())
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
        let element = document.element(name, location.clone(), point)?;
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

/// Those of a source's flags that NVRTC and hiprtc take too.
fn for_a_kernel_alone(words: Vec<String>) -> Vec<String> {
    let (mut words, mut kept) = (words.into_iter(), Vec::new());
    while let Some(word) = words.next() {
        match &*word {
            "-isystem" => kept.extend(words.next().map(|folder| format!("-I{folder}"))),
            "-include" => drop(words.next()),
            _ if word.starts_with("-std=") => {}
            _ => kept.push(word),
        }
    }
    kept
}
