//! Builds an index, times its queries, counts their work, and checks their hits against the scan's.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use metric_cli::invocation::Invocation;
use metric_cli::terminal::create_progress_bar;
use metric_core::algorithm::NO_STRUCTURE;
use metric_core::{Answer, Error, Neighbor, QueryStats, Request};
use metric_search::AutoBuilder;
use metric_search::any::{AnyIndex, AnySpace};
use metric_search::catalogue::IndexEntry;

use super::plan::{BuildPlan, OrSkipped};

/// The queries are timed again up to this many times, while the total is below [`MIN_TOTAL_TIME`].
const MAX_REPEAT_COUNT: usize = 5;
const MIN_TOTAL_TIME: Duration = Duration::from_millis(500);
/// The maximum number of the scan's hits, over all the queries.
const MAX_HIT_COUNT: usize = 100_000_000;
/// The `pivots` setting that forces a table, where the default builds none.
const FORCED_PIVOT_COUNT: usize = 32;

pub struct Measurements {
    pub plan: BuildPlan,
    pub is_exact: bool,
    pub build_seconds: f64,
    pub build_distances: u64,
    pub bytes: usize,
    /// The structure that it built.
    pub description: String,
    pub query_microseconds: f64,
    /// The work of the timed queries, which may fall back to the scan.
    pub timed_work: Work,
    /// The work of the algorithm with no fallback. It is `None` if it has no structure to count.
    pub own_work: Option<Work>,
    /// The structure behind `own_work`, if that took a second build.
    pub forced_description: Option<String>,
    pub accuracy: Accuracy,
}

impl Measurements {
    pub fn entry(&self) -> &'static IndexEntry {
        self.plan.index
    }

    pub fn name(&self) -> &'static str {
        self.entry().name
    }

    pub fn is_scan(&self) -> bool {
        self.name() == "scan"
    }

    /// Whether this is an index that built no structure, so that every query is a scan.
    pub fn lacks_structure(&self) -> bool {
        !self.is_scan() && self.description == NO_STRUCTURE
    }

    /// Whether its timed queries are in effect scans, so that any speedup is noise.
    pub fn is_effectively_scan(&self, scan: &Self) -> bool {
        let count_calls = |work: Work| work.to_mean(work.stats.calls);
        self.lacks_structure()
            || !self.is_scan() && count_calls(self.timed_work) >= 0.9 * count_calls(scan.timed_work)
    }

    /// Whether its hits were exact. `auto` is excluded because it builds one of the other indexes,
    /// whose own crate is a smaller dependency.
    pub fn is_recommendable(&self) -> bool {
        self.name() != "auto" && self.is_exact && self.accuracy.first_mismatch.is_none()
    }

    /// An error message, if an exact index disagreed with the scan.
    pub fn describe_mismatch(&self) -> Option<String> {
        let query_index = self.accuracy.first_mismatch.filter(|_| self.is_exact)?;
        Some(format!(
            "{} is exact, but disagrees with the scan on query {query_index}",
            self.name()
        ))
    }
}

/// The total work of one pass over the queries.
#[derive(Clone, Copy, Default)]
pub struct Work {
    pub query_count: usize,
    stats: QueryStats,
}

impl Work {
    pub fn add_query(&mut self, stats: QueryStats) {
        self.query_count += 1;
        self.stats += stats;
    }

    pub fn distance_count(self) -> u64 {
        self.stats.distances()
    }

    pub fn distances_per_query(self) -> f64 {
        self.to_mean(self.distance_count())
    }

    pub fn bounds_per_query(self) -> f64 {
        self.to_mean(self.stats.bounds)
    }

    /// The fraction of the queries that a linear scan completed.
    pub fn fallback_ratio(self) -> f64 {
        self.to_mean(self.stats.fallbacks)
    }

    /// The part of [`distances_per_query`](Self::distances_per_query) that those scans computed.
    pub fn fallback_distances_per_query(self) -> f64 {
        self.to_mean(self.stats.fallback_calls)
    }

    fn to_mean(self, total: u64) -> f64 {
        total as f64 / self.query_count as f64
    }
}

/// Measures indexes. The first must be the scan, whose hits are the ground truth.
pub struct Evaluator<'a> {
    invocation: &'a Invocation,
    space: AnySpace,
    ground_truth: Vec<Vec<Neighbor<f64>>>,
}

impl<'a> Evaluator<'a> {
    pub fn new(invocation: &'a Invocation) -> Result<Self> {
        let data = &invocation.data;
        let space = data.dataset.metric_space().map_err(|error| data.explain_error(error))?;
        Ok(Self { invocation, space, ground_truth: Vec::new() })
    }

    pub fn measure_index(&mut self, plan: BuildPlan) -> Result<OrSkipped<Measurements>> {
        let build = |settings: &AutoBuilder| self.space.build(settings);
        let (index, build_time) = match plan.build_index(self.invocation, build)? {
            Ok(built) => built,
            Err(reason) => return Ok(Err(reason)),
        };
        let (work, accuracy, first_pass_time) = self.check_queries(&index, plan)?;
        let pass_time = self.repeat_timing(&index, work.query_count, first_pass_time)?;
        let mut measurements = Measurements {
            plan,
            is_exact: index.is_exact(),
            build_seconds: build_time.as_secs_f64(),
            build_distances: index.build_stats().calls,
            bytes: index.bytes(),
            description: index.summary(),
            query_microseconds: pass_time.as_secs_f64() * 1e6 / work.query_count as f64,
            timed_work: work,
            own_work: Some(work),
            forced_description: None,
            accuracy,
        };

        if measurements.lacks_structure() {
            // The statistics count a fallback only from a structure.
            let stats = &mut measurements.timed_work.stats;
            stats.fallbacks = work.query_count as u64;
            stats.fallback_calls = stats.calls;
            measurements.own_work = None;
            if let Some(forced_index) = self.force_table(plan)? {
                measurements.own_work =
                    self.count_own_work(&forced_index, plan, work.query_count)?;
                measurements.forced_description = Some(forced_index.summary());
            }
        } else if work.stats.fallbacks > 0 {
            measurements.own_work = self.count_own_work(&index, plan, work.query_count)?;
        }
        Ok(Ok(measurements))
    }

    fn search(
        &self,
        index: &AnyIndex,
        query_index: usize,
        request: &Request<'_, f64>,
    ) -> Result<Answer<f64>> {
        let answer = index.search(self.invocation.queries().dataset.items(), query_index, request);
        answer.map_err(|error| self.invocation.data.explain_error(error))
    }

    /// The first pass over the queries. Returns their work, their accuracy and their total time.
    fn check_queries(
        &mut self,
        index: &AnyIndex,
        plan: BuildPlan,
    ) -> Result<(Work, Accuracy, Duration)> {
        let query_count = match self.ground_truth.len() {
            0 => self.invocation.queries().dataset.items().len(),
            count => count,
        };
        let progress_bar = create_progress_bar(plan.index.name, "searching", query_count);
        let request = self.invocation.query.to_request();
        let mut work = Work::default();
        let mut accuracy = Accuracy::default();
        let mut total_time = Duration::ZERO;
        for query_index in 0..query_count {
            let start = Instant::now();
            let Answer { neighbors: hits, stats, .. } =
                self.search(index, query_index, &request)?;
            total_time += start.elapsed();
            if query_index == self.ground_truth.len() {
                self.ground_truth.push(hits.clone());
            }
            accuracy.add_query(&hits, &self.ground_truth[query_index]);
            ensure!(
                accuracy.expected_count <= MAX_HIT_COUNT,
                "the queries have over {MAX_HIT_COUNT} hits in all; lower --radius or -k, or give fewer"
            );
            work.add_query(stats);
            progress_bar.inc(1);
            if plan.exceeds_query_timeout(total_time) {
                break;
            }
        }
        Ok((work, accuracy, total_time))
    }

    /// The minimum time of a pass over the first `query_count` queries.
    fn repeat_timing(
        &self,
        index: &AnyIndex,
        query_count: usize,
        first_pass_time: Duration,
    ) -> Result<Duration> {
        let request = self.invocation.query.to_request();
        let mut min_time = first_pass_time;
        let mut total_time = first_pass_time;
        for _ in 0..MAX_REPEAT_COUNT {
            if total_time >= MIN_TOTAL_TIME {
                break;
            }
            let start = Instant::now();
            for query_index in 0..query_count {
                black_box(self.search(index, query_index, &request)?);
            }
            let pass_time = start.elapsed();
            min_time = min_time.min(pass_time);
            total_time += pass_time;
        }
        Ok(min_time)
    }

    /// The work of the first `query_count` queries with the fallback disabled. It is `None` if the
    /// structure cannot answer them, so that each is a scan even then.
    fn count_own_work(
        &self,
        index: &AnyIndex,
        plan: BuildPlan,
        query_count: usize,
    ) -> Result<Option<Work>> {
        let progress_bar = create_progress_bar(plan.index.name, "counting", query_count);
        let request = self.invocation.query.to_request().scan_fallback(false);
        let mut work = Work::default();
        let start = Instant::now();
        while work.query_count < query_count {
            work.add_query(self.search(index, work.query_count, &request)?.stats);
            progress_bar.inc(1);
            if plan.exceeds_query_timeout(start.elapsed()) {
                break;
            }
        }
        Ok((work.fallback_ratio() < 1.0).then_some(work))
    }

    /// Builds the index again with an explicit `pivots` setting, if it has that setting.
    fn force_table(&self, plan: BuildPlan) -> Result<Option<AnyIndex>> {
        if plan.index.name == "auto" {
            return Ok(None);
        }
        let pivot_count = FORCED_PIVOT_COUNT.min(self.space.items().len().isqrt());
        let build = |settings: &AutoBuilder| match self
            .space
            .build(&settings.clone().setting("pivots", pivot_count))
        {
            Err(Error::Parameter { .. }) => Ok(None),
            result => result.map(Some),
        };
        let index = plan.build_index(self.invocation, build)?.ok().and_then(|(index, _)| index);
        Ok(index.filter(|index| index.summary() != NO_STRUCTURE))
    }
}

/// How the hits of some queries compare with the ground truth.
#[derive(Default)]
pub struct Accuracy {
    query_count: usize,
    first_mismatch: Option<usize>,
    expected_count: usize,
    found_count: usize,
    /// The number of queries with fewer hits than expected.
    incomplete_count: usize,
    relative_error_count: usize,
    relative_error_sum: f64,
}

impl Accuracy {
    fn add_query(&mut self, hits: &[Neighbor<f64>], expected: &[Neighbor<f64>]) {
        if hits != expected {
            self.first_mismatch.get_or_insert(self.query_count);
        }
        self.query_count += 1;
        self.expected_count += expected.len();
        self.incomplete_count += usize::from(hits.len() < expected.len());
        let max_distance = expected.last().map_or(f64::NEG_INFINITY, |hit| hit.distance);
        self.found_count +=
            hits.iter().take(expected.len()).filter(|hit| hit.distance <= max_distance).count();
        for (hit, expected_hit) in hits.iter().zip(expected) {
            if expected_hit.distance > 0.0 {
                self.relative_error_count += 1;
                self.relative_error_sum += hit.distance / expected_hit.distance - 1.0;
            }
        }
    }

    /// The fraction of the true hits that were found. A hit as near as the true k-th counts.
    pub fn recall(&self) -> f64 {
        match self.expected_count {
            0 => 1.0,
            expected_count => self.found_count as f64 / expected_count as f64,
        }
    }

    /// The mean ratio of the i-th distance found to the true i-th, minus 1.
    pub fn distance_error(&self) -> f64 {
        self.relative_error_sum / self.relative_error_count.max(1) as f64
    }

    /// The fraction of the queries that found fewer hits than the scan.
    pub fn miss_ratio(&self) -> f64 {
        self.incomplete_count as f64 / self.query_count as f64
    }
}
