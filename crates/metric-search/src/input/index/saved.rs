//! Saving and loading. The header and the row metadata are the attachment of an [`AnyIndex`].

use std::borrow::Cow;
use std::io::{Read, Write};

use metric_core::items::Store;
use metric_core::{Error, LoadError};
use serde::{Deserialize, Serialize};

use super::{DatasetIndex, migration};
use crate::AutoBuilder;
use crate::any::AnyIndex;
use crate::input::error::ensure_input;
use crate::input::rows::Positions;
use crate::input::{Header, InputError, Result, RowMetadata};

/// The version of the attachment. Version 1 has no such field.
const ATTACHMENT_VERSION: u64 = 2;

/// The first part of the attachment. It is JSON, so that it can gain fields.
#[derive(Serialize, Deserialize)]
pub(super) struct SavedHeader {
    #[serde(flatten)]
    pub header: Header,
    pub version: u64,
    pub settings: AutoBuilder,
    pub row_count: usize,
}

/// The second part: the metadata of the rows, and the position of each id if rows were skipped.
pub(super) type SavedRows = (RowMetadata, Option<Vec<usize>>);

pub(super) fn create_attachment_error(cause: impl ToString) -> InputError {
    Error::from(LoadError::Malformed(format!("invalid attachment: {}", cause.to_string()))).into()
}

impl DatasetIndex {
    /// Writes the index, its header and the metadata of its rows. Nothing of a removed or skipped row
    /// is written.
    pub fn save(&self, writer: impl Write) -> Result<()> {
        let metric = self.header().metric;
        ensure_input!(
            metric.entry().is_some(),
            "an index with metric {:?} cannot be saved",
            metric.name()
        );
        let header = SavedHeader {
            header: self.header().clone(),
            version: ATTACHMENT_VERSION,
            settings: self.settings.clone(),
            row_count: self.row_count(),
        };
        let mut metadata = Cow::Borrowed(&*self.metadata);
        if self.index.len() < self.row_count() {
            metadata.to_mut().erase_rows(|position| self.find_id(position).is_some());
        }
        let json = serde_json::to_string(&header).map_err(create_attachment_error)?;
        let attachment = postcard::to_vec(&(json, metadata, &self.positions.by_id));
        Ok(self.index.save(writer, &attachment.map_err(create_attachment_error)?)?)
    }

    /// Reads a file that [`save`](Self::save) wrote in any release, or that [`AnyIndex::save`] wrote
    /// with no attachment.
    pub fn load(reader: impl Read) -> Result<Self> {
        let (index, attachment) = AnyIndex::load(reader)?;
        let (json, rows): (&str, &[u8]) =
            postcard::take_from_bytes(&attachment).unwrap_or(("{}", &[]));
        let json: serde_json::Value =
            serde_json::from_str(json).map_err(create_attachment_error)?;
        let rows: SavedRows = match rows {
            [] => SavedRows::default(),
            bytes => postcard::from_bytes(bytes).map_err(create_attachment_error)?,
        };
        let saved = match json.get("version").and_then(serde_json::Value::as_u64) {
            None => migration::migrate_header(json, &index, &rows)?,
            Some(ATTACHMENT_VERSION) => {
                serde_json::from_value(json).map_err(create_attachment_error)?
            }
            Some(version) => {
                return Err(create_attachment_error(format!(
                    "version {version} needs a later release"
                )));
            }
        };
        let (metadata, by_id) = rows;
        let positions = Positions { by_id, row_count: saved.row_count };
        if !is_consistent(&index, &saved.header, &positions, &metadata) {
            return Err(create_attachment_error("it does not describe the items"));
        }
        Ok(Self::from_parts(index, saved.settings, saved.header.into(), positions, metadata.into()))
    }
}

/// Whether every id has a position, and every position has its metadata.
fn is_consistent(
    index: &AnyIndex,
    header: &Header,
    positions: &Positions,
    metadata: &RowMetadata,
) -> bool {
    let has_valid_positions = match &positions.by_id {
        None => positions.row_count == index.next_id(),
        Some(by_id) => {
            by_id.len() == index.next_id()
                && by_id.is_sorted_by(|a, b| a < b)
                && by_id.last().is_none_or(|&last| last < positions.row_count)
        }
    };
    has_valid_positions
        && header.schema.kind == index.space().items().kind()
        && header.schema.blocking_key.is_some() == metadata.blocking_keys.is_some()
        && metadata.columns().all(|column| column.len() == positions.row_count)
}
