//! An index whose item and metric types are erased.

use std::fmt;
use std::io::Write;
use std::ops::{Deref, Range};

use metric_core::prelude::*;
use metric_core::{BuildStats, Error, Result};

use super::dyn_index::AsMetricIndex;
use super::{AnySpace, DynIndex, Items, Storable};
use crate::{Auto, Choice};

/// An [`Updatable`] [`Auto`] whose item and metric types are erased. Query it through [`DynIndex`].
pub struct AnyIndex(pub(super) Box<dyn ErasedIndex>);

pub(super) type SaveFn<T, M> = fn(&Updatable<Auto<T, M>>, &mut dyn Write) -> Result<()>;

pub(super) trait ErasedIndex: DynIndex {
    fn space(&self) -> AnySpace;
    fn choice(&self) -> Option<&Choice>;
    fn build_stats(&self) -> BuildStats;
    fn extend(&mut self, items: &Items) -> Result<Range<usize>>;
    fn remove(&mut self, id: usize) -> bool;
    fn compact(&mut self) -> Result<()>;
    fn tune(&mut self, queries: &Items) -> Result<()>;
    fn next_id(&self) -> usize;
    fn save(&self, writer: &mut dyn Write) -> Result<()>;
}

struct TypedIndex<T: Storable + ?Sized, M> {
    index: Updatable<Auto<T, M>>,
    save: Option<SaveFn<T, M>>,
}

impl AnyIndex {
    pub(super) fn new<T: Storable + ?Sized, M: Metric<T> + 'static>(
        index: Updatable<Auto<T, M>>,
        save: Option<SaveFn<T, M>>,
    ) -> Self {
        Self(Box::new(TypedIndex { index, save }))
    }

    /// The space of its largest [part](Updatable::parts). Until the first update, that holds every
    /// item, and positions in it are ids.
    pub fn space(&self) -> AnySpace {
        self.0.space()
    }

    /// The index that was chosen for its largest part, or `None` if that only scans. See
    /// [`Indexed::structure`](metric_core::Indexed::structure).
    pub fn choice(&self) -> Option<&Choice> {
        self.0.choice()
    }

    /// The work of building its largest part.
    pub fn build_stats(&self) -> BuildStats {
        self.0.build_stats()
    }

    /// See [`Updatable::extend`].
    pub fn extend(&mut self, items: &Items) -> Result<Range<usize>> {
        self.0.extend(items)
    }

    /// See [`Updatable::next_id`].
    pub fn next_id(&self) -> usize {
        self.0.next_id()
    }

    /// See [`Updatable::remove`].
    pub fn remove(&mut self, id: usize) -> bool {
        self.0.remove(id)
    }

    /// See [`Updatable::compact`].
    pub fn compact(&mut self) -> Result<()> {
        self.0.compact()
    }

    /// Tunes a graph on sample queries, as [`walk_graph::Tune`] does. Other indexes are unchanged.
    pub fn tune(&mut self, queries: &Items) -> Result<()> {
        self.0.tune(queries)
    }
}

impl Deref for AnyIndex {
    type Target = dyn DynIndex;

    #[inline]
    fn deref(&self) -> &Self::Target {
        &*self.0
    }
}

impl fmt::Debug for AnyIndex {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("AnyIndex").field(&self.space()).field(&self.choice()).finish()
    }
}

impl<T: Storable + ?Sized, M: Metric<T>> TypedIndex<T, M> {
    fn largest_part(&self) -> &Auto<T, M> {
        self.index.parts().next().expect("there is always a part")
    }
}

impl<T: Storable + ?Sized, M: Metric<T> + 'static> AsMetricIndex for TypedIndex<T, M> {
    type Item = T;
    type Distance = M::Distance;

    #[inline]
    fn index(&self) -> &dyn MetricIndex<Item = T, Distance = M::Distance> {
        &self.index
    }
}

impl<T: Storable + ?Sized, M: Metric<T> + 'static> ErasedIndex for TypedIndex<T, M> {
    fn space(&self) -> AnySpace {
        AnySpace::with_save_fn(self.largest_part().space().clone(), self.save)
    }

    fn choice(&self) -> Option<&Choice> {
        self.largest_part().structure()
    }

    fn build_stats(&self) -> BuildStats {
        self.largest_part().build_stats()
    }

    fn extend(&mut self, items: &Items) -> Result<Range<usize>> {
        self.index.extend(items.iter_range::<T>(0..items.len())?)
    }

    fn remove(&mut self, id: usize) -> bool {
        self.index.remove(id)
    }

    fn compact(&mut self) -> Result<()> {
        self.index.compact()
    }

    fn tune(&mut self, queries: &Items) -> Result<()> {
        let queries: Vec<&T> = queries.iter_range::<T>(0..queries.len())?.collect();
        self.index.refit(&queries, Choice::tune)
    }

    fn next_id(&self) -> usize {
        self.index.next_id()
    }

    fn save(&self, writer: &mut dyn Write) -> Result<()> {
        match self.save {
            Some(save) => save(&self.index, writer),
            None => Err(Error::parameter(
                "metric",
                "a custom one",
                "a built-in metric in a saved index",
            )),
        }
    }
}
