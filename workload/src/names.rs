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
