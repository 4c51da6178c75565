//! The line on which each row of a file starts.

use serde::{Deserialize, Serialize};

/// A run-length encoded map from rows to line numbers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
pub struct LineNumbers {
    /// The first row and the first line of each run of consecutive lines.
    runs: Vec<(usize, u64)>,
}

impl LineNumbers {
    /// Records the line of a row. Rows must be pushed in ascending order.
    #[inline]
    pub fn push(&mut self, row: usize, line: u64) {
        let continues_run =
            |&(first_row, first_line): &(usize, u64)| first_line + (row - first_row) as u64 == line;
        if !self.runs.last().is_some_and(continues_run) {
            self.runs.push((row, line));
        }
    }

    /// The line of a row, from 1, or `None` if the source has no lines.
    pub fn get(&self, row: usize) -> Option<u64> {
        let run_count = self.runs.partition_point(|run| run.0 <= row);
        let &(first_row, first_line) = self.runs[..run_count].last()?;
        Some(first_line.saturating_add((row - first_row) as u64))
    }

    /// Appends the lines of a batch whose first row is `row_offset`.
    pub(in crate::input) fn append(&mut self, batch: &Self, row_offset: usize) {
        for &(row, line) in &batch.runs {
            self.push(row_offset + row, line);
        }
    }
}
