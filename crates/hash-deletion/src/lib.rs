#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod cuts;
mod join;
mod keys;
mod signature;
mod table;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Builder, Flow, Id, Indexed, Options, OverheadBudget, Profile, Query,
    QueryBatch, QueryStats, ScratchVec, Search, SelfJoin, Structure, VisitedSet, cost,
};
use prefetch_index::prefetch_index;

use crate::keys::{Key, KeyScheme};
use crate::signature::Signature;
use crate::table::KeyTable;

const DEFAULT_RADIUS: u32 = 2;
/// The fraction of the cost of scanning all the items that the matches of one lookup may cost.
const MAX_OVERHEAD_RATIO: f64 = 1.0;
/// The number of matches of a lookup that are not charged to its [`OverheadBudget`].
const FREE_MATCH_COUNT: usize = 64;
/// The number of matches below which computing the query's signature would cost more than it saves.
const MIN_PRUNED_MATCH_COUNT: usize = 4;
/// How many queries ahead a batch prefetches entries.
const PREFETCH_DISTANCE: usize = 2;

/// The index of deletions and pieces. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "SymSpell", "FastSS", "PassJoin"))]
pub type Deletions<T, M> = Indexed<T, M, DeletionTable>;

/// The settings of a [`Deletions`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct DeletionsBuilder {
    radius: Option<u32>,
    options: Options,
}

impl DeletionsBuilder {
    /// Sets the maximum number of edits, up to 64, that a query can ask for without a scan. The default is 2.
    pub fn radius(self, edits: u32) -> Self {
        Self { radius: Some(edits), ..self }
    }
}

impl Builder for DeletionsBuilder {
    type Structure = DeletionTable;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// What a [`Deletions`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct DeletionTable {
    scheme: KeyScheme,
    table: KeyTable,
    /// One for each item, or none if they would prune too little.
    signatures: Vec<Signature>,
}

impl Structure for DeletionTable {
    type Builder = DeletionsBuilder;
    const NAME: &'static str = "deletions";
    const LAYOUT: u32 = 4;

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn preferred_batch_size(&self) -> usize {
        64
    }

    fn estimate_overhead(&self, stats: &QueryStats, _: &Profile) -> f64 {
        stats.pages as f64 * cost::BUCKET
            + stats.bounds as f64 * (cost::VISIT + cost::LINE_PREFETCHED)
    }

    fn bytes(&self) -> usize {
        self.table.heap_size() + self.scheme.heap_size() + size_of_val(&*self.signatures)
    }

    fn summary(&self) -> String {
        format!("keys for {} edits", self.scheme.radius)
    }

    fn is_valid(&self, item_count: usize, _: &Profile) -> bool {
        self.scheme.is_valid()
            && self.table.is_valid(item_count)
            && [0, item_count].contains(&self.signatures.len())
    }
}

impl Algorithm for DeletionTable {
    fn build(settings: &DeletionsBuilder, build: &Build<'_>) -> Result<Self> {
        let scheme = KeyScheme::new(settings.radius.unwrap_or(DEFAULT_RADIUS), build)?;
        let table = KeyTable::build(build, |id, keys| scheme.push_item_keys(build.view(id), keys))?;
        let signature_count = if scheme.needs_signatures(build) { build.len() } else { 0 };
        let signatures = build.map("counting symbols", signature_count, |id| {
            Ok(Signature::new(build.view(id as Id)))
        })?;
        Ok(Self { scheme, table, signatures })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let mut visited = VisitedSet::new(search.ids().len());
        let is_answered = self.search_within(self.scheme.radius, search, &mut visited)?;
        if is_answered { Ok(()) } else { search.scan(visited.ids()) }
    }

    fn search_nearby(&self, search: &mut Search<'_, '_>, radius: f64) -> Flow<bool> {
        let max_edits = self.scheme.radius.min(radius as usize);
        self.search_within(max_edits, search, &mut VisitedSet::new(search.ids().len()))
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        self.propose_pairs(join)
    }

    /// Hashes all the range queries before it reads any bucket, so that their cache misses overlap.
    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        let mut keys = ScratchVec::new();
        let mut key_offsets = ScratchVec::from_elem(0, 1);
        for search in &*batch {
            if let Some(edit_count) = self.get_range_radius(search) {
                let start = keys.len();
                self.scheme.push_query_keys(search.query().view, edit_count, &mut keys);
                self.table.prefetch_offsets(&keys[start..]);
            }
            key_offsets.push(keys.len());
        }
        let get_keys = |index: usize| match key_offsets.get(index..index + 2) {
            Some(&[start, end]) => &keys[start..end],
            _ => &[],
        };
        for (index, search) in batch.iter_mut().enumerate() {
            self.table.prefetch_entries(get_keys(index + PREFETCH_DISTANCE));
            let Some(edit_count) = self.get_range_radius(search) else {
                let _ = self.search(search);
                continue;
            };
            let mut visited = VisitedSet::new(search.ids().len());
            if let Ok(false) =
                self.evaluate_matches(get_keys(index), edit_count, search, &mut visited)
            {
                let _ = search.scan(visited.ids());
            }
        }
    }
}

impl DeletionTable {
    /// Looks up the query's keys for more and more edits, up to `max_edits`. Returns whether that has
    /// answered the query.
    fn search_within(
        &self,
        max_edits: usize,
        search: &mut Search<'_, '_>,
        visited: &mut VisitedSet,
    ) -> Flow<bool> {
        let Query { view, k, .. } = search.query();
        let radius = search.pruning_radius() as usize;
        // Hits cannot shrink the radius of a range query, so it skips the smaller numbers of edits.
        let min_edits = if k >= search.ids().len() { radius } else { radius.min(max_edits).min(1) };
        let mut keys = ScratchVec::new();
        for edit_count in min_edits..=max_edits {
            keys.clear();
            self.scheme.push_query_keys(view, edit_count, &mut keys);
            self.table.prefetch_offsets(&keys);
            self.table.prefetch_entries(&keys);
            if !self.evaluate_matches(&keys, edit_count, search, visited)? {
                break;
            }
            if search.pruning_radius() as usize <= edit_count {
                return Ok(true);
            }
        }
        Ok(false)
    }

    /// Evaluates the unvisited items that have one of `keys`. Returns `false` if it stops early,
    /// because there are so many that a scan would be faster.
    fn evaluate_matches(
        &self,
        keys: &[Key],
        edit_count: usize,
        search: &mut Search<'_, '_>,
        visited: &mut VisitedSet,
    ) -> Flow<bool> {
        let previous_count = visited.ids().len();
        // Most lookups have too few matches to need a budget, which under a filter takes a sample.
        let mut max_match_count = None;
        let is_complete = self.table.collect_matches(
            keys,
            edit_count,
            search.query().first,
            visited,
            #[inline(always)]
            |match_count| {
                match_count > FREE_MATCH_COUNT
                    && match_count
                        > *max_match_count.get_or_insert_with(|| compute_max_match_count(search))
            },
        );
        search.stats().pages += keys.len() as u64;
        self.evaluate_candidates(&visited.ids()[previous_count..], search)?;
        Ok(is_complete)
    }

    /// Evaluates those of `ids` that their signatures do not prune.
    fn evaluate_candidates(&self, ids: &[Id], search: &mut Search<'_, '_>) -> Flow {
        let max_edits = search.pruning_radius() as usize;
        if self.signatures.is_empty()
            || ids.len() < MIN_PRUNED_MATCH_COUNT
            || max_edits == usize::MAX
        {
            return search.evaluate_candidates(ids, |_| 0.0);
        }
        ids.iter().for_each(|&id| prefetch_index(&self.signatures, id as usize));
        let signature = Signature::new(search.query().view);
        let mut survivors = ScratchVec::from_elem(0, ids.len());
        let mut survivor_count = 0;
        for &id in ids {
            survivors[survivor_count] = id;
            survivor_count +=
                usize::from(signature.may_match(&self.signatures[id as usize], max_edits));
        }
        search.stats().bounds += ids.len() as u64;
        search.evaluate_candidates(&survivors[..survivor_count], |_| 0.0)
    }

    /// The radius of a range query that one lookup can answer, or `None` for any other query.
    fn get_range_radius(&self, search: &Search<'_, '_>) -> Option<usize> {
        let radius = search.pruning_radius() as usize;
        (radius <= self.scheme.radius && search.query().k == usize::MAX).then_some(radius)
    }
}

/// The number of matches of one lookup that its [`OverheadBudget`] allows.
fn compute_max_match_count(search: &Search<'_, '_>) -> usize {
    // A filter makes the matches cheaper along with the scan, so the unfiltered costs are compared.
    let unfiltered_ratio =
        cost::scan(search.ids().len(), search.profile()) / search.query().scan_cost();
    let budget = OverheadBudget::new(search, MAX_OVERHEAD_RATIO * unfiltered_ratio);
    let match_cost = cost::VISIT + cost::scattered_distance(search.profile()) / 4.0;
    FREE_MATCH_COUNT.saturating_add((budget.remaining() / match_cost) as usize)
}
