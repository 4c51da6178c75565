//! The numeric types of distances, and their rounding errors.

use std::fmt::{Debug, Display};

use crate::error::{Error, Result};

/// A type of distance: `u32`, `u64`, `usize`, `f32` or `f64`.
///
/// Indexes work in `f64`, which holds each of them exactly (integers below 2⁵³).
pub trait Distance:
    Copy + PartialOrd + Debug + Display + Send + Sync + 'static + sealed::Sealed
{
    /// A radius that includes every item.
    const UNBOUNDED: Self;
    /// Whether every value is an integer.
    const INTEGER: bool;
    /// The rounding error assumed of a metric that declares none. A [`Space`](crate::Space) adds
    /// an absolute error, in proportion to the distances that it samples.
    const TOLERANCE: Tolerance;

    /// This distance as an `f64`.
    fn to_f64(self) -> f64;
    /// The inverse of [`to_f64`](Self::to_f64). Other values convert as by `as`.
    fn from_f64(value: f64) -> Self;

    /// The same slice, if this type is `u32`.
    #[doc(hidden)]
    fn as_u32_slice(distances: &[Self]) -> Option<&[u32]>;
}

mod sealed {
    pub trait Sealed {}
}

macro_rules! distance {
    ($type:ty, unbounded: $unbounded:expr, integer: $integer:expr, relative: $relative:expr) => {
        impl sealed::Sealed for $type {}

        impl Distance for $type {
            const UNBOUNDED: Self = $unbounded;
            const INTEGER: bool = $integer;
            const TOLERANCE: Tolerance = Tolerance::new($relative, 0.0);

            #[inline(always)]
            fn to_f64(self) -> f64 {
                self as f64
            }

            #[inline(always)]
            fn from_f64(value: f64) -> Self {
                value as Self
            }

            #[inline(always)]
            fn as_u32_slice(distances: &[Self]) -> Option<&[u32]> {
                ($integer && size_of::<Self>() == 4).then(|| bytemuck::cast_slice(distances))
            }
        }
    };
}

distance!(u32, unbounded: u32::MAX, integer: true, relative: 0.0);
distance!(u64, unbounded: u64::MAX, integer: true, relative: 0.0);
distance!(usize, unbounded: usize::MAX, integer: true, relative: 0.0);
distance!(f32, unbounded: f32::INFINITY, integer: false, relative: 1e-4);
// Wide enough for an `f64` that was summed in `f32`. Its effect on pruning is negligible.
distance!(f64, unbounded: f64::INFINITY, integer: false, relative: 1e-6);

/// Whether a metric's result is a distance that `f64` holds exactly.
#[inline]
pub(crate) fn is_valid(distance: f64, integer: bool) -> bool {
    let max_distance = if integer { 9_007_199_254_740_991.0 } else { f64::MAX };
    (0.0..=max_distance).contains(&distance)
}

/// `1 - similarity`, or an error unless `similarity` is in `[0, 1]`.
pub(crate) fn similarity_to_distance(similarity: f64) -> Result<f64> {
    if !(0.0..=1.0).contains(&similarity) {
        return Err(Error::parameter("similarity", similarity, "a value in [0, 1]"));
    }
    Ok(1.0 - similarity)
}

/// How far a computed distance `d` may lie from that of a true metric: `relative * d + absolute`.
///
/// Every lower bound is a bound on the *true* distance, made from [`low`](Self::low) and
/// [`high`](Self::high), so rounding never loses a hit.
#[derive(Clone, Copy, Debug, Default, PartialEq)]
pub struct Tolerance {
    /// The error as a fraction of the distance.
    pub relative: f64,
    /// The error in the metric's units.
    pub absolute: f64,
}

impl Tolerance {
    /// No rounding at all, as for a count.
    pub const EXACT: Self = Self::new(0.0, 0.0);

    /// A tolerance of `relative * d + absolute`.
    pub const fn new(relative: f64, absolute: f64) -> Self {
        Self { relative, absolute }
    }

    /// The minimum true distance that can compute as `distance`.
    #[inline(always)]
    pub fn low(self, distance: f64) -> f64 {
        distance * (1.0 - self.relative) - self.absolute
    }

    /// The maximum true distance that can compute as `distance`.
    #[inline(always)]
    pub fn high(self, distance: f64) -> f64 {
        distance * (1.0 + self.relative) + self.absolute
    }

    /// `a - b` for computed distances, minus the maximum rounding error.
    #[inline(always)]
    pub fn minus(self, a: f64, b: f64) -> f64 {
        self.low(a) - self.high(b)
    }

    /// The triangle inequality's lower bound `|a - b|`, minus the maximum rounding error.
    #[inline(always)]
    pub fn gap(self, a: f64, b: f64) -> f64 {
        (a - b).abs() - (self.relative * (a + b) + 2.0 * self.absolute)
    }
}

/// A lower bound, as a key that can be sorted or kept in a heap.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Bound(u64);

impl Bound {
    /// A bound of `value`, or of 0 if that is negative or NaN.
    #[inline]
    pub fn new(value: f64) -> Self {
        // The bits of positive floats order as the floats do.
        Self(if value > 0.0 { value.to_bits() } else { 0 })
    }

    /// The value.
    #[inline]
    pub fn get(self) -> f64 {
        f64::from_bits(self.0)
    }
}
