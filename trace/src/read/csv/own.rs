//! The CSV files that kernmark exports.

use kernmark_core::{Error, Result};
use serde_json::Value;

use super::table::Table;
use crate::own::csv::{ATTRIBUTES, Cell, unguard};
use crate::read::reading::Reading;

pub(super) fn read(table: Table, reading: &mut Reading) -> Result<()> {
    let [kind, name, track, start, duration, iteration] =
        table.columns(["kind", "name", "track", "start_ns", "duration_ns", "iteration"])?;
    let columns = table.columns(ATTRIBUTES.map(|(name, _)| name))?;
    table.each(reading, |row, reading| {
        let words = |column| unguard(&row.untrimmed_text(column)).map_err(invalid);
        let (kind, duration) = (row.text(kind).parse()?, row.number(duration)?);
        let Some(mut span) = reading.lasting(words(name)?, kind, row.time(start)?, duration) else {
            return Ok(());
        };
        (span.track, span.iteration) = (words(track)?, row.number(iteration)?);
        let mut known = Value::Object(Default::default());
        for ((name, cell), column) in ATTRIBUTES.into_iter().zip(columns) {
            if row.bytes(column).is_empty() {
                continue;
            }
            *name.split('.').fold(&mut known, |value, key| &mut value[key]) = match cell {
                Cell::Text => words(column)?.into(),
                Cell::Number | Cell::Hex => row.number(column)?.into(),
                Cell::List => {
                    serde_json::from_str(&words(column)?).map_err(|e| invalid(e).at(name))?
                }
            };
        }
        span.attributes = serde_json::from_value(known).map_err(invalid)?;
        reading.emit(span);
        Ok(())
    })
}

fn invalid(error: serde_json::Error) -> Error {
    Error::invalid(error.to_string())
}
