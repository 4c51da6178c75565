//! The shared suite, and the recall on data that is large enough to be walked.

use metric_core::algorithm::Rng;
use metric_core::conformance::Suite;
use metric_core::items::Item;
use metric_core::{Distance, conformance_tests};
use rand::{RngExt, SeedableRng};
use walk_graph::{Error, Graph, prelude::*};

// The build is near-linear, as a test below shows. The limit only keeps the suite fast.
conformance_tests!(default: Graph::builder(), quadratic: 20_000, recall: 0.95);

/// Points that vary along `rank` directions in 96 dimensions, about each of `center_count` centers.
fn create_points(count: usize, rank: usize, center_count: usize, spread: f32) -> Vec<Vec<f32>> {
    let rng = &mut Rng::seed_from_u64(1);
    let mut draw_vector =
        |length| Vec::from_iter((0..length).map(|_| rng.random_range(-1.0_f32..1.0)));
    let axes = Vec::from_iter((0..96).map(|_| draw_vector(rank)));
    let centers = Vec::from_iter((0..center_count).map(|_| draw_vector(rank)));
    let create_point = |index: usize| {
        let latent = draw_vector(rank).into_iter().zip(&centers[index % centers.len()]);
        let latent = Vec::from_iter(latent.map(|(x, center)| center + spread * x));
        axes.iter().map(|axis| axis.iter().zip(&latent).map(|(a, b)| a * b).sum()).collect()
    };
    (0..count).map(create_point).collect()
}

/// The fraction of the scan's hits that the index finds, and its mean number of distances and bounds.
fn compute_recall<T: Item + ?Sized, M: Metric<T>>(
    index: &Graph<T, M>,
    queries: &[&T],
    request: &Request<'_, M::Distance>,
) -> (f64, u64) {
    let expected_answers =
        Scan::new(index.space().clone()).unwrap().search_batch(queries, request).unwrap();
    let mut found_count = 0;
    let mut expected_count = 0;
    let mut step_count = 0;
    for (answer, expected) in
        index.search_batch(queries, request).unwrap().iter().zip(expected_answers)
    {
        let radius = expected.neighbors.last().map_or(0.0, |hit| hit.distance.to_f64());
        found_count +=
            answer.neighbors.iter().filter(|hit| hit.distance.to_f64() <= radius).count();
        expected_count += expected.neighbors.len();
        step_count += answer.stats.calls + answer.stats.bounds;
        assert!(!answer.exact);
    }
    (found_count as f64 / expected_count as f64, step_count / queries.len() as u64)
}

fn assert_recall<M: Metric<[f32], Distance = f32>>(
    points: &[Vec<f32>],
    metric: M,
    target_recall: f64,
) -> String {
    let (queries, items) = points.split_at(400);
    let queries = Vec::from_iter(queries.iter().map(Vec::as_slice));
    let index = Graph::builder()
        .recall(target_recall)
        .build(Space::vectors(items, metric).unwrap())
        .unwrap();
    assert!(index.build_stats().calls < 700 * items.len() as u64, "{:?}", index.build_stats());
    let radius = index.nearest(queries[0], 30).unwrap()[29].distance;
    let requests = [
        Request::nearest(1),
        Request::nearest(10),
        Request::nearest(100),
        Request::within(radius),
        Request::nearest(10).filter(|id| id % 4 == 0),
        Request::nearest(10).filter(|id| id % 200 == 0),
        Request::nearest(10).filter(|id| items[id][0] > items[0][0]),
    ];
    for (request_index, request) in requests.iter().enumerate() {
        let (recall, step_count) = compute_recall(&index, &queries, request);
        assert!(
            recall >= target_recall - 0.02,
            "request {request_index} finds {recall} for {target_recall}"
        );
        assert!(
            request_index > 1 || step_count < items.len() as u64 / 5,
            "request {request_index} takes {step_count} steps"
        );
        assert!(
            request_index != 5 || step_count <= items.len() as u64 / 100,
            "the filter costs {step_count} steps"
        );
    }
    index.summary()
}

#[test]
fn sketches_reach_the_recall() {
    for target_recall in [0.8, 0.99] {
        assert!(
            assert_recall(&create_points(10_000, 16, 1, 1.0), Angular, target_recall)
                .contains("codes")
        );
    }
}

#[test]
fn custom_metric_reaches_the_recall() {
    let distance = |a: &[f32], b: &[f32]| Manhattan.distance(a, b);
    assert_recall(&create_points(8000, 8, 1, 1.0), metric_fn(distance), 0.95);
}

#[test]
fn duplicates_do_not_reduce_recall() {
    let mut points = create_points(8000, 12, 1, 1.0);
    points.extend((0..6000).map(|index| points[400 + index % 40].clone()).collect::<Vec<_>>());
    assert_recall(&points, Euclidean, 0.95);
    let index = Graph::new(Space::vectors(&points, Euclidean).unwrap()).unwrap();
    assert_eq!(index.within(&points[400], 0.0).unwrap().len(), 151);
}

#[test]
fn tight_clusters_disable_sketches() {
    let distance = metric_fn(|a: &[f32], b: &[f32]| Euclidean.distance(a, b));
    let points = create_points(12_000, 12, 100, 1e-4);
    assert!(!assert_recall(&points, Euclidean, 0.95).contains("codes"));
    assert_recall(&points, distance, 0.95);
}

#[test]
fn tune_fits_out_of_distribution_queries() {
    let points = create_points(20_000, 8, 1000, 0.05);
    let add_pair = |pair: &[Vec<f32>]| pair[0].iter().zip(&pair[1]).map(|(a, b)| a + b).collect();
    let shifted_queries: Vec<Vec<f32>> = points.windows(2).take(800).map(add_pair).collect();
    let shifted_queries = Vec::from_iter(shifted_queries.iter().map(Vec::as_slice));
    let mut index = Graph::new(Space::vectors(&points, Angular).unwrap()).unwrap();
    let (_, untuned_step_count) =
        compute_recall(&index, &shifted_queries[400..], &Request::nearest(5));
    index.tune(&shifted_queries[..400]).unwrap();
    let (recall, step_count) =
        compute_recall(&index, &shifted_queries[400..], &Request::nearest(5));
    assert_ne!(step_count, untuned_step_count);
    assert!(recall >= 0.93 && step_count < 4000, "recall {recall} in {step_count} steps");

    assert!(matches!(index.tune(&shifted_queries[..3]), Err(Error::Parameter { .. })));
    assert!(matches!(index.tune(&[&[1.0_f32][..]; 20]), Err(Error::InBatch { .. })));
}

#[test]
fn sketch_walks_return_true_distances_for_every_request() {
    let points = create_points(4000, 10, 1, 1.0);
    let points = Vec::from_iter(points.iter().map(Vec::as_slice));
    Suite::new(Graph::builder()).agrees(Angular, &points[5..], &points[..10]);
}

#[cfg(feature = "serde")]
#[test]
fn loaded_graph_returns_the_same_answers() {
    let points = create_points(4000, 10, 1, 1.0);
    let index = Graph::new(Space::vectors(&points, Angular).unwrap()).unwrap();
    let mut file = Vec::new();
    index.save(&mut file).unwrap();
    let loaded = Graph::<[f32], _>::load(&file[..], Angular).unwrap();
    assert!(!loaded.was_rebuilt() && loaded.summary().contains("codes"));
    let search_all =
        |index: &Graph<_, _>| index.search_batch(&points[..50], &Request::nearest(9)).unwrap();
    assert_eq!(search_all(&loaded), search_all(&index));
}

#[test]
fn zero_scores_are_not_treated_as_duplicates() {
    // Item 0 is at 0 from every odd item, though those differ.
    let score = |a: &u32, b: &u32| match (*a.min(b), *a.max(b)) {
        (0, other) if other % 2 == 1 => 0.0,
        (low, high) => f64::from(high - low),
    };
    let index = Graph::new(Space::new(0..6000, score_fn(score)).unwrap()).unwrap();
    let is_found =
        |&odd: &u32| index.nearest(&odd, 2).unwrap().iter().any(|hit| hit.id == odd as usize);
    assert!((1001..1201).step_by(2).filter(is_found).count() >= 90);
}

/// Rows with three nonzero bins, of which the first few are far more common than the rest.
#[test]
fn sparse_histograms_reach_the_recall_between_the_items() {
    let rng = &mut Rng::seed_from_u64(1);
    let mut create_histogram = || {
        let mut histogram = vec![0.0_f32; 64];
        for _ in 0..3 {
            let bin = (64.0 * rng.random::<f32>().powi(8)) as usize;
            histogram[bin] += rng.random::<f32>();
        }
        histogram
    };
    let items: Vec<Vec<f32>> = (0..15_000).map(|_| create_histogram()).collect();
    let compute_midpoint =
        |pair: &[Vec<f32>]| pair[0].iter().zip(&pair[1]).map(|(a, b)| (a + b) / 2.0).collect();
    let midpoints: Vec<Vec<f32>> = items.windows(2).take(300).map(compute_midpoint).collect();
    let midpoints: Vec<&[f32]> = midpoints.iter().map(Vec::as_slice).collect();
    let index = Graph::new(Space::vectors(&items, Euclidean).unwrap()).unwrap();
    for request in [Request::nearest(10), Request::nearest(300), Request::within(0.2)] {
        let (found_fraction, _) = compute_recall(&index, &midpoints, &request);
        assert!(found_fraction >= 0.94, "recall {found_fraction}");
    }
}

#[test]
fn index_without_a_graph_is_an_exact_scan() {
    let points = create_points(1000, 8, 1, 1.0);
    for (item_count, recall) in [(20, 0.95), (1000, 1.0)] {
        let space = Space::vectors(&points[..item_count], Euclidean).unwrap();
        let mut index = Graph::builder().recall(recall).build(space).unwrap();
        assert!(index.structure().is_none());
        let answer = index.search(&points[0], &Request::nearest(3)).unwrap();
        assert_eq!(answer.stats.fallbacks, 0);
        index.tune(&points[..16]).unwrap();
        assert!(matches!(index.tune(&points[..15]), Err(Error::Parameter { name: "queries", .. })));
    }
}

#[test]
fn disabling_the_fallback_removes_the_step_limit() {
    let points = create_points(4000, 4, 1, 1.0);
    let index = Graph::new(Space::vectors(&points, Manhattan).unwrap()).unwrap();
    for allows_fallback in [true, false] {
        let request = Request::nearest(1000).scan_fallback(allows_fallback);
        let answer = index.search(&points[0], &request).unwrap();
        assert_eq!(answer.neighbors.len(), 1000);
        assert_eq!(answer.stats.fallbacks > 0, allows_fallback);
    }
}

#[test]
fn batch_walks_the_graph_like_single_queries() {
    let points = create_points(4000, 10, 1, 1.0);
    let index = Graph::new(Space::vectors(&points, Angular).unwrap()).unwrap();
    let request = Request::nearest(5);
    for (query, answer) in points.iter().zip(index.search_batch(&points[..50], &request).unwrap()) {
        assert_eq!(answer, index.search(query, &request).unwrap());
    }
}
