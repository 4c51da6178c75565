//! The shared suite, and the edge cases of this algorithm.

use metric_core::algorithm::Rng;
use metric_core::conformance_tests;
use metric_core::{Coordinates, Error, Norm, Profile};
use rand::{RngExt, SeedableRng};
use tree_kd::{KdTree, prelude::*};

conformance_tests!(default: KdTree::builder(), serves: |profile| profile.coordinates.is_some());

fn create_uniform_points(count: usize, dimension: usize) -> Vec<f64> {
    let mut rng = Rng::seed_from_u64(1);
    (0..count * dimension).map(|_| rng.random()).collect()
}

#[test]
fn query_compares_few_points_and_evaluates_about_k() {
    // Far from the origin, and beside an outlier, the copy in `f32` must still tell points apart.
    for (offset, outlier) in [(0.0, 0.5), (1e9, 0.5), (0.0, 1e15)] {
        let mut points: Vec<f64> =
            create_uniform_points(50_000, 3).iter().map(|x| x + offset).collect();
        points[0] = outlier;
        let index = KdTree::new(Space::flat(points, 3, Euclidean).unwrap()).unwrap();
        let stats = index.search(&[offset + 0.3; 3], &Request::nearest(10)).unwrap().stats;
        assert!(stats.calls <= 12 && stats.projections <= 400, "{stats:?}");
        assert!(index.bytes() <= 20 * index.len(), "{} bytes", index.bytes());
    }
}

#[test]
fn each_k_matches_the_scan() {
    let space = Space::flat(create_uniform_points(3000, 2), 2, Euclidean).unwrap();
    let (index, scan) = (KdTree::new(space.clone()).unwrap(), Scan::new(space).unwrap());
    // The last query is too far away for `f32`.
    for query in [[0.4, 0.7], [-3.0, 2.0], [1e100, 0.0]] {
        for k in (1..50).chain([511, 512, 513, 3000]) {
            assert_eq!(index.nearest(&query, k).unwrap(), scan.nearest(&query, k).unwrap());
        }
    }
}

#[test]
fn duplicates_of_the_query_are_pruned_by_id() {
    let points = (0..50_000).map(|at| [f64::from(at % 3), f64::from(at % 2)]);
    let index = KdTree::new(Space::vectors(points, Euclidean).unwrap()).unwrap();
    let answer = index.search(&[1.0, 1.0], &Request::nearest(3)).unwrap();
    assert!(answer.neighbors.iter().map(|hit| hit.id).eq([1, 7, 13]));
    assert!(answer.stats.distances() <= 100, "{:?}", answer.stats);
}

#[test]
fn long_rows_of_bytes_stay_bytes() {
    for dimension in [24, 33, 70] {
        let rows: Vec<f64> =
            create_uniform_points(3001, dimension).iter().map(|x| (256.0 * x).floor()).collect();
        let space = Space::flat(rows, dimension, Manhattan).unwrap();
        let (index, scan) = (KdTree::new(space.clone()).unwrap(), Scan::new(space).unwrap());
        assert!(index.bytes() <= 2 * dimension * index.len(), "{} bytes", index.bytes());
        let query: Vec<f64> =
            create_uniform_points(1, dimension).iter().map(|x| 300.0 * x - 20.0).collect();
        for k in [1, 10, 3001] {
            assert_eq!(index.nearest(&query, k).unwrap(), scan.nearest(&query, k).unwrap());
        }
    }
}

/// Numbers on a line, whose coordinate is this factor times the number.
struct Scaled(f64);

impl Metric<f64> for Scaled {
    type Distance = f64;

    fn distance(&self, a: &f64, b: &f64) -> f64 {
        (a - b).abs()
    }

    fn profile(&self, _: &f64) -> Profile {
        Profile::of::<f64>().coordinates(Coordinates::new(1, Norm::L1))
    }

    fn coordinates(&self, item: &f64, point: &mut [f64]) {
        point[0] = self.0 * item;
    }
}

#[test]
fn custom_metric_is_checked_against_its_coordinates() {
    let build = |factor| KdTree::new(Space::new((0..1000).map(f64::from), Scaled(factor)).unwrap());
    let answer = build(0.5).unwrap().search(&70.25, &Request::nearest(2)).unwrap();
    assert!(answer.neighbors.iter().map(|hit| hit.id).eq([70, 71]) && answer.stats.calls <= 4);
    assert!(matches!(build(2.0).unwrap().nearest(&70.25, 2), Err(Error::NotAMetric { .. })));
    for factor in [f64::NAN, 1e305] {
        assert!(matches!(build(factor), Err(Error::Item { .. })));
    }
}

#[test]
fn a_metric_without_coordinates_is_rejected() {
    let error = KdTree::new(Space::sets([["a"]], Jaccard).unwrap()).unwrap_err();
    assert!(error.to_string().contains("requires a metric with coordinates"), "{error}");
}

#[test]
fn the_weights_of_a_record_do_not_round_its_coordinates() {
    let measure = Record::new().field(|row: &[f64; 2]| &row[..1], Euclidean, 1.0).unwrap();
    let measure = measure.field(|row| &row[1..], Euclidean, 2.0).unwrap();
    let times = (0..1000).map(|at| [1.7e15 + f64::from(at), 0.0]);
    assert_eq!(KdTree::new(Space::new(times, measure).unwrap()).unwrap().pairs(0.34).count(), 999);
}
