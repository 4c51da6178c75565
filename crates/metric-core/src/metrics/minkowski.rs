//! The norms of the difference of two vectors.

use fearless_simd::{i32x8, prelude::*, u8x32};

use super::kernel::{Kernel, Vectorized, unbounded};
use super::scalar::{self, Float, Scalar, fold};
use crate::error::ItemError;
use crate::metric::{Coordinates, Distance, Metric, Norm, Prepared, Profile};
use crate::simd::{gap, square_bytes};

/// The straight-line distance between vectors, in true units: never squared.
#[derive(Clone, Copy, Debug, Default)]
pub struct Euclidean;

/// The sum of the absolute differences of two vectors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Manhattan;

/// The greatest absolute difference of two vectors.
#[derive(Clone, Copy, Debug, Default)]
pub struct Chebyshev;

macro_rules! minkowski {
    ($metric:ident, $name:literal, $norm:expr, $kernel:ident) => {
        impl<E: Scalar> Metric<[E]> for $metric {
            type Distance = E::Float;
            const IS_BUILT_IN: bool = true;

            #[inline]
            fn distance(&self, a: &[E], b: &[E]) -> E::Float {
                unbounded(self.prepare(a), b)
            }

            fn name(&self) -> &str {
                $name
            }

            fn profile(&self, typical: &[E]) -> Profile {
                profile(typical, $norm)
            }

            #[inline]
            fn check(&self, item: &[E], _: &[E]) -> Result<(), ItemError> {
                scalar::check_range(item)
            }

            #[inline]
            fn prepare<'a>(&'a self, query: &'a [E]) -> impl Prepared<[E], E::Float> {
                Vectorized($kernel(query))
            }

            #[inline]
            fn coordinates(&self, item: &[E], point: &mut [f64]) {
                point.iter_mut().zip(item).for_each(|(x, &value)| *x = value.into());
            }
        }
    };
}

minkowski!(Euclidean, "euclidean", Norm::L2, Squares);
minkowski!(Manhattan, "manhattan", Norm::L1, Sum);
minkowski!(Chebyshev, "chebyshev", Norm::LInfinity, Greatest);

fn profile<E: Scalar>(typical: &[E], norm: Norm) -> Profile {
    let mut coordinates = Coordinates::new(typical.len(), norm).tight();
    coordinates.grid = E::as_bytes(typical).map(|_| 1.0);
    let mut profile = Profile::of::<E::Float>()
        .cost(2.0 + 0.03 * size_of_val(typical) as f64)
        .prefers_batches()
        .tolerance(scalar::fold_error::<E>(typical.len()), E::Float::LIMITS.min_positive)
        .coordinates(coordinates)
        .built_in();
    profile.hilbert = norm == Norm::L2;
    profile
}

/// Below this length, scalar code beats a padded vector.
const SHORT: usize = 8;

struct Squares<'a, E>(&'a [E]);
struct Sum<'a, E>(&'a [E]);
struct Greatest<'a, E>(&'a [E]);

impl<E: Scalar> Kernel<[E], E::Float> for Squares<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        let cutoff = widened::<E>(cutoff);
        let limit = (cutoff * cutoff).max(scalar::least_sound::<E>());
        let squares = if item.len() < SHORT {
            differences(self.0, item).map(|difference| difference * difference).sum()
        } else if let Some(bytes) = E::as_bytes(self.0).zip(E::as_bytes(item)) {
            sum_bytes(
                bytes,
                limit,
                #[inline(always)]
                |a, b| byte_squares(simd, a, b),
            )
        } else {
            fold::<false, E, S>(
                simd,
                (self.0, item),
                limit,
                #[inline(always)]
                |a, b| (a - b) * (a - b),
            )
        };
        // An infinite sum may be an overflow, and says nothing about a cutoff that large.
        if squares > limit
            && (squares < f64::INFINITY || E::Float::from_f64(limit) < E::Float::UNBOUNDED)
        {
            return None;
        }
        let sound = scalar::is_sound::<E>(squares);
        Some(E::Float::from_f64(if sound { squares.sqrt() } else { rescaled(self.0, item) }))
    }
}

impl<E: Scalar> Kernel<[E], E::Float> for Sum<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        let limit = widened::<E>(cutoff);
        let sum = if item.len() < SHORT {
            differences(self.0, item).sum()
        } else if let Some(bytes) = E::as_bytes(self.0).zip(E::as_bytes(item)) {
            sum_bytes(bytes, limit, byte_sum)
        } else {
            fold::<false, E, S>(
                simd,
                (self.0, item),
                limit,
                #[inline(always)]
                |a, b| (a - b).abs(),
            )
        };
        (sum <= limit).then(|| E::Float::from_f64(sum))
    }
}

impl<E: Scalar> Kernel<[E], E::Float> for Greatest<'_, E> {
    #[inline(always)]
    fn distance_with_cutoff<S: Simd>(
        &self,
        simd: S,
        item: &[E],
        cutoff: E::Float,
    ) -> Option<E::Float> {
        let limit = widened::<E>(cutoff);
        let greatest = if item.len() < SHORT {
            differences(self.0, item).fold(0.0, |a, b| if b > a { b } else { a })
        } else if let Some((a, b)) = E::as_bytes(self.0).zip(E::as_bytes(item)) {
            assert_eq!(a.len(), b.len(), "the vectors differ in length");
            f64::from(a.iter().zip(b).fold(0, |most, (a, b)| a.abs_diff(*b).max(most)))
        } else {
            fold::<true, E, S>(
                simd,
                (self.0, item),
                limit,
                #[inline(always)]
                |a, b| (a - b).abs(),
            )
        };
        (greatest <= limit).then(|| E::Float::from_f64(greatest))
    }
}

/// A value above every one that rounds to the cutoff.
#[inline(always)]
fn widened<E: Scalar>(cutoff: E::Float) -> f64 {
    cutoff.to_f64() * (1.0 + 4.0 * E::Float::LIMITS.epsilon)
}

#[inline(always)]
fn differences<E: Scalar>(a: &[E], b: &[E]) -> impl Iterator<Item = f64> + Clone {
    assert_eq!(a.len(), b.len(), "the vectors differ in length");
    a.iter().zip(b).map(|(&a, &b)| (a.into() - b.into()).abs())
}

#[cold]
fn rescaled<E: Scalar>(a: &[E], b: &[E]) -> f64 {
    if a == b { 0.0 } else { scalar::scaled_length(differences(a, b)) }
}

/// The exact sum of `part` over stretches of two byte vectors, or a partial sum above `limit`.
#[inline(always)]
fn sum_bytes((a, b): (&[u8], &[u8]), limit: f64, part: impl Fn(&[u8], &[u8]) -> u32) -> f64 {
    const STRETCH: usize = 256;
    assert_eq!(a.len(), b.len(), "the vectors differ in length");
    let mut sum = 0.0;
    for (a, b) in a.chunks(STRETCH).zip(b.chunks(STRETCH)) {
        sum += f64::from(part(a, b));
        if sum > limit {
            break;
        }
    }
    sum
}

#[inline(always)]
fn byte_squares<S: Simd>(simd: S, a: &[u8], b: &[u8]) -> u32 {
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sums = i32x8::splat(simd, 0);
    for (a, b) in a.iter().zip(b) {
        let (a, b) = (u8x32::load_array_ref(simd, a), u8x32::load_array_ref(simd, b));
        sums += square_bytes(gap(a, a, b));
    }
    let rest = a_rest.iter().zip(b_rest).map(|(a, b)| u32::from(a.abs_diff(*b)).pow(2));
    sums.reduce_sum() as u32 + rest.sum::<u32>()
}

#[inline(always)]
fn byte_sum(a: &[u8], b: &[u8]) -> u32 {
    // On a fixed length, the compiler turns this into one instruction.
    #[inline(always)]
    fn plain(a: &[u8], b: &[u8]) -> u32 {
        a.iter().zip(b).map(|(&a, &b)| (i32::from(a) - i32::from(b)).unsigned_abs()).sum()
    }
    let ((a, a_rest), (b, b_rest)) = (a.as_chunks::<32>(), b.as_chunks::<32>());
    let mut sum = plain(a_rest, b_rest);
    for (a, b) in a.iter().zip(b) {
        sum += plain(a, b);
    }
    sum
}
