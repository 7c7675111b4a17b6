//! Which of a file's functions become the variants of its manifest.

use kernmark_core::{ElementType, Error, Result};
use kernmark_workload::suggestion;

use crate::functions::{Function, Kind};
use crate::parameters::{Buffer, Takes};

/// Words in the names that people give a function that the others are checked against.
const OF_REFERENCES: [&str; 12] = [
    "cpu",
    "ref",
    "reference",
    "gold",
    "host",
    "naive",
    "plain",
    "baseline",
    "scalar",
    "serial",
    "simple",
    "generic",
];

/// Words that say how a function works, and not what it does.
const OF_WAYS: [&str; 44] = [
    "avx",
    "basic",
    "block",
    "blocked",
    "coalesced",
    "cublas",
    "cuda",
    "device",
    "fast",
    "faster",
    "gpu",
    "hip",
    "impl",
    "kernel",
    "launch",
    "launcher",
    "neon",
    "new",
    "old",
    "omp",
    "openmp",
    "opt",
    "optimised",
    "optimized",
    "parallel",
    "portable",
    "run",
    "seq",
    "sequential",
    "shared",
    "simd",
    "slow",
    "smem",
    "sse",
    "sve",
    "threaded",
    "tiled",
    "unroll",
    "unrolled",
    "v",
    "vectorised",
    "vectorized",
    "version",
    "warp",
];

/// All that follows one of these says how, too.
const BEFORE_WAYS: [&str; 3] = ["by", "using", "via"];

/// Words in the names of functions that only serve a program's own test.
const OF_CHORES: [&str; 24] = [
    "alloc",
    "benchmark",
    "check",
    "compare",
    "create",
    "destroy",
    "display",
    "dump",
    "fill",
    "free",
    "init",
    "initialize",
    "load",
    "print",
    "random",
    "randomize",
    "read",
    "save",
    "show",
    "test",
    "usage",
    "validate",
    "verify",
    "write",
];

/// The functions of one manifest.
pub struct Family<'a> {
    /// It most likely gives the right answer. Its parameters name the buffers and the axes.
    pub leader: &'a Function,
    /// In the order of the file, with the leader.
    pub members: Vec<&'a Function>,
}

impl<'a> Family<'a> {
    /// The one that the user most likely came for, unless no function takes a buffer.
    pub fn likeliest(all: &[&'a Function]) -> Option<Self> {
        let is_launched = |kernel: &Function| {
            kernel.kind == Kind::Kernel
                && all.iter().any(|own| {
                    own.kind == Kind::Launcher && own.calls(kernel) && is_understood(own)
                })
        };
        let mut usable = all.to_vec();
        usable.retain(|own| own.buffers().next().is_some() && !is_launched(own));
        let kin = |leader: &Function| {
            Vec::from_iter(usable.iter().copied().filter(|own| is_a_variant_of(leader, own)))
        };
        let rank = |own: &&&Function| {
            let is_a_helper = usable.iter().any(|other| other.calls(own));
            let is_sound = (
                !is_a_chore(own),
                own.kind != Kind::Function,
                own.is_public || !is_a_helper,
                is_understood(own),
                own.is_public,
            );
            (is_sound, kin(own).len(), own.kind, !is_a_helper, own.loops)
        };
        // Of equals, the first in the file.
        let leader = *usable.iter().rev().max_by_key(rank)?;
        Self::of(kin(leader))
    }

    /// The reference leads, since its plain loops tell the shapes best.
    fn of(members: Vec<&'a Function>) -> Option<Self> {
        let rank = |own: &&&Function| {
            (!words(own).iter().any(|word| OF_REFERENCES.contains(&&**word)), own.kind)
        };
        Some(Self { leader: members.iter().min_by_key(rank)?, members })
    }

    /// Those that the user has named.
    pub fn named(all: &[&'a Function], names: &[String]) -> Result<Self> {
        let mut members = Vec::new();
        for name in names {
            let own = all
                .iter()
                .find(|own| own.name == *name)
                .or(all.iter().find(|own| own.short_name() == name));
            members.push(*own.ok_or_else(|| {
                let hint = suggestion(name, all.iter().map(|own| own.short_name()));
                Error::invalid(format!("it has no function `{name}` that a host can call; {hint}"))
            })?);
        }
        let family = Self::of(members).ok_or_else(|| Error::invalid("--function names nothing"))?;
        let leader = family.leader;
        if leader.buffers().next().is_none() && leader.result.is_none() {
            return Err(Error::invalid(format!(
                "`{}` takes no pointer to numbers and returns no number, so nothing could check it",
                leader.name
            )));
        }
        match family.members.iter().find(|own| !takes_the_same(leader, own)) {
            Some(other) => Err(Error::invalid(format!(
                "`{}` and `{}` take different buffers, so each needs a manifest of its own",
                leader.name, other.name
            ))),
            None => Ok(family),
        }
    }
}

fn is_understood(function: &Function) -> bool {
    function.parameters.iter().all(|own| {
        own.has_default || own.maker.is_some() || !matches!(own.takes, Takes::Object { .. })
    }) && function.buffers().next().is_some()
}

fn is_a_chore(function: &Function) -> bool {
    words(function).iter().any(|word| OF_CHORES.contains(&&**word))
}

/// The words of its name, in small letters and without digits at their ends.
fn words(function: &Function) -> Vec<String> {
    let mut spaced = String::new();
    for (before, own) in
        " ".chars().chain(function.short_name().chars()).zip(function.short_name().chars())
    {
        spaced.extend((own.is_uppercase() && !before.is_uppercase()).then_some('_'));
        spaced.extend(own.to_lowercase());
    }
    // A version is counted so, and `crc32` is another thing than `crc16`.
    let without_number = |word: &str| {
        let stem = word.trim_end_matches(|c: char| c.is_ascii_digit());
        if OF_WAYS.contains(&stem) { stem.to_owned() } else { word.to_owned() }
    };
    spaced.split('_').filter(|word| !word.is_empty()).map(without_number).collect()
}

/// The words that say what it does.
fn stem(function: &Function) -> Vec<String> {
    let before_ways =
        words(function).into_iter().take_while(|word| !BEFORE_WAYS.contains(&&**word));
    let says_how = |word: &str| {
        OF_WAYS.contains(&word)
            || OF_REFERENCES.contains(&word)
            || word.len() == 1 && word.parse::<u8>().is_ok()
    };
    before_ways.filter(|word| !says_how(word)).collect()
}

/// Whether their names say that they do the same, or one is a longer name that calls the other.
fn is_a_variant_of(leader: &Function, other: &Function) -> bool {
    let wraps = |outer: &Function, inner: &Function| {
        outer.calls(inner)
            && stem(outer).starts_with(&stem(inner))
            && outer.parameters.len() == inner.parameters.len()
    };
    takes_the_same(leader, other)
        && (stem(leader) == stem(other) || wraps(leader, other) || wraps(other, leader))
}

pub fn takes_the_same(one: &Function, other: &Function) -> bool {
    // A template's type starts as f32.
    let element = |own: &Buffer| {
        (ElementType::named(&own.numbers.element).unwrap_or(ElementType::F32), own.numbers.lanes)
    };
    let all = |own: &Function| Vec::from_iter(own.buffers().map(|(_, buffer)| element(buffer)));
    all(one) == all(other) && one.result.is_some() == other.result.is_some()
}
