//! Leader clustering: each unassigned item, in a given order, takes the unassigned ones within the radius.

use super::erased::ErasedIndex;
use super::pairs::find_sparse_pairs;
use super::scheduler::MAX_ROUND_SIZE;
use super::{HitOutput, ItemJob, Pair, Request};
use crate::error::{Error, Result};

pub(super) fn find_clusters(
    index: &dyn ErasedIndex,
    request: &Request<'_, f64>,
    order: &mut dyn Iterator<Item = usize>,
) -> Result<Vec<Vec<usize>>> {
    let ids = index.list_ids();
    let mut is_assigned = vec![false; ids.last().map_or(0, |last| last + 1)];
    let (min_leader_count, _) = order.size_hint();
    let pairs = if 2 * min_leader_count >= ids.len() {
        find_sparse_pairs(index, &ids, request)?
    } else {
        None
    };
    let adjacency = pairs.map(|lists| create_adjacency_lists(&lists, is_assigned.len()));
    let mut scheduler = index.create_scheduler(HitOutput::Unsorted);
    let mut clusters = Vec::new();
    let mut round_ids: Vec<usize> = Vec::new();
    loop {
        round_ids.retain(|&id| !is_assigned[id]);
        while round_ids.len() < MAX_ROUND_SIZE
            && let Some(id) = order.next()
        {
            if !index.contains(id) {
                return Err(Error::parameter("order", id, "the id of an item"));
            }
            if !is_assigned[id] {
                round_ids.push(id);
            }
        }
        if round_ids.is_empty() {
            return Ok(clusters);
        }
        if let Some(adjacency) = &adjacency {
            for leader in round_ids.drain(..) {
                clusters.extend(assign_cluster(leader, &adjacency[leader], &mut is_assigned));
            }
            continue;
        }
        // The items of a round are searched in parallel, so the search is wasted for one that an
        // earlier leader of the same round then takes.
        let unassigned_request = request.filter(|id| !is_assigned[id]);
        let (answers, error) =
            index.run_round(&mut scheduler, ItemJob::Batch, &round_ids, &unassigned_request);
        drop(unassigned_request);
        error.map_or(Ok(()), Err)?;
        for (row_index, &leader) in round_ids[..answers.len()].iter().enumerate() {
            let neighbors = &answers.ids[answers.range(row_index)];
            clusters.extend(assign_cluster(leader, neighbors, &mut is_assigned));
        }
    }
}

/// The cluster of `leader` and its unassigned `neighbors`, unless it is assigned itself.
fn assign_cluster(
    leader: usize,
    neighbors: &[usize],
    is_assigned: &mut [bool],
) -> Option<Vec<usize>> {
    if is_assigned[leader] {
        return None;
    }
    let mut cluster = Vec::new();
    for &id in [&leader].into_iter().chain(neighbors) {
        if !std::mem::replace(&mut is_assigned[id], true) {
            cluster.push(id);
        }
    }
    cluster[1..].sort_unstable();
    Some(cluster)
}

fn create_adjacency_lists(pair_lists: &[Vec<Pair<f64>>], id_count: usize) -> Vec<Vec<usize>> {
    let mut adjacency = vec![Vec::new(); id_count];
    for pair in pair_lists.iter().flatten() {
        adjacency[pair.a].push(pair.b);
        adjacency[pair.b].push(pair.a);
    }
    adjacency
}
