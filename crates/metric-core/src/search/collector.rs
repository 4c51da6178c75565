//! The collectors, which keep the hits of a query. A request selects one for its whole batch.
//!
//! | Collector | For | Keeps |
//! |---|---|---|
//! | top-1 | `k` = 1 | the best hit, with no buffer |
//! | sorted top-k | `k` ≤ 128 | a sorted array, so that the radius is always the tightest |
//! | buffered top-k | a larger `k` | an unsorted array, which is cut back to `k` by selection |
//! | range | a radius | every hit, sorted once at the end |
//! | count | a radius | the same, never sorted or copied: see [`HitOutput`](crate::query::HitOutput) |
//! | pairs | a self-join | a range that excludes the ids up to the query's own |

use std::collections::TryReserveError;

use crate::scratch::ScratchVec;

/// The maximum `k` for which keys are kept sorted. An insertion moves `k / 2` keys on average.
const MAX_SORTED_K: usize = 128;
/// A buffered collector is cut back when it holds `k + k / OVERFLOW_DIVISOR` keys.
const OVERFLOW_DIVISOR: usize = 8;
const INITIAL_CAPACITY: usize = 32;

/// The `k` least of the keys pushed so far. With `k = usize::MAX` it keeps all of them.
#[derive(Debug)]
pub struct TopK<K: Copy + Ord + 'static> {
    k: usize,
    /// Unused if `k` is 1.
    keys: ScratchVec<K>,
    threshold: Option<K>,
    /// Sorting waits for the first eviction, since many queries end before it.
    is_sorted: bool,
}

impl<K: Copy + Ord + 'static> TopK<K> {
    /// An empty collector. With `k` = 0 it must not be pushed to.
    #[inline]
    pub fn new(k: usize) -> Self {
        let keys = if k > 1 { ScratchVec::new() } else { ScratchVec::unallocated() };
        Self { k, keys, threshold: None, is_sorted: false }
    }

    /// The maximum number of keys in the result.
    #[inline]
    pub fn k(&self) -> usize {
        self.k
    }

    /// The key that a new one must be less than, once there are `k`. It is the `k`-th least, though
    /// for a large `k` it can lag behind by `k / 8` keys.
    #[inline]
    pub fn threshold(&self) -> Option<K> {
        self.threshold
    }

    /// The number of further keys that would make `k`.
    #[inline]
    pub fn missing_count(&self) -> usize {
        if self.threshold.is_some() { 0 } else { self.k - self.keys.len() }
    }

    /// The keys, in no particular order. They include the `k` least.
    #[inline]
    pub fn as_slice(&self) -> &[K] {
        if self.k == 1 { self.threshold.as_slice() } else { &self.keys }
    }

    /// Adds a key if it is below the threshold. Returns whether the threshold has changed.
    #[inline(always)]
    pub fn push(&mut self, key: K) -> bool {
        match self.threshold {
            Some(threshold) if key >= threshold => return false,
            _ if self.k == 1 => self.threshold = Some(key),
            Some(_) if self.k <= MAX_SORTED_K => self.insert_sorted(key),
            Some(_) => return self.insert_buffered(key),
            None => {
                self.keys.push(key);
                if self.keys.len() < self.k {
                    return false;
                }
                self.threshold = Some(self.keys.iter().copied().fold(key, K::max));
            }
        }
        true
    }

    /// The `k` least keys, ascending.
    pub fn sort(&mut self) -> &[K] {
        self.sort_with(<[K]>::sort_unstable)
    }

    /// Like [`sort`](Self::sort), with a sorting function that is faster for this type of key.
    #[inline]
    pub(super) fn sort_with(&mut self, sort: impl FnOnce(&mut [K])) -> &[K] {
        if !self.is_sorted && self.keys.len() > 1 {
            sort(&mut self.keys);
            if self.keys.len() >= self.k {
                self.keys.truncate(self.k);
                self.threshold = self.keys.last().copied();
                self.is_sorted = true;
            }
        }
        self.as_slice()
    }

    /// Adds many keys with one sort, which avoids the mispredicted branches of insertions.
    #[inline]
    pub(super) fn extend_with(
        &mut self,
        keys: impl Iterator<Item = K>,
        sort: impl FnOnce(&mut [K]),
    ) {
        if self.k == 1 {
            self.threshold = keys.chain(self.threshold).min();
            return;
        }
        self.keys.extend(keys);
        self.is_sorted = false;
        if self.keys.len() >= self.k {
            self.sort_with(sort);
        }
    }

    /// Reserves capacity for `count` more keys, so that adding them cannot abort the process.
    #[inline(always)]
    pub(super) fn try_reserve(&mut self, count: usize) -> Result<(), TryReserveError> {
        if self.k == 1 || self.keys.capacity() - self.keys.len() >= count {
            return Ok(());
        }
        self.keys.try_reserve(count.max(INITIAL_CAPACITY))
    }

    fn insert_sorted(&mut self, key: K) {
        let keys = &mut self.keys[..];
        if !self.is_sorted {
            keys.sort_unstable();
            self.is_sorted = true;
        }
        let mut index = keys.len() - 1;
        while index > 0 && key < keys[index - 1] {
            keys[index] = keys[index - 1];
            index -= 1;
        }
        keys[index] = key;
        self.threshold = keys.last().copied();
    }

    fn insert_buffered(&mut self, key: K) -> bool {
        self.keys.push(key);
        self.is_sorted = false;
        if self.keys.len() < self.k + self.k / OVERFLOW_DIVISOR {
            return false;
        }
        self.threshold = Some(*self.keys.select_nth_unstable(self.k - 1).1);
        self.keys.truncate(self.k);
        true
    }
}

#[cfg(test)]
mod tests {
    use rand::RngExt;

    use super::*;
    use crate::simd::testing::seeded;

    #[test]
    fn every_collector_matches_a_full_sort() {
        let rng = &mut seeded(1);
        for k in [1, 2, 10, MAX_SORTED_K, MAX_SORTED_K + 1, 400, usize::MAX] {
            for key_count in [0, 1, 9, 10, 11, 129, 1000] {
                let mut keys: Vec<u32> = (0..key_count).map(|_| rng.random_range(..500)).collect();
                let (bulk_keys, single_keys) = keys.split_at(rng.random_range(0..=key_count));
                let mut top_k = TopK::new(k);
                top_k.extend_with(bulk_keys.iter().copied(), <[u32]>::sort_unstable);
                for &key in single_keys {
                    top_k.push(key);
                }
                assert_eq!(top_k.missing_count(), k.saturating_sub(key_count));
                keys.sort_unstable();
                keys.truncate(k);
                assert_eq!(top_k.sort(), keys, "k = {k}");
            }
        }
    }
}
