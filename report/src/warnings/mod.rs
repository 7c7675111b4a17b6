//! Each kind of warning once, with those that it concerns and its remedy.

pub mod noise;

use std::fmt;

use indexmap::{IndexMap, IndexSet};
use kernmark_core::Warning;
use kernmark_core::codes::{ALL, Code, Description};

use crate::names::some_of;
use crate::screen::Screen;

/// Of one code that changes what the answer means, so many messages are shown whole.
const MOST_MESSAGES: usize = 4;

/// Such a warning names so many of those that it concerns. A sweep may have thousands.
const MOST_NAMED: usize = 40;

/// The warnings that leave the answer's meaning as it is. Any other may change it, a plugin's too.
const REMARKS: [Code; 14] = [
    Code::BadTimestamps,
    Code::BusyMachine,
    Code::FewSamples,
    Code::FrequencyScaling,
    Code::IncompleteProfile,
    Code::NoDivergence,
    Code::NoProfile,
    Code::Noisy,
    Code::NotProbed,
    Code::NotSteady,
    Code::ProfileGap,
    Code::SharedMachine,
    Code::TrialSkipped,
    Code::TwoModes,
];

pub fn changes_meaning(warning: &Warning) -> bool {
    !REMARKS.iter().any(|code| warning.is(*code))
}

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

/// A warning as it is shown.
pub struct Told {
    /// Those that it concerns. It is empty where that is all of them.
    pub about: String,
    pub text: String,
}

impl Told {
    pub fn write(&self, screen: &mut Screen<'_>) -> fmt::Result {
        match &*self.about {
            "" => screen.note("warning", &self.text),
            about => screen.note(&format!("warning, {about}"), &self.text),
        }
    }
}

/// Whether the messages of one code are merged.
#[derive(Clone, Copy)]
pub enum Detail {
    Every,
    /// `rest_in` is the place that has them all.
    Merged {
        rest_in: &'static str,
    },
}

impl Detail {
    pub fn of(screen: &Screen<'_>) -> Self {
        if screen.is_wide() { Self::Every } else { Self::Merged { rest_in: "--wide" } }
    }
}

/// The warnings, first those that change what the answer means. `names` gives the names of those that
/// one concerns, or none where they are all that there are.
pub fn digest<'a, T: Clone>(
    about: impl Iterator<Item = (T, &'a Warning)>,
    names: impl Fn(&[T]) -> Vec<String>,
    detail: Detail,
) -> Vec<Told> {
    let mut codes: IndexMap<&str, IndexMap<&str, (&Warning, Vec<T>)>> = IndexMap::new();
    for (subject, warning) in about {
        let messages = codes.entry(&warning.code).or_default();
        messages.entry(&warning.message).or_insert((warning, Vec::new())).1.push(subject);
    }
    let mut codes: Vec<_> =
        codes.into_values().map(|own| Vec::from_iter(own.into_values())).collect();
    codes.sort_by_key(|messages| !changes_meaning(messages[0].0));
    codes.iter().flat_map(|messages| of_one_code(messages, &names, detail)).collect()
}

fn of_one_code<T: Clone>(
    messages: &[(&Warning, Vec<T>)],
    names: impl Fn(&[T]) -> Vec<String>,
    detail: Detail,
) -> Vec<Told> {
    let is_weighty = changes_meaning(messages[0].0);
    let listed = |subjects: &[T]| match (names(subjects), detail) {
        (names, Detail::Every) => names.join(", "),
        (names, _) if !is_weighty => some_of(&names),
        (names, Detail::Merged { rest_in }) if names.len() > MOST_NAMED => {
            let (first, more) = (names[..MOST_NAMED].join(", "), names.len() - MOST_NAMED);
            format!("{first} and {more} more that {rest_in} names")
        }
        (names, _) => names.join(", "),
    };
    let told = |(warning, subjects): &(&Warning, Vec<T>)| Told {
        about: listed(subjects),
        text: with_remedy(warning),
    };
    let Detail::Merged { rest_in } = detail else { return messages.iter().map(told).collect() };

    let most = if is_weighty && messages.len() <= MOST_MESSAGES { messages.len() } else { 1 };
    let (shown, rest) = messages.split_at(most);
    let mut all: Vec<_> = shown.iter().map(told).collect();
    if !rest.is_empty() {
        // The figures of one message must not be read as those of the others.
        let others: Vec<_> = rest.iter().flat_map(|(_, subjects)| subjects.clone()).collect();
        all[0].text += &match &*listed(&others) {
            "" => format!(". {rest_in} shows {} more like it", rest.len()),
            others => format!(". Similar warnings concern {others}; {rest_in} shows them"),
        };
    }
    all
}

/// `about` has the name of what each warning concerns. Names are left out where `all` have it.
pub fn write<'a>(
    screen: &mut Screen<'_>,
    about: impl Iterator<Item = (String, &'a Warning)>,
    all: usize,
) -> fmt::Result {
    let names = |names: &[String]| {
        let distinct: IndexSet<_> = names.iter().cloned().collect();
        if distinct.len() == all { Vec::new() } else { Vec::from_iter(distinct) }
    };
    digest(about, names, Detail::of(screen)).iter().try_for_each(|told| told.write(screen))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_code_and_not_the_wording_decides_whether_a_remedy_is_added() {
        let shown = |code: Code, message: &str| with_remedy(&Warning::new(code, message));
        assert_eq!(shown(Code::SoftwareDevice, "a; b"), "a; b. Remedy: use a real card for times");
        assert_eq!(shown(Code::Noisy, "raise --time"), "raise --time");
    }
}
