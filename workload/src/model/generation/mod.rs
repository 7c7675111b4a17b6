//! Decoders under `--generate`.

mod cases;
mod config;
mod files;

use std::path::Path;

use kernmark_core::Result;

use crate::{Kind, Options, Workload};

/// A workload for each decoder that these files and folders make up.
pub fn read(paths: &[&Path], options: &Options) -> Result<Vec<Workload>> {
    let workload = |(path, export): (&Path, _)| {
        let cases = cases::cases(&export, options).map_err(|error| error.at(path.display()))?;
        // A folder's name is all of it, dots included.
        let of_folder = path.canonicalize().ok().filter(|whole| whole.is_dir());
        let name = of_folder.and_then(|whole| Some(whole.file_name()?.display().to_string()));
        Ok(Workload::named(name, Some(path), Kind::Model, cases))
    };
    files::exports(paths)?.into_iter().map(workload).collect()
}
