//! Edit distance to 64 short words at once: the textbook table, with a word in each byte lane.

use fearless_simd::{prelude::*, u8x16, u8x64};
use prefetch_index::prefetch_index;

use super::pattern::Pattern;
use crate::items::{Store, Strings};
use crate::metric::CandidateBatch;
use crate::metrics::letters::Letters;

const LANES: usize = 64;
/// The most bytes in a word, and the most characters in a query.
pub(super) const MAX_LENGTH: usize = 32;
/// Fewer words than this are quicker one at a time.
pub(super) const MIN_BATCH_SIZE: usize = 6;

#[inline(always)]
pub(super) fn measure<T: Letters + ?Sized, S: Simd>(
    simd: S,
    pattern: &mut Pattern<'_, T>,
    strings: &Strings,
    mut run: CandidateBatch<'_, T, u32>,
) {
    // The lanes hold ASCII only, so one byte that is not ASCII can stand for every other letter.
    let mut query = [u8x64::splat(simd, 0); MAX_LENGTH];
    for (lanes, letter) in query.iter_mut().zip(pattern.text.letters()) {
        *lanes = u8x64::splat(simd, u32::from(letter).min(0x80) as u8);
    }
    let query = &query[..pattern.len];
    let (items, ids) = (run.items(), run.ids());

    for first in (0..ids.len()).step_by(LANES) {
        let count = LANES.min(ids.len() - first);
        let mut words = [&[0; MAX_LENGTH]; LANES];
        let mut lengths = [0; LANES];
        let mut left_out = 0_u64;
        for lane in 0..count {
            match strings.onward(ids.at(first + lane) as usize) {
                (bytes, len @ ..=MAX_LENGTH) if let Some(word) = bytes.first_chunk() => {
                    (words[lane], lengths[lane]) = (word, len as u8);
                    prefetch_index(word, 0);
                }
                _ => left_out |= 1 << lane,
            }
        }

        let (distances, foreign) =
            distances(simd, query, (&words, count), u8x64::load_array(simd, lengths));
        left_out |= foreign;
        let near = distances.simd_le(run.cutoff().min(255) as u8).to_bitmask();
        let mut todo = (near | left_out) & u64::MAX >> (LANES - count);
        while todo != 0 {
            let lane = todo.trailing_zeros() as usize;
            todo &= todo - 1;
            if left_out >> lane & 1 == 0 {
                run.report(first + lane, distances[lane].into());
            } else if let Some(distance) =
                pattern.distance(items.get(ids.at(first + lane) as usize), run.cutoff())
            {
                run.report(first + lane, distance);
            }
        }
    }
}

/// Each word's distance, and a mask of the words that are not ASCII, whose distances are wrong.
///
/// A cell holds its row plus its column, less its distance. An insertion or a deletion then adds
/// nothing, a substitution 1 and a match 2, so each cell waits on the last for only one operation.
#[inline(always)]
fn distances<S: Simd>(
    simd: S,
    query: &[u8x64<S>],
    (words, count): (&[&[u8; MAX_LENGTH]; LANES], usize),
    lengths: u8x64<S>,
) -> (u8x64<S>, u64) {
    let [zero, one, two] = [0, 1, 2].map(|value| u8x64::splat(simd, value));
    let mut column = [zero; MAX_LENGTH];
    let (mut saved, mut seen, mut at) = (zero, zero, zero);

    let longest = usize::from(lengths.reduce_max());
    for start in (0..longest).step_by(16) {
        let mut quarters = [[u8x16::splat(simd, 0); 16]; 4];
        for (quarter, words) in quarters.iter_mut().zip(words.chunks(16)).take(count.div_ceil(16)) {
            *quarter = transpose(simd, words, start);
        }
        let [a, b, c, d] = &quarters;
        for letter in 0..(longest - start).min(16) {
            let letters = a[letter].combine(b[letter]).combine(c[letter].combine(d[letter]));
            let inside = lengths.simd_gt(at);
            let (mut diagonal, mut cell) = (zero, zero);
            for (left, &letter) in column.iter_mut().zip(query) {
                let gain = letters.simd_eq(letter).select(two, one);
                cell = (diagonal + gain).max(*left).max(cell);
                diagonal = std::mem::replace(left, cell);
            }
            saved = inside.select(cell, saved);
            seen = inside.select(seen | letters, seen);
            at += one;
        }
    }
    (lengths + query.len() as u8 - saved, seen.simd_ge(0x80).to_bitmask())
}

/// Sixteen bytes of sixteen words, as a vector for each position.
#[inline(always)]
fn transpose<S: Simd>(simd: S, words: &[&[u8; MAX_LENGTH]], start: usize) -> [u8x16<S>; 16] {
    let mut rows = [u8x16::splat(simd, 0); 16];
    for (row, word) in rows.iter_mut().zip(words) {
        *row = u8x16::from_slice(simd, &word[start..start + 16]);
    }
    // Four perfect shuffles swap the four bits of the row with those of the position.
    for _ in 0..4 {
        let old = rows;
        for at in 0..8 {
            (rows[2 * at], rows[2 * at + 1]) = old[at].interleave(old[at + 8]);
        }
    }
    rows
}
