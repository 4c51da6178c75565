//! The connected components of the graph that joins items within a radius.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::erased::ErasedIndex;
use super::pairs::find_sparse_pairs;
use super::scheduler::MAX_ROUND_SIZE;
use super::union_find::UnionFind;
use super::{Answers, HitOutput, ItemJob, Neighbor, Request};
use crate::error::Result;
use crate::space::Rng;

/// The number of hits from which [`complete_dense_neighborhood`] is worthwhile: its one extra query
/// can save a query for each hit.
const MIN_DENSE_HIT_COUNT: usize = 128;
const FIRST_ROUND_SIZE: usize = 64;

pub(super) fn find_components(
    index: &dyn ErasedIndex,
    request: &Request<'_, f64>,
) -> Result<Vec<Vec<usize>>> {
    let mut pending_ids = index.list_ids();
    let mut components = UnionFind::new(pending_ids.clone());
    if let Some(lists) = find_sparse_pairs(index, &pending_ids, request)? {
        lists.iter().flatten().for_each(|pair| components.union(pair.a, pair.b));
        return Ok(components.into_sets());
    }
    // In random order a dense region soon becomes one component, and most of its queries are skipped.
    pending_ids.shuffle(&mut Rng::seed_from_u64(0));
    let mut pending_ids = pending_ids.into_iter();

    let mut scheduler = index.create_scheduler(HitOutput::Unsorted);
    let mut round_ids = Vec::new();
    let mut round_size = FIRST_ROUND_SIZE;
    // An edge out of the largest component is found from its other end, so its members are deferred.
    let mut deferred_ids = Vec::new();
    loop {
        round_ids.retain(|&id| !components.is_complete(id));
        while round_ids.len() < round_size
            && let Some(id) = pending_ids.find(|&id| !components.is_complete(id))
        {
            match components.is_in_largest_set(id) {
                true => deferred_ids.push(id),
                false => round_ids.push(id),
            }
        }
        round_size = MAX_ROUND_SIZE.min(2 * round_size);
        if round_ids.is_empty() {
            // Another component may have become the largest since they were deferred.
            let needs_no_query =
                |&id: &usize| components.is_complete(id) || components.is_in_largest_set(id);
            if deferred_ids.iter().all(needs_no_query) {
                return Ok(components.into_sets());
            }
            pending_ids = std::mem::take(&mut deferred_ids).into_iter();
            continue;
        }

        let incomplete_request = request.filter(|id| !components.is_complete(id));
        let (answers, error) =
            index.run_round(&mut scheduler, ItemJob::Batch, &round_ids, &incomplete_request);
        drop(incomplete_request);
        error.map_or(Ok(()), Err)?;
        for (row_index, &id) in round_ids[..answers.len()].iter().enumerate() {
            if components.is_complete(id) {
                continue;
            }
            for hit in answers.neighbors(row_index) {
                components.union(id, hit.id);
            }
            components.mark_complete(id);
            if answers.range(row_index).len() >= MIN_DENSE_HIT_COUNT {
                let hits = answers.neighbors(row_index).collect();
                complete_dense_neighborhood(index, request.radius, id, hits, &mut components)?;
            }
        }
    }
}

/// Marks as complete the hits of `center_id` that the triangle inequality separates from every other
/// component.
fn complete_dense_neighborhood(
    index: &dyn ErasedIndex,
    radius: f64,
    center_id: usize,
    mut hits: Vec<Neighbor<f64>>,
    components: &mut UnionFind,
) -> Result<()> {
    if !index.has_triangle_inequality() {
        // Only duplicates are then known to have the same neighbors.
        hits.retain(|hit| index.get_profile().has_copies() && hit.distance == 0.0);
    }
    if hits.len() < MIN_DENSE_HIT_COUNT {
        return Ok(());
    }
    let tolerance = index.get_tolerance();
    // The maximum distance from the center to a neighbor of a hit. The factor covers rounding to `f32`.
    let compute_extent = |hit: &Neighbor<f64>| {
        let sum = tolerance.high(hit.distance) + tolerance.high(radius);
        let extent = tolerance.high(sum) * (1.0 + f64::from(f32::EPSILON));
        if index.get_profile().integer { extent.floor() } else { extent }
    };
    let root = components.find_root(center_id);
    let is_in_other_component =
        |id| !components.is_complete(id) && components.find_root(id) != root;
    let max_extent = hits.iter().map(compute_extent).fold(0.0, f64::max);
    let request = Request::nearest(1).radius(max_extent).filter(is_in_other_component);
    let mut answers = Answers::default();
    index
        .search_items(ItemJob::Batch, &[center_id], &request, &mut answers)
        .map_err(|error| error.in_batch(center_id))?;
    drop(request);

    let other_distance = answers.distances.first();
    for hit in &hits {
        if other_distance.is_none_or(|&distance| compute_extent(hit) < distance) {
            components.mark_complete(hit.id);
        }
    }
    Ok(())
}
