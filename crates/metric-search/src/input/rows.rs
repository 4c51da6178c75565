//! What is known about each row besides its item: its position, label, key and output columns.

use metric_core::items::{Push, Store, Strings};
use serde::{Deserialize, Serialize};

use super::error::ensure_input;
use super::{LineNumbers, Result, is_same_name, quote};

/// The text that accompanies the items. Every list is indexed by row position.
///
/// The order and the types of the fields are part of the saved format.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct RowMetadata {
    /// The label of each row, unless there is none or each item is its own label.
    pub labels: Option<Strings>,
    /// The name and the values of each output column.
    pub output_columns: Vec<(String, Strings)>,
    /// The blocking key of each row.
    pub blocking_keys: Option<Strings>,
    /// The line of each row.
    pub line_numbers: LineNumbers,
}

impl RowMetadata {
    /// Every list of text, in a fixed order.
    pub(super) fn columns(&self) -> impl Iterator<Item = &Strings> {
        let output_columns = self.output_columns.iter().map(|column| &column.1);
        self.labels.iter().chain(output_columns).chain(&self.blocking_keys)
    }

    /// The lists of [`columns`](Self::columns), for modification.
    pub(super) fn columns_mut(&mut self) -> impl Iterator<Item = &mut Strings> {
        let output_columns = self.output_columns.iter_mut().map(|column| &mut column.1);
        self.labels.iter_mut().chain(output_columns).chain(&mut self.blocking_keys)
    }

    /// The lists of `additions` that correspond to [`columns`](Self::columns), or an error if one is missing.
    pub(super) fn match_columns<'a>(&self, additions: &'a Self) -> Result<Vec<&'a Strings>> {
        let mut matches = Vec::new();
        if self.labels.is_some() {
            ensure_input!(
                additions.labels.is_some(),
                "the index holds labels, but the new rows have no column of labels"
            );
            matches.extend(&additions.labels);
        }
        for (name, _) in &self.output_columns {
            let column =
                additions.output_columns.iter().find(|column| is_same_name(&column.0, name));
            ensure_input!(
                column.is_some(),
                "the index holds the column {}, but the new rows do not",
                quote(name)
            );
            matches.extend(column.map(|column| &column.1));
        }
        matches.extend(&additions.blocking_keys);
        Ok(matches)
    }

    /// Appends the result of [`match_columns`](Self::match_columns).
    pub(super) fn append(&mut self, additions: &[&Strings]) {
        for (column, additions) in self.columns_mut().zip(additions) {
            additions.iter().for_each(|text| column.push(text));
        }
        self.line_numbers = LineNumbers::default();
    }

    /// Erases the text of the rows that fail `is_retained`.
    pub(super) fn erase_rows(&mut self, is_retained: impl Fn(usize) -> bool) {
        for column in self.columns_mut() {
            let get_text = |row| if is_retained(row) { column.get(row) } else { "" };
            *column = (0..column.len()).map(get_text).collect();
        }
    }
}

/// The map from the ids of stored items to row positions. They differ once a row has been skipped.
#[derive(Clone, Debug, Default)]
pub(super) struct Positions {
    /// The position of each id, ascending, or `None` if each id is its own position.
    pub by_id: Option<Vec<usize>>,
    /// The number of rows, including the skipped ones.
    pub row_count: usize,
}

impl Positions {
    /// The positions of `row_count` rows, without the ascending `skipped_rows`.
    pub fn without_rows(row_count: usize, skipped_rows: &[usize]) -> Self {
        let is_item = |row: &usize| skipped_rows.binary_search(row).is_err();
        let by_id = (!skipped_rows.is_empty()).then(|| (0..row_count).filter(is_item).collect());
        Self { by_id, row_count }
    }

    #[inline]
    pub fn get(&self, id: usize) -> usize {
        self.by_id.as_ref().map_or(id, |positions| positions[id])
    }

    pub fn find_id(&self, position: usize) -> Option<usize> {
        match &self.by_id {
            Some(positions) => positions.binary_search(&position).ok(),
            None => (position < self.row_count).then_some(position),
        }
    }

    /// The positions of the items with these ascending `ids`, once they are renumbered from 0.
    pub fn select(&self, ids: &[usize]) -> Self {
        Self {
            by_id: Some(ids.iter().map(|&id| self.get(id)).collect()),
            row_count: self.row_count,
        }
    }

    /// Appends the rows of `additions`, after the existing ones.
    pub fn append(&mut self, additions: &Self) {
        let offset = self.row_count;
        if self.by_id.is_some() || additions.by_id.is_some() {
            let positions = self.by_id.get_or_insert_with(|| (0..offset).collect());
            let id_count = additions.by_id.as_ref().map_or(additions.row_count, Vec::len);
            positions.extend((0..id_count).map(|id| offset + additions.get(id)));
        }
        self.row_count += additions.row_count;
    }
}

/// How messages name a row that has no line number.
#[derive(Clone, Copy, Debug)]
pub(super) struct RowNaming {
    pub noun: &'static str,
    pub first_number: usize,
}

impl RowNaming {
    pub const ITEMS: Self = Self { noun: "item", first_number: 0 };

    pub fn describe_row(self, line_numbers: &LineNumbers, row: usize) -> String {
        match line_numbers.get(row) {
            Some(line) => format!("line {line}"),
            None => format!("{} {}", self.noun, self.first_number + row),
        }
    }
}
