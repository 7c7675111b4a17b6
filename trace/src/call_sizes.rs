//! Gives device work the sizes that only its call records.
//!
//! PyTorch on AMD records sizes on the call, whose name alone tells what its grid counts.

use foldhash::HashMap;
use kernmark_core::{Attributes, Span, SpanKind};

use crate::ledger::Ledger;
use crate::link::Pairing;

/// What a call says of the size of its work.
#[derive(Clone, Copy, Default, PartialEq, Eq, Hash)]
pub(crate) struct Sizes {
    bytes: Option<u64>,
    workgroup_size: Option<[u64; 3]>,
    global_size: Option<[u64; 3]>,
}

impl Sizes {
    pub fn give_to(self, work: &mut Span) {
        let known = &mut work.attributes;
        if work.kind == SpanKind::Dispatch {
            known.workgroup_size = self.workgroup_size.or(known.workgroup_size);
            known.global_size = self.global_size.or(known.global_size);
        } else {
            known.bytes = known.bytes.or(self.bytes);
        }
    }
}

/// Gathers the calls' sizes in one pass over the spans.
#[derive(Default)]
pub(crate) struct CallSizes {
    /// A call's tag is the number of its sizes.
    pairing: Pairing,
    /// Sizes repeat, so each is kept once, under a number.
    numbers: HashMap<Sizes, u64>,
}

impl CallSizes {
    pub fn add(&mut self, span: &Span) {
        let mut number = 0;
        if span.kind == SpanKind::Api {
            let Attributes { bytes, workgroup_size, global_size, .. } = span.attributes;
            let next = self.numbers.len() as u64;
            let sizes = Sizes { bytes, workgroup_size, global_size };
            number = *self.numbers.entry(sizes).or_insert(next);
        }
        self.pairing.add(span, number);
    }

    pub fn finish(self) -> WorkSizes {
        let mut by_number = vec![Sizes::default(); self.numbers.len()];
        for (sizes, number) in self.numbers {
            by_number[number as usize] = sizes;
        }
        let mut work = Ledger::default();
        self.pairing.each(|pair| {
            // A call that caused several spans does not say how its size divides among them.
            if pair.is_only_work && by_number[pair.call.tag as usize] != Sizes::default() {
                work.push([pair.work.index, pair.call.tag]);
            }
        });
        WorkSizes { work, by_number }
    }
}

/// The sizes that work takes from its calls.
pub(crate) struct WorkSizes {
    /// The index of each such span, and the number of its sizes.
    work: Ledger<2>,
    by_number: Vec<Sizes>,
}

impl WorkSizes {
    /// Each beside its span's index, from the lowest.
    pub fn in_order(&mut self) -> impl Iterator<Item = (u64, Sizes)> {
        let Self { work, by_number } = self;
        work.sorted().map(|[index, number]| (index, by_number[number as usize]))
    }
}
