//! The bounding boxes of blocks, and of groups of boxes.

use super::BLOCK;
use super::format::{Format, HEAD_SIZE};
use crate::buffer::{CacheLine, HugePageBuffer};
use crate::metric::Id;

/// Boxes: the minimum and maximum code in each column of the head, and the minimum id, of some rows.
///
/// They come in groups of 32. Group `g` holds the boxes from `32 * g` on.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Boxes {
    pub(super) format: Format,
    pub(super) low: HugePageBuffer<CacheLine>,
    pub(super) high: HugePageBuffer<CacheLine>,
    pub(super) min_ids: Vec<Id>,
}

impl Boxes {
    /// A box around each 32 of `child_count` children, each given by its two corners and its minimum id.
    pub(super) fn from_children<R: AsRef<[u16]>>(
        format: Format,
        child_count: usize,
        get_child: impl Fn(usize) -> (R, R, Id),
    ) -> Self {
        let box_count = child_count.div_ceil(BLOCK);
        let mut lows = vec![[u16::MAX; HEAD_SIZE]; box_count];
        let mut highs = vec![[0; HEAD_SIZE]; box_count];
        let mut min_ids = vec![Id::MAX; box_count];
        for child in 0..child_count {
            let (child_low, child_high, id) = get_child(child);
            let index = child / BLOCK;
            for (low, &code) in lows[index].iter_mut().zip(child_low.as_ref()) {
                *low = code.min(*low);
            }
            for (high, &code) in highs[index].iter_mut().zip(child_high.as_ref()) {
                *high = code.max(*high);
            }
            min_ids[index] = id.min(min_ids[index]);
        }
        let head_size = format.column_count.min(HEAD_SIZE);
        let low = format.pack_heads(box_count, |index| &lows[index][..head_size]);
        let high = format.pack_heads(box_count, |index| &highs[index][..head_size]);
        Self { format, low, high, min_ids }
    }

    /// A box around each group of these: box `g` of the result holds group `g`.
    pub fn create_parents(&self) -> Self {
        let head_size = self.format.column_count.min(HEAD_SIZE);
        let read_corner = |side, index| -> Vec<u16> {
            (0..head_size).map(|column| self.format.read_head(side, index, column)).collect()
        };
        Self::from_children(self.format, self.len(), |index| {
            (read_corner(&self.low, index), read_corner(&self.high, index), self.min_ids[index])
        })
    }

    /// The minimum and the maximum code of a box in one of the first 32 columns.
    pub fn get_extent(&self, index: usize, column: usize) -> [u16; 2] {
        [&self.low, &self.high].map(|side| self.format.read_head(side, index, column))
    }

    /// The number of boxes.
    #[inline]
    pub fn len(&self) -> usize {
        self.min_ids.len()
    }

    /// Whether there are none, as when every item is a pivot.
    pub fn is_empty(&self) -> bool {
        self.min_ids.is_empty()
    }

    /// The number of groups.
    #[inline]
    pub fn group_count(&self) -> usize {
        self.len().div_ceil(BLOCK)
    }

    /// Its heap size in bytes.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.low) + size_of_val(&*self.high) + size_of_val(&*self.min_ids)
    }
}
