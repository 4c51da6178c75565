//! A distance rounded to 32 bits, with bounds on both sides.

/// A distance, known to one part in two million. Unlike an `f32`, it has the whole range of `f64`.
/// Rounding preserves the order of distances.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct RoundedDistance(u32);

impl RoundedDistance {
    /// Rounds a distance that a [`Build`](crate::algorithm::Build) computed.
    #[inline]
    pub fn new(distance: f64) -> Self {
        // The leading bits after the sign, which is 0.
        Self((distance.to_bits() >> 31) as u32)
    }

    /// An inclusive lower bound on the distance.
    #[inline]
    pub fn low(self) -> f64 {
        f64::from_bits(u64::from(self.0) << 31)
    }

    /// An exclusive upper bound on the distance.
    #[inline]
    pub fn high(self) -> f64 {
        f64::from_bits((u64::from(self.0) + 1) << 31)
    }
}

#[cfg(test)]
mod tests {
    use super::RoundedDistance;

    #[test]
    fn rounding_preserves_order_and_bounds() {
        let distances = [0.0, 1e-310, 1e-200, 0.1, 1.0, 2_000_001.0, 1e200, f64::MAX];
        let rounded_distances = distances.map(RoundedDistance::new);
        assert!(rounded_distances.is_sorted_by(|a, b| a < b));
        for (rounded, distance) in rounded_distances.into_iter().zip(distances) {
            assert!((rounded.low()..rounded.high()).contains(&distance), "{distance}");
        }
    }
}
