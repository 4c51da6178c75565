//! The graph on the items.

use metric_core::algorithm::rand::seq::SliceRandom;
use metric_core::algorithm::{
    Bound, Build, Error, HugePageBuffer, Id, Profile, Result, check_available_memory, cost,
    is_permutation,
};
use metric_core::engines::codes::quantile;
use metric_core::{Norm, Request};

use crate::beam::Key;
use crate::build::{BuiltLayers, build_layers};
use crate::build_scorer::BuildScorer;
use crate::duplicates::Duplicates;
use crate::layers::{Edges, Layers};
use crate::sketch::{Sketch, Sketcher};

/// About how many nodes the shortest walk scores.
const MIN_WALK_LENGTH: usize = 128;
/// About the peak memory of a build, for each node.
const BUILD_BYTES_PER_NODE: usize = 768;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct ProximityGraph {
    pub(crate) layers: Layers,
    /// The item of each node.
    pub(crate) ids: Vec<Id>,
    /// For each node, the mean score of its edges.
    pub(crate) local_scales: Vec<f32>,
    pub(crate) duplicates: Duplicates,
    /// A quantized code for each node. If there are any, a walk scores by them and computes no distances.
    pub(crate) sketches: Option<(Sketcher, HugePageBuffer<Sketch>)>,
}

impl ProximityGraph {
    /// The item of a node, and its duplicates.
    #[inline]
    pub(crate) fn get_items(&self, node: Id) -> impl Iterator<Item = Id> {
        let id = self.ids[node as usize];
        [id].into_iter().chain(self.duplicates.get(id))
    }

    /// The local outlier factor of a query: how far its `best` nodes are, relative to their own neighbors.
    pub(crate) fn compute_outlier_factor(&self, best: &[Key]) -> f64 {
        const MAX_NODE_COUNT: usize = 16;
        let best = &best[..best.len().min(MAX_NODE_COUNT)];
        let score_sum: f64 = best.iter().map(|key| key.score()).sum();
        let scale_sum: f64 =
            best.iter().map(|key| f64::from(self.local_scales[key.node() as usize])).sum();
        score_sum / scale_sum.max(f64::MIN_POSITIVE)
    }

    pub(crate) fn has_sketches(&self) -> bool {
        self.sketches.is_some()
    }

    /// The cost of scoring one node.
    pub(crate) fn step_cost(&self, profile: &Profile) -> f64 {
        if self.has_sketches() {
            cost::NODE
        } else {
            cost::NODE + cost::scattered_distance(profile)
        }
    }

    /// The graph, or [`Error::NoStructure`] for so few distinct items that no walk would beat a scan.
    pub(crate) fn build(build: &Build<'_>) -> Result<Self> {
        let min_walk_cost = MIN_WALK_LENGTH as f64 * cost::scattered_distance(build.profile());
        if cost::scan(build.len(), build.profile()) < min_walk_cost {
            return Err(Error::NoStructure);
        }
        let duplicates = Duplicates::find(build)?;
        let mut ids = duplicates.list_originals(build.len());
        if ids.len() < 2 * MIN_WALK_LENGTH {
            return Err(Error::NoStructure);
        }
        check_available_memory(ids.len() * BUILD_BYTES_PER_NODE)?;
        let sketcher = fit_sketcher(build, &ids)?;
        ids.shuffle(&mut build.rng());
        let (scorer, sketches) = match sketcher {
            Some(sketcher) => {
                let (sketches, rows) = sketcher.encode_all(build, &ids)?;
                (BuildScorer::Bytes(rows), Some((sketcher, sketches)))
            }
            None => (BuildScorer::Metric(build, &ids), None),
        };
        let BuiltLayers { layers, order, local_scales } = build_layers(build, &scorer, ids.len())?;
        drop(scorer);
        let mut graph = Self { layers, ids, local_scales, duplicates, sketches };
        graph.renumber(order);
        Ok(graph)
    }

    /// Renumbers the nodes by `order`, so that a walk touches fewer pages of memory. The nodes of
    /// the samples keep their numbers, since a sample must stay a prefix.
    fn renumber(&mut self, mut order: Vec<Id>) {
        fn permute<T: Copy>(values: &[T], order: &[Id]) -> impl ExactSizeIterator<Item = T> {
            order.iter().map(|&old_node| values[old_node as usize])
        }
        let sampled_count = self.sampled_count();
        order.retain(|&node| node >= sampled_count);
        order.splice(..0, 0..sampled_count);
        let mut new_nodes = vec![0; order.len()];
        for (&old_node, new_node) in order.iter().zip(0..) {
            new_nodes[old_node as usize] = new_node;
        }
        self.ids = permute(&self.ids, &order).collect();
        self.local_scales = permute(&self.local_scales, &order).collect();
        if let Some((_, sketches)) = &mut self.sketches {
            *sketches = HugePageBuffer::from_elements(permute(sketches, &order));
        }
        if let Some(base) = self.layers.0.last_mut() {
            let renumber_edges = |edges: Edges| {
                edges.nodes().iter().map(|&old_node| new_nodes[old_node as usize]).collect()
            };
            *base = HugePageBuffer::from_elements(permute(base, &order).map(renumber_edges));
        }
    }

    /// The number of nodes in the samples.
    pub(crate) fn sampled_count(&self) -> Id {
        self.layers.0.iter().rev().nth(1).map_or(1, |layer| layer.len()) as Id
    }

    pub(crate) fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        let node_count = self.ids.len();
        let has_valid_sketches = self.sketches.as_ref().is_none_or(|(sketcher, sketches)| {
            sketcher.is_valid(profile) && sketches.len() == node_count
        });
        self.layers.is_valid()
            && node_count >= 2 * MIN_WALK_LENGTH
            && self.layers.base().len() == node_count
            && self.local_scales.len() == node_count
            && (self.sampled_count() as usize) < node_count
            && has_valid_sketches
            && is_permutation(self.ids.iter().copied().chain(self.duplicates.ids()), item_count)
    }

    pub(crate) fn heap_size(&self) -> usize {
        let edge_bytes: usize = self.layers.0.iter().map(|layer| size_of_val(&**layer)).sum();
        let sketch_bytes = self
            .sketches
            .as_ref()
            .map_or(0, |(sketcher, sketches)| sketcher.heap_size() + size_of_val(&**sketches));
        edge_bytes
            + sketch_bytes
            + size_of_val(&*self.ids)
            + size_of_val(&*self.local_scales)
            + size_of_val(&*self.duplicates.0)
    }

    pub(crate) fn description(&self) -> String {
        let edge_count: usize = self.layers.base().iter().map(|edges| edges.nodes().len()).sum();
        let mut description = format!("{} edges to a node", edge_count / self.ids.len());
        if let Some((sketcher, _)) = &self.sketches {
            description += &format!(", and codes on {} axes", sketcher.axis_count());
        }
        description
    }
}

/// A sketcher, if the metric has many Euclidean coordinates and sketches can distinguish near items.
fn fit_sketcher(build: &Build<'_>, ids: &[Id]) -> Result<Option<Sketcher>> {
    /// Quantization may move a point by at most this fraction of the distance to its near neighbors.
    const MAX_MEDIAN_ERROR: f64 = 0.3;
    /// The same for the 1% of the points that it moves most, relative to a distant near neighbor.
    const MAX_TAIL_ERROR: f64 = 0.6;
    let coordinates = build.profile().coordinates.filter(|coordinates| {
        coordinates.norm == Norm::L2 && (9..=8192).contains(&coordinates.dimension)
    });
    let Some(coordinates) = coordinates else { return Ok(None) };
    let sketcher = Sketcher::fit(build, coordinates.dimension)?;
    let sample: Vec<Id> = ids.iter().copied().step_by(ids.len() / 32).collect();
    // The nearest of an eighth of the items is about as far as the eighth nearest of them all.
    let others: Vec<Id> = ids.iter().copied().step_by(8).collect();
    let mut radii = build.map("sampling queries", sample.len(), |index| {
        let answer = build.search(sample[index], &Request::nearest(2), |search| {
            search.evaluate_candidates(&others, |_| 0.0)
        })?;
        let other = answer.neighbors.iter().find(|hit| hit.id != sample[index] as usize);
        Ok(Bound::new(other.map_or(0.0, |hit| coordinates.span(hit.distance))))
    })?;
    radii.sort_unstable();
    let checked_ids: Vec<Id> = ids.iter().copied().step_by(ids.len().div_ceil(1024)).collect();
    let mut errors = sketcher.compute_errors(build, &checked_ids);
    let is_precise = quantile(&mut errors, 0.5) <= MAX_MEDIAN_ERROR * radii[radii.len() / 4].get();
    // Heavy-tailed coordinates are clamped, which hides a few items from the queries near them.
    let has_few_clamped =
        quantile(&mut errors, 0.99) <= MAX_TAIL_ERROR * radii[radii.len() * 3 / 4].get();
    Ok((is_precise && has_few_clamped).then_some(sketcher))
}
