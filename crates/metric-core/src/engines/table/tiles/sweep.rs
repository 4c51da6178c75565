//! The bounds of one tile after another, for many queries.

use bytemuck::Zeroable;
use fearless_simd::{i32x16, mask32x16, prelude::*};

use super::kernel::{NO_THRESHOLD, add_stage, compute_sums, convert_to_bound, prefetch_stage};
use super::{MAX_FIRST_CHECKED_STAGE, Stage, TILE_SIZE, Tiles};
use crate::buffer::CacheLine;
use crate::engines::codes::product::load_line;
use crate::simd::{iterate_lanes, vectorized};

/// The number of queries that share each load of a tile. Their sums fill 12 of AVX2's 16 registers.
const PANEL_SIZE: usize = 6;
/// The range of the fraction of the queries that pass the first check, outside which that check moves.
const PASS_FRACTIONS: [f32; 2] = [0.03, 0.7];

/// A pair of a query and a row that no stage has pruned.
#[derive(Clone, Copy)]
pub(crate) struct Survivor {
    pub(crate) query_index: u32,
    pub(crate) row: u32,
    pub(crate) bound: u32,
}

/// Multiplies a tile by panels of queries. After each stage, the queries that still have a row in the
/// tile are gathered into new panels. The queries are padded to complete panels.
pub(crate) struct TileSweep<'t> {
    tiles: &'t Tiles,
    query_count: usize,
    /// The first stage of each query, then the second, and so on.
    query_lines: Vec<CacheLine>,
    /// The term of each query after each stage, in the same order.
    query_terms: Vec<u32>,
    /// The threshold of each query, at first [`NO_THRESHOLD`].
    pub(crate) thresholds: Vec<i32>,
    /// The number of stages before the first check, which would prune few queries any earlier.
    unchecked_stage_count: usize,
    /// A moving average of the fraction of the queries that pass the first check.
    pass_fraction: f32,
    /// The index of each active query, and the mask of its unpruned rows.
    active: Vec<(u32, u32)>,
    /// The products so far of each active query.
    products: Vec<CacheLine>,
}

impl<'t> TileSweep<'t> {
    /// A sweep for at least one [packed](super::pack_query) query.
    pub(crate) fn new<'q>(
        tiles: &'t Tiles,
        queries: impl ExactSizeIterator<Item = &'q [CacheLine]>,
    ) -> Self {
        let query_count = queries.len();
        let padded_count = query_count.next_multiple_of(PANEL_SIZE);
        let mut query_lines = vec![CacheLine::zeroed(); tiles.stage_count * padded_count];
        let mut query_terms = vec![0; query_lines.len()];
        for (query_index, lines) in queries.enumerate() {
            for stage_index in 0..tiles.stage_count {
                query_lines[stage_index * padded_count + query_index] = lines[stage_index];
                query_terms[stage_index * padded_count + query_index] =
                    lines[tiles.stage_count].0[stage_index];
            }
        }
        Self {
            tiles,
            query_count,
            query_lines,
            query_terms,
            thresholds: vec![NO_THRESHOLD; padded_count],
            unchecked_stage_count: 0,
            pass_fraction: PASS_FRACTIONS[0].midpoint(PASS_FRACTIONS[1]),
            active: vec![(0, 0); padded_count + PANEL_SIZE],
            products: vec![CacheLine::zeroed(); padded_count + PANEL_SIZE],
        }
    }

    /// Appends the pairs of a query and a row of `tile` that are within the threshold of either.
    pub(crate) fn bound_tile(
        &mut self,
        tile: usize,
        next_tile: usize,
        row_thresholds: &[i32; TILE_SIZE],
        survivors: &mut Vec<Survivor>,
    ) {
        let stages = self.tiles.get_stages(tile);
        let first_checked = self.unchecked_stage_count;
        for stage_index in 0..=first_checked + 1 {
            prefetch_stage(self.tiles.get_stages(next_tile), stage_index);
        }
        let lane_mask = self.tiles.get_lane_mask(tile);
        let mut active_count = vectorized!(simd => self.add_first_stages(simd, &stages[..=first_checked], lane_mask, row_thresholds));
        // This drops the padding.
        while self.active[..active_count]
            .last()
            .is_some_and(|&(index, _)| index as usize >= self.query_count)
        {
            active_count -= 1;
        }
        self.tune_first_check(active_count as f32 / self.query_count as f32);
        vectorized!(simd => {
            for (stage_index, stage) in stages.iter().enumerate().skip(first_checked + 1) {
                active_count = self.add_next_stage(simd, stage, stage_index, active_count, row_thresholds);
            }
            let last_stage = &stages[stages.len() - 1];
            let terms = &self.query_terms[(stages.len() - 1) * self.thresholds.len()..];
            for (&(query_index, mask), products) in self.active[..active_count].iter().zip(&self.products) {
                let sums = compute_sums(load_line(simd, products), last_stage, terms[query_index as usize]).to_array();
                for lane in iterate_lanes(mask.into()) {
                    let row = (tile * TILE_SIZE + lane) as u32;
                    survivors.push(Survivor { query_index, row, bound: convert_to_bound(sums[lane % TILE_SIZE]) });
                }
            }
        });
    }

    /// Adds the leading `stages` for every query. Returns the number that are then active.
    #[inline(always)]
    fn add_first_stages<S: Simd>(
        &mut self,
        simd: S,
        stages: &[Stage],
        lane_mask: u32,
        row_thresholds: &[i32; TILE_SIZE],
    ) -> usize {
        let panel_count = self.thresholds.len() / PANEL_SIZE;
        let last_index = stages.len() - 1;
        let panels: &[[CacheLine; PANEL_SIZE]] = self.query_lines.as_chunks().0;
        let terms: &[[u32; PANEL_SIZE]] =
            &self.query_terms.as_chunks().0[last_index * panel_count..];
        let thresholds: &[[i32; PANEL_SIZE]] = self.thresholds.as_chunks().0;
        let active = &mut self.active[..];
        let stored_products = &mut self.products[..active.len()];
        // One branch for a panel is cheaper than six masks, if it is predictable.
        let expects_no_survivors = self.pass_fraction < 0.05;
        let mut active_count = 0;
        for (panel_index, (terms, thresholds)) in terms.iter().zip(thresholds).enumerate() {
            let mut products = [i32x16::splat(simd, 0); PANEL_SIZE];
            for (stage_index, stage) in stages.iter().enumerate() {
                add_stage(
                    simd,
                    stage,
                    panels[stage_index * panel_count + panel_index].each_ref(),
                    &mut products,
                );
            }
            if expects_no_survivors {
                let mut is_pruned = mask32x16::splat(simd, true);
                for index in 0..PANEL_SIZE {
                    let sums = compute_sums(products[index], &stages[last_index], terms[index]);
                    is_pruned &= find_pruned_rows(sums, row_thresholds, thresholds[index]);
                }
                if is_pruned.all_true() {
                    continue;
                }
            }
            for index in 0..PANEL_SIZE {
                let sums = compute_sums(products[index], &stages[last_index], terms[index]);
                let mask = lane_mask
                    & !find_pruned_rows(sums, row_thresholds, thresholds[index]).to_bitmask()
                        as u32;
                // Whether a query stays active is unpredictable, so this does not branch on it.
                active[active_count] = ((panel_index * PANEL_SIZE + index) as u32, mask);
                stored_products[active_count] = bytemuck::cast(products[index].to_array());
                active_count += usize::from(mask != 0);
            }
        }
        active_count
    }

    /// Adds one more stage for the active queries. Returns the number that are still active.
    #[inline(always)]
    fn add_next_stage<S: Simd>(
        &mut self,
        simd: S,
        stage: &Stage,
        stage_index: usize,
        active_count: usize,
        row_thresholds: &[i32; TILE_SIZE],
    ) -> usize {
        let thresholds = &self.thresholds[..];
        let lines = &self.query_lines[stage_index * thresholds.len()..][..thresholds.len()];
        let terms = &self.query_terms[stage_index * thresholds.len()..][..thresholds.len()];
        let active = &mut self.active[..];
        let stored_products = &mut self.products[..active.len()];
        // The last panel is padded with queries that have no rows.
        active[active_count..][..PANEL_SIZE].fill((0, 0));
        let mut kept_count = 0;
        for panel_index in 0..active_count.div_ceil(PANEL_SIZE) {
            let members: [(u32, u32); PANEL_SIZE] = active.as_chunks().0[panel_index];
            let previous: &[CacheLine; PANEL_SIZE] = &stored_products.as_chunks().0[panel_index];
            let mut products = [i32x16::splat(simd, 0); PANEL_SIZE];
            let mut queries = [&lines[0]; PANEL_SIZE];
            for (index, &(query_index, _)) in members.iter().enumerate() {
                products[index] = load_line(simd, &previous[index]);
                queries[index] = &lines[query_index as usize];
            }
            add_stage(simd, stage, queries, &mut products);
            for (index, &(query_index, mask)) in members.iter().enumerate() {
                let sums = compute_sums(products[index], stage, terms[query_index as usize]);
                let mask = mask
                    & !find_pruned_rows(sums, row_thresholds, thresholds[query_index as usize])
                        .to_bitmask() as u32;
                active[kept_count] = (query_index, mask);
                stored_products[kept_count] = bytemuck::cast(products[index].to_array());
                kept_count += usize::from(mask != 0);
            }
        }
        kept_count
    }

    /// Moves the first check to the earliest stage at which it prunes a good part of the queries.
    fn tune_first_check(&mut self, pass_fraction: f32) {
        let [min_fraction, max_fraction] = PASS_FRACTIONS;
        self.pass_fraction += (pass_fraction - self.pass_fraction) / 16.0;
        if self.pass_fraction > max_fraction
            && self.unchecked_stage_count + 1 < self.tiles.stage_count.min(MAX_FIRST_CHECKED_STAGE)
        {
            self.unchecked_stage_count += 1;
        } else if self.pass_fraction < min_fraction && self.unchecked_stage_count > 0 {
            self.unchecked_stage_count -= 1;
        } else {
            return;
        }
        self.pass_fraction = min_fraction.midpoint(max_fraction);
    }
}

/// The rows whose sums exceed both their own threshold and the query's.
#[inline(always)]
fn find_pruned_rows<S: Simd>(
    sums: i32x16<S>,
    row_thresholds: &[i32; TILE_SIZE],
    query_threshold: i32,
) -> mask32x16<S> {
    sums.simd_gt(i32x16::load_array_ref(sums.simd, row_thresholds).max(query_threshold))
}
