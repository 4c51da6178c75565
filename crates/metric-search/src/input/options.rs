//! The user's settings for reading a table.

use std::convert::Infallible;
use std::fmt;
use std::ops::Range;
use std::str::FromStr;

use serde::{Deserialize, Serialize};

use super::error::ensure_input;
use super::{
    Dataset, ExpectedContent, InputError, ItemType, MetricSpec, Result, Table, is_same_name, quote,
};
use crate::text::Tokens;

/// The settings that both front ends offer. Whatever is left unset is inferred from the table.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct InputOptions {
    /// The metric.
    pub metric: Option<MetricSpec>,
    /// The absolute rounding error of a precomputed distance.
    pub tolerance: Option<f64>,
    /// The columns that make an item.
    pub columns: Vec<ColumnSelector>,
    /// The columns that make a query, if their names differ from those of the items.
    pub query_columns: Vec<ColumnSelector>,
    /// How the selected columns are interpreted.
    pub item_type: Option<ItemType>,
    /// Whether text is [folded](crate::text::fold).
    pub fold: bool,
    /// How text is split into a set of tokens.
    pub tokens: Option<Tokens>,
    /// Whether null and invalid rows are skipped. The other rows keep their positions.
    pub skip_invalid: bool,
    /// The columns that are stored for output. Those that a table lacks are ignored.
    pub output_columns: Vec<ColumnSelector>,
    /// The blocking key: only rows with equal values in this column can match.
    pub blocking_key: Option<ColumnSelector>,
    /// The maximum number of valid rows to read.
    #[serde(skip)]
    pub row_limit: Option<usize>,
    /// The number that messages give to the first row, if the table is a partition of a larger one.
    #[serde(skip)]
    pub first_row_number: usize,
}

impl InputOptions {
    /// The content that these settings require of the items.
    pub fn expected_content(&self) -> ExpectedContent {
        match self.metric {
            _ if self.fold || self.tokens.is_some() => ExpectedContent::Text,
            Some(metric) => metric.expected_content(),
            None => ExpectedContent::Any,
        }
    }

    /// Fails if one of the output columns is in none of the `datasets`.
    pub fn check_output_columns(&self, datasets: &[&Dataset]) -> Result<()> {
        for selector in &self.output_columns {
            let mut columns =
                datasets.iter().flat_map(|dataset| &dataset.metadata().output_columns);
            ensure_input!(
                columns.any(|(name, _)| selector.may_select(name)),
                "invalid `keep`: no column is named {:?} (a saved index has only those that its build kept)",
                selector.to_string()
            );
        }
        Ok(())
    }
}

/// A reference to some columns of a table.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnSelector {
    /// The column with this name. Case is ignored if no name matches exactly.
    Name(String),
    /// An inclusive range of columns, numbered from 1.
    Positions {
        /// The first column.
        first: usize,
        /// The last column, or `None` for the last of the table.
        last: Option<usize>,
    },
    /// Every column.
    All,
}

impl ColumnSelector {
    /// The indexes of the selected columns.
    pub(super) fn resolve(&self, table: &Table) -> Result<Range<usize>> {
        let column_count = table.columns.len();
        match *self {
            Self::All => Ok(0..column_count),
            Self::Name(ref name) => find_column(table, name),
            Self::Positions { first, last } => {
                let last = last.unwrap_or(column_count);
                if 1 <= first && first <= last && last <= column_count {
                    return Ok(first - 1..last);
                }
                // A number that is no valid position may be a name, such as a year.
                find_column(table, &self.to_string()).map_err(|_| {
                    let expected = format!("expected positions from 1 to {column_count}");
                    InputError::new(format!("invalid column {self}: {expected}"))
                })
            }
        }
    }

    /// Whether this could have selected a column named `name`.
    pub(super) fn may_select(&self, name: &str) -> bool {
        match self {
            Self::Name(selected_name) => is_same_name(selected_name, name),
            Self::Positions { .. } | Self::All => true,
        }
    }
}

fn find_column(table: &Table, name: &str) -> Result<Range<usize>> {
    const MAX_LISTED_NAMES: usize = 12;
    let find_all = |is_match: fn(&str, &str) -> bool| -> Vec<usize> {
        let indexes = 0..table.columns.len();
        indexes.filter(|&index| is_match(&table.columns[index].name, name)).collect()
    };
    let mut matches = find_all(|a, b| a == b);
    if matches.is_empty() {
        matches = find_all(is_same_name);
    }
    ensure_input!(matches.len() <= 1, "several columns are named {name:?}; select by position");
    if let Some(&index) = matches.first() {
        return Ok(index..index + 1);
    }
    let names = table.column_names().filter(|name| !name.is_empty());
    let names: Vec<String> = names.take(MAX_LISTED_NAMES).map(quote).collect();
    let names = if names.is_empty() { "unnamed".into() } else { names.join(", ") };
    Err(InputError::new(format!("no column is named {name:?}; the columns are {names}")))
}

/// Parses a name, a position such as `2`, or a range such as `2-5` or `2-`.
impl FromStr for ColumnSelector {
    type Err = Infallible;

    fn from_str(text: &str) -> Result<Self, Infallible> {
        let text = text.trim();
        let (first, last) = text.split_once('-').unwrap_or((text, text));
        let last = if last.is_empty() { Ok(None) } else { last.parse().map(Some) };
        Ok(match (first.parse(), last) {
            (Ok(first), Ok(last)) => Self::Positions { first, last },
            _ => Self::Name(text.into()),
        })
    }
}

impl ColumnSelector {
    /// Parses a selector of output columns, where `all` selects every column.
    pub fn parse_output_column(text: &str) -> Result<Self, Infallible> {
        if text == "all" { Ok(Self::All) } else { text.parse() }
    }
}

impl fmt::Display for ColumnSelector {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match *self {
            Self::Name(ref name) => f.write_str(name),
            Self::Positions { first, last: None } => write!(f, "{first}-"),
            Self::Positions { first, last: Some(last) } if first == last => write!(f, "{first}"),
            Self::Positions { first, last: Some(last) } => write!(f, "{first}-{last}"),
            Self::All => f.write_str("all"),
        }
    }
}
