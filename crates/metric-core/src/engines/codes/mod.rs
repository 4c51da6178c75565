//! Quantized codes of points: their projections on the leading principal axes, rounded to integers.
//!
//! Projection never increases a distance, and rounding moves each point by a known error. So the
//! distance between two codes, less their errors, is a lower bound.

mod pca;
pub(crate) mod product;
mod rows;

pub use self::pca::Pca;
pub use self::rows::{ByteRowMut, ByteRows};

/// The maximum length of a projected point, in units of a 16-bit code. A longer one is clipped.
pub const CLIP_RADIUS: f64 = 16_000.0;
/// A value over this many times the upper quartile is an outlier, such as -9999 for a missing one.
pub(crate) const OUTLIER_RATIO: f64 = 16.0;

/// Writes `origin` plus each coordinate of `point × scale`, rounded and clamped to `1..2 * origin`.
/// Returns the Euclidean length of the rounding error. Clamping adds none, since it is a contraction.
#[inline(always)]
pub(crate) fn quantize(point: &[f32], scale: f32, origin: u16, codes: &mut [u16]) -> f64 {
    let max_magnitude = f32::from(origin - 1);
    // Adding 2²³ rounds to an integer and leaves it in the low bits.
    let bias = 8_388_608.0 + f32::from(origin);
    // Each error is counted in 256ths, rounded up. Integers sum the same in any order, and rounding
    // up covers the error of `x * scale`.
    let mut squared_error = 0;
    for (code, &x) in codes.iter_mut().zip(point) {
        let x = (x * scale).clamp(-max_magnitude, max_magnitude);
        *code = (x + bias).to_bits() as u16;
        let error = (256.0 * (x + bias - bias - x).abs() + 8_388_609.0).to_bits() & 0xff;
        squared_error += error * error;
    }
    f64::from(squared_error).sqrt() / 256.0
}

/// The `q`-quantile of `values`, which must not be empty. It reorders them.
pub fn quantile(values: &mut [f64], q: f64) -> f64 {
    let rank = ((values.len() - 1) as f64 * q).round() as usize;
    *values.select_nth_unstable_by(rank, f64::total_cmp).1
}

/// A radius that covers these distances from a center, except for outliers.
pub(crate) fn compute_inlier_radius(distances: &mut [f64]) -> f64 {
    let distances = drop_sentinels(distances);
    let upper_quartile = quantile(distances, 0.75);
    let max_distance = quantile(distances, 1.0);
    let mut high_distance = quantile(distances, 0.98);
    if upper_quartile > 0.0 {
        high_distance = high_distance.min(OUTLIER_RATIO * upper_quartile);
    }
    let max_radius = 1.25 * max_distance;
    if high_distance > 0.0 { max_radius.min(4.0 * high_distance) } else { max_radius }
}

/// The distances below the first wide gap above their lowest third. Rows with a sentinel, such as -99999 for a
/// missing value, lie beyond it. They may be far more than a few outliers, and would leave the rest no resolution.
fn drop_sentinels(distances: &mut [f64]) -> &mut [f64] {
    const MIN_GAP_RATIO: f64 = 64.0;
    distances.sort_unstable_by(f64::total_cmp);
    // Duplicates must not be taken for the bulk.
    let first_distinct =
        distances.partition_point(|&distance| distance <= distances[distances.len() / 8]);
    let start = first_distinct + (distances.len() - first_distinct) / 3 + 1;
    let end = (start..distances.len())
        .find(|&index| distances[index] > MIN_GAP_RATIO * distances[index - 1]);
    let end = end.unwrap_or(distances.len());
    &mut distances[..end]
}

/// The scale that maps `length` to `code_range`, or 1 if that would be zero, subnormal or infinite.
pub(crate) fn compute_scale(code_range: f64, length: f64) -> f64 {
    Some(code_range / length).filter(|scale| scale.is_normal()).unwrap_or(1.0)
}
