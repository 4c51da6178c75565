//! The offsets of buckets that are stored contiguously in one list.

use std::ops::Range;

/// The start offset of each bucket, followed by the end offset of the last.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct BucketOffsets(Vec<u32>);

impl BucketOffsets {
    /// A counting sort of items, given the bucket of each among 2^`bits`.
    /// `store` receives each item's id and its position in the list.
    pub fn sort(
        bits: u32,
        buckets: impl Iterator<Item = u32> + Clone,
        store: impl FnMut(usize, usize),
    ) -> Self {
        Self::sort_values(bits, buckets.enumerate().map(|(id, bucket)| (bucket, id)), store)
    }

    /// Like [`sort`](Self::sort), for values that each come with their bucket.
    pub fn sort_values<V>(
        bits: u32,
        values: impl Iterator<Item = (u32, V)> + Clone,
        mut store: impl FnMut(V, usize),
    ) -> Self {
        // The cursor of bucket b is kept in slot b + 1. Once the bucket is full, that slot holds
        // the start of bucket b + 1.
        let mut starts = vec![0; (1 << bits) + 1];
        values.clone().for_each(|(bucket, _)| starts[bucket as usize + 1] += 1);
        let mut total = 0;
        for start in &mut starts {
            total += std::mem::replace(start, total);
        }
        values.for_each(|(bucket, value)| {
            let cursor = &mut starts[bucket as usize + 1];
            store(value, *cursor as usize);
            *cursor += 1;
        });
        Self(starts)
    }

    /// The positions of `count` consecutive buckets.
    #[inline(always)]
    pub fn span(&self, first: u32, count: usize) -> Range<usize> {
        self.0[first as usize] as usize..self.0[first as usize + count] as usize
    }

    /// Prefetches the offset of a bucket.
    #[inline(always)]
    pub fn prefetch(&self, bucket: u32) {
        prefetch_index::prefetch_index(&self.0, bucket as usize);
    }

    /// Whether it has 2^`bits` buckets, which hold `item_count` items.
    pub fn is_valid(&self, bits: u32, item_count: usize) -> bool {
        self.0.len() == (1 << bits) + 1
            && self.0.is_sorted()
            && self.0[1 << bits] as usize == item_count
    }

    /// Its heap size in bytes.
    pub fn bytes(&self) -> usize {
        size_of_val(&*self.0)
    }
}
