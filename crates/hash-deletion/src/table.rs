//! A hash table from keys to ids.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u32x16};
use metric_core::algorithm::{
    BucketOffsets, Build, Error, HugePageBuffer, Id, PairCollector, Resource, Result, ScratchVec,
    VisitedSet, check_available_memory, iterate_lanes, simd_level,
};
use prefetch_index::prefetch_index;

use crate::keys::{Key, PIECE_FLAG};

/// Beside the id, an entry must hold a key's count of deletions, its flag and some of its hash.
const MAX_ITEM_COUNT: usize = 1 << 28;
/// The number of entries that are compared at once.
const LANE_COUNT: usize = 16;

/// A key's highest bits select a bucket. Its lowest fill the bits of an entry that the id leaves free.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct KeyTable {
    id_bits: u32,
    bucket_bits: u32,
    offsets: BucketOffsets,
    /// They end in padding, so that a full vector can be read at any position.
    entries: HugePageBuffer<u32>,
}

impl KeyTable {
    pub(crate) fn build(
        build: &Build<'_>,
        push_keys: impl Fn(Id, &mut Vec<Key>) + Sync,
    ) -> Result<Self> {
        const CHUNK_SIZE: usize = 1024;
        const PARTITION_BITS: u32 = 6;
        check_size(build.len(), MAX_ITEM_COUNT)?;
        let id_bits = build.len().next_power_of_two().ilog2();
        let chunks = build.map("hashing", build.len().div_ceil(CHUNK_SIZE), |chunk_index| {
            build.check_cancelled()?;
            if chunk_index % 16 == 15 {
                check_available_memory(32 << 20)?;
            }
            let mut keys = ScratchVec::new();
            let mut hashed_entries = ScratchVec::new();
            for id in build.ids().skip(chunk_index * CHUNK_SIZE).take(CHUNK_SIZE) {
                keys.clear();
                push_keys(id, &mut keys);
                hashed_entries.extend(
                    keys.iter().map(|&key| [(key >> 32) as u32, (key as u32) << id_bits | id]),
                );
            }
            // Partitioning by the top bits of the hash keeps the writes of the full sort in the cache.
            let mut partitioned = vec![[0; 2]; hashed_entries.len()];
            let values = hashed_entries
                .iter()
                .map(|&[hash, entry]| (hash >> (32 - PARTITION_BITS), [hash, entry]));
            let offsets = BucketOffsets::sort_values(PARTITION_BITS, values, |value, position| {
                partitioned[position] = value
            });
            Ok((partitioned, offsets))
        })?;
        let entry_count: usize = chunks.iter().map(|(partitioned, _)| partitioned.len()).sum();
        check_size(entry_count, u32::MAX as usize)?;
        check_available_memory(2 * entry_count * size_of::<u32>())?;

        let bucket_bits = (entry_count / 4).max(2).ilog2();
        let mut entries = HugePageBuffer::zeroed(entry_count + LANE_COUNT);
        let entry_slots = &mut entries[..];
        let list_partition = |partition| {
            chunks
                .iter()
                .flat_map(move |(partitioned, offsets)| &partitioned[offsets.span(partition, 1)])
        };
        let values = (0..1 << PARTITION_BITS)
            .flat_map(list_partition)
            .map(|&[hash, entry]| (hash >> (32 - bucket_bits), entry));
        let offsets = BucketOffsets::sort_values(bucket_bits, values, |entry, position| {
            entry_slots[position] = entry
        });
        Ok(Self { id_bits, bucket_bits, offsets, entries })
    }

    #[inline(always)]
    fn get_bucket(&self, key: Key) -> u32 {
        (key >> (64 - self.bucket_bits)) as u32
    }

    /// Starts to load what [`prefetch_entries`](Self::prefetch_entries) will read.
    pub(crate) fn prefetch_offsets(&self, keys: &[Key]) {
        keys.iter().for_each(|&key| self.offsets.prefetch(self.get_bucket(key)));
    }

    /// Starts to load what [`collect_matches`](Self::collect_matches) will read.
    pub(crate) fn prefetch_entries(&self, keys: &[Key]) {
        for &key in keys {
            prefetch_index(&*self.entries, self.offsets.span(self.get_bucket(key), 1).start);
        }
    }

    /// Adds to `visited` the ids from `min_id` on that have one of `keys` with at most `max_deletions`,
    /// and any whose hashes collide. Returns `false` if it stops early, because `should_stop` accepts
    /// the number of matches so far.
    pub(crate) fn collect_matches(
        &self,
        keys: &[Key],
        max_deletions: usize,
        min_id: Id,
        visited: &mut VisitedSet,
        mut should_stop: impl FnMut(usize) -> bool,
    ) -> bool {
        let id_mask = (1 << self.id_bits) - 1;
        let max_difference = (max_deletions.min(3) as u32) << self.id_bits | id_mask;
        let all_entries = &self.entries[..];
        let mut match_count = 0;
        dispatch!(simd_level(), simd => {
            for &key in keys {
                let bucket = self.offsets.span(self.get_bucket(key), 1);
                let tag = (key as u32 & !3) << self.id_bits;
                // Reading past a short bucket costs less than a branch.
                for start in (bucket.start..bucket.end.max(bucket.start + 1)).step_by(LANE_COUNT) {
                    let entries = u32x16::from_slice(simd, &all_entries[start..start + LANE_COUNT]);
                    let matches =
                        (entries ^ tag).simd_le(max_difference) & (entries & id_mask).simd_ge(min_id);
                    let bucket_lanes = (1 << (bucket.end - start).min(LANE_COUNT)) - 1;
                    let mask = matches.to_bitmask() & bucket_lanes;
                    match_count += mask.count_ones() as usize;
                    for lane in iterate_lanes(mask) {
                        visited.insert(all_entries[start + lane] & id_mask);
                    }
                    if should_stop(match_count) {
                        return false;
                    }
                }
            }
            true
        })
    }

    pub(crate) fn bucket_count(&self) -> usize {
        1 << self.bucket_bits
    }

    /// Proposes each pair of items that have the same variant in one of `buckets`, each with at most
    /// `max_deletions`.
    pub(crate) fn pair_variants(
        &self,
        buckets: Range<usize>,
        max_deletions: usize,
        pairs: &mut PairCollector,
    ) {
        let id_mask = (1 << self.id_bits) - 1;
        let deletion_mask = 3 << self.id_bits;
        let max_difference = (max_deletions.min(3) as u32) << self.id_bits | id_mask;
        let piece_flag = (PIECE_FLAG as u32) << self.id_bits;
        let all_entries = &self.entries[..];
        let positions = self
            .offsets
            .span(buckets.start as u32, buckets.end.min(self.bucket_count()) - buckets.start);
        // The end of each entry's bucket. One loop over the entries then has fewer branches to mispredict.
        let mut ends = ScratchVec::from_elem(0_u32, positions.len() + 1);
        for bucket in buckets.start..buckets.end.min(self.bucket_count()) {
            let bucket_positions = self.offsets.span(bucket as u32, 1);
            ends[bucket_positions.start - positions.start] = bucket_positions.end as u32;
        }
        dispatch!(simd_level(), simd => {
            let masks = [!(deletion_mask | id_mask), max_difference];
            // Most entries match none. So a loop with no branch lists the others, with their bucket's end.
            let mut matching_entries = ScratchVec::from_elem([0_u32; 2], positions.len());
            let mut matching_count = 0;
            let mut end = 0;
            for (position, &new_end) in positions.zip(ends.iter()) {
                end = end.max(new_end as usize);
                let is_variant = all_entries[position] & (piece_flag | deletion_mask) <= max_difference;
                let has_match = find_matches(simd, all_entries, masks, position, position + 1..end) != 0;
                let is_long_bucket = end - position > LANE_COUNT + 1;
                matching_entries[matching_count] = [position as u32, end as u32];
                matching_count += usize::from(is_variant & (has_match | is_long_bucket));
            }
            for &[position, end] in &matching_entries[..matching_count] {
                let (position, end) = (position as usize, end as usize);
                for start in (position + 1..end).step_by(LANE_COUNT) {
                    for lane in iterate_lanes(find_matches(simd, all_entries, masks, position, start..end)) {
                        pairs.push(all_entries[position] & id_mask, all_entries[start + lane] & id_mask);
                    }
                }
                if pairs.is_full() {
                    return;
                }
            }
        });
    }

    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        self.id_bits == item_count.next_power_of_two().ilog2()
            && (1..32).contains(&self.bucket_bits)
            && self.offsets.is_valid(self.bucket_bits, self.entries.len().wrapping_sub(LANE_COUNT))
            && self.entries.iter().all(|&entry| (entry as usize) % (1 << self.id_bits) < item_count)
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.offsets.bytes() + size_of_val(&*self.entries)
    }
}

/// The mask of the first [`LANE_COUNT`] of `others` that have the variant of the entry at `position`.
#[inline(always)]
fn find_matches<S: Simd>(
    simd: S,
    entries: &[u32],
    [tag_mask, max_difference]: [u32; 2],
    position: usize,
    others: Range<usize>,
) -> u64 {
    let lane_mask = (1 << (others.end - others.start).min(LANE_COUNT)) - 1;
    let others = u32x16::from_slice(simd, &entries[others.start..others.start + LANE_COUNT]);
    (others ^ (entries[position] & tag_mask)).simd_le(max_difference).to_bitmask() & lane_mask
}

fn check_size(count: usize, limit: usize) -> Result<()> {
    if count <= limit {
        return Ok(());
    }
    Err(Error::TooLarge {
        job: "the table of deletions".into(),
        unit: Resource::Items,
        needed: count as u64,
        limit: limit as u64,
        advice: "split the items between several indexes".into(),
    })
}
