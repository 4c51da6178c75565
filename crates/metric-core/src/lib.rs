#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// Each module imports only those listed before it. A test in `xtask` checks that.
mod error;

mod job;

mod executor;

mod buffer;

mod scratch;

mod simd;

pub mod items;

mod metric;

pub mod metrics;

mod space;

mod query;

mod search;

mod build;

mod hooks;

mod index;

pub mod algorithm;

pub mod engines;

#[cfg(all(feature = "conformance", not(test)))]
pub mod conformance;

pub use error::{BoxError, Error, ItemError, LoadError, Need, Operand, Resource, Result};
pub use index::{
    BuildStats, Builder, Compaction, Indexed, NoStructure, PlainBuilder, Scan, Updatable,
};
pub use job::JobContext;
pub use metric::{
    Block, CandidateBatch, Cells, Coordinates, Distance, DistanceBlock, Law, Metric, Norm,
    Prepared, Profile, Tolerance, View,
};
pub use query::{
    Answer, Answers, Chunk, Filtered, ItemJob, MetricIndex, Neighbor, Pair, Queries, QueryStats,
    Request,
};
pub use space::Space;

pub use self::build::Progress;

/// Everything that a program needs to build a space and query an index.
pub mod prelude {
    pub use crate::items::{Bits, TokenSet};
    pub use crate::metrics::{
        Angular, Chebyshev, Cosine, Counted, Damerau, Euclidean, Hamming, Haversine, InnerProduct,
        Jaccard, JaroWinkler, JensenShannon, LatLon, Levenshtein, Manhattan, MetricFn,
        NormalizedIndel, NormalizedLevenshtein, Record, metric_fn, metric_fn_unchecked, score_fn,
    };
    pub use crate::{
        Builder, Metric, MetricIndex, Neighbor, Pair, Queries, Request, Scan, Space, Updatable,
    };
}
