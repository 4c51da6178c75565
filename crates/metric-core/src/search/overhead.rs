//! The policy by which an index that is losing to the linear scan falls back to it.

use super::{EarlyExit, Flow, Search, cost};

/// The fraction of a scan's cost that [`Search::charge`] allows. A query that exceeds it takes about
/// 1.5 scans in total.
const MAX_OVERHEAD_RATIO: f64 = 0.4;
/// The same under a filter, whose cost is unknown and is paid by the index too.
const MAX_FILTERED_OVERHEAD_RATIO: f64 = 0.15;

/// The [cost] that a query may spend in an index before a linear scan is preferable.
///
/// Each [`Search`] has one behind [`charge`](Search::charge). An index creates its own if it can
/// predict its remaining work, or if it can hand the scan a list of the items to skip.
#[derive(Clone, Copy, Debug)]
pub struct OverheadBudget {
    spent: f64,
    limit: f64,
    /// `None` until it is needed, since under a filter it takes a sample.
    scan_cost: Option<f64>,
    /// The number of distance computations that `spent` accounts for.
    charged_distance_count: u64,
}

impl OverheadBudget {
    /// A budget of `max_ratio` times the cost of a scan. It is unlimited if the request
    /// [disables the fallback](crate::Request::scan_fallback).
    pub fn new(search: &Search<'_, '_>, max_ratio: f64) -> Self {
        let scan_cost = search.query().scan_cost();
        let is_limited = search.state.allows_fallback && max_ratio < f64::INFINITY;
        Self {
            spent: 0.0,
            limit: if is_limited { max_ratio * scan_cost } else { f64::INFINITY },
            scan_cost: Some(scan_cost),
            charged_distance_count: search.state.stats.calls,
        }
    }

    /// A budget that any index may spend, with no estimate of the scan's cost.
    #[inline]
    pub(super) fn provisional(distance_count: u64) -> Self {
        let limit = cost::MIN_QUERY;
        Self { spent: 0.0, limit, scan_cost: None, charged_distance_count: distance_count }
    }

    /// Records the cost of some work. A negative cost records work that has saved distances.
    #[inline]
    pub fn add_cost(&mut self, nanoseconds: f64) {
        self.spent += nanoseconds;
    }

    /// The total of the recorded costs.
    #[inline]
    pub fn spent(&self) -> f64 {
        self.spent
    }

    /// The cost that may still be spent. It is negative once the budget is exhausted.
    #[inline]
    pub fn remaining(&self) -> f64 {
        self.limit - self.spent
    }

    /// Whether more than the limit has been spent.
    #[inline]
    pub fn is_exhausted(&self) -> bool {
        self.spent > self.limit
    }

    /// Whether the next step would exhaust the budget, and all the remaining steps cost more than a
    /// scan. The latter is unreliable while the radius is still shrinking, so it is consulted last.
    #[inline]
    pub fn prefers_scan(&self, next_cost: f64, estimate_remaining: impl FnOnce() -> f64) -> bool {
        next_cost > self.remaining() && Some(estimate_remaining()) > self.scan_cost
    }
}

impl Search<'_, '_> {
    /// Adds the [cost] of the index's own work to the query's [`OverheadBudget`], which also pays for
    /// evaluating items out of order. If that exhausts it, this completes the query by a linear scan
    /// and exits.
    #[inline]
    #[doc(alias = "add_cost")]
    pub fn charge(&mut self, nanoseconds: f64) -> Flow {
        let state = &mut *self.state;
        // A scan computes the same distances faster. Under a filter it may compute none of them.
        let cost_per_distance = cost::OUT_OF_ORDER
            + match (state.has_filter(), state.profile.prefers_batches) {
                (true, _) => state.profile.cost,
                (false, true) => 0.5 * state.profile.cost,
                (false, false) => 0.0,
            };
        let distance_count = state.stats.calls - state.overhead.charged_distance_count;
        state.overhead.charged_distance_count = state.stats.calls;
        state.overhead.add_cost(nanoseconds + cost_per_distance * distance_count as f64);
        if state.overhead.is_exhausted() { self.check_overhead() } else { Ok(()) }
    }

    /// Replaces a provisional budget with the real one, and falls back if that is exhausted too.
    #[cold]
    fn check_overhead(&mut self) -> Flow {
        let OverheadBudget { spent, scan_cost, .. } = self.state.overhead;
        let has_filter = self.state.has_filter();
        if scan_cost.is_none() {
            // Whatever its selectivity, a scan tests every id against a predicate.
            let min_filtered_limit =
                MAX_FILTERED_OVERHEAD_RATIO * cost::FILTER * self.state.item_count as f64;
            if has_filter && self.state.allow_list.is_none() && spent < min_filtered_limit {
                self.state.overhead.limit = min_filtered_limit;
                return Ok(());
            }
            // The scan evaluates some items again, which a budget or an expensive metric cannot afford.
            let max_ratio = match has_filter {
                _ if self.state.has_budget() => f64::INFINITY,
                true => MAX_FILTERED_OVERHEAD_RATIO,
                false if self.state.minimizes_distance_count() => f64::INFINITY,
                false => MAX_OVERHEAD_RATIO,
            };
            let min_limit = if has_filter { 0.0 } else { 5.0 * cost::MIN_QUERY };
            let budget = OverheadBudget::new(self, max_ratio);
            self.state.overhead =
                OverheadBudget { spent, limit: budget.limit.max(min_limit), ..budget };
        }
        if self.state.overhead.is_exhausted() { self.fall_back_to_scan() } else { Ok(()) }
    }

    /// Completes the query by a linear scan and exits, unless the request disables the fallback.
    #[cold]
    pub(crate) fn fall_back_to_scan(&mut self) -> Flow {
        if !self.state.allows_fallback {
            return Ok(());
        }
        self.allow_reevaluation();
        self.scan(&[]).and(Err(EarlyExit))
    }
}
