//! What holds of the JSON and CSV scanners for any input. The inputs are random, from fixed seeds.
//!
//! Nothing here is timed. Some inputs are long enough that work in the square of their length would
//! show as a test that seems to hang.

use rand::seq::{IndexedRandom, SliceRandom};
use rand::{RngExt, SeedableRng};
use rand_xoshiro::Xoshiro256PlusPlus as Random;
use serde_json::{Value, json};

use crate::export::exported;
use crate::memory::{alone, peak_of};
use crate::*;

/// What the scanners treat specially, and numbers at the edges of their types.
const TOKENS: [&str; 32] = [
    "\"",
    "\"\"",
    "\\",
    "\\u",
    "{",
    "}",
    "[",
    "]",
    ",",
    ";",
    ":",
    "\", \"",
    "\":",
    "\"}",
    "\n",
    "\r",
    "\t",
    " ",
    "\0",
    "é",
    "'",
    "k",
    "0",
    "7",
    "-",
    ".",
    "0x",
    "nan",
    "0e32767",
    "18446744073709551615",
    "\"args\": {",
    "{\"ph\": \"X\", \"cat\": \"kernel\", \"name\": \"",
];

fn tokens(random: &mut Random, most: usize) -> String {
    let count = random.random_range(0..=most);
    (0..count).map(|_| *TOKENS.choose(random).unwrap()).collect()
}

/// A kernel's name, start and duration.
type Kernel = (String, u64, u64);

/// In order of start.
fn kernels(random: &mut Random) -> Vec<Kernel> {
    let mut start_ns = random.random_range(1..1 << 49);
    let mut kernels = Vec::new();
    for _ in 0..random.random_range(1..12) {
        start_ns += random.random_range(1..1 << 30);
        let name = format!("{}k{}", tokens(random, 3), tokens(random, 3));
        kernels.push((name, start_ns, random.random_range(0..1 << 30)));
    }
    kernels
}

#[track_caller]
fn assert_reads_as(file: &str, kernels: &[Kernel]) {
    let shown = file.trim_start();
    let trace = try_read(file).unwrap_or_else(|error| panic!("{error}\n{shown}"));
    let spans = trace.spans.into_iter();
    let found: Vec<_> = spans.map(|s| (s.name, s.start_ns.unwrap(), s.duration_ns)).collect();
    assert_eq!((&found[..], trace.warnings), (kernels, vec![]), "{shown}");
}

fn any_value(random: &mut Random, depth: usize) -> Value {
    let length = random.random_range(0..4);
    match random.random_range(0..if depth == 0 { 4 } else { 6 }) {
        0 => json!(tokens(random, 5)),
        1 => json!(random.random::<i64>()),
        2 => json!(f64::from_bits(random.random())),
        3 => json!([Some(true), Some(false), None].choose(random)),
        4 => (0..length).map(|_| any_value(random, depth - 1)).collect(),
        _ => (0..length).map(|_| (tokens(random, 3), any_value(random, depth - 1))).collect(),
    }
}

/// An object with its members in any order, and any space between their parts.
fn object(random: &mut Random, mut members: Vec<(&str, String)>) -> String {
    members.push(("other", any_value(random, 3).to_string()));
    members.push(("pretty", format!("{:#}", any_value(random, 3))));
    members.shuffle(random);
    let mut space = || *["", "", " ", "\n\t", "\r\n  "].choose(random).unwrap();
    let mut written = Vec::new();
    for (key, value) in members {
        written.push(format!("{}\"{key}\"{}:{}{value}{}", space(), space(), space(), space()));
    }
    format!("{{{}}}", written.join(","))
}

#[test]
fn valid_json_gives_exactly_its_kernels_wherever_the_buffer_ends() {
    const FIRST_BUFFER: usize = 1 << 18;
    let micros = |ns: u64| format!("{}.{:03}", ns / 1000, ns % 1000);
    let random = &mut Random::seed_from_u64(1);
    for _ in 0..400 {
        let kernels = kernels(random);
        let mut events = Vec::new();
        for (name, start_ns, duration_ns) in &kernels {
            let members = vec![
                ("ph", json!("X").to_string()),
                ("cat", json!("kernel").to_string()),
                ("name", json!(name).to_string()),
                ("ts", micros(*start_ns)),
                ("dur", micros(*duration_ns)),
                ("args", object(random, vec![])),
            ];
            events.push(object(random, members));
        }
        let document = object(random, vec![("traceEvents", format!("[{}]", events.join(",")))]);
        serde_json::from_str::<Value>(&document).unwrap();
        let padding = " ".repeat(FIRST_BUFFER - random.random_range(0..document.len()));
        assert_reads_as(&(padding + &document), &kernels);
    }
}

#[test]
fn valid_csv_gives_exactly_its_kernels_in_every_dialect() {
    let random = &mut Random::seed_from_u64(2);
    for _ in 0..500 {
        let delimiter = *[",", ";", "\t", "|"].choose(random).unwrap();
        let line_end = *["\n", "\r\n", "\r"].choose(random).unwrap();
        let mut columns = [0, 1, 2, 3];
        columns.shuffle(random);

        let mut kernels = kernels(random);
        let header = ["Kernel_Name", "Start_Timestamp", "End_Timestamp", "Note"];
        let mut rows = vec![header.map(String::from)];
        for (name, start_ns, duration_ns) in &mut kernels {
            // A line break in a name is refused as a stray quote, and space around one is dropped.
            *name = name.replace(['\r', '\n'], "").trim().to_owned();
            let note = tokens(random, 4).replace('\n', line_end);
            let end_ns = *start_ns + *duration_ns;
            rows.push([name.clone(), start_ns.to_string(), end_ns.to_string(), note]);
        }
        let mut file = String::new();
        for row in rows {
            let cells = columns.map(|column| {
                let cell = &row[column];
                let needs_quotes = cell.contains(['"', '\r', '\n']) || cell.contains(delimiter);
                if needs_quotes || random.random_bool(0.3) {
                    format!("\"{}\"", cell.replace('"', "\"\""))
                } else {
                    cell.clone()
                }
            });
            file += &(cells.join(delimiter) + line_end);
        }
        assert_reads_as(&file, &kernels);
    }
}

/// A file for each reader that works through the two scanners.
fn scanned_files() -> Vec<Vec<u8>> {
    let json = [KINETO, ORT, ROCPROF_V1, PROFILE, TIMES, LAYERS];
    let csv = [KERNELS, CALLS, COPIES, ALLOCATIONS, AGENTS, ROCPROF_V1_CSV];
    let mut files: Vec<_> = json.into_iter().chain(csv).map(Vec::from).collect();
    files.extend(exported(&read(KINETO)));
    files
}

/// Reads the file both ways, checks what memory that took, and says whether it was accepted.
fn read_in_proportion(file: &[u8]) -> bool {
    const BUFFERS: usize = 4 << 20;
    // A cell or a member of one byte is held as a string or as two ranges, in a list that doubles.
    const PER_BYTE: usize = 100;
    const PER_SPAN: usize = 3 * size_of::<Span>();
    let allowed = BUFFERS + PER_BYTE * file.len();
    let shown = || file[..file.len().min(2000)].escape_ascii();
    let files = Files::new(&[("trace", file)]);

    let (summary, peak) = peak_of(|| Summary::read([files.path("trace")], &Filter::default()));
    assert!(peak < allowed, "a summary of {} bytes took {peak}: {}", file.len(), shown());
    let counted = summary.map(|all| all.groups.iter().map(|g| g.count as usize).sum::<usize>());

    let (trace, peak) = peak_of(|| Trace::read([files.path("trace")]));
    // Spans that come before a refusal are not counted. The shortest is a row of six bytes.
    let spans = trace.as_ref().map_or(file.len() / 6, |trace| trace.spans.len());
    assert!(peak < allowed + PER_SPAN * spans, "{} bytes took {peak}: {}", file.len(), shown());
    if trace.is_ok() {
        assert_eq!(counted.unwrap(), spans, "{}", shown());
    }
    trace.is_ok()
}

#[test]
fn any_tokens_in_any_place_are_read_or_refused() {
    alone(|| {
        let random = &mut Random::seed_from_u64(3);
        for original in scanned_files() {
            let mut accepted = 0;
            for _ in 0..100 {
                let mut file = original.clone();
                let at = random.random_range(0..=file.len());
                let end = if random.random_bool(0.3) { file.len() } else { at };
                file.splice(at..end, tokens(random, 12).bytes());
                accepted += usize::from(read_in_proportion(&file));
            }
            assert!((1..100).contains(&accepted), "{accepted} of {}", original.escape_ascii());
        }
    });
}

#[test]
fn any_piece_repeated_at_length_takes_memory_in_proportion() {
    const LENGTH: usize = 300_000;
    alone(|| {
        let random = &mut Random::seed_from_u64(4);
        let mut accepted = 0;
        for original in scanned_files() {
            for _ in 0..24 {
                let at = random.random_range(0..original.len());
                let piece = match random.random_range(0..3) {
                    0 => TOKENS.choose(random).unwrap().as_bytes().to_vec(),
                    1 => original[at..].iter().take(random.random_range(1..9)).copied().collect(),
                    _ => original[at..].iter().take(random.random_range(9..300)).copied().collect(),
                };
                let mut file = original.clone();
                file.splice(at..at, piece.repeat(LENGTH / piece.len()));
                accepted += usize::from(read_in_proportion(&file));
            }
        }
        assert!(accepted > 50, "only {accepted} files reached past the scanners");
    });
}

#[test]
fn a_long_device_name_is_refused_and_not_copied_to_every_kernel() {
    alone(|| {
        let kernels = chrome((0..1000).map(|at| event("kernel", "k", at, 1, 0)));
        let named = |length| {
            let device = json!({"id": 0, "name": "n".repeat(length)});
            kernels.replacen('{', &format!("{{\"deviceProperties\": [{device}], "), 1)
        };
        assert!(read_in_proportion(named(1024).as_bytes()));
        assert!(!read_in_proportion(named(200_000).as_bytes()));
        assert!(refusal(named(1025)).contains("the name of device 0 is longer than the limit"));
    });
}

#[test]
fn a_target_for_each_span_is_summarised() {
    let mut table = String::from("kind,name,start_ns,duration_ns,target,schema\n");
    for target in 0..150_000 {
        table += &format!("api,k,1,1,{target:06},1\n");
    }
    let groups = summarise(table).groups;
    assert_eq!((groups.len(), groups[7].target.as_deref()), (150_000, Some("000007")));
}

#[test]
fn zeros_with_the_largest_exponent_are_zero() {
    let layer = r#"{"name": "k", "averageMs": 0e32767},"#;
    let summary = summarise(format!("[{}]", layer.repeat(200_000)));
    assert_eq!(totals(&summary, SpanKind::Layer), (200_000, 0));
}
