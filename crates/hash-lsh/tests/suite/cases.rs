//! Inputs on which hashing is known to fail.

use hash_lsh::prelude::*;
use hash_lsh::{Lsh, MultiIndex};
use metric_core::QueryStats;
use rand::RngExt;

use crate::{create_random_words, create_rng};

#[test]
fn nearest_returns_k_hits_however_far_they_are() {
    let axes = [[1.0_f32, 0.0, 0.0, 0.0], [0.0, 1.0, 0.0, 0.0], [0.0, 0.0, 1.0, 0.0]];
    let rng = &mut create_rng(1);
    let mut draw_opposite = |_| [rng.random(), rng.random(), rng.random(), -9.0];
    for padding in [0, 500] {
        let items: Vec<_> = axes.into_iter().chain((0..padding).map(&mut draw_opposite)).collect();
        let space = Space::vectors(items, Angular).unwrap();
        for builder in [Lsh::builder(), Lsh::builder().tables(2).recall(0.01)] {
            let index = builder.build(space.clone()).unwrap();
            for k in [2, 3, 200, usize::MAX] {
                let hits = index.nearest(&[0.0, 0.0, 0.0, 1.0], k).unwrap();
                assert_eq!(hits.len(), k.min(space.len()));
            }
        }
    }
}

#[test]
fn pairs_just_inside_the_threshold_are_found() {
    // 181 tokens shared of 200 are at 0.095.
    let create_pair =
        |index: u32| [1000 * index..1000 * index + 190, 1000 * index + 9..1000 * index + 200];
    let space = Space::sets((0..1000).flat_map(create_pair), Jaccard).unwrap();
    for seed in 0..3 {
        let index = Lsh::builder().seed(seed).build(space.clone()).unwrap();
        let pairs: Vec<_> = index.pairs(0.1).map(Result::unwrap).collect();
        assert!(pairs.len() >= 940, "{} pairs", pairs.len());
        assert!(pairs.iter().all(|pair| pair.b == pair.a + 1 && pair.distance == 0.095));
        assert!(index.search(&space[0], &Request::within(0.1)).unwrap().stats.calls < 10);
    }
}

/// A query's work, in items of a scan of 64-bit codes. A bucket is a cache miss.
fn estimate_work(stats: QueryStats) -> u64 {
    stats.calls + stats.bounds + 20 * stats.pages
}

#[test]
fn multi_index_work_is_bounded_by_the_scan() {
    let space = Space::new(create_random_words(1, 1_000_000), Hamming).unwrap();
    let index = MultiIndex::new(space.clone()).unwrap();
    let scan = Scan::new(space).unwrap();
    let nearest = [1, 100, 10_000].map(Request::nearest);
    for (query, request) in
        create_random_words(2, 28).iter().zip((0..=24).map(Request::within).chain(nearest))
    {
        let answer = index.search(query, &request).unwrap();
        assert_eq!(answer.neighbors, scan.search(query, &request).unwrap().neighbors);
        assert!(estimate_work(answer.stats) < 1_300_000, "{:?}", answer.stats);
    }
    assert!(estimate_work(index.search(&0, &Request::within(8)).unwrap().stats) < 10_000);
}

#[test]
fn lsh_work_is_bounded_by_the_scan() {
    let index = Lsh::new(Space::new(create_random_words(1, 100_000), Hamming).unwrap()).unwrap();
    let nearest = [1, 100, 10_000].map(Request::nearest);
    for (query, request) in
        create_random_words(2, 28).iter().zip((0..=24).map(Request::within).chain(nearest))
    {
        let stats = index.search(query, &request).unwrap().stats;
        assert!(estimate_work(stats) < 130_000, "{stats:?}");
    }
}

#[test]
fn duplicates_do_not_hide_other_hits() {
    let space = Space::new(std::iter::repeat_n(0_u64, 50_000).chain([0b111]), Hamming).unwrap();
    let lsh = Lsh::new(space.clone()).unwrap();
    let multi_index = MultiIndex::new(space).unwrap();
    for index in [&lsh as &dyn MetricIndex<Item = u64, Distance = u32>, &multi_index] {
        assert_eq!(index.nearest(&0b111, 1).unwrap(), [Neighbor { id: 50_000, distance: 0 }]);
        assert_eq!(index.within(&0, 0).unwrap().len(), 50_000);
    }
}

#[test]
fn filter_can_run_a_nested_search() {
    let words = create_random_words(1, 5000);
    let index = MultiIndex::new(Space::new(words.clone(), Hamming).unwrap()).unwrap();
    let finds_itself = |id: usize| index.nearest(&words[id], 1).unwrap()[0].id == id;
    let answer = index.search(&(words[7] ^ 1), &Request::within(3).filter(finds_itself)).unwrap();
    assert_eq!(answer.neighbors, [Neighbor { id: 7, distance: 1 }]);
}

#[test]
fn two_pass_sort_of_long_keys_keeps_every_item() {
    let space = Space::new(create_random_words(3, 300_000), Hamming).unwrap();
    let index = MultiIndex::builder().classic().tables(2).build(space.clone()).unwrap();
    for id in (0..space.len()).step_by(97) {
        let query = space[id] ^ 0b1011_u64.rotate_left(id as u32);
        assert_eq!(index.within(&query, 3).unwrap(), [Neighbor { id, distance: 3 }]);
    }
}

#[test]
fn disabling_the_fallback_prevents_scans_for_speed() {
    let words = create_random_words(1, 20_000).into_iter().chain(std::iter::repeat_n(0, 20_000));
    let space = Space::new(words, Hamming).unwrap();
    let lsh = Lsh::new(space.clone()).unwrap();
    let multi_index = MultiIndex::new(space.clone()).unwrap();
    let scan = Scan::new(space).unwrap();
    // The first query has a huge bucket, and the second has a wide radius.
    for (query, request) in [(0, Request::within(3)), (u64::MAX, Request::within(19))] {
        let without_fallback = request.scan_fallback(false);
        for index in [&lsh as &dyn MetricIndex<Item = u64, Distance = u32>, &multi_index] {
            assert!(index.search(&query, &request).unwrap().stats.fallbacks > 0);
            assert_eq!(index.search(&query, &without_fallback).unwrap().stats.fallbacks, 0);
        }
        let expected = scan.search(&query, &request).unwrap().neighbors;
        assert_eq!(multi_index.search(&query, &without_fallback).unwrap().neighbors, expected);
    }
}

#[test]
fn index_of_few_items_scans() {
    let space = Space::new(create_random_words(1, 5), Hamming).unwrap();
    let lsh = Lsh::new(space.clone()).unwrap();
    let multi_index = MultiIndex::new(space).unwrap();
    assert!(lsh.structure().is_none() && multi_index.structure().is_none());
    for index in [&lsh as &dyn MetricIndex<Item = u64, Distance = u32>, &multi_index] {
        let answer = index.search(&0, &Request::nearest(2)).unwrap();
        assert_eq!(answer.stats.fallbacks, 0);
    }
}

#[test]
fn multi_index_reads_the_smallest_bucket_of_skewed_bits() {
    let rng = &mut create_rng(7);
    // Every fourth bit is clear, so the first of four tables has one bucket.
    let create_code = |_| (rng.random::<u64>() & 0xeeee_eeee_eeee_eeee).to_le_bytes();
    let codes: Vec<[u8; 8]> = (0..5000).map(create_code).collect();
    let index =
        MultiIndex::builder().tables(4).build(Space::bits(&codes, Hamming).unwrap()).unwrap();
    let answer = index.search(Bits::new(&codes[77]), &Request::within(0)).unwrap();
    assert_eq!(answer.neighbors, [Neighbor { id: 77, distance: 0 }]);
    assert!(answer.stats.bounds + answer.stats.calls < 100, "{:?}", answer.stats);
}
