//! Shortens names so that they stay distinct.

use std::collections::{BTreeSet, HashMap};

/// The characters that are kept of a name's beginning, and of its end.
pub type Ends = [usize; 2];

/// Of the word in which two names part, at most this many characters are kept on either side.
const MOST_OF_A_WORD: usize = 16;

/// The names without their middles. Those that would then read alike keep the words in which they part.
pub fn shorten_apart(names: &[String], ends: Ends) -> Vec<String> {
    let mut alike: HashMap<String, BTreeSet<&str>> = HashMap::new();
    for name in names {
        alike.entry(abridged(name, ends, &[])).or_default().insert(name);
    }
    let mut short = HashMap::new();
    for group in alike.into_values() {
        let sorted = Vec::from_iter(group);
        for (name, forks) in sorted.iter().zip(forks(&sorted)) {
            short.insert(*name, abridged(name, ends, &forks));
        }
    }
    let mut users: HashMap<&String, usize> = HashMap::new();
    short.values().for_each(|text| *users.entry(text).or_default() += 1);
    // Names that differ only in how often a part repeats may still read alike.
    let distinct = |name: &String| {
        let text = &short[&**name];
        if users[text] == 1 { text.clone() } else { name.clone() }
    };
    names.iter().map(distinct).collect()
}

/// For each name, the indices of the characters at which it first differs from some other.
fn forks(sorted: &[&str]) -> Vec<Vec<usize>> {
    let shared =
        |two: &[&str]| two[0].chars().zip(two[1].chars()).take_while(|(a, b)| a == b).count();
    let mut shared: Vec<_> = sorted.windows(2).map(shared).collect();
    let mut all = forks_from_earlier(&shared);
    shared.reverse();
    for (own, from_later) in all.iter_mut().zip(forks_from_earlier(&shared).into_iter().rev()) {
        own.extend(from_later);
    }
    all
}

/// Two sorted names share as many characters as the least of the neighbours between them do.
fn forks_from_earlier(shared_by_neighbours: &[usize]) -> Vec<Vec<usize>> {
    let (mut all, mut forks) = (vec![Vec::new()], Vec::new());
    for &shared in shared_by_neighbours {
        forks.retain(|fork| *fork < shared);
        forks.push(shared);
        all.push(forks.clone());
    }
    all
}

/// A name's ends and the words at its forks, with `…` for what lies between them.
fn abridged(name: &str, [head, tail]: Ends, forks: &[usize]) -> String {
    let characters: Vec<_> = name.chars().collect();
    let length = characters.len();
    let mut kept = vec![0..head.min(length), length.saturating_sub(tail)..length];
    for &fork in forks.iter().filter(|fork| **fork < length) {
        let is_in_word = |character: &&char| character.is_alphanumeric();
        let before = characters[..fork].iter().rev().take(MOST_OF_A_WORD).take_while(is_in_word);
        let after = characters[fork + 1..].iter().take(MOST_OF_A_WORD).take_while(is_in_word);
        kept.push(fork - before.count()..fork + 1 + after.count());
    }
    kept.sort_by_key(|part| part.start);
    let (mut text, mut done) = (String::new(), 0);
    for part in kept {
        // A gap of one character is no longer than its mark.
        if part.start > done + 1 {
            text.push('…');
            done = part.start;
        }
        text.extend(characters.get(done..part.end).unwrap_or_default());
        done = done.max(part.end);
    }
    text
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn names_keep_each_word_in_which_they_part() {
        let name = |tile, kind| format!("gemm<align_8, tile_{tile}, stages_4, {kind}, row_major>");
        let names =
            [name(64, "relu"), name(64, "gelu"), name(128, "relu"), name(64, "relu"), "k".into()];
        let short =
            ["gemm<…64…relu…or>", "gemm<…64…gelu…or>", "gemm<…128…or>", "gemm<…64…relu…or>", "k"];
        assert_eq!(shorten_apart(&names, [5, 3]), short);
        assert_eq!(shorten_apart(&names[..1], [5, 3]), ["gemm<…or>"]);
    }

    #[test]
    fn names_that_differ_only_in_length_stay_distinct() {
        let names: Vec<_> = (0..90).map(|count| "µ,".repeat(count)).collect();
        assert_eq!(BTreeSet::from_iter(shorten_apart(&names, [5, 3])).len(), names.len());
    }
}
