//! Bit-parallel measures for strings whose masks fit one integer, of 64 bits or else of 128.

use super::jaro::{Matches, get_window_radius};
use super::pattern::{Pattern, advance_lcs};
use super::steps::Steps;

macro_rules! in_words {
    ($word:ty, $fold:ident, $subsequence:ident, $jaro:ident) => {
        impl Pattern<'_, str> {
            #[inline]
            fn $subsequence(&self, text: &str) -> usize {
                self.$fold(text, <$word>::MAX, advance_lcs).count_zeros() as usize
            }

            /// Each letter of the text takes the first free equal one within a window of its place.
            #[inline]
            fn $jaro(&self, text: &str, len: usize) -> Matches {
                let reach = get_window_radius(self.len, len);
                let (mut window, mut taken): ($word, $word) = ((1 << (reach + 1)) - 1, 0);
                // The masks of the letters that have found a match, in the text's order.
                let (mut matched, mut count) = ([0; <$word>::BITS as usize], 0);
                self.$fold(text, 0, |at, mask| {
                    let free = mask & window & !taken;
                    taken |= free.isolate_lowest_one();
                    matched[count % <$word>::BITS as usize] = mask;
                    count += usize::from(free != 0);
                    window = window << 1 | <$word>::from(at < reach);
                    at + 1
                });
                let mut out_of_order = 0;
                for mask in &matched[..count] {
                    out_of_order += usize::from(mask & taken.isolate_lowest_one() == 0);
                    taken &= taken - 1;
                }
                Matches { count, out_of_order_count: out_of_order }
            }
        }
    };
}

in_words!(u64, fold_narrow, narrow_subsequence, narrow_jaro);
in_words!(u128, fold_wide, wide_subsequence, wide_jaro);

impl Pattern<'_, str> {
    #[inline(always)]
    fn fold_narrow<A>(&self, text: &str, start: A, mut step: impl FnMut(A, u64) -> A) -> A {
        self.fold_masks(text, start, |state, [mask]| step(state, mask))
    }

    #[inline(always)]
    fn fold_wide<A>(&self, text: &str, start: A, mut step: impl FnMut(A, u128) -> A) -> A {
        if self.len <= 64 {
            return self.fold_narrow(text, start, |state, mask| step(state, mask.into()));
        }
        self.fold_masks(text, start, |state, [low, high]| {
            step(state, u128::from(high) << 64 | u128::from(low))
        })
    }

    /// The edit distance with no cutoff, if the query takes two words.
    #[inline]
    pub(super) fn wide_edits(&self, text: &str) -> Option<u32> {
        let (mut low, mut high, rest) =
            (Steps::RISING, Steps::RISING, self.len.checked_sub(65).filter(|&rest| rest < 64)? + 1);
        let top = self.fold_masks(text, 0, |top, [first, second]| {
            high.advance(second, low.advance(first, Steps::EDGE));
            top + 1
        });
        Some((top + low.sum(64) + high.sum(rest)) as u32)
    }

    /// The length of the longest common subsequence.
    #[inline]
    pub(super) fn compute_lcs_length(&mut self, text: &str) -> usize {
        match self.len {
            ..=64 => self.narrow_subsequence(text),
            65..=128 => self.wide_subsequence(text),
            _ => self.compute_multiword_lcs_length(text),
        }
    }

    /// Jaro's matches with a text of `len` characters, unless either string is too long.
    #[inline]
    pub(super) fn find_jaro_matches(&self, text: &str, len: usize) -> Option<Matches> {
        match self.len.max(len) {
            ..=64 => Some(self.narrow_jaro(text, len)),
            65..=128 => Some(self.wide_jaro(text, len)),
            _ => None,
        }
    }
}
