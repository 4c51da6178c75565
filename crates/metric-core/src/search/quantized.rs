//! The batched scan under Euclidean coordinates: exact squared distances between 16-bit codes bound
//! the true distances, and the metric evaluates the few items that those bounds do not prune.
//!
//! Quantization clamps a point to a box and rounds it. Clamping never increases a distance, and
//! rounding changes each coordinate of a difference by at most 1. So if the codes of two points are
//! at a distance `c`, the points are at least `(c - √dimension) / scale` apart, however poorly the
//! box fits them.

use std::ops::Range;

use fearless_simd::{i16x32, i32x16, prelude::*};

use super::scan::{MAX_TILE_SIZE, split_off_front};
use super::selection::select_by_bound;
use super::{QueryBatch, Search};
use crate::metric::{Id, Norm, Profile};
use crate::scratch::ScratchVec;
use crate::simd::vectorized;

/// The number of items in one vector of codes.
const LANE_COUNT: usize = 16;
/// The number of queries that share each load of those codes.
const PANEL_SIZE: usize = 4;
/// The size of a tile's codes, which should fit the L2 cache.
const TILE_BYTES: usize = 256 << 10;
/// The number of items that the box is fitted to.
const SAMPLE_SIZE: usize = 15;
/// The half-width of the box, relative to the median extent of the sampled items.
const BOX_MARGIN: f64 = 6.0;
/// Beyond this dimension, the codes would be too coarse to prune.
const MAX_DIMENSION: usize = 8192;

/// Whether the metric has Euclidean coordinates that are known to be finite and correct.
pub(super) fn supports(profile: &Profile) -> bool {
    let is_euclidean = profile.coordinates.is_some_and(|coordinates| {
        coordinates.norm == Norm::L2 && coordinates.dimension <= MAX_DIMENSION
    });
    is_euclidean && profile.is_built_in()
}

/// The queries of a batch as codes, with the scalar quantizer that made them.
pub(super) struct QuantizedQueries {
    center: ScratchVec<f64>,
    scale: f64,
    /// The maximum magnitude of a code, at which any squared distance still fits a `u32`.
    max_code: f64,
    /// The number of 32-bit words, of two codes each, in a point.
    word_count: usize,
    /// For each query, its words and then its squared norm.
    rows: ScratchVec<i32>,
}

impl QuantizedQueries {
    pub(super) fn new(batch: &QueryBatch<'_, '_>) -> Self {
        let dimension = batch[0].profile().coordinates.map_or(0, |shape| shape.dimension);
        let (center, extent) = fit_box(&batch[0], dimension);
        let max_code = (u32::MAX as usize / dimension).isqrt().min(i16::MAX as usize) / 2;
        let mut queries = Self {
            center,
            scale: max_code as f64 / extent,
            max_code: max_code as f64,
            word_count: dimension.div_ceil(2),
            rows: ScratchVec::unallocated(),
        };
        let row_size = queries.word_count + 1;
        let mut rows = ScratchVec::from_elem(0, batch.len() * row_size);
        let mut point = ScratchVec::from_elem(0.0, dimension);
        for (search, row) in batch.iter().zip(rows.chunks_exact_mut(row_size)) {
            search.query().coordinates(&mut point);
            queries.encode(&point, row);
        }
        queries.rows = rows;
        queries
    }

    /// Writes the words of a point, and then their squared norm.
    fn encode(&self, point: &[f64], row: &mut [i32]) {
        /// Adding this rounds a number to an integer, in the low bits of the sum.
        const ROUNDING_OFFSET: f64 = (3_u64 << 51) as f64;
        let Self { scale, max_code, .. } = *self;
        let (squared_norm, words) = row.split_last_mut().expect("a row ends with its norm");
        let codes = &mut bytemuck::cast_slice_mut::<i32, i16>(words)[..point.len()];
        *squared_norm = vectorized!(_ => {
            for ((code, value), center) in codes.iter_mut().zip(point).zip(self.center.iter()) {
                let scaled = (value - center) * scale;
                let scaled = if scaled < max_code { scaled } else { max_code };
                let scaled = if scaled > -max_code { scaled } else { -max_code };
                *code = (scaled + ROUNDING_OFFSET).to_bits() as i16;
            }
            codes.iter().fold(0_i32, |sum, &code| sum.wrapping_add(i32::from(code).pow(2)))
        });
    }

    /// Evaluates every item of `ids` that may be a hit, for each search.
    pub(super) fn scan(&self, batch: &mut QueryBatch<'_, '_>, mut ids: Range<Id>) {
        let row_size = self.word_count + 1;
        let tile_size = (TILE_BYTES / size_of::<i32>() / row_size).clamp(128, MAX_TILE_SIZE);
        let tile_size = tile_size.min(ids.len()).next_multiple_of(LANE_COUNT);
        let mut tile = ScratchVec::from_elem([0; LANE_COUNT], tile_size / LANE_COUNT * row_size);
        let mut keys = ScratchVec::from_elem(0_u32, PANEL_SIZE * tile_size);
        let mut positions = ScratchVec::new();
        let to_key_limit = self.create_limit_converter(batch[0].profile());
        while !ids.is_empty() {
            let tile_ids = split_off_front(&mut ids, tile_size);
            positions.clear();
            positions.extend((0..batch.len()).filter(|&index| batch[index].needs_range(&tile_ids)));
            let Some(&first_position) = positions.first() else { continue };
            if batch[first_position].state.poll_cancellation() {
                return;
            }
            let tile = &mut tile[..tile_ids.len().div_ceil(LANE_COUNT) * row_size];
            self.encode_tile(&batch[0], tile_ids.clone(), tile);
            for panel in positions.chunks(PANEL_SIZE) {
                let get_row =
                    |index| &self.rows[panel[index % panel.len()] * row_size..][..row_size];
                let query_rows = std::array::from_fn(get_row);
                vectorized!(simd => compute_squared_distances(simd, query_rows, tile, &mut keys));
                for (&position, keys) in panel.iter().zip(keys.chunks_exact(tile_size)) {
                    let keys = &keys[..tile_ids.len()];
                    let _ =
                        select_by_bound(&mut batch[position], tile_ids.start, keys, to_key_limit);
                }
            }
        }
    }

    /// Writes the rows of some items, transposed so that each item of a group has its own lane.
    fn encode_tile(&self, search: &Search<'_, '_>, ids: Range<Id>, tile: &mut [[i32; LANE_COUNT]]) {
        let mut point = ScratchVec::from_elem(0.0, self.center.len());
        let mut row = ScratchVec::from_elem(0, self.word_count + 1);
        for (position, id) in ids.enumerate() {
            search.computer.item_coordinates(id, &mut point);
            self.encode(&point, &mut row);
            let group = &mut tile[position / LANE_COUNT * row.len()..];
            for (lanes, &word) in group.iter_mut().zip(row.iter()) {
                lanes[position % LANE_COUNT] = word;
            }
        }
    }

    /// A function from a pruning radius to the maximum squared distance between the codes of a hit.
    fn create_limit_converter(&self, profile: &Profile) -> impl Fn(f64) -> u32 + Copy + use<> {
        let coordinates = profile.coordinates.expect("the metric has coordinates");
        let scale = self.scale;
        // The tolerance covers the rounding of the coordinates of both points.
        let stretch = 1.0 / (1.0 - profile.tolerance.relative).powi(2);
        let slack = 1.001 * (coordinates.dimension as f64).sqrt()
            + 2.0 * profile.tolerance.absolute * scale;
        move |radius| ((coordinates.span(radius) * scale + slack) * stretch).powi(2).ceil() as u32
    }
}

/// The center and the half-width of a box around most items. Medians keep outliers from widening it.
fn fit_box(search: &Search<'_, '_>, dimension: usize) -> (ScratchVec<f64>, f64) {
    let mut points = ScratchVec::from_elem(0.0, SAMPLE_SIZE * dimension);
    for (index, point) in points.chunks_exact_mut(dimension).enumerate() {
        let id = (2 * index as u64 + 1) * u64::from(search.ids().end) / (2 * SAMPLE_SIZE as u64);
        search.computer.item_coordinates(id as Id, point);
    }
    let find_median = |axis| {
        let mut values: [f64; SAMPLE_SIZE] =
            std::array::from_fn(|index| points[index * dimension + axis]);
        *values.select_nth_unstable_by(SAMPLE_SIZE / 2, f64::total_cmp).1
    };
    let center: ScratchVec<f64> = (0..dimension).map(find_median).collect();
    let compute_extent = |point: &[f64]| {
        let offsets = point.iter().zip(center.iter()).map(|(value, center)| (value - center).abs());
        offsets.fold(0.0, f64::max)
    };
    let mut extents: ScratchVec<f64> = points.chunks_exact(dimension).map(compute_extent).collect();
    extents.retain(|&extent| extent > 0.0);
    extents.sort_unstable_by(f64::total_cmp);
    let median_extent = extents.get(extents.len() / 2).copied().unwrap_or(1.0);
    (center, BOX_MARGIN * median_extent.max(1e-290))
}

/// Writes the squared distances from each query to the items of `tile`, in equal parts of `keys`.
#[inline(always)]
fn compute_squared_distances<S: Simd>(
    simd: S,
    query_rows: [&[i32]; PANEL_SIZE],
    tile: &[[i32; LANE_COUNT]],
    keys: &mut [u32],
) {
    let word_count = query_rows[0].len() - 1;
    let keys_per_query = keys.len() / PANEL_SIZE;
    let query_words = query_rows.map(|row| &row[..word_count]);
    for (group_index, group) in tile.chunks_exact(word_count + 1).enumerate() {
        let mut products = [i32x16::splat(simd, 0); PANEL_SIZE];
        for (word_index, item_words) in group[..word_count].iter().enumerate() {
            let item_codes: i16x32<S> = i32x16::load_array_ref(simd, item_words).bitcast();
            for (product, words) in products.iter_mut().zip(query_words) {
                let query_codes: i16x32<S> = i32x16::splat(simd, words[word_index]).bitcast();
                *product += item_codes.pairwise_dot_product(query_codes);
            }
        }
        // The terms may wrap, but the result fits a `u32`.
        let item_norms = i32x16::load_array_ref(simd, &group[word_count]);
        for (index, (product, row)) in products.into_iter().zip(query_rows).enumerate() {
            let squared_distances = item_norms + row[word_count] - (product + product);
            let start = index * keys_per_query + group_index * LANE_COUNT;
            squared_distances.cast_unsigned().store_slice(&mut keys[start..start + LANE_COUNT]);
        }
    }
}
