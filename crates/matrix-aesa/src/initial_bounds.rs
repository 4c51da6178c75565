//! The table that gives every item its initial bound.

use metric_core::algorithm::{Bound, Build, Flow, Id, Query, Result, Search, TopK};
use metric_core::engines::table::{Layout, Table};

use crate::AesaBuilder;
use crate::live_set::LiveSet;
use crate::matrix::Matrix;

const MAX_PIVOT_COUNT: usize = 32;
/// The numbers of fixed pivots that the build compares.
const PIVOT_COUNTS: [usize; 6] = [0, 4, 8, 16, 24, MAX_PIVOT_COUNT];

/// Builds the first table that the metric supports, of:
///
/// 1. a simplex or axes, whose bounds are the tightest;
/// 2. the metric's coordinates, which take no distance computations;
/// 3. farthest-first pivots, as in PiAESA, if they save distance computations.
pub(crate) fn build_table(
    build: &Build<'_>,
    matrix: &Matrix,
    settings: &AesaBuilder,
) -> Result<Option<Table>> {
    let profile = build.profile();
    if profile.hilbert && !settings.real_pivots {
        return Table::build(build, Layout::new(settings.pivots));
    }
    if let Some(coordinates) = profile.coordinates
        && settings.pivots.is_none()
        && !settings.real_pivots
    {
        let column_count = coordinates.dimension.min(128);
        return Table::build(build, Layout::new(Some(column_count)).pivotless());
    }
    let mut pivots =
        select_farthest_first(build, matrix, settings.pivots.unwrap_or(MAX_PIVOT_COUNT));
    if settings.pivots.is_none() {
        pivots.truncate(select_pivot_count(build, matrix, &pivots)?);
    }
    let tolerance = Matrix::widen_tolerance(profile.tolerance);
    Table::from_pivots(build, pivots, tolerance, |pivot, id| matrix.row(pivot).get_distance(id))
}

/// Evaluates the few items with the least bounds in the table, and appends each with its distance to
/// `initial_pivots`. Returns the other items that are not pruned.
pub(crate) fn create_live_set(
    table: &Table,
    search: &mut Search<'_, '_>,
    initial_pivots: &mut Vec<(Id, f64)>,
) -> Flow<LiveSet> {
    // The initial pivots shrink the radius, so that most items never enter the live set. Only the first
    // is certain to be the pivot that AESA would select.
    let pivot_count = match search.query() {
        Query { k, .. } if k >= search.ids().len() => 0,
        Query { minimizes_distance_count: true, .. } => 1,
        Query { k, .. } => k,
    };
    let mut scanner = table.create_scanner(search)?;
    let blocks = 0..table.blocks().len();
    let mut best_rows = TopK::new(pivot_count);
    if pivot_count > 0 {
        for block in blocks.clone() {
            let limit = best_rows.threshold().map_or(scanner.limit(), |(bound, _)| bound);
            scanner.for_each_row(block..block + 1, limit, |_, bound, id| {
                best_rows.push((bound, id));
            });
        }
    }
    let best_rows = best_rows.sort();
    for &(bound, id) in best_rows {
        let bound = scanner.convert_to_distance(bound);
        initial_pivots.push((id, evaluate_pivot(scanner.search(), id, bound)?));
    }
    scanner.update_limits();

    let last_pivot_row = best_rows.last().copied();
    let mut live_set = LiveSet::new();
    scanner.for_each_row(blocks, scanner.limit(), |scanner, bound, id| {
        if Some((bound, id)) > last_pivot_row && scanner.query().passes_filter(id) {
            live_set.push(id, scanner.convert_to_distance(bound));
        }
    });
    Ok(live_set)
}

/// Computes the complete distance to an item with a lower `bound`, and collects the item if it is a hit.
pub(crate) fn evaluate_pivot(search: &mut Search<'_, '_>, id: Id, bound: f64) -> Flow<f64> {
    Ok(search.distance_with_cutoff(id, bound, f64::INFINITY)?.unwrap_or(f64::INFINITY))
}

/// Up to `count` distinct items, each the farthest from all those before it.
fn select_farthest_first(build: &Build<'_>, matrix: &Matrix, count: usize) -> Vec<Id> {
    let Some(start) = build.sample(&mut build.rng(), 1).pop() else { return Vec::new() };
    let mut candidates: Vec<_> =
        build.ids().map(|id| (Bound::new(matrix.row(start).get_distance(id)), id)).collect();
    let mut pivots = Vec::new();
    while pivots.len() < count
        && let Some(&(_, pivot)) = candidates.iter().max()
    {
        pivots.push(pivot);
        candidates.retain_mut(|(min_distance, id)| {
            *min_distance = Bound::new(matrix.row(pivot).get_distance(*id)).min(*min_distance);
            *id != pivot
        });
    }
    pivots
}

/// The number of leading `pivots` that minimizes the distance count, with a sample of the items as
/// queries. Uniform data gains from many pivots; clustered data does best with none.
fn select_pivot_count(build: &Build<'_>, matrix: &Matrix, pivots: &[Id]) -> Result<usize> {
    let queries = build.sample(&mut build.rng(), (build.len() / 64).min(64));
    let distance_counts = build.map("trying pivots", PIVOT_COUNTS.len(), |index| {
        let pivots = &pivots[..PIVOT_COUNTS[index].min(pivots.len())];
        let mut distance_count = 0;
        for &query in &queries {
            build.check_cancelled()?;
            distance_count += simulate_search(build, matrix, query, pivots);
        }
        Ok(distance_count)
    })?;
    let best = distance_counts.into_iter().zip(PIVOT_COUNTS).min();
    Ok(best.map_or(0, |(_, pivot_count)| pivot_count))
}

/// The distance count of a search for the nearest neighbor of the item `query`, with the distances read
/// from the matrix. After `MAX_STEPS`, each live item counts as one more distance.
fn simulate_search(build: &Build<'_>, matrix: &Matrix, query: Id, pivots: &[Id]) -> usize {
    const MAX_STEPS: usize = 64;
    let mut live_items: Vec<(Bound, Id)> =
        build.ids().filter(|&id| id != query).map(|id| (Bound::new(0.0), id)).collect();
    let mut fixed_pivots = pivots.iter().copied().filter(|&pivot| pivot != query);
    let mut radius = f64::INFINITY;
    for step in 0..MAX_STEPS {
        let find_min_item = || live_items.iter().min().map(|&(_, id)| id);
        let Some(pivot) = fixed_pivots.next().or_else(find_min_item) else { return step };
        let row = matrix.row(pivot);
        let distance = row.get_distance(query);
        radius = radius.min(distance);
        live_items.retain_mut(|(bound, id)| {
            *bound = Bound::new((distance - row.get_distance(*id)).abs()).max(*bound);
            bound.get() < radius && *id != pivot
        });
    }
    MAX_STEPS + live_items.len()
}
