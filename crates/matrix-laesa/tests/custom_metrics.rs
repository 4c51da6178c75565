//! What an index may and may not assume of a user's distance function.

use matrix_laesa::{Laesa, prelude::*};

fn create_points(scale: f64) -> impl Iterator<Item = [f64; 2]> {
    (0..3000_u32).map(move |index| {
        [0.618_034, 0.414_214].map(|step| (f64::from(index) * step).fract() * scale)
    })
}

fn compute_squared_distance(a: &[f64; 2], b: &[f64; 2]) -> f64 {
    (a[0] - b[0]).powi(2) + (a[1] - b[1]).powi(2)
}

#[test]
fn tiny_squared_distances_are_not_accepted_as_rounding_error() {
    for scale in [1e-6, 1e-3, 0.02] {
        let space = Space::new(create_points(scale), metric_fn(compute_squared_distance)).unwrap();
        let index = Laesa::new(space.clone()).unwrap();
        let scan = Scan::new(space).unwrap();
        assert!(index.structure().is_none());
        for query in create_points(1.0).take(20) {
            assert_eq!(index.nearest(&query, 3).unwrap(), scan.nearest(&query, 3).unwrap());
        }
    }
}

#[test]
fn compaction_indexes_items_inserted_while_rebuilds_were_deferred() {
    let space = Space::new(
        [],
        metric_fn(|a: &[f64; 2], b: &[f64; 2]| compute_squared_distance(a, b).sqrt()),
    );
    let mut index = Updatable::new(Laesa::new(space.unwrap()).unwrap());
    index.defer_rebuilds(true);
    index.extend(&Vec::from_iter(create_points(1.0))).unwrap();
    index.compact().unwrap();
    assert!(index.search(&[0.5, 0.5], &Request::nearest(1)).unwrap().stats.calls < 300);
}
