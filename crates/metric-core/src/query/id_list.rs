//! The allow-list of ids that a request is restricted to.

use fixedbitset::FixedBitSet;

/// The maximum size of the bit set for each listed id, so that one huge id cannot exhaust memory.
const MAX_BITS_PER_ID: usize = 4096;

/// A set of ids that supports both ordered iteration and membership tests.
pub(crate) struct IdList {
    ids: Vec<usize>,
    /// Ids past its end are found by binary search.
    bits: FixedBitSet,
}

impl IdList {
    pub(crate) fn new(mut ids: Vec<usize>) -> Self {
        ids.sort_unstable();
        ids.dedup();
        let id_bound = ids.last().map_or(0, |last| last.saturating_add(1));
        let bit_count = id_bound.min(MAX_BITS_PER_ID.saturating_mul(ids.len()));
        let mut bits = FixedBitSet::with_capacity(bit_count);
        for &id in ids.iter().take_while(|&&id| id < bit_count) {
            bits.insert(id);
        }
        Self { ids, bits }
    }

    /// The ids, ascending.
    pub(crate) fn ids(&self) -> &[usize] {
        &self.ids
    }

    #[inline]
    pub(crate) fn contains(&self, id: usize) -> bool {
        if id < self.bits.len() {
            self.bits.contains(id)
        } else {
            self.ids.binary_search(&id).is_ok()
        }
    }
}
