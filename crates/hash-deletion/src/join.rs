//! The self-join.
//!
//! Short items that match share a variant, and so are adjacent in the table. A long item's pieces may
//! be shifted in its match, and are looked up.

use std::ops::Range;

use metric_core::algorithm::{Build, Id, PairCollector, Result, ScratchVec, SelfJoin, VisitedSet};

use crate::DeletionTable;

/// The number of buckets, and of items, in one step.
const BUCKETS_PER_STEP: usize = 2048;
const ITEMS_PER_STEP: usize = 512;

impl DeletionTable {
    pub(crate) fn propose_pairs(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let items = join.items();
        let max_edits = join.pruning_radius() as usize;
        if max_edits > self.scheme.radius {
            return Ok(false);
        }
        let bucket_step_count = self.table.bucket_count().div_ceil(BUCKETS_PER_STEP);
        let item_step_count = items.len().div_ceil(ITEMS_PER_STEP);
        join.propose_pairs(bucket_step_count + item_step_count, 1, &|steps, pairs| {
            if let Some(item_step) = steps.start.checked_sub(bucket_step_count) {
                let end = items.len().min((item_step + 1) * ITEMS_PER_STEP);
                let ids = (item_step * ITEMS_PER_STEP) as Id..end as Id;
                self.pair_pieces(items, ids, max_edits, pairs);
            } else {
                let buckets = steps.start * BUCKETS_PER_STEP..steps.end * BUCKETS_PER_STEP;
                self.table.pair_variants(buckets, max_edits, pairs);
            }
            Ok(())
        })
    }

    /// Pairs each of `ids` with the long items that have a piece of it.
    fn pair_pieces(
        &self,
        items: &Build<'_>,
        ids: Range<Id>,
        max_edits: usize,
        pairs: &mut PairCollector,
    ) {
        let mut keys = ScratchVec::new();
        let mut matches = VisitedSet::new(items.len());
        for id in ids {
            keys.clear();
            let is_long = self.scheme.push_piece_keys(items.view(id), max_edits, &mut keys);
            if keys.is_empty() || pairs.is_full() {
                continue;
            }
            // Two long items find each other, but nothing finds a short one.
            let min_id = if is_long { id + 1 } else { 0 };
            matches.clear();
            self.table.prefetch_offsets(&keys);
            self.table.collect_matches(&keys, max_edits, min_id, &mut matches, |_| false);
            let signature = self.signatures.get(id as usize);
            for &other in matches.ids() {
                if signature.is_none_or(|signature| {
                    signature.may_match(&self.signatures[other as usize], max_edits)
                }) {
                    pairs.push(id, other);
                }
            }
        }
    }
}
