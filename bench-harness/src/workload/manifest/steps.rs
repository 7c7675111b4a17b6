//! A variant's steps at one point of the axes.

use std::collections::HashMap;
use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexMap;
use kernmark_core::closure::{Closure, Takes};
use kernmark_core::{Arg, Body, ElementType, Launch, Result, Role, Scalar, Source, Step};
use serde::Deserialize;
use serde::de::value::{Error as NameError, StrDeserializer};

use super::document::{Document, reword};
use super::schema::{self, Manifest, NameOr, Number};
use super::spanned::Spanned;
use crate::files::read_text;
use crate::workload::expr::is_identifier;
use crate::workload::{Point, suggestion};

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
        let given = document.additions.sources.iter();
        let mut texts: HashMap<_, _> = given.map(|(name, text)| (&**name, text.clone())).collect();
        let steps = manifest.variants.values().flat_map(Spanned::get_ref);
        for (language, file) in steps.flat_map(|step| step.source.get_ref()) {
            let is_near = |usual: &&str| {
                strsim::osa_distance(&language.to_lowercase(), usual)
                    <= usize::from(usual.len() > 1)
            };
            if let Some(usual) = USUAL_LANGUAGES.into_iter().find(is_near).filter(|l| l != language)
            {
                let message = format!("unknown key `{language}`; did you mean `{usual}`?");
                return Err(document.error(file.span(), message));
            }
            if language == "closure" {
                return Err(document.error(file.span(), "only a program can give a closure"));
            }
            if !texts.contains_key(&**file.get_ref()) {
                let text = read_text(&document.file(file.get_ref()), MAX_SOURCE_BYTES).map_err(
                    |error| {
                        document.error(
                            file.span(),
                            format!("{error}; paths are relative to the manifest"),
                        )
                    },
                )?;
                texts.insert(&**file.get_ref(), text.into());
            }
        }
        Ok(Self { document, manifest, texts })
    }

    /// The pipeline in each language that all its steps are written in.
    pub fn bodies(
        &self,
        variant: &str,
        written: &Spanned<Vec<schema::Step>>,
        point: &Point,
    ) -> Result<Vec<(String, Body)>> {
        let steps = written.get_ref();
        let resolved: Vec<_> =
            steps.iter().map(|step| self.step(step, point)).collect::<Result<_>>()?;
        if let Some((takes, code)) = self.document.additions.closures.get(variant) {
            let ([step], [written]) = (&resolved[..], &steps[..]) else {
                let message = "a closure must be its variant's only step";
                return Err(self.document.error(written.span(), message));
            };
            self.check_parameters(variant, takes, written, step)?;
            let name = (self.document.additions.workload.clone(), variant.into());
            let (args, code) = (step.args.clone(), Some(Arc::clone(code)));
            let closure = Closure { name, args, threads: step.threads, code };
            return Ok(vec![("closure".into(), Body::Closure(closure))]);
        }
        let in_language = |language: &String| {
            let with_source = |(written, step): (&schema::Step, &Step)| {
                let file = written.source.get_ref().get(language)?.get_ref();
                let (mut step, mut source) = (step.clone(), Source::default());
                source.language.clone_from(language);
                source.path = self.document.file(file);
                source.text = Arc::clone(&self.texts[&**file]);
                step.source = source;
                Some(step)
            };
            let steps = steps.iter().zip(&resolved).map(with_source).collect::<Option<_>>()?;
            Some((language.clone(), Body::Steps(steps)))
        };
        let languages = steps.iter().take(1).flat_map(|first| first.source.get_ref().keys());
        let bodies: Vec<_> = languages.filter_map(in_language).collect();
        if bodies.is_empty() {
            let message = "a variant needs steps that all have a `source` in one language";
            return Err(self.document.error(written.span(), message));
        }
        Ok(bodies)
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
            let (has, role) = (buffer.get_ref().element, buffer.get_ref().role);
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
            return Err(self.document.error(written.span(), message));
        }
        Ok(())
    }

    fn step(&self, written: &schema::Step, point: &Point) -> Result<Step> {
        let document = self.document;
        let mut step = Step::default();
        step.entry.clone_from(written.entry.get_ref());
        if written.source.get_ref().contains_key("c") && !is_identifier(&step.entry) {
            return Err(document.error(written.entry.span(), "`entry` must be a function's name"));
        }
        step.folder.clone_from(&document.folder);
        step.flags.clone_from(&written.flags);
        step.threads = written.threads.as_ref().map(|n| document.positive(n, point)).transpose()?;
        step.launch =
            written.launch.as_ref().map(|launch| self.launch(launch, point)).transpose()?;
        for arg in &written.args {
            step.args.push(match arg.get_ref() {
                NameOr::Name(name) => self.buffer(name, arg.span())?,
                NameOr::Table(table) => self.scalar(table, arg.span(), point)?,
            });
        }
        for (name, number) in &written.defines {
            let value = match number.get_ref() {
                Number::Float(value) => Scalar::new(ElementType::F64, value.to_bits()),
                whole => Scalar::new(
                    ElementType::I64,
                    document.integer(whole, number.span(), point)? as u64,
                ),
            };
            if !is_identifier(name) || !value.element.decode(value.bits).is_finite() {
                return Err(
                    document.error(number.span(), "a define needs a plain name and a finite value")
                );
            }
            step.defines.push((name.clone(), value));
        }
        Ok(step)
    }

    fn buffer(&self, name: &str, span: Range<usize>) -> Result<Arg> {
        let buffers = &self.manifest.buffers;
        buffers.get_index_of(name).map(Arg::Buffer).ok_or_else(|| {
            let hint = match self.manifest.axes.contains_key(name) {
                true => format!("give an axis a type, as in {{ u32 = \"{name}\" }}"),
                false => suggestion(name, buffers.keys().map(|name| &**name)),
            };
            self.document.error(span, format!("no buffer `{name}`; {hint}"))
        })
    }

    fn scalar(
        &self,
        table: &IndexMap<String, Number>,
        span: Range<usize>,
        point: &Point,
    ) -> Result<Arg> {
        let document = self.document;
        let Some((name, number)) = table.first().filter(|_| table.len() == 1) else {
            return Err(
                document.error(span, "a scalar has one type and one value, as in { u32 = 8 }")
            );
        };
        let element = ElementType::deserialize(StrDeserializer::<NameError>::new(name))
            .map_err(|error| document.error(span.clone(), reword(&error.to_string())))?;
        let (bits, fits, shown) = match element.integers() {
            Some(values) => {
                let value = document.integer(number, span.clone(), point)?;
                (value as u64, values.contains(&value.into()), value.to_string())
            }
            None => {
                let value = document.float(number, span.clone(), point)?;
                let bits = element.encode(value);
                (bits, element.decode(bits).is_finite() == value.is_finite(), value.to_string())
            }
        };
        if !fits {
            let message = format!("{shown} does not fit {element}; use a wider type");
            return Err(document.error_at(span, point, message));
        }
        Ok(Arg::Scalar(Scalar::new(element, bits)))
    }

    fn launch(&self, written: &schema::Launch, point: &Point) -> Result<Launch> {
        let document = self.document;
        let grid = |numbers: &Spanned<Vec<Number>>| {
            if !(1..=3).contains(&numbers.get_ref().len()) {
                return Err(document.error(numbers.span(), "a grid has one to three numbers"));
            }
            let mut grid = [1; 3];
            for (extent, number) in grid.iter_mut().zip(numbers.get_ref()) {
                *extent = document.count(number, numbers.span(), point, 1)?;
            }
            Ok(grid)
        };
        let mut launch = Launch::default();
        launch.groups = grid(&written.groups)?;
        launch.size = written.size.as_ref().map(grid).transpose()?;
        if let Some(bytes) = &written.shared_bytes {
            launch.shared_bytes = document.count(bytes.get_ref(), bytes.span(), point, 0)?;
        }
        Ok(launch)
    }
}
