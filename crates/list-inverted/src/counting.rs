//! Counts the tokens that each set shares with the query, a block of sets at a time.
//!
//! A block's counts are bit-sliced: plane `p` holds bit `p` of each, so adding a bitmap is a few
//! logical operations on vectors.

use std::ops::Range;

use fearless_simd::{dispatch, prelude::*, u64x8};
use metric_core::algorithm::{Flow, ScratchVec, Search, simd_level};

use crate::lists::{BLOCK_SIZE, Block, Lists, Row, TokenRank};
use crate::query::QuerySet;

pub(crate) fn search(
    lists: &Lists,
    query: &QuerySet,
    rows: Range<usize>,
    search: &mut Search<'_, '_>,
) -> Flow {
    // Under the built-in `Jaccard`, the sets that are disjoint from the query all tie at 1. So the
    // sweep skips them, and any hits still missing are then filled from the least ids.
    let skips_disjoint =
        search.profile().is_built_in() && query.size > 0 && search.query().k < lists.rows.len() / 2;
    let blocks = rows.start / BLOCK_SIZE..rows.end.div_ceil(BLOCK_SIZE);
    let sweep = Sweep { lists, query, blocks, skips_disjoint };
    match query.ranks.len() {
        ..16 => dispatch!(simd_level(), simd => sweep.run::<4, _>(simd, search)),
        16..128 => dispatch!(simd_level(), simd => sweep.run::<7, _>(simd, search)),
        128..65_536 => dispatch!(simd_level(), simd => sweep.run::<16, _>(simd, search)),
        // The counts would overflow 16 planes.
        _ => return search.scan(&[]),
    }?;
    if skips_disjoint && search.pruning_radius() >= 1.0 {
        search.allow_reevaluation();
        for id in search.ids() {
            if search.query().missing_count == 0 {
                break;
            }
            search.measure_bounded(id, 0.0)?;
        }
    }
    Ok(())
}

/// A traversal of the blocks whose sets have sizes that allow a hit.
struct Sweep<'a> {
    lists: &'a Lists,
    query: &'a QuerySet,
    blocks: Range<usize>,
    skips_disjoint: bool,
}

impl Sweep<'_> {
    #[inline(always)]
    fn run<const PLANE_COUNT: usize, S: Simd>(&self, simd: S, search: &mut Search<'_, '_>) -> Flow {
        let Self { lists, query, ref blocks, skips_disjoint } = *self;
        let frequent_count = query.ranks.partition_point(|&rank| lists.has_bitmap(rank));
        let (frequent_ranks, rare_ranks) = query.ranks.split_at(frequent_count);
        let (frequent_pairs, unpaired_ranks) = frequent_ranks.as_chunks::<2>();
        let rare_counts = self.count_rare_tokens::<PLANE_COUNT>(rare_ranks);
        let rare_counts = rare_counts.as_ref().map_or(&[][..], |counts| counts);

        // The sets of the query's own size are the likeliest hits, so the order is outward from them.
        let center = lists.find_first_row(query.size as f64) / BLOCK_SIZE;
        let center = center.clamp(blocks.start, blocks.end - 1);
        let outward_order = (0..2 * blocks.len()).map(|step| {
            if step % 2 == 0 { center + step / 2 } else { center.wrapping_sub(step / 2 + 1) }
        });
        for block_index in outward_order.filter(|block_index| blocks.contains(block_index)) {
            let rows = &lists.rows[block_index * BLOCK_SIZE..];
            let rows = &rows[..rows.len().min(BLOCK_SIZE)];
            let min_size = rows[0].size;
            let max_size = rows[rows.len() - 1].size;
            let min_overlap =
                query.compute_min_overlap(min_size, search).max(skips_disjoint.into());
            if min_overlap > query.ranks.len().min(max_size as usize) {
                continue;
            }
            let mut overlaps = SlicedCounts::new(simd, rare_counts.get(block_index - blocks.start));
            let get_block = lists.select_blocks(block_index);
            for &[first, second] in frequent_pairs {
                overlaps.add_pair(simd, get_block(first), get_block(second));
            }
            if let &[rank] = unpaired_ranks {
                overlaps.add_pair(simd, get_block(rank), &Block::default());
            }
            search.stats().bounds += rows.len() as u64;

            // The greatest overlaps go first, since they shrink the radius most.
            let mut candidates = overlaps.select_at_least(simd, min_overlap);
            while candidates.simd_eq(0).any_false() {
                let (overlap, lanes) = overlaps.find_max(candidates);
                self.evaluate_lanes(rows, overlap, lanes.into(), search)?;
                let min_overlap = query.compute_min_overlap(min_size, search);
                candidates &= !lanes & overlaps.select_at_least(simd, min_overlap);
            }
        }
        Ok(())
    }

    /// Each block's counts of the tokens that have no bitmap, or `None` if there are no such tokens.
    fn count_rare_tokens<const PLANE_COUNT: usize>(
        &self,
        ranks: &[TokenRank],
    ) -> Option<ScratchVec<[Block; PLANE_COUNT]>> {
        if ranks.is_empty() {
            return None;
        }
        let Self { lists, ref blocks, .. } = *self;
        let rows = blocks.start * BLOCK_SIZE..blocks.end * BLOCK_SIZE;
        let mut counts = ScratchVec::from_elem([Block::default(); PLANE_COUNT], blocks.len());
        for &rank in ranks {
            for &row_index in &lists.postings[lists.find_postings(rank, &rows)] {
                let row_index = row_index as usize;
                let bit = 1 << (row_index % 64);
                for plane in &mut counts[row_index / BLOCK_SIZE - blocks.start] {
                    let word = &mut plane.0[row_index % BLOCK_SIZE / 64];
                    *word ^= bit;
                    if *word & bit != 0 {
                        break;
                    }
                }
            }
        }
        Some(counts)
    }

    /// Evaluates the `rows` in these `lanes`, which all share `overlap` tokens with the query. Their
    /// sizes ascend, and so do their distances.
    fn evaluate_lanes(
        &self,
        rows: &[Row],
        overlap: usize,
        lanes: [u64; 8],
        search: &mut Search<'_, '_>,
    ) -> Flow {
        for (word_index, mut word) in lanes.into_iter().enumerate() {
            while word != 0
                && let Some(row) = rows.get(64 * word_index + word.trailing_zeros() as usize)
            {
                let bound = self.query.compute_bound(row.size, overlap as f64);
                if bound > search.pruning_radius() {
                    return Ok(());
                }
                search.measure_bounded(row.id, bound)?;
                word &= word - 1;
            }
        }
        Ok(())
    }
}

/// A bit-sliced counter for each row of a block.
struct SlicedCounts<const PLANE_COUNT: usize, S: Simd>([u64x8<S>; PLANE_COUNT]);

impl<const PLANE_COUNT: usize, S: Simd> SlicedCounts<PLANE_COUNT, S> {
    #[inline(always)]
    fn new(simd: S, initial_counts: Option<&[Block; PLANE_COUNT]>) -> Self {
        let mut planes = [u64x8::splat(simd, 0); PLANE_COUNT];
        if let Some(initial_counts) = initial_counts {
            for (plane, block) in planes.iter_mut().zip(initial_counts) {
                *plane = u64x8::load_array_ref(simd, &block.0);
            }
        }
        Self(planes)
    }

    /// Two bitmaps and the lowest plane make a full adder, so they leave only one carry.
    #[inline(always)]
    fn add_pair(&mut self, simd: S, a: &Block, b: &Block) {
        let a = u64x8::load_array_ref(simd, &a.0);
        let b = u64x8::load_array_ref(simd, &b.0);
        let mut carry = a & b | (a ^ b) & self.0[0];
        self.0[0] ^= a ^ b;
        for plane in &mut self.0[1..] {
            let next_carry = *plane & carry;
            *plane ^= carry;
            carry = next_carry;
        }
    }

    /// The lanes whose count is at least `min_count`.
    #[inline(always)]
    fn select_at_least(&self, simd: S, min_count: usize) -> u64x8<S> {
        if min_count >> PLANE_COUNT != 0 {
            return u64x8::splat(simd, 0);
        }
        let mut lanes = u64x8::splat(simd, u64::MAX);
        for (bit, &plane) in self.0.iter().enumerate() {
            lanes = if min_count >> bit & 1 == 1 { lanes & plane } else { lanes | plane };
        }
        lanes
    }

    /// The maximum count among `lanes`, and those that have it.
    #[inline(always)]
    fn find_max(&self, mut lanes: u64x8<S>) -> (usize, u64x8<S>) {
        let mut max_count = 0;
        for (bit, &plane) in self.0.iter().enumerate().rev() {
            if (lanes & plane).simd_eq(0).any_false() {
                max_count |= 1 << bit;
                lanes &= plane;
            }
        }
        (max_count, lanes)
    }
}
