//! The shared suite, the stopping condition, the scan fallback and the build limits.

use metric_core::algorithm::Rng;
use metric_core::conformance_tests;
use rand::{RngExt, SeedableRng};
use walk_orchard::{Error, HierarchicalOrchard, Orchard, prelude::*};

conformance_tests!(default: Orchard::builder(), quadratic: 1000);
conformance_tests!(short_lists: Orchard::builder().list_length(3), quadratic: 600);
conformance_tests!(classic: Orchard::builder().classic(), quadratic: 600);
conformance_tests!(hierarchical: HierarchicalOrchard::builder(), quadratic: 1000);
conformance_tests!(hierarchical_classic: HierarchicalOrchard::builder().classic().alpha(2), quadratic: 600);

fn generate_points(count: usize, seed: u64) -> Space<[f64], Counted<Euclidean>> {
    let rng = &mut Rng::seed_from_u64(seed);
    Space::vectors((0..count).map(|_| rng.random::<[f64; 2]>()), Counted::new(Euclidean)).unwrap()
}

/// From center 0, item -1.1 is 2.1 from the query, past twice the center's distance. It is only 1.1
/// from the center, so the walk must continue.
#[test]
fn stopping_condition_uses_the_distance_from_the_center() {
    let space = Space::vectors([[0.0], [-1.1], [1.2]], Counted::new(Euclidean)).unwrap();
    // These seeds make each item the start.
    for seed in 0..32 {
        for builder in [Orchard::builder(), Orchard::builder().classic()] {
            let index = builder.seed(seed).build(space.clone()).unwrap();
            assert_eq!(index.nearest(&[1.0_f64], 1).unwrap()[0].id, 2, "seed {seed}");
        }
    }
}

#[test]
fn lists_of_any_length_are_exact() {
    let space = generate_points(300, 1);
    let queries = generate_points(20, 2);
    let scan = Scan::new(space.clone()).unwrap();
    for length in [0, 1, 298, 299, 300, usize::MAX] {
        for builder in [HierarchicalOrchard::builder(), HierarchicalOrchard::builder().classic()] {
            let index = builder.list_length(length).build(space.clone()).unwrap();
            for (query, k) in queries.iter().zip([1, 5, 299, 300].repeat(5)) {
                assert_eq!(index.nearest(query, k).unwrap(), scan.nearest(query, k).unwrap());
            }
        }
    }
}

#[test]
fn hierarchy_saves_query_distances_and_adds_no_build_distances() {
    let space = generate_points(5000, 1);
    let queries = generate_points(200, 2);
    let count_distances = |index: &dyn MetricIndex<Item = [f64], Distance = f64>| {
        assert_eq!(space.metric().reset(), 5000 * 4999 / 2);
        assert!(index.bytes() <= 1024 * index.len());
        queries.iter().for_each(|query| drop(index.nearest(query, 1).unwrap()));
        space.metric().reset()
    };
    let flat = count_distances(&Orchard::new(space.clone()).unwrap());
    let hierarchical = count_distances(&HierarchicalOrchard::new(space.clone()).unwrap());
    assert!(hierarchical < flat && flat < 200 * 50, "{hierarchical} against {flat}");
}

#[test]
fn build_rejects_invalid_settings_before_computing_distances() {
    let space = generate_points(100_000, 1);
    let error = Orchard::new(space.clone()).unwrap_err();
    assert!(matches!(error, Error::TooLarge { needed: 4_999_950_000, .. }), "{error}");
    assert!(error.to_string().contains("`call_limit`"), "{error}");
    let error = HierarchicalOrchard::builder().classic().build(space.clone()).unwrap_err();
    assert!(error.to_string().contains("`memory_limit`"), "{error}");
    let error = HierarchicalOrchard::builder().alpha(1).build(space.clone()).unwrap_err();
    assert!(matches!(error, Error::Parameter { name: "alpha", .. }), "{error}");
    assert_eq!(space.metric().calls(), 0);
}

#[test]
fn scan_fallback_can_be_disabled() {
    let rng = &mut Rng::seed_from_u64(3);
    let hashes: Vec<u64> = (0..2000).map(|_| rng.random()).collect();
    let index = Orchard::builder().build(Space::new(hashes, Hamming).unwrap()).unwrap();
    let query: u64 = rng.random();
    metric_core::conformance::assert_optional_fallback(&index, &query, Request::nearest(5));
}
