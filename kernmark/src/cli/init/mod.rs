//! `kernmark init`.

use std::fs::File;
use std::io::Write;
use std::path::PathBuf;

use kernmark_core::text::printable;
use kernmark_core::{Error, Result};
use kernmark_results::SCHEMA;

use super::{Console, Exit};

const FILES: [(&str, &str); 4] = [
    ("kernmark.toml", include_str!("kernmark.toml")),
    ("kernel.c", include_str!("kernel.c")),
    ("kernel.cu", include_str!("kernel.cu")),
    ("kernel.wgsl", include_str!("kernel.wgsl")),
];

#[derive(clap::Args)]
pub struct Args {
    /// The folder, which is made if need be
    #[arg(value_name = "DIR")]
    folder: PathBuf,
}

pub fn init(args: &Args, console: &Console) -> Result<Exit> {
    let paths = FILES.map(|(name, _)| args.folder.join(name));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::invalid(format!(
            "{} is there already; name another folder",
            taken.display()
        )));
    }
    console.protect(&paths)?;
    let write = || {
        std::fs::create_dir_all(&args.folder)?;
        paths
            .iter()
            .zip(FILES)
            .try_for_each(|(path, (_, text))| File::create_new(path)?.write_all(text.as_bytes()))
    };
    write().map_err(|error| {
        Error::invalid(format!("cannot write into {}: {error}", args.folder.display()))
    })?;

    let files = paths.map(|path| path.display().to_string());
    let manifest = printable(&shlex::try_quote(&files[0]).unwrap_or_default());
    let text = format!("Wrote a manifest and its kernels. Try:\n\n  kernmark run {manifest}\n");
    console.emit(&serde_json::json!({ "schema": SCHEMA, "files": files }), text)?;
    Ok(Exit::Success)
}
