#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod beam;
mod build;
mod build_scorer;
mod calibration;
mod duplicates;
mod graph;
mod layers;
mod retain;
mod search;
mod sketch;
mod tuning;

use std::borrow::Borrow;
use std::ops::Range;

pub use metric_core::{self, Error, Result};

use metric_core::Metric;
use metric_core::algorithm::{
    Algorithm, Build, Builder, Flow, Id, Indexed, Options, Profile, QueryStats, Search, Structure,
    cost,
};
use metric_core::items::Item;

use crate::graph::ProximityGraph;
use crate::tuning::Tuning;

const DEFAULT_RECALL: f64 = 0.95;
const MIN_TUNING_QUERY_COUNT: usize = 16;

/// The core's prelude, and [`Tune`].
pub mod prelude {
    pub use metric_core::prelude::*;

    pub use crate::Tune;
}

/// The navigable graph. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "ANN", "HNSW", "approximate nearest neighbor"))]
pub type Graph<T, M> = Indexed<T, M, TunedGraph>;

/// The settings of a [`Graph`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct GraphBuilder {
    recall: Option<f64>,
    options: Options,
}

impl GraphBuilder {
    /// Sets the fraction of the true hits to find, on average over queries that are like the items.
    /// It must be above 0 and at most 1. At 1, the index is an exact scan. The default is 0.95.
    pub fn recall(self, recall: f64) -> Self {
        Self { recall: Some(recall), ..self }
    }
}

impl Builder for GraphBuilder {
    type Structure = TunedGraph;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// What a [`Graph`] builds: the graph and its stopping rules.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TunedGraph {
    graph: ProximityGraph,
    tuning: Tuning,
}

impl Structure for TunedGraph {
    type Builder = GraphBuilder;
    const NAME: &'static str = "graph";
    const IS_EXACT: bool = false;
    const LAYOUT: u32 = 4;

    fn serves_non_metric(_: &Self::Builder, _: &Profile) -> bool {
        true
    }

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn order(&self) -> Vec<Id> {
        self.graph.ids.clone()
    }

    fn estimate_overhead(&self, stats: &QueryStats, profile: &Profile) -> f64 {
        let dimension = profile.coordinates.map_or(0, |coordinates| coordinates.dimension);
        stats.projections as f64 * cost::PROJECTION * dimension as f64
            + stats.bounds as f64 * cost::NODE
    }

    fn bytes(&self) -> usize {
        self.graph.heap_size()
    }

    fn summary(&self) -> String {
        self.graph.description()
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        self.graph.is_valid(item_count, profile) && self.tuning.is_valid()
    }
}

impl Algorithm for TunedGraph {
    fn build(settings: &GraphBuilder, build: &Build<'_>) -> Result<Self> {
        let recall = settings.recall.unwrap_or(DEFAULT_RECALL);
        if !(recall > 0.0 && recall <= 1.0) {
            return Err(Error::parameter("recall", recall, "a value in (0, 1]"));
        }
        if recall == 1.0 {
            return Err(Error::NoStructure);
        }
        let graph = ProximityGraph::build(build)?;
        let tuning = Tuning::from_items(&graph, build, recall)?;
        if tuning.has_calibration() { Ok(Self { graph, tuning }) } else { Err(Error::NoStructure) }
    }

    fn retain(
        &self,
        _: &Self::Builder,
        _: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        Ok(self.graph.retain(new_ids).map(|graph| Self { graph, tuning: self.tuning.clone() }))
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        self.graph.search(&self.tuning, search)
    }
}

/// Tuning a [`Graph`] on queries of your own.
pub trait Tune<T: ?Sized> {
    /// Sets the stopping rules again, so that queries like these reach the recall. Give a few
    /// hundred: with fewer, the rules keep a wider margin. The rules are saved with the index, but a
    /// rebuild, as by [`Updatable`](prelude::Updatable), tunes on the items again.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] for fewer than 16 queries, [`Error::InBatch`] for an invalid query,
    /// and any error of the metric. The index is then unchanged.
    fn tune(&mut self, queries: &[impl Borrow<T>]) -> Result<()>;
}

impl<T: Item + ?Sized, M: Metric<T>> Tune<T> for Graph<T, M> {
    fn tune(&mut self, queries: &[impl Borrow<T>]) -> Result<()> {
        // An index without a graph has nothing to refit, but rejects the same arguments.
        check_query_count(queries.len())?;
        let queries: Vec<&T> = queries.iter().map(Borrow::borrow).collect();
        self.refit(&queries, TunedGraph::tune)
    }
}

impl TunedGraph {
    /// [`Tune::tune`] on the structure alone, as a callback for [`Indexed::refit`].
    pub fn tune(&mut self, build: &Build<'_>, query_ids: Range<Id>) -> Result<()> {
        check_query_count(query_ids.len())?;
        self.tuning = self.tuning.fit_queries(&self.graph, build, query_ids)?;
        Ok(())
    }
}

fn check_query_count(query_count: usize) -> Result<()> {
    if query_count < MIN_TUNING_QUERY_COUNT {
        let expected = format!("at least {MIN_TUNING_QUERY_COUNT} queries");
        return Err(Error::parameter("queries", query_count, expected));
    }
    Ok(())
}
