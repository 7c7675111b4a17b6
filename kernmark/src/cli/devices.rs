//! `kernmark devices`.

use kernmark_bench_harness::Harness;
use kernmark_core::Result;
use kernmark_results::SCHEMA;

use super::{Console, Exit};

pub fn devices(harness: &Harness, console: &Console) -> Result<Exit> {
    let backends = harness.devices()?;
    let document = serde_json::json!({ "schema": SCHEMA, "backends": backends });
    console.emit(&document, kernmark_report::devices(&backends, console.width()))?;
    Ok(Exit::Success)
}
