//! The self-join and the k-NN graph, one block of a leaf at a time.
//!
//! The 16 points of a block are the queries, each in its own lane, and share one traversal.

use fearless_simd::{f32x16, prelude::*};

use super::layout::{Links, Node, split_record};
use super::norms::{KeyedNorm, L1, L2, LInfinity};
use super::queue::LaneQueue;
use super::transform::ErrorBounds;
use super::{BoxTree, WIDTH};
use crate::algorithm::{GraphRow, Id, KnnGraph, Result, ScratchVec, SelfJoin, iterate_lanes};
use crate::buffer::CacheLine;
use crate::metric::{Coordinates, Norm};
use crate::simd::vectorized;

/// With more axes, boxes may prune so little that only a query's fallback to the scan is safe.
const MAX_DIMENSION: usize = 12;
/// The maximum `k` of a graph. Ranking a point takes time in proportion to it.
const MAX_K: usize = 64;
/// The number of blocks in a task.
const TASK_SIZE: usize = 64;

/// The search of one block for the points near its own.
struct BlockSearch {
    /// The number of nearest points that each query needs, or 0 if they have a radius.
    rank_count: usize,
    /// That radius, as a span of the metric's coordinates.
    span: f64,
    /// For each rank from the least, the key of each query at that rank.
    ranked_keys: ScratchVec<[f32; WIDTH]>,
    /// Each point that was within the limit of a query when it was found, and its key for each query.
    keys: ScratchVec<[f32; WIDTH]>,
    /// The id of each such point, and the mask of the queries whose final limits it is within.
    points: ScratchVec<(Id, u32)>,
    /// The keys of the unvisited children of each node on the path, and the index of that node.
    path: ScratchVec<(LaneQueue, usize)>,
}

impl BlockSearch {
    fn new(rank_count: usize, span: f64) -> Self {
        Self {
            rank_count,
            span,
            ranked_keys: ScratchVec::new(),
            keys: ScratchVec::new(),
            points: ScratchVec::new(),
            path: ScratchVec::new(),
        }
    }

    /// Collects the points of `block` that are within `limits` of one of the `queries`. `mask` selects
    /// the points to try. Returns the new limits.
    #[inline(always)]
    fn visit_block<N: KeyedNorm, S: Simd>(
        &mut self,
        queries: &[CacheLine],
        (axes, ids): (&[CacheLine], &CacheLine),
        mask: u64,
        limits: f32x16<S>,
        error_bounds: ErrorBounds,
    ) -> f32x16<S> {
        let simd = limits.simd;
        for lane in iterate_lanes(mask) {
            let mut keys = f32x16::splat(simd, 0.0);
            for (query_axis, axis) in queries.iter().zip(axes) {
                keys = N::add(keys, query_axis.load(simd) - axis.get_float(lane));
            }
            if keys.simd_gt(limits).all_true() {
                continue;
            }
            self.keys.push(keys.to_array());
            self.points.push((ids.0[lane % WIDTH], 0));
            // This is an insertion sort in each lane, with no branch.
            for ranked in self.ranked_keys.iter_mut() {
                let previous = f32x16::load_array_ref(simd, ranked);
                *ranked = previous.min(keys).to_array();
                keys = previous.max(keys);
            }
        }
        let Some(last_keys) = self.ranked_keys.last() else { return limits };
        let (factor, term) = error_bounds.compute_rank_margin();
        let lengths = f32x16::load_array(simd, last_keys.map(N::length));
        limits.min(N::key(lengths * factor + term))
    }
}

impl BoxTree {
    pub(super) fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let Some(coordinates) = join.items().profile().coordinates else { return Ok(false) };
        if coordinates.dimension > MAX_DIMENSION {
            return Ok(false);
        }
        let span = coordinates.span(join.pruning_radius());
        let block_count = self.blocks.len() / (coordinates.dimension + 1);
        join.propose_pairs(block_count, TASK_SIZE, &|blocks, pairs| {
            let mut search = BlockSearch::new(0, span);
            for block in blocks {
                let (_, query_ids) = split_record(&self.blocks, block, coordinates.dimension);
                let own_count = self.search_block(coordinates, block, &mut search).unwrap_or(0);
                for (position, &(id, mask)) in search.points.iter().enumerate() {
                    // The block's own points come first, in order, and each pairs with the earlier ones.
                    let mask =
                        if position < own_count { mask & ((1 << position) - 1) } else { mask };
                    iterate_lanes(mask.into())
                        .for_each(|lane| pairs.push(query_ids.0[lane % WIDTH], id));
                }
                if pairs.is_full() {
                    break;
                }
            }
            Ok(())
        })
    }

    pub(super) fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        let items = graph.items();
        let k = graph.k();
        // Keys must rank the points nearly as the metric does.
        let Some(coordinates) = items.profile().coordinates.filter(|coordinates| coordinates.tight)
        else {
            return Ok(false);
        };
        if coordinates.dimension > MAX_DIMENSION || k > MAX_K || self.transform.is_clamped {
            return Ok(false);
        }
        let mut ids = Vec::with_capacity(items.len());
        let mut block_sizes = Vec::new();
        for lines in self.blocks.chunks(coordinates.dimension + 1) {
            let size = count_points(lines);
            ids.extend_from_slice(&lines[coordinates.dimension].0[..size]);
            block_sizes.push(size);
        }
        let mut rows = graph.create_rows(ids);
        let mut remaining_rows = &mut rows[..];
        let mut blocks: Vec<_> =
            block_sizes.iter().filter_map(|&size| remaining_rows.split_off_mut(..size)).collect();
        items.for_each_chunk("searching leaves", &mut blocks, TASK_SIZE, |start, blocks| {
            let mut search = BlockSearch::new(k + 1, f64::INFINITY);
            for (block, rows) in (start..).zip(blocks) {
                if self.search_block(coordinates, block, &mut search).is_some() {
                    evaluate_rows(rows, &search.points)?;
                } else {
                    rows.iter_mut()
                        .try_for_each(|row| row.search(&|search| self.search(search)))?;
                }
            }
            Ok(())
        })?;
        Ok(true)
    }

    /// Fills `search.points` for the points of a block, and returns their number. Under a radius it
    /// skips the earlier blocks. Otherwise it is `None` if so many points tie that ids must prune them.
    fn search_block(
        &self,
        coordinates: Coordinates,
        block: usize,
        search: &mut BlockSearch,
    ) -> Option<usize> {
        match coordinates.norm {
            Norm::L1 => vectorized!(simd => self.traverse::<L1, _>(simd, block, search)),
            Norm::L2 => vectorized!(simd => self.traverse::<L2, _>(simd, block, search)),
            Norm::LInfinity => {
                vectorized!(simd => self.traverse::<LInfinity, _>(simd, block, search))
            }
        }
    }

    #[inline(always)]
    fn traverse<N: KeyedNorm, S: Simd>(
        &self,
        simd: S,
        own_block: usize,
        search: &mut BlockSearch,
    ) -> Option<usize> {
        let dimension = self.transform.dimension();
        let (nodes, blocks) = (&self.nodes[..], &self.blocks[..]);
        let own_record @ (queries, _) = split_record(blocks, own_block, dimension);
        let is_used = queries[0].load(simd).simd_lt(f32::INFINITY);
        let mut own_box = [(0.0, 0.0); MAX_DIMENSION];
        let own_box = &mut own_box[..dimension];
        let mut magnitude = 0.0;
        for ((low, high), axis) in own_box.iter_mut().zip(queries) {
            *low = axis.load(simd).reduce_min();
            *high = is_used.select(axis.load(simd), f32x16::splat(simd, f32::MIN)).reduce_max();
            magnitude += f64::from(low.abs().max(high.abs()));
        }
        let error_bounds = self.transform.compute_error_bounds(magnitude);
        // A finite limit excludes the unused lanes of other blocks, and a negative one those of this.
        let limit = (N::key(error_bounds.convert_to_length(search.span)) as f32).min(f32::MAX);
        let mut limits = is_used.select(f32x16::splat(simd, limit), f32x16::splat(simd, -1.0));
        let first_block = if search.rank_count == 0 { own_block } else { 0 };
        let max_point_count =
            if search.rank_count == 0 { usize::MAX } else { 64 * (search.rank_count + WIDTH) };

        search.keys.clear();
        search.points.clear();
        search.ranked_keys.clear();
        search.ranked_keys.resize(search.rank_count, [f32::INFINITY; WIDTH]);
        limits = search.visit_block::<N, S>(
            queries,
            own_record,
            is_used.to_bitmask(),
            limits,
            error_bounds,
        );
        let mut max_limit = limits.reduce_max();

        search.path.clear();
        let mut next_node = Some(0);
        loop {
            if let Some(node) = next_node.take() {
                let sides = Node::read(nodes, node, dimension).sides;
                let mut keys = f32x16::splat(simd, 0.0);
                for ([lows, highs], &(low, high)) in sides.iter().zip(&*own_box) {
                    keys = N::add(keys, compute_gaps(lows.load(simd), highs.load(simd), low, high));
                }
                search.path.push((LaneQueue::new(keys), node));
            }
            let Some((children, node)) = search.path.last_mut() else { break };
            if !children.any_within(simd, max_limit) {
                search.path.pop();
                continue;
            }
            let lane = children.pop(simd).lane();
            let Node { sides, links } = Node::read(nodes, *node, dimension);
            let target = links.get(Links::TARGETS, lane) as usize;
            let block_count = (links.get(Links::POINT_COUNTS, lane) as usize).div_ceil(WIDTH);
            let leaf_blocks = target.max(first_block)..target + block_count;
            if block_count > 0 && leaf_blocks.is_empty() {
                continue;
            }
            // The block's box may be near a child's though none of its points is.
            let mut keys = f32x16::splat(simd, 0.0);
            for ([lows, highs], axis) in sides.iter().zip(queries) {
                let values = axis.load(simd);
                keys = N::add(
                    keys,
                    compute_gaps(values, values, lows.get_float(lane), highs.get_float(lane)),
                );
            }
            if keys.simd_gt(limits).all_true() {
                continue;
            }
            if block_count == 0 {
                next_node = Some(target);
            }
            for block in leaf_blocks.filter(|&block| block_count > 0 && block != own_block) {
                let record @ (axes, _) = split_record(blocks, block, dimension);
                let mut keys = f32x16::splat(simd, 0.0);
                for (axis, &(low, high)) in axes.iter().zip(&*own_box) {
                    keys = N::add(keys, compute_gaps(axis.load(simd), axis.load(simd), low, high));
                }
                let mask = keys.simd_le(max_limit).to_bitmask();
                limits = search.visit_block::<N, S>(queries, record, mask, limits, error_bounds);
                max_limit = limits.reduce_max();
            }
            if search.points.len() > max_point_count {
                return None;
            }
        }
        for ((_, mask), keys) in search.points.iter_mut().zip(search.keys.iter()) {
            *mask = f32x16::load_array_ref(simd, keys).simd_le(limits).to_bitmask() as u32;
        }
        Some(is_used.to_bitmask().count_ones() as usize)
    }
}

/// The distance from each interval of `lows` and `highs` to that of `low` and `high`.
#[inline(always)]
fn compute_gaps<S: Simd>(lows: f32x16<S>, highs: f32x16<S>, low: f32, high: f32) -> f32x16<S> {
    (lows - high).max(f32x16::splat(lows.simd, low) - highs).max(0.0)
}

/// The number of lanes of a block that hold a point.
fn count_points(block: &[CacheLine]) -> usize {
    (0..WIDTH).take_while(|&lane| block[0].get_float(lane).is_finite()).count()
}

/// Gives each row of a block the other `points` that are in its lane.
fn evaluate_rows(rows: &mut [GraphRow<'_>], points: &[(Id, u32)]) -> Result<()> {
    let mut candidates = ScratchVec::from_elem(0, WIDTH * points.len());
    let mut counts = [0; WIDTH];
    for (position, &(id, mask)) in points.iter().enumerate() {
        // The block's own points come first, in order.
        let own_mask = if position < rows.len() { 1 << position } else { 0 };
        for lane in iterate_lanes((mask & !own_mask).into()) {
            candidates[lane * points.len() + counts[lane % WIDTH]] = id;
            counts[lane % WIDTH] += 1;
        }
    }
    for ((row, candidates), count) in
        rows.iter_mut().zip(candidates.chunks(points.len())).zip(counts)
    {
        row.evaluate_candidates(&candidates[..count])?;
    }
    Ok(())
}
