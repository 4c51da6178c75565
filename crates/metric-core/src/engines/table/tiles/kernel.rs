//! The bounds of a tile's rows, and their kernel for one query.
//!
//! A sum is in the high half of a 32-bit lane, offset by 2¹⁵. A *threshold* is a limit in that form.

use fearless_simd::{i32x16, prelude::*};
use prefetch_index::prefetch_index;

use super::{Stage, TILE_SIZE, Tiles, WORD_COUNT};
use crate::buffer::CacheLine;
use crate::engines::codes::product::{add_wrapping_products, finish_wrapping_sums, load_line};
use crate::simd::{iterate_lanes, vectorized};

/// The threshold of a query that needs no more rows.
pub(crate) const NO_THRESHOLD: i32 = i32::MIN;

/// The threshold that passes every row within this squared distance.
#[inline(always)]
pub(crate) fn convert_to_threshold(limit: u32) -> i32 {
    let max_sum = (limit / 2 + 1).min(0xffff);
    ((max_sum ^ 0x8000) << 16 | 0xffff).cast_signed()
}

/// A lower bound on the squared distance of a row with this sum.
#[inline(always)]
pub(super) fn convert_to_bound(sum: i32) -> u32 {
    2 * (sum.cast_unsigned() >> 16 ^ 0x8000).saturating_sub(1)
}

/// Adds the products of one stage of a tile with that stage of each query.
#[inline(always)]
pub(super) fn add_stage<const N: usize, S: Simd>(
    simd: S,
    stage: &Stage,
    queries: [&CacheLine; N],
    products: &mut [i32x16<S>; N],
) {
    for (word, line) in stage[..WORD_COUNT].iter().enumerate() {
        let rows = load_line(simd, line);
        for index in 0..N {
            let query = i32x16::splat(simd, queries[index].0[word].cast_signed());
            products[index] = add_wrapping_products(products[index], rows, query);
        }
    }
}

/// The sums after `stage`, given the `products` so far and the query's term.
#[inline(always)]
pub(super) fn compute_sums<S: Simd>(
    products: i32x16<S>,
    stage: &Stage,
    query_term: u32,
) -> i32x16<S> {
    finish_wrapping_sums(products)
        + load_line(products.simd, &stage[WORD_COUNT])
        + query_term.cast_signed()
}

#[inline(always)]
pub(super) fn prefetch_stage(stages: &[Stage], stage_index: usize) {
    if let Some(stage) = stages.get(stage_index) {
        (0..stage.len()).for_each(|line| prefetch_index(stage, line));
    }
}

/// A tile that one query has yet to finish.
#[derive(Clone, Copy)]
pub(crate) struct PendingTile {
    tile: u32,
    /// The rows that are not pruned.
    mask: u32,
    /// The products of the stages so far.
    products: [i32; TILE_SIZE],
    /// The greatest sums so far. A sum that has wrapped would rank its row among the nearest.
    max_sums: [i32; TILE_SIZE],
}

impl Tiles {
    /// Starts to load a tile, for the rows in `mask`.
    #[inline(always)]
    pub(crate) fn start_tile(&self, tile: usize, mask: u32) -> Option<PendingTile> {
        let mask = mask & self.get_lane_mask(tile);
        (mask != 0).then(|| {
            prefetch_stage(self.get_stages(tile), 0);
            PendingTile {
                tile: tile as u32,
                mask,
                products: [0; TILE_SIZE],
                max_sums: [i32::MIN; TILE_SIZE],
            }
        })
    }

    /// Empties `pending`, and calls `on_row` with the bound and the index of each row that is within
    /// `limit`. Returns the number of stages that it has read.
    ///
    /// It takes one stage of every tile at a time, so that it loads no stage in vain, and waits for none.
    #[inline]
    pub(crate) fn finish_tiles(
        &self,
        pending: &mut Vec<PendingTile>,
        query: &[CacheLine],
        limit: u32,
        mut on_row: impl FnMut(u32, usize),
    ) -> usize {
        let threshold = convert_to_threshold(limit);
        let all_stages: &[Stage] = self.lines.as_chunks().0;
        let mut read_count = 0;
        vectorized!(simd => for (stage_index, &query_term) in query[self.stage_count].0[..self.stage_count].iter().enumerate() {
            let is_last = stage_index + 1 == self.stage_count;
            let mut kept_count = 0;
            read_count += pending.len();
            for position in 0..pending.len() {
                let PendingTile { tile, mask, products, max_sums } = pending[position];
                let stage_position = tile as usize * self.stage_count + stage_index;
                let stage = &all_stages[stage_position];
                let mut products = [i32x16::load_array(simd, products)];
                add_stage(simd, stage, [&query[stage_index]], &mut products);
                let sums = compute_sums(products[0], stage, query_term).max(i32x16::load_array(simd, max_sums));
                let mask = mask & !sums.simd_gt(threshold).to_bitmask() as u32;
                if is_last {
                    for lane in iterate_lanes(mask.into()) {
                        on_row(convert_to_bound(sums.to_array()[lane % TILE_SIZE]), tile as usize * TILE_SIZE + lane);
                    }
                } else {
                    // Whether a tile stays pending is unpredictable, so this does not branch on it.
                    prefetch_stage(all_stages, stage_position + usize::from(mask != 0));
                    pending[kept_count] = PendingTile { tile, mask, products: products[0].to_array(), max_sums: sums.to_array() };
                    kept_count += usize::from(mask != 0);
                }
            }
            pending.truncate(kept_count);
        });
        read_count
    }
}
