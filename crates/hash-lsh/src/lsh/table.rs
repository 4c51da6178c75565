//! The items in order of key, so that those that share any prefix of a key are consecutive.

use std::ops::Range;

use fearless_simd::{prelude::*, u32x16};
use metric_core::algorithm::{BucketOffsets, Id, Result};
use prefetch_index::prefetch_index;

use super::functions::{GROUP_SIZE, HashFunctions, HashInput, ItemSource};
use super::keys::{GroupKeys, KEY_BITS};

/// The number of entries that are filtered at once.
const LANE_COUNT: usize = 32;

/// The first bits of a key select a bucket. The others fill the bits of an entry that the id leaves free.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct PrefixTable {
    id_bits: u32,
    offsets: BucketOffsets,
    /// They end in padding, so that a full vector can be read at any position.
    entries: Vec<u32>,
}

fn count_id_bits(item_count: usize) -> u32 {
    (item_count.max(32) - 1).ilog2() + 1
}

fn count_bucket_bits(id_bits: u32) -> u32 {
    KEY_BITS + id_bits - 32
}

impl PrefixTable {
    /// Builds `table_count` tables. `compute_keys` takes an item, the index of a group, and a buffer.
    pub(super) fn build_all(
        source: &ItemSource<'_>,
        functions: &HashFunctions,
        table_count: usize,
        compute_keys: impl Fn(&HashInput<'_>, usize, &mut Vec<u32>) -> GroupKeys + Sync,
    ) -> Result<Vec<Self>> {
        const CHUNK_SIZE: usize = 256;
        let build = source.build;
        let chunks = build.map("hashing", build.len().div_ceil(CHUNK_SIZE), |chunk_index| {
            build.check_cancelled()?;
            let ids = chunk_index * CHUNK_SIZE..build.len().min((chunk_index + 1) * CHUNK_SIZE);
            let mut keys_by_table = vec![[0; CHUNK_SIZE]; table_count];
            let mut buffer = Vec::new();
            for (position, id) in ids.enumerate() {
                let input = functions.prepare_item(source, id as Id);
                for (group_index, group) in keys_by_table.chunks_mut(GROUP_SIZE).enumerate() {
                    let item_keys = compute_keys(&input, group_index, &mut buffer);
                    group.iter_mut().zip(item_keys).for_each(|(keys, key)| keys[position] = key);
                }
            }
            Ok(keys_by_table)
        })?;
        build.map("filling tables", table_count, |table_index| {
            let keys: Vec<_> =
                chunks.iter().map(|keys_by_table| keys_by_table[table_index]).collect();
            Ok(Self::new(&keys.as_flattened()[..build.len()]))
        })
    }

    fn new(keys: &[u32]) -> Self {
        let id_bits = count_id_bits(keys.len());
        let bucket_bits = count_bucket_bits(id_bits);
        let mut entries = vec![0; keys.len() + LANE_COUNT];
        let buckets = keys.iter().map(|key| key >> (KEY_BITS - bucket_bits));
        let offsets = BucketOffsets::sort(bucket_bits, buckets, |id, position| {
            entries[position] = (u64::from(keys[id]) << id_bits) as u32 | id as u32;
        });
        (0..1 << bucket_bits).for_each(|bucket| entries[offsets.span(bucket, 1)].sort_unstable());
        Self { id_bits, offsets, entries }
    }

    pub(super) fn is_valid(&self, item_count: usize) -> bool {
        let bucket_bits = count_bucket_bits(count_id_bits(item_count));
        self.id_bits == count_id_bits(item_count)
            && self.offsets.is_valid(bucket_bits, item_count)
            && self.entries.len() == item_count + LANE_COUNT
            && self.get_ids(0..item_count).all(|id| (id as usize) < item_count)
            && (0..1 << bucket_bits)
                .all(|bucket| self.entries[self.offsets.span(bucket, 1)].is_sorted())
    }

    /// The heap size of a table of `item_count` items.
    pub(super) fn compute_heap_size(item_count: usize) -> usize {
        let offset_count = (1 << count_bucket_bits(count_id_bits(item_count))) + 1;
        (item_count + LANE_COUNT + offset_count).saturating_mul(size_of::<u32>())
    }

    /// The positions of the buckets that hold the keys with the same first `depth` bits as `key`.
    #[inline]
    fn find_buckets(&self, key: u32, depth: u32) -> Range<usize> {
        let bucket_bits = count_bucket_bits(self.id_bits);
        let suffix_bits = bucket_bits.saturating_sub(depth);
        let first_bucket = key >> (KEY_BITS - bucket_bits) >> suffix_bits << suffix_bits;
        self.offsets.span(first_bucket, 1 << suffix_bits)
    }

    /// Starts to load what [`prefetch_bucket`](Self::prefetch_bucket) will read.
    #[inline]
    pub(super) fn prefetch_offsets(&self, key: u32) {
        self.offsets.prefetch(key >> self.entry_bits());
    }

    /// Starts to load what [`find_prefix`](Self::find_prefix) will read.
    #[inline]
    pub(super) fn prefetch_bucket(&self, key: u32, depth: u32) {
        let Range { start, end } = self.find_buckets(key, depth);
        for position in [start, start.midpoint(end), end] {
            prefetch_index(&self.entries, position);
        }
    }

    /// The positions of the items whose keys begin with the same `depth` bits as `key`.
    #[inline]
    pub(super) fn find_prefix(&self, key: u32, depth: u32) -> Range<usize> {
        let buckets = self.find_buckets(key, depth);
        let bucket_bits = count_bucket_bits(self.id_bits);
        if depth <= bucket_bits {
            return buckets;
        }
        let suffix_mask = u32::MAX >> (depth - bucket_bits);
        let target = key << self.id_bits;
        let entries = &self.entries[buckets.clone()];
        let start = entries.partition_point(|&entry| entry < target & !suffix_mask);
        let end = entries.partition_point(|&entry| entry <= target | suffix_mask);
        buckets.start + start..buckets.start + end
    }

    /// The number of the last bits of a key that its entry holds.
    pub(super) fn entry_bits(&self) -> u32 {
        32 - self.id_bits
    }

    /// Starts to load the first entries of a run.
    #[inline]
    pub(super) fn prefetch_run(&self, run: &Range<usize>) {
        run.clone()
            .step_by(16)
            .take(6)
            .for_each(|position| prefetch_index(&self.entries, position));
    }

    /// Calls `on_match` with each item of `run` whose entry differs from `key` in at most
    /// `max_mismatches` bits.
    #[inline(always)]
    pub(super) fn filter_entries<S: Simd>(
        &self,
        simd: S,
        run: Range<usize>,
        key: u32,
        max_mismatches: u32,
        mut on_match: impl FnMut(Id),
    ) {
        let id_mask = u32::MAX >> (32 - self.id_bits);
        let key = u32x16::splat(simd, (u64::from(key) << self.id_bits) as u32);
        for start in run.clone().step_by(LANE_COUNT) {
            let entries = &self.entries[start..start + LANE_COUNT];
            let mut matches = 0;
            for first_lane in [0, 16] {
                let differences =
                    (u32x16::from_slice(simd, &entries[first_lane..][..16]) ^ key) & !id_mask;
                matches |=
                    differences.count_ones().simd_le(max_mismatches).to_bitmask() << first_lane;
            }
            matches &= (1 << (run.end - start).min(LANE_COUNT)) - 1;
            while matches != 0 {
                on_match(entries[matches.trailing_zeros() as usize % LANE_COUNT] & id_mask);
                matches &= matches - 1;
            }
        }
    }

    #[inline]
    pub(super) fn get_ids(&self, positions: Range<usize>) -> impl ExactSizeIterator<Item = Id> {
        let id_mask = u32::MAX >> (32 - self.id_bits);
        self.entries[positions].iter().map(move |entry| entry & id_mask)
    }
}

#[cfg(test)]
mod tests {
    use metric_core::algorithm::Rng;
    use rand::{RngExt, SeedableRng};

    use super::*;

    #[test]
    fn find_prefix_returns_exactly_the_keys_that_share_it() {
        let rng = &mut Rng::seed_from_u64(1);
        for item_count in [1, 32, 33, 1024, 1025] {
            let mut draw_sparse_key =
                || (0..4).fold(u32::MAX, |key, _| key & rng.random::<u32>()) >> 4;
            let keys: Vec<u32> = (0..item_count).map(|_| draw_sparse_key()).collect();
            let table = PrefixTable::new(&keys);
            assert_eq!(
                PrefixTable::compute_heap_size(item_count),
                table.offsets.bytes() + 4 * table.entries.len()
            );
            for key in [keys[0], draw_sparse_key(), 0, (1 << KEY_BITS) - 1] {
                for depth in 0..=KEY_BITS {
                    let mut ids: Vec<Id> = table.get_ids(table.find_prefix(key, depth)).collect();
                    ids.sort_unstable();
                    let shares_prefix =
                        |&id: &Id| (keys[id as usize] ^ key) >> (KEY_BITS - depth) == 0;
                    assert_eq!(
                        ids,
                        (0..item_count as Id).filter(shares_prefix).collect::<Vec<_>>()
                    );
                }
            }
        }
    }
}
