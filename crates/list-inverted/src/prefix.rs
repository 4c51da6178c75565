//! The prefix filter: a hit must hold one of the query's rarest tokens.

use std::range::Range;

use fearless_simd::dispatch;
use metric_core::algorithm::{Flow, ScratchVec, Search, VisitedSet, simd_level};
use prefetch_index::prefetch_index;

use crate::lists::{BLOCK_SIZE, Lists, Row};
use crate::query::{QuerySet, compute_min_similarity};

/// The ranges of postings that hold every hit, or `None` if counting `row_count` rows is faster.
pub(crate) fn select_postings(
    lists: &Lists,
    query: &QuerySet,
    row_count: usize,
    search: &Search<'_, '_>,
) -> Option<ScratchVec<Range<usize>>> {
    let similarity = compute_min_similarity(search);
    let min_overlap = (similarity * query.size as f64).ceil() as usize;
    let prefix = query.ranks.get(min_overlap.checked_sub(1)?..).unwrap_or_default();
    lists.prefetch_postings(prefix);
    // Checking a row costs about as much as adding a bitmap to a block.
    let mut max_posting_count = (row_count / BLOCK_SIZE + 2) * (query.ranks.len() + 8);
    let mut ranges = ScratchVec::new();
    // A set that first occurs in a later list lacks all the rarer tokens, and so must be smaller.
    for (missing_count, &rank) in prefix.iter().rev().enumerate() {
        let range = lists.find_postings(rank, &query.find_rows(lists, similarity, missing_count));
        max_posting_count = max_posting_count.checked_sub(range.len())?;
        for &row_index in lists.postings[range.clone()].iter().take(16) {
            prefetch_index(&lists.rows, row_index as usize);
        }
        ranges.push(range.into());
    }
    Some(ranges)
}

/// Evaluates the sets in these `ranges` of postings, except those that their sketches prune.
pub(crate) fn evaluate_postings(
    lists: &Lists,
    query: &QuerySet,
    ranges: &[Range<usize>],
    search: &mut Search<'_, '_>,
) -> Flow {
    let similarity = compute_min_similarity(search);
    let max_difference_ratio = (1.0 - similarity) / (1.0 + similarity);
    let min_id = search.query().first;
    let [query_low, query_high] = query.sketch;
    let mut candidates = VisitedSet::new(lists.rows.len());
    dispatch!(simd_level(), _ => for &range in ranges {
        for &row_index in &lists.postings[range] {
            let Row { sketch: [low, high], size, id } = lists.rows[row_index as usize];
            let difference = (low ^ query_low).count_ones() + (high ^ query_high).count_ones();
            let max_difference = max_difference_ratio * (query.size + size as usize) as f64;
            if (f64::from(difference) <= max_difference) & (id >= min_id) {
                candidates.insert(id);
            }
        }
    });
    search.stats().bounds +=
        ranges.iter().map(|range| (range.end - range.start) as u64).sum::<u64>();
    search.evaluate_candidates(candidates.ids(), |_| 0.0)
}
