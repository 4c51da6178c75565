//! For each depth, the least contrast that reaches the recall on example queries.

mod trace;

use std::ops::Range;

use metric_core::Request;
use metric_core::algorithm::{Build, Id, Result, cost, rand};
use metric_core::engines::codes::quantile;

use self::trace::{Example, Trace};
use crate::beam::StoppingRule;
use crate::calibration::{Calibration, MIN_HARD_RECALL, TypicalRange, create_rule};
use crate::graph::ProximityGraph;
use crate::search::MAX_OVERHEAD_RATIO;

const MAX_TUNED_DEPTH: usize = 100;
/// The depths that are calibrated. One in between takes the calibration of the next larger.
const DEPTHS: [usize; 12] = [1, 2, 3, 5, 7, 10, 12, 16, 25, 40, 64, MAX_TUNED_DEPTH];
const CONTRAST_COUNT: usize = 96;
const MAX_TRACE_WIDTH: usize = 2000;
/// How many examples are also scanned, to learn what even a wide walk misses.
const SCANNED_EXAMPLE_COUNT: usize = 16;
/// The mean recall must exceed the target by this many standard errors.
const CONFIDENCE_MARGIN: f64 = 0.5;
/// A wide walk is ground truth for a rule only if it scores this many times as many nodes.
const MIN_TRACE_LENGTH_RATIO: f64 = 2.0;
/// The quantile of the tuning walks' lengths above which a walk counts as long.
const LONG_WALK_QUANTILE: f64 = 0.88;
/// The maximum fraction of the allowed misses that the errors of sketches may cause.
const MAX_RERANK_MISS_FRACTION: f64 = 0.25;

/// The contrasts that are tried. They ascend, in steps that grow from 0.003.
fn get_contrast(index: usize) -> f64 {
    0.09 * libm::exp(index as f64 / 30.0) - 0.12
}

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Tuning {
    recall: f64,
    /// One for each of [`DEPTHS`], or `None` where only a scan reaches the recall.
    calibrations: [Option<Calibration>; DEPTHS.len()],
}

impl Tuning {
    pub(crate) fn get_calibration(&self, depth: usize) -> Option<Calibration> {
        let index = DEPTHS.partition_point(|&tuned_depth| tuned_depth < depth);
        match self.calibrations.get(index) {
            Some(&calibration) => calibration,
            None => {
                let [.., shallower, deepest] = self.calibrations;
                Some(deepest?.extrapolate(depth, shallower))
            }
        }
    }

    pub(crate) fn has_calibration(&self) -> bool {
        self.calibrations.iter().any(Option::is_some)
    }

    pub(crate) fn is_valid(&self) -> bool {
        let is_valid = |(calibration, depth): (&Option<Calibration>, usize)| {
            calibration.is_none_or(|calibration| {
                (depth..=MAX_TUNED_DEPTH).contains(&calibration.depth)
                    && calibration.rerank_factor >= 1.0
            })
        };
        self.calibrations.iter().zip(DEPTHS).all(is_valid)
    }

    /// Tunes on items, each held out in turn.
    pub(crate) fn from_items(
        graph: &ProximityGraph,
        build: &Build<'_>,
        recall: f64,
    ) -> Result<Self> {
        let first_node = graph.sampled_count() as usize;
        let node_count = graph.ids.len();
        // Sketches make a walk cheap beside the rest of the build.
        let example_count =
            (node_count / if graph.has_sketches() { 8 } else { 24 }).clamp(64, 1024);
        let offsets =
            rand::seq::index::sample(&mut build.rng(), node_count - first_node, example_count);
        let nodes = offsets.iter().map(|offset| first_node + offset);
        let examples: Vec<_> =
            nodes.map(|node| Example { id: graph.ids[node], node: Some(node as Id) }).collect();
        Self::fit(graph, build, recall, &examples)
    }

    pub(crate) fn fit_queries(
        &self,
        graph: &ProximityGraph,
        build: &Build<'_>,
        query_ids: Range<Id>,
    ) -> Result<Self> {
        const MAX_EXAMPLE_COUNT: usize = 4096;
        let mut examples: Vec<_> = query_ids.map(|id| Example { id, node: None }).collect();
        rand::seq::SliceRandom::shuffle(&mut examples[..], &mut build.rng());
        examples.truncate(MAX_EXAMPLE_COUNT);
        Self::fit(graph, build, self.recall, &examples)
    }

    fn fit(
        graph: &ProximityGraph,
        build: &Build<'_>,
        recall: f64,
        mut examples: &[Example],
    ) -> Result<Self> {
        let true_distances = scan_examples(graph, build, &examples[..SCANNED_EXAMPLE_COUNT])?;
        let rules = DEPTHS.map(|depth| {
            std::array::from_fn(|index| {
                create_rule(depth, get_contrast(index), graph.has_sketches())
            })
        });
        let max_step_count = MAX_OVERHEAD_RATIO * cost::scan(build.len(), build.profile())
            / graph.step_cost(build.profile());
        let mut calibrations = [None; DEPTHS.len()];
        let mut width = 2 * MAX_TUNED_DEPTH;
        loop {
            let traces = record_traces(graph, build, examples, width, &rules)?;
            let trace_length = compute_mean(&traces, |trace| trace.step_count.into());
            // A walk through most of the graph is ground truth for any rule, however long.
            let max_reliable_step_count = match trace_length > 0.5 * graph.ids.len() as f64 {
                true => max_step_count,
                false => max_step_count.min(trace_length / MIN_TRACE_LENGTH_RATIO),
            };
            let estimator =
                RecallEstimator { traces: &traces, true_distances: &true_distances, graph };
            for (depth_index, calibration) in calibrations.iter_mut().enumerate() {
                *calibration = calibration.or_else(|| {
                    estimator.calibrate(DEPTHS[depth_index], recall, max_reliable_step_count)
                });
            }
            let is_widest = max_reliable_step_count == max_step_count
                || width >= graph.ids.len().min(MAX_TRACE_WIDTH);
            if is_widest || calibrations.iter().all(Option::is_some) {
                share_hard_contrasts(&mut calibrations);
                return Ok(Self { recall, calibrations });
            }
            width *= 2;
            examples = &examples[..(examples.len() * 2 / 3).max(examples.len().min(64))];
        }
    }
}

/// A calibration for few hits may stop by the mean of more scores. Hard queries then need the same
/// contrast as they do for that many hits.
fn share_hard_contrasts(calibrations: &mut [Option<Calibration>; DEPTHS.len()]) {
    let by_depth = *calibrations;
    for calibration in calibrations.iter_mut().flatten() {
        if let Some(deeper) = by_depth[DEPTHS.partition_point(|&depth| depth < calibration.depth)] {
            calibration.hard_contrast = calibration.hard_contrast.max(deeper.hard_contrast);
        }
    }
}

/// The distances from each example to its true nearest nodes.
fn scan_examples(
    graph: &ProximityGraph,
    build: &Build<'_>,
    examples: &[Example],
) -> Result<Vec<Vec<f64>>> {
    let mut ids = graph.ids.clone();
    ids.sort_unstable();
    build.map("scanning for examples", examples.len(), |index| {
        let Example { id, node } = examples[index];
        let request = Request::nearest(MAX_TUNED_DEPTH + 1);
        let answer =
            build.search(id, &request, |search| search.evaluate_candidates(&ids, |_| 0.0))?;
        let others = answer.neighbors.iter().filter(|hit| node.is_none() || hit.id != id as usize);
        Ok(others.map(|hit| hit.distance).collect())
    })
}

/// The rule of each depth and each contrast.
type RuleGrid = [[StoppingRule; CONTRAST_COUNT]; DEPTHS.len()];

fn record_traces(
    graph: &ProximityGraph,
    build: &Build<'_>,
    examples: &[Example],
    width: usize,
    rules: &RuleGrid,
) -> Result<Vec<Trace>> {
    let traces = build.map("tuning", examples.len(), |index| {
        let mut trace = None;
        build.search(examples[index].id, &Request::nearest(1), |search| {
            trace = Some(Trace::record(graph, examples[index], width, rules, search)?);
            Ok(())
        })?;
        Ok(trace)
    })?;
    Ok(traces.into_iter().flatten().collect())
}

fn compute_mean(traces: &[Trace], get_value: impl Fn(&Trace) -> f64) -> f64 {
    traces.iter().map(get_value).sum::<f64>() / traces.len() as f64
}

struct RecallEstimator<'a> {
    traces: &'a [Trace],
    /// For the first examples, the distances to their true nearest nodes.
    true_distances: &'a [Vec<f64>],
    graph: &'a ProximityGraph,
}

impl RecallEstimator<'_> {
    /// The cheapest calibration for the `k` nearest, unless it scores over `max_step_count` nodes.
    fn calibrate(&self, k: usize, recall: f64, max_step_count: f64) -> Option<Calibration> {
        /// The mean of a few more scores varies less, and so may give shorter walks.
        const STABLE_DEPTH: usize = 10;
        let rerank_factor = self.fit_rerank_factor(k, recall.max(MIN_HARD_RECALL))?;
        (0..DEPTHS.len())
            .filter(|&index| (k..=k.max(STABLE_DEPTH)).contains(&DEPTHS[index]))
            .filter_map(|index| self.calibrate_at_depth(k, index, recall, rerank_factor))
            .filter(|calibration| calibration.mean_step_count <= max_step_count)
            .min_by(|a, b| a.mean_step_count.total_cmp(&b.mean_step_count))
    }

    fn calibrate_at_depth(
        &self,
        k: usize,
        depth_index: usize,
        recall: f64,
        rerank_factor: f64,
    ) -> Option<Calibration> {
        let depth = DEPTHS[depth_index];
        let trace_recall = recall / self.estimate_completeness(k);
        let misses_recall = |&contrast_index: &usize| {
            let get_stop = |trace: &Trace| trace.stops[depth_index][contrast_index];
            let compute_recall = |trace: &Trace| {
                let max_score = trace.get_score(k) * rerank_factor;
                trace.compute_recall(k, |target| {
                    target.step < get_stop(trace) && target.score <= max_score
                })
            };
            // A query that equals an item must find it, even where all the others tie.
            let own_recall =
                compute_mean(self.traces, |trace| f64::from(trace.own_step < get_stop(trace)));
            self.compute_lower_confidence_bound(compute_recall) < trace_recall
                || own_recall < recall.min(0.5)
        };
        let contrast_index = Vec::from_iter(0..CONTRAST_COUNT).partition_point(misses_recall);
        if contrast_index == CONTRAST_COUNT {
            return None;
        }

        let get_step_count = |trace: &Trace| f64::from(trace.stops[depth_index][contrast_index]);
        let is_truncated =
            |trace: &Trace| f64::from(get_step_count(trace) == f64::from(trace.step_count));
        // Where the wide walk ended first, the rule's cost is unknown, and may be far greater.
        let mean_step_count = compute_mean(self.traces, get_step_count)
            * (1.0 + 4.0 * compute_mean(self.traces, is_truncated));
        let mut step_counts: Vec<f64> = self.traces.iter().map(get_step_count).collect();
        let compute_outlier_factor = |trace: &Trace| {
            self.graph.compute_outlier_factor(&trace.best[..depth.min(trace.best.len())])
        };
        let contrast = get_contrast(contrast_index);
        Some(Calibration {
            depth,
            contrast,
            hard_contrast: Calibration::compute_hard_contrast(contrast, depth, recall),
            rerank_factor,
            mean_step_count,
            long_step_count: quantile(&mut step_counts, LONG_WALK_QUANTILE),
            score_range: TypicalRange::fit(self.traces.iter().map(|trace| trace.get_score(depth))),
            outlier_factor_range: TypicalRange::fit(self.traces.iter().map(compute_outlier_factor)),
            is_squared: self.graph.has_sketches(),
        })
    }

    /// The least ratio to the `depth`-th best score within which nearly all the true neighbors lie.
    fn fit_rerank_factor(&self, depth: usize, recall: f64) -> Option<f64> {
        if !self.graph.has_sketches() {
            return Some(1.0);
        }
        let factors =
            Vec::from_iter((0..200).map(|index| 1.0 + 0.002 * libm::exp(f64::from(index) / 25.0)));
        let misses_too_many = |&factor: &f64| {
            let compute_recall = |trace: &Trace| {
                trace
                    .compute_recall(depth, |target| target.score <= trace.get_score(depth) * factor)
            };
            1.0 - compute_mean(self.traces, compute_recall)
                > MAX_RERANK_MISS_FRACTION * (1.0 - recall)
        };
        factors.get(factors.partition_point(misses_too_many)).copied()
    }

    /// The fraction of the true neighbors that the wide walk finds.
    fn estimate_completeness(&self, depth: usize) -> f64 {
        // Few examples are scanned, so a small depth would give too noisy an estimate.
        let depth = depth.max(32);
        let compute_recall = |(trace, distances): (&Trace, &Vec<f64>)| {
            trace.compute_recall(depth, |target| target.distance <= distances[depth - 1])
        };
        self.traces.iter().zip(self.true_distances).map(compute_recall).sum::<f64>()
            / self.true_distances.len() as f64
    }

    /// [`CONFIDENCE_MARGIN`] standard errors below the mean.
    fn compute_lower_confidence_bound(&self, get_value: impl Fn(&Trace) -> f64) -> f64 {
        let values: Vec<f64> = self.traces.iter().map(get_value).collect();
        let count = values.len() as f64;
        let mean = values.iter().sum::<f64>() / count;
        let variance =
            values.iter().map(|value| (value - mean) * (value - mean)).sum::<f64>() / count;
        mean - CONFIDENCE_MARGIN * (variance / count).sqrt()
    }
}
