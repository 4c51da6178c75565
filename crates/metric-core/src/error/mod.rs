//! The error type, and the causes that its variants hold.

mod item;
mod load;
mod requirement;

use std::collections::TryReserveError;

pub use self::item::{ItemError, Operand};
pub use self::load::LoadError;
pub use self::requirement::{Need, Resource};

/// A result whose error is this library's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// The error of a custom distance function.
pub type BoxError = Box<dyn std::error::Error + Send + Sync>;

/// The error of creating a space, building an index, or running a query.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// An item is invalid for the metric.
    #[error("item {id} {cause}")]
    Item {
        /// The item's position in the input.
        id: usize,
        /// Why it is invalid.
        cause: ItemError,
    },
    /// The query is invalid for the metric.
    #[error("the query {0}")]
    Query(ItemError),
    /// A setting or an argument is out of range.
    #[error("invalid `{name}`: expected {expected}, got {value}")]
    Parameter {
        /// The parameter's identifier.
        name: &'static str,
        /// The value given.
        value: String,
        /// The valid values, as a noun phrase such as "a value >= 0".
        expected: String,
    },
    /// The metric returned an invalid distance.
    #[error(
        "invalid distance between {from} and item {to}: expected a finite value >= 0 (below 2^53 \
         for an integer type), got {value}"
    )]
    Distance {
        /// The metric's first argument.
        from: Operand,
        /// The id of its second argument.
        to: usize,
        /// The value returned.
        value: f64,
    },
    /// A closure returned an error, which is this one's [source](std::error::Error::source).
    #[error("the metric failed between {from} and item {to}: {source}")]
    Metric {
        /// The metric's first argument.
        from: Operand,
        /// The id of its second argument.
        to: usize,
        /// The error returned.
        source: BoxError,
    },
    /// The distance violates a metric axiom, so an index would miss hits.
    #[error(
        "the distance is not a metric: {evidence}, where {}. For squared Euclidean distance use \
         its square root, and for 1 - cosine use `Cosine`; `JaroWinkler` is built in too. Wrap any \
         other non-metric distance, such as dynamic time warping, in `score_fn`. If rounding is \
         the cause, declare a tolerance",
        format_variables(items)
    )]
    NotAMetric {
        /// The ids of the items that `evidence` calls `a`, `b` and `c`. There are one to three.
        items: Vec<usize>,
        /// The violated axiom with its distances, such as "d(a, b) = 2 differs from d(b, a) = 3".
        evidence: String,
    },
    /// The lower bound of a non-metric distance exceeds the distance, so an index would miss hits.
    #[error(
        "invalid lower bound between the query and item {id}: expected a value <= the distance \
         {distance}, got {bound}"
    )]
    Bound {
        /// The item's id.
        id: usize,
        /// Its lower bound.
        bound: f64,
        /// Its distance from the query.
        distance: f64,
    },
    /// The index does not support this metric or these items.
    #[error("index {index:?} {reason}")]
    Unsupported {
        /// The index's name.
        index: &'static str,
        /// The requirement that is not met.
        reason: Need,
    },
    /// The job exceeds a limit, and was not started.
    #[error("{job} requires {needed} {unit}, which exceeds the limit of {limit}; {advice}")]
    TooLarge {
        /// A description of the job.
        job: String,
        /// The limited resource.
        unit: Resource,
        /// The amount that the job requires.
        needed: u64,
        /// The maximum amount.
        limit: u64,
        /// How to avoid the error.
        advice: String,
    },
    /// A linear scan would be faster than any structure. Only an algorithm's own
    /// [`build`](crate::algorithm::Algorithm::build) returns this, and the index then scans.
    #[error("no structure is faster than a linear scan")]
    NoStructure,
    /// The builder's cancellation flag was set, or a [`JobContext`](crate::JobContext) cancelled the job.
    #[error("the job was cancelled")]
    Cancelled,
    /// The memory for a structure or for the hits cannot be allocated.
    #[error("out of memory: {0}")]
    OutOfMemory(TryReserveError),
    /// One query of a batch or a join failed.
    #[error("query {position}: {cause}")]
    InBatch {
        /// The query's position among the queries, or its id if it is an item of the index.
        position: usize,
        /// Why it failed.
        cause: Box<Error>,
    },
    /// A saved index cannot be written or loaded.
    #[error("the saved index {0}")]
    File(LoadError),
    /// The reader or the writer failed.
    #[error(transparent)]
    Io(#[from] std::io::Error),
}

fn format_variables(ids: &[usize]) -> String {
    let definitions = ('a'..).zip(ids).map(|(variable, id)| format!("{variable} is item {id}"));
    definitions.collect::<Vec<_>>().join(", ")
}

impl Error {
    /// An [`Error::Parameter`]. `name` is the parameter's identifier, and `expected` a noun phrase.
    ///
    /// ```
    /// let error = metric_core::Error::parameter("radius", -1, "a value >= 0");
    /// assert_eq!(error.to_string(), "invalid `radius`: expected a value >= 0, got -1");
    /// ```
    pub fn parameter(name: &'static str, value: impl ToString, expected: impl ToString) -> Self {
        Self::Parameter { name, value: value.to_string(), expected: expected.to_string() }
    }

    /// The error for a `distance` to item `id` that is below its lower `bound`.
    pub(crate) fn from_bound_violation(
        id: usize,
        distance: f64,
        bound: f64,
        is_metric: bool,
    ) -> Self {
        if !is_metric {
            return Self::Bound { id, bound, distance };
        }
        let evidence = format!(
            "d(query, a) = {distance} is below the lower bound {bound} that other distances imply"
        );
        Self::NotAMetric { items: vec![id], evidence }
    }

    /// Replaces each position in a segment of an updatable index with its entry in `external_ids`.
    pub(crate) fn with_external_ids(mut self, external_ids: &[usize]) -> Self {
        match &mut self {
            Self::Item { id, .. } => *id = external_ids[*id],
            Self::Distance { from: Operand::Item(from), to, .. }
            | Self::Metric { from: Operand::Item(from), to, .. } => {
                *from = external_ids[*from];
                *to = external_ids[*to];
            }
            Self::NotAMetric { items, .. } => {
                for id in items {
                    *id = external_ids[*id];
                }
            }
            _ => {}
        }
        self
    }

    /// Converts an invalid distance to [`Error::Metric`] if it stood for a closure's error.
    pub(crate) fn caused_by(self, source: Option<BoxError>) -> Self {
        match (self, source) {
            (Self::Distance { from, to, .. }, Some(source)) => Self::Metric { from, to, source },
            (error, _) => error,
        }
    }

    pub(crate) fn in_batch(self, position: usize) -> Self {
        match self {
            // These are independent of the query that observed them.
            Self::Cancelled | Self::OutOfMemory(_) => self,
            _ => Self::InBatch { position, cause: Box::new(self) },
        }
    }
}

impl From<TryReserveError> for Error {
    fn from(cause: TryReserveError) -> Self {
        Self::OutOfMemory(cause)
    }
}

impl From<LoadError> for Error {
    fn from(cause: LoadError) -> Self {
        Self::File(cause)
    }
}

#[cfg(test)]
#[test]
fn axiom_violation_reports_external_ids() {
    let evidence = "d(a, b) = 2 differs from d(b, a) = 3".into();
    let error = Error::NotAMetric { items: vec![2, 0], evidence }.with_external_ids(&[7, 8, 9]);
    assert!(error.to_string().contains("d(b, a) = 3, where a is item 9, b is item 7."), "{error}");
}
