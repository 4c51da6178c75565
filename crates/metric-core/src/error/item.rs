//! Errors about one item or query.

use std::fmt;

/// Why an item or a query is invalid. It displays as the rest of a sentence that begins "item 3".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum ItemError {
    /// Its length differs from that of the items.
    #[error("has length {found}, but the items have length {expected}")]
    Length {
        /// Its length.
        found: usize,
        /// The length of the first item.
        expected: usize,
    },
    /// It is an empty vector or bit string.
    #[error("has length 0")]
    Empty,
    /// One of its elements is out of range.
    #[error("has {value:?} at position {position}, but each element must be {expected}")]
    Number {
        /// The element's zero-based position.
        position: usize,
        /// The element.
        value: f64,
        /// The valid values.
        expected: &'static str,
    },
    /// It is all zeros, so it cannot be normalized to unit length or to a sum of 1.
    #[error("is all zeros, for which this metric is undefined")]
    AllZeros,
    /// Any other cause.
    #[error("{0}")]
    Other(String),
}

/// One argument of the metric.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Operand {
    /// The query.
    Query,
    /// The item with this id.
    Item(usize),
}

impl fmt::Display for Operand {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Query => f.write_str("the query"),
            Self::Item(id) => write!(f, "item {id}"),
        }
    }
}
