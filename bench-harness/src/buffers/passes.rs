//! The loops that must run at the memory's speed.

use std::sync::{Mutex, PoisonError};

use kernmark_core::ElementType;
use kernmark_core::contents::{Bounds, Pattern, bf16_to_f32, f16_to_f32, with_vectors};

use super::Elements;
use crate::machine;

/// What a thread takes at a time. It is a multiple of every element's size.
pub const PART_BYTES: usize = 1 << 20;

/// A smaller buffer stays with the calling thread, whose caches may hold it.
const LEAST_PARTS_TO_SHARE: usize = 16;

/// More threads than this get no more from the memory.
const MOST_THREADS: usize = 16;

/// What is generated at a time to be compared. It stays in the nearest cache.
const BLOCK_BYTES: usize = 8 << 10;

/// Does `work` on each part, with its number. The results are in no order.
pub fn for_parts<Part, T: Send>(
    parts: impl ExactSizeIterator<Item = Part> + Send,
    work: impl Fn(usize, Part) -> T + Sync,
) -> Vec<T> {
    let helpers = match parts.len() {
        ..LEAST_PARTS_TO_SHARE => 0,
        _ => machine::unpinned_cores().min(MOST_THREADS) - 1,
    };
    let queue = Mutex::new(parts.enumerate());
    let next = || queue.lock().unwrap_or_else(PoisonError::into_inner).next();
    let drain =
        || std::iter::from_fn(next).map(|(number, part)| work(number, part)).collect::<Vec<_>>();
    std::thread::scope(|scope| {
        let help = || {
            machine::unpin();
            drain()
        };
        // A thread that cannot be started leaves its share to the others.
        let spawn = |_| std::thread::Builder::new().spawn_scoped(scope, help).ok();
        let threads: Vec<_> = (0..helpers).filter_map(spawn).collect();
        let mut results = drain();
        for thread in threads {
            results.extend(thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)));
        }
        results
    })
}

pub fn fill(bytes: &mut [u8], pattern: &Pattern) {
    let per_part = PART_BYTES / pattern.element.size();
    for_parts(bytes.chunks_mut(PART_BYTES), |number, part| {
        pattern.write((number * per_part) as u64, part)
    });
}

/// Whether the bytes are those of a pattern.
pub fn holds(bytes: &[u8], pattern: &Pattern) -> bool {
    let part_holds = |number: usize, part: &[u8]| {
        let mut made = [0; BLOCK_BYTES];
        let offsets = (number * PART_BYTES..).step_by(BLOCK_BYTES);
        part.chunks(BLOCK_BYTES).zip(offsets).all(|(block, offset)| {
            let made = &mut made[..block.len()];
            pattern.write((offset / pattern.element.size()) as u64, made);
            made == block
        })
    };
    !for_parts(bytes.chunks(PART_BYTES), part_holds).contains(&false)
}

/// Gives a loop the size and the decoding of a float type, so that it is compiled for each.
macro_rules! by_float_type {
    ($element:expr, $pass:ident($($arg:expr),*), else $integers:expr) => {
        match $element {
            fp8 @ (ElementType::F8e4m3 | ElementType::F8e5m2) => $pass($($arg,)* |[byte]: [u8; 1]| fp8.decode(byte.into())),
            ElementType::F16 => $pass($($arg,)* #[inline(always)] |bytes| f16_to_f32(u16::from_le_bytes(bytes)).into()),
            ElementType::Bf16 => $pass($($arg,)* #[inline(always)] |bytes| bf16_to_f32(u16::from_le_bytes(bytes)).into()),
            ElementType::F32 => $pass($($arg,)* #[inline(always)] |bytes| f32::from_le_bytes(bytes).into()),
            ElementType::F64 => $pass($($arg,)* f64::from_le_bytes),
            _ => $integers,
        }
    };
}

/// The elements that are NaN or hold the poison.
pub fn count_void(elements: Elements<'_>, poison: u64) -> usize {
    let count = |_, bytes: &[u8]| {
        let unwritten =
            || Elements { bytes, ..elements }.bits().filter(|bits| *bits == poison).count();
        // A float's poison is a NaN.
        by_float_type!(elements.element, count_where(bytes, f64::is_nan), else unwritten())
    };
    for_parts(elements.bytes.chunks(PART_BYTES), count).into_iter().sum()
}

/// The elements that are NaN or infinite.
pub fn count_not_finite(elements: Elements<'_>) -> usize {
    let is_odd = |value: f64| !value.is_finite();
    let count =
        |_, bytes: &[u8]| by_float_type!(elements.element, count_where(bytes, is_odd), else 0);
    for_parts(elements.bytes.chunks(PART_BYTES), count).into_iter().sum()
}

fn count_where<const SIZE: usize>(
    bytes: &[u8],
    is_counted: impl Fn(f64) -> bool,
    decode: impl Fn([u8; SIZE]) -> f64,
) -> usize {
    with_vectors(
        #[inline(always)]
        move || {
            let mut count = 0_u32;
            for element in bytes.as_chunks().0 {
                count += u32::from(is_counted(decode(*element)));
            }
            count as usize
        },
    )
}

/// Whether two parts of one length are equal, or finite and within the bounds, in every element.
pub fn is_plainly_near(element: ElementType, got: &[u8], want: &[u8], bounds: Bounds) -> bool {
    got == want || by_float_type!(element, all_near(got, want, bounds), else false)
}

fn all_near<const SIZE: usize>(
    got: &[u8],
    want: &[u8],
    Bounds { rtol, atol, .. }: Bounds,
    decode: impl Fn([u8; SIZE]) -> f64,
) -> bool {
    with_vectors(
        #[inline(always)]
        move || {
            // No early exit, since that would keep the loop from being vectorised.
            let mut far = 0_u64;
            for (got, want) in got.as_chunks().0.iter().zip(want.as_chunks().0) {
                let (got, want) = (decode(*got), decode(*want));
                let off = (got - want).abs();
                let is_near =
                    (got == want) | (off <= atol + rtol * want.abs()) & (off < f64::INFINITY);
                far |= u64::from(!is_near);
            }
            far == 0
        },
    )
}

#[cfg(test)]
mod tests {
    use kernmark_core::contents::Distribution;

    use super::*;
    use crate::buffers::matches;

    #[test]
    fn one_element_anywhere_in_a_buffer_that_is_shared_out_is_found() {
        for element in [ElementType::F16, ElementType::Bf16, ElementType::F32, ElementType::F64] {
            let (size, poison) = (element.size(), element.poison(0));
            let count = LEAST_PARTS_TO_SHARE * PART_BYTES / size + 3;
            let distribution = Distribution::Uniform { low: 1.0, high: 2.0 };
            let pattern = Pattern { element, distribution, key: 5, planted: None };
            let mut right = vec![0; count * size];
            fill(&mut right, &pattern);
            assert!(holds(&right, &pattern));

            let want = Elements { element, shape: &[count], bytes: &right };
            let bounds = Bounds { rtol: 0.5, atol: 0.0, poison, skips_unwritten: false };
            let mut bytes = right.clone();
            let (infinite, far) = (element.encode(f64::INFINITY), element.encode(3.5));
            for (index, bits) in [(0, infinite), (PART_BYTES / size, far), (count - 1, poison)] {
                fill(&mut bytes, &Pattern { planted: Some((index as u64, bits)), ..pattern });
                let got = Elements { bytes: &bytes, ..want };
                assert!(!holds(&bytes, &pattern));
                assert_eq!(count_void(got, poison), usize::from(bits == poison));
                let tight = Bounds { rtol: 0.3, ..bounds };
                assert!(!matches(got, want, tight) && !matches(want, got, tight));
            }
            fill(&mut bytes, &Pattern { key: 6, ..pattern });
            let others = Elements { bytes: &bytes, ..want };
            assert!(matches(others, want, Bounds { rtol: 1.0, ..bounds }));
            assert!(!matches(others, want, bounds));
        }
    }
}
