//! Finds the files that make up each decoder: among those that the user named, or else beside them.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use kernmark_core::{Error, Result};
use kernmark_model::Model;
use kernmark_model::generation::{Export, Job, Part, job_of, takes_an_encoder};

/// What a file is to its decoder.
#[derive(Clone, Copy, PartialEq)]
enum Role {
    Merged,
    WithPast,
    WithoutPast,
    Encoder,
}

/// What exporters call the files, in the order of [`Role`]. The rest of the name is the same for all.
const NAMES: [[&str; 4]; 2] = [
    ["decoder_model_merged", "decoder_with_past_model", "decoder_model", "encoder_model"],
    ["decoder_merged", "decoder_with_past", "decoder", "encoder"],
];

/// The file that stands for a folder is the first of these that it has.
const IN_A_FOLDER: [&str; 5] = [
    "decoder_model_merged.onnx",
    "decoder_model.onnx",
    "decoder_with_past_model.onnx",
    "model.onnx",
    "decoder.onnx",
];

struct Named<'a> {
    /// As the user wrote it.
    path: &'a Path,
    part: Part,
    role: Role,
}

/// Each decoder, with the path that it goes by.
pub fn exports<'a>(paths: &[&'a Path]) -> Result<Vec<(&'a Path, Export)>> {
    let mut named = Vec::new();
    for path in paths {
        let part = read(&if path.is_dir() { in_folder(path)? } else { path.to_path_buf() })?;
        named.push(Named { path, role: role_of(&part), part });
    }
    // Those that can begin come first, since the others may be their partners.
    let mut exports: Vec<(usize, Export)> = Vec::new();
    for roles in [&[Role::Merged, Role::WithoutPast][..], &[Role::WithPast], &[Role::Encoder]] {
        for (index, lead) in named.iter().enumerate().filter(|(_, own)| roles.contains(&own.role)) {
            let is_a_partner = exports.iter().any(|(_, export)| has(export, &lead.part.path));
            if !is_a_partner || roles.len() > 1 {
                let search = Search { named: &named, earlier: &exports };
                let export =
                    search.around(&lead.part).map_err(|error| error.at(lead.path.display()))?;
                exports.push((index, export));
            }
        }
    }
    exports.sort_by_key(|(index, _)| *index);
    Ok(exports.into_iter().map(|(index, export)| (named[index].path, export)).collect())
}

fn has(export: &Export, path: &Path) -> bool {
    export.parts().iter().any(|part| part.path == path)
}

fn read(path: &Path) -> Result<Part> {
    let model = Arc::new(Model::read(path)?);
    let path = std::path::absolute(path).map_err(|error| Error::invalid(error.to_string()))?;
    Ok(Part { path, model })
}

fn in_folder(folder: &Path) -> Result<PathBuf> {
    let within = |folder: PathBuf| IN_A_FOLDER.map(|name| folder.join(name));
    let mut all = [folder.into(), folder.join("onnx")].into_iter().flat_map(within);
    all.find(|path| path.is_file()).ok_or_else(|| {
        Error::invalid(format!(
            "{} has none of {}; name the decoder's files",
            folder.display(),
            IN_A_FOLDER.join(", ")
        ))
    })
}

/// Whatever is no decoder may be an encoder.
fn role_of(part: &Part) -> Role {
    match job_of(&part.model) {
        Ok(Job::Merged) => Role::Merged,
        Ok(Job::Continues) => Role::WithPast,
        Ok(Job::Begins) => Role::WithoutPast,
        Err(_) => Role::Encoder,
    }
}

/// The file in this role that its exporter would have written beside another, if it is there.
fn sibling(of: &Path, role: Role) -> Option<PathBuf> {
    let name = of.file_name()?.to_str()?;
    let (names, own) = NAMES
        .iter()
        .find_map(|names| Some((names, names.iter().find(|own| name.contains(*own))?)))?;
    let path = of.with_file_name(name.replacen(own, names[role as usize], 1));
    (path != of && path.is_file()).then_some(path)
}

struct Search<'a> {
    named: &'a [Named<'a>],
    /// The decoders that have been put together so far.
    earlier: &'a [(usize, Export)],
}

impl Search<'_> {
    /// The decoder that this file is a part of.
    fn around(&self, lead: &Part) -> Result<Export> {
        let (first, later) = match role_of(lead) {
            Role::Merged => (lead.clone(), lead.clone()),
            Role::WithPast => {
                let first = self.beside(lead, Role::WithoutPast)?;
                (first.unwrap_or_else(|| lead.clone()), lead.clone())
            }
            Role::WithoutPast => {
                let later = self.partner(lead, Role::WithPast)?.ok_or_else(|| {
                    Error::invalid(
                        "it gives a cache and takes none; name the decoder with a past too",
                    )
                })?;
                (lead.clone(), later)
            }
            Role::Encoder => return self.around_an_encoder(lead),
        };
        if !takes_an_encoder(&first.model) {
            return Ok(Export { encoder: None, first, later });
        }
        let encoder = self.partner(&first, Role::Encoder)?.ok_or_else(|| {
            Error::invalid("this decoder takes an encoder's output; name the encoder's file too")
        })?;
        Ok(Export { encoder: Some(encoder), first, later })
    }

    fn around_an_encoder(&self, lead: &Part) -> Result<Export> {
        for role in [Role::Merged, Role::WithoutPast] {
            if let Some(decoder) = self.beside(lead, role)? {
                let export = self.around(&decoder)?;
                if has(&export, &lead.path) {
                    return Ok(export);
                }
            }
        }
        let why = job_of(&lead.model).err().unwrap_or_default();
        Err(Error::invalid(format!(
            "it is no decoder, since {why}; export one with its past, or leave out --generate"
        )))
    }

    fn beside(&self, lead: &Part, role: Role) -> Result<Option<Part>> {
        let Some(path) = sibling(&lead.path, role) else { return Ok(None) };
        let known = self.named.iter().find(|own| own.part.path == path);
        let part = known.map_or_else(|| read(&path), |own| Ok(own.part.clone()))?;
        Ok(Some(part).filter(|part| role_of(part) == role))
    }

    /// A file that the user named comes before one that only lies beside the lead.
    fn partner(&self, lead: &Part, role: Role) -> Result<Option<Part>> {
        let beside = self.beside(lead, role)?;
        if beside
            .as_ref()
            .is_some_and(|part| self.named.iter().any(|own| own.part.path == part.path))
        {
            return Ok(beside);
        }
        let may_be = |own: &&Named<'_>| {
            let path = &own.part.path;
            let is_anothers = |other: &Named<'_>| {
                other.role != Role::Encoder
                    && sibling(&other.part.path, role).as_ref() == Some(path)
            };
            // A decoder with a past may also be a whole model, and a variant of the lead.
            let is_near = path.parent() == lead.path.parent()
                && path.file_name().is_some_and(|name| name.to_string_lossy().contains("past"));
            own.role == role
                && !self.named.iter().any(is_anothers)
                && (role == Role::Encoder || is_near || beside.is_none())
        };
        let free: Vec<_> = self.named.iter().filter(may_be).map(|own| &own.part).collect();
        let is_unused =
            |part: &&&Part| self.earlier.iter().all(|(_, export)| !has(export, &part.path));
        Ok(match free.iter().find(is_unused) {
            Some(part) => Some((*part).clone()),
            // Several decoders may share one encoder.
            None => beside.or(free.last().copied().filter(|_| role == Role::Encoder).cloned()),
        })
    }
}
