//! The detection of numeric columns that hold ids or classes. Measuring one as a coordinate gives
//! wrong answers that look plausible.

use std::collections::HashSet;

use super::names::split_words;
use crate::input::{SAMPLE_ROW_COUNT, Table, Value, parse_number};

/// The minimum number of rows in which a pattern is unlikely to occur by chance.
const MIN_ROWS_FOR_PATTERN: usize = 8;

const CATEGORY_WORDS: [&str; 23] = [
    "id", "idx", "index", "key", "no", "nr", "num", "row", "unnamed", "name", "label", "class",
    "category", "cluster", "target", "outcome", "code", "type", "group", "year", "date", "zip",
    "postcode",
];

fn sample_numbers(table: &Table, column: usize) -> impl Iterator<Item = f64> {
    table.sample_values(column).filter_map(Value::as_f64)
}

fn is_integral(table: &Table, column: usize) -> bool {
    sample_numbers(table, column).all(|number| number.fract() == 0.0)
}

fn count_distinct(table: &Table, column: usize) -> usize {
    sample_numbers(table, column).map(f64::to_bits).collect::<HashSet<_>>().len()
}

fn is_category_name(name: &str) -> bool {
    name == "#" || split_words(name).iter().any(|word| CATEGORY_WORDS.contains(&word.as_str()))
}

/// Whether every string in a column is a number, and nothing suggests that they are codes.
pub(super) fn may_be_numbers_as_text(table: &Table, column: usize) -> bool {
    let is_number = |value: Value<'_>| {
        let text = value.as_text().unwrap_or_default().trim();
        let has_leading_zero = matches!(text.as_bytes(), [b'0', b'0'..=b'9', ..]);
        value.as_f64().is_some()
            || !has_leading_zero && parse_number(text).is_some_and(f64::is_finite)
    };
    table.sample_values(column).all(is_number) && !is_category_name(&table.columns[column].name)
}

/// Whether a column holds integers under a name that is only used for ids, such as `user_id`.
pub(super) fn is_named_id(table: &Table, column: usize) -> bool {
    let words = split_words(&table.columns[column].name);
    let is_id_name = words.last().is_some_and(|word| word == "id")
        || matches!(&words[..], [word] if word == "index" || word == "unnamed");
    is_id_name && is_integral(table, column)
}

/// Whether the name or the values of `column` suggest an id or a class. It is one of `numeric_columns`.
pub(super) fn may_be_identifier(table: &Table, column: usize, numeric_columns: &[usize]) -> bool {
    let name = table.columns[column].name.as_str();
    // pandas and R leave the first name empty, above their row numbers.
    if column == 0 && name.is_empty() && table.column_names().any(|name| !name.is_empty()) {
        return true;
    }
    if !is_integral(table, column) {
        return false;
    }
    if is_category_name(name) {
        return true;
    }
    let is_axis =
        name.ends_with(char::is_numeric) || ["x", "y", "z"].contains(&&*name.to_lowercase());
    let is_outermost = [numeric_columns.first(), numeric_columns.last()].contains(&Some(&column));
    if is_axis || !is_outermost {
        return false;
    }

    let mut other_columns = numeric_columns.iter().copied().filter(|&other| other != column);
    let has_many_rows = table.row_count.min(SAMPLE_ROW_COUNT) >= MIN_ROWS_FOR_PATTERN;
    let is_only_integral = other_columns.clone().all(|other| !is_integral(table, other));
    let numbers: Vec<f64> = sample_numbers(table, column).collect();
    let is_counter = numbers.len() >= 3 && numbers.windows(2).all(|pair| pair[1] - pair[0] == 1.0);
    if is_counter && (has_many_rows || is_only_integral) {
        return true;
    }
    if name.is_empty() {
        return has_many_rows && is_only_integral;
    }
    let class_count = count_distinct(table, column);
    has_many_rows
        && (2..=10).contains(&class_count)
        && other_columns.any(|other| count_distinct(table, other) > 3 * class_count)
}
