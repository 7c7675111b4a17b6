//! The files of one decoder, and the plan that runs them.

use std::path::PathBuf;
use std::sync::Arc;

use kernmark_core::generation::{Feed, Generation, LOGITS, Slot, Stage, StageInput};
use kernmark_core::{BufferId, ElementType, Error, Result};

use super::ports;
use crate::input::{Dim, Input};
use crate::outline::Model;
use crate::size::Relation;

/// The slot of the encoder's output. Those of the caches follow it.
const ENCODED: Slot = LOGITS + 1;

/// A graph that takes so many tokens is taken to have no limit.
const ENDLESS: usize = 1 << 24;

/// One file.
#[derive(Clone, Debug)]
pub struct Part {
    /// Its absolute path.
    pub path: PathBuf,
    /// Its outline.
    pub model: Arc<Model>,
}

/// All files of one decoder. `first` and `later` may be the same.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Export {
    pub encoder: Option<Part>,
    pub first: Part,
    pub later: Part,
}

/// Where a case has what its decoder takes. The encoder's inputs are its first buffers.
#[derive(Clone, Copy, Debug)]
#[allow(missing_docs)]
pub struct Buffers {
    pub batch: usize,
    pub prompt: BufferId,
    pub mask: Option<BufferId>,
    pub tokens: BufferId,
}

impl Part {
    fn refuse(&self, why: String) -> Error {
        let name = self.path.file_name().unwrap_or_default().display();
        Error::invalid(format!("in {name}, {why}"))
    }

    /// Its input of token ids.
    pub fn tokens(&self) -> Result<&Input> {
        ports::tokens(&self.model).ok_or_else(|| self.refuse("it takes no token ids".into()))
    }

    /// The name and the type of its logits.
    pub fn logits(&self) -> Result<&(String, ElementType)> {
        ports::logits(&self.model).ok_or_else(|| self.refuse("it gives no logits".into()))
    }

    /// Its mask of the decoder's own tokens, if it has one.
    pub fn mask(&self) -> Option<&Input> {
        self.model.inputs.iter().find(|input| {
            input.name.contains("mask")
                && !ports::is_of_the_encoder(&input.name)
                && input.dims.as_ref().is_some_and(|dims| dims.len() == 2)
        })
    }

    fn caches(&self) -> Vec<&Input> {
        self.model.inputs.iter().filter(|input| ports::is_a_cache(input)).collect()
    }

    /// The most tokens that its graph has positions for, where it tells.
    fn most_positions(&self) -> Option<usize> {
        let model = &self.model;
        let positions = model.inputs.iter().filter(|input| input.name.contains("position"));
        let of_table = positions.filter_map(|input| usize::try_from(input.index_bound?).ok()).min();
        let fits = |all: usize| {
            let shapes: Vec<_> =
                model.inputs.iter().map(|input| self.shape_at(input, all)).collect();
            let mut rules = model.rules.iter().chain(&model.branch_rules);
            !rules.any(|rule| rule.relation == Relation::AtMost && rule.is_broken(&shapes))
        };
        if !fits(1) || fits(ENDLESS) {
            return of_table;
        }
        let (mut fitting, mut too_many) = (1, ENDLESS);
        while too_many - fitting > 1 {
            let middle = fitting.midpoint(too_many);
            if fits(middle) { fitting = middle } else { too_many = middle }
        }
        Some(fitting.min(of_table.unwrap_or(fitting)))
    }

    /// An input's shape at the step that takes the last of `all` tokens.
    fn shape_at(&self, input: &Input, all: usize) -> Vec<usize> {
        let extent = |dim: &Dim| if let Dim::Fixed(extent) = dim { *extent } else { 1 };
        let mut shape: Vec<_> = input.dims.iter().flatten().map(extent).collect();
        let is_own_cache = ports::is_a_cache(input) && !ports::is_of_the_encoder(&input.name);
        if let Some(length) = ports::length_of(input).filter(|_| is_own_cache) {
            shape[length] = all - 1;
        } else if self.mask().is_some_and(|mask| mask.name == input.name) {
            shape[1] = all;
        }
        shape
    }

    /// What a cache is before the first step.
    fn empty(&self, cache: &Input, batch: usize) -> Result<Feed> {
        let length = ports::length_of(cache);
        let mut batch = Some(batch);
        let extent = |(index, dim): (usize, &Dim)| match dim {
            Dim::Fixed(extent) => Some(*extent),
            _ if Some(index) == length => Some(0),
            Dim::Named(name) if name.contains([' ', '*']) => None,
            _ => batch.take(),
        };
        let shape =
            cache.dims.as_ref().and_then(|dims| dims.iter().enumerate().map(extent).collect());
        shape.map(|shape| Feed::Constant { shape, value: 0.0 }).ok_or_else(|| {
            self.refuse(format!(
                "the cache `{}` leaves more than its batch and its length open, so no empty one can be \
                 made; name the decoder without a past too",
                cache.name
            ))
        })
    }
}

impl Export {
    /// Each file once.
    pub fn parts(&self) -> Vec<&Part> {
        let mut parts: Vec<_> = self.encoder.iter().chain([&self.first, &self.later]).collect();
        parts.dedup_by_key(|part| &part.path);
        parts
    }

    /// The most tokens that the decoder has positions for, where its graph tells.
    pub fn most_positions(&self) -> Option<usize> {
        self.later.most_positions()
    }

    /// What each input is fed at each step.
    pub fn plan(&self, buffers: Buffers) -> Result<Generation> {
        let Buffers { batch, prompt, mask, tokens } = buffers;
        let caches = self.later.caches();
        let kept = |index: usize| {
            let cache = caches[index];
            let grows_along = ports::length_of(cache);
            if ports::is_of_the_encoder(&cache.name) {
                return Ok(Feed::Kept { slot: slot_of(index), grows_along: None });
            }
            let why =
                format!("the cache `{}` has a fixed length; export one that grows", cache.name);
            grows_along.ok_or_else(|| self.later.refuse(why))?;
            Ok(Feed::Kept { slot: slot_of(index), grows_along })
        };
        let later =
            self.stage(&self.later, &kept, |cache| !ports::is_of_the_encoder(&cache.name))?;
        let empty = |index: usize| self.first.empty(self.first.caches()[index], batch);
        let first = self.stage(&self.first, &empty, |_| true)?;
        let encoder = self.encoder.as_ref().map(encoder_stage).transpose()?;
        Ok(Generation { encoder, first, later, prompt, mask, tokens })
    }

    /// `of_cache` feeds the part's cache of an index. `renews` says which of `later`'s caches it must give.
    fn stage(
        &self,
        part: &Part,
        of_cache: &dyn Fn(usize) -> Result<Feed>,
        renews: fn(&Input) -> bool,
    ) -> Result<Stage> {
        let mut inputs = Vec::new();
        for input in &part.model.inputs {
            let feed = match part.caches().iter().position(|cache| cache.name == input.name) {
                Some(index) => of_cache(index)?,
                None => self.feed(part, input)?,
            };
            inputs.push(StageInput { name: input.name.clone(), element: input.element, feed });
        }
        let (mut outputs, caches) = (vec![(part.logits()?.0.clone(), LOGITS)], self.later.caches());
        for (index, cache) in caches.iter().enumerate().filter(|(_, cache)| renews(cache)) {
            let output = ports::renewal(&part.model, &caches, index).ok_or_else(|| {
                part.refuse(format!(
                    "no output renews the cache `{}`, so it is no decoder; export one with its past",
                    cache.name
                ))
            })?;
            outputs.push((output.into(), slot_of(index)));
        }
        Ok(Stage { path: part.path.clone(), inputs, outputs })
    }

    /// For an input that is no cache.
    fn feed(&self, part: &Part, input: &Input) -> Result<Feed> {
        let (name, rank) = (&input.name, input.dims.as_ref().map(Vec::len));
        let of_encoder = self.encoder.iter().flat_map(|encoder| &encoder.model.inputs);
        let encoders_mask = of_encoder.into_iter().position(|own| own.name.contains("mask"));
        let is_encoders = self.encoder.is_some() && ports::is_of_the_encoder(name);
        Ok(match (rank, encoders_mask) {
            _ if *name == part.tokens()?.name => Feed::Tokens,
            _ if part.mask().is_some_and(|mask| mask.name == *name) => Feed::Mask,
            _ if ports::is_a_switch(input) => Feed::HasCache,
            (_, Some(mask)) if is_encoders && name.contains("mask") => Feed::Buffer(mask),
            _ if is_encoders && input.element.is_float() && !name.contains("mask") => {
                Feed::Kept { slot: ENCODED, grows_along: None }
            }
            (Some(2), _) if name.contains("position") => Feed::Positions,
            (Some(1), _) if name.contains("position") => Feed::CachePositions,
            (Some(2), _) if name.contains("token_type") => Feed::TokenTypes,
            (Some(rank @ ..=1), _) if name.contains("logits_to_keep") => {
                Feed::Constant { shape: vec![1; rank], value: 1.0 }
            }
            _ => {
                return Err(part.refuse(format!(
                    "the input `{name}` is no tokens, mask, positions or cache, so it is not known what \
                     each step must be given; time one step without --generate"
                )));
            }
        })
    }
}

fn slot_of(cache: usize) -> Slot {
    ENCODED + 1 + cache
}

fn encoder_stage(encoder: &Part) -> Result<Stage> {
    let input = |(id, input): (BufferId, &Input)| StageInput {
        name: input.name.clone(),
        element: input.element,
        feed: Feed::Buffer(id),
    };
    let output = encoder.model.outputs.iter().find(|(_, element)| element.is_float());
    let (output, _) = output.ok_or_else(|| encoder.refuse("the encoder gives no floats".into()))?;
    Ok(Stage {
        path: encoder.path.clone(),
        inputs: encoder.model.inputs.iter().enumerate().map(input).collect(),
        outputs: vec![(output.clone(), ENCODED)],
    })
}
