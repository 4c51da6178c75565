//! Levenshtein distance under a small cutoff, by diagonal transitions (Ukkonen 1985).
//!
//! For each number of edits it finds the furthest cell that each diagonal of the DP table reaches,
//! and compares eight bytes at a time to extend it. The query needs no masks.

/// The maximum cutoff. The time grows with its square.
pub(super) const MAX_CUTOFF: u32 = 5;

/// A string whose letters are bytes: any bytes from its start on, and its length.
pub(super) type ByteString<'a> = (&'a [u8], usize);

/// The distance, or `None` if it exceeds `cutoff`, which is at most [`MAX_CUTOFF`].
#[inline]
pub(super) fn compute_distance(a: ByteString<'_>, b: ByteString<'_>, cutoff: u32) -> Option<u32> {
    /// The index of diagonal 0. Diagonal `d` holds the cells `(row, row + d)`.
    const CENTER: isize = MAX_CUTOFF as isize + 1;
    const UNREACHED: isize = isize::MIN / 2;
    let (a_bytes, a_len) = (a.0, a.1.cast_signed());
    let (b_bytes, b_len) = (b.0, b.1.cast_signed());
    let cutoff = cutoff as isize;
    let final_diagonal = b_len - a_len;
    if final_diagonal.abs() > cutoff {
        return None;
    }
    let mut furthest_rows = [UNREACHED; 2 * CENTER as usize + 1];
    furthest_rows[CENTER as usize] = -1;
    for edit_count in 0..=cutoff {
        // A diagonal is useful only if the remaining edits can lead from it to the final one.
        let first_diagonal = (-edit_count).max(final_diagonal - (cutoff - edit_count)).max(-a_len);
        let last_diagonal = edit_count.min(final_diagonal + (cutoff - edit_count)).min(b_len);
        let mut left_row = furthest_rows[(CENTER + first_diagonal - 1) as usize];
        for diagonal in first_diagonal..last_diagonal + 1 {
            let index = (CENTER + diagonal) as usize;
            let end_row = a_len.min(b_len - diagonal);
            let row =
                left_row.max(furthest_rows[index].max(furthest_rows[index + 1]) + 1).min(end_row);
            let suffixes = [&a_bytes[row as usize..], &b_bytes[(row + diagonal) as usize..]];
            left_row = furthest_rows[index];
            furthest_rows[index] =
                row + count_common_prefix(suffixes, (end_row - row) as usize).cast_signed();
        }
        if furthest_rows[(CENTER + final_diagonal) as usize] == a_len {
            return Some(edit_count as u32);
        }
    }
    None
}

/// The length of the common prefix, up to `max_length`, which neither string is shorter than.
#[inline(always)]
fn count_common_prefix([a, b]: [&[u8]; 2], max_length: usize) -> usize {
    let mut length = 0;
    while let (Some(a_word), Some(b_word)) = (a[length..].first_chunk(), b[length..].first_chunk())
    {
        let difference = u64::from_le_bytes(*a_word) ^ u64::from_le_bytes(*b_word);
        length += difference.trailing_zeros() as usize / 8;
        if (difference != 0) | (length >= max_length) {
            return length.min(max_length);
        }
    }
    length + a[length..max_length].iter().zip(&b[length..]).take_while(|(a, b)| a == b).count()
}

#[cfg(test)]
#[test]
fn diagonal_transitions_match_the_full_table() {
    use rand::RngExt;

    let rng = &mut crate::simd::testing::seeded(1);
    for _ in 0..20_000 {
        let length = rng.random_range(0..24);
        let a: Vec<u8> = (0..length).map(|_| rng.random_range(..3)).collect();
        let mut b = a.clone();
        for _ in 0..rng.random_range(0..7) {
            let start = rng.random_range(0..=b.len());
            let end = b.len().min(start + rng.random_range(..2_usize));
            b.splice(start..end, vec![rng.random_range(..3); rng.random_range(..2)]);
        }
        let expected = strsim::generic_levenshtein(&a, &b) as u32;
        let cutoff = rng.random_range(0..=MAX_CUTOFF);
        // The bytes that follow a string must not count.
        let [padded_a, padded_b] =
            [&a, &b].map(|bytes| [&bytes[..], &vec![0; rng.random_range(..12)]].concat());
        let distance = compute_distance((&padded_a, a.len()), (&padded_b, b.len()), cutoff);
        assert_eq!(distance, (expected <= cutoff).then_some(expected), "{a:?} {b:?} {cutoff}");
    }
}
