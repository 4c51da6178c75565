//! **For the authors of indexes.** The machinery that several of them share, each behind the feature
//! of its name. It changes as the indexes need.

#[cfg(feature = "boxes")]
pub mod boxes;
#[cfg(feature = "codes")]
pub mod codes;
#[cfg(feature = "table")]
pub mod table;
