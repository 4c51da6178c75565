//! Worst cases: queries and updates that differ from those that a table was planned for.

use matrix_tlaesa::metric_core::algorithm::Rng;
use matrix_tlaesa::metric_core::algorithm::rand::{RngExt, SeedableRng};
use matrix_tlaesa::{Tlaesa, prelude::*};

fn generate_points(count: usize, dimension: usize) -> Vec<Vec<f32>> {
    let rng = &mut Rng::seed_from_u64(1);
    (0..count).map(|_| (0..dimension).map(|_| rng.random()).collect()).collect()
}

fn count_distances<M: Metric<[f32]>>(
    points: &[Vec<f32>],
    metric: M,
    query: &[f32],
    request: Request<'_, M::Distance>,
) -> u64 {
    Tlaesa::new(Space::vectors(points, metric).unwrap())
        .unwrap()
        .search(query, &request)
        .unwrap()
        .stats
        .calls
}

fn create_closure_metric() -> impl Metric<[f32], Distance = f32> + Clone {
    metric_fn_unchecked(|a: &[f32], b: &[f32]| Euclidean.distance(a, b))
}

#[test]
fn far_query_evaluates_few_items() {
    let points = generate_points(20_000, 3);
    for x in [3.0, 300.0] {
        assert!(count_distances(&points, Euclidean, &[x, 0.5, 0.5], Request::nearest(5)) < 4000);
    }
    assert!(
        count_distances(&points, create_closure_metric(), &[3.0, 0.5, 0.5], Request::nearest(5))
            < 4000
    );
}

#[test]
fn sentinel_values_do_not_disable_pruning() {
    let mut points = generate_points(20_000, 6);
    points.iter_mut().step_by(30).for_each(|point| point[2] = -9999.0);
    assert!(count_distances(&points, Euclidean, &points[1], Request::nearest(5)) < 200);
    assert!(count_distances(&points, Manhattan, &points[1], Request::nearest(5)) < 200);
}

#[test]
fn small_radius_prunes_in_high_dimension() {
    let points = generate_points(5000, 200);
    assert!(count_distances(&points, Manhattan, &points[1], Request::within(2.0)) < 500);
}

#[test]
fn radius_beyond_the_plan_falls_back_only_if_allowed() {
    let points = generate_points(5000, 200);
    let index = Tlaesa::new(Space::vectors(&points, Manhattan).unwrap()).unwrap();
    let queries: Vec<&[f32]> = points[..20].iter().map(|point| &point[..]).collect();
    let request = Request::nearest(5);
    let expected = index.search_batch(&queries, &request).unwrap();
    let answers = index.search_batch(&queries, &request.scan_fallback(false)).unwrap();
    for (answer, expected) in answers.iter().zip(&expected) {
        assert_eq!(answer.neighbors, expected.neighbors);
        assert_eq!(expected.stats.fallbacks, 1);
        assert_eq!(answer.stats.fallbacks, 0);
    }
}

#[test]
fn classic_knn_graph_does_not_scan() {
    let metric = Counted::new(Euclidean);
    let space = Space::vectors(generate_points(1000, 2), metric.clone()).unwrap();
    let index = Tlaesa::builder().classic().build(space).unwrap();
    metric.reset();
    index.neighbor_graph(1).unwrap();
    assert!(metric.calls() < 100 * 1000, "{}", metric.calls());
}

#[test]
fn insertions_cost_a_few_builds_and_can_be_deferred() {
    let points = generate_points(5000, 6);
    let metric = Counted::new(create_closure_metric());
    let build = |points| Tlaesa::new(Space::vectors(points, metric.clone()).unwrap()).unwrap();
    let static_index = build(&points[..]);
    let build_distance_count = metric.reset();
    let mut index = Updatable::new(build(&[]));
    points.iter().for_each(|point| _ = index.insert(point).unwrap());
    assert!(metric.reset() < 5 * build_distance_count);

    index.defer_rebuilds(true);
    let compaction = index.compaction().unwrap();
    metric.reset();
    points.iter().for_each(|point| _ = index.insert(point).unwrap());
    assert!((0..5000).all(|id| id == 7 || index.remove(id)) && metric.reset() <= 2 * 5000);
    index.install(compaction).unwrap();
    assert!(index.ids().eq([7].into_iter().chain(5000..10_000)));
    assert_eq!(index.nearest(&points[9], 1).unwrap()[0].id, 5009);
    let other_index = Updatable::new(Tlaesa::new(static_index.space().clone()).unwrap());
    assert!(Updatable::new(static_index).install(other_index.compaction().unwrap()).is_err());
}

#[test]
fn single_connected_component_takes_few_queries() {
    let metric = Counted::new(Euclidean);
    let index =
        Scan::new(Space::vectors(generate_points(4000, 16), metric.clone()).unwrap()).unwrap();
    assert_eq!(index.groups(1.15).unwrap().len(), 1);
    assert!(metric.calls() < 4000 * 4000 / 8, "{}", metric.calls());
}

#[cfg(feature = "serde")]
#[test]
fn static_file_loads_as_an_updatable_index() {
    let points = generate_points(500, 3);
    let mut file = Vec::new();
    Tlaesa::new(Space::vectors(&points, Euclidean).unwrap()).unwrap().save(&mut file).unwrap();
    let mut index = Updatable::<Tlaesa<[f32], _>>::load(&file[..], Euclidean).unwrap();
    assert_eq!(index.insert(&points[0]).unwrap(), 500);
}
