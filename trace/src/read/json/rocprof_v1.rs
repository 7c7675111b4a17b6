//! The first rocprof's `results.json`. Its `ts` and `dur` are cut to microseconds, so the times
//! come from `args`.

use std::collections::BTreeMap;

use kernmark_core::{Attributes, SpanKind};

use super::stream::Record;
use crate::format::Format;
use crate::names;
use crate::read::csv::rocprof_v1::{COLUMNS, describe};
use crate::read::number;
use crate::read::reading::Reading;
use crate::read::values::agent;

/// The process that stands for the first GPU.
const FIRST_GPU: u64 = 6;

/// A kernel as HIP tracing records it: its name, start, duration, device and stream.
type HipKernel = (String, [Option<u64>; 4]);

#[derive(Default)]
pub(super) struct Events {
    /// What the events of each named process are.
    kinds: BTreeMap<u64, Option<SpanKind>>,
    /// Held back, since the profiler may list the same kernels again, in full.
    hip_kernels: Vec<HipKernel>,
    has_full_kernels: bool,
}

impl Events {
    pub fn metadata(&mut self, Record { fields, args, .. }: Record, reading: &mut Reading) {
        let (Some(b"process_name"), Some(process), Some(name)) =
            (fields.bare("name"), fields.integer("pid"), args.bare("name"))
        else {
            return;
        };
        let kind = match name {
            b"CPU HIP API" | b"CPU HSA API" if reading.format != Some(Format::Kernmark) => {
                reading.format = Some(Format::RocprofV1Json);
                Some(SpanKind::Api)
            }
            b"COPY" => Some(SpanKind::Transfer),
            [b'G', b'P', b'U', index @ ..] => number::digits(index).map(|_| SpanKind::Dispatch),
            _ => None,
        };
        self.kinds.insert(process, kind);
    }

    pub fn event(&mut self, Record { fields, args, .. }: Record, reading: &mut Reading) {
        let (Some(_), Some(process)) = (args.raw("BeginNs"), fields.integer("pid")) else { return };
        reading.format = Some(Format::RocprofV1Json);
        let unnamed = match process {
            1 => Some(SpanKind::Transfer),
            2 | 3 => Some(SpanKind::Api),
            FIRST_GPU..518 => Some(SpanKind::Dispatch),
            _ => None,
        };
        let Some(kind) = self.kinds.get(&process).copied().unwrap_or(unnamed) else { return };
        let name = args.text("KernelName").or_else(|| fields.text("name")).unwrap_or_default();
        // HIP tracing lists a queue's waits among its kernels.
        if name.trim_matches('"') == "<barrier packet>" {
            return;
        }
        let start = args.integer("BeginNs");
        let duration = args.integer("DurationNs");
        let duration = duration.or_else(|| args.integer("EndNs")?.checked_sub(start?));
        if kind == SpanKind::Dispatch && args.raw("KernelName").is_none() {
            let device = args.integer("dev-id").or(process.checked_sub(FIRST_GPU));
            let stream = args.integer("stream-id");
            return self.hip_kernels.push((name.into(), [start, duration, device, stream]));
        }
        let Some(mut span) = reading.lasting(name, kind, start, duration) else { return };
        let known = &mut span.attributes;
        (known.process, known.thread) = (args.integer("pid"), args.integer("tid"));
        match kind {
            SpanKind::Dispatch => {
                self.has_full_kernels = true;
                describe(known, COLUMNS.map(|key| args.integer(key)));
                // The file has no ids, but a kernel's `hsa_dispatch` stands at exactly this time.
                known.correlation = known.launch_ns;
            }
            SpanKind::Transfer => {
                known.direction = names::direction(&span.name);
                known.device = agent(args.integer("dev-id"));
            }
            _ if span.name == "hsa_dispatch" => known.correlation = start,
            _ if reading.is_full() => {
                describe_call(known, &span.name, &args.text("args").unwrap_or_default());
            }
            _ => {}
        }
        reading.emit(span);
    }

    pub fn finish(self, reading: &mut Reading) {
        if self.has_full_kernels {
            return;
        }
        for (name, [start, duration, device, stream]) in self.hip_kernels {
            if let Some(mut span) = reading.lasting(name, SpanKind::Dispatch, start, duration) {
                (span.attributes.device, span.attributes.stream) = (agent(device), stream);
                reading.emit(span);
            }
        }
    }
}

/// HSA calls read `(a, b) = result`, and HIP calls `( name(a) name(b))`.
fn describe_call(known: &mut Attributes, name: &str, written: &str) {
    let Some(written) = written.strip_prefix('(') else { return };
    let (arguments, returned) = match written.rsplit_once(") = ") {
        Some((arguments, returned)) => (arguments, Some(returned.trim())),
        None => (written.strip_suffix(')').unwrap_or(written), None),
    };
    let named = |key: &&str| Some(arguments.split_once(*key)?.1.split_once(')')?.0);
    let size = match name {
        "hsa_memory_allocate" | "hsa_amd_memory_pool_allocate" => arguments.split(", ").nth(1),
        "hsa_memory_copy" => arguments.split(", ").nth(2),
        "hsa_amd_memory_async_copy" => arguments.split(", ").nth(4),
        _ => [" size(", " sizeBytes("].iter().find_map(named),
    };
    known.bytes = size.and_then(|size| number::integer(size.as_bytes()));
    known.arguments = Some(arguments.trim().to_owned());
    known.return_value = returned.filter(|value| *value != "void").map(str::to_owned);
}
