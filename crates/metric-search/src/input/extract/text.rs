//! Rows as text.

use std::borrow::Cow;
use std::collections::TryReserveError;
use std::fmt::Write;

use metric_core::items::{Push, Store, Strings};

use super::{Conversion, ExtractorSettings, RawItems, RowError};
use crate::input::{Array, ItemType, Preprocessing, Value};
use crate::text::composed;

pub(in crate::input) struct TextExtractor {
    item_type: ItemType,
    preprocessing: Preprocessing,
    conversion: Conversion,
    texts: Strings,
}

impl TextExtractor {
    pub(super) fn new(settings: ExtractorSettings<'_>) -> Self {
        let ExtractorSettings { item_type, preprocessing, conversion, .. } = settings;
        Self { item_type, preprocessing, conversion, texts: Strings::default() }
    }

    pub(super) fn reserve(
        &mut self,
        columns: &[&Array],
        row_count: usize,
    ) -> Result<(), TryReserveError> {
        reserve_text(&mut self.texts, columns, row_count)
    }

    pub(super) fn try_push_batch(&mut self, columns: &[&Array]) -> bool {
        let ([Array::Text(texts)] | [Array::Untyped(texts)]) = columns else { return false };
        let is_untyped = matches!(columns[0], Array::Untyped(_));
        let needs_trimming = |text: &str| text.is_empty() || !is_trimmed(text);
        let is_unchanged = self.item_type == ItemType::Text
            && is_composed(texts)
            && !((self.preprocessing.trims || is_untyped) && texts.iter().any(needs_trimming));
        if is_unchanged {
            self.texts.append(texts);
        }
        is_unchanged
    }

    /// Joins the non-null values by spaces. The row is invalid if they are all null.
    #[inline]
    pub(super) fn push(&mut self, columns: &[&Array], row: usize) -> Result<(), RowError> {
        let mut joined: Option<Cow<'_, str>> = None;
        for (field_index, column) in columns.iter().enumerate() {
            let text =
                self.convert(column.get(row)).map_err(|cause| RowError { field_index, cause })?;
            joined = match (joined, text) {
                (Some(start), Some(text)) => Some(format!("{start} {text}").into()),
                (start, text) => start.or(text),
            };
        }
        let text = joined.ok_or_else(|| Value::Null.describe_mismatch("text"))?;
        self.texts.push(&text);
        Ok(())
    }

    /// The normalized text of a value, or `None` if it is null.
    #[inline]
    fn convert<'a>(&self, value: Value<'a>) -> Result<Option<Cow<'a, str>>, String> {
        let text = match value {
            _ if value.is_null() => return Ok(None),
            Value::Bytes(bytes) if self.item_type == ItemType::ByteText => {
                return Ok(Some(bytes.iter().copied().map(char::from).collect()));
            }
            _ if let Some(text) = value.as_text() => text,
            Value::Bytes(_) => return Err(value.describe_mismatch("text in UTF-8")),
            Value::Boolean(_) | Value::Integer(_) | Value::F32(_) | Value::F64(_)
                if self.conversion != Conversion::None =>
            {
                return Ok(Some(value.to_string().into()));
            }
            _ if self.conversion == Conversion::All => return Ok(Some(value.to_string().into())),
            _ => return Err(value.describe_mismatch("a string")),
        };
        let text = if self.preprocessing.trims { text.trim() } else { text };
        let text = match self.item_type {
            ItemType::Sequence if self.preprocessing.keeps_gaps => text.to_ascii_uppercase().into(),
            ItemType::Sequence => text.replace(['-', '.'], "").to_ascii_uppercase().into(),
            _ => composed(text),
        };
        Ok(Some(text).filter(|text| !(text.is_empty() && self.preprocessing.trims)))
    }

    pub(super) fn finish(self) -> RawItems {
        RawItems::Text(self.texts)
    }
}

fn is_composed(texts: &Strings) -> bool {
    matches!(composed(texts.as_flat()), Cow::Borrowed(_))
}

#[inline]
fn is_trimmed(text: &str) -> bool {
    !text.starts_with(char::is_whitespace) && !text.ends_with(char::is_whitespace)
}

/// Appends the trimmed, composed text form of the first `row_count` values.
pub(in crate::input) fn append_as_text(
    output: &mut Strings,
    values: &Array,
    row_count: usize,
) -> Result<(), TryReserveError> {
    reserve_text(output, &[values], row_count)?;
    if let Array::Text(texts) | Array::Untyped(texts) = values
        && texts.len() == row_count
        && is_composed(texts)
        && texts.iter().all(is_trimmed)
    {
        output.append(texts);
        return Ok(());
    }
    let mut buffer = String::new();
    for value in values.iter().take(row_count) {
        buffer.clear();
        let _ = write!(buffer, "{value}");
        output.push(&composed(buffer.trim()));
    }
    Ok(())
}

/// Reserves capacity in `output` for the text of a batch, so that a large file fails without aborting.
fn reserve_text(
    output: &mut Strings,
    columns: &[&Array],
    row_count: usize,
) -> Result<(), TryReserveError> {
    fn count_bytes(array: &Array) -> usize {
        match array {
            Array::Untyped(strings) | Array::Text(strings) => strings.byte_len(),
            Array::Nullable { values, .. } => count_bytes(values),
            Array::Mixed(_) => array.iter().filter_map(|value| value.as_text()).map(str::len).sum(),
            _ => 0,
        }
    }
    let separator_count = row_count * (columns.len() - 1);
    let byte_count: usize = columns.iter().map(|array| count_bytes(array)).sum();
    output.try_reserve(row_count, byte_count + separator_count)
}
