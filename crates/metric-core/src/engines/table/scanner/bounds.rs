//! The bounds of one group of boxes.

use super::BLOCK;
use crate::simd::vectorized;

/// The bounds of those boxes of a group that are within the limit.
#[derive(Clone, Copy)]
pub struct GroupBounds {
    pub(super) bounds: [u32; BLOCK],
    /// The lanes that are within the limit.
    pub(super) mask: u32,
    /// The index of the box in lane 0.
    pub(super) first_index: usize,
}

impl GroupBounds {
    /// The bound and the index of each box, in descending order of index.
    #[inline(always)]
    pub fn iter(&self) -> impl Iterator<Item = (u32, usize)> {
        self.iter_lanes(self.mask)
    }

    /// Like [`iter`](Self::iter), for the boxes that are within a lower `limit`.
    #[inline(always)]
    pub fn iter_within(&self, limit: u32) -> impl Iterator<Item = (u32, usize)> {
        let add_lane = |mask, lane: usize| mask | u32::from(self.bounds[lane] <= limit) << lane;
        self.iter_lanes(self.mask & (0..BLOCK).fold(0, add_lane))
    }

    /// A lower bound for all the boxes, or `None` if there are none.
    #[inline]
    pub fn min_bound(&self) -> Option<u32> {
        (self.mask != 0).then(|| vectorized!(_ => self.bounds.into_iter().fold(u32::MAX, u32::min)))
    }

    #[inline(always)]
    fn iter_lanes(&self, mut mask: u32) -> impl Iterator<Item = (u32, usize)> {
        std::iter::from_fn(move || {
            let lane = mask.checked_ilog2()? as usize;
            mask ^= 1 << lane;
            Some((self.bounds[lane], self.first_index + lane))
        })
    }
}
