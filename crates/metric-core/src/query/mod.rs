//! Requests, answers, and every job, written once over [`MetricIndex`].

mod answer;
mod clusters;
mod erased;
mod filtered;
mod graph;
mod groups;
mod id_list;
mod lazy;
mod metric_index;
mod pairs;
mod request;
mod scheduler;
mod union_find;

use std::borrow::Borrow;
use std::rc::Rc;

pub(crate) use self::answer::HitOutput;
pub use self::answer::{Answer, Answers, Neighbor, QueryStats};
use self::erased::ErasedIndex;
pub use self::filtered::Filtered;
pub(crate) use self::id_list::IdList;
pub(crate) use self::metric_index::validate_request;
pub use self::metric_index::{Chunk, ItemJob, MetricIndex};
pub use self::pairs::Pair;
pub(crate) use self::request::IdFilter;
pub use self::request::Request;
use crate::error::Result;
use crate::job;

/// The hits of a query on the index `I`, ordered by distance and then id.
type Hits<I> = Vec<Neighbor<<I as MetricIndex>::Distance>>;

/// The queries, for every index. Hits are ordered by distance and then id.
///
/// Batches and joins use all threads if the `rayon` feature is on, with the same results.
///
/// # Errors
///
/// Those of [`MetricIndex::search`]. A batch or a join wraps that of its first failing query in
/// [`InBatch`](crate::Error::InBatch).
pub trait Queries: MetricIndex {
    /// A k-NN query: the `k` nearest items, or all of them if there are fewer.
    #[doc(alias("knn", "k-NN", "nearest neighbor search", "similarity search"))]
    fn nearest(&self, query: &Self::Item, k: usize) -> Result<Hits<Self>> {
        Ok(self.search(query, &Request::nearest(k))?.neighbors)
    }

    /// A range query: all the items within `radius`, inclusive.
    #[doc(alias("range query", "radius search"))]
    fn within(&self, query: &Self::Item, radius: Self::Distance) -> Result<Hits<Self>> {
        Ok(self.search(query, &Request::within(radius))?.neighbors)
    }

    /// The `k` nearest of the items within `radius`.
    fn nearest_within(
        &self,
        query: &Self::Item,
        k: usize,
        radius: Self::Distance,
    ) -> Result<Hits<Self>> {
        Ok(self.search(query, &Request::nearest(k).radius(radius))?.neighbors)
    }

    /// How many items are within `radius`.
    fn count_within(&self, query: &Self::Item, radius: Self::Distance) -> Result<usize> {
        let request = create_range_request(self, radius)?;
        let mut answers = Answers::new(HitOutput::Count);
        self.search_chunk(Chunk::Queries(&[query]), &request, &mut answers)?;
        Ok(answers.range(0).len())
    }

    /// The items, nearest first, found as they are asked for. An error ends the sequence.
    ///
    /// It searches again whenever it runs out, so [`nearest`](Self::nearest) is cheaper if you
    /// know how many you need.
    ///
    /// ```
    /// # use metric_core::prelude::*;
    /// let index = Scan::new(Space::strings(["dog", "cart", "cat"], Levenshtein)?)?;
    /// let mut neighbors = index.neighbors("cut");
    /// assert_eq!(neighbors.next().transpose()?, Some(Neighbor { id: 2, distance: 1 }));
    /// assert_eq!(neighbors.next().transpose()?, Some(Neighbor { id: 1, distance: 2 }));
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    fn neighbors(
        &self,
        query: &Self::Item,
    ) -> impl Iterator<Item = Result<Neighbor<Self::Distance>>> {
        lazy::iterate_neighbors(self, query)
    }

    /// The answer to each query, in their order. An error gives the first that failed.
    fn search_batch(
        &self,
        queries: &[impl Borrow<Self::Item> + Sync],
        request: &Request<'_, Self::Distance>,
    ) -> Result<Vec<Answer<Self::Distance>>> {
        let answers = self.search_batch_flat(queries, request)?;
        Ok((0..answers.len()).map(|row_index| answers.to_answer(row_index)).collect())
    }

    /// Like [`search_batch`](Self::search_batch), with all the hits in flat arrays. It allocates nothing
    /// for each query.
    ///
    /// ```
    /// # use metric_core::prelude::*;
    /// let index = Scan::new(Space::strings(["cat", "cot", "dog"], Levenshtein)?)?;
    /// let answers = index.search_batch_flat(&["cut", "dig"], &Request::within(1))?;
    /// assert_eq!(answers.offsets, [0, 2, 3]);
    /// assert_eq!(answers.ids, [0, 1, 2]);
    /// assert_eq!(answers.distances, [1.0, 1.0, 1.0]);
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    fn search_batch_flat(
        &self,
        queries: &[impl Borrow<Self::Item> + Sync],
        request: &Request<'_, Self::Distance>,
    ) -> Result<Answers> {
        validate_request(self, request)?;
        let queries: Vec<&Self::Item> = queries.iter().map(Borrow::borrow).collect();
        let request = request.cast::<f64>();
        let row_size =
            if request.radius == f64::INFINITY { request.k.min(MAX_EXPECTED_K) } else { 0 };
        let scheduler = (&self).create_scheduler(HitOutput::Sorted);
        let (answers, error) = scheduler.run_all(queries.len(), row_size, &|range, answers| {
            self.search_chunk(Chunk::Queries(&queries[range]), &request, answers)
        });
        match error {
            Some(error) => Err(error.in_batch(answers.len())),
            None => Ok(answers),
        }
    }

    /// For each item, in the order of [`ids`](MetricIndex::ids), the `k` nearest of the others.
    #[doc(alias("knn graph", "k-NN graph"))]
    fn neighbor_graph(&self, k: usize) -> Result<Vec<Hits<Self>>> {
        let graph = self.neighbor_graph_flat(k)?;
        Ok((0..graph.len()).map(|row_index| graph.to_answer(row_index).neighbors).collect())
    }

    /// Like [`neighbor_graph`](Self::neighbor_graph), with all the edges in flat arrays.
    fn neighbor_graph_flat(&self, k: usize) -> Result<Answers> {
        match self.find_graph_by_hook(k)? {
            Some(graph) => {
                job::add_completed_queries(graph.len());
                Ok(graph)
            }
            None => graph::query_each_item(&self, &self.ids_in_locality_order(), k),
        }
    }

    /// Each pair of items within `radius` of each other, once, with `a < b`. They come ordered
    /// by `a`, distance and `b`, and are found in bounded memory as they are asked for. An error ends the sequence.
    ///
    /// ```
    /// # use metric_core::prelude::*;
    /// let index = Scan::new(Space::new([0b0000_u64, 0b0011, 0b1111], Hamming)?)?;
    /// let pairs: Vec<_> = index.pairs(2).collect::<Result<_, _>>()?;
    /// assert_eq!(pairs, [Pair { a: 0, b: 1, distance: 2 }, Pair { a: 1, b: 2, distance: 2 }]);
    /// assert_eq!(index.groups(2)?, [[0, 1, 2]]);
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    #[doc(alias("self-join", "all pairs"))]
    fn pairs(&self, radius: Self::Distance) -> impl Iterator<Item = Result<Pair<Self::Distance>>> {
        pairs::flatten_lists(pairs::join_self(Rc::new(self), create_range_request(self, radius)))
    }

    /// Like [`pairs`](Self::pairs), between two sets: `a` is a position in `queries`, and `b` an id.
    #[doc(alias("similarity join", "fuzzy join"))]
    fn pairs_with<'q, Q: Borrow<Self::Item> + ?Sized + 'q>(
        &self,
        queries: impl IntoIterator<Item = &'q Q>,
        radius: Self::Distance,
    ) -> impl Iterator<Item = Result<Pair<Self::Distance>>>
    where
        Self::Item: 'q,
    {
        let error = create_range_request(self, radius).err();
        let request = Request::within(radius).cast();
        let mut scheduler = (&self).create_scheduler(HitOutput::Sorted);
        let queries = queries.into_iter().map(Q::borrow).enumerate();
        let lists = pairs::run_rounds(queries, error, move |positions, queries: &[&Self::Item]| {
            let (answers, error) = scheduler.run_round(queries.len(), &|range, answers| {
                self.search_chunk(Chunk::Queries(&queries[range]), &request, answers)
            });
            let error = error.map(|error| error.in_batch(positions[0] + answers.len()));
            (answers, error)
        });
        pairs::flatten_lists(lists)
    }

    /// The connected components of the graph of [`pairs`](Self::pairs) that have two or more items, each
    /// in order of id, and ordered by their first. Memory is linear, however many pairs there are.
    #[doc(alias("connected components", "duplicates"))]
    fn groups(&self, radius: Self::Distance) -> Result<Vec<Vec<usize>>> {
        groups::find_components(&self, &create_range_request(self, radius)?)
    }

    /// For each item, in the order of [`ids`](MetricIndex::ids), how many others are within `radius`.
    fn neighbor_counts(&self, radius: Self::Distance) -> Result<Vec<usize>> {
        pairs::count_neighbors(&self, &create_range_request(self, radius)?)
    }

    /// Leader clustering: each unassigned item in `order` takes the unassigned ones within
    /// `radius`. A cluster lists that leader and then its members, if any, in order of id.
    ///
    /// Unlike a [group](Self::groups), a cluster is not transitive, so keeping only the leaders removes
    /// duplicates. An item that is not in `order` can be a member, but never a leader.
    ///
    /// ```
    /// # use metric_core::prelude::*;
    /// let index = Scan::new(Space::strings(["cat", "cot", "dot", "dog"], Levenshtein)?)?;
    /// assert_eq!(index.groups(1)?, [[0, 1, 2, 3]]);
    /// assert_eq!(index.clusters(1, index.ids())?, [[0, 1], [2, 3]]);
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    #[doc(alias("deduplicate", "leader clustering", "sphere exclusion"))]
    fn clusters(
        &self,
        radius: Self::Distance,
        order: impl IntoIterator<Item = usize>,
    ) -> Result<Vec<Vec<usize>>> {
        clusters::find_clusters(&self, &create_range_request(self, radius)?, &mut order.into_iter())
    }

    /// The [`clusters`](Self::clusters) that the items with the most neighbors lead, as in
    /// Butina's method. Of two items with as many neighbors, the one with the greater id leads
    /// first, as in RDKit.
    fn butina_clusters(&self, radius: Self::Distance) -> Result<Vec<Vec<usize>>> {
        let mut order: Vec<_> = self.neighbor_counts(radius)?.into_iter().zip(self.ids()).collect();
        order.sort_unstable();
        self.clusters(radius, order.into_iter().rev().map(|(_, id)| id))
    }

    /// The index with only the items whose ids pass, for any query or job. Ids do not change.
    ///
    /// ```
    /// # use metric_core::prelude::*;
    /// let index = Scan::new(Space::strings(["cat", "cot", "dot", "dog"], Levenshtein)?)?;
    /// assert_eq!(index.filtered(|id| id != 1).groups(1)?, [[2, 3]]);
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    fn filtered<F: Fn(usize) -> bool + Send + Sync>(&self, predicate: F) -> Filtered<'_, Self, F> {
        Filtered { index: self, predicate }
    }
}

impl<I: MetricIndex + ?Sized> Queries for I {}

/// The maximum `k` for which a batch reserves the memory for its hits in advance.
const MAX_EXPECTED_K: usize = 128;

/// A validated range request, with the type of its radius erased.
fn create_range_request<I: MetricIndex + ?Sized>(
    index: &I,
    radius: I::Distance,
) -> Result<Request<'static, f64>> {
    let request = Request::within(radius);
    validate_request(index, &request)?;
    Ok(request.cast())
}
