//! The nodes that have been evaluated, but not yet expanded.

use std::cmp::Reverse;

use metric_core::algorithm::{Bound, ScratchHeap, ScratchVec};

use crate::Traversal;

/// A node whose distance is known. They order by bound, and then by distance.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct QueuedNode {
    /// A lower bound for its subtree.
    pub(crate) bound: Bound,
    pub(crate) distance: Bound,
    /// The paper's m: the minimum distance to an ancestor, or to a child of one.
    pub(crate) min_distance: Bound,
    pub(crate) node_index: u32,
}

pub(crate) enum NodeQueue {
    DepthFirst(ScratchVec<QueuedNode>),
    BestFirst(ScratchHeap<Reverse<QueuedNode>>),
}

impl NodeQueue {
    pub(crate) fn new(traversal: Traversal) -> Self {
        match traversal {
            Traversal::DepthFirst => Self::DepthFirst(ScratchVec::new()),
            Traversal::BestFirst => Self::BestFirst(ScratchHeap::new()),
        }
    }

    /// Adds the children of one node.
    #[inline]
    pub(crate) fn push_children(&mut self, children: impl Iterator<Item = QueuedNode>) {
        match self {
            Self::DepthFirst(stack) => {
                let start = stack.len();
                children.for_each(|child| stack.push(child));
                stack[start..].sort_unstable_by_key(|child| Reverse(child.distance));
            }
            Self::BestFirst(heap) => children.for_each(|child| heap.push(Reverse(child))),
        }
    }

    /// The next node. It may return `None` early, once every bound exceeds `pruning_radius`.
    pub(crate) fn pop(&mut self, pruning_radius: f64) -> Option<QueuedNode> {
        match self {
            Self::DepthFirst(stack) => stack.pop(),
            Self::BestFirst(heap) => {
                let Reverse(node) = heap.pop()?;
                (node.bound.get() <= pruning_radius).then_some(node)
            }
        }
    }
}
