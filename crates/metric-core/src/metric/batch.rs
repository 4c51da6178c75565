//! A batch of items whose distances are computed in one call.

use std::ops::Range;

use super::Distance;
use crate::items::{Item, Store};

/// An item's position in its space, as an algorithm stores it.
pub type Id = u32;

/// Some items: a range of ids, or a list.
#[derive(Clone, Copy, Debug)]
pub enum Ids<'a> {
    /// The ids from the first up to, but not including, the second.
    Range(Id, Id),
    /// These ids.
    List(&'a [Id]),
}

impl Ids<'_> {
    /// The number of ids.
    #[inline]
    pub fn len(self) -> usize {
        match self {
            Self::Range(start, end) => (start..end).len(),
            Self::List(ids) => ids.len(),
        }
    }

    /// Whether there are no ids.
    pub fn is_empty(self) -> bool {
        self.len() == 0
    }

    /// The id at `position`.
    #[inline(always)]
    pub fn at(self, position: usize) -> Id {
        match self {
            Self::Range(start, _) => start + position as Id,
            Self::List(ids) => ids[position],
        }
    }

    /// Consecutive chunks of at most `size` ids.
    pub(crate) fn chunks(self, size: usize) -> impl Iterator<Item = Self> {
        (0..self.len()).step_by(size).map(move |from| self.slice(from..self.len().min(from + size)))
    }

    #[inline]
    pub(crate) fn slice(self, range: Range<usize>) -> Self {
        match self {
            Self::Range(start, _) => {
                Self::Range(start + range.start as Id, start + range.end as Id)
            }
            Self::List(ids) => Self::List(&ids[range]),
        }
    }
}

impl From<Range<Id>> for Ids<'_> {
    fn from(ids: Range<Id>) -> Self {
        Self::Range(ids.start, ids.end)
    }
}

impl<'a> From<&'a [Id]> for Ids<'a> {
    fn from(ids: &'a [Id]) -> Self {
        Self::List(ids)
    }
}

impl<'a> From<&'a Vec<Id>> for Ids<'a> {
    fn from(ids: &'a Vec<Id>) -> Self {
        Self::List(ids)
    }
}

/// Whether `ids` names each of `count` items once.
pub fn is_permutation(ids: impl IntoIterator<Item = Id>, count: usize) -> bool {
    let mut seen = vec![false; count];
    let is_new = |id| seen.get_mut(id as usize).is_some_and(|seen| !std::mem::replace(seen, true));
    ids.into_iter().all(is_new) && !seen.contains(&false)
}

/// Takes a position in a batch and its distance, and returns the cutoff from then on.
pub(crate) type Sink<'a> = &'a mut dyn FnMut(usize, f64) -> f64;

/// A batch of items for [`Prepared::distance_batch`](crate::Prepared::distance_batch) to evaluate, in any order.
pub struct CandidateBatch<'a, T: Item + ?Sized, D> {
    items: &'a T::Store,
    ids: Ids<'a>,
    cutoff: D,
    sink: Sink<'a>,
}

impl<'a, T: Item + ?Sized, D: Distance> CandidateBatch<'a, T, D> {
    pub(crate) fn new(items: &'a T::Store, ids: Ids<'a>, cutoff: f64, sink: Sink<'a>) -> Self {
        Self { items, ids, cutoff: D::from_f64(cutoff), sink }
    }

    /// All the items of the space.
    pub fn items(&self) -> &'a T::Store {
        self.items
    }

    /// The ids of the items to evaluate.
    pub fn ids(&self) -> Ids<'a> {
        self.ids
    }

    /// The distance above which an item need not be reported. It can shrink with each
    /// [`report`](Self::report).
    #[inline(always)]
    pub fn cutoff(&self) -> D {
        self.cutoff
    }

    /// Reports the distance of the item at `position` in [`ids`](Self::ids), at most once.
    #[inline(always)]
    pub fn report(&mut self, position: usize, distance: D) {
        self.cutoff = D::from_f64((self.sink)(position, distance.to_f64()));
    }

    /// Evaluates each item with a function like [`Prepared::distance_with_cutoff`](crate::Prepared::distance_with_cutoff).
    #[inline(always)]
    pub fn for_each(mut self, mut distance_with_cutoff: impl FnMut(&T, D) -> Option<D>) {
        const PREFETCH_DISTANCE: usize = 6;
        let (items, ids) = (self.items, self.ids);
        // The hardware prefetches a range of items by itself, but not a list.
        let listed_ids = if let Ids::List(list) = ids { list } else { &[] };
        for &id in listed_ids.iter().take(PREFETCH_DISTANCE) {
            items.prefetch(id as usize);
        }
        for position in 0..ids.len() {
            if let Some(&id) = listed_ids.get(position + PREFETCH_DISTANCE) {
                items.prefetch(id as usize);
            }
            if let Some(distance) =
                distance_with_cutoff(items.get(ids.at(position) as usize), self.cutoff)
            {
                self.report(position, distance);
            }
        }
    }
}
