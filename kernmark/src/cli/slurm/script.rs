//! The scripts of a sweep's jobs. Every word of the user's is quoted.

use std::ffi::OsString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;

use kernmark_core::{Error, Result};

/// The options of `run` that are the submitter's and not a task's, each with whether it has a value.
const OWN: [(&str, bool); 10] = [
    ("--slurm", true),
    ("--sbatch", true),
    ("--json", true),
    ("--html", true),
    ("--markdown", true),
    ("--csv", true),
    ("--log-file", true),
    ("--dry-run", false),
    ("--resume", false),
    ("--bench", false),
];

pub fn quoted<'a>(words: impl IntoIterator<Item = &'a std::ffi::OsStr>) -> Result<String> {
    let text = |word: &'a std::ffi::OsStr| {
        word.to_str()
            .ok_or_else(|| Error::invalid(format!("{} is not UTF-8; rename it", word.display())))
    };
    let words = words.into_iter().map(text).collect::<Result<Vec<_>>>()?;
    shlex::try_join(words).map_err(|error| Error::invalid(error.to_string()))
}

/// The arguments for a task: those up to any `--`, and the rest.
fn task_arguments() -> (Vec<OsString>, Vec<OsString>) {
    let (mut all, mut options) = (std::env::args_os().skip(1), Vec::new());
    while let Some(word) = all.next() {
        let name = word.as_bytes().split(|byte| *byte == b'=').next().unwrap_or_default();
        match OWN.iter().find(|(own, _)| own.as_bytes() == name) {
            _ if word == "--" => return (options, std::iter::once(word).chain(all).collect()),
            Some((own, true)) if word == *own => drop(all.next()),
            Some(_) => {}
            None => options.push(word),
        }
    }
    (options, Vec::new())
}

/// All but the arguments.
fn start(directives: &str) -> Result<String> {
    let places = std::env::current_dir().and_then(|folder| Ok((folder, std::env::current_exe()?)));
    let (folder, program) = places
        .map_err(|error| Error::invalid(format!("cannot tell where kernmark is: {error}")))?;
    let [folder, program] = [folder, program].map(|path| quoted([path.as_os_str()]));
    // Through `exec`, Slurm's signal reaches kernmark, which then saves what has finished.
    Ok(format!("#!/bin/sh\n#SBATCH {directives}\ncd {} || exit 1\nexec {}", folder?, program?))
}

pub fn task(shards: usize, folder: &Path) -> Result<String> {
    let start =
        start(&format!("--job-name=kernmark --array=1-{shards} --requeue --open-mode=append"))?;
    let (options, rest) = task_arguments();
    let ([options, rest], folder) = (
        [options, rest].map(|words| quoted(words.iter().map(|word| &**word))),
        quoted([folder.as_os_str()])?,
    );
    let own = format!(
        "--shard \"$SLURM_ARRAY_TASK_ID/{shards}\" --resume --json {folder}/\"$SLURM_ARRAY_TASK_ID.json\""
    );
    Ok(format!("{start} {} {own} {}", options?, rest?).trim_end().to_owned() + "\n")
}

pub fn merge(folder: &Path, file: &Path, formats: &[OsString]) -> Result<String> {
    let outputs = quoted(
        ["--json".as_ref(), file.as_os_str()].into_iter().chain(formats.iter().map(|word| &**word)),
    )?;
    Ok(format!(
        "{} merge {}/*.json {outputs}\n",
        start("--job-name=kernmark-merge")?,
        quoted([folder.as_os_str()])?
    ))
}
