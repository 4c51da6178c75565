//! Sixteen distances at once, to points, boxes and spheres, under each norm.

use std::ops::Mul;

use fearless_simd::{f32x16, i32x16, prelude::*};

use crate::buffer::CacheLine;

/// The number of axes between two checks of the limit.
const STRIP_SIZE: usize = 8;

/// A norm, computed as a *key*: a number that rises with the length, and costs no root.
pub(super) trait KeyedNorm {
    /// The key, with the gap on one more axis.
    fn add<S: Simd>(key: f32x16<S>, gap: f32x16<S>) -> f32x16<S>;

    #[inline(always)]
    fn key<V: Copy + Mul<Output = V>>(length: V) -> V {
        length
    }

    #[inline(always)]
    fn length(key: f32) -> f32 {
        key
    }

    /// The keys to the points of a block, or partial ones if those all exceed `limit`.
    #[inline(always)]
    fn compute_point_keys<S: Simd>(
        simd: S,
        query: &[f32],
        axes: &[CacheLine],
        limit: f32,
    ) -> f32x16<S> {
        Self::fold(
            simd,
            (query, axes),
            limit,
            #[inline(always)]
            |x, points| x - points.load(simd),
        )
    }

    /// The same for the first `count` points of a block whose lanes hold four bytes each.
    #[inline(always)]
    fn compute_byte_keys<S: Simd>(
        simd: S,
        query: &[f32],
        (lines, count): (&[CacheLine], usize),
        limit: f32,
    ) -> f32x16<S> {
        let is_used = i32x16::from_fn(simd, |lane| lane as i32).simd_lt(count as i32);
        let mut keys = is_used.select(f32x16::splat(simd, 0.0), f32x16::splat(simd, f32::INFINITY));
        let (fours, rest) = query.as_chunks::<4>();
        for (fours, lines) in fours.chunks(STRIP_SIZE).zip(lines.chunks(STRIP_SIZE)) {
            for (four, line) in fours.iter().zip(lines) {
                keys = Self::add_bytes(keys, four, line);
            }
            if keys.simd_gt(limit).all_true() {
                return keys;
            }
        }
        lines.last().map_or(
            keys,
            #[inline(always)]
            |line| Self::add_bytes(keys, rest, line),
        )
    }

    #[inline(always)]
    fn add_bytes<S: Simd>(mut keys: f32x16<S>, query: &[f32], line: &CacheLine) -> f32x16<S> {
        let mut bytes: i32x16<S> = line.load(keys.simd).bitcast();
        for &x in query {
            keys = Self::add(keys, (bytes & 0xff).to_float::<f32x16<S>>() - x);
            bytes >>= 8;
        }
        keys
    }

    /// The same for the nearest points of boxes.
    #[inline(always)]
    fn compute_box_keys<S: Simd>(
        simd: S,
        query: &[f32],
        axes: &[[CacheLine; 2]],
        limit: f32,
    ) -> f32x16<S> {
        Self::fold(
            simd,
            (query, axes),
            limit,
            #[inline(always)]
            |x, [low, high]| x - x.max(low.load(simd)).min(high.load(simd)),
        )
    }

    /// The keys to the nearest points of spheres, less a share of `rounding_error`.
    #[inline(always)]
    fn compute_sphere_keys<S: Simd>(
        simd: S,
        query: &[f32],
        (centers, radii): (&[CacheLine], &CacheLine),
        rounding_error: f32,
    ) -> f32x16<S> {
        let keys = Self::compute_point_keys(simd, query, centers, f32::INFINITY).to_array();
        let lengths = f32x16::load_array(simd, keys.map(Self::length));
        Self::key((lengths * (1.0 - rounding_error) - radii.load(simd)).max(0.0))
    }

    #[inline(always)]
    fn fold<S: Simd, A>(
        simd: S,
        (mut query, mut axes): (&[f32], &[A]),
        limit: f32,
        gap: impl Fn(f32x16<S>, &A) -> f32x16<S>,
    ) -> f32x16<S> {
        let mut keys = f32x16::splat(simd, 0.0);
        while query.len() >= 2 * STRIP_SIZE {
            for (&x, axis) in query[..STRIP_SIZE].iter().zip(&axes[..STRIP_SIZE]) {
                keys = Self::add(keys, gap(f32x16::splat(simd, x), axis));
            }
            if keys.simd_gt(limit).all_true() {
                return keys;
            }
            (query, axes) = (&query[STRIP_SIZE..], &axes[STRIP_SIZE..]);
        }
        for (&x, axis) in query.iter().zip(axes) {
            keys = Self::add(keys, gap(f32x16::splat(simd, x), axis));
        }
        keys
    }
}

pub(super) struct L1;
pub(super) struct L2;
pub(super) struct LInfinity;

impl KeyedNorm for L1 {
    #[inline(always)]
    fn add<S: Simd>(key: f32x16<S>, gap: f32x16<S>) -> f32x16<S> {
        key + gap.abs()
    }
}

impl KeyedNorm for L2 {
    #[inline(always)]
    fn add<S: Simd>(key: f32x16<S>, gap: f32x16<S>) -> f32x16<S> {
        key + gap * gap
    }

    #[inline(always)]
    fn key<V: Copy + Mul<Output = V>>(length: V) -> V {
        length * length
    }

    #[inline(always)]
    fn length(key: f32) -> f32 {
        key.sqrt()
    }
}

impl KeyedNorm for LInfinity {
    #[inline(always)]
    fn add<S: Simd>(key: f32x16<S>, gap: f32x16<S>) -> f32x16<S> {
        key.max(gap.abs())
    }
}
