//! What the buffers hold for each check.

use std::collections::HashMap;
use std::sync::atomic::{AtomicU64, Ordering};

use kernmark_core::contents::{Distribution, Pattern};
use kernmark_core::{Buffer, BufferId, ElementType, Program, Result, Role, Tensor};
use kernmark_workload::{Case, Fill, npy};
use xxhash_rust::xxh3::xxh3_64_with_seed;

use crate::shared::{SharedMemory, Stored};
use crate::worker::{Contents, PrepareJob, Writes, replaced};

/// One of the two sets of inputs that have right answers. Their random values differ.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Set {
    /// For the check before timing, and for timing on the same values.
    First,
    /// For the checks after timing.
    Second,
}

impl Set {
    /// What an output holds before a check. It differs between the two, since a small integer type
    /// may rightly hold either value.
    pub fn poison(self, element: ElementType) -> u64 {
        element.poison(29 + self as usize)
    }
}

/// Which of a buffer's unrelated series of random values.
#[derive(Clone, Copy, Debug)]
pub enum Series {
    Of(Set),
    /// For an output, in place of poison.
    Scramble,
    /// Around a planted element.
    Bulk,
    /// The new values of one start of a target.
    New(u64),
}

/// The inputs of one case.
pub struct Inputs {
    fills: Vec<Fill>,
    /// In each type that a variant takes them in.
    files: HashMap<(BufferId, ElementType), Stored>,
    /// What the reference's program made for each set. It may ignore its seed, so every target gets these.
    pub(super) drawn: [HashMap<BufferId, Stored>; 2],
    /// The same, in the other types that variants take them in.
    drawn_as: [HashMap<(BufferId, ElementType), Stored>; 2],
    /// Those of them that came out the same in both.
    pub(super) same_in_both: Vec<BufferId>,
    /// The manifest's `[prepare]`, with the buffers that it names.
    preparation: Option<(Program, Vec<BufferId>)>,
    /// What that has made of each set. It may draw numbers of its own, so every target gets these.
    pub(super) prepared: [Writes; 2],
    pub(super) seed: u64,
}

impl Inputs {
    /// Puts the contents of files into shared memory.
    pub fn new(case: &Case, seed: u64, shared: &SharedMemory) -> Result<Self> {
        let mut files = HashMap::new();
        for (id, fill) in case.fills.iter().enumerate() {
            let (Fill::File(tensor) | Fill::Setting(tensor)) = fill else { continue };
            files.insert((id, tensor.element()), shared.store((&**tensor).into())?);
            files.extend(in_other_types(
                case,
                id,
                || Ok((**tensor).clone()),
                tensor.element(),
                shared,
            )?);
        }
        let preparation = case.preparation.as_ref().and_then(|own| {
            let (_, body) = own.code.bodies.first()?;
            Some((Program::new(case.buffers.clone(), body.clone()), own.buffers.clone()))
        });
        Ok(Self {
            preparation,
            prepared: Default::default(),
            fills: case.fills.clone(),
            files,
            drawn: Default::default(),
            drawn_as: Default::default(),
            same_in_both: Vec::new(),
            seed,
        })
    }

    /// Takes what the reference has drawn for a set.
    pub(super) fn take_drawn(
        &mut self,
        case: &Case,
        set: Set,
        drawn: &[(BufferId, Stored)],
        shared: &SharedMemory,
    ) -> Result<()> {
        for (id, stored) in drawn {
            let tensor = || {
                let bytes = shared.map(stored)?.elements().bytes.to_vec();
                Tensor::new(stored.element, stored.shape.clone(), bytes)
            };
            self.drawn_as[set as usize].extend(in_other_types(
                case,
                *id,
                tensor,
                stored.element,
                shared,
            )?);
            self.drawn[set as usize].insert(*id, stored.clone());
        }
        Ok(())
    }

    /// The user's mask that tells which positions of an output are padding, if there is one. An output
    /// of the mask's own shape may have that by chance, so it must be named as logits.
    pub fn mask_for(&self, case: &Case, output: &str, shape: &[usize]) -> Option<Stored> {
        let covers = |id: &&BufferId| {
            shape.starts_with(&case.buffers[**id].shape)
                && (shape.len() > 2 || output.contains("logits"))
        };
        let id = *case.policy.padding_masks.iter().find(covers)?;
        self.files.get(&(id, case.buffers[id].element)).cloned()
    }

    /// Whether an input has other values in each set.
    pub fn varies(&self, id: BufferId) -> bool {
        self.fills[id].is_random() && !self.same_in_both.contains(&id)
    }

    /// Every buffer as it starts, with outputs poisoned.
    pub fn all(&self, buffers: &[Buffer], set: Set) -> Writes {
        replaced(self.raw(buffers, set), &self.prepared[set as usize])
    }

    /// What has `[prepare]` work on a set, if there is one.
    pub fn preparing(&self, set: Set) -> Option<PrepareJob> {
        let (program, named) = self.preparation.clone()?;
        let mut raw = self.raw(&program.buffers, set);
        raw.retain(|(id, _)| named.contains(id));
        Some(PrepareJob { program, raw })
    }

    fn raw(&self, buffers: &[Buffer], set: Set) -> Writes {
        let contents = |(id, buffer): (BufferId, &Buffer)| match self.fills[id] {
            Fill::Poison => Some((
                id,
                Contents::Pattern(Pattern::constant(buffer.element, set.poison(buffer.element))),
            )),
            _ => Some((id, self.contents(id, buffer, Series::Of(set))?)),
        };
        buffers.iter().enumerate().filter_map(contents).collect()
    }

    /// The inputs alone, so that outputs and scratch buffers stay as they are.
    pub fn inputs_only(&self, buffers: &[Buffer], set: Set) -> Writes {
        let mut writes = self.all(buffers, set);
        writes.retain(|(id, _)| buffers[*id].is_input());
        writes
    }

    /// Ordinary values in an output, which a kernel cannot tell from an earlier answer.
    pub fn scrambled(&self, id: BufferId, buffer: &Buffer) -> Option<(BufferId, Contents)> {
        let pattern = self.pattern(&Fill::default_for(buffer), buffer, Series::Scramble)?;
        matches!((buffer.role, &self.fills[id]), (Role::Out, Fill::Poison))
            .then_some((id, Contents::Pattern(pattern)))
    }

    /// What is written before an iteration on new values: the random inputs, and those that an
    /// iteration changes. Each call gives other values, since targets that run in one process may
    /// share what they remember. The `held` inputs keep their values.
    pub fn renewal(&self, buffers: &[Buffer], held: &[BufferId]) -> (Writes, Option<PrepareJob>) {
        static STARTS: AtomicU64 = AtomicU64::new(0);
        let series = Series::New(STARTS.fetch_add(1, Ordering::Relaxed));
        let is_renewed = |(id, buffer): &(BufferId, &Buffer)| {
            let is_new = self.fills[*id].is_random() && !held.contains(id);
            buffer.role == Role::InOut || buffer.role == Role::In && is_new
        };
        let renewed = buffers.iter().enumerate().filter(is_renewed);
        let mut writes: Writes = renewed
            .filter_map(|(id, buffer)| Some((id, self.contents(id, buffer, series)?)))
            .collect();
        let Some(mut job) = self.preparing(Set::First) else { return (writes, None) };

        let is_prepared = |id: &BufferId| job.raw.iter().any(|(own, _)| own == id);
        // What is prepared together belongs together, so all of it stays if any does.
        if held.iter().any(is_prepared)
            || !job.raw.iter().any(|(id, _)| self.fills[*id].is_random())
        {
            writes.retain(|(id, _)| !is_prepared(id) || buffers[*id].role == Role::InOut);
            return (replaced(writes, &self.prepared[Set::First as usize]), None);
        }
        writes.retain(|(id, _)| !is_prepared(id));
        for (id, contents) in &mut job.raw {
            if let Some(new) = self.contents(*id, &job.program.buffers[*id], series) {
                *contents = new;
            }
        }
        (writes, Some(job))
    }

    fn contents(&self, id: BufferId, buffer: &Buffer, series: Series) -> Option<Contents> {
        if let Fill::Drawn { is_random, .. } = self.fills[id] {
            return Some(self.drawn_contents(id, buffer, is_random.then_some(series)));
        }
        match self.files.get(&(id, buffer.element)) {
            Some(stored) => Some(Contents::Stored(stored.clone())),
            None => self.pattern(&self.fills[id], buffer, series).map(Contents::Pattern),
        }
    }

    /// One seed serves all inputs, since they may depend on each other. Those that are not random
    /// have no series.
    fn drawn_contents(&self, id: BufferId, buffer: &Buffer, series: Option<Series>) -> Contents {
        let of_set =
            |set: usize| self.drawn_as[set].get(&(id, buffer.element)).or(self.drawn[set].get(&id));
        let stored = match series {
            None => of_set(0),
            Some(Series::Of(set)) => of_set(set as usize),
            Some(_) => None,
        };
        let seed = series.map_or(self.seed, |series| self.key("", series));
        stored.cloned().map_or(Contents::Drawn(seed), Contents::Stored)
    }

    /// It depends on the buffer's name and not on its index, so that two versions of a manifest get
    /// the same values.
    fn key(&self, name: &str, series: Series) -> u64 {
        let series = match series {
            Series::Of(set) => format!("set {}", set as u8),
            Series::Scramble => "scramble".into(),
            Series::Bulk => "bulk".into(),
            Series::New(start) => format!("new {start}"),
        };
        xxh3_64_with_seed(format!("{series} {name}").as_bytes(), self.seed)
    }

    /// The pattern of a fill that is random or constant.
    pub fn pattern(&self, fill: &Fill, buffer: &Buffer, series: Series) -> Option<Pattern> {
        let element = buffer.element;
        let distribution = match *fill {
            Fill::Constant(value) => {
                return Some(Pattern::constant(element, element.encode(value)));
            }
            Fill::Uniform(low, high) if element.is_float() => {
                let (low, high) = float_ends(element, low, high);
                Distribution::Uniform { low, high }
            }
            Fill::Uniform(low, high) => Distribution::Integers {
                first: element.encode(low),
                count: ((high - low) as u64).max(1),
            },
            Fill::Normal(mean, deviation) => Distribution::Normal { mean, deviation },
            Fill::File(_)
            | Fill::Setting(_)
            | Fill::Drawn { .. }
            | Fill::Poison
            | Fill::Nothing => return None,
        };
        Some(Pattern { element, distribution, key: self.key(&buffer.name, series), planted: None })
    }
}

/// An input in each type, other than its own, that a variant takes it in.
fn in_other_types(
    case: &Case,
    id: BufferId,
    tensor: impl Fn() -> Result<Tensor>,
    own: ElementType,
    shared: &SharedMemory,
) -> Result<HashMap<(BufferId, ElementType), Stored>> {
    let mut all = HashMap::new();
    for buffer in case.configurations.iter().filter_map(|own| own.buffers.as_ref()?.get(id)) {
        if buffer.element != own && !all.contains_key(&(id, buffer.element)) {
            let converted =
                npy::convert(tensor()?, buffer.element).map_err(|error| error.at(&buffer.name))?;
            all.insert((id, buffer.element), shared.store((&converted).into())?);
        }
    }
    Ok(all)
}

/// The least and the greatest value of a float type from `low` up to, but not including, `high`.
/// What is drawn between them cannot round out of the range. A range that has none stays as it is.
pub fn float_ends(element: ElementType, low: f64, high: f64) -> (f64, f64) {
    let at_most = |limit: f64| {
        let nearest = element.encode(limit);
        match element.decode(nearest) {
            value if value <= limit => value,
            // A float's bits count away from zero.
            value if value.is_sign_negative() => element.decode(nearest + 1),
            _ => element.decode(nearest - 1),
        }
    };
    let (least, greatest) = (-at_most(-low), at_most(high.next_down()));
    if least <= greatest { (least, greatest) } else { (low, high) }
}

#[cfg(test)]
mod tests {
    use super::*;
    use ElementType::{Bf16, F16, F32, F64};

    #[test]
    fn a_float_range_has_its_lower_end_and_stops_short_of_its_upper() {
        assert_eq!(float_ends(Bf16, 0.0, 1.0), (0.0, 255.0 / 256.0));
        assert_eq!(float_ends(F16, -2.0, -1.0), (-2.0, -1025.0 / 1024.0));
        assert_eq!(float_ends(F16, -1e9, 1e9), (-65504.0, 65504.0));
        assert_eq!(float_ends(F32, -1.0, 0.0), (-1.0, f64::from(0_f32.next_down())));
        assert_eq!(float_ends(F32, 0.7, 1.0).0, f64::from(0.7_f32.next_up()));
        assert_eq!(float_ends(F64, 0.7, 1.0), (0.7, 1_f64.next_down()));
        assert_eq!(float_ends(F32, 3.0, 3.0), (3.0, 3.0));
    }
}
