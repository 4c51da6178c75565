//! Many queries against many items, in one call of the metric.

use std::marker::PhantomData;
use std::ops::Range;

use super::{Distance, Id, is_valid};
use crate::items::Item;
use crate::scratch::ScratchVec;

/// Takes the index of a row, the [key](distance_to_key) of each of its distances, and a function from a
/// position to the distance there. That is `None` where the keys are the distances.
pub(crate) type RowSink<'a> = &'a mut dyn FnMut(usize, &[u32], Option<&dyn Fn(usize) -> f64>);

/// An integer that never decreases as a valid distance increases.
#[inline]
pub(crate) fn distance_to_key(distance: f64, is_integer: bool) -> u32 {
    if is_integer { distance as u32 } else { (distance as f32 + 0.0).to_bits() }
}

/// A matrix of distances for [`Metric::distance_block`](crate::Metric::distance_block) to fill, with a
/// row for each query and a column for each of some consecutive items.
pub struct DistanceBlock<'a, T: Item + ?Sized, D> {
    batch_queries: &'a [&'a T],
    /// For each row, the index of its query in the batch, and its cutoff.
    rows: &'a [(usize, f64)],
    items: &'a T::Store,
    ids: Range<Id>,
    sink: RowSink<'a>,
    distance_type: PhantomData<D>,
}

impl<'a, T: Item + ?Sized, D: Distance> DistanceBlock<'a, T, D> {
    pub(crate) fn new(
        batch_queries: &'a [&'a T],
        rows: &'a [(usize, f64)],
        items: &'a T::Store,
        ids: Range<Id>,
        sink: RowSink<'a>,
    ) -> Self {
        Self { batch_queries, rows, items, ids, sink, distance_type: PhantomData }
    }

    /// The query of each row.
    pub fn queries(&self) -> impl ExactSizeIterator<Item = &'a T> + Clone + use<'a, T, D> {
        let batch_queries = self.batch_queries;
        self.rows.iter().map(move |&(query_index, _)| batch_queries[query_index])
    }

    /// All the items of the space.
    pub fn items(&self) -> &'a T::Store {
        self.items
    }

    /// The id of the item of each column.
    pub fn ids(&self) -> Range<usize> {
        self.ids.start as usize..self.ids.end as usize
    }

    /// The distance above which a row needs no exact value: any greater valid distance will do.
    pub fn cutoff(&self, row_index: usize) -> D {
        D::from_f64(self.rows[row_index].1)
    }

    /// Reports a row. Each must be reported once, in any order.
    ///
    /// # Panics
    ///
    /// If the length of `distances` is not that of [`ids`](Self::ids).
    #[inline]
    pub fn report_row(&mut self, row_index: usize, distances: &[D]) {
        assert_eq!(distances.len(), self.ids.len(), "a row needs one distance for each id");
        if let Some(keys) = D::as_u32_slice(distances) {
            return (self.sink)(row_index, keys, None);
        }
        // An invalid distance gets the minimum key, so that it is selected and becomes an error.
        let to_key = |distance: &D| match is_valid(distance.to_f64(), D::INTEGER) {
            true => distance_to_key(distance.to_f64(), D::INTEGER),
            false => 0,
        };
        let keys: ScratchVec<u32> = distances.iter().map(to_key).collect();
        (self.sink)(row_index, &keys, Some(&|position| distances[position].to_f64()));
    }
}
