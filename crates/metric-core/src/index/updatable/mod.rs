//! Insertion and removal for any index, by the logarithmic method: a few static indexes of
//! decreasing size, called segments, which are merged as they grow.
//!
//! This file is compiled for each item type and metric, so the policy and the bookkeeping are in
//! `merge` and `segment`, which are not.

mod merge;
mod queries;
mod segment;

use std::borrow::Borrow;
use std::ops::Range;
use std::sync::Arc;

use self::merge::{calibrate_segment, plan_insertion};
pub(super) use self::segment::Segment;
use self::segment::{copy_items, find_item, find_newest_id};
use super::{Indexed, TypedAlgorithm};
use crate::build::Build;
use crate::error::{Error, Result};
use crate::items::{Item, Push};
use crate::metric::{Id, Metric};
use crate::query::MetricIndex;
use crate::space::checked_distance;

/// Any index, with insertion and removal. An exact index stays exact.
///
/// Ids continue from those of the initial index, and are never reused.
///
/// ```
/// # use metric_core::prelude::*;
/// let mut index = Updatable::new(Scan::new(Space::strings(["cat", "dog"], Levenshtein)?)?);
/// assert_eq!(index.insert("cot")?, 2);
/// assert!(index.remove(0));
/// assert_eq!(index.nearest("cat", 1)?, [Neighbor { id: 2, distance: 1 }]);
/// assert_eq!(index.get(0), None);
/// # Ok::<(), metric_core::Error>(())
/// ```
///
/// # Costs
///
/// It keeps a few static indexes of decreasing size, its segments, and rebuilds the smaller ones
/// with the settings of the first, and with its plan where that still fits. Amortized, an insertion
/// costs as much as building ½ log₂ n items, and a removal as much as building 3. Occasionally a
/// single update rebuilds everything, unless you [defer rebuilds](Self::defer_rebuilds).
/// [`extend`](Self::extend) builds once for many items.
pub struct Updatable<I> {
    /// Oldest first, so ids ascend through them. There is at least one, which may be empty.
    pub(super) indexes: Vec<I>,
    /// The bookkeeping for each of `indexes`.
    pub(super) segments: Vec<Segment>,
    pub(super) next_id: usize,
    defers_rebuilds: bool,
    /// Shared with its compactions, so that `install` can reject one of another index.
    identity: Arc<()>,
}

/// A snapshot of the items of an [`Updatable`], as one static index.
pub struct Compaction<I> {
    index: I,
    segment: Segment,
    next_id: usize,
    identity: Arc<()>,
}

impl<I: MetricIndex> Updatable<I> {
    /// An index to which the caller must add at least one segment.
    pub(super) fn without_segments(next_id: usize) -> Self {
        Self {
            indexes: Vec::new(),
            segments: Vec::new(),
            next_id,
            defers_rebuilds: false,
            identity: Arc::default(),
        }
    }

    /// The static index of each segment, the oldest first. There is at least one.
    pub fn parts(&self) -> impl Iterator<Item = &I> {
        self.indexes.iter()
    }

    /// The id that the next item will get.
    pub fn next_id(&self) -> usize {
        self.next_id
    }

    pub(super) fn insert_segment(&mut self, segment_index: usize, index: I, segment: Segment) {
        self.indexes.insert(segment_index, index);
        self.segments.insert(segment_index, segment);
    }

    /// Replaces the segments in `range`. An empty replacement is dropped unless no other remains:
    /// queries are validated against the first segment, so it must have an item if any has.
    fn replace_segments(&mut self, range: Range<usize>, index: I, segment: Segment) {
        for segment_index in range.clone().rev() {
            self.indexes.remove(segment_index);
            self.segments.remove(segment_index);
        }
        if segment.live_count > 0 || self.segments.is_empty() {
            self.insert_segment(range.start, index, segment);
        }
    }
}

impl<T, M, S> Updatable<Indexed<T, M, S>>
where
    T: Item<Store: Push<T>> + ?Sized,
    M: Metric<T>,
    S: TypedAlgorithm<T, M>,
{
    /// Starts from an index, which may be empty.
    pub fn new(index: Indexed<T, M, S>) -> Self {
        let segment = Segment::new(Vec::new(), index.len(), index.structure.is_some());
        let mut updatable = Self::without_segments(index.len());
        updatable.insert_segment(0, index, segment);
        updatable
    }

    /// Adds a copy of an item, and returns its id. After an error the index is unchanged.
    ///
    /// # Errors
    ///
    /// [`Error::Item`] if the item is invalid for the metric, and those of [`Indexed::new`].
    pub fn insert(&mut self, item: &T) -> Result<usize> {
        Ok(self.extend_from_slice(&[item])?.start)
    }

    /// Adds copies of items, and returns their ids. After an error none has been added.
    pub fn extend<'a, Q: Borrow<T> + ?Sized + 'a>(
        &mut self,
        items: impl IntoIterator<Item = &'a Q>,
    ) -> Result<Range<usize>>
    where
        T: 'a,
    {
        let items: Vec<&T> = items.into_iter().map(Q::borrow).collect();
        self.extend_from_slice(&items)
    }

    fn extend_from_slice(&mut self, items: &[&T]) -> Result<Range<usize>> {
        let ids = self.next_id..self.next_id + items.len();
        if items.is_empty() {
            return Ok(ids);
        }
        for id in ids.clone() {
            self.validate_item(id, items[id - ids.start], items[0])?;
        }
        let (start, should_build) =
            plan_insertion(&self.segments, items.len(), self.profile(), self.defers_rebuilds);
        let range = start..self.segments.len();
        let (index, segment) = self.merge_segments(range.clone(), 0, items, should_build)?;
        self.replace_segments(range, index, segment);
        self.next_id = ids.end;
        Ok(ids)
    }

    /// While this is on, no update builds a structure: new items are scanned, and removed ones get
    /// a tombstone, until [`compact`](Self::compact) or [`install`](Self::install). It is not saved.
    pub fn defer_rebuilds(&mut self, is_on: bool) {
        self.defers_rebuilds = is_on;
    }

    /// Rejects an item that is invalid for the metric. `first_item` is the first of its batch.
    fn validate_item(&self, id: usize, item: &T, first_item: &T) -> Result<()> {
        let space = self.indexes[0].space();
        if let Err(cause) = space.check(item).and_then(|()| space.metric().check(item, first_item))
        {
            return Err(Error::Item { id, cause });
        }
        // Only computing a distance shows whether a custom metric supports the item, and a small
        // segment is created without computing any.
        if !M::IS_BUILT_IN {
            if let Some(newest_id) = find_newest_id(&self.segments)
                && let Some(newest_item) = self.get(newest_id)
            {
                checked_distance(space, (id, item), (newest_id, newest_item))?;
            }
            checked_distance(space, (id, item), (id, item))?;
        }
        Ok(())
    }

    /// Removes an item, and returns whether it was present.
    ///
    /// It is never returned again, but may still guide searches: the metric can receive it until
    /// [`compact`](Self::compact) has returned.
    pub fn remove(&mut self, id: usize) -> bool {
        let Some((segment_index, position)) = find_item(&self.segments, id) else { return false };
        self.segments[segment_index].delete(position);
        let range = segment_index..segment_index + 1;
        // A failed rebuild only leaves memory unreclaimed, since the item has a tombstone.
        if !self.defers_rebuilds
            && self.segments[segment_index].schedule_rebuild()
            && let Ok((index, segment)) = self.merge_segments(range.clone(), 0, &[], true)
        {
            self.replace_segments(range, index, segment);
        }
        true
    }

    /// **For the authors of indexes.** Applies [`Indexed::refit`] to every segment.
    pub fn refit(
        &mut self,
        queries: &[&T],
        refit: impl Fn(&mut S, &Build<'_>, Range<Id>) -> Result<()>,
    ) -> Result<()> {
        for index in &mut self.indexes {
            index.refit(queries, &refit)?;
        }
        Ok(())
    }

    /// Rebuilds everything as one segment, which is fastest to query and drops the removed items.
    pub fn compact(&mut self) -> Result<()> {
        let range = 0..self.segments.len();
        let (index, segment) = self.merge_segments(range.clone(), 0, &[], true)?;
        self.replace_segments(range, index, segment);
        Ok(())
    }

    /// Does the work of [`compact`](Self::compact) through a shared reference, so that queries can
    /// continue.
    ///
    /// ```
    /// # use {metric_core::prelude::*, std::sync::RwLock};
    /// let index = RwLock::new(Updatable::new(Scan::new(Space::strings(["cat"], Levenshtein)?)?));
    /// let compaction = index.read().unwrap().compaction()?;
    /// index.write().unwrap().insert("cot")?; // Updates in the meantime are kept.
    /// index.write().unwrap().install(compaction)?;
    /// assert_eq!(index.read().unwrap().get(1), Some("cot"));
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    pub fn compaction(&self) -> Result<Compaction<Indexed<T, M, S>>> {
        let (index, segment) = self.merge_segments(0..self.segments.len(), 0, &[], true)?;
        Ok(Compaction { index, segment, next_id: self.next_id, identity: self.identity.clone() })
    }

    /// Replaces the segments with a [`compaction`](Self::compaction), and keeps the later updates.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] if it was made from another index. This one is then unchanged.
    pub fn install(&mut self, compaction: Compaction<Indexed<T, M, S>>) -> Result<()> {
        let Compaction { index, mut segment, next_id, identity } = compaction;
        if !Arc::ptr_eq(&identity, &self.identity) {
            let expected = "a compaction of this index";
            return Err(Error::parameter("compaction", "one of another index", expected));
        }
        let range = 0..self.segments.len();
        let (newer_index, newer_segment) =
            self.merge_segments(range.clone(), next_id, &[], false)?;
        segment.apply_deletions(&self.segments);
        self.replace_segments(range, index, segment);
        if newer_segment.live_count > 0 {
            let start = usize::from(self.segments[0].live_count > 0);
            self.replace_segments(start..1, newer_index, newer_segment);
        }
        Ok(())
    }

    /// A copy of a segment without its deleted items. The structure is patched if it supports that,
    /// and rebuilt if not.
    #[cfg(feature = "serde")]
    pub(super) fn purge_segment(&self, segment_index: usize) -> Result<Indexed<T, M, S>> {
        let original = &self.indexes[segment_index];
        let range = segment_index..segment_index + 1;
        let (mut purged, _) = self.merge_segments(range.clone(), 0, &[], false)?;
        purged.space.set_calibration(original.space.calibration());
        let Some(structure) = &original.structure else { return Ok(purged) };

        // Under an inner product, the coordinates of every item depend on the maximum norm.
        if !purged.is_empty() && purged.profile().coordinates == original.profile().coordinates {
            let new_ids = self.segments[segment_index].compute_compacted_ids();
            let options = purged.erase_types().options_mut().clone();
            let build = Build::new(&purged.space, purged.len(), purged.profile(), &options);
            if let Some(retained) = structure.retain_on(&purged.settings, &build, &new_ids)?
                && retained.is_valid(purged.len(), purged.profile())
            {
                purged.structure = Some(retained);
                purged.stats = original.stats;
                return Ok(purged);
            }
        }
        Ok(self.merge_segments(range, 0, &[], true)?.0)
    }

    /// Creates one segment from the live items in `range` whose ids are at least `min_id`, followed
    /// by `new_items`. It gets a structure only if `should_build`.
    fn merge_segments(
        &self,
        range: Range<usize>,
        min_id: usize,
        new_items: &[&T],
        should_build: bool,
    ) -> Result<(Indexed<T, M, S>, Segment)> {
        let is_first = range.start == 0;
        let get_store = |segment_index: usize| self.indexes[segment_index].space.items();
        let (items, ids) =
            copy_items::<T>(&self.segments, &get_store, range, min_id, new_items, self.next_id)?;

        let template = &self.indexes[0];
        let space = template.space.with_items(items)?;
        let mut index = Indexed::without_structure(&template.settings, space);
        if !should_build {
            index.space.set_calibration(template.space.calibration());
        } else if let Err(error) = self.build_segment(&mut index, is_first, !new_items.is_empty()) {
            return Err(error.with_external_ids(&ids));
        }
        let segment = Segment::new(ids, index.len(), index.structure.is_some());
        Ok((index, segment))
    }

    fn build_segment(
        &self,
        index: &mut Indexed<T, M, S>,
        is_first: bool,
        has_new_items: bool,
    ) -> Result<()> {
        let template = &self.indexes[0];
        calibrate_segment(index, template.space.calibration(), is_first, has_new_items)?;
        if index.reuse_plan(template)? {
            Ok(())
        } else if has_new_items {
            index.erase_types().build()
        } else {
            index.erase_types().rebuild()
        }
    }
}
