//! The shared suite, and the edge cases of this algorithm.

use metric_core::algorithm::Rng;
use metric_core::conformance_tests;
use rand::{RngExt, SeedableRng};
use tree_sr::{SrTree, prelude::*};

conformance_tests!(default: SrTree::builder(), serves: |profile| profile.coordinates.is_some());
conformance_tests!(odd_pages: SrTree::builder().page_items(21), serves: |profile| profile.coordinates.is_some());

fn create_uniform_points(count: usize, dimension: usize) -> Vec<f64> {
    let mut rng = Rng::seed_from_u64(1);
    (0..count * dimension).map(|_| rng.random()).collect()
}

#[test]
fn pages_are_full_and_each_is_counted_once() {
    let space = Space::flat(create_uniform_points(3200, 4), 4, Euclidean).unwrap();
    let index = SrTree::builder().page_items(100).build(space).unwrap();
    let pages = |request| index.search(&[0.2; 4], &request).unwrap().stats.pages;
    assert_eq!(pages(Request::within(9.0).budget(3200)), 1 + 2 + 32);
    assert!(pages(Request::nearest(1)) <= 8);
}

#[test]
fn sphere_prunes_the_corner_of_its_box() {
    let circle = (0..64).map(|at| <[f64; 2]>::from(f64::from(at).sin_cos()));
    let index = SrTree::new(Space::vectors(circle, Euclidean).unwrap()).unwrap();
    assert_eq!(index.search(&[0.95, 0.95], &Request::within(0.1)).unwrap().stats.pages, 1);
}

#[test]
fn a_tiny_page_is_rejected() {
    let space = Space::vectors([[0.0]], Euclidean).unwrap();
    let error = SrTree::builder().page_items(0).build(space).unwrap_err();
    assert_eq!(error.to_string(), "invalid `page_items`: expected a value >= 16, got 0");
}
