//! What a decoder's inputs and outputs are for. Only their names tell.

use kernmark_core::ElementType;

use crate::input::{Dim, Input};
use crate::outline::Model;

/// What one file can do in a generation.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Job {
    /// It takes tokens and no cache, and gives a cache.
    Begins,
    /// It takes tokens and a cache.
    Continues,
    /// It does either, as a boolean input says.
    Merged,
}

/// An input that says which branch of a merged graph runs.
pub fn is_a_switch(input: &Input) -> bool {
    input.element == ElementType::Bool && input.name.contains("cache")
}

fn is_named_as_a_cache(name: &str) -> bool {
    let name = name.to_lowercase();
    ["past", "present", "cache", "kv"].iter().any(|word| name.contains(word))
}

pub fn is_a_cache(input: &Input) -> bool {
    input.element.is_float() && is_named_as_a_cache(&input.name)
}

/// Whether it concerns the encoder's output, and so stays the same from step to step.
pub fn is_of_the_encoder(name: &str) -> bool {
    name.contains("encoder") || name.contains("cross")
}

/// Whether a decoder attends to what an encoder has made.
pub fn takes_an_encoder(decoder: &Model) -> bool {
    decoder.inputs.iter().any(|input| is_of_the_encoder(&input.name))
}

/// The input of token ids.
pub fn tokens(model: &Model) -> Option<&Input> {
    let may_be = |input: &&Input| {
        !input.element.is_float()
            && !input.is_text
            && input.dims.as_ref().is_some_and(|dims| dims.len() == 2)
            && !["encoder", "mask", "position", "type"].iter().any(|word| input.name.contains(word))
    };
    let mut all = model.inputs.iter().filter(may_be);
    all.clone().find(|input| input.name == "decoder_input_ids").or_else(|| all.next())
}

/// The output of logits, with their type.
pub fn logits(model: &Model) -> Option<&(String, ElementType)> {
    let mut all =
        model.outputs.iter().filter(|(name, own)| own.is_float() && !is_named_as_a_cache(name));
    let named = all.clone().find(|(name, _)| name.contains("logits"));
    named.or_else(|| all.find(|(name, _)| !name.contains("hidden")))
}

/// What a file can do, or why it is no decoder.
pub fn job_of(model: &Model) -> Result<Job, &'static str> {
    tokens(model).ok_or("it takes no token ids")?;
    logits(model).ok_or("it gives no logits")?;
    let takes_a_cache = model.inputs.iter().any(is_a_cache);
    let gives_a_cache = model.outputs.iter().any(|(name, _)| is_named_as_a_cache(name));
    match (takes_a_cache, gives_a_cache) {
        (true, _) if model.inputs.iter().any(is_a_switch) => Ok(Job::Merged),
        (true, _) => Ok(Job::Continues),
        (false, true) => Ok(Job::Begins),
        (false, false) => Err("it has no cache of earlier tokens, such as `past_key_values`"),
    }
}

/// What is left of a cache's name without the words that tell an input from an output.
fn identity(name: &str) -> Vec<String> {
    let name = name.to_lowercase().replace("key_values", "");
    let is_a_side = |word: &&str| {
        ["", "past", "present", "new", "next", "updated", "in", "out", "input", "output"]
            .contains(word)
    };
    let words = name.split(|c: char| !c.is_alphanumeric());
    words.filter(|word| !is_a_side(word)).map(String::from).collect()
}

/// The output of `model` that holds the next value of one of these caches: by its name, or else by its
/// place where no name fits and there are as many of each.
pub fn renewal<'a>(model: &'a Model, caches: &[&Input], index: usize) -> Option<&'a str> {
    let logits = logits(model).map(|(name, _)| name);
    let outputs: Vec<_> =
        model.outputs.iter().map(|(name, _)| name).filter(|name| Some(*name) != logits).collect();
    let by_name = |cache: &Input| {
        let wanted = identity(&cache.name);
        outputs.iter().find(|name| identity(name) == wanted).map(|name| name.as_str())
    };
    by_name(caches[index]).or_else(|| {
        let goes_by_place =
            outputs.len() == caches.len() && caches.iter().all(|cache| by_name(cache).is_none());
        goes_by_place.then(|| outputs[index].as_str())
    })
}

/// The dimension of a cache that counts its tokens, unless all are fixed.
pub fn length_of(cache: &Input) -> Option<usize> {
    let dims = cache.dims.as_ref()?;
    let is_named_so = |dim: &Dim| matches!(dim, Dim::Named(name) if ["past", "seq", "len"].iter().any(|word| name.contains(word)));
    let is_open = |dim: &Dim| match dim {
        Dim::Named(name) => !name.contains("batch"),
        other => *other == Dim::Open,
    };
    // A first dimension that is open and has no such name is the batch.
    let last_open = || dims.iter().rposition(is_open).filter(|index| *index > 0);
    dims.iter().position(is_named_so).or_else(last_open)
}
