//! Files that real profilers wrote, in the folder that `KERNMARK_TRACES` names.

use std::collections::{BTreeMap, BTreeSet};

use kernmark_trace::SpanKind::{Api, Dispatch, Fill, Transfer};
use serde_json::Value;

use crate::export::{arrows_of_valid_timeline, assert_exports_agree, exported};
use crate::*;

fn folder() -> Option<PathBuf> {
    let folder = std::env::var_os("KERNMARK_TRACES").filter(|folder| !folder.is_empty());
    if folder.is_none() {
        assert!(std::env::var("CI").as_deref() != Ok("true"), "CI must set KERNMARK_TRACES");
        // Written past the test runner, which would hide it.
        let note = b"SKIP: KERNMARK_TRACES names no folder of real traces\n";
        std::io::stderr().write_all(note).unwrap();
    }
    folder.map(PathBuf::from)
}

fn expected(folder: &std::path::Path) -> BTreeMap<String, BTreeMap<SpanKind, Value>> {
    let expected: BTreeMap<_, _> =
        serde_json::from_slice(&std::fs::read(folder.join("expected.json")).unwrap()).unwrap();
    assert!(!expected.is_empty());
    expected
}

#[test]
fn real_traces_give_the_expected_counts_and_totals() {
    let Some(folder) = folder() else { return };
    for (path, kinds) in expected(&folder) {
        let summary = Summary::read([folder.join(&path)], &Filter::default()).unwrap();
        let in_memory = Trace::read([folder.join(&path)]).unwrap().summary(&Filter::default());
        assert!(in_memory.unwrap() == summary, "{path}");
        for (kind, figures) in kinds {
            let [count, total_ns] = ["count", "total_ns"].map(|key| figures[key].as_u64().unwrap());
            assert_eq!(totals(&summary, kind), (count, total_ns), "{kind} in {path}");
        }
    }
}

/// Traces in which every kernel, copy and fill has its call.
const ARROWS: [(&str, usize); 3] = [
    ("kineto/alexnet", 79 + 16 + 3),
    ("kineto/minitoy-mi250", 14 + 2),
    ("nsys-sqlite/balinski", 68 + 19 + 2),
];

fn work_with_a_call(spans: &[Span]) -> usize {
    let ids = |kinds: &'static [SpanKind]| {
        let spans = spans.iter().filter(move |span| kinds.contains(&span.kind));
        spans.filter_map(|span| span.attributes.correlation)
    };
    let calls: BTreeSet<_> = ids(&[Api]).collect();
    ids(&[Dispatch, Transfer, Fill]).filter(|id| calls.contains(id)).count()
}

#[test]
fn real_traces_export_validly_and_read_back_whole() {
    let Some(folder) = folder() else { return };
    for path in expected(&folder).into_keys() {
        assert_exports_agree(&folder.join(&path), &Filter::default());
        let mut trace = Trace::read([folder.join(&path)]).unwrap();
        trace.spans.truncate(2000);
        let [timeline, table] = exported(&trace);
        let arrows = arrows_of_valid_timeline(&timeline);
        assert_eq!(arrows.len(), work_with_a_call(&trace.spans), "the arrows of {path}");
        if let Some((_, count)) = ARROWS.iter().find(|(known, _)| path.starts_with(known)) {
            assert_eq!(arrows.len(), *count, "the arrows of {path}");
        }
        assert!(read(timeline).spans == trace.spans, "the timeline of {path}");
        assert!(read(table).spans == trace.spans, "the table of {path}");
    }
}

#[test]
fn real_traces_are_called_partial_only_when_they_are() {
    let Some(folder) = folder() else { return };
    let summary = |path| Summary::read([folder.join(path)], &Filter::default()).unwrap();
    for whole in [
        "rocprofv3-csv/pawsey-hsa",
        "rocprof-v1/pawsey-hsa",
        "kineto/alexnet",
        "kineto/minitoy-mi250",
    ] {
        assert_eq!(summary(whole).warnings, [], "{whole}");
    }
    assert_eq!(codes(&summary("rocprofv3-csv/llama-decode").warnings), ["device-data-partial"]);
    assert_eq!(codes(&summary("rocprof-v1/laplacian").warnings), ["skipped-file"]);

    let nsys = summary("nsys-sqlite/balinski");
    let all = [Api, Transfer, Fill, Dispatch].map(|kind| totals(&nsys, kind));
    assert_eq!(all, [(122, 143_785_539), (19, 18_881), (2, 928), (68, 158_532)]);
    assert_eq!((nsys.launches.calls, nsys.launches.missing), (68, 0));
}
