//! What makes two runs the same plan. No path is part of it, so machines may keep the files apart.

use std::collections::{BTreeMap, HashSet};
use std::path::{Path, PathBuf};

use kernmark_core::{Body, Error, Result, Step};
use xxhash_rust::xxh3::{Xxh3, xxh3_64};

use crate::{Options, Workload};

pub fn describe_plan<'a>(
    workloads: impl Iterator<Item = &'a Workload>,
    options: &Options,
) -> BTreeMap<String, String> {
    macro_rules! named {
        ($($field:ident),+) => { [$((concat!("option ", stringify!($field)).to_owned(), format!("{:?}", options.$field))),+] };
    }
    let own = named!(
        backends, device, variants, axes, baseline, margin, time, count, warmup, cache, launch,
        exhaustive, timeout, profile, threads, settings, seed
    );
    let mut plan = BTreeMap::from(own);
    plan.insert("kernmark".into(), env!("CARGO_PKG_VERSION").into());

    let (mut files, mut seen) = (BTreeMap::<String, Xxh3>::new(), HashSet::new());
    let mut add = |path: &Path, bytes: &dyn Fn() -> Vec<u8>| {
        let is_new = seen.insert(path.canonicalize().unwrap_or_else(|_| path.to_owned()));
        let name = format!("source {}", path.file_name().unwrap_or_default().display());
        is_new.then(bytes).inspect(|bytes| files.entry(name).or_default().update(bytes))
    };
    let mut visited = HashSet::new();
    for (number, workload) in (1..).zip(workloads) {
        let mut whole = Xxh3::new();
        for case in &workload.cases {
            let expected: Vec<_> =
                case.expected.iter().map(|(_, tensor)| xxh3_64(tensor.bytes())).collect();
            let parts = (
                &case.axes,
                &case.buffers,
                case.described_inputs(),
                expected,
                case.tolerance,
                case.work,
                case.reference,
            );
            whole.update(format!("{parts:?}").as_bytes());
            for (form, (language, body)) in
                case.forms.iter().flat_map(|form| form.bodies.iter().map(move |body| (form, body)))
            {
                whole.update(format!("{:?}", (&form.variant, &form.axes, language)).as_bytes());
                let mut others: Vec<PathBuf> =
                    form.model.iter().flat_map(|model| model.weight_files.clone()).collect();
                match body {
                    Body::Steps(steps) => {
                        for step in steps {
                            let Step {
                                entry, args, launch, defines, flags, threads, source, ..
                            } = step;
                            whole.update(
                                format!(
                                    "{:?}",
                                    (
                                        source.path.file_name(),
                                        entry,
                                        args,
                                        launch,
                                        defines,
                                        flags,
                                        threads
                                    )
                                )
                                .as_bytes(),
                            );
                            if visited.insert((source.path.clone(), flags.clone())) {
                                add(&source.path, &|| source.text.as_bytes().to_vec());
                                let mut pending = included(step, &source.path, &source.text);
                                while let Some(header) = pending.pop() {
                                    let bytes = add(&header, &|| {
                                        std::fs::read(&header).unwrap_or_default()
                                    });
                                    pending.extend(included(
                                        step,
                                        &header,
                                        &String::from_utf8_lossy(&bytes.unwrap_or_default()),
                                    ));
                                }
                            }
                        }
                    }
                    Body::Model(path) => others.push(path.clone()),
                    // A closure's code is in the program itself.
                    _ => others.extend(std::env::current_exe()),
                }
                for path in
                    others.into_iter().filter(|path| visited.insert((path.clone(), Vec::new())))
                {
                    add(&path, &|| std::fs::read(&path).unwrap_or_default());
                }
            }
        }
        plan.insert(
            format!("workload {number}, {}", workload.name),
            format!("{:016x}", whole.digest()),
        );
    }
    plan.extend(
        files.into_iter().map(|(name, digest)| (name, format!("{:016x}", digest.digest()))),
    );
    plan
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

/// Says in what two plans differ, if they do.
pub fn same_plan(a: &BTreeMap<String, String>, b: &BTreeMap<String, String>) -> Result<()> {
    let mut keys: Vec<_> = a
        .keys()
        .chain(b.keys())
        .filter(|key| a.get(*key) != b.get(*key))
        .map(|key| &**key)
        .collect();
    keys.sort_unstable();
    keys.dedup();
    if keys.is_empty() {
        Ok(())
    } else {
        Err(Error::invalid(format!("they differ in {}", keys.join("; "))))
    }
}
