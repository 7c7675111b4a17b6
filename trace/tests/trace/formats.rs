//! What each text format's records hold.

use kernmark_trace::SpanKind::{Allocation, Api, Dispatch, Fill, Layer, Transfer};
use kernmark_trace::{Direction, Format};

use crate::*;

#[test]
fn atp_calls_have_their_arguments_results_and_places() {
    let trace = read(ATP);
    assert_eq!((trace.format, codes(&trace.warnings)), (Format::Atp, vec![]));
    let long = find(&trace, Api, "convert_tick");
    assert_eq!((long.start_ns, long.end_ns()), (Some(8000), Some(8010)));
    let known = &long.attributes;
    assert_eq!([known.thread, known.sequence, known.displayed_sequence], [71, 2, 2].map(Some));
    assert_eq!(known.family.as_deref(), Some("hsa"));
    assert_eq!(known.return_value.as_deref(), Some("HSA_STATUS_SUCCESS"));
    let void = &find(&trace, Api, "signal_store").attributes;
    assert_eq!((void.sequence, &void.return_value, void.bytes), (Some(0), &None, None));
    assert_eq!(void.arguments.as_deref(), Some("signal={9};value=1"));
    assert_eq!(find(&trace, Allocation, "free").attributes.bytes, Some(8192));
}

#[test]
fn atp_transfers_have_their_own_times_and_agents() {
    let trace = read(ATP);
    let copy = find(&trace, Transfer, "async_copy");
    assert_eq!((copy.start_ns, copy.end_ns()), (Some(6100), Some(7124)));
    assert_eq!(find(&trace, Api, "async_copy").duration_ns, 50);
    let known = &copy.attributes;
    assert_eq!((known.bytes, known.direction), (Some(2048), Some(Direction::HostToDevice)));
    assert_eq!(known.source.as_ref().unwrap().to_string(), "Some CPU @ 3GHz (41)");
    assert_eq!(known.destination.as_ref().unwrap().handle, Some(42));
    let rectangle = &find(&trace, Transfer, "_rect").attributes;
    assert_eq!((rectangle.bytes, &rectangle.destination), (Some(24), &None));

    let untimed = read(ATP.replace("6100                 7124", "3"));
    assert_eq!(untimed.spans.len(), trace.spans.len() - 1);
    assert_eq!(codes(&untimed.warnings), ["untimed-records"]);
}

#[test]
fn atp_dispatches_have_sizes_only_where_packets_were_traced() {
    let trace = read(ATP);
    let known = &find(&trace, Dispatch, "blur<int, 3>").attributes;
    assert_eq!((known.workgroup_size, known.global_size), (Some([8, 8, 1]), Some([640, 480, 1])));
    assert_eq!((known.dimension, known.kernel_handle), (Some(2), Some(0xbeef)));
    assert_eq!((known.queue_index, known.queue_handle, known.sequence), (Some(2), None, Some(0)));
    let device = known.device.as_ref().unwrap();
    assert_eq!(
        (device.name.as_deref(), device.handle, device.index),
        (Some("gfx906"), Some(42), Some(1))
    );
    let bare = &find(&trace, Dispatch, "Unknown").attributes;
    assert_eq!((bare.global_size, bare.dimension), (None, None));

    let old = "TraceFileVersion=3.1\n=====CodeXL hsa Kernel Timestamp Output=====\n1\nk 0x1 5 9 gfx803 {7} 0x7F00\n";
    let known = &read(old).spans[0].attributes;
    assert_eq!((known.queue_index, known.queue_handle), (None, Some(0x7f00)));
}

#[test]
fn atp_times_of_another_call_are_refused() {
    let message = refusal(ATP.replace("61   hsa_memory_free", "61   hsa_shut_down"));
    assert!(message.contains("line 22") && message.contains("hsa_memory_free"), "{message}");
}

#[test]
fn a_rocprofv3_folder_names_its_devices_and_leaves_out_what_is_no_event() {
    let calls = "Domain,Function,Process_Id,Thread_Id,Correlation_Id,Start_Timestamp,End_Timestamp\n\
                 HIP_RUNTIME_API,hipLaunchKernel,7,8,1,1200000000000007,1200000000000100\n\
                 MARKER_CORE_API,my phase,7,8,9,1,2\n";
    let counters =
        "Kernel_Name,Counter_Name,Counter_Value,Start_Timestamp,End_Timestamp\nk,A,1,1,2\n";
    let files = Files::new(&[
        ("host/7_kernel_trace.csv.gz", &gzip(KERNELS)),
        ("host/7_hip_api_trace.csv", calls.as_bytes()),
        ("host/7_agent_info.csv", b"Node_Id,Logical_Node_Id,Name\n5,2,gfx90a\n"),
        ("host/7_counter_collection.csv", counters.as_bytes()),
        ("host/7_kernel_stats.csv", b"Name,Calls,TotalDurationNs\nk,1,5\n"),
    ]);
    let trace = Trace::read([files.path("")]).unwrap();
    assert_eq!((trace.spans.len(), codes(&trace.warnings)), (5, vec![]));
    let known = &find(&trace, Dispatch, "axpy").attributes;
    assert_eq!(known.device.as_ref().unwrap().to_string(), "gfx90a (2)");
    assert_eq!((known.global_size, known.dimension), (Some([4096, 2, 1]), Some(2)));
    assert_eq!([known.process, known.queue_index, known.kernel_handle], [7, 3, 17].map(Some));
    let call = &find(&trace, Api, "hip").attributes;
    assert_eq!([call.process, call.thread, call.correlation], [7, 8, 1].map(Some));
    assert_eq!((call.family.as_deref(), &call.arguments), (Some("hip"), &None));
}

#[test]
fn files_converted_from_rocpd_name_agents_by_type_and_give_a_free_none() {
    let trace = read(
        "Guid,Operation,Agent_Id,Allocation_Size,Address,Start_Timestamp,End_Timestamp\n\
         g,MEMORY_ALLOCATION_FREE,\"\"\"\",0,0x00AB,30,31\n\
         g,MEMORY_ALLOCATION_ALLOCATE,GPU 0,96,0x00AB,10,12\n\
         g,MEMORY_ALLOCATION_FREE,0,0,0x00CD,40,41\n",
    );
    let known = trace.spans.iter().map(|span| &span.attributes);
    let known: Vec<_> =
        known.map(|known| (known.bytes, known.device.as_ref().map(ToString::to_string))).collect();
    assert_eq!(known, [(Some(96), Some("GPU 0".into())), (Some(96), None), (None, None)]);
}

#[test]
fn one_run_in_two_forms_is_never_counted_twice() {
    let table = b"KernelName,BeginNs,EndNs\nstep(int),5600,8300\n";
    let files = Files::new(&[("results.json", ROCPROF_V1.as_bytes()), ("results.csv", table)]);
    let summary = Summary::read([files.path(""), files.path("results.json")], &Filter::default());
    assert_eq!(totals(&summary.unwrap(), Dispatch), (1, 2700));

    let files =
        Files::new(&[("a.db", &database(ROCPD)), ("a_kernel_trace.csv", KERNELS.as_bytes())]);
    assert!(Trace::read([files.path("")]).unwrap_err().to_string().contains("separate traces"));

    let kernels = KERNELS.as_bytes();
    let files = Files::new(&[("1_kernel_trace.csv", kernels), ("2_kernel_trace.csv", kernels)]);
    assert_eq!(codes(&Trace::read([files.path("")]).unwrap().warnings), ["several-runs"]);
}

#[test]
fn rocprofv3_files_of_one_kind_are_added_up_only_as_separate_processes() {
    let hsa = &*CALLS.replace(",hip", ",hsa_");
    let read_both = |files: [(&str, &str); 2]| {
        Trace::read([Files::new(&files.map(|(name, text)| (name, text.as_bytes()))).path("")])
    };
    for files in [
        [("kernel_trace.csv", KERNELS), ("kernel_trace (1).csv", KERNELS)],
        [("before.csv", KERNELS), ("after.csv", &KERNELS.replace("axpy", "scale"))],
        [("x_regions_trace.csv", CALLS), ("x_hip_api_trace.csv", CALLS)],
        [("x_regions_trace.csv", hsa), ("x_hip_api_trace.csv", CALLS)],
    ] {
        let message = read_both(files).unwrap_err().to_string();
        assert!(message.contains("count twice"), "{message}");
        assert!(files.iter().all(|(name, _)| message.contains(name)), "{message}");
    }
    assert_eq!(read_both([("hip.csv", CALLS), ("hsa.csv", hsa)]).unwrap().spans.len(), 4);
    assert_eq!(read_both([("a.csv", CALLS), ("b.csv", KERNELS)]).unwrap().spans.len(), 5);
}

#[test]
fn rocprof_v1_times_come_from_nanoseconds_and_axes_stay_absent() {
    let trace = read(ROCPROF_V1);
    assert_eq!((trace.format, trace.spans.len()), (Format::RocprofV1Json, 4));
    let known = &find(&trace, Dispatch, "step").attributes;
    assert_eq!((known.global_items, known.global_size, known.dimension), (Some(6000), None, None));
    assert_eq!((known.queue_index, known.kernel_handle), (Some(4), Some(0xa0)));
    let malloc = find(&trace, Api, "hipMalloc");
    assert_eq!((malloc.duration_ns, malloc.attributes.bytes), (350, Some(512)));
    let copy = &find(&trace, Api, "hsa_memory_copy").attributes;
    assert_eq!((copy.bytes, copy.return_value.as_deref()), (Some(96), Some("0")));
    assert_eq!(summarise(ROCPROF_V1).launches.delay.unwrap().max_ns, 600);

    let hip_only: Vec<_> = ROCPROF_V1.lines().filter(|line| !line.contains("KernelName")).collect();
    assert_eq!(totals(&summarise(hip_only.join("\n")), Dispatch), (1, 2700));
}

#[test]
fn rocprof_v1_hip_traces_count_copies_as_busy_time_and_barriers_as_nothing() {
    let work = [(7, "step", 1000), (7, "<barrier packet>", 2000), (1, "CopyHostToDevice", 3000)];
    let summary = summarise(chrome(work.map(|(process, name, start)| {
        format!(
            r#"{{"ph":"X","name":"{name}","pid":"{process}","args":{{"BeginNs":"{start}","dev-id":"1","DurationNs":"500"}}}}"#
        )
    })));
    assert_eq!(totals(&summary, Dispatch), (1, 500));
    let times: Vec<_> = summary.devices.iter().map(|used| (used.busy_ns, used.idle_ns)).collect();
    assert_eq!(times, [(1000, 1500)]);
}

#[test]
fn kineto_on_amd_takes_sizes_from_the_calls() {
    let trace = read(KINETO);
    assert_eq!((trace.format, trace.spans.len()), (Format::Kineto, 8));
    let relu = find(&trace, Dispatch, "relu");
    assert_eq!((relu.start_ns, relu.duration_ns), (Some(1_700_000_000_000_033_001), 6880));
    assert_eq!(relu.attributes.global_size, Some([256, 2, 1]));
    assert_eq!(relu.attributes.device.as_ref().unwrap().name.as_deref(), Some("Large"));
    assert_eq!(find(&trace, Dispatch, "gemm").attributes.global_size, Some([512, 1, 1]));
    assert_eq!(find(&trace, Transfer, "HtoD").attributes.bytes, Some(4000));
    assert_eq!(find(&trace, Fill, "Memset").attributes.bytes, Some(64));
    assert_eq!(read(edited(KINETO, "[4, 2, 1]", r#"["4", "2", "1"]"#)), trace);
}

#[test]
fn a_grid_repeated_on_an_amd_kernel_is_read_as_its_call_means_it() {
    let gemm_size = |args: &str| {
        let args = format!(r#""stream": 4, "grid": [512, 1, 1], "block": [256, 1, 1], {args}"#);
        let trace = read(KINETO.replace(r#""stream": 4, "correlation": 3"#, &args));
        find(&trace, Dispatch, "gemm").attributes.global_size
    };
    assert_eq!(gemm_size(r#""correlation": 3"#), Some([512, 1, 1]));
    assert_eq!(gemm_size(r#""correlation": 3, "kind": "Dispatch Kernel""#), Some([512, 1, 1]));
    // Without its call, only NVIDIA's grid has a known unit.
    assert_eq!(gemm_size(r#""correlation": 9, "kind": "Dispatch Kernel""#), None);
    assert_eq!(gemm_size(r#""correlation": 9"#), Some([512 * 256, 1, 1]));
}

#[test]
fn json_that_profilers_get_wrong_reads_the_same() {
    // The first two faults are in the operator's name and shapes.
    let summarise = |text: &str| {
        let mut summary = summarise(text);
        summary.groups.retain(|group| group.kind != SpanKind::Operator);
        summary.devices.iter_mut().for_each(|device| device.idle_causes.clear());
        summary
    };
    let clean = summarise(KINETO);
    let faults = [
        ("[[2, 2], []]", "N/A, \"rate\": -nan, \"list\": [inf, 1,],"),
        ("aten::mm", "say \"hi\", [\"a\"] in C:\\dir\t\u{1}"),
        ("10.001", "10,001"),
        ("\"bp\": \"e\"}", "\"bp\": \"e\"},"),
    ];
    for (right, wrong) in faults {
        assert_eq!(summarise(&edited(KINETO, right, wrong)), clean, "{wrong}");
    }
    for (written, name) in [(r#"a "b" c"#, r#"a "b" c"#), (r#"\u00e9\"\\"#, r#"é"\"#)] {
        assert_eq!(read(chrome([event("kernel", written, 1, 1, 1)])).spans[0].name, name);
    }
}

#[test]
fn onnx_runtime_gives_layers_and_says_when_they_are_host_times() {
    let trace = read(ORT);
    assert_eq!((trace.format, codes(&trace.warnings)), (Format::OnnxRuntime, vec!["host-times"]));
    let kinds: Vec<_> = trace.spans.iter().map(|span| (span.kind, span.duration_ns)).collect();
    assert_eq!(kinds, [(Layer, 40_000), (Transfer, 7000), (Dispatch, 300_000)]);
    assert_eq!(trace.spans[0].name, "conv1");
    assert_eq!(trace.spans[0].attributes.operation.as_deref(), Some("Conv"));
    let known = &trace.spans[2].attributes;
    assert_eq!((known.global_size, &known.nodes[..]), (Some([64, 1, 3]), &["conv1".into()][..]));
    assert!(read(ORT.replace("CUDAExec", "CPUExec")).warnings.is_empty());
}

#[test]
fn trtexec_layers_take_their_mean_and_their_nodes() {
    let information = br#"{"Layers": [{"Name": "__myl_Fused_myl0_1", "LayerType": "kgen",
        "Metadata": "[ONNX Layer: a[0]]\u001e[ONNX Layer: b]\u001f[ONNX Layer: c]"}, "conv_a + relu_a"]}"#;
    let files = Files::new(&[("profile", PROFILE.as_bytes()), ("layers.log", information)]);
    let trace = Trace::read([files.path("profile"), files.path("layers.log")]).unwrap();
    let layers: Vec<_> = (trace.spans.iter())
        .map(|span| (span.start_ns, span.duration_ns, span.attributes.nodes.join("|")))
        .collect();
    let nodes = ["conv_a|relu_a", "", "a[0]|b|c"].map(String::from);
    assert_eq!(
        layers,
        [251_000, 0, 32].into_iter().zip(nodes).map(|(ns, n)| (None, ns, n)).collect::<Vec<_>>()
    );
    assert_eq!(trace.spans[2].attributes.operation.as_deref(), Some("kgen"));

    let alone = summarise(information);
    assert_eq!((alone.layers.len(), codes(&alone.warnings)), (2, vec!["no-spans"]));
}

#[test]
fn every_format_reads_the_same_through_gzip() {
    for (file, _) in every_format() {
        // Two of the files hold no spans, and the warnings name a temporary path.
        let [zipped, plain] = [gzip(&file), file].map(read);
        assert_eq!(codes(&zipped.warnings), codes(&plain.warnings));
        assert_eq!((zipped.format, zipped.layers), (plain.format, plain.layers));
        assert_eq!(zipped.spans, plain.spans);
    }
}
