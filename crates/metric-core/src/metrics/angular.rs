use std::f64::consts::PI;

use fearless_simd::prelude::*;

use super::kernel::{Kernel, Vectorized, unbounded};
use super::scalar::{self, Float, Scalar, fold, splat};
use crate::error::{Error, ItemError, Result};
use crate::metric::{Coordinates, Distance, Metric, Norm, Prepared, Profile, ScoreKind};
use crate::simd::vectorized;

/// The angle between vectors, in radians. It ranks as cosine similarity does, and unlike
/// `1 - cosine` it is a metric. The zero vector is an error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Angular;

impl Angular {
    /// The radius that admits a cosine similarity of at least `similarity`, rounded outward.
    pub fn radius<F: Float>(similarity: f64) -> Result<F> {
        let angle = libm::acos((checked(similarity)? - f64::EPSILON).max(-1.0));
        Ok(F::from_f64(angle + 32.0 * F::LIMITS.epsilon))
    }

    /// The cosine similarity at this distance.
    pub fn similarity<F: Float>(distance: F) -> f64 {
        libm::cos(distance.to_f64())
    }
}

impl<E: Scalar> Metric<[E]> for Angular {
    type Distance = E::Float;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &[E], b: &[E]) -> E::Float {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "angular"
    }

    fn profile(&self, typical: &[E]) -> Profile {
        let error = 4.0 * scalar::fold_error::<E>(typical.len());
        Profile::of::<E::Float>()
            .cost(12.0 + 0.25 * typical.len() as f64)
            .prefers_batches()
            .tolerance(error, error)
            .coordinates(Coordinates::new(typical.len(), Norm::L2).on_sphere(1.0))
            .built_in()
    }

    fn check(&self, item: &[E], _: &[E]) -> Result<(), ItemError> {
        scalar::check_scalable(item)
    }

    fn prepare<'a>(&'a self, query: &'a [E]) -> impl Prepared<[E], E::Float> {
        Vectorized(Direction { query, scale: vectorized!(simd => unit_scale(simd, query)) })
    }

    fn coordinates(&self, item: &[E], point: &mut [f64]) {
        let scale = vectorized!(simd => unit_scale(simd, item));
        point.iter_mut().zip(item).for_each(|(x, &value)| *x = value.into() * scale);
    }
}

/// The cosine distance of two vectors: `1 - cosine`. It ranks as [`Angular`] does, and is as quick,
/// but is no metric. The zero vector is an error.
#[derive(Clone, Copy, Debug, Default)]
pub struct Cosine;

impl Cosine {
    /// The radius that admits a similarity of at least `similarity`, rounded outward.
    pub fn radius<F: Float>(similarity: f64) -> Result<F> {
        let distance = 1.0 - checked(similarity)? + f64::EPSILON;
        // The chord's absolute error is a few epsilons, whatever its length.
        Ok(F::from_f64(0.5 * ((2.0 * distance).sqrt() + 8.0 * F::LIMITS.epsilon).powi(2)))
    }

    /// The similarity at this distance.
    pub fn similarity<F: Float>(distance: F) -> f64 {
        1.0 - distance.to_f64()
    }
}

fn checked(similarity: f64) -> Result<f64> {
    let refusal = || Error::parameter("similarity", similarity, "a value in [-1, 1]");
    (-1.0..=1.0).contains(&similarity).then_some(similarity).ok_or_else(refusal)
}

impl<E: Scalar> Metric<[E]> for Cosine {
    type Distance = E::Float;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &[E], b: &[E]) -> E::Float {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "cosine"
    }

    fn profile(&self, typical: &[E]) -> Profile {
        let points = Coordinates::new(typical.len(), Norm::L2).with_score_kind(ScoreKind::Cosine);
        Angular.profile(typical).non_metric().coordinates(points)
    }

    fn check(&self, item: &[E], _: &[E]) -> Result<(), ItemError> {
        scalar::check_scalable(item)
    }

    fn prepare<'a>(&'a self, query: &'a [E]) -> impl Prepared<[E], E::Float> {
        Vectorized(HalfChord(Direction {
            query,
            scale: vectorized!(simd => unit_scale(simd, query)),
        }))
    }

    fn coordinates(&self, item: &[E], point: &mut [f64]) {
        Angular.coordinates(item, point);
    }
}

/// Half of the squared chord. It equals `1 - cosine`, but does not lose its digits to cancellation
/// between near items.
struct HalfChord<'a, E>(Direction<'a, E>);

impl<E: Scalar> Kernel<[E], E::Float> for HalfChord<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        let limit = 2.0 * cutoff.to_f64() + 8.0 * scalar::fold_error::<E>(item.len());
        let chord = self.0.squared_chord(simd, item, unit_scale(simd, item), limit);
        (chord <= limit).then(|| E::Float::from_f64((0.5 * chord).min(2.0)))
    }
}

struct Direction<'a, E> {
    query: &'a [E],
    scale: f64,
}

impl<E: Scalar> Kernel<[E], E::Float> for Direction<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        const UNIT_SPHERE: Coordinates = Coordinates::new(1, Norm::L2).on_sphere(1.0);
        let span = UNIT_SPHERE.span(cutoff.to_f64()) + 4.0 * scalar::fold_error::<E>(item.len());
        let scale = unit_scale(simd, item);
        let chord = self.squared_chord(simd, item, scale, span * span);
        (chord <= span * span).then(
            #[inline(always)]
            || {
                E::Float::from_f64(arc(
                    chord,
                    #[inline(always)]
                    || self.squared_chord(simd, item, -scale, f64::INFINITY),
                ))
            },
        )
    }
}

impl<E: Scalar> Direction<'_, E> {
    #[inline(always)]
    fn squared_chord<S: Simd>(&self, simd: S, item: &[E], scale: f64, limit: f64) -> f64 {
        let (own, other) = (splat::<E, S>(simd, self.scale), splat::<E, S>(simd, scale));
        fold::<false, E, S>(
            simd,
            (self.query, item),
            limit,
            #[inline(always)]
            |a, b| {
                let difference = a * own - b * other;
                difference * difference
            },
        )
    }
}

/// The factor that gives a vector unit length.
#[inline(always)]
fn unit_scale<E: Scalar, S: Simd>(simd: S, vector: &[E]) -> f64 {
    let squares = fold::<false, E, S>(
        simd,
        (vector, vector),
        f64::INFINITY,
        #[inline(always)]
        |a, _| a * a,
    );
    if scalar::is_sound::<E>(squares) {
        1.0 / squares.sqrt()
    } else {
        1.0 / scalar::scaled_length(vector.iter().map(|&value| value.into()))
    }
}

/// The angle between unit vectors `u` and `v`, from `|u - v|²`. Near π that says little about
/// the angle, so `|u + v|²` is asked for instead. An arccosine would be as poor near 0.
#[inline(always)]
fn arc(squared_chord: f64, opposite: impl FnOnce() -> f64) -> f64 {
    let angle = |squared: f64| 2.0 * libm::asin(0.5 * squared.sqrt());
    if squared_chord <= 3.0 { angle(squared_chord) } else { PI - angle(opposite()) }
}
