//! The architectures that a step's own flags ask for.

use kernmark_core::{Error, ErrorKind, Result};

/// Whether the flags choose NVIDIA's or AMD's architecture themselves.
pub fn is_chosen_by(flags: &[String]) -> bool {
    let choosers = ["-arch", "--gpu-architecture", "-gencode", "--generate-code", "--offload-arch"];
    flags.iter().any(|flag| choosers.iter().any(|chooser| flag.starts_with(chooser)))
}

/// Refuses flags whose code could not run on this architecture.
pub fn check(flags: &[String], architecture: &str) -> Result<()> {
    let words = flags.iter().flat_map(|flag| flag.split(['=', ',', '[', ']', '"', ':']));
    let is_architecture =
        |word: &&str| ["sm_", "compute_", "gfx"].iter().any(|own| word.starts_with(own));
    let chosen: Vec<_> = words.filter(is_architecture).collect();
    if chosen.is_empty()
        || !is_chosen_by(flags)
        || chosen.iter().any(|own| runs_on(own, architecture))
    {
        return Ok(());
    }
    let message = format!(
        "its `flags` compile for {}, which does not run on {architecture}",
        chosen.join(", ")
    );
    Err(Error::new(ErrorKind::Compile, message))
}

/// NVIDIA's code runs on later cards too, unless a letter ties it to one card or one family.
fn runs_on(chosen: &str, architecture: &str) -> bool {
    match number(chosen).zip(number(architecture)) {
        Some((own, card)) if chosen.ends_with('a') => own == card,
        Some((own, card)) if chosen.ends_with('f') => own <= card && own / 10 == card / 10,
        Some((own, card)) => own <= card,
        None => architecture.split(':').next() == Some(chosen),
    }
}

/// The 90 of `sm_90a`.
pub fn number(architecture: &str) -> Option<u32> {
    architecture.split_once('_')?.1.trim_end_matches(['a', 'f']).parse().ok()
}

/// nvcc's words for one architecture alone. Its `-arch=sm_90a` would also compile for `compute_90`,
/// which lacks the instructions that the letter is for.
pub(crate) fn gencode(architecture: &str) -> String {
    format!("-gencode=arch={},code={architecture}", architecture.replace("sm_", "compute_"))
}

#[cfg(test)]
mod tests {
    #[test]
    fn flags_for_a_later_card_or_for_one_card_alone_are_refused() {
        let fits = |flag: &str, card| super::check(&[flag.into()], card).is_ok();
        assert!(fits("-arch=sm_90a", "sm_90") && fits("-arch=sm_80", "sm_90"));
        assert!(fits("-arch=native", "sm_90") && fits("--offload-arch=gfx90a:xnack-", "gfx90a"));
        assert!(
            !fits("-arch=sm_90a", "sm_100")
                && !fits("-gencode=arch=compute_90,code=sm_90", "sm_80")
        );
        assert!(!fits("--offload-arch=gfx90a", "gfx942"));
    }
}
