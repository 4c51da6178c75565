//! When, and in which order, the rows that are not pruned are evaluated.

use super::{BLOCK, TableScanner, unpack_key};
use crate::algorithm::{CandidateQueue, Flow, Query, ScratchVec};
use crate::engines::table::tiles::TILE_SIZE;

/// The maximum number of pending rows that the metric gets at once.
const MAX_BATCH_SIZE: usize = 4 * BLOCK;

impl TableScanner<'_, '_, '_> {
    /// Completes the bounds of the pending rows, and evaluates or defers those that are not pruned.
    pub(super) fn flush_pending(&mut self) -> Flow {
        self.apply_tails();
        let mut pending = self.pending.take();
        // After many blocks the radius barely shrinks, and long batches are faster.
        let is_radius_stable = self.visited_block_count > 4 * BLOCK || !self.table.tail.is_empty();
        // Few rows survive their tiles, and each may shrink the radius.
        let max_full_len = if self.table.format.has_tiles() && self.query().k != usize::MAX {
            TILE_SIZE
        } else if is_radius_stable {
            MAX_BATCH_SIZE - BLOCK
        } else {
            BLOCK
        };
        pending.set_full_len(max_full_len.min(2 * pending.full_len()));
        if self.search.is_filtered() {
            pending.retain(|&key| self.passes_filter(key));
        }
        if self.deferred.is_some() {
            self.defer_rows(&pending)?;
        } else if let missing_count @ 1.. = self.query().missing_count {
            // The rows with the least bounds give the tightest first radius.
            let (best, others) = pending.split_best(missing_count);
            self.evaluate_rows(best)?;
            self.evaluate_rows(others)?;
        } else {
            self.evaluate_rows(&pending)?;
        }
        pending.clear();
        self.pending = pending;
        Ok(())
    }

    #[inline]
    pub(super) fn passes_filter(&self, key: u64) -> bool {
        !self.search.is_filtered() || self.query().passes_filter(self.table.ids[unpack_key(key).1])
    }

    /// Evaluates those of the rows that are not pruned, in the order of `keys`.
    pub(super) fn evaluate_rows(&mut self, keys: &[u64]) -> Flow {
        for batch in keys.chunks(MAX_BATCH_SIZE) {
            let mut ids = [0; MAX_BATCH_SIZE];
            let mut bounds = [0; MAX_BATCH_SIZE];
            let mut count = 0;
            for &key in batch {
                let (bound, row) = unpack_key(key);
                let id = self.table.ids[row];
                ids[count % MAX_BATCH_SIZE] = id;
                bounds[count % MAX_BATCH_SIZE] = bound;
                count += usize::from(!self.can_prune_ids(bound, id));
            }
            self.search.evaluate_candidates(&ids[..count], |position| {
                self.table.convert_to_distance(bounds[position], self.absolute_error)
            })?;
            self.update_limits();
        }
        Ok(())
    }

    /// Adds rows to `deferred`, and evaluates the best few each time that its length doubles.
    fn defer_rows(&mut self, keys: &[u64]) -> Flow {
        let Some(mut deferred) = self.deferred.take() else { return Ok(()) };
        deferred.extend_from_slice(keys);
        let Query { k, missing_count, .. } = self.query();
        if deferred.is_full() && deferred.len() >= missing_count {
            self.evaluate_in_order(&mut deferred, missing_count.max(k.div_ceil(2)))?;
            deferred.set_full_len(2 * deferred.len().max(BLOCK));
        }
        self.deferred = Some(deferred);
        Ok(())
    }

    /// Evaluates up to `count` rows in ascending order of their bounds: singly, or in growing batches.
    pub(super) fn evaluate_in_order(
        &mut self,
        queue: &mut CandidateQueue<u64>,
        mut count: usize,
    ) -> Flow {
        let mut ids = ScratchVec::new();
        let mut bounds = ScratchVec::new();
        let mut batch_size = 1;
        let mut is_exhausted = false;
        let mut rows = queue.pop_ascending().map(unpack_key);
        while count > 0 && !is_exhausted {
            while ids.len() < batch_size.min(count) {
                let Some((bound, row)) = rows.next().filter(|&(bound, _)| bound <= self.limit)
                else {
                    is_exhausted = true;
                    break;
                };
                let id = self.table.ids[row];
                if !self.can_prune_ids(bound, id) {
                    ids.push(id);
                    bounds.push(self.convert_to_distance(bound));
                }
            }
            self.search.evaluate_candidates(&ids, |position| bounds[position])?;
            self.update_limits();
            count -= ids.len();
            ids.clear();
            bounds.clear();
            if !self.search.evaluates_singly() {
                batch_size = (2 * batch_size).clamp(16, 512);
            }
        }
        drop(rows);
        if is_exhausted {
            queue.clear();
        }
        Ok(())
    }
}
