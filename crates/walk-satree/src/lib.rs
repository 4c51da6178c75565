#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod bounds;
mod build;
mod queue;
mod search;
mod tree;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Builder, Flow, Indexed, Options, Profile, Search, Structure,
};

use crate::tree::Tree;

/// The spatial approximation tree. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "spatial approximation tree"))]
pub type SaTree<T, M> = Indexed<T, M, SaTreeNodes>;

/// The order in which a search for the nearest items expands nodes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub enum Traversal {
    /// The nearest child's whole subtree, then the next child's. It has the least overhead.
    DepthFirst,
    /// Always the node with the least bound. It computes the fewest distances.
    BestFirst,
}

/// The settings of a [`SaTree`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct SaTreeBuilder {
    traversal: Option<Traversal>,
    classic: bool,
    options: Options,
}

impl SaTreeBuilder {
    /// Sets the order of the search. The default is best-first for an expensive metric and in the
    /// classic form, and otherwise depth-first.
    pub fn traversal(self, traversal: Traversal) -> Self {
        Self { traversal: Some(traversal), ..self }
    }

    /// Builds the tree as published: nearest items first, and only the paper's bounds.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }
}

impl Builder for SaTreeBuilder {
    type Structure = SaTreeNodes;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// The structure of a [`SaTree`].
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct SaTreeNodes {
    tree: Tree,
    traversal: Option<Traversal>,
}

impl Structure for SaTreeNodes {
    type Builder = SaTreeBuilder;
    const NAME: &'static str = "satree";

    fn bytes(&self) -> usize {
        self.tree.heap_size()
    }

    fn summary(&self) -> String {
        "a tree of items".into()
    }

    fn is_valid(&self, item_count: usize, _: &Profile) -> bool {
        self.tree.is_valid(item_count)
    }
}

impl Algorithm for SaTreeNodes {
    fn build(settings: &SaTreeBuilder, build: &Build<'_>) -> Result<Self> {
        Ok(Self {
            tree: build::build_tree(build, settings.classic)?,
            traversal: settings.traversal,
        })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let query = search.query();
        let traversal = match self.traversal {
            // With a fixed radius, every order expands the same nodes.
            _ if query.k == usize::MAX => Traversal::DepthFirst,
            Some(traversal) => traversal,
            None if self.tree.is_classic || query.minimizes_distance_count => Traversal::BestFirst,
            None => Traversal::DepthFirst,
        };
        search::search_tree(&self.tree, traversal, search)
    }
}
