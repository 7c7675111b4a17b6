//! Each kind of warning once, with those that it concerns and its remedy.

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use kernmark_core::Warning;
use kernmark_core::codes::{ALL, Description};

use crate::names::some_of;
use crate::screen::Screen;

fn description(warning: &Warning) -> Option<&'static Description> {
    ALL.iter().find(|known| known.name == warning.code)
}

/// A message gives its own remedy after a semicolon. One without gets that of its code.
pub fn with_remedy(warning: &Warning) -> String {
    match description(warning).filter(|_| !warning.message.contains("; ")) {
        Some(known) if !known.remedy.starts_with("See the message") => {
            format!("{}. Remedy: {}", warning.message, lower_case(known.remedy))
        }
        _ => warning.message.clone(),
    }
}

/// A sentence's beginning, as the middle of another.
fn lower_case(sentence: &str) -> String {
    let mut characters = sentence.chars();
    let first = characters.next().map(|first| first.to_ascii_lowercase());
    first.into_iter().chain(characters).collect()
}

/// `about` has the name of what each warning concerns. Names are left out where `all` have it.
pub fn write<'a>(
    screen: &mut Screen<'_>,
    about: impl Iterator<Item = (String, &'a Warning)>,
    all: usize,
) -> fmt::Result {
    let mut kinds: IndexMap<&str, Vec<(String, &Warning)>> = IndexMap::new();
    for (name, warning) in about {
        let kind = if screen.is_wide() { &warning.message } else { &warning.code };
        kinds.entry(kind).or_default().push((name, warning));
    }
    kinds.values().try_for_each(|alike| write_kind(screen, alike, all))
}

fn write_kind(screen: &mut Screen<'_>, alike: &[(String, &Warning)], all: usize) -> fmt::Result {
    let names = Vec::from_iter(alike.iter().map(|own| own.0.clone()).collect::<IndexSet<_>>());
    let messages: IndexSet<_> = alike.iter().map(|own| &own.1.message).collect();
    let is_one_message = messages.len() == 1;
    let label = match names.len() == all && (all == 1 || is_one_message) {
        true => "warning".into(),
        false => format!("warning, {}", some_of(&names)),
    };
    let mut text = with_remedy(alike[0].1);
    if !is_one_message {
        // The figures of one message must not be read as those of the others.
        let whose = if names.len() > 1 { "for the first, " } else { "" };
        text = format!("{whose}{text}. --wide shows {} more like it", messages.len() - 1);
    }
    screen.note(&label, &text)
}
