//! The costs and the errors of joins and updates. Their answers are in the conformance suite.

use metric_core::Error;
use metric_core::prelude::*;

#[test]
fn a_crowd_is_grouped_in_linear_work() {
    // Equal points, then distinct ones that are all within the radius.
    for spacing in [0.0, 1e-6] {
        let points = (0..20_000).map(|x| [f64::from(x) * spacing]).chain([[9.0], [9.5]]);
        let index = Scan::new(Space::vectors(points, Counted::new(Euclidean)).unwrap()).unwrap();
        assert_eq!(index.groups(1.0).unwrap(), [(0..20_000).collect(), vec![20_000, 20_001]]);
        assert!(index.space().metric().reset() < 20_000 * 1000);
    }
}

#[test]
fn crowds_are_joined_by_a_single_pair() {
    let crowd = |start: u32| (0..1000).map(move |number| start + number / 100);
    let metric = metric_fn(|a: &u32, b: &u32| a.abs_diff(*b));
    let items = crowd(0).chain(crowd(19)).chain(crowd(39));
    let groups = Scan::new(Space::new(items, metric).unwrap()).unwrap().groups(10).unwrap();
    assert_eq!(groups, [(0..2000).collect::<Vec<_>>(), (2000..3000).collect()]);
}

#[test]
fn pairs_are_found_as_they_are_asked_for() {
    let index = Scan::new(Space::new([7_u64; 50_000], Counted::new(Hamming)).unwrap()).unwrap();
    assert_eq!(index.pairs(0).next().unwrap().unwrap(), Pair { a: 0, b: 1, distance: 0 });
    assert!(index.space().metric().reset() <= 16 * 50_000);
}

#[test]
fn an_error_names_the_first_bad_query() {
    let index = Scan::new(Space::vectors([[0.0], [1.0]], Euclidean).unwrap()).unwrap();
    let mut queries = vec![[0.0]; 1000];
    (queries[300], queries[900]) = ([f64::NAN], [f64::NAN]);
    let batch = index.search_batch(&queries, &Request::nearest(1));
    assert!(matches!(batch, Err(Error::InBatch { position: 300, .. })));

    let pairs: Vec<_> = index.pairs_with(&queries, 0.0).collect();
    assert!(matches!(pairs[300..], [Err(Error::InBatch { position: 300, .. })]));
    assert!(matches!(index.pairs(-1.0).collect::<Vec<_>>()[..], [Err(Error::Parameter { .. })]));
    assert!(matches!(index.groups(f64::NAN), Err(Error::Parameter { .. })));
    assert!(matches!(index.neighbors(&[]).collect::<Vec<_>>()[..], [Err(Error::Query(_))]));
}

#[test]
fn an_item_is_removed_once() {
    let mut index = Updatable::new(Scan::new(Space::new([5_u64; 100], Hamming).unwrap()).unwrap());
    assert_eq!([index.remove(57), index.remove(57)], [true, false]);
    assert_eq!(index.within(&5, 0).unwrap().len(), 99);
}

#[test]
fn churn_keeps_memory_bounded() {
    let mut index = Updatable::new(Scan::new(Space::new(0..50_u64, Hamming).unwrap()).unwrap());
    for id in 0..100_000 {
        assert!(index.remove(id));
        assert_eq!(index.insert(&(id as u64)).unwrap(), id + 50);
        assert!(index.bytes() < 1000);
    }
    let mut ids: Vec<_> = index.nearest(&0, 99).unwrap().iter().map(|hit| hit.id).collect();
    ids.sort_unstable();
    assert!(ids.into_iter().eq(100_000..100_050));
}

#[test]
fn a_refused_insertion_changes_nothing() {
    let empty = Space::vectors(Vec::<[f32; 2]>::new(), Euclidean).unwrap();
    let mut index = Updatable::new(Scan::new(empty).unwrap());
    let uneven: [&[f32]; 2] = [&[0.0, 1.0], &[2.0]];
    assert!(matches!(index.extend(uneven), Err(Error::Item { id: 1, .. })));
    assert_eq!(index.extend(&[[0.0, 1.0], [2.0, 3.0]]).unwrap(), 0..2);
    for bad in [&[1.0][..], &[1.0, f32::NAN]] {
        assert!(matches!(index.insert(bad), Err(Error::Item { id: 2, .. })));
    }
    assert_eq!((index.len(), index.insert(&[4.0, 5.0]).unwrap()), (2, 2));
}

#[test]
fn a_metric_is_tested_as_items_arrive() {
    let squared = metric_fn(|a: &u32, b: &u32| a.abs_diff(*b).pow(2));
    let mut index = Updatable::new(Scan::new(Space::new([], squared).unwrap()).unwrap());
    index.extend(&[0, 0]).unwrap();
    index.remove(0);
    index.insert(&1).unwrap();
    let Err(Error::NotAMetric { items, .. }) = index.insert(&2) else { panic!("accepted") };
    assert_eq!(items, [3, 1, 2]);
}

#[test]
fn filtered_jobs_counts_and_clusters_match_their_definitions() {
    let codes: Vec<u64> =
        (0..6000_u64).map(|i| (i * i).wrapping_mul(0x9e37_79b9_7f4a_7c15) >> 46).collect();
    let index = Scan::new(Space::new(codes.clone(), Hamming).unwrap()).unwrap();
    let kept = index.filtered(|id| id % 5 != 0);
    let ids: Vec<usize> = kept.ids().collect();
    let near = |a: usize| {
        ids.iter().copied().filter(|&b| (codes[a] ^ codes[b]).count_ones() <= 2).collect::<Vec<_>>()
    };

    let counts: Vec<_> = ids.iter().map(|&id| near(id).len() - 1).collect();
    assert_eq!(kept.neighbor_counts(2).unwrap(), counts);
    assert_eq!(kept.count_within(&codes[1], 2).unwrap(), counts[0] + 1);
    assert!(kept.neighbor_graph(3).unwrap().concat().iter().all(|hit| hit.id % 5 != 0));

    let (mut claimed, mut expected) = (vec![false; codes.len()], Vec::new());
    for &leader in ids.iter().rev() {
        if !std::mem::replace(&mut claimed[leader], true) {
            let members =
                near(leader).into_iter().filter(|&id| !std::mem::replace(&mut claimed[id], true));
            expected.push([leader].into_iter().chain(members).collect::<Vec<_>>());
        }
    }
    assert_eq!(kept.clusters(2, ids.iter().copied().rev()).unwrap(), expected);
    assert!(kept.clusters(2, [5]).is_err());
}

#[test]
fn a_batch_of_bit_strings_has_the_single_queries_hits() {
    for bytes in [9, 32, 70] {
        let string = |i: u64| {
            (0..bytes)
                .map(|at| {
                    (((i % 400 * 71 + at).pow(2).wrapping_mul(0x9e37_79b9_7f4a_7c15)) >> 56) as u8
                })
                .collect()
        };
        let strings: Vec<Vec<u8>> = (0..700).map(string).collect();
        let index = Scan::new(Space::bits(&strings, Hamming).unwrap()).unwrap();
        let (queries, radius): (Vec<_>, _) = (index.space().iter().collect(), 3 * bytes as u32);
        for request in [Request::nearest(3), Request::within(radius).filter(|id| id % 3 > 0)] {
            for (answer, query) in
                index.search_batch(&queries, &request).unwrap().iter().zip(&queries)
            {
                assert_eq!(answer.neighbors, index.search(query, &request).unwrap().neighbors);
            }
        }
        let hits: usize =
            queries.iter().map(|query| index.count_within(query, radius).unwrap() - 1).sum();
        assert_eq!(2 * index.pairs(radius).count(), hits);
    }
}

#[test]
fn repeated_filters_and_allow_lists_all_apply() {
    let index = Scan::new(Space::new(0..30_u64, Hamming).unwrap()).unwrap();
    let find_ids = |request: Request<'_, u32>| {
        let hits = index.search(&0, &request).unwrap().neighbors;
        let mut ids: Vec<usize> = hits.iter().map(|hit| hit.id).collect();
        ids.sort_unstable();
        ids
    };
    let all = Request::nearest(30);
    assert_eq!(find_ids(all.filter(|id| id % 2 == 0).filter(|id| id % 7 == 0)), [0, 14, 28]);
    assert_eq!(find_ids(all.among([1, 2, 3]).among([2, 3, 4])), [2, 3]);
    assert_eq!(find_ids(all.among([1, 2, 3]).filter(|id| id != 2).among([2, 3, 4])), [3]);
}

#[test]
fn job_context_cancels_updates_and_joins() {
    use metric_core::{Error, JobContext};

    let mut index = Updatable::new(Scan::new(Space::new(0..1000_u64, Hamming).unwrap()).unwrap());
    let new_items = Vec::from_iter(0..1000);
    JobContext::new(|| true).run(|| {
        assert!(matches!(index.extend(&new_items), Err(Error::Cancelled)));
        assert!(matches!(index.compact(), Err(Error::Cancelled)));
        assert!(matches!(index.groups(1), Err(Error::Cancelled)));
        assert!(matches!(index.neighbor_graph(1), Err(Error::Cancelled)));
    });
    assert_eq!(index.len(), 1000);
    assert_eq!(index.groups(1).unwrap().len(), 1);
}
