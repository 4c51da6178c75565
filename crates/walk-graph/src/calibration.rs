//! How far a query walks, given how its walk compares with those of the tuning queries.
//!
//! The *contrast* of a walk is the logarithm of the ratio of two squared distances: that of the best
//! unexpanded node, and the mean of the best nodes. The miss rate falls exponentially with it, at a similar
//! rate on all data. Queries like the items meet the recall at a lower contrast than others do, so
//! only those that look like the tuning queries may stop there.

use metric_core::engines::codes::quantile;

use crate::beam::StoppingRule;

/// The contrast that a hard query for 10 neighbors needs, per unit of `ln(1 / miss rate)`. The
/// constants of this module were fitted on the `recall/` benchmarks.
const HARD_CONTRAST_SLOPE: f64 = 0.052;
/// The least recall that hard queries aim for. Below it, their miss rate is no longer exponential.
pub(crate) const MIN_HARD_RECALL: f64 = 0.93;
/// The exponent of the depth by which that contrast falls.
const HARD_CONTRAST_DECAY: f64 = 0.15;
/// The contrast that a hard query adds to the tuned one.
const EXTRA_CONTRAST: f64 = 0.04;
/// The ratio to the minimum hard contrast past which nothing is added, since none of the data needed more.
const MAX_HARD_CONTRAST_RATIO: f64 = 1.38;
/// The ratio of its length to `long_step_count` at which a walk counts as wholly hard.
const HARD_LENGTH_RATIO: f64 = 1.12;
/// The outlier score above which a query needs more contrast.
const MAX_INLIER_SCORE: f64 = 0.5;
/// The contrast that each further unit of the outlier score adds.
const OUTLIER_CONTRAST: f64 = 0.07;
/// The log spread of the tuning queries' squared distances above which their density counts as uneven.
const MAX_EVEN_LOG_SPREAD: f64 = 1.3;
/// The contrast for each unit of the outlier score, and each unit of the log spread above that.
const SPREAD_CONTRAST_SLOPE: f64 = 0.5;
/// The fraction of that contrast which a depth past the tuned ones adds.
const DEPTH_CONTRAST_FRACTION: f64 = 0.6;
/// The ratio of its length to `long_step_count` at which an inlier's walk ends, whatever its contrast.
const SUFFICIENT_LENGTH_RATIO: f64 = 5.0;
/// The relative growth of that ratio for each unit of the outlier score past the inliers'.
const OUTLIER_LENGTH_SLOPE: f64 = 4.0;
/// The outlier score that hardly any tuning query exceeds.
const MAX_SEEN_OUTLIER_SCORE: f64 = 1.4;
/// The outlier score above which no contrast is trusted.
const MAX_OUTLIER_SCORE: f64 = 2.0;
/// The relative growth of the re-ranking margin for a hard walk, and for each unit of the outlier score.
const RERANK_MARGIN_SLOPE: f64 = 0.5;
/// The fraction of the `depth` best nodes that a walk expands at any contrast.
const MIN_EXPANDED_FRACTION: f64 = 0.7;

/// The distribution of a positive value over the tuning queries.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct TypicalRange {
    median: f64,
    /// The logarithm of the ratio of the 99th percentile to the median.
    log_spread: f64,
}

impl TypicalRange {
    pub(crate) fn fit(values: impl Iterator<Item = f64>) -> Self {
        /// Values that barely vary among the tuning queries must not make every other query an outlier.
        const MIN_SPREAD: f64 = 1.05;
        const MAX_SPREAD: f64 = 1e6;
        let mut values: Vec<f64> = values.collect();
        let high = quantile(&mut values, 0.99).clamp(1e-300, f64::MAX);
        let median = quantile(&mut values, 0.5).clamp(high / MAX_SPREAD, high / MIN_SPREAD);
        Self { median, log_spread: libm::log(high / median) }
    }

    /// The outlier score of a value: 0 up to the median, and 1 at the 99th percentile.
    fn standardize(self, value: f64) -> f64 {
        if value <= self.median { 0.0 } else { libm::log(value / self.median) / self.log_spread }
    }
}

/// What tuning learned about walks for the `depth` nearest nodes.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Calibration {
    pub(crate) depth: usize,
    /// The contrast at which the tuning queries reach the recall.
    pub(crate) contrast: f64,
    /// The contrast at which queries of any kind reach it.
    pub(crate) hard_contrast: f64,
    /// The ratio to the `depth`-th best score within which nodes are re-ranked by the metric.
    pub(crate) rerank_factor: f64,
    /// The mean number of nodes that a walk scores.
    pub(crate) mean_step_count: f64,
    /// The number of scored nodes that few tuning walks exceed.
    pub(crate) long_step_count: f64,
    /// The range of the `depth`-th best score.
    pub(crate) score_range: TypicalRange,
    /// The range of the local outlier factor.
    pub(crate) outlier_factor_range: TypicalRange,
    /// Whether scores are squared distances, as those of sketches are.
    pub(crate) is_squared: bool,
}

/// A walk ends when it meets `rule`, or has scored `sufficient_step_count` nodes.
#[derive(Clone, Copy)]
pub(crate) struct WalkPlan {
    pub(crate) rule: StoppingRule,
    pub(crate) sufficient_step_count: usize,
    /// Whether the hits are no farther than those of the tuning queries.
    pub(crate) is_inlier: bool,
}

impl Calibration {
    pub(crate) fn compute_hard_contrast(contrast: f64, depth: usize, recall: f64) -> f64 {
        let depth_factor = libm::pow(depth as f64 / 10.0, -HARD_CONTRAST_DECAY);
        let min_contrast =
            HARD_CONTRAST_SLOPE * -libm::log(1.0 - recall.max(MIN_HARD_RECALL)) * depth_factor;
        (contrast + EXTRA_CONTRAST)
            .clamp(min_contrast, MAX_HARD_CONTRAST_RATIO * min_contrast)
            .max(contrast)
    }

    /// The calibration for a greater depth, whose scores grow as they do from the `shallower` one to this.
    /// Hits that lie much farther, as in other clusters, then make the query an outlier.
    pub(crate) fn extrapolate(self, depth: usize, shallower: Option<Self>) -> Self {
        let depth_ratio = depth as f64 / self.depth as f64;
        let exponent = shallower.map_or(0.0, |shallower| {
            libm::log(self.score_range.median / shallower.score_range.median)
                / libm::log(self.depth as f64 / shallower.depth as f64)
        });
        let median = self.score_range.median * libm::pow(depth_ratio, exponent);
        Self {
            depth,
            contrast: self.contrast + DEPTH_CONTRAST_FRACTION * self.compute_spread_contrast(),
            hard_contrast: self.hard_contrast
                + DEPTH_CONTRAST_FRACTION * self.compute_spread_contrast(),
            mean_step_count: depth_ratio * self.mean_step_count,
            long_step_count: depth_ratio * self.long_step_count,
            score_range: TypicalRange { median, ..self.score_range },
            ..self
        }
    }

    /// The further contrast for each unit of the outlier score where the density varies widely. Such items
    /// lie in thin regions, and a query between those has local minima that are far apart.
    fn compute_spread_contrast(&self) -> f64 {
        let log_spread = self.score_range.log_spread * if self.is_squared { 1.0 } else { 2.0 };
        SPREAD_CONTRAST_SLOPE * (log_spread - MAX_EVEN_LOG_SPREAD).max(0.0)
    }

    /// The plan for a walk that has scored `step_count` nodes, and whose farthest hit has `deepest_score`.
    /// It is `None` for a query that is too far from the items for any rule.
    pub(crate) fn plan_walk(
        &self,
        step_count: usize,
        deepest_score: f64,
        outlier_factor: f64,
    ) -> Option<WalkPlan> {
        let outlier_score = self.score_range.standardize(deepest_score);
        if outlier_score > MAX_OUTLIER_SCORE {
            return None;
        }
        // In a dense region, a query between the items is no farther from its hits than others are.
        let local_outlier_score =
            self.outlier_factor_range.standardize(outlier_factor).min(MAX_OUTLIER_SCORE);
        let outlier_excess = (outlier_score.max(local_outlier_score) - MAX_INLIER_SCORE).max(0.0);
        let length_ratio = step_count as f64 / self.long_step_count;
        let hardness = ((length_ratio - 1.0) / (HARD_LENGTH_RATIO - 1.0)).clamp(0.0, 1.0);
        let contrast = self.contrast
            + hardness * (self.hard_contrast - self.contrast)
            + outlier_excess * (OUTLIER_CONTRAST + self.compute_spread_contrast());
        // Sketches estimate less well for queries unlike the items that their axes were fitted to.
        let rerank_margin =
            (self.rerank_factor - 1.0) * (1.0 + RERANK_MARGIN_SLOPE * (hardness + outlier_excess));
        let rule = create_rule(self.depth, contrast, self.is_squared);
        let sufficient_length_ratio = SUFFICIENT_LENGTH_RATIO
            * (1.0
                + OUTLIER_LENGTH_SLOPE * (1.0 + self.compute_spread_contrast()) * outlier_excess);
        Some(WalkPlan {
            is_inlier: outlier_score <= MAX_SEEN_OUTLIER_SCORE,
            rule: StoppingRule { rerank_factor: 1.0 + rerank_margin, ..rule },
            sufficient_step_count: (sufficient_length_ratio * self.long_step_count) as usize,
        })
    }
}

/// The rule that stops at this contrast.
pub(crate) fn create_rule(depth: usize, contrast: f64, is_squared: bool) -> StoppingRule {
    StoppingRule {
        width: (MIN_EXPANDED_FRACTION * depth as f64).ceil() as usize,
        depth,
        expansion_factor: libm::exp(if is_squared { contrast } else { contrast / 2.0 }),
        rerank_factor: 1.0,
    }
}
