//! A journal that was cut off or damaged.

use std::path::Path;

use kernmark_core::{LogAdapter, Result};
use kernmark_results::merge::Finished;
use kernmark_results::{Part, Sweep, TargetResult};
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use super::{Journal, path_beside};

const CASES: usize = 3;

fn open(results: &Path, resume: bool) -> Result<Journal> {
    Journal::beside(results, resume, Sweep::default(), Part::default(), &LogAdapter)
}

/// The text of a journal of some cases.
fn written(results: &Path) -> Vec<u8> {
    let mut journal = open(results, false).unwrap();
    for index in 0..CASES {
        let mut row = TargetResult::default();
        row.id = format!("row {index}");
        journal.add_screened(&row).unwrap();
        let case = format!("case {index}");
        journal.add(Finished { index, case, rows: vec![row], ..Finished::default() }).unwrap();
    }
    std::fs::read(path_beside(results)).unwrap()
}

fn resumed(results: &Path, text: &[u8]) -> Result<Journal> {
    std::fs::write(path_beside(results), text).unwrap();
    open(results, true)
}

#[test]
fn wherever_it_is_cut_every_whole_case_is_kept_and_no_other() {
    let folder = tempfile::tempdir().unwrap();
    let results = folder.path().join("r.json");
    let text = written(&results);
    let line_ends = (0..text.len()).filter(|at| text[*at] == b'\n');
    for length in (0..text.len()).step_by(97).chain(line_ends.flat_map(|at| [at - 1, at, at + 1])) {
        let lines = text.split(|byte| *byte == b'\n');
        let cut_lines = text[..length].split(|byte| *byte == b'\n');
        let whole: Vec<_> = lines.zip(cut_lines).filter(|(line, cut)| line == cut).collect();
        let Ok(journal) = resumed(&results, &text[..length]) else {
            assert!(whole.is_empty(), "{length}");
            continue;
        };
        let kept = (0..CASES).filter(|index| journal.has(&format!("case {index}"))).count();
        let cases = whole.iter().filter(|(line, _)| line.starts_with(b"{\"Case\""));
        assert_eq!(kept, cases.count(), "{length}");
    }
}

#[test]
fn a_damaged_case_costs_only_itself_and_no_case_is_taken_without_its_start() {
    let folder = tempfile::tempdir().unwrap();
    let results = folder.path().join("r.json");
    let text = String::from_utf8(written(&results)).unwrap();
    for (from, to, expected) in [
        ("\"case 0\"", "\0", [false, true, true]),
        ("\"place\":1", "\"place\":7", [true, false, true]),
        ("\"Start\"", "\"Stars\"", [false; CASES]),
    ] {
        let journal = resumed(&results, text.replacen(from, to, 1).as_bytes()).unwrap();
        assert_eq!([0, 1, 2].map(|index| journal.has(&format!("case {index}"))), expected);
    }
}

#[test]
fn damage_never_makes_more_rows_than_it_has_lines() {
    let folder = tempfile::tempdir().unwrap();
    let results = folder.path().join("r.json");
    let text = written(&results);
    let deep = "[".repeat(5000);
    let pieces = ["\n", "\0", "\"", "}", "-1", "18446744073709551615", "1e999", "null", &deep];
    let mut random = Xoshiro256PlusPlus::seed_from_u64(1);
    let mut accepted = 0;
    for _ in 0..200 {
        let at = random.random_range(0..text.len());
        let end = text.len().min(at + random.random_range(0..4));
        let piece = pieces.choose(&mut random).unwrap().as_bytes();
        if let Ok(journal) = resumed(&results, &[&text[..at], piece, &text[end..]].concat()) {
            assert!(journal.close(None).results.len() <= 2 * CASES);
            accepted += 1;
        }
    }
    assert!((100..200).contains(&accepted), "{accepted}");
}
