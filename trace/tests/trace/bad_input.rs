//! Files as people save, cut and mistake them.

use crate::*;

#[test]
fn a_csv_that_went_through_windows_or_a_spreadsheet_reads_the_same() {
    let separated = |mark: &str| KERNELS.replace(", ", "\0").replace(',', mark).replace('\0', ", ");
    let utf16 =
        format!("\u{feff}{}", separated("\t")).encode_utf16().flat_map(u16::to_le_bytes).collect();
    let texts = [
        format!("\u{feff}{}", KERNELS.replace('\n', "\r\n")),
        KERNELS.replace('\n', "\r"),
        format!("sep=;\n{}", separated(";").replace('"', "")),
        format!("Run of Monday,,\n\n{}\n,,,\n", KERNELS.replace('\n', ",,\n")),
        edited(KERNELS, "Start_Timestamp", "start timestamp").trim_end().to_owned(),
        edited(KERNELS, "1200000000005123", "\"1,200,000,000,005,123\""),
        edited(KERNELS, ",4096,", ",4096.0,"),
    ];
    for file in texts.map(Vec::from).into_iter().chain([utf16]) {
        assert_eq!(read(&file), read(KERNELS), "{}", String::from_utf8_lossy(&file));
    }
}

#[test]
fn timestamps_that_a_spreadsheet_rounded_are_named() {
    for line_end in ["\n", "\r\n", "\n\n"] {
        let message =
            refusal(KERNELS.replace("1200000000001007", "1.2E+15").replace('\n', line_end));
        let line = if line_end == "\n\n" { 5 } else { 3 };
        assert!(
            message.contains(&format!("line {line}: Start_Timestamp `1.2E+15` has been rounded")),
            "{message}"
        );
    }
    let rows = "k,1700000000123450000,1700000000123460000\n".repeat(2);
    let trace = read(format!("Kernel_Name,Start_Timestamp,End_Timestamp\n{rows}"));
    assert_eq!(codes(&trace.warnings), ["rounded-timestamps"]);
}

#[test]
fn rows_that_do_not_fit_the_header_are_refused() {
    let unquoted = refusal(KERNELS.replacen("\"void axpy<float, 2>(float*, int)\"", "f(a, b)", 1));
    assert!(unquoted.contains("line 2: the header has 14 cells and this row has 15"), "{unquoted}");
    assert!(refusal(KERNELS.replace("Queue_Id", "End_Timestamp")).contains("two columns"));
}

#[test]
fn records_with_impossible_times_are_left_out_aloud() {
    for wrong in ["", "7", "9200000000000000000"] {
        let trace = read(KERNELS.replace("1200000000001507", wrong));
        assert_eq!((trace.spans.len(), codes(&trace.warnings)), (2, vec!["untimed-records"]));
    }
}

#[test]
fn a_start_that_was_never_written_does_not_make_a_kernel_of_the_uptime() {
    let rows = "unwritten,0,7200000000000\nfirst,0,50\nlong,1,7200000000001\n";
    let summary = summarise(format!("Kernel_Name,Start_Timestamp,End_Timestamp\n{rows}"));
    assert_eq!(totals(&summary, SpanKind::Dispatch), (2, 7_200_000_000_050));
    assert_eq!(codes(&summary.warnings), ["untimed-records"]);
}

#[test]
fn a_file_cut_off_anywhere_in_a_record_gives_the_whole_ones_and_a_warning() {
    let cases = [
        (KERNELS, "\"KERNEL_DISPATCH\",\"Agent 2\",3,18", 1),
        (KINETO, "{\"ph\": \"X\", \"cat\": \"gpu_memcpy", 6),
    ];
    for (file, record, whole) in cases {
        let start = file.find(record).unwrap();
        for length in start + 2..start + file[start..].find('\n').unwrap() - 1 {
            let trace = read(&file[..length]);
            assert_eq!(
                (trace.spans.len(), codes(&trace.warnings)),
                (whole, vec!["truncated"]),
                "{length}"
            );
        }
    }
    let atp = read(&ATP[..ATP.find("14500").unwrap() + 3]);
    assert_eq!(
        (atp.spans.len(), codes(&atp.warnings)),
        (read(ATP).spans.len() - 1, vec!["truncated"])
    );

    let zipped = gzip(chrome((0..3000).map(|id| event("kernel", "k", id, 1, id))));
    let trace = read(&zipped[..zipped.len() / 2]);
    assert!((1000..2000).contains(&trace.spans.len()) && codes(&trace.warnings) == ["truncated"]);
}

#[test]
fn a_wrong_file_names_the_formats_that_are_read() {
    let files: [&[u8]; 6] =
        [b"", b"hello", b"a,b\n1,2\n", b"{\"a\": 1}", b"[1, 2]", b"\x7fELF\0\xff"];
    for file in files {
        let message = refusal(file);
        assert!(
            ["rocprofv3", "Nsight", "trtexec", ".atp"].iter().all(|name| message.contains(name)),
            "{message}"
        );
    }
    assert!(refusal(format!("{ORT}{ORT}")).contains("more follows"));
    assert!(refusal("KernelName,gpu-id\nk,0\n").contains("--timestamp on"));
}

#[test]
fn another_programs_chrome_trace_is_refused_and_one_with_no_spans_is_empty() {
    let task = event("toplevel", "RunTask", 1, 2, 0);
    let begun = task.replace("\"X\"", "\"B\"");
    for file in [chrome([task.clone()]), chrome([begun]), format!("[{task}]")] {
        assert!(refusal(&file).contains("rocprofv3 CSV"), "{file}");
        let files = Files::new(&[("a.json", file.as_bytes()), ("b.csv", KERNELS.as_bytes())]);
        assert_eq!(Trace::read([files.path("")]).unwrap().spans.len(), 3);
    }
    for file in [chrome([task, event("overhead", "Buffer", 1, 2, 0)]), chrome([])] {
        assert_eq!(codes(&read(file).warnings), ["no-spans"]);
    }
}

#[test]
fn an_nsys_report_names_the_export_command() {
    let files = Files::new(&[("run.nsys-rep", b"binary")]);
    for path in [files.path("run.nsys-rep"), files.path("")] {
        assert!(Trace::read([path]).unwrap_err().to_string().contains("nsys export --type sqlite"));
    }
}

#[test]
fn input_past_the_limits_is_refused() {
    let long = "x".repeat(17 << 20);
    for start in [KERNELS, "TraceFileVersion=3.2\n", "{\"traceEvents\": [{\"name\": \""] {
        assert!(refusal(format!("{start}{long}")).contains("limit of 16 MiB"));
    }
    assert!(refusal("[".repeat(100_000)).contains("nests deeper than the limit of 128"));
}

#[test]
fn records_that_straddle_the_read_buffer_are_whole() {
    let names = (1..=40).map(|n| "n".repeat(n * 9001));
    let summary = summarise(chrome(names.map(|name| event("kernel", &name, 1, 2, 0))));
    assert_eq!((summary.groups.len(), totals(&summary, SpanKind::Dispatch)), (40, (40, 80_000)));

    let rows = (0..70_000).map(|n| format!("\"k, \"\"{}\"\"\",{n},{}\r\n", n % 3, n + 2));
    let table =
        format!("Kernel_Name,Start_Timestamp,End_Timestamp\r\n{}", rows.collect::<String>());
    let summary = summarise(&table);
    assert_eq!(totals(&summary, SpanKind::Dispatch), (70_000, 140_000));
    assert_eq!((summary.groups[0].name.as_str(), summary.devices[0].busy_ns), ("k, \"0\"", 70_001));
    assert!(refusal(table + "k,x,1\r\n").contains("line 70002"));
}
