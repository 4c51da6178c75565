//! Sampled queries, and the rows that each choice of columns would leave them.

use fearless_simd::{f64x8, i32x16, prelude::*, u32x16};

use super::format::HEAD_SIZE;
use super::projection::Projection;
use crate::algorithm::{Build, Id, Result, Rng, Tolerance};
use crate::engines::codes::quantile;
use crate::metric::Norm;
use crate::simd::vectorized;

/// The number of sampled rows that are bounded at once.
const SAMPLE_LANES: usize = 16;

/// A projection with all the columns that it can have, and the rows of the tuning sample.
pub(super) struct CandidateProjection {
    pub(super) projection: Projection,
    /// The rows, concatenated.
    codes: Vec<u16>,
}

impl CandidateProjection {
    pub(super) fn new(projection: Projection, values: &[Vec<f64>]) -> Self {
        const CHUNK_SIZE: usize = 64;
        let row_length = projection.format().row_length();
        let mut codes = vec![0; values.len() * row_length];
        for (values, codes) in
            values.chunks(CHUNK_SIZE).zip(codes.chunks_mut(CHUNK_SIZE * row_length))
        {
            projection.encode(&values.concat(), codes, &mut [0.0; CHUNK_SIZE][..values.len()]);
        }
        Self { projection, codes }
    }
}

/// A sample of the items, of which the first few serve as queries.
pub(super) struct TuningSample {
    pub(super) ids: Vec<Id>,
    /// Each query's distance to about its tenth neighbor.
    pub(super) radii: Vec<f64>,
    /// Whether the queries are for the nearest few, and not for a fixed radius.
    pub(super) is_nearest: bool,
}

impl TuningSample {
    pub(super) fn new(build: &Build<'_>, rng: &mut Rng, size: usize) -> Result<Self> {
        let ids = build.sample(rng, size.max(8));
        let query_count = (build.len() / 16).clamp(4, 64).min(ids.len());
        // The nearest of a tenth of the items is about as far as the tenth nearest of them all.
        let mut other_ids = build.sample(rng, (build.len() / 10).max(32));
        other_ids.sort_unstable();
        let radii = build.map("sampling queries", query_count, |query_index| {
            let mut radius = f64::INFINITY;
            build.distances_with_cutoff(
                ids[query_index],
                &other_ids,
                radius,
                |position, distance| {
                    if other_ids[position] != ids[query_index] {
                        radius = radius.min(distance);
                    }
                    radius
                },
            )?;
            Ok(if radius.is_finite() { radius } else { 0.0 })
        })?;
        Ok(Self { ids, radii, is_nearest: true })
    }

    pub(super) fn typical_radius(&self) -> f64 {
        quantile(&mut self.radii.clone(), 0.5)
    }

    /// A bit for each pair of a query and a sampled item: whether a pivot with these `distances` prunes it.
    pub(super) fn find_pruned_pairs(&self, distances: &[f64], tolerance: Tolerance) -> Vec<u64> {
        let mut bits = Vec::new();
        for (&query, &radius) in distances.iter().zip(&self.radii) {
            let max_gap = tolerance.high(radius + query) + tolerance.high(query) - 2.0 * query;
            let (chunks, remainder) = distances.as_chunks::<64>();
            vectorized!(simd => for chunk in chunks {
                let mut word = 0;
                for lanes in chunk.as_chunks().0 {
                    let gaps = (f64x8::load_array_ref(simd, lanes) - query).abs();
                    word = word << 8 | gaps.simd_gt(max_gap).to_bitmask();
                }
                bits.push(word);
            });
            if !remainder.is_empty() {
                let is_pruned = |&item: &f64| u64::from((query - item).abs() > max_gap);
                bits.push(remainder.iter().fold(0, |word, item| word << 1 | is_pruned(item)));
            }
        }
        bits
    }

    /// The mean number of all the items that survive 0, 1, 2… of a candidate's columns.
    pub(super) fn estimate_survivors(
        &self,
        build: &Build<'_>,
        candidate: &CandidateProjection,
    ) -> Vec<f64> {
        let CandidateProjection { projection, codes } = candidate;
        let format = projection.format();
        let rows = codes.chunks(format.row_length());
        if !format.has_tiles() {
            return self.count_pairs(build, projection, &rows.collect::<Vec<_>>());
        }
        let (heads, tile_rows): (Vec<_>, Vec<_>) = rows.map(|row| row.split_at(HEAD_SIZE)).unzip();
        let mut counts = self.count_pairs(build, projection, &tile_rows);
        counts[..=HEAD_SIZE].copy_from_slice(&self.count_pairs(build, projection, &heads));
        counts
    }

    fn count_pairs(&self, build: &Build<'_>, projection: &Projection, rows: &[&[u16]]) -> Vec<f64> {
        let norm = projection.format().norm;
        let column_count = rows[0].len();
        let group_count = rows.len().div_ceil(SAMPLE_LANES);
        // The rows in groups, each with a row in each lane.
        let mut groups = vec![[0; SAMPLE_LANES]; group_count * column_count];
        for (index, row) in rows.iter().enumerate() {
            for (lanes, &code) in groups[index / SAMPLE_LANES * column_count..].iter_mut().zip(*row)
            {
                lanes[index % SAMPLE_LANES] = code.into();
            }
        }
        // The number of pairs that survive each number of columns.
        let mut pair_counts = vec![0_u32; column_count + 1];
        for (query_index, (query, &radius)) in rows.iter().zip(&self.radii).enumerate() {
            // Among duplicates, the first few ids are the hits, and the others are pruned as ties.
            let has_duplicates = self.is_nearest && radius == 0.0;
            // Ties go to the lesser id, so about half of the items at an integer radius are pruned.
            let radius = radius - f64::from(build.profile().integer && query_index % 2 == 1);
            let limit = projection.compute_limit(
                radius.max(0.0),
                2.0 * projection.typical_error(),
                build.profile(),
            );
            let mut masks = vec![0; group_count];
            for (index, row) in rows.iter().enumerate() {
                let is_excluded = index == query_index || has_duplicates && row == query;
                masks[index / SAMPLE_LANES] |= u64::from(!is_excluded) << (index % SAMPLE_LANES);
            }
            vectorized!(simd => for (group, &mask) in groups.chunks(column_count).zip(&masks) {
                count_survivors(simd, group, mask, query, norm, limit, &mut pair_counts);
            });
        }
        let weight = build.len() as f64 / (self.radii.len() * (rows.len() - 1)).max(1) as f64;
        pair_counts.into_iter().map(|pair_count| weight * f64::from(pair_count)).collect()
    }
}

/// Adds to `counts[c]` the number of a group's rows in `mask` that survive `c` columns.
#[inline(always)]
fn count_survivors<S: Simd>(
    simd: S,
    group: &[[i32; SAMPLE_LANES]],
    mut mask: u64,
    query: &[u16],
    norm: Norm,
    limit: u32,
    counts: &mut [u32],
) {
    let mut bounds = u32x16::splat(simd, 0);
    counts[0] += mask.count_ones();
    for ((codes, &query_code), count) in group.iter().zip(query).zip(&mut counts[1..]) {
        let gaps = (i32x16::load_array_ref(simd, codes) - i32::from(query_code)).unsigned_abs();
        bounds = match norm {
            Norm::L1 => bounds + gaps,
            Norm::L2 => bounds + gaps * gaps,
            Norm::LInfinity => gaps,
        };
        mask &= bounds.simd_le(limit).to_bitmask();
        if mask == 0 {
            return;
        }
        *count += mask.count_ones();
    }
}
