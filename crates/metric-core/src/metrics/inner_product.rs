use fearless_simd::prelude::*;

use super::kernel::{Kernel, Vectorized, unbounded};
use super::scalar::{self, Float, Scalar, dot};
use crate::error::{Error, ItemError, Result};
use crate::metric::{Coordinates, Distance, Metric, Norm, Prepared, Profile, ScoreKind};

/// The negated dot product of two vectors, so that the greatest comes first. It is no metric, and its
/// distances and radii can be negative.
#[doc(alias("MIPS", "dot product"))]
#[derive(Clone, Copy, Debug, Default)]
pub struct InnerProduct;

impl InnerProduct {
    /// The radius that admits a product of at least `similarity`.
    pub fn radius<F: Float>(similarity: f64) -> Result<F> {
        let refusal = || Error::parameter("similarity", similarity, "a number");
        (!similarity.is_nan()).then(|| F::from_f64(-similarity)).ok_or_else(refusal)
    }

    /// The product at this distance.
    pub fn similarity<F: Float>(distance: F) -> f64 {
        0.0 - distance.to_f64()
    }
}

impl<E: Scalar> Metric<[E]> for InnerProduct {
    type Distance = E::Float;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &[E], b: &[E]) -> E::Float {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "inner-product"
    }

    fn profile(&self, typical: &[E]) -> Profile {
        let (len, link) = (typical.len(), ScoreKind::Product { max_norm: 0.0 });
        Profile::of::<E::Float>()
            .cost(2.0 + 0.12 * len as f64)
            .prefers_batches()
            // Each term may underflow.
            .tolerance(
                4.0 * scalar::fold_error::<E>(len),
                len as f64 * E::Float::LIMITS.min_positive,
            )
            .non_metric()
            .coordinates(Coordinates::new(len + 1, Norm::L2).with_score_kind(link))
            .built_in()
    }

    fn check(&self, item: &[E], _: &[E]) -> Result<(), ItemError> {
        // Products of larger numbers would overflow.
        match size_of::<E::Float>() {
            4 => scalar::check_each(item, "from -1e15 to 1e15", |value| value.abs() <= 1e15),
            _ => scalar::check_range(item),
        }
    }

    fn prepare<'a>(&'a self, query: &'a [E]) -> impl Prepared<[E], E::Float> {
        Vectorized(Products(query))
    }

    fn coordinates(&self, item: &[E], point: &mut [f64]) {
        point.iter_mut().zip(item).for_each(|(x, &value)| *x = value.into());
    }
}

struct Products<'a, E>(&'a [E]);

impl<E: Scalar> Kernel<[E], E::Float> for Products<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        let product = dot(simd, self.0, item);
        Some(E::Float::from_f64(0.0 - product)).filter(|&distance| distance <= cutoff)
    }
}
