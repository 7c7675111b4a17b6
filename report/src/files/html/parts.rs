//! What every page is made of.

use maud::{DOCTYPE, Markup, PreEscaped, html};

use crate::table::{Cell, Kind, Table};

/// A table with more rows can be filtered.
const FEW_ROWS: usize = 8;

/// The characters that fit a line on a phone, and on paper. A wider table gives each row several lines.
const PHONE_CHARACTERS: usize = 44;
const PAPER_CHARACTERS: usize = 115;

/// A name or words wrap well enough at this many characters.
const WRAPPED_CHARACTERS: usize = 24;

fn style() -> String {
    let stacked = |class| include_str!("stacked.css").replace(".stacked", class);
    let (page, phone, paper) = (include_str!("page.css"), stacked(".wide"), stacked(".wider"));
    format!("{page}@media screen and (max-width: 40rem) {{{phone}}}@media print {{{paper}}}")
}

pub fn document(title: &str, body: Markup) -> String {
    let page = html! {
        (DOCTYPE)
        html lang="en" {
            head {
                meta charset="utf-8";
                meta name="viewport" content="width=device-width, initial-scale=1";
                meta http-equiv="Content-Security-Policy" content="default-src 'none'; style-src 'unsafe-inline'; script-src 'unsafe-inline'; img-src data:";
                link rel="icon" href="data:,";
                title { "kernmark: " (title) }
                style { (PreEscaped(style())) }
            }
            body { (body) script { (PreEscaped(include_str!("page.js"))) } }
        }
    };
    page.into_string()
}

/// Roughly the characters that a column needs, with its margins.
fn width(table: &Table, column: usize) -> usize {
    let (heading, kind) = &table.columns[column];
    let texts = table.rows.iter().map(|row| &*row[column].text).chain(heading.split(' '));
    let longest = texts.map(|text| text.chars().count()).max().unwrap_or(0);
    3 + if *kind == Kind::Figure { longest } else { longest.min(WRAPPED_CHARACTERS) }
}

fn contents(cell: &Cell) -> Markup {
    html! {
        @if let Some(whole) = &cell.full { details { summary { (cell.marked()) } (whole) } } @else { (cell.marked()) }
    }
}

/// Nothing, for an empty table.
pub fn table(title: &str, table: &Table) -> Markup {
    let mut used = table.used();
    let heading = |column: usize| &table.columns[column].0;
    let kind = |column: usize| table.columns[column].1;
    // A name comes first, and the row's own name stays in sight while the table scrolls sideways.
    if let Some(first_name) = used.iter().position(|column| kind(*column) == Kind::Name) {
        used[..=first_name].rotate_right(1);
    }
    let pinned = table.column("variant").or(table.column("target")).or(used.first().copied());
    let class = |column: usize| match kind(column) {
        Kind::Name if Some(column) == pinned => "name pinned",
        Kind::Name => "name",
        Kind::Words => "words",
        Kind::Figure => "figure",
    };
    let characters: usize = used.iter().map(|column| width(table, *column)).sum();
    let is_wide = characters > PHONE_CHARACTERS;
    html! {
        @if !used.is_empty() { .table.wide[is_wide].wider[characters > PAPER_CHARACTERS] {
            @if !title.is_empty() { h3 { (title) } }
            @if table.rows.len() > FEW_ROWS {
                // Otherwise a browser puts the text back after Back, and leaves the rows unfiltered.
                input type="search" autocomplete="off" placeholder={ "Filter " (table.rows.len()) " rows" } aria-label="Filter the table";
                output.soft {}
            }
            .scroll { table {
                thead { tr { @for &column in &used { th class=(class(column)) { button { (heading(column)) } } } } }
                tbody { @for row in &table.rows { tr { @for &column in &used {
                    @let cell = &row[column];
                    td class=(class(column)) data-label=[is_wide.then(|| heading(column))] data-value=[cell.value] { (contents(cell)) }
                } } } }
            } }
            @for footnote in table.footnotes(&used) { p.soft { (footnote) } }
        } }
    }
}

/// Nothing, for a section with no contents.
pub fn section(title: &str, explanation: &str, contents: Markup) -> Markup {
    html! {
        @if !contents.0.is_empty() {
            section data-title=(title) { h2 { (title) } @if !explanation.is_empty() { p.soft { (explanation) } } (contents) }
        }
    }
}

/// The sections of one run or trace, with links to them.
#[derive(Default)]
pub struct Sections {
    /// It keeps the anchors of a page's several runs apart.
    number: usize,
    shown: Vec<(String, Markup)>,
    /// Each title with the reason.
    absent: Vec<[String; 2]>,
}

impl Sections {
    pub fn of_run(number: usize) -> Self {
        Self { number, ..Self::default() }
    }

    /// Adds a section that only some kinds of run or trace can have.
    pub fn add(&mut self, title: &str, explanation: &str, contents: Markup) {
        if !contents.0.is_empty() {
            self.shown.push((title.into(), section(title, explanation, contents)));
        }
    }

    /// Adds a section, or else the reason why it has no contents.
    pub fn add_or(&mut self, title: &str, explanation: &str, contents: Markup, reason: &str) {
        if contents.0.is_empty() {
            self.absent.push([title.into(), reason.into()]);
        }
        self.add(title, explanation, contents);
    }

    /// The links, and then the sections.
    pub fn finish(mut self) -> [Markup; 2] {
        let mut absent = Table::new(&[("section", Kind::Name), ("why", Kind::Words)]);
        std::mem::take(&mut self.absent).into_iter().for_each(|cells| absent.row(cells));
        self.add("Not on this page", "", table("", &absent));
        let anchor = |index: usize| format!("section-{}-{index}", self.number);
        let all = || self.shown.iter().enumerate();
        [
            html! { nav { @for (index, (title, _)) in all() { a href={ "#" (anchor(index)) } { (title) } } } },
            html! { @for (index, (_, section)) in all() { div id=(anchor(index)) { (section) } } },
        ]
    }
}
