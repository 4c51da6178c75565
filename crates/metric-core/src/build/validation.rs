//! Validation of a custom metric on the nearest pairs that a build has evaluated.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use super::Build;
use crate::error::Result;
use crate::metric::{Calibration, Id};
use crate::space::{DistanceMatrix, MAX_SAMPLE_DISTANCE_COUNT};

/// The maximum number of items that a build validates. The work is cubic in this number.
const MAX_SAMPLE_SIZE: usize = 200;
/// A pair is near within this fraction of the typical distance. Squared distances and `1 - cosine`
/// satisfy the triangle inequality between unrelated items in high dimensions, and violate it around
/// near pairs.
const NEAR_FRACTION: f64 = 1.0 / 3.0;
/// Around a pair within this fraction, they violate it in many triangles.
const VERY_NEAR_FRACTION: f64 = 1.0 / 16.0;
/// Around other near pairs, a triangle is informative only if its long sides differ by at least this
/// fraction of the short one, so that the inequality is nearly tight.
const MIN_TIGHTNESS: f64 = 0.6;
/// The weight of each such triangle.
const TIGHT_TRIANGLE_WEIGHT: usize = 6;
/// The weighted count of informative triangles that an index requires to rely on the inequality.
const MIN_TRIANGLE_COUNT: usize = 256;
/// The maximum contribution of one pair, since a few pairs may pass by chance.
const MAX_TRIANGLES_PER_PAIR: usize = MIN_TRIANGLE_COUNT / 8;
/// A fitted tolerance above this fraction of the typical distance could hide violations at a small
/// scale.
const MAX_RELATIVE_ERROR: f64 = 0.05;

/// Checks every triangle among the `near_pairs` of a build that took `build_distance_count` distance
/// computations, in about a tenth as many.
///
/// Returns the calibration under which the inequality holds, whose tolerance may be wider, or `None`
/// if the sample is inconclusive.
pub(crate) fn validate_triangle_inequality(
    build: &Build<'_>,
    build_distance_count: u64,
    near_pairs: &NearPairs,
    mut calibration: Calibration,
) -> Result<Option<Calibration>> {
    let budget = (build_distance_count + MAX_SAMPLE_DISTANCE_COUNT) / 10;
    let sample_size = ((2 * budget).isqrt() as usize).min(MAX_SAMPLE_SIZE).min(build.len());
    if sample_size.pow(3) / 2 < MIN_TRIANGLE_COUNT {
        return Ok(None);
    }
    let mut ids = near_pairs.select_ids(sample_size - sample_size / 8);
    for id in build.sample(&mut build.rng(), sample_size) {
        if ids.len() < sample_size && !ids.contains(&id) {
            ids.push(id);
        }
    }
    let rows =
        build.map("validating the metric", sample_size, |i| build.distances(ids[i], &ids[..i]))?;
    let matrix = DistanceMatrix::new(ids, rows);
    matrix.check_triangles(build.profile(), &mut calibration)?;

    let Calibration { tolerance, typical_distance } = calibration;
    let is_tolerance_too_wide = !build.profile().has_declared_tolerance
        && tolerance.absolute > MAX_RELATIVE_ERROR * typical_distance;
    let is_conclusive = !is_tolerance_too_wide
        && count_informative_triangles(&matrix, sample_size, typical_distance)
            >= MIN_TRIANGLE_COUNT;
    Ok(is_conclusive.then_some(calibration))
}

/// The weighted count of the triangles that a non-metric distance would be likely to violate.
fn count_informative_triangles(
    matrix: &DistanceMatrix,
    sample_size: usize,
    typical_distance: f64,
) -> usize {
    let count_around_pair = |i: usize, j: usize| {
        let short_side = matrix.row(i)[j];
        if short_side == 0.0 || short_side > NEAR_FRACTION * typical_distance {
            return 0;
        }
        // The two items of the pair form no triangle with it, hence `- 2`.
        if short_side <= VERY_NEAR_FRACTION * typical_distance {
            return sample_size - 2;
        }
        let gaps = matrix.row(i).iter().zip(matrix.row(j)).map(|(a, b)| (a - b).abs());
        TIGHT_TRIANGLE_WEIGHT * (gaps.filter(|&gap| gap >= MIN_TIGHTNESS * short_side).count() - 2)
    };
    let pairs = (0..sample_size).flat_map(|i| (0..i).map(move |j| (i, j)));
    pairs.map(|(i, j)| count_around_pair(i, j).min(MAX_TRIANGLES_PER_PAIR)).sum()
}

/// The bits of a distance, and its two items.
type NearPair = (u64, Id, Id);

/// The nearest pairs that a build has evaluated, for each binary exponent of the distance, since
/// violations occur at different scales. The result is independent of the order of insertion.
pub(crate) struct NearPairs {
    max_distance: f64,
    /// For each exponent, the bits of the greatest distance that can still be retained.
    thresholds: Vec<AtomicU64>,
    pairs_by_exponent: Mutex<BTreeMap<usize, BTreeSet<NearPair>>>,
}

impl NearPairs {
    pub(crate) fn new(typical_distance: f64) -> Self {
        let exponents = 0..=f64::MAX.to_bits() >> 52;
        Self {
            max_distance: NEAR_FRACTION * typical_distance,
            thresholds: exponents.map(|_| AtomicU64::new(u64::MAX)).collect(),
            pairs_by_exponent: Mutex::default(),
        }
    }

    #[inline]
    pub(crate) fn insert(&self, a: Id, b: Id, distance: f64) {
        let bits = distance.to_bits();
        let exponent = (bits >> 52) as usize;
        if distance <= self.max_distance
            && a != b
            && bits <= self.thresholds[exponent].load(Relaxed)
        {
            self.insert_below_threshold(exponent, (bits, a, b));
        }
    }

    fn insert_below_threshold(&self, exponent: usize, pair: NearPair) {
        let mut pairs_by_exponent =
            self.pairs_by_exponent.lock().unwrap_or_else(PoisonError::into_inner);
        let pairs = pairs_by_exponent.entry(exponent).or_default();
        pairs.insert(pair);
        if pairs.len() > MAX_SAMPLE_SIZE
            && let Some((bits, ..)) = pairs.pop_last()
        {
            self.thresholds[exponent].store(bits, Relaxed);
        }
    }

    /// Up to `count` distinct items: those of the nearest pair of each scale, then of the next.
    fn select_ids(&self, count: usize) -> Vec<Id> {
        let pairs_by_exponent =
            self.pairs_by_exponent.lock().unwrap_or_else(PoisonError::into_inner);
        let mut ranked_pairs: Vec<_> =
            pairs_by_exponent.values().flat_map(|pairs| pairs.iter().enumerate()).collect();
        ranked_pairs.sort_unstable();
        let mut seen = BTreeSet::new();
        let ids = ranked_pairs.into_iter().flat_map(|(_, &(_, a, b))| [a, b]);
        ids.filter(|&id| seen.insert(id)).take(count).collect()
    }
}
