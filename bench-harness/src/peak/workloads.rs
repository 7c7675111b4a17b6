//! The workloads whose throughputs are a device's ceilings.

use kernmark_core::ElementType::{self, F32, F64, U32, U64};
use kernmark_core::{Device, DeviceKind};
use kernmark_workload::builder::{Buffer, Step, Workload};

const C: &str = include_str!("kernels.c");
const SEEDS: usize = 256;

/// Every thread's share of a buffer is a multiple of this, which the kernels' loops need.
const GRAIN: u64 = 4096;

/// What a workload measures.
#[derive(Clone)]
pub enum Measures {
    Memory,
    /// A cache, with its name and the bytes that it holds for these threads.
    Cache(String, u64),
    Arithmetic(ElementType),
}

pub struct Gauge {
    pub workload: Workload,
    pub measures: Measures,
    /// The host's threads, where it runs on them.
    pub threads: Option<usize>,
}

/// The right answer is each seed plus `1 + repeats`.
fn base(name: &str, repeats: u64) -> Workload {
    let code = "void plain(unsigned repeats, const unsigned *seeds, unsigned *out) {
                  for (int i = 0; i < 256; i++) out[i] = seeds[i] + 1 + repeats;
                }";
    let plain =
        Step::new("plain").code("c", code).scalar(U32, repeats).buffer("seeds").buffer("out");
    let workload = Workload::new(name)
        .buffer("seeds", Buffer::input(U32, [SEEDS]))
        .buffer("out", Buffer::output(U32, [SEEDS]));
    workload.reference("plain").variant("plain", [plain])
}

/// Each level of data cache: its name, its size, and how many processors share it.
fn caches() -> Vec<(String, u64, usize)> {
    let level = |index| {
        let read = |name| {
            std::fs::read_to_string(format!(
                "/sys/devices/system/cpu/cpu0/cache/index{index}/{name}"
            ))
            .ok()
        };
        read("type").filter(|kind| kind.trim() != "Instruction")?;
        let bytes = read("size")?.trim().strip_suffix('K')?.parse::<u64>().ok()? << 10;
        let sharers = read("shared_cpu_map")?
            .chars()
            .filter_map(|digit| digit.to_digit(16))
            .map(u32::count_ones)
            .sum::<u32>();
        Some((format!("L{}", read("level")?.trim()), bytes, sharers.max(1) as usize))
    };
    (0..8).filter_map(level).collect()
}

pub fn processor(threads: usize) -> Vec<Gauge> {
    let step = |entry: &str, amount: u64| {
        let step =
            Step::new(entry).code("c", C).scalar(U64, amount).scalar(U32, threads).threads(threads);
        if threads > 1 { step.flag("-fopenmp") } else { step }
    };
    let moving = |name: &str, measures, bytes: u64, entries: &[&str]| {
        let bytes = (bytes / threads as u64 / GRAIN).max(1) * GRAIN * threads as u64;
        let repeats = ((32 << 20) * threads as u64 / bytes).max(1);
        let add = |workload: Workload, entry: &&str| {
            workload.variant(
                entry,
                [step(entry, bytes).scalar(U32, repeats).buffer("seeds").buffer("out")],
            )
        };
        let workload = base(&format!("{name} on {threads}"), repeats).bytes(bytes * repeats);
        Gauge { workload: entries.iter().fold(workload, add), measures, threads: Some(threads) }
    };
    let (mut gauges, mut below) = (Vec::new(), 0);
    for (name, bytes, sharers) in caches() {
        let held = bytes * threads.div_ceil(sharers) as u64;
        // Well inside this level, and well outside the one below. A shared one is seldom all ours.
        let used = if below == 0 { held / 2 } else { (held / 2).min(4 * below) };
        gauges.push(moving(
            &name,
            Measures::Cache(name.clone(), held),
            used,
            &["load", "update", "copy"],
        ));
        below = held;
    }
    gauges.push(moving(
        "memory",
        Measures::Memory,
        (4 * below).clamp(128 << 20, 2 << 30),
        &["load", "update", "copy_past_caches"],
    ));
    for element in [F32, F64] {
        // A multiple of every count of sums and lanes.
        let work: u64 = 384 << 17;
        let kernel = step(&format!("arithmetic_{element}"), work)
            .scalar(element, 1.0)
            .buffer("seeds")
            .buffer("out");
        let workload = base(&format!("{element} on {threads}"), 0)
            .flops(2 * work * threads as u64)
            .variant("multiply_add", [kernel]);
        gauges.push(Gauge {
            workload,
            measures: Measures::Arithmetic(element),
            threads: Some(threads),
        });
    }
    gauges
}

/// For a device whose backend takes `cuda`, `hip` or `wgsl`.
pub fn card(device: &Device, language: &str) -> Vec<Gauge> {
    let usual = if device.kind == DeviceKind::Cpu { 2 } else { 64 };
    let units: u64 =
        device.facts.get("compute_units").and_then(|units| units.parse().ok()).unwrap_or(usual);
    let step = |entry: &str, wgsl: &str, groups: u64| {
        let code = if language == "wgsl" { wgsl } else { include_str!("kernels.cu") };
        Step::new(entry).code(language, code).groups([groups]).size([256])
    };
    // Far more than the cache, which grows with the card.
    let bytes =
        (units << 23).clamp(64 << 20, 1 << 30).min(device.max_buffer_bytes.unwrap_or(u64::MAX))
            >> 15
            << 15;
    let copy = step("copy", include_str!("copy.wgsl"), bytes >> 15)
        .scalar(U32, bytes / 32)
        .buffer("memory")
        .buffer("seeds")
        .buffer("out");
    // Two ones in each element, since filling goes by the element.
    let memory = Buffer::scratch(U64, [bytes / 8]).constant(1_i64 << 32 | 1);
    let workload = base("memory", 1).buffer("memory", memory).bytes(bytes).variant("copy", [copy]);
    let mut gauges = vec![Gauge { workload, measures: Measures::Memory, threads: None }];
    for (element, in_cpp) in [(F32, "float"), (F64, "double")] {
        if device.elements.as_ref().is_some_and(|all| !all.contains(&element)) {
            continue;
        }
        let (groups, rounds) = (32 * units, if units > 2 { 8192_u64 } else { 512 });
        let enable = if element == F64 { "enable wgpu_f64;" } else { "" };
        let wgsl = format!("{enable} alias Real = {element};\n{}", include_str!("arithmetic.wgsl"));
        let (entry, one) = if language == "wgsl" {
            ("arithmetic".into(), F32)
        } else {
            (format!("arithmetic<{in_cpp}>"), element)
        };
        let kernel = step(&entry, &wgsl, groups)
            .scalar(U32, rounds)
            .scalar(one, 1.0)
            .buffer("seeds")
            .buffer("out");
        let workload = base(&element.to_string(), 0)
            .flops(2 * 8 * rounds * groups * 256)
            .variant("multiply_add", [kernel]);
        gauges.push(Gauge { workload, measures: Measures::Arithmetic(element), threads: None });
    }
    gauges
}
