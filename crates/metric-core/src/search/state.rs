//! The state of one query: its hits, the radius that they imply, and its counters.

use super::hit::{Hit, sort_hits};
use super::{EarlyExit, Flow, OverheadBudget, TopK, cost};
use crate::error::{Error, Operand, Result};
use crate::job;
use crate::metric::{Distance, Id, Profile, ScoreTransform};
use crate::query::{Answer, Answers, HitOutput, IdFilter, IdList, Neighbor, QueryStats, Request};
use crate::scratch::ScratchVec;
use crate::space::DistanceComputer;

/// The distance count of the first poll for cancellation. Most fast queries end before it.
const FIRST_POLL_DISTANCE_COUNT: u64 = 256;
const POLL_INTERVAL_NANOSECONDS: f64 = 1e6;

/// The map from the ids in one segment of an updatable index to the user's ids. The default is the
/// identity.
#[derive(Clone, Copy, Default)]
pub(crate) struct IdMap<'a> {
    /// The external id of each item, or empty if that is its position. They ascend, so that ties
    /// break the same way under both ids.
    pub(crate) external_ids: &'a [usize],
    /// Whether each item is deleted, or empty if none is.
    pub(crate) tombstones: &'a [bool],
}

impl IdMap<'_> {
    /// The position of an external id, as a binary search returns it.
    #[inline]
    pub(crate) fn find_position(self, id: usize) -> Result<usize, usize> {
        if self.external_ids.is_empty() { Ok(id) } else { self.external_ids.binary_search(&id) }
    }

    #[inline]
    pub(crate) fn is_deleted(self, id: Id) -> bool {
        self.tombstones.get(id as usize) == Some(&true)
    }

    #[inline]
    pub(crate) fn get_external_id(self, id: Id) -> usize {
        self.external_ids.get(id as usize).copied().unwrap_or(id as usize)
    }
}

/// It outlives a [`Search`](super::Search), so that several segments can answer one query.
pub(crate) struct QueryState<'r> {
    filter: Option<&'r IdFilter<'r>>,
    pub(super) allow_list: Option<&'r IdList>,
    /// The minimum external id of a hit.
    min_id: usize,
    max_distance_count: u64,
    pub(super) epsilon: f64,
    pub(super) allows_fallback: bool,

    /// The hits, by external id.
    pub(super) collector: TopK<Hit>,
    /// The requested radius until there are `k` hits, and then the distance of the worst.
    pub(super) radius: f64,
    /// The id of the worst of `k` hits, or `usize::MAX`. A greater id must be nearer to evict it.
    worst_id: usize,
    pub(crate) stats: QueryStats,
    error: Option<Box<Error>>,
    is_out_of_budget: bool,
    next_poll_distance_count: u64,

    // The remaining fields describe the current segment.
    pub(super) profile: &'r Profile,
    pub(super) item_count: usize,
    pub(super) id_map: IdMap<'r>,
    transform: Option<ScoreTransform>,
    /// The minimum id of a hit.
    pub(super) first_id: Id,
    /// The ascending external ids of the hits that must not be collected again.
    inherited_ids: ScratchVec<usize>,
    /// The maximum true distance of a hit.
    pub(super) pruning_radius: f64,
    /// The same for an item that would lose a tie.
    pub(super) tie_pruning_radius: f64,
    /// The radius that the metric is given. Its margin covers the rounding of an early exit.
    pub(super) cutoff: f64,
    pub(super) overhead: OverheadBudget,
}

impl<'r> QueryState<'r> {
    #[inline(always)]
    pub(crate) fn new<D: Distance>(
        request: &'r Request<'r, D>,
        min_id: usize,
        profile: &'r Profile,
    ) -> Self {
        Self {
            filter: request.filter.as_deref(),
            allow_list: request.allow_list.as_deref(),
            min_id,
            max_distance_count: request.budget,
            epsilon: request.epsilon,
            allows_fallback: request.allows_fallback,
            collector: TopK::new(request.k),
            radius: request.get_radius(),
            worst_id: usize::MAX,
            stats: QueryStats::default(),
            error: None,
            is_out_of_budget: false,
            next_poll_distance_count: FIRST_POLL_DISTANCE_COUNT,
            profile,
            item_count: 0,
            id_map: IdMap::default(),
            transform: None,
            first_id: 0,
            inherited_ids: ScratchVec::unallocated(),
            pruning_radius: 0.0,
            tie_pruning_radius: 0.0,
            cutoff: 0.0,
            overhead: OverheadBudget::provisional(0),
        }
    }

    /// Prepares for a search of `item_count` items.
    #[inline]
    pub(crate) fn enter_segment(
        &mut self,
        profile: &'r Profile,
        item_count: usize,
        id_map: IdMap<'r>,
    ) {
        self.profile = profile;
        self.item_count = item_count;
        self.id_map = id_map;
        self.first_id = id_map.find_position(self.min_id).unwrap_or_else(|next| next) as Id;
        self.inherited_ids.clear();
        self.overhead = OverheadBudget::provisional(self.stats.calls);
    }

    #[inline]
    pub(super) fn set_score_transform(&mut self, transform: Option<ScoreTransform>) {
        self.transform = transform;
        if self.radius < f64::INFINITY {
            return self.update_pruning_radii();
        }
        self.cutoff = f64::INFINITY;
        self.pruning_radius = f64::INFINITY;
        self.tie_pruning_radius = f64::INFINITY;
    }

    /// Whether the search has anything left to do.
    #[inline]
    pub(crate) fn is_active(&self) -> bool {
        self.collector.k() > 0 && self.check_exit().is_ok()
    }

    #[inline]
    pub(super) fn check_exit(&self) -> Flow {
        if self.is_out_of_budget || self.error.is_some() { Err(EarlyExit) } else { Ok(()) }
    }

    #[inline]
    pub(super) fn has_budget(&self) -> bool {
        self.max_distance_count != u64::MAX
    }

    #[inline]
    pub(super) fn minimizes_distance_count(&self) -> bool {
        cost::is_expensive(self.profile) || self.has_budget()
    }

    /// Whether anything other than `first_id` excludes items.
    #[inline]
    pub(super) fn has_filter(&self) -> bool {
        self.filter.is_some() || self.allow_list.is_some() || !self.id_map.tombstones.is_empty()
    }

    /// Whether the allow-list is so short that no structure would find the hits sooner than a scan.
    #[inline]
    pub(crate) fn has_short_allow_list(&self) -> bool {
        self.allow_list.is_some_and(|list| list.ids().len() <= 64.max(self.item_count / 256))
    }

    #[inline]
    pub(super) fn passes_filter(&self, id: Id) -> bool {
        (id >= self.first_id) & !self.id_map.is_deleted(id)
            && self.allow_list.is_none_or(|list| list.contains(self.id_map.get_external_id(id)))
            && self.filter.is_none_or(|filter| filter(self.id_map.get_external_id(id)))
    }

    #[inline]
    pub(super) fn loses_ties(&self, id: Id) -> bool {
        self.id_map.get_external_id(id) > self.worst_id
    }

    /// Whether all `k` hits are at distance 0 and precede `id`, so that no later item can be a hit.
    #[inline]
    pub(super) fn is_complete_before(&self, id: Id) -> bool {
        self.tie_pruning_radius < 0.0 && self.loses_ties(id)
    }

    /// Counts as many of `distance_count` computations as the budget allows, and returns that number.
    #[inline]
    pub(super) fn consume_budget(&mut self, distance_count: usize) -> usize {
        if self.stats.calls >= self.next_poll_distance_count && self.poll_cancellation() {
            return 0;
        }
        let allowed_count = (distance_count as u64).min(self.max_distance_count - self.stats.calls);
        self.is_out_of_budget |= allowed_count < distance_count as u64;
        self.stats.calls += allowed_count;
        allowed_count as usize
    }

    /// Validates a computed distance, and keeps the item if it is a hit.
    #[inline(always)]
    pub(super) fn collect(&mut self, id: Id, distance: f64, passes_filter: bool) {
        if !self.profile.is_valid_distance(distance) {
            return self.report_invalid_distance(id, distance);
        }
        if distance > self.radius || !passes_filter {
            return;
        }
        let external_id = self.id_map.get_external_id(id);
        if self.inherited_ids.binary_search(&external_id).is_err()
            && self.reserve_hits(1)
            && self.collector.push(Hit::new(external_id, distance))
        {
            self.follow_threshold();
        }
    }

    /// Like [`collect`](Self::collect), for items that pass the filter. It is faster for the first
    /// hits, most of which would be inserted.
    pub(super) fn collect_all(&mut self, ids: &[Id], distances: &[f64]) {
        let are_all_hits = distances.iter().fold(true, |are_all_hits, &distance| {
            are_all_hits & (distance <= self.radius) & self.profile.is_valid_distance(distance)
        });
        let candidates = ids.iter().zip(distances);
        if !are_all_hits || self.worst_id != usize::MAX || !self.inherited_ids.is_empty() {
            candidates.for_each(|(&id, &distance)| self.collect(id, distance, true));
        } else if self.reserve_hits(ids.len()) {
            let id_map = self.id_map;
            let hits =
                candidates.map(|(&id, &distance)| Hit::new(id_map.get_external_id(id), distance));
            self.collector.extend_with(hits, sort_hits);
            self.follow_threshold();
        }
    }

    /// Returns whether the collector has capacity for `count` more hits. If not, the query fails.
    #[inline(always)]
    fn reserve_hits(&mut self, count: usize) -> bool {
        self.collector.try_reserve(count).map_err(|error| self.fail(error.into())).is_ok()
    }

    #[inline(always)]
    fn follow_threshold(&mut self) {
        if let Some(worst) = self.collector.threshold() {
            self.radius = worst.distance();
            self.worst_id = worst.id;
            self.update_pruning_radii();
        }
    }

    pub(super) fn allow_reevaluation(&mut self) {
        self.inherited_ids = self.collector.as_slice().iter().map(|hit| hit.id).collect();
        self.inherited_ids.sort_unstable();
    }

    /// Fails the query if a distance is below its lower bound, which no metric's can be.
    #[inline(always)]
    pub(super) fn check_bound(&mut self, id: Id, distance: f64, bound: f64) {
        if !self.profile.trusted && self.profile.tolerance.high(distance) < bound {
            self.report_bound_violation(id, distance, bound);
        }
    }

    /// A distance in the units that an algorithm works in.
    #[inline(always)]
    pub(super) fn to_embedding_distance(&self, distance: f64) -> f64 {
        self.transform.map_or(distance, |transform| transform.to_embedding_distance(distance))
    }

    #[inline]
    fn update_pruning_radii(&mut self) {
        let Self { radius, epsilon, profile, .. } = *self;
        let tolerance = profile.tolerance;
        let has_k_hits = self.worst_id != usize::MAX;
        let relaxed_radius =
            if has_k_hits && epsilon > 0.0 { radius.min(radius / (1.0 + epsilon)) } else { radius };
        if let Some(transform) = self.transform {
            self.cutoff = radius;
            self.pruning_radius = match radius == f64::INFINITY {
                true => radius,
                false => tolerance.high(transform.to_embedding_distance(relaxed_radius)),
            };
            self.tie_pruning_radius = self.pruning_radius;
        } else {
            self.cutoff = profile.widen_cutoff(radius);
            self.pruning_radius = tolerance.high(relaxed_radius);
            self.tie_pruning_radius = match profile.integer {
                true => tolerance.high(radius - 1.0).min(self.pruning_radius),
                false => self.pruning_radius,
            };
        }
        if has_k_hits && radius == 0.0 && !profile.is_signed() {
            self.tie_pruning_radius = -1.0;
        }
    }

    /// Returns whether the job is cancelled, in which case the query fails.
    #[cold]
    pub(super) fn poll_cancellation(&mut self) -> bool {
        if job::poll_cancellation() {
            self.fail(Error::Cancelled);
            return true;
        }
        let interval = (POLL_INTERVAL_NANOSECONDS / self.profile.cost) as u64;
        self.next_poll_distance_count = self.stats.calls.saturating_add(interval);
        false
    }

    #[cold]
    fn report_invalid_distance(&mut self, id: Id, value: f64) {
        let to = self.id_map.get_external_id(id);
        self.fail(Error::Distance { from: Operand::Query, to, value });
    }

    #[cold]
    fn report_bound_violation(&mut self, id: Id, distance: f64, bound: f64) {
        let id = self.id_map.get_external_id(id);
        self.fail(Error::from_bound_violation(id, distance, bound, self.profile.triangle));
    }

    /// Fails the query, unless it has failed already.
    #[cold]
    pub(crate) fn fail(&mut self, error: Error) {
        self.error.get_or_insert(Box::new(error));
    }

    /// Replaces an invalid distance with the closure's error that it stood for.
    #[inline]
    pub(crate) fn attach_metric_error(&mut self, computer: &mut dyn DistanceComputer) {
        if let Some(error) = self.error.take() {
            self.error = Some(error.caused_by(computer.take_error()).into());
        }
    }

    /// Returns the query's error, or else whether it ran to completion with no approximation.
    #[inline(always)]
    fn finish(&mut self) -> Result<bool> {
        job::check_not_cancelled()?;
        if let Some(error) = self.error.take() {
            return Err(*error);
        }
        let used_epsilon = self.epsilon > 0.0 && self.worst_id != usize::MAX;
        Ok(!self.is_out_of_budget && !used_epsilon)
    }

    /// The answer to a single query.
    #[inline(always)]
    pub(crate) fn take_answer<D: Distance>(&mut self, is_index_exact: bool) -> Result<Answer<D>> {
        let exact = self.finish()? && is_index_exact;
        let hits = self.collector.sort_with(sort_hits);
        let mut neighbors = Vec::new();
        // Only a large allocation can be expected to fail, and the fallible call is slower.
        match hits.len() {
            count @ ..=4096 => neighbors = Vec::with_capacity(count),
            count => neighbors.try_reserve_exact(count)?,
        }
        let to_neighbor =
            |hit: &Hit| Neighbor { id: hit.id, distance: D::from_f64(hit.distance()) };
        neighbors.extend(hits.iter().map(to_neighbor));
        Ok(Answer { neighbors, exact, stats: self.stats })
    }

    /// Appends the answer to those of a batch.
    pub(crate) fn write_answer(
        &mut self,
        is_index_exact: bool,
        answers: &mut Answers,
    ) -> Result<()> {
        let exact = self.finish()? && is_index_exact;
        let hits = match answers.output {
            HitOutput::Sorted => self.collector.sort_with(sort_hits),
            HitOutput::Unsorted | HitOutput::Count => self.collector.as_slice(),
        };
        let ids = hits.iter().map(|hit| hit.id);
        answers.push(ids, hits.iter().map(|hit| hit.distance()), self.stats, exact)
    }
}
