//! The boundary where the item and metric types are erased, so that algorithms compile once.

use std::ops::Range;

use super::Space;
use crate::error::{BoxError, Error, Operand, Result};
use crate::items::{Item, Store};
use crate::metric::{
    Block, CandidateBatch, Distance, DistanceBlock, Id, Ids, Metric, Prepared, RowSink,
    ScoreTransform, Sink, View, length,
};
use crate::scratch::ScratchVec;

/// Computes the distances from one prepared query to the items of a space.
pub(crate) trait DistanceComputer {
    /// The distance to an item, or possibly `None` if it exceeds `cutoff`. An error gives NaN.
    fn distance_with_cutoff(&mut self, id: Id, cutoff: f64) -> Option<f64>;
    fn distance_batch(&mut self, ids: Ids<'_>, cutoff: f64, sink: Sink<'_>);
    /// The error that a NaN stood for.
    fn take_error(&mut self) -> Option<BoxError>;
    /// Hints that these items will soon be evaluated.
    #[cfg(feature = "boxes")]
    fn prefetch(&self, ids: &[Id]);
    fn query_coordinates(&self, point: &mut [f64]);
    fn item_coordinates(&self, id: Id, point: &mut [f64]);
    /// The conversion of this query's distances to an algorithm's units, unless they are the same.
    fn score_transform(&self) -> Option<ScoreTransform>;
    /// Writes the query's signature.
    fn summarize(&self, summary: &mut [u8]);
    fn bounds(&self, summary: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]);
    fn bound(&self, id: Id) -> f64;
}

/// Calls [`Metric::distance_block`] on some queries of a batch, each given as its index and its cutoff.
pub(crate) type BlockFn<'a> = &'a dyn Fn(&[(usize, f64)], Range<Id>, RowSink<'_>) -> bool;

/// A space whose items are known by id alone.
pub(crate) trait ErasedSpace: Sync {
    fn distance(&self, a: Id, b: Id) -> Result<f64>;
    /// Calls `callback` with a computer whose query is the item `from`.
    fn with_computer(&self, from: Id, callback: &mut dyn FnMut(&mut dyn DistanceComputer));
    fn coordinates(&self, id: Id, point: &mut [f64]);
    fn summarize(&self, id: Id, summary: &mut [u8]);
    fn view(&self, id: Id) -> View<'_>;
}

struct PreparedQuery<'a, T: Item + ?Sized, M, P> {
    space: &'a Space<T, M>,
    items: &'a T::Store,
    query: &'a T,
    prepared: P,
    error: Option<BoxError>,
}

impl<T: Item + ?Sized, M: Metric<T>> Space<T, M> {
    #[inline]
    pub(crate) fn prepare_query<'a>(&'a self, query: &'a T) -> impl DistanceComputer {
        let prepared = self.metric().prepare(query);
        PreparedQuery { space: self, items: self.items(), query, prepared, error: None }
    }

    /// The implementation of a [`BlockFn`] for a batch of `queries`.
    pub(crate) fn compute_block(
        &self,
        queries: &[&T],
        selected: &[(usize, f64)],
        ids: Range<Id>,
        sink: RowSink<'_>,
    ) -> bool {
        self.metric().distance_block(DistanceBlock::new(queries, selected, self.items(), ids, sink))
    }
}

impl<T, M, P> DistanceComputer for PreparedQuery<'_, T, M, P>
where
    T: Item + ?Sized,
    M: Metric<T>,
    P: Prepared<T, M::Distance>,
{
    fn distance_with_cutoff(&mut self, id: Id, cutoff: f64) -> Option<f64> {
        let item = self.items.get(id as usize);
        let distance = self.prepared.distance_with_cutoff(item, Distance::from_f64(cutoff));
        if P::CAN_FAIL
            && let Some(error) = self.prepared.take_error()
        {
            self.error = Some(error);
            return Some(f64::NAN);
        }
        distance.map(Distance::to_f64)
    }

    fn distance_batch(&mut self, ids: Ids<'_>, mut cutoff: f64, sink: Sink<'_>) {
        if !P::CAN_FAIL {
            return self
                .prepared
                .distance_batch(CandidateBatch::new(self.items, ids, cutoff, sink));
        }
        for position in 0..ids.len() {
            if self.error.is_none()
                && let Some(distance) = self.distance_with_cutoff(ids.at(position), cutoff)
            {
                cutoff = sink(position, distance);
            }
        }
    }

    fn take_error(&mut self) -> Option<BoxError> {
        self.error.take()
    }

    #[cfg(feature = "boxes")]
    fn prefetch(&self, ids: &[Id]) {
        for &id in ids {
            self.items.prefetch(id as usize);
        }
    }

    fn query_coordinates(&self, point: &mut [f64]) {
        self.space.metric().coordinates(self.query, point);
        self.space.profile().score_kind().lift(point, true);
    }

    fn item_coordinates(&self, id: Id, point: &mut [f64]) {
        ErasedSpace::coordinates(self.space, id, point);
    }

    #[inline]
    fn score_transform(&self) -> Option<ScoreTransform> {
        let profile = self.space.profile();
        profile.score_kind().create_transform(profile.tolerance, || {
            let dimension = profile.coordinates.map_or(0, |coordinates| coordinates.dimension);
            let mut point = ScratchVec::from_elem(0.0, dimension);
            self.space.metric().coordinates(self.query, &mut point);
            length(&point)
        })
    }

    fn summarize(&self, summary: &mut [u8]) {
        self.space.metric().summarize(self.query, summary);
    }

    fn bounds(&self, summary: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        self.space.metric().bounds(summary, block, bounds);
    }

    fn bound(&self, id: Id) -> f64 {
        self.space.metric().bound(self.query, self.items.get(id as usize))
    }
}

impl<T: Item + ?Sized, M: Metric<T>> ErasedSpace for Space<T, M> {
    fn distance(&self, a: Id, b: Id) -> Result<f64> {
        let [a, b] = [a, b].map(|id| id as usize);
        checked_distance(self, (a, &self[a]), (b, &self[b]))
    }

    fn with_computer(&self, from: Id, callback: &mut dyn FnMut(&mut dyn DistanceComputer)) {
        callback(&mut self.prepare_query(&self[from as usize]));
    }

    fn coordinates(&self, id: Id, point: &mut [f64]) {
        self.metric().coordinates(&self[id as usize], point);
        self.profile().score_kind().lift(point, false);
    }

    fn summarize(&self, id: Id, summary: &mut [u8]) {
        self.metric().summarize(&self[id as usize], summary);
    }

    fn view(&self, id: Id) -> View<'_> {
        self.metric().view(&self[id as usize])
    }
}

/// A space's items, followed by some queries whose ids continue theirs. Only `with_computer` and
/// `view` accept the id of a query.
pub(crate) struct WithQueries<'a, T: Item + ?Sized, M> {
    pub(crate) space: &'a Space<T, M>,
    pub(crate) queries: &'a [&'a T],
}

impl<T: Item + ?Sized, M: Metric<T>> WithQueries<'_, T, M> {
    fn get(&self, id: Id) -> &T {
        self.space.get(id as usize).unwrap_or_else(|| self.queries[id as usize - self.space.len()])
    }
}

impl<T: Item + ?Sized, M: Metric<T>> ErasedSpace for WithQueries<'_, T, M> {
    fn distance(&self, a: Id, b: Id) -> Result<f64> {
        self.space.distance(a, b)
    }

    fn with_computer(&self, from: Id, callback: &mut dyn FnMut(&mut dyn DistanceComputer)) {
        callback(&mut self.space.prepare_query(self.get(from)));
    }

    fn coordinates(&self, id: Id, point: &mut [f64]) {
        self.space.coordinates(id, point);
    }

    fn summarize(&self, id: Id, summary: &mut [u8]) {
        self.space.summarize(id, summary);
    }

    fn view(&self, id: Id) -> View<'_> {
        self.space.metric().view(self.get(id))
    }
}

/// The validated distance between two items, each given with its id.
pub(crate) fn checked_distance<T: Item + ?Sized, M: Metric<T>>(
    space: &Space<T, M>,
    (from, a): (usize, &T),
    (to, b): (usize, &T),
) -> Result<f64> {
    let mut prepared = space.metric().prepare(a);
    let distance = prepared.distance_with_cutoff(b, Distance::UNBOUNDED);
    let value = distance.map_or(f64::NAN, Distance::to_f64);
    if space.profile().is_valid_distance(value) {
        return Ok(value + 0.0);
    }
    Err(Error::Distance { from: Operand::Item(from), to, value }.caused_by(prepared.take_error()))
}
