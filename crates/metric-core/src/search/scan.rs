//! The linear scan, for one query and for a batch.
//!
//! A batch takes the items a tile at a time, so that each is read from memory and prepared once for
//! all the queries. The first of these that applies evaluates a tile:
//!
//! 1. lower bounds from [quantized](super::quantized) Euclidean coordinates;
//! 2. the metric's [many-against-many hook](crate::Metric::distance_block);
//! 3. the metric's one-against-many form, for each query in turn.

use std::ops::Range;

use super::quantized::{self, QuantizedQueries};
use super::selection::select_by_distance;
use super::{Flow, QueryBatch, Search, cost};
use crate::metric::{Id, Ids};
use crate::scratch::ScratchVec;

/// The number of queries that gain from sharing a [`scan_batch`].
pub const SCAN_BATCH_SIZE: usize = 1024;
/// The number of queries below which preparing a tile costs more than it saves.
const MIN_SHARING_QUERY_COUNT: usize = 16;
/// The filter selectivity below which evaluating only the passing items is faster than a whole tile.
const MIN_SHARING_SELECTIVITY: f64 = 0.25;
/// The maximum number of items in a tile. One row of its distances fits the L1 cache.
pub(super) const MAX_TILE_SIZE: usize = 2048;
/// The cost of the items that stay in the cache between queries, in the units of [`cost`].
const CACHED_RANGE_COST: f64 = 20_000.0;
/// The maximum number of items that one query evaluates between polls for cancellation.
const MAX_RANGE_SIZE: Id = 8192;

impl Search<'_, '_> {
    /// Falls back to a linear scan of all the items except `done_ids`, which have been evaluated or
    /// pruned. It counts in [`QueryStats::fallbacks`](crate::QueryStats::fallbacks).
    pub fn scan(&mut self, done_ids: &[Id]) -> Flow {
        self.begin_fallback();
        let flow = self.scan_except(done_ids);
        self.end_fallback();
        flow
    }

    // Until `end_fallback`, `fallback_calls` is offset by the count of distances before the fallback.
    fn begin_fallback(&mut self) {
        let stats = self.stats();
        stats.fallbacks = 1;
        stats.fallback_calls = stats.fallback_calls.wrapping_sub(stats.calls);
    }

    fn end_fallback(&mut self) {
        let stats = self.stats();
        stats.fallback_calls = stats.fallback_calls.wrapping_add(stats.calls);
    }

    pub(crate) fn scan_except(&mut self, done_ids: &[Id]) -> Flow {
        let skipped_ids = self.select_skipped_ids(done_ids);
        if let Some(list) = self.state.allow_list {
            let mut ids = self.find_local_ids(list.ids().iter().copied());
            ids.retain(|id| skipped_ids.binary_search(id).is_err());
            return self.evaluate_filtered(Ids::List(&ids));
        }
        let mut start = self.state.first_id;
        for &end in skipped_ids.iter().chain([&self.ids().end]) {
            // The ranges grow, since duplicates of the query can end the scan early.
            while start < end && !self.state.is_complete_before(start) {
                let range_size = start.saturating_mul(3).clamp(256, MAX_RANGE_SIZE);
                let range_end = end.min(start.saturating_add(range_size));
                self.evaluate_passing(Ids::Range(start, range_end))?;
                start = range_end;
            }
            start = start.max(end + 1);
        }
        Ok(())
    }

    /// The ascending ids that a scan skips. Skipping many would fragment it into slow, short ranges,
    /// and evaluating an item again is harmless unless it is a hit.
    fn select_skipped_ids(&self, done_ids: &[Id]) -> ScratchVec<Id> {
        let fragmentation_cost = cost::CACHE_MISS * done_ids.len() as f64;
        let mut skipped_ids = if done_ids.is_empty() {
            ScratchVec::unallocated()
        } else if self.state.minimizes_distance_count()
            || fragmentation_cost < cost::scan(self.state.item_count / 8, self.profile())
        {
            done_ids.iter().copied().collect()
        } else {
            self.find_local_ids(self.state.collector.as_slice().iter().map(|hit| hit.id))
        };
        skipped_ids.sort_unstable();
        skipped_ids
    }

    /// The ids in this segment of those `external_ids` that it holds.
    fn find_local_ids(&self, external_ids: impl Iterator<Item = usize>) -> ScratchVec<Id> {
        let positions = external_ids.filter_map(|id| self.state.id_map.find_position(id).ok());
        let positions = positions.filter(|&position| position < self.state.item_count);
        positions.map(|position| position as Id).collect()
    }

    /// Whether any of `ids` can still be a hit.
    pub(super) fn needs_range(&self, ids: &Range<Id>) -> bool {
        self.state.is_active()
            && self.state.first_id < ids.end
            && !self.state.is_complete_before(ids.start)
    }
}

/// Falls back to a linear scan for searches that have evaluated nothing, or that
/// [allow reevaluation](Search::allow_reevaluation). They share each item.
pub fn scan_batch(batch: &mut QueryBatch<'_, '_>) {
    batch.iter_mut().for_each(Search::begin_fallback);
    scan_all(batch);
    batch.iter_mut().for_each(Search::end_fallback);
}

/// Evaluates every item for each search.
pub(crate) fn scan_all(batch: &mut QueryBatch<'_, '_>) {
    let Some(first_id) = batch.iter().map(|search| search.state.first_id).min() else { return };
    let first_search = &batch[0];
    let ids = first_id..first_search.ids().end;
    if first_search.state.allow_list.is_some() {
        return batch.iter_mut().for_each(|search| drop(search.scan_except(&[])));
    }
    let profile = first_search.profile();
    // A tile ignores the filter, and a user's metric must not be given the items that fail it.
    let can_share_tiles = batch.len() >= MIN_SHARING_QUERY_COUNT
        && !first_search.state.has_budget()
        && (!first_search.state.has_filter()
            || profile.is_built_in()
                && first_search.query().selectivity() >= MIN_SHARING_SELECTIVITY);
    if !can_share_tiles {
        return scan_each_query(batch, ids);
    }
    if quantized::supports(profile) {
        return QuantizedQueries::new(batch).scan(batch, ids);
    }
    let mut remaining_ids = ids;
    while !remaining_ids.is_empty() {
        let tile = split_off_front(&mut remaining_ids, MAX_TILE_SIZE);
        // The keys of a block do not order negative distances.
        if profile.is_signed() || !scan_distance_block(batch, tile.clone()) {
            scan_each_query(batch, tile);
        }
    }
}

/// Removes up to `count` ids from the front of `ids`, and returns them.
pub(super) fn split_off_front(ids: &mut Range<Id>, count: usize) -> Range<Id> {
    let start = ids.start;
    ids.start += ids.len().min(count) as Id;
    start..ids.start
}

/// Evaluates a tile by the metric's many-against-many hook. Returns `false` if the metric declines.
fn scan_distance_block(batch: &mut QueryBatch<'_, '_>, tile: Range<Id>) -> bool {
    let Some(block_fn) = batch[0].block_fn else { return false };
    let positions: ScratchVec<usize> =
        (0..batch.len()).filter(|&position| batch[position].needs_range(&tile)).collect();
    if positions.len() < MIN_SHARING_QUERY_COUNT {
        return false;
    }
    let get_query = |&position: &usize| {
        let search = &batch[position];
        (search.query_index, search.state.cutoff)
    };
    let queries: ScratchVec<(usize, f64)> = positions.iter().map(get_query).collect();
    block_fn(&queries, tile.clone(), &mut |row_index, keys, get_distance| {
        let _ =
            select_by_distance(&mut batch[positions[row_index]], tile.start, keys, get_distance);
    })
}

fn scan_each_query(batch: &mut QueryBatch<'_, '_>, mut ids: Range<Id>) {
    let range_size = (CACHED_RANGE_COST / batch[0].profile().cost).clamp(64.0, 32_768.0) as usize;
    while !ids.is_empty() {
        let range = split_off_front(&mut ids, range_size);
        for search in batch.iter_mut().filter(|search| search.needs_range(&range)) {
            let start = search.state.first_id.max(range.start);
            let _ = search.evaluate_passing(Ids::Range(start, range.end));
        }
    }
}
