//! The items that may still be hits.

use metric_core::algorithm::{Bound, CandidateQueue, Flow, Id, ScratchVec, Search};

use crate::matrix::{DistanceCode, Row};

/// The number of stored distances that are loaded before their bounds are raised.
const CHUNK_SIZE: usize = 64;

/// The live items, each with a lower bound on its distance. Pruned items stay in the set until there
/// are enough of them to repay a compaction.
pub(crate) struct LiveSet {
    ids: ScratchVec<Id>,
    bounds: ScratchVec<f64>,
}

impl LiveSet {
    pub(crate) fn new() -> Self {
        Self { ids: ScratchVec::new(), bounds: ScratchVec::new() }
    }

    /// Every item that passes the filter, with a bound of 0.
    pub(crate) fn from_all_items(search: &Search<'_, '_>) -> Self {
        let query = search.query();
        let ids: ScratchVec<Id> = search.ids().filter(|&id| query.passes_filter(id)).collect();
        Self { bounds: ScratchVec::from_elem(0.0, ids.len()), ids }
    }

    pub(crate) fn len(&self) -> usize {
        self.ids.len()
    }

    #[inline]
    pub(crate) fn push(&mut self, id: Id, bound: f64) {
        self.ids.push(id);
        self.bounds.push(bound);
    }

    /// Removes the item with the least bound, and returns it with that bound.
    pub(crate) fn pop_min(&mut self, search: &Search<'_, '_>) -> Option<(Id, f64)> {
        let mut position = find_min_position(&self.bounds)?;
        if search.can_prune(self.bounds[position], self.ids[position]) {
            self.compact(search);
            position = find_min_position(&self.bounds)?;
        }
        Some((self.ids.swap_remove(position), self.bounds.swap_remove(position)))
    }

    /// The elimination step: raises each bound by the `row` of a pivot at `distance` from the query, and
    /// removes the items that are then pruned.
    pub(crate) fn eliminate(&mut self, row: &Row, distance: f64, search: &mut Search<'_, '_>) {
        search.stats().bounds += self.len() as u64;
        let pruned_count = match row {
            Row::Narrow(codes) => self.raise_bounds(codes, distance, search),
            Row::Wide(codes) => self.raise_bounds(codes, distance, search),
        };
        if pruned_count > self.len() / 4 {
            self.compact(search);
        }
    }

    /// Evaluates the items that their bounds do not prune, with no further elimination.
    pub(crate) fn evaluate_remaining(self, search: &mut Search<'_, '_>) -> Flow {
        let mut candidates = CandidateQueue::new();
        let bounds = self.bounds.iter().copied().map(Bound::new);
        candidates.extend(bounds.zip(self.ids.iter().copied()));
        candidates.evaluate_all(search)
    }

    /// Returns the number of bounds that exceed the pruning radius.
    fn raise_bounds<C: DistanceCode>(
        &mut self,
        codes: &[C],
        distance: f64,
        search: &Search<'_, '_>,
    ) -> usize {
        let tolerance = search.tolerance();
        let pruning_radius = search.pruning_radius();
        let mut stored_distances = [0.0; CHUNK_SIZE];
        let mut pruned_count = 0;
        for (ids, bounds) in self.ids.chunks(CHUNK_SIZE).zip(self.bounds.chunks_mut(CHUNK_SIZE)) {
            // In two separate loops, the loads overlap and the arithmetic vectorizes.
            for (stored_distance, &id) in stored_distances.iter_mut().zip(ids) {
                *stored_distance = codes[id as usize].min_distance();
            }
            for (bound, &stored_distance) in bounds.iter_mut().zip(&stored_distances) {
                let pivot_bound = select_max(
                    tolerance.minus(distance, C::get_max_distance(stored_distance)),
                    tolerance.minus(stored_distance, distance),
                );
                *bound = select_max(pivot_bound, *bound);
                pruned_count += usize::from(*bound > pruning_radius);
            }
        }
        pruned_count
    }

    /// Removes the pruned items.
    fn compact(&mut self, search: &Search<'_, '_>) {
        let ids = &mut self.ids[..];
        let bounds = &mut self.bounds[..ids.len()];
        let mut kept_count = 0;
        for position in 0..ids.len() {
            let id = ids[position];
            let bound = bounds[position];
            ids[kept_count] = id;
            bounds[kept_count] = bound;
            // Pruning is unpredictable, so this does not branch on it.
            kept_count += usize::from(!search.can_prune(bound, id));
        }
        self.ids.truncate(kept_count);
        self.bounds.truncate(kept_count);
    }
}

/// Unlike `f64::max`, this is one instruction.
#[inline(always)]
fn select_max(a: f64, b: f64) -> f64 {
    if a > b { a } else { b }
}

#[inline(always)]
fn select_min(a: f64, b: f64) -> f64 {
    if a < b { a } else { b }
}

fn find_min_position(bounds: &[f64]) -> Option<usize> {
    // Eight running minima vectorize, where one would not.
    let (chunks, remainder) = bounds.as_chunks::<8>();
    let minima = chunks.iter().fold([f64::INFINITY; 8], |minima, chunk| {
        std::array::from_fn(|lane| select_min(minima[lane], chunk[lane]))
    });
    let min_bound = minima.iter().chain(remainder).copied().fold(f64::INFINITY, select_min);
    bounds.iter().position(|&bound| bound <= min_bound)
}
