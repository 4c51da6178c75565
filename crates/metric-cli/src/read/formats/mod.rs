//! The formats that have no header row.

pub(super) mod json;
pub(super) mod lines;
pub(super) mod npy;
pub(super) mod npz;
#[cfg(feature = "parquet")]
pub(super) mod parquet;
pub(super) mod phylip;
pub(super) mod sequences;
pub(super) mod vecs;
