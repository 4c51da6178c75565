//! The families in which a seed alone picks a function: sampling of bits or symbols, MinHash and a user's own.

use fearless_simd::{dispatch, prelude::*, u32x8};
use metric_core::algorithm::simd_level;

use super::GROUP_SIZE;
use crate::lsh::family::FamilyKind;

/// SplitMix64's step: each bit of the result depends on every bit of `value`.
#[inline(always)]
pub(in crate::lsh) fn mix_bits(value: u64) -> u64 {
    let value = value.wrapping_add(0x9e37_79b9_7f4a_7c15);
    let value = (value ^ value >> 30).wrapping_mul(0xbf58_476d_1ce4_e5b9);
    let value = (value ^ value >> 27).wrapping_mul(0x94d0_49bb_1331_11eb);
    value ^ value >> 31
}

pub(super) fn compute_hashes(kind: &FamilyKind<'_>, seeds: &[u64], values: &mut [u32]) {
    match kind {
        FamilyKind::Bits(bytes) => sample_bits(bytes, seeds, values),
        FamilyKind::Tokens(tokens) => {
            dispatch!(simd_level(), simd => compute_min_hashes(simd, tokens, seeds, values));
        }
        FamilyKind::Symbols(symbols) => {
            let length = symbols.len().max(1) as u64;
            let sample_symbol =
                |seed| symbols.get((seed % length) as usize).map_or(0, |&symbol| symbol.into());
            scramble_hashes(sample_symbol, seeds, values);
        }
        FamilyKind::Custom { hash, .. } => scramble_hashes(hash, seeds, values),
        // Only a metric that changes its family from item to item gets here.
        FamilyKind::Coordinates => values.fill(0),
    }
}

pub(super) fn compute_collision_probability(kind: &FamilyKind<'_>, distance: f64) -> f64 {
    match kind {
        FamilyKind::Bits(bytes) => 1.0 - distance / (8 * bytes.len()) as f64,
        FamilyKind::Symbols(symbols) => 1.0 - distance / symbols.len().max(1) as f64,
        FamilyKind::Tokens(_) => 1.0 - distance,
        FamilyKind::Custom { collision, .. } => collision(distance),
        FamilyKind::Coordinates => 0.0,
    }
}

/// Writes `hash` of each seed, mixed so that unequal values differ in random bits.
fn scramble_hashes(hash: impl Fn(u64) -> u64, seeds: &[u64], values: &mut [u32]) {
    for (value, &seed) in values.iter_mut().zip(seeds) {
        *value = mix_bits(hash(seed) ^ mix_bits(seed)) as u32;
    }
}

fn sample_bits(bytes: &[u8], seeds: &[u64], values: &mut [u32]) {
    let bit_count = 8 * bytes.len() as u64;
    for (value, seed) in values.iter_mut().zip(seeds) {
        let bit_index = ((seed >> 32).wrapping_mul(bit_count) >> 32) as usize;
        *value = bytes.get(bit_index / 8).map_or(0, |&byte| u32::from(byte) >> (bit_index % 8) & 1);
    }
}

/// The tokens are random already, so an exclusive or and an odd factor shuffle them well enough.
#[inline(always)]
fn compute_min_hashes<S: Simd>(simd: S, tokens: &[u32], seeds: &[u64], values: &mut [u32]) {
    let groups =
        values.as_chunks_mut::<GROUP_SIZE>().0.iter_mut().zip(seeds.as_chunks::<GROUP_SIZE>().0);
    for (values, seeds) in groups {
        let mask = u32x8::from_fn(simd, |lane| seeds[lane] as u32);
        let factor = u32x8::from_fn(simd, |lane| (seeds[lane] >> 32) as u32 | 1);
        let mut minimum = u32x8::splat(simd, u32::MAX);
        for &token in tokens {
            minimum = minimum.min((mask ^ token) * factor);
        }
        // Mix the halves, since neither is random enough alone: a product's low bits depend only
        // on the token's low bits, and a minimum's high bits are mostly zeros.
        (((minimum ^ minimum >> 16) * 0x9e37_79b1) >> 16).store_slice(values);
    }
}
