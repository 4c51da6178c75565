//! Non-metric distances that rank items as the chord between points on the unit sphere does.
//!
//! An algorithm sees that chord instead of each distance and radius, so it is independent of the
//! distance function. Only the hits are in the original units.

use super::Tolerance;

/// How a score relates to the distance between the items' coordinates.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(crate) enum ScoreKind {
    /// The score is at least that distance.
    Direct,
    /// The score is half of the squared chord.
    Cosine,
    /// The score is the negated dot product. The points have one extra coordinate, which
    /// [`lift`](Self::lift) fills in.
    Product {
        /// The maximum Euclidean norm of the items.
        max_norm: f64,
    },
}

/// Converts one query's distances to chords: `√(2 (offset + factor × distance))`.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ScoreTransform {
    offset: f64,
    factor: f64,
}

impl ScoreTransform {
    #[inline]
    pub(crate) fn to_embedding_distance(self, distance: f64) -> f64 {
        // A query of zeros makes this NaN. No chord is over 2, so 3 prunes nothing.
        let squared = 2.0 * (self.offset + self.factor * distance);
        if squared < 9.0 { squared.max(0.0).sqrt() } else { 3.0 }
    }
}

impl ScoreKind {
    /// The score transform for one query, or `None` if its distances need no conversion. `compute_query_norm`
    /// returns the query's Euclidean norm.
    #[inline]
    pub(crate) fn create_transform(
        self,
        tolerance: Tolerance,
        compute_query_norm: impl FnOnce() -> f64,
    ) -> Option<ScoreTransform> {
        match self {
            Self::Direct => None,
            Self::Cosine => Some(ScoreTransform { offset: 0.0, factor: 1.0 }),
            Self::Product { max_norm } => {
                // The rounding error of a dot product is proportional to the product of the two
                // norms, even where the result is near 0.
                let query_norm = compute_query_norm();
                let is_lifted = query_norm.min(max_norm) >= f64::MIN_POSITIVE;
                let factor = if is_lifted { 1.0 / (query_norm * max_norm) } else { f64::NAN };
                let offset = 1.0 + tolerance.relative + tolerance.absolute * factor;
                Some(ScoreTransform {
                    offset,
                    factor: if factor.is_finite() { factor } else { f64::NAN },
                })
            }
        }
    }

    /// Reduces inner-product search to Euclidean search on the unit sphere. An item is divided by
    /// the maximum norm, and its last coordinate brings it to unit length. A query is
    /// normalized and its last coordinate is 0, so that coordinate adds nothing to a product.
    #[inline]
    pub(crate) fn lift(self, point: &mut [f64], is_query: bool) {
        if let (Self::Product { max_norm }, [point @ .., last]) = (self, point) {
            let norm = length(point);
            let scale = if is_query { norm } else { max_norm }.max(f64::MIN_POSITIVE);
            point.iter_mut().for_each(|x| *x /= scale);
            *last = if is_query { 0.0 } else { (1.0 - (norm / scale).powi(2)).max(0.0).sqrt() };
        }
    }
}

/// The Euclidean norm of a point, without underflow.
pub(crate) fn length(point: &[f64]) -> f64 {
    let squared_norm: f64 = point.iter().map(|x| x * x).sum();
    if squared_norm > 1e-200 {
        squared_norm.sqrt()
    } else {
        point.iter().fold(0.0, |sum, &x| libm::hypot(sum, x))
    }
}
