//! The build, from the smallest layer to the largest.
//!
//! The nodes of one layer are the leaders for the next. Each node of the next joins the partitions of
//! its nearest few leaders, and looks for neighbors in the partition of the very nearest.

use fixedbitset::FixedBitSet;
use metric_core::algorithm::{Build, HugePageBuffer, Id, Result};
use metric_core::engines::codes::ByteRows;

use crate::beam::{Key, StoppingRule};
use crate::build_scorer::{BuildScorer, NodeToNodeScorer};
use crate::layers::{DEGREE, Edges, Layers, Walk};

/// A partition with more members is split into tasks of this size.
const MAX_TASK_SIZE: usize = 128;
/// The last edge is kept free, for reaching a node that no other leads to.
const PRUNED_DEGREE: usize = DEGREE - 1;

/// The parameters of the search for neighbors.
#[derive(Clone, Copy)]
struct BuildParameters {
    /// How many times larger a layer is than the one before.
    growth_factor: usize,
    /// The number of partitions that a node joins.
    partition_count: usize,
    /// Up to this many leaders, comparing a node with them all is faster than a walk among them.
    max_scanned_leaders: usize,
    /// The number of near nodes that a node's edges are chosen from.
    candidate_count: usize,
    /// Relaxes the pruning, like Vamana's α: while the degree allows, a candidate is kept if its score
    /// is under this many times its score from the nearest kept neighbor.
    alpha: f64,
}

impl BuildParameters {
    /// Products of bytes are so cheap that thousands can be spent on a node.
    const FOR_BYTES: Self = Self {
        growth_factor: 48,
        partition_count: 24,
        max_scanned_leaders: 8192,
        candidate_count: 36,
        alpha: 1.2,
    };

    fn for_metric(node_count: usize) -> Self {
        let partition_count = (node_count.ilog2() as usize).clamp(10, 18) - 6;
        Self {
            growth_factor: 16,
            partition_count,
            max_scanned_leaders: 32,
            candidate_count: 2 * partition_count + 6,
            alpha: 1.1,
        }
    }
}

pub(crate) struct BuiltLayers {
    pub(crate) layers: Layers,
    /// An order of the nodes that keeps near ones together.
    pub(crate) order: Vec<Id>,
    /// For each node, the mean score of its edges in the last layer.
    pub(crate) local_scales: Vec<f32>,
}

/// The nodes must be numbered at random, since each sample is a prefix of them.
pub(crate) fn build_layers(
    build: &Build<'_>,
    scorer: &BuildScorer<'_>,
    node_count: usize,
) -> Result<BuiltLayers> {
    let parameters = match scorer {
        BuildScorer::Bytes(_) => BuildParameters::FOR_BYTES,
        BuildScorer::Metric(..) => BuildParameters::for_metric(node_count),
    };
    let sizes = std::iter::successors(Some(node_count), |&size| {
        (size > 64).then(|| (size / parameters.growth_factor).max(4))
    });
    let mut builder = LayerBuilder {
        build,
        scorer,
        parameters,
        layers: Layers::default(),
        order: vec![0],
        local_scales: Vec::new(),
    };
    for size in Vec::from_iter(sizes).into_iter().rev() {
        builder.add_layer(size)?;
    }
    builder.connect_unreachable()?;
    Ok(BuiltLayers {
        layers: builder.layers,
        order: builder.order,
        local_scales: builder.local_scales,
    })
}

struct LayerBuilder<'a> {
    build: &'a Build<'a>,
    scorer: &'a BuildScorer<'a>,
    parameters: BuildParameters,
    layers: Layers,
    /// The nodes of the last layer, partition by partition.
    order: Vec<Id>,
    local_scales: Vec<f32>,
}

/// The nodes that have one leader among their nearest leaders, each with that leader's rank among
/// them, by ascending rank. Those of rank 0 are the partition's members.
type Partition = Vec<(u8, Id)>;

type NodeNeighbors = (Id, Vec<Key>);

impl LayerBuilder<'_> {
    fn add_layer(&mut self, size: usize) -> Result<()> {
        let forward_edges = self.find_neighbors(size)?;
        let mut adjacency = vec![Vec::new(); size];
        self.order.clear();
        for (node, neighbors) in forward_edges.into_iter().flatten() {
            self.order.push(node);
            for key in &neighbors {
                adjacency[key.node() as usize].push(Key::new(key.score(), node));
            }
            adjacency[node as usize].extend(neighbors);
        }
        let pruned = self.build.map("pruning edges", size, |position| {
            let mut neighbors = adjacency[self.order[position] as usize].clone();
            neighbors.sort_unstable();
            neighbors.dedup_by_key(|key| key.node());
            neighbors.truncate(3 * DEGREE);
            if neighbors.len() > PRUNED_DEGREE {
                neighbors = self.prune_candidates(&neighbors)?;
            }
            let score_sum: f64 = neighbors.iter().map(|key| key.score()).sum();
            let local_scale = score_sum / neighbors.len().max(1) as f64;
            Ok((Edges::from_iter(neighbors.into_iter().map(Key::node)), local_scale as f32))
        })?;
        drop(adjacency);
        let mut layer =
            HugePageBuffer::from_elements(std::iter::repeat_n(Edges::from_iter([]), size));
        self.local_scales = vec![0.0; size];
        for (&node, (edges, local_scale)) in self.order.iter().zip(pruned) {
            layer[node as usize] = edges;
            self.local_scales[node as usize] = local_scale;
        }
        self.layers.0.push(layer);
        Ok(())
    }

    /// Each node of a new layer of `size` nodes with its pruned neighbors, grouped by task.
    fn find_neighbors(&self, size: usize) -> Result<Vec<Vec<NodeNeighbors>>> {
        let BuildParameters { growth_factor, partition_count, candidate_count, .. } =
            self.parameters;
        let partitions = self.assign_partitions(size)?;
        let mut tasks = Vec::new();
        for &leader in &self.order {
            let partition = &partitions[leader as usize];
            let member_count = partition.partition_point(|&(rank, _)| rank == 0);
            for start in (0..member_count).step_by(MAX_TASK_SIZE) {
                tasks.push((partition, start..member_count.min(start + MAX_TASK_SIZE)));
            }
        }
        let max_compared_count = MAX_TASK_SIZE.max(3 * growth_factor * partition_count);
        self.build.map("finding neighbors", tasks.len(), |task_index| {
            let (partition, range) = &tasks[task_index];
            let get_node = |&(_, node): &(u8, Id)| node;
            let members: Vec<Id> = partition[range.clone()].iter().map(get_node).collect();
            // In a large partition each task starts at its own members, so that different tasks omit
            // different nodes.
            let start = if partition.len() <= max_compared_count { 0 } else { range.start };
            let rotated = partition[start..].iter().chain(&partition[..start]);
            let others: Vec<Id> = rotated.take(max_compared_count).map(get_node).collect();
            let candidates = self.scorer.find_nearest(&members, &others, candidate_count)?;
            members
                .into_iter()
                .zip(candidates)
                .map(|(node, candidates)| Ok((node, self.prune_candidates(&candidates)?)))
                .collect()
        })
    }

    /// The partition of each node of the last layer. The first layer is one partition.
    fn assign_partitions(&self, size: usize) -> Result<Vec<Partition>> {
        const PANEL_SIZE: usize = ByteRows::PANEL_SIZE;
        if self.layers.0.is_empty() {
            return Ok(vec![(0..size as Id).map(|node| (0, node)).collect()]);
        }
        let BuildParameters { partition_count, max_scanned_leaders, .. } = self.parameters;
        let all_leaders = Vec::from_iter(0..self.layers.base().len() as Id);
        let rule = StoppingRule {
            depth: partition_count,
            ..StoppingRule::from_width(partition_count / 2)
        };
        let panels = self.build.map("partitioning", size.div_ceil(PANEL_SIZE), |panel_index| {
            let start = panel_index * PANEL_SIZE;
            let nodes = Vec::from_iter(start as Id..size.min(start + PANEL_SIZE) as Id);
            let nearest_leaders = if all_leaders.len() <= max_scanned_leaders {
                self.scorer.find_nearest(&nodes, &all_leaders, partition_count)?
            } else {
                let walk_to = |&node: &Id| Ok(self.start_walk(node).find_nearest(rule)?.to_vec());
                nodes.iter().map(walk_to).collect::<Result<_>>()?
            };
            let to_nodes = |keys: &Vec<Key>| Vec::from_iter(keys.iter().map(|key| key.node()));
            Ok(Vec::from_iter(nearest_leaders.iter().map(to_nodes)))
        })?;
        let mut partitions = vec![Partition::new(); all_leaders.len()];
        for rank in 0..partition_count {
            for (node, leaders) in panels.iter().flatten().enumerate() {
                if let Some(&leader) = leaders.get(rank) {
                    partitions[leader as usize].push((rank as u8, node as Id));
                }
            }
        }
        Ok(partitions)
    }

    fn start_walk(&self, target: Id) -> Walk<'_, NodeToNodeScorer<'_>> {
        Walk::new(&self.layers, NodeToNodeScorer { scorer: self.scorer, target })
    }

    /// The SA-tree's rule: going through a node's candidates, nearest first, keep those that are
    /// nearer to it than to any kept so far. Then go through the others, relaxed by `alpha`.
    fn prune_candidates(&self, candidates: &[Key]) -> Result<Vec<Key>> {
        let alpha = self.parameters.alpha;
        // Each candidate, with its minimum score from a kept one.
        let mut remaining: Vec<(Key, f64)> =
            candidates.iter().map(|&key| (key, f64::INFINITY)).collect();
        let mut kept = Vec::with_capacity(DEGREE);
        let mut scores = vec![0.0; remaining.len()];
        let mut nodes = Vec::with_capacity(remaining.len());
        while kept.len() < PRUNED_DEGREE && !remaining.is_empty() {
            let position = remaining.iter().position(|&(key, min_score)| key.score() < min_score);
            let (key, _) = remaining.remove(position.unwrap_or(0));
            nodes.clear();
            nodes.extend(remaining.iter().map(|(key, _)| key.node()));
            let cutoff = remaining.last().map_or(0.0, |(key, _)| key.score());
            if kept.is_empty() {
                self.scorer.prefetch(&nodes);
            }
            self.scorer.compute_scores(key.node(), &nodes, cutoff, &mut scores)?;
            let mut remaining_count = 0;
            for (position, &score) in scores[..remaining.len()].iter().enumerate() {
                let (candidate, min_score) = remaining[position];
                let min_score = min_score.min(score);
                remaining[remaining_count] = (candidate, min_score);
                remaining_count += usize::from(candidate.score() < alpha * min_score);
            }
            remaining.truncate(remaining_count);
            kept.push(key);
        }
        Ok(kept)
    }

    /// Gives each unreachable node an edge from a near one that is reachable.
    fn connect_unreachable(&mut self) -> Result<()> {
        let mut reachable = FixedBitSet::with_capacity(self.order.len());
        mark_reachable(&self.layers, 0, &mut reachable);
        let rule = StoppingRule::from_width(self.parameters.partition_count);
        // The node that was linked last still has its free edge.
        let mut last_linked = 0;
        for &node in &self.order {
            if reachable.contains(node as usize) {
                continue;
            }
            mark_reachable(&self.layers, node, &mut reachable);
            let has_free_edge =
                |&source: &Id| self.layers.base()[source as usize].nodes().len() < DEGREE;
            let source = self
                .start_walk(node)
                .find_nearest(rule)?
                .iter()
                .map(|key| key.node())
                .find(has_free_edge);
            let source = source.unwrap_or(last_linked) as usize;
            if let Some(base) = self.layers.0.last_mut() {
                base[source] = base[source].nodes().iter().copied().chain([node]).collect();
            }
            last_linked = node;
        }
        Ok(())
    }
}

/// Adds to `reachable` the nodes that a depth-first search from `start` visits.
fn mark_reachable(layers: &Layers, start: Id, reachable: &mut FixedBitSet) {
    let mut stack = vec![start];
    while let Some(node) = stack.pop() {
        if !reachable.put(node as usize) {
            let targets = layers.edges(node).flat_map(Edges::nodes);
            stack.extend(targets.filter(|&&target| !reachable.contains(target as usize)));
        }
    }
}
