//! A query prepared for bit-parallel edit distance, to one text at a time.

use std::num::Wrapping;
use std::ops::{Add, BitAnd, BitOr, Not};

use super::masks::{Dense, Masks, Sparse};
use super::steps::Steps;
use super::{banded, is_cancelled_at};
use crate::metrics::letters::Letters;
use crate::scratch::ScratchVec;

/// Masks are dense if that takes at most 32 bytes a character, or at most this many words.
const MAX_DENSE_WORDS: usize = 1 << 16;

/// A query, as a mask for each character of the places where it occurs.
pub(super) struct Pattern<'a, T: ?Sized> {
    pub(super) text: &'a T,
    /// The length in characters.
    pub(super) len: usize,
    /// The row of each ASCII character. Row 0 is all zeros, for those that do not occur.
    ascii: [u8; 128],
    /// The other characters, ascending. Their rows follow the ASCII ones.
    others: ScratchVec<char>,
    first_other: usize,
    /// A row of `len.div_ceil(64)` words for each character.
    masks: ScratchVec<u64>,
    /// The masks instead, where those would be too large.
    sparse: Option<Box<Sparse>>,
    /// Scratch space for the long form.
    column: Option<ScratchVec<Steps>>,
}

impl<'a, T: Letters + ?Sized> Pattern<'a, T> {
    #[inline]
    pub(super) fn new(text: &'a T) -> Self {
        let (mut ascii, mut rows, mut others, mut len) = ([0; 128], 1, None, 0_usize);
        for letter in text.letters() {
            len += 1;
            match ascii.get_mut(letter as usize) {
                Some(row @ 0) => (*row, rows) = (rows, rows + 1),
                Some(_) => {}
                None => others.get_or_insert_with(ScratchVec::new).push(letter),
            }
        }
        let mut others = others.unwrap_or(ScratchVec::unallocated());
        others.sort_unstable();
        others.dedup();

        let (first_other, words) = (usize::from(rows), len.div_ceil(64).max(1));
        let (rows, masks, column) = (first_other + others.len(), ScratchVec::new(), None);
        let mut pattern =
            Self { text, len, ascii, others, first_other, masks, sparse: None, column };
        if rows > 256 && rows.saturating_mul(words) > MAX_DENSE_WORDS {
            let sparse = Sparse::new(rows, text.letters().map(|letter| pattern.row(letter)));
            return Self { sparse: Some(sparse.into()), ..pattern };
        }
        pattern.masks.resize(rows * words, 0);
        for (at, letter) in text.letters().enumerate() {
            let row = pattern.row(letter);
            pattern.masks[row * words + at / 64] |= 1 << (at % 64);
        }
        pattern
    }

    #[inline(always)]
    fn row(&self, letter: char) -> usize {
        match self.ascii.get(letter as usize) {
            Some(&row) => row.into(),
            None => self.others.binary_search(&letter).map_or(0, |at| self.first_other + at),
        }
    }

    /// Folds the words of each letter's mask, for a query of `N` words.
    #[inline(always)]
    pub(super) fn fold_masks<const N: usize, A>(
        &self,
        text: &str,
        start: A,
        mut step: impl FnMut(A, [u64; N]) -> A,
    ) -> A {
        let rows = self.masks.as_chunks::<N>().0;
        if text.is_ascii() {
            text.bytes().fold(start, |state, byte| {
                step(state, rows[usize::from(self.ascii[usize::from(byte % 128)])])
            })
        } else {
            text.chars().fold(start, |state, letter| step(state, rows[self.row(letter)]))
        }
    }

    /// The edit distance to `text`, or `None` if it exceeds `cutoff`.
    #[inline]
    pub(super) fn distance(&mut self, text: &T, cutoff: u32) -> Option<u32> {
        // The length in bytes settles many texts unread.
        let bytes = text.view().as_bytes().len();
        let least_gap = self
            .len
            .saturating_sub(bytes)
            .max((bytes / T::MAX_LETTER_BYTES).saturating_sub(self.len));
        if least_gap > cutoff as usize {
            return None;
        }
        let distance = if self.len <= 64 { self.short(text) } else { self.long(text, cutoff)? };
        (distance <= cutoff).then_some(distance)
    }

    #[inline]
    fn short(&self, text: &T) -> u32 {
        let (mut steps, mut top) = (Steps::RISING, 0);
        let masks = self.masks.as_slice();
        for letter in text.letters() {
            steps.advance(masks[self.row(letter)], Steps::EDGE);
            top += 1;
        }
        (top + steps.sum(self.len)) as u32
    }

    /// The length of the longest common subsequence, for any type of string.
    #[inline]
    pub(super) fn compute_generic_lcs_length(&mut self, text: &T) -> usize {
        if self.len > 64 {
            return self.compute_multiword_lcs_length(text);
        }
        let masks = text.letters().map(|letter| self.masks[self.row(letter)]);
        masks.fold(u64::MAX, advance_lcs).count_zeros() as usize
    }

    /// The length of the longest common subsequence, by Hyyrö's algorithm with carries between words.
    pub(super) fn compute_multiword_lcs_length(&mut self, text: &T) -> usize {
        let word_count = self.len.div_ceil(64);
        let mut column = ScratchVec::from_elem(u64::MAX, word_count);
        for (position, letter) in text.letters().enumerate() {
            if is_cancelled_at(position, self.len) {
                break;
            }
            let row = self.row(letter);
            let masks = match &mut self.sparse {
                Some(sparse) => sparse.words(row, 0..word_count),
                None => &self.masks[row * word_count..][..word_count],
            };
            let mut carry = false;
            for (word, &mask) in column.iter_mut().zip(masks) {
                let sum;
                (sum, carry) = word.carrying_add(*word & mask, carry);
                *word = sum | *word & !mask;
            }
        }
        column.iter().map(|word| word.count_zeros() as usize).sum()
    }

    fn long(&mut self, text: &T, cutoff: u32) -> Option<u32> {
        let (mut column, mut sparse) = (self.column.take().unwrap_or_default(), self.sparse.take());
        column.resize(self.len.div_ceil(64), Steps::RISING);
        let sizes = (self.len, text.letters().count());
        let rows = text.letters().map(|letter| self.row(letter));
        let mut dense = Dense { words: &self.masks, row_length: column.len() };
        let distance = match &mut sparse {
            Some(sparse) => banded::distance(&mut **sparse, &mut column, sizes, rows, cutoff),
            None => banded::distance(&mut dense, &mut column, sizes, rows, cutoff),
        };
        (self.column, self.sparse) = (Some(column), sparse);
        distance
    }
}

/// One step of Hyyrö's algorithm (2004). The zeros mark where the longest common subsequence grows.
#[inline(always)]
pub(super) fn advance_lcs<W>(row: W, mask: W) -> W
where
    W: Copy + BitAnd<Output = W> + BitOr<Output = W> + Not<Output = W>,
    Wrapping<W>: Add<Output = Wrapping<W>>,
{
    (Wrapping(row) + Wrapping(row & mask)).0 | row & !mask
}

#[cfg(test)]
#[test]
fn a_large_alphabet_takes_no_dense_masks() {
    let text: String = ('一'..).take(3000).cycle().take(20_000).collect();
    let mut pattern = Pattern::new(text.as_str());
    assert!(pattern.masks.is_empty());
    let edited = format!("ab{}", text.replace('丁', "x"));
    assert_eq!([8, 9, u32::MAX].map(|k| pattern.distance(&edited, k)), [None, Some(9), Some(9)]);
    assert_eq!(pattern.distance("丁一x", u32::MAX), Some(19_998));
}
