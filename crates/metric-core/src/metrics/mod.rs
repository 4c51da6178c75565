//! The built-in metrics, and the wrappers for a distance of your own.
//!
//! Every kernel sums in one fixed order, so a distance is the same at each SIMD level.
//! Trigonometry comes from `libm`, since the C library's last digit varies with the processor.

mod angular;
mod counts;
mod edit;
mod hamming;
mod hamming_block;
#[cfg(target_arch = "x86_64")]
mod hamming_lookup;
mod haversine;
mod inner_product;
mod jaccard;
mod jensen_shannon;
mod kernel;
mod letters;
mod minkowski;
mod popcount;
pub(crate) mod scalar;
#[cfg(test)]
mod tests;

pub use angular::{Angular, Cosine};
#[cfg(feature = "serde")]
pub(crate) use edit::with_format_2_rounding;
pub use edit::{Damerau, JaroWinkler, Levenshtein, NormalizedIndel, NormalizedLevenshtein};
pub use hamming::Hamming;
pub use haversine::{Haversine, LatLon};
pub use inner_product::InnerProduct;
pub use jaccard::Jaccard;
pub use jensen_shannon::JensenShannon;
pub use minkowski::{Chebyshev, Euclidean, Manhattan};
pub use scalar::{Float, Scalar};

pub use half::f16;

pub use crate::metric::{
    Counted, MetricFn, Outcome, Record, metric_fn, metric_fn_unchecked, score_fn,
};
