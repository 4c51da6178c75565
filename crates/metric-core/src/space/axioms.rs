//! Validation of a custom metric on random items, when a space is created.

use rand::SeedableRng;

use super::{ErasedSpace, Rng};
use crate::error::{Error, Result};
use crate::metric::{Calibration, Distance, Id, Profile, Tolerance};

/// The number of items that a space validates.
const SAMPLE_SIZE: usize = 22;
/// An upper bound on the distance computations that validating `SAMPLE_SIZE` items takes.
pub(crate) const MAX_SAMPLE_DISTANCE_COUNT: u64 = 300;
/// The number of items sampled under a trusted metric, only to estimate the typical distance.
const TRUSTED_SAMPLE_SIZE: usize = 8;
/// The default absolute tolerance, in units of √ε times the typical distance. Formulas such as
/// `acos(cosine)` and `√(aa + bb - 2ab)` turn a rounding error ε into one such unit. A bound allows
/// the tolerance three times, which covers sums of about a thousand terms.
const DEFAULT_TOLERANCE_FACTOR: f64 = 3.0;
/// The largest fraction of the typical distance that is attributed to rounding.
const MAX_ROUNDING_FRACTION: f64 = 0.02;
/// An error this small is attributed to rounding at any typical distance, since an angle computed
/// in `f32` can have an error this large.
const MAX_ANGLE_ERROR: f64 = 0.003;

/// Calibrates the metric on random items, and checks the axioms on them unless it is trusted.
pub(crate) fn calibrate(
    space: &dyn ErasedSpace,
    item_count: usize,
    profile: &Profile,
) -> Result<Calibration> {
    let mut calibration = Calibration::from_profile(profile);
    if !profile.triangle || profile.trusted && profile.has_declared_tolerance {
        return Ok(calibration);
    }
    let sample_size =
        item_count.min(if profile.trusted { TRUSTED_SAMPLE_SIZE } else { SAMPLE_SIZE });
    let sample = rand::seq::index::sample(&mut Rng::seed_from_u64(0), item_count, sample_size);
    let ids: Vec<Id> = sample.iter().map(|id| id as Id).collect();
    let self_distances: Vec<f64> =
        ids.iter().map(|&id| space.distance(id, id)).collect::<Result<_>>()?;
    let compute_row = |i: usize| ids[..i].iter().map(|&id| space.distance(ids[i], id)).collect();
    let rows = (0..sample_size).map(compute_row).collect::<Result<_>>()?;
    let matrix = DistanceMatrix::new(ids, rows);

    calibration.typical_distance = matrix.estimate_typical_distance();
    if !profile.has_declared_tolerance {
        calibration.tolerance = matrix.estimate_tolerance(calibration);
    }
    if profile.trusted {
        return Ok(calibration);
    }

    for (&id, distance) in matrix.ids.iter().zip(self_distances) {
        if !check_triangle([distance, 0.0, 0.0], profile, &mut calibration) {
            return Err(create_axiom_error(&[id], format!("d(a, a) = {distance} is not 0")));
        }
    }
    for (i, &a) in matrix.ids.iter().enumerate() {
        for (j, &b) in matrix.ids.iter().enumerate().skip(i + 1).take(2) {
            let forward = space.distance(a, b)?;
            let reverse = matrix.row(j)[i];
            let sides = [forward.max(reverse), forward.min(reverse), 0.0];
            if !check_triangle(sides, profile, &mut calibration) {
                let evidence = format!("d(a, b) = {forward} differs from d(b, a) = {reverse}");
                return Err(create_axiom_error(&[a, b], evidence));
            }
        }
    }
    matrix.check_triangles(profile, &mut calibration)?;
    Ok(calibration)
}

/// Whether the first of `sides` is at most the sum of the others, or exceeds it so slightly that
/// rounding may be the cause. The calibrated tolerance is then widened, unless it is declared.
fn check_triangle(sides: [f64; 3], profile: &Profile, calibration: &mut Calibration) -> bool {
    let [long_side, a, b] = sides;
    let Tolerance { relative, absolute } = calibration.tolerance;
    let excess = long_side - (a + b) - relative * (long_side + a + b);
    if excess <= absolute * if profile.has_declared_tolerance { 3.0 } else { 2.0 } {
        return true;
    }
    // Cancellation affects the square of a distance, so only a short side can have a large error.
    let error = excess.sqrt() * (excess + 2.0 * a.min(b)).sqrt();
    let is_rounding =
        error <= MAX_ANGLE_ERROR.max(MAX_ROUNDING_FRACTION * calibration.typical_distance);
    if profile.has_declared_tolerance || !is_rounding {
        return false;
    }
    calibration.tolerance.absolute = 1.5 * excess;
    true
}

fn create_axiom_error(ids: &[Id], evidence: String) -> Error {
    Error::NotAMetric { items: ids.iter().map(|&id| id as usize).collect(), evidence }
}

/// The pairwise distances of a sample of items.
pub(crate) struct DistanceMatrix {
    ids: Vec<Id>,
    distances: Vec<f64>,
}

impl DistanceMatrix {
    /// `rows` is the lower triangle: each item's distances to those before it.
    pub(crate) fn new(ids: Vec<Id>, rows: Vec<Vec<f64>>) -> Self {
        let len = ids.len();
        let mut distances = vec![0.0; len * len];
        for (i, row) in rows.into_iter().enumerate() {
            for (j, distance) in row.into_iter().enumerate() {
                distances[i * len + j] = distance;
                distances[j * len + i] = distance;
            }
        }
        Self { ids, distances }
    }

    pub(crate) fn row(&self, row_index: usize) -> &[f64] {
        &self.distances[row_index * self.ids.len()..][..self.ids.len()]
    }

    /// The upper quartile of the positive distances, which is robust to a tight cluster and to
    /// an outlier.
    fn estimate_typical_distance(&self) -> f64 {
        let mut positive: Vec<f64> = self.distances.iter().copied().filter(|&d| d > 0.0).collect();
        positive.sort_unstable_by(f64::total_cmp);
        positive.get(positive.len() * 3 / 4).copied().unwrap_or(0.0)
    }

    /// The tolerance of a metric that declares none.
    fn estimate_tolerance(&self, calibration: Calibration) -> Tolerance {
        // Detects `f32` arithmetic behind an `f64` result: every distance is exact in `f32`, and
        // some use its low mantissa bits, which round numbers would not.
        let is_exact_in_f32 = |&distance: &f64| f64::from(distance as f32) == distance;
        let uses_low_bits = |&distance: &f64| (distance as f32).to_bits() & 0b111 != 0;
        let is_f32 =
            self.distances.iter().all(is_exact_in_f32) && self.distances.iter().any(uses_low_bits);

        let Tolerance { mut relative, absolute } = calibration.tolerance;
        let mut epsilon = f64::EPSILON;
        if is_f32 || relative >= f32::TOLERANCE.relative {
            epsilon = f32::EPSILON.into();
            relative = relative.max(f32::TOLERANCE.relative);
        }
        let min_absolute = DEFAULT_TOLERANCE_FACTOR * epsilon.sqrt() * calibration.typical_distance;
        Tolerance::new(relative, absolute.max(min_absolute))
    }

    /// Applies [`check_triangle`] to every triple of items.
    pub(crate) fn check_triangles(
        &self,
        profile: &Profile,
        calibration: &mut Calibration,
    ) -> Result<()> {
        for (i, &a) in self.ids.iter().enumerate() {
            for (j, &b) in self.ids.iter().enumerate().skip(i + 1) {
                let direct = self.row(i)[j];
                let paths = self.row(i).iter().zip(self.row(j));
                // Without an early exit, the common case vectorizes.
                if !paths.clone().fold(false, |any, (ac, cb)| any | (ac + cb < direct)) {
                    continue;
                }
                for ((&ac, &cb), &c) in paths.zip(&self.ids) {
                    if !check_triangle([direct, ac, cb], profile, calibration) {
                        let evidence =
                            format!("d(a, b) = {direct} exceeds d(a, c) + d(c, b) = {ac} + {cb}");
                        return Err(create_axiom_error(&[a, b, c], evidence));
                    }
                }
            }
        }
        Ok(())
    }
}
