//! Inputs that defeat an index tuned to the usual ones: outliers, far queries and selective
//! filters.

use rand::RngExt;

use super::Suite;
use super::agreement::refs;
use crate::algorithm::Algorithm;
use crate::prelude::*;

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    fn cube(&self, count: usize, dimension: usize) -> Vec<Vec<f32>> {
        let rng = &mut self.rng(60);
        (0..self.at_most(count)).map(|_| (0..dimension).map(|_| rng.random()).collect()).collect()
    }

    /// Missing values and a huge one, with queries among those and far outside the data.
    pub fn outliers(&self) {
        for (dimension, outlier, every) in [(2, 1e30, 5000), (3, -9999.0, 30), (20, -9999.0, 30)] {
            let mut points = self.cube(1500, dimension);
            points
                .iter_mut()
                .step_by(every)
                .enumerate()
                .for_each(|(at, point)| point[at % dimension] = outlier);
            let far = [3.0, -40.0, 1e7, 0.9 * outlier].map(|x| [&[x], &points[1][1..]].concat());
            let queries = [refs::<[f32]>(&far), refs(&points[..2])].concat();
            self.agrees(Euclidean, &refs(&points), &queries);
            self.agrees(Manhattan, &refs(&points), &queries);
            let closure = metric_fn_unchecked(|a: &[f32], b: &[f32]| Euclidean.distance(a, b));
            self.agrees(closure.tolerance(1e-6, 0.0), &refs(&points), &queries);
        }
    }

    /// A list of ids gives what the same filter gives, and a short one costs only its own calls.
    pub fn listed_ids(&self) {
        let points = self.cube(3000, 2);
        let space = Space::vectors(&points, Euclidean).unwrap();
        let Some(index) = self.build(space.clone(), 0) else { return };
        let (mut index, mut scan) =
            (Updatable::new(index), Updatable::new(Scan::new(space).unwrap()));
        assert!(
            index.remove(0)
                && scan.remove(0)
                && index.insert(&points[5]).unwrap() == scan.insert(&points[5]).unwrap()
        );
        for every in [2, 100, 5000] {
            let listed =
                Request::nearest(5).among((0..5000).step_by(every).rev().chain([0, usize::MAX]));
            let expected = scan
                .search_batch(&points[..9], &Request::nearest(5).filter(|id| id % every == 0))
                .unwrap();
            for (answer, expected) in
                index.search_batch(&points[..9], &listed).unwrap().iter().zip(expected)
            {
                assert!(answer.neighbors == expected.neighbors || every == 2 && !index.is_exact());
                assert!(every == 2 || answer.stats.calls <= 30);
            }
        }
    }
}

/// Asserts that a query falls back to the scan, and has the same hits if its request disables that.
pub fn assert_optional_fallback<I: MetricIndex>(
    index: &I,
    query: &I::Item,
    request: Request<'_, I::Distance>,
) {
    let with_fallback = index.search(query, &request).unwrap();
    let without_fallback = index.search(query, &request.scan_fallback(false)).unwrap();
    assert_eq!(with_fallback.stats.fallbacks, 1);
    assert_eq!(without_fallback.stats.fallbacks, 0);
    assert_eq!(without_fallback.neighbors, with_fallback.neighbors);
}
