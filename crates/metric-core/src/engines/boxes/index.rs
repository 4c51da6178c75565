//! The structure of every tree of boxes, given its rule for splitting points.

use std::fmt::Debug;
use std::marker::PhantomData;

use super::{BoxTree, Group};
use crate::algorithm::{
    Algorithm, Build, Builder, Error, Flow, Id, KnnGraph, Need, Profile, Result, Search, SelfJoin,
    Structure,
};

/// What distinguishes one kind of tree from the others.
pub trait SplitRule: Debug + Sized + 'static {
    /// See [`Structure::Builder`].
    type Builder: Builder<Structure = BoxIndex<Self>>;
    /// See [`Structure::NAME`].
    const NAME: &'static str;
    /// Whether each child is also bounded by a sphere about its centroid. The greater bound is used.
    const HAS_SPHERES: bool = false;

    /// The maximum number of points in a leaf, or the error for these settings or this dimension.
    fn select_leaf_size(settings: &Self::Builder, dimension: usize) -> Result<usize>;

    /// Divides more than `leaf_size` points into from 2 to [`WIDTH`](super::WIDTH) groups, none of them empty.
    fn split_group(group: Group<'_>, leaf_size: usize) -> Vec<Group<'_>>;
}

/// A tree of boxes whose points were split by `R`.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(bound = ""))]
pub struct BoxIndex<R>(BoxTree, PhantomData<fn() -> R>);

impl<R: SplitRule> Structure for BoxIndex<R> {
    type Builder = R::Builder;
    const NAME: &'static str = R::NAME;

    fn serves_non_metric(_: &Self::Builder, profile: &Profile) -> bool {
        profile.coordinates.is_some()
    }

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn order(&self) -> Vec<Id> {
        self.0.list_ids()
    }

    fn bytes(&self) -> usize {
        self.0.heap_size()
    }

    fn summary(&self) -> String {
        format!("boxes on {} coordinates", self.0.transform.dimension())
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        self.0.is_valid(item_count, profile)
    }
}

impl<R: SplitRule> Algorithm for BoxIndex<R> {
    fn build(settings: &R::Builder, build: &Build<'_>) -> Result<Self> {
        let coordinates = build.profile().coordinates;
        let leaf_size = R::select_leaf_size(
            settings,
            coordinates.map_or(0, |coordinates| coordinates.dimension),
        )?;
        let tree = match coordinates {
            _ if build.is_empty() => BoxTree::default(),
            None => return Err(Error::Unsupported { index: R::NAME, reason: Need::Coordinates }),
            Some(coordinates) => {
                BoxTree::build(build, coordinates, R::HAS_SPHERES, leaf_size, &|group| {
                    R::split_group(group, leaf_size)
                })?
            }
        };
        Ok(Self(tree, PhantomData))
    }

    #[inline]
    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        self.0.search(search)
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        self.0.join_self(join)
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        self.0.build_knn_graph(graph)
    }
}
