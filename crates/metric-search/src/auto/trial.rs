//! The cost of a structure, from the work that it counts on sample queries. No clock is read.

use std::cell::RefCell;

use metric_core::algorithm::*;
use metric_core::{Answer, NoStructure, Request};

use super::BuiltIndex;

const MIN_QUERY_COUNT: usize = 6;
const MAX_QUERY_COUNT: usize = 24;
/// The minimum number of items for each sample query, so that a trial costs little beside a build.
const MIN_ITEMS_PER_QUERY: usize = 128;

/// The cost of a distance to an item that an index has selected, relative to one in a scan.
const SCATTERED_COST_RATIO: f64 = 1.3;

/// A kind of query.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) enum Workload {
    /// The `k` nearest other items.
    Nearest(usize),
    Within(f64),
}

/// The name of an index, a workload, and the answers to the sample queries.
type CachedAnswers = (&'static str, Workload, Vec<Answer<f64>>);

/// Sample queries, which are items of the build.
pub(super) struct Trial<'a> {
    build: &'a Build<'a>,
    query_ids: Vec<Id>,
    cache: RefCell<Vec<CachedAnswers>>,
}

impl<'a> Trial<'a> {
    pub(super) fn new(build: &'a Build<'a>) -> Self {
        let query_count =
            (build.len() / MIN_ITEMS_PER_QUERY).clamp(MIN_QUERY_COUNT, MAX_QUERY_COUNT);
        Self {
            build,
            query_ids: build.sample(&mut build.rng(), query_count),
            cache: RefCell::default(),
        }
    }

    fn get_answers(&self, index: &BuiltIndex, workload: Workload) -> Result<Vec<Answer<f64>>> {
        let mut cache = self.cache.borrow_mut();
        let key = (index.entry.name, workload);
        if let Some((.., answers)) = cache.iter().find(|entry| (entry.0, entry.1) == key) {
            return Ok(answers.clone());
        }
        let mut answers = self.run_queries(&index.structure, workload)?;
        if let Workload::Within(_) = workload {
            // Only their statistics are used, and the hits may be many.
            answers.iter_mut().for_each(|answer| answer.neighbors = Vec::new());
        }
        cache.push((key.0, workload, answers.clone()));
        Ok(answers)
    }

    fn run_queries(
        &self,
        structure: &AnyStructure,
        workload: Workload,
    ) -> Result<Vec<Answer<f64>>> {
        let request = match workload {
            // The query itself is one of the hits.
            Workload::Nearest(k) => Request::nearest(k + 1),
            Workload::Within(radius) => Request::within(radius),
        };
        let build = self.build;
        let search_all = |query_ids: &[Id]| {
            self.build.map("trying queries", query_ids.len(), |index| {
                build.search(query_ids[index], &request, |search| structure.search(search))
            })
        };
        let (first_ids, other_ids) = self.query_ids.split_at(MIN_QUERY_COUNT);
        let mut answers = search_all(first_ids)?;
        // More scans would only confirm that the structure does not prune.
        if !answers.iter().all(|answer| is_scan(&answer.stats, self.build.len())) {
            answers.extend(search_all(other_ids)?);
        }
        Ok(answers)
    }

    /// The mean cost of a query, in the units of [`cost`].
    pub(super) fn measure_cost(&self, index: &BuiltIndex, workload: Workload) -> Result<f64> {
        let profile = self.build.profile();
        if index.structure.downcast::<NoStructure>().is_some() {
            return Ok(cost::scan(self.build.len(), profile));
        }
        let compute_cost = |answer: &Answer<f64>| {
            estimate_query_cost(&index.structure, &answer.stats, profile, self.build.len())
        };
        let answers = self.get_answers(index, workload)?;
        Ok(answers.iter().map(compute_cost).sum::<f64>() / answers.len() as f64)
    }

    pub(super) fn measure_costs(
        &self,
        index: &BuiltIndex,
        workloads: &[Workload],
    ) -> Result<Vec<f64>> {
        workloads.iter().map(|&workload| self.measure_cost(index, workload)).collect()
    }

    /// The geometric mean of the costs of several workloads.
    pub(super) fn measure_mean_cost(
        &self,
        index: &BuiltIndex,
        workloads: &[Workload],
    ) -> Result<f64> {
        Ok(compute_geometric_mean(&self.measure_costs(index, workloads)?))
    }

    /// The median distance to the nearest item that is not a duplicate, if most queries have one nearby.
    pub(super) fn find_typical_distance(&self, index: &BuiltIndex) -> Result<Option<f64>> {
        let answers = self.get_answers(index, Workload::Nearest(10))?;
        let find_first_positive = |answer: &Answer<f64>| {
            answer.neighbors.iter().map(|hit| hit.distance).find(|&distance| distance > 0.0)
        };
        let mut distances: Vec<f64> = answers.iter().filter_map(find_first_positive).collect();
        distances.sort_unstable_by(f64::total_cmp);
        Ok(distances.get(distances.len() / 2).copied())
    }
}

fn is_scan(stats: &QueryStats, item_count: usize) -> bool {
    stats.calls as f64 >= 0.75 * item_count as f64
}

/// The cost of the work that a query has counted, in the units of [`cost`].
pub(super) fn estimate_query_cost(
    structure: &AnyStructure,
    stats: &QueryStats,
    profile: &Profile,
    item_count: usize,
) -> f64 {
    let distance_cost = match is_scan(stats, item_count) {
        true => profile.cost,
        false => cost::OUT_OF_ORDER + SCATTERED_COST_RATIO * profile.cost,
    };
    cost::MIN_QUERY / 2.0
        + stats.calls as f64 * distance_cost
        + structure.estimate_overhead(stats, profile)
}

pub(super) fn compute_geometric_mean(costs: &[f64]) -> f64 {
    libm::pow(costs.iter().product(), 1.0 / costs.len() as f64)
}
