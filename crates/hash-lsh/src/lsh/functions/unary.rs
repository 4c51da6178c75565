//! Bit sampling on the unary code of coordinates, whose Hamming distance is their L1 distance.
//! The code is never written out: one of its bits is a coordinate compared with a threshold.

use metric_core::algorithm::{Rng, ScratchVec};
use rand::RngExt;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(in crate::lsh) struct UnaryCode {
    /// The minimum value that each coordinate's code distinguishes.
    lows: Vec<f64>,
    /// Where each coordinate's code ends, when they are concatenated.
    ends: Vec<f64>,
    coordinates: Vec<u32>,
    thresholds: Vec<f64>,
}

impl UnaryCode {
    /// The paper's code, in which every coordinate has the range of them all.
    pub(super) fn fit_cube(points: impl Iterator<Item = ScratchVec<f64>>) -> Self {
        let mut low = f64::INFINITY;
        let mut high = f64::NEG_INFINITY;
        let mut dimension = 0;
        for point in points {
            dimension = point.len();
            for &x in point.iter() {
                low = low.min(x);
                high = high.max(x);
            }
        }
        Self::new(std::iter::repeat_n((low, high), dimension))
    }

    /// A range for each coordinate, without its outliers. Those beyond it only collide more often.
    pub(super) fn fit_trimmed_ranges(sample: &[Vec<f64>]) -> Self {
        let outlier_count = sample.len() / 500;
        Self::new((0..sample[0].len()).map(|coordinate| {
            let mut values: Vec<f64> = sample.iter().map(|point| point[coordinate]).collect();
            let mut select_rank = |rank| *values.select_nth_unstable_by(rank, f64::total_cmp).1;
            (select_rank(outlier_count), select_rank(sample.len() - 1 - outlier_count))
        }))
    }

    fn new(ranges: impl Iterator<Item = (f64, f64)>) -> Self {
        let mut end = 0.0;
        let (lows, ends) = ranges
            .map(|(low, high)| {
                end += high - low;
                (low, end)
            })
            .unzip();
        Self { lows, ends, coordinates: Vec::new(), thresholds: Vec::new() }
    }

    fn length(&self) -> f64 {
        self.ends[self.ends.len() - 1]
    }

    pub(super) fn draw(&mut self, rng: &mut Rng, function_count: usize) {
        let draw_bit = |_| {
            let offset = self.length() * rng.random::<f64>();
            let coordinate =
                self.ends.partition_point(|&end| end <= offset).min(self.ends.len() - 1);
            let start = self.ends[..coordinate].last().unwrap_or(&0.0);
            (coordinate as u32, self.lows[coordinate] + (offset - start))
        };
        (self.coordinates, self.thresholds) = (0..function_count).map(draw_bit).unzip();
    }

    pub(super) fn compute_hashes(&self, point: &[f64], group_index: usize, values: &mut [u32]) {
        let first = group_index * values.len();
        let bits = self.coordinates[first..].iter().zip(&self.thresholds[first..]);
        for (value, (&coordinate, &threshold)) in values.iter_mut().zip(bits) {
            *value = u32::from(point[coordinate as usize] > threshold);
        }
    }

    pub(super) fn compute_collision_probability(&self, distance: f64) -> f64 {
        1.0 - distance / self.length()
    }

    pub(super) fn is_valid(&self, function_count: usize, dimension: usize) -> bool {
        !self.ends.is_empty()
            && self.coordinates.len() == function_count
            && self.thresholds.len() == function_count
            && self.coordinates.iter().all(|&coordinate| (coordinate as usize) < dimension)
    }

    pub(super) fn compute_heap_size(&self, function_count: usize) -> usize {
        2 * size_of_val(&*self.lows) + function_count * (size_of::<u32>() + size_of::<f64>())
    }
}
