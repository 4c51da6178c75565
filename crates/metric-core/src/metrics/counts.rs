//! The summary of a string or a set: its size, and how many of its elements fall in each class.
//!
//! Two items share at most the lesser count of each class, which bounds most measures of overlap.

use fearless_simd::{prelude::*, u8x64};

use crate::metric::{Block, Cells};
use crate::simd::vectorized;

/// Up to 29 consecutive letters get a class each.
const CLASSES: usize = 29;
/// The size, the classes, and the classes of the first two elements, for a measure that wants them.
pub(super) const CELLS: usize = 1 + CLASSES + 2;
/// The first of the two cells for the leading elements.
const SPARE: usize = 1 + CLASSES;

fn class(element: u64) -> u8 {
    (element % CLASSES as u64) as u8
}

pub(super) fn summarize(elements: impl Iterator<Item = u64>, summary: &mut [u8]) {
    for element in elements {
        for cell in [0, 1 + usize::from(class(element))] {
            summary[cell] = summary[cell].saturating_add(1);
        }
    }
}

/// Writes the cells of the first two elements. The second gets few values: it tightens a bound little, so its
/// variance must not draw the splits of an index.
pub(super) fn summarize_initials(elements: impl Iterator<Item = u64>, summary: &mut [u8]) {
    for ((cell, element), value_count) in
        summary[SPARE..].iter_mut().zip(elements).zip([CLASSES as u8, 3])
    {
        *cell = class(element) % value_count;
    }
}

/// Writes `least(shared, own, other, prefix)` for each lane: the distance between items of these
/// sizes with so many elements in common, and a common prefix of at most so many, up to 4. `least`
/// must not rise as `shared` grows, alone or with `other`, nor fall as `other` grows beyond `shared`.
#[inline(always)]
pub(super) fn bounds(
    query: &[u8],
    block: Block<'_>,
    bounds: &mut [f32; Block::LANES],
    least: impl Fn(f32, f32, f32, f32) -> f32,
) {
    // The counts of a query of 255 elements or more may have saturated, and an empty query would
    // divide by zero.
    if query[0] == u8::MAX || query[0] == 0 {
        return bounds.fill(0.0);
    }
    *bounds = vectorized!(simd => {
        let (mut shared, load) = (u8x64::splat(simd, 0), #[inline(always)] |cells: &Cells| u8x64::load_array_ref(simd, cells));
        for (&own, counts) in query[1..=CLASSES].iter().zip(&block.high[1..=CLASSES]) {
            if own > 0 {
                shared += load(counts).min(u8x64::splat(simd, own));
            }
        }
        let mut shared = shared.min(load(&block.high[0]));
        let mut other = shared.max(load(&block.low[0]));
        if !std::ptr::eq(block.low, block.high) {
            // Every item of a box has its least counts, and shares none of their excess over the query's.
            let mut excess = u8x64::splat(simd, 0);
            for (&own, counts) in query[1..=CLASSES].iter().zip(&block.low[1..=CLASSES]) {
                excess = excess.saturating_add(load(counts).saturating_sub(u8x64::splat(simd, own)));
            }
            let max_size = load(&block.high[0]);
            shared = max_size.simd_eq(u8::MAX).select(shared, shared.min(max_size.saturating_sub(excess)));
            other = shared.saturating_add(excess).max(load(&block.low[0]));
        }
        let mut prefix = u8x64::splat(simd, 4);
        for (length, cell) in [(1, SPARE + 1), (0, SPARE)] {
            let differs = load(&block.low[cell]).simd_gt(query[cell]) | load(&block.high[cell]).simd_lt(query[cell]);
            prefix = differs.select(u8x64::splat(simd, length), prefix);
        }
        let [other, shared, prefix]: [Cells; 3] = [other.into(), shared.into(), prefix.into()];
        let (own, mut bounds) = (f32::from(query[0]), [0.0; Block::LANES]);
        for (lane, bound) in bounds.iter_mut().enumerate() {
            // The margin covers the rounding of `f32`.
            *bound = least(shared[lane].into(), own, other[lane].into(), prefix[lane].into()) - 1e-6;
        }
        bounds
    });
}
