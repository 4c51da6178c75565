//! The shared suite, and the inputs that make a naive tree quadratic or wrong.

use metric_core::algorithm::Rng;
use metric_core::conformance::Suite;
use metric_core::conformance_tests;
use rand::{RngExt, SeedableRng};
use walk_satree::{SaTree, Traversal, prelude::*};

conformance_tests!(default: SaTree::builder());
conformance_tests!(classic: SaTree::builder().classic());
// These two build the same trees as the others, so smaller inputs will do.
conformance_tests!(best_first: SaTree::builder().traversal(Traversal::BestFirst), quadratic: 3000);
conformance_tests!(classic_depth_first: SaTree::builder().classic().traversal(Traversal::DepthFirst), quadratic: 3000);

/// A ray of a star, and a distance along it. The path between two rays is through the center.
type StarPoint = (u32, u32);
type Generator = fn(u32) -> StarPoint;

fn star_distance(&(ray_a, offset_a): &StarPoint, &(ray_b, offset_b): &StarPoint) -> u32 {
    if ray_a == ray_b { offset_a.abs_diff(offset_b) } else { offset_a + offset_b }
}

#[test]
fn chains_and_stars_build_in_near_linear_work() {
    let generators: [(&str, Generator); 5] = [
        ("duplicates", |_| (0, 1)),
        ("a line", |id| (0, id)),
        ("equidistant items", |id| (id, 1)),
        ("a star", |id| (id, id.min(1))),
        ("a star of uneven rays", |id| (id, id)),
    ];
    for (name, generate_point) in generators {
        let space = Space::new((0..20_000).map(generate_point), metric_fn(star_distance)).unwrap();
        let expected = Scan::new(space.clone()).unwrap().nearest(&generate_point(7), 3).unwrap();
        for builder in [SaTree::builder(), SaTree::builder().classic()] {
            let index = builder.build(space.clone()).unwrap();
            let per_item = index.build_stats().calls / 20_000;
            assert!(per_item <= 600, "{name}: {per_item} distances for each item");
            assert_eq!(index.nearest(&generate_point(7), 3).unwrap(), expected, "{name}");
        }
    }
}

/// There are more rays than a node may have children, so many items end up under a child that is
/// farther from them than its parent is.
#[test]
fn hyperbola_bound_excludes_the_ancestors_of_a_capped_node() {
    let rng = &mut Rng::seed_from_u64(1);
    let points: Vec<StarPoint> =
        (0..1500).map(|_| (rng.random_range(0..400), rng.random_range(0..1000))).collect();
    let points: Vec<&StarPoint> = points.iter().collect();
    let mut queries = points.clone();
    queries.sort_by_key(|&&(_, offset)| offset);
    for builder in [SaTree::builder(), SaTree::builder().classic()] {
        Suite::new(builder).agrees(metric_fn(star_distance), &points, &queries[..60]);
    }
}

/// The Hilbert bound divides by the distance between siblings, of which these have many near 0.
#[test]
fn hilbert_bound_is_exact_on_duplicates_and_near_duplicates() {
    let rng = &mut Rng::seed_from_u64(2);
    let mut generate_coordinate =
        || f64::from(rng.random_range(0..4)) + 1e-300 * f64::from(rng.random_range(0..4));
    let points: Vec<[f64; 2]> =
        (0..600).map(|_| [generate_coordinate(), generate_coordinate()]).collect();
    let points: Vec<&[f64]> = points.iter().map(|point| &point[..]).collect();
    Suite::new(SaTree::builder()).agrees(Euclidean, &points, &points[..30]);
}

#[test]
fn scan_fallback_can_be_disabled() {
    let rng = &mut Rng::seed_from_u64(3);
    let hashes: Vec<u64> = (0..5000).map(|_| rng.random()).collect();
    let index = SaTree::builder().build(Space::new(hashes, Hamming).unwrap()).unwrap();
    let query: u64 = rng.random();
    metric_core::conformance::assert_optional_fallback(&index, &query, Request::nearest(5));
}
