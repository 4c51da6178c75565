//! The textbook walk: from a fixed start, guided only by the metric.

use metric_core::algorithm::{Flow, Search};

use crate::frontier::{Candidate, Frontier};
use crate::graph::Graph;
use crate::walk::evaluate_duplicates;

/// Always expands the nearest site of the frontier. Until it reaches the nearest of all, that is the
/// greedy walk.
pub(crate) fn search(graph: &Graph, search: &mut Search<'_, '_>) -> Flow {
    let tolerance = search.tolerance();
    let margin = graph.transform.absolute_error();
    let mut frontier = Frontier::new(search.ids().len());
    let mut neighbors: &[u32] = &[0];
    let mut min_distance = f64::INFINITY;
    loop {
        for &site in neighbors {
            if frontier.visit(site) {
                let distance = search.distance(graph.item_ids(site)[0])?;
                min_distance = min_distance.min(distance);
                frontier.push(site, distance);
            }
        }
        let Some(Candidate { distance, site }) = frontier.pop_nearest() else { return Ok(()) };
        let bound = tolerance.low(distance.get()) - margin;
        // The sites in any disc around the query are connected, so none beyond this one is needed.
        if bound > search.pruning_radius().max(tolerance.high(min_distance)) + margin {
            return Ok(());
        }
        evaluate_duplicates(&graph.item_ids(site)[1..], bound, search)?;
        neighbors = graph.neighbors(site);
    }
}
