//! The query as a set, and the bounds that follow from its size.

use std::ops::Range;

use metric_core::algorithm::{ScratchVec, Search, View};

use crate::lists::{Lists, TokenRank, compute_sketch, read_tokens};

/// Subtracted from similarities and bounds, to cover the rounding of a similarity times a size.
const ROUNDING_MARGIN: f64 = 1e-12;

/// The minimum similarity of a hit, at the current radius.
#[inline]
pub(crate) fn compute_min_similarity(search: &Search<'_, '_>) -> f64 {
    convert_to_similarity(search.pruning_radius())
}

/// The minimum similarity of a pair within this radius.
#[inline]
pub(crate) fn convert_to_similarity(pruning_radius: f64) -> f64 {
    (1.0 - pruning_radius - ROUNDING_MARGIN).max(0.0)
}

pub(crate) struct QuerySet {
    pub(crate) size: usize,
    pub(crate) sketch: [u64; 2],
    /// The ranks of those of its tokens that any item has, the most frequent first.
    pub(crate) ranks: ScratchVec<TokenRank>,
}

impl QuerySet {
    pub(crate) fn new(lists: &Lists, view: View<'_>) -> Self {
        match view {
            View::Tokens(tokens) => Self::from_tokens(lists, tokens),
            _ => Self::from_tokens(lists, read_tokens(view, &mut ScratchVec::new())),
        }
    }

    fn from_tokens(lists: &Lists, tokens: &[u64]) -> Self {
        let mut ranks: ScratchVec<_> =
            tokens.iter().filter_map(|token| lists.ranks.get(token).copied()).collect();
        ranks.sort_unstable();
        Self { size: tokens.len(), sketch: compute_sketch(tokens), ranks }
    }

    /// The rows whose sizes allow `similarity`, for a set that lacks `missing_count` of the `ranks`.
    pub(crate) fn find_rows(
        &self,
        lists: &Lists,
        similarity: f64,
        missing_count: usize,
    ) -> Range<usize> {
        let size = self.size as f64;
        let overlap = (self.ranks.len() - missing_count) as f64;
        let min_size = similarity * size;
        let max_size =
            if similarity > 0.0 { overlap / similarity + overlap - size } else { f64::INFINITY };
        lists.find_first_row(min_size.ceil())..lists.find_first_row(max_size.floor() + 1.0)
    }

    /// The minimum number of tokens that a hit of at least `set_size` tokens shares with the query.
    #[inline(always)]
    pub(crate) fn compute_min_overlap(&self, set_size: u32, search: &Search<'_, '_>) -> usize {
        let similarity = compute_min_similarity(search);
        let query_size = self.size as f64;
        let min_union = query_size.max((query_size + f64::from(set_size)) / (1.0 + similarity));
        (similarity * min_union).ceil() as usize
    }

    /// A lower bound on the distance to a set of `set_size` tokens that shares at most `overlap`.
    #[inline(always)]
    pub(crate) fn compute_bound(&self, set_size: u32, overlap: f64) -> f64 {
        let union = (self.size + set_size as usize) as f64 - overlap;
        (union - overlap) / union.max(1.0) - ROUNDING_MARGIN
    }
}
