//! Where one target's time goes.

use std::fmt;

use kernmark_core::text::{duration, printable, quantity};
use kernmark_results::{Layer, TargetResult};

use crate::fit::lay_out;
use crate::names::label;
use crate::screen::Screen;
use crate::table::Kind::{Figure, Name};
use crate::table::Table;
use crate::{calls, notes};

/// A named summary of a target's layers or kernels. It displays as a line for each, and then their
/// count, total, shortest, longest and average.
#[derive(Clone, Debug)]
pub struct ProfileSummary {
    name: String,
    layers: Vec<Layer>,
    lines: usize,
}

impl ProfileSummary {
    /// A summary of the `layers` of a result.
    pub fn new(name: impl Into<String>, layers: &[Layer]) -> Self {
        Self { name: name.into(), layers: layers.to_vec(), lines: usize::MAX }
    }

    /// Shows only the longest layers, longest first, where there are more. The figures stay of all.
    #[must_use]
    pub fn top(self, lines: usize) -> Self {
        Self { lines, ..self }
    }

    /// Leaves the line for each layer out.
    #[must_use]
    pub fn without_layers(self) -> Self {
        self.top(0)
    }

    /// Its name.
    pub fn name(&self) -> &str {
        &self.name
    }

    /// The number of layers.
    pub fn count(&self) -> usize {
        self.layers.len()
    }

    /// The sum of the layers' times.
    pub fn total_ns(&self) -> f64 {
        self.times_ns().sum()
    }

    /// The shortest layer's time.
    pub fn shortest_ns(&self) -> Option<f64> {
        self.times_ns().reduce(f64::min)
    }

    /// The longest layer's time.
    pub fn longest_ns(&self) -> Option<f64> {
        self.times_ns().reduce(f64::max)
    }

    /// The total over the count.
    pub fn average_ns(&self) -> Option<f64> {
        (self.count() > 0).then(|| self.total_ns() / self.count() as f64)
    }

    pub(crate) fn table(&self) -> Table {
        let (mut shown, total_ns): (Vec<_>, _) =
            (self.layers.iter().enumerate().collect(), self.total_ns());
        if shown.len() > self.lines {
            shown.sort_by(|a, b| b.1.mean_ns.total_cmp(&a.1.mean_ns));
            shown.truncate(self.lines);
        }
        let mut table = Table::new(&[
            ("index", Figure),
            ("name", Name),
            ("operation", Name),
            ("time", Figure),
            ("spread", Figure),
            ("share", Figure),
            ("arithmetic", Figure),
            ("of ceiling", Figure),
        ]);
        table.optional = &["index", "arithmetic", "of ceiling"];
        for (index, layer) in shown {
            let share = format!("{:.1}%", 100.0 * layer.mean_ns / total_ns.max(f64::MIN_POSITIVE));
            let mut operation = layer.operation.clone().unwrap_or_default();
            if layer.nodes.len() > 1 {
                operation += &format!(" (fused: {} nodes)", layer.nodes.len());
            }
            let ceiling =
                layer.ceiling.as_ref().map(|own| notes::ceiling(own, [layer.bytes, layer.flops]));
            table.row([
                index.to_string(),
                layer.name.clone(),
                operation,
                duration(layer.mean_ns),
                layer.spread_ns.map(duration).unwrap_or_default(),
                share,
                layer
                    .flops
                    .filter(|_| layer.mean_ns > 0.0)
                    .map(|flops| quantity(flops / layer.mean_ns * 1e9, "FLOP/s"))
                    .unwrap_or_default(),
                ceiling.unwrap_or_default(),
            ]);
        }
        table
    }

    fn times_ns(&self) -> impl Iterator<Item = f64> {
        self.layers.iter().map(|layer| layer.mean_ns)
    }

    fn figures(&self) -> String {
        let times = [
            ("total", (self.count() > 0).then(|| self.total_ns())),
            ("shortest", self.shortest_ns()),
            ("longest", self.longest_ns()),
            ("average", self.average_ns()),
        ];
        let times =
            times.iter().filter_map(|(name, ns)| Some(format!(", {name} {}", duration((*ns)?))));
        format!("count {}{}", self.count(), times.collect::<String>())
    }
}

impl fmt::Display for ProfileSummary {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let table = lay_out(&self.table(), None);
        writeln!(f, "{}\n{table}  {}", printable(&self.name), self.figures())
    }
}

/// A target's layers or kernels, then its transfers, and with all layers its calls.
pub(crate) fn write(screen: &mut Screen<'_>, row: &TargetResult, top: usize) -> fmt::Result {
    let Some(totals) = &row.profile else { return Ok(()) };
    let summary = ProfileSummary::new("", &row.layers).top(top);
    screen.blank_line()?;
    screen.line(&format!("profile of {}", label(row)))?;
    screen.table(&summary.table())?;
    screen.indented(&summary.figures())?;
    screen.indented(&format!(
        "unprofiled {}; the total is {:+.1}% off it, over {} iterations",
        duration(totals.plain_ns),
        (1000.0 * (totals.layers_ns / totals.plain_ns.max(1e-9) - 1.0)).round() / 10.0 + 0.0,
        totals.iterations
    ))?;
    let all = row.layers.len();
    if all > top {
        screen.indented(&format!(
            "these are the {top} longest of {all}; --layers all shows every one"
        ))?;
    }
    calls::transfers(screen, row)?;
    if top == usize::MAX { calls::write(screen, row) } else { calls::mention(screen, row) }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn summary() -> ProfileSummary {
        let layers: Vec<Layer> = serde_json::from_str(
            r#"[{"name": "a\u001b[2J", "operation": "Conv", "nodes": [], "mean_ns": 1000},
                {"name": "b", "operation": "Relu", "nodes": [], "mean_ns": 3000}]"#,
        )
        .unwrap();
        ProfileSummary::new("net", &layers)
    }

    const FIGURES: &str =
        "  count 2, total 4.000 µs, shortest 1.000 µs, longest 3.000 µs, average 2.000 µs\n";

    #[test]
    fn each_layer_has_a_line_unless_left_out() {
        let lines = [
            "net",
            "  index  name        operation      time  share",
            "      0  a\\u{1b}[2J  Conv       1.000 µs  25.0%",
            "      1  b           Relu       3.000 µs  75.0%",
            FIGURES,
        ];
        assert_eq!(summary().to_string(), lines.join("\n"));
        assert_eq!(summary().without_layers().to_string(), format!("net\n{FIGURES}"));
        assert_eq!(ProfileSummary::new("none", &[]).to_string(), "none\n  count 0\n");
    }

    #[test]
    fn the_top_keeps_the_longest_and_the_figures_of_all() {
        let shown = summary().top(1).to_string();
        assert!(shown.contains("1  b") && !shown.contains("Conv") && shown.ends_with(FIGURES));
    }
}
