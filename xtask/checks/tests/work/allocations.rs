//! A batch allocates nothing for each query, in any index and under any built-in metric.

use metric_core::JobContext;
use metric_core::items::Item;
use metric_core::prelude::*;
use metric_search::Auto;
use metric_search::catalogue::INDEXES;

use crate::workloads::{create_hashes, create_sets, create_texts, create_vectors};

const ITEM_COUNT: usize = 600;
const QUERY_COUNT: usize = 200;
/// The allocations of a batch itself: its output, which may grow a few times, and its list of searches.
const MAX_BATCH_ALLOCATIONS: u64 = 50;

/// A description of each index and request that allocates for its queries. `space` holds the queries too.
fn find_allocating_indexes<T: Item + ?Sized, M: Metric<T>>(space: &Space<T, M>) -> Vec<String> {
    let queries: Vec<&T> = space.iter().take(QUERY_COUNT).collect();
    let radius = Scan::new(space.clone()).unwrap().nearest(queries[0], 4).unwrap()[3].distance;
    let requests = [Request::nearest(1), Request::nearest(10), Request::within(radius)];
    let mut failures = Vec::new();
    for entry in INDEXES {
        let index = match Auto::builder().index(entry.name).build(space.clone()) {
            Err(metric_core::Error::Unsupported { .. }) => continue,
            result => result.unwrap(),
        };
        for (request_index, request) in requests.iter().enumerate() {
            let search = || drop(index.search_batch_flat(&queries, request).unwrap());
            let allocation_count = JobContext::new(|| false).single_threaded().run(|| {
                // Buffers are exchanged between queries, so they take a few batches to reach their size.
                (0..2).for_each(|_| search());
                allocation_counter::measure(search).count_total
            });
            if allocation_count > MAX_BATCH_ALLOCATIONS {
                let metric = space.metric().name();
                failures.push(format!(
                    "{}, {metric}, request {request_index}: {allocation_count}",
                    entry.name
                ));
            }
        }
    }
    failures
}

#[test]
fn vector_queries_do_not_allocate() {
    let mut failures = Vec::new();
    for dimension in [2, 40, 300] {
        let vectors = create_vectors(ITEM_COUNT, dimension);
        failures.extend(find_allocating_indexes(&Space::vectors(&vectors, Euclidean).unwrap()));
        failures.extend(find_allocating_indexes(&Space::vectors(&vectors, InnerProduct).unwrap()));
    }
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn string_queries_do_not_allocate() {
    let mut failures = Vec::new();
    for length in [10, 140] {
        let texts = create_texts(ITEM_COUNT, length);
        failures.extend(find_allocating_indexes(&Space::strings(&texts, Levenshtein).unwrap()));
        failures.extend(find_allocating_indexes(&Space::strings(&texts, JaroWinkler).unwrap()));
    }
    let texts = create_texts(ITEM_COUNT, 10);
    failures.extend(find_allocating_indexes(&Space::strings(&texts, Damerau).unwrap()));
    assert!(failures.is_empty(), "{failures:#?}");
}

#[test]
fn hash_and_set_queries_do_not_allocate() {
    let mut failures =
        find_allocating_indexes(&Space::new(create_hashes(8 * ITEM_COUNT), Hamming).unwrap());
    failures
        .extend(find_allocating_indexes(&Space::sets(create_sets(ITEM_COUNT), Jaccard).unwrap()));
    assert!(failures.is_empty(), "{failures:#?}");
}
