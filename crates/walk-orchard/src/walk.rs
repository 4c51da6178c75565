//! One query's walk from center to center.

use metric_core::algorithm::{Flow, Id, OverheadBudget, Search, VisitedSet, cost};

use crate::lists::{Entry, NeighborLists};

/// The fraction of a scan's cost that [`Walk::search_unvisited`] may spend on reading lists, net of
/// the distances that they save.
const MAX_OVERHEAD_RATIO: f64 = 0.25;

pub(crate) struct Walk<'w, 'a, 'r> {
    lists: &'w NeighborLists,
    is_classic: bool,
    search: &'w mut Search<'a, 'r>,
    /// The nearest item so far.
    center_id: Id,
    center_distance: f64,
    /// The items that have been evaluated or pruned.
    visited: VisitedSet,
}

impl<'w, 'a, 'r> Walk<'w, 'a, 'r> {
    /// Evaluates the first center.
    pub(crate) fn start(
        lists: &'w NeighborLists,
        is_classic: bool,
        search: &'w mut Search<'a, 'r>,
    ) -> Flow<Self> {
        let center_id = lists.start_id;
        let center_distance = search.distance(center_id)?;
        let mut visited = VisitedSet::new(search.ids().len());
        visited.insert(center_id);
        Ok(Self { lists, is_classic, search, center_id, center_distance, visited })
    }

    /// Orchard's loop. Returns whether the search is complete, which it may not be if a truncated
    /// list ends before the stopping condition holds.
    pub(crate) fn search_lists(&mut self) -> Flow<bool> {
        let tolerance = self.search.tolerance();
        'centers: loop {
            let list = self.lists.get(self.center_id, 0);
            let center_distance = self.center_distance;
            let is_complete_list = list.len() + 1 == self.search.ids().len();
            // d(c, x) − d(q, c), which bounds x and every later entry.
            let tail_bound = |entry: &Entry| tolerance.minus(entry.distance.low(), center_distance);

            // If the query is farther than every entry, the list cannot end the search. It can only
            // give a nearer center, and its last entries make the longest steps.
            if !self.is_classic
                && !is_complete_list
                && list.last().is_some_and(|last| tail_bound(last) < 0.0)
                && self.move_to_first_nearer(list.iter().rev())?
            {
                continue;
            }
            for entry in list {
                if tail_bound(entry) > self.search.pruning_radius() {
                    return Ok(true);
                }
                let head_bound = tolerance.minus(center_distance, entry.distance.high());
                let bound = tail_bound(entry).max(head_bound);
                self.search.stats().bounds += 1;
                let is_pruned = !self.is_classic && self.search.can_prune(bound, entry.id);
                if !is_pruned && self.move_if_nearer(entry.id, bound)? {
                    continue 'centers;
                }
            }
            return Ok(is_complete_list);
        }
    }

    /// Walks to the nearest item of the sample at `level`, or as near as its lists lead.
    pub(crate) fn search_sample(&mut self, level: usize) -> Flow {
        loop {
            // An item nearer than the center lies within twice the center's distance of it.
            let max_distance = 2.0 * self.center_distance;
            let entries = self.lists.get(self.center_id, level).iter();
            let candidates = entries.take_while(|entry| entry.distance.low() < max_distance);
            if !self.move_to_first_nearer(candidates)? {
                return Ok(());
            }
        }
    }

    /// Completes the search after a truncated list has ended. Each item that it evaluates either
    /// becomes the center or prunes its own neighbors.
    pub(crate) fn search_unvisited(&mut self) -> Flow {
        let minimizes_distance_count = self.search.query().minimizes_distance_count;
        let max_ratio = if minimizes_distance_count { f64::INFINITY } else { MAX_OVERHEAD_RATIO };
        let mut budget = OverheadBudget::new(self.search, max_ratio);
        for id in self.search.ids() {
            if budget.is_exhausted() {
                return self.search.scan(self.visited.ids());
            }
            if !self.visited.insert(id) || !self.search.query().passes_filter(id) {
                continue;
            }
            let distance = self.search.distance(id)?;
            self.search.charge(cost::CACHE_MISS)?;
            if distance < self.center_distance {
                self.center_id = id;
                self.center_distance = distance;
                if self.search_lists()? {
                    break;
                }
            }
            self.prune_neighbors(id, distance, &mut budget);
        }
        Ok(())
    }

    /// Prunes the neighbors of `id` that are too near it to be hits, given its `distance` from the
    /// query, and adds the net cost to `budget`.
    fn prune_neighbors(&mut self, id: Id, distance: f64, budget: &mut OverheadBudget) {
        let tolerance = self.search.tolerance();
        let radius = self.search.pruning_radius();
        let can_prune = |entry: &&Entry| tolerance.minus(distance, entry.distance.high()) > radius;
        let mut read_count = 0;
        let mut pruned_count = 0;
        for entry in self.lists.get(id, 0).iter().take_while(can_prune) {
            read_count += 1;
            pruned_count += usize::from(self.visited.insert(entry.id));
        }
        self.search.stats().bounds += read_count;
        let saved_cost = cost::scan(pruned_count, self.search.profile());
        budget.add_cost(cost::CACHE_MISS + read_count as f64 * cost::VISIT - saved_cost);
    }

    /// Moves the center to the first of `entries` that is nearer. Returns whether there is one.
    fn move_to_first_nearer(&mut self, entries: impl Iterator<Item = &'w Entry>) -> Flow<bool> {
        for entry in entries {
            if self.move_if_nearer(entry.id, 0.0)? {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Evaluates an item unless it has been visited. Returns whether it has become the center.
    fn move_if_nearer(&mut self, id: Id, bound: f64) -> Flow<bool> {
        if !self.is_classic {
            self.search.charge(cost::SORT)?;
        }
        let cutoff = self.center_distance;
        if self.visited.insert(id)
            && let Some(distance) = self.search.distance_with_cutoff(id, bound, cutoff)?
            && distance < cutoff
        {
            self.center_id = id;
            self.center_distance = distance;
            return Ok(true);
        }
        Ok(false)
    }
}
