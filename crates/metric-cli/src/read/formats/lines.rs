//! Formats with one item on each line, and the reader that they share with FASTA and FASTQ.

use anyhow::Result;
use metric_core::items::{Push, Store, Strings};
use metric_search::input::{Array, Column, ItemType, Layout, LineNumbers, Table};

use crate::read::text::{BlankRows, TextReader};
use crate::read::{BATCH_BYTES, Format, TableReader};

/// The items and the labels of a batch so far.
#[derive(Default)]
pub(super) struct TextBatch {
    items: Strings,
    labels: Strings,
    line_numbers: LineNumbers,
    malformed_rows: Vec<(usize, String)>,
}

impl TextBatch {
    pub fn push(&mut self, line: u64, item: &str, label: &str) {
        self.line_numbers.push(self.items.len(), line);
        self.items.push(item);
        self.labels.push(label);
    }

    pub fn push_malformed(&mut self, line: u64, label: &str, cause: String) {
        self.malformed_rows.push((self.items.len(), cause));
        self.push(line, "", label);
    }
}

/// A text format with a fixed set of columns.
pub(super) trait RecordParser {
    /// Consumes some lines, and adds at most one row to `batch`. Returns `false` at the end of the text.
    fn parse_next(&mut self, text: &mut TextReader, batch: &mut TextBatch) -> Result<bool>;

    fn create_notes(&self) -> Vec<String> {
        Vec::new()
    }
}

pub(super) struct TextFormatReader<P> {
    pub text: TextReader,
    pub parser: P,
    pub layout: Layout,
    /// The name of the column of items. Any labels are in a second column, `name`.
    pub column_name: &'static str,
}

impl<P: RecordParser> TableReader for TextFormatReader<P> {
    fn read_batch(&mut self, max_rows: usize) -> Result<Option<Table>> {
        let mut batch = TextBatch::default();
        while batch.items.len() < max_rows
            && batch.items.byte_len() + batch.labels.byte_len() < BATCH_BYTES
            && self.parser.parse_next(&mut self.text, &mut batch)?
        {}
        let TextBatch { items, labels, line_numbers, malformed_rows } = batch;
        if items.is_empty() {
            return Ok(None);
        }
        let mut columns = vec![Column::new(self.column_name, Array::Untyped(items))];
        if self.layout != Layout::Lines {
            columns.push(Column::new("name", Array::Text(labels)));
        }
        Ok(Some(Table { line_numbers, malformed_rows, ..Table::new(self.layout, columns) }))
    }

    fn take_notes(&mut self) -> Vec<String> {
        self.parser.create_notes()
    }
}

pub(in crate::read) fn open_lines(text: TextReader) -> Box<dyn TableReader> {
    Box::new(TextFormatReader {
        text,
        parser: LineParser::default(),
        layout: Layout::Lines,
        column_name: "text",
    })
}

#[derive(Default)]
struct LineParser {
    blank_rows: BlankRows,
    trimmed_count: usize,
}

impl RecordParser for LineParser {
    fn parse_next(&mut self, text: &mut TextReader, batch: &mut TextBatch) -> Result<bool> {
        let Some((line_number, line)) = text.read_line()? else { return Ok(false) };
        match line.trim() {
            "" => self.blank_rows.record_blank(line_number)?,
            item => {
                self.blank_rows.record_data();
                self.trimmed_count += usize::from(item.len() < line.len());
                batch.push(line_number, item, "");
            }
        }
        Ok(true)
    }

    fn create_notes(&self) -> Vec<String> {
        let mut notes = Vec::from_iter(self.blank_rows.create_note());
        if self.trimmed_count > 0 {
            notes.push(format!(
                "trimmed white space from the ends of {} of the lines",
                self.trimmed_count
            ));
        }
        notes
    }
}

/// Opens a file with a hexadecimal bit string on each line, and then an optional label.
pub(in crate::read) fn open_hex(text: TextReader, format: Format) -> Box<dyn TableReader> {
    let parser =
        HexParser { has_extra_fields: format == Format::Fps, blank_rows: BlankRows::default() };
    Box::new(TextFormatReader {
        text,
        parser,
        layout: Layout::Labeled(ItemType::Hex),
        column_name: "bits",
    })
}

struct HexParser {
    /// Whether a tab ends the label, as in FPS.
    has_extra_fields: bool,
    blank_rows: BlankRows,
}

impl RecordParser for HexParser {
    fn parse_next(&mut self, text: &mut TextReader, batch: &mut TextBatch) -> Result<bool> {
        let Some((line_number, line)) = text.read_line()? else { return Ok(false) };
        let line = line.trim();
        if line.is_empty() {
            self.blank_rows.record_blank(line_number)?;
        } else if !line.starts_with('#') {
            let (digits, rest) = line.split_once([' ', '\t', ',', ';']).unwrap_or((line, ""));
            let label = rest
                .split_once('\t')
                .filter(|_| self.has_extra_fields)
                .map_or(rest, |fields| fields.0);
            self.blank_rows.record_data();
            batch.push(line_number, digits, label);
        }
        Ok(true)
    }

    fn create_notes(&self) -> Vec<String> {
        Vec::from_iter(self.blank_rows.create_note())
    }
}
