//! The points under one node, and the ways to split them.

use std::ops::RangeInclusive;

use smallvec::SmallVec;

use super::WIDTH;
use super::layout::get_record;

/// Some points, which a tree divides into smaller groups.
pub struct Group<'a> {
    /// Each has a position in `rows` in its low half, and the last sort key in its high half.
    entries: &'a mut [u64],
    /// These points and others, in order of id.
    rows: &'a [f32],
    dimension: usize,
}

impl<'a> Group<'a> {
    pub(super) fn new(entries: &'a mut [u64], rows: &'a [f32], dimension: usize) -> Self {
        Self { entries, rows, dimension }
    }

    /// The number of points.
    pub fn len(&self) -> usize {
        self.entries.len()
    }

    /// Whether there are none.
    pub fn is_empty(&self) -> bool {
        self.entries.is_empty()
    }

    /// The minimum and the maximum value on each axis.
    pub fn compute_extents(&self) -> Vec<(f32, f32)> {
        compute_extents(self.entries.iter().map(|&entry| self.get_point(entry)), self.dimension)
    }

    /// The axis of greatest variance, estimated on a sample.
    pub fn find_widest_axis(&self) -> usize {
        let step = self.len().div_ceil(16 + self.len().isqrt());
        let widest = self.sample_widest_axis(step);
        // A sample of equal points says nothing about the others.
        widest.or_else(|| self.sample_widest_axis(1)).unwrap_or(0)
    }

    fn sample_widest_axis(&self, step: usize) -> Option<usize> {
        let first = self.get_point(*self.entries.first()?);
        let mut moments: SmallVec<f32, 32> = SmallVec::from_elem(0.0, 2 * self.dimension);
        let (sums, squares) = moments.split_at_mut(self.dimension);
        for &entry in self.entries.iter().step_by(step) {
            let gaps = self.get_point(entry).iter().zip(first).map(|(x, first)| x - first);
            for ((sum, square), gap) in sums.iter_mut().zip(&mut *squares).zip(gaps) {
                *sum += gap;
                *square += gap * gap;
            }
        }
        let weight = 1.0 / self.len().div_ceil(step) as f32;
        let spreads = sums.iter().zip(squares).map(|(sum, square)| *square - sum * weight * sum);
        let (axis, spread) = spreads.enumerate().max_by(|a, b| a.1.total_cmp(&b.1))?;
        (spread > 0.0).then_some(axis)
    }

    /// Makes the children of one node by splitting the largest part again and again. `split` is
    /// told the size of the lower half that would leave nodes, and leaves of `leaf_size` points, full.
    pub fn bisect(self, leaf_size: usize, split: impl Fn(Self, usize) -> [Self; 2]) -> Vec<Self> {
        let mut full_size = leaf_size;
        while full_size.saturating_mul(WIDTH) < self.len() {
            full_size *= WIDTH;
        }
        let mut parts = Vec::with_capacity(WIDTH);
        parts.push(self);
        while parts.len() < WIDTH
            && let Some((index, len)) =
                parts.iter().map(Self::len).enumerate().max_by_key(|&(_, len)| len)
            && len > full_size
        {
            let halves = split(parts.remove(index), len.div_ceil(full_size) / 2 * full_size);
            parts.splice(index..index, halves);
        }
        parts
    }

    /// Splits off the `count` lowest points on an axis, equal values by id. If that separates equal
    /// values, it cuts beside them instead, where the lower group's size can stay in `allowed_sizes`.
    pub fn split_at_rank(
        self,
        axis: usize,
        mut count: usize,
        allowed_sizes: RangeInclusive<usize>,
    ) -> [Self; 2] {
        for entry in &mut *self.entries {
            let position = *entry as u32;
            let value = self.rows[position as usize * self.dimension + axis];
            *entry = u64::from(to_ordered_bits(value)) << 32 | u64::from(position);
        }
        let (lower, &mut cut, upper) = self.entries.select_nth_unstable(count);
        let count_ties =
            |side: &[u64]| side.iter().filter(|&&entry| entry >> 32 == cut >> 32).count();
        let tied_below = count_ties(lower);
        if tied_below > 0 {
            let edges = [count - tied_below, count + 1 + count_ties(upper)];
            let allowed = edges.into_iter().filter(|edge| allowed_sizes.contains(edge));
            if let Some(edge) = allowed.min_by_key(|edge| edge.abs_diff(count)) {
                count = edge;
                self.entries.select_nth_unstable(count);
            }
        }
        self.split_at(count)
    }

    /// Splits into the points below `value` on an axis, and the rest. Either may be empty.
    pub fn split_at_value(self, axis: usize, value: f32) -> [Self; 2] {
        let mut below_count = 0;
        for index in 0..self.len() {
            let is_below = self.get_point(self.entries[index])[axis] < value;
            self.entries.swap(below_count, index);
            below_count += usize::from(is_below);
        }
        self.split_at(below_count)
    }

    fn split_at(self, count: usize) -> [Self; 2] {
        let (lower, upper) = self.entries.split_at_mut(count);
        [lower, upper].map(|entries| Self { entries, rows: self.rows, dimension: self.dimension })
    }

    pub(super) fn positions(&self) -> impl Iterator<Item = usize> {
        self.entries.iter().map(|&entry| entry as u32 as usize)
    }

    #[inline]
    fn get_point(&self, entry: u64) -> &'a [f32] {
        get_record(self.rows, entry as u32 as usize, self.dimension)
    }
}

/// The minimum and the maximum value of the points on each axis.
pub(super) fn compute_extents<'a>(
    points: impl Iterator<Item = &'a [f32]>,
    dimension: usize,
) -> Vec<(f32, f32)> {
    let mut extents = vec![(f32::INFINITY, f32::NEG_INFINITY); dimension];
    for point in points {
        for ((low, high), &x) in extents.iter_mut().zip(point) {
            // There is no NaN, so these are single instructions, unlike `min` and `max`.
            *low = if x < *low { x } else { *low };
            *high = if x > *high { x } else { *high };
        }
    }
    extents
}

/// Bits that order as the numbers do.
#[inline]
fn to_ordered_bits(x: f32) -> u32 {
    let bits = (x + 0.0).to_bits();
    bits ^ ((bits as i32 >> 31) as u32 | 1 << 31)
}
