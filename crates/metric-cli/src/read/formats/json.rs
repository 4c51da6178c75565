//! JSON Lines, and JSON that is one list. The keys of the first objects are the columns.

use anyhow::{Context, Result};
use indexmap::{IndexMap, IndexSet};
use metric_search::input::{Array, Column, Layout, LineNumbers, OwnedValue, Table};
use serde_json::value::RawValue;

use crate::read::text::{BlankRows, TextReader};
use crate::read::{BATCH_BYTES, TableReader};

/// The column of the rows that are not objects.
const VALUE_COLUMN: &str = "value";
/// The number of levels of lists that are typed. Deeper ones are only for output.
const MAX_LIST_DEPTH: usize = 8;

pub(in crate::read) struct JsonReader {
    source: JsonSource,
    names: IndexSet<String>,
    /// Whether each column is selected, or `None` while the first batch may still add columns.
    is_selected: Option<Vec<bool>>,
    blank_rows: BlankRows,
}

enum JsonSource {
    Lines(TextReader),
    List(std::vec::IntoIter<Box<RawValue>>),
}

impl JsonReader {
    pub fn open(mut text: TextReader, head: &str) -> Result<Self> {
        // In JSON Lines, a list ends on its own line, and other lines follow unless it is a vector.
        let mut lines = head.lines().map(str::trim).filter(|line| !line.is_empty());
        let first_line = lines.next().unwrap_or_default();
        let is_one_list = first_line.starts_with('[')
            && match lines.next() {
                Some(_) => serde_json::from_str::<&RawValue>(first_line).is_err(),
                None => serde_json::from_str::<Vec<f64>>(first_line).is_err(),
            };
        let source = if is_one_list {
            let list: Vec<Box<RawValue>> = serde_json::from_str(text.read_to_end()?)
                .context("the file is not one JSON list")?;
            JsonSource::List(list.into_iter())
        } else {
            JsonSource::Lines(text)
        };
        Ok(Self {
            source,
            names: IndexSet::new(),
            is_selected: None,
            blank_rows: BlankRows::default(),
        })
    }
}

impl TableReader for JsonReader {
    fn read_batch(&mut self, max_rows: usize) -> Result<Option<Table>> {
        let mut columns: Vec<Vec<OwnedValue>> = vec![Vec::new(); self.names.len()];
        let mut line_numbers = LineNumbers::default();
        let mut malformed_rows = Vec::new();
        let mut row_count = 0;
        let mut byte_count = 0;
        while row_count < max_rows && byte_count < BATCH_BYTES {
            let element;
            let json = match &mut self.source {
                JsonSource::Lines(text) => {
                    let Some((line_number, line)) = text.read_line()? else { break };
                    if line.trim().is_empty() {
                        self.blank_rows.record_blank(line_number)?;
                        continue;
                    }
                    self.blank_rows.record_data();
                    line_numbers.push(row_count, line_number);
                    line
                }
                JsonSource::List(elements) => {
                    let Some(next_element) = elements.next() else { break };
                    element = next_element;
                    element.get()
                }
            };
            let mut add_row = || -> serde_json::Result<()> {
                for (name, value) in parse_object(json)? {
                    let column = match &self.is_selected {
                        Some(is_selected) => {
                            self.names.get_index_of(&name).filter(|&column| is_selected[column])
                        }
                        None => Some(self.names.insert_full(name).0),
                    };
                    let Some(column) = column else { continue };
                    columns.resize_with(self.names.len(), Vec::new);
                    columns[column].resize(row_count, OwnedValue::Null);
                    columns[column].push(convert_value(value.get(), 0)?);
                }
                Ok(())
            };
            if let Err(error) = add_row() {
                malformed_rows.push((row_count, format!("invalid JSON: {error}")));
            }
            row_count += 1;
            // Every column gets a value for this row, even if the object lacks its key.
            byte_count += json.len() + self.names.len();
        }
        if row_count == 0 {
            return Ok(None);
        }
        if self.names.is_empty() {
            self.names.insert(VALUE_COLUMN.into());
        }
        columns.resize_with(self.names.len(), Vec::new);
        let create_column = |(name, mut values): (&String, Vec<OwnedValue>)| {
            values.resize(row_count, OwnedValue::Null);
            Column::new(name, Array::from_values(values))
        };
        let columns = self.names.iter().zip(columns).map(create_column).collect();
        Ok(Some(Table { line_numbers, malformed_rows, ..Table::new(Layout::File, columns) }))
    }

    fn select_columns(&mut self, columns: &[usize]) -> Result<()> {
        self.is_selected = Some(
            (0..self.names.len()).map(|column| columns.binary_search(&column).is_ok()).collect(),
        );
        Ok(())
    }

    fn take_notes(&mut self) -> Vec<String> {
        Vec::from_iter(self.blank_rows.create_note())
    }
}

fn parse_object(json: &str) -> serde_json::Result<IndexMap<String, &RawValue>> {
    if json.trim_start().starts_with('{') {
        return serde_json::from_str(json);
    }
    Ok(IndexMap::from([(VALUE_COLUMN.into(), serde_json::from_str(json)?)]))
}

/// Converts valid JSON from its text, so that an integer beyond 64 bits is not rounded.
fn convert_value(json: &str, depth: usize) -> serde_json::Result<OwnedValue> {
    Ok(match json.as_bytes()[0] {
        b'n' => OwnedValue::Null,
        b't' | b'f' => OwnedValue::Boolean(json == "true"),
        b'"' => OwnedValue::Text(serde_json::from_str(json)?),
        b'[' if depth < MAX_LIST_DEPTH => {
            let elements: Vec<&RawValue> = serde_json::from_str(json)?;
            let elements = elements.iter().map(|element| convert_value(element.get(), depth + 1));
            OwnedValue::List(Array::from_values(elements.collect::<Result<_, _>>()?).into())
        }
        b'[' | b'{' => OwnedValue::Other(json.into()),
        _ if let Ok(integer) = json.parse() => OwnedValue::Integer(integer),
        _ => OwnedValue::Float(json.parse().unwrap_or(f64::NAN)),
    })
}
