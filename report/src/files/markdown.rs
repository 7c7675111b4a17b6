//! A summary that fits a pull-request comment, with what tripped the gate first.

use std::fmt::Write;

use kernmark_core::text::printable;

use super::Run;
use super::answer::{Answer, Topic};
use crate::table::{Kind, Table};
use crate::trend::Trend;
use crate::{gate, packing};

/// GitHub takes 65,536 characters in a comment.
const MOST_BYTES: usize = 60_000;
const MOST_ROWS: usize = 25;

/// Text that is neither markup nor a link nor a mention.
fn text(raw: &str) -> String {
    let mut out = String::new();
    let mut rest = printable(raw).chars().collect::<Vec<_>>().into_iter().peekable();
    while let Some(c) = rest.next() {
        match c {
            '<' => out += "&lt;",
            '>' => out += "&gt;",
            '&' => out += "&amp;",
            '\\' | '`' | '*' | '_' | '[' | ']' | '|' | '~' | '$' | '!' => out.extend(['\\', c]),
            // A host finds mentions, references and addresses after Markdown has been rendered.
            '@' | '#' => out.extend([c, '\u{2060}']),
            ':' if rest.peek().is_some_and(|next| *next != ' ') => out.extend([c, '\u{2060}']),
            '.' if out.ends_with("www") => out.extend(['\u{2060}', c]),
            _ => out.push(c),
        }
    }
    out
}

fn table(out: &mut String, title: &str, table: &Table, room: usize) {
    let used = table.used();
    if used.is_empty() {
        return;
    }
    let line = |cell: &dyn Fn(usize) -> String| {
        format!("| {} |\n", used.iter().map(|column| cell(*column)).collect::<Vec<_>>().join(" | "))
    };
    let _ = write!(out, "\n### {title}\n\n{}", line(&|column| text(&table.columns[column].0)));
    *out += &line(&|column| {
        if table.columns[column].1 == Kind::Figure { "---:" } else { "---" }.into()
    });
    let mut shown = 0;
    for row in table.rows.iter().take(MOST_ROWS).map(|row| line(&|column| text(&row[column].text)))
    {
        if out.len() + row.len() > room {
            break;
        }
        (*out, shown) = (std::mem::take(out) + &row, shown + 1);
    }
    if shown < table.rows.len() {
        let _ = writeln!(out, "\nAnd {} more.", table.rows.len() - shown);
    }
}

/// The answer of each run. Long tables are cut, and say so.
pub fn markdown(runs: &[Run<'_>]) -> String {
    let mut out = String::new();
    let trend = Trend::of(runs.iter().map(|(_, run)| *run)).table();
    if !trend.rows.is_empty() {
        let _ = writeln!(out, "## kernmark: {} runs", runs.len());
        table(&mut out, "Trend", &trend, MOST_BYTES / runs.len());
        out.push('\n');
    }
    for (number, (name, results)) in (1..).zip(runs) {
        if out.len() > MOST_BYTES {
            let _ = writeln!(out, "And {} more runs.", runs.len() + 1 - number);
            break;
        }
        let (answer, room) = (Answer::new(results), MOST_BYTES * number / runs.len());
        let _ =
            writeln!(out, "## kernmark{}{}", if name.is_empty() { "" } else { ": " }, text(name));
        let is_of_gate = |line: &String| line.starts_with("The gate ");
        let (of_gate, others): (Vec<_>, Vec<_>) =
            answer.headlines().into_iter().partition(is_of_gate);
        for line in of_gate {
            let _ = writeln!(out, "\n**{}**", text(&line.chars().take(500).collect::<String>()));
        }
        table(&mut out, "What tripped the gate", &gate::causes(results), room);
        let changes = gate::changed_workloads(results).take(MOST_ROWS);
        for line in others.into_iter().chain(changes).chain(answer.sentences()) {
            let _ = writeln!(out, "\n{}", text(&line.chars().take(500).collect::<String>()));
        }
        let tables = answer.tables().into_iter().filter(|(topic, _)| !matches!(topic, Topic::Gate));
        for (title, rows) in tables.map(|(topic, rows)| (topic.title(), rows)).chain([
            ("Packed once, untimed", packing::table(results)),
            ("Warnings", answer.warnings()),
        ]) {
            table(&mut out, title, &rows, room);
        }
        let at = &results.environment;
        let _ = writeln!(
            out,
            "\n{}\n",
            text(&format!("{}, {} cores, {}.", at.cpu, at.cores, at.started))
        );
    }
    out
}
