//! The body of a file: the names of its index and its metric, the settings, and the segments.

use std::io::Write;
use std::iter::once;

use serde::{Deserialize, Serialize};

use super::codec::{create_malformed_error, decode};
use super::envelope;
use super::segment::{Format1Segment, SavedSegment};
use crate::error::{LoadError, Result};
use crate::job::check_not_cancelled;

#[derive(Serialize, Deserialize)]
pub(super) struct Body<Segment> {
    pub(super) index_name: String,
    pub(super) metric_name: String,
    /// JSON, so that a builder can gain and lose fields.
    pub(super) settings: String,
    /// Zero in a static index.
    pub(super) next_id: usize,
    pub(super) segments: Vec<Segment>,
}

/// The name under which an updatable index with this structure is saved.
pub(super) fn format_updatable_name(structure_name: &str) -> String {
    format!("updatable {structure_name}")
}

impl<'a> Body<SavedSegment<'a>> {
    pub(super) fn write(self, writer: &mut dyn Write) -> Result<()> {
        check_not_cancelled()?;
        envelope::write(writer, &self)
    }

    fn decode(version: u32, bytes: &'a [u8]) -> Result<Self> {
        if version > 1 {
            return decode(bytes).map_err(create_malformed_error);
        }
        let Body::<Format1Segment<'_>> { index_name, metric_name, settings, next_id, segments } =
            decode(bytes).map_err(create_malformed_error)?;
        let segments = segments.into_iter().map(SavedSegment::from_format_1).collect();
        Ok(Self { index_name, metric_name, settings, next_id, segments })
    }

    /// Decodes and validates the body of a static index, or of an updatable one if that is allowed.
    /// Also returns whether it is updatable.
    pub(super) fn read(
        version: u32,
        bytes: &'a [u8],
        structure_name: &str,
        metric_name: &str,
        allows_updatable: bool,
    ) -> Result<(Self, bool)> {
        let body = Self::decode(version, bytes)?;
        let is_updatable = allows_updatable && body.index_name != structure_name;
        let expected = if is_updatable {
            format_updatable_name(structure_name)
        } else {
            structure_name.into()
        };
        if body.index_name != expected {
            return Err(LoadError::Index { found: body.index_name, expected }.into());
        }
        if body.metric_name != metric_name {
            let expected = metric_name.into();
            return Err(LoadError::Metric { found: body.metric_name, expected }.into());
        }

        let segment_count = body.segments.len();
        if segment_count == 0 || segment_count > 1 && !is_updatable {
            return Err(create_malformed_error(format!("it has {segment_count} segments")));
        }
        let ids = body.segments.iter().flat_map(|segment| &segment.ids).chain(once(&body.next_id));
        if is_updatable && !ids.is_sorted_by(|a, b| a < b) {
            return Err(create_malformed_error("its ids are not strictly ascending"));
        }
        Ok((body, is_updatable))
    }
}
