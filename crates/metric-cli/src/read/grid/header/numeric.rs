//! The detection of a header whose names are numbers.

use std::ops::RangeInclusive;

use metric_search::input::Value;

use super::{RowRole, Sample, erase_text_type, is_plain_integer};
use crate::read::grid::{Record, SampleRecord};

const YEARS: RangeInclusive<f64> = 1800.0..=2200.0;

impl Sample<'_> {
    /// Whether the numbers in a row could be the names of its columns, such as 0, 1, 2 or years.
    pub(super) fn classify_numeric_row(&self, index: usize) -> RowRole {
        let row = self.rows[index];
        let columns: Vec<usize> = (0..row.width())
            .filter(|&column| erase_text_type(row.get(column)).as_f64().is_some())
            .collect();
        let get_numbers = |row: &SampleRecord| -> Vec<f64> {
            columns.iter().filter_map(|&column| erase_text_type(row.get(column)).as_f64()).collect()
        };
        let numbers = get_numbers(row);
        let body = &self.rows[index + 1..];
        let starts_matrix = self.is_matrix
            && columns
                .as_slice()
                .get(1)
                .is_some_and(|&column| body[0].get(column).as_f64() == Some(0.0));
        let completes_square = self.is_matrix && body.len() + 1 == columns.len();
        if numbers.is_empty() || starts_matrix || completes_square {
            return RowRole::Data;
        }
        // An axis such as wavelengths or time points ascends, which few rows of data do by chance.
        let is_ascending = |numbers: &[f64]| numbers.is_sorted_by(|a, b| a < b);
        let min_axis_length = if numbers[0] == 0.0 && columns[0] > 0 { 4 } else { 6 };
        let count_ascending_rows =
            || body.iter().filter(|row| is_ascending(&get_numbers(row))).count();
        let has_index = row.get(0).is_null() && !body[0].get(0).is_null();
        if numbers.len() >= min_axis_length
            && !has_index
            && is_ascending(&numbers)
            && 2 * count_ascending_rows() < body.len()
        {
            return RowRole::Ambiguous;
        }
        if !columns.iter().all(|&column| is_plain_integer(row.get(column))) {
            return RowRole::Data;
        }
        // pandas names columns 0, 1, 2, and leaves its index unnamed.
        if numbers.iter().enumerate().all(|(position, &number)| number == position as f64) {
            let is_label_and_zero = numbers.len() == 1 && row.width() > 1;
            if has_index || !is_label_and_zero {
                return if has_index { RowRole::Header } else { RowRole::Ambiguous };
            }
        }

        let body_values = || columns.iter().flat_map(|&column| self.get_column(column, index + 1));
        let is_year = |number: f64| YEARS.contains(&number);
        let is_monotonic = is_ascending(&numbers) || numbers.is_sorted_by(|a, b| a > b);
        let is_progression =
            |numbers: &[f64]| numbers.windows(3).all(|run| run[1] - run[0] == run[2] - run[1]);
        let are_years = numbers.iter().copied().all(is_year)
            && (numbers.len() > 1 && (numbers[1] - numbers[0]).abs() == 1.0
                || !body_values().filter_map(Value::as_f64).all(is_year));
        let is_outside_columns = || {
            columns.iter().zip(&numbers).all(|(&column, &number)| {
                let mut values = self.get_column(column, index + 1).filter_map(Value::as_f64);
                values.clone().all(|value| value < number) || values.all(|value| value > number)
            })
        };
        let is_scale = numbers.len() >= 3
            && body.len() >= 3
            && is_progression(&numbers)
            && !body.iter().all(|row| is_progression(&get_numbers(row)))
            && (numbers[..2] == [1.0, 2.0] || is_outside_columns());
        let body_count = body_values().count();
        let fraction_count = body_values().filter(|&value| !is_plain_integer(value)).count();
        let is_above_fractions =
            numbers.len() >= 2 && body_count >= 8 && 10 * fraction_count >= 9 * body_count;
        if is_monotonic && (are_years || is_scale || is_above_fractions) {
            RowRole::Ambiguous
        } else {
            RowRole::Data
        }
    }
}
