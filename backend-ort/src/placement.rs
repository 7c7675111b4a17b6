//! Whether a model's nodes ran on the provider that was asked for.

use kernmark_core::codes::Code;
use kernmark_core::{Device, Error, ErrorKind, Result, Warning};

use crate::profile::{Event, Profile};

/// A provider that takes the nodes which the device's own does not.
pub struct Fallback {
    /// Its name as a device.
    pub alias: &'static str,
    /// What messages call it.
    pub name: &'static str,
    /// The code of the warning that it took some.
    code: Code,
}

const CPU: Fallback = Fallback { alias: "cpu", name: "CPU", code: Code::CpuFallback };
const CUDA: Fallback = Fallback { alias: "cuda", name: "CUDA provider", code: Code::CudaFallback };

/// The provider that ran a node, unless it is the device's own.
pub fn fallback(node: &Event, device: &Device) -> Option<&'static Fallback> {
    let provider = match &*node.args.provider {
        crate::device::CPU => &CPU,
        // The library adds these copies itself, so no provider has refused them.
        "CUDAExecutionProvider" if !node.args.op_name.starts_with("Memcpy") => &CUDA,
        _ => return None,
    };
    if device.alias.as_deref() == Some(provider.alias) { None } else { Some(provider) }
}

/// From a profile of one run: a warning for each other provider that took some nodes, and an error
/// if one took the work.
pub fn check(profile: &Profile, device: &Device) -> Result<Vec<Warning>> {
    let nodes: Vec<_> = profile.nodes().collect();
    let own: Vec<_> = nodes.iter().filter(|node| fallback(node, device).is_none()).collect();
    let has_own_nodes = own.iter().any(|node| !node.args.op_name.starts_with("Memcpy"));
    // A provider that compiles gives its part of the graph as one node, under a name of its own.
    let has_own_work = own.iter().any(|node| node.is_heavy() || node.args.op_name.contains('_'));

    let mut warnings = Vec::new();
    for Fallback { alias, name, code } in [CUDA, CPU] {
        let was_taken = |node: &&Event| fallback(node, device).is_some_and(|to| to.alias == alias);
        let mut taken: Vec<_> = nodes.iter().copied().filter(was_taken).collect();
        taken.sort_by_key(|node| std::cmp::Reverse((node.is_heavy(), node.dur)));
        let Some(worst) = taken.first() else { continue };
        let share = format!("{} of {} nodes", taken.len(), nodes.len());
        let examples = examples(&taken);
        let asked = &device.name;
        if !has_own_nodes || worst.is_heavy() && !has_own_work {
            let message = format!(
                "the {asked} left the work to the {name}, in {share} such as {examples}; use \
                 --device {alias} for that time"
            );
            return Err(Error::new(ErrorKind::Unsupported, message));
        }
        let message = format!(
            "{share} fell back to the {name}, such as {examples}, so this is not the {asked}'s \
             time alone; --profile marks each"
        );
        warnings.push(Warning::new(code, message));
    }
    Ok(warnings)
}

fn examples(nodes: &[&Event]) -> String {
    let named =
        |node: &&Event| format!("{} ({})", node.node().unwrap_or_default(), node.args.op_name);
    nodes.iter().take(4).map(named).collect::<Vec<_>>().join(", ")
}
