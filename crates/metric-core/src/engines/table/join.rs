//! The self-join of a tiled table, which multiplies each pair of tiles once.

use std::ops::Range;

use super::Table;
use super::tiles::{self, NO_THRESHOLD, TILE_SIZE, TileSweep, convert_to_threshold};
use crate::algorithm::{Build, Flow, Id, Result, ScratchVec, Search, SelfJoin, cost};
use crate::query::Request;

/// The number of rows that act as queries together: a multiple of a tile and of a panel, whose codes
/// stay in the cache.
pub(super) const STRIP_ROW_COUNT: usize = 12 * TILE_SIZE;

/// The index's own search for one query.
pub(super) type SearchFn<'a> = &'a (dyn Fn(&mut Search<'_, '_>) -> Flow + Sync);

impl Table {
    /// See [`Algorithm::join_self`](crate::algorithm::Algorithm::join_self). It declines unless the tiles
    /// are faster than `search_single` for each item.
    pub fn join_self(&self, join: &mut SelfJoin<'_>, search_single: SearchFn<'_>) -> Result<bool> {
        let items = join.items();
        let request = Request::within(join.radius());
        if !self.prefers_half_sweep(items, &request, search_single)? {
            return Ok(false);
        }
        let limit =
            self.projection.compute_limit(join.pruning_radius(), 2.0 * self.error, items.profile());
        let strip_count = self.ids.len().div_ceil(STRIP_ROW_COUNT);
        join.propose_pairs(strip_count + self.outliers.len(), 1, &|steps, pairs| {
            if let Some(outlier_index) = steps.start.checked_sub(strip_count) {
                let id = self.outliers[outlier_index];
                let hits = items.search(id, &request, search_single)?.neighbors;
                hits.iter().for_each(|hit| pairs.push(id, hit.id as Id));
                return Ok(());
            }
            let rows = self.get_strip_rows(steps.start);
            let mut sweep = self.create_sweep(rows.clone());
            sweep.thresholds[..rows.len()].fill(convert_to_threshold(limit));
            let mut survivors = ScratchVec::new();
            for tile in rows.start / TILE_SIZE..self.tiles.tile_count() {
                sweep.bound_tile(tile, tile + 1, &[NO_THRESHOLD; TILE_SIZE], &mut survivors);
                for survivor in survivors.drain(..) {
                    let query_row = rows.start + survivor.query_index as usize;
                    if query_row < survivor.row as usize {
                        pairs.push(self.ids[query_row], self.ids[survivor.row as usize]);
                    }
                }
                if pairs.is_full() {
                    break;
                }
            }
            Ok(())
        })
    }

    /// Whether multiplying half of the tiles is faster than a query for each item, judged by a few.
    pub(super) fn prefers_half_sweep(
        &self,
        items: &Build<'_>,
        request: &Request<'_, f64>,
        search_single: SearchFn<'_>,
    ) -> Result<bool> {
        const SAMPLE_SIZE: usize = 8;
        if !self.format.has_tiles() || cost::is_expensive(items.profile()) {
            return Ok(false);
        }
        let mut saved_cost = 0.0;
        for id in items.sample(&mut items.rng(), SAMPLE_SIZE) {
            let stats = items.search(id, request, search_single)?.stats;
            // The batched scan is then faster than either.
            if stats.fallbacks > 0 {
                return Ok(false);
            }
            let [single_cost, sweep_cost] = self.compare_with_sweep(&stats, STRIP_ROW_COUNT);
            let projection_cost = cost::PROJECTION
                * items.profile().coordinates.map_or(0, |coordinates| coordinates.dimension) as f64;
            saved_cost +=
                single_cost + stats.projections as f64 * projection_cost - sweep_cost / 2.0;
        }
        Ok(saved_cost > 0.0)
    }

    pub(super) fn get_strip_rows(&self, strip: usize) -> Range<usize> {
        strip * STRIP_ROW_COUNT..self.ids.len().min((strip + 1) * STRIP_ROW_COUNT)
    }

    /// A sweep whose queries are these rows.
    pub(super) fn create_sweep(&self, rows: Range<usize>) -> TileSweep<'_> {
        let mut lines = ScratchVec::new();
        let mut codes = ScratchVec::from_elem(0, self.format.column_count);
        for row in rows.clone() {
            self.tiles.read_row(row, &mut codes);
            tiles::pack_query(&codes, &mut lines);
        }
        TileSweep::new(&self.tiles, lines.chunks(lines.len() / rows.len()))
    }
}
