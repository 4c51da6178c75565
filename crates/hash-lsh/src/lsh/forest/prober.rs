//! How far one query has read each table, what that cost, and the probability of a miss.

use std::ops::RangeInclusive;
use std::range::Range;

use fearless_simd::dispatch;
use metric_core::algorithm::{
    Flow, Id, OverheadBudget, ScratchVec, Search, VisitedSet, cost, simd_level,
};

use super::Forest;
use super::collision::CollisionModel;
use crate::lsh::Family;
use crate::lsh::functions::{GROUP_SIZE, HashFunctions, HashInput};
use crate::lsh::keys::{GroupKeys, KEY_BITS};

/// The fraction of a scan's cost that a query may spend before it estimates its remaining cost.
const MAX_OVERHEAD_RATIO: f64 = 0.12;
const MIN_CHUNK_SIZE: usize = 128;

pub(super) struct Prober<'a> {
    forest: &'a Forest,
    query: HashInput<'a>,
    /// The groups of tables that have been hashed. A query with a near hit needs only the first.
    groups: ScratchVec<TableGroup>,
    pending_runs: ScratchVec<PendingRun>,
    /// The number of entries that have been read.
    read_count: usize,
    visited: VisitedSet,
    budget: OverheadBudget,
    /// The cost of an entry whose item is evaluated.
    max_entry_cost: f64,
    model: CollisionModel,
    /// The pruning radius that `model` was computed for.
    model_radius: f64,
    /// Holds hash values or candidates, within one call.
    buffer: ScratchVec<u32>,
}

#[derive(Clone, Copy)]
struct TableGroup {
    keys: GroupKeys,
    /// The length of the prefix.
    depth: u32,
    /// The entries of each table that have been read or are pending.
    located: [Range<usize>; GROUP_SIZE],
}

/// Consecutive entries that have been located and not read.
#[derive(Clone, Copy)]
struct PendingRun {
    table_index: u32,
    key: u32,
    start: usize,
    end: usize,
}

impl<'a> Prober<'a> {
    pub(super) fn new(forest: &'a Forest, query: Family<'a>, search: &mut Search<'_, '_>) -> Self {
        let mut prober = Self {
            forest,
            query: forest.functions.prepare_query(query, search),
            groups: ScratchVec::new(),
            pending_runs: ScratchVec::new(),
            read_count: 0,
            visited: VisitedSet::new(search.ids().len()),
            budget: OverheadBudget::new(search, MAX_OVERHEAD_RATIO),
            max_entry_cost: cost::ENTRY + cost::VISIT + cost::scattered_distance(search.profile()),
            model: CollisionModel::new(forest.tables[0].entry_bits()),
            model_radius: f64::INFINITY,
            buffer: ScratchVec::new(),
        };
        prober.update_model(search);
        prober
    }

    pub(super) fn visited_ids(&self) -> &[Id] {
        self.visited.ids()
    }

    /// Shortens the prefix for a group of tables to `depth` bits. The first call hashes the query.
    pub(super) fn shorten_prefix(
        &mut self,
        group_index: usize,
        depth: u32,
        search: &mut Search<'_, '_>,
    ) {
        let tables = self.forest.get_group(group_index);
        if group_index == self.groups.len() {
            let layout = self.forest.layout;
            let keys = layout.compute_keys(&self.query, group_index, &mut self.buffer);
            tables.iter().zip(keys).for_each(|(table, key)| table.prefetch_offsets(key));
            self.groups.push(TableGroup { keys, depth, located: Default::default() });
            search.stats().projections +=
                tables.len() as u64 * self.query.count_projections(layout.hash_count());
        }
        self.groups[group_index].depth = depth;
        self.budget.add_cost(cost::SORTED_BUCKET * tables.len() as f64);
        search.stats().pages += tables.len() as u64;
    }

    /// Finds the unread entries of these groups that share their prefix with the query.
    pub(super) fn locate_entries(&mut self, group_indexes: RangeInclusive<usize>) {
        for group_index in group_indexes.clone() {
            let TableGroup { keys, depth, .. } = self.groups[group_index];
            for (table, key) in self.forest.get_group(group_index).iter().zip(keys) {
                table.prefetch_bucket(key, depth);
            }
        }
        for group_index in group_indexes {
            let group = &mut self.groups[group_index];
            for (lane, table) in self.forest.get_group(group_index).iter().enumerate() {
                let table_index = (group_index * GROUP_SIZE + lane) as u32;
                let key = group.keys[lane];
                let outer = table.find_prefix(key, group.depth);
                let located = std::mem::replace(&mut group.located[lane], outer.clone().into());
                let inner = if located.is_empty() { outer.end..outer.end } else { located.into() };
                for run in [outer.start..inner.start, inner.end..outer.end] {
                    if !run.is_empty() {
                        table.prefetch_run(&run);
                        self.pending_runs.push(PendingRun {
                            table_index,
                            key,
                            start: run.start,
                            end: run.end,
                        });
                    }
                }
            }
        }
    }

    pub(super) fn has_pending_entries(&self) -> bool {
        !self.pending_runs.is_empty()
    }

    /// The number of entries to read next. A huge bucket is read in chunks, so that the radius and
    /// the cost of an entry are known before it can waste much.
    fn compute_chunk_size(&self) -> usize {
        let pending_count = self.pending_runs.iter().map(|run| run.end - run.start).sum();
        self.read_count.max(MIN_CHUNK_SIZE).min(pending_count)
    }

    /// Reads one chunk of the pending entries, and evaluates the unvisited items among them whose
    /// last key bits are close enough to the query's.
    pub(super) fn read_chunk(&mut self, search: &mut Search<'_, '_>) -> Flow {
        let chunk_size = self.compute_chunk_size();
        let max_mismatches = self.model.max_mismatches();
        let candidates = &mut *self.buffer;
        candidates.clear();
        let mut remaining_count = chunk_size;
        dispatch!(simd_level(), simd => for run in self.pending_runs.iter_mut() {
            let positions = run.start..run.end.min(run.start + remaining_count);
            run.start = positions.end;
            remaining_count -= positions.len();
            let table = &self.forest.tables[run.table_index as usize];
            table.filter_entries(simd, positions, run.key, max_mismatches, |id| candidates.push(id));
        });
        self.pending_runs.retain(|run| run.start < run.end);

        let previous_count = self.visited.ids().len();
        self.visited.extend(candidates.iter().copied());
        self.budget.add_cost(cost::VISIT * candidates.len() as f64);
        let previous_distance_count = search.stats().calls;
        search.evaluate_candidates(&self.visited.ids()[previous_count..], |_| 0.0)?;
        let distance_count = search.stats().calls - previous_distance_count;

        self.update_model(search);
        self.read_count += chunk_size;
        search.stats().bounds += chunk_size as u64;
        self.budget.add_cost(
            cost::ENTRY * chunk_size as f64
                + cost::scattered_distance(search.profile()) * distance_count as f64,
        );
        Ok(())
    }

    fn update_model(&mut self, search: &Search<'_, '_>) {
        let radius = search.pruning_radius();
        if radius == self.model_radius {
            return;
        }
        self.model_radius = radius;
        let distance = match (&self.forest.functions, search.profile().coordinates) {
            (HashFunctions::Planes(_), Some(coordinates)) => coordinates.span(radius),
            _ => radius,
        };
        let probability = self.query.compute_collision_probability(distance);
        self.model.update(self.forest.layout, probability, self.query.is_binary());
    }

    /// Whether an item at the current radius is likely enough to be in the entries located so far.
    pub(super) fn reaches_recall(&self) -> bool {
        let compute_miss_probability = |(group_index, group): (usize, &TableGroup)| {
            let table_count = self.forest.get_group(group_index).len();
            self.model.compute_miss_probability(table_count, group.depth)
        };
        let miss_probability: f64 =
            self.groups.iter().enumerate().map(compute_miss_probability).product();
        miss_probability <= self.forest.max_miss_probability
    }

    /// The maximum depth at which all the tables together reach the recall, at the current radius.
    pub(super) fn compute_required_depth(&self) -> u32 {
        let depths: [u32; KEY_BITS as usize] = std::array::from_fn(|index| index as u32 + 1);
        let reaches_recall = |&depth: &u32| {
            self.model.compute_miss_probability(self.forest.tables.len(), depth)
                <= self.forest.max_miss_probability
        };
        depths.partition_point(reaches_recall) as u32
    }

    /// Whether a scan is cheaper than reading on to the required depth.
    pub(super) fn prefers_scan(&self) -> bool {
        /// The estimate of an entry's cost starts from this many entries at the maximum cost.
        const PRIOR_COUNT: f64 = 64.0;
        let read_count = self.read_count as f64;
        let entry_cost =
            (self.budget.spent() + PRIOR_COUNT * self.max_entry_cost) / (read_count + PRIOR_COUNT);
        let entry_cost = entry_cost.min(self.max_entry_cost);
        let chunk_size = self.compute_chunk_size() as f64;
        self.budget.prefers_scan(chunk_size * entry_cost, || {
            let depth = self.compute_required_depth();
            let sampled_tables = self.forest.get_group(0);
            let sampled_count: usize = sampled_tables
                .iter()
                .zip(self.groups[0].keys)
                .map(|(table, key)| table.find_prefix(key, depth).len())
                .sum();
            let mean_count = sampled_count as f64 / sampled_tables.len() as f64;
            (mean_count * self.forest.tables.len() as f64 - read_count).max(chunk_size) * entry_cost
        })
    }
}
