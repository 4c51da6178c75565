//! The choice of instruction set, operations that kernels share, and hints to the cache.

use fearless_simd::{Level, i16x16, i32x8, prelude::*, u8x32};

/// The widest SIMD instructions that this processor has.
#[inline(always)]
pub fn level() -> Level {
    #[cfg(test)]
    if let Some(level) = testing::FORCED.get() {
        return level;
    }
    Level::new()
}

/// The AVX2 token, unless `level` is lower, or has AVX-512 with its VNNI and VPOPCNTDQ.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
pub(crate) fn require_only_avx2(level: Level) -> Option<fearless_simd::Avx2> {
    level.as_avx2().filter(|_| level.as_avx512().is_none())
}

/// Runs `$body` compiled for the best instruction set. What it calls must be `#[inline(always)]`.
macro_rules! vectorized {
    ($simd:pat => $body:expr) => {
        fearless_simd::dispatch!($crate::simd::level(), $simd => $body)
    };
}
pub(crate) use vectorized;

/// How far `query` lies outside `low..=high`, in unsigned lanes.
#[inline(always)]
pub(crate) fn gap<S: Simd, V: SimdInt<S>>(low: V, high: V, query: V) -> V {
    low.saturating_sub(query) | query.saturating_sub(high)
}

/// The sum of the squares of each four bytes.
#[inline(always)]
pub(crate) fn square_bytes<S: Simd>(bytes: u8x32<S>) -> i32x8<S> {
    let pairs: i16x16<S> = bytes.bitcast();
    let (even, odd) = (pairs & 0xff, (pairs.cast_unsigned() >> 8).cast_signed());
    even.pairwise_dot_product(even) + odd.pairwise_dot_product(odd)
}

/// The positions of the set bits of `mask`, ascending.
#[inline(always)]
pub fn iterate_lanes(mut mask: u64) -> impl Iterator<Item = usize> {
    std::iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

/// Starts to load `data` into the cache. Only the first 32 cache lines and the last are requested:
/// the hardware prefetcher follows a longer read by itself.
#[inline(always)]
pub(crate) fn prefetch<E>(data: &[E]) {
    let per_line = (64 / size_of::<E>().max(1)).max(1);
    for at in (0..data.len().min(32 * per_line)).step_by(per_line) {
        prefetch_index::prefetch_index(data, at);
    }
    // The data need not begin on a cache line, so it may end on one more.
    prefetch_index::prefetch_index(data, data.len().saturating_sub(1));
}

#[cfg(test)]
pub(crate) mod testing {
    use std::cell::Cell;

    use fearless_simd::Level;

    thread_local! {
        pub(super) static FORCED: Cell<Option<Level>> = const { Cell::new(None) };
    }

    /// The generator of a kernel's test. `CONFORMANCE_SEED` draws other inputs.
    pub(crate) fn seeded(seed: u64) -> crate::algorithm::Rng {
        let offset =
            std::env::var("CONFORMANCE_SEED").map_or(0, |it| it.parse().expect("a number"));
        rand::SeedableRng::seed_from_u64(seed ^ u64::rotate_left(offset, 8))
    }

    /// Runs `work` at each level that this processor has, and checks that the results are equal.
    pub(crate) fn at_each_level<R: PartialEq + std::fmt::Debug>(mut work: impl FnMut() -> R) -> R {
        let best = Level::new();
        let mut levels = vec![Level::baseline()];
        #[cfg(any(target_arch = "x86", target_arch = "x86_64"))]
        {
            levels.extend(best.as_sse4_2().map(Level::Sse4_2));
            levels.extend(best.as_avx2().map(Level::Avx2));
        }
        let expected = work();
        for level in levels {
            FORCED.set(Some(level));
            assert_eq!(work(), expected, "{level:?} differs from {best:?}");
        }
        FORCED.set(None);
        expected
    }
}
