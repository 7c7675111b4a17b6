//! Gives each step what a manifest's `[shared]` holds.

use super::Location;
use super::schema::{C_FAMILY, Manifest, Shared, StepTable};

/// Fails with the place of a step that is left with no source.
pub fn share(manifest: &mut Manifest) -> Result<(), Location> {
    let Manifest { shared, variants, prepare, .. } = manifest;
    for steps in variants.values_mut() {
        for step in &mut steps.value {
            add_to(step, shared, &steps.location)?;
        }
    }
    prepare.iter_mut().try_for_each(|step| add_to(&mut step.value, shared, &step.location))
}

fn add_to(step: &mut StepTable, shared: &Shared, table: &Location) -> Result<(), Location> {
    if step.source.value.is_empty() {
        let code = step.call.as_ref().or(step.entry.as_ref());
        let place = code.map_or(table, |code| &code.location);
        step.source = shared.source.clone().ok_or_else(|| place.clone())?;
    }
    if step.source.value.keys().any(|language| C_FAMILY.contains(&&**language)) {
        step.flags.splice(..0, shared.flags.iter().cloned());
    }
    let linked: Vec<_> = step.source.value.keys().map(|own| step.is_linked(own)).collect();
    for (files, _) in step.source.value.values_mut().zip(linked).filter(|(_, is_linked)| *is_linked)
    {
        let own = &mut files.value.0;
        for file in shared.link.iter().flat_map(|link| &link.0) {
            if !own.is_empty() && own.iter().all(|other| other.path != file.path) {
                own.push(file.clone());
            }
        }
    }
    Ok(())
}
