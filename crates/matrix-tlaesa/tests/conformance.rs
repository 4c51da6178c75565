//! The shared suite. A fixed pivot count builds a table on inputs where the default would scan.

use matrix_tlaesa::Tlaesa;
use metric_core::conformance_tests;

conformance_tests!(default: Tlaesa::builder());
conformance_tests!(few_pivots: Tlaesa::builder().pivots(3));
conformance_tests!(many_pivots: Tlaesa::builder().pivots(45));
conformance_tests!(classic: Tlaesa::builder().classic().pivots(4));
