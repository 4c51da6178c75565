//! The tests that every index must pass. An index runs them with one line in a test file:
//!
//! ```
//! # use metric_core::prelude::*;
//! metric_core::conformance_tests!(default: Scan::builder());
//! ```
//!
//! The suite compares each kind of query with a naive oracle, on hard inputs and on seeded random
//! ones, and checks the index's counters against an independent count. An index that refuses some
//! spaces declares which it [serves](Suite::serving), and must refuse just the others.
//!
//! Set `CONFORMANCE_SEED` to draw other random inputs.

mod agreement;
mod cases;
mod cliffs;
mod closures;
mod dirty;
mod erased;
mod jobs;
mod large;
mod lifecycle;
mod random;
mod recall;
#[cfg(feature = "serde")]
mod saving;
mod similarities;

pub use cliffs::assert_optional_fallback;
pub use dirty::DirtyData;
#[doc(hidden)]
pub use erased::AnySuite;

use crate::{Builder, Profile};

/// The suite, for one index with one choice of settings.
#[derive(Clone, Debug)]
pub struct Suite<B> {
    builder: B,
    /// The most items to give an index whose build is quadratic.
    quadratic_limit: Option<usize>,
    serves: fn(&Profile) -> bool,
    /// The recall that an approximate index promises.
    recall: Option<f64>,
    seed: u64,
}

impl<B: Builder> Suite<B> {
    /// The suite for what `builder` builds.
    pub fn new(builder: B) -> Self {
        let seed = std::env::var("CONFORMANCE_SEED")
            .map_or(0, |seed| seed.parse().expect("CONFORMANCE_SEED is a number"));
        Self { builder, quadratic_limit: None, serves: |_| true, recall: None, seed }
    }

    /// Declares the metrics that the index serves. The default is all.
    pub fn serving(self, serves: fn(&Profile) -> bool) -> Self {
        Self { serves, ..self }
    }

    /// Declares the recall that an approximate index promises, for any query.
    pub fn recall(self, recall: f64) -> Self {
        Self { recall: Some(recall), ..self }
    }

    /// Excuses the build from near-linear work, and cuts the large inputs to `items`.
    pub fn quadratic(self, items: usize) -> Self {
        Self { quadratic_limit: Some(items), ..self }
    }
}

/// Declares a module of tests that runs the [conformance suite](crate::conformance) on a builder.
/// Saving is tested if the calling crate has a `serde` feature, and it is on.
///
/// ```
/// # use metric_core::{conformance_tests, prelude::*};
/// conformance_tests!(default: Scan::builder());
/// conformance_tests!(slow_to_build: Scan::builder(), quadratic: 2000);
/// conformance_tests!(points: Scan::builder(), serves: |profile| profile.coordinates.is_some());
/// conformance_tests!(approximate: Scan::builder(), recall: 0.95);
/// // An index that compiles for only some types, names the methods of `Suite` that apply.
/// conformance_tests!(bits: Scan::builder(), only: [hamming_cases, random_bits]);
/// ```
#[macro_export]
macro_rules! conformance_tests {
    ($name:ident: $builder:expr $(, quadratic: $items:expr)? $(, serves: $serves:expr)? $(, recall: $recall:expr)?) => {
        $crate::conformance_tests!(@module $name, $builder, [$($items)?] [$($serves)?] [$($recall)?], {
            $crate::with_each_test!($crate::conformance_tests, @erased);
            $crate::conformance_tests!(@typed #[cfg(feature = "serde")] saved_points
                #[cfg(feature = "serde")] saved_closures);
        });
    };
    (
        $name:ident: $builder:expr $(, quadratic: $items:expr)?,
        only: [$($(#[$condition:meta])? $test:ident),+ $(,)?]
    ) => {
        $crate::conformance_tests!(@module $name, $builder, [$($items)?] [] [], {
            $crate::conformance_tests!(@typed $($(#[$condition])? $test)+);
        });
    };
    (@module $name:ident, $builder:expr, [$($items:expr)?] [$($serves:expr)?] [$($recall:expr)?], { $($tests:tt)* }) => {
        #[cfg(test)]
        #[allow(unexpected_cfgs, reason = "the calling crate need not have a `serde` feature")]
        mod $name {
            use super::*;

            macro_rules! suite {
                () => { $crate::conformance::Suite::new($builder)$(.quadratic($items))?$(.serving($serves))?$(.recall($recall))? };
            }
            $($tests)*
        }
    };
    (@erased $($test:ident)+) => {
        $(#[test]
        fn $test() {
            $crate::conformance::AnySuite::new(suite!()).$test();
        })+
    };
    (@typed $($(#[$condition:meta])? $test:ident)+) => {
        $($(#[$condition])?
        #[test]
        fn $test() {
            suite!().$test();
        })+
    };
}

/// Calls a macro with the names of the tests that need no serde.
#[doc(hidden)]
#[macro_export]
macro_rules! with_each_test {
    ($macro:path $(, $($prefix:tt)+)?) => {
        $macro!($($($prefix)+)?
            small_inputs bad_inputs bad_metrics rounding_cases range_cases metric_cases
            string_cases hamming_cases set_cases place_cases
            equal_items equidistant_items shared_coordinate sorted_input
            random_vectors random_directions random_closures random_strings random_bits
            random_sets random_places builds cancellation point_jobs hash_jobs
            false_metrics rounded_metrics cutoff_forms wild_queries closure_updates
            string_similarities vector_similarities outliers listed_ids dirty_data recall_cases
        );
    };
}
