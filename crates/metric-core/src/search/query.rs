//! The read-only side of a search.

use super::{QueryState, cost};
use crate::metric::{Block, Id, View};
use crate::scratch::ScratchVec;
use crate::space::DistanceComputer;

/// A query and its parameters, at one point of its search. [`Search::query`](super::Search::query)
/// returns it.
#[derive(Clone, Copy)]
pub struct Query<'s, 'a> {
    /// The query as text, bits or tokens, if the profile states a law.
    pub view: View<'a>,
    /// The position of the query in its chunk of a batch, or 0 for a single query.
    pub index: usize,
    /// The maximum number of hits: at least 1, and `usize::MAX` in a range query.
    pub k: usize,
    /// The number of further hits after which the radius starts to shrink.
    pub missing_count: usize,
    /// The minimum id of a hit. In a self-join it follows the query's own id.
    pub first: Id,
    /// Whether distances are so expensive or so few that the candidates should be evaluated in
    /// strict order of their bounds.
    pub minimizes_distance_count: bool,
    computer: &'s dyn DistanceComputer,
    state: &'s QueryState<'s>,
}

impl<'s, 'a> Query<'s, 'a> {
    #[inline(always)]
    pub(super) fn new(
        computer: &'s dyn DistanceComputer,
        view: View<'a>,
        state: &'s QueryState<'s>,
        index: usize,
    ) -> Self {
        Self {
            view,
            index,
            k: state.collector.k(),
            missing_count: state.collector.missing_count(),
            first: state.first_id,
            minimizes_distance_count: state.minimizes_distance_count(),
            computer,
            state,
        }
    }

    /// Writes the query's point, if the profile offers coordinates.
    #[inline]
    pub fn coordinates(&self, point: &mut [f64]) {
        self.computer.query_coordinates(point);
    }

    /// The query's signature, of the length that [`Profile::summary`](crate::Profile) states.
    pub fn summary(&self) -> ScratchVec<u8> {
        let mut summary = ScratchVec::from_elem(0, self.state.profile.summary);
        self.computer.summarize(&mut summary);
        summary
    }

    /// Writes the metric's own lower bound for each lane of a block, given the query's `summary`.
    #[inline]
    pub fn bounds(&self, summary: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        self.computer.bounds(summary, block, bounds);
    }

    /// The metric's own lower bound for an item, if the profile offers one.
    #[inline]
    pub fn bound(&self, id: Id) -> f64 {
        self.computer.bound(id)
    }

    /// Whether the item passes the filter, and so may be a hit.
    #[inline]
    pub fn passes_filter(&self, id: Id) -> bool {
        self.state.passes_filter(id)
    }

    /// The approximate fraction of the items that pass the filter, from a sample of the ids.
    pub fn selectivity(&self) -> f64 {
        const SAMPLE_SIZE: u32 = 256;
        let item_count = self.state.item_count;
        let remaining_count = item_count.saturating_sub(self.first as usize);
        if !self.state.has_filter() || remaining_count == 0 {
            return remaining_count as f64 / item_count as f64;
        }
        if let Some(list) = self.state.allow_list {
            return (list.ids().len() as f64 / item_count as f64).min(1.0);
        }
        // Steps of the golden ratio do not coincide with the period of any filter.
        let sample_id =
            |index: u32| (u64::from(index.wrapping_mul(0x9e37_79b9)) * item_count as u64) >> 32;
        let passing = (0..SAMPLE_SIZE).filter(|&index| self.passes_filter(sample_id(index) as Id));
        passing.count() as f64 / f64::from(SAMPLE_SIZE)
    }

    /// The [cost] for each query of a [`scan_batch`](super::scan_batch). It is infinite if the request
    /// disables the fallback, or if its answer depends on the order in which items are evaluated.
    pub fn batched_scan_cost(&self) -> f64 {
        let state = self.state;
        if !state.allows_fallback || state.epsilon > 0.0 || self.minimizes_distance_count {
            return f64::INFINITY;
        }
        if state.has_filter() {
            return self.scan_cost();
        }
        self.selectivity() * state.item_count as f64 * cost::shared_distance(state.profile)
    }

    /// The [cost] of a linear scan, under the filter if there is one.
    pub fn scan_cost(&self) -> f64 {
        let item_count = self.state.item_count;
        let distance_cost = self.state.profile.cost;
        let passing_count = self.selectivity() * item_count as f64;
        if !self.state.has_filter() {
            return passing_count * distance_cost;
        }
        let tested_count = self.state.allow_list.map_or(item_count, |list| list.ids().len());
        cost::FILTER * tested_count as f64 + passing_count * (distance_cost + cost::VISIT)
    }
}
