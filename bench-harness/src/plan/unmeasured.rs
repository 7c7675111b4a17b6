//! Under `--against`, finds the changed sources that no device here runs.

use std::collections::{BTreeSet, HashSet};
use std::path::PathBuf;

use kernmark_core::Body;
use kernmark_host::sources::{digest, with_includes};
use kernmark_workload::Case;

use crate::targets::{Placer, Target};

/// Gives each target that cannot run the first of its files that has changed, and that nothing measures.
pub fn mark_unmeasured(targets: &mut [Target], old: Option<&Case>, placer: &Placer<'_>) {
    // A `.cu` file's host functions say nothing of its kernels.
    let is_for_the_host = |language: &str| ["c", "cpp"].contains(&language);
    let mut measured = HashSet::new();
    for target in targets.iter() {
        let Ok((_, index)) = target.placement else { continue };
        let (language, body) = &target.configuration().bodies[index];
        let is_own_language = |path: &PathBuf| {
            !is_for_the_host(language)
                || path.extension().is_none_or(|end| end != "cu" && end != "hip")
        };
        measured.extend(files_of(body).into_iter().filter(is_own_language));
    }
    let old_bodies = old.iter().flat_map(|case| &case.configurations).flat_map(|own| &own.bodies);
    let old_files: BTreeSet<_> = old_bodies.flat_map(|(_, body)| files_of(body)).collect();
    let identity = |path: &PathBuf| (path.file_name().map(PathBuf::from), digest(path));
    let unchanged: HashSet<_> = old_files.iter().map(identity).collect();

    for target in targets.iter_mut().filter(|target| !target.can_run()) {
        let backends = placer.backends_of(target.configuration());
        let own =
            backends.iter().find(|(name, _)| *name == target.backend).map(|(_, index)| *index);
        let bodies = target.configuration().bodies.iter().enumerate();
        let bodies = bodies.filter(|(index, _)| own.is_none_or(|own| own == *index));
        let changed = bodies
            .flat_map(|(_, (_, body))| files_of(body))
            .find(|path| !measured.contains(path) && !unchanged.contains(&identity(path)));
        target.unmeasured_change = changed;
    }
}

/// With all that its sources include.
fn files_of(body: &Body) -> BTreeSet<PathBuf> {
    body.steps().unwrap_or_default().iter().flat_map(with_includes).collect()
}
