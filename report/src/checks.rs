//! What the compilers said.

use std::fmt;

use indexmap::IndexMap;
use kernmark_core::axis;
use kernmark_results::{Check, Checks, Status};

use crate::explain::{NEEDS, needs};
use crate::screen::{Screen, Width, shown};
use crate::table::Kind::{Name, Words};
use crate::table::Table;

/// A line for each kernel or fused layer of each compilation, and then the compilers' messages.
pub fn checks(found: &Checks, width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        for checks in found.checks.chunk_by(|a, b| a.workload == b.workload) {
            screen.line(&checks[0].workload)?;
            screen.table(&kernels(checks))?;
            logs(screen, checks)?;
            layers(screen, checks)?;
        }
        found.skipped.iter().try_for_each(|why| screen.note("skipped", why))
    })
}

fn kernels(checks: &[Check]) -> Table {
    let head = [("variant", Name), ("backend", Name), ("arch", Name), ("status", Words)];
    let mut table = Table::new(&[&head[..], &NEEDS].concat());
    let mut last_kernels = Vec::new();
    for check in checks {
        let status = match check.status {
            Status::Ok => "ok",
            Status::Skipped => "unchecked",
            _ => "FAILED",
        };
        let head = [&variant(check, checks), &check.backend, &check.arch, status];
        let head = head.map(|text| Some(String::from(text)));
        let kernels: Vec<_> = check.compiled.kernels.iter().map(needs).collect();
        // Variants that call into one file each have all its kernels.
        if kernels.len() > 1 && kernels == last_kernels {
            table.row(head.into_iter().chain([Some(format!("the same {}", kernels.len()))]));
        } else if kernels.is_empty() {
            table.row(head);
        } else {
            for cells in &kernels {
                table.row(head.iter().chain(cells).cloned());
            }
        }
        last_kernels = kernels;
    }
    table
}

/// Each distinct message once.
fn logs(screen: &mut Screen<'_>, checks: &[Check]) -> fmt::Result {
    let mut logs: IndexMap<&str, Vec<String>> = IndexMap::new();
    for check in checks.iter().filter(|check| !check.compiled.log.is_empty()) {
        let label = format!("{} on {} {}", variant(check, checks), check.backend, check.arch);
        logs.entry(&check.compiled.log).or_default().push(label.trim_end().into());
    }
    logs.iter().try_for_each(|(log, labels)| screen.note(&labels.join(", "), &format!("\n{log}")))
}

fn layers(screen: &mut Screen<'_>, checks: &[Check]) -> fmt::Result {
    for check in checks {
        let layers = &check.compiled.layers;
        let mut table = Table::new(&[("layer", Name), ("source nodes", Words)]);
        layers.iter().for_each(|layer| table.row([layer.name.clone(), layer.nodes.join(", ")]));
        if !layers.is_empty() {
            let (variant, backend) = (variant(check, checks), &check.backend);
            screen
                .section(&format!("{variant} on {backend} has {} layers", layers.len()), &table)?;
        }
    }
    Ok(())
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
