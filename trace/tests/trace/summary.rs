//! The figures of a summary, and the ways in which profilers' summaries have misled.

use kernmark_trace::SpanKind::{Api, Dispatch};

use crate::*;

fn launches_and_kernels(launches: u64, kernels: u64) -> String {
    let calls = (1..=launches).map(|id| event("cuda_runtime", "cudaLaunchKernel", id * 10, 1, id));
    chrome(calls.chain((1..=kernels).map(|id| event("kernel", "k", id * 10 + 3, 2, id))))
}

#[test]
fn groups_hold_count_total_share_and_range() {
    let summary = summarise(KERNELS);
    let [axpy, reduce] = &summary.groups[..] else { panic!("{summary:?}") };
    assert_eq!((axpy.count, axpy.total_ns, axpy.min_ns, axpy.max_ns), (2, 4004, 1001, 3003));
    assert_eq!((axpy.mean_ns, reduce.share), (2002.0, Some(500.0 / 4504.0)));
    assert_eq!(
        (axpy.short_name.as_str(), reduce.name.as_str()),
        ("axpy<float, 2>", "reduce(float*)")
    );
}

#[test]
fn launches_without_dispatches_say_that_device_data_is_missing() {
    let launch = event("cuda_runtime", "cudaLaunchKernel", 1, 1, 1);
    let file = chrome([launch, event("gpu_memcpy", "Memcpy HtoD", 5, 1, 2)]);
    let summary = summarise(&file);
    assert_eq!(codes(&summary.warnings), ["device-data-missing"]);
    let kinds: Vec<_> = summary.groups.iter().map(|group| group.kind).collect();
    assert_eq!((kinds, summary.devices), (vec![Api, SpanKind::Transfer], vec![]));
    assert_eq!(read(file).warnings, summary.warnings);
}

#[test]
fn missing_dispatches_are_counted_and_totals_called_partial() {
    let with_ids = launches_and_kernels(400, 250);
    for file in [edited(&with_ids, "correlation", "other"), with_ids] {
        let summary = summarise(file);
        assert_eq!((summary.launches.calls, summary.launches.missing), (400, 150));
        let message = &summary.warnings[0].message;
        assert!(message.contains("150 of 400") && message.contains("partial"), "{message}");
    }
    assert!(summarise(launches_and_kernels(400, 400)).warnings.is_empty());
}

#[test]
fn the_kernels_of_a_graph_do_not_hide_a_missing_one() {
    let calls = [("cudaGraphLaunch", 1), ("cudaLaunchKernel", 2)];
    let calls = calls.map(|(name, id)| event("cuda_runtime", name, id, 1, id));
    let file = chrome(calls.into_iter().chain((5..9).map(|at| event("kernel", "k", at, 1, 1))));
    assert_eq!(summarise(file).launches.missing, 1);
}

#[test]
fn records_out_of_order_are_joined_by_id_and_a_barrier_is_no_kernel() {
    // By position, the delays would be 17.5 and less than nothing.
    let delay = summarise(KINETO).launches.delay.unwrap();
    assert_eq!((delay.count, delay.min_ns, delay.max_ns), (2, 3000, 7000));
    assert_eq!(totals(&summarise(ATP), Dispatch), (2, 4500));
    let nameless = summarise(KERNELS.replace("reduce(float*)", ""));
    assert_eq!(totals(&nameless, Dispatch), (2, 4004));
    assert_eq!(codes(&nameless.warnings), ["nameless-records"]);
}

#[test]
fn processes_that_use_the_same_ids_are_kept_apart() {
    let calls = |pid, start| {
        format!(
            "Function,Process_Id,Correlation_Id,Start_Timestamp,End_Timestamp\nhipLaunchKernel,{pid},1,{start},{start}\n"
        )
    };
    let kernel = b"Kernel_Name,Correlation_Id,Start_Timestamp,End_Timestamp\nk,1,900,950\n";
    let files = Files::new(&[
        ("1_hip_api_trace.csv", calls(1, 100).as_bytes()),
        ("1_kernel_trace.csv", kernel),
        ("2_hip_api_trace.csv", calls(2, 800).as_bytes()),
    ]);
    let launches = Summary::read([files.path("")], &Filter::default()).unwrap().launches;
    assert_eq!((launches.missing, launches.delay.unwrap().max_ns), (1, 800));
}

#[test]
fn a_kernel_before_its_launch_gives_a_warning_and_no_delay() {
    let file =
        chrome([event("cuda_runtime", "cudaLaunchKernel", 9, 1, 1), event("kernel", "k", 5, 1, 1)]);
    let summary = summarise(file);
    assert_eq!((summary.launches.delay, codes(&summary.warnings)), (None, vec!["clocks-disagree"]));
}

#[test]
fn overlapping_inferences_have_each_time_and_a_throughput_over_wall_time() {
    let inference = |n: u32| {
        let [a, b, c, d, e] = [0, 1, 2, 5, 6].map(|ms| ms + 3 * n);
        format!(
            r#"{{"startH2dMs": {a}, "endH2dMs": {b}, "startComputeMs": {c}, "endComputeMs": {d},
            "startD2hMs": {d}, "endD2hMs": {e}, "h2dMs": 1, "computeMs": 3, "d2hMs": 1, "latencyMs": 5}}"#
        )
    };
    let file = format!("[{}]", (0..9).map(inference).collect::<Vec<_>>().join(","));
    let version_7 =
        file.replace("H2d", "In").replace("D2h", "Out").replace("h2d", "in").replace("d2h", "out");
    assert_eq!(summarise(version_7), summarise(&file));
    let all = summarise(file).inferences.unwrap();
    let means = [all.compute, all.latency, all.end_to_end].map(|times| times.unwrap().mean_ns);
    assert_eq!(means, [3e6, 5e6, 6e6]);
    assert_eq!((all.count, all.wall_ns, all.per_second), (9, Some(30_000_000), Some(300.0)));
}

#[test]
fn overlapping_work_is_busy_only_once() {
    let work = [(30, 10), (0, 10), (5, 10), (6, 1)].map(|(at, us)| event("kernel", "k", at, us, 0));
    let other = event("kernel", "k", 20, 4, 0).replace("\"device\": 0", "\"device\": 1");
    let summary = summarise(chrome(work.into_iter().chain([other])));
    let times: Vec<_> = summary.devices.iter().map(|used| (used.busy_ns, used.idle_ns)).collect();
    assert_eq!(times, [(25_000, 15_000), (4000, 0)]);
    assert_eq!(summarise(ATP).devices.len(), 1);
}

#[test]
fn idle_time_across_separate_runs_is_put_in_doubt() {
    let summary = summarise(chrome([0, 4_000_000_000].map(|at| event("kernel", "k", at, 1, 0))));
    assert_eq!(codes(&summary.warnings), ["long-gap"]);
}

#[test]
fn bandwidth_counts_only_copies_of_known_size() {
    let copy = |id| event("gpu_memcpy", "Memcpy HtoD", 70, 500, id);
    let with = |extra: String| {
        KINETO.replace("\"traceEvents\": [", &format!("\"traceEvents\": [{extra},"))
    };
    let up = &summarise(with(copy(99))).transfers[0];
    assert_eq!((up.count, up.sized, up.bytes, up.bytes_per_second), (2, 1, Some(4000), Some(2e9)));
    let split = &summarise(with(copy(1))).transfers[0];
    assert_eq!((split.bytes, split.bytes_per_second), (None, None));
}

#[test]
fn a_calls_size_repeated_on_each_of_its_copies_gives_no_bandwidth() {
    let with = |event: String, args| event.replace("\"device\"", &format!("{args}, \"device\""));
    let call = |id| with(event("cuda_runtime", "hipMemcpy", id, 1, id), r#""bytes": 4000"#);
    let copy = |(at, id)| {
        with(event("gpu_memcpy", "Memcpy HtoD", at, 2, id), r#""kind": "HtoD", "bytes": 4000"#)
    };
    let copies = [(10, 1), (20, 2), (30, 2)].map(copy);
    let file = chrome([1, 2].map(call).into_iter().chain(copies));
    let summary = summarise(&file);
    let up = &summary.transfers[0];
    assert_eq!((up.count, up.sized, up.bytes, up.bytes_per_second), (3, 1, Some(4000), Some(2e9)));
    assert_eq!(read(file).summary(&Filter::default()).unwrap(), summary);
}

#[test]
fn filters_choose_the_same_spans_streamed_and_in_memory() {
    let filter = |kinds: &[SpanKind], names: &[&str], from_ns, to_ns| {
        let mut filter = Filter::default();
        (filter.kinds, filter.from_ns, filter.to_ns) = (kinds.to_vec(), from_ns, to_ns);
        filter.names = names.iter().map(|name| name.to_string()).collect();
        filter
    };
    let cases = [
        (filter(&[Api], &[], None, None), 7000),
        (filter(&[], &["RELU", "gemm"], None, None), 16_881),
        (filter(&[Dispatch], &[], Some(23_000), Some(37_500)), 6880),
        (filter(&[], &["nothing"], None, None), 0),
    ];
    for (filter, total_ns) in cases {
        let summary = try_summarise(KINETO, &filter).unwrap();
        let mut trace = read(KINETO);
        trace.retain(&filter).unwrap();
        assert_eq!(summary.groups.iter().map(|group| group.total_ns).sum::<u64>(), total_ns);
        assert_eq!(trace.spans.iter().map(|span| span.duration_ns).sum::<u64>(), total_ns);
        assert_eq!(summary.warnings, trace.warnings);
        assert_eq!(summary.warnings.is_empty(), total_ns > 0);
    }
    let no_starts = try_summarise(PROFILE, &filter(&[], &[], Some(1), None));
    assert!(no_starts.unwrap_err().to_string().contains("no start times"));
}
