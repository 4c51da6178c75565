//! One wide walk, from which the outcome of every narrower rule can be read.
//!
//! All rules expand nodes in the same order, and differ only in where they stop.

use metric_core::algorithm::{Flow, Id, Search, VisitedSet};

use super::{CONTRAST_COUNT, DEPTHS, MAX_TUNED_DEPTH, RuleGrid};
use crate::beam::{Key, StoppingRule};
use crate::graph::ProximityGraph;
use crate::search::QueryWalk;

/// A query to tune on.
#[derive(Clone, Copy)]
pub(super) struct Example {
    pub(super) id: Id,
    /// Its own node, if it is an item. The walk then skips that node.
    pub(super) node: Option<Id>,
}

/// One of the true nearest nodes.
pub(super) struct Target {
    pub(super) distance: f64,
    pub(super) score: f64,
    /// How many nodes had been scored before it.
    pub(super) step: u32,
}

pub(super) struct Trace {
    /// How many nodes the rule of each depth and each contrast scores.
    pub(super) stops: [[u32; CONTRAST_COUNT]; DEPTHS.len()],
    /// How many the complete walk scores.
    pub(super) step_count: u32,
    /// How many had been scored when an edge led to the example's own node.
    pub(super) own_step: u32,
    /// The best nodes, ascending.
    pub(super) best: Vec<Key>,
    /// Nearest first.
    targets: Vec<Target>,
}

impl Trace {
    pub(super) fn record(
        graph: &ProximityGraph,
        example: Example,
        width: usize,
        rules: &RuleGrid,
        search: &mut Search<'_, '_>,
    ) -> Flow<Self> {
        // Under an inner product, an item need not be its own best match.
        let must_find_own_node = example.node.is_some() && !search.profile().is_signed();
        let mut own_step = if must_find_own_node { u32::MAX } else { 0 };
        let mut walk = graph.start_walk(search);
        if let Some(own_node) = example.node {
            walk.exclude_node(own_node);
        }
        walk.descend()?;
        walk.beam.set_rule(StoppingRule::from_width(width));
        let mut stops = [[u32::MAX; CONTRAST_COUNT]; DEPTHS.len()];
        let mut stopped_counts = [0; DEPTHS.len()];
        while let Some(next) = walk.beam.peek() {
            let step = walk.visited.ids().len() as u32;
            let mut score_sum = 0.0;
            let mut summed_count = 0;
            for (depth_index, depth) in DEPTHS.into_iter().enumerate() {
                let best = walk.beam.get_best(depth);
                score_sum += best[summed_count..].iter().map(|key| key.score()).sum::<f64>();
                summed_count = best.len();
                let stopped_count = &mut stopped_counts[depth_index];
                while rules[depth_index]
                    .get(*stopped_count)
                    .is_some_and(|rule| next > rule.compute_limit(best, score_sum))
                {
                    stops[depth_index][*stopped_count] = step;
                    *stopped_count += 1;
                }
            }
            walk.step()?;
            if let Some(own_node) = example.node
                && graph.layers.edges(next.node()).any(|edges| edges.nodes().contains(&own_node))
            {
                own_step = own_step.min(step);
                // In a graph built without the example, this edge would lead to some other node near it.
                let own_neighbors = graph.layers.base()[own_node as usize].nodes();
                if let Some(index) = (next.node() as usize).checked_rem(own_neighbors.len()) {
                    walk.visit(&own_neighbors[index..=index])?;
                }
            }
        }
        let step_count = walk.visited.ids().len() as u32;
        // A rule that would have continued is evaluated by what has been found.
        stops.as_flattened_mut().iter_mut().for_each(|stop| *stop = step_count.min(*stop));

        // If the walk ended in a local minimum, the item's own edges still lead to its true neighbors.
        if let Some(own_node) = example.node {
            walk.visit(graph.layers.base()[own_node as usize].nodes())?;
            walk.run(usize::MAX)?;
        }
        let best = walk.beam.get_best(MAX_TUNED_DEPTH).to_vec();
        let targets = collect_targets(graph, &mut walk, width.min(3 * MAX_TUNED_DEPTH))?;
        Ok(Self { stops, step_count, own_step, best, targets })
    }

    /// The `depth`-th best score.
    pub(super) fn get_score(&self, depth: usize) -> f64 {
        self.best[depth.min(self.best.len()) - 1].score()
    }

    /// The fraction of the `k` nearest that are found. A node that ties with the k-th counts as one of them.
    pub(super) fn compute_recall(&self, k: usize, is_found: impl Fn(&Target) -> bool) -> f64 {
        let radius = self.targets.get(k - 1).map_or(f64::INFINITY, |target| target.distance);
        let nearest = self.targets.iter().take_while(|target| target.distance <= radius);
        nearest.filter(|target| is_found(target)).count().min(k) as f64 / k as f64
    }
}

/// The `count` best nodes of a finished walk, by their true distances.
fn collect_targets(
    graph: &ProximityGraph,
    walk: &mut QueryWalk<'_, '_, '_>,
    count: usize,
) -> Flow<Vec<Target>> {
    let mut best = walk.beam.get_best(count).to_vec();
    best.sort_unstable_by_key(|key| key.node());
    let mut distances: Vec<f64> = best.iter().map(|key| key.score()).collect();
    if graph.has_sketches() {
        let ids: Vec<Id> = best.iter().map(|key| graph.ids[key.node() as usize]).collect();
        walk.scorer.search.distances(&ids, |_| 0.0, &mut distances)?;
    }
    let mut best_nodes = VisitedSet::new(graph.ids.len());
    best_nodes.extend(best.iter().map(|key| key.node()));
    let mut targets = Vec::with_capacity(best.len());
    for (&node, step) in
        walk.visited.ids().iter().zip(0..).filter(|(node, _)| best_nodes.contains(**node))
    {
        let index = best.partition_point(|key| key.node() < node);
        targets.push(Target { distance: distances[index], score: best[index].score(), step });
    }
    targets.sort_by(|a, b| a.distance.total_cmp(&b.distance));
    Ok(targets)
}
