//! Sources whose header is just another row: delimited text and workbooks.

mod delimited;
mod delimiter;
mod header;
mod workbook;

use std::collections::VecDeque;

use anyhow::Result;
use metric_search::input::{
    Array, Column, Layout, LineNumbers, OwnedValue, SAMPLE_ROW_COUNT, Table, Value,
};

pub(super) use self::delimited::open_delimited;
pub use self::delimiter::Delimiter;
pub(super) use self::delimiter::{DelimiterHint, has_regular_columns, split_first_record};
use self::header::Preamble;
pub(super) use self::workbook::open_workbook;
use super::text::BlankRows;
use super::{BATCH_BYTES, TableReader};

/// The maximum number of records in the sample, including empty ones.
const MAX_SAMPLE_RECORDS: usize = 100 * SAMPLE_ROW_COUNT;

/// One row of a grid.
trait Record {
    /// The number of its first line, from 1.
    fn line(&self) -> u64;
    /// The number of fields, including empty ones. A blank line has none.
    fn field_count(&self) -> usize;
    /// A field, which is null if it is empty or beyond the last.
    fn get(&self, column: usize) -> Value<'_>;
    /// Its approximate size in memory.
    fn byte_count(&self) -> usize;

    /// The number of fields up to the last that is not null.
    #[inline]
    fn width(&self) -> usize {
        (0..self.field_count())
            .rfind(|&column| !self.get(column).is_null())
            .map_or(0, |last| last + 1)
    }
}

/// A cursor over the records of a grid. As a [`Record`], it is the current one.
trait RecordSource: Record {
    /// The storage of one column of a batch.
    type Buffer: Default;

    /// Moves to the next record, and returns whether there is one.
    fn advance(&mut self) -> Result<bool>;
    /// Appends a field of the current record.
    #[inline]
    fn push_field(&self, buffer: &mut Self::Buffer, column: usize) {
        Self::push_value(buffer, self.get(column));
    }

    fn push_value(buffer: &mut Self::Buffer, value: Value<'_>);
    fn finish_column(buffer: Self::Buffer) -> Result<Array>;
}

/// A copy of one of the first records.
struct SampleRecord {
    line: u64,
    values: Vec<OwnedValue>,
    byte_count: usize,
}

impl Record for SampleRecord {
    fn line(&self) -> u64 {
        self.line
    }

    fn field_count(&self) -> usize {
        self.values.len()
    }

    fn get(&self, column: usize) -> Value<'_> {
        self.values.get(column).map_or(Value::Null, OwnedValue::as_value)
    }

    fn byte_count(&self) -> usize {
        self.byte_count
    }
}

/// Copies a value of a grid, which holds only scalars.
fn copy_scalar(value: Value<'_>) -> OwnedValue {
    match value {
        Value::Boolean(boolean) => OwnedValue::Boolean(boolean),
        Value::Integer(integer) => OwnedValue::Integer(integer),
        Value::F64(number) => OwnedValue::Float(number),
        Value::Text(text) => OwnedValue::Text(text.into()),
        Value::Untyped(text) => OwnedValue::Untyped(text.into()),
        Value::Other(text) => OwnedValue::Other(text.into()),
        _ => OwnedValue::Null,
    }
}

/// Copies the first records, from which the header is detected.
fn read_sample(source: &mut impl RecordSource) -> Result<Vec<SampleRecord>> {
    let mut sample = Vec::new();
    let mut filled_count = 0;
    let mut byte_count = 0;
    while filled_count < SAMPLE_ROW_COUNT
        && sample.len() < MAX_SAMPLE_RECORDS
        && (byte_count < BATCH_BYTES || filled_count < 4)
        && source.advance()?
    {
        filled_count += usize::from(source.width() > 0);
        byte_count += source.byte_count();
        let values =
            (0..source.field_count()).map(|column| copy_scalar(source.get(column))).collect();
        sample.push(SampleRecord { line: source.line(), values, byte_count: source.byte_count() });
    }
    Ok(sample)
}

/// Reads the rows of a grid that follow its titles and its header.
struct GridReader<S> {
    source: S,
    sample: VecDeque<SampleRecord>,
    preamble: Preamble,
    selected_columns: Vec<usize>,
    skip_invalid: bool,
    has_decimal_commas: bool,
    blank_rows: BlankRows,
}

/// The rows of a batch so far.
struct Batch<S: RecordSource> {
    /// One for each selected column.
    buffers: Vec<S::Buffer>,
    line_numbers: LineNumbers,
    malformed_rows: Vec<(usize, String)>,
    row_count: usize,
    byte_count: usize,
}

impl<S: RecordSource> Batch<S> {
    #[inline]
    fn push(
        &mut self,
        record: &impl Record,
        selected_columns: &[usize],
        column_count: usize,
        push_field: impl Fn(&mut S::Buffer, usize),
    ) {
        if record.field_count() > column_count && record.width() > column_count {
            let cause = format!(
                "the row has {} fields, but the table has {column_count} columns",
                record.width()
            );
            self.malformed_rows.push((self.row_count, cause));
        }
        for (buffer, &column) in self.buffers.iter_mut().zip(selected_columns) {
            push_field(buffer, column);
        }
        self.line_numbers.push(self.row_count, record.line());
        self.row_count += 1;
        self.byte_count += record.byte_count() + selected_columns.len();
    }
}

impl<S: RecordSource> GridReader<S> {
    fn new(
        source: S,
        mut sample: Vec<SampleRecord>,
        preamble: Preamble,
        skip_invalid: bool,
    ) -> Self {
        sample.retain(|record| record.line >= preamble.first_data_line);
        Self {
            source,
            sample: sample.into(),
            selected_columns: (0..preamble.names.len()).collect(),
            preamble,
            skip_invalid,
            has_decimal_commas: false,
            blank_rows: BlankRows::default(),
        }
    }
}

/// Whether a record is a row of the table, or else is skipped as a blank line.
///
/// A record with no value is ambiguous: a spreadsheet's spacing and a row of nulls look the same. It is a
/// row if it is the only way to write a null, or if the user has said that there are invalid rows.
#[inline]
fn is_row(record: &impl Record, has_one_column: bool, skip_invalid: bool) -> bool {
    match record.field_count() {
        _ if !record.get(0).is_null() || record.width() > 0 => true,
        0 => has_one_column && skip_invalid,
        _ => has_one_column || skip_invalid,
    }
}

impl<S: RecordSource> TableReader for GridReader<S> {
    fn read_batch(&mut self, max_rows: usize) -> Result<Option<Table>> {
        let Preamble { names, has_one_column, .. } = &self.preamble;
        let mut batch = Batch::<S> {
            buffers: self.selected_columns.iter().map(|_| S::Buffer::default()).collect(),
            line_numbers: LineNumbers::default(),
            malformed_rows: Vec::new(),
            row_count: 0,
            byte_count: 0,
        };
        // The two kinds of record have different types, and this loop is hot.
        macro_rules! add_record {
            ($record:expr, $push_field:expr) => {
                if is_row($record, *has_one_column, self.skip_invalid) {
                    self.blank_rows.record_data();
                    batch.push($record, &self.selected_columns, names.len(), $push_field);
                } else {
                    self.blank_rows.record_blank($record.line())?;
                }
            };
        }
        while batch.row_count < max_rows && batch.byte_count < BATCH_BYTES {
            match self.sample.pop_front() {
                Some(record) => {
                    add_record!(&record, |buffer, column| S::push_value(buffer, record.get(column)))
                }
                None if self.source.advance()? => add_record!(&self.source, |buffer, column| self
                    .source
                    .push_field(buffer, column)),
                None => break,
            }
        }
        if batch.row_count == 0 {
            return Ok(None);
        }
        let mut columns: Vec<Column> =
            names.iter().map(|name| Column::new(name, Array::default())).collect();
        for (buffer, &column) in batch.buffers.into_iter().zip(&self.selected_columns) {
            columns[column].values = S::finish_column(buffer)?;
        }
        Ok(Some(Table {
            layout: Layout::File,
            columns,
            row_count: batch.row_count,
            line_numbers: batch.line_numbers,
            malformed_rows: batch.malformed_rows,
            has_decimal_commas: self.has_decimal_commas,
        }))
    }

    fn select_columns(&mut self, columns: &[usize]) -> Result<()> {
        self.selected_columns = columns.into();
        Ok(())
    }

    fn take_notes(&mut self) -> Vec<String> {
        self.preamble.note.take().into_iter().chain(self.blank_rows.create_note()).collect()
    }
}
