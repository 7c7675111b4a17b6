//! The scripts of a sweep's jobs. Every word of the user's is quoted.

use std::ffi::OsString;
use std::path::Path;

use kernmark_core::{Error, Result};

use crate::shards::options_and_rest;

pub fn quoted<'a>(words: impl IntoIterator<Item = &'a std::ffi::OsStr>) -> Result<String> {
    let text = |word: &'a std::ffi::OsStr| {
        word.to_str()
            .ok_or_else(|| Error::invalid(format!("{} is not UTF-8; rename it", word.display())))
    };
    let words = words.into_iter().map(text).collect::<Result<Vec<_>>>()?;
    shlex::try_join(words).map_err(|error| Error::invalid(error.to_string()))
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

/// `arguments` are those of the run, without the submitter's own.
pub fn task(shards: usize, folder: &Path, arguments: &[OsString]) -> Result<String> {
    let start =
        start(&format!("--job-name=kernmark --array=1-{shards} --requeue --open-mode=append"))?;
    let (options, rest) = options_and_rest(arguments);
    let [options, rest] = [options, rest].map(|words| quoted(words.iter().map(|word| &**word)));
    let folder = quoted([folder.as_os_str()])?;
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
