//! The distances between random items, which explain why an index wins or loses.

use metric_core::algorithm::Rng;
use metric_search::any::{AnySpace, DistanceType};
use rand::{RngExt, SeedableRng};

use super::quantity::format_number;

const BIN_COUNT: f64 = 40.0;

pub struct Histogram {
    /// Where the first bin starts.
    pub start: f64,
    pub width: f64,
    /// The fraction of the pairs in each bin.
    pub fractions: Vec<f64>,
    /// μ²/2σ², unless all the distances are equal.
    pub dimension: Option<f64>,
}

impl Histogram {
    pub fn sample(space: &AnySpace, seed: u64) -> metric_core::Result<Self> {
        let items = space.items();
        let item_count = items.len();
        let mut rng = Rng::seed_from_u64(seed);
        let pair_count = (1e8 / space.profile().cost).clamp(100.0, 20_000.0) as usize;
        let sample_distance = |_| {
            let a = rng.random_range(..item_count);
            space.distance(&items, a, (a + rng.random_range(1..item_count.max(2))) % item_count)
        };
        let mut distances = (0..pair_count).map(sample_distance).collect::<Result<Vec<_>, _>>()?;
        // Under an inner product they can be negative, and are then counted from the minimum.
        let origin = distances.iter().copied().fold(0.0, f64::min);
        distances.iter_mut().for_each(|distance| *distance -= origin);

        let max_distance = distances.iter().copied().fold(0.0, f64::max);
        let (start, width) = match space.distance_type() {
            _ if max_distance < 1e-300 => (0.0, 1.0),
            // Each bin takes the same number of integers.
            DistanceType::Integer => (-0.5, (max_distance / BIN_COUNT).ceil()),
            _ => (0.0, max_distance / BIN_COUNT * (1.0 + 1e-9)),
        };
        let find_bin = |distance: f64| ((distance - start) / width) as usize;
        let mut fractions = vec![0.0; find_bin(max_distance) + 1];
        distances
            .iter()
            .for_each(|&distance| fractions[find_bin(distance)] += 1.0 / pair_count as f64);

        // Scaled, so that no square overflows.
        let scaled = distances.iter().map(|distance| distance / max_distance);
        let mean = scaled.clone().sum::<f64>() / pair_count as f64;
        let variance = scaled.map(|value| (value - mean).powi(2)).sum::<f64>() / pair_count as f64;
        let dimension =
            Some(mean * mean / (2.0 * variance)).filter(|dimension| dimension.is_finite());
        Ok(Self { start: origin + start, width, fractions, dimension })
    }

    pub fn explain_dimension(&self) -> String {
        let Some(dimension) = self.dimension else {
            return "The sampled distances are all equal, so a bound can prune almost nothing."
                .into();
        };
        let meaning = match dimension {
            ..5.0 => "low: distances vary widely, so bounds prune most items",
            ..15.0 => {
                "moderate: bounds work well for hits that are much nearer than the typical distance"
            }
            _ => {
                "high: most items are about equally far apart, so only very near hits are fast to find"
            }
        };
        format!("The intrinsic dimension is {}, which is {meaning}.", format_number(dimension))
    }
}
