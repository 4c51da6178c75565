//! A graph without a few of its items, made by patching its edges.

use metric_core::algorithm::{HugePageBuffer, Id};

use crate::duplicates::Duplicates;
use crate::graph::ProximityGraph;
use crate::layers::{Edges, Layers};

/// Patching more than one in this many nodes would degrade the graph that was tuned.
const MIN_NODES_PER_REMOVAL: usize = 100;

impl ProximityGraph {
    /// See [`Algorithm::retain`](metric_core::algorithm::Algorithm::retain). It is `None` if many nodes are removed, or one that has duplicates.
    pub(crate) fn retain(&self, new_ids: &[Option<Id>]) -> Option<Self> {
        let mut duplicates = Vec::new();
        for &(original, duplicate) in &self.duplicates.0 {
            if let Some(duplicate) = new_ids[duplicate as usize] {
                duplicates.push((new_ids[original as usize]?, duplicate));
            }
        }
        let mut ids = Vec::with_capacity(self.ids.len());
        let mut new_nodes = Vec::with_capacity(self.ids.len());
        for &old_id in &self.ids {
            let id = new_ids[old_id as usize];
            new_nodes.push(id.map(|_| ids.len() as Id));
            ids.extend(id);
        }
        if (self.ids.len() - ids.len()) * MIN_NODES_PER_REMOVAL > ids.len() {
            return None;
        }
        let old_nodes: Vec<usize> =
            (0..new_nodes.len()).filter(|&node| new_nodes[node].is_some()).collect();
        let sketches = self.sketches.as_ref().map(|(sketcher, sketches)| {
            let retained = old_nodes.iter().map(|&node| sketches[node]);
            (sketcher.clone(), HugePageBuffer::from_elements(retained))
        });
        let local_scales = old_nodes.iter().map(|&node| self.local_scales[node]).collect();
        let layers = self.layers.0.iter().map(|layer| patch_layer(layer, &old_nodes, &new_nodes));
        let layers = Layers(layers.collect());
        Some(Self { layers, ids, local_scales, duplicates: Duplicates(duplicates), sketches })
    }
}

/// Renumbers the nodes of a layer. An edge to a removed node goes to one of that node's neighbors instead.
fn patch_layer(
    layer: &[Edges],
    old_nodes: &[usize],
    new_nodes: &[Option<Id>],
) -> HugePageBuffer<Edges> {
    let patch_edges = |&node: &usize| {
        let edges = &layer[node];
        let find_replacement = |removed_node: Id| {
            let neighbors = layer[removed_node as usize].nodes();
            // Each node starts at another neighbor, so that they all stay reachable.
            let rotated = neighbors.iter().cycle().skip(node % neighbors.len().max(1));
            let candidates = rotated.take(neighbors.len());
            let mut candidates = candidates
                .filter(|&&other| other as usize != node && !edges.nodes().contains(&other));
            candidates.find_map(|&other| new_nodes[other as usize])
        };
        let targets = edges.nodes().iter();
        targets
            .filter_map(|&target| new_nodes[target as usize].or_else(|| find_replacement(target)))
            .collect()
    };
    let node_count = old_nodes.partition_point(|&node| node < layer.len());
    HugePageBuffer::from_elements(old_nodes[..node_count].iter().map(patch_edges))
}
