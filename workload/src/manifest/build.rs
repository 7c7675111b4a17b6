//! Runs a manifest's `build`.

use std::process::{Command, Stdio};

use kernmark_core::Result;

use super::{Document, Located};

/// Of a build's output, so many of the last lines are shown.
const MOST_LINES: usize = 60;

pub fn run(document: &Document, command: &Located<String>) -> Result<()> {
    let refuse = |message: String| document.error(command.location.clone(), message);
    if let Some([work_tree, _]) = &document.trees
        && command.value.contains(&format!("{}/", work_tree.display()))
    {
        return Err(refuse(
            "`build` names the work tree, and not the commit's; use relative paths".into(),
        ));
    }
    let mut shell = Command::new("sh");
    // In one stream, each error stays beside the step that it came from.
    shell.arg("-c").arg(format!("exec 2>&1\n{}", command.value));
    shell.current_dir(&document.folder).stdin(Stdio::null());
    if document.trees.is_some() {
        // In a hook these would lead the build's own git to the user's index.
        shell.env_remove("GIT_DIR").env_remove("GIT_INDEX_FILE").env_remove("GIT_WORK_TREE");
    }
    let done = shell.output().map_err(|error| refuse(format!("cannot start `build`: {error}")))?;
    if done.status.success() {
        return Ok(());
    }

    let said = String::from_utf8_lossy(&[done.stdout, done.stderr].concat()).into_owned();
    let lines: Vec<_> = said.lines().collect();
    // A parallel build may go on for long after its first error.
    let last_part = lines.len().saturating_sub(MOST_LINES);
    let first_error = lines.iter().position(|line| line.to_lowercase().contains("error:"));
    let start = first_error.map_or(last_part, |line| line.saturating_sub(5).min(last_part));
    let shown: String =
        lines[start..].iter().take(MOST_LINES).map(|line| format!("\n{line}")).collect();
    let hint = match document.trees {
        Some(_) => {
            "\na commit's tree has only the files that git tracks, so `build` must configure too"
        }
        None => "",
    };
    let status = done.status.to_string().replace(": ", " ");
    Err(refuse(format!("`build` ended with {status}")).and(shown).and(hint))
}
