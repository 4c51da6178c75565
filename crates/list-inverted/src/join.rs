//! The self-join, one list at a time: AllPairs, with PPJoin's positional filter.
//!
//! Order the tokens of each set from the rarest. If two sets are similar, the first token that they
//! share is in a short prefix of each. The smaller set's prefix is shorter still.

use fearless_simd::dispatch;
use metric_core::algorithm::{PairCollector, Result, SelfJoin, simd_level};

use crate::lists::{BLOCK_SIZE, Lists, Row};
use crate::query::convert_to_similarity;

/// The number of postings in a task.
const TASK_SIZE: usize = 512;

/// A set that has a list's token in its prefix.
#[derive(Clone, Copy)]
struct Posting {
    row: Row,
    /// The number of its tokens from this one on.
    suffix_size: u32,
}

/// The prefixes of all the sets, as lists in ascending order of size.
#[derive(Default)]
struct PrefixLists {
    /// The postings in the shorter prefixes, in which a set is the smaller of a pair.
    indexed: Vec<Posting>,
    /// The postings in the longer prefixes, each with the range of `indexed` that it must meet.
    probes: Vec<(Posting, [u32; 2])>,
}

impl PrefixLists {
    fn new(lists: &Lists, similarity: f64) -> Self {
        let mut prefixes = Self::default();
        // Empty sets are equal, as though they had one token.
        let empty_rows = lists.rows.iter().take_while(|row| row.size == 0);
        prefixes.push_list(empty_rows.map(|&row| Posting { row, suffix_size: 0 }), similarity);

        // This counts down to the longer prefix, so most postings are skipped without reading a row.
        let compute_prefix_size =
            |row: &Row| row.size + 1 - (similarity * f64::from(row.size)).ceil() as u32;
        let mut remaining_counts: Vec<u32> = lists.rows.iter().map(compute_prefix_size).collect();
        for postings in lists.iterate_lists().rev() {
            let prefix_postings = postings.iter().filter_map(|&row_index| {
                let remaining_count = &mut remaining_counts[row_index as usize];
                *remaining_count = remaining_count.checked_sub(1)?;
                let row = lists.rows[row_index as usize];
                Some(Posting {
                    row,
                    suffix_size: row.size + 1 + *remaining_count - compute_prefix_size(&row),
                })
            });
            prefixes.push_list(prefix_postings, similarity);
        }
        prefixes
    }

    fn push_list(&mut self, postings: impl Iterator<Item = Posting>, similarity: f64) {
        let mut start = self.indexed.len();
        for posting in postings {
            let size = f64::from(posting.row.size);
            // The size filter.
            while self
                .indexed
                .get(start)
                .is_some_and(|other| f64::from(other.row.size) < similarity * size)
            {
                start += 1;
            }
            if start < self.indexed.len() {
                self.probes.push((posting, [start as u32, self.indexed.len() as u32]));
            }
            if f64::from(posting.suffix_size) >= 2.0 * similarity / (1.0 + similarity) * size {
                self.indexed.push(posting);
            }
        }
    }

    /// Proposes the pairs of some `probes` that neither their positions nor their sketches prune.
    #[inline(always)]
    fn pair_postings(
        &self,
        probes: &[(Posting, [u32; 2])],
        similarity: f64,
        pairs: &mut PairCollector,
    ) {
        let max_difference_ratio = (1.0 - similarity) / (1.0 + similarity);
        for &(Posting { row, suffix_size }, [start, end]) in probes {
            for other in &self.indexed[start as usize..end as usize] {
                let size_sum = i64::from(row.size) + i64::from(other.row.size);
                let [low, high] =
                    [0, 1].map(|word| (row.sketch[word] ^ other.row.sketch[word]).count_ones());
                let max_overlap = i64::from(suffix_size.min(other.suffix_size));
                let min_difference = i64::from(low + high).max(size_sum - 2 * max_overlap);
                if min_difference as f64 <= max_difference_ratio * size_sum as f64 {
                    pairs.push(row.id, other.row.id);
                }
            }
            if pairs.is_full() {
                return;
            }
        }
    }
}

/// See [`Algorithm::join_self`](metric_core::algorithm::Algorithm::join_self). It declines where the
/// prefixes are so long that queries, which count overlaps in bitmaps, are faster.
pub(crate) fn join_self(lists: &Lists, join: &mut SelfJoin<'_>) -> Result<bool> {
    let similarity = convert_to_similarity(join.pruning_radius());
    // Sets that share no token are then hits too.
    if similarity == 0.0 {
        return Ok(false);
    }
    let prefixes = PrefixLists::new(lists, similarity);
    let comparison_count: usize =
        prefixes.probes.iter().map(|(_, [start, end])| (end - start) as usize).sum();
    // Comparing two sets costs about as much as adding a bitmap to a block, and a query counts the
    // half of the rows that its size allows.
    let block_count = lists.rows.len() / (2 * BLOCK_SIZE) + 2;
    if comparison_count > block_count * (lists.postings.len() + 8 * lists.rows.len()) {
        return Ok(false);
    }
    join.propose_pairs(prefixes.probes.len(), TASK_SIZE, &|range, pairs| {
        dispatch!(simd_level(), _ => prefixes.pair_postings(&prefixes.probes[range], similarity, pairs));
        Ok(())
    })
}
