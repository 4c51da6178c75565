//! The tree, as flat arrays.

use std::ops::Range;

use metric_core::algorithm::{Id, RoundedDistance, is_permutation};
use prefetch_index::prefetch_index;

/// The maximum number of children in any form. Without a limit, a star would take quadratic time.
pub(crate) const MAX_CHILD_COUNT: usize = 128;

#[derive(Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Tree {
    /// The root, and then each node's children contiguously.
    pub(crate) nodes: Vec<Node>,
    /// The items of each bucket, by distance from its node and then id.
    pub(crate) bucket_ids: Vec<Id>,
    /// Those distances.
    pub(crate) bucket_distances: Vec<RoundedDistance>,
    /// For each node of a Hilbert space, the square matrix of distances between its children.
    pub(crate) sibling_distances: Vec<RoundedDistance>,
    pub(crate) is_classic: bool,
}

#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Node {
    pub(crate) id: Id,
    /// The minimum id in the subtree.
    pub(crate) min_id: Id,
    /// The maximum distance from this item to one in its subtree.
    pub(crate) radius: RoundedDistance,
    /// The minimum and the maximum distance from the parent to the subtree, this item included.
    pub(crate) ring: [RoundedDistance; 2],
    pub(crate) first_child: u32,
    pub(crate) child_count: u16,
    /// Whether more items qualified as children than were taken. Some in the subtrees may then be
    /// nearer to this item than to any child.
    pub(crate) is_capped: bool,
    /// The items below that belong to no child.
    pub(crate) bucket: Range<u32>,
    /// The start of its matrix in [`Tree::sibling_distances`].
    pub(crate) sibling_offset: usize,
}

impl Node {
    pub(crate) fn is_leaf(&self) -> bool {
        self.child_count == 0 && self.bucket.is_empty()
    }
}

impl Tree {
    pub(crate) fn children(&self, node: &Node) -> &[Node] {
        &self.nodes[node.first_child as usize..][..node.child_count.into()]
    }

    pub(crate) fn bucket(&self, node: &Node) -> (&[Id], &[RoundedDistance]) {
        let range = node.bucket.start as usize..node.bucket.end as usize;
        (&self.bucket_ids[range.clone()], &self.bucket_distances[range])
    }

    /// The distances from one child of a node to each, if the tree keeps them.
    pub(crate) fn sibling_distances(
        &self,
        node: &Node,
        child_position: usize,
    ) -> Option<&[RoundedDistance]> {
        let child_count = usize::from(node.child_count);
        self.sibling_distances
            .get(node.sibling_offset + child_position * child_count..)?
            .get(..child_count)
    }

    /// Hints that a node may soon be expanded.
    pub(crate) fn prefetch_contents(&self, node: &Node) {
        prefetch_index(&self.nodes, node.first_child as usize);
        prefetch_index(&self.bucket_ids, node.bucket.start as usize);
        prefetch_index(&self.bucket_distances, node.bucket.start as usize);
    }

    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        let is_in_range = |node: &Node| {
            (node.min_id as usize) < item_count
                && usize::from(node.child_count) <= MAX_CHILD_COUNT
                && node.first_child as usize + usize::from(node.child_count) <= self.nodes.len()
                && self
                    .bucket_ids
                    .get(node.bucket.start as usize..node.bucket.end as usize)
                    .is_some()
                && node.sibling_offset <= self.sibling_distances.len()
        };
        let child_indexes =
            |node: &Node| node.first_child..node.first_child + u32::from(node.child_count);
        let ids = self.nodes.iter().map(|node| node.id).chain(self.bucket_ids.iter().copied());
        self.nodes.iter().all(is_in_range)
            && self.bucket_distances.len() == self.bucket_ids.len()
            && is_permutation(
                self.nodes.iter().flat_map(child_indexes).chain([0]),
                self.nodes.len(),
            )
            && is_permutation(ids, item_count)
    }

    pub(crate) fn heap_size(&self) -> usize {
        size_of_val(&*self.nodes)
            + size_of_val(&*self.bucket_ids)
            + size_of_val(&*self.bucket_distances)
            + size_of_val(&*self.sibling_distances)
    }
}
