//! Which columns make an item, and how they are interpreted.

mod classify;
mod identifiers;
mod item_type;
mod names;
mod select;
mod syntax;

use std::str::FromStr;

use serde::{Deserialize, Serialize};

pub use self::classify::{ValueClass, classify_values};
pub use self::names::{find_geo_columns, is_same_name, match_column_names};
pub(super) use self::select::{Selection, Selector};
pub(super) use self::syntax::{is_null_marker, parse_string_list, split_vector};
pub use self::syntax::{parse_hex_digits, parse_number};
use super::{ColumnSelector, InputError};
use crate::any::Kind;

/// How the rows of a table became items. It is saved with an index, and applied to queries by
/// column name.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
pub struct InputSchema {
    /// The interpretation of the selected columns.
    pub item_type: ItemType,
    /// Whether the user specified the item type, which allows any value to be converted to it.
    pub is_item_type_explicit: bool,
    /// The names of the selected columns, or empty if any of them is unnamed.
    pub column_names: Vec<String>,
    /// The stored type of the items, or `None` if the metric is precomputed or custom.
    pub kind: Option<Kind>,
    /// The number of elements in a vector, or of digits in a binary string.
    pub dimension: Option<usize>,
    /// Whether each element of a vector is 0 or 1, and is stored as one bit.
    pub is_boolean_vector: bool,
    /// The width of an integer hash, in bits. It determines the bits of a negative query.
    pub hash_width: Option<u32>,
    /// Whether the tokens of a set include tuples.
    pub has_tuple_tokens: bool,
    /// Whether each item is stored as the text that was read, and so is its own label.
    pub is_item_label: bool,
    /// The columns that are stored for output.
    pub output_columns: Vec<ColumnSelector>,
    /// The column of the blocking key.
    pub blocking_key: Option<ColumnSelector>,
}

/// The interpretation of the columns that make an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum ItemType {
    /// Text. Several columns are joined by a space.
    #[default]
    Text,
    /// A biological sequence, in upper case.
    Sequence,
    /// A byte string that is not UTF-8, as one character for each byte.
    ByteText,
    /// Bits, in hexadecimal.
    Hex,
    /// Bits, as the digits 0 and 1.
    Binary,
    /// Up to 64 bits, as an integer.
    Integer,
    /// Bits, as a byte string.
    Bytes,
    /// A vector: one column of lists, or one column for each element.
    Vector,
    /// A latitude and then a longitude.
    GeoPoint,
    /// A set of tokens.
    Set,
}

impl ItemType {
    /// The item types that a user can specify, with their names.
    pub const SELECTABLE: [(&str, Self); 6] = [
        ("text", Self::Text),
        ("hex", Self::Hex),
        ("binary", Self::Binary),
        ("integer", Self::Integer),
        ("vector", Self::Vector),
        ("set", Self::Set),
    ];

    /// The name by which a user specifies this type, if there is one.
    pub fn name(self) -> Option<&'static str> {
        Self::SELECTABLE.iter().find(|entry| entry.1 == self).map(|entry| entry.0)
    }

    /// The name of such items in messages.
    pub fn description(self) -> &'static str {
        match self {
            Self::Text | Self::ByteText => "text",
            Self::Sequence => "sequences",
            Self::Hex | Self::Binary | Self::Integer | Self::Bytes => "bit strings",
            Self::Vector => "vectors",
            Self::GeoPoint => "geographic points",
            Self::Set => "sets",
        }
    }

    /// Whether the items are strings.
    pub fn is_text(self) -> bool {
        matches!(self, Self::Text | Self::Sequence | Self::ByteText)
    }

    pub(super) fn is_bits(self) -> bool {
        matches!(self, Self::Hex | Self::Binary | Self::Integer | Self::Bytes)
    }

    pub(super) fn is_numeric(self) -> bool {
        matches!(self, Self::Vector | Self::GeoPoint)
    }

    pub(super) fn default_metric(self) -> &'static str {
        match self {
            Self::Text | Self::Sequence | Self::ByteText => "levenshtein",
            Self::Hex | Self::Binary | Self::Integer | Self::Bytes => "hamming",
            Self::Vector => "euclidean",
            Self::GeoPoint => "haversine",
            Self::Set => "jaccard",
        }
    }
}

impl FromStr for ItemType {
    type Err = InputError;

    fn from_str(name: &str) -> Result<Self, InputError> {
        let entry = Self::SELECTABLE.iter().find(|entry| entry.0 == name);
        entry.map(|entry| entry.1).ok_or_else(|| {
            let names = Self::SELECTABLE.map(|entry| entry.0).join(", ");
            InputError::new(format!("invalid `item_type`: expected one of {names}, got {name:?}"))
        })
    }
}
