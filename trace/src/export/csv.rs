//! A row for each span.

use std::io::{self, Write};

use kernmark_core::Span;
use serde_json::Value;

use super::spans::Spans;
use crate::own::csv::{ATTRIBUTES, Cell, guard};
use crate::own::escape::printable_json;

pub(super) fn write(spans: &mut dyn Spans, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = simd_csv::Writer::from_writer(out);
    let own = ["kind", "name", "track", "start_ns", "duration_ns", "iteration"];
    // The last column is never empty, so a reader can tell a whole row from a cut one.
    writer
        .write_record(own.into_iter().chain(ATTRIBUTES.map(|(name, _)| name)).chain(["schema"]))?;
    spans.each(&mut |span| Ok(writer.write_record(row(span)?)?))?;
    writer.flush()
}

fn row(span: &Span) -> io::Result<Vec<String>> {
    let mut cells = vec![span.kind.to_string(), guard(&span.name), guard(&span.track)];
    for number in [span.start_ns, Some(span.duration_ns), span.iteration] {
        cells.push(number.map(|number| number.to_string()).unwrap_or_default());
    }
    let known = serde_json::to_value(&span.attributes)?;
    for (path, form) in ATTRIBUTES {
        let value = path.split('.').fold(&known, |value, key| &value[key]);
        cells.push(cell(value, form));
    }
    cells.push("1".into());
    Ok(cells)
}

fn cell(value: &Value, form: Cell) -> String {
    match (value, form) {
        (Value::Null, _) => String::new(),
        (Value::Array(items), _) if items.is_empty() => String::new(),
        (Value::String(text), _) => guard(text),
        (Value::Number(number), Cell::Hex) => format!("{:#x}", number.as_u64().unwrap_or(0)),
        (value, _) => printable_json(&value.to_string()).into_owned(),
    }
}
