//! The set of items that a query has visited.

use crate::metric::Id;
use crate::scratch::{ScratchVec, acquire_buffer, release_buffer};

/// A word of the bit set. Idle buffers of this type are all zeros, at their full length, because
/// clearing a bit for every item would take longer than a fast query.
#[derive(Clone, Copy)]
struct Word(u64);

/// A set of ids that remembers their order of insertion. Its memory is the thread's scratch space.
pub struct VisitedSet {
    words: Vec<Word>,
    /// The ids, and then unused elements.
    ids: ScratchVec<Id>,
    len: usize,
}

impl VisitedSet {
    /// An empty set of ids below `item_count`.
    #[inline]
    pub fn new(item_count: usize) -> Self {
        let mut words = acquire_buffer();
        if words.len() < item_count.div_ceil(64) {
            words.resize(item_count.div_ceil(64), Word(0));
        }
        Self { words, ids: ScratchVec::new(), len: 0 }
    }

    /// The ids, in order of insertion.
    #[inline]
    pub fn ids(&self) -> &[Id] {
        &self.ids[..self.len]
    }

    /// Whether it holds `id`.
    #[inline]
    pub fn contains(&self, id: Id) -> bool {
        self.words[id as usize / 64].0 >> (id % 64) & 1 == 1
    }

    /// Adds an id, and returns whether it is new.
    #[inline]
    pub fn insert(&mut self, id: Id) -> bool {
        let previous_len = self.len;
        self.extend([id].into_iter());
        self.len > previous_len
    }

    /// Appends those of `ids` that are new.
    #[inline(always)]
    pub fn extend(&mut self, ids: impl ExactSizeIterator<Item = Id>) {
        if self.ids.len() < self.len + ids.len() {
            self.ids.resize((self.len + ids.len()).next_power_of_two(), 0);
        }
        let words = &mut self.words[..];
        let list = &mut self.ids[..];
        let mut len = self.len;
        // Whether an id is new is unpredictable, so this does not branch on it.
        for id in ids {
            let Word(word) = &mut words[id as usize / 64];
            let bit = 1 << (id % 64);
            list[len] = id;
            len += usize::from(*word & bit == 0);
            *word |= bit;
        }
        self.len = len;
    }

    /// Removes all the ids.
    #[inline]
    pub fn clear(&mut self) {
        if self.len > self.words.len() / 4 {
            self.words.fill(Word(0));
        } else {
            for &id in &self.ids[..self.len] {
                self.words[id as usize / 64] = Word(0);
            }
        }
        self.len = 0;
    }
}

impl Drop for VisitedSet {
    fn drop(&mut self) {
        self.clear();
        release_buffer(std::mem::take(&mut self.words));
    }
}
