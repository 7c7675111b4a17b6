//! `kernmark conformance`.

use kernmark_bench_harness::conformance::findings;
use kernmark_core::text::printable_lines;
use kernmark_core::{Error, Registry, Result};
use kernmark_results::SCHEMA;

use super::{Console, Exit};

#[derive(clap::Args)]
pub struct Args {
    /// The backends to test [default: all that have a device]
    #[arg(long, value_name = "A,B", value_delimiter = ',')]
    backend: Vec<String>,
    /// Part of a device's name, or its kind
    #[arg(long, value_name = "TEXT")]
    device: Option<String>,
}

pub fn conformance(args: &Args, registry: &Registry, console: &Console) -> Result<Exit> {
    if let Some(name) = args.backend.iter().find(|name| registry.get(name).is_none()) {
        return Err(Error::invalid(format!(
            "this build has no backend `{name}`; see `kernmark devices`"
        )));
    }
    let (mut all, mut text) = (Vec::new(), String::new());
    for backend in registry.iter() {
        let (name, is_named) =
            (backend.name(), args.backend.iter().any(|name| name == backend.name()));
        if is_named || args.backend.is_empty() {
            match findings(backend, args.device.as_deref()) {
                Ok(found) => all.extend(found),
                Err(error) if is_named => return Err(error.at(name)),
                Err(error) => text += &format!("{name}: skipped: {error}\n"),
            }
        }
    }
    for found in &all {
        let outcome = found.fault.as_ref().map_or("ok".into(), |fault| format!("FAILED: {fault}"));
        text += &format!("{} on {}: {}: {outcome}\n", found.backend, found.device, found.rule);
    }
    let document = serde_json::json!({ "schema": SCHEMA, "findings": all });
    console.emit(&document, printable_lines(&text) + "\n")?;
    if all.is_empty() {
        return Err(Error::unavailable("no backend has a device to test"));
    }
    Ok(if all.iter().all(|found| found.fault.is_none()) { Exit::Success } else { Exit::Failure })
}
