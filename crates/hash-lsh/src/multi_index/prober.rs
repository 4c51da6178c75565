//! The reading of buckets for one query, and its cost.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u64x8};
use metric_core::algorithm::{Flow, Id, OverheadBudget, Search, VisitedSet, cost, simd_level};
use prefetch_index::prefetch_index;
use smallvec::SmallVec;

use super::table::{BitPartition, DigestTable, LANE_COUNT, compute_digest};

/// The fraction of a scan's cost that a query may spend before it estimates its remaining cost.
const MAX_OVERHEAD_RATIO: f64 = 0.12;
/// The fraction of a scan's cost that the query's own bucket may cost, beyond [`cost::MIN_QUERY`].
const MAX_BUCKET_OVERHEAD_RATIO: f64 = 0.5;
/// The number of buckets, or of ids, that are prefetched before any is read, so that their cache
/// misses overlap. It is the inline capacity of their lists, which never exceed it.
const MAX_PENDING_COUNT: usize = 64;

pub(super) struct Prober<'a> {
    partition: BitPartition,
    digest: u64,
    /// The buckets that have been looked up, and not yet read.
    pending_buckets: SmallVec<(&'a DigestTable, Range<usize>), MAX_PENDING_COUNT>,
    visited: VisitedSet,
    budget: OverheadBudget,
    /// The number of buckets that have been read.
    read_count: usize,
}

impl<'a> Prober<'a> {
    pub(super) fn new(partition: BitPartition, search: &Search<'_, '_>) -> Self {
        Self {
            partition,
            digest: compute_digest(search.query().view.as_bytes()),
            pending_buckets: SmallVec::new(),
            visited: VisitedSet::new(search.ids().len()),
            budget: OverheadBudget::new(search, MAX_OVERHEAD_RATIO),
            read_count: 0,
        }
    }

    pub(super) fn visited_ids(&self) -> &[Id] {
        self.visited.ids()
    }

    /// Looks up every bucket whose key differs from `key` in `flip_count` bits. Some may be left for
    /// [`read_pending`](Self::read_pending), but only if their hits cannot shrink the radius.
    pub(super) fn probe_buckets(
        &mut self,
        table: &'a DigestTable,
        key: u32,
        flip_count: usize,
        search: &mut Search<'_, '_>,
    ) -> Flow {
        for mask in list_masks(self.partition.key_bits, flip_count) {
            let bucket = table.offsets.span(key ^ mask, 1);
            prefetch_index(&table.digests, bucket.start);
            prefetch_index(&table.digests, bucket.start + LANE_COUNT - 1);
            // A large bucket is read at once, so that its cost is known before the next.
            let is_large = bucket.len() > MAX_PENDING_COUNT * LANE_COUNT;
            self.pending_buckets.push((table, bucket));
            if self.pending_buckets.len() == MAX_PENDING_COUNT || is_large {
                self.read_pending(search)?;
            }
        }
        if search.query().k > search.ids().len() { Ok(()) } else { self.read_pending(search) }
    }

    /// Evaluates the items of the pending buckets whose digests are within the radius.
    pub(super) fn read_pending(&mut self, search: &mut Search<'_, '_>) -> Flow {
        let previous_count = self.visited.ids().len();
        let radius = search.pruning_radius().min(64.0) as u64;
        let digest_count = dispatch!(simd_level(), simd => self.filter_digests(simd, radius));
        let candidates = &self.visited.ids()[previous_count..];
        let bucket_count = self.pending_buckets.len();
        self.pending_buckets.clear();
        self.read_count += bucket_count;
        self.budget.add_cost(
            cost::BUCKET * bucket_count as f64
                + cost::ENTRY * digest_count as f64
                + cost::scattered_distance(search.profile()) * candidates.len() as f64,
        );
        search.stats().pages += bucket_count as u64;
        search.stats().bounds += digest_count as u64;
        if candidates.is_empty() { Ok(()) } else { search.evaluate_candidates(candidates, |_| 0.0) }
    }

    /// Adds to `visited` the items of the pending buckets whose digests are within `radius`. Returns
    /// the number of digests that it compared.
    #[inline(always)]
    fn filter_digests<S: Simd>(&mut self, simd: S, radius: u64) -> usize {
        let query = u64x8::splat(simd, self.digest);
        let radius = u64x8::splat(simd, radius);
        let mut pending_ids = SmallVec::<&Id, MAX_PENDING_COUNT>::new();
        let mut match_count = 0;
        let mut digest_count = 0;
        for (table, bucket) in &self.pending_buckets {
            // Reading past a short bucket costs less than a branch, and finds only real items.
            let mut start = bucket.start;
            loop {
                let digests = u64x8::from_slice(simd, &table.digests[start..start + LANE_COUNT]);
                let mut matches = (digests ^ query).count_ones().simd_le(radius).to_bitmask();
                while matches != 0 {
                    if pending_ids.len() == MAX_PENDING_COUNT {
                        match_count += MAX_PENDING_COUNT;
                        self.visited.extend(pending_ids.iter().map(|&&id| id));
                        pending_ids.clear();
                    }
                    // Reading the id would miss the cache, so it is prefetched and read later.
                    let position = start + matches.trailing_zeros() as usize;
                    prefetch_index(&table.ids, position);
                    pending_ids.push(&table.ids[position]);
                    matches &= matches - 1;
                }
                start += LANE_COUNT;
                if start >= bucket.end {
                    break;
                }
            }
            digest_count += start - bucket.start;
        }
        match_count += pending_ids.len();
        self.visited.extend(pending_ids.iter().map(|&&id| id));
        self.budget.add_cost(2.0 * cost::VISIT * match_count as f64);
        digest_count
    }

    /// Whether a scan is cheaper than the steps from `radius` on.
    #[inline]
    pub(super) fn prefers_scan(&self, radius: usize, search: &Search<'_, '_>) -> bool {
        let BitPartition { table_count, key_bits } = self.partition;
        let prior_cost = cost::BUCKET + cost::ENTRY * (search.ids().len() >> key_bits) as f64;
        let bucket_cost = (self.budget.spent() + prior_cost) / (self.read_count + 1) as f64;
        let estimate_step =
            |radius: usize| bucket_cost * count_masks(key_bits, radius / table_count);
        let max_radius = self.partition.max_radius().min(search.pruning_radius() as usize);
        // A later scan must skip each evaluated item, which costs it about a cache miss.
        let next_cost = estimate_step(radius) + cost::CACHE_MISS * self.visited.ids().len() as f64;
        self.budget.prefers_scan(next_cost, || (radius..=max_radius).map(estimate_step).sum())
    }

    /// Whether reading the bucket of `key` would exceed [`MAX_BUCKET_OVERHEAD_RATIO`].
    #[inline]
    pub(super) fn is_bucket_too_large(
        &self,
        table: &DigestTable,
        key: u32,
        search: &Search<'_, '_>,
    ) -> bool {
        /// An estimate of the fraction of the entries that are within a known radius. Until it is known, all are.
        const HIT_FRACTION: f64 = 0.04;
        let hit_fraction = if search.pruning_radius() < 64.0 { HIT_FRACTION } else { 1.0 };
        let entry_cost = cost::ENTRY + hit_fraction * cost::scattered_distance(search.profile());
        // A range query reads a bucket like this one in several tables.
        let is_range = search.query().k == usize::MAX;
        let table_count = if is_range {
            (search.pruning_radius() + 1.0).min(self.partition.table_count as f64)
        } else {
            1.0
        };
        let bucket_cost = table_count * table.offsets.span(key, 1).len() as f64 * entry_cost;
        let excess_cost = bucket_cost - cost::MIN_QUERY;
        excess_cost > 0.0
            && excess_cost > OverheadBudget::new(search, MAX_BUCKET_OVERHEAD_RATIO).remaining()
    }
}

/// Every mask of `bit_count` bits with `weight` of them set, ascending.
#[inline(always)]
fn list_masks(bit_count: u32, weight: usize) -> impl Iterator<Item = u32> {
    // Gosper's hack: the highest one of the lowest run moves up, and the rest drop to the bottom.
    let compute_next = |&mask: &u64| {
        let carried = mask + mask.isolate_lowest_one();
        (mask != 0).then(|| carried | (mask ^ carried) >> 2 >> mask.trailing_zeros())
    };
    let masks = std::iter::successors(Some((1 << weight) - 1), compute_next);
    masks.take_while(move |mask| mask >> bit_count == 0).map(|mask| mask as u32)
}

/// The length of [`list_masks`], which is a binomial coefficient.
#[inline]
fn count_masks(bit_count: u32, weight: usize) -> f64 {
    (0..weight as u32)
        .fold(1.0, |count, index| count * f64::from(bit_count - index) / f64::from(index + 1))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn list_masks_yields_every_mask_of_the_weight() {
        for bit_count in 1..=9 {
            for weight in 0..=bit_count {
                let expected: Vec<u32> =
                    (0_u32..1 << bit_count).filter(|mask| mask.count_ones() == weight).collect();
                assert_eq!(list_masks(bit_count, weight as usize).collect::<Vec<_>>(), expected);
                assert_eq!(count_masks(bit_count, weight as usize), expected.len() as f64);
            }
        }
    }
}
