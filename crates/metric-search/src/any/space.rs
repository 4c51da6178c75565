//! A space whose item and metric types are erased.

use std::fmt;
use std::sync::Arc;

use metric_core::items::Store;
use metric_core::prelude::*;
use metric_core::{Distance, Error, ItemError, Profile, Result};

use super::index::SaveFn;
use super::{AnyIndex, Items, Storable};
use crate::AutoBuilder;

/// The type of the distances that the metric returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum DistanceType {
    /// Any type of integer.
    Integer,
    /// `f32`.
    F32,
    /// `f64`.
    F64,
}

impl DistanceType {
    fn from_type<D: Distance>() -> Self {
        match (D::INTEGER, size_of::<D>()) {
            (true, _) => Self::Integer,
            (false, 4) => Self::F32,
            (false, _) => Self::F64,
        }
    }

    /// The shortest text that reads back as this distance.
    pub fn display(self, distance: f64) -> impl fmt::Display {
        fmt::from_fn(move |f| match self {
            Self::Integer => write!(f, "{}", distance as u64),
            Self::F32 => write!(f, "{}", distance as f32),
            Self::F64 => write!(f, "{distance}"),
        })
    }
}

/// A [`Space`] whose item and metric types are erased. Clones share the items.
/// [`MetricEntry::space`](crate::catalogue::MetricEntry::space) makes one under a named metric.
#[derive(Clone)]
pub struct AnySpace(Arc<dyn ErasedSpace>);

trait ErasedSpace: Send + Sync {
    fn items(&self) -> Items;
    fn metric(&self) -> &str;
    fn profile(&self) -> &Profile;
    fn distance_type(&self) -> DistanceType;
    fn distance(&self, queries: &Items, position: usize, id: usize) -> Result<f64>;
    fn find_invalid_queries(&self, queries: &Items) -> Result<Vec<(usize, ItemError)>>;
    fn build(&self, settings: &AutoBuilder) -> Result<AnyIndex>;
}

struct TypedSpace<T: Storable + ?Sized, M> {
    space: Space<T, M>,
    save: Option<SaveFn<T, M>>,
}

impl AnySpace {
    /// Erases the types of a space, such as one under a closure. Its indexes cannot be saved.
    pub fn new<T: Storable + ?Sized, M: Metric<T> + 'static>(space: Space<T, M>) -> Self {
        Self::with_save_fn(space, None)
    }

    pub(super) fn with_save_fn<T: Storable + ?Sized, M: Metric<T> + 'static>(
        space: Space<T, M>,
        save: Option<SaveFn<T, M>>,
    ) -> Self {
        Self(Arc::new(TypedSpace { space, save }))
    }

    /// The items.
    pub fn items(&self) -> Items {
        self.0.items()
    }

    /// The name of the metric.
    pub fn metric(&self) -> &str {
        self.0.metric()
    }

    /// What the metric declares for these items.
    pub fn profile(&self) -> &Profile {
        self.0.profile()
    }

    /// The type of the distances that the metric returns.
    pub fn distance_type(&self) -> DistanceType {
        self.0.distance_type()
    }

    /// The distance from a query, at a position in its list, to an item.
    pub fn distance(&self, queries: &Items, position: usize, id: usize) -> Result<f64> {
        self.0.distance(queries, position, id)
    }

    /// The position and the error of each query that the metric rejects.
    pub fn find_invalid_queries(&self, queries: &Items) -> Result<Vec<(usize, ItemError)>> {
        self.0.find_invalid_queries(queries)
    }

    /// Builds an index, with the errors of [`Builder::build`].
    pub fn build(&self, settings: &AutoBuilder) -> Result<AnyIndex> {
        self.0.build(settings)
    }
}

impl<T: Storable + ?Sized, M: Metric<T> + 'static> ErasedSpace for TypedSpace<T, M> {
    fn items(&self) -> Items {
        Items::new::<T>(self.space.shared_items())
    }

    fn metric(&self) -> &str {
        self.space.metric().name()
    }

    fn profile(&self) -> &Profile {
        self.space.profile()
    }

    fn distance_type(&self) -> DistanceType {
        DistanceType::from_type::<M::Distance>()
    }

    fn distance(&self, queries: &Items, position: usize, id: usize) -> Result<f64> {
        let query = queries.store::<T>()?.get(position);
        self.space.check(query).map_err(Error::Query)?;
        Ok(self.space.metric().distance(query, &self.space[id]).to_f64())
    }

    fn find_invalid_queries(&self, queries: &Items) -> Result<Vec<(usize, ItemError)>> {
        let queries = queries.iter_range::<T>(0..queries.len())?.enumerate();
        let check = |(position, query)| Some((position, self.space.check(query).err()?));
        Ok(queries.filter_map(check).collect())
    }

    fn build(&self, settings: &AutoBuilder) -> Result<AnyIndex> {
        Ok(AnyIndex::new(Updatable::new(settings.build(self.space.clone())?), self.save))
    }
}

impl fmt::Debug for AnySpace {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnySpace").field(&self.items()).field(&self.metric()).finish()
    }
}
