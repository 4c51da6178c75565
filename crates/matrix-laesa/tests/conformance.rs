//! The shared suite. A fixed pivot count builds a table on inputs where the default would scan.

use matrix_laesa::Laesa;
use metric_core::conformance_tests;

conformance_tests!(default: Laesa::builder());
conformance_tests!(few_pivots: Laesa::builder().pivots(3));
conformance_tests!(many_pivots: Laesa::builder().pivots(45));
conformance_tests!(classic: Laesa::builder().classic().pivots(4));
