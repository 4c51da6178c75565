//! The hooks for batches, self-joins, k-NN graphs and blocks of distances.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use metric_core::algorithm::{
    Algorithm, Build, Flow, Indexed, KnnGraph, PlainBuilder, Search, SelfJoin, Structure,
};
use metric_core::items::Item;
use metric_core::prelude::*;
use metric_core::{DistanceBlock, Error, JobContext, Profile, Result};
use rand::{RngExt, SeedableRng};

/// An index of ascending numbers, at least 1 apart, that counts the calls of each hook.
#[derive(Default)]
struct SortedNumbers {
    join_count: AtomicUsize,
    graph_count: AtomicUsize,
}

impl Structure for SortedNumbers {
    type Builder = PlainBuilder<Self>;
    const NAME: &'static str = "sorted";

    fn bytes(&self) -> usize {
        0
    }
}

impl Algorithm for SortedNumbers {
    fn build(_: &Self::Builder, _: &Build<'_>) -> Result<Self> {
        Ok(Self::default())
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        search.scan(&[])
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        self.join_count.fetch_add(1, Relaxed);
        let window = join.pruning_radius() as usize;
        let item_count = join.items().len();
        // Each pair is proposed from both sides.
        join.propose_pairs(item_count, 10, &|ids, pairs| {
            for id in ids {
                for other in id.saturating_sub(window)..item_count.min(id + window + 1) {
                    pairs.push(id as u32, other as u32);
                }
            }
            Ok(())
        })
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        self.graph_count.fetch_add(1, Relaxed);
        let ids = graph.items().ids();
        for mut row in graph.create_rows(ids.clone().rev().collect()) {
            if row.id() % 100 == 0 {
                row.search(&|search| self.search(search))?;
                continue;
            }
            row.evaluate_candidates(&Vec::from_iter(row.id().saturating_sub(5)..row.id()))?;
            row.evaluate_candidates(&Vec::from_iter(row.id() + 1..ids.end.min(row.id() + 6)))?;
        }
        Ok(true)
    }
}

#[test]
fn jobs_use_the_hooks_where_they_can_and_match_the_scan() {
    let numbers: Vec<u32> = (0..2100).map(|index| index + index * index / 700).collect();
    let metric = metric_fn_unchecked(|a: &u32, b: &u32| a.abs_diff(*b));
    let space = Space::new(numbers, metric).unwrap();
    let mut index = Updatable::new(Indexed::<_, _, SortedNumbers>::new(space.clone()).unwrap());
    let mut scan = Updatable::new(Scan::new(space).unwrap());
    // A removal leaves the graph to queries, and a second segment the joins too.
    for (step, expected_counts) in [(4, 1), (8, 1), (8, 1)].into_iter().enumerate() {
        match step {
            1 => assert!(index.remove(700) && scan.remove(700)),
            2 => assert_eq!(index.insert(&50).unwrap(), scan.insert(&50).unwrap()),
            _ => {}
        }
        assert!(index.pairs(5).map(Result::unwrap).eq(scan.pairs(5).map(Result::unwrap)));
        assert_eq!(index.groups(3).unwrap(), scan.groups(3).unwrap());
        assert_eq!(index.butina_clusters(4).unwrap(), scan.butina_clusters(4).unwrap());
        assert_eq!(index.neighbor_graph(3).unwrap(), scan.neighbor_graph(3).unwrap());
        let structure = index.parts().next().unwrap().structure().unwrap();
        assert_eq!(
            (structure.join_count.load(Relaxed), structure.graph_count.load(Relaxed)),
            expected_counts
        );
    }
}

#[test]
fn join_with_too_many_candidates_is_left_to_queries() {
    let metric = metric_fn_unchecked(|a: &u32, b: &u32| a.abs_diff(*b));
    let index = Indexed::<_, _, SortedNumbers>::new(Space::new(0..1000, metric).unwrap()).unwrap();
    assert!(index.find_pairs_by_hook(10.0).unwrap().is_some());
    assert!(index.find_pairs_by_hook(999.0).unwrap().is_none());

    let completed_count = Arc::new(AtomicUsize::new(0));
    let context = JobContext::new(|| false).count_queries(completed_count.clone());
    assert_eq!(context.clone().run(|| index.pairs(999).count()), 1000 * 999 / 2);
    assert_eq!(context.run(|| index.pairs(1).count()), 999);
    assert_eq!(completed_count.load(Relaxed), 2000);
}

/// The absolute difference, which is NaN at 13.5, and counts the rows of its blocks.
#[derive(Default)]
struct BlockedDifference(AtomicUsize);

impl Metric<f64> for BlockedDifference {
    type Distance = f64;

    fn distance(&self, a: &f64, b: &f64) -> f64 {
        if *a == 13.5 { f64::NAN } else { (a - b).abs() }
    }

    fn profile(&self, _: &f64) -> Profile {
        Profile::of::<f64>().cost(1.0)
    }

    fn distance_block(&self, mut block: DistanceBlock<'_, f64, f64>) -> bool {
        for (row_index, query) in block.queries().enumerate() {
            let items = &block.items()[block.ids()];
            let row: Vec<f64> = items.iter().map(|item| self.distance(query, item)).collect();
            block.report_row(row_index, &row);
            self.0.fetch_add(1, Relaxed);
        }
        true
    }
}

#[test]
fn a_users_block_hook_serves_batches() {
    // These differ by less than the resolution of an `f32` key.
    let numbers = (0..3000).map(|index| 1e6 + f64::from(index * 7 % 3000) * 1e-6);
    let space = Space::new(numbers, BlockedDifference::default()).unwrap();
    let mut queries: Vec<f64> = (0..200).map(|index| f64::from(index * index * 50)).collect();
    assert_batches_match_single_queries(&space, &queries.iter().collect::<Vec<_>>());
    assert!(space.metric().0.load(Relaxed) >= queries.len());

    queries[150] = 13.5;
    let error = Scan::new(space).unwrap().search_batch(&queries, &Request::nearest(1)).unwrap_err();
    assert!(matches!(error, Error::InBatch { position: 150, .. }), "{error}");
}

fn assert_batches_match_single_queries<T: Item + ?Sized, M: Metric<T>>(
    space: &Space<T, M>,
    queries: &[&T],
) {
    let scan = Scan::new(space.clone()).unwrap();
    let radius = scan.nearest(queries[0], 20).unwrap().last().unwrap().distance;
    let requests = [1, 10, 30, 200].map(Request::nearest).into_iter().chain([
        Request::within(radius),
        Request::nearest(5).radius(radius),
        Request::nearest(5).filter(|id| id % 3 != 0),
    ]);
    for request in requests {
        for (query, answer) in queries.iter().zip(scan.search_batch(queries, &request).unwrap()) {
            assert_eq!(answer.neighbors, scan.search(query, &request).unwrap().neighbors);
        }
    }
    assert_eq!(
        scan.count_within(queries[0], radius).unwrap(),
        scan.within(queries[0], radius).unwrap().len()
    );
}

const QUERY_COUNT: usize = 70;

#[test]
fn quantized_batches_match_single_queries() {
    let rng = &mut metric_core::algorithm::Rng::seed_from_u64(1);
    for (item_count, dimension, scale) in [(40, 1, 1e-30), (2100, 3, 1.0), (300, 65, 1e20)] {
        let mut create_value = || match rng.random_range(0..100) {
            0 => -99_999.0 * scale,
            1..50 => scale,
            _ => scale * rng.random::<f32>(),
        };
        let values: Vec<f32> =
            (0..(item_count + QUERY_COUNT) * dimension).map(|_| create_value()).collect();
        let vectors: Vec<&[f32]> = values.chunks(dimension).collect();
        let (items, queries) = (&vectors[QUERY_COUNT / 2..], &vectors[..QUERY_COUNT]);
        assert_batches_match_single_queries(&Space::vectors(items, Euclidean).unwrap(), queries);
        if scale == 1.0 {
            assert_batches_match_single_queries(&Space::vectors(items, Cosine).unwrap(), queries);
            assert_batches_match_single_queries(
                &Space::vectors(items, InnerProduct).unwrap(),
                queries,
            );
        }
    }
}

#[test]
fn string_and_bit_blocks_match_single_queries() {
    let rng = &mut metric_core::algorithm::Rng::seed_from_u64(2);
    for (item_count, max_length) in [(90, 9), (2100, 18), (300, 35)] {
        let mut create_text = |_| -> String {
            let length = rng.random_range(0..=max_length);
            let create_character = |_| match rng.random_range(0..300) {
                0 => '語',
                index => ['a', 'b', 'é', 'ж'][index % 4],
            };
            (0..length).map(create_character).collect()
        };
        let texts: Vec<String> = (0..item_count + QUERY_COUNT).map(&mut create_text).collect();
        let queries: Vec<&str> = texts[..QUERY_COUNT].iter().map(String::as_str).collect();
        let space = Space::strings(&texts[QUERY_COUNT / 2..], Levenshtein).unwrap();
        assert_batches_match_single_queries(&space, &queries);

        let create_code = |_| (0..max_length).map(|_| rng.random::<u8>() & 0x11).collect();
        let codes: Vec<Vec<u8>> = (0..item_count + QUERY_COUNT).map(create_code).collect();
        let queries: Vec<&Bits> = codes[..QUERY_COUNT].iter().map(Bits::new).collect();
        assert_batches_match_single_queries(
            &Space::bits(&codes[QUERY_COUNT / 2..], Hamming).unwrap(),
            &queries,
        );
    }
}
