//! One query, as an algorithm sees it, and everything between that and the metric.

mod candidate_queue;
mod collector;
pub mod cost;
mod hit;
mod overhead;
mod quantized;
mod query;
mod scan;
mod selection;
mod state;
mod visited;

use std::ops::Range;

pub use self::candidate_queue::CandidateQueue;
pub use self::collector::TopK;
pub(crate) use self::hit::{Hit, sort_hits};
pub use self::overhead::OverheadBudget;
pub use self::query::Query;
pub(crate) use self::scan::scan_all;
pub use self::scan::{SCAN_BATCH_SIZE, scan_batch};
pub(crate) use self::state::{IdMap, QueryState};
pub use self::visited::VisitedSet;
use crate::metric::{Id, Ids, Profile, Tolerance, View};
use crate::query::QueryStats;
use crate::space::{BlockFn, DistanceComputer};

/// The search must end: it is complete, its budget is spent, or it has failed. Propagate it with `?`.
#[derive(Debug)]
#[non_exhaustive]
pub struct EarlyExit;

/// The result of a step of a search, which either continues or exits early.
pub type Flow<T = ()> = Result<T, EarlyExit>;

/// The searches of one chunk of a batch, on one thread. They share their request, and a hook may
/// split and reorder them.
///
/// A search that exits early records the reason, so a hook need not propagate its [`Flow`].
pub type QueryBatch<'a, 'r> = [Search<'a, 'r>];

/// A query in progress. It owns the prepared query, the collector, the filter, the budget and the
/// counters, so an algorithm only chooses which items to evaluate.
///
/// | To | Call |
/// |---|---|
/// | read what is asked | [`query`](Self::query) |
/// | skip what cannot be a hit | [`can_prune`](Self::can_prune), [`pruning_radius`](Self::pruning_radius) |
/// | compute the distance to a pivot or a node | [`distance`](Self::distance), [`distance_with_cutoff`](Self::distance_with_cutoff), [`distances`](Self::distances) |
/// | evaluate candidates | [`measure_bounded`](Self::measure_bounded), [`evaluate_candidates`](Self::evaluate_candidates) |
/// | fall back to the scan | [`charge`](Self::charge), [`scan`](Self::scan) |
///
/// # Laws
///
/// An exact algorithm evaluates each item at most once, and every item for which it has no lower
/// bound that `can_prune` accepts. A lower bound is on the true distance: derive it from computed
/// distances through [`tolerance`](Self::tolerance). A user's metric is checked against each bound.
pub struct Search<'a, 'r> {
    computer: &'a mut dyn DistanceComputer,
    view: View<'a>,
    state: &'a mut QueryState<'r>,
    /// The position of the query in its chunk.
    query_index: usize,
    block_fn: Option<BlockFn<'a>>,
}

impl<'a, 'r> Search<'a, 'r> {
    /// A search of the segment that `state` has entered.
    #[inline]
    pub(crate) fn new(
        computer: &'a mut dyn DistanceComputer,
        view: View<'a>,
        state: &'a mut QueryState<'r>,
    ) -> Self {
        let transform = if state.profile.triangle { None } else { computer.score_transform() };
        state.set_score_transform(transform);
        Self { computer, view, state, query_index: 0, block_fn: None }
    }

    /// Makes this one of the searches of a chunk, which can share blocks of distances.
    #[inline]
    pub(crate) fn in_batch(self, query_index: usize, block_fn: BlockFn<'a>) -> Self {
        Self { query_index, block_fn: Some(block_fn), ..self }
    }

    /// The ids of all the items. There is at least one.
    #[inline]
    pub fn ids(&self) -> Range<Id> {
        0..self.state.item_count as Id
    }

    /// The properties that the metric declares.
    #[inline]
    pub fn profile(&self) -> &'a Profile {
        self.state.profile
    }

    /// The metric's rounding error, from which lower bounds are derived.
    #[inline]
    pub fn tolerance(&self) -> Tolerance {
        self.state.profile.tolerance
    }

    /// The query and its parameters, at this point of the search.
    #[inline(always)]
    pub fn query(&self) -> Query<'_, 'a> {
        Query::new(self.computer, self.view, self.state, self.query_index)
    }

    /// The counters, for work other than distance computations.
    #[inline]
    pub fn stats(&mut self) -> &mut QueryStats {
        &mut self.state.stats
    }

    /// The current radius plus its rounding margin. No item at a greater true distance is a hit.
    #[inline]
    pub fn pruning_radius(&self) -> f64 {
        self.state.pruning_radius
    }

    /// Whether items at a distance of at least `bound`, with ids of at least `min_id`, can be skipped.
    #[inline]
    pub fn can_prune(&self, bound: f64, min_id: Id) -> bool {
        let bound = if bound > 0.0 { bound } else { 0.0 };
        // The outcome is unpredictable, so these operators do not branch.
        (bound > self.state.pruning_radius)
            | (bound > self.state.tie_pruning_radius) & self.loses_ties(min_id)
    }

    /// Computes the distance to an item that guides the search, and collects the item if it is a hit.
    #[inline]
    pub fn distance(&mut self, id: Id) -> Flow<f64> {
        Ok(self.distance_with_cutoff(id, 0.0, f64::INFINITY)?.unwrap_or(f64::INFINITY))
    }

    /// Like [`distance`](Self::distance), for an item with a lower `bound`. It may return `None` for
    /// a distance above both `cutoff` and the radius.
    #[inline]
    pub fn distance_with_cutoff(&mut self, id: Id, bound: f64, cutoff: f64) -> Flow<Option<f64>> {
        let cutoff = self.state.profile.widen_cutoff(cutoff).max(self.state.cutoff);
        let distance = self.evaluate(id, bound, cutoff, self.state.passes_filter(id))?;
        Ok(distance.map(|distance| self.state.to_embedding_distance(distance)))
    }

    /// Like [`distance`](Self::distance), for several items. `get_bound` takes a position in `ids`.
    pub fn distances(
        &mut self,
        ids: &[Id],
        get_bound: impl Fn(usize) -> f64,
        distances: &mut [f64],
    ) -> Flow {
        let state = &mut *self.state;
        let ids = &ids[..state.consume_budget(ids.len())];
        self.computer.distance_batch(ids.into(), f64::INFINITY, &mut |position, distance| {
            let id = ids[position];
            distances[position] = state.to_embedding_distance(distance);
            state.collect(id, distance, state.passes_filter(id));
            state.check_bound(id, distance, get_bound(position));
            f64::INFINITY
        });
        state.check_exit()
    }

    /// Evaluates a candidate, unless its lower `bound` prunes it. The metric may stop at the radius.
    #[inline]
    #[doc(alias = "evaluate_candidate")]
    pub fn measure_bounded(&mut self, id: Id, bound: f64) -> Flow {
        if self.can_prune(bound, id) || !self.state.passes_filter(id) {
            return Ok(());
        }
        let must_be_nearer = self.profile().integer && self.loses_ties(id);
        self.evaluate(id, bound, self.state.cutoff - f64::from(must_be_nearer), true).map(drop)
    }

    /// Evaluates candidates, preferably in ascending order of their bounds. `get_bound` takes a
    /// position in `ids`.
    ///
    /// The metric gets them as one batch, which is fastest. It gets them singly if it is expensive,
    /// so that the shrinking radius saves distances, or if it must be checked against each bound.
    #[inline]
    pub fn evaluate_candidates(&mut self, ids: &[Id], get_bound: impl Fn(usize) -> f64) -> Flow {
        if !self.evaluates_singly() {
            return self.evaluate_passing(ids.into());
        }
        for (position, &id) in ids.iter().enumerate() {
            self.measure_bounded(id, get_bound(position))?;
        }
        Ok(())
    }

    /// Suspends the rule that each item is evaluated once, so that another structure can continue
    /// from the hits so far.
    pub fn allow_reevaluation(&mut self) {
        self.state.allow_reevaluation();
    }

    pub(crate) fn has_short_allow_list(&self) -> bool {
        self.state.has_short_allow_list()
    }

    pub(crate) fn attach_metric_error(&mut self) {
        self.state.attach_metric_error(self.computer);
    }

    #[inline]
    pub(crate) fn evaluates_singly(&self) -> bool {
        let fills_lanes = self.profile().has_lanes && !self.state.has_budget();
        self.state.minimizes_distance_count() && !fills_lanes || !self.profile().trusted
    }

    /// Whether this item, and so any with a greater id, would lose a tie with the worst hit.
    #[inline]
    pub(crate) fn loses_ties(&self, id: Id) -> bool {
        self.state.loses_ties(id)
    }

    /// Evaluates those of `ids` that pass the filter.
    #[inline]
    fn evaluate_passing(&mut self, ids: Ids<'_>) -> Flow {
        // A range never starts before the first id.
        let is_in_range = self.state.first_id == 0 || matches!(ids, Ids::Range(..));
        if is_in_range && !self.state.has_filter() {
            self.evaluate_batch(ids)
        } else {
            self.evaluate_filtered(ids)
        }
    }

    fn evaluate_filtered(&mut self, ids: Ids<'_>) -> Flow {
        const CHUNK_SIZE: usize = 256;
        for chunk in ids.chunks(CHUNK_SIZE) {
            let mut passing_ids = [0; CHUNK_SIZE];
            let mut count = 0;
            // A filter is unpredictable, so this does not branch on it.
            for position in 0..chunk.len() {
                let id = chunk.at(position);
                passing_ids[count % CHUNK_SIZE] = id;
                count += usize::from(self.state.passes_filter(id));
            }
            self.evaluate_batch(Ids::List(&passing_ids[..count]))?;
        }
        Ok(())
    }

    /// Evaluates as many of `ids` as the budget allows.
    fn evaluate_batch(&mut self, ids: Ids<'_>) -> Flow {
        let state = &mut *self.state;
        let ids = ids.slice(0..state.consume_budget(ids.len()));
        if !ids.is_empty() {
            self.computer.distance_batch(ids, state.cutoff, &mut |position, distance| {
                state.collect(ids.at(position), distance, true);
                state.cutoff
            });
        }
        state.check_exit()
    }

    #[inline(always)]
    fn evaluate(
        &mut self,
        id: Id,
        bound: f64,
        cutoff: f64,
        passes_filter: bool,
    ) -> Flow<Option<f64>> {
        if self.state.consume_budget(1) == 0 {
            return Err(EarlyExit);
        }
        let distance = self.computer.distance_with_cutoff(id, cutoff);
        if let Some(distance) = distance {
            self.state.collect(id, distance, passes_filter);
            self.state.check_bound(id, distance, bound);
        }
        self.state.check_exit().map(|()| distance)
    }
}

/// For the engines, which convert the radius to their own units.
#[cfg(any(feature = "table", feature = "boxes"))]
impl Search<'_, '_> {
    /// The pruning radius for items that would lose a tie. It is negative if none can be a hit.
    #[inline]
    pub(crate) fn tie_pruning_radius(&self) -> f64 {
        self.state.tie_pruning_radius
    }

    #[cfg(feature = "table")]
    pub(crate) fn allows_fallback(&self) -> bool {
        self.state.allows_fallback
    }

    #[inline]
    pub(crate) fn has_epsilon(&self) -> bool {
        self.state.epsilon > 0.0
    }

    /// Whether [`Query::passes_filter`] can be false.
    #[inline]
    pub(crate) fn is_filtered(&self) -> bool {
        self.state.first_id > 0 || self.state.has_filter()
    }
}

/// For the box tree, whose whole query takes a few hundred nanoseconds.
#[cfg(feature = "boxes")]
impl Search<'_, '_> {
    /// Hints that these items will soon be evaluated.
    #[inline]
    pub(crate) fn prefetch(&self, ids: &[Id]) {
        self.computer.prefetch(ids);
    }

    /// Evaluates a candidate that passes the filter and is probably a hit.
    #[inline(always)]
    pub(crate) fn evaluate_likely_hit(&mut self, id: Id) -> Flow {
        self.evaluate(id, 0.0, self.state.cutoff, true).map(drop)
    }
}
