//! Edit distances between strings.

mod band;
mod banded;
mod block;
mod diagonals;
mod jaro;
mod lanes;
mod masks;
mod pattern;
mod runs;
mod similarity;
mod steps;
mod swaps;
mod tiles;
mod words;

use std::cell::LazyCell;

#[cfg(feature = "serde")]
pub(crate) use self::jaro::with_format_2_rounding;
use self::pattern::Pattern;
use self::runs::Scoring;
pub use self::similarity::{JaroWinkler, NormalizedIndel, NormalizedLevenshtein};
use self::tiles::Tiles;
use super::counts;
use super::kernel::unbounded;
use super::letters::{Letters, for_each_string};
use crate::error::ItemError;
use crate::items::Store;
use crate::job::poll_cancellation;
use crate::metric::{
    Block, CandidateBatch, Coordinates, DistanceBlock, Law, Metric, Norm, Prepared, Profile, View,
};
use crate::scratch::ScratchVec;
use crate::simd::vectorized;

/// The fewest insertions, deletions and substitutions of characters that turn one string into
/// another. Strings are compared as they are: fold case and normalise accents first if need be.
///
/// The letters of a `str` are its characters, and those of a `[u8]` or a `Vec<u8>` its bytes.
#[doc(alias = "edit distance", alias = "fuzzy matching")]
#[derive(Clone, Copy, Debug, Default)]
pub struct Levenshtein;

/// Like [`Levenshtein`], but a swap of two neighbouring characters is one edit too.
///
/// This is the unrestricted distance. The restricted one ("optimal string alignment"), which
/// edits no character twice, is not a metric.
#[derive(Clone, Copy, Debug, Default)]
pub struct Damerau;

macro_rules! edit_distances {
    ($string:ty) => {
        edit_distances!(
            $string,
            Levenshtein,
            "levenshtein",
            levenshtein_profile,
            Edits::new,
            block::fill_block
        );
        edit_distances!($string, Damerau, "damerau", damerau_profile, with_swaps, |_| false);
    };
    ($string:ty, $metric:ident, $name:literal, $profile:ident, $prepare:expr, $fill_block:expr) => {
        impl Metric<$string> for $metric {
            type Distance = u32;
            const IS_BUILT_IN: bool = true;

            // `inline` defers compiling the kernels for each type of string until a program uses it.
            #[inline]
            fn distance(&self, a: &$string, b: &$string) -> u32 {
                unbounded(self.prepare(a), b)
            }

            fn name(&self) -> &str {
                $name
            }

            fn profile(&self, typical: &$string) -> Profile {
                $profile(typical.len()).law(Law::$metric)
            }

            fn check(&self, item: &$string, _: &$string) -> Result<(), ItemError> {
                check_length(item.len())
            }

            #[inline]
            fn prepare<'a>(&'a self, query: &'a $string) -> impl Prepared<$string, u32> {
                $prepare(query)
            }

            #[inline]
            fn distance_block(&self, block: DistanceBlock<'_, $string, u32>) -> bool {
                $fill_block(block)
            }

            fn coordinates(&self, item: &$string, point: &mut [f64]) {
                count_letters(item.letters(), point);
            }

            fn summarize(&self, item: &$string, summary: &mut [u8]) {
                count_classes(item, summary);
            }

            #[inline]
            fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
                counts::bounds(query, block, bounds, |shared, own, other, _| {
                    own.max(other) - shared
                });
            }

            #[inline]
            fn view<'a>(&'a self, item: &'a $string) -> View<'a> {
                item.view()
            }
        }
    };
}
for_each_string!(edit_distances);

fn levenshtein_profile(len: usize) -> Profile {
    match len as f64 {
        short if len <= lanes::MAX_LENGTH => profile(2.0 + 0.05 * short * short),
        long => profile(long * (3.0 + long / 1000.0)).with_lanes(),
    }
}

fn damerau_profile(len: usize) -> Profile {
    profile(20.0 + (len as f64).powi(2))
}

impl Scoring for Levenshtein {
    type Distance = u32;
    const SUBSTITUTES: bool = true;

    #[inline(always)]
    fn compute_max_edits(cutoff: u32, [own, other]: [usize; 2]) -> usize {
        own.max(other).min(cutoff as usize)
    }

    #[inline(always)]
    fn score(edits: usize, _: [usize; 2]) -> u32 {
        edits as u32
    }
}

/// A query under [`Levenshtein`].
struct Edits<'a, T: ?Sized> {
    query: &'a T,
    /// Computed on first use, since a query that is answered from blocks never needs it.
    pattern: Option<Pattern<'a, T>>,
    tiles: Option<Tiles>,
}

impl<'a, T: Letters + ?Sized> Edits<'a, T> {
    #[inline]
    fn new(query: &'a T) -> Self {
        Self { query, pattern: None, tiles: None }
    }

    /// Evaluates a batch under a small cutoff, for a query whose letters are bytes.
    fn evaluate_by_diagonals(&mut self, mut batch: CandidateBatch<'_, T, u32>) {
        const PREFETCH_DISTANCE: usize = 4;
        let query_bytes = self.query.view().as_bytes();
        // Padding lets a short query be read a word at a time.
        let mut padded = [0; 72];
        let mut query = (query_bytes, query_bytes.len());
        if let Some(prefix) = padded.get_mut(..query_bytes.len()) {
            prefix.copy_from_slice(query_bytes);
            query.0 = &padded;
        }
        let (items, ids) = (batch.items(), batch.ids());
        for position in 0..ids.len() {
            items.prefetch(ids.at((position + PREFETCH_DISTANCE).min(ids.len() - 1)) as usize);
            let id = ids.at(position) as usize;
            // A collector may raise its cutoff again.
            let distance = match T::byte_letters(items, id)
                .filter(|_| batch.cutoff() <= diagonals::MAX_CUTOFF)
            {
                Some(item) => diagonals::compute_distance(query, item, batch.cutoff()),
                None => self.distance_with_cutoff(items.get(id), batch.cutoff()),
            };
            if let Some(distance) = distance {
                batch.report(position, distance);
            }
        }
    }
}

impl<T: Letters + ?Sized> Prepared<T, u32> for Edits<'_, T> {
    #[inline]
    fn distance_with_cutoff(&mut self, item: &T, cutoff: u32) -> Option<u32> {
        self.pattern.get_or_insert_with(|| Pattern::new(self.query)).distance(item, cutoff)
    }

    fn distance_batch(&mut self, batch: CandidateBatch<'_, T, u32>) {
        let query_length = self.query.view().as_bytes().len();
        let fills_lanes =
            query_length <= lanes::MAX_LENGTH && batch.ids().len() >= lanes::MIN_BATCH_SIZE;
        if batch.cutoff() <= diagonals::MAX_CUTOFF && !fills_lanes && self.query.has_byte_letters()
        {
            return self.evaluate_by_diagonals(batch);
        }
        let Self { query, pattern, tiles } = self;
        let pattern = pattern.get_or_insert_with(|| Pattern::new(query));
        if pattern.len > lanes::MAX_LENGTH {
            let query = (pattern.text, pattern.len);
            let single = |item: &T, cutoff| pattern.distance(item, cutoff);
            return runs::evaluate_batch::<Levenshtein, T>(query, tiles, single, batch);
        }
        match T::as_strings(batch.items()).filter(|_| batch.ids().len() >= lanes::MIN_BATCH_SIZE) {
            Some(strings) => vectorized!(simd => lanes::measure(simd, pattern, strings, batch)),
            None => batch.for_each(|item, cutoff| pattern.distance(item, cutoff)),
        }
    }
}

fn with_swaps<T: Letters + ?Sized>(query: &T) -> impl Prepared<T, u32> {
    let mut pattern = Pattern::new(query);
    let letters = LazyCell::new(|| ScratchVec::from_iter(query.letters()));
    // Two far quicker distances settle most items. The plain one is an upper bound, and at
    // most double. No edit adds more than one letter to a longest common subsequence.
    move |item: &T, cutoff: u32| {
        let plain = pattern.distance(item, cutoff.saturating_mul(2))?;
        let least = match plain {
            ..=1 => plain,
            // The subsequence takes time in proportion to both lengths.
            _ if pattern.len > 256 => plain.div_ceil(2),
            _ => {
                (pattern.len.max(item.letters().count()) - pattern.compute_generic_lcs_length(item))
                    as u32
            }
        };
        (least <= cutoff)
            .then(|| match plain - least {
                0 => plain,
                _ => swaps::distance(
                    &letters,
                    &ScratchVec::from_iter(item.letters()),
                    plain.min(cutoff) as usize,
                ) as u32,
            })
            .filter(|&distance| distance <= cutoff)
    }
}

/// How many classes the characters fall into. Up to 31 consecutive letters get one each.
const CLASSES: usize = 31;

fn profile(cost: f64) -> Profile {
    let letters = Coordinates::new(CLASSES + 1, Norm::L1).on_grid(0.5);
    Profile::of::<u32>().cost(cost).coordinates(letters).summary(counts::CELLS).built_in()
}

/// Half the count of each class of character, and half the length.
/// An edit changes at most two of them, so their Manhattan distance is a lower bound.
fn count_letters(letters: impl Iterator<Item = char>, point: &mut [f64]) {
    let mut counts = [0_u32; CLASSES + 1];
    for letter in letters {
        counts[letter as usize % CLASSES] += 1;
    }
    counts[CLASSES] = counts.iter().sum();
    point.iter_mut().zip(counts).for_each(|(x, count)| *x = 0.5 * f64::from(count));
}

fn count_classes<T: Letters + ?Sized>(text: &T, summary: &mut [u8]) {
    counts::summarize(text.letters().map(u64::from), summary);
}

/// Polls for cancellation at some columns of a DP table of `row_count` rows, since one distance between
/// long strings can take minutes. Tables too small to delay a cancellation are not polled.
#[inline(always)]
fn is_cancelled_at(column: usize, row_count: usize) -> bool {
    const POLL_INTERVAL: usize = 256;
    column.is_multiple_of(POLL_INTERVAL)
        && column.max(row_count) >= 2 * POLL_INTERVAL
        && poll_cancellation()
}

fn check_length(bytes: usize) -> Result<(), ItemError> {
    const MAX_LENGTH: usize = 1 << 24;
    if bytes <= MAX_LENGTH {
        return Ok(());
    }
    Err(ItemError::Other(format!(
        "has {bytes} bytes, past the limit of {MAX_LENGTH} for edit distance"
    )))
}
