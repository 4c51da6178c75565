//! The external ids and the tombstones of each static index in an updatable one.

use std::ops::Range;

use crate::error::{Error, Result};
use crate::items::{Item, Push, Store};
use crate::search::IdMap;

/// A segment is rebuilt once one in this many of its items is deleted.
const ITEMS_PER_TOMBSTONE: usize = 4;

/// The bookkeeping for one static index. It is stored beside the index, so that it is not generic.
pub(in crate::index) struct Segment {
    /// The external id of each item, or empty if that is its position.
    external_ids: Vec<usize>,
    /// Whether each item is deleted, or empty if none is.
    tombstones: Vec<bool>,
    /// The number of items, including the deleted ones.
    item_count: usize,
    pub(super) live_count: usize,
    pub(super) has_structure: bool,
    /// After a failed rebuild, the next waits until `live_count` is below this.
    retry_threshold: usize,
}

impl Segment {
    /// `external_ids` ascend, and may be empty if they are the positions.
    pub(in crate::index) fn new(
        external_ids: Vec<usize>,
        item_count: usize,
        has_structure: bool,
    ) -> Self {
        let is_identity = external_ids.last().is_none_or(|last| last + 1 == external_ids.len());
        Self {
            external_ids: if is_identity { Vec::new() } else { external_ids },
            tombstones: Vec::new(),
            item_count,
            live_count: item_count,
            has_structure,
            retry_threshold: usize::MAX,
        }
    }

    pub(in crate::index) fn deleted_count(&self) -> usize {
        self.item_count - self.live_count
    }

    #[inline]
    pub(super) fn id_map(&self) -> IdMap<'_> {
        IdMap { external_ids: &self.external_ids, tombstones: &self.tombstones }
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(self.external_ids.as_slice()) + self.tombstones.len()
    }

    #[inline]
    fn is_live(&self, position: usize) -> bool {
        position < self.item_count && self.tombstones.as_slice().get(position) != Some(&true)
    }

    fn get_external_id(&self, position: usize) -> usize {
        self.external_ids.as_slice().get(position).copied().unwrap_or(position)
    }

    /// The position and the external id of each live item.
    pub(super) fn live_entries(&self) -> impl DoubleEndedIterator<Item = (usize, usize)> {
        let positions = (0..self.item_count).filter(|&position| self.is_live(position));
        positions.map(|position| (position, self.get_external_id(position)))
    }

    /// The external ids of the live items among `positions`, in that order.
    pub(super) fn to_live_ids(&self, mut positions: Vec<usize>) -> Vec<usize> {
        positions.retain(|&position| self.is_live(position));
        positions.into_iter().map(|position| self.get_external_id(position)).collect()
    }

    /// The external ids of the live items, ascending.
    #[cfg(feature = "serde")]
    pub(in crate::index) fn list_live_ids(&self) -> Vec<usize> {
        self.live_entries().map(|(_, id)| id).collect()
    }

    /// Maps each position to the item's position once the deleted items are dropped.
    #[cfg(feature = "serde")]
    pub(super) fn compute_compacted_ids(&self) -> Vec<Option<crate::metric::Id>> {
        let mut new_ids = vec![None; self.item_count];
        for ((position, _), new_id) in self.live_entries().zip(0..) {
            new_ids[position] = Some(new_id);
        }
        new_ids
    }

    pub(super) fn delete(&mut self, position: usize) {
        self.tombstones.resize(self.item_count, false);
        self.tombstones[position] = true;
        self.live_count -= 1;
    }

    /// Deletes every item that is not live in one of `segments`.
    pub(super) fn apply_deletions(&mut self, segments: &[Self]) {
        for position in 0..self.item_count {
            if find_item(segments, self.get_external_id(position)).is_none() {
                self.delete(position);
            }
        }
    }

    /// Whether enough items are deleted to rebuild now. If so, and that rebuild fails, the next
    /// waits until half of the live items are deleted.
    pub(super) fn schedule_rebuild(&mut self) -> bool {
        let is_due = self.deleted_count() * ITEMS_PER_TOMBSTONE >= self.item_count
            && self.live_count < self.retry_threshold;
        if is_due {
            self.retry_threshold = self.live_count / 2 + 1;
        }
        is_due
    }
}

/// The index of the segment in which item `id` is live, and its position there.
#[inline]
pub(super) fn find_item(segments: &[Segment], id: usize) -> Option<(usize, usize)> {
    segments.iter().enumerate().find_map(|(segment_index, segment)| {
        let position = segment.id_map().find_position(id).ok()?;
        segment.is_live(position).then_some((segment_index, position))
    })
}

/// The id of the newest live item. It is found quickly even while the oldest are being deleted.
pub(super) fn find_newest_id(segments: &[Segment]) -> Option<usize> {
    let (_, id) = segments.iter().rev().find_map(|segment| segment.live_entries().next_back())?;
    Some(id)
}

#[inline]
pub(super) fn count_live_items(segments: &[Segment]) -> usize {
    segments.iter().map(|segment| segment.live_count).sum()
}

pub(super) fn iterate_live_ids(segments: &[Segment]) -> Box<dyn Iterator<Item = usize> + '_> {
    Box::new(segments.iter().flat_map(Segment::live_entries).map(|(_, id)| id))
}

/// Copies the live items of `segments[range]` whose ids are at least `min_id`, and then `new_items`,
/// whose ids start at `next_id`. Returns the copies and their external ids.
pub(super) fn copy_items<'a, T: Item<Store: Push<T> + 'a> + ?Sized>(
    segments: &[Segment],
    get_store: &dyn Fn(usize) -> &'a T::Store,
    range: Range<usize>,
    min_id: usize,
    new_items: &[&T],
    next_id: usize,
) -> Result<(T::Store, Vec<usize>)> {
    let mut copies = T::Store::default();
    let mut ids = Vec::new();
    let mut push_item = |id: usize, item: &T| -> Result<()> {
        copies.check(item).map_err(|cause| Error::Item { id, cause })?;
        copies.push(item);
        ids.push(id);
        Ok(())
    };
    for segment_index in range {
        let store = get_store(segment_index);
        for (position, id) in segments[segment_index].live_entries() {
            if id >= min_id {
                push_item(id, store.get(position))?;
            }
        }
    }
    for (offset, item) in new_items.iter().enumerate() {
        push_item(next_id + offset, item)?;
    }
    ids.shrink_to_fit();
    Ok((copies, ids))
}
