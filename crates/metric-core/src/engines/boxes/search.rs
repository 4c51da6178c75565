//! The search: depth first, and the nearest child first.

use fearless_simd::{f32x16, prelude::*};

use super::candidates::{Candidates, PendingBlocks, should_evaluate_eagerly};
use super::layout::{Links, Node, split_record};
use super::norms::{KeyedNorm, L1, L2, LInfinity};
use super::queue::{LaneQueue, TaggedKey};
use super::transform::{MIN_BYTE_DIMENSION, compute_rounding_error};
use super::{BoxTree, WIDTH};
use crate::algorithm::{Flow, ScratchVec, Search, cost};
use crate::metric::Norm;
use crate::simd::vectorized;

impl BoxTree {
    /// Evaluates every item that may be a hit. Each node and each leaf read counts as a page.
    pub(super) fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let norm = search.profile().coordinates.map_or(Norm::L2, |coordinates| coordinates.norm);
        let is_eager = should_evaluate_eagerly(search) && !self.transform.is_clamped;
        macro_rules! walk {
            ($norm:ty, $is_eager:expr, $point:expr, $query:expr) => {
                vectorized!(simd => self.walk::<$norm, _>(simd, $is_eager, $point, $query, search))
            };
        }
        match (norm, self.transform.dimension()) {
            // In the plane and in space, loops over the axes would cost as much as their bodies.
            (Norm::L2, 2) => walk!(L2, is_eager, &mut [0.0; 2], &mut [0.0; 2]),
            (Norm::L2, 3) => walk!(L2, is_eager, &mut [0.0; 3], &mut [0.0; 3]),
            (_, dimension) => {
                let point = &mut ScratchVec::from_elem(0.0, dimension);
                let query = &mut ScratchVec::from_elem(0.0, dimension);
                match norm {
                    Norm::L1 => walk!(L1, is_eager, point, query),
                    Norm::L2 => walk!(L2, is_eager, point, query),
                    Norm::LInfinity => walk!(LInfinity, is_eager, point, query),
                }
            }
        }
    }

    /// `point` and `query` are buffers for the query, in the metric's coordinates and in the tree's.
    #[inline(always)]
    fn walk<N: KeyedNorm, S: Simd>(
        &self,
        simd: S,
        is_eager: bool,
        point: &mut [f64],
        query: &mut [f32],
        search: &mut Search<'_, '_>,
    ) -> Flow {
        search.query().coordinates(point);
        // For each node on the way down, the bounds of its unvisited children, and its index.
        let unused_step = (LaneQueue::new(f32x16::splat(simd, 0.0)), 0);
        let mut shallow_path = [unused_step; 6];
        let mut deep_path = None;
        let path: &mut [_] = match shallow_path.get_mut(..self.depth) {
            Some(path) => path,
            None => deep_path.insert(ScratchVec::from_elem(unused_step, self.depth)),
        };
        let Some(error_bounds) = self.transform.apply(point, query) else {
            return search.scan(&[]);
        };
        let mut nearest = self.expand_node::<N, S>(simd, 0, query, f32::INFINITY, &mut path[0]);
        let mut pending =
            if is_eager { PendingBlocks::unallocated() } else { PendingBlocks::new() };
        let mut candidates = Candidates::<N, S>::new(
            simd,
            (is_eager, self.transform.is_clamped),
            &mut pending,
            error_bounds,
            search,
        );
        let is_bytes = query.len() >= MIN_BYTE_DIMENSION && self.transform.is_bytes;
        let block_lines = if is_bytes { query.len().div_ceil(4) } else { query.len() };
        let (nodes, blocks) = (&self.nodes[..], &self.blocks[..]);
        let mut level = 0;
        let mut node_count = 1;
        let mut credited_count = search.stats().calls;
        let mut leaf_count = 0;
        let mut compared_count = 0;

        let flow = 'walk: loop {
            let limit = candidates.limit();
            if nearest.floor() > limit {
                while !path[level].0.any_within(simd, limit) {
                    if level == 0 {
                        break 'walk candidates.evaluate_pending(search);
                    }
                    level -= 1;
                }
                nearest = path[level].0.pop(simd);
            }
            let child = std::mem::replace(&mut nearest, TaggedKey::NONE);
            let links = Node::read(nodes, path[level].1, query.len()).links;
            let get_link = |line| links.get(line, child.lane());
            if candidates.needs_tie_break(child.floor())
                && search.loses_ties(get_link(Links::MIN_IDS))
            {
                continue;
            }
            let target = get_link(Links::TARGETS) as usize;
            let point_count = get_link(Links::POINT_COUNTS) as usize;
            if point_count == 0 {
                level += 1;
                node_count += 1;
                nearest = self.expand_node::<N, S>(simd, target, query, limit, &mut path[level]);
                continue;
            }
            leaf_count += 1;
            compared_count += point_count;
            if leaf_count % 16 == 0 {
                let point_cost = cost::PROJECTION * query.len() as f64
                    + if search.is_filtered() { 2.0 * cost::FILTER } else { 0.0 };
                let leaf_cost = 0.5 * cost::TREE_NODE + point_cost * point_count as f64;
                let credit = compute_hit_credit(search, &mut credited_count);
                if let Err(stop) = search.charge(16.0 * leaf_cost - credit) {
                    break 'walk Err(stop);
                }
            }
            for block in 0..point_count.div_ceil(WIDTH) {
                let (lines, ids) = split_record(blocks, target + block, block_lines);
                let keys = if is_bytes {
                    N::compute_byte_keys(
                        simd,
                        query,
                        (lines, point_count - block * WIDTH),
                        candidates.limit(),
                    )
                } else {
                    N::compute_point_keys(simd, query, lines, candidates.limit())
                };
                if let Err(stop) = candidates.collect_block(keys, ids, search) {
                    break 'walk Err(stop);
                }
            }
        };
        let stats = search.stats();
        stats.pages += node_count + leaf_count;
        stats.bounds += node_count * WIDTH as u64;
        stats.projections += compared_count as u64;
        flow
    }

    /// Bounds the children of a node, and removes the nearest.
    #[inline(always)]
    fn expand_node<N: KeyedNorm, S: Simd>(
        &self,
        simd: S,
        node: usize,
        query: &[f32],
        limit: f32,
        step: &mut (LaneQueue, usize),
    ) -> TaggedKey {
        let Node { sides, links } = Node::read(&self.nodes, node, query.len());
        links.prefetch();
        let mut bounds = N::compute_box_keys(simd, query, sides, limit);
        if !self.spheres.is_empty() {
            let spheres = split_record(&self.spheres, node, query.len());
            bounds = bounds.max(N::compute_sphere_keys(
                simd,
                query,
                spheres,
                compute_rounding_error(query.len()) as f32,
            ));
        }
        let mut children = LaneQueue::new(bounds);
        let nearest = children.pop(simd);
        *step = (children, node);
        nearest
    }
}

/// The [cost] that the hits of a range query have saved since its distance count was `credited_count`.
/// Under tight coordinates nearly every distance is a hit, which a scan would have to collect again.
fn compute_hit_credit(search: &mut Search<'_, '_>, credited_count: &mut u64) -> f64 {
    const HIT_COST: f64 = 30.0;
    let is_tight = search.profile().coordinates.is_some_and(|coordinates| coordinates.tight);
    if !is_tight || search.query().k != usize::MAX {
        return 0.0;
    }
    let distance_count = search.stats().calls;
    let hit_count = distance_count - std::mem::replace(credited_count, distance_count);
    HIT_COST * hit_count as f64
}
