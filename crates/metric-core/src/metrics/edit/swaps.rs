//! Damerau distance in a band about the diagonal, in time proportional to length × band.

/// The distance, or a greater number if that exceeds `band`.
///
/// A swap with letters between its two is worth trying only if they lie in one of the strings,
/// so it is enough to remember one cell for the row, and one for each column.
pub(super) fn distance(a: &[char], b: &[char], band: usize) -> usize {
    const FAR: i64 = i64::MAX / 2;
    if a.len().abs_diff(b.len()) > band {
        return band + 1;
    }
    // A swap starts up to two cells aside of where it is noted.
    let band = band + 2;
    let mut cells = crate::scratch::ScratchVec::from_elem(FAR, 4 * (b.len() + 1));
    let mut parts = cells.chunks_mut(b.len() + 1);
    let [mut before, mut above, mut row, by_column] =
        std::array::from_fn(|_| parts.next().unwrap_or_default());
    row.iter_mut().take(band + 1).zip(0..).for_each(|(cell, j)| *cell = j);
    for i in 1..=a.len() {
        if super::is_cancelled_at(i, b.len()) {
            return 0;
        }
        (before, above, row) = (above, row, before);
        let (first, mut by_row) = (i.saturating_sub(band).max(1), FAR);
        row[first - 1] = if first == 1 { i as i64 } else { FAR };
        for j in first..=b.len().min(i + band) {
            let mut cell =
                (above[j].min(row[j - 1]) + 1).min(above[j - 1] + i64::from(a[i - 1] != b[j - 1]));
            if a[i - 1] == b[j - 1] {
                by_row = before[j - 1] - j as i64;
                by_column[j] = if j > 1 { above[j - 2] - i as i64 } else { FAR };
            } else if j > 1 && a[i - 1] == b[j - 2] {
                cell = cell.min(by_column[j] + i as i64);
            } else if i > 1 && a[i - 2] == b[j - 1] {
                cell = cell.min(by_row + j as i64);
            }
            row[j] = cell;
        }
    }
    row[b.len()] as usize
}

#[cfg(test)]
#[test]
fn it_agrees_with_the_whole_table_within_any_band() {
    use rand::{RngExt, SeedableRng};

    let rng = &mut crate::algorithm::Rng::seed_from_u64(2);
    for _ in 0..20_000 {
        let [a, b] = [(); 2].map(|()| {
            Vec::from_iter((0..rng.random_range(0..16)).map(|_| rng.random_range('a'..='d')))
        });
        let (whole, band) = (strsim::generic_damerau_levenshtein(&a, &b), rng.random_range(0..12));
        assert_eq!(distance(&a, &b, band).min(band + 1), whole.min(band + 1), "{a:?} {b:?}");
    }
}
