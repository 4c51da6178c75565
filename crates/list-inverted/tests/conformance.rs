//! The shared suite, and enough sets to fill several blocks.

use list_inverted::{Inverted, prelude::*};
use metric_core::algorithm::Rng;
use metric_core::{Law, conformance_tests};
use rand::{RngExt, SeedableRng};

conformance_tests!(default: Inverted::builder(), serves: |profile| profile.law == Some(Law::Jaccard));

#[test]
fn prefix_filter_and_counting_match_the_scan_at_every_threshold() {
    let rng = &mut Rng::seed_from_u64(1);
    for max_size in [12, 300] {
        let mut sets: Vec<Vec<u32>> = Vec::new();
        for set_index in 0..1700_usize {
            let mut set = if set_index % 3 == 0 {
                Vec::new()
            } else {
                sets[rng.random_range(..set_index)].clone()
            };
            set.retain(|_| rng.random_bool(0.9));
            let added_count = if set.is_empty() { rng.random_range(0..max_size) } else { 1 };
            // A few tokens are frequent, and most are rare.
            set.extend((0..added_count).map(|_| 50_000_f64.powf(rng.random()) as u32));
            sets.push(set);
        }
        let queries = sets.split_off(1550);
        let space = Space::sets(&sets, Jaccard).unwrap();
        let index = Inverted::new(space.clone()).unwrap();
        let scan = Scan::new(space).unwrap();
        let range_requests =
            [0.0, 0.1, 0.2, 0.25, 1.0 / 3.0, 0.5, 0.75, 0.9, 1.0].map(Request::within);
        for request in range_requests.iter().chain(&[1, 10, 2000].map(Request::nearest)) {
            for query in queries.iter().chain(&sets[..50]).map(TokenSet::new) {
                let answer = index.search(&query, request).unwrap();
                assert_eq!(answer.neighbors, scan.search(&query, request).unwrap().neighbors);
            }
        }
        assert!(index.pairs(0.2).map(Result::unwrap).eq(scan.pairs(0.2).map(Result::unwrap)));
        let distance_counts = queries.iter().map(|query| {
            index.search(&TokenSet::new(query), &range_requests[2]).unwrap().stats.calls
        });
        assert!(distance_counts.sum::<u64>() < 50 * queries.len() as u64);
    }
}
