//! The shared suite, and the edge cases of this algorithm.

use metric_core::conformance_tests;
use tree_quad::{QuadTree, prelude::*};

conformance_tests!(default: QuadTree::builder(), serves: |profile| {
    profile.coordinates.is_some_and(|shape| shape.dimension <= 8)
});

#[test]
fn splitting_ends_on_duplicates_and_adjacent_floats() {
    let sides = [1.0_f32, 1.0_f32.next_up(), -1.0, -1.0, -1.0];
    let points = (0..20_000).map(|at| [sides[at % 5], 0.0]);
    let index = QuadTree::new(Space::vectors(points, Euclidean).unwrap()).unwrap();
    let hits = index.nearest(&[sides[1], 0.0], 3).unwrap();
    assert!(hits.iter().map(|hit| hit.id).eq([1, 6, 11]));
    assert!(index.bytes() <= 20 * index.len(), "{} bytes", index.bytes());
}

#[test]
fn exponentially_spaced_points_have_bounded_depth() {
    let points = (0..1000).map(|at| [0.5_f64.powi(at), 0.0]).chain([[0.0; 2]; 1000]);
    let index = QuadTree::new(Space::vectors(points, Euclidean).unwrap()).unwrap();
    let hits = index.nearest(&[0.5_f64.powi(40), 0.0], 2).unwrap();
    assert!(hits.iter().map(|hit| hit.id).eq([40, 41]));
    assert!(index.bytes() <= 128 * index.len(), "{} bytes", index.bytes());
}

#[test]
fn the_dimension_is_limited() {
    assert!(QuadTree::new(Space::vectors([[0.0; 8]], Euclidean).unwrap()).is_ok());
    let error = QuadTree::new(Space::vectors([[0.0; 9]], Euclidean).unwrap()).unwrap_err();
    let expected = "index \"quad\" supports at most 8 dimensions, got 9";
    assert!(error.to_string().starts_with(expected), "{error}");
}
