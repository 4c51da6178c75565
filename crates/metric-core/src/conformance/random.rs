//! Seeded random inputs, over metrics, shapes and scales.

use rand::RngExt;

use super::Suite;
use super::agreement::refs;
use crate::algorithm::{Algorithm, Rng, TypedAlgorithm};
use crate::items::{Item, Push};
use crate::prelude::*;

const QUERIES: usize = 6;

/// Points of about unit scale, in a shape that tends to break bounds. The first is far outside.
pub(super) fn cloud(rng: &mut Rng, dimension: usize, count: usize) -> Vec<Vec<f64>> {
    let point = |rng: &mut Rng| -> Vec<f64> { (0..dimension).map(|_| rng.random()).collect() };
    let centres: Vec<Vec<f64>> = (0..5).map(|_| point(rng)).collect();
    let (shape, blur) = (rng.random_range(0..6), [1e-7, 1e-3, 0.1][rng.random_range(0..3)]);
    let mut points: Vec<Vec<f64>> = (0..count)
        .map(|_| {
            let (centre, along) =
                (&centres[rng.random_range(0..centres.len())], rng.random::<f64>());
            let coordinate = |(axis, x): (usize, f64)| match shape {
                0 => x,
                1 => centre[axis] + blur * x,
                // A grid is full of ties and duplicates.
                2 => (x * 4.0).floor() / 3.0,
                // On or near a line, bounds are tight and pivots degenerate.
                3 => along * centres[0][axis] + blur * blur * x,
                4 => 1000.0 + x,
                _ => x * 0.1_f64.powi(axis as i32 % 8),
            };
            point(rng).into_iter().enumerate().map(coordinate).collect()
        })
        .collect();
    for outlier in [0, rng.random_range(1..2 * count)] {
        let factor = [3.0, 1e3, 1e6][rng.random_range(0..3)];
        points.get_mut(outlier).into_iter().flatten().for_each(|x| *x *= factor);
    }
    points
}

fn convert<E>(points: &[Vec<f64>], element: impl Fn(f64) -> E) -> Vec<Vec<E>> {
    points.iter().map(|point| point.iter().map(|&x| element(x)).collect()).collect()
}

/// Sequences that descend from one another by a few changes each.
fn family<E: Clone>(
    rng: &mut Rng,
    count: usize,
    first: Vec<E>,
    change: impl Fn(&mut Rng, &mut Vec<E>),
) -> Vec<Vec<E>> {
    let mut family = vec![first];
    while family.len() < count {
        let mut child = family[rng.random_range(0..family.len())].clone();
        let most = if rng.random_bool(0.1) { 30 } else { 4 };
        (0..rng.random_range(0..most)).for_each(|_| change(rng, &mut child));
        family.push(child);
    }
    family.reverse();
    family
}

impl<B: Builder> Suite<B> {
    /// A size below one block, or a few blocks, or past one group of blocks.
    fn size(&self, rng: &mut Rng) -> usize {
        let most = [40, 400, 400, self.at_most(2500)][rng.random_range(0..4)];
        QUERIES + rng.random_range(most / 3..most)
    }

    /// Holds the first few items out as queries, and adds one that is indexed.
    fn holding_out<T, M>(&self, metric: M, all: &[&T])
    where
        T: Item<Store: Push<T>> + ?Sized,
        M: Metric<T>,
        B::Structure: TypedAlgorithm<T, Counted<M>>,
    {
        self.agrees(metric, &all[QUERIES..], &all[..=QUERIES]);
    }

    /// Random bit strings under Hamming distance.
    pub fn random_bits(&self)
    where
        B::Structure:
            TypedAlgorithm<u64, Counted<Hamming>> + TypedAlgorithm<Bits, Counted<Hamming>>,
    {
        let rng = &mut self.rng(10);
        for bytes in [1, 3, 8, 8, 20, 32, 100] {
            let codes = self.bit_strings(rng, bytes);
            self.holding_out(Hamming, &codes.iter().map(Bits::new).collect::<Vec<_>>());
            let words: Vec<u64> = codes
                .iter()
                .filter_map(|code| code.first_chunk().map(|word| u64::from_le_bytes(*word)))
                .collect();
            if bytes == 8 {
                self.holding_out::<u64, _>(Hamming, &refs(&words));
            }
        }
    }

    /// Random sets under Jaccard distance, as tokens and as bits.
    pub fn random_sets(&self)
    where
        B::Structure:
            TypedAlgorithm<TokenSet, Counted<Jaccard>> + TypedAlgorithm<Bits, Counted<Jaccard>>,
    {
        let rng = &mut self.rng(11);
        for bytes in [1, 8, 40] {
            let codes = self.bit_strings(rng, bytes);
            self.holding_out(Jaccard, &codes.iter().map(Bits::new).collect::<Vec<_>>());
            let tokens = |code: &Vec<u8>| {
                (0..8 * bytes).filter(|bit| code[bit / 8] >> (bit % 8) & 1 == 1).collect()
            };
            self.holding_out::<TokenSet, _>(
                Jaccard,
                &refs(&codes.iter().map(tokens).collect::<Vec<TokenSet>>()),
            );
        }
    }

    fn bit_strings(&self, rng: &mut Rng, bytes: usize) -> Vec<Vec<u8>> {
        let count = self.size(rng);
        family(rng, count, vec![0; bytes], |rng, code| {
            code[rng.random_range(0..bytes)] ^= 1 << rng.random_range(0..8)
        })
    }
}

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    /// Random vectors of each type and many scales, under each norm.
    pub fn random_vectors(&self) {
        let rng = &mut self.rng(12);
        for dimension in [1, 2, 2, 2, 2, 2, 2, 3, 3, 5, 8, 13, 40, 150] {
            let count = self.size(rng);
            let points = cloud(rng, dimension, count);
            let scale = [1e-160, 1e-20, 1.0, 1.0, 1e15, 1e130][rng.random_range(0..6)];
            let doubles = convert(&points, |x| x * scale);
            let singles = convert(&points, |x| (x * scale.clamp(1e-25, 1e15)) as f32);
            let bytes = convert(&points, |x| (x.fract() * 256.0) as u8);
            self.holding_out::<[f64], _>(Euclidean, &refs(&doubles));
            self.holding_out::<[f32], _>(Euclidean, &refs(&singles));
            self.holding_out::<[u8], _>(Euclidean, &refs(&bytes));
            self.holding_out::<[f32], _>(Manhattan, &refs(&singles));
            self.holding_out::<[u8], _>(Manhattan, &refs(&bytes));
            self.holding_out::<[f64], _>(Chebyshev, &refs(&doubles));
        }
    }

    /// Random vectors under the metrics that ignore length.
    pub fn random_directions(&self) {
        let rng = &mut self.rng(13);
        for dimension in [1, 2, 2, 3, 4, 9, 50] {
            let count = self.size(rng);
            let points = cloud(rng, dimension, count);
            self.holding_out::<[f32], _>(Angular, &refs(&convert(&points, |x| x as f32 - 0.4)));
            self.holding_out::<[f64], _>(Angular, &refs(&convert(&points, |x| x - 0.4)));
            self.holding_out::<[f32], _>(
                JensenShannon,
                &refs(&convert(&points, |x| x as f32 + 1e-9)),
            );
        }
    }

    /// Random points under closures: cheap and costly, Hilbert or not, whole or not, with a cutoff.
    pub fn random_closures(&self) {
        let rng = &mut self.rng(14);
        let euclidean = |a: &[f64], b: &[f64]| Euclidean.distance(a, b);
        let steps = |a: &[f64], b: &[f64]| -> usize {
            a.iter().zip(b).map(|(a, b)| ((a * 50.0) as usize).abs_diff((b * 50.0) as usize)).sum()
        };
        for dimension in [1, 2, 2, 3, 3, 6, 12, 40] {
            let (count, cost) = (self.size(rng), [20.0, 1e4][rng.random_range(0..2)]);
            let points = cloud(rng, dimension, count);
            let points = refs::<[f64]>(&points);
            self.holding_out(metric_fn(euclidean).cost(cost).hilbert(), &points);
            self.holding_out(
                metric_fn_unchecked(euclidean).cost(cost).hilbert().tolerance(1e-14, 0.0),
                &points,
            );
            self.holding_out(
                metric_fn(|a: &[f64], b: &[f64]| euclidean(a, b) as f32)
                    .cost(cost)
                    .hilbert()
                    .tolerance(1e-7, 0.0),
                &points,
            );
            let rounded = |a: &[f64], b: &[f64]| (euclidean(a, b) * 1e4).round() / 1e4;
            self.holding_out(
                metric_fn_unchecked(rounded).cost(cost).hilbert().tolerance(1e-14, 5e-5),
                &points,
            );
            let distance_with_cutoff = |a: &[f64], b: &[f64], cutoff| {
                Some(steps(a, b)).filter(|&distance| distance <= cutoff)
            };
            self.holding_out(metric_fn(steps).cost(cost).cutoff(distance_with_cutoff), &points);
        }
    }

    /// Random words and genes under edit distance.
    pub fn random_strings(&self) {
        let rng = &mut self.rng(15);
        for (alphabet, len) in [
            ("ab", 4),
            ("abcdefghijkl", 8),
            ("abcdefghijklmnopqrstuvwxyz", 6),
            ("aäb日本", 12),
            ("acgt", 150),
        ] {
            let alphabet: Vec<char> = alphabet.chars().collect();
            let letter = |rng: &mut Rng| alphabet[rng.random_range(0..alphabet.len())];
            let (count, first) =
                (self.size(rng).min(30_000 / len), (0..len).map(|_| letter(rng)).collect());
            let words = family(rng, count, first, |rng, word| {
                let at = rng.random_range(0..=word.len());
                let end = word.len().min(at + rng.random_range(0..2));
                word.splice(at..end, rng.random_bool(0.5).then(|| letter(rng)));
            });
            let words: Vec<String> = words.iter().map(String::from_iter).collect();
            self.holding_out::<str, _>(Levenshtein, &refs(&words));
            if len < 20 {
                self.holding_out::<str, _>(Damerau, &refs(&words[..count.min(300)]));
            }
        }
    }

    /// Random places, poles and the date line included.
    pub fn random_places(&self) {
        let rng = &mut self.rng(16);
        for _ in 0..6 {
            let count = self.size(rng);
            let place = |point: &Vec<f64>| LatLon {
                lat: 90.0 - (point[0] * 180.0) % 180.0,
                lon: 180.0 - (point[1] * 360.0) % 360.0,
            };
            let places: Vec<LatLon> = cloud(rng, 2, count).iter().map(place).collect();
            self.holding_out::<LatLon, _>(Haversine, &refs(&places));
        }
    }
}
