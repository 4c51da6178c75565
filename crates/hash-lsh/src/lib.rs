#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod lsh;
mod multi_index;

pub use lsh::{CustomLsh, Family, Hashable, Lsh, LshBuilder, LshTables, collision_probability};
pub use metric_core::{self, Error, Result, prelude};
pub use multi_index::{MultiIndex, MultiIndexBuilder, MultiIndexTables};
