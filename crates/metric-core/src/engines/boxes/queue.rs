//! The least of sixteen keys, and its lane, from one reduction.

use fearless_simd::{f32x16, i32x16, prelude::*};

use super::WIDTH;

const LANE_MASK: i32 = WIDTH as i32 - 1;

/// The bits of a key, which order as it does, with its lane in place of the last four.
#[derive(Clone, Copy)]
pub(super) struct TaggedKey(i32);

impl TaggedKey {
    pub(super) const NONE: Self = Self(f32::INFINITY.to_bits() as i32);

    /// The key, rounded down.
    #[inline(always)]
    pub(super) fn floor(self) -> f32 {
        f32::from_bits((self.0 & !LANE_MASK) as u32)
    }

    /// The key, rounded up. It must be finite.
    #[inline(always)]
    pub(super) fn ceiling(self) -> f32 {
        f32::from_bits((self.0 | LANE_MASK) as u32)
    }

    #[inline(always)]
    pub(super) fn lane(self) -> usize {
        (self.0 & LANE_MASK) as usize
    }
}

/// Sixteen keys, to be removed in ascending order.
#[derive(Clone, Copy)]
#[repr(align(32))]
pub(super) struct LaneQueue([i32; WIDTH]);

impl LaneQueue {
    #[inline(always)]
    pub(super) fn new<S: Simd>(keys: f32x16<S>) -> Self {
        let lanes = i32x16::from_fn(keys.simd, |lane| lane as i32);
        Self((keys.bitcast::<i32x16<S>>() & !LANE_MASK | lanes).to_array())
    }

    #[inline(always)]
    pub(super) fn any_within<S: Simd>(&self, simd: S, limit: f32) -> bool {
        let limit = f32x16::splat(simd, limit).bitcast::<i32x16<S>>() | LANE_MASK;
        !i32x16::load_array_ref(simd, &self.0).simd_gt(limit).all_true()
    }

    #[inline(always)]
    pub(super) fn pop<S: Simd>(&mut self, simd: S) -> TaggedKey {
        let tagged = i32x16::load_array_ref(simd, &self.0);
        let (least, none) = (tagged.reduce_min(), i32x16::splat(simd, TaggedKey::NONE.0));
        self.0 = tagged.simd_eq(least).select(none, tagged).to_array();
        TaggedKey(least)
    }
}
