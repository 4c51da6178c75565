//! A self-join from candidate pairs in any order.

use std::ops::Range;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use super::{collect_hits, compute_pruning_radius, run_hook};
use crate::build::Build;
use crate::error::Result;
use crate::executor::map_in_parallel;
use crate::metric::{Id, Profile};
use crate::query::Pair;
use crate::scratch::ScratchVec;
use crate::search::{IdMap, VisitedSet, sort_hits};
use crate::space::ErasedSpace;

/// The number of candidate pairs for each item above which a join is left to range queries. They need
/// no memory for the pairs, and with so many their own cost is small.
const MAX_CANDIDATES_PER_ITEM: usize = 128;
/// The range of that limit, for all the items together.
const CANDIDATE_LIMITS: [usize; 2] = [1 << 16, 1 << 25];
/// The number of items whose candidates are sorted and evaluated together, within the cache.
const PARTITION_SIZE: usize = 1024;

/// A self-join. A hook [proposes](Self::propose_pairs) every pair that may be within the radius.
pub struct SelfJoin<'a> {
    items: &'a Build<'a>,
    radius: f64,
    /// The candidate pairs of each task, with the lesser id first.
    candidates: Vec<Vec<[Id; 2]>>,
    remaining_capacity: usize,
}

/// Takes the candidate pairs of one task.
pub struct PairCollector {
    pairs: ScratchVec<[Id; 2]>,
    capacity: usize,
}

impl PairCollector {
    /// Adds a pair, in either order. It may be repeated, and a pair of one item is ignored.
    #[inline(always)]
    pub fn push(&mut self, a: Id, b: Id) {
        if a != b {
            self.pairs.push([a.min(b), a.max(b)]);
        }
    }

    /// Whether the join has too many candidates. A task that could add more than the number of items
    /// must check this, and return.
    #[inline]
    pub fn is_full(&self) -> bool {
        self.pairs.len() > self.capacity
    }
}

/// Proposes the pairs of a range of steps.
type ProposeFn<'a> = &'a (dyn Fn(Range<usize>, &mut PairCollector) -> Result<()> + Sync);

impl<'a> SelfJoin<'a> {
    /// The items, as a build sees them.
    pub fn items(&self) -> &'a Build<'a> {
        self.items
    }

    /// The radius, as the metric measures it.
    pub fn radius(&self) -> f64 {
        self.radius
    }

    /// The radius plus its rounding margin. No pair at a greater true distance is reported.
    pub fn pruning_radius(&self) -> f64 {
        compute_pruning_radius(self.items.profile(), self.radius)
    }

    /// Calls `propose` on consecutive ranges of `task_size` of `0..step_count`, on all threads. Returns
    /// `false` if the candidates do not fit the join's memory bound. The hook must then decline.
    pub fn propose_pairs(
        &mut self,
        step_count: usize,
        task_size: usize,
        propose: ProposeFn<'_>,
    ) -> Result<bool> {
        let total_count = AtomicUsize::new(0);
        let task_count = step_count.div_ceil(task_size);
        let mut candidates = self.items.map("proposing pairs", task_count, |task| {
            let Some(capacity) = self.remaining_capacity.checked_sub(total_count.load(Relaxed))
            else {
                return Ok(Vec::new());
            };
            let mut collector = PairCollector { pairs: ScratchVec::new(), capacity };
            propose(task * task_size..step_count.min((task + 1) * task_size), &mut collector)?;
            total_count.fetch_add(collector.pairs.len(), Relaxed);
            Ok(collector.pairs.to_vec())
        })?;
        let Some(capacity) = self.remaining_capacity.checked_sub(total_count.into_inner()) else {
            return Ok(false);
        };
        self.remaining_capacity = capacity;
        self.candidates.append(&mut candidates);
        Ok(true)
    }
}

/// See [`MetricIndex::find_pairs_by_hook`](crate::MetricIndex::find_pairs_by_hook).
pub(crate) fn run_join_hook(
    space: &dyn ErasedSpace,
    item_count: usize,
    profile: &Profile,
    id_map: IdMap<'_>,
    radius: f64,
    hook: &dyn Fn(&mut SelfJoin<'_>) -> Result<bool>,
) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
    run_hook(space, item_count, profile, |items| {
        let [min_capacity, max_capacity] = CANDIDATE_LIMITS;
        let remaining_capacity =
            (MAX_CANDIDATES_PER_ITEM * item_count).clamp(min_capacity, max_capacity);
        // A candidate may take 8 bytes twice, and then 24 as a pair.
        let has_memory = crate::job::check_available_memory(40 * remaining_capacity).is_ok();
        let mut join = SelfJoin { items, radius, candidates: Vec::new(), remaining_capacity };
        if !has_memory || !hook(&mut join)? {
            return Ok(None);
        }
        let partitions = partition_candidates(join.candidates, item_count);
        let evaluate =
            |index: usize| evaluate_partition(items, id_map, radius, index, &partitions[index]);
        map_in_parallel(partitions.len(), evaluate).map(Some)
    })
}

/// Divides the pairs by their first id, into ranges of [`PARTITION_SIZE`].
fn partition_candidates(tasks: Vec<Vec<[Id; 2]>>, item_count: usize) -> Vec<Vec<[Id; 2]>> {
    let mut sizes = vec![0; item_count.div_ceil(PARTITION_SIZE)];
    for pairs in &tasks {
        pairs.iter().for_each(|&[a, _]| sizes[a as usize / PARTITION_SIZE] += 1);
    }
    let mut partitions: Vec<_> = sizes.into_iter().map(Vec::with_capacity).collect();
    for pairs in tasks {
        pairs.iter().for_each(|&[a, b]| partitions[a as usize / PARTITION_SIZE].push([a, b]));
    }
    partitions
}

/// Those of a partition's candidates that are within `radius`, ordered by `a`, distance and `b`.
fn evaluate_partition(
    items: &Build<'_>,
    id_map: IdMap<'_>,
    radius: f64,
    partition_index: usize,
    candidates: &[[Id; 2]],
) -> Result<Vec<Pair<f64>>> {
    let mut partners = ScratchVec::from_elem(0, candidates.len());
    let buckets = candidates.iter().map(|&[a, _]| a % PARTITION_SIZE as Id);
    let offsets =
        crate::build::BucketOffsets::sort(PARTITION_SIZE.ilog2(), buckets, |index, position| {
            [_, partners[position]] = candidates[index];
        });

    let mut pairs = ScratchVec::new();
    let mut distinct_partners = VisitedSet::new(items.len());
    let mut hits = ScratchVec::new();
    for bucket in 0..PARTITION_SIZE as Id {
        let a = (partition_index * PARTITION_SIZE) as Id + bucket;
        let partners = &partners[offsets.span(bucket, 1)];
        if partners.is_empty() || id_map.is_deleted(a) {
            continue;
        }
        distinct_partners.clear();
        distinct_partners.extend(partners.iter().copied());
        hits.clear();
        collect_hits(items, a, distinct_partners.ids(), radius, &mut hits)?;
        sort_hits(&mut hits);
        let live_hits = hits.iter().filter(|hit| !id_map.is_deleted(hit.id as Id));
        let a = id_map.get_external_id(a);
        pairs.extend(live_hits.map(|hit| Pair {
            a,
            b: id_map.get_external_id(hit.id as Id),
            distance: hit.distance(),
        }));
    }
    Ok(pairs.to_vec())
}
