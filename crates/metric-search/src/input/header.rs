//! Everything that determines how rows become items.

use serde::{Deserialize, Serialize};

use super::error::ensure_input;
use super::table::Precision;
use super::{
    Array, ExpectedContent, InputOptions, InputSchema, ItemType, Layout, MetricSpec, OwnedValue,
    Preprocessing, Result, Table, Value,
};
use crate::any::Kind;

/// The decisions that were made while the items were read. It is saved with an index, so that queries
/// are read in the same way.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Header {
    /// The metric.
    pub metric: MetricSpec,
    /// The columns and the item type.
    pub schema: InputSchema,
    /// The steps that are applied to text.
    pub preprocessing: Preprocessing,
    /// Whether invalid rows were skipped.
    pub skip_invalid: bool,
    /// The options, if there was no row to infer the schema from. The first added rows settle it.
    pub(super) pending_options: Option<Box<InputOptions>>,
}

impl Header {
    /// The content that a table of queries must have.
    pub fn expected_content(&self) -> ExpectedContent {
        match self.schema.kind {
            Some(Kind::Tokens) if self.schema.item_type == ItemType::Set => {
                ExpectedContent::BitsOrSets
            }
            Some(kind) => ExpectedContent::from_kind(kind),
            None => ExpectedContent::Matrix,
        }
    }

    /// Whether the schema is provisional, because the index has never had a row.
    pub fn is_pending(&self) -> bool {
        self.pending_options.is_some()
    }

    /// Whether a query may be a set of tokens.
    pub(super) fn accepts_sets(&self) -> bool {
        self.schema.kind == Some(Kind::Tokens) && !self.preprocessing.requires_text()
    }

    /// Fails if `options` specify something that the items were not read with.
    pub fn check_options(&self, options: &InputOptions) -> Result<()> {
        if let Some(metric) = options.metric {
            ensure_input!(
                metric.name() == self.metric.name(),
                "the index was built with metric {:?}, not {:?}",
                self.metric.name(),
                metric.name()
            );
        }
        let Preprocessing { folding, tokens, .. } = self.preprocessing;
        let saved_key = self.schema.blocking_key.as_ref().map(ToString::to_string);
        let is_saved_key = |key: &super::ColumnSelector| {
            saved_key.is_some_and(|saved| super::is_same_name(&saved, &key.to_string()))
        };
        for (setting, is_consistent) in [
            ("folding", folding.is_some() || !options.fold),
            ("tokenization", options.tokens.is_none_or(|new| new == tokens.unwrap_or_default())),
            ("blocking key", options.blocking_key.as_ref().is_none_or(is_saved_key)),
            ("row limit", options.row_limit.is_none()),
        ] {
            ensure_input!(is_consistent, "the index was not built with this {setting}; rebuild it");
        }
        Ok(())
    }

    /// If `table` is a flat list of the numbers or the tokens of one item, makes it a table of one row.
    /// Returns whether it did.
    pub fn wrap_single_item(&self, table: &mut Table) -> Result<bool> {
        let [column] = &mut table.columns[..] else { return Ok(false) };
        let Some(first_value) = column.values.iter().find(|value| !value.is_null()) else {
            return Ok(false);
        };
        let is_single = match table.layout {
            Layout::Array => {
                first_value.as_f64().is_some() && self.schema.dimension == Some(table.row_count)
            }
            Layout::Sequence if self.schema.item_type == ItemType::Set => {
                self.is_token_list(&column.values, first_value)?
            }
            Layout::Sequence => first_value.as_f64().is_some() && !self.accepts_scalars(),
            _ => false,
        };
        if is_single {
            column.values = match std::mem::take(&mut column.values) {
                Array::Numbers(elements) if !self.accepts_sets() => {
                    Array::Matrix { elements, width: table.row_count }
                }
                elements => Array::Mixed(vec![OwnedValue::List(elements.into())]),
            };
            table.row_count = 1;
        }
        Ok(is_single)
    }

    /// Whether a number in a list is a query of its own.
    fn accepts_scalars(&self) -> bool {
        match self.schema.kind {
            _ if self.is_pending() => !self.metric.expected_content().is_numeric(),
            Some(Kind::Hash) => self.schema.item_type.is_bits(),
            Some(Kind::Bits) => self.schema.item_type == ItemType::Integer,
            kind => kind == Some(Kind::Text),
        }
    }

    /// Whether `values` are the tokens of one set, not several queries.
    fn is_token_list(&self, values: &Array, first_value: Value<'_>) -> Result<bool> {
        let has_several_words = |value: Value<'_>| {
            value.as_text().is_some_and(|text| text.contains(char::is_whitespace))
        };
        let is_ambiguous = match first_value {
            Value::Set(_) => return Ok(false),
            Value::List(_) if !self.schema.has_tuple_tokens => return Ok(false),
            Value::List(list) => {
                if list.iter().len() == 0
                    || list.iter().any(|token| matches!(token, Value::List(_)))
                {
                    return Ok(false);
                }
                true
            }
            _ => values.iter().any(has_several_words),
        };
        ensure_input!(
            !is_ambiguous,
            "the list may be the tokens of one item, or several items; pass a set for one item, \
             or a list of sets for several"
        );
        Ok(true)
    }

    /// Among the headers of the partitions of one collection, the one that suits them all.
    pub fn select_most_general(headers: impl IntoIterator<Item = Self>) -> Option<Self> {
        let rank = |header: &Self| {
            let schema = &header.schema;
            let precision = schema.kind.and_then(Precision::from_kind);
            (
                matches!(schema.item_type, ItemType::Set | ItemType::Hex),
                !schema.is_boolean_vector,
                precision,
                schema.hash_width,
            )
        };
        let mut headers: Vec<Self> =
            headers.into_iter().filter(|header| !header.is_pending()).collect();
        // Lists of zeros and ones are sets if their lengths differ between partitions.
        let dimension = headers.first()?.schema.dimension;
        let is_ragged = headers.iter().any(|header| header.schema.dimension != dimension);
        headers.sort_by_key(|header| std::cmp::Reverse(rank(header)));
        let mut header = headers.swap_remove(0);
        if is_ragged && header.metric.kinds().any(|kind| kind == Kind::Tokens) {
            let InputSchema { column_names, output_columns, .. } = header.schema;
            let kind = Some(Kind::Tokens);
            let item_type = ItemType::Set;
            header.schema =
                InputSchema { item_type, column_names, kind, output_columns, ..Default::default() };
        }
        Some(header)
    }
}
