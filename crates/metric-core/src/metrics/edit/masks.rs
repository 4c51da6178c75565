//! For each character of a query, a bit for each place where it occurs.

use std::ops::Range;

/// The masks of a pattern, by row: one row for each of its distinct characters.
pub(super) trait Masks {
    /// Some words of a row.
    fn words(&mut self, row: usize, words: Range<usize>) -> &[u64];
}

/// Every word of every row.
pub(super) struct Dense<'a> {
    pub(super) words: &'a [u64],
    pub(super) row_length: usize,
}

impl Masks for Dense<'_> {
    #[inline(always)]
    fn words(&mut self, row: usize, words: Range<usize>) -> &[u64] {
        &self.words[row * self.row_length..][words]
    }
}

/// Only the words that are not zero. For a long text in a large alphabet, [`Dense`] masks would take
/// the product of the two sizes.
pub(super) struct Sparse {
    /// For each row, the position and the value of those words.
    rows: Vec<Vec<(u32, u64)>>,
    unpacked: Vec<u64>,
}

impl Sparse {
    /// The masks of a text, given the row of each of its characters.
    pub(super) fn new(row_count: usize, text: impl Iterator<Item = usize>) -> Self {
        let mut rows = vec![Vec::new(); row_count];
        for (at, row) in text.enumerate() {
            let (word, bit) = ((at / 64) as u32, 1 << (at % 64));
            match rows[row].last_mut() {
                Some((last, mask)) if *last == word => *mask |= bit,
                _ => rows[row].push((word, bit)),
            }
        }
        Self { rows, unpacked: Vec::new() }
    }
}

impl Masks for Sparse {
    #[inline]
    fn words(&mut self, row: usize, words: Range<usize>) -> &[u64] {
        self.unpacked.clear();
        self.unpacked.resize(words.len(), 0);
        let row = &self.rows[row];
        let first = row.partition_point(|&(word, _)| (word as usize) < words.start);
        for &(word, mask) in row[first..].iter().take_while(|it| (it.0 as usize) < words.end) {
            self.unpacked[word as usize - words.start] = mask;
        }
        &self.unpacked
    }
}
