//! Rows as vectors.

use std::ops::Range;

use super::decimal::DecimalParser;
use super::{Conversion, Elements, ExtractorSettings, RawVectors, RowError};
use crate::input::error::ensure_input;
use crate::input::schema::split_vector;
use crate::input::table::{Precision, convert_integer};
use crate::input::{Array, InputSchema, List, MAX_DIMENSION, NumberArray, Result, Value};

pub(in crate::input) struct VectorExtractor {
    elements: Elements,
    dimension: Option<usize>,
    parses_text: bool,
    /// Whether the user has specified that a single column holds vectors, even if they have no brackets.
    is_declared: bool,
    parser: DecimalParser,
    /// The elements of the current row or block.
    row_buffer: Vec<f64>,
}

impl VectorExtractor {
    pub(super) fn new(settings: ExtractorSettings<'_>, has_decimal_commas: bool) -> Self {
        let reference = settings.reference.filter(|schema| schema.item_type.is_numeric());
        Self {
            elements: Elements::U8(Vec::new()),
            dimension: reference.and_then(|schema| schema.dimension),
            parses_text: settings.conversion != Conversion::None,
            is_declared: settings.conversion == Conversion::All,
            parser: DecimalParser::new(has_decimal_commas),
            row_buffer: Vec::new(),
        }
    }

    /// Takes the buffer of a matrix as the first items, with no copy, if its type is a stored one.
    /// Returns whether it did. Nulls are left for the metric to reject.
    pub fn take_matrix(&mut self, array: &mut Array) -> Result<bool> {
        let Array::Matrix { elements, width } = array else { return Ok(false) };
        if self.elements.len() > 0 {
            return Ok(false);
        }
        self.set_dimension(*width)?;
        self.elements = match elements {
            NumberArray::U8(elements) => Elements::U8(std::mem::take(elements)),
            NumberArray::F32(elements) => Elements::F32(std::mem::take(elements)),
            NumberArray::F64(elements) => Elements::F64(std::mem::take(elements)),
            _ => return Ok(false),
        };
        Ok(true)
    }

    /// Sets the dimension of a whole batch. A mismatch is an error even if invalid rows are skipped.
    fn set_dimension(&mut self, dimension: usize) -> Result<()> {
        let expected = *self.dimension.get_or_insert(dimension);
        ensure_input!(
            dimension == expected,
            "each row has length {dimension}, but the items have length {expected}"
        );
        Ok(())
    }

    pub(super) fn reserve(&mut self, columns: &[&Array], row_count: usize) -> Result<()> {
        match columns {
            [Array::Matrix { width, .. }] => self.set_dimension(*width)?,
            [_, _, ..] => self.set_dimension(columns.len())?,
            _ => {}
        }
        let precisions = columns.iter().map(|column| column.precision());
        let precision = precisions.fold(self.elements.precision(), Precision::max);
        let elements = std::mem::replace(&mut self.elements, Elements::U8(Vec::new()));
        self.elements = elements.cast(precision);
        Ok(self.elements.try_reserve(row_count.saturating_mul(self.dimension.unwrap_or(1)))?)
    }

    /// Transposes columns of plain numbers, in blocks that fit the cache.
    pub(super) fn try_push_batch(&mut self, columns: &[&Array], row_count: usize) -> bool {
        const BLOCK_LENGTH: usize = 4096;
        const MIN_BLOCK_ROWS: usize = 32;
        if columns.len() < 2 {
            return false;
        }
        let initial_length = self.elements.len();
        let block_row_count = (BLOCK_LENGTH / columns.len()).max(MIN_BLOCK_ROWS);
        let mut starts = (0..row_count).step_by(block_row_count);
        let is_pushed = starts.all(|start| {
            self.try_push_block(columns, start..row_count.min(start + block_row_count))
        });
        if !is_pushed {
            self.elements.truncate(initial_length);
        }
        is_pushed
    }

    fn try_push_block(&mut self, columns: &[&Array], rows: Range<usize>) -> bool {
        let is_appended = match &mut self.elements {
            Elements::F32(elements) => {
                try_interleave(elements, columns, rows.clone(), |column| match column {
                    Array::Numbers(NumberArray::F32(numbers)) => Some(numbers),
                    _ => None,
                })
            }
            Elements::F64(elements) => {
                try_interleave(elements, columns, rows.clone(), |column| match column {
                    Array::Numbers(NumberArray::F64(numbers)) => Some(numbers),
                    _ => None,
                })
            }
            Elements::U8(_) => false,
        };
        if is_appended {
            return true;
        }
        let dimension = columns.len();
        self.row_buffer.resize(rows.len() * dimension, 0.0);
        let is_converted = columns.iter().enumerate().all(|(index, column)| {
            let output = &mut self.row_buffer[index..];
            match column {
                Array::Numbers(numbers) => numbers.copy_to(rows.clone(), output, dimension).is_ok(),
                Array::Untyped(texts) => {
                    self.parser.try_parse_column(texts, rows.clone(), output, dimension)
                }
                _ => false,
            }
        });
        let is_valid = is_converted && !has_nan(&self.row_buffer);
        if is_valid {
            self.elements.extend(&self.row_buffer);
        }
        is_valid
    }

    #[inline]
    pub(super) fn push(
        &mut self,
        columns: &[&Array],
        row: usize,
        position: usize,
    ) -> Result<(), RowError> {
        self.row_buffer.clear();
        self.parser.location = (position, 0);
        if let [column] = columns {
            self.parse_vector(column.get(row))?;
        } else {
            for (field_index, column) in columns.iter().enumerate() {
                self.parser.location.1 = field_index;
                let number = self.parse_element(column.get(row));
                self.row_buffer.push(number.map_err(|cause| RowError { field_index, cause })?);
            }
        }
        self.elements.extend(&self.row_buffer);
        Ok(())
    }

    #[inline(always)]
    fn parse_element(&mut self, value: Value<'_>) -> Result<f64, String> {
        match value {
            Value::Untyped(text) => self.parser.parse(text),
            Value::F64(number) if !number.is_nan() => Ok(number),
            Value::F32(number) if !number.is_nan() => Ok(number.into()),
            Value::Integer(integer) => convert_integer(integer),
            Value::Boolean(boolean) => Ok(boolean.into()),
            Value::Text(text) if self.parses_text => self.parser.parse(text.trim()),
            _ => Err(value.describe_mismatch("a real number")),
        }
    }

    /// Fills the row buffer from the value of a single column: a list, its text form, or one number.
    fn parse_vector(&mut self, value: Value<'_>) -> Result<(), String> {
        let text = match value {
            Value::Untyped(text) => Some(text),
            Value::Text(text) if self.parses_text => Some(text.trim()),
            _ => None,
        };
        let is_list = |text: &&str| {
            text.starts_with(['[', '(', '{']) || self.is_declared || self.dimension > Some(1)
        };
        match (value, text.filter(is_list)) {
            (Value::List(list), _) => self.parse_list(list)?,
            (_, Some(text)) => {
                for element in split_vector(text) {
                    self.row_buffer.push(self.parser.parse(element)?);
                }
            }
            _ if self.parses_text => {
                let number = self.parse_element(value)?;
                self.row_buffer.push(number);
            }
            _ => return Err(value.describe_mismatch("a vector of numbers")),
        }
        let length = self.row_buffer.len();
        if !(1..=MAX_DIMENSION).contains(&length) {
            return Err(format!("expected from 1 to {MAX_DIMENSION} numbers, got {length}"));
        }
        let expected = *self.dimension.get_or_insert(length);
        if length != expected {
            return Err(format!(
                "the vector has length {length}, but the items have length {expected}"
            ));
        }
        Ok(())
    }

    fn parse_list(&mut self, list: List<'_>) -> Result<(), String> {
        if let Some((numbers, range)) = list.as_numbers() {
            self.row_buffer.resize(range.len(), 0.0);
            numbers.copy_to(range, &mut self.row_buffer, 1)?;
            if has_nan(&self.row_buffer) {
                let index = self.row_buffer.iter().take_while(|element| !element.is_nan()).count();
                return Err(format!("element {index} is NaN"));
            }
            return Ok(());
        }
        for (index, element) in list.iter().enumerate() {
            let number = self.parse_element(element);
            self.row_buffer.push(number.map_err(|cause| format!("element {index}: {cause}"))?);
        }
        Ok(())
    }

    pub(super) fn finish(self, schema: &mut InputSchema) -> RawVectors {
        schema.dimension = self.dimension;
        RawVectors { elements: self.elements, dimension: self.dimension.unwrap_or(1) }
    }

    /// The position and the error of a number whose comma may be a thousands separator.
    pub fn find_ambiguous_comma(&self) -> Option<(usize, RowError)> {
        self.parser.find_ambiguous_comma()
    }

    pub fn elements(&self) -> &Elements {
        &self.elements
    }
}

/// Appends `rows` to `output`, if every column has its element type and no NaN. Returns whether it did.
fn try_interleave<E: Copy + Default + Into<f64>>(
    output: &mut Vec<E>,
    columns: &[&Array],
    rows: Range<usize>,
    get_numbers: fn(&Array) -> Option<&Vec<E>>,
) -> bool {
    let get_block = |column| {
        get_numbers(column).map(|numbers| &numbers[rows.clone()]).filter(|block| !has_nan(block))
    };
    let Some(blocks) = columns.iter().copied().map(get_block).collect::<Option<Vec<&[E]>>>() else {
        return false;
    };
    let start = output.len();
    output.resize(start + rows.len() * columns.len(), E::default());
    for (index, block) in blocks.into_iter().enumerate() {
        for (row, &number) in output[start..].chunks_exact_mut(columns.len()).zip(block) {
            row[index] = number;
        }
    }
    true
}

/// Unlike `any`, this does not exit early, and so vectorizes.
fn has_nan<E: Copy + Into<f64>>(numbers: &[E]) -> bool {
    numbers.iter().fold(false, |has_nan, &number| has_nan | number.into().is_nan())
}
