//! The files that a manifest's steps name.

use std::collections::HashMap;
use std::sync::Arc;

use kernmark_core::script::PYTHON;
use kernmark_core::{Result, Source};

use super::document::{Document, read_source};
use super::project::Project;
use super::schema::{self, C_FAMILY, Manifest};

/// Any other language may be a plugin's, so only a near miss of these is an error.
const USUAL_LANGUAGES: [&str; 5] = ["c", "cuda", "hip", "python", "wgsl"];

pub struct Sources<'a> {
    document: &'a Document,
    /// The text of each, by the path as it is written.
    texts: HashMap<&'a str, Arc<str>>,
    /// What `compile_commands` gives each.
    flags: HashMap<&'a str, Vec<String>>,
}

impl<'a> Sources<'a> {
    /// Reads every source.
    pub fn read(document: &'a Document, manifest: &'a Manifest) -> Result<Self> {
        let mut texts = HashMap::new();
        for step in manifest.steps() {
            for (language, files) in &step.source.value {
                let refuse = |message: String| document.error(files.location.clone(), message);
                check_language(language).map_err(refuse)?;
                check_count(step, language, files.value.0.len()).map_err(refuse)?;
                for schema::Source { path, text } in &files.value.0 {
                    if text.is_none() && !texts.contains_key(&**path) {
                        let text = read_source(&document.file(path)).map_err(|error| {
                            refuse(format!("{error}; paths are relative to the manifest"))
                        })?;
                        texts.insert(&**path, text.into());
                    }
                }
            }
        }
        Ok(Self { document, texts, flags: flags(document, manifest)? })
    }

    /// A step's sources in one language, if it has that.
    pub fn of(&self, step: &schema::StepTable, language: &str) -> Option<Vec<Source>> {
        let source = |schema::Source { path, text }: &schema::Source| {
            let mut source = Source::default();
            source.language = language.into();
            source.path = self.document.file(path);
            source.text = Arc::clone(text.as_ref().or(self.texts.get(&**path))?);
            if C_FAMILY.contains(&language) {
                source.flags = self.flags.get(&**path).cloned().unwrap_or_default();
            }
            Some(source)
        };
        step.source.value.get(language)?.value.0.iter().map(source).collect()
    }
}

fn flags<'a>(document: &Document, manifest: &'a Manifest) -> Result<HashMap<&'a str, Vec<String>>> {
    let mut all = HashMap::new();
    let Some(project) = Project::read(document, manifest)? else { return Ok(all) };
    for step in manifest.steps() {
        // That code is kernmark's alone, and so in no project's build.
        let is_prepare =
            manifest.prepare.as_ref().is_some_and(|own| std::ptr::eq(&own.value, step));
        for (_, files) in
            step.source.value.iter().filter(|(own, _)| C_FAMILY.contains(&own.as_str()))
        {
            for schema::Source { path, text } in &files.value.0 {
                if !all.contains_key(&**path) {
                    let flags =
                        project.flags_of(&document.file(path), is_prepare || text.is_some());
                    let flags = flags.map_err(|why| document.error(files.location.clone(), why))?;
                    all.insert(&**path, flags);
                }
            }
        }
    }
    Ok(all)
}

fn check_language(language: &str) -> Result<(), String> {
    let lower = language.to_lowercase();
    let is_near =
        |usual: &&str| strsim::osa_distance(&lower, usual) <= usize::from(usual.len() > 1);
    let usual = match &*lower {
        "closure" if language == lower => return Err("only a program can give a closure".into()),
        "cpp" | "c++" => Some("cpp"),
        "py" => Some(PYTHON),
        _ => USUAL_LANGUAGES.into_iter().find(is_near),
    };
    match usual {
        Some(usual) if usual != language => {
            Err(format!("unknown key `{language}`; did you mean `{usual}`?"))
        }
        _ => Ok(()),
    }
}

fn check_count(step: &schema::StepTable, language: &str, files: usize) -> Result<(), String> {
    match files {
        0 => Err("the list names no file".into()),
        1 if language == PYTHON => Ok(()),
        _ if language == PYTHON => Err("`python` takes one file, which imports the others".into()),
        _ if step.call.is_some() && !C_FAMILY.contains(&language) => Err(format!(
            "`call` is for c, cpp, cuda, hip and python; give `{language}` a variant with `entry`"
        )),
        2.. if !step.is_linked(language) => {
            Err(format!("with `entry`, `{language}` takes one file"))
        }
        _ => Ok(()),
    }
}
