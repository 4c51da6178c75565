//! How bits are partitioned between tables, and what a table holds.

use metric_core::algorithm::{BucketOffsets, Error, Id, Result};

/// The number of digests that are compared at once.
pub(super) const LANE_COUNT: usize = 8;
pub(super) const MAX_TABLE_COUNT: usize = 64;
/// With longer keys, the cursors of all the buckets do not fit the cache during the sort.
const MAX_CACHED_KEY_BITS: u32 = 17;

/// Assigns the bits of a string to the tables round-robin, since adjacent bits are often correlated.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct BitPartition {
    pub(super) table_count: usize,
    pub(super) key_bits: u32,
}

impl BitPartition {
    pub(super) fn new(
        bit_count: usize,
        item_count: usize,
        table_count: Option<usize>,
    ) -> Result<Self> {
        if let Some(count) = table_count
            && !(1..=MAX_TABLE_COUNT).contains(&count)
        {
            let expected = format!("a value in [1, {MAX_TABLE_COUNT}]");
            return Err(Error::parameter("tables", count, expected));
        }
        let max_key_bits = item_count.max(16).ilog2() as usize;
        let default_key_bits = max_key_bits - 2;
        let default_count =
            ((bit_count + default_key_bits / 2) / default_key_bits).min(MAX_TABLE_COUNT);
        let table_count = table_count.unwrap_or(default_count).min(bit_count).max(1);
        Ok(Self { table_count, key_bits: (bit_count / table_count).clamp(1, max_key_bits) as u32 })
    }

    /// The step at which every bucket of the first table has been read.
    pub(super) fn max_radius(self) -> usize {
        self.table_count * self.key_bits as usize
    }

    /// A table's substring. The bits that do not fit the key are folded in by exclusive or, so two
    /// keys differ in no more bits than their substrings.
    #[inline]
    pub(super) fn compute_key(self, bytes: &[u8], table_index: usize) -> u32 {
        let mut key = 0;
        let mut key_position = 0;
        let mut bit_index = table_index;
        while let Some(byte) = bytes.get(bit_index / 8) {
            key ^= u32::from(byte >> (bit_index % 8) & 1) << key_position;
            key_position = if key_position + 1 == self.key_bits { 0 } else { key_position + 1 };
            bit_index += self.table_count;
        }
        key
    }
}

/// A string folded to 64 bits by exclusive or. Digests differ in no more bits than their strings.
#[inline]
pub(super) fn compute_digest(bytes: &[u8]) -> u64 {
    let (words, remainder) = bytes.as_chunks::<8>();
    let last_word = remainder.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    words.iter().fold(last_word, |digest, &word| digest ^ u64::from_le_bytes(word))
}

/// The items by key, each with its digest, so that a bucket is filtered without reading its items.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct DigestTable {
    pub(super) offsets: BucketOffsets,
    /// Both lists end in copies of the first item, so that a full vector can be read at any position.
    pub(super) digests: Vec<u64>,
    pub(super) ids: Vec<Id>,
}

impl DigestTable {
    pub(super) fn new(key_bits: u32, keys: &[u32], digests_by_id: &[u64]) -> Self {
        const PARTITION_BITS: u32 = MAX_CACHED_KEY_BITS / 2;
        let mut ids = vec![0; keys.len() + LANE_COUNT];
        let mut digests = vec![digests_by_id.first().copied().unwrap_or(0); ids.len()];
        let offsets = if key_bits <= MAX_CACHED_KEY_BITS {
            BucketOffsets::sort(key_bits, keys.iter().copied(), |id, position| {
                ids[position] = id as Id;
                digests[position] = digests_by_id[id];
            })
        } else {
            // Partitioning by the top bits of the key keeps the writes of the full sort in the cache.
            let mut partitioned = vec![(0, 0, 0); keys.len()];
            let partitions = keys.iter().map(|key| key >> (key_bits - PARTITION_BITS));
            BucketOffsets::sort(PARTITION_BITS, partitions, |id, position| {
                partitioned[position] = (keys[id], id as Id, digests_by_id[id]);
            });
            BucketOffsets::sort(
                key_bits,
                partitioned.iter().map(|&(key, ..)| key),
                |index, position| {
                    let (_, id, digest) = partitioned[index];
                    ids[position] = id;
                    digests[position] = digest;
                },
            )
        };
        Self { offsets, digests, ids }
    }

    pub(super) fn is_valid(&self, key_bits: u32, item_count: usize) -> bool {
        self.offsets.is_valid(key_bits, item_count)
            && self.digests.len() == item_count + LANE_COUNT
            && self.ids.len() == item_count + LANE_COUNT
            && self.ids.iter().all(|&id| (id as usize) < item_count)
    }

    pub(super) fn heap_size(&self) -> usize {
        self.offsets.bytes() + size_of_val(&*self.digests) + size_of_val(&*self.ids)
    }
}
