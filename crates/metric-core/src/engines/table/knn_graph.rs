//! The k-NN graph of a tiled table, which multiplies each pair of tiles once for the rows of both.
//!
//! Strips of rows meet those at a growing offset, cyclically. Rows are clustered, so the first offsets
//! give tight radii. The radii are fixed during a *wave* of tasks, so no result depends on the threads.

use std::ops::Range;

use super::Table;
use super::join::{STRIP_ROW_COUNT, SearchFn};
use super::tiles::{NO_THRESHOLD, Survivor, TILE_SIZE, convert_to_threshold};
use crate::algorithm::{GraphRow, Id, KnnGraph, Profile, Result, ScratchVec, map_in_parallel};
use crate::executor;
use crate::query::Request;

/// The number of strips in a wave. It bounds the memory of their survivors.
const WAVE_SIZE: usize = 64;
/// The maximum number of other strips that a strip meets in one task.
const MAX_OFFSET_COUNT: usize = 12;

/// A row of the graph, and its candidates that have not been evaluated.
struct PendingRow<'g> {
    row: GraphRow<'g>,
    /// The bound and the id of each candidate.
    candidates: Vec<(u32, Id)>,
    /// The number of candidates at which the best are evaluated.
    full_len: usize,
    /// The maximum bound of a hit, or `None` for a row that has `k` duplicates, and is left to a query.
    limit: Option<u32>,
}

impl Table {
    /// See [`Algorithm::build_knn_graph`](crate::algorithm::Algorithm::build_knn_graph). It declines unless
    /// the tiles are faster than `search_single` for each item.
    pub fn build_knn_graph(
        &self,
        graph: &mut KnnGraph<'_>,
        search_single: SearchFn<'_>,
    ) -> Result<bool> {
        let items = graph.items();
        let k = graph.k();
        if !self.prefers_half_sweep(items, &Request::nearest(k + 1), search_single)? {
            return Ok(false);
        }
        let mut indexed_rows = graph.create_rows([&self.ids[..], &self.outliers].concat());
        let mut outlier_rows = indexed_rows.split_off(self.ids.len());
        let create_row =
            |row| PendingRow { row, candidates: Vec::new(), full_len: k, limit: Some(u32::MAX) };
        let mut rows: Vec<PendingRow<'_>> = indexed_rows.into_iter().map(create_row).collect();
        let mut thresholds = vec![i32::MAX; self.ids.len().next_multiple_of(TILE_SIZE)];

        let strip_count = self.ids.len().div_ceil(STRIP_ROW_COUNT);
        let offset_count = strip_count / 2 + 1;
        let mut offsets = 0..1;
        while !offsets.is_empty() {
            for first_strip in (0..strip_count).step_by(WAVE_SIZE) {
                let task_count = WAVE_SIZE.min(strip_count - first_strip);
                let bound_strip =
                    |task| Ok(self.bound_strip(first_strip + task, offsets.clone(), &thresholds));
                for survivors in map_in_parallel(task_count, bound_strip)? {
                    for Survivor { query_index: a, row: b, bound } in survivors {
                        rows[a as usize].push_candidate(bound, self.ids[b as usize]);
                        rows[b as usize].push_candidate(bound, self.ids[a as usize]);
                    }
                }
                executor::for_each_chunk(&mut rows, STRIP_ROW_COUNT, |_, rows| {
                    let mut full_rows =
                        rows.iter_mut().filter(|row| row.candidates.len() >= row.full_len);
                    full_rows.try_for_each(|row| self.shrink_radius(row, k, items.profile()))
                })?;
                for (threshold, row) in thresholds.iter_mut().zip(&rows) {
                    *threshold = row.limit.map_or(NO_THRESHOLD, convert_to_threshold);
                }
            }
            items.progress("multiplying tiles", offsets.end, offset_count + 1)?;
            offsets =
                offsets.end..offset_count.min(offsets.end + offsets.end.min(MAX_OFFSET_COUNT));
        }

        executor::for_each_chunk(&mut rows, STRIP_ROW_COUNT, |_, rows| {
            rows.iter_mut().try_for_each(|row| {
                self.evaluate_best(row, usize::MAX, items.profile())?;
                match row.limit {
                    Some(_) => row.row.evaluate_candidates(&self.outliers),
                    None => row.row.search(search_single),
                }
            })
        })?;
        executor::for_each_chunk(&mut outlier_rows, 1, |_, rows| rows[0].search(search_single))?;
        Ok(true)
    }

    /// The surviving pairs of the rows of a strip with those at `offsets` from it. A survivor's
    /// `query_index` is a row too.
    fn bound_strip(
        &self,
        strip: usize,
        offsets: Range<usize>,
        thresholds: &[i32],
    ) -> Vec<Survivor> {
        let strip_count = self.ids.len().div_ceil(STRIP_ROW_COUNT);
        let rows = self.get_strip_rows(strip);
        let mut sweep = self.create_sweep(rows.clone());
        sweep.thresholds[..rows.len()].copy_from_slice(&thresholds[rows.clone()]);
        let mut survivors = Vec::new();
        // Opposite strips are at the same offset from each other, and must meet only once.
        for offset in offsets.clone().filter(|&offset| 2 * offset != strip_count || strip < offset)
        {
            let other_rows = self.get_strip_rows((strip + offset) % strip_count);
            for tile in other_rows.start / TILE_SIZE..other_rows.end.div_ceil(TILE_SIZE) {
                let row_thresholds = &thresholds.as_chunks().0[tile];
                sweep.bound_tile(tile, tile + 1, row_thresholds, &mut survivors);
            }
        }
        survivors.retain_mut(|survivor| {
            survivor.query_index += rows.start as u32;
            // Within a strip, each pair has met twice.
            offsets.start > 0 || survivor.query_index < survivor.row
        });
        survivors
    }

    /// Evaluates just enough of a row's candidates to shrink its radius, or all if that leaves too many.
    fn shrink_radius(&self, row: &mut PendingRow<'_>, k: usize, profile: &Profile) -> Result<()> {
        let count = if row.row.pruning_radius() == f64::INFINITY { k } else { k.div_ceil(2) };
        self.evaluate_best(row, count, profile)?;
        if row.candidates.len() > 8 * k + 64 {
            self.evaluate_best(row, usize::MAX, profile)?;
        }
        row.full_len = row.candidates.len() * 3 / 2 + 2 * k.max(8);
        row.candidates.shrink_to(2 * row.full_len);
        Ok(())
    }

    /// Evaluates up to `count` candidates, least bound first, and removes all that are then pruned.
    fn evaluate_best(
        &self,
        row: &mut PendingRow<'_>,
        count: usize,
        profile: &Profile,
    ) -> Result<()> {
        const BATCH_SIZE: usize = 10;
        let PendingRow { row, candidates, limit, .. } = row;
        let count = count.min(candidates.len());
        if count < candidates.len() {
            candidates.select_nth_unstable(count);
        }
        candidates[..count].sort_unstable();
        for batch in candidates[..count].chunks(BATCH_SIZE) {
            let unpruned = batch.iter().filter(|&&(bound, _)| Some(bound) <= *limit);
            let ids: ScratchVec<Id> = unpruned.map(|&(_, id)| id).collect();
            if ids.is_empty() {
                break;
            }
            row.evaluate_candidates(&ids)?;
            *limit = (!row.has_only_duplicates()).then(|| {
                self.projection.compute_limit(row.pruning_radius(), 2.0 * self.error, profile)
            });
        }
        candidates.drain(..count);
        candidates.retain(|&(bound, _)| Some(bound) <= *limit);
        Ok(())
    }
}

impl PendingRow<'_> {
    #[inline]
    fn push_candidate(&mut self, bound: u32, id: Id) {
        if Some(bound) <= self.limit {
            self.candidates.push((bound, id));
        }
    }
}
