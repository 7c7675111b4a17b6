//! Sorts millions of small rows in a few bytes each.
//!
//! Busy time and launch delays need rows in order, and profilers write them in any order. Rows
//! are sorted in runs, each kept as variable-length differences, and merged when read.

use std::cmp::Reverse;
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;

const ROWS_PER_RUN: usize = 1 << 15;

#[derive(Default)]
pub(crate) struct Ledger<const N: usize> {
    fresh: Vec<[u64; N]>,
    runs: Vec<Box<[u8]>>,
}

impl<const N: usize> Ledger<N> {
    pub fn push(&mut self, row: [u64; N]) {
        self.fresh.push(row);
        if self.fresh.len() == ROWS_PER_RUN {
            self.pack();
        }
    }

    fn pack(&mut self) {
        self.fresh.sort_unstable();
        let mut bytes = Vec::with_capacity(self.fresh.len() * N * 2);
        let mut previous = [0; N];
        for row in self.fresh.drain(..) {
            for (value, previous) in row.into_iter().zip(previous) {
                // The sign moves to the lowest bit, so that a small step back is small too.
                let step = value.wrapping_sub(previous).cast_signed();
                let mut rest = ((step << 1) ^ (step >> 63)).cast_unsigned();
                while rest >= 0x80 {
                    bytes.push(rest as u8 | 0x80);
                    rest >>= 7;
                }
                bytes.push(rest as u8);
            }
            previous = row;
        }
        self.runs.push(bytes.as_slice().into());
    }

    /// Every row, from the least.
    pub fn sorted(&mut self) -> impl Iterator<Item = [u64; N]> {
        self.pack();
        let mut runs: Vec<_> = self.runs.iter().map(|run| run.iter()).collect();
        let mut heads: BinaryHeap<_> = (runs.iter_mut().enumerate())
            .filter_map(|(index, run)| Some(Reverse((unpack(run, [0; N])?, index))))
            .collect();
        std::iter::from_fn(move || {
            let mut head = heads.peek_mut()?;
            let Reverse((row, index)) = *head;
            match unpack(&mut runs[index], row) {
                Some(next) => head.0.0 = next,
                None => drop(PeekMut::pop(head)),
            }
            Some(row)
        })
    }
}

fn unpack<const N: usize>(run: &mut std::slice::Iter<u8>, mut row: [u64; N]) -> Option<[u64; N]> {
    for value in &mut row {
        let (mut packed, mut shift) = (0u64, 0);
        loop {
            let byte = run.next()?;
            packed |= u64::from(byte & 0x7f) << shift;
            shift += 7;
            if *byte < 0x80 {
                break;
            }
        }
        *value = value.wrapping_add((packed >> 1) ^ (packed & 1).wrapping_neg());
    }
    Some(row)
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn rows_of_any_size_come_back_sorted_across_runs() {
        let mut random = rand_xoshiro::Xoshiro256PlusPlus::seed_from_u64(1);
        let mut value = || random.random::<u64>() >> random.random_range(0..64);
        let mut rows: Vec<_> = (0..ROWS_PER_RUN * 2 + 7).map(|_| [value(), value()]).collect();
        rows.extend([[0, u64::MAX], [u64::MAX, 0]]);
        let mut ledger = Ledger::default();
        rows.iter().for_each(|row| ledger.push(*row));
        rows.sort_unstable();
        assert!(ledger.sorted().eq(rows));
    }
}
