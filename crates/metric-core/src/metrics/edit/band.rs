//! The diagonals of the table that a path of limited cost can touch (Ukkonen 1985).
//!
//! A cell can lie on a path of cost at most `k` only if its value, plus its distance from the
//! diagonal of the last cell, is at most `k`. That sum never falls along a diagonal, nor away from
//! the last cell's, so the band only shrinks, and most texts are refused early.

use std::ops::Range;

/// The rows are the letters of the query, and the columns those of the text. A diagonal is a row less
/// a column, and the band spans `low..=high`.
#[derive(Clone, Copy)]
pub(super) struct Band {
    rows: isize,
    pub(super) columns: usize,
    pub(super) limit: usize,
    low: isize,
    high: isize,
}

impl Band {
    /// The first band to try, unless the lengths differ by more than `cutoff`.
    #[inline(always)]
    pub(super) fn first(rows: usize, columns: usize, cutoff: usize) -> Option<Self> {
        let gap = rows.abs_diff(columns);
        // The work grows with the square of the limit, so a wide one is approached from below.
        let limit = if cutoff.checked_sub(gap)? <= 256 { cutoff } else { gap + 64 };
        Some(Self::new(rows as isize, columns, limit))
    }

    /// The band to try after this one has closed at column `reached`, unless it allowed `cutoff`.
    #[inline(always)]
    pub(super) fn wider(self, reached: usize, cutoff: usize) -> Option<Self> {
        (self.limit < cutoff).then(|| {
            // Guess that the rest of the text differs as much as the part that was read.
            let gap = self.last().unsigned_abs();
            let guess = (self.limit - gap) as u64 * self.columns as u64 / reached.max(1) as u64;
            let growth = (guess + guess / 8).min(8 * self.limit as u64) as usize;
            let limit = gap + growth.max(2 * (self.limit - gap));
            Self::new(self.rows, self.columns, limit.min(cutoff))
        })
    }

    #[inline(always)]
    fn new(rows: isize, columns: usize, limit: usize) -> Self {
        let (last, width) = (rows - columns as isize, limit as isize);
        Self { rows, columns, limit, low: -(width - last) / 2, high: (width + last) / 2 }
    }

    /// The diagonal of the last cell.
    #[inline(always)]
    fn last(self) -> isize {
        self.rows - self.columns as isize
    }

    /// The words of 64 rows that the band crosses in these columns.
    #[inline(always)]
    pub(super) fn words(self, columns: Range<usize>) -> Range<usize> {
        let end = (columns.end as isize + self.high).clamp(1, self.rows) as usize;
        (columns.start as isize + self.low - 1).max(0) as usize / 64..end.div_ceil(64)
    }

    /// Narrows the band by the `value` of each row in a column. Returns whether it is still open.
    #[inline(always)]
    pub(super) fn narrow(&mut self, column: usize, value: impl Fn(usize) -> isize) -> bool {
        let (last, rows, limit) = (self.last(), self.rows, self.limit as isize);
        // By how much the best path through a diagonal's cell must exceed the limit.
        let excess = |diagonal: isize| match column as isize + diagonal {
            row if (0..=rows).contains(&row) => {
                (value(row as usize) + (diagonal - last).abs() - limit).max(0)
            }
            _ => 0,
        };
        if excess(last) > 0 {
            return false;
        }
        // A step toward the last diagonal lowers the excess by at most 2.
        self.low += (excess(self.low) + 1) / 2;
        self.high -= (excess(self.high) + 1) / 2;
        true
    }
}
