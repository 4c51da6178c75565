//! The default search. It walks on its own copy of the points, and calls the metric only on hits.

use metric_core::algorithm::{Bound, Flow, Id, Search, cost};

use crate::frontier::{Candidate, Frontier};
use crate::graph::Graph;
use crate::transform::{Point, add_rounding_margin, squared_distance};

pub(crate) fn search(graph: &Graph, search: &mut Search<'_, '_>) -> Flow {
    let mut query = [0.0; 2];
    search.query().coordinates(&mut query);
    let query = graph.transform.apply(query);
    // Squared distances that overflow cannot guide a walk, so no request disables this fallback.
    if !add_rounding_margin(4.0 * squared_distance(query, [0.0; 2])).is_finite() {
        return search.scan(&[]);
    }
    let start = walk_greedily(graph, query, search);
    expand_best_first(graph, query, start, search)
}

/// Moves to the nearest neighbor until none is nearer. Rounding may stop it before the nearest site.
fn walk_greedily(graph: &Graph, query: Point, search: &mut Search<'_, '_>) -> Candidate {
    let to_candidate =
        |site| Candidate { distance: Bound::new(squared_distance(query, graph.point(site))), site };
    let mut current = to_candidate(graph.find_start_site(query));
    loop {
        let neighbors = graph.neighbors(current.site);
        search.stats().projections += neighbors.len() as u64;
        match neighbors.iter().map(|&site| to_candidate(site)).min_by_key(|next| next.distance) {
            Some(next) if next.distance < current.distance => current = next,
            _ => return current,
        }
    }
}

/// The sites in any disc around the query are connected, so it suffices to stay in one that holds
/// both the hits and the nearest site so far.
fn expand_best_first(
    graph: &Graph,
    query: Point,
    start: Candidate,
    search: &mut Search<'_, '_>,
) -> Flow {
    // It is created on first use, since a search for one neighbor seldom leaves `start`.
    let mut frontier = None;
    let mut next = Some(start);
    let mut min_distance = start.distance;
    while let Some(Candidate { distance, site }) = next {
        let bound = graph.transform.to_lower_bound(distance.get());
        evaluate_duplicates(graph.item_ids(site), bound, search)?;
        search.charge(2.0 * cost::TREE_NODE)?;
        min_distance = min_distance.min(distance);
        let squared_radius = graph.transform.to_squared_radius(search.pruning_radius());
        let squared_radius = squared_radius.max(add_rounding_margin(min_distance.get()));

        search.stats().projections += graph.neighbors(site).len() as u64;
        for &neighbor in graph.neighbors(site) {
            let distance = squared_distance(query, graph.point(neighbor));
            if distance <= squared_radius && neighbor != start.site {
                let frontier = frontier.get_or_insert_with(|| Frontier::new(search.ids().len()));
                if frontier.visit(neighbor) {
                    frontier.push(neighbor, distance);
                }
            }
        }
        next = frontier.as_mut().and_then(Frontier::pop_nearest);
        next = next.filter(|candidate| candidate.distance.get() <= squared_radius);
    }
    Ok(())
}

/// Evaluates the items of one site, in ascending order of id, until the rest would lose the tie.
pub(crate) fn evaluate_duplicates(ids: &[Id], bound: f64, search: &mut Search<'_, '_>) -> Flow {
    for &id in ids {
        if search.can_prune(bound, id) {
            break;
        }
        search.measure_bounded(id, bound)?;
    }
    Ok(())
}
