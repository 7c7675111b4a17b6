//! `kernmark init`.

use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use kernmark_core::text::printable;
use kernmark_core::{Error, Result};
use kernmark_results::SCHEMA;
use kernmark_workload::Draft;

use super::{Console, Exit};

const FILES: [(&str, &str); 4] = [
    ("kernmark.toml", include_str!("kernmark.toml")),
    ("kernel.c", include_str!("kernel.c")),
    ("kernel.cu", include_str!("kernel.cu")),
    ("kernel.wgsl", include_str!("kernel.wgsl")),
];

#[derive(clap::Args)]
pub struct Args {
    /// A folder for an example, made if need be; or your .cu, .hip, .cpp or .c file
    #[arg(value_name = "DIR|FILE", required_unless_present = "python")]
    path: Option<PathBuf>,
    /// Write a Python file instead, into the folder or under the name given
    #[arg(long)]
    python: bool,
}

pub fn init(args: &Args, console: &Console) -> Result<Exit> {
    let path = args.path.clone().unwrap_or_default();
    if args.python {
        let is_named = path.extension().is_some_and(|end| end == "py");
        let file = if is_named { path } else { path.join("softmax.py") };
        write_example(&[(file, include_str!("softmax.py"))], "a Python file", console)?;
    } else if Draft::is_for(&path) && !path.is_dir() {
        write_draft(&path, console)?;
    } else {
        let files = FILES.map(|(name, text)| (path.join(name), text));
        write_example(&files, "a manifest and its kernels", console)?;
    }
    Ok(Exit::Success)
}

fn write_example(files: &[(PathBuf, &str)], what: &str, console: &Console) -> Result<()> {
    write_new(files, "name another folder", console)?;
    let text = format!("Wrote {what}. Try:\n\n  kernmark run {}\n", as_typed(&files[0].0));
    let files: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
    console.emit(&serde_json::json!({ "schema": SCHEMA, "files": files }), text)
}

fn write_draft(source: &Path, console: &Console) -> Result<()> {
    let draft = Draft::of(source)?;
    let manifest = source.with_extension("toml");
    write_new(&[(manifest.clone(), &draft.manifest)], "move it away first", console)?;

    let (mut text, mut functions) = (String::new(), Vec::new());
    for (kind, name) in &draft.functions {
        text += &format!("{kind:8}  {}\n", printable(name));
        functions.push(serde_json::json!({ "kind": kind, "name": name }));
    }
    let typed = as_typed(&manifest);
    text += &format!(
        "\nWrote {typed}. Correct the lines marked TODO, and then:\n\n  kernmark run {typed}\n"
    );
    let files = [manifest.display().to_string()];
    console.emit(
        &serde_json::json!({ "schema": SCHEMA, "files": files, "functions": functions }),
        text,
    )
}

/// Writes nothing if any of the files is there.
fn write_new(files: &[(PathBuf, &str)], remedy: &str, console: &Console) -> Result<()> {
    if let Some((taken, _)) = files.iter().find(|(path, _)| path.symlink_metadata().is_ok()) {
        return Err(Error::invalid(format!("{} is there already; {remedy}", taken.display())));
    }
    console.protect(files.iter().map(|(path, _)| path))?;
    for (path, text) in files {
        let written = std::fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| File::create_new(path)?.write_all(text.as_bytes()));
        written
            .map_err(|error| Error::invalid(format!("cannot write {}: {error}", path.display())))?;
    }
    Ok(())
}

fn as_typed(path: &Path) -> String {
    printable(&shlex::try_quote(&path.to_string_lossy()).unwrap_or_default())
}
