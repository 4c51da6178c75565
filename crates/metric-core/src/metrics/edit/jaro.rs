//! The Jaro-Winkler distance, from counts of matching characters.

use std::cell::{Cell, LazyCell};

use super::pattern::Pattern;
use super::similarity::length;
use crate::job::poll_cancellation;
use crate::metric::Prepared;
use crate::scratch::ScratchVec;

/// The Jaro similarity above which a common prefix counts.
const PREFIX_THRESHOLD: f64 = 0.7;
const MAX_PREFIX_LENGTH: usize = 4;
const PREFIX_WEIGHT: f64 = 0.1;

thread_local! {
    static USES_FORMAT_2_ROUNDING: Cell<bool> = const { Cell::new(false) };
}

/// Runs `compute` with the rounding under which the distance samples of older files were computed.
/// The setting is thread-local so that it reaches records and closures that wrap the metric.
#[cfg(feature = "serde")]
pub(crate) fn with_format_2_rounding<R>(compute: impl FnOnce() -> R) -> R {
    struct ResetOnDrop;

    impl Drop for ResetOnDrop {
        fn drop(&mut self) {
            USES_FORMAT_2_ROUNDING.set(false);
        }
    }

    USES_FORMAT_2_ROUNDING.set(true);
    let _reset = ResetOnDrop;
    compute()
}

/// The characters of two strings that match within Jaro's window.
#[derive(Clone, Copy, Debug, PartialEq)]
pub(super) struct Matches {
    pub(super) count: usize,
    /// How many of them differ from the match of the same rank in the other string.
    pub(super) out_of_order_count: usize,
}

impl Matches {
    /// The Jaro similarity. It is one division of integers, so an exact 0.7 is not above the threshold.
    #[inline]
    fn compute_similarity(self, lengths: [usize; 2], uses_format_2_rounding: bool) -> f64 {
        if self.count == 0 {
            return f64::from(lengths == [0, 0]);
        }
        let [a, b] = lengths.map(|length| length as u32 as f64);
        let matched = self.count as u32 as f64;
        let in_order = (self.count - self.out_of_order_count / 2) as u32 as f64;
        if uses_format_2_rounding {
            return (matched / a + matched / b + in_order / matched) / 3.0;
        }
        // The products are exact in `f64` for strings of up to 140,000 characters.
        (matched * matched * (a + b) + in_order * a * b) / (3.0 * matched * a * b)
    }
}

/// The maximum difference between the positions of two matching characters.
#[inline]
pub(super) fn get_window_radius(query_length: usize, text_length: usize) -> usize {
    (query_length.max(text_length) / 2).saturating_sub(1)
}

/// A query that is too long for the bit-parallel kernel.
struct LongQuery {
    characters: ScratchVec<char>,
    /// Each character with its position, ascending.
    occurrences: ScratchVec<(char, usize)>,
    /// Each distinct character with the index of its first occurrence, ascending.
    symbols: ScratchVec<(char, usize)>,
}

impl LongQuery {
    fn new(query: &str) -> Self {
        let mut occurrences: ScratchVec<(char, usize)> = query.chars().zip(0..).collect();
        occurrences.sort_unstable();
        let mut symbols: ScratchVec<_> = occurrences.iter().map(|pair| pair.0).zip(0..).collect();
        symbols.dedup_by_key(|symbol| symbol.0);
        Self { characters: query.chars().collect(), occurrences, symbols }
    }

    /// Each character of the text takes the first unmatched equal one in its window. The window only
    /// moves forward, so one cursor for each symbol makes this linear.
    fn find_matches(&self, text: &str, text_length: usize) -> Matches {
        let radius = get_window_radius(self.characters.len(), text_length);
        let mut cursors: ScratchVec<usize> = self.symbols.iter().map(|symbol| symbol.1).collect();
        let mut is_matched = ScratchVec::from_elem(false, self.characters.len());
        let mut matched_text = ScratchVec::new();
        for (text_position, character) in text.chars().enumerate() {
            let Ok(symbol) = self.symbols.binary_search_by_key(&character, |symbol| symbol.0)
            else {
                continue;
            };
            let cursor = &mut cursors[symbol];
            while let Some(&(query_character, position)) = self.occurrences.get(*cursor)
                && query_character == character
                && position <= text_position + radius
            {
                *cursor += 1;
                if position + radius >= text_position {
                    is_matched[position] = true;
                    matched_text.push(character);
                    break;
                }
            }
        }
        let matched_query = self.characters.iter().zip(is_matched.iter()).filter(|pair| *pair.1);
        let out_of_order = matched_query.zip(matched_text.iter()).filter(|((a, _), b)| a != b);
        Matches { count: matched_text.len(), out_of_order_count: out_of_order.count() }
    }
}

pub(super) fn prepare_jaro_winkler(query: &str) -> impl Prepared<str, f64> {
    let pattern = Pattern::new(query);
    let long_query = LazyCell::new(|| LongQuery::new(query));
    let uses_format_2_rounding = USES_FORMAT_2_ROUNDING.get();
    move |item: &str, _cutoff: f64| {
        let item_length = length(item);
        let matches = match pattern.find_jaro_matches(item, item_length) {
            Some(matches) => matches,
            None if poll_cancellation() => return None,
            None => long_query.find_matches(item, item_length),
        };
        let jaro = matches.compute_similarity([pattern.len, item_length], uses_format_2_rounding);
        if jaro <= PREFIX_THRESHOLD {
            return Some(1.0 - jaro);
        }
        let prefix = query.chars().zip(item.chars()).take(MAX_PREFIX_LENGTH);
        let prefix_length = prefix.take_while(|(a, b)| a == b).count();
        Some(1.0 - (jaro + prefix_length as f64 * PREFIX_WEIGHT * (1.0 - jaro)))
    }
}

#[cfg(test)]
mod tests {
    use rand::{RngExt, SeedableRng};

    use super::*;
    use crate::algorithm::Rng;
    use crate::prelude::*;

    #[test]
    fn jaro_of_exactly_the_threshold_gets_no_prefix_bonus() {
        // 3/6, 3/5 and 3/3, and the same ratios past the length of each kernel.
        let scale = |suffix: &str, factor: usize| "m".repeat(3 * factor) + &suffix.repeat(factor);
        let scaled = [20, 50, 1000].map(|factor| (scale("tin", factor), scale("co", factor)));
        let scaled = scaled.iter().map(|(a, b)| (a.as_str(), b.as_str()));
        for (a, b) in [("martin", "marco"), ("Hadoop", "Hanoi")].into_iter().chain(scaled) {
            assert_eq!(JaroWinkler.distance(a, b), 1.0 - 0.7, "{a} {b}");
            assert_eq!(JaroWinkler.distance(b, a), 1.0 - 0.7, "{b} {a}");
        }
    }

    #[test]
    fn long_query_finds_the_matches_of_the_bit_parallel_kernel() {
        let rng = &mut Rng::seed_from_u64(1);
        for _ in 0..2000 {
            let [query, text] = [(); 2].map(|()| {
                let length = rng.random_range(0..=128);
                String::from_iter((0..length).map(|_| ['a', 'b', 'c', 'é'][rng.random_range(0..4)]))
            });
            let expected = Pattern::new(query.as_str()).find_jaro_matches(&text, length(&text));
            assert_eq!(Some(LongQuery::new(&query).find_matches(&text, length(&text))), expected);
        }
    }
}
