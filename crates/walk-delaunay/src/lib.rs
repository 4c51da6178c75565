#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod classic;
mod frontier;
mod graph;
mod grid;
mod transform;
mod triangulate;
mod walk;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Builder, Flow, Indexed, Need, Options, Profile, Search, Structure,
};
use metric_core::{Coordinates, Norm};

use crate::graph::Graph;

/// The Delaunay walk. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "Voronoi"))]
pub type Delaunay<T, M> = Indexed<T, M, DelaunayGraph>;

/// The settings of a [`Delaunay`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct DelaunayBuilder {
    classic: bool,
    options: Options,
}

impl DelaunayBuilder {
    /// Walks as the textbook does: from one fixed point, calling the metric at every step.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }
}

impl Builder for DelaunayBuilder {
    type Structure = DelaunayGraph;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// The structure of a [`Delaunay`].
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct DelaunayGraph {
    graph: Graph,
    is_classic: bool,
}

impl Structure for DelaunayGraph {
    type Builder = DelaunayBuilder;
    const NAME: &'static str = "delaunay";

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn bytes(&self) -> usize {
        self.graph.heap_size()
    }

    fn summary(&self) -> String {
        "a triangulation".into()
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        profile.coordinates.is_some_and(|coordinates| coordinates.dimension == 2)
            && self.graph.is_valid(item_count)
    }
}

impl Algorithm for DelaunayGraph {
    fn build(settings: &DelaunayBuilder, build: &Build<'_>) -> Result<Self> {
        let is_plane = |coordinates| {
            matches!(
                coordinates,
                Coordinates { norm: Norm::L2, tight: true, sphere: None, dimension: 2, .. }
            )
        };
        if !build.is_empty() && !build.profile().coordinates.is_some_and(is_plane) {
            return Err(Error::Unsupported { index: Self::NAME, reason: Need::Plane });
        }
        Ok(Self { graph: Graph::build(build)?, is_classic: settings.classic })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        if self.is_classic {
            classic::search(&self.graph, search)
        } else {
            walk::search(&self.graph, search)
        }
    }
}
