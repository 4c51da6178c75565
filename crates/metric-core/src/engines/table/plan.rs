//! The choice of columns, by the work that they would leave on sampled queries. No clock is read.

use super::format::{Format, HEAD_SIZE, STRIP_SIZE};
use super::pivots::PivotCandidates;
use super::projection::Projection;
use super::quantizer::{ScalarQuantizer, TrainingSample};
use super::tiles::{STAGE_SIZE, TILE_SIZE};
use super::tuning::{CandidateProjection, TuningSample};
use super::{BLOCK, Layout};
use crate::algorithm::{Build, Error, Id, Result, Tolerance, cost};
use crate::engines::codes::Pca;
use crate::metric::{Coordinates, Norm};

/// The maximum number of wide columns, unless the user asks for more.
const MAX_WIDE_COLUMN_COUNT: usize = 128;
/// The same for narrow ones.
const MAX_NARROW_COLUMN_COUNT: usize = 5 * STAGE_SIZE;
/// The maximum ratio of a table's estimated cost to the scan's. It is below 1 since estimates are rough.
const MAX_COST_RATIO: f64 = 0.8;
/// The same for a table that supports only radii below the typical one.
const MAX_SMALL_RADIUS_COST_RATIO: f64 = 0.25;
/// Items of more coordinates than this, and than there are items, are bounded by pivots. Their PCA
/// would cost thousands of scans.
const MAX_PCA_DIMENSION: usize = 2048;
/// The discount on a query that visits every block of a table that has tiles, since batches and joins
/// share those reads.
const TILED_DISCOUNT: f64 = 0.4;
const MAX_SAMPLE_SIZE: usize = 2048;

/// What a projection was chosen for.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Plan {
    pub(super) item_count: usize,
    /// The radius beyond which a scan is faster, if that is less than the typical query's.
    pub(super) max_radius: f64,
}

/// The best projection, or `None` if a scan would beat them all.
pub(super) fn select_projection(
    build: &Build<'_>,
    layout: Layout,
) -> Result<Option<(Projection, Plan)>> {
    let item_count = build.len();
    let profile = build.profile();
    if let Some(radius) =
        layout.radius.filter(|radius| radius.is_nan() || *radius < 0.0 && profile.triangle)
    {
        return Err(Error::parameter("radius", radius, "a value >= 0"));
    }
    let scan_cost = cost::scan(item_count, profile);
    // A sample of so few items would show nothing.
    if layout.column_count.is_none() && (scan_cost < cost::MIN_QUERY || item_count < 8) {
        return Ok(None);
    }
    let (mut sample, candidates) = create_candidates(build, layout)?;

    // A table that cannot answer the typical query may still be fast for near-duplicates.
    let max_halving_count = if profile.cost > 2.0 * cost::ROW { 4 } else { 0 };
    for halving_count in 0..=max_halving_count {
        let (cost_ratio, max_radius) = match halving_count {
            0 => (MAX_COST_RATIO, f64::INFINITY),
            _ => (MAX_SMALL_RADIUS_COST_RATIO, 1.5 * sample.typical_radius()),
        };
        let max_cost =
            if layout.column_count.is_some() { f64::INFINITY } else { cost_ratio * scan_cost };
        if let Some(projection) =
            select_cheapest_projection(build, layout, &sample, &candidates, max_cost)
        {
            return Ok(Some((projection, Plan { item_count, max_radius })));
        }
        sample.radii.iter_mut().for_each(|radius| *radius /= 2.0);
    }
    Ok(None)
}

/// Each kind of projection that the metric allows, and the sample that they are tried on.
fn create_candidates(
    build: &Build<'_>,
    layout: Layout,
) -> Result<(TuningSample, Vec<CandidateProjection>)> {
    let item_count = build.len();
    let profile = build.profile();
    let rng = &mut build.rng();
    let max_wide_count = layout.column_count.unwrap_or(MAX_WIDE_COLUMN_COUNT.min(item_count / 4));
    let coordinates = profile.coordinates.filter(|coordinates| {
        !layout.real_pivots && coordinates.dimension <= MAX_PCA_DIMENSION.max(item_count)
    });
    let pivot_count = match coordinates {
        _ if layout.pivotless || !profile.triangle => 0,
        Some(Coordinates { norm: Norm::L2, tight, .. }) if tight || profile.trusted => 0,
        _ => (2 * item_count.isqrt()).min(256).max(layout.column_count.unwrap_or(0)),
    };
    // Trying pivots may cost as many distances as 16 columns do.
    let sample_size = (item_count.saturating_mul(16) / pivot_count.max(1)).min(MAX_SAMPLE_SIZE);
    let mut sample = TuningSample::new(build, rng, sample_size)?;
    // Under an inner product, the radius as a chord depends on the query.
    if let Some(radius) = layout.radius.filter(|_| !profile.is_signed()) {
        sample.radii.fill(profile.to_embedding_distance(radius.max(0.0)).min(f64::MAX));
        sample.is_nearest = false;
    }

    let mut candidates = Vec::new();
    if let Some(coordinates) = coordinates {
        let query_count = sample.radii.len();
        let read = |(index, &id)| read_point(build, id, coordinates.dimension, index < query_count);
        let points: Vec<_> = sample.ids.iter().enumerate().map(read).collect();
        if coordinates.norm == Norm::L2 {
            let max_narrow_count =
                layout.column_count.unwrap_or(MAX_NARROW_COLUMN_COUNT.min(item_count / 4));
            let pca = Pca::fit(build, &points, max_narrow_count)?;
            let mut wide = Projection::Pca(pca.clone(), None);
            wide.truncate(max_wide_count);
            candidates.push(CandidateProjection::new(wide, &points));
            // Narrow codes are faster to read but less precise, so they win where neighbors are far
            // apart. In few dimensions they save little, and neighbors can be nearer than a sample shows.
            if pca.column_count() > 2 * STRIP_SIZE {
                // Under an inner product, queries are unlike the items.
                let queries = &points[..if profile.is_signed() { query_count } else { 0 }];
                let narrow = Projection::fit_narrow(pca, &[&points, queries]);
                candidates.push(CandidateProjection::new(narrow, &points));
            }
        } else {
            let quantizer =
                fit_coordinates(coordinates, &points, max_wide_count, sample.typical_radius());
            candidates.push(CandidateProjection::new(Projection::Coordinates(quantizer), &points));
        }
    }
    if pivot_count > 0 {
        let pivots = PivotCandidates::rank(build, rng, &sample, pivot_count)?;
        candidates.push(pivots.create_plain_projection(build, &sample, max_wide_count));
        if profile.hilbert && !layout.real_pivots {
            candidates.push(pivots.create_simplex_projection(build, max_wide_count)?);
        }
    }
    Ok((sample, candidates))
}

fn read_point(build: &Build<'_>, id: Id, dimension: usize, is_query: bool) -> Vec<f64> {
    let mut point = vec![0.0; dimension];
    if is_query {
        build.query_coordinates(id, &mut point);
    } else {
        build.coordinates(id, &mut point);
    }
    point
}

/// A quantizer of the `max_column_count` coordinates that vary most.
fn fit_coordinates(
    coordinates: Coordinates,
    points: &[Vec<f64>],
    max_column_count: usize,
    radius: f64,
) -> ScalarQuantizer {
    let compute_spread =
        |index: usize| points.array_windows().map(|[a, b]| (a[index] - b[index]).abs()).sum();
    let spreads: Vec<f64> = (0..coordinates.dimension).map(compute_spread).collect();
    let mut indexes: Vec<usize> = (0..coordinates.dimension).collect();
    indexes.sort_by(|&a, &b| spreads[b].total_cmp(&spreads[a]));
    indexes.truncate(max_column_count);
    let Coordinates { norm, grid, .. } = coordinates;
    let sample = TrainingSample { rows: points, norm, grid, tolerance: Tolerance::EXACT };
    ScalarQuantizer::fit(&sample, &indexes, radius)
}

/// The candidate and the number of its columns with the least estimated cost, if that is under `max_cost`.
fn select_cheapest_projection(
    build: &Build<'_>,
    layout: Layout,
    sample: &TuningSample,
    candidates: &[CandidateProjection],
    max_cost: f64,
) -> Option<Projection> {
    let mut min_cost = max_cost;
    let mut cheapest = None;
    for candidate in candidates {
        let survivor_counts = sample.estimate_survivors(build, candidate);
        let format = candidate.projection.format();
        for column_count in 1..=format.column_count {
            let is_allowed = column_count == format.column_count
                || layout.column_count.is_none() && fills_simd_lanes(column_count, format, build);
            if !is_allowed {
                continue;
            }
            let cost = estimate_query_cost(
                build,
                &candidate.projection,
                layout,
                &survivor_counts[..=column_count],
            );
            if cost < min_cost {
                min_cost = cost;
                cheapest = Some((candidate, column_count));
            }
        }
    }
    let (candidate, column_count) = cheapest?;
    let mut projection = candidate.projection.clone();
    projection.truncate(column_count);
    Some(projection)
}

/// Whether a number of columns wastes no lanes. Under an expensive metric, lanes are free.
fn fills_simd_lanes(column_count: usize, format: Format, build: &Build<'_>) -> bool {
    match column_count.checked_sub(HEAD_SIZE) {
        _ if format.has_tiles() => column_count.is_multiple_of(STAGE_SIZE),
        _ if cost::is_expensive(build.profile()) => column_count.is_multiple_of(4),
        Some(tail_size) => tail_size.is_multiple_of(format.line_column_count()),
        None => column_count.is_multiple_of(STRIP_SIZE),
    }
}

/// The [cost] of a query, given the number of rows that survive each number of the columns that it has.
fn estimate_query_cost(
    build: &Build<'_>,
    projection: &Projection,
    layout: Layout,
    survivor_counts: &[f64],
) -> f64 {
    let profile = build.profile();
    let format = projection.format();
    let column_count = survivor_counts.len() - 1;
    let head_size = column_count.min(HEAD_SIZE);
    let column_cost = match (projection, profile.coordinates) {
        (Projection::Pca(..), Some(coordinates)) => {
            cost::LINE_IN_ORDER + cost::PROJECTION * coordinates.dimension as f64
        }
        (Projection::Coordinates(_), _) => 1.0,
        // The distance to a pivot has no cutoff, as that to a candidate has.
        _ => cost::VISIT + 1.5 * profile.cost,
    };

    // Boxes bound the complete head, so where that leaves few rows, few blocks are visited. But the
    // splits narrow only a few columns, so the rows that survive the first of those are read anyway.
    let mut block_count = (build.len() / BLOCK) as f64;
    if !layout.sorted {
        let min_block_count = survivor_counts[head_size.min(4)] / BLOCK as f64;
        let visited_block_count = 32.0 + 2.0 * survivor_counts[head_size];
        block_count = block_count.min(visited_block_count.max(min_block_count));
    }
    let mut row_cost = 0.0;
    for start in (0..head_size).step_by(STRIP_SIZE) {
        let survivor_count = survivor_counts[start.max(STRIP_SIZE).min(column_count)];
        row_cost += block_count.min(4.0 + survivor_count) * cost::STRIP[format.code_bytes() - 1];
    }
    if format.has_tiles() {
        // About three survivors share a tile.
        let tile_count = block_count * (BLOCK / TILE_SIZE) as f64;
        for start in (0..column_count).step_by(STAGE_SIZE) {
            row_cost +=
                tile_count.min(survivor_counts[start.max(HEAD_SIZE)] / 3.0) * cost::TILE_STAGE;
        }
        row_cost *= 1.0 - TILED_DISCOUNT * block_count / (build.len() / BLOCK).max(1) as f64;
    } else {
        for start in (HEAD_SIZE..column_count).step_by(format.line_column_count()) {
            let line_cost =
                if start == HEAD_SIZE { cost::LINE_FIRST } else { cost::LINE_PREFETCHED };
            row_cost += survivor_counts[start] * line_cost;
        }
    }

    // The last column of a truncated PCA is the residual, which prunes little.
    let is_truncated =
        matches!(projection, Projection::Pca(..)) && column_count < format.column_count;
    let candidate_count = survivor_counts[column_count - usize::from(is_truncated)];
    cost::MIN_QUERY / 2.0
        + column_count as f64 * column_cost
        + row_cost
        + candidate_count * cost::scattered_distance(profile)
}
