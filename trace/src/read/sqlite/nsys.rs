//! The SQLite export of Nsight Systems.

use std::collections::BTreeMap;

use foldhash::HashMap;
use kernmark_core::codes::Code;
use kernmark_core::{Agent, Direction, Result, Span, SpanKind};

use super::database::{Cell, Database, with_common};
use crate::names;
use crate::read::reading::Reading;
use crate::read::values::{agent, axes, set_grid};

const CALLS: &str = "CUPTI_ACTIVITY_KIND_RUNTIME";
const KERNELS: &str = "CUPTI_ACTIVITY_KIND_KERNEL";
const COPIES: &str = "CUPTI_ACTIVITY_KIND_MEMCPY";
const FILLS: &str = "CUPTI_ACTIVITY_KIND_MEMSET";
const RANGES: &str = "NVTX_EVENTS";
const COMMON: [&str; 6] = ["start!", "end!", "correlationId", "globalPid", "deviceId", "streamId"];

/// The types of NVTX's events that are ranges: pushed and popped, or started and ended.
const RANGE_TYPES: [u64; 4] = [59, 60, 70, 71];

/// CUPTI's kinds of copy by number, as PyTorch spells them. A is an array, and P a peer.
const COPY_KINDS: [&str; 14] = [
    "",
    "HtoD",
    "DtoH",
    "HtoA",
    "AtoH",
    "AtoA",
    "AtoD",
    "DtoA",
    "DtoD",
    "HtoH",
    "PtoP",
    "HtoD (Unified)",
    "DtoH (Unified)",
    "DtoD (Unified)",
];

struct Export<'a> {
    database: &'a Database,
    strings: HashMap<u64, String>,
    /// Where the clock begins: below zero if work was under way when the capture started.
    earliest: i64,
    cards: Cards,
}

/// The card behind each process's own CUDA device numbers, which `CUDA_VISIBLE_DEVICES` changes.
/// Under no process stands the card that all of them agree on.
#[derive(Default)]
struct Cards(HashMap<(Option<u64>, u64), Option<u64>>);

impl Cards {
    fn read(database: &Database, reading: &mut Reading) -> Result<Self> {
        let mut cards = Self::default();
        let columns = ["pid", "cudaId", "gpuId"];
        database.each("TARGET_INFO_CUDA_DEVICE", columns, reading, |cells, _| {
            let [process, Some(device), Some(card)] = cells.map(Cell::number) else { return };
            for process in [process, None] {
                let known = cards.0.entry((process, device)).or_insert(Some(card));
                known.take_if(|known| *known != card);
            }
        })?;
        Ok(cards)
    }

    fn are_listed(&self) -> bool {
        !self.0.is_empty()
    }

    /// A number that the list lacks gives no device, since it could be taken for another card's.
    fn agent(&self, process: Option<u64>, device: Cell) -> Option<Agent> {
        let device = device.number()?;
        agent(if self.are_listed() { *self.0.get(&(process, device))? } else { Some(device) })
    }
}

pub(super) fn read(database: &Database, reading: &mut Reading) -> Result<()> {
    let cards = Cards::read(database, reading)?;
    let mut export = Export { database, strings: HashMap::default(), earliest: 0, cards };
    database.each("StringIds", ["id!", "value!"], reading, |[id, value], _| {
        export.strings.extend(id.number().zip(value.text()));
    })?;
    for table in [CALLS, KERNELS, COPIES, FILLS, RANGES] {
        database.each(table, ["start!"], reading, |[start], _| {
            export.earliest = export.earliest.min(start.signed().unwrap_or(0));
        })?;
    }
    name_devices(database, &export.cards, reading)?;
    export.calls(reading)?;
    export.ranges(reading)?;
    export.kernels(reading)?;
    export.copies_and_fills(reading)?;
    if database.has("CUPTI_ACTIVITY_KIND_GRAPH_TRACE")? {
        let message = "CUDA graphs were recorded whole, so their kernels are in no total; \
                       record with `--cuda-graph-trace=node`";
        reading.warn(Code::WholeGraphs, message);
    }
    Ok(())
}

/// The export numbers its cards in two ways. Unless it lists each process's cards, it does not say
/// which one its records use, and a device is named only where both give the same model.
fn name_devices(database: &Database, cards: &Cards, reading: &mut Reading) -> Result<()> {
    let mut names = BTreeMap::<u64, Option<String>>::new();
    database.each(
        "TARGET_INFO_GPU",
        ["id", "cuDevice", "name"],
        reading,
        |[id, cuda, name], _| {
            let cuda = cuda.number().filter(|_| !cards.are_listed());
            for index in id.number().into_iter().chain(cuda) {
                let known = names.entry(index).or_insert(name.text());
                known.take_if(|known| Some(&*known) != name.text().as_ref());
            }
        },
    )?;
    reading.facts.device_names.extend(names.into_iter().filter_map(|(id, name)| Some((id, name?))));
    Ok(())
}

impl Export<'_> {
    fn name(&self, id: Cell) -> &str {
        id.number().and_then(|id| self.strings.get(&id)).map_or("", String::as_str)
    }

    /// A span from its start, end, correlation id, global thread or process id, device and stream.
    fn span(
        &self,
        name: &str,
        kind: SpanKind,
        cells: [Cell; 6],
        reading: &mut Reading,
    ) -> Option<Box<Span>> {
        let [start, end, correlation, global_id, device, stream] = cells;
        let time = |cell: Cell| cell.signed()?.checked_sub(self.earliest)?.try_into().ok();
        let mut span = reading.between(name, kind, time(start), time(end))?;
        let known = &mut span.attributes;
        known.correlation = correlation.number().filter(|id| *id != 0);
        let id_bits =
            |shift: u32| global_id.signed().map(|id| (id.cast_unsigned() >> shift) & 0xff_ffff);
        known.process = id_bits(24);
        known.thread = id_bits(0).filter(|_| matches!(kind, SpanKind::Api | SpanKind::Range));
        (known.device, known.stream) = (self.cards.agent(known.process, device), stream.number());
        Some(span)
    }

    fn calls(&self, reading: &mut Reading) -> Result<()> {
        let columns =
            ["nameId!", "returnValue", "start!", "end!", "correlationId", "globalTid", "", ""];
        self.database.each(CALLS, columns, reading, |[name, returned, rest @ ..], reading| {
            if let Some(mut span) =
                self.span(unversioned(self.name(name)), SpanKind::Api, rest, reading)
            {
                span.attributes.return_value = returned.text();
                reading.emit(span);
            }
        })
    }

    fn ranges(&self, reading: &mut Reading) -> Result<()> {
        let columns = ["eventType!", "text", "textId", "start!", "end", "", "globalTid", "", ""];
        self.database.each(RANGES, columns, reading, |[sort, text, id, rest @ ..], reading| {
            let name = text.text().unwrap_or_else(|| self.name(id).into());
            if sort.number().is_some_and(|sort| RANGE_TYPES.contains(&sort))
                && let Some(span) = self.span(&name, SpanKind::Range, rest, reading)
            {
                reading.emit(span);
            }
        })
    }

    fn kernels(&self, reading: &mut Reading) -> Result<()> {
        let name = "demangledName|mangledName|shortName!";
        let columns: [_; 13] =
            with_common(&[name, "gridX", "gridY", "gridZ", "blockX", "blockY", "blockZ"], COMMON);
        self.database.each(
            KERNELS,
            columns,
            reading,
            |[name, x, y, z, a, b, c, rest @ ..], reading| {
                if let Some(mut span) =
                    self.span(self.name(name), SpanKind::Dispatch, rest, reading)
                {
                    let [grid, block] =
                        [[x, y, z], [a, b, c]].map(|size| axes(size.map(Cell::number)));
                    set_grid(&mut span.attributes, grid, block);
                    reading.emit(span);
                }
            },
        )
    }

    fn copies_and_fills(&self, reading: &mut Reading) -> Result<()> {
        let columns: [_; 10] =
            with_common(&["copyKind", "bytes", "srcDeviceId", "dstDeviceId"], COMMON);
        self.database.each(
            COPIES,
            columns,
            reading,
            |[kind, bytes, from, to, rest @ ..], reading| {
                let kind =
                    kind.number().and_then(|kind| COPY_KINDS.get(kind as usize)).unwrap_or(&"");
                let name = format!("Memcpy {kind}");
                let Some(mut span) = self.span(name.trim_end(), SpanKind::Transfer, rest, reading)
                else {
                    return;
                };
                let known = &mut span.attributes;
                (known.bytes, known.direction) = (bytes.number(), names::direction(kind));
                let card = |named: Cell| self.cards.agent(known.process, named);
                let end = |named: Cell, is_host: [Direction; 2]| match known.direction {
                    Some(way) if is_host.contains(&way) => None,
                    Some(_) if *kind != "PtoP" => card(named).or(known.device.clone()),
                    _ => card(named),
                };
                let source = end(from, [Direction::HostToDevice, Direction::HostToHost]);
                known.destination = end(to, [Direction::DeviceToHost, Direction::HostToHost]);
                known.source = source;
                reading.emit(span);
            },
        )?;
        let columns: [_; 7] = with_common(&["bytes"], COMMON);
        self.database.each(FILLS, columns, reading, |[bytes, rest @ ..], reading| {
            if let Some(mut span) = self.span("Memset", SpanKind::Fill, rest, reading) {
                span.attributes.bytes = bytes.number();
                reading.emit(span);
            }
        })
    }
}

/// `cudaMalloc_v3020` carries the CUDA version that brought it in. `cuMemAlloc_v2` is a name.
fn unversioned(call: &str) -> &str {
    match call.rsplit_once("_v") {
        Some((name, version)) if version.len() >= 4 && version.parse::<u32>().is_ok() => name,
        _ => call,
    }
}
