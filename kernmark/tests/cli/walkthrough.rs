//! Runs the commands of docs/walkthrough.md, and holds their output to the page's.

use crate::support::*;

/// The characters of the columns `variant`, `backend` and `check`.
const TABLE_HEAD: usize = 32;

/// The words of a text, without its figures and their units, which are each machine's own.
fn wording(text: &str) -> String {
    let is_a_figure = |word: &&str| {
        let unit = word.trim_end_matches([',', '.', ')']);
        word.contains(|c: char| c.is_ascii_digit())
            || ["ns", "µs", "ms", "s"].contains(&unit)
            || unit.ends_with("/s")
    };
    text.split_whitespace()
        .filter(|word| !is_a_figure(word) && *word != "|")
        .collect::<Vec<_>>()
        .join(" ")
}

/// What is left of a line that depends on the processor, the compiler or the ceilings.
fn lasting_part(line: &str) -> &str {
    let varying = ["cpu-ref:", "^ compiler", "It is bound", "Its ceiling", "…"];
    let is_of_a_table = line.starts_with("  variant") || line.starts_with("  by_");
    // Which line of a loop is hottest decides which others are listed around it.
    let is_around_a_hot_line = line.contains(" | ") && !line.contains('%');
    match is_around_a_hot_line || varying.iter().any(|start| line.trim_start().starts_with(start)) {
        true => "",
        // The later columns of a table stay or go by the widths of its figures.
        false if is_of_a_table => line.split_at_checked(TABLE_HEAD).map_or(line, |parts| parts.0),
        false => line,
    }
}

#[test]
fn the_walk_through_shows_what_its_commands_print() {
    let folder = Folder::new();
    for name in ["columns.c", "columns.toml"] {
        folder.link(name, example("walkthrough").join(name));
    }
    let page = include_str!("../../../docs/walkthrough.md");
    let blocks = page.split("```console\n$ kernmark ").skip(1);
    let steps: Vec<_> =
        blocks.filter_map(|rest| rest.split("```").next()?.split_once('\n')).collect();
    assert!(steps.len() >= 4);
    for (command, shown) in steps {
        let printed = wording(&folder.kernmark(&format!("COLUMNS=100 {command}")).out);
        shown.lines().for_each(|line| assert_has(&printed, &wording(lasting_part(line))));
    }
}
