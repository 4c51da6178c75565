//! A query far outside the data. Its row would be clamped to the edge, and prune nothing, so its
//! exact projection is compared with the blocks' boxes in floating point.

use std::cmp::Reverse;

use smallvec::SmallVec;

use super::format::{HEAD_SIZE, STRIP_SIZE};
use super::projection::{NARROW_ORIGIN, Projection, WIDE_ORIGIN};
use super::{BLOCK, Boxes, Table, tiles};
use crate::algorithm::{Bound, Flow, ScratchHeap, Search, cost};
use crate::engines::codes::{CLIP_RADIUS, Pca};
use crate::metric::Norm;
use crate::simd::vectorized;

/// The leading codes of a query, without a clamp.
type FarCodes = SmallVec<f64, HEAD_SIZE>;

/// Unlike `f64::max`, this is one instruction.
#[inline(always)]
fn select_max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

impl Projection {
    /// The leading codes that the query would have with no clamp, if it is so far out as to need them.
    pub(super) fn compute_far_codes(&self, values: &[f64], codes: &[u16]) -> Option<FarCodes> {
        if !self.may_be_clamped(codes) {
            return None;
        }
        match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => {
                let is_far = |code: f64| !(-0.05..1.05).contains(&(code / quantizer.max_code()));
                quantizer
                    .encode_unclamped(values)
                    .any(is_far)
                    .then(|| quantizer.encode_unclamped(values).take(HEAD_SIZE).collect())
            }
            Self::Pca(pca, factor) if pca.is_clipped(values) => {
                let (factor, origin) =
                    factor.map_or((1.0, WIDE_ORIGIN), |factor| (factor.into(), NARROW_ORIGIN));
                Some(
                    pca.project_unclipped(values, HEAD_SIZE)
                        .iter()
                        .map(|x| x * factor + f64::from(origin))
                        .collect(),
                )
            }
            _ => None,
        }
    }

    /// Whether the item of this row may lie farther out than it.
    pub(super) fn may_be_clamped(&self, codes: &[u16]) -> bool {
        let compute_length = |codes: &[u16], origin: u16| {
            codes.iter().map(|code| u64::from(code.abs_diff(origin)).pow(2)).sum::<u64>().isqrt()
                as f64
        };
        match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => {
                codes.iter().any(|&code| code == 0 || f64::from(code) == quantizer.max_code())
            }
            Self::Pca(_, None) => compute_length(codes, WIDE_ORIGIN) > 0.95 * CLIP_RADIUS,
            Self::Pca(_, Some(factor)) => {
                let has_extreme_code = |codes: &[u16], origin: u16| {
                    codes.iter().any(|code| code.abs_diff(origin) >= origin - 1)
                };
                let (head_codes, tile_codes) = codes.split_at(HEAD_SIZE);
                let max_length =
                    compute_length(tile_codes, tiles::ORIGIN) + (tile_codes.len() as f64).sqrt();
                max_length > 0.95 * CLIP_RADIUS * f64::from(*factor)
                    || has_extreme_code(head_codes, NARROW_ORIGIN)
                    || has_extreme_code(tile_codes, tiles::ORIGIN)
            }
            Self::Simplex(..) => false,
        }
    }
}

impl Table {
    /// The levels above the blocks, upward. Few tables get a far query, so they are made on demand.
    fn get_upper_levels(&self) -> &[(Boxes, Vec<bool>)] {
        self.upper_levels.get_or_init(|| {
            let mut levels = Vec::new();
            loop {
                let (boxes, is_outer) = self.get_level(&levels, levels.len());
                if boxes.len() <= 1 {
                    return levels;
                }
                let is_outer = is_outer.chunks(BLOCK).map(|group| group.contains(&true)).collect();
                levels.push((boxes.create_parents(), is_outer));
            }
        })
    }

    /// The boxes at `height` above the blocks, and whether each has a row that may have been clamped.
    fn get_level<'a>(
        &'a self,
        upper_levels: &'a [(Boxes, Vec<bool>)],
        height: usize,
    ) -> (&'a Boxes, &'a [bool]) {
        match height.checked_sub(1).map(|index| &upper_levels[index]) {
            Some((boxes, is_outer)) => (boxes, is_outer),
            None => (&self.blocks, &self.is_outer),
        }
    }

    /// Evaluates the blocks, nearest box first, until the rest are pruned.
    pub(super) fn search_far(&self, query: &[f64], search: &mut Search<'_, '_>) -> Flow {
        let is_squared = self.format.norm == Norm::L2;
        let is_rotated = matches!(self.projection, Projection::Pca(..));
        let scale = self.projection.scale() * if is_rotated { Pca::axis_length() } else { 1.0 };
        let tolerance = search.tolerance();
        // The axes are orthogonal only to the precision of `f32`.
        let convert_to_bound = |length: f64| {
            tolerance.low((length.min(1e30) * (1.0 - 1e-5) - 2.0 * self.error) / scale)
        };
        let upper_levels = self.get_upper_levels();

        // An entry is a bound, a height and an index. Height 0 is a block, and the root is above every level.
        let mut queue = ScratchHeap::new();
        queue.push(Reverse((Bound::new(0.0), upper_levels.len() + 1, 0)));
        let mut block_count = 0;
        while let Some(Reverse((bound, height, index))) = queue.pop()
            && bound.get() <= search.pruning_radius()
        {
            if height == 0 {
                search.evaluate_candidates(self.get_block_ids(index), |_| bound.get())?;
                block_count += 1;
                if block_count > self.blocks.len() / 4 {
                    search.charge(cost::TREE_NODE)?;
                }
                continue;
            }
            let (children, is_outer) = self.get_level(upper_levels, height - 1);
            if children.is_empty() {
                break;
            }
            let limit = self.compute_max_gap(search, scale).powi(1 + i32::from(is_squared));
            let sums = vectorized!(_ => self.compute_far_sums(children, index, query, limit));
            for (child, sum) in (index * BLOCK..children.len()).zip(sums) {
                search.stats().bounds += 1;
                let sum = if is_rotated && is_outer[child] { 0.0 } else { sum };
                if sum <= limit {
                    let bound = convert_to_bound(if is_squared { sum.sqrt() } else { sum });
                    queue.push(Reverse((Bound::new(bound), height - 1, child)));
                }
            }
        }
        Ok(())
    }

    /// Whether a leading column alone puts every row beyond the radius.
    #[inline]
    pub(super) fn is_out_of_range(&self, values: &[f64], search: &Search<'_, '_>) -> bool {
        let (Projection::Pivots(_, quantizer) | Projection::Coordinates(quantizer)) =
            &self.projection
        else {
            return false;
        };
        let max_gap = self.compute_max_gap(search, quantizer.scale);
        let is_beyond = |(column, x): (usize, f64)| {
            // The root is read only for a query outside the quantizer's range.
            !(0.0..=quantizer.max_code()).contains(&x)
                && self.get_upper_levels().last().is_some_and(|(root, _)| {
                    let low = self.format.read_head(&root.low, 0, column);
                    let high = self.format.read_head(&root.high, 0, column);
                    self.compute_gap(low, high, x) > max_gap
                })
        };
        search.query().k == usize::MAX
            && quantizer.encode_unclamped(values).take(STRIP_SIZE).enumerate().any(is_beyond)
    }

    /// The largest gap, in units of a code, between a far query and a row within its radius.
    #[inline]
    fn compute_max_gap(&self, search: &Search<'_, '_>, scale: f64) -> f64 {
        search.tolerance().high(search.pruning_radius()) * scale * 1.001 + 2.0 * self.error
    }

    /// The distance from `x` to an interval of codes. A clamped code stands for any value beyond it.
    #[inline(always)]
    fn compute_gap(&self, low: u16, high: u16, x: f64) -> f64 {
        let max_code = if self.format.is_narrow { u8::MAX.into() } else { u16::MAX };
        let below = if low == 0 { 0.0 } else { f64::from(low) - x };
        let above = if high == max_code { 0.0 } else { x - f64::from(high) };
        select_max(select_max(below, above), 0.0)
    }

    /// The norm of the gaps to each box of a group, squared under L2, or a part of it once all of
    /// them exceed `limit`.
    #[inline(always)]
    fn compute_far_sums(
        &self,
        boxes: &Boxes,
        group: usize,
        query: &[f64],
        limit: f64,
    ) -> [f64; BLOCK] {
        let format = self.format;
        let mut sums = [0.0; BLOCK];
        let box_count = BLOCK.min(boxes.len() - group * BLOCK);
        for (column, &x) in query.iter().enumerate() {
            let lows = format.read_column(&boxes.low, group, column);
            let highs = format.read_column(&boxes.high, group, column);
            for (sum, (low, high)) in sums.iter_mut().zip(lows.into_iter().zip(highs)) {
                let gap = self.compute_gap(low, high, x);
                *sum = match format.norm {
                    Norm::L1 => *sum + gap,
                    Norm::L2 => *sum + gap * gap,
                    Norm::LInfinity => select_max(gap, *sum),
                };
            }
            if sums[..box_count].iter().fold(true, |all, &sum| all & (sum > limit)) {
                break;
            }
        }
        sums
    }
}
