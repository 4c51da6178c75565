//! The shared suite, this method's own trap, and its limits.

use matrix_aesa::{Aesa, Error, prelude::*};
use metric_core::algorithm::Rng;
use metric_core::conformance_tests;
use rand::{RngExt, SeedableRng};

conformance_tests!(default: Aesa::builder(), quadratic: 1200);
conformance_tests!(few_pivots: Aesa::builder().pivots(3), quadratic: 600);
conformance_tests!(classic: Aesa::builder().classic(), quadratic: 600);

fn steps() -> Counted<impl Metric<u32, Distance = u32> + Clone> {
    Counted::new(metric_fn_unchecked(|a: &u32, b: &u32| a.abs_diff(*b)))
}

/// From item 0 the sum for item 2 is 9 + 10, far past the radius, yet item 2 is the answer.
#[test]
fn the_sum_of_distances_is_no_lower_bound() {
    let space = Space::new([0, 30, 10], steps()).unwrap();
    for builder in [Aesa::builder(), Aesa::builder().classic()] {
        let index = builder.build(space.clone()).unwrap();
        assert_eq!(index.nearest(&9, 1).unwrap(), [Neighbor { id: 2, distance: 1 }]);
    }
}

#[test]
fn calls_do_not_grow_with_the_items() {
    let rng = &mut Rng::seed_from_u64(1);
    let points: Vec<[f64; 3]> = (0..2100).map(|_| rng.random()).collect();
    for n in [200, 2000] {
        let space = Space::vectors(&points[100..][..n], Euclidean).unwrap();
        for builder in [Aesa::builder(), Aesa::builder().classic()] {
            let index = builder.build(space.clone()).unwrap();
            let distances = |query: &[f64; 3]| {
                index.search(query, &Request::nearest(1)).unwrap().stats.distances()
            };
            let total: u64 = points[..100].iter().map(distances).sum();
            assert!(total < 650, "{total} for {n} items");
        }
    }
}

/// With no help from coordinates, the default finds out by itself that fixed pivots pay here.
#[test]
fn fixed_pivots_save_calls_and_take_none_to_choose() {
    let rng = &mut Rng::seed_from_u64(2);
    let points: Vec<[f64; 10]> = (0..2100).map(|_| rng.random()).collect();
    let city_block = metric_fn_unchecked(|a: &[f64], b: &[f64]| Manhattan.distance(a, b));
    let space = Space::vectors(&points[100..], city_block).unwrap();
    let [default, classic] = [Aesa::builder(), Aesa::builder().classic()].map(|builder| {
        let index = builder.build(space.clone()).unwrap();
        assert_eq!(index.build_stats().calls, 2000 * 1999 / 2);
        let calls =
            |query: &[f64; 10]| index.search(query, &Request::nearest(1)).unwrap().stats.calls;
        points[..100].iter().map(calls).sum::<u64>()
    });
    assert!(10 * default < 9 * classic, "{default} against {classic}");
}

/// Nothing can be eliminated here, so the paper's loop would raise half a million bounds.
#[test]
fn a_cheap_metric_does_not_pay_for_quadratic_side_work() {
    let discrete = metric_fn_unchecked(|a: &u32, b: &u32| f64::from(a != b)).cost(8.0);
    let index = Aesa::new(Space::new(0..1000, discrete).unwrap()).unwrap();
    let answer = index.search(&5000, &Request::nearest(1)).unwrap();
    assert_eq!(answer.neighbors[0].id, 0);
    assert!(answer.stats.bounds <= 5000, "{:?}", answer.stats);
}

#[test]
fn each_pair_is_measured_once_and_kept_in_few_bytes() {
    for (modulus, width) in [(256, 1), (100_000, 3)] {
        let space = Space::new((0..1000).map(|at| at * 97 % modulus), steps()).unwrap();
        space.metric().reset();
        let index = Aesa::builder().classic().build(space).unwrap();
        assert_eq!(index.space().metric().calls(), 1000 * 999 / 2);
        assert_eq!(index.bytes() / 1_000_000, width);
    }
}

#[test]
fn a_build_past_a_limit_is_refused_before_it_starts() {
    let space = Space::new(0..100_000, steps()).unwrap();
    space.metric().reset();
    assert_eq!(
        Aesa::new(space.clone()).unwrap_err().to_string(),
        "building index \"aesa\" on 100000 items requires 10000000000 bytes, which exceeds the \
         limit of 2147483648; raise it with \
         the builder's `memory_limit`, or use an index whose build is linear"
    );
    let error = Aesa::builder().memory_limit(u64::MAX).build(space.clone()).unwrap_err();
    assert!(matches!(error, Error::TooLarge { needed: 4_999_950_000, .. }), "{error}");
    assert!(error.to_string().contains("`call_limit`"), "{error}");
    assert_eq!(space.metric().calls(), 0);

    let build =
        |builder: matrix_aesa::AesaBuilder, n| builder.build(Space::new(0..n, steps()).unwrap());
    assert!(build(Aesa::builder().call_limit(4950), 100).is_ok());
    assert!(build(Aesa::builder().call_limit(4949), 100).is_err());
    // Cells of one byte fit, but those of three do not.
    assert!(build(Aesa::builder().memory_limit(10_000), 100).is_ok());
    let error = build(Aesa::builder().memory_limit(90_000), 300).unwrap_err();
    assert!(matches!(error, Error::TooLarge { needed: 270_000, .. }), "{error}");
}
