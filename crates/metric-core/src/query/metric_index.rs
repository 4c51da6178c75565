//! The trait that every index implements.

use super::{Answer, Answers, Pair, Request};
use crate::error::Result;
use crate::items::Item;
use crate::metric::{Distance, Profile, Tolerance};

/// The queries of one chunk of a job.
#[derive(Debug)]
pub enum Chunk<'a, T: ?Sized> {
    /// Any queries.
    Queries(&'a [&'a T]),
    /// The items with these ids.
    Items(ItemJob, &'a [usize]),
}

/// The kind of job whose queries are items of the index.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ItemJob {
    /// Independent queries.
    Batch,
    /// A self-join. The ids ascend, and each matches only greater ids.
    SelfJoin,
}

/// Any index. It works as a trait object, for an index chosen at run time:
///
/// ```
/// # use {metric_core::prelude::*, std::sync::Arc};
/// let words = Space::strings(["cat", "dog"], Levenshtein)?;
/// let index: Arc<dyn MetricIndex<Item = str, Distance = u32>> = Arc::new(Scan::new(words)?);
/// assert_eq!(index.nearest("cot", 1)?, [Neighbor { id: 0, distance: 1 }]);
/// # Ok::<(), metric_core::Error>(())
/// ```
pub trait MetricIndex: Send + Sync {
    /// The type of an item, and of a query.
    type Item: Item + ?Sized;
    /// The type of a distance.
    type Distance: Distance;

    /// Answers any kind of query, and counts the work.
    ///
    /// # Errors
    ///
    /// [`Query`](crate::Error::Query) if the metric rejects the query, and
    /// [`Parameter`](crate::Error::Parameter) for an invalid epsilon, a NaN radius, or a negative radius
    /// under any distance but the inner product. Under a distance of your own, also
    /// [`Distance`](crate::Error::Distance), [`Metric`](crate::Error::Metric),
    /// [`NotAMetric`](crate::Error::NotAMetric) or [`Bound`](crate::Error::Bound).
    fn search(
        &self,
        query: &Self::Item,
        request: &Request<'_, Self::Distance>,
    ) -> Result<Answer<Self::Distance>>;

    /// Answers one chunk of a job on this thread, and appends a row to `answers` for each query up to
    /// the first that fails. Every job in [`Queries`](crate::Queries) is built on it, and has validated
    /// `request` and the chunk's ids.
    fn search_chunk(
        &self,
        chunk: Chunk<'_, Self::Item>,
        request: &Request<'_, f64>,
        answers: &mut Answers,
    ) -> Result<()>;

    /// All the pairs within a validated `radius`, in consecutive lists, by the algorithm's
    /// [own join](crate::algorithm::Algorithm::join_self). If it declines, they are found by queries.
    fn find_pairs_by_hook(&self, radius: f64) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
        let _ = radius;
        Ok(None)
    }

    /// The same for the [k-NN graph](crate::algorithm::Algorithm::build_knn_graph).
    fn find_graph_by_hook(&self, k: usize) -> Result<Option<Answers>> {
        let _ = k;
        Ok(None)
    }

    /// The best number of queries in a [chunk](Self::search_chunk). It is 1 if they share no work.
    fn preferred_batch_size(&self) -> usize;

    /// The same ids as [`ids`](Self::ids), in an order that keeps near items together. Queries for
    /// all the items then make better use of the cache.
    fn ids_in_locality_order(&self) -> Vec<usize> {
        self.ids().collect()
    }

    /// The number of items.
    fn len(&self) -> usize;

    /// Whether there are no items.
    fn is_empty(&self) -> bool {
        self.len() == 0
    }

    /// The item with this id.
    fn get(&self, id: usize) -> Option<&Self::Item>;

    /// The ids of the items, ascending.
    fn ids(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        Box::new(0..self.len())
    }

    /// Whether the index returns exactly what the scan returns.
    fn is_exact(&self) -> bool;

    /// The rounding error of the metric.
    fn tolerance(&self) -> Tolerance;

    /// The heap size of the index, excluding the items.
    fn bytes(&self) -> usize;

    /// A description of the structure that was built: "32 pivots", "64 axes", or "nothing".
    fn summary(&self) -> String;

    /// The properties that the metric declares.
    fn profile(&self) -> &Profile;

    /// Whether the distance is known to satisfy the triangle inequality, so that a job may use it.
    fn is_metric(&self) -> bool;
}

/// Validates a request against the metric of an index.
#[inline]
pub(crate) fn validate_request<I: MetricIndex + ?Sized>(
    index: &I,
    request: &Request<'_, I::Distance>,
) -> Result<()> {
    // An empty index cannot tell whether its distance is signed, so it accepts a negative radius.
    request.validate(|| index.profile().is_signed() || index.is_empty() && !I::Distance::INTEGER)
}
