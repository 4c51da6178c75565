//! The priority queue of a best-first search of the table's boxes.

use crate::algorithm::ScratchVec;

const BUCKET_COUNT: usize = 128;
/// The end of a bucket's linked list.
const NO_ENTRY: u32 = u32::MAX;

/// A bucket queue, which yields nodes nearly in order of bound at a fraction of the cost of a heap.
///
/// Bounds within about a fifth of each other share a bucket, which is last in, first out. Bounds below
/// 8 are in exact order.
pub struct Frontier<N: Copy + 'static> {
    /// The index of the latest entry of each bucket.
    heads: [u32; BUCKET_COUNT],
    /// A bit for each bucket that is not empty.
    occupied_mask: u128,
    /// A bound, its node, and the index of the next entry of the same bucket.
    entries: ScratchVec<(u32, N, u32)>,
}

/// The exponent and the leading two mantissa bits of `bound + 1` as a float.
#[inline(always)]
fn get_bucket(bound: u32) -> usize {
    let bits = ((bound as i32 as f32) + 1.0).to_bits().wrapping_sub(1_f32.to_bits());
    (bits >> 21) as usize % BUCKET_COUNT
}

impl<N: Copy + 'static> Frontier<N> {
    /// An empty queue.
    #[inline]
    pub fn new() -> Self {
        Self { heads: [NO_ENTRY; BUCKET_COUNT], occupied_mask: 0, entries: ScratchVec::new() }
    }

    /// Adds a node, with a bound from a [`TableScanner`](super::TableScanner).
    #[inline]
    pub fn push(&mut self, bound: u32, node: N) {
        let bucket = get_bucket(bound);
        let next_index = std::mem::replace(&mut self.heads[bucket], self.entries.len() as u32);
        self.entries.push((bound, node, next_index));
        self.occupied_mask |= 1 << bucket;
    }

    /// The node that [`pop`](Self::pop) would remove.
    #[inline]
    pub fn peek(&self) -> Option<N> {
        let head = *self.heads.get(self.occupied_mask.trailing_zeros() as usize)?;
        let (_, node, _) = self.entries[head as usize];
        Some(node)
    }

    /// Removes a node with about the least bound, or returns `None` once all bounds exceed `limit`.
    #[inline]
    pub fn pop(&mut self, limit: u32) -> Option<(u32, N)> {
        let bucket = self.occupied_mask.trailing_zeros() as usize;
        if bucket > get_bucket(limit) {
            return None;
        }
        let (bound, node, next_index) = self.entries[self.heads[bucket] as usize];
        self.heads[bucket] = next_index;
        self.occupied_mask &= self.occupied_mask - u128::from(next_index == NO_ENTRY);
        Some((bound, node))
    }
}

impl<N: Copy + 'static> Default for Frontier<N> {
    fn default() -> Self {
        Self::new()
    }
}
