//! Which indexes to build. The candidates for a metric are compared by their counted work.
//!
//! A candidate is first screened on the leading items, and is built in full only if it might win.

use metric_core::algorithm::*;
use metric_core::{NoStructure, Norm};

use super::trial::{Trial, Workload, compute_geometric_mean};
use super::{AutoBuilder, BuiltIndex, Choice};
use crate::catalogue::{INDEXES, IndexEntry, Job, Priority};

/// The cost of a build, in scans, for any metric and number of items.
const SCANS_PER_BUILD: usize = 300;
/// The query cost below which no other candidate can be faster by enough to repay its build.
const SUFFICIENT_QUERY_COST: f64 = 4000.0;
/// The scan cost below which an index that plans itself is not tried beside others. Planning takes
/// milliseconds, which so fast a scan would seldom lose.
const MIN_PLANNED_SCAN_COST: f64 = 32_000.0;
/// The numbers of items on which a candidate is screened.
const SCREENING_SIZES: [usize; 2] = [1024, 4096];
/// The ratio of costs at which a candidate replaces the incumbent.
const MIN_SPEEDUP: f64 = 1.3;
/// The ratio of an index's query cost to a batched scan's above which each batch compares the two.
const MIN_SHARED_SCAN_COST_RATIO: f64 = 0.2;
const NEAREST_WORKLOADS: [Workload; 2] = [Workload::Nearest(1), Workload::Nearest(10)];
const TRIAL_REASON: &str = "it did the least work on sample queries";

pub(super) struct Selector<'a> {
    pub(super) settings: &'a AutoBuilder,
    pub(super) build: &'a Build<'a>,
}

/// An index that supports the job.
pub(super) type Candidate = (Priority, &'static IndexEntry);

/// A built candidate and the cost of its queries.
struct Measured {
    index: BuiltIndex,
    cost: f64,
}

impl Selector<'_> {
    pub(super) fn select(&self) -> Result<Choice> {
        let scan_cost = cost::scan(self.build.len(), self.build.profile());
        if self.settings.queries.is_some_and(|query_count| query_count < SCANS_PER_BUILD) {
            return self
                .select_by_name(NoStructure::NAME, "so few queries would not repay a build");
        }
        if self.build.len() < 16 || scan_cost < cost::MIN_QUERY {
            return self.select_by_name(NoStructure::NAME, "so few items are fastest to scan");
        }
        let mut candidates = self.list_candidates(true);
        let is_exact = self.settings.is_exact();
        if candidates.len() > 1 && scan_cost < MIN_PLANNED_SCAN_COST {
            candidates.retain(|&(priority, _)| priority != Priority::General);
        }
        match candidates[..] {
            _ if !is_exact => {}
            [] => {
                let reason = "the distance is not a metric, and has no lower bound";
                return self.select_by_name(NoStructure::NAME, reason);
            }
            [(Priority::Alternative, _)] if scan_cost < SUFFICIENT_QUERY_COST => {
                return self.select_by_name(NoStructure::NAME, "so few items are fastest to scan");
            }
            [(Priority::Specialist | Priority::General, entry)] => {
                return self.select_by_name(entry.name, "it suits the metric");
            }
            _ => {}
        }

        let trial = Trial::new(self.build);
        let range_workload = self.settings.radius.map(|radius| [Workload::Within(radius)]);
        let workloads =
            range_workload.as_ref().map_or(&NEAREST_WORKLOADS[..], |workloads| workloads);
        let mut rejected = Vec::new();
        let mut best = self.select_exact(&candidates, &trial, workloads, &mut rejected)?;
        let mut reason = TRIAL_REASON;
        if !is_exact
            && let Some(approximate) = self.select_approximate(best.cost, &trial, workloads)?
        {
            best = approximate;
            reason = "it is fastest where some misses are allowed";
        }
        let range_index = match self.settings.radius {
            None => self.select_range_index(&best.index, &candidates, &trial, rejected)?,
            Some(_) => None,
        };
        let shares_scan = best.index.entry.is_exact
            && best.cost > MIN_SHARED_SCAN_COST_RATIO * self.estimate_batched_scan_cost();
        Ok(Choice { primary: best.index, reason: reason.into(), range_index, shares_scan })
    }

    pub(super) fn select_by_name(&self, name: &str, reason: &str) -> Result<Choice> {
        let primary = BuiltIndex::build(IndexEntry::named(name)?, self.settings, self.build)?;
        // An index that the user has named is never replaced by the scan.
        let shares_scan = self.settings.index.is_none();
        Ok(Choice { primary, reason: reason.into(), range_index: None, shares_scan })
    }

    fn estimate_batched_scan_cost(&self) -> f64 {
        self.build.len() as f64 * cost::shared_distance(self.build.profile())
    }

    /// The exact or the approximate indexes that support the job, the likeliest winner first.
    fn list_candidates(&self, is_exact: bool) -> Vec<Candidate> {
        let job = Job {
            profile: self.build.profile(),
            item_count: self.build.len(),
            radius: self.settings.radius,
        };
        let entries = INDEXES.iter().filter(|entry| entry.is_exact == is_exact);
        let mut candidates: Vec<Candidate> = entries
            .filter_map(|entry| Some(((entry.properties.get_priority)(&job)?, entry)))
            .collect();
        candidates.sort_by_key(|&(priority, _)| priority);
        candidates
    }

    /// The cheapest candidate. The others that were built are appended to `rejected`.
    fn select_exact(
        &self,
        candidates: &[Candidate],
        trial: &Trial<'_>,
        workloads: &[Workload],
        rejected: &mut Vec<BuiltIndex>,
    ) -> Result<Measured> {
        let scan_cost = cost::scan(self.build.len(), self.build.profile());
        let mut best = None;
        for (rank, &(priority, entry)) in candidates.iter().enumerate() {
            let best_cost = best.as_ref().map_or(scan_cost, |best: &Measured| best.cost);
            if best.is_some() && best_cost < SUFFICIENT_QUERY_COST {
                break;
            }
            let is_screened = priority != Priority::General || best.is_some();

            let max_cost = if rank == 0 { best_cost } else { best_cost / MIN_SPEEDUP };
            if is_screened
                && compute_geometric_mean(&self.predict_costs(entry, workloads)?) > max_cost
            {
                continue;
            }
            let index = BuiltIndex::build(entry, self.settings, self.build)?;
            let cost = trial.measure_mean_cost(&index, workloads)?;
            if cost < max_cost || !is_screened {
                rejected
                    .extend(best.replace(Measured { index, cost }).map(|previous| previous.index));
            } else {
                rejected.push(index);
            }
        }
        match best {
            Some(best) => Ok(best),
            None => Ok(Measured {
                index: BuiltIndex::build(
                    IndexEntry::named(NoStructure::NAME)?,
                    self.settings,
                    self.build,
                )?,
                cost: scan_cost,
            }),
        }
    }

    /// For each workload, an optimistic estimate of a candidate's cost on all the items, from its growth
    /// on the leading ones.
    pub(super) fn predict_costs(
        &self,
        entry: &'static IndexEntry,
        workloads: &[Workload],
    ) -> Result<Vec<f64>> {
        /// Pruning improves with the number of items, so the exponent of the growth falls.
        const EXPONENT_DISCOUNT: f64 = 0.85;
        let [small_size, large_size] = SCREENING_SIZES;
        if self.build.len() <= 2 * large_size
            || entry.properties.needs_dense_neighbors && workloads == NEAREST_WORKLOADS
        {
            return Ok(vec![0.0; workloads.len()]);
        }
        let measure_prefix = |size| {
            self.build.with_prefix(size, |prefix| {
                let index = BuiltIndex::build(entry, self.settings, prefix)?;
                Trial::new(prefix).measure_costs(&index, workloads)
            })
        };
        let extrapolate = |(small_cost, large_cost): (f64, f64)| {
            let measured_exponent =
                libm::log(large_cost / small_cost) / libm::log((large_size / small_size) as f64);
            let is_pruning = large_cost < cost::scan(large_size, self.build.profile());
            let exponent = if is_pruning {
                EXPONENT_DISCOUNT * measured_exponent.clamp(0.0, 1.0)
            } else {
                1.0
            };
            large_cost * libm::pow(self.build.len() as f64 / large_size as f64, exponent)
        };
        Ok(measure_prefix(small_size)?
            .into_iter()
            .zip(measure_prefix(large_size)?)
            .map(extrapolate)
            .collect())
    }

    /// The cheapest approximate index, if it is clearly cheaper than the exact one.
    fn select_approximate(
        &self,
        exact_cost: f64,
        trial: &Trial<'_>,
        workloads: &[Workload],
    ) -> Result<Option<Measured>> {
        /// About the fewest nodes that a walk scores.
        const MIN_WALK_LENGTH: f64 = 256.0;
        let profile = self.build.profile();
        let has_sketches =
            profile.coordinates.is_some_and(|coordinates| coordinates.norm == Norm::L2);
        let step_cost = if has_sketches { cost::NODE } else { cost::scattered_distance(profile) };
        if exact_cost / MIN_SPEEDUP < MIN_WALK_LENGTH * step_cost {
            return Ok(None);
        }
        let mut best: Option<Measured> = None;
        for (_, entry) in self.list_candidates(false) {
            let index = BuiltIndex::build(entry, self.settings, self.build)?;
            let cost = trial.measure_mean_cost(&index, workloads)?;
            if cost < best.as_ref().map_or(exact_cost / MIN_SPEEDUP, |best| best.cost) {
                best = Some(Measured { index, cost });
            }
        }
        Ok(best)
    }
}
