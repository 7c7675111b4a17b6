//! rocprofv3's CSV files, one for each kind of record.

use kernmark_core::{Agent, Attributes, Result, SpanKind};

use super::row::{Column, Row};
use super::table::Table;
use crate::names;
use crate::read::number;
use crate::read::reading::{Detail, Reading};
use crate::read::values::{agent, axes, set_ends};

/// Emits a span for each row that `describe` accepts, with the columns that all the files share.
fn spans(
    table: Table,
    reading: &mut Reading,
    (kind, name): (SpanKind, &str),
    mut describe: impl FnMut(&Row, &str, &mut Attributes) -> Result<()>,
) -> Result<()> {
    let timed = table.columns([name, "Start_Timestamp", "End_Timestamp"])?;
    let [domain] = table.columns(["Domain"])?;
    let mut ids = table.columns(["Process_Id", "Correlation_Id"])?;
    if reading.is_alone && reading.detail == Detail::Totals && kind != SpanKind::Api {
        // With no file of calls, there is nothing for a summary to join these to.
        ids = [None; 2];
    }
    let details = table.columns(["Thread_Id", "Stream_Id"])?;
    table.each(reading, |row, reading| {
        let domain = row.bytes(domain).trim_ascii();
        let kind = match domain.starts_with(b"MARKER_") {
            true if !domain.starts_with(b"MARKER_CORE") => return Ok(()),
            true => SpanKind::Range,
            false => kind,
        };
        let Some(mut span) = row.span(kind, timed, reading)? else { return Ok(()) };
        let known = &mut span.attributes;
        let [process, correlation] = row.numbers(ids)?;
        known.process = process.or(reading.process);
        known.correlation = correlation.filter(|id| *id != 0);
        if reading.is_full() || kind != SpanKind::Dispatch || known.correlation.is_some() {
            [known.thread, known.stream] = row.numbers(details)?;
        }
        describe(row, &span.name, known)?;
        reading.emit(span);
        Ok(())
    })
}

/// `4` and `Agent 4` count all agents. `GPU 0` counts those of one type, so it stays a name.
fn agent_in(row: &Row, column: Column) -> Option<Agent> {
    let cell = row.bytes(column).trim_ascii();
    if let Some(index) = number::digits(cell.strip_prefix(b"Agent ").unwrap_or(cell)) {
        return agent(Some(index));
    }
    if !cell.first()?.is_ascii_alphabetic() {
        return agent(row.number(column).ok()?);
    }
    let mut agent = Agent::default();
    agent.name = Some(row.text(column));
    Some(agent)
}

pub(super) fn calls(table: Table, reading: &mut Reading) -> Result<()> {
    spans(table, reading, (SpanKind::Api, "Function"), |_, _, _| Ok(()))
}

pub(super) fn kernels(table: Table, reading: &mut Reading) -> Result<()> {
    let [agent, gpu] = table.columns(["Agent_Id", "GPU_ID"])?;
    let ids = table.columns(["Queue_Id", "Kernel_Id"])?;
    let group = table.columns(["Workgroup_Size_X", "Workgroup_Size_Y", "Workgroup_Size_Z"])?;
    let grid = table.columns(["Grid_Size_X", "Grid_Size_Y", "Grid_Size_Z"])?;
    let is_full = reading.is_full();
    spans(table, reading, (SpanKind::Dispatch, "Kernel_Name"), |row, _, known| {
        known.device = agent_in(row, agent.or(gpu));
        if is_full {
            [known.queue_index, known.kernel_handle] = row.numbers(ids)?;
            known.workgroup_size = axes(row.numbers(group)?);
            known.global_size = axes(row.numbers(grid)?);
        }
        Ok(())
    })
}

pub(super) fn copies(table: Table, reading: &mut Reading) -> Result<()> {
    let [source, destination] = table.columns(["Source_Agent_Id", "Destination_Agent_Id"])?;
    let [bytes, size] = table.columns(["Bytes", "Size"])?;
    spans(table, reading, (SpanKind::Transfer, "Direction"), |row, name, known| {
        known.direction = names::direction(name);
        known.bytes = row.number(bytes.or(size))?;
        set_ends(known, agent_in(row, source), agent_in(row, destination));
        Ok(())
    })
}

pub(super) fn allocations(table: Table, reading: &mut Reading) -> Result<()> {
    let [agent, size, address] = table.columns(["Agent_Id", "Allocation_Size", "Address"])?;
    spans(table, reading, (SpanKind::Allocation, "Operation"), |row, name, known| {
        known.address = row.number(address)?;
        // A free's agent and size are written as zeros that mean nothing.
        if !names::is_free(name) {
            known.device = agent_in(row, agent);
            known.bytes = row.number(size)?;
        }
        Ok(())
    })
}

pub(super) fn agents(table: Table, reading: &mut Reading) -> Result<()> {
    let [index, name] = table.columns(["Logical_Node_Id", "Name"])?;
    table.each(reading, |row, reading| {
        let named = row.number(index)?.map(|index| (index, row.text(name)));
        reading.facts.device_names.extend(named.filter(|(_, name)| !name.is_empty()));
        Ok(())
    })
}
