//! `kernmark init`.

use std::ffi::OsStr;
use std::fs::File;
use std::io::Write;
use std::path::{Path, PathBuf};

use kernmark_core::text::printable;
use kernmark_core::{Error, Result};
use kernmark_draft::Draft;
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
    /// A folder for an example, made if need be; or your C, C++, CUDA or HIP source or header
    #[arg(value_name = "DIR|FILE", required_unless_present = "python")]
    path: Option<PathBuf>,
    /// The functions of the file that become variants [default: the likeliest]
    #[arg(long, value_name = "NAME", value_delimiter = ',', conflicts_with = "python")]
    function: Vec<String>,
    /// Write a Python file instead, into the folder or under the name given
    #[arg(long)]
    python: bool,
}

pub fn init(args: &Args, console: &Console) -> Result<Exit> {
    let path = args.path.clone().unwrap_or_default();
    let ends_in_py = path.extension().is_some_and(|end| end == "py");
    if Draft::is_for(&path) && !path.is_dir() && !args.python {
        write_draft(&path, &args.function, console)?;
    } else if !args.function.is_empty() {
        return Err(Error::invalid(
            "--function chooses among those of a C, C++, CUDA or HIP file; name one",
        ));
    } else if args.python || ends_in_py && !path.exists() {
        let file = if ends_in_py { path } else { path.join("softmax.py") };
        write_example(&[(file, include_str!("softmax.py"))], "a Python file", console)?;
    } else if path.is_file()
        || !path.exists()
            && path
                .extension()
                .is_some_and(|end| ["onnx", "toml", "wgsl"].map(OsStr::new).contains(&end))
    {
        say_what_to_run(&path, console)?;
    } else {
        let files = FILES.map(|(name, text)| (path.join(name), text));
        write_example(&files, "a manifest and its kernels", console)?;
    }
    Ok(Exit::Success)
}

/// For a file that needs no manifest, or that none can be drafted for.
fn say_what_to_run(path: &Path, console: &Console) -> Result<()> {
    let typed = as_typed(path);
    File::open(path).map_err(|error| Error::invalid(format!("cannot read {typed}: {error}")))?;
    let text = || std::fs::read_to_string(path).unwrap_or_default();
    let refuse = |why: &str| Err(Error::invalid(format!("{typed} {why}")));
    let more = match path.extension().and_then(OsStr::to_str) {
        Some("onnx" | "toml") => "",
        Some("py") if text().contains("def get_inputs") && text().contains("class Model") => {
            " --candidate FILE"
        }
        Some("py") if text().contains("kernmark") || text().contains("perf_report") => "",
        Some("py") => {
            return refuse(
                "needs no manifest, but marks on its inputs and variants; `kernmark init --python DIR` writes an \
                 example of those, and then `kernmark run` takes the file",
            );
        }
        Some("wgsl") => {
            return refuse(
                "needs a manifest that lists its bindings; `kernmark init DIR` writes one with a WGSL kernel, for \
                 you to put yours in and give to `kernmark run`",
            );
        }
        _ => {
            return refuse(
                "is no C, C++, CUDA or HIP file; name one of those, or a folder for an example",
            );
        }
    };
    let text = format!("{typed} needs nothing more. Try:\n\n  kernmark run {typed}{more}\n");
    console.emit(&serde_json::json!({ "schema": SCHEMA, "files": [] }), text)
}

fn write_example(files: &[(PathBuf, &str)], what: &str, console: &Console) -> Result<()> {
    write_new(files, "name another folder", console)?;
    let text = format!("Wrote {what}. Try:\n\n  kernmark run {}\n", as_typed(&files[0].0));
    let files: Vec<_> = files.iter().map(|(path, _)| path.display().to_string()).collect();
    console.emit(&serde_json::json!({ "schema": SCHEMA, "files": files }), text)
}

fn write_draft(source: &Path, named: &[String], console: &Console) -> Result<()> {
    let draft = Draft::of(source, named)?;
    let mut manifest = source.with_extension("toml");
    // One file may have a manifest for each of its functions.
    if let Some(name) =
        named.first().and_then(|name| name.rsplit("::").next()).filter(|_| manifest.exists())
    {
        let stem = source.file_stem().unwrap_or_default().display();
        manifest.set_file_name(format!("{stem}-{name}.toml"));
    }
    write_new(&[(manifest.clone(), &draft.manifest)], "move it away first", console)?;

    let (mut text, mut functions) = (String::new(), Vec::new());
    for (kind, name) in &draft.functions {
        let is_chosen = draft.chosen.contains(name);
        text += &format!(
            "{kind:8}  {}{}\n",
            printable(name),
            if is_chosen { " (a variant)" } else { "" }
        );
        functions.push(serde_json::json!({ "kind": kind, "name": name, "variant": is_chosen }));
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
