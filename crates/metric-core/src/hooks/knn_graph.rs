//! A k-NN graph whose rows are filled in any order.

use super::{collect_hits, compute_pruning_radius, run_hook};
use crate::buffer::HugePageBuffer;
use crate::build::Build;
use crate::error::Result;
use crate::metric::{Id, Profile};
use crate::query::{Answers, QueryStats, Request};
use crate::scratch::ScratchVec;
use crate::search::{Flow, Hit, IdMap, Search, sort_hits};
use crate::simd::prefetch;
use crate::space::ErasedSpace;

/// A k-NN graph. A hook [creates the rows](Self::create_rows), and gives each every item that may be
/// among its `k` nearest.
pub struct KnnGraph<'a> {
    items: &'a Build<'a>,
    k: usize,
    /// The item of each row.
    ids: Vec<Id>,
    /// The `k` hits of each row.
    hits: HugePageBuffer<Hit>,
    /// The number of hits and the number of distance computations of each row.
    counts: Vec<(u32, u32)>,
}

/// The nearest other items of one item so far.
pub struct GraphRow<'g> {
    items: &'g Build<'g>,
    id: Id,
    /// Ascending, and then unused.
    hits: &'g mut [Hit],
    counts: &'g mut (u32, u32),
}

impl<'a> KnnGraph<'a> {
    /// The items, as a build sees them.
    pub fn items(&self) -> &'a Build<'a> {
        self.items
    }

    /// The number of neighbors of each item. It is at least 1, and less than the number of items.
    pub fn k(&self) -> usize {
        self.k
    }

    /// An empty row for each of `ids`, which names every item once.
    pub fn create_rows(&mut self, ids: Vec<Id>) -> Vec<GraphRow<'_>> {
        self.hits = HugePageBuffer::zeroed(ids.len() * self.k);
        self.counts = vec![(0, 0); ids.len()];
        self.ids = ids;
        let rows = self.ids.iter().zip(self.hits.chunks_mut(self.k)).zip(&mut self.counts);
        rows.map(|((&id, hits), counts)| GraphRow { items: self.items, id, hits, counts }).collect()
    }

    /// The rows in order of id.
    fn into_answers(self, id_map: IdMap<'_>) -> Result<Answers> {
        const PREFETCH_DISTANCE: usize = 8;
        let mut row_indexes = vec![usize::MAX; self.items.len()];
        for (row_index, &id) in self.ids.iter().enumerate() {
            assert_eq!(
                self.counts[row_index].0 as usize, self.k,
                "the row of item {id} is incomplete"
            );
            row_indexes[id as usize] = row_index;
        }
        let mut answers = Answers::default();
        answers.try_reserve(self.ids.len(), self.hits.len())?;
        let get_hits = |row_index: usize| &self.hits[row_index * self.k..][..self.k];
        for (id, &row_index) in row_indexes.iter().enumerate() {
            if let Some(&later_index) = row_indexes.get(id + PREFETCH_DISTANCE) {
                prefetch(get_hits(later_index));
            }
            let (_, distance_count) = self.counts[row_index];
            let stats = QueryStats { calls: distance_count.into(), ..QueryStats::default() };
            let hits = get_hits(row_index).iter();
            let ids = hits.clone().map(|hit| id_map.get_external_id(hit.id as Id));
            answers.push(ids, hits.map(|hit| hit.distance()), stats, true)?;
        }
        Ok(answers)
    }
}

impl GraphRow<'_> {
    /// The item of this row.
    pub fn id(&self) -> Id {
        self.id
    }

    /// The distance of the `k`-th hit, or infinity if there are fewer.
    #[inline]
    fn get_radius(&self) -> f64 {
        let (hit_count, _) = *self.counts;
        if hit_count as usize == self.hits.len() {
            self.hits[self.hits.len() - 1].distance()
        } else {
            f64::INFINITY
        }
    }

    /// The current radius plus its rounding margin. No item at a greater true distance is a hit.
    pub fn pruning_radius(&self) -> f64 {
        compute_pruning_radius(self.items.profile(), self.get_radius())
    }

    /// Whether all `k` hits are at distance 0. Only ids then decide, which a [query](Self::search) does
    /// without evaluating every duplicate.
    pub fn has_only_duplicates(&self) -> bool {
        self.get_radius() == 0.0
    }

    /// Evaluates candidates, none of which is the row's own item or has been evaluated for this row.
    pub fn evaluate_candidates(&mut self, ids: &[Id]) -> Result<()> {
        if ids.is_empty() {
            return Ok(());
        }
        let mut hits: ScratchVec<Hit> =
            self.hits[..self.counts.0 as usize].iter().copied().collect();
        collect_hits(self.items, self.id, ids, self.get_radius(), &mut hits)?;
        if hits.len() > self.counts.0 as usize {
            sort_hits(&mut hits);
        }
        self.replace_hits(hits.iter().copied(), ids.len() as u64);
        Ok(())
    }

    /// Replaces the hits by those of an ordinary query, which `search` answers.
    pub fn search(&mut self, search: &dyn Fn(&mut Search<'_, '_>) -> Flow) -> Result<()> {
        let request = Request::nearest(self.hits.len() + 1);
        let (answer, _) =
            self.items.search_in_metric_units(self.id, &request, &mut |query| search(query))?;
        let own_id = self.id as usize;
        let others = answer.neighbors.iter().filter(|hit| hit.id != own_id);
        self.replace_hits(others.map(|hit| Hit::new(hit.id, hit.distance)), answer.stats.calls);
        Ok(())
    }

    #[inline]
    fn replace_hits(&mut self, hits: impl Iterator<Item = Hit>, new_distance_count: u64) {
        let (hit_count, distance_count) = self.counts;
        *hit_count = 0;
        for (slot, hit) in self.hits.iter_mut().zip(hits) {
            *slot = hit;
            *hit_count += 1;
        }
        *distance_count = distance_count.saturating_add(new_distance_count as u32);
    }
}

/// See [`MetricIndex::find_graph_by_hook`](crate::MetricIndex::find_graph_by_hook).
pub(crate) fn run_graph_hook(
    space: &dyn ErasedSpace,
    item_count: usize,
    profile: &Profile,
    id_map: IdMap<'_>,
    k: usize,
    hook: &dyn Fn(&mut KnnGraph<'_>) -> Result<bool>,
) -> Result<Option<Answers>> {
    if !(1..item_count).contains(&k) || !id_map.tombstones.is_empty() {
        return Ok(None);
    }
    run_hook(space, item_count, profile, |items| {
        // The hits exist in the hook's order, and then in order of id.
        crate::job::check_available_memory(
            item_count.saturating_mul(k).saturating_mul(2 * size_of::<Hit>()),
        )?;
        let mut graph = KnnGraph {
            items,
            k,
            ids: Vec::new(),
            hits: HugePageBuffer::default(),
            counts: Vec::new(),
        };
        if hook(&mut graph)? { graph.into_answers(id_map).map(Some) } else { Ok(None) }
    })
}
