#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

// The catalogue names this crate as a user would.
extern crate self as metric_search;

#[cfg(feature = "any")]
pub mod any;
mod auto;
pub mod catalogue;
#[cfg(feature = "any")]
pub mod input;
pub mod text;

pub use auto::{Auto, AutoBuilder, Choice};
pub use metric_core::{self, Error, Result, prelude};
