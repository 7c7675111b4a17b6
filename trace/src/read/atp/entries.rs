//! The spans that one call or packet of an `.atp` file stands for.

use kernmark_core::{Agent, Attributes, Direction, Error, Result, SpanKind};

use crate::names;
use crate::read::number;
use crate::read::reading::Reading;
use crate::read::values::{axes, set_ends};

/// Where a call stands in the file.
pub(super) struct Place {
    pub thread: u64,
    pub sequence: u64,
    /// Counts the calls of all threads, and ties a call to its transfer.
    pub id: u64,
}

fn unescape(text: &str) -> String {
    let escapes = [("&nbsp;", " "), ("&comma;", ","), ("&lt;", "<"), ("&gt;", ">")];
    let escapes = escapes.into_iter().chain([("&#35;", "#"), ("&#64;", "@"), ("&amp;", "&")]);
    escapes.fold(text.to_owned(), |text, (escape, plain)| text.replace(escape, plain))
}

pub(super) fn whole(text: &str, what: &str) -> Result<u64> {
    text.parse().map_err(|_| Error::invalid(format!("expected {what}, and found `{text:.60}`")))
}

/// A number, bare or in the braces of a handle or the brackets of a pointer's target.
fn integer(text: &str) -> Option<u64> {
    number::integer(text.trim_matches(['{', '}', '[', ']']).as_bytes())
}

/// Emits a call from its line in the trace section and its line in the timestamp section.
pub(super) fn call(entry: &str, times: &str, place: &Place, reading: &mut Reading) -> Result<()> {
    let (head, arguments) = entry.split_once('(').unwrap_or((entry, ""));
    let arguments = unescape(arguments.rsplit_once(')').map_or(arguments, |(all, _)| all).trim());
    let (returned, name) = head.split_once('=').map_or((None, head), |(r, name)| (Some(r), name));
    let name = name.trim();

    // A long name runs into the start time, so the name is taken off before the line is split.
    let after_type = times.trim_start_matches(|c: char| c.is_ascii_digit()).trim_start();
    let times: Vec<_> = after_type.strip_prefix(name).unwrap_or("").split_whitespace().collect();
    let times: Option<Vec<u64>> = times.iter().map(|time| time.parse().ok()).collect();
    let Some([start, end, rest @ ..]) = times.as_deref() else {
        return Err(Error::invalid(format!("expected the start and end of a call to {name:.80}")));
    };
    let Some(mut span) = reading.between(name, SpanKind::Api, Some(*start), Some(*end)) else {
        return Ok(());
    };
    let values: Vec<_> =
        arguments.split(';').map(|pair| pair.split_once('=').map_or(pair, |(_, v)| v)).collect();
    let known = &mut span.attributes;
    known.thread = Some(place.thread);
    (known.sequence, known.displayed_sequence) = (Some(place.sequence), Some(place.sequence));
    known.return_value = returned.map(|value| value.trim().to_owned());
    known.bytes = size(name, &values);
    known.arguments = Some(arguments.clone());

    let succeeded = known.return_value.as_ref().is_none_or(|r| !r.starts_with("HSA_STATUS_ERROR"));
    let second = match (name, rest) {
        _ if !succeeded => None,
        ("hsa_memory_allocate" | "hsa_amd_memory_pool_allocate", _) => {
            known.address = values.last().copied().and_then(integer);
            Some((SpanKind::Allocation, start, end))
        }
        ("hsa_memory_free" | "hsa_amd_memory_pool_free", _) => {
            known.address = values.first().copied().and_then(integer);
            Some((SpanKind::Allocation, start, end))
        }
        ("hsa_memory_copy", _) => Some((SpanKind::Transfer, start, end)),
        ("hsa_amd_memory_async_copy" | "hsa_amd_memory_async_copy_rect", _) => {
            describe_copy(known, name.ends_with("_rect"), &values);
            // A lone number after the call's times is an internal id: the copy was not timed.
            reading.untimed += u64::from(rest.len() < 2);
            rest.first().zip(rest.get(1)).map(|(start, end)| (SpanKind::Transfer, start, end))
        }
        _ => None,
    };
    if let Some((kind, start, end)) = second
        && let Some(mut second) = reading.between(name, kind, Some(*start), Some(*end))
    {
        span.attributes.correlation = Some(place.id);
        second.attributes = span.attributes.clone();
        reading.emit(second);
    }
    reading.emit(span);
    Ok(())
}

fn size(call: &str, values: &[&str]) -> Option<u64> {
    let at = |index: usize| integer(values.get(index)?);
    match call {
        "hsa_memory_allocate"
        | "hsa_amd_memory_pool_allocate"
        | "hsa_memory_register"
        | "hsa_memory_deregister"
        | "hsa_amd_memory_lock" => at(1),
        "hsa_memory_copy" => at(2),
        "hsa_amd_memory_fill" => at(2)?.checked_mul(4),
        "hsa_amd_memory_async_copy" | "hsa_amd_interop_map_buffer" => at(4),
        "hsa_amd_memory_async_copy_rect" => {
            values.get(4)?.split(',').try_fold(1u64, |all, side| all.checked_mul(integer(side)?))
        }
        _ => None,
    }
}

fn describe_copy(known: &mut Attributes, is_rectangle: bool, values: &[&str]) {
    let agent_at = |index: usize| values.get(index).copied().and_then(agent);
    if is_rectangle {
        known.direction = values.get(6).copied().and_then(names::direction);
        match known.direction {
            Some(Direction::HostToDevice) => set_ends(known, None, agent_at(5)),
            _ => set_ends(known, agent_at(5), None),
        }
        return;
    }
    let (source, destination) = (agent_at(3), agent_at(1));
    known.direction = is_gpu(&source).zip(is_gpu(&destination)).map(|ends| match ends {
        (false, true) => Direction::HostToDevice,
        (true, false) => Direction::DeviceToHost,
        (true, true) => Direction::DeviceToDevice,
        (false, false) => Direction::HostToHost,
    });
    set_ends(known, source, destination);
}

/// The file gives an agent's name but not its type.
fn is_gpu(agent: &Option<Agent>) -> Option<bool> {
    let name = agent.as_ref()?.name.as_ref()?.to_lowercase();
    let is_cpu =
        ["cpu", "processor", "ryzen", "epyc", "xeon"].iter().any(|word| name.contains(word));
    (is_cpu || name.starts_with("gfx")).then_some(!is_cpu)
}

/// `{handle=22,name=gfx900}`, or `{22}` from older versions.
fn agent(text: &str) -> Option<Agent> {
    let text = text.trim_matches(['{', '}']).trim_start_matches("handle=");
    let (handle, name) = text.split_once(",name=").map_or((text, None), |(h, n)| (h, Some(n)));
    let mut agent = Agent::default();
    agent.handle = Some(integer(handle)?);
    agent.name = name.map(str::to_owned);
    Some(agent)
}

/// Emits a kernel from its line in the packet section.
pub(super) fn dispatch(
    line: &str,
    sequence: u64,
    has_queue_index: bool,
    reading: &mut Reading,
) -> Result<()> {
    let fields: Vec<_> = line.split_whitespace().collect();
    let [name, handle, start, end, device_name, device_handle, queue, rest @ ..] = &fields[..]
    else {
        return Err(Error::invalid("expected a kernel's name, handle, times, device and queue"));
    };
    let (start, end) = (whole(start, "a start time")?, whole(end, "an end time")?);
    let Some(mut span) =
        reading.between(unescape(name), SpanKind::Dispatch, Some(start), Some(end))
    else {
        return Ok(());
    };
    let known = &mut span.attributes;
    (known.sequence, known.displayed_sequence) = (Some(sequence), Some(sequence));
    known.kernel_handle = u64::from_str_radix(handle.trim_start_matches("0x"), 16).ok();
    let mut device = agent(device_handle).unwrap_or_default();
    device.name = (*device_name != "<UnknownDeviceName>").then(|| unescape(device_name));
    if has_queue_index {
        known.queue_index = integer(queue);
        // The profiler's own parser calls this field the queue's handle, but from version 5 its
        // writer puts the GPU's index there. No handle is that small.
        match rest.first().copied().and_then(integer) {
            index @ Some(..1024) => device.index = index,
            handle => known.queue_handle = handle,
        }
    } else {
        known.queue_handle = integer(queue);
    }
    known.device = Some(device);
    if let Some(packet) = rest.last().filter(|last| last.ends_with("}}")) {
        let packet: Vec<_> = packet.split(',').map(integer).collect();
        if let [_, setup, a, b, c, _, x, y, z, ..] = packet[..] {
            known.dimension = setup.map(|setup| (setup & 3) as u8).filter(|axes| *axes > 0);
            (known.workgroup_size, known.global_size) = (axes([a, b, c]), axes([x, y, z]));
        }
    }
    reading.emit(span);
    Ok(())
}
