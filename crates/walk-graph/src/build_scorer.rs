//! The distances between nodes, as the build sees them.

use metric_core::algorithm::{Build, Error, Id, Result, ScratchVec, TopK};
use metric_core::engines::codes::ByteRows;

use crate::beam::Key;
use crate::layers::NodeScorer;

/// Scores pairs of nodes: by their distance under the metric, or by an estimate of its square from
/// rows of bytes.
pub(crate) enum BuildScorer<'a> {
    /// The slice holds the item of each node.
    Metric(&'a Build<'a>, &'a [Id]),
    Bytes(ByteRows),
}

impl BuildScorer<'_> {
    pub(crate) fn prefetch(&self, nodes: &[Id]) {
        if let Self::Bytes(rows) = self {
            rows.prefetch(nodes);
        }
    }

    /// Scores beyond `cutoff` may be given as infinite.
    pub(crate) fn compute_scores(
        &self,
        from: Id,
        to: &[Id],
        cutoff: f64,
        scores: &mut [f64],
    ) -> Result<()> {
        match self {
            Self::Bytes(rows) => {
                rows.compute_squared_distances(from, to, scores);
                Ok(())
            }
            Self::Metric(build, ids) => {
                let to: ScratchVec<Id> = to.iter().map(|&node| ids[node as usize]).collect();
                scores[..to.len()].fill(f64::INFINITY);
                build.distances_with_cutoff(
                    ids[from as usize],
                    &to[..],
                    cutoff,
                    |position, distance| {
                        scores[position] = distance;
                        cutoff
                    },
                )
            }
        }
    }

    /// For each of `nodes`, the `count` nearest of the `others`, in order.
    pub(crate) fn find_nearest(
        &self,
        nodes: &[Id],
        others: &[Id],
        count: usize,
    ) -> Result<Vec<Vec<Key>>> {
        let mut lists: Vec<_> = nodes
            .iter()
            .map(|&node| NeighborList { owner: node, nearest: TopK::new(count) })
            .collect();
        match self {
            Self::Bytes(rows) => {
                for (panel, lists) in
                    nodes.chunks(ByteRows::PANEL_SIZE).zip(lists.chunks_mut(ByteRows::PANEL_SIZE))
                {
                    rows.sweep(
                        panel,
                        others,
                        #[inline(always)]
                        |position, other, score| lists[position].push(other, score),
                    );
                }
            }
            Self::Metric(build, ids) => {
                let other_ids: Vec<Id> = others.iter().map(|&node| ids[node as usize]).collect();
                for list in &mut lists {
                    let from = ids[list.owner as usize];
                    build.distances_with_cutoff(
                        from,
                        &other_ids,
                        f64::INFINITY,
                        |position, score| list.push(others[position], score),
                    )?;
                }
            }
        }
        Ok(lists.iter_mut().map(|list| list.nearest.sort().to_vec()).collect())
    }
}

/// The scorer of a walk toward one of the nodes.
pub(crate) struct NodeToNodeScorer<'a> {
    pub(crate) scorer: &'a BuildScorer<'a>,
    pub(crate) target: Id,
}

impl NodeScorer for NodeToNodeScorer<'_> {
    type Error = Error;

    fn prefetch(&self, nodes: &[Id]) -> bool {
        self.scorer.prefetch(nodes);
        false
    }

    fn score(&mut self, nodes: &[Id], scores: &mut [f64]) -> Result<()> {
        self.scorer.compute_scores(self.target, nodes, f64::INFINITY, scores)
    }
}

/// The nearest other nodes to `owner`.
struct NeighborList {
    owner: Id,
    nearest: TopK<Key>,
}

impl NeighborList {
    /// Returns the cutoff for further scores.
    #[inline(always)]
    fn push(&mut self, node: Id, score: f64) -> f64 {
        if node != self.owner {
            self.nearest.push(Key::new(score, node));
        }
        self.nearest.threshold().map_or(f64::INFINITY, Key::score)
    }
}
