//! A user's own distance: one that is no metric, one that rounds, and one that fails.

use std::collections::BTreeSet;
use std::sync::Mutex;

use rand::RngExt;
use rapidfuzz::distance::jaro_winkler;

use super::Suite;
use super::agreement::{oracle, plain, refs};
use crate::algorithm::{Algorithm, Rng};
use crate::items::{Item, Push};
use crate::prelude::*;
use crate::{Distance, Error};

const QUERIES: usize = 12;

type Formula = fn(&[f32], &[f32]) -> f32;

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

fn cosine(a: &[f32], b: &[f32]) -> f32 {
    (dot(a, b) / (dot(a, a).sqrt() * dot(b, b).sqrt())).min(1.0)
}

fn squares(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| (a - b) * (a - b)).sum()
}

/// Points of the unit cube, each within `spread` of one of a few centres.
fn blobs(
    rng: &mut Rng,
    count: usize,
    (centres, dimension, spread): (usize, usize, f32),
) -> Vec<Vec<f32>> {
    let centres: Vec<Vec<f32>> =
        (0..centres).map(|_| (0..dimension).map(|_| rng.random()).collect()).collect();
    let member = |_| {
        let centre = &centres[rng.random_range(0..centres.len())];
        centre.iter().map(|x| x + rng.random_range(-spread..spread)).collect()
    };
    (0..count).map(member).collect()
}

fn name(rng: &mut Rng) -> String {
    const PARTS: [&str; 12] =
        ["an", "ma", "ri", "son", "ber", "el", "to", "ka", "lin", "de", "gu", "s"];
    let mut word = || (0..3).map(|_| PARTS[rng.random_range(0..PARTS.len())]).collect::<String>();
    format!("{} {}", word(), word())
}

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    fn refuses_or_agrees<T, M>(&self, metric: M, items: &[&T], queries: &[&T])
    where
        T: Item<Store: Push<T>> + ?Sized,
        M: Metric<T>,
    {
        let built = Space::copied(items.iter().copied(), metric)
            .map_or_else(|error| Some(Err(error)), |space| self.try_build(space, 0));
        let index = match built {
            None | Some(Err(Error::NotAMetric { .. })) => return,
            Some(built) => built.unwrap(),
        };
        for query in queries.iter().filter(|_| index.is_exact()) {
            let all = oracle(index.space().metric(), items.iter().copied().enumerate(), query);
            assert_eq!(plain(&index.nearest(query, 10).unwrap()), all[..10]);
            let radius = M::Distance::from_f64(all[0].1);
            assert_eq!(plain(&index.within(query, radius).unwrap())[..1], all[..1]);
        }
    }

    /// The usual distances that are no metrics are refused at the build, or else answered rightly.
    pub fn false_metrics(&self) {
        let rng = &mut self.rng(40);
        for count in [16, 150, self.at_most(2000)] {
            // In the last two shapes, every triangle of items holds.
            for shape in [(count / 4, 48, 0.2), (count, 48, 1.0), (count, 300, 5.0)] {
                let points = blobs(rng, count, shape);
                let mut moved = |point: &Vec<f32>| -> Vec<f32> {
                    point.iter().map(|x| x + rng.random_range(-0.05..0.05)).collect()
                };
                let queries: Vec<_> = points[..QUERIES].iter().map(&mut moved).collect();
                let (points, queries) = (refs::<[f32]>(&points), refs(&queries));
                self.refuses_or_agrees(metric_fn(squares), &points, &queries);
                let metric = metric_fn(|a: &[f32], b: &[f32]| 1.0 - cosine(a, b));
                self.refuses_or_agrees(metric, &points, &queries);
            }
            let names: Vec<String> = (0..count).map(|_| name(rng)).collect();
            let typos: Vec<&str> = names[..QUERIES].iter().map(|name| &name[1..]).collect();
            let metric = metric_fn(|a: &str, b: &str| jaro_winkler::distance(a.chars(), b.chars()));
            self.refuses_or_agrees(metric, &refs(&names), &typos);
        }
    }

    /// Metrics whose usual formulas lose half of their digits need no declared tolerance, and
    /// their test takes about a tenth more calls.
    pub fn rounded_metrics(&self) {
        let rng = &mut self.rng(41);
        let formulas: [Formula; 2] = [
            |a, b| cosine(a, b).acos(),
            |a, b| (dot(a, a) + dot(b, b) - 2.0 * dot(a, b)).max(0.0).sqrt(),
        ];
        for (formula, dimension) in formulas.into_iter().flat_map(|it| [(it, 3), (it, 40)]) {
            let points = blobs(rng, self.at_most(1500), (30, dimension, 0.0005));
            let points = refs::<[f32]>(&points);
            self.agrees(metric_fn(formula), &points[QUERIES..], &points[..=QUERIES]);
            let widened = metric_fn(|a: &[f32], b: &[f32]| f64::from(formula(a, b)));
            self.agrees(widened, &points[QUERIES..], &points[..2]);

            let calls = |metric| {
                let index = self.build(Space::vectors(&points, metric).unwrap(), 0)?;
                Some(index.build_stats().calls)
            };
            if let Some(unchecked) = calls(metric_fn_unchecked(formula)) {
                let checked = calls(metric_fn(formula)).unwrap();
                // The two builds differ a little too, as their tolerances come from different samples.
                assert!(checked <= unchecked + unchecked / 9 + 30, "{checked} for {unchecked}");
            }
        }
    }

    /// A cutoff form that compares squares finds the hit at its radius.
    pub fn cutoff_forms(&self) {
        let points = blobs(&mut self.rng(42), 500, (20, 4, 0.1));
        let distance_with_cutoff = |a: &[f32], b: &[f32], cutoff: f32| {
            Some(squares(a, b)).filter(|&sum| sum <= cutoff * cutoff).map(f32::sqrt)
        };
        let metric =
            metric_fn(|a: &[f32], b: &[f32]| squares(a, b).sqrt()).cutoff(distance_with_cutoff);
        let points = refs::<[f32]>(&points);
        for metric in [metric.cost(5.0), metric.tolerance(1e-6, 0.0)] {
            self.agrees(metric, &points[QUERIES..], &points[..QUERIES]);
        }
    }

    /// A query checks each distance against its bound, however cheap the metric is.
    pub fn wild_queries(&self) {
        // A query's distances are as good as random.
        let distance = |a: &u32, b: &u32| match (*a.min(b), *a.max(b)) {
            (item, query @ 10_000..) => (item * query).wrapping_mul(0x9e37_79b9) >> 20,
            (low, high) => high - low,
        };
        for cost in [1.0, 1e4] {
            let space = Space::new(0..self.at_most(2000) as u32, metric_fn(distance).cost(cost));
            let Some(index) = self.build(space.unwrap(), 0) else { return };
            let mut bounds = 0;
            let outcome = (10_000..10_020).try_for_each(|query| {
                bounds += index.search(&query, &Request::within(1 << 20))?.stats.bounds;
                Ok(())
            });
            // An index that soon falls back on the scan uses few bounds, and may break none.
            let is_refused = matches!(outcome, Err(Error::NotAMetric { .. }));
            assert!(is_refused || bounds < 20 * 100, "{outcome:?} after {bounds} bounds");
        }
    }

    /// A bad item is not inserted, and after `compact` a removed one is never measured.
    pub fn closure_updates(&self) {
        let deleted = Mutex::new(BTreeSet::new());
        let metric = metric_fn(|a: &f64, b: &f64| {
            assert!([a, b].iter().all(|x| !deleted.lock().unwrap().contains(&x.to_bits())));
            (a - b).abs()
        });
        let space = Space::new((0..400).map(f64::from), metric).unwrap();
        let Some(mut index) = self.build(space, 0).map(Updatable::new) else { return };
        for bad in [f64::NAN, f64::INFINITY] {
            assert!(matches!(index.insert(&bad), Err(Error::Distance { .. })));
            assert!(matches!(index.extend(&[0.5, bad]), Err(Error::Distance { .. })));
        }
        assert_eq!((index.len(), index.insert(&-1.0).unwrap()), (400, 400));

        assert!((0..50).all(|id| index.remove(id)));
        index.compact().unwrap();
        deleted.lock().unwrap().extend((0..50).map(|x| f64::from(x).to_bits()));
        index.insert(&-2.0).unwrap();
        assert_eq!(plain(&index.nearest(&30.5, 2).unwrap()), [(50, 19.5), (51, 20.5)]);
    }
}
