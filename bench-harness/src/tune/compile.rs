//! Compiles many configurations on all cores, while nothing is being timed.

use std::collections::HashMap;
use std::sync::atomic::{AtomicUsize, Ordering};

use kernmark_core::host::cores;
use kernmark_core::{Error, ErrorKind, Result};

use crate::plan::Target;
use crate::worker::{Host, Worker};

/// The compilers' refusals of the targets with these indices.
pub fn refusals(
    host: &Host,
    targets: &[Target],
    indices: &[usize],
) -> Result<HashMap<usize, Error>> {
    let taken = AtomicUsize::new(0);
    let next = || indices.get(taken.fetch_add(1, Ordering::Relaxed)).copied();
    let work = || compile_each(host, targets, std::iter::from_fn(next));
    std::thread::scope(|scope| {
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, work).ok();
        let threads: Vec<_> = (0..cores().min(indices.len())).filter_map(spawn).collect();
        let mut all = HashMap::new();
        for own in threads.into_iter().filter_map(|thread| thread.join().ok()) {
            all.extend(own?);
        }
        Ok(all)
    })
}

fn compile_each(
    host: &Host,
    targets: &[Target],
    indices: impl Iterator<Item = usize>,
) -> Result<Vec<(usize, Error)>> {
    let mut refusals = Vec::new();
    let mut sound_worker = None;
    for index in indices {
        let target = &targets[index];
        let Ok((device, program)) = target.program() else { continue };
        let architecture = device.facts.get("architecture").map_or("", |name| name);
        let mut worker = sound_worker.take().map_or_else(|| Worker::start(host), Ok)?;
        let Err(error) = worker.compile(&target.backend, architecture, program) else {
            sound_worker = Some(worker);
            continue;
        };
        match error.kind() {
            ErrorKind::Unsupported => break,
            ErrorKind::Interrupted => return Err(error),
            ErrorKind::Compile | ErrorKind::Timeout => refusals.push((index, error)),
            // Screening meets it again, and tells of it.
            _ => {}
        }
    }
    Ok(refusals)
}
