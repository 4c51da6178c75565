//! The shared suite, unbalanced inputs and the scan fallback.

use metric_core::conformance_tests;
use tree_ball::{BallTree, prelude::*};

conformance_tests!(default: BallTree::builder());

#[test]
fn search_prunes_where_every_split_is_unbalanced() {
    // Between the two ends of this line, all but the last few points are nearer the first.
    let points = (0..20_000).map(|exponent| [1.01_f64.powi(exponent)]);
    let index = BallTree::new(Space::vectors(points, Euclidean).unwrap()).unwrap();
    assert!(index.build_stats().calls <= 100 * 20_000, "{:?}", index.build_stats());
    let answer = index.search(&[1.01_f64.powi(19_000)], &Request::nearest(1)).unwrap();
    assert!(answer.neighbors[0].id == 19_000 && answer.stats.calls <= 200, "{answer:?}");
}

#[test]
fn duplicates_of_the_query_are_pruned_by_id() {
    let index = BallTree::new(Space::vectors([[1.0, 2.0]; 20_000], Euclidean).unwrap()).unwrap();
    let answer = index.search(&[1.0, 2.0], &Request::nearest(3)).unwrap();
    assert!(answer.neighbors.iter().map(|hit| hit.id).eq(0..3));
    assert!(answer.stats.calls <= 200, "{:?}", answer.stats);
}

#[test]
fn scan_fallback_can_be_disabled() {
    let hashes = (1..=5000_u64).map(|id| (id * id).wrapping_mul(0x9e37_79b9_7f4a_7c15));
    let index = BallTree::new(Space::new(hashes, Hamming).unwrap()).unwrap();
    metric_core::conformance::assert_optional_fallback(&index, &0, Request::nearest(5));
}
