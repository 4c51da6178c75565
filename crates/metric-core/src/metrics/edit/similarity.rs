//! The similarities of strings, as RapidFuzz defines them. None is a metric.

use std::marker::PhantomData;

use super::jaro::prepare_jaro_winkler;
use super::pattern::Pattern;
use super::runs::{self, Scoring};
use super::tiles::Tiles;
use super::{check_length, count_classes};
use crate::error::{ItemError, Result};
use crate::metric::{Block, CandidateBatch, Metric, Prepared, Profile, similarity_to_distance};
use crate::metrics::counts;
use crate::metrics::kernel::unbounded;

/// [`Levenshtein`](super::Levenshtein) distance over the length of the longer string.
#[derive(Clone, Copy, Debug, Default)]
pub struct NormalizedLevenshtein;

/// The fewest insertions and deletions, over the two lengths together: 1 − RapidFuzz's `ratio` / 100.
#[doc(alias("ratio", "LCS"))]
#[derive(Clone, Copy, Debug, Default)]
pub struct NormalizedIndel;

/// One less the Jaro-Winkler similarity. Above 0.7, each of up to four shared first letters makes up
/// a tenth of what Jaro's similarity lacks.
#[derive(Clone, Copy, Debug, Default)]
pub struct JaroWinkler;

macro_rules! similarity {
    ($measure:ident, $name:literal, cost: $cost:literal, $prepare:ident) => {
        impl $measure {
            /// The radius that admits a similarity of at least `similarity`, rounded outward.
            pub fn radius(similarity: f64) -> Result<f64> {
                Ok(similarity_to_distance(similarity)? + 4.0 * f64::EPSILON)
            }

            /// The similarity at this distance.
            pub fn similarity(distance: f64) -> f64 {
                1.0 - distance
            }
        }

        impl Metric<str> for $measure {
            type Distance = f64;
            const IS_BUILT_IN: bool = true;

            fn distance(&self, a: &str, b: &str) -> f64 {
                unbounded(self.prepare(a), b)
            }

            fn name(&self) -> &str {
                $name
            }

            fn profile(&self, typical: &str) -> Profile {
                let len = typical.len() as f64;
                let profile = Profile::of::<f64>()
                    .cost(8.0 + $cost * len * (1.0 + len / 64.0))
                    .tolerance(4.0 * f64::EPSILON, 0.0)
                    .non_metric()
                    .summary(counts::CELLS)
                    .built_in();
                if Self::HAS_LANES { profile.with_lanes() } else { profile }
            }

            fn check(&self, item: &str, _: &str) -> Result<(), ItemError> {
                check_length(item.len())
            }

            #[inline]
            fn prepare<'a>(&'a self, query: &'a str) -> impl Prepared<str, f64> {
                $prepare(query)
            }

            fn summarize(&self, item: &str, summary: &mut [u8]) {
                count_classes(item, summary);
                if Self::HAS_PREFIX_BONUS {
                    counts::summarize_initials(item.chars().map(u64::from), summary);
                }
            }

            fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
                counts::bounds(query, block, bounds, Self::least);
            }
        }
    };
}

similarity!(NormalizedLevenshtein, "normalized-levenshtein", cost: 1.0, edits);
similarity!(NormalizedIndel, "normalized-indel", cost: 0.5, indels);
similarity!(JaroWinkler, "jaro-winkler", cost: 1.5, prepare_jaro_winkler);

impl NormalizedLevenshtein {
    const HAS_PREFIX_BONUS: bool = false;
    const HAS_LANES: bool = true;

    #[inline(always)]
    fn least(shared: f32, own: f32, other: f32, _: f32) -> f32 {
        1.0 - shared / if own > other { own } else { other }
    }
}

impl NormalizedIndel {
    const HAS_PREFIX_BONUS: bool = false;
    const HAS_LANES: bool = true;

    #[inline(always)]
    fn least(shared: f32, own: f32, other: f32, _: f32) -> f32 {
        1.0 - 2.0 * shared / (own + other)
    }
}

impl JaroWinkler {
    const HAS_PREFIX_BONUS: bool = true;
    const HAS_LANES: bool = false;

    #[inline(always)]
    fn least(shared: f32, own: f32, other: f32, prefix: f32) -> f32 {
        (2.0 - shared * (own + other) / (own * other + 1e-9)) * (1.0 - 0.1 * prefix) * (1.0 / 3.0)
    }
}

#[inline]
pub(super) fn length(text: &str) -> usize {
    if text.is_ascii() { text.len() } else { text.chars().count() }
}

/// One division of exact counts, so that 1 of 10 is the very number that `0.1` names.
#[inline]
fn share(count: usize, of: usize) -> f64 {
    count as f64 / of.max(1) as f64
}

/// The greatest count whose [`share`] is within `cutoff`, or one more.
#[inline]
fn compute_max_edits(cutoff: f64, of: usize) -> usize {
    (cutoff.min(1.0) * of as f64 + 1e-6) as u32 as usize
}

impl Scoring for NormalizedLevenshtein {
    type Distance = f64;
    const SUBSTITUTES: bool = true;

    #[inline(always)]
    fn compute_max_edits(cutoff: f64, [own, other]: [usize; 2]) -> usize {
        compute_max_edits(cutoff, own.max(other))
    }

    #[inline(always)]
    fn score(edits: usize, [own, other]: [usize; 2]) -> f64 {
        share(edits, own.max(other))
    }
}

impl Scoring for NormalizedIndel {
    type Distance = f64;
    const SUBSTITUTES: bool = false;

    #[inline(always)]
    fn compute_max_edits(cutoff: f64, [own, other]: [usize; 2]) -> usize {
        compute_max_edits(cutoff, own + other)
    }

    #[inline(always)]
    fn score(edits: usize, [own, other]: [usize; 2]) -> f64 {
        share(edits, own + other)
    }
}

/// A query whose runs go to the tiles, if it is long enough to gain by them.
struct Tiled<'a, C, F> {
    query: (&'a str, usize),
    single: F,
    tiles: Option<Tiles>,
    scoring: PhantomData<C>,
}

impl<'a, C, F> Tiled<'a, C, F> {
    const SHORTEST: usize = 16;

    fn new(query: &'a str, single: F) -> Self {
        Self { query: (query, length(query)), single, tiles: None, scoring: PhantomData }
    }
}

impl<C, F> Prepared<str, f64> for Tiled<'_, C, F>
where
    C: Scoring<Distance = f64>,
    F: FnMut(&str, f64) -> Option<f64>,
{
    #[inline]
    fn distance_with_cutoff(&mut self, item: &str, cutoff: f64) -> Option<f64> {
        (self.single)(item, cutoff)
    }

    fn distance_batch(&mut self, run: CandidateBatch<'_, str, f64>) {
        if self.query.1 < Self::SHORTEST {
            return run.for_each(&mut self.single);
        }
        runs::evaluate_batch::<C, str>(self.query, &mut self.tiles, &mut self.single, run);
    }
}

fn edits(query: &str) -> impl Prepared<str, f64> {
    let mut pattern = Pattern::new(query);
    Tiled::<NormalizedLevenshtein, _>::new(query, move |item: &str, cutoff: f64| {
        let lengths = [pattern.len, length(item)];
        let most = NormalizedLevenshtein::compute_max_edits(cutoff, lengths) as u32;
        // A narrow band is quicker than the whole table.
        let whole = if most > 16 { pattern.wide_edits(item) } else { None };
        let edits = whole.or_else(|| pattern.distance(item, most))?;
        Some(NormalizedLevenshtein::score(edits as usize, lengths))
    })
}

fn indels(query: &str) -> impl Prepared<str, f64> {
    let mut pattern = Pattern::new(query);
    Tiled::<NormalizedIndel, _>::new(query, move |item: &str, cutoff: f64| {
        let (own, other) = (pattern.len, length(item));
        let score = |edits| NormalizedIndel::score(edits, [own, other]);
        (score(own.abs_diff(other)) <= cutoff).then(|| {
            let common = pattern.compute_lcs_length(item);
            score(own + other - 2 * common)
        })
    })
}
