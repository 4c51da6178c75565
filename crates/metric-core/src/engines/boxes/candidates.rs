//! The points that may be hits, kept from the metric while nearer ones may be found.

use std::marker::PhantomData;

use fearless_simd::{f32x16, prelude::*, u32x16};
use prefetch_index::prefetch_index;

use super::WIDTH;
use super::norms::KeyedNorm;
use super::queue::LaneQueue;
use super::transform::ErrorBounds;
use crate::algorithm::{Bound, Flow, Id, ScratchVec, Search, iterate_lanes};
use crate::buffer::CacheLine;

/// The greatest `k` for which keys are ranked. An insertion takes time in proportion to it.
const MAX_RANKED_K: usize = 512;
/// How many blocks may be pending, or `2 k` if that is more.
const MAX_PENDING_BLOCKS: usize = 32;

/// The keys and the ids of each block that has held a candidate.
pub(super) type PendingBlocks = ScratchVec<([f32; WIDTH], [Id; WIDTH])>;

/// Where coordinates are tight, the `k` least keys give a radius with no distance computation.
/// A search for `k` hits then computes about `k` distances, all at its end.
pub(super) struct Candidates<'w, N, S: Simd> {
    error_bounds: ErrorBounds,
    /// No point with a greater key is a hit. It is finite, which keeps out unused lanes.
    limit: f32,
    /// The same for a point that would lose a tie.
    tie_limit: f32,
    /// How many keys are ranked: `k`, or none.
    rank_count: usize,
    /// The least keys so far, ascending: the first 16, and the rest.
    least_keys: f32x16<S>,
    further_keys: ScratchVec<[f32; WIDTH]>,
    /// Borrowed, so that the other fields can stay in registers.
    pending: &'w mut PendingBlocks,
    max_pending_count: usize,
    is_filtered: bool,
    /// See [`should_evaluate_eagerly`].
    is_eager: bool,
    norm: PhantomData<N>,
}

impl<'w, N: KeyedNorm, S: Simd> Candidates<'w, N, S> {
    #[inline(always)]
    pub(super) fn new(
        simd: S,
        (is_eager, is_clamped): (bool, bool),
        pending: &'w mut PendingBlocks,
        error_bounds: ErrorBounds,
        search: &mut Search,
    ) -> Self {
        let can_rank = is_eager || can_rank(search) && !is_clamped;
        let rank_count = if can_rank && !is_eager { search.query().k } else { 0 };
        // Otherwise only the metric can shrink the radius, so it should be asked soon.
        let can_defer = can_rank || search.query().k == usize::MAX;
        let far = f32x16::splat(simd, f32::INFINITY);
        let mut candidates = Self {
            error_bounds,
            limit: f32::MAX,
            tie_limit: f32::MAX,
            rank_count,
            least_keys: far,
            further_keys: match rank_count > WIDTH {
                true => ScratchVec::from_elem([f32::INFINITY; WIDTH], (rank_count - 1) / WIDTH),
                false => ScratchVec::unallocated(),
            },
            pending,
            max_pending_count: if can_defer { MAX_PENDING_BLOCKS.max(2 * rank_count) } else { 1 },
            is_eager,
            is_filtered: !is_eager && search.is_filtered(),
            norm: PhantomData,
        };
        candidates.follow_radius(search);
        candidates
    }

    #[inline(always)]
    pub(super) fn limit(&self) -> f32 {
        self.limit
    }

    /// Whether a point with this key can be a hit only by its id.
    #[inline(always)]
    pub(super) fn needs_tie_break(&self, key: f32) -> bool {
        key > self.tie_limit
    }

    /// Collects the keys of a block.
    #[inline(always)]
    pub(super) fn collect_block(
        &mut self,
        mut keys: f32x16<S>,
        ids: &CacheLine,
        search: &mut Search,
    ) -> Flow {
        if keys.simd_gt(self.limit).all_true() {
            return Ok(());
        }
        prefetch_index(std::slice::from_ref(ids), 0);
        if self.is_filtered {
            keys = f32x16::load_array(
                keys.simd,
                apply_filter(keys.to_array(), self.limit, ids, search),
            );
        }
        if self.is_eager {
            return self.evaluate_nearest(keys, ids, search);
        }
        self.pending.push((keys.to_array(), ids.0));
        let mut has_k_duplicates = false;
        if self.rank_count > 0 {
            if self.pending.len() == 1 && self.rank_count >= WIDTH / 2 {
                // Most of the first block are hits, and can come from memory in the meantime.
                search.prefetch(&ids.0);
            }
            let kth = self.rank_keys(keys);
            self.tighten_around(kth);
            // Once the metric has seen `k` copies of the query, others are pruned by id.
            has_k_duplicates = kth == 0.0;
        }
        if has_k_duplicates || self.pending.len() >= self.max_pending_count {
            self.evaluate_pending(search)?;
            self.follow_radius(search);
        }
        Ok(())
    }

    /// Evaluates the nearest point of a block, and any that `f32` cannot tell from it.
    #[inline(always)]
    fn evaluate_nearest(&mut self, keys: f32x16<S>, ids: &CacheLine, search: &mut Search) -> Flow {
        let (simd, mut queue) = (keys.simd, LaneQueue::new(keys));
        let nearest = queue.pop(simd);
        search.evaluate_likely_hit(ids.0[nearest.lane()])?;
        self.tighten_around(nearest.ceiling());
        while queue.any_within(simd, self.limit) {
            search.measure_bounded(ids.0[queue.pop(simd).lane()], 0.0)?;
        }
        if nearest.floor() == 0.0 {
            self.follow_radius(search);
        }
        Ok(())
    }

    #[inline(always)]
    fn tighten_around(&mut self, kth: f32) {
        let (factor, term) = self.error_bounds.compute_rank_margin();
        self.tighten(N::key(factor * N::length(kth) + term));
    }

    /// Ranks the keys that are within the limit, and returns the `k`-th least so far.
    #[inline(always)]
    fn rank_keys(&mut self, keys: f32x16<S>) -> f32 {
        let (simd, near) = (keys.simd, keys.simd_le(self.limit).to_bitmask());
        let keys = keys.to_array();
        let mut least_keys = self.least_keys;
        if self.further_keys.is_empty() {
            // This loop is separate so that it stays in registers.
            for lane in iterate_lanes(near) {
                let key = f32x16::splat(simd, keys[lane % WIDTH]);
                least_keys = insert_key(key, key, least_keys);
            }
        } else {
            for lane in iterate_lanes(near) {
                let (key, mut before) = (f32x16::splat(simd, keys[lane % WIDTH]), least_keys);
                least_keys = insert_key(key, key, least_keys);
                for lanes in self.further_keys.iter_mut() {
                    let line = f32x16::load_array_ref(simd, lanes);
                    *lanes = insert_key(key, before, line).to_array();
                    before = line;
                }
            }
        }
        self.least_keys = least_keys;
        self.further_keys.last().copied().unwrap_or(least_keys.to_array())
            [(self.rank_count - 1) % WIDTH]
    }

    /// Evaluates the pending points that are still within the limit.
    #[inline(always)]
    pub(super) fn evaluate_pending(&mut self, search: &mut Search) -> Flow {
        let (simd, limit) = (self.least_keys.simd, self.limit);
        if self.is_eager || self.pending.is_empty() {
            return Ok(());
        }
        let flow = if search.evaluates_singly() {
            evaluate_in_order::<N>(self.pending, limit, self.error_bounds, search)
        } else {
            let mut selected_ids = [0; 3 * WIDTH];
            let mut count = 0;
            for (keys, ids) in self.pending.iter() {
                if count > 2 * WIDTH {
                    search.evaluate_likely_hits(&selected_ids[..std::mem::take(&mut count)])?;
                }
                let near = f32x16::load_array_ref(simd, keys).simd_le(limit);
                let ids = u32x16::load_array_ref(simd, ids).compress(near);
                ids.store_slice(&mut selected_ids[count..count + WIDTH]);
                count += near.to_bitmask().count_ones() as usize;
            }
            search.evaluate_likely_hits(&selected_ids[..count])
        };
        self.pending.clear();
        flow
    }

    #[inline(always)]
    fn tighten(&mut self, limit: f32) {
        self.limit = if limit < self.limit { limit } else { self.limit };
    }

    /// Tightens the limits to the search's radius.
    #[inline(always)]
    fn follow_radius(&mut self, search: &Search) {
        if search.pruning_radius() < f64::INFINITY
            && let Some(coordinates) = &search.profile().coordinates
        {
            let error_bounds = self.error_bounds;
            let limit =
                |radius| N::key(error_bounds.convert_to_length(coordinates.span(radius))) as f32;
            self.tighten(limit(search.pruning_radius()));
            if search.tie_pruning_radius() < search.pruning_radius() {
                let has_no_hit = search.tie_pruning_radius() < 0.0;
                self.tie_limit = if has_no_hit { -1.0 } else { limit(search.tie_pruning_radius()) };
            }
        }
    }
}

/// Whether the tree's own keys can give the radius.
#[inline(always)]
fn can_rank(search: &Search) -> bool {
    let is_tight = search.profile().coordinates.is_some_and(|coordinates| coordinates.tight);
    is_tight && search.query().k <= MAX_RANKED_K && !search.has_epsilon()
}

/// For one plain hit it is faster to evaluate at once: the metric overlaps with the traversal.
#[inline(always)]
pub(super) fn should_evaluate_eagerly(search: &Search) -> bool {
    search.query().k == 1 && can_rank(search) && !search.evaluates_singly() && !search.is_filtered()
}

/// Inserts a key into an ascending line that follows `before`, with no branch: each lane takes
/// the key, clamped between its own and the one before it.
#[inline(always)]
fn insert_key<S: Simd>(key: f32x16<S>, before: f32x16<S>, line: f32x16<S>) -> f32x16<S> {
    line.min(key.max(before.slide::<15>(line)))
}

/// The keys, with those of the points that fail the filter made infinite.
#[inline(never)]
fn apply_filter(
    mut keys: [f32; WIDTH],
    limit: f32,
    ids: &CacheLine,
    search: &Search,
) -> [f32; WIDTH] {
    for (key, &id) in keys.iter_mut().zip(&ids.0) {
        if *key <= limit && !search.query().passes_filter(id) {
            *key = f32::INFINITY;
        }
    }
    keys
}

/// Computes no distance that a nearer point would have saved, and validates the metric against each bound.
#[inline(never)]
fn evaluate_in_order<N: KeyedNorm>(
    pending: &PendingBlocks,
    limit: f32,
    error_bounds: ErrorBounds,
    search: &mut Search,
) -> Flow {
    let points = pending.iter().flat_map(|(keys, ids)| keys.iter().zip(*ids));
    let bounded =
        |(&key, id)| (Bound::new(error_bounds.convert_to_bound(N::length(key).into())), id);
    let mut order: ScratchVec<_> = points.filter(|(key, _)| **key <= limit).map(bounded).collect();
    order.sort_unstable();
    order.iter().try_for_each(|&(bound, id)| search.measure_bounded(id, bound.get()))
}
