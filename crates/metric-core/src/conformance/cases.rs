//! Small inputs on which other libraries have gone wrong.

use std::f64::consts::{PI, TAU};

use rand::RngExt;

use super::Suite;
use super::agreement::{Hit, plain, refs};
use crate::algorithm::{Algorithm, TypedAlgorithm};
use crate::metrics::Scalar;
use crate::prelude::*;
use crate::{Error, ItemError, Operand};

const DISTANT: usize = 300;

fn apart(a: &f64, b: &f64) -> f64 {
    (a - b).abs()
}

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    /// Numbers on a line, both under a closure and as points in the plane.
    fn on_a_line(&self, items: &[f64], query: f64, expected: &[Hit]) {
        let distant: Vec<f64> = (0..DISTANT).map(|at| 100.0 + 0.7 * at as f64).collect();
        for cost in [5.0, 1000.0] {
            // A checked closure on so few items would be scanned.
            let metric = metric_fn_unchecked(apart).cost(cost).tolerance(f64::EPSILON, 0.0);
            self.case(metric, &refs(items), &refs(&distant), &query, expected);
        }
        let flat: Vec<[f64; 2]> = items.iter().map(|&x| [x, 0.0]).collect();
        self.in_the_plane(Euclidean, &flat, [query, 0.0], |at| [distant[at], 0.0], expected);
    }

    fn in_the_plane<E: Scalar>(
        &self,
        metric: impl Metric<[E]> + Clone,
        items: &[[E; 2]],
        query: [E; 2],
        distant: impl Fn(usize) -> [E; 2],
        expected: &[Hit],
    ) {
        let distant: Vec<[E; 2]> = (0..DISTANT).map(distant).collect();
        self.case::<[E], _>(metric, &refs(items), &refs(&distant), &query, expected);
    }

    /// No items, one item, `k` of 0 or past the end, and a query that is a pivot.
    pub fn small_inputs(&self) {
        self.on_a_line(&[], 5.0, &[]);
        self.on_a_line(&[10.0], 5.0, &[(0, 5.0)]);
        self.on_a_line(&[0.0, 10.0, 30.0], 10.0, &[(1, 0.0), (0, 10.0), (2, 20.0)]);

        let Some(index) =
            self.build(Space::vectors([[10.0, 0.0], [20.0, 0.0]], Euclidean).unwrap(), 0)
        else {
            return;
        };
        assert_eq!(index.nearest(&[0.0, 0.0], 0).unwrap(), []);
        if !index.is_exact() {
            return;
        }
        for k in [5, usize::MAX] {
            assert_eq!(plain(&index.nearest(&[0.0, 0.0], k).unwrap()), [(0, 10.0), (1, 20.0)]);
        }
        assert_eq!(index.within(&[0.0, 0.0], f64::INFINITY).unwrap().len(), 2);
    }

    /// Wrong lengths and NaN are errors that name their cause.
    pub fn bad_inputs(&self) {
        let error = Space::vectors([[0.0], [f64::NAN], [2.0]], Euclidean).unwrap_err();
        assert!(matches!(error, Error::Item { id: 1, .. }), "{error}");
        let error = Space::new([0.0, f64::NAN, 2.0], metric_fn(apart)).unwrap_err();
        assert!(matches!(error, Error::Distance { to: 1, .. }), "{error}");

        let Some(index) =
            self.build(Space::vectors([[1.0, 2.0], [3.0, 4.0]], Euclidean).unwrap(), 0)
        else {
            return;
        };
        for found in [0, 1, 3] {
            let error = index.nearest(&vec![0.0; found], 1).unwrap_err();
            assert!(
                matches!(&error, Error::Query(flaw) if *flaw == ItemError::Length { found, expected: 2 }),
                "{error}"
            );
        }
        assert!(matches!(
            index.nearest(&[0.0, f64::NAN], 1),
            Err(Error::Query(ItemError::Number { position: 1, .. }))
        ));
        for radius in [f64::NAN, -1.0] {
            assert!(matches!(index.within(&[0.0, 0.0], radius), Err(Error::Parameter { .. })));
        }
    }

    /// A distance that is no metric is refused, and one that goes wrong for a query fails it.
    pub fn bad_metrics(&self) {
        let numbers = || (0..100).map(f64::from);
        let refusals = [
            Space::new(numbers(), metric_fn(|a: &f64, b: &f64| (a - b).powi(2))).unwrap_err(),
            Space::new(
                numbers(),
                metric_fn(|a: &f64, b: &f64| 1.0 - ((a - b) * TAU / 100.0).cos()),
            )
            .unwrap_err(),
            Space::new(numbers(), metric_fn(|_: &f64, _: &f64| 1_u32)).unwrap_err(),
            Space::new(numbers(), metric_fn(|a: &f64, b: &f64| (a - b).max(0.0))).unwrap_err(),
        ];
        for error in refusals {
            assert!(
                matches!(&error, Error::NotAMetric { items, .. } if !items.is_empty()),
                "{error}"
            );
        }

        for bad in [f64::NAN, -1.0, f64::INFINITY] {
            let metric =
                metric_fn(|a: &f64, b: &f64| if a.min(*b) < 0.0 { bad } else { apart(a, b) });
            let Some(index) = self.build(Space::new(numbers(), metric).unwrap(), 0) else { return };
            let error = index.nearest(&-1.0, 1).unwrap_err();
            assert!(matches!(error, Error::Distance { from: Operand::Query, .. }), "{error}");
        }
    }

    /// Rounding loses no hit.
    pub fn rounding_cases(&self) {
        // From pivot 0.1, the bound on 0.4 computes to 0.20000000000000004.
        self.on_a_line(&[0.1, 0.4], 0.2, &[(0, 0.1), (1, 0.2)]);
        // On a line every bound is tight, so any rounding shows.
        let tenths: Vec<f64> = (0..200).map(|at| f64::from(at) * 0.1).collect();
        let queries: Vec<f64> = (0..40).map(|at| f64::from(at) * 0.55).collect();
        self.agrees::<f64, _>(
            metric_fn(apart).tolerance(f64::EPSILON, 0.0),
            &refs(&tenths),
            &refs(&queries),
        );

        let far = |at: usize| [2e6 + at as f32, 5.0];
        self.in_the_plane(
            Euclidean,
            &[[1_000_003.0, 0.0], [1_000_001.0, 0.0]],
            [1e6, 0.0],
            far,
            &[(1, 1.0), (0, 3.0)],
        );
        let distant: Vec<[f32; 3]> = (0..DISTANT).map(|at| [9.0, -(at as f32), 3.0]).collect();
        self.case::<[f32], _>(
            Euclidean,
            &[&[1.0; 3]],
            &refs(&distant),
            &[0.0; 3],
            &[(0, 3_f64.sqrt())],
        );
        self.case::<[f32], _>(Angular, &[&[1.0; 3]], &refs(&distant), &[1.0; 3], &[(0, 0.0)]);

        let rng = &mut self.rng(1);
        let points: Vec<[f64; 2]> =
            (0..500).map(|_| [rng.random(), 0.02 * rng.random::<f64>()]).collect();
        let rounded = |a: &[f64; 2], b: &[f64; 2]| {
            ((a[0] - b[0]).hypot(a[1] - b[1]) * 1000.0).round() / 1000.0
        };
        self.agrees::<[f64; 2], _>(
            metric_fn(rounded).tolerance(0.0, 0.0005),
            &refs(&points[20..]),
            &refs(&points[..20]),
        );
    }

    /// Numbers at the ends of their types' ranges.
    pub fn range_cases(&self) {
        let error = Space::vectors([[2e200, 0.0], [1e200, 0.0]], Euclidean).unwrap_err();
        assert!(matches!(error, Error::Item { id: 0, .. }), "{error}");
        for unit in [1e-200, 1e147] {
            let far = |at: usize| [(9 + at) as f64 * unit, (at % 7) as f64 * unit];
            self.in_the_plane(
                Euclidean,
                &[[2.0 * unit, 0.0], [unit, 0.0]],
                [0.0; 2],
                far,
                &[(1, unit), (0, 2.0 * unit)],
            );
        }
        let far = |at: usize| [at as u8, 255 - at as u8 / 64];
        self.in_the_plane(Euclidean, &[[0, 0], [255, 0]], [1_u8, 0], far, &[(0, 1.0), (1, 254.0)]);

        let spread: Vec<u32> = (0..DISTANT as u32).map(|at| at * at * at * 150).collect();
        let metric = metric_fn(|a: &u32, b: &u32| a.abs_diff(*b));
        self.case(metric, &[&0, &u32::MAX], &refs(&spread), &0, &[(0, 0.0), (1, u32::MAX.into())]);
    }

    /// Each metric gets its own answer, and only ever sees real items.
    pub fn metric_cases(&self) {
        let (items, far) =
            ([[3.0, 3.0], [0.0, 4.0]], |at: usize| [20.0 + at as f64, (at % 9) as f64]);
        self.in_the_plane(Chebyshev, &items, [0.0; 2], far, &[(0, 3.0)]);
        self.in_the_plane(Manhattan, &items, [0.0; 2], far, &[(1, 4.0)]);
        self.in_the_plane(Euclidean, &items, [0.0; 2], far, &[(1, 4.0)]);

        let directions = [[1.0, 0.0], [0.0, 1.0], [-1.0, 0.3], [-1.0, 0.0]];
        let angles = [(0, 0.0), (1, PI / 2.0), (2, PI - 0.3_f64.atan()), (3, PI)];
        self.in_the_plane(Angular, &directions, [1.0, 0.0], far, &angles);

        // The metric borrows its table, and panics on a row that was never given.
        let table: std::collections::HashMap<usize, usize> =
            (0..=DISTANT).map(|row| (7 * row + 3, row * row % 101)).collect();
        let rows: Vec<usize> = (0..=DISTANT).map(|row| 7 * row + 3).collect();
        let metric = metric_fn(|a: &usize, b: &usize| table[a].abs_diff(table[b]));
        self.agrees::<usize, _>(metric, &refs(&rows[1..]), &[&rows[0]]);
    }

    /// Swaps, characters of several bytes, and distances past a byte and past 16 bits.
    pub fn string_cases(&self) {
        let distant: Vec<String> = (0..DISTANT).map(|at| format!("distant{}", at * 37)).collect();
        let distant = refs::<str>(&distant);
        self.case(Damerau, &["no", "own"], &distant, "on", &[(0, 1.0), (1, 1.0)]);
        self.case(Levenshtein, &["日本"], &distant, "日", &[(0, 1.0)]);

        let (long, longer) = ("a".repeat(300), "a".repeat(70_000));
        let items = [&[&*longer, &*long], &distant[..40]].concat();
        let Some(index) = self.build(Space::strings(items, Levenshtein).unwrap(), 0) else {
            return;
        };
        assert_eq!(plain(&index.within("", u32::MAX).unwrap())[40..], [(1, 300.0), (0, 70_000.0)]);
    }

    /// Kilometres from degrees, across the date line and the whole globe.
    pub fn place_cases(&self) {
        let place = |lat, lon| LatLon { lat, lon };
        let distant: Vec<LatLon> =
            (0..DISTANT).map(|at| place(-60.0 + at as f64 * 0.1, at as f64 - 150.0)).collect();
        let check = |items: &[LatLon], query, kilometres: &[f64]| {
            let exact: Vec<Hit> =
                items.iter().map(|item| Haversine.distance(&query, item)).enumerate().collect();
            assert!(
                exact.iter().zip(kilometres).all(|(hit, km)| (hit.1 - km).abs() < 0.0005),
                "{exact:?}"
            );
            self.case(Haversine, &refs(items), &refs(&distant), &query, &exact);
        };
        check(&[place(60.0, 10.0), place(67.0, 0.0)], place(60.0, 0.0), &[555.446, 778.366]);
        check(&[place(-8.0, 180.0)], place(8.0, 0.0), &[PI * Haversine::RADIUS]);
        check(&[place(0.0, -179.9)], place(0.0, 179.9), &[22.239]);
        let around: Vec<LatLon> =
            (0..720).map(|at| place(0.0, f64::from(at - 360) / 2.0)).collect();
        self.agrees(Haversine, &refs(&around), &[&place(0.0, 0.0)]);
        assert!(matches!(
            Space::new([place(120.0, 0.0)], Haversine),
            Err(Error::Item { id: 0, .. })
        ));
    }
}

impl<B: Builder<Structure: TypedAlgorithm<u64, Hamming>>> Suite<B> {
    /// Ties go to the least id, whatever the seed.
    pub fn hamming_cases(&self) {
        let rng = &mut self.rng(2);
        let distant: Vec<u64> = (0..5000).map(|_| rng.random()).collect();
        for (seed, padding) in [(0, 0), (1, 0), (2, DISTANT), (3, self.at_most(5000))] {
            let codes = (0..64).map(|bit| 1_u64 << bit).chain(distant[..padding].iter().copied());
            let Some(index) = self.build(Space::new(codes, Hamming).unwrap(), seed) else { return };
            // An approximate index may miss a hit, and so the least id.
            for k in (1..=64).filter(|_| index.is_exact()) {
                assert_eq!(
                    plain(&index.nearest(&0, k).unwrap()),
                    (0..k).map(|id| (id, 1.0)).collect::<Vec<_>>()
                );
            }
        }
    }
}

impl<B: Builder<Structure: TypedAlgorithm<TokenSet, Counted<Jaccard>>>> Suite<B> {
    /// A set exactly at the radius, or at the similarity, is found.
    pub fn set_cases(&self) {
        let distant: Vec<TokenSet> =
            (0..DISTANT as i32).map(|at| (at + 8..at + 20).collect()).collect();
        let (items, query) = ([TokenSet::new(1..=7), TokenSet::new(1..=8)], TokenSet::new(1..=10));
        assert!(Jaccard.distance(&items[0], &query) <= 0.3);
        assert!(Jaccard.distance(&items[1], &query) <= Jaccard::radius(0.8).unwrap());
        self.case(Jaccard, &refs(&items), &refs(&distant), &query, &[(1, 0.2), (0, 0.3)]);
    }
}
