//! What makes two runs the same plan. No path is part of it, so machines may keep the files apart.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use kernmark_core::{Body, Source, Step};
use kernmark_workload::{Case, Form, Workload};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::Options;

pub fn describe_plan<'a>(
    workloads: impl Iterator<Item = &'a Workload>,
    options: &Options,
) -> BTreeMap<String, String> {
    let mut files = Files::default();
    let mut plan = describe_options(&files.without_paths(options));
    plan.insert("kernmark".into(), env!("CARGO_PKG_VERSION").into());
    for (number, workload) in (1..).zip(workloads) {
        let mut digest = Xxh3::new();
        for case in &workload.cases {
            add_case(&mut digest, case, &mut files);
        }
        plan.insert(format!("workload {number}, {}", workload.name), hexadecimal(&digest));
    }
    plan.extend(files.digests.iter().map(|(name, digest)| (name.clone(), hexadecimal(digest))));
    plan
}

fn hexadecimal(digest: &Xxh3) -> String {
    format!("{:016x}", digest.digest())
}

fn describe_options(options: &Options) -> BTreeMap<String, String> {
    macro_rules! named {
        ($options:ident: $($field:ident),+) => {
            [$((concat!("option ", stringify!($field)).to_owned(), format!("{:?}", $options.$field))),+]
        };
    }
    let mut described = BTreeMap::from(named!(
        options: backends, device, variants, axes, baseline, margin, time, count, warmup, cache, launch,
        exhaustive, timeout, profile, threads, settings, seed
    ));
    // Only where they are set, since stored plans that lack them must still match.
    let later = |options: &Options| named!(options: text_axes, python, explain, no_verify, diverge, thread_counts, concurrency, p99_under, swept_settings);
    let unset = later(&Options::default());
    described.extend(later(options).into_iter().filter(|own| !unset.contains(own)));
    if options.is_seed_random {
        described.insert("option seed".into(), "random".into());
    }
    described.extend(options.values.map(|values| ("option values".into(), values.to_string())));
    described
}

fn add_case(digest: &mut Xxh3, case: &Case, files: &mut Files) {
    let expected: Vec<_> =
        case.expected.iter().map(|(_, tensor)| xxh3_64(tensor.bytes())).collect();
    let inputs = case.described_inputs();
    let parts =
        (&case.axes, &case.buffers, inputs, expected, case.tolerance, case.work, case.reference);
    digest.update(format!("{parts:?}").as_bytes());
    for tensor in case.input_sets.iter().flat_map(|set| &set.tensors).flatten() {
        digest.update(tensor.bytes());
    }
    for tolerance in &case.own_tolerances {
        digest.update(format!("{tolerance:?}").as_bytes());
    }
    for form in &case.forms {
        for (language, body) in &form.bodies {
            digest.update(format!("{:?}", (&form.variant, &form.axes, language)).as_bytes());
            add_body(digest, form, body, files);
        }
    }
}

fn add_body(digest: &mut Xxh3, form: &Form, body: &Body, files: &mut Files) {
    for weights in form.model.iter().flat_map(|model| &model.weight_files) {
        files.add(weights);
    }
    match body {
        Body::Steps(steps) => steps.iter().for_each(|step| add_step(digest, step, files)),
        Body::Model(path) => drop(files.add(path)),
        Body::Function(function) => {
            files.add(&function.path);
            function.candidate.iter().for_each(|candidate| drop(files.add(candidate)));
        }
        // A closure's code is in the program itself.
        _ => drop(std::env::current_exe().map(|program| files.add(&program))),
    }
}

fn add_step(digest: &mut Xxh3, step: &Step, files: &mut Files) {
    let Step { entry, args, launch, defines, flags, threads, source, .. } = step;
    let parts = (source.path.file_name(), entry, args, launch, defines, flags, threads);
    digest.update(format!("{parts:?}").as_bytes());
    for snippet in step.call.iter().flat_map(|call| call.snippets()) {
        digest.update(snippet.text.as_bytes());
    }
    for define in &step.word_defines {
        digest.update(format!("{define:?}").as_bytes());
    }
    for source in std::iter::once(source).chain(&step.linked) {
        files.add_source(step, source);
    }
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

    /// A setting that names files, such as an engine or plugins, goes by their names and contents.
    fn without_paths(&mut self, options: &Options) -> Options {
        let mut options = options.clone();
        for value in options.settings.values_mut().flat_map(BTreeMap::values_mut) {
            let paths: Vec<_> = std::env::split_paths(value).collect();
            if paths.iter().all(|path| path.is_absolute() && path.is_file()) {
                paths.iter().for_each(|path| drop(self.add(path)));
                let names =
                    paths.iter().map(|path| path.file_name().unwrap_or_default().to_string_lossy());
                *value = names.collect::<Vec<_>>().join(":");
            }
        }
        options
    }
}

/// The files that a source includes from beside it, or from the step's `-I` folders.
fn included(step: &Step, file: &Path, text: &str) -> Vec<PathBuf> {
    let folders = step.flags.iter().map(|flag| step.folder.join(flag.trim_start_matches("-I")));
    let folders: Vec<_> = std::iter::once(file.with_file_name("")).chain(folders).collect();
    let named = |line: &str| {
        let rest = line.trim_start().strip_prefix('#')?.trim_start().strip_prefix("include")?;
        let name = rest.split(['"', '<', '>']).nth(1)?;
        folders.iter().map(|folder| folder.join(name)).find(|path| path.is_file())
    };
    text.lines().filter_map(named).collect()
}
