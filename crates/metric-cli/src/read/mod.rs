//! The file readers. Each yields batches of typed, nullable columns, and `metric_search::input` decides
//! what the items are. A file with several interpretations is an error that gives the options for each.

mod detect;
mod format;
mod formats;
mod grid;
mod source;
mod text;
mod text_column;

use std::path::Path;

use anyhow::{Context, Result, ensure};
use encoding_rs::Encoding;
use metric_core::algorithm::check_available_memory;
use metric_search::input::{
    ColumnSelector, Dataset, DatasetBuilder, ExpectedContent, Header, InputOptions, Layout, Note,
    Role, SAMPLE_ROW_COUNT, Table,
};

pub use self::format::Format;
pub use self::grid::Delimiter;

/// The maximum size of a file's content, after decompression.
const MAX_BYTES: u64 = 8 << 30;
/// The maximum number of rows in a file.
const MAX_ROWS: usize = 100_000_000;
/// The maximum length of a line of text, in bytes.
const MAX_LINE_LENGTH: usize = 16 << 20;
/// The maximum number of rows in a batch after the first.
const BATCH_ROW_COUNT: usize = 4096;
/// The size at which a batch ends early.
const BATCH_BYTES: usize = 4 << 20;

/// The memory that must be free before each batch. Unlike the lists of items, the small allocations
/// of a batch would abort the process if they failed.
const BATCH_HEADROOM: usize = 16 * BATCH_BYTES;

/// The settings of the file readers. Whatever is left unset is detected.
#[derive(Clone, Debug, Default)]
pub struct ReadOptions {
    pub format: Option<Format>,
    pub encoding: Option<&'static Encoding>,
    pub delimiter: Option<Delimiter>,
    pub quoting: Option<bool>,
    pub sheet: Option<String>,
    pub has_header: Option<bool>,
}

/// All the settings that a reader may consult.
#[derive(Clone, Copy)]
struct ReadContext<'a> {
    file: &'a ReadOptions,
    input: &'a InputOptions,
    role: &'a Role,
}

impl<'a> ReadContext<'a> {
    /// The header of the items, if this file holds queries.
    fn reference(self) -> Option<&'a Header> {
        self.role.reference().map(|reference| reference.header())
    }

    fn expected_content(self) -> ExpectedContent {
        self.role.expected_content(self.input)
    }

    /// The columns that the user selected for this file.
    fn selected_columns(self) -> &'a [ColumnSelector] {
        match self.reference() {
            Some(_) if !self.input.query_columns.is_empty() => &self.input.query_columns,
            _ => &self.input.columns,
        }
    }

    /// The column names that the options or the items' schema refer to.
    fn collect_requested_names(self) -> Vec<&'a str> {
        let schema = self.reference().map(|header| &header.schema);
        let blocking_key = schema.map_or(&self.input.blocking_key, |schema| &schema.blocking_key);
        let selectors =
            self.selected_columns().iter().chain(&self.input.output_columns).chain(blocking_key);
        let names = selectors.filter_map(|selector| match selector {
            ColumnSelector::Name(name) => Some(name),
            _ => None,
        });
        names
            .chain(schema.iter().flat_map(|schema| &schema.column_names))
            .map(String::as_str)
            .collect()
    }

    fn row_limit(self) -> usize {
        self.input.row_limit.unwrap_or(usize::MAX)
    }
}

/// A source of batches that all have the same columns.
trait TableReader {
    /// The next batch, of at least one row, or `None` at the end. A reader of arrays ignores `max_rows`.
    fn read_batch(&mut self, max_rows: usize) -> Result<Option<Table>>;

    /// Allows later batches to leave every column empty but these, which are ascending.
    fn select_columns(&mut self, _columns: &[usize]) -> Result<()> {
        Ok(())
    }

    /// What the user should know about the rows that have been read.
    fn take_notes(&mut self) -> Vec<String> {
        Vec::new()
    }
}

/// A table that is already in memory.
struct LoadedTable {
    table: Option<Table>,
    notes: Vec<String>,
}

impl LoadedTable {
    fn new(table: Table) -> Self {
        Self { table: Some(table).filter(|table| table.row_count > 0), notes: Vec::new() }
    }
}

impl TableReader for LoadedTable {
    fn read_batch(&mut self, _: usize) -> Result<Option<Table>> {
        Ok(self.table.take())
    }

    fn take_notes(&mut self) -> Vec<String> {
        std::mem::take(&mut self.notes)
    }
}

/// Reads a file of items with the default settings of the readers.
pub fn read_items(path: impl AsRef<Path>, options: &InputOptions) -> Result<Dataset> {
    Ok(read_file(path.as_ref(), &ReadOptions::default(), options, Role::Items, None)?.0)
}

/// Reads a file that has at least one valid row, with the notes on how it was read. An error names the
/// file, the line and the cause.
///
/// If `items_to_widen` cannot hold these queries in their element type, they are converted to one that can.
pub fn read_file(
    path: &Path,
    read_options: &ReadOptions,
    options: &InputOptions,
    role: Role,
    items_to_widen: Option<&mut Dataset>,
) -> Result<(Dataset, Vec<String>)> {
    let context = ReadContext { file: read_options, input: options, role: &role };
    read_dataset(path, context, items_to_widen).with_context(|| path.display().to_string())
}

fn read_dataset(
    path: &Path,
    context: ReadContext<'_>,
    items_to_widen: Option<&mut Dataset>,
) -> Result<(Dataset, Vec<String>)> {
    let mut reader = detect::open_reader(path, context)?;
    let mut batch = reader.read_batch(SAMPLE_ROW_COUNT)?.context("the file has no items")?;
    let mut notes = Vec::new();
    if let Some(header) = context.reference().filter(|_| batch.layout == Layout::Array)
        && header.wrap_single_item(&mut batch)?
    {
        notes.push("the one-dimensional array is read as one query".into());
    }
    let mut builder = DatasetBuilder::new(&batch, context.input, context.role.clone())?;
    reader.select_columns(&builder.required_columns())?;
    let mut row_count = 0;
    loop {
        row_count += batch.row_count;
        check_row_count(row_count)?;
        builder.append(batch)?;
        check_available_memory(BATCH_HEADROOM)?;
        let max_rows = builder.remaining_row_count().min(BATCH_ROW_COUNT);
        let next_batch = if max_rows > 0 { reader.read_batch(max_rows)? } else { None };
        let Some(next_batch) = next_batch else { break };
        batch = next_batch;
    }
    notes.extend(reader.take_notes());
    drop(reader);
    if let Some(items) = items_to_widen {
        builder.widen_items(items)?;
    }
    let dataset = builder.finish()?;
    ensure!(!dataset.items().is_empty(), Note::create_no_rows_error(dataset.notes()));
    notes.extend(dataset.notes().iter().map(Note::to_string));
    let last_label = dataset.get_label(dataset.row_count() - 1);
    if last_label.is_some_and(|label| label.eq_ignore_ascii_case("total")) {
        notes.push("the last row looks like a total, but is read as an item".into());
    }
    Ok((dataset, notes))
}

fn check_row_count(row_count: usize) -> Result<()> {
    ensure!(
        row_count <= MAX_ROWS,
        "the file exceeds the limit of {MAX_ROWS} rows; read the first ones with --limit"
    );
    Ok(())
}

fn check_byte_count(byte_count: u64) -> Result<()> {
    ensure!(
        byte_count <= MAX_BYTES,
        "the content exceeds the limit of {} GiB; read the first items with --limit",
        MAX_BYTES >> 30
    );
    Ok(())
}
