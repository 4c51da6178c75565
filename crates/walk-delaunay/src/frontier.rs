//! The frontier of a best-first expansion of the graph.

use std::cmp::Reverse;

use metric_core::algorithm::{Bound, ScratchHeap, VisitedSet};

/// A site and its distance from the query, which the default search keeps squared.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct Candidate {
    pub(crate) distance: Bound,
    pub(crate) site: u32,
}

pub(crate) struct Frontier {
    heap: ScratchHeap<Reverse<Candidate>>,
    visited: VisitedSet,
}

impl Frontier {
    #[inline]
    pub(crate) fn new(item_count: usize) -> Self {
        Self { heap: ScratchHeap::new(), visited: VisitedSet::new(item_count) }
    }

    /// Marks a site as visited, and returns whether it is new.
    #[inline]
    pub(crate) fn visit(&mut self, site: u32) -> bool {
        self.visited.insert(site)
    }

    #[inline]
    pub(crate) fn push(&mut self, site: u32, distance: f64) {
        self.heap.push(Reverse(Candidate { distance: Bound::new(distance), site }));
    }

    #[inline]
    pub(crate) fn pop_nearest(&mut self) -> Option<Candidate> {
        self.heap.pop().map(|Reverse(candidate)| candidate)
    }
}
