//! A manifest's axes, with the options' values in place of its own.

use kernmark_core::Result;
use kernmark_core::axis::AxisValue;
use kernmark_host::tokens::is_identifier;

use super::Document;
use super::schema::Manifest;
use crate::Options;
use crate::axes::{self, Axis};

pub fn resolved_axes(
    document: &Document,
    manifest: &Manifest,
    options: &Options,
) -> Result<Vec<Axis>> {
    let mut all: Vec<Axis> = Vec::new();
    for (key, written) in &manifest.axes {
        let refuse = |message: String| document.error(written.location.clone(), message);
        let (names, rows) = written.value.table(key).map_err(refuse)?;
        for (index, name) in names.iter().enumerate() {
            if names[..index].contains(name) || axes::names(&all).any(|other| other == name) {
                return Err(refuse(format!("the axis `{name}` is given twice")));
            }
        }
        let own = Axis::new(names, rows);
        check_values(&own).map_err(refuse)?;
        let axis = overridden(own, options).map_err(refuse)?;
        check_values(&axis).map_err(refuse)?;
        all.push(axis);
    }
    Ok(all)
}

fn is_word(value: &AxisValue) -> bool {
    matches!(value, AxisValue::Word(_))
}

fn check_values(axis: &Axis) -> Result<(), String> {
    for row in &axis.rows {
        for ((name, value), first) in axis.names.iter().zip(row).zip(&axis.rows[0]) {
            if is_word(value) != is_word(first) {
                return Err(format!("`{name}` has both integers and words; keep to one kind"));
            }
            if let AxisValue::Word(word) = value
                && !word.split("::").all(is_identifier)
            {
                return Err(format!(
                    "`{word}` is no word; write a name such as \"f32\", or an integer without quotes"
                ));
            }
        }
    }
    Ok(())
}

/// Values for all of its names take the place of its rows. Values for some choose among them.
fn overridden(mut axis: Axis, options: &Options) -> Result<Axis, String> {
    let mut columns = Vec::new();
    for (index, name) in axis.names.iter().enumerate() {
        let Some(values) = options.axis_values(name) else { continue };
        let has_words = is_word(&axis.rows[0][index]);
        if let Some(odd) = values.iter().find(|value| is_word(value) != has_words) {
            let kind = if has_words { "a word" } else { "a whole number" };
            return Err(format!("--axis gives `{name}` the value `{odd}`, which is not {kind}"));
        }
        columns.push((index, values));
    }
    let Some(length) = columns.first().map(|(_, values)| values.len()) else { return Ok(axis) };
    let is_whole = columns.len() == axis.names.len();
    if is_whole && columns.iter().all(|(_, values)| values.len() == length) {
        let row = |number: usize| columns.iter().map(|(_, all)| all[number].clone()).collect();
        return Ok(Axis::new(axis.names, (0..length).map(row)));
    }

    axis.rows.retain(|row| columns.iter().all(|(index, values)| values.contains(&row[*index])));
    for (index, values) in &columns {
        let is_absent = |value: &&AxisValue| axis.rows.iter().all(|row| row[*index] != **value);
        if let Some(absent) = values.iter().find(is_absent) {
            return Err(format!(
                "`{}` move together, and no entry that --axis leaves has {}={absent}; give each of \
                 them as many values",
                axis.names.join("`, `"),
                axis.names[*index]
            ));
        }
    }
    Ok(axis)
}
