//! The migration of version 1 attachments. The command and Python wrote different subsets of one header.

use metric_core::items::Store;
use serde::Deserialize;

use super::saved::{SavedHeader, SavedRows, create_attachment_error};
use crate::AutoBuilder;
use crate::any::{AnyIndex, Kind};
use crate::input::{
    ColumnSelector, Header, InputSchema, ItemType, MetricSpec, Preprocessing, Result,
};
use crate::text::{Folding, Tokens};

#[derive(Default, Deserialize)]
#[serde(default)]
struct HeaderV1 {
    /// Only the command wrote this.
    metric: Option<String>,
    #[serde(rename = "way")]
    schema: SchemaV1,
    #[serde(rename = "has_flags")]
    is_boolean_vector: bool,
    fold: bool,
    tokens: Option<Tokens>,
    #[serde(rename = "keep")]
    output_columns: Vec<String>,
    #[serde(rename = "same")]
    blocking_key: Option<String>,
}

#[derive(Default, Deserialize)]
#[serde(default)]
struct SchemaV1 {
    content: ContentV1,
    names: Vec<String>,
    dimension: Option<usize>,
}

#[derive(Clone, Copy, Default, Deserialize)]
enum ContentV1 {
    /// Python wrote this for every type of item.
    #[default]
    Text,
    Sequence,
    Hex,
    Binary,
    Integer,
    #[serde(alias = "Numbers")]
    Vector,
    #[serde(rename = "Places")]
    GeoPoints,
}

pub(super) fn migrate_header(
    json: serde_json::Value,
    index: &AnyIndex,
    rows: &SavedRows,
) -> Result<SavedHeader> {
    let old: HeaderV1 = serde_json::from_value(json).map_err(create_attachment_error)?;
    let space = index.space();
    let metric = MetricSpec::from_name(space.metric())?;
    let kind = space.items().kind();
    let is_from_command = old.metric.is_some();
    let preprocessing = Preprocessing {
        trims: is_from_command,
        keeps_gaps: metric.expected_content().accepts_bits() && !old.fold && old.tokens.is_none(),
        folding: old.fold.then_some(Folding::V1),
        tokens: old.tokens,
    };
    let item_type = match (old.schema.content, kind) {
        (ContentV1::Sequence, _) => ItemType::Sequence,
        (ContentV1::Hex, _) => ItemType::Hex,
        (ContentV1::Binary, _) => ItemType::Binary,
        (ContentV1::Integer, _) => ItemType::Integer,
        (ContentV1::GeoPoints, _) | (ContentV1::Text, Some(Kind::GeoPoint)) => ItemType::GeoPoint,
        (ContentV1::Text, Some(Kind::Text | Kind::Tokens)) => ItemType::Text,
        (ContentV1::Text, Some(Kind::Hash)) if !old.is_boolean_vector => ItemType::Integer,
        (ContentV1::Text | ContentV1::Vector, _) => ItemType::Vector,
    };
    let parse_output_column = |text: &String| ColumnSelector::parse_output_column(text).ok();
    let schema = InputSchema {
        item_type,
        column_names: old.schema.names,
        kind,
        dimension: old.schema.dimension,
        is_boolean_vector: old.is_boolean_vector,
        output_columns: old.output_columns.iter().filter_map(parse_output_column).collect(),
        blocking_key: old.blocking_key.and_then(|text| text.parse().ok()),
        ..InputSchema::default()
    };

    let (metadata, positions) = rows;
    let last_position = positions.as_ref().and_then(|positions| positions.last());
    let row_count = match (metadata.columns().next(), last_position) {
        (Some(column), _) => column.len(),
        (None, Some(position)) => position.saturating_add(1),
        (None, None) => index.next_id(),
    };
    let skip_invalid = positions.is_some();
    let header = Header { metric, schema, preprocessing, skip_invalid, pending_options: None };
    Ok(SavedHeader { header, version: 1, settings: AutoBuilder::default(), row_count })
}
