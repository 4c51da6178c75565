//! The edges, and the best-first walk along them.

use bytemuck::{Pod, Zeroable};
use metric_core::algorithm::{HugePageBuffer, Id, Result, VisitedSet};
use prefetch_index::prefetch_index;

use crate::beam::{Beam, Key, StoppingRule};

pub(crate) const DEGREE: usize = 32;
const NO_EDGE: Id = Id::MAX;

/// A node's neighbors, on two cache lines.
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
#[repr(C, align(128))]
pub(crate) struct Edges([Id; DEGREE]);

impl Edges {
    #[inline]
    pub(crate) fn nodes(&self) -> &[Id] {
        let count: u32 = self.0.iter().map(|&node| u32::from(node != NO_EDGE)).sum();
        &self.0[..count as usize]
    }
}

impl FromIterator<Id> for Edges {
    fn from_iter<I: IntoIterator<Item = Id>>(nodes: I) -> Self {
        let mut edges = [NO_EDGE; DEGREE];
        edges.iter_mut().zip(nodes).for_each(|(edge, node)| *edge = node);
        Self(edges)
    }
}

/// Graphs on nested samples, the smallest first. A layer of length `n` holds the nodes `0..n`, and
/// the last holds them all.
#[derive(Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Layers(pub(crate) Vec<HugePageBuffer<Edges>>);

impl Layers {
    pub(crate) fn base(&self) -> &[Edges] {
        self.0.last().map_or(&[], |layer| layer)
    }

    /// The node's edges in every layer. The long ones of the samples lead out of tight clusters.
    #[inline]
    pub(crate) fn edges(&self, node: Id) -> impl Iterator<Item = &Edges> {
        self.0.iter().rev().map_while(move |layer| layer.get(node as usize))
    }

    pub(crate) fn is_valid(&self) -> bool {
        let is_valid_layer = |layer: &HugePageBuffer<Edges>| {
            let mut targets = layer.iter().flat_map(Edges::nodes);
            !layer.is_empty() && targets.all(|&node| (node as usize) < layer.len())
        };
        self.0.iter().all(is_valid_layer) && self.0.is_sorted_by_key(|layer| layer.len())
    }
}

/// Scores nodes for a walk, by their distance from a query or, in the build, from another node.
pub(crate) trait NodeScorer {
    /// The error that ends the walk.
    type Error;

    /// Starts to load what scoring these nodes will read. Returns whether the walk should defer
    /// scoring them for one step, to give the memory time to arrive.
    fn prefetch(&self, nodes: &[Id]) -> bool;

    /// Writes a score for each node, which is less for a nearer one.
    fn score(&mut self, nodes: &[Id], scores: &mut [f64]) -> Result<(), Self::Error>;
}

pub(crate) struct Walk<'a, S> {
    layers: &'a Layers,
    base_layer: &'a [Edges],
    pub(crate) scorer: S,
    pub(crate) visited: VisitedSet,
    /// How many of the `visited` nodes have been scored.
    scored_count: usize,
    pub(crate) beam: Beam,
}

impl<'a, S: NodeScorer> Walk<'a, S> {
    pub(crate) fn new(layers: &'a Layers, scorer: S) -> Self {
        Self {
            layers,
            base_layer: layers.base(),
            scorer,
            visited: VisitedSet::new(layers.base().len()),
            scored_count: 0,
            beam: Beam::new(),
        }
    }

    /// Walks as though this node were not there.
    pub(crate) fn exclude_node(&mut self, node: Id) {
        self.scored_count += usize::from(self.visited.insert(node));
    }

    /// Moves greedily through each sample in turn, to start near the query.
    pub(crate) fn descend(&mut self) -> Result<(), S::Error> {
        self.visit(&[0])?;
        for layer in &self.layers.0[..self.layers.0.len() - 1] {
            let mut center = NO_EDGE;
            while center != self.beam.get_best(1)[0].node() {
                center = self.beam.get_best(1)[0].node();
                self.visit(layer[center as usize].nodes())?;
            }
        }
        Ok(())
    }

    /// Expands the best unexpanded node, unless the rule says to stop.
    pub(crate) fn step(&mut self) -> Result<bool, S::Error> {
        let Some(key) = self.beam.pop() else { return Ok(false) };
        self.layers.edges(key.node()).try_for_each(|edges| self.visit(edges.nodes())).map(|()| true)
    }

    /// Steps until the rule says to stop, or until over `max_step_count` nodes have been
    /// scored. If the scorer asks for it, a step's nodes are scored during the next step.
    pub(crate) fn run(&mut self, max_step_count: usize) -> Result<(), S::Error> {
        while self.scored_count <= max_step_count {
            let previous_count = self.visited.ids().len();
            let best = self.beam.pop();
            if best.is_none() && self.scored_count == previous_count {
                break;
            }
            if let Some(key) = best {
                for edges in self.layers.edges(key.node()) {
                    self.visited.extend(edges.nodes().iter().copied());
                }
            }
            let is_loading = self.scorer.prefetch(&self.visited.ids()[previous_count..]);
            self.score_up_to(if is_loading { previous_count } else { self.visited.ids().len() })?;
        }
        Ok(())
    }

    /// Whether the rule says to stop, and no node is left to score.
    pub(crate) fn is_finished(&mut self) -> bool {
        self.beam.peek().is_none() && self.scored_count == self.visited.ids().len()
    }

    /// The nearest nodes that a complete walk under this rule finds.
    pub(crate) fn find_nearest(&mut self, rule: StoppingRule) -> Result<&[Key], S::Error> {
        self.descend()?;
        self.beam.set_rule(rule);
        self.run(usize::MAX)?;
        Ok(self.beam.get_best(rule.depth))
    }

    /// Scores those of these nodes that are new.
    pub(crate) fn visit(&mut self, nodes: &[Id]) -> Result<(), S::Error> {
        self.visited.extend(nodes.iter().copied());
        self.scorer.prefetch(&self.visited.ids()[self.scored_count..]);
        self.score_up_to(self.visited.ids().len())
    }

    #[inline]
    fn score_up_to(&mut self, end: usize) -> Result<(), S::Error> {
        for nodes in self.visited.ids()[self.scored_count..end].chunks(DEGREE) {
            let mut scores = [0.0; DEGREE];
            self.scorer.score(nodes, &mut scores)?;
            self.beam.push_nodes(nodes, &scores, |node| {
                if let Some(Edges(edges)) = self.base_layer.get(node as usize) {
                    prefetch_index(edges, 0);
                    prefetch_index(edges, DEGREE / 2);
                }
            });
        }
        self.scored_count = end;
        Ok(())
    }
}
