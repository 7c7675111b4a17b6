//! A row for each span.

use std::io::{self, Write};

use kernmark_core::text::spreadsheet_text as guard;
use serde_json::Value;

use crate::own::csv::{ATTRIBUTES, Cell};
use crate::trace::Trace;

pub(super) fn write(trace: &Trace, out: &mut dyn Write) -> io::Result<()> {
    let mut writer = simd_csv::Writer::from_writer(out);
    let own = ["kind", "name", "track", "start_ns", "duration_ns", "iteration"];
    // The last column is never empty, so a reader can tell a whole row from a cut one.
    writer
        .write_record(own.into_iter().chain(ATTRIBUTES.map(|(name, _)| name)).chain(["schema"]))?;
    for span in &trace.spans {
        let words = [span.kind.to_string(), guard(&span.name), guard(&span.track)];
        let numbers = [span.start_ns, Some(span.duration_ns), span.iteration];
        let numbers = numbers.map(|number| number.map(|n| n.to_string()).unwrap_or_default());
        let known = serde_json::to_value(&span.attributes)?;
        let attributes = ATTRIBUTES.map(|(name, cell)| {
            match (name.split('.').fold(&known, |value, key| &value[key]), cell) {
                (Value::Null, _) => String::new(),
                (Value::Array(items), _) if items.is_empty() => String::new(),
                (Value::String(text), _) => guard(text),
                (Value::Number(number), Cell::Hex) => {
                    format!("{:#x}", number.as_u64().unwrap_or(0))
                }
                (value, _) => value.to_string(),
            }
        });
        writer
            .write_record(words.into_iter().chain(numbers).chain(attributes).chain(["1".into()]))?;
    }
    writer.flush()
}
