//! A second index, for the radii at which it is much faster than the one that serves k-NN queries.

use metric_core::algorithm::*;
use serde::{Deserialize, Serialize};

use super::BuiltIndex;
use super::selection::{Candidate, Selector};
use super::trial::{Trial, Workload};

/// The ratio of costs at which a second index is kept.
const MIN_SPEEDUP: f64 = 1.7;
/// A cost that is added to both sides of that ratio, to discount speedups of queries that are fast already.
const NEGLIGIBLE_COST: f64 = 800.0;
/// The radii at which the candidates are compared, relative to the distance to the nearest neighbor.
const TRIAL_RADIUS_FRACTIONS: [f64; 2] = [0.125, 1.0];
/// The ratio of consecutive radii in the search for the ends of the interval that an index covers.
const RADIUS_GROWTH: f64 = 1.3;
/// The largest radius of that search, relative to the distance to the nearest neighbor.
const MAX_RADIUS_FRACTION: f64 = 2.5;
/// The relative radii that follow it, for real-valued distances. In few dimensions they still have few hits.
const WIDE_RADIUS_FRACTIONS: [f64; 2] = [6.0, 10.0];
/// The largest `k` for which a prefilter is tried. The farther of many hits are seldom within its radius.
const MAX_PREFILTERED_K: usize = 3;

#[derive(Serialize, Deserialize)]
pub(super) struct RangeIndex {
    pub(super) index: BuiltIndex,
    min_radius: f64,
    max_radius: f64,
    /// The radius within which a k-NN query searches it first.
    prefilter_radius: Option<f64>,
}

impl RangeIndex {
    /// The same radii, answered by another index.
    pub(super) fn with_index(&self, index: BuiltIndex) -> Self {
        Self { index, ..*self }
    }

    /// Whether it should answer a query with this radius alone.
    #[inline]
    pub(super) fn covers(&self, pruning_radius: f64) -> bool {
        (self.min_radius..=self.max_radius).contains(&pruning_radius)
    }

    /// Searches near the query, and returns whether that has answered it.
    pub(super) fn prefilter(&self, search: &mut Search<'_, '_>) -> Flow<bool> {
        // The primary index may evaluate the same items again, which a budget or a costly metric cannot afford.
        let Query { k, minimizes_distance_count, .. } = search.query();
        let Some(radius) =
            self.prefilter_radius.filter(|_| k <= MAX_PREFILTERED_K && !minimizes_distance_count)
        else {
            return Ok(false);
        };
        let is_answered = self.index.structure.search_nearby(search, radius)?;
        if !is_answered {
            search.allow_reevaluation();
        }
        Ok(is_answered)
    }
}

/// A candidate, and the radius at which it beats the primary index by most.
struct Winner {
    index: BuiltIndex,
    radius: f64,
    speedup: f64,
}

impl Selector<'_> {
    /// The best second index among the `candidates`, if any. Those in `rejected` are built already.
    pub(super) fn select_range_index(
        &self,
        primary: &BuiltIndex,
        candidates: &[Candidate],
        trial: &Trial<'_>,
        mut rejected: Vec<BuiltIndex>,
    ) -> Result<Option<RangeIndex>> {
        let profile = self.build.profile();
        // A trial reports cosines and inner products as chords, which are no radius.
        let has_rival = candidates.iter().any(|(_, entry)| entry.name != primary.entry.name);
        if !has_rival || !profile.triangle && profile.coordinates.is_some() {
            return Ok(None);
        }
        let Some(typical_distance) = trial.find_typical_distance(primary)? else {
            return Ok(None);
        };
        let mut radii = TRIAL_RADIUS_FRACTIONS
            .map(|fraction| self.round_up(fraction * typical_distance))
            .to_vec();
        if profile.integer {
            // These are common at any scale: duplicates, and one typo or one flipped bit.
            radii.extend([0.0, 1.0]);
        }
        let workloads: Vec<_> = radii.iter().copied().map(Workload::Within).collect();
        let primary_costs = trial.measure_costs(primary, &workloads)?;

        let find_best_radius = |costs: Vec<f64>| {
            let compute_speedup = |(cost, primary_cost): (f64, &f64)| {
                (primary_cost + NEGLIGIBLE_COST) / (cost + NEGLIGIBLE_COST)
            };
            let speedups = costs.into_iter().zip(&primary_costs).map(compute_speedup);
            speedups
                .zip(radii.iter().copied())
                .fold((0.0, 0.0), |best, next| if next.0 > best.0 { next } else { best })
        };

        // This is the speedup of an index whose queries would cost nothing.
        let (max_speedup, _) = find_best_radius(vec![0.0; radii.len()]);

        let mut winner: Option<Winner> = None;
        for &(_, entry) in candidates.iter().filter(|(_, entry)| entry.name != primary.entry.name) {
            let min_speedup = winner.as_ref().map_or(MIN_SPEEDUP, |winner| winner.speedup);
            let index = match rejected.iter().position(|index| index.entry.name == entry.name) {
                Some(position) => rejected.swap_remove(position),
                None if max_speedup < 2.0 * min_speedup => continue,
                None if find_best_radius(self.predict_costs(entry, &workloads)?).0
                    < min_speedup =>
                {
                    continue;
                }
                None => BuiltIndex::build(entry, self.settings, self.build)?,
            };
            let (speedup, radius) = find_best_radius(trial.measure_costs(&index, &workloads)?);
            if speedup >= min_speedup {
                winner = Some(Winner { index, radius, speedup });
            }
        }
        winner
            .map(|winner| self.fit_range_index(winner, primary, typical_distance, trial))
            .transpose()
    }

    fn round_up(&self, radius: f64) -> f64 {
        if self.build.profile().integer { radius.ceil() } else { radius }
    }

    /// Finds the interval of radii, around the winner's best, in which it beats `primary`.
    fn fit_range_index(
        &self,
        winner: Winner,
        primary: &BuiltIndex,
        typical_distance: f64,
        trial: &Trial<'_>,
    ) -> Result<RangeIndex> {
        let first_radius = if self.build.profile().integer { 1.0 } else { typical_distance / 16.0 };
        let grow = |radius: &f64| Some(self.round_up(radius * RADIUS_GROWTH));
        let positive_radii = std::iter::successors(Some(first_radius), grow);
        let mut radii: Vec<f64> = positive_radii
            .take_while(|&radius| radius <= MAX_RADIUS_FRACTION * typical_distance)
            .take(64)
            .collect();
        radii.insert(0, 0.0);
        if !self.build.profile().integer {
            radii.extend(WIDE_RADIUS_FRACTIONS.map(|fraction| fraction * typical_distance));
        }
        let measure =
            |index: &BuiltIndex, radius| trial.measure_cost(index, Workload::Within(radius));
        let nearest_cost = trial.measure_cost(primary, Workload::Nearest(1))?;

        let (smaller_radii, larger_radii) =
            radii.split_at(radii.partition_point(|&radius| radius <= winner.radius));
        let mut min_radius = winner.radius;
        for &radius in smaller_radii.iter().rev() {
            if measure(&winner.index, radius)? > measure(primary, radius)? {
                break;
            }
            min_radius = radius;
        }
        let mut max_radius = winner.radius;
        for &radius in larger_radii {
            if measure(&winner.index, radius)? > measure(primary, radius)? {
                break;
            }
            max_radius = radius;
        }
        let mut prefilter_radius = None;
        for &radius in radii.iter().filter(|radius| (min_radius..=max_radius).contains(radius)) {
            // A prefilter that answers most queries may cost more than one for near-duplicates alone.
            let max_cost_fraction = if radius >= typical_distance { 0.6 } else { 0.1 };
            if measure(&winner.index, radius)? <= max_cost_fraction * nearest_cost {
                prefilter_radius = Some(radius);
            }
        }
        // A search's pruning radius includes the metric's tolerance.
        let max_radius = self.build.profile().tolerance.high(max_radius);
        Ok(RangeIndex { index: winner.index, min_radius, max_radius, prefilter_radius })
    }
}
