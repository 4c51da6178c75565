//! The traits that an algorithm implements to become an index.

use super::Builder;
use crate::build::Build;
use crate::error::{Error, Need, Result};
use crate::hooks::{KnnGraph, SelfJoin};
use crate::items::Item;
use crate::metric::{Id, Metric, Profile};
use crate::query::QueryStats;
use crate::search::{Flow, QueryBatch, Search, cost};
use crate::space::Space;

/// The [description](Structure::summary) of an index that searches by linear scan.
pub const NO_STRUCTURE: &str = "nothing";

/// What an algorithm builds: the part of an index that is not the items.
pub trait Structure: Sized + Send + Sync {
    /// The settings.
    type Builder: Builder<Structure = Self>;
    /// The name in errors and in saved files.
    const NAME: &'static str;
    /// Increment it when the fields or their meaning change. Saved structures are then rebuilt.
    const LAYOUT: u32 = 1;
    /// Whether the algorithm promises the scan's hits. An approximate one does not, even where it
    /// builds no structure.
    const IS_EXACT: bool = true;

    /// Whether, with these settings, it supports a non-metric distance.
    fn serves_non_metric(settings: &Self::Builder, profile: &Profile) -> bool {
        let _ = (settings, profile);
        false
    }

    /// Rejects a non-metric distance, unless [`serves_non_metric`](Self::serves_non_metric) accepts
    /// it. Every build calls this first.
    fn check_metric_supported(settings: &Self::Builder, profile: &Profile) -> Result<()> {
        if profile.triangle || Self::serves_non_metric(settings, profile) {
            return Ok(());
        }
        Err(Error::Unsupported { index: Self::NAME, reason: Need::Metric })
    }

    /// Whether its bounds rely on the triangle inequality, which is then validated after the build.
    fn needs_triangle_inequality(&self) -> bool {
        true
    }

    /// Whether searches return exactly what the scan returns.
    fn is_exact(&self) -> bool {
        Self::IS_EXACT
    }

    /// The number of queries that gain from sharing a [batch](Algorithm::search_batch).
    fn preferred_batch_size(&self) -> usize {
        1
    }

    /// Ids in an order that keeps near items together, if it has one. They may repeat or be missing.
    fn order(&self) -> Vec<Id> {
        Vec::new()
    }

    /// The [cost] of the work in `stats` other than distance computations.
    fn estimate_overhead(&self, stats: &QueryStats, profile: &Profile) -> f64 {
        let dimension = profile.coordinates.map_or(1, |coordinates| coordinates.dimension);
        stats.projections as f64 * cost::PROJECTION * dimension as f64
            + stats.bounds as f64 * cost::ROW
            + stats.pages as f64 * cost::SORTED_BUCKET
    }

    /// Its heap size in bytes.
    fn bytes(&self) -> usize;

    /// A description in a few words, such as "32 pivots".
    fn summary(&self) -> String {
        Self::NAME.into()
    }

    /// Whether a search of `item_count` items, at least one, would stay in bounds and terminate.
    /// A loaded structure that fails this is rebuilt.
    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        let _ = (item_count, profile);
        true
    }
}

/// An algorithm that needs only distances, coordinates or views.
///
/// Only [`build`](Self::build) and [`search`](Self::search) are required. The other methods let an
/// algorithm do a job faster than their defaults, with the same hits.
pub trait Algorithm: Structure {
    /// Builds the structure. The result must not depend on the number of threads.
    ///
    /// It may return [`Error::NoStructure`] where a linear scan would be faster. The build then
    /// succeeds, with an index that scans.
    fn build(settings: &Self::Builder, build: &Build<'_>) -> Result<Self>;

    /// Builds on other items with this structure's plan, unless that no longer fits. It saves an
    /// [`Updatable`](crate::Updatable) the planning.
    fn replan(&self, build: &Build<'_>) -> Result<Option<Self>> {
        let _ = build;
        Ok(None)
    }

    /// The structure of a subset of its items, if that is much cheaper than a build. `build` holds the
    /// subset, and `new_ids` maps each id to its id there. The result must hold nothing of the other items.
    fn retain(
        &self,
        settings: &Self::Builder,
        build: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        let _ = (settings, build, new_ids);
        Ok(None)
    }

    /// Evaluates every item that may be a hit.
    fn search(&self, search: &mut Search<'_, '_>) -> Flow;

    /// Evaluates every item that may be a hit within `radius`, if it can do so cheaply. Returns whether
    /// that has answered the query. If not, another structure can [continue](Search::allow_reevaluation).
    fn search_nearby(&self, search: &mut Search<'_, '_>, radius: f64) -> Flow<bool> {
        let _ = (search, radius);
        Ok(false)
    }

    /// Answers several queries, which can share their reads. The default is a loop.
    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        for search in batch {
            let _ = self.search(search);
        }
    }

    /// Proposes the pairs of all the items at once, if that is faster than a range query for each.
    /// Returns whether it has. The default declines.
    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let _ = join;
        Ok(false)
    }

    /// Fills all the rows of a k-NN graph, if that is faster than a query for each item. Returns
    /// whether it has. The default declines.
    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        let _ = graph;
        Ok(false)
    }
}

/// An algorithm that needs the items themselves, and so supports only some types and metrics.
/// Every [`Algorithm`] is one, for all of them.
///
/// In a batch, the query of a search is `queries[search.query().index]`.
pub trait TypedAlgorithm<T: Item + ?Sized, M: Metric<T>>: Structure {
    /// Like [`Algorithm::build`], with the items.
    fn build_on(settings: &Self::Builder, space: &Space<T, M>, build: &Build<'_>) -> Result<Self>;

    /// Like [`Algorithm::replan`].
    fn replan_on(&self, build: &Build<'_>) -> Result<Option<Self>> {
        let _ = build;
        Ok(None)
    }

    /// Like [`Algorithm::retain`].
    fn retain_on(
        &self,
        settings: &Self::Builder,
        build: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        let _ = (settings, build, new_ids);
        Ok(None)
    }

    /// Like [`Algorithm::search`], with the items and the query.
    fn search_for(&self, space: &Space<T, M>, query: &T, search: &mut Search<'_, '_>) -> Flow;

    /// Like [`Algorithm::search_batch`], with the items and the queries.
    fn search_batch_for(
        &self,
        space: &Space<T, M>,
        queries: &[&T],
        batch: &mut QueryBatch<'_, '_>,
    ) {
        for search in batch {
            let _ = self.search_for(space, queries[search.query().index], search);
        }
    }

    /// Like [`Algorithm::join_self`].
    fn join_self_on(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let _ = join;
        Ok(false)
    }

    /// Like [`Algorithm::build_knn_graph`].
    fn build_knn_graph_on(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        let _ = graph;
        Ok(false)
    }
}

impl<T: Item + ?Sized, M: Metric<T>, A: Algorithm> TypedAlgorithm<T, M> for A {
    fn build_on(settings: &Self::Builder, _: &Space<T, M>, build: &Build<'_>) -> Result<Self> {
        A::build(settings, build)
    }

    fn replan_on(&self, build: &Build<'_>) -> Result<Option<Self>> {
        self.replan(build)
    }

    fn retain_on(
        &self,
        settings: &Self::Builder,
        build: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        self.retain(settings, build, new_ids)
    }

    #[inline]
    fn search_for(&self, _: &Space<T, M>, _: &T, search: &mut Search<'_, '_>) -> Flow {
        self.search(search)
    }

    fn search_batch_for(&self, _: &Space<T, M>, _: &[&T], batch: &mut QueryBatch<'_, '_>) {
        self.search_batch(batch);
    }

    fn join_self_on(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        self.join_self(join)
    }

    fn build_knn_graph_on(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        self.build_knn_graph(graph)
    }
}
