//! The queries of an index whose types are erased.

use std::ops::Range;

use metric_core::items::Store;
use metric_core::prelude::*;
use metric_core::{Answer, Answers, Distance, Result};

use super::{Items, Storable};

/// The pairs of a join, as they are found.
pub type Pairs<'a> = Box<dyn Iterator<Item = Result<Pair<f64>>> + 'a>;

/// A predicate on ids.
pub type IdFilter<'a> = &'a (dyn Fn(usize) -> bool + Send + Sync);

/// The queries of an [`AnyIndex`](super::AnyIndex). Each method does what its namesake in
/// [`MetricIndex`] or [`Queries`] does, with flat [`Answers`] for a batch or a graph. `position` and `range` select from `queries`, and panic if they
/// are out of bounds.
#[expect(missing_docs)]
pub trait DynIndex: Send + Sync {
    fn len(&self) -> usize;
    fn is_empty(&self) -> bool;
    fn ids(&self) -> Box<dyn Iterator<Item = usize> + '_>;
    fn contains(&self, id: usize) -> bool;
    fn is_exact(&self) -> bool;
    fn bytes(&self) -> usize;
    fn summary(&self) -> String;
    fn search(
        &self,
        queries: &Items,
        position: usize,
        request: &Request<'_, f64>,
    ) -> Result<Answer<f64>>;
    fn search_batch(
        &self,
        queries: &Items,
        range: Range<usize>,
        request: &Request<'_, f64>,
    ) -> Result<Answers>;
    fn pairs(&self, radius: f64) -> Result<Pairs<'_>>;
    fn pairs_with<'a>(&'a self, queries: &'a Items, radius: f64) -> Result<Pairs<'a>>;
    fn groups(&self, radius: f64) -> Result<Vec<Vec<usize>>>;
    fn clusters(
        &self,
        radius: f64,
        order: &mut dyn Iterator<Item = usize>,
    ) -> Result<Vec<Vec<usize>>>;
    fn butina_clusters(&self, radius: f64) -> Result<Vec<Vec<usize>>>;
    fn neighbor_graph(&self, k: usize) -> Result<Answers>;
    /// Copies of the items with these ids. Ids of no item are ignored.
    fn copy_items(&self, ids: &mut dyn Iterator<Item = usize>) -> Result<Items>;
    fn filtered<'a>(&'a self, filter: IdFilter<'a>) -> Box<dyn DynIndex + 'a>;
}

/// Gives an index as a trait object, so that the queries are not compiled again for each metric.
pub(super) trait AsMetricIndex: Send + Sync {
    type Item: Storable + ?Sized;
    type Distance: Distance;

    fn index(&self) -> &dyn MetricIndex<Item = Self::Item, Distance = Self::Distance>;
}

impl<I: AsMetricIndex> DynIndex for I {
    fn len(&self) -> usize {
        self.index().len()
    }

    fn is_empty(&self) -> bool {
        self.index().is_empty()
    }

    fn ids(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        self.index().ids()
    }

    fn contains(&self, id: usize) -> bool {
        self.index().get(id).is_some()
    }

    fn is_exact(&self) -> bool {
        self.index().is_exact()
    }

    fn bytes(&self) -> usize {
        self.index().bytes()
    }

    fn summary(&self) -> String {
        self.index().summary()
    }

    fn search(
        &self,
        queries: &Items,
        position: usize,
        request: &Request<'_, f64>,
    ) -> Result<Answer<f64>> {
        let query = queries.store::<I::Item>()?.get(position);
        self.index().search(query, &request.convert()?).map(Answer::widen)
    }

    fn search_batch(
        &self,
        queries: &Items,
        range: Range<usize>,
        request: &Request<'_, f64>,
    ) -> Result<Answers> {
        let queries: Vec<_> = queries.iter_range::<I::Item>(range)?.collect();
        self.index().search_batch_flat(&queries, &request.convert()?)
    }

    fn pairs(&self, radius: f64) -> Result<Pairs<'_>> {
        Ok(widen_pairs(self.index().pairs(convert_radius(radius)?)))
    }

    fn pairs_with<'a>(&'a self, queries: &'a Items, radius: f64) -> Result<Pairs<'a>> {
        let queries = queries.iter_range::<I::Item>(0..queries.len())?;
        Ok(widen_pairs(self.index().pairs_with(queries, convert_radius(radius)?)))
    }

    fn groups(&self, radius: f64) -> Result<Vec<Vec<usize>>> {
        self.index().groups(convert_radius(radius)?)
    }

    fn clusters(
        &self,
        radius: f64,
        order: &mut dyn Iterator<Item = usize>,
    ) -> Result<Vec<Vec<usize>>> {
        self.index().clusters(convert_radius(radius)?, order)
    }

    fn butina_clusters(&self, radius: f64) -> Result<Vec<Vec<usize>>> {
        self.index().butina_clusters(convert_radius(radius)?)
    }

    fn neighbor_graph(&self, k: usize) -> Result<Answers> {
        self.index().neighbor_graph_flat(k)
    }

    fn copy_items(&self, ids: &mut dyn Iterator<Item = usize>) -> Result<Items> {
        Items::copied(ids.filter_map(|id| self.index().get(id)))
    }

    fn filtered<'a>(&'a self, filter: IdFilter<'a>) -> Box<dyn DynIndex + 'a> {
        Box::new(BoxedIndex(Box::new(self.index().filtered(filter))))
    }
}

struct BoxedIndex<'a, T: ?Sized, D>(Box<dyn MetricIndex<Item = T, Distance = D> + 'a>);

impl<T: Storable + ?Sized, D: Distance> AsMetricIndex for BoxedIndex<'_, T, D> {
    type Item = T;
    type Distance = D;

    fn index(&self) -> &dyn MetricIndex<Item = T, Distance = D> {
        &*self.0
    }
}

/// Validates a radius and converts it to the metric's distance type.
fn convert_radius<D: Distance>(radius: f64) -> Result<D> {
    Request::within(radius).convert::<D>().map(|_| D::from_f64(radius))
}

fn widen_pairs<'a, D: Distance>(pairs: impl Iterator<Item = Result<Pair<D>>> + 'a) -> Pairs<'a> {
    Box::new(pairs.map(|pair| pair.map(Pair::widen)))
}
