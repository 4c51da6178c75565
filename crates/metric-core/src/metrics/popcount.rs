//! Counts of set bits.

use fearless_simd::{prelude::*, u8x32, u16x16, u64x4};

use crate::metric::Ids;
use crate::simd::prefetch;

/// The number of bits set in `combine` of two bit strings. It must map zeros to zero.
#[inline(always)]
pub(super) fn count(a: &[u8], b: &[u8], combine: impl Fn(u64, u64) -> u64) -> u32 {
    assert_eq!(a.len(), b.len(), "the bit strings differ in length");
    let ones = |a: &[u8; 8], b: &[u8; 8]| {
        combine(u64::from_ne_bytes(*a), u64::from_ne_bytes(*b)).count_ones()
    };
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<8>(), b.as_chunks::<8>());
    let mut sum = 0;
    // The usual lengths of hashes and descriptors need no loop.
    match (a, b) {
        ([a], [b]) => sum = ones(a, b),
        ([a0, a1], [b0, b1]) => sum = ones(a0, b0) + ones(a1, b1),
        ([a0, a1, a2, a3], [b0, b1, b2, b3]) => {
            sum = ones(a0, b0) + ones(a1, b1) + ones(a2, b2) + ones(a3, b3);
        }
        _ => {
            for (a, b) in a.iter().zip(b) {
                sum += ones(a, b);
            }
        }
    }
    for (&a, &b) in a_rest.iter().zip(b_rest) {
        sum += combine(a.into(), b.into()).count_ones();
    }
    sum
}

/// The bytes in a SIMD vector.
const WIDTH: usize = 32;
/// How many strings are counted between two checks of the limit.
const GROUP: usize = 16;

/// Counts the bits in which `query` differs from some of the strings that lie end to end in `flat`:
/// if `OWN`, only those that are set in the query. `report` gets the position in `ids` and the
/// count of at least those within `limit`, and returns the new limit.
#[inline(always)]
pub(super) fn differences<const OWN: bool, S: Simd>(
    simd: S,
    query: &[u8],
    (flat, ids): (&[u8], Ids<'_>),
    mut limit: u32,
    mut report: impl FnMut(usize, u32) -> u32,
) {
    let size = query.len();
    let fetch = |positions: std::ops::Range<usize>| {
        let Ids::List(list) = ids else { return };
        for &id in list.iter().take(positions.end).skip(positions.start) {
            prefetch(&flat[id as usize * size..][..size]);
        }
    };
    fetch(0..GROUP);
    let mut padded = None;
    for first in (0..ids.len()).step_by(GROUP) {
        fetch(first + GROUP..first + 2 * GROUP);
        let group = ids.slice(first..ids.len().min(first + GROUP));
        let counts = if group.len() == GROUP && size < 1 << 13 {
            let query = padded.get_or_insert_with(|| Padded::new(query));
            // With a constant number of vectors, the compiler drops the innermost loop.
            match (query.before.len(), group) {
                (0, Ids::Range(start, _)) if size == WIDTH => {
                    let strings = flat.as_chunks().0[start as usize..].first_chunk::<GROUP>();
                    strings.and_then(
                        #[inline(always)]
                        |strings| {
                            query.count_each::<OWN, S>(simd, &[], |at| Some(&strings[at..=at]))
                        },
                    )
                }
                (0, _) => query.count::<OWN, S>(simd, &[], flat, group),
                (1, _) => query.count::<OWN, S>(simd, &query.before[..1], flat, group),
                _ => query.count::<OWN, S>(simd, query.before, flat, group),
            }
        } else {
            None
        };
        let Some(counts) = counts else {
            for at in 0..group.len() {
                let string = &flat[group.at(at) as usize * size..][..size];
                let count = count(query, string, |a, b| if OWN { a & !b } else { a ^ b });
                if count <= limit {
                    limit = report(first + at, count);
                }
            }
            continue;
        };
        let mut within = counts.simd_le(limit.min(0xffff) as u16).to_bitmask();
        while within != 0 {
            let at = within.trailing_zeros() as usize % GROUP;
            limit = report(first + at, counts.as_slice()[at].into());
            within &= within - 1;
        }
    }
}

/// A query as whole vectors, the last of them filled up with zeros.
struct Padded<'a> {
    size: usize,
    before: &'a [[u8; WIDTH]],
    last: [u8; WIDTH],
    last_mask: [u8; WIDTH],
}

impl<'a> Padded<'a> {
    fn new(query: &'a [u8]) -> Self {
        let (before, rest) = query.split_at((query.len() - 1) / WIDTH * WIDTH);
        let (mut last, mut last_mask) = ([0; WIDTH], [0; WIDTH]);
        last[..rest.len()].copy_from_slice(rest);
        last_mask[..rest.len()].fill(u8::MAX);
        Self { size: query.len(), before: before.as_chunks().0, last, last_mask }
    }

    /// The counts of a whole group, or `None` if a last vector would reach past `flat`.
    #[inline(always)]
    fn count<const OWN: bool, S: Simd>(
        &self,
        simd: S,
        before: &[[u8; WIDTH]],
        flat: &[u8],
        group: Ids<'_>,
    ) -> Option<u16x16<S>> {
        let ids: [u32; GROUP] = match group {
            Ids::Range(start, _) => std::array::from_fn(|at| start + at as u32),
            Ids::List(ids) => *ids.first_chunk()?,
        };
        let length = (before.len() + 1) * WIDTH;
        let last_start = flat.len().checked_sub(length)?;
        self.count_each::<OWN, S>(simd, before, |at| {
            let start = Some(ids[at] as usize * self.size).filter(|&start| start <= last_start)?;
            Some(flat[start..][..length].as_chunks().0)
        })
    }

    #[inline(always)]
    fn count_each<'s, const OWN: bool, S: Simd>(
        &self,
        simd: S,
        before: &[[u8; WIDTH]],
        string: impl Fn(usize) -> Option<&'s [[u8; WIDTH]]>,
    ) -> Option<u16x16<S>> {
        let last = u8x32::load_array_ref(simd, &self.last);
        let last_mask = u8x32::load_array_ref(simd, &self.last_mask);
        let mut counts = [0; GROUP];
        for (four, counts) in counts.as_chunks_mut::<4>().0.iter_mut().enumerate() {
            // Four strings share one sum across lanes, each in its own 16 bits.
            let mut packed = u64x4::splat(simd, 0);
            for at in 0..4 {
                let (end, vectors) = string(4 * four + at as usize)?.split_last()?;
                let mut sums = ones::<OWN, S>(last, u8x32::load_array_ref(simd, end) & last_mask);
                for (a, b) in before.iter().zip(vectors) {
                    sums += ones::<OWN, S>(
                        u8x32::load_array_ref(simd, a),
                        u8x32::load_array_ref(simd, b),
                    );
                }
                packed |= sums << (16 * at);
            }
            let packed = packed.reduce_sum();
            *counts = std::array::from_fn(|at| (packed >> (16 * at)) as u16);
        }
        Some(u16x16::load_array_ref(simd, &counts))
    }
}

#[inline(always)]
fn ones<const OWN: bool, S: Simd>(query: u8x32<S>, item: u8x32<S>) -> u64x4<S> {
    if OWN { query & !item } else { query ^ item }.bitcast::<u64x4<S>>().count_ones()
}

/// Refuses a bit string whose count of bits would not fit a `u32`.
pub(super) fn check_length(bytes: &[u8], first: &[u8]) -> Result<(), crate::ItemError> {
    if bytes.len() != first.len() {
        return Err(crate::ItemError::Length { found: bytes.len(), expected: first.len() });
    }
    if bytes.len() < 1 << 29 {
        return Ok(());
    }
    Err(crate::ItemError::Other("has 2^32 bits or more".into()))
}
