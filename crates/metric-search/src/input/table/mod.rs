//! Named, typed, nullable columns.

mod array;
mod line_numbers;
mod number_array;
mod value;

pub use self::array::Array;
pub use self::line_numbers::LineNumbers;
pub use self::number_array::NumberArray;
pub(super) use self::number_array::{Precision, convert_integer};
pub use self::value::{List, OwnedValue, Value};
use super::{ItemType, SAMPLE_ROW_COUNT, quote};

/// A batch of rows. A large source yields several, with the same columns.
#[derive(Clone, Debug)]
pub struct Table {
    /// What the source says about the role of its columns.
    pub layout: Layout,
    /// The columns. After the first batch, those that are not
    /// [required](super::DatasetBuilder::required_columns) may be empty.
    pub columns: Vec<Column>,
    /// The number of rows.
    pub row_count: usize,
    /// The line of each row, if the source has lines.
    pub line_numbers: LineNumbers,
    /// The rows that the reader could not parse, ascending, each with the cause.
    pub malformed_rows: Vec<(usize, String)>,
    /// Whether a comma in an untyped number is known to be a decimal mark.
    pub has_decimal_commas: bool,
}

/// One column of a [`Table`].
#[derive(Clone, Debug)]
pub struct Column {
    /// The name, which is empty if the source has none.
    pub name: String,
    /// The values.
    pub values: Array,
}

/// The kind of source that a [`Table`] came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Layout {
    /// A file with any columns.
    File,
    /// A data frame. If every column is numeric, the caller is taken to have selected them all.
    Frame,
    /// A text file with one item on each line.
    Lines,
    /// A file with one array, whose first axis counts the items.
    Array,
    /// A list or an array of items in memory. Its values are not trimmed or converted implicitly.
    Sequence,
    /// A file whose first column holds items of a known type, and whose second holds their labels.
    Labeled(ItemType),
}

impl Layout {
    /// Whether the table was passed by a program, not read from a file.
    pub(super) fn is_in_memory(self) -> bool {
        matches!(self, Self::Frame | Self::Sequence)
    }

    /// Whether the user sees the source as having columns.
    pub(super) fn has_columns(self) -> bool {
        matches!(self, Self::File | Self::Frame)
    }

    pub(super) fn describe_column(self, index: usize, name: &str) -> String {
        match (self, name) {
            (Self::Lines, _) => "each line".into(),
            (Self::Array | Self::Sequence, _) => "each item".into(),
            (_, "") => format!("column {}", index + 1),
            (Self::Frame, _) => format!("column {}", quote(name)),
            _ => format!("column {} ({})", index + 1, quote(name)),
        }
    }
}

impl Column {
    /// A column with this name and these values.
    pub fn new(name: impl Into<String>, values: Array) -> Self {
        Self { name: name.into(), values }
    }
}

impl Table {
    /// A table of these columns. Its row count is the length of the longest.
    pub fn new(layout: Layout, columns: Vec<Column>) -> Self {
        Self {
            layout,
            row_count: columns.iter().map(|column| column.values.len()).max().unwrap_or(0),
            columns,
            line_numbers: LineNumbers::default(),
            malformed_rows: Vec::new(),
            has_decimal_commas: false,
        }
    }

    /// A table of one unnamed column.
    pub fn from_array(layout: Layout, values: Array) -> Self {
        Self::new(layout, vec![Column::new("", values)])
    }

    pub(super) fn column_names(&self) -> impl Iterator<Item = &str> {
        self.columns.iter().map(|column| column.name.as_str())
    }

    /// The first non-null values of a column.
    pub(super) fn sample_values(&self, column: usize) -> impl Iterator<Item = Value<'_>> + Clone {
        self.columns[column].values.iter().filter(|value| !value.is_null()).take(SAMPLE_ROW_COUNT)
    }

    /// The name of a column in messages.
    pub(super) fn describe_column(&self, column: usize) -> String {
        self.layout.describe_column(column, &self.columns[column].name)
    }

    /// The names of several columns in messages.
    pub(super) fn describe_columns(&self, columns: &[usize]) -> String {
        const MAX_LISTED_COLUMNS: usize = 8;
        if let [first, .., last] = *columns
            && columns.len() > MAX_LISTED_COLUMNS
        {
            let first = self.describe_column(first);
            let last = self.describe_column(last);
            return format!("{} columns, from {first} to {last}", columns.len());
        }
        let names: Vec<_> = columns.iter().map(|&column| self.describe_column(column)).collect();
        names.join(", ")
    }
}
