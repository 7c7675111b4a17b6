//! The shape of the source tree, and the docs that are written from it.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt::Write;
use std::path::{Path, PathBuf};

use kernmark_core::codes;

/// A module's names, from its crate's root.
type Module = Vec<String>;

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("..")
}

/// The code of each module of each crate, without comments and tests.
fn crates() -> BTreeMap<PathBuf, BTreeMap<Module, String>> {
    let folders = root().read_dir().unwrap().map(|entry| entry.unwrap().path());
    let sources = folders.chain([root().join("examples/opencl")]).map(|folder| folder.join("src"));
    let with_modules = |source: PathBuf| {
        let mut modules = BTreeMap::new();
        read_modules(&source, &[], &mut modules);
        (source, modules)
    };
    sources.filter(|source| source.join("lib.rs").exists()).map(with_modules).collect()
}

fn read_modules(folder: &Path, parent: &[String], modules: &mut BTreeMap<Module, String>) {
    for path in folder.read_dir().unwrap().map(|entry| entry.unwrap().path()) {
        let name = path.file_stem().unwrap().to_str().unwrap().to_owned();
        let module = [parent, std::slice::from_ref(&name)].concat();
        if path.is_dir() && name != "tests" && name != "bin" {
            read_modules(&path, &module, modules);
        } else if path.extension().is_some_and(|end| end == "rs") && name != "main" {
            let text = std::fs::read_to_string(&path).unwrap();
            let code = text.split("#[cfg(test)]\nmod tests {").next().unwrap().lines();
            let code = code
                .filter(|line| !line.trim_start().starts_with("//"))
                .collect::<Vec<_>>()
                .join("\n");
            modules.insert(
                if name == "lib" || name == "mod" { parent.to_vec() } else { module },
                code,
            );
        }
    }
}

/// Names, `::`, and every other character alone.
fn tokens(code: &str) -> Vec<&str> {
    let is_name = |c: char| c.is_alphanumeric() || c == '_';
    let (mut all, mut rest) = (Vec::new(), code.trim_start());
    while let Some(first) = rest.chars().next() {
        let length = match rest.find(|c| !is_name(c)).unwrap_or(rest.len()) {
            0 if rest.starts_with("::") => 2,
            0 => first.len_utf8(),
            length => length,
        };
        all.push(&rest[..length]);
        rest = rest[length..].trim_start();
    }
    all
}

/// Adds the paths that begin at `tokens[*at]`, with braces expanded.
fn read_paths(tokens: &[&str], at: &mut usize, mut path: Module, paths: &mut Vec<Module>) {
    while tokens[*at] != "{" {
        path.push(tokens[*at].into());
        *at += 1;
        if tokens.get(*at) != Some(&"::") {
            return paths.push(path);
        }
        *at += 1;
    }
    while tokens[*at] != "}" {
        *at += 1;
        if tokens[*at] != "}" {
            read_paths(tokens, at, path.clone(), paths);
        }
        *at += tokens[*at..].iter().position(|token| [",", "}"].contains(token)).unwrap();
    }
    *at += 1;
}

/// How a module names a path.
#[derive(Clone, Copy, PartialEq)]
enum Naming {
    InCode,
    Import,
    /// This alone is no dependence.
    Export,
}

/// The paths into its own crate that a module names.
fn paths_in(module: &Module, modules: &BTreeMap<Module, String>) -> Vec<(Module, Naming)> {
    let tokens = tokens(&modules[module]);
    let mut all = Vec::new();
    for start in 0..tokens.len().saturating_sub(2) {
        let before = start.checked_sub(1).map_or("", |before| tokens[before]);
        let child = [&module[..], &[tokens[start].to_owned()]].concat();
        let base = match tokens[start] {
            _ if tokens[start + 1] != "::" || before == "::" => continue,
            "crate" => Vec::new(),
            "self" => module.clone(),
            "super" => module[..module.len() - 1].to_vec(),
            _ if modules.contains_key(&child) => child,
            _ => continue,
        };
        let mut paths = Vec::new();
        read_paths(&tokens, &mut (start + 2), base, &mut paths);
        let naming = match tokens[..start] {
            [.., "pub" | ")", "use"] => Naming::Export,
            [.., "use"] => Naming::Import,
            _ => Naming::InCode,
        };
        all.extend(paths.into_iter().map(|path| (path, naming)));
    }
    all
}

/// The module that defines what a path names, through any re-exports.
fn home(path: &[String], named: &BTreeMap<Module, Vec<(Module, Naming)>>) -> Module {
    let depth = (0..=path.len()).rfind(|depth| named.contains_key(&path[..*depth])).unwrap();
    let module = &path[..depth];
    let imports = named[module]
        .iter()
        .filter(|(_, naming)| *naming != Naming::InCode)
        .map(|(import, _)| import);
    match imports.clone().find(|import| import.last() == path.get(depth) && **import != path) {
        Some(import) => home(import, named),
        None => module.to_vec(),
    }
}

/// A circle among a crate's files, or among the folders and files of one folder.
fn circle(modules: &BTreeMap<Module, String>) -> Option<Vec<Module>> {
    let named: BTreeMap<_, _> =
        modules.keys().map(|module| (module.clone(), paths_in(module, modules))).collect();
    let (mut files, mut siblings) = (BTreeSet::new(), BTreeSet::new());
    for (from, paths) in &named {
        let used = paths.iter().filter(|(_, naming)| *naming != Naming::Export);
        for to in used.map(|(path, _)| home(path, &named)).filter(|to| to != from) {
            let shared = from.iter().zip(&to).take_while(|(a, b)| a == b).count();
            if shared < from.len().min(to.len()) {
                siblings.insert((from[..=shared].to_vec(), to[..=shared].to_vec()));
            }
            files.insert((from.clone(), to));
        }
    }
    [files, siblings].into_iter().find_map(circle_in)
}

/// Drops the arrows that end nowhere until none is left, or else follows those that are.
fn circle_in(mut arrows: BTreeSet<(Module, Module)>) -> Option<Vec<Module>> {
    loop {
        let starts: BTreeSet<_> = arrows.iter().map(|(from, _)| from.clone()).collect();
        let before = arrows.len();
        arrows.retain(|(_, to)| starts.contains(to));
        if arrows.len() == before {
            break;
        }
    }
    let mut walk = vec![arrows.first()?.0.clone()];
    loop {
        let (_, next) = arrows.iter().find(|(from, _)| Some(from) == walk.last())?;
        if let Some(start) = walk.iter().position(|seen| seen == next) {
            return Some(walk.split_off(start));
        }
        walk.push(next.clone());
    }
}

#[test]
fn the_modules_of_every_crate_depend_one_way() {
    let crates = crates();
    assert!(crates.len() > 10);
    let circles: Vec<_> =
        crates.iter().filter_map(|(source, modules)| Some((source, circle(modules)?))).collect();
    assert!(circles.is_empty(), "{circles:?}");
}

#[test]
fn a_circle_is_found_through_re_exports_through_a_parent_and_between_folders() {
    let has_circle = |files: &[(&str, &str)]| {
        let module = |name: &str| {
            name.split('/').filter(|part| !part.is_empty()).map(String::from).collect()
        };
        circle(&files.iter().map(|(name, code)| (module(name), code.to_string())).collect())
            .is_some()
    };
    let lib = ("", "pub use a::A; pub use b::{B, C};");
    assert!(!has_circle(&[lib, ("a", "use crate::{B, C};"), ("b", "")]));
    assert!(has_circle(&[lib, ("a", "use crate::{B, C};"), ("b", "fn f(_: crate::A) {}")]));
    assert!(has_circle(&[("", "fn f() { a::g() }"), ("a", "use super::f;")]));
    let folders = [
        ("", ""),
        ("a", ""),
        ("a/x", "use crate::b::B;"),
        ("a/y", ""),
        ("b", "use crate::a::{y::Y};"),
    ];
    assert!(has_circle(&folders));
}

#[test]
fn reports_do_not_need_the_harness() {
    let manifest = std::fs::read_to_string(root().join("report/Cargo.toml")).unwrap();
    assert!(manifest.contains("kernmark-results") && !manifest.contains("harness"));
}

#[test]
fn no_warning_has_its_code_as_a_string_and_every_code_is_given() {
    let all: String = crates().into_values().flat_map(BTreeMap::into_values).collect();
    let dense: String = all.split_whitespace().collect();
    assert!(!dense.contains("Warning::new(\"") && !dense.contains("Warning::new(format!"));
    for code in codes::ALL.iter().filter(|code| !code.meaning.starts_with("In stored results only"))
    {
        let variant = format!("code::{}", code.name.replace('-', ""));
        assert!(dense.to_lowercase().contains(&variant), "nothing gives `{}`", code.name);
    }
}

#[test]
fn the_docs_have_every_warning_with_its_meaning_and_remedy() {
    let path = root().join("docs/warnings.md");
    let kept = std::fs::read_to_string(&path).unwrap();
    let mut page = kept.split("\n## ").next().unwrap().to_owned();
    for codes in codes::ALL.chunk_by(|a, b| a.topic == b.topic) {
        writeln!(page, "\n## {}\n\n| Code | Meaning | Remedy |\n|---|---|---|", codes[0].topic)
            .unwrap();
        for code in codes {
            writeln!(page, "| `{}` | {} | {} |", code.name, code.meaning, code.remedy).unwrap();
        }
    }
    if std::env::var_os("UPDATE_SCHEMAS").is_some() {
        return std::fs::write(path, page).unwrap();
    }
    assert!(kept == page, "docs/warnings.md is out of date; test again with UPDATE_SCHEMAS=1");
}

/// The items that one module hides. Each public item of a hidden module counts, with its methods, and
/// so does each name of a hidden `use`.
fn hidden_items(module: &Module, modules: &BTreeMap<Module, String>) -> usize {
    let is_item = |pair: &&[&str]| {
        let kinds = ["const", "enum", "fn", "static", "struct", "trait", "type", "unsafe"];
        pair[0] == "pub" && kinds.contains(&pair[1])
    };
    let mut count = 0;
    for hidden in modules[module].split("#[doc(hidden)]").skip(1) {
        count += match tokens(hidden.split(';').next().unwrap())[..] {
            ["pub", "mod", name] => {
                let child = [&module[..], &[name.to_owned()]].concat();
                let inside = modules.iter().filter(|(path, _)| path.starts_with(&child));
                inside.map(|(_, code)| tokens(code).windows(2).filter(is_item).count()).sum()
            }
            ["pub", "use", ref path @ ..] => {
                let mut names = Vec::new();
                read_paths(path, &mut 0, Vec::new(), &mut names);
                names.len()
            }
            _ => 1,
        };
    }
    count
}

#[test]
fn core_hides_little_so_that_a_plugin_can_do_what_the_built_in_backends_do() {
    let modules = &crates()[&root().join("core/src")];
    let mut counts: BTreeMap<_, _> =
        modules.keys().map(|module| (module, hidden_items(module, modules))).collect();
    counts.retain(|_, count| *count > 0);
    assert!(counts.values().sum::<usize>() <= 15, "{counts:?}");
}

/// What code says that asks for its kind of source, or names a built-in backend.
fn kinds_and_backends_in(code: &str) -> Vec<String> {
    let backends = ["cpu-ref", "cuda", "rocm", "tensorrt", "ort", "wgpu", "python"];
    // These two are also languages, and a feature or an option may have any name.
    let is_no_backend =
        |line: &&str| ["\"hip\"", "#[cfg", "#[arg"].iter().any(|own| line.contains(own));
    let lines: Vec<_> = code.lines().filter(|line| !is_no_backend(line)).collect();
    let code = lines.join("\n");
    let named = backends.map(|name| format!("\"{name}\"")).into_iter();
    let asked = ["Kind", "is_model", "is_problem", "is_python", "model_bytes"].map(String::from);
    let asked = asked.into_iter().filter(|name| tokens(&code).contains(&&**name));
    named.filter(|name| code.contains(name)).chain(asked).collect()
}

#[test]
fn after_resolve_nothing_asks_for_a_kind_of_source_or_names_a_backend() {
    assert_eq!(kinds_and_backends_in("if let Kind::Model = a { b(\"ort\") }"), ["\"ort\"", "Kind"]);
    let crates = crates();
    // The conformance suite makes a program in each backend's language.
    let is_later = |module: &Module| {
        module.first().is_none_or(|folder| !["resolve", "conformance"].contains(&&**folder))
    };
    let harness = crates[&root().join("bench-harness/src")].iter().filter(|own| is_later(own.0));
    let is_command = |module: &Module| module.first().is_some_and(|folder| folder == "cli");
    let command = crates[&root().join("kernmark/src")].iter().filter(|own| is_command(own.0));
    let mut found: BTreeMap<_, _> = harness
        .chain(command)
        .map(|(module, code)| (module, kinds_and_backends_in(code)))
        .collect();
    assert!(found.len() > 80);
    found.retain(|_, words| !words.is_empty());
    assert!(found.is_empty(), "{found:?}");
}
