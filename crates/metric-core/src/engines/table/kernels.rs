//! The kernels that turn codes into bounds.

use bytemuck::{Pod, cast_slice};
use fearless_simd::{i16x16, i32x8, prelude::*, u8x32, u16x16, u16x32, u32x8};

use super::BLOCK;
use super::format::{Format, HEAD_SIZE, QueryRow, STRIP_SIZE};
use crate::buffer::CacheLine;
use crate::metric::Norm;
use crate::simd::{gap, square_bytes};

impl Format {
    /// Bounds 32 boxes, or 32 rows if `BOXES` is false and `low` is `high`.
    /// Returns a mask of those within `limit`; only their `bounds` are meaningful.
    #[inline(always)]
    pub(super) fn bound_block<const BOXES: bool, S: Simd>(
        self,
        simd: S,
        sides: (&[u8], &[u8]),
        query: &QueryRow,
        limit: u32,
        bounds: &mut [u32; BLOCK],
    ) -> u32 {
        let narrow_limit = limit.min(0xff) as u8;
        let wide_limit = limit.min(0xffff) as u16;
        let head = &query.head;
        match (self.norm, self.is_narrow) {
            (Norm::L2, true) => {
                sum_squared_gaps::<BOXES, true, S>(simd, sides, head, limit, bounds)
            }
            (Norm::L2, false) => {
                sum_squared_gaps::<BOXES, false, S>(simd, sides, head, limit, bounds)
            }
            (Norm::L1, true) => {
                combine_gaps::<true, S, u8x32<S>>(simd, sides, head, narrow_limit, bounds)
            }
            (Norm::L1, false) => {
                combine_gaps::<true, S, u16x32<S>>(simd, sides, head, wide_limit, bounds)
            }
            (_, true) => {
                combine_gaps::<false, S, u8x32<S>>(simd, sides, head, narrow_limit, bounds)
            }
            (_, false) => {
                combine_gaps::<false, S, u16x32<S>>(simd, sides, head, wide_limit, bounds)
            }
        }
    }

    /// Raises a row's bound by one line of its tail.
    #[inline(always)]
    pub(super) fn bound_line<S: Simd>(
        self,
        simd: S,
        row: &CacheLine,
        query: &CacheLine,
        bound: u32,
    ) -> u32 {
        let load = |line: &CacheLine, half: usize| {
            u8x32::load_array_ref(simd, &bytemuck::cast_ref::<_, [[u8; 32]; 2]>(line)[half])
        };
        let (a, b, p, q) = (load(row, 0), load(row, 1), load(query, 0), load(query, 1));
        if self.is_narrow {
            let (a, b) = (gap(a, a, p), gap(b, b, q));
            match self.norm {
                Norm::L2 => unreachable!("narrow L2 rows have tiles, and no tail"),
                Norm::L1 => {
                    let sums = a.pairwise_widening_add() + b.pairwise_widening_add();
                    bound + u32::from(sums.reduce_sum())
                }
                Norm::LInfinity => bound.max(a.max(b).reduce_max().into()),
            }
        } else {
            let (a, b): (u16x16<S>, u16x16<S>) = (a.bitcast(), b.bitcast());
            let (p, q): (u16x16<S>, u16x16<S>) = (p.bitcast(), q.bitcast());
            match self.norm {
                // Only a forged row can wrap the sum.
                Norm::L2 => bound
                    .wrapping_add((sum_squares(a - p) + sum_squares(b - q)).reduce_sum() as u32),
                Norm::L1 => {
                    let sums = gap(a, a, p).saturating_add(gap(b, b, q));
                    bound + sums.pairwise_widening_add().reduce_sum()
                }
                Norm::LInfinity => bound.max(gap(a, a, p).max(gap(b, b, q)).reduce_max().into()),
            }
        }
    }
}

#[inline(always)]
fn sum_squares<S: Simd>(differences: u16x16<S>) -> i32x8<S> {
    let differences: i16x16<S> = differences.bitcast();
    differences.pairwise_dot_product(differences)
}

/// A column of a block, in one or two vectors.
trait Column<S: Simd>: SimdInt<S, Element: Pod + Into<u32>> {
    fn repeat(simd: S, word: u32) -> Self;
}

impl<S: Simd> Column<S> for u8x32<S> {
    #[inline(always)]
    fn repeat(simd: S, word: u32) -> Self {
        u32x8::splat(simd, word).bitcast()
    }
}

impl<S: Simd> Column<S> for u16x32<S> {
    #[inline(always)]
    fn repeat(simd: S, word: u32) -> Self {
        let half: u16x16<S> = u32x8::splat(simd, word).bitcast();
        half.combine(half)
    }
}

/// The sum of the gaps, or their maximum.
#[inline(always)]
fn combine_gaps<const SUM: bool, S: Simd, V: Column<S>>(
    simd: S,
    (low, high): (&[u8], &[u8]),
    query: &[u32; HEAD_SIZE],
    limit: V::Element,
    bounds: &mut [u32; BLOCK],
) -> u32 {
    let strips = |side| cast_slice::<u8, V::Element>(side).as_chunks::<{ STRIP_SIZE * BLOCK }>().0;
    let (mut total, limit) = (V::repeat(simd, 0), V::splat(simd, limit));
    for ((low, high), query) in
        strips(low).iter().zip(strips(high)).zip(query.as_chunks::<STRIP_SIZE>().0)
    {
        for (column, &word) in query.iter().enumerate() {
            let lanes = column * BLOCK..(column + 1) * BLOCK;
            let (low, high) =
                (V::from_slice(simd, &low[lanes.clone()]), V::from_slice(simd, &high[lanes]));
            let gap = gap(low, high, V::repeat(simd, word));
            total = if SUM { total.saturating_add(gap) } else { total.max(gap) };
        }
        if total.simd_le(limit).all_false() {
            return 0;
        }
    }
    for (bound, &code) in bounds.iter_mut().zip(total.as_slice()) {
        *bound = code.into();
    }
    total.simd_le(limit).to_bitmask() as u32
}

/// The sum of the squared gaps.
#[inline(always)]
fn sum_squared_gaps<const BOXES: bool, const NARROW: bool, S: Simd>(
    simd: S,
    (low, high): (&[u8], &[u8]),
    query: &[u32; HEAD_SIZE],
    limit: u32,
    bounds: &mut [u32; BLOCK],
) -> u32 {
    let word_count = if NARROW { STRIP_SIZE / 4 } else { STRIP_SIZE / 2 };
    let limit = i32x8::splat(simd, limit.min(i32::MAX as u32) as i32);
    let mut sums = [i32x8::splat(simd, 0); 4];
    let strips =
        low.chunks_exact(4 * BLOCK * word_count).zip(high.chunks_exact(4 * BLOCK * word_count));
    for ((low, high), query) in strips.zip(query.chunks_exact(word_count)) {
        for (word, &codes) in query.iter().enumerate() {
            let query: u8x32<S> = u32x8::splat(simd, codes).bitcast();
            for (quarter, sum) in sums.iter_mut().enumerate() {
                let start = (4 * word + quarter) * 32;
                let low = u8x32::from_slice(simd, &low[start..start + 32]);
                let high = u8x32::from_slice(simd, &high[start..start + 32]);
                *sum += if NARROW {
                    square_bytes(gap(low, high, query))
                } else {
                    let (low, query): (u16x16<S>, u16x16<S>) = (low.bitcast(), query.bitcast());
                    sum_squares(if BOXES { gap(low, high.bitcast(), query) } else { low - query })
                };
            }
        }
        if sums[0].min(sums[1]).min(sums[2].min(sums[3])).simd_gt(limit).all_true() {
            return 0;
        }
    }
    let mut pruned_mask = 0;
    for (quarter, sum) in sums.into_iter().enumerate() {
        sum.cast_unsigned().store_slice(&mut bounds[8 * quarter..][..8]);
        pruned_mask |= (sum.simd_gt(limit).to_bitmask() as u32) << (8 * quarter);
    }
    !pruned_mask
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::simd::{
        testing::{at_each_level, seeded},
        vectorized,
    };

    fn compute_norm(norm: Norm, gaps: impl Iterator<Item = u16>) -> u32 {
        let gaps = gaps.map(u32::from);
        match norm {
            Norm::L1 => gaps.sum(),
            Norm::L2 => gaps.map(|gap| gap * gap).sum(),
            Norm::LInfinity => gaps.max().unwrap(),
        }
    }

    #[test]
    fn kernels_match_naive_bounds_and_keep_rows_at_the_limit() {
        let rng = &mut seeded(1);
        let kinds = [
            (Norm::L2, false),
            (Norm::L1, true),
            (Norm::L1, false),
            (Norm::LInfinity, true),
            (Norm::LInfinity, false),
        ];
        let cases = kinds
            .into_iter()
            .flat_map(|kind| [1, 7, 8, 17, 32, 33, 100].map(|count| (kind, count)));
        for ((norm, is_narrow), column_count) in cases.chain([((Norm::L2, true), HEAD_SIZE)]) {
            let format = Format { norm, is_narrow, column_count };
            let mut row = || -> Vec<u16> {
                (0..column_count)
                    .map(|_| rng.random_range(0..if is_narrow { 7 } else { 2000 }))
                    .collect()
            };
            let (query, rows): (_, Vec<_>) = (row(), (0..BLOCK).map(|_| row()).collect());
            let highs: Vec<Vec<u16>> =
                rows.iter().map(|row| row.iter().map(|code| code + 2).collect()).collect();
            let (low, high) = (
                format.pack_heads(BLOCK, |row| &rows[row]),
                format.pack_heads(BLOCK, |row| &highs[row]),
            );
            let (tail, packed) =
                (format.pack_tails(BLOCK, |row| &rows[row]), format.pack_query(&query));

            for lane in 0..BLOCK {
                let gaps = || rows[lane].iter().zip(&query).map(|(x, q)| x.abs_diff(*q));
                let outside = rows[lane]
                    .iter()
                    .zip(&query)
                    .map(|(&x, &q)| x.saturating_sub(q) + q.saturating_sub(x + 2));
                let expected = [
                    compute_norm(norm, gaps().take(HEAD_SIZE)),
                    compute_norm(norm, outside.take(HEAD_SIZE)),
                    compute_norm(norm, gaps()),
                ];
                let found = at_each_level(|| {
                    vectorized!(simd => {
                        let (mut rows, mut boxes) = ([0; BLOCK], [0; BLOCK]);
                        let kept = format.bound_block::<false, _>(simd, (cast_slice(&low), cast_slice(&low)), &packed, expected[0], &mut rows)
                            & format.bound_block::<true, _>(simd, (cast_slice(&low), cast_slice(&high)), &packed, expected[1], &mut boxes);
                        assert_eq!(kept >> lane & 1, 1);
                        let mut full_bound = rows[lane];
                        for (lines, query) in tail.iter().zip(&packed.lines) {
                            full_bound = format.bound_line(simd, &lines[lane], query, full_bound);
                        }
                        [rows[lane], boxes[lane], full_bound]
                    })
                });
                assert_eq!(found, expected, "{format:?}");
            }
        }
    }
}
