//! An item as a point, for the indexes that bound distances by coordinates.

use super::ScoreKind;

/// A map of the items to points, whose distance under a norm never exceeds the metric.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Coordinates {
    /// The number of coordinates of a point.
    pub dimension: usize,
    /// How points are compared.
    pub norm: Norm,
    /// A power of two that divides every coordinate, so that they can be stored without loss.
    pub grid: Option<f64>,
    /// The radius of the sphere that the points lie on, if the metric is the arc along it.
    pub sphere: Option<f64>,
    /// Whether the points' distance (or its arc) is the metric itself, and not just a bound.
    pub tight: bool,
    pub(crate) score_kind: ScoreKind,
}

impl Coordinates {
    /// Points of `dimension` numbers whose distance under `norm` is a lower bound.
    pub const fn new(dimension: usize, norm: Norm) -> Self {
        Self {
            dimension,
            norm,
            grid: None,
            sphere: None,
            tight: false,
            score_kind: ScoreKind::Direct,
        }
    }

    /// Declares that `step`, a power of two, divides every coordinate.
    pub const fn on_grid(mut self, step: f64) -> Self {
        self.grid = Some(step);
        self
    }

    /// Declares that the metric is the arc between points on a sphere.
    pub const fn on_sphere(mut self, radius: f64) -> Self {
        self.sphere = Some(radius);
        self.tight()
    }

    /// Declares that the points' distance is the metric itself.
    pub const fn tight(mut self) -> Self {
        self.tight = true;
        self
    }

    pub(crate) const fn with_score_kind(mut self, score_kind: ScoreKind) -> Self {
        self.score_kind = score_kind;
        self
    }

    /// The maximum distance between the points of two items that are within `distance`.
    #[inline]
    pub fn span(&self, distance: f64) -> f64 {
        match self.sphere {
            // The chord is 2R sin(d/2R). Its series is truncated after a positive term, so this is an
            // upper bound. It holds only up to the antipode, beyond which the sine falls again.
            Some(radius) if distance < std::f64::consts::PI * radius => {
                let x = (distance / radius) * (distance / radius);
                distance * (1.0 - x * (1.0 / 24.0) + x * x * (1.0 / 1920.0) + 4.0 * f64::EPSILON)
            }
            _ => distance,
        }
    }
}

/// A way to combine the differences of coordinates.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Norm {
    /// Their sum.
    L1,
    /// The square root of the sum of their squares.
    L2,
    /// Their maximum.
    LInfinity,
}
