//! Measures that are no metrics. An index refuses each, or gives the scan's answers.

use rand::RngExt;

use super::Suite;
use super::agreement::refs;
use crate::algorithm::Algorithm;
use crate::items::{Item, Push};
use crate::prelude::*;
use crate::{Error, Need};

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    pub(super) fn serves_or_refuses<T, M>(&self, measure: M, items: &[&T], radius: M::Distance)
    where
        T: Item<Store: Push<T>> + ?Sized,
        M: Metric<T> + Clone,
    {
        match self.builder.build(Space::copied(items.iter().copied(), measure.clone()).unwrap()) {
            Err(Error::Unsupported { reason: Need::Dimension { .. }, .. }) => {}
            Err(error @ Error::Unsupported { .. }) => {
                assert!(error.to_string().contains("`Auto`"), "{error}")
            }
            _ => {
                let suite = self.clone().serving(|_| true);
                suite.agrees(measure.clone(), &items[6..], &items[..9]);
                suite.jobs(measure, &items[..150], radius);
            }
        }
    }

    /// The similarities of strings, on those of every length and with copies.
    pub fn string_similarities(&self) {
        let rng = &mut self.rng(50);
        let string = |at: usize| -> String {
            let length = [at % 9, at % 5 + 3, 50 + at % 30, 240 + at % 30]
                [[0, 1, 1, 0, 1, 2, 1, 0, 3][at % 9]];
            (0..length)
                .map(|_| ['a', 'b', 'c', 'D', 'é', '日'][rng.random_range(..6_usize)])
                .collect()
        };
        let strings: Vec<String> = (0..300).map(string).collect();
        self.serves_or_refuses(NormalizedLevenshtein, &refs::<str>(&strings), 0.25);
        self.serves_or_refuses(NormalizedIndel, &refs::<str>(&strings), 0.2);
        self.serves_or_refuses(JaroWinkler, &refs::<str>(&strings), 0.1);
    }

    /// Cosines and products, of vectors whose lengths differ widely, and a score with a bound.
    pub fn vector_similarities(&self) {
        let rng = &mut self.rng(51);
        for (dimension, scale) in [(3, 1.0), (40, 1e-12), (40, 1e12), (3, 1e-25)] {
            let point = |at: usize| -> Vec<f32> {
                let length = scale * (1 + at % 7) as f32;
                (1..=dimension)
                    .map(|axis| length * (rng.random_range(-9..9) as f32 + 0.5) / axis as f32)
                    .collect()
            };
            let mut points: Vec<_> = (0..1200).map(point).collect();
            self.serves_or_refuses(Cosine, &refs::<[f32]>(&points), 0.01);
            (points[1], points[8]) = (vec![0.0; dimension], vec![0.0; dimension]);
            self.serves_or_refuses(InnerProduct, &refs::<[f32]>(&points), -1500.0 * scale * scale);
        }
        let numbers: Vec<f64> = (0..400).map(|_| f64::from(rng.random_range(0..900))).collect();
        let score = score_fn(|a: &f64, b: &f64| (a - b).powi(2) + 1.0).bound(|a, b| (a - b).abs());
        self.serves_or_refuses(score, &refs(&numbers), 10.0);
    }
}
