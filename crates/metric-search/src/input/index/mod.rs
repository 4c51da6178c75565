//! An index of a dataset, whose ids are row positions.

mod blocking;
mod migration;
mod queries;
mod saved;

use std::sync::{Arc, OnceLock};

use metric_core::items::Store;

use self::blocking::Blocks;
pub use self::queries::{ClusterOrder, Scope};
use super::encode::decode_item;
use super::error::ensure_input;
use super::rows::Positions;
use super::{Dataset, Header, InputError, ItemType, OwnedValue, Reference, Result, RowMetadata};
use crate::any::{AnyIndex, DistanceType, Items};
use crate::{Auto, AutoBuilder};

/// An index of a [`Dataset`], with its header and the metadata of its rows.
///
/// Every id that it takes or returns is a row position. With a blocking key, only rows with equal keys match.
#[derive(Debug)]
pub struct DatasetIndex {
    /// With a blocking key, this only stores the items, and each job indexes the blocks that it needs.
    index: AnyIndex,
    /// The settings for indexing a block, or the first rows that are added to an empty index.
    settings: AutoBuilder,
    reference: Reference,
    positions: Positions,
    metadata: Arc<RowMetadata>,
    blocks: OnceLock<Blocks>,
}

impl DatasetIndex {
    /// Builds the index that `settings` specify.
    pub fn build(dataset: &Dataset, settings: &AutoBuilder) -> Result<Self> {
        // Naming an index that needs the triangle inequality declares that a distance matrix satisfies it.
        let space = if settings.names_metric_index() {
            dataset.metric_space()?
        } else {
            dataset.space()?
        };
        let is_blocked = dataset.metadata.blocking_keys.is_some();
        if is_blocked && !dataset.items.is_empty() {
            // Invalid settings must fail now, not in the first query.
            dataset.header.metric.create_space(&dataset.items.select(&[0])?)?.build(settings)?;
        }
        let index = match is_blocked {
            true => space.build(&Auto::builder().index("scan")),
            false => space.build(settings),
        };
        let index = index.map_err(|error| dataset.explain_error(error.into()))?;
        let positions = dataset.positions.clone();
        Ok(Self::from_parts(
            index,
            settings.clone(),
            dataset.header.clone(),
            positions,
            dataset.metadata.clone(),
        ))
    }

    fn from_parts(
        index: AnyIndex,
        settings: AutoBuilder,
        header: Arc<Header>,
        positions: Positions,
        metadata: Arc<RowMetadata>,
    ) -> Self {
        let reference = Reference { header, space: Some(index.space()) };
        Self { index, settings, reference, positions, metadata, blocks: OnceLock::new() }
    }

    /// How the rows became items.
    pub fn header(&self) -> &Header {
        &self.reference.header
    }

    /// The reference for reading queries and additions.
    pub fn reference(&self) -> Reference {
        self.reference.clone()
    }

    /// The underlying index, whose ids are not row positions if rows were skipped.
    pub fn inner(&self) -> &AnyIndex {
        &self.index
    }

    /// The type of the distances that the metric returns.
    pub fn distance_type(&self) -> DistanceType {
        self.index.space().distance_type()
    }

    /// Whether only rows with equal blocking keys match.
    pub fn is_blocked(&self) -> bool {
        self.metadata.blocking_keys.is_some()
    }

    /// Whether every answer is that of a linear scan.
    pub fn is_exact(&self) -> bool {
        if self.is_blocked() { self.settings.is_exact() } else { self.index.is_exact() }
    }

    /// The position that the next added row will get.
    pub fn row_count(&self) -> usize {
        self.positions.row_count
    }

    /// The positions of the items, ascending.
    pub fn positions(&self) -> impl Iterator<Item = usize> {
        self.index.ids().map(|id| self.positions.get(id))
    }

    /// The labels, output columns and blocking keys of the rows.
    pub fn metadata(&self) -> &RowMetadata {
        &self.metadata
    }

    fn find_id(&self, position: usize) -> Option<usize> {
        self.positions.find_id(position).filter(|&id| self.index.contains(id))
    }

    fn get_id(&self, position: usize) -> Result<usize> {
        self.find_id(position)
            .ok_or_else(|| InputError::new(format!("there is no item {position}")))
    }

    /// The stored form of the item at `position`, as a list of one item.
    pub fn copy_item(&self, position: usize) -> Result<Items> {
        Ok(self.index.copy_items(&mut std::iter::once(self.get_id(position)?))?)
    }

    /// The item at `position`. Text is returned unfolded, and a set as the hashes of its tokens.
    pub fn get_item(&self, position: usize) -> Result<OwnedValue> {
        let item = self.copy_item(position)?;
        let schema = &self.header().schema;
        match &self.metadata.labels {
            Some(labels) if schema.item_type == ItemType::Text => {
                Ok(OwnedValue::Text(labels.get(position).into()))
            }
            _ => decode_item(&item, 0, schema),
        }
    }

    /// The current items. They are copied only if the index has been updated.
    pub fn to_dataset(&self) -> Result<Dataset> {
        let space = self.index.space();
        let header = self.reference.header.clone();
        let dataset = if self.index.ids().eq(0..space.items().len())
            && self.index.next_id() == self.index.len()
        {
            let dataset = Dataset::from_parts(header, space.items(), self.positions.clone());
            Dataset { space: Some(space), ..dataset }
        } else {
            let ids: Vec<usize> = self.index.ids().collect();
            let items = self.index.copy_items(&mut ids.iter().copied())?;
            Dataset::from_parts(header, items, self.positions.select(&ids))
        };
        Ok(Dataset { metadata: self.metadata.clone(), ..dataset })
    }

    /// Adds rows that were read as [`Role::Additions`](super::Role::Additions), and returns the
    /// positions of the valid ones. After an error nothing has been added.
    pub fn add(&mut self, additions: &Dataset) -> Result<Vec<usize>> {
        let offset = self.row_count();
        if additions.row_count() == 0 {
            return Ok(Vec::new());
        }
        if self.header().is_pending() {
            *self = Self::build(additions, &self.settings)?;
        } else {
            let columns = self.metadata.match_columns(&additions.metadata)?;
            self.index.extend(&additions.items)?;
            self.positions.append(&additions.positions);
            Arc::make_mut(&mut self.metadata).append(&columns);
            self.refresh();
        }
        Ok((0..additions.items.len()).map(|index| offset + additions.get_position(index)).collect())
    }

    /// Removes the items at these positions. If any is absent, none is removed.
    pub fn remove(&mut self, positions: &[usize]) -> Result<()> {
        let ids: Vec<usize> =
            positions.iter().map(|&position| self.get_id(position)).collect::<Result<_>>()?;
        for id in ids {
            self.index.remove(id);
        }
        self.refresh();
        Ok(())
    }

    /// Rebuilds an updated index as one part, for the fastest queries.
    pub fn compact(&mut self) -> Result<()> {
        self.index.compact()?;
        self.refresh();
        Ok(())
    }

    /// Tunes an approximate graph so that queries like these reach its recall. Other indexes are unchanged.
    pub fn tune(&mut self, queries: &Dataset) -> Result<()> {
        ensure_input!(
            !self.is_blocked() || self.is_exact(),
            "an index with a blocking key cannot be tuned, because its blocks are indexed for each job"
        );
        Ok(self.index.tune(&queries.items)?)
    }

    /// Drops the state that an update has made stale.
    fn refresh(&mut self) {
        self.reference.space = Some(self.index.space());
        self.blocks.take();
    }
}
