//! Help with a name that was mistyped.

/// What to add to a message about an unknown name: the nearest known one, else all of them.
pub fn suggestion<'a>(unknown: &str, known: impl IntoIterator<Item = &'a str>) -> String {
    let mut known: Vec<_> = known.into_iter().collect();
    known.sort_unstable();
    known.dedup();
    let distance =
        |name: &&str| strsim::osa_distance(&unknown.to_lowercase(), &name.to_lowercase());
    match known.iter().copied().min_by_key(distance) {
        None => "there are none".into(),
        Some(near)
            if distance(&near) <= unknown.len().max(near.len()).div_ceil(3) && known.len() > 1 =>
        {
            format!("did you mean `{near}`?")
        }
        Some(_) => format!("the choices are `{}`", known.join("`, `")),
    }
}

/// serde's ``unknown field `a`, expected one of `b`, `c` `` with the nearest known name.
pub fn reword(message: &str) -> String {
    let mut names = message.split('`').skip(1).step_by(2);
    match (message.split(" `").next(), names.next()) {
        (Some("unknown field"), Some(key @ ("where" | "build" | "compile_commands"))) => {
            format!("`{key}` goes at the top of the file, above the first [table]")
        }
        (Some("unknown field"), Some(key)) => {
            format!("unknown key `{key}`; {}", suggestion(key, names))
        }
        (Some("unknown variant"), Some(name)) => {
            format!("unknown `{name}`; {}", suggestion(name, names))
        }
        (Some("missing field"), Some(key)) => format!("the key `{key}` is missing here; add it"),
        _ => message.replace("a sequence", "a list in [ ]").replace("a map", "a table in { }"),
    }
}
