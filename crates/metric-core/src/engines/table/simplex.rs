//! Columns that are the position of an item in a simplex of pivots (Connor and others 2017).
//!
//! With `K = L Lᵀ` the pivots' inner products about the first, and `b` an item's inner products
//! with them, `y = L⁻¹ b` is its position in their span, and the last column its height above it.

use crate::engines::codes::{CLIP_RADIUS, compute_scale};
use crate::metric::Tolerance;
use crate::scratch::ScratchVec;

/// The fraction of a point's squared length that is always counted as height. It keeps the root away
/// from zero, and absorbs the error of `L⁻¹`.
const MIN_HEIGHT_FRACTION: f64 = 1.0 / 64.0;
/// The minimum height of a pivot above the others, as a fraction of its distance from the first.
const MIN_PIVOT_HEIGHT: f64 = 0.02;

/// All lengths are in units of a code.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Simplex {
    pub(super) scale: f64,
    /// The error of a distance: relative, and absolute.
    tolerance: (f64, f64),
    /// The distance of each later pivot from the first.
    lengths: Vec<f64>,
    /// The rows of the triangular `L⁻¹`.
    inverse: Vec<Vec<f64>>,
    /// How much `L⁻¹` can magnify errors of at most 1 in each entry of `b`.
    gain: f64,
}

impl Simplex {
    /// A simplex of one pivot, for items within about `radius` of it.
    pub(super) fn new(radius: f64, tolerance: Tolerance) -> Self {
        let scale = compute_scale(CLIP_RADIUS, radius);
        let tolerance = (tolerance.relative + 1e-13, tolerance.absolute * scale);
        Self { scale, tolerance, lengths: Vec::new(), inverse: Vec::new(), gain: 0.0 }
    }

    /// Adds a pivot at these distances from the others, unless it is too near their span.
    pub(super) fn try_add(&mut self, distances: &[f64]) -> bool {
        let length = distances[0] * self.scale;
        let position = self.compute_position(distances);
        let height = (length * length - position.iter().map(|y| y * y).sum::<f64>()).sqrt();

        let compute_column_product = |column: usize| -> f64 {
            self.inverse
                .iter()
                .zip(position.iter())
                .skip(column)
                .map(|(row, y)| row[column] * y)
                .sum()
        };
        let row: Vec<f64> = (0..position.len())
            .map(|column| -compute_column_product(column) / height)
            .chain([1.0 / height])
            .collect();
        let gain = libm::hypot(self.gain, row.iter().map(|x| x.abs()).sum());
        // The axes must stay a contraction, though `K` has rounding errors.
        let distortion = gain
            * gain
            * self.product_error(length.max(self.max_length()), length.max(self.max_length()));
        let is_accurate = height > MIN_PIVOT_HEIGHT * length
            && length <= 4.0 * CLIP_RADIUS
            && distortion <= MIN_HEIGHT_FRACTION / 2.0;
        if is_accurate {
            self.lengths.push(length);
            self.inverse.push(row);
            self.gain = gain;
        }
        is_accurate
    }

    pub(super) fn truncate(&mut self, pivot_count: usize) {
        self.lengths.truncate(pivot_count - 1);
        self.inverse.truncate(pivot_count - 1);
        self.gain = self
            .inverse
            .iter()
            .fold(0.0, |gain, row| libm::hypot(gain, row.iter().map(|x| x.abs()).sum()));
    }

    fn max_length(&self) -> f64 {
        self.lengths.iter().copied().fold(0.0, f64::max)
    }

    fn compute_position(&self, distances: &[f64]) -> ScratchVec<f64> {
        let squared = |distance: f64| (distance * self.scale).powi(2);
        let product = |(length, &distance): (&f64, &f64)| {
            0.5 * (squared(distances[0]) + length * length - squared(distance))
        };
        let mut position: ScratchVec<f64> =
            self.lengths.iter().zip(&distances[1..]).map(product).collect();
        // Row `index` of the triangular `L⁻¹` reads no later element, so this multiplies in place.
        for (index, row) in self.inverse.iter().enumerate().rev() {
            position[index] = row.iter().zip(position.iter()).map(|(w, b)| w * b).sum();
        }
        position
    }

    /// The error of the inner product of two points at these distances from the first pivot.
    fn product_error(&self, a: f64, b: f64) -> f64 {
        let compute_square_error =
            |length: f64| self.length_error(length) * (2.0 * length + self.length_error(length));
        let opposite_length = a + b + self.length_error(a) + self.length_error(b);
        0.5 * (compute_square_error(a)
            + compute_square_error(b)
            + compute_square_error(opposite_length + self.length_error(opposite_length)))
    }

    fn length_error(&self, length: f64) -> f64 {
        (self.tolerance.0 * length + self.tolerance.1) / (1.0 - self.tolerance.0)
    }

    /// The maximum distance by which rounding moves a point at this distance from the first pivot.
    pub(super) fn error(&self, length: f64) -> f64 {
        let in_span =
            self.gain * self.product_error(length, self.max_length()) + self.length_error(length);
        // The height is at least √(MIN_HEIGHT_FRACTION / 2) of the length, which bounds the root's slope.
        let error = in_span * (1.0 + 3.0 / (MIN_HEIGHT_FRACTION / 2.0).sqrt());
        // Clipping to the radius shrinks the error too. The constant covers the cast to f32.
        error * (CLIP_RADIUS / (length - error).max(CLIP_RADIUS)) + 0.01
    }

    /// Writes the point for these distances to the pivots, and returns its error.
    pub(super) fn project(&self, distances: &[f64], point: &mut [f32]) -> f64 {
        let length = distances[0] * self.scale;
        let mut position = self.compute_position(distances);
        position.iter_mut().for_each(|y| *y *= (1.0 - MIN_HEIGHT_FRACTION).sqrt());
        let in_span: f64 = position.iter().map(|y| y * y).sum();
        position.push((length * length - in_span).max(0.0).sqrt());

        let clip_factor = CLIP_RADIUS / in_span.sqrt().max(length).max(CLIP_RADIUS);
        if !(in_span + length * length).is_finite() {
            return f64::INFINITY;
        }
        point.iter_mut().zip(position.iter()).for_each(|(x, y)| *x = (y * clip_factor) as f32);
        self.error(length)
    }

    pub(super) fn is_valid(&self, pivot_count: usize) -> bool {
        self.lengths.len() + 1 == pivot_count && self.inverse.len() + 1 == pivot_count
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(&*self.lengths)
            + self.inverse.iter().map(|row| size_of_val(&**row)).sum::<usize>()
    }
}

/// The plan seldom picks a simplex whose error matters, so the conformance suite cannot see this.
#[cfg(test)]
#[test]
fn error_bound_covers_the_worst_rounding() {
    use rand::{RngExt, SeedableRng};

    use crate::prelude::*;

    let rng = &mut crate::algorithm::Rng::seed_from_u64(0);
    let mut is_margin_needed = false;
    for (dimension, noise) in [(2, 1e-4), (3, 1e-6), (6, 1e-5), (20, 1e-7)] {
        let point = |index: i32| {
            (0..dimension).map(|_| rng.random::<f64>() * 0.5_f64.powi(index % 5)).collect()
        };
        let points: Vec<Vec<f64>> = (0..60).map(point).collect();
        let mut compute_distances = |point: &[f64], pivots: &[&[f64]]| -> Vec<f64> {
            let mut error = || if rng.random() { noise } else { -noise };
            pivots.iter().map(|pivot| (Euclidean.distance(point, pivot) + error()).abs()).collect()
        };
        let mut simplex = Simplex::new(1.0, Tolerance::new(0.0, noise));
        let mut pivots = vec![&points[0][..]];
        for point in &points[1..20] {
            if simplex.try_add(&compute_distances(point, &pivots)) {
                pivots.push(point);
            }
        }
        let mut project = |point: &[f64]| {
            let mut projected = vec![0.0; pivots.len()];
            (simplex.project(&compute_distances(point, &pivots), &mut projected), projected)
        };
        for (a, b) in points.iter().flat_map(|a| points.iter().map(move |b| (&a[..], &b[..]))) {
            let ((a_error, x), (b_error, y)) = (project(a), project(b));
            let excess = f64::from(Euclidean.distance(&x[..], &y[..]))
                - simplex.scale * Euclidean.distance(a, b);
            assert!(excess <= a_error + b_error, "{excess} in {dimension} dimensions");
            is_margin_needed |= excess > 2.0;
        }
    }
    assert!(is_margin_needed);
}
