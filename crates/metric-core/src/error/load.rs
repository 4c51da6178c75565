//! Errors about a saved index.

/// Why a saved index is invalid. It displays as the rest of a sentence that begins "the saved index".
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum LoadError {
    /// The file has another format.
    #[error("has an invalid magic number, so it is some other kind of file")]
    Magic,
    /// A later release wrote it.
    #[error("has format version {0}, which requires a later release")]
    Version(u32),
    /// It ends early.
    #[error("is truncated")]
    Truncated,
    /// Its bytes have changed since it was written.
    #[error("is corrupt: its checksum does not match")]
    Checksum,
    /// It holds another type of index.
    #[error("has index type {found:?}, but was loaded as {expected:?}")]
    Index {
        /// The index that was saved.
        found: String,
        /// The index that was requested.
        expected: String,
    },
    /// It was built with a metric of another name.
    #[error("has metric {found:?}, but was loaded with {expected:?}")]
    Metric {
        /// The name that was saved.
        found: String,
        /// The name of the metric given.
        expected: String,
    },
    /// The metric has the same name, but returns other distances.
    #[error("has items {a} and {b} at distance {saved}, but this metric returns {measured}")]
    Distance {
        /// The id of one item.
        a: usize,
        /// The id of the other.
        b: usize,
        /// Their distance when the index was saved.
        saved: f64,
        /// Their distance under the metric given.
        measured: f64,
    },
    /// Its items cannot be deserialized as this type, or this type does not round-trip.
    #[error("is incompatible with this item type: {0}")]
    Items(String),
    /// Its checksum matches, but its contents are invalid.
    #[error("is malformed: {0}")]
    Malformed(String),
}
