//! The classic form, and through it each family's rate of collision.

use std::f64::consts::PI;

use hash_lsh::prelude::*;
use hash_lsh::{Lsh, collision_probability};
use metric_core::Distance;
use metric_core::items::Item;

/// Compares the fraction of seeds with which `query` finds item 0 with the formula, for one hash's `p`.
fn assert_collision_rate<T: Item + ?Sized, M: Metric<T>>(space: Space<T, M>, query: &T, p: f64) {
    const SEED_COUNT: u64 = 1000;
    for (k, l) in [(1, 1), (6, 3)] {
        let finds_item = |&seed: &u64| {
            let index =
                Lsh::builder().classic().hashes(k).tables(l).seed(seed).build(space.clone());
            let hits = index.unwrap().within(query, Distance::UNBOUNDED).unwrap();
            hits.iter().any(|hit| hit.id == 0)
        };
        let rate = (0..SEED_COUNT).filter(finds_item).count() as f64 / SEED_COUNT as f64;
        let expected = collision_probability(p, k, l);
        let deviation = (expected * (1.0 - expected) / SEED_COUNT as f64).sqrt();
        assert!(
            (rate - expected).abs() < 3.5 * deviation,
            "k = {k}: expected {expected}, got {rate}"
        );
    }
}

#[test]
fn bit_sampling_matches_the_collision_formula() {
    assert_collision_rate(
        Space::new([0_u64], Hamming).unwrap(),
        &0xf00_00f0_f00f,
        1.0 - 16.0 / 64.0,
    );
    assert_collision_rate(
        Space::bits([[0; 3]], Hamming).unwrap(),
        Bits::new(&[1, 0, 0xf0]),
        1.0 - 5.0 / 24.0,
    );
    assert_collision_rate(Space::strings(["naïve"], Hamming).unwrap(), "naive", 1.0 - 1.0 / 5.0);
}

#[test]
fn unary_coding_matches_the_collision_formula() {
    let bytes = Space::vectors([[3_u8, 9, 0], [0, 0, 10]], Manhattan).unwrap();
    assert_collision_rate(bytes, &[5, 5, 1], 1.0 - 7.0 / 30.0);
    let floats = Space::vectors([[0.1, -0.5], [-1.0, 1.0]], Manhattan).unwrap();
    assert_collision_rate::<[f64], _>(floats, &[0.4, 0.2], 1.0 - 1.0 / 4.0);
}

#[test]
fn min_hash_matches_the_collision_formula() {
    assert_collision_rate(
        Space::new([TokenSet::new(0..90)], Jaccard).unwrap(),
        &TokenSet::new(15..100),
        0.75,
    );
    assert_collision_rate(
        Space::bits([[0b111, 0]], Jaccard).unwrap(),
        Bits::new(&[0b111, 0x80]),
        0.75,
    );
}

#[test]
fn hyperplanes_match_the_collision_formula() {
    // Plus and minus each axis: the center is the origin, and the squared lift 1/8.
    let create_axis =
        |index: usize, length: f64| std::array::from_fn(|x| f64::from(x == index) * length);
    let items: Vec<[f64; 8]> =
        (0..8).flat_map(|index| [create_axis(index, 1.0), create_axis(index, -1.0)]).collect();
    let query = [0.6, 0.8, 0.0, 0.0, 0.0, 0.0, 0.0, 0.0];
    let p = 1.0 - f64::acos((0.6 + 0.125) / 1.125) / PI;
    assert_collision_rate(Space::vectors(&items, Euclidean).unwrap(), &query, p);
    assert_collision_rate(Space::vectors(&items, Angular).unwrap(), &query.map(|x| 50.0 * x), p);
}

#[test]
fn classic_reads_only_one_bucket_of_each_table() {
    let space = Space::vectors((0..=255_u8).map(|x| [x / 8 * 8; 64]), Manhattan).unwrap();
    let builder = Lsh::builder().classic().hashes(700).tables(10);
    let index = builder.build(space.clone()).unwrap();
    let answer = index.search(&[16; 64], &Request::nearest(100)).unwrap();
    assert!(answer.neighbors.iter().map(|hit| hit.id).eq(16..24));
    assert_eq!((answer.stats.pages, answer.stats.calls, answer.exact), (10, 8, false));
    assert_eq!(index.nearest(&[0, 255].repeat(32), 1).unwrap(), []);

    let index = builder.bucket_capacity(3).build(space).unwrap();
    assert!(index.nearest(&[16; 64], 100).unwrap().iter().map(|hit| hit.id).eq(16..19));
}
