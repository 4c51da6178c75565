//! The recall of an approximate index on queries, depths and filters that its tuning never saw.

use rand::RngExt;

use super::Suite;
use crate::algorithm::{Algorithm, Rng};
use crate::prelude::*;

const DIMENSION: usize = 160;
const CLUSTER_COUNT: usize = 50;
const ITEM_COUNT: usize = 8000;
const QUERY_COUNT: usize = 100;
/// The shortfall in recall that the sampling of the queries can explain.
const SAMPLING_ERROR: f64 = 0.01;

fn create_point(rng: &mut Rng, center: &[f32], spread: f32) -> Vec<f32> {
    center.iter().map(|x| x + spread * rng.random_range(-1.0..1.0)).collect()
}

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    /// Clustered items, with hits in other clusters than the query's own, and queries outside them all.
    pub fn recall_cases(&self) {
        let Some(expected_recall) = self.recall else { return };
        let rng = &mut self.rng(70);
        let origin = [0.0; DIMENSION];
        let centers: Vec<_> = (0..CLUSTER_COUNT).map(|_| create_point(rng, &origin, 1.0)).collect();
        let mut create_members = |count: usize| -> Vec<Vec<f32>> {
            (0..count).map(|id| create_point(rng, &centers[id % CLUSTER_COUNT], 0.5)).collect()
        };
        let space = Space::vectors(create_members(ITEM_COUNT), Euclidean).unwrap();
        let held_out = create_members(QUERY_COUNT);
        let compute_midpoint =
            |pair: &[Vec<f32>]| pair[0].iter().zip(&pair[1]).map(|(a, b)| (a + b) / 2.0).collect();
        let midpoints: Vec<Vec<f32>> = held_out.windows(2).map(compute_midpoint).collect();
        let far: Vec<_> = (0..QUERY_COUNT).map(|_| create_point(rng, &origin, 3.0)).collect();

        let scan = Scan::new(space.clone()).unwrap();
        let Some(index) = self.build(space, 0) else { return };
        for (query_kind, queries) in [("held-out", held_out), ("midpoint", midpoints), ("far", far)]
        {
            let requests = [
                ("k = 1", Request::nearest(1)),
                ("k = 10", Request::nearest(10)),
                ("k = 300", Request::nearest(300)),
                (
                    "half of the clusters",
                    Request::nearest(10).filter(|id| id % CLUSTER_COUNT < CLUSTER_COUNT / 2),
                ),
                ("a radius", Request::within(scan.nearest(&queries[0], 20).unwrap()[19].distance)),
            ];
            for (request_kind, request) in requests {
                let answers = index.search_batch(&queries, &request).unwrap();
                let mut found_count = 0;
                let mut expected_count = 0;
                for (answer, expected) in
                    answers.iter().zip(scan.search_batch(&queries, &request).unwrap())
                {
                    let radius = expected.neighbors.last().map_or(0.0, |hit| hit.distance);
                    found_count += answer.neighbors.partition_point(|hit| hit.distance <= radius);
                    expected_count += expected.neighbors.len();
                }
                let recall = found_count as f64 / expected_count as f64;
                assert!(
                    recall >= expected_recall - SAMPLING_ERROR,
                    "{query_kind} queries, {request_kind}: recall {recall}"
                );
                assert_eq!(
                    index.search(&queries[0], &request).unwrap().neighbors,
                    answers[0].neighbors
                );
            }
        }
    }
}
