//! `Auto` does little work on dirty data. Work is counted, not timed.

use metric_core::algorithm::Rng;
use metric_core::algorithm::rand::SeedableRng;
use metric_core::conformance::DirtyData;
use metric_core::items::Item;
use metric_search::{Auto, prelude::*};

const ITEM_COUNT: usize = 30_000;
const QUERY_COUNT: usize = 50;

fn generate<I>(create: impl FnOnce(&mut DirtyData<'_>, usize) -> Vec<I>) -> (Vec<I>, Vec<I>) {
    let mut items = create(&mut DirtyData(&mut Rng::seed_from_u64(1)), ITEM_COUNT + QUERY_COUNT);
    let queries = items.split_off(ITEM_COUNT);
    (items, queries)
}

/// The mean number of distance computations, after checking the hits against the scan.
fn count_distances<T: Item + ?Sized, M: Metric<T>>(
    index: &Auto<T, M>,
    queries: &[impl std::borrow::Borrow<T> + Sync],
    request: &Request<'_, M::Distance>,
) -> usize {
    let scan = Scan::new(index.space().clone()).unwrap();
    let batch = index.search_batch(queries, request).unwrap();
    let mut distance_count = 0;
    for (query, batch_answer) in queries.iter().zip(batch) {
        let answer = index.search(query.borrow(), request).unwrap();
        assert_eq!(answer.neighbors, scan.search(query.borrow(), request).unwrap().neighbors);
        assert_eq!(answer.neighbors, batch_answer.neighbors);
        distance_count += answer.stats.distances() as usize;
    }
    distance_count / queries.len()
}

#[test]
fn duplicates_are_pruned() {
    let (items, queries) = generate(|data, count| data.create_half_identical(count));
    let space = Space::vectors(items, Euclidean).unwrap();
    for builder in [Auto::builder(), Auto::builder().index("tlaesa")] {
        let index = builder.build(space.clone()).unwrap();
        assert!(count_distances(&index, &queries, &Request::nearest(5)) < ITEM_COUNT / 100);
    }
    let counted = Space::vectors(space.iter(), Counted::new(Euclidean)).unwrap();
    for builder in [Auto::builder(), Auto::builder().radius(0.0)] {
        let index = builder.build(counted.clone()).unwrap();
        let initial_count = counted.metric().calls();
        assert_eq!(index.groups(0.0).unwrap().len(), 1);
        assert!(counted.metric().calls() - initial_count < 50 * ITEM_COUNT as u64);
    }
}

#[test]
fn sentinel_values_are_pruned() {
    let (items, queries) = generate(|data, count| data.create_with_sentinels(count));
    let space = Space::vectors(items, Euclidean).unwrap();
    for builder in [Auto::builder(), Auto::builder().index("tlaesa")] {
        let index = builder.build(space.clone()).unwrap();
        let distance_count = count_distances(&index, &queries, &Request::nearest(5));
        // A query with two sentinels has no near neighbor, so it scans.
        assert!(distance_count < ITEM_COUNT / 5, "{distance_count} in {}", index.summary());
    }
}

#[test]
fn heavy_tails_are_pruned_under_the_inner_product() {
    let (items, queries) = generate(|data, count| data.create_heavy_tailed(count));
    let index = Auto::new(Space::vectors(items, InnerProduct).unwrap()).unwrap();
    assert!(count_distances(&index, &queries, &Request::nearest(1)) < ITEM_COUNT / 20);
}

#[test]
fn shared_affixes_fill_no_bucket() {
    let urls =
        generate(|data, count| data.create_affixed_words(count, "https://example.org/item/", ""));
    let addresses = generate(|data, count| data.create_affixed_words(count, "", "@example.com"));
    let codes = generate(|data, count| data.create_product_codes(count));
    for ((items, queries), request) in
        [(urls, Request::within(2)), (addresses, Request::within(2)), (codes, Request::nearest(1))]
    {
        let space = Space::strings(items, Levenshtein).unwrap();
        for builder in
            [Auto::builder(), Auto::builder().radius(2.0), Auto::builder().index("deletions")]
        {
            let index = builder.build(space.clone()).unwrap();
            assert!(
                count_distances(&index, &queries, &request) < ITEM_COUNT / 20,
                "{}",
                index.summary()
            );
        }
    }
}

#[test]
fn small_radius_needs_no_hint_on_long_bit_strings() {
    let rng = &mut Rng::seed_from_u64(1);
    let items: Vec<[u8; 32]> =
        (0..ITEM_COUNT).map(|_| metric_core::algorithm::rand::RngExt::random(rng)).collect();
    let index = Auto::new(Space::bits(&items, Hamming).unwrap()).unwrap();
    let queries: Vec<&Bits> = items[..QUERY_COUNT].iter().map(Bits::new).collect();
    for request in [Request::within(8), Request::nearest(1)] {
        assert!(count_distances(&index, &queries, &request) < 50);
    }
}

#[test]
fn skewed_bits_cost_about_one_scan() {
    let (items, queries) = generate(|data, count| data.create_sparse_bits(count));
    let space = Space::bits(items, Hamming).unwrap();
    let queries: Vec<&Bits> = queries.iter().map(Bits::new).collect();
    for builder in [Auto::builder(), Auto::builder().index("multi-index")] {
        let index = builder.build(space.clone()).unwrap();
        assert!(count_distances(&index, &queries, &Request::nearest(10)) <= ITEM_COUNT * 11 / 10);
        let answers = index.search_batch(&queries, &Request::nearest(10)).unwrap();
        let entry_count: u64 = answers.iter().map(|answer| answer.stats.bounds).sum();
        assert!(entry_count as usize <= QUERY_COUNT * ITEM_COUNT * 3 / 2);
    }
}

#[test]
fn jaro_winkler_range_query_bounds_few_items() {
    let (items, queries) = generate(|data, count| data.create_affixed_words(count, "", ""));
    let index = Auto::new(Space::strings(items, JaroWinkler).unwrap()).unwrap();
    let request = Request::within(0.05);
    assert!(count_distances(&index, &queries, &request) < 10);
    let answers = index.search_batch(&queries, &request).unwrap();
    let bound_count: u64 = answers.iter().map(|answer| answer.stats.bounds).sum();
    assert!((bound_count as usize) < QUERY_COUNT * ITEM_COUNT / 8, "{bound_count}");
}

#[test]
fn saving_after_a_removal_builds_nothing() {
    let (items, queries) = generate(|data, count| data.create_with_sentinels(count));
    let space = Space::vectors(&items, Counted::new(Manhattan)).unwrap();
    for name in ["auto", "laesa", "tlaesa", "graph"] {
        let mut index = Updatable::new(Auto::builder().index(name).build(space.clone()).unwrap());
        assert!(index.remove(7));
        let initial_count = space.metric().calls();
        let mut file = Vec::new();
        index.save(&mut file).unwrap();
        assert!(space.metric().calls() - initial_count <= 4 * ITEM_COUNT as u64 + 16, "{name}");
        let removed_bytes: Vec<u8> =
            items[7].iter().flat_map(|value| value.to_le_bytes()).collect();
        assert!(!file.windows(removed_bytes.len()).any(|bytes| bytes == removed_bytes));

        let loaded = Updatable::<Auto<[f32], _>>::load(&file[..], Counted::new(Manhattan)).unwrap();
        assert!(loaded.parts().all(|part| !part.was_rebuilt()));
        assert_eq!(loaded.summary(), index.summary());
        for query in queries.iter().chain(&items[..10]).filter(|_| index.is_exact()) {
            assert_eq!(loaded.nearest(query, 3).unwrap(), index.nearest(query, 3).unwrap());
        }
        assert_eq!(loaded.nearest(&items[8], 1).unwrap()[0].id, 8);
    }
}
