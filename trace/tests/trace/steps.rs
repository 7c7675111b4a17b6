//! Operators and ranges, steps, why a device idles, and ranks.

use kernmark_trace::{Diff, Group, Trend, Waiting};

use crate::*;

fn group<'a>(summary: &'a Summary, name: &str) -> &'a Group {
    summary.groups.iter().find(|group| group.name == name).unwrap()
}

/// Its count, and its total, own and device's time in µs.
fn figures(summary: &Summary, name: &str) -> [u64; 4] {
    let own = group(summary, name);
    [own.count, own.total_ns / 1000, own.self_ns.unwrap() / 1000, own.device_ns.unwrap() / 1000]
}

fn on_stream(stream: u64, event: String) -> String {
    event.replace("\"device\": 0", &format!("\"device\": 0, \"stream\": {stream}"))
}

/// Steps of 1,000 µs and a stall. Each has two layers, of which the second launches so many kernels of 100 µs.
fn training(steps: u64, launches: u64, stall_us: u64) -> Vec<String> {
    let mut events = Vec::new();
    for step in 0..steps {
        let length = 1000 + stall_us + 100 * (launches - 1) + step % 2;
        let (at, id) = (step * (length + 1), 100 * step + 1);
        events.extend([
            event("user_annotation", &format!("ProfilerStep#{step}"), at, length, 0),
            event("user_annotation", "first", at + 1, 50, 0),
            event("cpu_op", "aten::mm", at + 2, 40, 0),
            event("cuda_runtime", "cudaLaunchKernel", at + 5, 5, id),
            event("kernel", "gemm", at + 20, 400, id),
            event("user_annotation", "second", at + 500, 200 + stall_us, 0),
            event("cpu_op", "aten::item", at + 501, 10 + stall_us, 0),
        ]);
        for launch in 0..launches {
            let (from, id) = (at + 520 + stall_us, id + 1 + launch);
            events.push(event("cuda_runtime", "cudaLaunchKernel", from + launch, 1, id));
            events.push(event("kernel", "relu", from + 10 + 100 * launch, 100, id));
        }
    }
    events
}

#[test]
fn operators_have_their_own_time_and_the_kernels_that_they_launched() {
    let summary = summarise(chrome([
        event("kernel", "k", 200, 70, 1),
        event("cuda_runtime", "cudaLaunchKernel", 30, 5, 1),
        event("cpu_op", "aten::sum", 20, 30, 0),
        event("cpu_op", "aten::sum", 10, 50, 0),
        event("cpu_op", "aten::add", 70, 10, 0)
            .replace("\"device\"", "\"Input Dims\": [[4,8], [8], []], \"device\""),
        event("user_annotation", "loss", 0, 100, 0),
    ]));
    assert_eq!(figures(&summary, "loss"), [1, 100, 40, 70]);
    assert_eq!(figures(&summary, "aten::sum"), [1, 50, 45, 70]);
    assert_eq!(figures(&summary, "aten::add"), [1, 10, 10, 0]);
    assert_eq!(group(&summary, "aten::add").shapes[0].shapes, "[[4, 8], [8]]");
}

#[test]
fn each_vendors_ranges_are_charged_with_their_kernels() {
    let nvtx = "CREATE TABLE NVTX_EVENTS (start, end, eventType, text, textId, globalTid);
        INSERT INTO NVTX_EVENTS SELECT start, end + 1, 59, 'solve, op_id = 3', NULL, globalTid FROM CUPTI_ACTIVITY_KIND_RUNTIME;
        INSERT INTO NVTX_EVENTS VALUES (5, NULL, 34, 'a mark', NULL, 1), (5, NULL, 59, 'open', NULL, 1);";
    let nvidia = summarise(database(&format!("{NSYS}; {nvtx}")));
    assert!(group(&nvidia, "solve").device_ns > Some(0));
    assert_eq!(nvidia.groups.iter().filter(|own| own.kind == SpanKind::Range).count(), 1);
    assert!(nvidia.warnings.iter().any(|own| own.message.contains("`open` never ends")));

    let markers =
        CALLS.lines().next().unwrap().to_owned() + "\nMARKER_CORE_API,solve,7,8,9,190,260\n";
    let kernels = "Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\nk,1,300,420\n";
    let files = Files::new(&[
        ("1_hip_api_trace.csv", CALLS.as_bytes()),
        ("1_marker_api_trace.csv", markers.as_bytes()),
        ("1_kernel_trace.csv", kernels.as_bytes()),
    ]);
    let amd = Summary::read([files.path("")], &Filter::default()).unwrap();
    assert_eq!(
        (group(&amd, "solve").self_ns, group(&amd, "solve").device_ns),
        (Some(40), Some(120))
    );
}

#[test]
fn ranges_that_cross_are_named() {
    let summary = summarise(chrome([
        event("user_annotation", "a", 0, 50, 0),
        event("user_annotation", "b", 20, 80, 0),
    ]));
    assert!(summary.warnings[0].message.contains("`b` begins within `a`"));
}

#[test]
fn steps_come_from_the_profiler_or_from_any_name() {
    let mut events = training(6, 1, 0);
    events.push(event("user_annotation", "ProfilerStep#6", 6020, 2000, 0));
    events.push(event("user_annotation", "ProfilerStep#7", 8021, 10, 0));
    let summary = summarise(chrome(events));
    let step = summary.step.unwrap();
    assert_eq!((step.count, step.median_ns, step.stands_out), (7, 1_001_000.0, Some(6)));
    assert!(summary.steps[7].is_cut);

    let by = |name: &str| {
        let mut filter = Filter::default();
        filter.step = Some(name.into());
        try_summarise(chrome(training(6, 1, 0)), &filter)
    };
    for name in ["gemm", "second"] {
        let step = by(name).unwrap().step.unwrap();
        assert_eq!((step.count, step.parts.unwrap().kernels_ns), (5, 500_000.0), "{name}");
        assert!((step.mean_ns - 1_002_000.0).abs() < 3000.0);
    }
    let mut filter = Filter::default();
    filter.step = Some("gemm".into());
    let [six, three] =
        [6, 3].map(|steps| try_summarise(chrome(training(steps, 1, 0)), &filter).unwrap());
    assert_eq!(
        Diff::between(&six, &three).length_ratio,
        0.5,
        "each has one pass more than it has steps"
    );
    assert!(by("absent").unwrap_err().to_string().contains("`absent`"));
}

#[test]
fn idle_time_is_divided_among_its_causes() {
    let summary = summarise(chrome([
        event("cuda_runtime", "cudaLaunchKernel", 0, 1, 1),
        event("cuda_runtime", "cudaLaunchKernel", 2, 1, 2),
        event("cuda_runtime", "cudaLaunchKernel", 4, 1, 3),
        event("cpu_op", "aten::item", 400, 500, 0),
        event("cuda_runtime", "cudaLaunchKernel", 999, 1, 4),
        on_stream(7, event("kernel", "a", 10, 100, 1)),
        on_stream(7, event("kernel", "b", 115, 100, 2)),
        on_stream(9, event("kernel", "ncclDevKernel_AllReduce", 255, 100, 3)),
        on_stream(7, event("kernel", "c", 305, 20, 0)),
        on_stream(7, event("kernel", "d", 1000, 10, 4)),
    ]));
    let device = &summary.devices[0];
    let causes =
        device.idle_causes.iter().map(|own| (own.cause, own.name.as_deref(), own.idle_ns / 1000));
    let expected = [
        (Waiting::Host, Some("aten::item"), 500),
        (Waiting::Host, None, 144),
        (Waiting::OtherStream, None, 40),
        (Waiting::ShortGap, None, 5),
        (Waiting::Host, Some("cudaLaunchKernel"), 1),
    ];
    assert_eq!(causes.collect::<Vec<_>>(), expected);
    assert_eq!(
        [device.compute_ns, device.communication_ns, device.overlap_ns],
        [230_000, 100_000, 20_000]
    );
}

#[test]
fn a_diff_tells_more_work_and_stalls_from_a_longer_recording() {
    let diff = |steps, launches, stall_us| {
        Diff::between(
            &summarise(chrome(training(6, 1, 0))),
            &summarise(chrome(training(steps, launches, stall_us))),
        )
    };
    let trend = |diff: &Diff, name| diff.changes.iter().find(|own| own.name == name).unwrap().trend;
    let longer = diff(12, 1, 0);
    assert_eq!((longer.length_ratio, trend(&longer, "relu")), (2.0, Trend::Same));
    let [low, high] = longer.step.unwrap().interval.unwrap();
    assert!(low < 1.0 && 1.0 < high && high < 1.002);

    let more = diff(12, 3, 0);
    assert_eq!([trend(&more, "relu"), trend(&more, "gemm")], [Trend::Grew, Trend::Same]);
    let step = more.step.unwrap();
    assert_eq!(step.parts.unwrap().kernels_ns.round(), 200_000.0);
    assert_eq!([step.range.unwrap(), step.name.unwrap()], ["second", "relu"]);

    let step = diff(6, 1, 500).step.unwrap();
    assert_eq!(
        (step.parts.unwrap().waiting_ns.round(), step.parts.unwrap().kernels_ns),
        (500_000.0, 0.0)
    );
    assert_eq!([step.range.unwrap(), step.name.unwrap()], ["second", "aten::item"]);
}

#[test]
fn without_steps_the_length_is_what_most_counts_agree_on() {
    let trace = |counts: [usize; 3]| {
        let all =
            ["a", "b", "c"].into_iter().zip(counts).flat_map(|(name, count)| vec![name; count]);
        summarise(chrome((0..).zip(all).map(|(at, name)| event("kernel", name, 20 * at, 10, 0))))
    };
    let diff = Diff::between(&trace([2, 2, 2]), &trace([6, 6, 9]));
    let rows: Vec<_> =
        diff.changes.iter().map(|own| (&*own.name, own.trend, own.change_ns)).collect();
    assert_eq!(rows, [("c", Trend::Grew, 10_000), ("a", Trend::Same, 0), ("b", Trend::Same, 0)]);
}

/// One step that begins at this time, computes for so long, and communicates for the rest.
fn of_rank(rank: u64, size: u64, at: u64, compute_us: u64) -> String {
    let events = chrome([
        event("user_annotation", "ProfilerStep#1", at, 1000, 0),
        event("kernel", "gemm", at, compute_us, 0),
        event("kernel", "ncclKernel_AllReduce", at + compute_us, 1000 - compute_us, 0),
    ]);
    events.replacen(
        '{',
        &format!(r#"{{"distributedInfo": {{"rank": {rank}, "world_size": {size}}}, "#),
        1,
    )
}

fn together(traces: &[String]) -> Result<Summary> {
    let names: Vec<_> = (0..traces.len()).map(|number| format!("{number}.json")).collect();
    let files: Vec<_> =
        names.iter().zip(traces).map(|(name, text)| (&**name, text.as_bytes())).collect();
    Summary::read([Files::new(&files).path("")], &Filter::default())
}

#[test]
fn ranks_stand_side_by_side_and_cycles_add_up() {
    let all = [of_rank(2, 3, 0, 300), of_rank(0, 3, 0, 310), of_rank(1, 3, 0, 900)];
    let summary = together(&all).unwrap();
    let devices: Vec<_> =
        summary.devices.iter().map(|own| (own.rank.unwrap(), own.compute_ns / 1000)).collect();
    assert_eq!(devices, [(0, 310), (1, 900), (2, 300)]);
    assert_eq!((summary.waited_for_rank, group(&summary, "gemm").count), (Some(1), 3));
    assert!(summary.warnings.is_empty());
    assert_eq!(codes(&together(&all[..2]).unwrap().warnings), ["some-ranks"]);

    let cycles = together(&[of_rank(0, 1, 0, 300), of_rank(0, 1, 50_000, 500)]).unwrap();
    assert_eq!((cycles.devices.len(), cycles.devices[0].idle_ns), (1, 0));
    assert_eq!(cycles.step.unwrap().parts.unwrap().kernels_ns, 400_000.0);
}

#[test]
fn traces_of_different_runs_are_refused_with_the_cause() {
    for (other, cause) in [
        (of_rank(1, 4, 0, 300), "numbers of ranks"),
        (of_rank(1, 2, 90_000, 300), "never ran at the same time"),
        (of_rank(0, 2, 90_000, 300).replace("\"pid\": 1", "\"pid\": 2"), "two processes"),
        (of_rank(0, 2, 0, 300), "a copy"),
    ] {
        let why = together(&[of_rank(0, 2, 0, 300), other]).unwrap_err().to_string();
        assert!(why.contains(cause), "{why}");
    }
}
