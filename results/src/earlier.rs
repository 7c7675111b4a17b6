//! Keeps the results that a new file would replace, where they would be missed.

use std::collections::HashMap;
use std::path::{Path, PathBuf};

use kernmark_core::{Error, Result};

use crate::{Results, TargetResult};

/// Call this before `new` is written to `file`. It renames the results that are there, if they would
/// be missed, and returns their new name. `is_resumed` says that `new` went on from them.
pub fn set_aside(file: &Path, new: &Results, is_resumed: bool) -> Result<Option<PathBuf>> {
    let Ok(earlier) = Results::load(file) else { return Ok(None) };
    if !would_be_missed(&earlier, new, is_resumed) {
        return Ok(None);
    }
    let aside = name_for(&earlier, file);
    std::fs::rename(file, &aside).map_err(|error| {
        let aside = aside.display();
        Error::unavailable(format!("cannot keep the earlier results as {aside}: {error}"))
    })?;
    Ok(Some(aside))
}

/// The first old name of `file` under which these results take no target's only time away.
pub fn name_for(results: &Results, file: &Path) -> PathBuf {
    let times = times(results);
    let has_no_more = |older: Results| timed_rows(&older).all(|row| times.contains_key(&*row.id));
    old_name(file, |taken| Results::load(taken).is_ok_and(has_no_more))
}

/// The first of `FILE.old`, `FILE.old.2` and so on that is free, or may be replaced.
pub fn old_name(file: &Path, may_replace: impl Fn(&Path) -> bool) -> PathBuf {
    let mut name = file.with_added_extension("old");
    let mut number = 1;
    while name.exists() && !may_replace(&name) {
        number += 1;
        name = file.with_added_extension(format!("old.{number}"));
    }
    name
}

/// A run that went well replaces a whole one, even with other targets: that is what the user asked for.
fn would_be_missed(earlier: &Results, new: &Results, is_resumed: bool) -> bool {
    let new_times = times(new);
    if earlier.interrupted && !is_resumed {
        // A merge of more shards has the very same rows.
        return times(earlier).iter().any(|(id, time)| new_times.get(id) != Some(time));
    }
    if new.interrupted || new_times.is_empty() {
        return timed_rows(earlier).any(|row| !new_times.contains_key(&*row.id));
    }
    let earlier_times = times(earlier);
    new.results.iter().any(|row| row.time.is_none() && earlier_times.contains_key(&*row.id))
}

fn timed_rows(results: &Results) -> impl Iterator<Item = &TargetResult> {
    results.results.iter().filter(|row| row.time.is_some())
}

/// The median of each target that has one, by its id.
fn times(results: &Results) -> HashMap<&str, f64> {
    let rows = results.results.iter();
    rows.filter_map(|row| Some((&*row.id, row.time.as_ref()?.median_ns))).collect()
}
