//! Whatever the damage, a file is refused or read, and every reading of it agrees.

use kernmark_trace::Diff;
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus;

use crate::export::exported;
use crate::*;

const SPLINTERS: [&str; 16] = [
    "\"",
    "\\",
    "{",
    "}",
    "[",
    "]",
    ",",
    "\n",
    "-",
    "é",
    "\0",
    "(",
    "=====",
    "1e400",
    "18446744073709551615",
    "18446744073709551",
];

fn damage(file: &mut Vec<u8>, random: &mut Xoshiro256PlusPlus) {
    let start = random.random_range(0..=file.len());
    let end = file.len().min(start + random.random_range(0..24));
    let patch = match random.random_range(0..8) {
        0 => return file.truncate(start),
        1 => Vec::new(),
        2 => file[start..end].repeat(2),
        3 | 4 => {
            return file.iter_mut().skip(start).take(2).for_each(|byte| *byte = random.random());
        }
        _ => SPLINTERS[random.random_range(0..SPLINTERS.len())].into(),
    };
    file.splice(start..end, patch);
}

#[test]
fn no_damaged_file_panics_and_streaming_agrees_with_reading() {
    let mut random = Xoshiro256PlusPlus::seed_from_u64(6);
    let mut files: Vec<_> = every_format().into_iter().map(|(file, _)| file).collect();
    files.extend(exported(&read(ATP)));
    files.push(gzip(KINETO));
    for original in files {
        let (clean, mut accepted) = (summarise(&original), 0);
        for _ in 0..250 {
            let mut file = original.clone();
            (0..random.random_range(1..4)).for_each(|_| damage(&mut file, &mut random));
            // A summary reads fewer fields, so it goes on past damage that stops a full reading.
            let summary = try_summarise(&file, &Filter::default());
            let Ok(trace) = try_read(&file) else { continue };
            let summary = summary.unwrap();
            let counted: u64 = summary.groups.iter().map(|group| group.count).sum();
            assert_eq!(counted, trace.spans.len() as u64);
            let changes = Diff::between(&clean, &summary).changes;
            let after = changes.iter().filter_map(|change| change.after.as_ref());
            assert_eq!(after.map(|side| side.count).sum::<u64>(), counted);
            let [timeline, _] = exported(&trace);
            let timeline: serde_json::Value = serde_json::from_slice(&timeline).unwrap();
            let events = timeline["traceEvents"].as_array().unwrap();
            assert_eq!(events.iter().filter(|event| event["ph"] == "X").count() as u64, counted);
            accepted += 1;
        }
        assert!(accepted > 0, "the damage was too heavy to reach past {}'s reader", clean.format);
    }
}
