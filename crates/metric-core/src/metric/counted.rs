//! A wrapper that counts distance computations.

use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use super::{Block, CandidateBatch, Distance, DistanceBlock, Metric, Prepared, Profile, View};
use crate::error::{BoxError, ItemError};
use crate::items::Item;

/// Counts the distance computations of any metric, independently of an index's own counters.
/// Clones share the count.
///
/// ```
/// # use metric_core::prelude::*;
/// let metric = Counted::new(Levenshtein);
/// let index = Scan::new(Space::strings(["cat", "dog"], metric.clone())?)?;
/// index.nearest("cot", 1)?;
/// assert_eq!(metric.calls(), 2);
/// # Ok::<(), metric_core::Error>(())
/// ```
#[derive(Clone, Debug, Default)]
pub struct Counted<M> {
    metric: M,
    distance_count: Arc<AtomicU64>,
}

impl<M> Counted<M> {
    /// Wraps a metric, with a count of zero.
    pub fn new(metric: M) -> Self {
        Self { metric, distance_count: Arc::default() }
    }

    /// The number of distance computations so far, including those that a cutoff ended early.
    pub fn calls(&self) -> u64 {
        self.distance_count.load(Relaxed)
    }

    /// Sets the count to zero, and returns its previous value.
    pub fn reset(&self) -> u64 {
        self.distance_count.swap(0, Relaxed)
    }

    /// The wrapped metric.
    pub fn inner(&self) -> &M {
        &self.metric
    }
}

impl<T: Item + ?Sized, M: Metric<T>> Metric<T> for Counted<M> {
    type Distance = M::Distance;
    const IS_BUILT_IN: bool = M::IS_BUILT_IN;

    fn distance(&self, a: &T, b: &T) -> M::Distance {
        self.distance_count.fetch_add(1, Relaxed);
        self.metric.distance(a, b)
    }

    fn name(&self) -> &str {
        self.metric.name()
    }

    fn profile(&self, typical: &T) -> Profile {
        self.metric.profile(typical)
    }

    fn check(&self, item: &T, first: &T) -> Result<(), ItemError> {
        self.metric.check(item, first)
    }

    fn is_untyped(&self, item: &T) -> bool {
        self.metric.is_untyped(item)
    }

    fn prepare<'a>(&'a self, query: &'a T) -> impl Prepared<T, M::Distance> {
        CountedQuery { prepared: self.metric.prepare(query), distance_count: &self.distance_count }
    }

    fn distance_block(&self, block: DistanceBlock<'_, T, M::Distance>) -> bool {
        let distance_count = block.queries().len() * block.ids().len();
        let is_filled = self.metric.distance_block(block);
        if is_filled {
            self.distance_count.fetch_add(distance_count as u64, Relaxed);
        }
        is_filled
    }

    fn view<'a>(&'a self, item: &'a T) -> View<'a> {
        self.metric.view(item)
    }

    fn coordinates(&self, item: &T, point: &mut [f64]) {
        self.metric.coordinates(item, point);
    }

    fn summarize(&self, item: &T, signature: &mut [u8]) {
        self.metric.summarize(item, signature);
    }

    fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        self.metric.bounds(query, block, bounds);
    }

    fn bound(&self, query: &T, item: &T) -> f64 {
        self.metric.bound(query, item)
    }
}

struct CountedQuery<'a, P> {
    prepared: P,
    distance_count: &'a AtomicU64,
}

impl<T: Item + ?Sized, D: Distance, P: Prepared<T, D>> Prepared<T, D> for CountedQuery<'_, P> {
    const CAN_FAIL: bool = P::CAN_FAIL;

    fn distance_with_cutoff(&mut self, item: &T, cutoff: D) -> Option<D> {
        self.distance_count.fetch_add(1, Relaxed);
        self.prepared.distance_with_cutoff(item, cutoff)
    }

    fn distance_batch(&mut self, batch: CandidateBatch<'_, T, D>) {
        self.distance_count.fetch_add(batch.ids().len() as u64, Relaxed);
        self.prepared.distance_batch(batch);
    }

    fn take_error(&mut self) -> Option<BoxError> {
        self.prepared.take_error()
    }
}
