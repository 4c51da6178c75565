//! What a metric declares about itself.

use super::{Coordinates, Distance, Law, ScoreKind, Tolerance, is_valid};
use crate::error::{Error, Result};

/// The properties of a metric that an index may assume. Start from [`Profile::of`].
///
/// In the profile of a [`Space`](crate::Space), a `tolerance` that the metric does not declare is
/// the one that validation has calibrated.
#[derive(Clone, Copy, Debug, PartialEq)]
#[non_exhaustive]
pub struct Profile {
    /// The approximate time of one distance, in nanoseconds. It sets how much work is worth avoiding one.
    pub cost: f64,
    /// The rounding error of a distance, and of the [`coordinates`](Self::coordinates).
    pub tolerance: Tolerance,
    /// Whether every distance is an integer.
    pub integer: bool,
    /// Whether it satisfies the metric axioms. If not, only its lower bounds can prune an item.
    pub triangle: bool,
    /// The length of the signature that [`Metric::summarize`](crate::Metric::summarize) writes.
    pub summary: usize,
    /// Whether [`Metric::bound`](crate::Metric::bound) is worth computing before a distance.
    pub has_bound: bool,
    /// Whether the space embeds in Hilbert space, which allows much tighter bounds.
    pub hilbert: bool,
    /// Whether validation of the axioms is skipped.
    pub trusted: bool,
    /// The properties of the points that [`Metric::coordinates`](crate::Metric::coordinates) writes.
    pub coordinates: Option<Coordinates>,
    /// The lower bound that the [view](crate::Metric::view) of an item provides, if there is a view.
    pub law: Option<Law>,
    /// Whether a batch of items is so much faster that indexes should evaluate batches at any `cost`.
    pub prefers_batches: bool,
    /// Whether a batch is evaluated in SIMD lanes, so that a few extra items cost nothing.
    pub(crate) has_lanes: bool,
    /// Whether the metric declares its tolerance. If not, it is calibrated on a sample of distances.
    pub(crate) has_declared_tolerance: bool,
    /// Whether it combines other metrics, and inherits their default tolerances.
    pub(crate) is_composite: bool,
    /// Whether the metric is one of this crate's, whose distances never change.
    pub(crate) is_built_in: bool,
}

impl Profile {
    /// An expensive metric with distances of type `D`, of which nothing else is known.
    pub const fn of<D: Distance>() -> Self {
        Self {
            cost: 1000.0,
            tolerance: D::TOLERANCE,
            integer: D::INTEGER,
            triangle: true,
            summary: 0,
            has_bound: false,
            hilbert: false,
            trusted: false,
            coordinates: None,
            law: None,
            prefers_batches: false,
            has_lanes: false,
            has_declared_tolerance: D::INTEGER,
            is_composite: false,
            is_built_in: false,
        }
    }

    /// Declares the approximate time of one distance.
    pub const fn cost(mut self, nanoseconds: f64) -> Self {
        self.cost = nanoseconds;
        self
    }

    /// Declares that a distance `d` has an error of at most `relative * d + absolute`.
    pub const fn tolerance(mut self, relative: f64, absolute: f64) -> Self {
        self.tolerance = Tolerance::new(relative, absolute);
        self.has_declared_tolerance = true;
        self
    }

    /// Declares a non-metric distance: it may violate the triangle inequality, or have `d(a, a) > 0`.
    /// Indexes that rely on those axioms then reject it, and the others use its lower bounds.
    pub const fn non_metric(mut self) -> Self {
        self.triangle = false;
        self
    }

    /// Declares a [signature](crate::Metric::summarize) of `byte_count` bytes.
    pub const fn summary(mut self, byte_count: usize) -> Self {
        self.summary = byte_count;
        self
    }

    /// Declares a [lower bound](crate::Metric::bound) for each pair.
    pub const fn bounded(mut self) -> Self {
        self.has_bound = true;
        self
    }

    /// Declares that the space embeds in Hilbert space.
    pub const fn hilbert(mut self) -> Self {
        self.hilbert = true;
        self
    }

    /// Skips validation of the axioms.
    pub const fn trusted(mut self) -> Self {
        self.trusted = true;
        self
    }

    pub(crate) const fn built_in(mut self) -> Self {
        self.is_built_in = true;
        self.trusted()
    }

    /// Declares coordinates.
    pub const fn coordinates(mut self, coordinates: Coordinates) -> Self {
        self.coordinates = Some(coordinates);
        self
    }

    /// Declares a [view](crate::Metric::view) of each item, with this kind of lower bound.
    pub const fn law(mut self, law: Law) -> Self {
        self.law = Some(law);
        self
    }

    /// Declares that a batch of items is much faster to evaluate than as many single ones.
    pub const fn prefers_batches(mut self) -> Self {
        self.prefers_batches = true;
        self
    }

    pub(crate) const fn with_lanes(mut self) -> Self {
        self.has_lanes = true;
        self
    }

    /// Whether the metric is one of the core's own, each of which is exactly its [`Law`].
    pub fn is_built_in(&self) -> bool {
        self.is_built_in
    }

    /// Whether items at distance 0 are duplicates, at equal distances from every other. Under a
    /// custom non-metric distance or an inner product they need not be.
    pub fn has_copies(&self) -> bool {
        self.triangle || self.is_built_in && !self.is_signed()
    }

    /// Whether a distance can be negative.
    #[inline]
    pub fn is_signed(&self) -> bool {
        matches!(self.score_kind(), ScoreKind::Product { .. })
    }

    #[inline]
    pub(crate) fn score_kind(&self) -> ScoreKind {
        self.coordinates.map_or(ScoreKind::Direct, |coordinates| coordinates.score_kind)
    }

    /// Whether a result of the metric is a valid distance.
    #[inline(always)]
    pub(crate) fn is_valid_distance(&self, distance: f64) -> bool {
        is_valid(distance, self.integer) || self.is_signed() && distance.is_finite()
    }

    /// A distance in the units that an algorithm works in. It must not be an inner product, whose
    /// conversion depends on the query.
    #[inline]
    pub(crate) fn to_embedding_distance(self, distance: f64) -> f64 {
        let transform = self.score_kind().create_transform(self.tolerance, || f64::NAN);
        transform
            .filter(|_| distance < f64::INFINITY)
            .map_or(distance, |transform| transform.to_embedding_distance(distance))
    }

    /// A cutoff that accepts `distance`, even after it is rounded to `f32` and squared.
    #[inline]
    pub(crate) fn widen_cutoff(&self, distance: f64) -> f64 {
        const MARGIN: f64 = 1.0 + 4.0 * f32::EPSILON as f64;
        if self.integer { distance } else { self.tolerance.high(distance) * MARGIN }
    }

    /// Rejects invalid values, and widens the tolerance to cover the arithmetic of the bounds.
    pub(crate) fn validated(mut self) -> Result<Self> {
        let Tolerance { relative, absolute } = self.tolerance;
        if !(0.0..1.0).contains(&relative) {
            return Err(Error::parameter("tolerance.relative", relative, "a value in [0, 1)"));
        }
        for (name, value) in [("tolerance.absolute", absolute), ("cost", self.cost)] {
            if !(0.0..=f64::MAX).contains(&value) {
                return Err(Error::parameter(name, value, "a finite value >= 0"));
            }
        }
        if self.coordinates.is_some_and(|coordinates| coordinates.dimension == 0) {
            return Err(Error::parameter("coordinates.dimension", 0, "a value >= 1"));
        }
        if !self.integer || self.tolerance != Tolerance::EXACT {
            self.tolerance.relative += 8.0 * f64::EPSILON;
            self.tolerance.absolute += f64::MIN_POSITIVE;
        }
        Ok(self)
    }
}
