//! A prepared query written once for all SIMD levels.

use fearless_simd::Simd;

use crate::items::Item;
use crate::metric::{CandidateBatch, Distance, Prepared};
use crate::simd::vectorized;

/// [`Prepared::distance_with_cutoff`] at a given SIMD level. Implementations must be `#[inline(always)]`.
pub(super) trait Kernel<T: ?Sized, D> {
    fn distance_with_cutoff<S: Simd>(&self, simd: S, item: &T, cutoff: D) -> Option<D>;
}

/// Picks the SIMD level once for each call, or for each run.
pub(super) struct Vectorized<K>(pub(super) K);

impl<T: Item + ?Sized, D: Distance, K: Kernel<T, D>> Prepared<T, D> for Vectorized<K> {
    #[inline]
    fn distance_with_cutoff(&mut self, item: &T, cutoff: D) -> Option<D> {
        vectorized!(simd => self.0.distance_with_cutoff(simd, item, cutoff))
    }

    fn distance_batch(&mut self, run: CandidateBatch<'_, T, D>) {
        vectorized!(simd => run.for_each(
            #[inline(always)]
            |item, cutoff| self.0.distance_with_cutoff(simd, item, cutoff)
        ));
    }
}

/// The distance in full, for a metric whose plain form is its prepared form with no cutoff.
#[inline]
pub(super) fn unbounded<T: Item + ?Sized, D: Distance>(
    mut prepared: impl Prepared<T, D>,
    item: &T,
) -> D {
    prepared.distance_with_cutoff(item, D::UNBOUNDED).unwrap_or(D::UNBOUNDED)
}
