//! The search of the table for one query.

mod batch;
mod bounds;
mod evaluation;

use std::hint::select_unpredictable;
use std::ops::Range;

use bytemuck::cast_slice;
use prefetch_index::prefetch_index;

pub use self::bounds::GroupBounds;
use super::format::QueryRow;
use super::tiles::{PendingTile, TILE_SIZE};
use super::{BLOCK, Boxes, Table};
use crate::algorithm::{
    CandidateQueue, EarlyExit, Flow, Id, Query, ScratchVec, Search, TopK, cost,
};
use crate::metric::Norm;
use crate::simd::{prefetch, vectorized};

/// The maximum number of blocks whose items are evaluated to find a far query's neighbors.
const MAX_PROBED_BLOCKS: usize = 8;
/// The number of tiles that are read together, a stage at a time. They fit the L1 cache.
const MAX_PENDING_TILES: usize = 16;

/// Computes the bounds of boxes and rows for one query, and evaluates the rows that are not pruned.
///
/// An index [visits](Self::visit_block) every block that it [cannot prune](Self::can_prune), in the
/// order of its choice, and then [finishes](Self::finish). Bounds are in the table's own units.
pub struct TableScanner<'s, 'a, 'r> {
    table: &'s Table,
    search: &'s mut Search<'a, 'r>,
    query_row: QueryRow,
    first_code: u16,
    /// The maximum by which rounding raises the distance between the query's codes and a row's.
    absolute_error: f64,
    /// The maximum bound of a hit.
    limit: u32,
    /// The minimum bound that prunes an item that would lose a tie.
    tie_limit: u32,
    /// The [keys](pack_key) of the rows that their heads did not prune. A longer queue hides the
    /// latency of their memory, but delays the radius.
    pending: CandidateQueue<u64>,
    /// If the search minimizes its distance count, the rows that await evaluation in strict order.
    deferred: Option<CandidateQueue<u64>>,
    visited_block_count: usize,
    /// The tiles that their heads did not prune, if the table has tiles.
    pending_tiles: ScratchVec<PendingTile>,
    /// It rises when a head prunes a tile, and falls when one does not. Below 0, heads are seldom read.
    head_score: i32,
}

/// The mask of the lanes of `group` whose indexes are below `count`.
#[inline(always)]
fn get_lane_mask(count: usize, group: usize) -> u32 {
    u32::MAX >> (BLOCK - (count - group * BLOCK).min(BLOCK))
}

/// One integer that orders by `bound` and then by `row`.
#[inline(always)]
fn pack_key(bound: u32, row: usize) -> u64 {
    u64::from(bound) << 32 | row as u64
}

#[inline(always)]
fn unpack_key(key: u64) -> (u32, usize) {
    ((key >> 32) as u32, key as u32 as usize)
}

impl Table {
    /// Projects the query, and evaluates the [unindexed items](Self::unindexed_ids). A query far outside
    /// the data is answered here, with an [`EarlyExit`].
    pub fn create_scanner<'s, 'a, 'r>(
        &'s self,
        search: &'s mut Search<'a, 'r>,
    ) -> Flow<TableScanner<'s, 'a, 'r>> {
        let values = self.projection.read_query(search)?;
        if !self.outliers.is_empty() {
            search.evaluate_candidates(&self.outliers, |_| 0.0)?;
        }
        if self.is_out_of_range(&values, search) {
            return Err(EarlyExit);
        }
        let mut codes = ScratchVec::from_elem(0, self.format.row_length());
        let mut query_error = 0.0;
        self.projection.encode(&values, &mut codes, std::slice::from_mut(&mut query_error));
        let far_query = self.projection.compute_far_codes(&values, &codes);
        // Only clipped axes can project a far query beside its neighbors.
        if let Some(far_query) = &far_query
            && self.projection.clip_radius().is_infinite()
        {
            return self.search_far(far_query, search).and(Err(EarlyExit));
        }
        let mut scanner = TableScanner {
            table: self,
            query_row: self.format.pack_query(&codes),
            first_code: codes[0],
            absolute_error: query_error + self.error,
            limit: 0,
            tie_limit: 0,
            pending: CandidateQueue::new(),
            deferred: search.query().minimizes_distance_count.then(CandidateQueue::new),
            visited_block_count: 0,
            pending_tiles: if self.format.has_tiles() {
                ScratchVec::new()
            } else {
                ScratchVec::unallocated()
            },
            head_score: 0,
            search,
        };
        if scanner.query().k == usize::MAX {
            scanner.pending.set_full_len(BLOCK);
        }
        if let Some(deferred) = &mut scanner.deferred {
            deferred.set_full_len(0);
        }
        scanner.update_limits();
        if let Some(far_query) = &far_query
            && !scanner.has_outlying_neighbors()?
        {
            return self.search_far(far_query, scanner.search).and(Err(EarlyExit));
        }
        Ok(scanner)
    }

    /// The lower bound on the distance that a `bound` in the table's units proves.
    fn convert_to_distance(&self, bound: u32, absolute_error: f64) -> f64 {
        let bound = f64::from(bound);
        let code_distance = if self.format.norm == Norm::L2 { bound.sqrt() } else { bound };
        (code_distance - absolute_error).max(0.0) / self.projection.scale()
    }

    #[inline(always)]
    fn get_head(&self, block: usize) -> &[u8] {
        let size = self.format.block_bytes();
        &cast_slice(&self.head)[block * size..][..size]
    }
}

impl<'a, 'r> TableScanner<'_, 'a, 'r> {
    /// The search, for an index that evaluates rows itself. It must then
    /// [update the limits](Self::update_limits).
    #[inline]
    pub fn search(&mut self) -> &mut Search<'a, 'r> {
        self.search
    }

    /// See [`Search::query`].
    #[inline(always)]
    pub fn query(&self) -> Query<'_, 'a> {
        self.search.query()
    }

    /// The query's code in the first column.
    #[inline]
    pub fn first_code(&self) -> u16 {
        self.first_code
    }

    /// The maximum bound of a hit. It shrinks as hits are found.
    #[inline]
    pub fn limit(&self) -> u32 {
        self.limit
    }

    /// Whether the box at `index`, which has this `bound`, holds no hit.
    #[inline]
    pub fn can_prune(&self, bound: u32, boxes: &Boxes, index: usize) -> bool {
        bound >= self.tie_limit && self.can_prune_ids(bound, boxes.min_ids[index])
    }

    /// Computes the bounds of a group of boxes, each around a block or a group of the level below.
    #[inline]
    pub fn compute_block_bounds(&mut self, boxes: &Boxes, group: usize) -> GroupBounds {
        let mask = get_lane_mask(boxes.len(), group);
        self.search.stats().bounds += u64::from(mask.count_ones());
        let mut result = GroupBounds { bounds: [0; BLOCK], mask, first_index: group * BLOCK };
        result.mask &= self.write_box_bounds(boxes, group, &mut result.bounds);
        result
    }

    /// Hints that a block is about to be visited.
    #[inline]
    pub fn prefetch_block(&self, block: usize) {
        if self.head_score >= 0 {
            prefetch(self.table.get_head(block));
        }
    }

    /// Computes the bounds of a block's rows, and evaluates those that are not pruned, now or later.
    pub fn visit_block(&mut self, block: usize) -> Flow {
        self.collect_candidates(block);
        self.visited_block_count += 1;
        // The first visits find the first radius.
        if self.pending_tiles.len() >= MAX_PENDING_TILES.min(self.visited_block_count) {
            self.apply_tiles();
        }
        if !self.pending.is_full() {
            return Ok(());
        }
        if self.exceeds_planned_radius() {
            self.search.fall_back_to_scan()?;
        }
        let cost_per_row = cost::FILTER * if self.search.is_filtered() { 4.0 } else { 0.5 };
        self.search.charge(cost_per_row * self.pending.len() as f64)?;
        self.flush_pending()
    }

    /// Evaluates the remaining candidates.
    pub fn finish(mut self) -> Flow {
        self.flush_pending()?;
        match self.deferred.take() {
            Some(mut deferred) => self.evaluate_in_order(&mut deferred, usize::MAX),
            None => Ok(()),
        }
    }

    /// Calls `visit` with the scanner, the bound and the item of each row of `blocks` that is within
    /// `limit`. It evaluates none of them.
    pub fn for_each_row(
        &mut self,
        blocks: Range<usize>,
        limit: u32,
        mut visit: impl FnMut(&Self, u32, Id),
    ) {
        let search_limit = std::mem::replace(&mut self.limit, limit);
        for block in blocks {
            self.collect_candidates(block);
        }
        self.apply_tails();
        self.limit = search_limit;
        for &key in self.pending.iter() {
            let (bound, row) = unpack_key(key);
            visit(self, bound, self.table.ids[row]);
        }
        self.pending.clear();
    }

    /// Recomputes the limits from the radius of the search.
    pub fn update_limits(&mut self) {
        let pruning_radius = self.search.pruning_radius();
        self.limit = self.convert_to_limit(pruning_radius);
        self.tie_limit = match self.search.tie_pruning_radius() {
            ..0.0 => 0,
            tie_radius if tie_radius == pruning_radius => self.limit + 1,
            tie_radius => self.convert_to_limit(tie_radius) + 1,
        };
    }

    /// The lower bound on the distance that a `bound` in the table's units proves.
    pub fn convert_to_distance(&self, bound: u32) -> f64 {
        self.table.convert_to_distance(bound, self.absolute_error)
    }

    #[inline]
    fn convert_to_limit(&self, distance: f64) -> u32 {
        self.table.projection.compute_limit(distance, self.absolute_error, self.search.profile())
    }

    #[inline(always)]
    fn can_prune_ids(&self, bound: u32, min_id: Id) -> bool {
        (bound > self.limit) | (bound >= self.tie_limit) & self.search.loses_ties(min_id)
    }

    /// Whether the radius has stayed above that at which the table is faster than a scan.
    #[inline]
    fn exceeds_planned_radius(&self) -> bool {
        // After this many blocks, a near hit would have shrunk the radius.
        let is_radius_stable = self.visited_block_count > 4 + self.table.blocks.len() / 32;
        // Under an expensive metric, a range query gains from any pruning.
        let is_worth_pruning =
            self.query().k == usize::MAX && self.search.profile().cost > cost::TREE_NODE;
        is_radius_stable
            && !is_worth_pruning
            && self.search.pruning_radius() > self.table.plan.max_radius
            && !self.query().minimizes_distance_count
    }

    /// Whether a query outside the clip radius has hits near it, as when it shares a sentinel value with
    /// some items. Its clipped row then prunes well. This may evaluate the items of the nearest blocks.
    fn has_outlying_neighbors(&mut self) -> Flow<bool> {
        let table = self.table;
        let max_radius = table.projection.clip_radius();
        if self.query().minimizes_distance_count {
            return Ok(false);
        }
        if self.search.pruning_radius() > max_radius && table.is_outer.contains(&true) {
            let block_count = self.query().k.div_ceil(BLOCK).min(MAX_PROBED_BLOCKS) + 2;
            let mut nearest_blocks = TopK::new(block_count);
            for group in 0..table.blocks.group_count() {
                for (bound, block) in self.compute_block_bounds(&table.blocks, group).iter() {
                    if table.is_outer[block] {
                        nearest_blocks.push((bound, block));
                    }
                }
            }
            for &(_, block) in nearest_blocks.sort() {
                self.search.evaluate_candidates(table.get_block_ids(block), |_| 0.0)?;
            }
            self.search.allow_reevaluation();
            self.update_limits();
        }
        Ok(self.search.pruning_radius() <= max_radius)
    }

    /// Returns the mask of the boxes that are within the limit.
    fn write_box_bounds(&self, boxes: &Boxes, group: usize, bounds: &mut [u32; BLOCK]) -> u32 {
        let format = self.table.format;
        let range = group * format.block_bytes()..(group + 1) * format.block_bytes();
        let sides = (&cast_slice(&boxes.low)[range.clone()], &cast_slice(&boxes.high)[range]);
        vectorized!(simd => format.bound_block::<true, _>(simd, sides, &self.query_row, self.limit, bounds))
    }

    /// Writes the bounds of the heads of a block's rows. Returns the mask of those within the limit.
    #[inline(always)]
    fn bound_heads(&self, block: usize, bounds: &mut [u32; BLOCK]) -> u32 {
        let table = self.table;
        let head = table.get_head(block);
        get_lane_mask(table.ids.len(), block)
            & vectorized!(simd => table.format.bound_block::<false, _>(simd, (head, head), &self.query_row, self.limit, bounds))
    }

    /// Starts the tiles of a block, except those that their heads prune.
    fn start_tiles(&mut self, block: usize) {
        const TILES_PER_BLOCK: usize = BLOCK / TILE_SIZE;
        const MAX_HEAD_SCORE: i32 = 32;
        /// While heads do not prune, one block in this many has its head read anyway.
        const HEAD_RETRY_INTERVAL: usize = 48;
        let mut mask = u32::MAX;
        if self.head_score >= 0 || self.visited_block_count.is_multiple_of(HEAD_RETRY_INTERVAL) {
            mask = self.bound_heads(block, &mut [0; BLOCK]);
            let pruned_tile_count = i32::from(mask as u16 == 0) + i32::from(mask >> TILE_SIZE == 0);
            self.head_score = (self.head_score + pruned_tile_count - 1).clamp(-1, MAX_HEAD_SCORE);
        }
        for index in 0..TILES_PER_BLOCK {
            self.pending_tiles.extend(
                self.table
                    .tiles
                    .start_tile(TILES_PER_BLOCK * block + index, mask >> (index * TILE_SIZE)),
            );
        }
    }

    /// Moves to `pending` the rows of the pending tiles that are within the limit.
    fn apply_tiles(&mut self) {
        let push_row = |bound, row| self.pending.push(pack_key(bound, row));
        let stage_count = self.table.tiles.finish_tiles(
            &mut self.pending_tiles,
            &self.query_row.lines,
            self.limit,
            push_row,
        );
        self.search.stats().pages += stage_count as u64;
    }

    /// Adds the rows of a block that their heads do not prune to `pending`, or their tiles to `pending_tiles`.
    #[inline(always)]
    fn collect_candidates(&mut self, block: usize) {
        let table = self.table;
        self.search.stats().bounds += BLOCK.min(table.ids.len() - block * BLOCK) as u64;
        if table.format.has_tiles() {
            return self.start_tiles(block);
        }
        let mut bounds = [0; BLOCK];
        let mut mask = self.bound_heads(block, &mut bounds);
        if mask == 0 {
            return;
        }
        prefetch(table.get_block_ids(block));
        let first_lines = table.tail.first().map_or(&[][..], |lines| lines);
        self.pending.extend((0..mask.count_ones()).map(|_| {
            let lane = mask.trailing_zeros() as usize % BLOCK;
            mask &= mask - 1;
            let row = block * BLOCK + lane;
            prefetch_index(first_lines, row);
            pack_key(bounds[lane], row)
        }));
    }

    /// Raises the bounds of the pending rows by their tails, and removes those that exceed the limit.
    fn apply_tails(&mut self) {
        if !self.pending_tiles.is_empty() {
            self.apply_tiles();
        }
        let Table { format, tail, .. } = self.table;
        let limit = self.limit;
        for (index, (lines, query_line)) in tail.iter().zip(&self.query_row.lines).enumerate() {
            let next_lines = &tail.get(index + 1).unwrap_or(lines)[..];
            let lines = &lines[..];
            let pending = &mut self.pending[..];
            let kept_count = vectorized!(simd => {
                let mut kept_count = 0;
                for position in 0..pending.len() {
                    let (bound, row) = unpack_key(pending[position]);
                    let bound = format.bound_line(simd, &lines[row], query_line, bound);
                    pending[kept_count] = pack_key(bound, row);
                    kept_count += usize::from(bound <= limit);
                    prefetch_index(next_lines, select_unpredictable(bound <= limit, row, 0));
                }
                kept_count
            });
            self.pending.truncate(kept_count);
        }
    }
}
