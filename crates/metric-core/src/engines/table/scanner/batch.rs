//! The search of the table for a batch of queries, a tile at a time.

use super::{Table, TableScanner, pack_key, unpack_key};
use crate::algorithm::{
    Flow, Query, QueryBatch, QueryStats, SCAN_BATCH_SIZE, ScratchVec, Search, TopK, scan_batch,
};
use crate::engines::table::BLOCK;
use crate::engines::table::tiles::{
    NO_THRESHOLD, Survivor, TILE_SIZE, TileSweep, convert_to_threshold,
};
use crate::job;

/// The number of queries that are first answered singly, to estimate how many rows a query reads.
const MIN_SAMPLE_SIZE: usize = 2;
/// Minimum ratio of per-query cost to batched cost at which the tiled kernel is used. It exceeds 1
/// because the estimate omits the first `SEED_BLOCK_COUNT` blocks and the exact distances of unpruned
/// rows.
const MIN_TILED_SPEEDUP: f64 = 1.6;
/// The number of blocks that a query reads for its first radius.
const SEED_BLOCK_COUNT: usize = 8;
/// The step between consecutive tiles. Rows lie in clusters, so a stride shrinks each radius sooner.
const TILE_STRIDE: usize = 61;

impl Table {
    /// The number of queries that gain from sharing a [batch](Self::search_batch).
    pub fn preferred_batch_size(&self) -> usize {
        if self.format.has_tiles() || self.plan.max_radius < f64::INFINITY {
            SCAN_BATCH_SIZE
        } else {
            1
        }
    }

    /// Answers the queries with one read of the table, or each by `search_single` if that is faster.
    pub fn search_batch(
        &self,
        batch: &mut QueryBatch<'_, '_>,
        search_single: impl Fn(&mut Search<'_, '_>) -> Flow,
    ) {
        // Under a budget or ε, the order of the rows decides the answer.
        let can_share = !batch
            .iter()
            .any(|search| search.query().minimizes_distance_count || search.has_epsilon());
        let mut single_cost = 0.0;
        let mut tiled_cost = 0.0;
        // The cost of single queries varies widely, so each of them is one more sample.
        for index in 0..batch.len() {
            let (samples, remaining) = batch.split_at_mut(index);
            if can_share && index == MIN_SAMPLE_SIZE && self.prefers_scan(samples) {
                return scan_batch(remaining);
            }
            if can_share
                && index >= MIN_SAMPLE_SIZE
                && self.format.has_tiles()
                && single_cost > MIN_TILED_SPEEDUP * tiled_cost
            {
                let mut queries = Vec::with_capacity(remaining.len());
                queries.extend(
                    remaining.iter_mut().filter_map(|search| BatchQuery::new(self, search).ok()),
                );
                return self.sweep_tiles(&mut queries);
            }
            let remaining_count = remaining.len();
            let search = &mut remaining[0];
            let previous = *search.stats();
            // A query that fell back to the scan would have read every row, unless a filter was the cause.
            let reads_every_row = search_single(search).is_err() && !search.is_filtered();
            let QueryStats { bounds, pages, .. } = *search.stats();
            let bounds =
                if reads_every_row { self.ids.len() as u64 } else { bounds - previous.bounds };
            let stats = QueryStats { bounds, pages: pages - previous.pages, ..previous };
            let [single, tiled] = self.compare_with_sweep(&stats, remaining_count);
            single_cost += single;
            tiled_cost += tiled;
        }
    }

    /// Whether every sample query ended with a radius at which a scan is faster than the table, and the
    /// request allows the fallback.
    fn prefers_scan(&self, samples: &QueryBatch<'_, '_>) -> bool {
        samples.iter().all(|search| search.pruning_radius() > self.plan.max_radius)
            && samples.iter().any(Search::allows_fallback)
    }

    fn sweep_tiles(&self, queries: &mut [BatchQuery<'_, '_, '_>]) {
        if queries.is_empty() {
            return;
        }
        let mut sweep = TileSweep::new(
            &self.tiles,
            queries.iter().map(|query| &query.scanner.query_row.lines[..]),
        );
        for (threshold, query) in sweep.thresholds.iter_mut().zip(&*queries) {
            *threshold = query.compute_threshold();
        }
        let mut survivors = ScratchVec::new();
        for start in 0..TILE_STRIDE {
            if job::poll_cancellation() {
                return;
            }
            for tile in (start..self.tiles.tile_count()).step_by(TILE_STRIDE) {
                sweep.bound_tile(
                    tile,
                    tile + TILE_STRIDE,
                    &[NO_THRESHOLD; TILE_SIZE],
                    &mut survivors,
                );
                for Survivor { query_index, row, bound } in survivors.drain(..) {
                    let query = &mut queries[query_index as usize];
                    query.push_candidate(bound, row as usize);
                    sweep.thresholds[query_index as usize] = query.compute_threshold();
                }
            }
        }
        for query in queries {
            query.scanner.search.stats().bounds += self.ids.len() as u64;
            query.evaluate_best(usize::MAX);
        }
    }
}

/// One of the queries that share the tiles.
struct BatchQuery<'s, 'a, 'r> {
    scanner: TableScanner<'s, 'a, 'r>,
    /// The blocks that it has read already. Unused elements are `usize::MAX`.
    seed_blocks: [usize; SEED_BLOCK_COUNT],
    has_exited: bool,
}

impl<'s, 'a, 'r> BatchQuery<'s, 'a, 'r> {
    /// Projects the query, and gives it a first radius from the nearest blocks.
    fn new(table: &'s Table, search: &'s mut Search<'a, 'r>) -> Flow<Self> {
        let scanner = table.create_scanner(search)?;
        let mut query =
            Self { scanner, seed_blocks: [usize::MAX; SEED_BLOCK_COUNT], has_exited: false };
        if query.scanner.query().k < table.ids.len() {
            query.read_seed_blocks();
        }
        query.shrink_radius();
        Ok(query)
    }

    /// Collects the candidates of the nearest blocks of the nearest groups.
    fn read_seed_blocks(&mut self) {
        let Self { scanner, seed_blocks, .. } = self;
        let blocks = &scanner.table.blocks;
        let mut group_bounds = ScratchVec::new();
        let mut nearest_groups = TopK::new(SEED_BLOCK_COUNT / 2);
        for group in 0..blocks.group_count() {
            let bounds = scanner.compute_block_bounds(blocks, group);
            nearest_groups.push((bounds.min_bound().unwrap_or(u32::MAX), group));
            group_bounds.push(bounds);
        }
        let mut nearest_blocks = TopK::new(SEED_BLOCK_COUNT);
        for &(_, group) in nearest_groups.sort() {
            for (bound, block) in group_bounds[group].iter() {
                nearest_blocks.push((bound, block));
            }
        }
        for (seed_block, &(_, block)) in seed_blocks.iter_mut().zip(nearest_blocks.sort()) {
            *seed_block = block;
            scanner.collect_candidates(block);
        }
        scanner.apply_tiles();
    }

    /// Evaluates just enough pending rows to shrink the radius, which prunes most of the others.
    fn shrink_radius(&mut self) {
        let Query { k, missing_count, .. } = self.scanner.query();
        self.evaluate_best(missing_count.max(k.div_ceil(2)));
        let TableScanner { table, pending, .. } = &mut self.scanner;
        let min_new_count = if k < table.ids.len() { k.max(8) } else { BLOCK };
        pending.set_full_len(pending.len() * 5 / 4 + min_new_count);
    }

    /// Evaluates up to `count` pending rows, least bound first, and removes all that are then pruned.
    fn evaluate_best(&mut self, count: usize) {
        let Self { scanner, has_exited, .. } = self;
        let mut pending = scanner.pending.take();
        pending.retain(|&key| unpack_key(key).0 <= scanner.limit && scanner.passes_filter(key));
        pending.remove_best(count, |best| {
            best.sort_unstable();
            *has_exited = *has_exited
                || best.chunks(8).try_for_each(|keys| scanner.evaluate_rows(keys)).is_err();
        });
        pending.retain(|&key| unpack_key(key).0 <= scanner.limit);
        scanner.pending = pending;
    }

    #[inline]
    fn push_candidate(&mut self, bound: u32, row: usize) {
        if !self.seed_blocks.contains(&(row / BLOCK)) {
            self.scanner.pending.push(pack_key(bound, row));
        }
        if self.scanner.pending.is_full() {
            self.shrink_radius();
        }
    }

    #[inline]
    fn compute_threshold(&self) -> i32 {
        if self.has_exited { NO_THRESHOLD } else { convert_to_threshold(self.scanner.limit) }
    }
}
