//! The inference of the item type of selected columns.

use super::{Selection, Selector, ValueClass, find_geo_columns, parse_hex_digits};
use crate::input::error::ensure_input;
use crate::input::{Array, ExpectedContent, Header, ItemType, Layout, NumberArray, Result, Value};

/// A typed string of at least this many decimal digits may be a hexadecimal hash.
const MIN_AMBIGUOUS_DIGITS: usize = 16;

impl ValueClass {
    pub(super) fn default_item_type(self) -> ItemType {
        match self {
            Self::Vector | Self::Number | Self::Boolean => ItemType::Vector,
            Self::Set => ItemType::Set,
            Self::Binary => ItemType::Binary,
            Self::Hex => ItemType::Hex,
            Self::WideInteger => ItemType::Integer,
            Self::Bytes => ItemType::Bytes,
            Self::Null | Self::Text | Self::Other => ItemType::Text,
        }
    }
}

impl Selector<'_> {
    /// Decides how `columns` are interpreted, or fails with a remedy for each possibility.
    pub(super) fn infer_item_type(&self, columns: Vec<usize>) -> Result<Selection> {
        let item_types = match (self.options.item_type, &columns[..]) {
            (Some(item_type), _) => {
                ensure_input!(
                    columns.len() == 1 || matches!(item_type, ItemType::Text | ItemType::Vector),
                    "{} are read from one column, but {} columns are selected",
                    item_type.description(),
                    columns.len()
                );
                vec![item_type]
            }
            (None, &[column]) => self.find_single_column_types(column)?,
            (None, _) => self.find_multiple_column_types(&columns),
        };
        match item_types[..] {
            [ItemType::Vector] if let Some(columns) = self.order_geo_columns(&columns) => {
                Ok(Selection { columns, item_type: ItemType::GeoPoint })
            }
            [item_type] => Ok(Selection { columns, item_type }),
            _ => {
                let select = |item_type| Selection { columns: columns.clone(), item_type };
                let candidates: Vec<_> = item_types.into_iter().map(select).collect();
                Err(self.create_ambiguity_error(&candidates, false))
            }
        }
    }

    /// The latitude and then the longitude, if those are the `columns` and the metric may need that order.
    fn order_geo_columns(&self, columns: &[usize]) -> Option<Vec<usize>> {
        let is_geographic = self.expected == ExpectedContent::GeoPoints;
        if columns.len() != 2 || !is_geographic && self.expected != ExpectedContent::Any {
            return None;
        }
        let pair = find_geo_columns(&self.get_names(columns), is_geographic).pop()?;
        Some(pair.map(|index| columns[index]).into())
    }

    fn find_multiple_column_types(&self, columns: &[usize]) -> Vec<ItemType> {
        let classes = columns.iter().map(|&column| self.classes[column]);
        let mut classes = classes.filter(|&class| class != ValueClass::Null);
        match self.expected {
            ExpectedContent::Text => vec![ItemType::Text],
            expected if expected.is_numeric() => vec![ItemType::Vector],
            _ if classes.clone().all(ValueClass::is_numeric) => vec![ItemType::Vector],
            ExpectedContent::Any if classes.any(ValueClass::is_numeric) => {
                vec![ItemType::Text, ItemType::Vector]
            }
            _ => vec![ItemType::Text],
        }
    }

    fn find_single_column_types(&self, column: usize) -> Result<Vec<ItemType>> {
        let layout = self.table.layout;
        let first_value = self.table.sample_values(column).next();
        let class = match (self.classes[column], first_value) {
            // A string in memory is never parsed as a vector.
            (ValueClass::Vector, Some(Value::Text(_))) if layout == Layout::Sequence => {
                ValueClass::Text
            }
            (class, _) => class,
        };
        if let Some(reference) = self.reference {
            return Ok(vec![self.match_item_type(column, class, reference)]);
        }
        let is_scalar = class.is_numeric() && first_value.is_some();
        if self.expected.accepts_bits() {
            return Ok(self.find_types_for_bit_metric(column, class));
        }
        ensure_input!(
            !is_scalar || layout != Layout::Sequence || self.expected == ExpectedContent::Text,
            "expected a 2-D array with one row for each item, got a 1-D sequence of numbers; \
             use metric \"hamming\" if they are hashes"
        );
        let is_uint64 =
            matches!(self.table.columns[column].values, Array::Numbers(NumberArray::U64(_)));
        Ok(match (self.expected, class) {
            (ExpectedContent::Text, _) if self.has_non_utf8_bytes(column) => {
                vec![ItemType::ByteText]
            }
            (ExpectedContent::Text, _) => vec![ItemType::Text],
            (ExpectedContent::Any, _) if layout == Layout::Array && is_uint64 => {
                vec![ItemType::Integer]
            }
            (ExpectedContent::Any, ValueClass::WideInteger) => match layout {
                Layout::Array => vec![ItemType::Integer],
                Layout::Frame => vec![ItemType::Vector],
                _ => vec![ItemType::Integer, ItemType::Text],
            },
            (ExpectedContent::Any, ValueClass::Hex | ValueClass::Binary) => {
                vec![class.default_item_type(), ItemType::Text]
            }
            (ExpectedContent::Any, ValueClass::Number) if layout == Layout::Lines => {
                vec![ItemType::Vector, ItemType::Text]
            }
            (ExpectedContent::Any, ValueClass::Text) if self.has_non_utf8_bytes(column) => {
                vec![ItemType::ByteText]
            }
            (ExpectedContent::Any, _) => vec![class.default_item_type()],
            _ => vec![ItemType::Vector],
        })
    }

    fn has_non_utf8_bytes(&self, column: usize) -> bool {
        let values = &self.table.columns[column].values;
        let is_non_utf8 =
            |value: Value<'_>| matches!(value, Value::Bytes(_)) && value.as_text().is_none();
        matches!(values, Array::Mixed(_)) && values.iter().any(is_non_utf8)
    }

    fn find_types_for_bit_metric(&self, column: usize, class: ValueClass) -> Vec<ItemType> {
        use ItemType::{Binary, Hex, Integer, Set, Text, Vector};
        let values = self.table.sample_values(column);
        match class {
            ValueClass::Vector if self.expected == ExpectedContent::BitsOrSets => {
                vec![if self.has_token_lists(column) { Set } else { Vector }]
            }
            ValueClass::Number => {
                // A float must not be read as text: it may be a hash that was rounded.
                let has_float =
                    values.clone().any(|value| matches!(value, Value::F32(_) | Value::F64(_)));
                match self.table.layout {
                    Layout::Array | Layout::Sequence | Layout::Frame => vec![Integer],
                    _ if has_float => vec![Integer],
                    _ => vec![Text, Integer, Hex, Binary],
                }
            }
            ValueClass::Text => {
                let may_be_hex = |text: &str| {
                    text.contains(char::is_numeric)
                        && (text.contains(char::is_alphabetic)
                            || text.len() >= MIN_AMBIGUOUS_DIGITS)
                };
                let mut texts = values.map(|value| value.as_text().unwrap_or_default().trim());
                let is_all_hex = texts.clone().all(|text| parse_hex_digits(text).is_some());
                if is_all_hex && texts.any(may_be_hex) { vec![Text, Hex] } else { vec![Text] }
            }
            _ => vec![class.default_item_type()],
        }
    }

    /// Lists of numbers are sets of tokens, unless they all have one length and hold bits or bytes.
    fn has_token_lists(&self, column: usize) -> bool {
        let values = &self.table.columns[column].values;
        if matches!(values, Array::Matrix { .. }) {
            return false;
        }
        let mut first_length = None;
        values.iter().any(|value| match value {
            Value::Set(_) => true,
            Value::List(list) => {
                let is_bit = |element: Value<'_>| matches!(element.as_f64(), Some(0.0 | 1.0));
                let length = list.iter().len();
                length != *first_length.get_or_insert(length)
                    || !list.has_byte_elements() && !list.iter().all(is_bit)
            }
            _ => false,
        })
    }

    /// The item type for a column of `class` that must be compared with the items of `reference`.
    fn match_item_type(&self, column: usize, class: ValueClass, reference: &Header) -> ItemType {
        let item_type = reference.schema.item_type;
        let first_value = self.table.sample_values(column).next();
        let has_lists = matches!(first_value, Some(Value::List(_) | Value::Set(_)));
        if reference.accepts_sets() && (has_lists || item_type == ItemType::Set) {
            return ItemType::Set;
        }
        if item_type.is_text() {
            return item_type;
        }
        match (class, first_value) {
            _ if !self.expected.accepts_bits() => ItemType::Vector,
            (ValueClass::Number, Some(Value::Integer(_) | Value::F32(_) | Value::F64(_))) => {
                ItemType::Integer
            }
            // Digits are read in the notation of the items.
            (ValueClass::Null | ValueClass::Text | ValueClass::Number | ValueClass::Binary, _)
                if item_type.is_bits() =>
            {
                item_type
            }
            _ => class.default_item_type(),
        }
    }
}
