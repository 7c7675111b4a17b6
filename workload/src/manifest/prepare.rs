//! A manifest's `[prepare]` at one point of the axes.

use kernmark_core::call::Binding;
use kernmark_core::{Result, Role};

use super::Document;
use super::schema::Manifest;
use super::steps::Steps;
use crate::case::Preparation;
use crate::{Case, Configuration};

/// What messages and `check` call it.
const NAME: &str = "[prepare]";

pub fn preparation(
    document: &Document,
    manifest: &Manifest,
    steps: &Steps<'_>,
    case: &Case,
) -> Result<Option<Preparation>> {
    let Some(written) = &manifest.prepare else { return Ok(None) };
    let refuse =
        |why: &str| Err(document.error(written.location.clone(), format!("`{NAME}` {why}")));
    let step = &written.value;
    if step.call.is_none() || step.pack.is_some() || !step.overwrites.is_empty() {
        return refuse("takes a `source` and a `call`, and no `entry`, `pack` or `overwrites`");
    }
    let as_pipeline = written.location.of(std::slice::from_ref(step));
    let mut bodies = steps.bodies(NAME, &as_pipeline, &case.axes, &case.buffers)?;
    bodies.retain(|(language, _)| ["c", "cpp"].contains(&&**language));
    bodies.truncate(1);
    let Some((_, body)) = bodies.first() else {
        return refuse("runs on the host; give it a `c` or a `cpp` source");
    };

    let mut buffers = Vec::new();
    for (name, binding) in body.steps()?.iter().flat_map(|own| &own.call).flat_map(|own| &own.names)
    {
        let Binding::Buffer(id) = *binding else { continue };
        if case.buffers[id].role == Role::Out {
            return refuse(&format!("names `{name}`, which starts poisoned; make it `inout`"));
        }
        buffers.push(id);
    }
    if !buffers.iter().any(|id| case.buffers[*id].is_input()) {
        return refuse("names no `in` or `inout` buffer, so it could change no input");
    }
    let code = Configuration { variant: NAME.into(), bodies, ..Configuration::default() };
    Ok(Some(Preparation { code, buffers }))
}
