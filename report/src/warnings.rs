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

/// The message, with its code's remedy where messages of that code have none.
pub fn with_remedy(warning: &Warning) -> String {
    match description(warning).filter(|known| known.is_remedy_added) {
        Some(known) => format!("{}. Remedy: {}", warning.message, lower_case(known.remedy)),
        None => warning.message.clone(),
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

#[cfg(test)]
mod tests {
    use kernmark_core::codes::Code;

    use super::*;

    #[test]
    fn the_code_and_not_the_wording_decides_whether_a_remedy_is_added() {
        let shown = |code: Code, message: &str| with_remedy(&Warning::new(code, message));
        assert_eq!(shown(Code::SoftwareDevice, "a; b"), "a; b. Remedy: use a real card for times");
        assert_eq!(shown(Code::Noisy, "raise --time"), "raise --time");
    }
}
