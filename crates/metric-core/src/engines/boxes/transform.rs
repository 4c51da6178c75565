//! The map from a metric's coordinates to the tree's `f32` ones, and the error that it makes.

use crate::algorithm::{Build, Error, Id, Result, Tolerance, check_available_memory};
use crate::error::ItemError;

/// The maximum magnitude of a stored coordinate. Squares have room both above and far below it.
const MAX_MAGNITUDE: f64 = 4e9;
/// For a query beyond this, `f32` cannot tell the items apart.
const MAX_QUERY_MAGNITUDE: f64 = 1e6 * MAX_MAGNITUDE;
/// A coordinate over this many times the typical extent is clamped, or the others would underflow.
const MAX_OUTLIER_RATIO: f64 = 1e17;
/// Below this a difference may be lost, since its square underflows.
const RESOLUTION: f64 = 1e-18;
/// The minimum dimension at which bytes stay bytes.
pub(super) const MIN_BYTE_DIMENSION: usize = 24;
const EPSILON: f64 = f32::EPSILON as f64;

/// Moves most of the points to the origin, where `f32` is finest, and puts the widest axes
/// first, so that a partial distance prunes as much as it can.
#[derive(Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct CoordinateTransform {
    /// For each axis of the tree, the metric's axis and the origin on it.
    axes: Vec<(usize, f64)>,
    /// Whether the points are long rows of bytes. They then stay bytes, or reading them would
    /// take four times as long as the scan.
    pub(super) is_bytes: bool,
    /// Whether some points were too far out to keep. Lengths in the tree are then only lower bounds.
    pub(super) is_clamped: bool,
    /// Those of a query at the origin.
    error_bounds: ErrorBounds,
}

impl CoordinateTransform {
    /// The transform for the items, and their transformed points, row by row.
    pub(super) fn fit(build: &Build<'_>, dimension: usize) -> Result<(Self, Vec<f32>)> {
        const CHUNK_SIZE: usize = 1 << 14;
        let (mut axes, typical_extent) = describe_axes(build, dimension);
        let extents = build.map("reading points", build.len().div_ceil(CHUNK_SIZE), |chunk| {
            let (mut point, mut extent) = (vec![0.0; dimension], 0.0);
            let mut is_bytes = dimension >= MIN_BYTE_DIMENSION;
            for id in chunk * CHUNK_SIZE..build.len().min((chunk + 1) * CHUNK_SIZE) {
                build.coordinates(id as Id, &mut point);
                for &(position, origin) in &axes {
                    let (value, expected) =
                        (point[position], "from -1e300 to 1e300 as a coordinate");
                    if !(-1e300..=1e300).contains(&value) {
                        let cause = ItemError::Number { position, value, expected };
                        return Err(Error::Item { id, cause });
                    }
                    extent = (value - origin).abs().max(extent);
                    is_bytes = is_bytes && value == f64::from(value as u8);
                }
            }
            Ok((extent, is_bytes))
        })?;
        let is_bytes = extents.iter().all(|&(_, is_bytes)| is_bytes);
        let extent = extents.iter().map(|&(extent, _)| extent).fold(0.0, f64::max);
        let is_clamped = typical_extent > 0.0 && extent > MAX_OUTLIER_RATIO * typical_extent;
        let extent = if is_clamped { MAX_OUTLIER_RATIO * typical_extent } else { extent };
        let scale = if is_bytes {
            axes.iter_mut().for_each(|(_, origin)| *origin = 0.0);
            1.0
        } else {
            MAX_MAGNITUDE / if extent == 0.0 { MAX_MAGNITUDE } else { extent.max(1e-290) }
        };
        let Tolerance { relative, absolute } = build.profile().tolerance;
        let absolute_error = RESOLUTION * dimension as f64 + 2.0 * absolute * scale;
        let error_factor = (1.0 + compute_rounding_error(dimension)) / (1.0 - relative).powi(2);
        let error_bounds = ErrorBounds { scale, absolute_error, error_factor };

        // The rows are copied once more, into the leaves.
        check_available_memory(
            build.len() * (dimension + 1) * size_of::<f32>() * if is_bytes { 1 } else { 2 },
        )?;
        let (transform, mut rows) =
            (Self { axes, is_bytes, is_clamped, error_bounds }, vec![0.0; build.len() * dimension]);
        build.for_each_chunk(
            "copying points",
            &mut rows,
            CHUNK_SIZE * dimension,
            |start, rows| {
                let mut point = vec![0.0; dimension];
                for (id, row) in (start / dimension..).zip(rows.chunks_exact_mut(dimension)) {
                    build.coordinates(id as Id, &mut point);
                    transform.apply(&point, row);
                }
                Ok(())
            },
        )?;
        Ok((transform, rows))
    }

    #[inline(always)]
    pub(super) fn dimension(&self) -> usize {
        self.axes.len()
    }

    /// Writes a transformed point. Returns its error bounds as a query, unless it is too far for any.
    #[inline(always)]
    pub(super) fn apply(&self, point: &[f64], transformed: &mut [f32]) -> Option<ErrorBounds> {
        let axes = &self.axes[..transformed.len()];
        let mut magnitude = 0.0;
        for (transformed, &(axis, origin)) in transformed.iter_mut().zip(axes) {
            let x = (point[axis] - origin) * self.error_bounds.scale;
            let x = if self.is_clamped { x.clamp(-MAX_MAGNITUDE, MAX_MAGNITUDE) } else { x };
            *transformed = x as f32;
            magnitude += x.abs();
        }
        (magnitude <= MAX_QUERY_MAGNITUDE).then(|| self.compute_error_bounds(magnitude))
    }

    /// The error bounds for a query whose transformed coordinates have this L1 norm.
    #[inline(always)]
    pub(super) fn compute_error_bounds(&self, magnitude: f64) -> ErrorBounds {
        // Rounding moves a point by a fraction of its norm, and an item's norm is at most the
        // query's plus their distance. The first goes in the absolute error, the second in the error factor.
        let absolute_error = self.error_bounds.absolute_error + 1.01 * EPSILON * magnitude;
        ErrorBounds { absolute_error, ..self.error_bounds }
    }

    pub(super) fn is_valid(&self, dimension: usize) -> bool {
        self.axes.len() == dimension && self.axes.iter().all(|&(axis, _)| axis < dimension)
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(&*self.axes)
    }
}

/// More than the relative error of a distance that is summed in `f32`.
#[inline(always)]
pub(super) fn compute_rounding_error(dimension: usize) -> f64 {
    (2 * dimension + 8) as f64 * EPSILON
}

/// Each axis with its median on a sample, by falling spread, and the distance from those within which most points lie.
fn describe_axes(build: &Build<'_>, dimension: usize) -> (Vec<(usize, f64)>, f64) {
    let sample = build.sample(&mut build.rng(), 255);
    let mut points = vec![0.0; sample.len() * dimension];
    for (&id, point) in sample.iter().zip(points.chunks_exact_mut(dimension)) {
        build.coordinates(id, point);
    }
    let describe_axis = |axis| {
        let mut values: Vec<f64> = points.iter().skip(axis).step_by(dimension).copied().collect();
        let median = *values.select_nth_unstable_by(sample.len() / 2, f64::total_cmp).1;
        values.iter_mut().for_each(|value| *value = (*value - median).abs());
        let typical_extent =
            *values.select_nth_unstable_by(sample.len() * 9 / 10, f64::total_cmp).1;
        (axis, median, values.iter().sum::<f64>(), typical_extent)
    };
    let mut axes: Vec<_> = (0..dimension).map(describe_axis).collect();
    axes.sort_by(|a, b| b.2.total_cmp(&a.2));
    let typical_extent = axes.iter().map(|axis| axis.3).fold(0.0, f64::max);
    (axes.into_iter().map(|(axis, median, ..)| (axis, median)).collect(), typical_extent)
}

/// How far a length in the tree may be from the length that the metric implies, for one query.
#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct ErrorBounds {
    scale: f64,
    absolute_error: f64,
    error_factor: f64,
}

impl ErrorBounds {
    /// The maximum length in the tree of a span of the metric's coordinates.
    #[inline(always)]
    pub(super) fn convert_to_length(self, span: f64) -> f64 {
        (span * self.scale + self.absolute_error) * self.error_factor
    }

    /// The minimum true distance of an item at this length in the tree.
    pub(super) fn convert_to_bound(self, length: f64) -> f64 {
        (length / self.error_factor - self.absolute_error) / self.scale
    }

    /// If the coordinates are tight, the metric ranks before an item at length `x` none that is
    /// beyond `a * x + b`. Returns `(a, b)`: the error bounds twice, since both items may err.
    #[inline(always)]
    pub(super) fn compute_rank_margin(self) -> (f32, f32) {
        let squared_factor = self.error_factor * self.error_factor;
        (squared_factor as f32, (2.0 * self.absolute_error * squared_factor) as f32)
    }
}
