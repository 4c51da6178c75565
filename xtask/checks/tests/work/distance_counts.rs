//! The distance counts of fixed workloads: a regression test of pruning that has no noise.
//!
//! After an intended change, run it with `UPDATE_DISTANCE_COUNTS=1` and review the diff.

use std::fmt::Write;
use std::path::Path;

use metric_core::QueryStats;
use metric_core::items::Item;
use metric_core::prelude::*;
use metric_search::Auto;
use metric_search::catalogue::INDEXES;

use crate::workloads::{create_hashes, create_sets, create_texts, create_vectors};

const ITEM_COUNT: usize = 1500;
const QUERY_COUNT: usize = 50;

/// Appends a line for each index that supports the space, with its totals over the queries.
fn append_counts<T: Item + ?Sized, M: Metric<T>>(
    table: &mut String,
    name: &str,
    space: &Space<T, M>,
) {
    for entry in INDEXES {
        let index = match Auto::builder().index(entry.name).build(space.clone()) {
            Err(metric_core::Error::Unsupported { .. }) => continue,
            result => result.unwrap(),
        };
        let mut total = QueryStats::default();
        for query in space.iter().take(QUERY_COUNT) {
            total += index.search(query, &Request::nearest(5)).unwrap().stats;
        }
        let QueryStats { calls, projections, fallbacks, .. } = total;
        let build_calls = index.build_stats().calls;
        writeln!(table, "{name},{},{build_calls},{calls},{projections},{fallbacks}", entry.name)
            .unwrap();
    }
}

#[test]
fn distance_counts_match_the_baseline() {
    let mut table =
        String::from("workload,index,build_distances,query_distances,projections,fallbacks\n");
    let points = create_vectors(ITEM_COUNT, 2);
    append_counts(&mut table, "plane", &Space::vectors(points, Euclidean).unwrap());
    let vectors = create_vectors(ITEM_COUNT, 40);
    append_counts(&mut table, "vectors", &Space::vectors(vectors, Euclidean).unwrap());
    let words = create_texts(ITEM_COUNT, 10);
    append_counts(&mut table, "words", &Space::strings(words, Levenshtein).unwrap());
    append_counts(&mut table, "hashes", &Space::new(create_hashes(ITEM_COUNT), Hamming).unwrap());
    append_counts(&mut table, "sets", &Space::sets(create_sets(ITEM_COUNT), Jaccard).unwrap());
    let closure = metric_fn(|a: &u64, b: &u64| (a ^ b).count_ones());
    append_counts(&mut table, "closure", &Space::new(create_hashes(ITEM_COUNT), closure).unwrap());

    let path = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/work/distance_counts.csv");
    if std::env::var_os("UPDATE_DISTANCE_COUNTS").is_some() {
        std::fs::write(&path, &table).unwrap();
    }
    let expected = std::fs::read_to_string(path).unwrap();
    let differences: Vec<_> = table.lines().zip(expected.lines()).filter(|(a, b)| a != b).collect();
    assert!(differences.is_empty(), "(actual, expected): {differences:#?}");
    assert_eq!(table.lines().count(), expected.lines().count());
}
