//! The elements of vectors, and the one loop that sums over them.

use fearless_simd::{f32x8, f64x4, prelude::*, u32x8};
use half::f16;

use crate::error::ItemError;
use crate::metric::Distance;

/// An element of a vector: `f32`, `f64`, [`f16`](struct@f16), `u8` or `i8`.
pub trait Scalar: Copy + Into<f64> + PartialOrd + Send + Sync + 'static + sealed::Sealed {
    /// The type of distances between such vectors: `f64` for `f64`, else `f32`.
    type Float: Float;

    /// Loads one SIMD vector from the start of `values`.
    #[doc(hidden)]
    fn load<S: Simd>(simd: S, values: &[Self]) -> Lanes<Self, S>;

    /// The values, if they are bytes, which have integer kernels.
    #[doc(hidden)]
    #[inline(always)]
    fn as_bytes(_: &[Self]) -> Option<&[u8]> {
        None
    }
}

/// `f32` or `f64`.
pub trait Float: Distance + Scalar<Float = Self> + fearless_simd::SimdFloatElement {
    #[doc(hidden)]
    type Lanes<S: Simd>: SimdFloat<S, Element = Self>;
    #[doc(hidden)]
    const LIMITS: Limits;
}

pub(crate) type Lanes<E, S> = <<E as Scalar>::Float as Float>::Lanes<S>;

/// What the kernels need to know about a float type.
#[doc(hidden)]
pub struct Limits {
    pub(super) epsilon: f64,
    pub(super) min_positive: f64,
    pub(super) mantissa_bits: u32,
    /// The greatest magnitude of an element. Below it, every distance is finite.
    pub(super) magnitude: f64,
    range: &'static str,
}

mod sealed {
    pub trait Sealed {}
    impl Sealed for f32 {}
    impl Sealed for f64 {}
    impl Sealed for u8 {}
    impl Sealed for i8 {}
    impl Sealed for half::f16 {}
}

impl Scalar for f32 {
    type Float = f32;

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f32]) -> f32x8<S> {
        f32x8::from_slice(simd, &values[..8])
    }
}

impl Scalar for f64 {
    type Float = f64;

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f64]) -> f64x4<S> {
        f64x4::from_slice(simd, &values[..4])
    }
}

impl Scalar for u8 {
    type Float = f32;

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[u8]) -> f32x8<S> {
        let values = &values[..8];
        f32x8::from_fn(simd, |lane| f32::from(values[lane]))
    }

    #[inline(always)]
    fn as_bytes(values: &[u8]) -> Option<&[u8]> {
        Some(values)
    }
}

impl Scalar for i8 {
    type Float = f32;

    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[i8]) -> f32x8<S> {
        let values = &values[..8];
        f32x8::from_fn(simd, |lane| f32::from(values[lane]))
    }
}

impl Scalar for f16 {
    type Float = f32;

    /// Moves the fields to their places in an `f32`, and then corrects the exponent's bias by a
    /// multiplication. That is exact for every finite number, and no other is admitted.
    #[inline(always)]
    fn load<S: Simd>(simd: S, values: &[f16]) -> f32x8<S> {
        let values = &values[..8];
        let bits = u32x8::from_fn(simd, |lane| values[lane].to_bits().into());
        let moved: f32x8<S> = ((bits & 0x8000) << 16 | (bits & 0x7fff) << 13).bitcast();
        moved * f32::from_bits((127 + 112) << 23)
    }
}

impl Float for f32 {
    type Lanes<S: Simd> = f32x8<S>;
    const LIMITS: Limits = Limits {
        epsilon: f32::EPSILON as f64,
        min_positive: f32::MIN_POSITIVE as f64,
        mantissa_bits: f32::MANTISSA_DIGITS - 1,
        magnitude: 1e30_f32 as f64,
        range: "from -1e30 to 1e30",
    };
}

impl Float for f64 {
    type Lanes<S: Simd> = f64x4<S>;
    const LIMITS: Limits = Limits {
        epsilon: f64::EPSILON,
        min_positive: f64::MIN_POSITIVE,
        mantissa_bits: f64::MANTISSA_DIGITS - 1,
        magnitude: 1e150,
        range: "from -1e150 to 1e150",
    };
}

#[inline(always)]
pub(super) fn splat<E: Scalar, S: Simd>(simd: S, value: f64) -> Lanes<E, S> {
    SimdBase::splat(simd, E::Float::from_f64(value))
}

/// Refuses the first number that fails `allowed`.
#[inline]
pub(super) fn check_each<E: Scalar>(
    vector: &[E],
    expected: &'static str,
    allowed: impl Fn(f64) -> bool,
) -> Result<(), ItemError> {
    // Without an early exit, the usual case vectorizes.
    if vector.iter().fold(true, |all, &value| all & allowed(value.into())) {
        return Ok(());
    }
    let position = vector.iter().take_while(|&&value| allowed(value.into())).count();
    Err(ItemError::Number { position, value: vector[position].into(), expected })
}

/// Refuses NaN, infinities, and numbers so large that a distance could overflow.
#[inline]
pub(super) fn check_range<E: Scalar>(vector: &[E]) -> Result<(), ItemError> {
    let Limits { magnitude, range, .. } = E::Float::LIMITS;
    check_each(vector, range, |value| value.abs() <= magnitude)
}

/// Like [`check_range`], but also refuses a vector that cannot be scaled to unit size.
pub(super) fn check_scalable<E: Scalar>(vector: &[E]) -> Result<(), ItemError> {
    check_range(vector)?;
    let least = 1.0 / E::Float::LIMITS.magnitude;
    if vector.iter().any(|&value| value.into().abs() >= least) {
        Ok(())
    } else if vector.iter().all(|&value| value.into() == 0.0) {
        Err(ItemError::AllZeros)
    } else {
        Err(ItemError::Other(format!(
            "has no number as large as {least:.0e}, so it cannot be scaled"
        )))
    }
}

/// A bound on the relative error of a [`fold`] over `len` elements, each of whose terms errs by a
/// few ulps.
pub(crate) fn fold_error<E: Scalar>(len: usize) -> f64 {
    (len / 16 + 16) as f64 * E::Float::LIMITS.epsilon
}

/// The sum of `term` over two vectors, or with `MAX` its greatest value. `term(0, 0)` must be 0,
/// since the last SIMD vector is padded with zeros.
///
/// It may stop early at a partial result above `limit`, which is safe for terms that are not
/// negative.
#[inline(always)]
pub(crate) fn fold<const MAX: bool, E: Scalar, S: Simd>(
    simd: S,
    (a, b): (&[E], &[E]),
    limit: f64,
    term: impl Fn(Lanes<E, S>, Lanes<E, S>) -> Lanes<E, S>,
) -> f64 {
    /// How many rounds pass between checks of the limit. A check can cost a mispredicted branch.
    const ROUNDS: usize = 4;
    assert_eq!(a.len(), b.len(), "the vectors differ in length");
    let lanes = Lanes::<E, S>::LEN;
    let zero = splat::<E, S>(simd, 0.0);

    // Four sums hide the latency of an addition.
    let mut sums = [zero; 4];
    let rounds = a.chunks_exact(4 * lanes).zip(b.chunks_exact(4 * lanes));
    for (round, (a, b)) in rounds.enumerate() {
        for (at, sum) in sums.iter_mut().enumerate() {
            let next = term(E::load(simd, &a[at * lanes..]), E::load(simd, &b[at * lanes..]));
            *sum = combine::<MAX, S, _>(*sum, next);
        }
        if round % ROUNDS == ROUNDS - 1 && total::<MAX, E, S>(sums) > limit {
            return total::<MAX, E, S>(sums);
        }
    }

    let mut at = a.len() - a.len() % (4 * lanes);
    while at < a.len() {
        let next = term(load_padded(simd, a, at), load_padded(simd, b, at));
        sums[0] = combine::<MAX, S, _>(sums[0], next);
        at += lanes;
    }
    total::<MAX, E, S>(sums)
}

/// The dot product of two vectors.
#[inline(always)]
pub(crate) fn dot<E: Scalar, S: Simd>(simd: S, a: &[E], b: &[E]) -> f64 {
    fold::<false, E, S>(
        simd,
        (a, b),
        f64::INFINITY,
        #[inline(always)]
        |a, b| a * b,
    )
}

/// The values from `at` on, with zeros in the lanes that they do not fill.
#[inline(always)]
fn load_padded<E: Scalar, S: Simd>(simd: S, values: &[E], at: usize) -> Lanes<E, S> {
    let lanes = Lanes::<E, S>::LEN;
    let float = E::Float::from_f64;
    if at + lanes <= values.len() {
        E::load(simd, &values[at..])
    } else if let Some(start) = values.len().checked_sub(lanes) {
        let positions = Lanes::<E, S>::from_fn(simd, |lane| float(lane as f64));
        let fresh = positions.simd_ge(splat::<E, S>(simd, (at - start) as f64));
        fresh.select(E::load(simd, &values[start..]), splat::<E, S>(simd, 0.0))
    } else {
        SimdBase::from_fn(simd, |lane| float(values.get(lane).map_or(0.0, |&value| value.into())))
    }
}

#[inline(always)]
fn combine<const MAX: bool, S: Simd, V: SimdBase<S>>(a: V, b: V) -> V {
    if MAX { a.max(b) } else { a + b }
}

#[inline(always)]
fn total<const MAX: bool, E: Scalar, S: Simd>([a, b, c, d]: [Lanes<E, S>; 4]) -> f64 {
    let all = combine::<MAX, S, _>(combine::<MAX, S, _>(a, b), combine::<MAX, S, _>(c, d));
    if MAX { all.reduce_max() } else { all.reduce_sum() }.to_f64()
}

/// Whether a sum of squares has lost nothing to overflow or underflow.
#[inline(always)]
pub(super) fn is_sound<E: Scalar>(squares: f64) -> bool {
    (least_sound::<E>()..f64::INFINITY).contains(&squares)
}

#[inline(always)]
pub(super) fn least_sound<E: Scalar>() -> f64 {
    let Limits { min_positive, epsilon, .. } = E::Float::LIMITS;
    min_positive / epsilon
}

/// The Euclidean length of `values`, whatever their scale.
pub(crate) fn scaled_length(values: impl Iterator<Item = f64> + Clone) -> f64 {
    let greatest = values.clone().fold(0.0, |greatest, value| value.abs().max(greatest));
    if greatest == 0.0 {
        return 0.0;
    }
    // Compensated, so that the error does not grow with the length.
    let (mut sum, mut lost) = (0.0, 0.0);
    for value in values {
        let term = (value / greatest) * (value / greatest) - lost;
        (sum, lost) = (sum + term, (sum + term - sum) - term);
    }
    greatest * f64::sqrt(sum)
}
