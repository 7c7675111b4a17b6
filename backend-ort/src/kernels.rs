//! Matches the kernels in a profile with the executions of the nodes that queued them.
//!
//! A kernel's name cannot tell where an iteration starts: a node may queue one kernel many times,
//! and a loop runs a node many times. The host's events tell, so each kernel is tied to one of them.

use std::collections::{BTreeMap, HashMap};

use kernmark_core::{Error, ErrorKind, Result};

use crate::profile::Event;

/// One execution of a node, with the kernels that it queued. There is at least one.
pub struct Execution<'a> {
    pub node: &'a Event,
    pub kernels: Vec<&'a Event>,
}

/// The executions that queued any kernel, in the host's order.
pub fn executions(events: &[Event]) -> Result<Vec<Execution<'_>>> {
    // Both hold indices into `events`.
    let mut executions_of: HashMap<&str, Vec<usize>> = HashMap::new();
    let mut queued_by: BTreeMap<usize, Vec<&Event>> = BTreeMap::new();
    let mut webgpu_kernels_of: BTreeMap<&str, Vec<&Event>> = BTreeMap::new();
    for (index, event) in events.iter().enumerate() {
        if let Some(node) = event.node() {
            executions_of.entry(node).or_default().push(index);
        } else if let Some(node) = event.traced_parent() {
            // The library puts these straight after their execution.
            if let Some(latest) = executions_of.get(node).and_then(|all| all.last()) {
                queued_by.entry(*latest).or_default().push(event);
            }
        } else if let Some(node) = event.webgpu_parent() {
            // These all come at the end, and on another clock.
            webgpu_kernels_of.entry(node).or_default().push(event);
        }
    }
    for (node, kernels) in webgpu_kernels_of {
        let Some(executions) = executions_of.get(node) else { continue };
        let shares = share_out(&kernels, executions.len()).ok_or_else(|| {
            let message = format!(
                "the node `{node}` queues other kernels from one execution to the next, so ONNX \
                 Runtime's profile does not tell whose they are; profile it on another device"
            );
            Error::new(ErrorKind::Unsupported, message)
        })?;
        queued_by.extend(executions.iter().copied().zip(shares));
    }
    let execution = |(index, kernels)| Execution { node: &events[index], kernels };
    Ok(queued_by.into_iter().map(execution).collect())
}

/// Divides a node's kernels among its executions, if those all queued the same ones. The first may
/// have queued more beforehand, as to lay out its weights.
fn share_out<'a>(kernels: &[&'a Event], executions: usize) -> Option<Vec<Vec<&'a Event>>> {
    let repeats_every = |each: &usize| {
        let regular = &kernels[kernels.len() - each * executions..];
        regular.iter().zip(&regular[*each..]).all(|(earlier, later)| earlier.name == later.name)
    };
    let each = (1..=kernels.len() / executions).rev().find(repeats_every)?;
    let (first, rest) = kernels.split_at(kernels.len() - each * (executions - 1));
    Some(std::iter::once(first).chain(rest.chunks(each)).map(<[_]>::to_vec).collect())
}
