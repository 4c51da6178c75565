//! The conversion of table rows to items, before their stored type is chosen.

mod bits;
mod decimal;
mod elements;
mod sets;
mod text;
mod vectors;

use metric_core::items::{Strings, TokenSet};

use self::bits::BitExtractor;
pub(super) use self::elements::{Elements, RawVectors};
use self::sets::SetExtractor;
use self::text::TextExtractor;
pub(super) use self::text::append_as_text;
use self::vectors::VectorExtractor;
use super::{Array, InputSchema, ItemType, Preprocessing, Result, Table};

/// The items of a table, in a form that does not depend on the metric.
pub(super) enum RawItems {
    /// Composed text, not yet folded.
    Text(Strings),
    Sets(Vec<TokenSet>),
    /// Bit strings of `width` bytes each.
    Bits {
        bytes: Vec<u8>,
        width: usize,
    },
    Vectors(RawVectors),
}

/// Why a row is not a valid item.
pub(super) struct RowError {
    /// The index of the invalid value among the selected columns.
    pub field_index: usize,
    pub cause: String,
}

impl From<String> for RowError {
    fn from(cause: String) -> Self {
        Self { field_index: 0, cause }
    }
}

/// The settings that extractors share.
#[derive(Clone, Copy)]
pub(super) struct ExtractorSettings<'a> {
    pub item_type: ItemType,
    pub preprocessing: Preprocessing,
    /// The schema of the items that these must match, if any.
    pub reference: Option<&'a InputSchema>,
    pub conversion: Conversion,
}

/// Which values of another type are converted to the item type.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Conversion {
    None,
    /// Numbers are converted to text, and text to numbers.
    NumbersAndText,
    /// Values such as timestamps are converted to text too.
    All,
}

/// Accumulates the items of one type.
pub(super) enum Extractor {
    Text(TextExtractor),
    Sets(SetExtractor),
    Bits(BitExtractor),
    Vectors(VectorExtractor),
}

impl Extractor {
    /// `first_column` is the first selected column of `sample`.
    pub fn new(settings: ExtractorSettings<'_>, sample: &Table, first_column: &Array) -> Self {
        match settings.item_type {
            ItemType::Set => Self::Sets(SetExtractor::default()),
            item_type if item_type.is_text() => Self::Text(TextExtractor::new(settings)),
            item_type if item_type.is_bits() => {
                Self::Bits(BitExtractor::new(settings, first_column))
            }
            _ => Self::Vectors(VectorExtractor::new(settings, sample.has_decimal_commas)),
        }
    }

    /// Prepares for a batch of `row_count` rows of the selected `columns`.
    pub fn reserve(&mut self, columns: &[&Array], row_count: usize) -> Result<()> {
        match self {
            Self::Text(extractor) => Ok(extractor.reserve(columns, row_count)?),
            Self::Sets(extractor) => Ok(extractor.reserve(row_count)?),
            Self::Bits(extractor) => Ok(extractor.reserve(row_count)?),
            Self::Vectors(extractor) => extractor.reserve(columns, row_count),
        }
    }

    /// Appends a whole batch at once, if no row needs individual attention. Returns whether it did.
    pub fn try_push_batch(&mut self, columns: &[&Array], row_count: usize) -> bool {
        match self {
            Self::Text(extractor) => extractor.try_push_batch(columns),
            Self::Vectors(extractor) => extractor.try_push_batch(columns, row_count),
            Self::Sets(_) | Self::Bits(_) => false,
        }
    }

    /// Appends the item in `row` of the selected `columns`, which is at `position` in the whole table.
    /// After an error nothing is appended.
    #[inline]
    pub fn push(
        &mut self,
        columns: &[&Array],
        row: usize,
        position: usize,
    ) -> Result<(), RowError> {
        match self {
            Self::Text(extractor) => extractor.push(columns, row),
            Self::Sets(extractor) => Ok(extractor.push(columns[0].get(row))?),
            Self::Bits(extractor) => Ok(extractor.push(columns[0].get(row))?),
            Self::Vectors(extractor) => extractor.push(columns, row, position),
        }
    }

    /// Returns the items, and records what was learned about them in `schema`.
    pub fn finish(self, schema: &mut InputSchema) -> RawItems {
        match self {
            Self::Text(extractor) => extractor.finish(),
            Self::Sets(extractor) => extractor.finish(schema),
            Self::Bits(extractor) => extractor.finish(schema),
            Self::Vectors(extractor) => RawItems::Vectors(extractor.finish(schema)),
        }
    }
}
