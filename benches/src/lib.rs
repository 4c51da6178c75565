//! What the benchmarks share.

pub mod files;
pub mod generate;
