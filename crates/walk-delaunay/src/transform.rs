//! Units in which the triangulation's exact predicates neither overflow nor underflow.

pub(crate) type Point = [f64; 2];

/// spade rejects a coordinate of a smaller magnitude, so it is flushed to 0.
const MIN_MAGNITUDE: f64 = spade::MIN_ALLOWED_VALUE;

/// A scaling by a power of two, which is exact, that brings the largest coordinate near 2¹⁰⁰.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct CoordinateTransform {
    scale: f64,
    inverse_scale: f64,
}

impl CoordinateTransform {
    pub(crate) fn from_points(points: &[Point]) -> Self {
        let max_magnitude = points.as_flattened().iter().fold(0.0, |max, x| x.abs().max(max));
        let exponent = (max_magnitude.to_bits() >> 52) as i64 - 1023;
        let scale = f64::from_bits((((100 - exponent).min(1000) + 1023) as u64) << 52);
        Self { scale, inverse_scale: scale.recip() }
    }

    #[inline]
    pub(crate) fn apply(self, point: Point) -> Point {
        point.map(|x| x * self.scale).map(|x| if x.abs() < MIN_MAGNITUDE { 0.0 } else { x })
    }

    /// The maximum change of the distance between two points, in the metric's units.
    #[inline]
    pub(crate) fn absolute_error(self) -> f64 {
        (4.0 * MIN_MAGNITUDE * self.inverse_scale).max(f64::MIN_POSITIVE)
    }

    /// The minimum true distance between two points, given their transformed `squared_distance`.
    #[inline]
    pub(crate) fn to_lower_bound(self, squared_distance: f64) -> f64 {
        squared_distance.sqrt() * (1.0 - 4.0 * f64::EPSILON) * self.inverse_scale
            - self.absolute_error()
    }

    /// The maximum transformed squared distance between two points within `radius` of each other.
    #[inline]
    pub(crate) fn to_squared_radius(self, radius: f64) -> f64 {
        add_rounding_margin(((radius + self.absolute_error()) * self.scale).powi(2))
    }
}

#[inline]
pub(crate) fn squared_distance(a: Point, b: Point) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

/// The maximum computed value of a squared distance that is truly no greater than this one.
#[inline]
pub(crate) fn add_rounding_margin(squared_distance: f64) -> f64 {
    squared_distance * (1.0 + 16.0 * f64::EPSILON)
}
