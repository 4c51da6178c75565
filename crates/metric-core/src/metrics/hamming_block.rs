//! Hamming distances from many bit strings to many.
//!
//! The items are transposed once so that each has its own SIMD lane, and a count of bits then needs
//! no horizontal sum. Under AVX2, which has no instruction to count bits, large blocks use table look-up.

use fearless_simd::{prelude::*, u64x4};

use crate::items::{Item, Store};
use crate::metric::DistanceBlock;
use crate::scratch::ScratchVec;
use crate::simd::vectorized;

/// The number of items that share each load of a query's word.
const GROUP_SIZE: usize = 32;
/// The maximum length of a bit string, at which the transposed items of a block still fit the L2 cache.
const MAX_BYTE_COUNT: usize = 256;

/// See [`Metric::distance_block`](crate::Metric::distance_block).
#[inline]
pub(super) fn fill_block<T: Item + ?Sized>(
    mut block: DistanceBlock<'_, T, u32>,
    get_bytes: fn(&T) -> &[u8],
) -> bool {
    let (items, ids) = (block.items(), block.ids());
    let byte_count = get_bytes(items.get(ids.start)).len();
    if !(1..=MAX_BYTE_COUNT).contains(&byte_count) {
        return false;
    }
    #[cfg(target_arch = "x86_64")]
    if block.queries().len() >= super::hamming_lookup::MIN_QUERY_COUNT
        && ids.len() >= super::hamming_lookup::MIN_ITEM_COUNT
        && let Some(avx2) = crate::simd::require_only_avx2(crate::simd::level())
    {
        let item_bytes: Vec<&[u8]> = ids.map(|id| get_bytes(items.get(id))).collect();
        let query_bytes: Vec<&[u8]> = block.queries().map(get_bytes).collect();
        super::hamming_lookup::compute_rows(
            avx2,
            &query_bytes,
            &item_bytes,
            &mut |row_index, row| {
                block.report_row(row_index, row);
            },
        );
        return true;
    }
    let word_count = byte_count.div_ceil(8);
    let group_count = ids.len().div_ceil(GROUP_SIZE);
    let mut tile = ScratchVec::from_elem([0; GROUP_SIZE], group_count * word_count);
    for (position, id) in ids.clone().enumerate() {
        let group = &mut tile[position / GROUP_SIZE * word_count..];
        for (lanes, word) in group.iter_mut().zip(iterate_words(get_bytes(items.get(id)))) {
            lanes[position % GROUP_SIZE] = word;
        }
    }

    let mut distances = ScratchVec::from_elem([0; GROUP_SIZE], group_count);
    let mut query_words = ScratchVec::new();
    for (row_index, query) in block.queries().enumerate() {
        query_words.clear();
        query_words.extend(iterate_words(get_bytes(query)));
        compute_row(&query_words, &tile, &mut distances);
        block.report_row(row_index, &distances.as_flattened()[..ids.len()]);
    }
    true
}

/// The bytes as 64-bit words, of which the last is padded with zeros.
#[inline(always)]
fn iterate_words(bytes: &[u8]) -> impl Iterator<Item = u64> {
    let (words, remainder) = bytes.as_chunks::<8>();
    let pack_remainder = || remainder.iter().fold(0, |word, &byte| word << 8 | u64::from(byte));
    let last_word = (!remainder.is_empty()).then(pack_remainder);
    words.iter().map(|&word| u64::from_le_bytes(word)).chain(last_word)
}

fn compute_row(
    query_words: &[u64],
    tile: &[[u64; GROUP_SIZE]],
    distances: &mut [[u32; GROUP_SIZE]],
) {
    vectorized!(simd => match *query_words {
        // A constant length removes the loop over the words.
        [word] => count_differences(simd, &[word], tile, distances),
        _ => count_differences(simd, query_words, tile, distances),
    });
}

#[inline(always)]
fn count_differences<S: Simd>(
    simd: S,
    query_words: &[u64],
    tile: &[[u64; GROUP_SIZE]],
    distances: &mut [[u32; GROUP_SIZE]],
) {
    for (group, distances) in tile.chunks_exact(query_words.len()).zip(distances) {
        let mut counts = [u64x4::splat(simd, 0); GROUP_SIZE / 4];
        for (item_words, &query_word) in group.iter().zip(query_words) {
            for (count, lanes) in counts.iter_mut().zip(item_words.as_chunks().0) {
                *count += (u64x4::load_array_ref(simd, lanes) ^ query_word).count_ones();
            }
        }
        for ([low, high], lanes) in
            counts.as_chunks().0.iter().zip(distances.as_chunks_mut::<8>().0)
        {
            low.relaxed_narrow(*high).store_slice(lanes);
        }
    }
}
