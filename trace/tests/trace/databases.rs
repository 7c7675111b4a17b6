//! Nsight Systems' export and rocprofv3's database.

use kernmark_trace::SpanKind::{Allocation, Api, Dispatch, Transfer};
use kernmark_trace::{Direction, Format};

use crate::*;

#[test]
fn nsys_grids_become_work_items_and_early_calls_are_kept() {
    let trace = read(database(NSYS));
    assert_eq!((trace.format, codes(&trace.warnings)), (Format::NsysSqlite, vec![]));
    let call = &trace.spans[0];
    assert_eq!(
        (call.name.as_str(), call.start_ns, call.duration_ns),
        ("cudaLaunchKernel", Some(0), 300)
    );
    assert_eq!([call.attributes.process, call.attributes.thread], [3, 5].map(Some));
    let kernel = &find(&trace, Dispatch, "axpy").attributes;
    assert_eq!((kernel.global_size, kernel.thread), (Some([4096, 2, 1]), None));
    let copy = &find(&trace, Transfer, "DtoH").attributes;
    assert_eq!((copy.direction, &copy.destination), (Some(Direction::DeviceToHost), &None));
    assert_eq!(copy.source.as_ref().unwrap().to_string(), "Card (0)");
    assert_eq!(summarise(database(NSYS)).launches.calls, 1);
}

#[test]
fn nsys_devices_stay_unnamed_where_the_two_numberings_disagree() {
    let trace = read(database(&NSYS.replace("(0, 0, 'Card')", "(0, 1, 'Old'), (1, 0, 'New')")));
    assert_eq!(find(&trace, Dispatch, "axpy").attributes.device.as_ref().unwrap().name, None);
}

#[test]
fn nsys_ranks_that_each_see_a_device_0_keep_their_own_cards() {
    let ranks = "CREATE TABLE TARGET_INFO_CUDA_DEVICE (gpuId, cudaId, pid);
        INSERT INTO TARGET_INFO_CUDA_DEVICE VALUES (1, 0, 3), (0, 0, 4);
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, deviceId, globalPid, demangledName)
        VALUES (1000, 1200, 0, 4 << 24, 2), (1000, 1030, 0, 5 << 24, 2);";
    let busy = |ranks: &str| {
        let cards = NSYS.replace("(0, 0, 'Card')", "(0, 1, 'Old'), (1, 0, 'New')");
        let devices = summarise(database(&format!("{cards} {ranks}"))).devices.into_iter();
        devices.map(|used| (used.device.name, used.busy_ns)).collect::<Vec<_>>()
    };
    let [old, new] = ["Old", "New"].map(|name| Some(name.to_owned()));
    // Process 5 is not listed, and the copy of 500 ns names no process.
    assert_eq!(busy(ranks), [(old, 200), (new.clone(), 8000), (None, 530)]);
    assert_eq!(busy(&ranks.replace("(0, 0, 4)", "(1, 0, 4), (1, 0, 5)")), [(new, 8500)]);
}

#[test]
fn rocpd_reads_alike_in_both_schemas() {
    let trace = read(database(ROCPD));
    assert_eq!((trace.format, trace.spans.len()), (Format::Rocpd, 7));
    let malloc = &find(&trace, Api, "hipMalloc").attributes;
    assert_eq!((malloc.arguments.as_deref(), malloc.bytes), (Some("ptr=0x40;size=256"), Some(256)));
    let kernel = &find(&trace, Dispatch, "scan").attributes;
    assert_eq!((kernel.global_size, kernel.kernel_handle), (Some([1024, 1, 1]), Some(4660)));
    assert_eq!(kernel.device.as_ref().unwrap().to_string(), "gfx942 (2)");
    assert_eq!(find(&trace, Allocation, "FREE").attributes.bytes, Some(256));

    let summary = summarise(database(ROCPD));
    assert_eq!(summary.launches.delay.unwrap().max_ns, 300);
    assert_eq!(summary.transfers[0].bytes_per_second, Some(2e9));
    let later = edited(ROCPD, "_abs_index", "_absolute_index");
    let later = edited(&later, "corr_id", "correlation_id");
    assert_eq!(summarise(database(&edited(&later, "region_args", "other"))), summary);
}

#[test]
fn reading_a_database_changes_nothing_on_disk() {
    let bytes = database(&format!("PRAGMA journal_mode = WAL; {NSYS}"));
    let name = "odd ?#% name.sqlite";
    let files = Files::new(&[(name, &bytes)]);
    assert_eq!(Trace::read([files.path(name)]).unwrap().spans.len(), 4);
    assert_eq!(std::fs::read(files.path(name)).unwrap(), bytes);
    assert_eq!(files.path("").read_dir().unwrap().count(), 1);
}

#[test]
fn a_cut_database_gives_its_whole_rows_and_a_warning() {
    let many = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n WHERE i < 999)
        INSERT INTO CUPTI_ACTIVITY_KIND_KERNEL (start, end, demangledName) SELECT i * 9000, i * 9000 + 8000, 2 FROM n;";
    let bytes = database(&format!("{NSYS} {many}"));
    for length in [bytes.len() - 2048, bytes.len() - 2100] {
        let summary = summarise(&bytes[..length]);
        let (count, total_ns) = totals(&summary, Dispatch);
        assert!((800..1000).contains(&count) && total_ns == count * 8000, "{count} {total_ns}");
        assert_eq!(codes(&summary.warnings), ["truncated"]);
    }
}

#[test]
fn other_databases_and_missing_columns_are_named() {
    assert!(refusal(database("CREATE TABLE songs (title);")).contains("rocprofv3 CSV"));
    assert!(refusal(database(&NSYS.replace("START", "began"))).contains("has no column start"));
}
