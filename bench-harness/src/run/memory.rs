//! Whether the targets of a group can be alive at once.

use crate::targets::Target;

/// The share of the host's or a card's memory that a group may fill.
const USABLE: f64 = 0.9;

pub fn fit_together(targets: &[&Target], free_host_bytes: f64) -> bool {
    targets.len() == 1 || fit_on_the_host(targets, free_host_bytes) && fit_on_their_cards(targets)
}

/// The size of the memory of its device, where that is not the host's.
fn own_memory_bytes(target: &Target) -> Option<u64> {
    target.device()?.memory_bytes
}

fn fit_on_the_host(targets: &[&Target], free_bytes: f64) -> bool {
    let on_the_host = targets.iter().filter(|target| own_memory_bytes(target).is_none());
    let held: f64 = on_the_host.map(|target| target.case.worker_bytes()).sum();
    let copied = targets.iter().map(|target| target.case.copying_bytes()).fold(0.0, f64::max);
    held + copied < USABLE * free_bytes
}

fn fit_on_their_cards(targets: &[&Target]) -> bool {
    targets.iter().all(|target| {
        let beside = targets.iter().filter(|other| other.is_on_device_of(target));
        let held: f64 = beside.map(|other| other.case.card_bytes()).sum();
        own_memory_bytes(target).is_none_or(|bytes| held < USABLE * bytes as f64)
    })
}
