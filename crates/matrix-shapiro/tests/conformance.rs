//! The shared suite, and the cases that are specific to this method.

use matrix_shapiro::{Shapiro, prelude::*};
use metric_core::conformance_tests;

conformance_tests!(default: Shapiro::builder());
conformance_tests!(few_pivots: Shapiro::builder().pivots(3));
conformance_tests!(classic: Shapiro::builder().classic().pivots(4));

fn create_line_metric() -> impl Metric<f64, Distance = f64> + Clone {
    metric_fn_unchecked(|a: &f64, b: &f64| (a - b).abs())
}

/// With pivot 0, the sorted rows are 1, 8, -10, -10.1, 10.2. Finding 8 ends the lower side and moves
/// the center, and the upper side must still continue past -10 and -10.1.
#[test]
fn first_pivot_ends_only_one_side() {
    let space = Space::new([0.0, 1.0, 8.0, -10.0, -10.1, 10.2], create_line_metric()).unwrap();
    // These seeds make each item the pivot.
    for seed in 0..64 {
        for builder in [Shapiro::builder(), Shapiro::builder().classic()] {
            let index = builder.pivots(1).seed(seed).build(space.clone()).unwrap();
            assert_eq!(index.nearest(&10.0, 1).unwrap()[0].id, 5, "seed {seed}");
        }
    }
}

#[test]
fn search_reads_only_a_band_of_rows() {
    let space =
        Space::new((0..20_000).map(|index| f64::from(index * 7919 % 20_000)), create_line_metric())
            .unwrap();
    for builder in [Shapiro::builder(), Shapiro::builder().classic()] {
        let index = builder.build(space.clone()).unwrap();
        for request in [Request::nearest(3), Request::within(2.0)] {
            let stats = index.search(&12_345.6, &request).unwrap().stats;
            assert!(stats.bounds < 300 && stats.calls < 40, "{stats:?}");
        }
    }
}
