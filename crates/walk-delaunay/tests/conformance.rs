//! The shared suite, rounding errors, degenerate point sets and the scan fallback.

use std::f64::consts::TAU;

use metric_core::conformance::Suite;
use metric_core::{Need, conformance_tests};
use walk_delaunay::{Delaunay, DelaunayBuilder, Error, prelude::*};

conformance_tests!(default: Delaunay::builder(), serves: is_euclidean_plane);
conformance_tests!(classic: Delaunay::builder().classic(), serves: is_euclidean_plane);

fn is_euclidean_plane(profile: &metric_core::Profile) -> bool {
    profile.hilbert
        && profile
            .coordinates
            .is_some_and(|coordinates| coordinates.tight && coordinates.dimension == 2)
}

fn create_builders() -> [DelaunayBuilder; 2] {
    [Delaunay::builder(), Delaunay::builder().classic()]
}

#[test]
fn build_rejects_all_but_euclidean_points_in_the_plane() {
    let points = [[3.0, 3.0], [0.0, 4.0]];
    let closure = metric_fn(|a: &[f64], b: &[f64]| Euclidean.distance(a, b));
    for error in [
        Delaunay::new(Space::vectors(points, Manhattan).unwrap()).unwrap_err(),
        Delaunay::new(Space::vectors(points, Angular).unwrap()).unwrap_err(),
        Delaunay::new(Space::vectors(points, closure).unwrap()).unwrap_err(),
        Delaunay::new(Space::vectors([[1.0, 2.0, 3.0]], Euclidean).unwrap()).unwrap_err(),
    ] {
        assert!(matches!(error, Error::Unsupported { reason: Need::Plane, .. }), "{error}");
    }
}

/// Seen from (1, 0), the first two points compute as equally far, so no greedy step leaves the first.
#[test]
fn rounding_does_not_stall_the_walk() {
    for offset in [1e-8_f32, 1e-20] {
        let space =
            Space::vectors([[0.0, 0.0], [offset, 0.0], [2.0 * offset, 0.0], [0.9, 0.0]], Euclidean)
                .unwrap();
        for builder in create_builders() {
            let index = builder.build(space.clone()).unwrap();
            assert_eq!(index.nearest(&[1.0, 0.0], 1).unwrap()[0].id, 3);
            assert_eq!(index.within(&[1.0, 0.0], 0.2).unwrap().len(), 1);
        }
    }
}

type Generator = fn(f64, f64) -> [f64; 2];

/// Each takes an index and the number of points.
const GENERATORS: [Generator; 8] = [
    |index, _| [3.0, -index],
    |index, _| [0.1 * index, 0.3 * index],
    |index, count| if index == 0.0 { [0.5 * count, 1.0] } else { [index, 0.0] },
    |index, count| [index, count * (index % 2.0)],
    |index, count| [(TAU * index / count).cos(), (TAU * index / count).sin()],
    |index, count| {
        [(TAU * index / count).cos(), (TAU * index / count).sin()].map(|x| x * index.min(1.0))
    },
    |index, _| [index % 20.0, (index / 20.0).floor()],
    |index, _| [index % 7.0, index % 11.0].map(|x| x * 1e100_f64.powf(index % 5.0 - 3.0)),
];

#[test]
fn lines_circles_lattices_and_mixed_scales_are_exact() {
    for generate_point in GENERATORS {
        let points: Vec<[f64; 2]> =
            (0..400).map(|index| generate_point(index.into(), 400.0)).collect();
        let points: Vec<&[f64]> = points.iter().map(|point| &point[..]).collect();
        let queries =
            [points[0], points[133], &[0.0, 0.0], &[9.5, 9.5], &[-1e9, 3.0], &[1e150, 0.0]];
        for builder in create_builders() {
            Suite::new(builder).agrees(Euclidean, &points, &queries);
        }
    }
}

/// A quadratic triangulation would not finish.
#[test]
fn large_degenerate_point_sets_build() {
    for generate_point in GENERATORS {
        let points = (0..200_000).map(|index| generate_point(index.into(), 200_000.0));
        let index = Delaunay::new(Space::vectors(points, Euclidean).unwrap()).unwrap();
        assert_eq!(index.nearest(&generate_point(77.0, 200_000.0), 1).unwrap()[0].distance, 0.0);
    }
}

#[test]
fn scan_fallback_can_be_disabled() {
    let points = (0..2500).map(|id| [f64::from(id / 50), f64::from(id % 50)]);
    let index = Delaunay::new(Space::vectors(points, Euclidean).unwrap()).unwrap();
    metric_core::conformance::assert_optional_fallback(
        &index,
        &[25.0, 25.0],
        Request::within(30.0),
    );
}
