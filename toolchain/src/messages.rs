//! Makes a compiler's messages speak of the user's files alone.

use std::path::Path;

use kernmark_core::Step;
use kernmark_core::call::Snippet;

use crate::wrapper::{CALL, ENTRY, PACK, SETUP};

/// Of a compiler's messages, so many lines are shown. One mistake in a template can give thousands.
const MOST_LINES: usize = 60;

/// Puts the source's name in place of each file that was made of it in a folder.
pub fn without_drafts(log: &str, folder: &Path, source: &Path) -> String {
    let folder = format!("{}/", folder.display());
    let mut parts = log.split(&folder);
    let mut text = String::from(parts.next().unwrap_or(""));
    for part in parts {
        text += &source.to_string_lossy();
        text += part.trim_start_matches(|c: char| c.is_alphanumeric() || "._-".contains(c));
    }
    text
}

/// A log with the manifest's lines in it, and with nothing of the wrapper.
pub fn for_the_user(log: &str, step: &Step) -> String {
    let mut is_dropping = false;
    let is_kept = |line: &&str| {
        let is_marker = line.trim().chars().all(|c| "|^~ ".contains(c));
        let is_ours = ["kernmark_main", "kernmark_run", "kernmark_args", "kernmark_unused_main"]
            .iter()
            .any(|name| line.contains(name) && !line.contains("error"));
        let is_summary =
            line.contains("detected in the compilation of") || line.starts_with("collect2:");
        is_dropping = is_ours || is_summary || is_dropping && is_marker;
        !is_dropping
    };
    let mut text = log.lines().filter(is_kept).collect::<Vec<_>>().join("\n");
    if let Some(call) = &step.call {
        text = located(&text, CALL, &call.statement);
        text = located(&text, SETUP, call.setup.as_ref().unwrap_or(&call.statement));
        if let Some(pack) = &call.pack {
            text = located(&text, PACK, &pack.statement);
        }
    }
    text.trim().into()
}

/// Turns gcc's `<call>:2:5`, nvcc's `<call>(2)` and the linker's `/folder/<call>:2` into the line of
/// the manifest.
fn located(log: &str, part: &str, snippet: &Snippet) -> String {
    let is_digit = |c: char| c.is_ascii_digit();
    let mut lines = Vec::new();
    for line in log.lines() {
        let Some((before, after)) = line.split_once(part) else {
            lines.push(line.to_owned());
            continue;
        };
        let before = if before.ends_with('/') { "" } else { before };
        let digits = after.trim_start_matches([':', '(']);
        let mut rest = digits.trim_start_matches(is_digit);
        let number: Option<usize> = digits[..digits.len() - rest.len()].parse().ok();
        match rest.strip_prefix(':').filter(|column| column.starts_with(is_digit)) {
            _ if number.is_none() => rest = after,
            Some(column) => rest = column.trim_start_matches(is_digit),
            None => rest = rest.strip_prefix(')').unwrap_or(rest),
        }
        let origin = &snippet.origin;
        lines.push(match snippet.line {
            Some(first) => {
                format!("{before}{origin}:{}{rest}", first + number.unwrap_or(1).max(1) - 1)
            }
            None => format!("{before}{origin}{rest}"),
        });
    }
    lines.join("\n")
}

/// The reason for a refusal, with what may help.
pub fn refusal(log: &str, step: &Step) -> String {
    let text = for_the_user(log, step);
    let is_telling =
        |line: &&str| !line.starts_with("ptxas info") && !line.contains("bytes stack frame");
    let lines: Vec<_> = text.lines().filter(is_telling).collect();
    // Warnings about other things may come first.
    let first_error = lines.iter().position(|line| line.contains("error")).unwrap_or(0);
    let start = if lines.len() > MOST_LINES { first_error.saturating_sub(5) } else { 0 };
    let shown = &lines[start..lines.len().min(start + MOST_LINES)];
    let mut reason = shown.join("\n");
    if shown.len() < lines.len() {
        reason += &format!("\nand {} more lines", lines.len() - shown.len());
    }
    if log.contains(ENTRY) {
        reason += "\nthe step's `entry` and `args` must match a function in the source";
    } else if log.contains("undefined reference") || log.contains("undefined symbol") {
        reason += "\nadd the file that defines it to `source`, or its library to `flags`, as in \"-lcublas\"";
    } else if log.contains("recompile with -fPIC") {
        reason += "\nbuild that library with -fPIC, or in CMake with -DCMAKE_POSITION_INDEPENDENT_CODE=ON";
    } else if log.contains("No such file or directory") || log.contains("file not found") {
        reason += "\ninstall what has that file, or add its folder to `flags`, as in \"-Iinclude\"";
    } else if log.contains("not supported on .target 'sm_90'") {
        reason += "\nHopper's own instructions need \"-arch=sm_90a\" in `flags`";
    }
    reason
}

/// Whether a refusal may come from a variable that stands where a constant is needed.
pub fn wants_a_constant(log: &str) -> bool {
    ["constant", "constexpr", "template"].iter().any(|word| log.contains(word))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_compilers_position_becomes_the_manifests_line() {
        let snippet = Snippet { origin: "m.toml".into(), line: Some(20), ..Snippet::default() };
        let log = "<call>:2:5: error: a\n<call>(1): error: b\n/my files/<call>:1: undefined\n<call>: In c";
        let expected =
            "m.toml:21: error: a\nm.toml:20: error: b\nm.toml:20: undefined\nm.toml:20: In c";
        assert_eq!(located(log, CALL, &snippet), expected);
    }
}
