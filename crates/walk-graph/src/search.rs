//! One query: a walk that widens until its calibration predicts the recall, or else a scan.

use metric_core::algorithm::{
    EarlyExit, Flow, Id, OverheadBudget, Query, ScratchVec, Search, cost,
};

use crate::beam::{Key, StoppingRule};
use crate::calibration::{Calibration, WalkPlan};
use crate::graph::ProximityGraph;
use crate::layers::{DEGREE, NodeScorer, Walk};
use crate::sketch::{QueryWeights, Sketch};
use crate::tuning::Tuning;

/// The fraction of the cost of a scan, of the items or of their sketches, that a walk may spend.
pub(crate) const MAX_OVERHEAD_RATIO: f64 = 0.5;
/// The number of nearest nodes that a range query first looks for.
const INITIAL_RANGE_DEPTH: usize = 10;
/// The maximum depth. The beam is a sorted list, and a longer one is slow to insert into.
const MAX_DEPTH: usize = 4096;
/// How many times the length of a long walk an outlier is given to reach a nearer region.
const MAX_OUTLIER_LENGTH_RATIO: f64 = 8.0;
/// How many times the length of a long walk an inlier must have walked to avoid a scan.
const MIN_INLIER_LENGTH_RATIO: f64 = 2.0;
/// The minimum number of candidates that a scan of the sketches re-ranks.
const MIN_SCAN_RERANK_COUNT: usize = 256;

/// Scores nodes by their distance from a query, or by its estimate from sketches.
pub(crate) struct QueryScorer<'s, 'a, 'r> {
    graph: &'s ProximityGraph,
    pub(crate) search: &'s mut Search<'a, 'r>,
    weights: Option<(QueryWeights, &'s [Sketch])>,
}

pub(crate) type QueryWalk<'s, 'a, 'r> = Walk<'s, QueryScorer<'s, 'a, 'r>>;

impl NodeScorer for QueryScorer<'_, '_, '_> {
    type Error = EarlyExit;

    #[inline]
    fn prefetch(&self, nodes: &[Id]) -> bool {
        let Some((_, sketches)) = &self.weights else { return false };
        Sketch::prefetch(sketches, nodes);
        true
    }

    #[inline]
    fn score(&mut self, nodes: &[Id], scores: &mut [f64]) -> Flow {
        if let Some((weights, sketches)) = &self.weights {
            weights.estimate_distances(sketches, nodes, scores);
            self.search.stats().bounds += nodes.len() as u64;
            return Ok(());
        }
        let mut ids = [0; DEGREE];
        ids.iter_mut().zip(nodes).for_each(|(id, &node)| *id = self.graph.ids[node as usize]);
        self.search.distances(&ids[..nodes.len()], |_| 0.0, scores)
    }
}

/// When a query's walk falls back to a scan, and to which.
struct FallbackPolicy {
    /// The number of nodes that the walk may score.
    max_step_count: usize,
    /// Whether scanning the sketches is cheaper than scanning the items.
    prefers_sketch_scan: bool,
}

impl FallbackPolicy {
    fn new(graph: &ProximityGraph, search: &Search<'_, '_>, selectivity: f64) -> Self {
        let item_scan_limit = OverheadBudget::new(search, MAX_OVERHEAD_RATIO).remaining();
        let sketch_scan_limit =
            MAX_OVERHEAD_RATIO * graph.compute_sketch_scan_cost(search, selectivity);
        let prefers_sketch_scan = sketch_scan_limit < item_scan_limit;
        // A request that disables the fallback lifts both limits.
        let max_cost = if prefers_sketch_scan && item_scan_limit.is_finite() {
            sketch_scan_limit
        } else {
            item_scan_limit
        };
        let max_step_count = (max_cost / graph.step_cost(search.profile())) as usize;
        Self { max_step_count, prefers_sketch_scan }
    }
}

impl ProximityGraph {
    pub(crate) fn start_walk<'s, 'a, 'r>(
        &'s self,
        search: &'s mut Search<'a, 'r>,
    ) -> QueryWalk<'s, 'a, 'r> {
        let weights = self
            .sketches
            .as_ref()
            .map(|(sketcher, sketches)| (sketcher.compute_weights(search), &sketches[..]));
        Walk::new(&self.layers, QueryScorer { graph: self, search, weights })
    }

    pub(crate) fn search(&self, tuning: &Tuning, search: &mut Search<'_, '_>) -> Flow {
        let selectivity = search.query().selectivity();
        let is_filtered = selectivity < 1.0;
        let FallbackPolicy { max_step_count, prefers_sketch_scan } =
            FallbackPolicy::new(self, search, selectivity);
        let find_calibration = |depth: usize| {
            let calibration = tuning.get_calibration(depth)?;
            (calibration.mean_step_count <= max_step_count as f64 && depth <= MAX_DEPTH)
                .then_some(calibration)
        };
        // The number of nearest nodes that must be found to hold the hits.
        let mut depth = (search.query().k as f64 / selectivity).ceil() as usize;
        if search.pruning_radius() < f64::INFINITY {
            depth = depth.min(INITIAL_RANGE_DEPTH);
        }
        if find_calibration(depth).is_none() && !prefers_sketch_scan {
            return search.scan(&[]);
        }

        let mut walk = self.start_walk(search);
        if walk.scorer.weights.as_ref().is_some_and(|(weights, _)| weights.is_clipped()) {
            return walk.scorer.search.scan(&[]);
        }
        let mut evaluated_ids = ScratchVec::new();
        walk.descend()?;
        while let Some(calibration) = find_calibration(depth)
            && let Some(rule) =
                self.run_walk(&mut walk, &calibration, is_filtered, max_step_count)?
        {
            if self.rerank_candidates(&mut walk, rule, &mut evaluated_ids)? {
                return Ok(());
            }
            depth = depth.saturating_mul(2);
        }
        if !self.has_sketches() {
            evaluated_ids.extend(walk.visited.ids().iter().map(|&node| self.ids[node as usize]));
        } else if prefers_sketch_scan
            && self.scan_sketches(&mut walk.scorer, is_filtered, &mut evaluated_ids)?
        {
            return Ok(());
        }
        walk.scorer.search.scan(&evaluated_ids)
    }

    /// Walks until the rule that `calibration` selects is met, and returns that rule. It is `None` if the
    /// query is an outlier, or would score more than `max_step_count` nodes.
    fn run_walk(
        &self,
        walk: &mut QueryWalk<'_, '_, '_>,
        calibration: &Calibration,
        is_filtered: bool,
        max_step_count: usize,
    ) -> Flow<Option<StoppingRule>> {
        let depth = calibration.depth;
        // An apparent outlier may only have descended into the wrong cluster, so it first walks further.
        let max_outlier_step_count =
            (MAX_OUTLIER_LENGTH_RATIO * calibration.long_step_count) as usize;
        let max_outlier_step_count = max_outlier_step_count.min(max_step_count / 2);
        // A scan costs too much to give to the few inliers whose walks are long.
        let max_inlier_step_count =
            max_step_count.max((MIN_INLIER_LENGTH_RATIO * calibration.long_step_count) as usize);
        let mut plan = calibration.plan_walk(0, 0.0, 0.0);
        let mut is_first_run = true;
        loop {
            let step_count = walk.visited.ids().len();
            let step_limit = match plan {
                None => max_outlier_step_count,
                Some(plan) if plan.is_inlier => {
                    plan.sufficient_step_count.min(max_inlier_step_count)
                }
                Some(plan) => plan.sufficient_step_count,
            };
            if plan.is_none() && step_count > step_limit {
                return Ok(None);
            }
            walk.beam.set_rule(
                plan.map_or(StoppingRule::from_width(depth + step_count / 2), |plan| plan.rule),
            );
            if !is_first_run && (walk.is_finished() || step_count > step_limit) {
                return Ok(plan
                    .map(|plan| plan.rule)
                    .filter(|_| walk.beam.get_best(depth).len() == depth));
            }
            if step_count > max_step_count {
                return Ok(None);
            }
            // The plan is revised at intervals, since nearer nodes relax it.
            let next_step_count =
                if is_first_run { step_limit } else { step_count + step_count / 2 };
            walk.run(next_step_count.min(step_limit).min(max_step_count))?;
            is_first_run = false;
            plan = self.revise_plan(walk, calibration, is_filtered);
        }
    }

    fn revise_plan(
        &self,
        walk: &QueryWalk<'_, '_, '_>,
        calibration: &Calibration,
        is_filtered: bool,
    ) -> Option<WalkPlan> {
        let step_count = walk.visited.ids().len();
        let best = walk.beam.get_best(calibration.depth);
        let deepest_score = best[best.len() - 1].score();
        let outlier_factor = self.compute_outlier_factor(best);
        let search = &*walk.scorer.search;
        let Query { k, missing_count, .. } = search.query();
        let is_range = search.pruning_radius() < f64::INFINITY && missing_count > 0;
        if !is_filtered && !is_range {
            return calibration.plan_walk(step_count, deepest_score, outlier_factor);
        }
        let hits = best.iter().filter(|key| !is_filtered || self.passes_filter(key.node(), search));
        let hit_scores: ScratchVec<f64> = hits
            .take(if is_range { k - missing_count } else { k })
            .map(|key| key.score())
            .collect();
        let farthest_score = *hit_scores.get(k - 1).unwrap_or(&deepest_score);
        let mut plan = calibration.plan_walk(step_count, farthest_score, outlier_factor)?;
        // A filter that follows the clusters puts the hits last, so the contrast is measured from them.
        // Under a radius it is measured from the last, since those of a dense cluster would hide the others.
        let reference_score = match hit_scores.last() {
            Some(&last_score) if is_range && calibration.depth > INITIAL_RANGE_DEPTH => last_score,
            _ => hit_scores.iter().sum::<f64>() / hit_scores.len() as f64,
        };
        let mean_score = best.iter().map(|key| key.score()).sum::<f64>() / best.len() as f64;
        plan.rule.expansion_factor *= (reference_score / mean_score).max(1.0);
        Some(plan)
    }

    fn passes_filter(&self, node: Id, search: &Search<'_, '_>) -> bool {
        self.get_items(node).any(|id| search.query().passes_filter(id))
    }

    /// Evaluates the items of the best nodes. Returns whether the query is answered: the first
    /// `rule.depth` nodes hold `k` items that pass the filter, or end beyond the radius.
    fn rerank_candidates(
        &self,
        walk: &mut QueryWalk<'_, '_, '_>,
        rule: StoppingRule,
        evaluated_ids: &mut Vec<Id>,
    ) -> Flow<bool> {
        let search = &mut *walk.scorer.search;
        let best = walk.beam.get_best(usize::MAX);
        let k = search.query().k;
        let mut hit_count = 0;
        let kth_best = best[..rule.depth].iter().find(|key| {
            hit_count += self
                .get_items(key.node())
                .filter(|&id| search.query().passes_filter(id))
                .take(k)
                .count();
            hit_count >= k
        });
        let deepest = *kth_best.unwrap_or(&best[rule.depth - 1]);
        let threshold = deepest.scale(rule.rerank_factor);
        self.evaluate_nodes(
            &best[..best.partition_point(|&key| key <= threshold)],
            search,
            evaluated_ids,
        )?;
        if kth_best.is_some() || search.pruning_radius() == f64::INFINITY {
            return Ok(kth_best.is_some());
        }
        if !self.has_sketches() {
            return Ok(deepest.score() > search.pruning_radius());
        }
        // Sketches cannot order the items of a dense cluster, so its hits may continue past any one miss.
        let found_count = k - search.query().missing_count;
        if rule.depth > INITIAL_RANGE_DEPTH && found_count > rule.depth * 3 / 4 {
            return Ok(false);
        }
        let deepest_id = self.ids[deepest.node() as usize];
        if !evaluated_ids.contains(&deepest_id) {
            evaluated_ids.push(deepest_id);
        }
        search.allow_reevaluation();
        Ok(search.distance(deepest_id)? > search.pruning_radius())
    }

    /// Evaluates the items of these nodes that pass the filter and are not in `evaluated_ids`.
    fn evaluate_nodes(
        &self,
        keys: &[Key],
        search: &mut Search<'_, '_>,
        evaluated_ids: &mut Vec<Id>,
    ) -> Flow {
        let previous_count = evaluated_ids.len();
        evaluated_ids.sort_unstable();
        for key in keys {
            for id in self
                .get_items(key.node())
                .filter(|&id| search.query().passes_filter(id))
                .take(search.query().k)
            {
                // Without sketches, the walk itself has evaluated the node's own item.
                let is_scored = !self.has_sketches() && id == self.ids[key.node() as usize];
                if !is_scored && evaluated_ids[..previous_count].binary_search(&id).is_err() {
                    evaluated_ids.push(id);
                }
            }
        }
        search.evaluate_candidates(&evaluated_ids[previous_count..], |_| 0.0)
    }

    /// The cost of [`scan_sketches`](Self::scan_sketches), which is infinite without sketches.
    fn compute_sketch_scan_cost(&self, search: &Search<'_, '_>, selectivity: f64) -> f64 {
        if !self.has_sketches() {
            return f64::INFINITY;
        }
        let filter_cost = if selectivity < 1.0 { cost::VISIT } else { 0.0 };
        let node_cost = filter_cost + selectivity * cost::SKETCH_IN_ORDER;
        let rerank_count = get_initial_rerank_count(search) as f64;
        self.ids.len() as f64 * node_cost
            + rerank_count * cost::scattered_distance(search.profile())
    }

    /// Scores every node, and evaluates twice as many of the best until the latter half adds no hit.
    /// Returns `false` if that takes so many that the sketches say little about this query.
    fn scan_sketches(
        &self,
        scorer: &mut QueryScorer<'_, '_, '_>,
        is_filtered: bool,
        evaluated_ids: &mut Vec<Id>,
    ) -> Flow<bool> {
        const MAX_RERANK_FRACTION: f64 = 0.25;
        let passes_filter = |&node: &Id| !is_filtered || self.passes_filter(node, scorer.search);
        let nodes: ScratchVec<Id> = (0..self.ids.len() as Id).filter(passes_filter).collect();
        let mut keys = ScratchVec::new();
        keys.reserve(nodes.len());
        for nodes in nodes.chunks(DEGREE) {
            let mut scores = [0.0; DEGREE];
            scorer.score(nodes, &mut scores)?;
            keys.extend(nodes.iter().zip(scores).map(|(&node, score)| Key::new(score, node)));
        }

        let search = &mut *scorer.search;
        let get_state =
            |search: &Search<'_, '_>| (search.pruning_radius(), search.query().missing_count);
        // The latter half must lie past the items that the walk has evaluated, or it could add no hit.
        let mut rerank_count = get_initial_rerank_count(search).max(3 * evaluated_ids.len());
        while rerank_count as f64 <= MAX_RERANK_FRACTION * keys.len() as f64 {
            let (best, ..) = keys.select_nth_unstable(rerank_count);
            best.sort_unstable();
            let (first_half, second_half) = best.split_at(rerank_count / 2);
            self.evaluate_nodes(first_half, search, evaluated_ids)?;
            let previous_state = get_state(search);
            self.evaluate_nodes(second_half, search, evaluated_ids)?;
            if get_state(search) == previous_state {
                return Ok(true);
            }
            rerank_count *= 2;
        }
        Ok(false)
    }
}

fn get_initial_rerank_count(search: &Search<'_, '_>) -> usize {
    let expected_hit_count =
        if search.pruning_radius() < f64::INFINITY { 0 } else { search.query().k };
    expected_hit_count.saturating_mul(3).max(MIN_SCAN_RERANK_COUNT)
}
