//! From a file to its manifest.

use std::collections::{BTreeSet, HashSet};
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};
use kernmark_host::read_within;
use kernmark_host::sources::is_header;
use kernmark_workload::Database;

use crate::choose::Family;
use crate::functions::{self, Function, Kind};
use crate::language::Language;
use crate::manifest::{self, Build};
use crate::preprocess::{Needs, Preprocessor, Unit};
use crate::project::Project;

const MAX_SOURCE_BYTES: u64 = 64 << 20;

/// So many further sources are looked for, at most.
const MOST_LINKED: usize = 24;

/// What a file holds, and a manifest for it.
#[derive(Clone, Debug)]
pub struct Draft {
    /// Each function's kind (`kernel`, `launcher` or `function`) and its name.
    pub functions: Vec<(&'static str, String)>,
    /// The names of those that the manifest calls.
    pub chosen: Vec<String>,
    /// To be saved beside the file.
    pub manifest: String,
}

impl Draft {
    /// Whether a path has the ending of a source or a header.
    pub fn is_for(path: &Path) -> bool {
        Language::by_name(path).is_some()
    }

    /// Reads a file. The variants are the `named` functions, or with none the likeliest.
    pub fn of(path: &Path, named: &[String]) -> Result<Self> {
        let text = String::from_utf8_lossy(&read_within(path, MAX_SOURCE_BYTES)?).into_owned();
        let folder = path
            .with_file_name(".")
            .canonicalize()
            .map_err(|error| Error::invalid(error.to_string()))?;
        let file = folder.join(path.file_name().unwrap_or_default());
        let project = Project::around(&file);
        let mut reader = Reader::new(&project, &file, Language::of(&file, &text));
        let all = reader.read_first(&file)?;

        let own = offered(&all, &file.canonicalize().unwrap_or(file.clone()));
        let family = match named {
            [] => Family::likeliest(&own).ok_or_else(|| {
                Error::invalid(format!(
                    "{} defines no function with a pointer to numbers; name the file that does, choose a function \
                     with --function, or start from `kernmark init DIR`",
                    path.display()
                ))
            })?,
            _ => {
                let callable: Vec<_> = own.iter().copied().chain(&all).filter(|own| own.kind != Kind::OnDevice).collect();
                Family::named(&callable, named).map_err(|error| error.at(path.display()))?
            }
        };
        reader.link_for(&family.members, &all)?;
        let is_listed =
            |own: &&&Function| own.kind != Kind::Function || own.buffers().next().is_some();
        Ok(Self {
            functions: own
                .iter()
                .filter(is_listed)
                .map(|own| (own.kind.name(), own.name.clone()))
                .collect(),
            chosen: family.members.iter().map(|own| own.name.clone()).collect(),
            manifest: manifest::write(&family, &own, &reader.build(&file)),
        })
    }
}

/// The file's own functions that a host can call. A file that only includes others offers theirs.
fn offered<'a>(all: &'a [Function], file: &Path) -> Vec<&'a Function> {
    let callable = all
        .iter()
        .filter(|own| own.kind != Kind::OnDevice && (own.words.is_some() || is_header(file)));
    let own: Vec<_> =
        callable.clone().filter(|own| own.files.iter().any(|other| other == file)).collect();
    if own.iter().any(|own| own.buffers().next().is_some()) { own } else { callable.collect() }
}

/// Reads the sources of one manifest, and keeps what they need to be built.
struct Reader<'a> {
    project: &'a Project,
    language: Language,
    preprocessor: Preprocessor<'a>,
    database: Option<(PathBuf, Database)>,
    link: Vec<PathBuf>,
    flags: BTreeSet<String>,
    notes: Vec<String>,
}

impl<'a> Reader<'a> {
    fn new(project: &'a Project, file: &Path, language: Language) -> Self {
        let (mut database, mut notes) = (project.database(), Vec::new());
        if let Some((path, _)) = database.take_if(|(_, own)| !is_header(file) && !own.has(file)) {
            notes.push(format!(
                "{} lacks this source, so it gives no flags",
                project.relative(&path)
            ));
        }
        let preprocessor = Preprocessor { project, needs: Needs::default() };
        Self {
            project,
            language,
            preprocessor,
            database,
            link: Vec::new(),
            flags: BTreeSet::new(),
            notes,
        }
    }

    fn unit(&mut self, source: &Path, language: Language) -> Result<Unit> {
        let flags = self
            .database
            .as_ref()
            .map(|(_, own)| own.flags(source, |path| path))
            .transpose()?
            .unwrap_or_default();
        let unit = self.preprocessor.run(source, language, &flags)?;
        let has_standard = flags.iter().any(|flag| flag.starts_with("-std="));
        let needs_cpp20 = language != Language::C
            && !has_standard
            && (unit.text.contains("std::span") || unit.text.contains(" span<"));
        if needs_cpp20 {
            self.flags.insert("-std=c++20".into());
        }
        Ok(unit)
    }

    /// The source of a header's name, if the project builds it.
    fn source_of(&self, header: &Path) -> Option<(PathBuf, Language)> {
        let source = self.project.source_of(header).filter(|_| is_header(header))?;
        let language = Language::by_name(&source)?;
        self.database.as_ref().is_none_or(|(_, own)| own.has(&source)).then_some((source, language))
    }

    /// A header's functions are read where they are defined, since their bodies tell the shapes.
    fn read_first(&mut self, file: &Path) -> Result<Vec<Function>> {
        if let Some((source, language)) = self.source_of(file) {
            let all = functions::find(&self.unit(&source, language)?)?;
            let is_defined_there = |own: &Function| {
                own.files.iter().any(|other| other == file) && own.files.contains(&source)
            };
            if all.iter().any(is_defined_there) {
                self.language = if self.language == Language::C { language } else { self.language };
                self.link.push(source);
                return Ok(all);
            }
        }
        functions::find(&self.unit(file, self.language)?)
    }

    /// Adds the sources that define what these functions call, as far as their headers' names tell.
    fn link_for(&mut self, roots: &[&Function], all: &[Function]) -> Result<()> {
        let mut left = self.follow(roots, all);
        let first = roots.first().map(|own| own.files.clone()).unwrap_or_default();
        while let Some(lacking) = left.pop().filter(|_| self.link.len() < MOST_LINKED) {
            let found = lacking.files.iter().find_map(|header| self.source_of(header));
            let Some((source, language)) =
                found.filter(|(own, _)| !self.link.contains(own) && !first.contains(own))
            else {
                continue;
            };
            let there = functions::find(&self.unit(&source, language)?)?;
            let defined: Vec<_> =
                there.iter().filter(|own| own.words.is_some() && own.is_public).collect();
            if defined.iter().any(|own| own.name == lacking.name) {
                let is_needed = |own: &&&Function| {
                    own.name == lacking.name || left.iter().any(|other| other.name == own.name)
                };
                let needed: Vec<_> = defined.iter().filter(is_needed).copied().collect();
                left.extend(self.follow(&needed, &there));
                self.link.push(source);
            }
        }
        Ok(())
    }

    /// Notes what the code needs that these reach, and returns the functions that its unit only declares.
    fn follow(&mut self, roots: &[&Function], all: &[Function]) -> Vec<Function> {
        let reached = reached(roots, all);
        if reached.iter().any(|own| own.is_parallel || own.uses_library("omp_")) {
            self.flags.insert("-fopenmp".into());
        }
        reached.into_iter().filter(|own| own.words.is_none()).cloned().collect()
    }

    fn build(mut self, file: &Path) -> Build {
        let Needs { include_folders, mut absent_headers } = self.preprocessor.needs;
        absent_headers.sort();
        absent_headers.dedup();
        if !absent_headers.is_empty() {
            self.notes.push(format!(
                "add the folder of {} to `flags`, as in \"-Iinclude\"",
                absent_headers.join(", ")
            ));
        }
        let folders =
            include_folders.iter().map(|folder| format!("-I{}", self.project.relative(folder)));
        Build {
            language: self.language,
            source: self.project.relative(file),
            link: self.link.iter().map(|source| self.project.relative(source)).collect(),
            flags: folders.chain(self.flags).collect(),
            compile_commands: self.database.map(|(path, _)| self.project.relative(&path)),
            notes: self.notes,
        }
    }
}

/// These, and all that they call in turn.
fn reached<'a>(roots: &[&'a Function], all: &'a [Function]) -> Vec<&'a Function> {
    let (mut left, mut seen, mut found) = (roots.to_vec(), HashSet::new(), Vec::new());
    while let Some(function) = left.pop() {
        if seen.insert(std::ptr::from_ref(function)) {
            found.push(function);
            left.extend(all.iter().filter(|other| function.calls(other)));
        }
    }
    found
}
