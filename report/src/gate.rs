//! What a reviewer must see of a run under `--against`: what tripped the gate, and which workloads came and went.

use std::fmt;

use kernmark_core::codes::Code;
use kernmark_results::{ChangedWorkload, Results, TargetResult};

use crate::cases::Cases;
use crate::change;
use crate::names::in_full;
use crate::screen::{Width, shown};
use crate::table::Kind::{Name, Words};
use crate::table::Table;

/// Of a reason, which may be a compiler's whole log.
const MOST_CHARACTERS: usize = 400;

/// Each target that tripped the gate, and why.
pub fn causes(results: &Results) -> Table {
    let (mut table, cases) = (Table::new(&[("target", Name), ("why", Words)]), Cases::new(results));
    let Some(gate) = &results.gate else { return table };
    let warning = |row: &TargetResult, code| {
        Some(row.warnings.iter().find(|own| own.is(code))?.message.clone())
    };
    let mut add = |ids: &[String], why: &dyn Fn(&TargetResult) -> Option<String>| {
        for id in ids {
            let row = cases.row(id);
            let why = row.and_then(why).unwrap_or("not measured".into());
            let why = why.split_whitespace().collect::<Vec<_>>().join(" ");
            table.row([
                row.map_or(id.clone(), in_full),
                why.chars().take(MOST_CHARACTERS).collect(),
            ]);
        }
    };
    add(&gate.regressions, &|row| match cases.comparison(row) {
        Some(own) => Some(format!("{} ({})", change::verdict(own), change::within(own)?)),
        None => Some(format!("{}: {}", row.status, row.reason.as_ref()?)),
    });
    add(&gate.changed_answers, &|row| warning(row, Code::DifferentAnswer));
    add(&gate.undone, &|row| warning(row, Code::UnmeasuredChange));
    table
}

/// A sentence for each workload that is new, renamed or removed.
pub fn changed_workloads(results: &Results) -> impl Iterator<Item = String> {
    results.environment.changed_workloads.iter().map(|change| match change {
        ChangedWorkload::New { path, .. } => {
            format!("{path} is new, so it is compared with nothing.")
        }
        ChangedWorkload::Renamed { path, old_path, .. } => {
            format!("{path} is renamed from {old_path}, and is compared with that.")
        }
        ChangedWorkload::Removed { old_path } => format!("{old_path} is removed."),
    })
}

/// The same, for a terminal.
pub fn listing(results: &Results, width: Width) -> impl fmt::Display {
    shown(width, move |screen| {
        changed_workloads(results).try_for_each(|line| screen.sentence(&line))
    })
}
