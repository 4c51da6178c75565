//! The type behind every index, its builders, the scan, updates and saving.

mod any;
mod builder;
mod lifecycle;
#[cfg(feature = "serde")]
pub(crate) mod saved;
mod scan;
mod search;
mod structure;
mod updatable;

use std::fmt;
use std::iter::once;
use std::ops::Range;

pub use self::any::AnyStructure;
pub use self::builder::{Builder, PlainBuilder};
use self::lifecycle::StaticIndex;
pub use self::scan::{NoStructure, Scan};
pub use self::structure::{Algorithm, NO_STRUCTURE, Structure, TypedAlgorithm};
pub use self::updatable::{Compaction, Updatable};
use crate::build::{Build, NearPairs, Options};
use crate::error::{Error, Result};
use crate::items::Item;
use crate::metric::{Calibration, Id, Metric, Profile, Tolerance};
use crate::query::{Answer, Answers, Chunk, MetricIndex, Pair, Request};
use crate::search::{IdMap, SCAN_BATCH_SIZE};
use crate::space::{ErasedSpace, Space, WithQueries};

/// The work of a build.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct BuildStats {
    /// The number of distance computations.
    pub calls: u64,
}

/// A space and the structure that searches it. Each index, such as [`Scan`](crate::Scan), is a
/// name for this type with its own structure, so they all have the same methods.
pub struct Indexed<T: Item + ?Sized, M, S: Structure> {
    pub(crate) space: Space<T, M>,
    pub(crate) structure: Option<S>,
    pub(crate) settings: S::Builder,
    pub(crate) stats: BuildStats,
    pub(crate) was_rebuilt: bool,
}

// On one instance of the type, so that `Scan::builder()` needs no item or metric to be inferred.
impl<S: Structure> Indexed<(), (), S> {
    /// The default settings, to change and then [`build`](Builder::build) on any space.
    pub fn builder() -> S::Builder {
        S::Builder::default()
    }
}

impl<T: Item + ?Sized, M: Metric<T>, S: TypedAlgorithm<T, M>> Indexed<T, M, S> {
    /// Builds the index, with settings chosen from the data.
    ///
    /// # Errors
    ///
    /// [`Error::Unsupported`] if the index does not support the metric, and [`Error::TooLarge`]
    /// above one of its limits. With a custom distance, also [`Error::NotAMetric`],
    /// [`Error::Distance`] or [`Error::Metric`].
    pub fn new(space: Space<T, M>) -> Result<Self> {
        S::Builder::default().build(space)
    }

    /// **For the authors of indexes.** Lets `refit` change the structure to suit some queries. It
    /// gets their ids, which follow those of the items and are valid only for [`Build::search`].
    pub fn refit(
        &mut self,
        queries: &[&T],
        refit: impl FnOnce(&mut S, &Build<'_>, Range<Id>) -> Result<()>,
    ) -> Result<()> {
        for (position, query) in queries.iter().enumerate() {
            self.space.check(query).map_err(|cause| Error::Query(cause).in_batch(position))?;
        }
        let Some(structure) = &mut self.structure else { return Ok(()) };
        let item_count = self.space.len();
        let space = WithQueries { space: &self.space, queries };
        let build = Build::new(&space, item_count, self.space.profile(), self.settings.options());
        refit(structure, &build, item_count as Id..(item_count + queries.len()) as Id)
    }

    fn without_structure(settings: &S::Builder, space: Space<T, M>) -> Self {
        let settings = settings.clone();
        Self { space, structure: None, settings, stats: BuildStats::default(), was_rebuilt: false }
    }

    fn erase_types(&mut self) -> &mut dyn StaticIndex {
        self
    }

    /// Builds the structure with the plan of `template`, if that still fits and the metric needs no
    /// validation. Returns whether it did.
    fn reuse_plan(&mut self, template: &Self) -> Result<bool> {
        let space = &self.space;
        if let Some(template_structure) = &template.structure
            && space.profile().trusted
        {
            let build = Build::new(space, space.len(), space.profile(), self.settings.options());
            if let Some(structure) = template_structure.replan_on(&build)? {
                self.structure = Some(structure);
                self.stats.calls = build.calls();
            }
        }
        Ok(self.structure.is_some())
    }
}

impl<T: Item + ?Sized, M: Metric<T>, S: TypedAlgorithm<T, M>> StaticIndex for Indexed<T, M, S> {
    fn erased_space(&self) -> &dyn ErasedSpace {
        &self.space
    }

    fn item_count(&self) -> usize {
        self.space.len()
    }

    fn metric_profile(&self) -> &Profile {
        self.space.profile()
    }

    fn calibration(&self) -> Calibration {
        self.space.calibration()
    }

    fn set_calibration(&mut self, calibration: Calibration) {
        self.space.set_calibration(calibration);
    }

    fn options_mut(&mut self) -> &mut Options {
        self.settings.options()
    }

    fn distance_count_mut(&mut self) -> &mut u64 {
        &mut self.stats.calls
    }

    fn check_metric_supported(&self) -> Result<()> {
        S::check_metric_supported(&self.settings, self.space.profile())
    }

    fn build_structure(
        &mut self,
        options: &Options,
        near_pairs: Option<&NearPairs>,
    ) -> Result<bool> {
        let mut build = Build::new(&self.space, self.space.len(), self.space.profile(), options);
        build.near_pairs = near_pairs;
        match S::build_on(&self.settings, &self.space, &build) {
            Ok(structure) => self.structure = Some(structure),
            Err(Error::NoStructure) => {}
            Err(error) => return Err(error),
        }
        self.stats.calls += build.calls();
        Ok(self.structure.as_ref().is_some_and(S::needs_triangle_inequality))
    }

    fn clear_structure(&mut self) {
        self.structure = None;
    }

    #[cfg(feature = "serde")]
    fn compute_raw_distance(&self, a: usize, b: usize) -> f64 {
        crate::metric::Distance::to_f64(
            self.space.metric().distance(&self.space[a], &self.space[b]),
        )
    }

    #[cfg(feature = "serde")]
    fn compute_raw_coordinates(&self, id: usize, point: &mut [f64]) {
        self.space.metric().coordinates(&self.space[id], point);
    }
}

impl<T: Item + ?Sized, M, S: Structure> Indexed<T, M, S> {
    /// The items and the metric.
    pub fn space(&self) -> &Space<T, M> {
        &self.space
    }

    /// What the algorithm built. It is `None`, and queries scan, if a custom distance could not be
    /// shown to satisfy the triangle inequality, as when too few items are near each other. It is also
    /// `None` for a segment of an [`Updatable`] that is too small to index, or whose build was
    /// deferred.
    pub fn structure(&self) -> Option<&S> {
        self.structure.as_ref()
    }

    /// Whether loading had to rebuild the structure. Saving again avoids that on the next load.
    pub fn was_rebuilt(&self) -> bool {
        self.was_rebuilt
    }

    /// The settings that it was built with.
    pub fn settings(&self) -> &S::Builder {
        &self.settings
    }

    /// The work that the build took.
    pub fn build_stats(&self) -> BuildStats {
        self.stats
    }
}

impl<T: Item + ?Sized, M: Metric<T>, S: TypedAlgorithm<T, M>> MetricIndex for Indexed<T, M, S> {
    type Item = T;
    type Distance = M::Distance;

    fn search(&self, query: &T, request: &Request<'_, M::Distance>) -> Result<Answer<M::Distance>> {
        search::search_one(self, once((self, IdMap::default())), query, request)
    }

    fn search_chunk(
        &self,
        chunk: Chunk<'_, T>,
        request: &Request<'_, f64>,
        answers: &mut Answers,
    ) -> Result<()> {
        search::search_chunk(self, once((self, IdMap::default())), chunk, request, answers)
    }

    fn find_pairs_by_hook(&self, radius: f64) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
        self.run_join_hook(IdMap::default(), radius)
    }

    fn find_graph_by_hook(&self, k: usize) -> Result<Option<Answers>> {
        self.run_graph_hook(IdMap::default(), k)
    }

    fn preferred_batch_size(&self) -> usize {
        // Few items are cheap to prepare for a chunk, and the state of a small chunk stays in the cache.
        const MIN_ITEMS_PER_QUERY: usize = 8;
        const MIN_SHARED_BATCH_SIZE: usize = 128;
        let batch_size = self.structure.as_ref().map_or(SCAN_BATCH_SIZE, S::preferred_batch_size);
        batch_size.min(MIN_SHARED_BATCH_SIZE.max(self.len() / MIN_ITEMS_PER_QUERY))
    }

    fn ids_in_locality_order(&self) -> Vec<usize> {
        complete_order(self.structure.as_ref().map(S::order).unwrap_or_default(), self.len())
    }

    fn len(&self) -> usize {
        self.space.len()
    }

    fn get(&self, id: usize) -> Option<&T> {
        self.space.get(id)
    }

    fn is_exact(&self) -> bool {
        self.structure.as_ref().map_or(S::IS_EXACT, S::is_exact)
    }

    fn tolerance(&self) -> Tolerance {
        self.space.profile().tolerance
    }

    fn bytes(&self) -> usize {
        self.structure.as_ref().map_or(0, S::bytes)
    }

    fn summary(&self) -> String {
        self.structure.as_ref().map_or(NO_STRUCTURE.into(), S::summary)
    }

    fn profile(&self) -> &Profile {
        self.space.profile()
    }

    fn is_metric(&self) -> bool {
        let is_validated = self.structure.as_ref().is_some_and(S::needs_triangle_inequality);
        self.profile().triangle && (self.profile().is_built_in || is_validated)
    }
}

/// Each id below `item_count` once: those in `partial_order` first, and then the rest.
fn complete_order(partial_order: Vec<Id>, item_count: usize) -> Vec<usize> {
    let mut is_missing = vec![true; item_count];
    let ids = partial_order.into_iter().map(|id| id as usize).chain(0..item_count);
    ids.filter(|&id| is_missing.get_mut(id).is_some_and(std::mem::take)).collect()
}

impl<T: Item + ?Sized, M, S: Structure> fmt::Debug for Indexed<T, M, S> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct(S::NAME).field("len", &self.space.len()).finish_non_exhaustive()
    }
}

/// The part of an index's documentation that all share.
#[doc(hidden)]
#[macro_export]
macro_rules! methods_by_task {
    () => {
        "# Methods by task

Import the `prelude` for the traits.

| To | Call |
|---|---|
| build | [`new`](Indexed::new), or [`builder`](Indexed::builder) and then [`build`](prelude::Builder::build) |
| find the k nearest (k-NN) | [`nearest`](prelude::Queries::nearest), [`neighbors`](prelude::Queries::neighbors) |
| find all within a radius (a range query) | [`within`](prelude::Queries::within), [`nearest_within`](prelude::Queries::nearest_within) |
| filter, set a budget, count the work | [`search`](prelude::MetricIndex::search), with a [`Request`](prelude::Request) |
| run many queries | [`search_batch`](prelude::Queries::search_batch), [`pairs_with`](prelude::Queries::pairs_with) |
| find duplicates, or a k-NN graph | [`pairs`](prelude::Queries::pairs), [`groups`](prelude::Queries::groups), [`clusters`](prelude::Queries::clusters), [`neighbor_graph`](prelude::Queries::neighbor_graph) |
| insert and remove | [`Updatable::new`](prelude::Updatable::new) |
| save and load | `save` and `load`, with the `serde` feature |

# Errors

An invalid item is rejected when its [`Space`](prelude::Space) is created. A build fails with
[`Error::Unsupported`] for a metric that the index does not support, [`Error::TooLarge`] above a limit,
and [`Error::NotAMetric`] for a custom distance that violates an axiom. An invalid query is
an [`Error::Query`]."
    };
}
