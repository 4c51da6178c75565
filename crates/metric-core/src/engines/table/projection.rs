//! The map from an item, or a query, to its row.

use super::format::{Format, HEAD_SIZE};
use super::quantizer::ScalarQuantizer;
use super::simplex::Simplex;
use super::tiles::{self, STAGE_SIZE};
use crate::algorithm::{Build, Flow, Id, Profile, Result, ScratchVec, Search};
use crate::engines::codes::{CLIP_RADIUS, Pca, quantile, quantize};
use crate::metric::Norm;
use crate::simd::vectorized;

/// The wide code of 0.
pub(super) const WIDE_ORIGIN: u16 = 1 << 14;
/// The narrow code of 0 in the head.
pub(super) const NARROW_ORIGIN: u16 = 1 << 7;

/// Makes a row from an item's *values*: its distances to the pivots, or else its coordinates.
///
/// # Laws
///
/// Two rows lie at most `scale` times their items' true distance apart, plus the error of each.
#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) enum Projection {
    Pivots(Vec<Id>, ScalarQuantizer),
    Simplex(Vec<Id>, Simplex),
    Coordinates(ScalarQuantizer),
    /// With a factor, the components are scaled by it to narrow codes, for [`tiles`].
    Pca(Pca, Option<f32>),
}

impl Projection {
    /// The principal components as narrow codes, at a scale that suits each of the `samples`.
    pub(super) fn fit_narrow(pca: Pca, samples: &[&[Vec<f64>]]) -> Self {
        const MAX_POINT_COUNT: usize = 512;
        let max_head_code = f64::from(NARROW_ORIGIN - 1);
        let column_count = pca.column_count();
        let mut factor = 1.0_f64;
        for sample in samples.iter().filter(|sample| !sample.is_empty()) {
            let sample = &sample[..sample.len().min(MAX_POINT_COUNT)];
            let mut projections = vec![0.0; sample.len() * column_count];
            pca.project(&sample.concat(), &mut projections);
            let points: Vec<&[f32]> = projections.chunks(column_count).collect();
            // The last column may be the residual, which is not centered.
            let compute_extent = |point: &&[f32]| {
                let head = &point[..(column_count - 1).min(HEAD_SIZE)];
                head.iter().fold(0.0, |extent, x| f64::from(x.abs()).max(extent))
            };
            let extent = quantile(&mut points.iter().map(compute_extent).collect::<Vec<_>>(), 0.9);
            factor = factor.min(max_head_code / extent).min(tiles::fit_scale(&points));
        }
        Self::Pca(pca, Some(factor as f32))
    }

    pub(super) fn pivots(&self) -> &[Id] {
        match self {
            Self::Pivots(pivots, _) | Self::Simplex(pivots, _) => pivots,
            Self::Coordinates(_) | Self::Pca(..) => &[],
        }
    }

    pub(super) fn format(&self) -> Format {
        let (is_narrow, column_count) = match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => return quantizer.format(),
            Self::Simplex(pivots, _) => (false, pivots.len()),
            Self::Pca(pca, None) => (false, pca.column_count()),
            Self::Pca(pca, Some(_)) => (true, pca.column_count().next_multiple_of(STAGE_SIZE)),
        };
        Format { norm: Norm::L2, is_narrow, column_count }
    }

    /// The number of codes in a unit of distance.
    #[inline]
    pub(super) fn scale(&self) -> f64 {
        match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => quantizer.scale,
            Self::Simplex(_, simplex) => simplex.scale,
            Self::Pca(pca, factor) => pca.scale() * factor.map_or(1.0, f64::from),
        }
    }

    /// The distance from the center beyond which points are clipped, or infinity if they are not.
    pub(super) fn clip_radius(&self) -> f64 {
        if let Self::Pca(pca, _) = self { CLIP_RADIUS / pca.scale() } else { f64::INFINITY }
    }

    /// The error of an inlier's row, in units of a code.
    pub(super) fn typical_error(&self) -> f64 {
        let rounding_error = 0.33 * (self.format().column_count as f64).sqrt();
        match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => quantizer.error(),
            Self::Simplex(_, simplex) => simplex.error(CLIP_RADIUS) + rounding_error,
            Self::Pca(pca, factor) => pca.error() * factor.map_or(1.0, f64::from) + rounding_error,
        }
    }

    /// The maximum bound between the rows of two items within `distance`, whose errors sum to `absolute_error`.
    #[inline]
    pub(super) fn compute_limit(
        &self,
        distance: f64,
        absolute_error: f64,
        profile: &Profile,
    ) -> u32 {
        let coordinates = profile.coordinates.filter(|_| self.pivots().is_empty());
        let span = coordinates.map_or(distance, |coordinates| coordinates.span(distance));
        let length = span * self.scale() + absolute_error;
        let is_squared = matches!(self, Self::Simplex(..) | Self::Pca(..));
        if is_squared { length * length } else { length }.min(i32::MAX.into()) as u32
    }

    /// Keeps the first `column_count` columns.
    pub(super) fn truncate(&mut self, column_count: usize) {
        match self {
            Self::Pivots(pivots, quantizer) => {
                pivots.truncate(column_count);
                quantizer.truncate(column_count);
            }
            Self::Simplex(pivots, simplex) => {
                pivots.truncate(column_count);
                simplex.truncate(column_count);
            }
            Self::Coordinates(quantizer) => quantizer.truncate(column_count),
            Self::Pca(pca, _) => pca.truncate(column_count),
        }
    }

    /// Writes the row and the error of each of some items, whose `values` are concatenated.
    pub(super) fn encode(&self, values: &[f64], codes: &mut [u16], errors: &mut [f64]) {
        let item_count = errors.len();
        let item_values = values.chunks(values.len() / item_count);
        let outputs = codes.chunks_mut(codes.len() / item_count).zip(errors);
        match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => {
                for (values, (row, error)) in item_values.zip(outputs) {
                    *error = quantizer.encode(values, row);
                }
            }
            Self::Simplex(pivots, simplex) => {
                let mut point = ScratchVec::from_elem(0.0, pivots.len());
                for (distances, (row, error)) in item_values.zip(outputs) {
                    *error = simplex.project(distances, &mut point)
                        + quantize(&point, 1.0, WIDE_ORIGIN, row);
                }
            }
            Self::Pca(pca, factor) => {
                let mut points = ScratchVec::from_elem(0.0, item_count * pca.column_count());
                pca.project(values, &mut points);
                let projection_error = pca.error() * factor.map_or(1.0, f64::from);
                for (point, (row, error)) in points.chunks(pca.column_count()).zip(outputs) {
                    *error = projection_error
                        + match *factor {
                            Some(factor) => encode_narrow(point, factor, row),
                            None => quantize(point, 1.0, WIDE_ORIGIN, row),
                        };
                }
            }
        }
    }

    /// Computes the query's values.
    #[inline]
    pub(super) fn read_query(&self, search: &mut Search<'_, '_>) -> Flow<ScratchVec<f64>> {
        let mut values = ScratchVec::from_elem(0.0, self.count_values(search.profile()));
        if !self.pivots().is_empty() {
            search.distances(self.pivots(), |_| 0.0, &mut values)?;
            return Ok(values);
        }
        search.query().coordinates(&mut values);
        // Reading the coordinates is one pass over the query, and each axis is another.
        search.stats().projections +=
            if let Self::Pca(pca, _) = self { pca.column_count() as u64 } else { 1 };
        Ok(values)
    }

    /// The row and the error of every item.
    pub(super) fn encode_all(&self, build: &Build<'_>) -> Result<(Vec<u16>, Vec<f64>)> {
        const CHUNK_SIZE: usize = 128;
        let row_length = self.format().row_length();
        let value_count = self.count_values(build.profile());
        let mut codes = vec![0; build.len() * row_length];
        let mut errors = vec![0.0; build.len()];
        let mut chunks: Vec<_> =
            codes.chunks_mut(CHUNK_SIZE * row_length).zip(errors.chunks_mut(CHUNK_SIZE)).collect();
        let task_size = chunks.len().div_ceil(1024);
        build.for_each_chunk("filling the table", &mut chunks, task_size, |start, chunks| {
            let mut values = ScratchVec::new();
            for (chunk_index, (codes, errors)) in (start..).zip(chunks) {
                let first_id = (chunk_index * CHUNK_SIZE) as Id;
                let ids = first_id..first_id + errors.len() as Id;
                values.resize(errors.len() * value_count, 0.0);
                for (column, &pivot) in self.pivots().iter().enumerate() {
                    for (values, distance) in
                        values.chunks_mut(value_count).zip(build.distances(pivot, ids.clone())?)
                    {
                        values[column] = distance;
                    }
                }
                if self.pivots().is_empty() {
                    ids.zip(values.chunks_mut(value_count))
                        .for_each(|(id, point)| build.coordinates(id, point));
                }
                self.encode(&values, codes, errors);
            }
            Ok(())
        })?;
        Ok((codes, errors))
    }

    fn count_values(&self, profile: &Profile) -> usize {
        match (self.pivots().len(), profile.coordinates) {
            (0, Some(coordinates)) => coordinates.dimension,
            (pivot_count, _) => pivot_count,
        }
    }

    pub(super) fn is_valid(&self, profile: &Profile) -> bool {
        let value_count = self.count_values(profile);
        match self {
            Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => {
                quantizer.is_valid(value_count)
            }
            Self::Simplex(pivots, simplex) => simplex.is_valid(pivots.len()),
            Self::Pca(pca, _) => pca.is_valid(value_count),
        }
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(self.pivots())
            + match self {
                Self::Pivots(_, quantizer) | Self::Coordinates(quantizer) => quantizer.heap_size(),
                Self::Simplex(_, simplex) => simplex.heap_size(),
                Self::Pca(pca, _) => pca.heap_size(),
            }
    }
}

/// Writes the head and the tile codes of a projected point. Returns the greater of their rounding errors.
fn encode_narrow(point: &[f32], factor: f32, row: &mut [u16]) -> f64 {
    let (head_codes, tile_codes) = row.split_at_mut(HEAD_SIZE);
    let mut padded: ScratchVec<f32> = point.iter().copied().collect();
    padded.resize(tile_codes.len(), 0.0);
    vectorized!(_ => {
        let head_error = quantize(&padded, factor, NARROW_ORIGIN, head_codes);
        head_error.max(tiles::encode(&mut padded, factor, tile_codes))
    })
}
