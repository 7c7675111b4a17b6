//! What the compilers said.

use std::fmt;

use indexmap::IndexMap;
use kernmark_core::text::printable;
use kernmark_core::{CompiledKernel, axis};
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
            let mut last_kernels = Vec::new();
            for check in checks {
                let variant = variant(check, checks);
                let status = match check.status {
                    Status::Ok => "ok",
                    Status::Skipped => "unchecked",
                    _ => "FAILED",
                };
                let head = [&variant, &check.backend, &check.arch, status].map(String::from);
                let kernels = kernel_cells(check);
                // Variants that call into one file each have all its kernels.
                if kernels.len() > 1 && kernels == last_kernels {
                    table.row(head.into_iter().chain([format!("the same {}", kernels.len())]));
                } else if kernels.is_empty() {
                    table.row(head);
                } else {
                    for cells in &kernels {
                        table.row(head.iter().chain(cells).cloned());
                    }
                }
                last_kernels = kernels;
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

fn kernel_cells(check: &Check) -> Vec<[String; 4]> {
    let number = |need: Option<u64>| need.map(|need| need.to_string()).unwrap_or_default();
    let cells = |kernel: &CompiledKernel| {
        [
            kernel.name.clone(),
            number(kernel.registers),
            number(kernel.shared_bytes),
            number(kernel.spill_bytes),
        ]
    };
    check.compiled.kernels.iter().map(cells).collect()
}

/// Its name, with the axes that tell it from the variant's other compilations.
fn variant(check: &Check, all: &[Check]) -> String {
    let point_of = |check: &Check| axis::join(&check.axes, &check.text_axes);
    let twins: Vec<_> =
        all.iter().filter(|other| other.variant == check.variant).map(point_of).collect();
    let telling = point_of(check)
        .into_iter()
        .filter(|(name, value)| twins.iter().any(|other| other.get(name) != Some(value)));
    check.variant.clone()
        + &telling.map(|(name, value)| format!(" {name}={value}")).collect::<String>()
}
