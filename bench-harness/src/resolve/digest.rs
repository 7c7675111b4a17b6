//! What makes two runs the same plan.
//!
//! The options and the cases are serialised whole, so a new field is part of the plan by itself. Only
//! paths are taken out first, so that machines may keep the files apart.

use std::collections::{BTreeMap, HashSet};
use std::fmt::Display;
use std::path::{Path, PathBuf};

use kernmark_core::call::Snippet;
use kernmark_core::{Body, Error, Result, Source, Step};
use kernmark_host::sources::included;
use kernmark_results::merge::RELEASE_KEY;
use kernmark_workload::{Case, Workload};
use xxhash_rust::xxh3::Xxh3;

use crate::Options;

/// Raise the number when plans or journals change between two versions.
const RELEASE: &str = concat!(env!("CARGO_PKG_VERSION"), " (plan format 2)");

pub fn describe_plan<'a>(
    workloads: impl Iterator<Item = &'a Workload>,
    options: &Options,
) -> Result<BTreeMap<String, String>> {
    let mut files = Files::default();
    let mut plan = describe_options(&options_without_paths(options, &mut files))?;
    plan.insert(RELEASE_KEY.into(), RELEASE.into());
    for (number, workload) in (1..).zip(workloads) {
        let mut digest = Xxh3::new();
        for case in &workload.cases {
            postcard::to_io(&case_without_paths(case, &mut files), &mut digest).map_err(refuse)?;
        }
        plan.insert(format!("workload {number}, {}", workload.name), hexadecimal(&digest));
    }
    plan.extend(files.digests.iter().map(|(name, digest)| (name.clone(), hexadecimal(digest))));
    Ok(plan)
}

fn refuse(error: impl Display) -> Error {
    Error::invalid(format!("cannot describe the plan: {error}"))
}

fn hexadecimal(digest: &Xxh3) -> String {
    format!("{:016x}", digest.digest())
}

fn describe_options(options: &Options) -> Result<BTreeMap<String, String>> {
    let object = serde_json::to_value(options).map_err(refuse)?;
    let mut described = BTreeMap::new();
    for (name, value) in object.as_object().into_iter().flatten() {
        described.insert(format!("option {name}"), value.to_string());
    }
    if options.may_draw_seed {
        described.insert("option seed".into(), "random".into());
    }
    Ok(described)
}

fn options_without_paths(options: &Options, files: &mut Files) -> Options {
    let mut options = options.clone();
    // The cases hold what these files do.
    options.inputs.clear();
    options.expected.clear();
    options.input_sets = None;
    options.candidates.clear();
    // Of these, it only matters whether they are set.
    options.against = options.against.map(|_| String::new());
    options.save_outputs = options.save_outputs.map(|_| PathBuf::new());
    // An interpreter is told from another only by its path.
    options.python = options.python.map(|path| path.display().to_string().into());

    let set = options.settings.values_mut().flat_map(BTreeMap::values_mut);
    let swept = options.swept_settings.values_mut().flat_map(BTreeMap::values_mut).flatten();
    set.chain(swept).for_each(|value| strip_setting(value, files));
    options
}

/// A setting that names files, such as an engine or plugins, goes by their names and contents.
fn strip_setting(value: &mut String, files: &mut Files) {
    let mut paths: Vec<_> = std::env::split_paths(value).collect();
    if paths.iter().all(|path| path.is_absolute() && path.is_file()) {
        paths.iter_mut().for_each(|path| strip_file(path, files));
        *value = Vec::from_iter(paths.iter().map(|name| name.to_string_lossy())).join(":");
    }
}

fn case_without_paths(case: &Case, files: &mut Files) -> Case {
    let mut case = case.clone();
    // They follow from the rest, and may name a path.
    case.warnings.clear();
    let preparation = case.preparation.iter_mut().map(|own| &mut own.code);
    for configuration in case.configurations.iter_mut().chain(preparation) {
        for weights in configuration.graph.iter().flat_map(|model| &model.weight_files) {
            files.add(weights);
        }
        configuration.bodies.iter_mut().for_each(|(_, body)| strip_body(body, files));
    }
    case
}

fn strip_body(body: &mut Body, files: &mut Files) {
    match body {
        Body::Steps(steps) => steps.iter_mut().for_each(|step| strip_step(step, files)),
        Body::Model(_) | Body::Generation(_) => {
            body.models_mut().into_iter().for_each(|path| strip_file(path, files));
        }
        Body::Function(function) => {
            strip_file(&mut function.path, files);
            function.candidate.iter_mut().for_each(|candidate| strip_file(candidate, files));
        }
        // A closure's code is in the program itself.
        _ => drop(std::env::current_exe().map(|program| files.add(&program))),
    }
}

fn strip_step(step: &mut Step, files: &mut Files) {
    for source in std::iter::once(&step.source).chain(&step.linked) {
        files.add_source(step, source);
    }
    for source in std::iter::once(&mut step.source).chain(&mut step.linked) {
        source.path = name_of(&source.path);
        source.text = "".into();
        source.flags.retain(|word| !word.contains('/'));
    }
    step.folder.clear();
    if let Some(call) = &mut step.call {
        for snippet in call.snippets_mut() {
            *snippet = Snippet { text: std::mem::take(&mut snippet.text), ..Snippet::default() };
        }
    }
}

/// Adds a file's contents to `files`, and leaves only its name.
fn strip_file(path: &mut PathBuf, files: &mut Files) {
    files.add(path);
    *path = name_of(path);
}

fn name_of(path: &Path) -> PathBuf {
    path.file_name().unwrap_or_default().display().to_string().into()
}

/// The digests of the files that a run reads, by name.
#[derive(Default)]
struct Files {
    digests: BTreeMap<String, Xxh3>,
    /// As they were named, which is quick to look up, and as they really are.
    named: HashSet<PathBuf>,
    resolved: HashSet<PathBuf>,
    /// Each source with the flags that its includes were looked for under.
    scanned: HashSet<(PathBuf, Vec<String>)>,
}

impl Files {
    /// Returns the file's contents if it is new.
    fn add(&mut self, path: &Path) -> Option<Vec<u8>> {
        self.add_with(path, || std::fs::read(path).unwrap_or_default())
    }

    fn add_with(&mut self, path: &Path, read: impl FnOnce() -> Vec<u8>) -> Option<Vec<u8>> {
        if !self.named.insert(path.into())
            || !self.resolved.insert(path.canonicalize().unwrap_or_else(|_| path.into()))
        {
            return None;
        }
        let bytes = read();
        let name = format!("source {}", path.file_name().unwrap_or_default().display());
        self.digests.entry(name).or_default().update(&bytes);
        Some(bytes)
    }

    fn add_source(&mut self, step: &Step, source: &Source) {
        if !self.scanned.insert((source.path.clone(), step.flags.clone())) {
            return;
        }
        self.add_with(&source.path, || source.text.as_bytes().to_vec());
        let mut pending = included(step, &source.path, &source.text);
        while let Some(header) = pending.pop() {
            let bytes = self.add(&header).unwrap_or_default();
            pending.extend(included(step, &header, &String::from_utf8_lossy(&bytes)));
        }
    }
}
