//! rocprofv3's database. Its tables carry the run's id in their names, so its views are read.

use foldhash::HashMap;
use kernmark_core::{Result, Span, SpanKind};

use super::database::{Cell, Database, with_common};
use crate::names;
use crate::read::reading::Reading;
use crate::read::values::{agent, axes, set_ends};

/// `stack_id` ties a call to its work; `corr_id` is an id that the application may set.
const COMMON: [&str; 6] = ["start!", "end!", "pid", "tid", "stack_id", "stream_id"];
const AGENT: &str = "agent_abs_index|agent_absolute_index";

/// A row's id is unique only within its run.
type Key = (Option<String>, Option<u64>);

fn key(guid: Cell, id: Cell) -> Key {
    (guid.text(), id.number())
}

pub(super) fn read(database: &Database, reading: &mut Reading) -> Result<()> {
    let columns = ["absolute_index", "name", "product_name"];
    database.each("rocpd_info_agent", columns, reading, |[index, name, product], reading| {
        let name = name.text().filter(|name| !name.is_empty()).or(product.text());
        reading.facts.device_names.extend(index.number().zip(name));
    })?;
    calls(database, reading)?;
    kernels(database, reading)?;
    copies(database, reading)?;
    allocations(database, reading)
}

fn span(
    name: Option<String>,
    kind: SpanKind,
    common: [Cell; 6],
    reading: &mut Reading,
) -> Option<Box<Span>> {
    let [start, end, process, thread, correlation, stream] = common.map(Cell::number);
    let mut span = reading.between(name.unwrap_or_default(), kind, start, end)?;
    let known = &mut span.attributes;
    (known.process, known.thread, known.stream) = (process, thread, stream);
    known.correlation = correlation.filter(|id| *id != 0);
    Some(span)
}

fn calls(database: &Database, reading: &mut Reading) -> Result<()> {
    let mut arguments = HashMap::<Key, Vec<(String, String)>>::default();
    if reading.is_full() {
        let columns = ["guid", "id", "name", "value"];
        database.each("region_args", columns, reading, |[guid, id, name, value], _| {
            arguments.entry(key(guid, id)).or_default().extend(name.text().zip(value.text()));
        })?;
    }
    let columns: [_; 11] = with_common(&["name!", "category", "guid", "id", "extdata"], COMMON);
    database.each(
        "regions",
        columns,
        reading,
        |[name, category, guid, id, more, rest @ ..], reading| {
            let (category, mut name) = (category.text().unwrap_or_default(), name.text());
            let kind = match category.starts_with("MARKER") {
                true if !category.starts_with("MARKER_CORE") => return,
                true => SpanKind::Range,
                false => SpanKind::Api,
            };
            if kind == SpanKind::Range {
                // Its name is then that of ROCTx's function.
                let told = more
                    .text()
                    .and_then(|text| serde_json::from_str::<serde_json::Value>(&text).ok());
                name = told.and_then(|told| Some(told["message"].as_str()?.to_owned())).or(name);
            }
            let Some(mut span) = span(name, kind, rest, reading) else { return };
            if let Some(arguments) = arguments.remove(&key(guid, id)) {
                let size = arguments.iter().find(|(name, _)| name == "size" || name == "sizeBytes");
                span.attributes.bytes = size.and_then(|(_, value)| value.parse().ok());
                let pairs: Vec<_> =
                    arguments.iter().map(|(name, value)| format!("{name}={value}")).collect();
                span.attributes.arguments = Some(pairs.join(";"));
            }
            reading.emit(span);
        },
    )
}

fn kernels(database: &Database, reading: &mut Reading) -> Result<()> {
    let mut handles = HashMap::<Key, u64>::default();
    database.each(
        "kernel_symbols",
        ["guid", "id", "kernel_object"],
        reading,
        |[guid, id, object], _| {
            handles.extend(
                object.number().filter(|handle| *handle != 0).map(|handle| (key(guid, id), handle)),
            );
        },
    )?;
    // `grid_size_x` counts work-items in one version and work-groups in the next; `grid_x` is safe.
    let sizes = ["workgroup_x", "workgroup_y", "workgroup_z", "grid_x", "grid_y", "grid_z"];
    let own = [&["name!", "guid", "kernel_id", AGENT, "queue_id"][..], &sizes].concat();
    let columns: [_; 17] = with_common(&own, COMMON);
    database.each("kernels", columns, reading, |cells, reading| {
        let [name, guid, kernel, device, queue, a, b, c, x, y, z, rest @ ..] = cells;
        let Some(mut span) = span(name.text(), SpanKind::Dispatch, rest, reading) else { return };
        let known = &mut span.attributes;
        known.kernel_handle = handles.get(&key(guid, kernel)).copied().or(kernel.number());
        (known.device, known.queue_index) = (agent(device.number()), queue.number());
        known.workgroup_size = axes([a, b, c].map(Cell::number));
        known.global_size = axes([x, y, z].map(Cell::number));
        reading.emit(span);
    })
}

fn copies(database: &Database, reading: &mut Reading) -> Result<()> {
    let from = "src_agent_abs_index|src_agent_absolute_index";
    let to = "dst_agent_abs_index|dst_agent_absolute_index";
    let columns: [_; 12] =
        with_common(&["name!", "size", from, "src_device", to, "dst_device"], COMMON);
    database.each("memory_copies", columns, reading, |cells, reading| {
        let [name, size, from, from_name, to, to_name, rest @ ..] = cells;
        let Some(mut span) = span(name.text(), SpanKind::Transfer, rest, reading) else { return };
        let known = &mut span.attributes;
        (known.bytes, known.direction) = (size.number(), names::direction(&span.name));
        let [source, destination] = [(from, from_name), (to, to_name)].map(|(index, name)| {
            let mut end = agent(index.number()).unwrap_or_default();
            end.name = name.text();
            (end != Default::default()).then_some(end)
        });
        set_ends(known, source, destination);
        reading.emit(span);
    })
}

fn allocations(database: &Database, reading: &mut Reading) -> Result<()> {
    let columns: [_; 10] = with_common(&["type!", "size", "address", AGENT], COMMON);
    database.each("memory_allocations", columns, reading, |cells, reading| {
        let [name, size, address, device, rest @ ..] = cells;
        let Some(mut span) = span(name.text(), SpanKind::Allocation, rest, reading) else { return };
        let known = &mut span.attributes;
        known.bytes = size.number().filter(|size| *size > 0 || !names::is_free(&span.name));
        known.address = address.signed().map(i64::cast_unsigned);
        known.device = agent(device.number());
        reading.emit(span);
    })
}
