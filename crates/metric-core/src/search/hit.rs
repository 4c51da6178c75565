//! A hit as a sortable key, and a sort for hits.
//!
//! A comparison sort mispredicts so many branches that it would take longer than a fast search. So
//! hits are first ordered approximately by counting, and an insertion sort then has little to move.

use std::cmp::Ordering;

use fearless_simd::{i32x8, prelude::*};

use crate::scratch::ScratchVec;
use crate::simd::vectorized;

/// The maximum number of hits that are sorted by counting ranks, which takes quadratic time.
const MAX_RANKED_COUNT: usize = 32;
/// The maximum number of hits whose buckets fit the cache.
const MAX_BUCKETED_COUNT: usize = 1 << 20;
/// The size above which a bucket gets a comparison sort.
const MAX_UNSORTED_BUCKET_SIZE: usize = 16;

/// A hit. Hits order by distance and then id.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, bytemuck::Pod, bytemuck::Zeroable)]
#[cfg_attr(target_pointer_width = "64", repr(C))]
#[cfg_attr(not(target_pointer_width = "64"), repr(C, packed(4)))]
pub(crate) struct Hit {
    pub(crate) id: usize,
    /// The distance, as an integer with the same order.
    ordered_bits: i64,
}

/// Reverses the order of the bit patterns of negative floats. It is its own inverse.
#[inline(always)]
fn flip_negative(bits: i64) -> i64 {
    bits ^ ((bits >> 63) as u64 >> 1) as i64
}

impl Hit {
    #[inline(always)]
    pub(crate) fn new(id: usize, distance: f64) -> Self {
        // Adding zero turns -0.0 into 0.0.
        Self { id, ordered_bits: flip_negative((distance + 0.0).to_bits() as i64) }
    }

    #[inline(always)]
    pub(crate) fn distance(self) -> f64 {
        f64::from_bits(flip_negative(self.ordered_bits) as u64)
    }

    /// One integer, which compares without a branch.
    #[inline(always)]
    fn key(&self) -> i128 {
        i128::from(self.ordered_bits) << 64 | self.id as i128
    }
}

impl Ord for Hit {
    #[inline(always)]
    fn cmp(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }
}

impl PartialOrd for Hit {
    #[inline(always)]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

pub(crate) fn sort_hits(hits: &mut [Hit]) {
    match hits.len() {
        ..=3 => {}
        4..=16 => vectorized!(simd => presort_by_rank::<16, 2, _>(simd, hits)),
        17..=MAX_RANKED_COUNT => vectorized!(simd => presort_by_rank::<32, 4, _>(simd, hits)),
        count if count <= MAX_BUCKETED_COUNT => presort_by_bucket(hits),
        _ => return hits.sort_unstable_by_key(Hit::key),
    }
    for next_index in 1..hits.len() {
        let hit = hits[next_index];
        let mut index = next_index;
        if hit < hits[index - 1] {
            while index > 0 && hit < hits[index - 1] {
                hits[index] = hits[index - 1];
                index -= 1;
            }
            hits[index] = hit;
        }
    }
}

/// Orders at most `N = 8 * VECTORS` hits by the leading bits of their distances.
#[inline(always)]
fn presort_by_rank<const N: usize, const VECTORS: usize, S: Simd>(simd: S, hits: &mut [Hit]) {
    let mut unsorted = [Hit::default(); N];
    let mut tags = [0; N];
    for (index, &hit) in hits.iter().enumerate().take(N) {
        unsorted[index] = hit;
        // The index makes each tag unique.
        tags[index] = (hit.ordered_bits >> 32) as i32 & !(N as i32 - 1) | index as i32;
    }
    let mut rank_vectors = [i32x8::splat(simd, 0); VECTORS];
    for &other_tag in &tags[..hits.len()] {
        for (ranks, tags) in rank_vectors.iter_mut().zip(tags.as_chunks().0) {
            let is_greater = i32x8::load_array_ref(simd, tags).simd_gt(other_tag);
            *ranks -= is_greater.select(i32x8::splat(simd, -1), i32x8::splat(simd, 0));
        }
    }
    let ranks: [[i32; 8]; VECTORS] = rank_vectors.map(Into::into);
    for (&rank, &hit) in ranks.as_flattened()[..hits.len()].iter().zip(&unsorted) {
        hits[rank as usize] = hit;
    }
}

/// Orders hits by equal intervals of their range of distances, and fully within crowded intervals.
fn presort_by_bucket(hits: &mut [Hit]) {
    let mut min_bits = i64::MAX;
    let mut max_bits = i64::MIN;
    for hit in &*hits {
        min_bits = min_bits.min(hit.ordered_bits);
        max_bits = max_bits.max(hit.ordered_bits);
    }
    let [min_distance, max_distance] =
        [min_bits, max_bits].map(|ordered_bits| Hit { id: 0, ordered_bits }.distance());
    let last_bucket = 2 * hits.len() as u32;
    let scale = f64::from(last_bucket) / (max_distance - min_distance);
    let get_bucket =
        |hit: &Hit| (((hit.distance() - min_distance) * scale) as u32).min(last_bucket) as usize;

    let mut offsets = ScratchVec::from_elem(0_u32, last_bucket as usize + 1);
    let mut max_bucket_size = 0;
    for hit in &*hits {
        let size = &mut offsets[get_bucket(hit)];
        *size += 1;
        max_bucket_size = max_bucket_size.max(*size as usize);
    }
    let mut total = 0;
    for offset in offsets.iter_mut() {
        total += std::mem::replace(offset, total);
    }
    let unsorted: ScratchVec<Hit> = hits.iter().copied().collect();
    for hit in unsorted.iter() {
        let offset = &mut offsets[get_bucket(hit)];
        hits[*offset as usize] = *hit;
        *offset += 1;
    }
    if max_bucket_size > MAX_UNSORTED_BUCKET_SIZE {
        for bucket in hits.chunk_by_mut(|a, b| get_bucket(a) == get_bucket(b)) {
            if bucket.len() > MAX_UNSORTED_BUCKET_SIZE {
                bucket.sort_unstable_by_key(Hit::key);
            }
        }
    }
}

#[cfg(test)]
#[test]
fn sort_hits_matches_a_comparison_sort() {
    use rand::RngExt;

    let rng = &mut crate::simd::testing::seeded(0);
    let distributions: [fn(f64) -> f64; 7] = [
        |x| x,
        |x| x - 0.5,
        |x| (5.0 * x).floor(),
        |_| 0.0,
        |x| 1.0 + 1e-12 * x,
        |x| 1e-320 * x,
        |x| x.powi(900),
    ];
    for hit_count in (0..40).chain([1000]) {
        for distribution in distributions {
            let mut hits: Vec<Hit> =
                (0..hit_count).rev().map(|id| Hit::new(id, distribution(rng.random()))).collect();
            let mut expected = hits.clone();
            expected.sort_unstable();
            sort_hits(&mut hits);
            assert!(hits == expected && hits.is_sorted_by_key(|hit| hit.distance()));
        }
    }
}
