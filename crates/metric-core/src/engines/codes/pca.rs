//! Principal component analysis of L2 coordinates.

use fearless_simd::{f32x8, prelude::*};
use rand::RngExt;

use super::{CLIP_RADIUS, compute_inlier_radius, compute_scale, quantile};
use crate::algorithm::{Build, Result, ScratchVec};
use crate::metrics::scalar::{dot, fold_error, scaled_length};
use crate::simd::vectorized;

/// The minimum fraction of a point's squared length that is in its residual. It keeps the root that
/// gives the last column away from zero, where it would magnify rounding errors.
const MIN_RESIDUAL_FRACTION: f64 = 1.0 / 256.0;
const ITERATION_COUNT: usize = 5;
/// The number of rows of the left matrix that share each read of the right one. They fit the L2 cache.
const CACHED_ROW_COUNT: usize = 64;

/// A projection under which Euclidean distance is a lower bound. Its columns are a point's leading
/// principal components and, unless those span the space, the length of its residual.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Pca {
    center: Vec<f64>,
    scale: f64,
    /// The axes, concatenated. They are orthogonal, and a little shorter than 1.
    axes: Vec<f32>,
}

impl Pca {
    /// Fits at most `max_column_count` columns to a sample of points, which must not be empty.
    pub fn fit(build: &Build<'_>, sample: &[Vec<f64>], max_column_count: usize) -> Result<Self> {
        let dimension = sample[0].len();
        let compute_median = |coordinate: usize| {
            let values = sample.iter().take(255).map(|point| point[coordinate]);
            quantile(&mut values.collect::<Vec<_>>(), 0.5)
        };
        let center = (0..dimension).map(compute_median).collect();
        let mut pca = Self { center, scale: 1.0, axes: Vec::new() };

        // The mean is the better center, but only once outliers have been excluded.
        pca.fit_scale(sample.iter());
        let inliers = sample[1..].iter().filter(|point| !pca.is_clipped(point));
        let sample: Vec<_> = inliers.chain(&sample[..1]).collect();
        let mut offset_sums = vec![0.0; dimension];
        for point in &sample {
            for (sum, &x) in offset_sums.iter_mut().zip(pca.clip_to_radius(point).iter()) {
                *sum += f64::from(x);
            }
        }
        for (center, sum) in pca.center.iter_mut().zip(offset_sums) {
            *center += sum / sample.len() as f64 / pca.scale;
        }
        pca.fit_scale(sample.iter().copied());

        let mut points = Vec::with_capacity(sample.len() * dimension);
        for point in sample {
            points.extend_from_slice(&pca.clip_to_radius(point));
        }
        let axis_count = if max_column_count >= dimension {
            dimension
        } else {
            max_column_count.saturating_sub(1)
        };
        let axes = find_principal_axes(build, &points, dimension, axis_count)?;
        pca.axes = axes.iter().flatten().map(|x| (x * Self::axis_length()) as f32).collect();
        Ok(pca)
    }

    fn fit_scale<'a>(&mut self, sample: impl Iterator<Item = &'a Vec<f64>>) {
        let compute_length =
            |point: &Vec<f64>| scaled_length(point.iter().zip(&self.center).map(|(x, c)| x - c));
        let radius = compute_inlier_radius(&mut sample.map(compute_length).collect::<Vec<_>>());
        self.scale = compute_scale(CLIP_RADIUS, radius);
    }

    /// Whether a point lies beyond the [`CLIP_RADIUS`].
    pub fn is_clipped(&self, point: &[f64]) -> bool {
        let offsets = point.iter().zip(&self.center).map(|(x, center)| (x - center) * self.scale);
        offsets.map(|offset| offset * offset).sum::<f64>() > CLIP_RADIUS * CLIP_RADIUS
    }

    /// Up to `count` principal components of a point, however far out it lies.
    pub fn project_unclipped(&self, point: &[f64], count: usize) -> ScratchVec<f64> {
        let compute_component = |axis: &[f32]| {
            let terms = axis.iter().zip(point).zip(&self.center);
            terms.map(|((&weight, x), center)| f64::from(weight) * (x - center) * self.scale).sum()
        };
        self.axes.chunks(point.len()).take(count).map(compute_component).collect()
    }

    /// The length of each axis, a little under 1.
    pub fn axis_length() -> f64 {
        (1.0 - MIN_RESIDUAL_FRACTION).sqrt()
    }

    /// A point's offset from the center, at the [`scale`](Self::scale), and no longer than the
    /// [`CLIP_RADIUS`].
    pub fn clip_to_radius(&self, point: &[f64]) -> ScratchVec<f32> {
        let mut offset = ScratchVec::from_elem(0.0, point.len());
        let squared_length = vectorized!(simd => self.write_offset(simd, point, &mut offset));
        if squared_length > CLIP_RADIUS * CLIP_RADIUS {
            offset.iter_mut().for_each(|x| *x *= compute_clip_factor(squared_length) as f32);
        }
        offset
    }

    /// Writes the scaled offset from the center, and returns its squared length. Neither clamping
    /// to a box nor projecting onto a ball increases a distance, so bounds stay valid.
    #[inline(always)]
    fn write_offset<S: Simd>(&self, simd: S, point: &[f64], offset: &mut [f32]) -> f64 {
        for ((offset, x), center) in offset.iter_mut().zip(point).zip(&self.center) {
            *offset = ((x - center) * self.scale).clamp(-CLIP_RADIUS, CLIP_RADIUS) as f32;
        }
        dot(simd, offset, offset)
    }

    /// The number of coordinates of a point.
    #[inline]
    pub fn dimension(&self) -> usize {
        self.center.len()
    }

    /// Removes the axes and returns them, concatenated. The center and the scale remain.
    pub fn take_axes(&mut self) -> Vec<f32> {
        std::mem::take(&mut self.axes)
    }

    fn axis_count(&self) -> usize {
        self.axes.len() / self.dimension()
    }

    /// The number of columns that [`project`](Self::project) writes for each point.
    pub fn column_count(&self) -> usize {
        (self.axis_count() + 1).min(self.dimension())
    }

    /// The projected length of a unit of the coordinates.
    #[inline]
    pub fn scale(&self) -> f64 {
        self.scale
    }

    /// The maximum distance by which rounding moves a projected point.
    pub fn error(&self) -> f64 {
        let dot_error = 0.5 * fold_error::<f32>(2 * self.dimension());
        let component_error = dot_error * (2.0 + (self.axis_count() as f64).sqrt());
        let has_residual = self.column_count() > self.axis_count();
        let gain = if has_residual { 1.0 + 2.0 / MIN_RESIDUAL_FRACTION.sqrt() } else { 2.0 };
        CLIP_RADIUS * component_error * gain
    }

    /// Keeps at most `column_count` columns.
    pub fn truncate(&mut self, column_count: usize) {
        if column_count < self.column_count() {
            self.axes.truncate((column_count - 1) * self.dimension());
            self.axes.shrink_to_fit();
        }
    }

    /// Projects concatenated `points` into the ball of the [`CLIP_RADIUS`]. The rows of `projections`
    /// have the [`column_count`](Self::column_count). Several points share each read of the axes.
    pub fn project(&self, points: &[f64], projections: &mut [f32]) {
        let dimension = self.dimension();
        let axis_count = self.axis_count();
        let column_count = self.column_count();
        let mut offsets = ScratchVec::from_elem(0.0_f32, points.len());
        let mut squared_lengths = ScratchVec::new();
        vectorized!(simd => for (point, offset) in points.chunks(dimension).zip(offsets.chunks_mut(dimension)) {
            squared_lengths.push(self.write_offset(simd, point, offset));
        });
        multiply_rows(&offsets, &self.axes, dimension, projections, column_count);
        for (row, &squared_length) in projections.chunks_mut(column_count).zip(&*squared_lengths) {
            if let (components, [residual]) = row.split_at_mut(axis_count) {
                let kept_squared_length = vectorized!(simd => dot(simd, components, components));
                *residual = (squared_length - kept_squared_length).max(0.0).sqrt() as f32;
            }
            let clip_factor = compute_clip_factor(squared_length) as f32;
            row.iter_mut().for_each(|x| *x *= clip_factor);
        }
    }

    /// Whether it can project points of this dimension.
    pub fn is_valid(&self, dimension: usize) -> bool {
        dimension > 0
            && self.dimension() == dimension
            && self.axes.len().is_multiple_of(dimension)
            && self.axis_count() <= dimension
    }

    /// Its heap size in bytes.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.center) + size_of_val(&*self.axes)
    }
}

/// The factor that brings a point of this squared length within the [`CLIP_RADIUS`].
#[inline(always)]
fn compute_clip_factor(squared_length: f64) -> f64 {
    if squared_length > CLIP_RADIUS * CLIP_RADIUS {
        CLIP_RADIUS / squared_length.sqrt()
    } else {
        1.0
    }
}

/// Writes the dot product of row `i` of `left` and row `j` of `right` to `products[i * stride + j]`.
/// Rows have `width` elements. Each product errs no more than a [`dot`] of twice that length.
fn multiply_rows(left: &[f32], right: &[f32], width: usize, products: &mut [f32], stride: usize) {
    const PANEL_SIZE: usize = 2;
    let blocks =
        left.chunks(CACHED_ROW_COUNT * width).zip(products.chunks_mut(CACHED_ROW_COUNT * stride));
    vectorized!(simd => for (left, products) in blocks {
        let (panels, other_rows) = left.split_at(left.len() - left.len() % (PANEL_SIZE * width));
        for (group_index, group) in right.chunks(4 * width).enumerate() {
            let group_size = group.len() / width;
            let mut outputs = products.chunks_mut(stride);
            let mut write_dots = |dots: [f32; 4]| {
                let output = &mut outputs.next().expect("`products` has a row for each of `left`")[4 * group_index..];
                match group_size {
                    4 => output[..4].copy_from_slice(&dots),
                    _ => output[..group_size].copy_from_slice(&dots[..group_size]),
                }
            };
            for panel in panels.chunks(PANEL_SIZE * width) {
                for dots in compute_dots::<PANEL_SIZE, _>(simd, panel, group, width) {
                    write_dots(dots);
                }
            }
            for row in other_rows.chunks(width) {
                write_dots(compute_dots::<1, _>(simd, row, group, width)[0]);
            }
        }
    });
}

/// The products of each of `N` rows of `left` with up to four of `right`, which share their loads.
#[inline(always)]
fn compute_dots<const N: usize, S: Simd>(
    simd: S,
    left: &[f32],
    right: &[f32],
    width: usize,
) -> [[f32; 4]; N] {
    let vector_count = width / 8;
    let mut left_rows = [left; N];
    let mut right_rows = [right; 4];
    for (index, row) in left_rows.iter_mut().enumerate() {
        *row = &left[index * width..][..width];
    }
    for (index, row) in right_rows.iter_mut().enumerate() {
        *row = &right[(index * width).min(right.len() - width)..][..width];
    }
    let mut sums = [[f32x8::splat(simd, 0.0); 4]; N];
    for position in 0..vector_count {
        for (right_index, right_row) in right_rows.iter().enumerate() {
            let y = f32x8::load_array_ref(simd, &right_row.as_chunks().0[position]);
            for (left_row, sums) in left_rows.iter().zip(&mut sums) {
                sums[right_index] +=
                    f32x8::load_array_ref(simd, &left_row.as_chunks().0[position]) * y;
            }
        }
    }
    let mut dots = [[0.0; 4]; N];
    for ((dots, [a, b, c, d]), left_row) in dots.iter_mut().zip(sums).zip(left_rows) {
        let [a, b, c, d] = [a.split(), b.split(), c.split(), d.split()];
        let [a, b, c, d] = [a.0 + a.1, b.0 + b.1, c.0 + c.1, d.0 + d.1];
        let first = a.unzip_low(b) + a.unzip_high(b);
        let second = c.unzip_low(d) + c.unzip_high(d);
        *dots = (first.unzip_low(second) + first.unzip_high(second)).to_array();
        for position in 8 * vector_count..width {
            for (dot, right_row) in dots.iter_mut().zip(right_rows) {
                *dot += left_row[position] * right_row[position];
            }
        }
    }
    dots
}

/// The matrix of the dot products of the rows of `left` with those of `right`, on all threads.
fn multiply_in_parallel(
    build: &Build<'_>,
    left: &[f32],
    right: &[f32],
    width: usize,
) -> Result<Vec<f32>> {
    let stride = right.len() / width;
    let mut products = vec![0.0; left.len() / width * stride];
    build.for_each_chunk(
        "finding axes",
        &mut products,
        CACHED_ROW_COUNT * stride,
        |start, chunk| {
            let rows = &left[start / stride * width..][..chunk.len() / stride * width];
            multiply_rows(rows, right, width, chunk, stride);
            Ok(())
        },
    )?;
    Ok(products)
}

/// Subspace iteration on concatenated `points`. The axes must be orthonormal, but need not be the best.
fn find_principal_axes(
    build: &Build<'_>,
    points: &[f32],
    dimension: usize,
    axis_count: usize,
) -> Result<Vec<Vec<f64>>> {
    let point_count = points.len() / dimension;
    let mut transposed = vec![0.0; points.len()];
    for (point_index, point) in points.chunks(dimension).enumerate() {
        for (coordinate, &x) in point.iter().enumerate() {
            transposed[coordinate * point_count + point_index] = x;
        }
    }
    // Forming the covariance matrix is faster than two products in each iteration, unless it is large.
    let multiplied_count = ITERATION_COUNT * axis_count;
    let covariance = (dimension * (point_count + multiplied_count)
        < 2 * multiplied_count * point_count)
        .then(|| multiply_in_parallel(build, &transposed, &transposed, point_count))
        .transpose()?;

    let rng = &mut build.rng();
    let mut create_random_axis = |_| (0..dimension).map(|_| rng.random_range(-1.0..1.0)).collect();
    let mut axes: Vec<Vec<f64>> = (0..axis_count).map(&mut create_random_axis).collect();
    for _ in 0..ITERATION_COUNT {
        let flat_axes: Vec<f32> = axes.iter().flatten().map(|&x| x as f32).collect();
        let products = match &covariance {
            Some(covariance) => multiply_in_parallel(build, &flat_axes, covariance, dimension)?,
            None => {
                let components = multiply_in_parallel(build, &flat_axes, points, dimension)?;
                multiply_in_parallel(build, &components, &transposed, point_count)?
            }
        };
        // Multiplying by the covariance plus the identity keeps an axis from vanishing where the
        // points have no variance.
        for (x, product) in axes.iter_mut().flatten().zip(products) {
            *x += f64::from(product);
        }
        axes = orthonormalize(axes);
    }
    // Gram–Schmidt is accurate only on axes that are nearly orthogonal already.
    Ok(orthonormalize(axes))
}

/// Modified Gram–Schmidt. An axis that depends on the earlier ones is dropped.
fn orthonormalize(axes: Vec<Vec<f64>>) -> Vec<Vec<f64>> {
    let mut basis: Vec<Vec<f64>> = Vec::with_capacity(axes.len());
    vectorized!(simd => for mut axis in axes {
        let initial_squared_length = dot(simd, &axis, &axis);
        for other in &basis {
            let component = dot(simd, &axis, other);
            for (x, other) in axis.iter_mut().zip(other) {
                *x -= component * other;
            }
        }
        let squared_length = dot(simd, &axis, &axis);
        if squared_length > 1e-24 * initial_squared_length {
            basis.push(axis.iter().map(|x| x / squared_length.sqrt()).collect());
        }
    });
    basis
}
