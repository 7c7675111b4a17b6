//! The trace crate as its users call it.

// The helpers below are test code too, though clippy knows only `#[test]` functions as such.
#![allow(clippy::unwrap_used, clippy::panic)]

mod bad_input;
mod damage;
mod databases;
mod diff;
mod export;
mod formats;
mod memory;
mod properties;
mod real_files;
mod steps;
mod summary;

use std::io::Write;
use std::path::PathBuf;

use kernmark_core::{Result, Warning};
use kernmark_trace::{Filter, Span, SpanKind, Summary, Trace};
use tempfile::TempDir;

// These files are composed from the profilers' sources. No profiler wrote them.
const ATP: &str = include_str!("fixtures/hsa.atp");
const KINETO: &str = include_str!("fixtures/kineto.json");
const ORT: &str = include_str!("fixtures/onnxruntime.json");
const KERNELS: &str = include_str!("fixtures/kernel_trace.csv");
const ROCPROF_V1: &str = include_str!("fixtures/rocprof_v1.json");
const PROFILE: &str = include_str!("fixtures/trtexec_profile.json");
const NSYS: &str = include_str!("fixtures/nsys.sql");
const ROCPD: &str = include_str!("fixtures/rocpd.sql");
const CALLS: &str =
    "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp
HIP_RUNTIME_API,hipMalloc,7,8,4,100,180
HIP_RUNTIME_API,hipLaunchKernel,7,8,1,200,230
";
const COPIES: &str = "Direction,Source_Agent_Id,Destination_Agent_Id,Start_Timestamp,End_Timestamp
MEMORY_COPY_HOST_TO_DEVICE,Agent 0,Agent 2,300,420
MEMORY_COPY_DEVICE_TO_HOST,Agent 2,Agent 0,900,990
";
const ALLOCATIONS: &str = "Operation,Agent_Id,Allocation_Size,Address,Start_Timestamp,End_Timestamp
MEMORY_ALLOCATION_ALLOCATE,Agent 2,96,0x00AB,110,170
MEMORY_ALLOCATION_FREE,,0,0x00AB,995,999
";
const AGENTS: &str = "Node_Id,Logical_Node_Id,Name\n0,0,Host\n5,2,gfx90a\n";
const ROCPROF_V1_CSV: &str = "KernelName,gpu-id,queue-id,grd,wgr,obj,DispatchNs,BeginNs,EndNs
\"step(int, int) [clone .kd]\",1,4,6000,64,0xa0,5000,5600,8300
";
const TIMES: &str = r#"[{"startH2dMs": 1, "startComputeMs": 2, "endD2hMs": 6, "h2dMs": 1, "computeMs": 3, "latencyMs": 5}]"#;
const LAYERS: &str = r#"{"Layers": [{"Name": "fused", "LayerType": "kgen", "Metadata": "[ONNX Layer: a]"}, "b + c"]}"#;

/// A folder of files that goes when the test ends.
struct Files(TempDir);

impl Files {
    fn new(files: &[(&str, &[u8])]) -> Self {
        let folder = Self(tempfile::tempdir().unwrap());
        for (name, bytes) in files {
            std::fs::create_dir_all(folder.path(name).parent().unwrap()).unwrap();
            std::fs::write(folder.path(name), bytes).unwrap();
        }
        folder
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }
}

/// A fixture with one text replaced. A test that the change makes no difference would pass for
/// nothing if the fixture lacked the text.
#[track_caller]
fn edited(fixture: &str, from: &str, to: &str) -> String {
    assert!(fixture.contains(from), "the fixture has no {from}");
    fixture.replace(from, to)
}

fn try_read(bytes: impl AsRef<[u8]>) -> Result<Trace> {
    Trace::read([Files::new(&[("trace", bytes.as_ref())]).path("trace")])
}

fn read(bytes: impl AsRef<[u8]>) -> Trace {
    try_read(bytes).unwrap()
}

fn refusal(bytes: impl AsRef<[u8]>) -> String {
    try_read(bytes).unwrap_err().to_string()
}

fn try_summarise(bytes: impl AsRef<[u8]>, filter: &Filter) -> Result<Summary> {
    Summary::read([Files::new(&[("trace", bytes.as_ref())]).path("trace")], filter)
}

fn summarise(bytes: impl AsRef<[u8]>) -> Summary {
    try_summarise(bytes, &Filter::default()).unwrap()
}

/// The count and total time of one kind.
fn totals(summary: &Summary, kind: SpanKind) -> (u64, u64) {
    let groups = summary.groups.iter().filter(|group| group.kind == kind);
    groups.fold((0, 0), |(count, ns), group| (count + group.count, ns + group.total_ns))
}

fn find<'a>(trace: &'a Trace, kind: SpanKind, name: &str) -> &'a Span {
    trace.spans.iter().find(|span| span.kind == kind && span.name.contains(name)).unwrap()
}

fn codes(warnings: &[Warning]) -> Vec<&str> {
    warnings.iter().map(|warning| warning.code.as_str()).collect()
}

fn gzip(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = flate2::write::GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(bytes.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// The bytes of the database that a script makes.
fn database(script: &str) -> Vec<u8> {
    let files = Files::new(&[]);
    let connection = rusqlite::Connection::open(files.path("db")).unwrap();
    connection
        .execute_batch(&format!("PRAGMA page_size = 512; PRAGMA synchronous = OFF; {script}"))
        .unwrap();
    connection.close().unwrap();
    std::fs::read(files.path("db")).unwrap()
}

/// One file of each profiler's reader, with the number of spans in it that lead to a call.
fn every_format() -> Vec<(Vec<u8>, usize)> {
    let unlinked =
        [ORT, KERNELS, CALLS, COPIES, ALLOCATIONS, AGENTS, ROCPROF_V1_CSV, PROFILE, TIMES, LAYERS];
    let texts =
        unlinked.map(|text| (text, 0)).into_iter().chain([(ATP, 2), (KINETO, 3), (ROCPROF_V1, 1)]);
    let databases = [NSYS, ROCPD].map(|script| (database(script), 1));
    texts.map(|(text, links)| (text.into(), links)).chain(databases).collect()
}

/// A Chrome trace of these events.
fn chrome(events: impl IntoIterator<Item = String>) -> String {
    format!("{{\"traceEvents\": [\n{}\n]}}", events.into_iter().collect::<Vec<_>>().join(",\n"))
}

fn event(category: &str, name: &str, start_us: u64, duration_us: u64, id: u64) -> String {
    format!(
        r#"{{"ph": "X", "cat": "{category}", "name": "{name}", "pid": 1, "tid": 1, "ts": {start_us}, "dur": {duration_us}, "args": {{"device": 0, "correlation": {id}}}}}"#
    )
}
