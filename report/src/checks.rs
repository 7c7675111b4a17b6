//! What the compilers said.

use std::fmt;

use indexmap::IndexMap;
use kernmark_core::text::printable;
use kernmark_results::{Check, Checks, Status};

use crate::notes::note;
use crate::table::Align::{Left, Right};
use crate::table::Table;

/// A line for each kernel or fused layer of each compilation, and then the compilers' messages.
pub fn checks(found: &Checks) -> impl fmt::Display {
    fmt::from_fn(move |out| {
        for checks in found.checks.chunk_by(|a, b| a.workload == b.workload) {
            let mut table = Table::new(&[
                ("variant", Left),
                ("backend", Left),
                ("arch", Left),
                ("status", Left),
                ("kernel", Left),
                ("registers", Right),
                ("shared bytes", Right),
                ("spilled bytes", Right),
            ]);
            let mut logs: IndexMap<&str, Vec<String>> = IndexMap::new();
            for check in checks {
                let variant = variant(check, checks);
                let status = if check.status == Status::Ok { "ok" } else { "FAILED" };
                let head = [&variant, &check.backend, &check.arch, status].map(String::from);
                for kernel in &check.compiled.kernels {
                    let needs = [kernel.registers, kernel.shared_bytes, kernel.spill_bytes];
                    let needs =
                        needs.map(|need| need.map(|need| need.to_string()).unwrap_or_default());
                    table.row(head.clone().into_iter().chain([kernel.name.clone()]).chain(needs));
                }
                if check.compiled.kernels.is_empty() {
                    table.row(head);
                }
                if !check.compiled.log.is_empty() {
                    let label = format!("{variant} on {} {}", check.backend, check.arch);
                    logs.entry(&check.compiled.log).or_default().push(label.trim_end().into());
                }
            }
            write!(out, "{}\n{table}", printable(&checks[0].workload))?;
            logs.iter()
                .try_for_each(|(log, labels)| note(out, &labels.join(", "), &format!("\n{log}")))?;
            for check in checks.iter().filter(|check| !check.compiled.layers.is_empty()) {
                let mut table = Table::new(&[("layer", Left), ("source nodes", Left)]);
                let layers = &check.compiled.layers;
                layers
                    .iter()
                    .for_each(|layer| table.row([layer.name.clone(), layer.nodes.join(", ")]));
                let variant = printable(&variant(check, checks));
                write!(
                    out,
                    "\n{variant} on {} has {} layers\n{table}",
                    check.backend,
                    layers.len()
                )?;
            }
        }
        found.skipped.iter().try_for_each(|why| note(out, "skipped", why))
    })
}

/// Its name, with the axes that tell it from the variant's other compilations.
fn variant(check: &Check, all: &[Check]) -> String {
    let twins = || all.iter().filter(|other| other.variant == check.variant);
    let telling = check
        .axes
        .iter()
        .filter(|(name, value)| twins().any(|other| other.axes.get(*name) != Some(value)));
    check.variant.clone()
        + &telling.map(|(name, value)| format!(" {name}={value}")).collect::<String>()
}
