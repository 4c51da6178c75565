//! The titles and the header at the top of a grid.
//!
//! Titles are skipped. Only the first row after them can be the header, and if it could also be data,
//! the user must decide.

mod numeric;

use anyhow::{Result, bail, ensure};
use metric_search::input::{
    ExpectedContent, Value, ValueClass, classify_values, find_geo_columns, is_same_name,
    parse_number, quote,
};
use metric_search::text::composed;

use super::delimiter::{Delimiter, DelimiterHint};
use super::{Record, SampleRecord};
use crate::errors::create_ambiguity_error;
use crate::read::ReadContext;

/// Words that are far more likely to name a column of text than to be a value in it.
const TYPICAL_NAMES: [&str; 13] = [
    "id",
    "sku",
    "sequence",
    "name",
    "names",
    "title",
    "text",
    "label",
    "word",
    "address",
    "description",
    "email",
    "url",
];

/// What precedes the data.
pub(super) struct Preamble {
    /// One for each column, empty where there is no name.
    pub names: Vec<String>,
    pub first_data_line: u64,
    /// Whether only one column has values.
    pub has_one_column: bool,
    pub note: Option<String>,
}

/// How the records were split, if they are delimited text.
#[derive(Clone, Copy)]
pub(super) struct TextDialect {
    pub delimiter: Delimiter,
    pub hint: DelimiterHint,
    pub is_detected: bool,
}

#[derive(Clone, Copy, PartialEq)]
enum RowRole {
    Header,
    Data,
    Ambiguous,
}

/// The non-empty records at the top of a grid.
struct Sample<'a> {
    rows: Vec<&'a SampleRecord>,
    /// The columns that have values, other than a stray one.
    used_columns: Vec<usize>,
    requested_names: Vec<&'a str>,
    is_matrix: bool,
}

pub(super) fn find_preamble(
    records: &[SampleRecord],
    dialect: Option<TextDialect>,
    context: ReadContext<'_>,
) -> Result<Preamble> {
    let sample = Sample::new(records, context);
    let rows = &sample.rows;
    ensure!(!rows.is_empty(), "the file has no items");
    let has_one_column = sample.used_columns.len() <= 1;
    let declared_header = context.file.has_header;
    if dialect.is_some_and(|dialect| dialect.delimiter == Delimiter::SPACE) && has_count_line(rows)
    {
        let names = vec![String::new(); count_unnamed_columns(&rows[1..])];
        return Ok(Preamble { names, first_data_line: rows[1].line, has_one_column, note: None });
    }

    let mut start = sample.count_titles();
    let role = sample.classify_row(start);
    let has_header = declared_header.unwrap_or(role == RowRole::Header);
    if let Some(dialect) =
        dialect.filter(|dialect| dialect.is_detected && declared_header != Some(false))
    {
        sample.check_single_column(start, role, dialect, context)?;
    }
    if !has_header && let Some(index) = (0..start).find(|&index| sample.may_be_data(index, start)) {
        ensure!(declared_header.is_some(), create_header_error(rows[index], "a title"));
        start = index;
    }
    ensure!(
        declared_header.is_some() || role != RowRole::Ambiguous,
        create_header_error(rows[start], "a header")
    );

    let body = &rows[start + usize::from(has_header)..];
    ensure!(!body.is_empty(), "the file has a header and no rows");
    let names = match has_header {
        true => read_names(rows[start], body),
        false => vec![String::new(); count_unnamed_columns(body)],
    };
    let note = (start > 0).then(|| {
        let others = if start > 1 { format!(" and {} more", start - 1) } else { String::new() };
        let noun = if has_header { "header" } else { "first item" };
        format!(
            "skipped the title on {}{others}; the {noun} is on {}",
            describe_row(rows[0]),
            describe_row(rows[start])
        )
    });
    // With no title, an empty record at the top may be a row of nulls.
    let first_data_line =
        if has_header || start > 0 { rows[start].line + u64::from(has_header) } else { 0 };
    Ok(Preamble { names, first_data_line, has_one_column, note })
}

fn describe_row(row: &SampleRecord) -> String {
    let first_value =
        row.values.iter().map(|value| value.as_value()).find(|value| !value.is_null());
    format!("line {} ({})", row.line, quote(&first_value.unwrap_or(Value::Null).to_string()))
}

fn create_header_error(row: &SampleRecord, alternative: &str) -> anyhow::Error {
    let header_effect = match alternative {
        "a title" => "skip it, and read the first complete row as the header",
        _ => "read it as the header",
    };
    create_ambiguity_error(
        &format!("{} may be {alternative} or an item", describe_row(row)),
        &[("--header yes", header_effect), ("--header no", "read it as an item")],
    )
}

fn classify_value(value: Value<'_>) -> ValueClass {
    ValueClass::from_value(erase_text_type(value), ExpectedContent::Any)
}

/// A number that a workbook stores as text is no more likely to be a name than any other number.
fn erase_text_type(value: Value<'_>) -> Value<'_> {
    if let Value::Text(text) = value { Value::Untyped(text.trim()) } else { value }
}

/// Whether values of this class are unlike names: numbers, hashes, vectors or dates.
fn is_typed(class: ValueClass) -> bool {
    !matches!(class, ValueClass::Text | ValueClass::Null)
}

fn is_comment(row: &SampleRecord) -> bool {
    row.get(0).as_text().is_some_and(|text| text == "#" || text.starts_with("# "))
}

/// Whether the first row is the count and the dimension with which a file of word vectors starts.
fn has_count_line(rows: &[&SampleRecord]) -> bool {
    let [first, second, ..] = rows else { return false };
    let parse_count = |column| first.get(column).as_text()?.parse::<usize>().ok();
    first.width() == 2
        && (second.width() > 2 || !is_typed(classify_value(second.get(0))))
        && parse_count(0).is_some()
        && parse_count(1) == Some(second.width() - 1)
}

/// The typical width of the rows. A last column of labels may be empty in most rows; any other long row
/// is invalid.
fn count_unnamed_columns(rows: &[&SampleRecord]) -> usize {
    let mut widths: Vec<usize> = rows.iter().map(|row| row.width()).collect();
    widths.sort_unstable();
    let labeled_rows =
        rows.iter().filter(|row| !is_typed(classify_value(row.get(row.width() - 1))));
    labeled_rows.map(|row| row.width()).fold(widths[widths.len() / 2], usize::max)
}

fn read_names(header: &SampleRecord, body: &[&SampleRecord]) -> Vec<String> {
    let to_name = |column| {
        let name = header.get(column).to_string();
        composed(name.strip_prefix("# ").unwrap_or(&name).trim()).into_owned()
    };
    let mut names: Vec<String> = (0..header.width()).map(to_name).collect();
    // NumPy writes its header as a comment.
    if names[0] == "#" && names.len() > body[0].field_count() {
        names.remove(0);
    }
    // The header may leave its last columns unnamed.
    let mut widths: Vec<usize> = body.iter().map(|row| row.width()).collect();
    widths.sort_unstable();
    names.resize(
        names.len().max(widths[(widths.len() - 1) / 2].min(header.field_count())),
        String::new(),
    );
    names
}

impl<'a> Sample<'a> {
    fn new(records: &'a [SampleRecord], context: ReadContext<'a>) -> Self {
        let rows: Vec<&SampleRecord> = records.iter().filter(|record| record.width() > 0).collect();
        let mut value_counts = vec![0; rows.iter().map(|row| row.width()).max().unwrap_or(0)];
        for row in rows.iter().filter(|row| !is_comment(row)) {
            (0..row.width())
                .for_each(|column| value_counts[column] += usize::from(!row.get(column).is_null()));
        }
        // With one row of data, no value can be told to be a stray one.
        let min_count = if rows.len() > 2 { 2 } else { 1 };
        let used_columns =
            (0..value_counts.len()).filter(|&column| value_counts[column] >= min_count).collect();
        let mut requested_names = context.collect_requested_names();
        requested_names.retain(|name| parse_number(name).is_none());
        Self {
            rows,
            used_columns,
            requested_names,
            is_matrix: context.expected_content() == ExpectedContent::Matrix,
        }
    }

    /// The values of a column, from the row at `start`.
    fn get_column(&self, column: usize, start: usize) -> impl Iterator<Item = Value<'a>> + Clone {
        self.rows[start..]
            .iter()
            .map(move |row| erase_text_type(row.get(column)))
            .filter(|value| !value.is_null())
    }

    fn is_typed_column(&self, column: usize, start: usize) -> bool {
        is_typed(classify_values(self.get_column(column, start), ExpectedContent::Any))
    }

    fn count_titles(&self) -> usize {
        let is_skipped = |index: usize| {
            let row = self.rows[index];
            // The last of the leading comments may be the header.
            let precedes_header = || {
                is_comment(self.rows[index + 1]) || self.classify_row(index + 1) == RowRole::Header
            };
            match is_comment(row) {
                true => row.width() < self.used_columns.len() || precedes_header(),
                false => self.is_title(row),
            }
        };
        let last_index = self.rows.len() - 1;
        let title_count = (0..last_index).find(|&index| !is_skipped(index)).unwrap_or(last_index);
        let has_sparse_header = title_count > 0
            && self.names_every_numeric_column(title_count - 1)
            && self.classify_row(title_count) != RowRole::Header;
        title_count - usize::from(has_sparse_header)
    }

    /// Whether the row at `index` has a name above each of several numeric columns, other than an index.
    fn names_every_numeric_column(&self, index: usize) -> bool {
        let row = self.rows[index];
        let columns = self
            .used_columns
            .iter()
            .copied()
            .filter(|&column| self.is_typed_column(column, index + 1));
        let classes: Vec<ValueClass> =
            columns.map(|column| classify_value(row.get(column))).collect();
        let classes = classes.strip_prefix(&[ValueClass::Null]).unwrap_or(&classes);
        !is_comment(row)
            && classes.len() > 1
            && classes.iter().all(|&class| class == ValueClass::Text)
    }

    /// A title fills at most half of the columns, rounded up, and never all of them.
    fn is_title(&self, row: &SampleRecord) -> bool {
        let is_filled = |column: &&usize| !row.get(**column).is_null();
        let column_count = self.used_columns.len();
        let filled_count = self.used_columns.iter().filter(is_filled).count();
        // pandas leaves the names of its index columns empty.
        let filled_suffix_length = self.used_columns.iter().rev().take_while(is_filled).count();
        let starts_with_number = self
            .used_columns
            .first()
            .is_some_and(|&column| is_typed(classify_value(row.get(column))));
        filled_count <= column_count.div_ceil(2)
            && 2 * filled_suffix_length < column_count
            && !starts_with_number
            && !(filled_count > 1 && self.has_requested_name(row))
    }

    /// Whether the title at `index` could be an incomplete row of the data that begins at `start`.
    fn may_be_data(&self, index: usize, start: usize) -> bool {
        let row = self.rows[index];
        let classes = || (0..row.width()).map(|column| (column, classify_value(row.get(column))));
        let has_every_delimiter = row.field_count() >= self.rows[start].field_count();
        let is_adjacent = self.rows[start].line == row.line + (start - index) as u64;
        !is_comment(row)
            && (has_every_delimiter && is_adjacent || classes().any(|(_, class)| is_typed(class)))
            && classes().all(|(column, class)| {
                class == ValueClass::Null || is_typed(class) == self.is_typed_column(column, start)
            })
    }

    fn has_requested_name(&self, row: &SampleRecord) -> bool {
        let mut texts = row.values.iter().filter_map(|value| value.as_value().as_text());
        // Comparing every pair of names would be quadratic in a wide table.
        let names = &self.requested_names[..self.requested_names.len().min(16)];
        texts.any(|text| names.iter().any(|name| is_same_name(text, name)))
    }

    fn classify_row(&self, index: usize) -> RowRole {
        let row = self.rows[index];
        let names: Vec<&str> =
            (0..row.width()).map(|column| row.get(column).as_text().unwrap_or_default()).collect();
        if self.has_requested_name(row) || !find_geo_columns(&names, false).is_empty() {
            return RowRole::Header;
        }
        let mut has_name_above_values = false;
        let mut has_value_above_values = false;
        let mut has_value = false;
        for column in 0..row.width() {
            let value = row.get(column);
            let class = classify_value(value);
            has_value |= is_typed(class);
            if class == ValueClass::Null || !self.is_typed_column(column, index + 1) {
                continue;
            }
            // Text that recurs in its column, such as "unknown", is a value.
            let recurs = || {
                self.get_column(column, index + 1).any(|other| other.as_text() == value.as_text())
            };
            has_value_above_values |= is_typed(class);
            has_name_above_values |= !is_typed(class) && !recurs();
        }
        let has_typical_name = names.iter().any(|name| {
            let last_word = name.rsplit('_').next().unwrap_or(name);
            TYPICAL_NAMES.iter().any(|typical| is_same_name(last_word, typical))
        });
        let is_last_row = index + 1 == self.rows.len();
        if !has_value_above_values {
            if has_name_above_values || has_typical_name && !has_value {
                return RowRole::Header;
            }
            return if has_value && is_last_row { RowRole::Data } else { RowRole::Ambiguous };
        }
        match self.classify_numeric_row(index) {
            RowRole::Ambiguous if has_typical_name => RowRole::Header,
            RowRole::Data if has_name_above_values || has_typical_name => RowRole::Ambiguous,
            role => role,
        }
    }

    /// Fails if the text could be one column whose values contain the detected delimiter, or columns
    /// that are separated by spaces in a file that is never split at them.
    fn check_single_column(
        &self,
        start: usize,
        role: RowRole,
        dialect: TextDialect,
        context: ReadContext<'_>,
    ) -> Result<()> {
        let last_row = self.rows[self.rows.len() - 1];
        let has_declared_type = context.input.item_type.is_some()
            || context.expected_content() == ExpectedContent::Text;
        if self.used_columns.len() == 1 && !has_declared_type {
            let words = last_row.get(0).as_text().unwrap_or_default().split_whitespace();
            if words.clone().count() > 1
                && words.into_iter().all(|word| parse_number(word).is_some())
            {
                bail!(create_ambiguity_error(
                    &format!("{} may be several numbers or one value", describe_row(last_row)),
                    &[
                        ("--delimiter space", "split fields at spaces"),
                        ("--delimiter none", "read one column")
                    ],
                ));
            }
        }
        let Some(title) = start.checked_sub(1).map(|index| self.rows[index]) else { return Ok(()) };
        let is_conventional = dialect.delimiter == dialect.hint.default_delimiter();
        if role == RowRole::Header
            || title.field_count() > 1
            || is_comment(title)
            || title.line + 1 < self.rows[start].line
            || is_conventional && context.file.has_header == Some(true)
        {
            return Ok(());
        }
        let has_text_column =
            self.used_columns.iter().any(|&column| !self.is_typed_column(column, start));
        // A spreadsheet saves one column of decimal commas without the semicolons that would identify them.
        let may_be_decimals = dialect.delimiter == Delimiter::COMMA
            && self.used_columns.len() == 2
            && self.rows[start..]
                .iter()
                .flat_map(|row| &row.values)
                .all(|value| is_plain_integer(value.as_value()));
        if has_text_column || may_be_decimals {
            bail!(create_ambiguity_error(
                &format!("{} may be a title, or the header of one column", describe_row(title)),
                &[
                    (
                        format!("--delimiter {}", dialect.delimiter),
                        "skip it, and split the rows into columns"
                    ),
                    ("--delimiter none --header yes".into(), "read one column"),
                ],
            ));
        }
        Ok(())
    }
}

/// Whether a value is an integer that was written with no decimal mark or exponent.
fn is_plain_integer(value: Value<'_>) -> bool {
    match erase_text_type(value) {
        Value::Untyped(text) => text.parse::<i128>().is_ok(),
        _ => matches!(value, Value::Integer(_)),
    }
}
