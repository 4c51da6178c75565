//! The choice of pivots.

use std::collections::BinaryHeap;

use super::projection::Projection;
use super::quantizer::{ScalarQuantizer, TrainingSample};
use super::simplex::Simplex;
use super::tuning::{CandidateProjection, TuningSample};
use crate::algorithm::{Build, Id, Result, Rng};
use crate::engines::codes::{compute_inlier_radius, quantile};
use crate::metric::Norm;

/// The ratio of median distances above which a candidate is an outlier. The rounding errors of its
/// distances would weaken every column.
const MAX_MEDIAN_RATIO: f64 = 64.0;
/// The number of consecutive rejected candidates after which a simplex is complete.
const MAX_REJECTED_COUNT: usize = 16;

/// Candidate pivots, best first, each with its distances to the tuning sample.
pub(super) struct PivotCandidates(Vec<(Id, Vec<f64>)>);

impl PivotCandidates {
    /// Ranks `count` random items greedily: each prunes most of the sample's remaining pairs.
    pub(super) fn rank(
        build: &Build<'_>,
        rng: &mut Rng,
        sample: &TuningSample,
        count: usize,
    ) -> Result<Self> {
        let ids = build.sample(rng, count);
        let mut candidates = build.map("trying pivots", ids.len(), |index| {
            let distances = build.distances(ids[index], &sample.ids)?;
            let pruned_pairs = sample.find_pruned_pairs(&distances, build.profile().tolerance);
            Ok((ids[index], quantile(&mut distances.clone(), 0.5), distances, pruned_pairs))
        })?;
        let mut medians: Vec<f64> = candidates.iter().map(|&(_, median, ..)| median).collect();
        let typical_median = quantile(&mut medians, 0.5);
        candidates.retain(|&(_, median, ..)| {
            typical_median == 0.0 || median <= MAX_MEDIAN_RATIO * typical_median
        });

        let (.., first_pairs) = &candidates[0];
        let mut remaining_pairs = vec![u64::MAX; first_pairs.len()];
        // Gains only fall, so a candidate whose updated gain is still the greatest is the best.
        let mut gains: BinaryHeap<_> =
            (0..candidates.len()).map(|index| (u32::MAX, index)).collect();
        let mut ranked = Vec::with_capacity(candidates.len());
        while let Some((_, index)) = gains.pop() {
            let (id, _, distances, pruned_pairs) = &mut candidates[index];
            let gain =
                pruned_pairs.iter().zip(&remaining_pairs).map(|(a, b)| (a & b).count_ones()).sum();
            if gains.peek().is_some_and(|&(next_gain, _)| next_gain > gain) {
                gains.push((gain, index));
                continue;
            }
            for (remaining, pruned) in remaining_pairs.iter_mut().zip(&*pruned_pairs) {
                *remaining &= !pruned;
            }
            ranked.push((*id, std::mem::take(distances)));
        }
        Ok(Self(ranked))
    }

    /// The distances to the best `count` pivots, as columns.
    pub(super) fn create_plain_projection(
        &self,
        build: &Build<'_>,
        sample: &TuningSample,
        count: usize,
    ) -> CandidateProjection {
        let selected: Vec<_> = self.0.iter().take(count).collect();
        let (pivots, rows) = transpose_distances(&selected);
        let profile = build.profile();
        let grid = profile.integer.then_some(1.0);
        let training = TrainingSample {
            rows: &rows,
            norm: Norm::LInfinity,
            grid,
            tolerance: profile.tolerance,
        };
        let quantizer = ScalarQuantizer::fit(
            &training,
            &Vec::from_iter(0..pivots.len()),
            sample.typical_radius(),
        );
        CandidateProjection::new(Projection::Pivots(pivots, quantizer), &rows)
    }

    /// A simplex on the best `count` pivots that are not near each other's span.
    pub(super) fn create_simplex_projection(
        &self,
        build: &Build<'_>,
        count: usize,
    ) -> Result<CandidateProjection> {
        let mut selected = vec![&self.0[0]];
        let (_, first_distances) = selected[0];
        let mut simplex = Simplex::new(
            compute_inlier_radius(&mut first_distances.clone()),
            build.profile().tolerance,
        );
        let mut rejected_count = 0;
        for candidate @ (id, _) in &self.0[1..] {
            if selected.len() == count || rejected_count == MAX_REJECTED_COUNT {
                break;
            }
            let pivots: Vec<Id> = selected.iter().map(|(id, _)| *id).collect();
            if simplex.try_add(&build.distances(*id, &pivots)?) {
                selected.push(candidate);
                rejected_count = 0;
            } else {
                rejected_count += 1;
            }
        }
        let (pivots, rows) = transpose_distances(&selected);
        Ok(CandidateProjection::new(Projection::Simplex(pivots, simplex), &rows))
    }
}

/// The ids of the pivots, and each sampled item's distances to them.
fn transpose_distances(pivots: &[&(Id, Vec<f64>)]) -> (Vec<Id>, Vec<Vec<f64>>) {
    let (_, first_distances) = pivots[0];
    let get_row = |index| pivots.iter().map(|(_, distances)| distances[index]).collect();
    (pivots.iter().map(|(id, _)| *id).collect(), (0..first_distances.len()).map(get_row).collect())
}
