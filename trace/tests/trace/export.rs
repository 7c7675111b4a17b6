//! Timelines and CSV files, against the format's rules and read back.

use std::collections::BTreeMap;
use std::path::Path;

use kernmark_trace::{Export, Format};
use serde_json::Value;

use crate::memory::{alone, peak_of};
use crate::*;

/// The trace as a timeline and as CSV.
pub fn exported(trace: &Trace) -> [Vec<u8>; 2] {
    let (mut timeline, mut table) = (Vec::new(), Vec::new());
    trace.write_perfetto(&mut timeline).unwrap();
    trace.write_csv(&mut table).unwrap();
    [timeline, table]
}

/// Checks that the export which keeps its spans on disk writes what the one in memory does.
#[track_caller]
pub fn assert_exports_agree(path: &Path, filter: &Filter) {
    let mut trace = Trace::read([path]).unwrap();
    let outcome = trace.retain(filter);
    let mut export = match Export::read([path], filter) {
        Ok(export) => export,
        Err(error) => return assert_eq!(error.to_string(), outcome.unwrap_err().to_string()),
    };
    outcome.unwrap();
    assert_eq!((export.format, export.count), (trace.format, trace.spans.len() as u64));
    assert_eq!(export.warnings, trace.warnings);
    let (mut timeline, mut table) = (Vec::new(), Vec::new());
    export.write_perfetto(&mut timeline).unwrap();
    export.write_csv(&mut table).unwrap();
    assert!([timeline, table] == exported(&trace), "{} with {filter:?}", trace.format);
}

/// Checks what the Trace Event Format asks of a file, and gives the slices that each arrow joins.
pub fn arrows_of_valid_timeline(timeline: &[u8]) -> Vec<[String; 2]> {
    let document: Value = serde_json::from_slice(timeline).unwrap();
    let events = document["traceEvents"].as_array().unwrap();
    let of_phase = |phase| events.iter().filter(move |event| event["ph"] == phase);
    let ns = |time: &Value| (time.as_f64().unwrap() * 1e3).round() as u64;
    let thread = |event: &Value| (event["pid"].as_u64().unwrap(), event["tid"].as_u64().unwrap());
    assert_eq!(
        ["M", "X", "s", "f"].map(|phase| of_phase(phase).count()).iter().sum::<usize>(),
        events.len()
    );

    let named = of_phase("M").filter(|event| event["name"] == "thread_name");
    let mut threads: BTreeMap<_, Vec<_>> = named.map(|event| (thread(event), vec![])).collect();
    for slice in of_phase("X") {
        let (start, name) = (ns(&slice["ts"]), slice["name"].as_str().unwrap());
        threads.get_mut(&thread(slice)).unwrap().push((start, start + ns(&slice["dur"]), name));
    }
    for slices in threads.values() {
        assert!(slices.is_sorted_by_key(|slice| slice.0));
        let mut open: Vec<u64> = Vec::new();
        for &(start, end, name) in slices {
            open.retain(|open| *open > start);
            assert!(open.iter().all(|open| end <= *open), "{name} overlaps without nesting");
            open.push(end);
        }
    }
    let slice_under = |event: &Value| {
        let (slices, at) = (&threads[&thread(event)], ns(&event["ts"]));
        let (_, end, name) = slices[slices.partition_point(|slice| slice.0 <= at) - 1];
        assert!(at <= end);
        name.to_owned()
    };
    let mut ends: BTreeMap<_, _> =
        of_phase("f").map(|end| (end["id"].as_u64().unwrap(), end)).collect();
    let arrows = of_phase("s").map(|start| {
        let end = ends.remove(&start["id"].as_u64().unwrap()).unwrap();
        assert_eq!(end["bp"], "e");
        // A viewer joins the two ends by these as well as by id.
        for key in ["cat", "name"] {
            assert_eq!(end[key].as_str().unwrap(), start[key]);
        }
        [slice_under(start), slice_under(end)]
    });
    let arrows = arrows.collect();
    assert!(ends.is_empty());
    arrows
}

#[test]
fn every_format_exports_validly_and_reads_back_whole() {
    for (file, links) in every_format() {
        let trace = read(file);
        let [timeline, table] = exported(&trace);
        assert_eq!(arrows_of_valid_timeline(&timeline).len(), links, "{}", trace.format);
        assert_eq!(read(&timeline).warnings, trace.warnings);
        assert_eq!(read(timeline).spans, trace.spans);
        assert_eq!(read(table).spans, trace.spans);
    }
}

#[test]
fn an_export_from_disk_is_that_from_memory_under_every_filter() {
    let mut filters: [Filter; 5] = Default::default();
    filters[1].kinds = vec![SpanKind::Dispatch, SpanKind::Allocation];
    filters[2].names = vec!["launch".into(), "GEMM".into()];
    filters[3].names = vec!["nothing".into()];
    (filters[4].from_ns, filters[4].to_ns) = (Some(1), Some(30_000));
    for (file, _) in every_format() {
        let files = Files::new(&[("trace", &file)]);
        for filter in &filters {
            assert_exports_agree(&files.path("trace"), filter);
        }
    }
}

#[test]
fn an_export_holds_only_a_part_of_a_large_trace() {
    alone(|| {
        let name = "k".repeat(2000);
        let mut table = String::from("Kernel_Name,Start_Timestamp,End_Timestamp\n");
        for start in (1..=50_000).rev() {
            table += &format!("{name},{start},{}\n", start + 1);
        }
        let files = Files::new(&[("trace", table.as_bytes())]);
        let ((), peak) = peak_of(|| {
            let mut export = Export::read([files.path("trace")], &Filter::default()).unwrap();
            export.write_csv(&mut std::fs::File::create(files.path("csv")).unwrap()).unwrap();
        });
        assert!(peak < table.len() * 3 / 4, "{peak} bytes for {}", table.len());
        let spans = Trace::read([files.path("csv")]).unwrap().spans;
        assert!(spans == Trace::read([files.path("trace")]).unwrap().spans);
        assert_eq!(spans.len(), 50_000);
    });
}

#[test]
fn spans_that_a_caller_has_shuffled_still_make_a_valid_timeline() {
    let mut trace = read(KINETO);
    trace.spans.reverse();
    assert_eq!(arrows_of_valid_timeline(&exported(&trace)[0]).len(), 3);
}

#[test]
fn arrows_lead_from_each_call_to_its_own_work() {
    let arrows = arrows_of_valid_timeline(&exported(&read(KINETO))[0]);
    let expected = [
        ["hipMemcpyAsync", "Memcpy HtoD (Host -> Device)"],
        ["hipLaunchKernel", "relu<float>"],
        ["hipExtModuleLaunchKernel", "gemm"],
    ];
    assert_eq!(arrows, expected);
}

#[test]
fn slices_that_start_together_keep_their_own_arrows() {
    let trace = read(chrome([
        event("cuda_runtime", "cudaLaunchKernel", 1, 3, 1),
        event("cuda_runtime", "cudaGetDevice", 1, 0, 9),
        event("cuda_driver", "cuLaunchKernel", 5, 1, 2),
        event("kernel", "a", 8, 0, 1),
        event("kernel", "b", 8, 0, 2),
    ]));
    let arrows = arrows_of_valid_timeline(&exported(&trace)[0]);
    assert_eq!(arrows, [["cudaLaunchKernel", "a"], ["cuLaunchKernel", "b"]]);
}

#[test]
fn overlapping_kernels_get_lanes_of_their_own() {
    let trace =
        read(chrome([(0, 10), (5, 10), (12, 9)].map(|(at, us)| event("kernel", "k", at, us, 0))));
    let [timeline, _] = exported(&trace);
    arrows_of_valid_timeline(&timeline);
    assert_eq!(String::from_utf8(timeline).unwrap().matches("thread_name").count(), 2);
}

#[test]
fn names_stay_text_in_a_spreadsheet() {
    let names = ["=1+1", "+a", "-b", "@c", " =d", "'e"];
    let trace = read(chrome(names.map(|name| event("kernel", name, 0, 1, 0))));
    let [_, table] = exported(&trace);
    let text = String::from_utf8(table).unwrap();
    assert!(names.iter().all(|name| text.contains(&format!("dispatch,'{name},"))), "{text}");
    assert_eq!(read(text).spans, trace.spans);
}

#[test]
fn no_text_of_an_export_acts_on_a_terminal_and_all_of_it_reads_back() {
    let controls = ["\x1b[2J", "\u{9b}2J", "a\x7f", "\u{202e}é", "=\r\n\t\0", "\"\\\x07"];
    let look_alikes = [r#""\u001b""#, r#"'"\u001b""#, r"\u{1b}", "größe"];
    for text in controls.into_iter().chain(look_alikes) {
        let mut span = Span::new(text, SpanKind::Dispatch, 5);
        span.track = text.into();
        span.attributes.nodes = vec![text.into()];
        span.attributes.arguments = Some(text.into());
        let mut trace = Trace::from_profiles([(text.into(), vec![span])]);
        trace.warnings.push(Warning::new("skipped-file", text));
        for export in exported(&trace) {
            let shown = String::from_utf8(export).unwrap();
            for line in shown.split('\n') {
                assert_eq!(kernmark_core::text::printable(line), line);
            }
            assert_eq!(read(shown).spans, trace.spans);
        }
    }
}

#[test]
fn control_characters_that_stand_raw_in_a_table_are_read_too() {
    let table = "kind,name,start_ns,duration_ns,schema\ndispatch,\"'\t\x1b[2J\nk\",1,2,1\n";
    assert_eq!(read(table).spans[0].name, "\t\x1b[2J\nk");
}

#[test]
fn the_profiles_of_two_targets_stay_apart() {
    let profile = |ns| {
        let mut span = Span::new("step", SpanKind::Dispatch, ns);
        (span.start_ns, span.iteration) = (Some(1000), Some(0));
        vec![span]
    };
    let trace = Trace::from_profiles([("a".into(), profile(5)), ("b".into(), profile(7))]);
    let summary = summarise(&exported(&trace)[0]);
    let groups: Vec<_> =
        summary.groups.iter().map(|g| (g.target.as_deref().unwrap(), g.total_ns)).collect();
    assert_eq!((groups, summary.devices.len()), (vec![("a", 5), ("b", 7)], 2));
}

#[test]
fn a_folders_export_is_read_only_where_no_profilers_file_lies_below_it() {
    let [timeline, _] = exported(&read(KERNELS));
    let files =
        Files::new(&[("t.json", &timeline), ("host/1_kernel_trace.csv", KERNELS.as_bytes())]);
    let format = || Trace::read([files.path("")]).unwrap().format;
    assert_eq!(format(), Format::Rocprofv3Csv);
    std::fs::remove_file(files.path("host/1_kernel_trace.csv")).unwrap();
    assert_eq!(format(), Format::Kernmark);
}
