//! The requirements and resource limits of an index.

/// A requirement of an index that the metric or the items do not meet. It displays as the rest of a
/// sentence that begins with the index's name.
#[derive(Clone, Debug, PartialEq, thiserror::Error)]
#[non_exhaustive]
pub enum Need {
    /// [`Coordinates`](crate::Coordinates).
    #[error(
        "requires a metric with coordinates, such as Euclidean, Manhattan, Chebyshev, Angular or \
         Haversine"
    )]
    Coordinates,
    /// The metric axioms, or a kind of lower bound that the distance function does not provide.
    #[error(
        "requires the triangle inequality, which this distance does not satisfy; use `Auto` or \
         `Scan`"
    )]
    Metric,
    /// Fewer dimensions.
    #[error("supports at most {most} dimensions, got {found}")]
    Dimension {
        /// The maximum dimension.
        most: usize,
        /// The dimension of the points.
        found: usize,
    },
    /// Euclidean distance in two dimensions.
    #[error("supports only Euclidean points in the plane")]
    Plane,
    /// A [`View`](crate::View) with another [`Law`](crate::Law), as in the metrics named.
    #[error("supports only {0}")]
    View(&'static str),
    /// Any other requirement.
    #[error("{0}")]
    Other(String),
}

impl<S: Into<String>> From<S> for Need {
    fn from(reason: S) -> Self {
        Self::Other(reason.into())
    }
}

/// The resource that a limit applies to.
#[derive(Clone, Copy, Debug, PartialEq, Eq, thiserror::Error)]
#[non_exhaustive]
pub enum Resource {
    /// Memory.
    #[error("bytes")]
    Bytes,
    /// Distance computations.
    #[error("distance computations")]
    Calls,
    /// Items.
    #[error("items")]
    Items,
}
