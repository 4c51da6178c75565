//! Saving and loading. docs/saving.md describes the format.
//!
//! This file is compiled for each item type and metric, so it only connects the other modules.

mod body;
mod codec;
pub mod envelope;
mod fingerprint;
mod schema;
mod segment;
#[cfg(test)]
mod tests;

use std::io::{Read, Write};
use std::sync::Arc;

use serde::Serialize;
use serde::de::DeserializeOwned;

use self::body::{Body, format_updatable_name};
pub(crate) use self::codec::read_structure;
use self::codec::{
    create_malformed_error, decode_items, decode_settings, encode_items, encode_settings,
    encode_structure,
};
use self::segment::SavedSegment;
use super::updatable::{Segment, Updatable};
use super::{Indexed, TypedAlgorithm};
use crate::error::Result;
use crate::items::{Item, Push, Store};
use crate::metric::Metric;
use crate::space::Space;

impl<T, M, S> Indexed<T, M, S>
where
    T: Item<Store: Serialize + DeserializeOwned> + ?Sized,
    M: Metric<T>,
    S: TypedAlgorithm<T, M, Builder: Serialize + DeserializeOwned> + Serialize + DeserializeOwned,
{
    /// Writes the items, the settings and the built structure. Every later release can load them.
    ///
    /// ```
    /// # use metric_core::prelude::*;
    /// let mut file = Vec::new();
    /// Scan::new(Space::strings(["cat", "dog"], Levenshtein)?)?.save(&mut file)?;
    /// let index = Scan::<str, _>::load(&file[..], Levenshtein)?;
    /// assert_eq!(index.get(1), Some("dog"));
    /// # Ok::<(), metric_core::Error>(())
    /// ```
    pub fn save(&self, mut writer: impl Write) -> Result<()> {
        let mut body = self.create_body(S::NAME.into(), 0)?;
        body.segments.push(self.encode_segment()?);
        body.write(&mut writer)
    }

    /// Reads exactly the bytes that [`save`](Self::save) wrote.
    ///
    /// A corrupt file, or one of another index, metric or item type, is an
    /// [`Error::File`](crate::Error::File). An outdated structure is rebuilt.
    pub fn load(reader: impl Read, metric: M) -> Result<Self> {
        let (version, bytes) = envelope::read(reader)?;
        let (body, _) = Body::read(version, &bytes, S::NAME, metric.name(), false)?;
        let settings = decode_settings(&body.settings)?;
        let saved = &body.segments[0];
        let items = decode_items(&saved.items, saved.schema_hash)?;
        Self::restore(saved, items, Arc::new(metric), &settings)
    }

    /// A body without segments.
    fn create_body(&self, index_name: String, next_id: usize) -> Result<Body<SavedSegment<'_>>> {
        let settings = encode_settings(&self.settings)?;
        let metric_name = self.space.metric().name().into();
        Ok(Body { index_name, metric_name, settings, next_id, segments: Vec::new() })
    }

    fn encode_segment(&self) -> Result<SavedSegment<'static>> {
        let (items, schema_hash) = encode_items(self.space.items(), M::IS_BUILT_IN)?;
        let structure = encode_structure(&self.structure)?;
        Ok(SavedSegment::new(self, items, schema_hash, structure, S::LAYOUT, self.stats.calls))
    }

    /// The index of a saved segment, given its decoded `items`.
    fn restore(
        saved: &SavedSegment<'_>,
        items: T::Store,
        metric: Arc<M>,
        settings: &S::Builder,
    ) -> Result<Self> {
        let item_count = items.len();
        let space = Space::from_unchecked_items(items.into(), metric)?;
        space.check_items()?;
        let mut index = Self::without_structure(settings, space);
        let mut saved_structure = None;
        index.was_rebuilt = saved.restore(&mut index, S::LAYOUT, &mut |bytes, profile| {
            saved_structure = read_structure(bytes, item_count, profile);
            saved_structure.is_some()
        })?;
        if let Some(structure) = saved_structure {
            index.structure = structure;
        }
        Ok(index)
    }
}

impl<T, M, S> Updatable<Indexed<T, M, S>>
where
    T: Item<Store: Push<T> + Serialize + DeserializeOwned> + ?Sized,
    M: Metric<T>,
    S: TypedAlgorithm<T, M, Builder: Serialize + DeserializeOwned> + Serialize + DeserializeOwned,
{
    /// Like [`Indexed::save`], with the ids. No removed item is written: a segment that still holds
    /// one is patched to drop it, or rebuilt if its structure does not support that.
    pub fn save(&self, mut writer: impl Write) -> Result<()> {
        let mut body = self.indexes[0].create_body(format_updatable_name(S::NAME), self.next_id)?;
        for (segment_index, segment) in self.segments.iter().enumerate() {
            let mut saved = match segment.deleted_count() {
                0 => self.indexes[segment_index].encode_segment()?,
                _ => self.purge_segment(segment_index)?.encode_segment()?,
            };
            saved.ids = segment.list_live_ids();
            body.segments.push(saved);
        }
        body.write(&mut writer)
    }

    /// Like [`Indexed::load`], for what [`save`](Self::save) or [`Indexed::save`] wrote.
    pub fn load(reader: impl Read, metric: M) -> Result<Self> {
        let (version, bytes) = envelope::read(reader)?;
        let (body, is_updatable) = Body::read(version, &bytes, S::NAME, metric.name(), true)?;
        let settings = decode_settings(&body.settings)?;
        let metric = Arc::new(metric);
        let mut updatable = Self::without_segments(body.next_id);
        let mut nonempty_count = 0;
        for saved in body.segments {
            let items: T::Store = decode_items(&saved.items, saved.schema_hash)?;
            let item_count = items.len();
            if is_updatable && item_count != saved.ids.len() {
                return Err(create_malformed_error("its id count differs from its item count"));
            }
            let index = match Indexed::restore(&saved, items, metric.clone(), &settings) {
                result if !is_updatable => return result.map(Self::new),
                Ok(index) => index,
                Err(error) => return Err(error.with_external_ids(&saved.ids)),
            };
            let segment = Segment::new(saved.ids, item_count, index.structure.is_some());
            // Queries are validated against the first segment, so the empty ones go last.
            let position = if item_count > 0 { nonempty_count } else { updatable.segments.len() };
            updatable.insert_segment(position, index, segment);
            nonempty_count += usize::from(item_count > 0);
        }
        Ok(updatable)
    }
}
