use std::f64::consts::{FRAC_1_SQRT_2, LN_2};

use fearless_simd::prelude::*;

use super::kernel::{Kernel, Vectorized, unbounded};
use super::scalar::{self, Float, Lanes, Scalar, fold, splat};
use crate::error::ItemError;
use crate::metric::{Coordinates, Distance, Metric, Norm, Prepared, Profile};
use crate::simd::vectorized;

/// The square root of the Jensen–Shannon divergence between histograms, with natural logarithms.
/// Each histogram is scaled to sum to 1, so counts will do.
#[derive(Clone, Copy, Debug, Default)]
pub struct JensenShannon;

impl<E: Scalar> Metric<[E]> for JensenShannon {
    type Distance = E::Float;
    const IS_BUILT_IN: bool = true;

    fn distance(&self, a: &[E], b: &[E]) -> E::Float {
        unbounded(self.prepare(a), b)
    }

    fn name(&self) -> &str {
        "jensen-shannon"
    }

    fn profile(&self, typical: &[E]) -> Profile {
        let error = scalar::fold_error::<E>(typical.len());
        Profile::of::<E::Float>()
            .cost(15.0 + 0.7 * typical.len() as f64)
            .prefers_batches()
            .tolerance(4.0 * error, error)
            .coordinates(Coordinates::new(typical.len(), Norm::L2))
            .hilbert()
            .built_in()
    }

    fn check(&self, item: &[E], _: &[E]) -> Result<(), ItemError> {
        scalar::check_each(item, "zero or more", |count| count >= 0.0)?;
        scalar::check_scalable(item)
    }

    fn prepare<'a>(&'a self, query: &'a [E]) -> impl Prepared<[E], E::Float> {
        Vectorized(Histogram { query, scale: vectorized!(simd => unit_scale(simd, query)) })
    }

    /// The divergence is at least ln 2 times the squared Hellinger distance.
    fn coordinates(&self, item: &[E], point: &mut [f64]) {
        let scale = 0.5 * LN_2 * vectorized!(simd => unit_scale(simd, item));
        point.iter_mut().zip(item).for_each(|(x, &count)| *x = (count.into() * scale).sqrt());
    }
}

struct Histogram<'a, E> {
    query: &'a [E],
    scale: f64,
}

/// With `t = (p - q) / (p + q)`, a bin adds `(p + q) f(t) / 4` to the divergence, where
/// `f(t) = (1 + t) ln(1 + t) + (1 - t) ln(1 - t) = t² + t⁴/6 + t⁶/15 + …`.
impl<E: Scalar> Kernel<[E], E::Float> for Histogram<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        let constant = |value| splat::<E, S>(simd, value);
        let (own, other) = (constant(self.scale), constant(unit_scale(simd, item)));
        let tiny = constant(E::Float::LIMITS.min_positive);
        let cutoff = cutoff.to_f64() + 8.0 * scalar::fold_error::<E>(item.len());
        let limit = 4.0 * cutoff * cutoff;

        // The first term of the series is a close lower bound, and needs no logarithm.
        if limit < 4.0 * LN_2 {
            let bound = fold::<false, E, S>(
                simd,
                (self.query, item),
                limit,
                #[inline(always)]
                |p, q| {
                    let (p, q) = (p * own, q * other);
                    (p - q) * (p - q) / (p + q).max(tiny)
                },
            );
            if bound > limit {
                return None;
            }
        }

        let sum = fold::<false, E, S>(
            simd,
            (self.query, item),
            limit,
            #[inline(always)]
            |p, q| {
                let (p, q) = (p * own, q * other);
                let inverse = constant(1.0) / (p + q).max(tiny);
                let t = (p - q) * inverse;
                // Near t = 0 the two logarithms cancel, and the series converges fast.
                let near = (p - q)
                    * t
                    * series::<E, S>(simd, t * t, |k| 1.0 / ((k + 1.0) * (2.0 * k + 1.0)));
                let (p, q) = (p + p, q + q);
                let far = p * ln::<E, S>(simd, (p * inverse).max(tiny))
                    + q * ln::<E, S>(simd, (q * inverse).max(tiny));
                t.abs().simd_lt(constant(0.25)).select(near, far.max(constant(0.0)))
            },
        );
        (sum <= limit).then(|| E::Float::from_f64(0.5 * sum.sqrt()))
    }
}

/// The factor that makes a histogram sum to 1.
#[inline(always)]
fn unit_scale<E: Scalar, S: Simd>(simd: S, counts: &[E]) -> f64 {
    1.0 / fold::<false, E, S>(
        simd,
        (counts, counts),
        f64::INFINITY,
        #[inline(always)]
        |count, _| count,
    )
}

/// The sum of `coefficient(k) xᵏ`, to full precision for `x` up to 1/16.
#[inline(always)]
fn series<E: Scalar, S: Simd>(
    simd: S,
    x: Lanes<E, S>,
    coefficient: impl Fn(f64) -> f64,
) -> Lanes<E, S> {
    let mut sum = splat::<E, S>(simd, 0.0);
    for k in (0..E::Float::LIMITS.mantissa_bits / 4).rev() {
        sum = sum * x + splat::<E, S>(simd, coefficient(f64::from(k)));
    }
    sum
}

/// The logarithm of positive normal numbers. The standard one is scalar, and varies by platform.
#[inline(always)]
fn ln<E: Scalar, S: Simd>(simd: S, x: Lanes<E, S>) -> Lanes<E, S> {
    let constant = |value| splat::<E, S>(simd, value);
    let shift = E::Float::LIMITS.mantissa_bits;
    let one = constant(1.0).to_bits();

    // x = 2^exponent * fraction, with the fraction between √½ and √2.
    let biased = (x.to_bits() + (one - constant(FRAC_1_SQRT_2).to_bits())) >> shift;
    let fraction = Lanes::<E, S>::from_bits(x.to_bits() + one - (biased << shift));
    // Putting a small integer n in the low bits of 2^shift gives the float 2^shift + n.
    let base = constant((1_u64 << shift) as f64).to_bits();
    let exponent =
        Lanes::<E, S>::from_bits(base | biased) - Lanes::<E, S>::from_bits(base | (one >> shift));

    let s = (fraction - constant(1.0)) / (fraction + constant(1.0));
    exponent * constant(LN_2) + s * series::<E, S>(simd, s * s, |k| 2.0 / (2.0 * k + 1.0))
}
