//! Runs the examples in the README and the manual as doc tests.

#![cfg(doctest)]

#[doc = include_str!("../../../README.md")]
mod readme {}
#[doc = include_str!("../../../docs/choosing.md")]
mod choosing {}
#[doc = include_str!("../../../docs/extending.md")]
mod extending {}
#[doc = include_str!("../../../docs/metrics.md")]
mod metrics {}
#[doc = include_str!("../../../docs/queries.md")]
mod queries {}
#[doc = include_str!("../../../docs/saving.md")]
mod saving {}
