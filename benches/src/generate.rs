//! Seeded data sets. Each is in random order, so a prefix is a sample and the rest can be queries.

use metric_core::prelude::LatLon;
use rand::rngs::Xoshiro256PlusPlus as Rng;
use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_distr::StandardNormal;

/// The generator behind every set.
pub fn rng() -> Rng {
    Rng::seed_from_u64(1)
}

fn many<T>(count: usize, mut make: impl FnMut() -> T) -> Vec<T> {
    (0..count).map(|_| make()).collect()
}

fn normal(rng: &mut Rng) -> f32 {
    rng.sample(StandardNormal)
}

fn pick<'a, T>(rng: &mut Rng, from: &'a [T]) -> &'a T {
    from.choose(rng).expect("there is something to pick from")
}

/// Points in the unit cube.
pub fn uniform(count: usize, dimension: usize) -> Vec<Vec<f32>> {
    let rng = &mut rng();
    many(count, || many(dimension, || rng.random()))
}

/// Points in 100 blobs, with no negative coordinate.
pub fn clustered(count: usize, dimension: usize) -> Vec<Vec<f32>> {
    let rng = &mut rng();
    let centres = many(100, || many(dimension, || rng.random::<f32>()));
    many(count, || pick(rng, &centres).iter().map(|x| (x + 0.05 * normal(rng)).abs()).collect())
}

/// Points in Gaussian clusters of standard deviation `spread`, about standard normal centers. A point's
/// cluster is its position modulo `cluster_count`.
pub fn gaussian_clusters(
    count: usize,
    dimension: usize,
    cluster_count: usize,
    spread: f32,
) -> Vec<Vec<f32>> {
    let rng = &mut rng();
    let centers = many(cluster_count, || many(dimension, || normal(rng)));
    let create_point =
        |center: &Vec<f32>| center.iter().map(|x| x + spread * normal(rng)).collect();
    centers.iter().cycle().take(count).map(create_point).collect()
}

/// Places in 100 regions.
pub fn places(count: usize) -> Vec<LatLon> {
    let place = |point: &Vec<f32>| {
        let [north, east] = [point[0], point[1]].map(|x| f64::from(x.fract()) - 0.5);
        LatLon { lat: 140.0 * north, lon: 360.0 * east }
    };
    clustered(count, 2).iter().map(place).collect()
}

/// Rows like a spreadsheet's: correlated columns on scales from 1 to 1,000, rounded so that they tie.
pub fn tabular(count: usize, columns: usize) -> Vec<Vec<f32>> {
    let rng = &mut rng();
    let factors = 2 + columns / 4;
    let loadings = many(columns, || many(factors, || normal(rng) / (factors as f32).sqrt()));
    let scales = many(columns, || 1000_f32.powf(rng.random()));
    many(count, || {
        let causes = many(factors, || normal(rng));
        let cell = |column: usize| {
            let value = dot(&loadings[column], &causes) + 0.3 * normal(rng);
            match column % 4 {
                0 => f32::from(value > 0.0),
                1 => (value * 2.0).round() * scales[column],
                2 => (value.exp() * scales[column]).round(),
                _ => (value * scales[column]).round(),
            }
        };
        (0..columns).map(cell).collect()
    })
}

fn dot(a: &[f32], b: &[f32]) -> f32 {
    a.iter().zip(b).map(|(a, b)| a * b).sum()
}

/// Points about 1,000 topics, which vary less along each coordinate than along the last.
pub fn embeddings(count: usize, dimension: usize) -> Vec<Vec<f32>> {
    let rng = &mut rng();
    let topics = many(1000, || many(dimension, || normal(rng)));
    let number = |rng: &mut Rng, (at, x): (usize, &f32)| (x + normal(rng)) / (4 + at) as f32;
    many(count, || pick(rng, &topics).iter().enumerate().map(|it| number(rng, it)).collect())
}

/// Walks of 12 steps in the plane, as x, y, x, y…
pub fn tracks(count: usize) -> Vec<Vec<f32>> {
    let rng = &mut rng();
    many(count, || {
        let mut at: [f32; 2] = rng.random();
        let step = || {
            at = at.map(|x| x + 0.03 * normal(rng));
            at
        };
        many(12, step).concat()
    })
}

/// Sequences in families of about `kin`. Each is its ancestor with up to `rate` of its elements
/// replaced, or, if `gaps`, dropped or doubled too.
fn families<E: Copy>(
    count: usize,
    kin: usize,
    length: std::ops::RangeInclusive<usize>,
    (rate, gaps): (f32, bool),
    element: impl Fn(&mut Rng) -> E,
) -> Vec<Vec<E>> {
    let rng = &mut rng();
    let ancestors =
        many(count.div_ceil(kin), || many(rng.random_range(length.clone()), || element(rng)));
    many(count, || {
        let (ancestor, rate) = (pick(rng, &ancestors), rate * rng.random::<f32>());
        let mut child = Vec::with_capacity(ancestor.len());
        for &inherited in ancestor {
            match (rng.random::<f32>() < rate).then(|| rng.random_range(0..8)) {
                None => child.push(inherited),
                Some(0) if gaps => {}
                Some(1) if gaps => child.extend([inherited, element(rng)]),
                Some(_) => child.push(element(rng)),
            }
        }
        child
    })
}

fn text(sequences: Vec<Vec<u8>>) -> Vec<String> {
    sequences.iter().map(|letters| letters.iter().map(|&c| char::from(c)).collect()).collect()
}

/// Families of words of 4 to 12 letters.
pub fn words(count: usize) -> Vec<String> {
    let letters = b"aaabcddeeeefghhiiijkllmnnnoooprrrssstttuuvwyz";
    text(families(count, 10, 4..=12, (0.5, true), |rng| *pick(rng, letters)))
}

/// Families of sequences of 100 to 500 amino acids.
pub fn proteins(count: usize) -> Vec<String> {
    text(families(count, 20, 100..=500, (0.3, true), |rng| *pick(rng, b"ACDEFGHIKLMNPQRSTVWY")))
}

/// Uniform bit strings.
pub fn noise(count: usize, bytes: usize) -> Vec<Vec<u8>> {
    let rng = &mut rng();
    many(count, || many(bytes, || rng.random()))
}

/// Families of bit strings.
pub fn bit_strings(count: usize, bytes: usize) -> Vec<Vec<u8>> {
    families(count, 20, bytes..=bytes, (0.3, false), |rng| rng.random())
}

/// Families of 64-bit codes.
pub fn codes(count: usize) -> Vec<u64> {
    let code = |bytes: Vec<u8>| bytes.iter().fold(0, |code, &byte| code << 8 | u64::from(byte));
    bit_strings(count, 8).into_iter().map(code).collect()
}

/// Documents of 40 to 120 tokens, drawn by Zipf's law, with about five near-duplicates each.
pub fn token_sets(count: usize) -> Vec<Vec<u32>> {
    families(count, 5, 40..=120, (0.2, true), |rng| 1e7_f32.powf(rng.random()) as u32)
}

/// A copy of each of the first `count` rows, with one element in twenty taken from another row.
pub fn near_duplicates<E: Copy>(rows: &[Vec<E>], count: usize) -> Vec<Vec<E>> {
    let rng = &mut rng();
    let mut disturbed = |(place, own): (usize, &E)| {
        *rng.random_ratio(1, 20).then(|| pick(rng, rows).get(place)).flatten().unwrap_or(own)
    };
    rows[..count].iter().map(|row| row.iter().enumerate().map(&mut disturbed).collect()).collect()
}

/// Rows like none of `rows`: each element comes from any place in any of them.
pub fn strangers<E: Copy>(rows: &[Vec<E>], count: usize) -> Vec<Vec<E>> {
    let rng = &mut rng();
    let mut element = || {
        let row = pick(rng, rows);
        *pick(rng, row)
    };
    rows[..count].iter().map(|row| many(row.len(), &mut element)).collect()
}
