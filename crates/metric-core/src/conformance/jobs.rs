//! Joins, updates and saving, which the core writes once, on top of this index.

use std::collections::BTreeMap;

use rand::RngExt;

use super::Suite;
use super::agreement::{Hit, check_query, oracle, plain, refs};
use crate::Distance;
use crate::algorithm::TypedAlgorithm;
use crate::items::{Item, Push};
use crate::prelude::*;

impl<B: Builder> Suite<B> {
    /// Points in the plane with many ties, and some crowds.
    pub(super) fn lattice(&self, count: usize) -> Vec<[f64; 2]> {
        let rng = &mut self.rng(30);
        let point = |number: usize| {
            let side = if number.is_multiple_of(2) { 2 } else { 40 };
            [(); 2].map(|()| f64::from(rng.random_range(0..side)) * 0.1)
        };
        (0..count).map(point).collect()
    }

    /// Hashes with many near duplicates.
    pub(super) fn hashes(&self, count: usize) -> Vec<u64> {
        let rng = &mut self.rng(31);
        let originals: Vec<u64> = (0..count / 8 + 1).map(|_| rng.random()).collect();
        let copy = |_| {
            let noise = (0..5).fold(u64::MAX, |noise, _| noise & rng.random::<u64>());
            originals[rng.random_range(0..originals.len())] ^ noise
        };
        (0..count).map(copy).collect()
    }

    /// Joins and updates, on points in the plane.
    pub fn point_jobs(&self)
    where
        B::Structure: TypedAlgorithm<[f64], Counted<Euclidean>>,
    {
        self.jobs(Euclidean, &refs::<[f64]>(&self.lattice(self.at_most(600))), 0.1);
    }

    /// Joins and updates, on hashes.
    pub fn hash_jobs(&self)
    where
        B::Structure: TypedAlgorithm<u64, Counted<Hamming>>,
    {
        self.jobs(Hamming, &refs(&self.hashes(400)), 3);
        self.jobs(Hamming, &refs(&[0b0000, 0b0011, 0b1111]), 2);
        self.jobs(Hamming, &refs(&[0b1111, 0b0000, 0b0011]), 2);
        self.jobs(Hamming, &refs(&[4, 4, 4, 9]), 0);
    }

    /// Checks each join on an index of `items`, and then each query and join as they come and go.
    pub fn jobs<T, M>(&self, metric: M, items: &[&T], radius: M::Distance)
    where
        T: Item<Store: Push<T>> + ?Sized,
        M: Metric<T> + Clone,
        B::Structure: TypedAlgorithm<T, Counted<M>>,
    {
        let space = Space::copied(items.iter().copied(), Counted::new(metric.clone())).unwrap();
        let Some(index) = self.build(space.clone(), 0) else { return };
        let mut live: BTreeMap<usize, &T> = items.iter().copied().enumerate().collect();
        check_joins(&index, &metric, &live, radius);

        let (mut index, rng) = (Updatable::new(index), &mut self.rng(32));
        for step in 0..items.len() {
            let item = items[rng.random_range(0..items.len())];
            assert_eq!(index.insert(item).unwrap(), items.len() + step);
            live.insert(items.len() + step, item);
            for _ in 0..2 {
                let id = rng.random_range(0..items.len() + step + 2);
                assert_eq!(index.remove(id), live.remove(&id).is_some());
                assert!(index.get(id).is_none() && index.len() == live.len());
            }
            if step % 23 == 0 {
                let all = oracle(&metric, live.iter().map(|(&id, &item)| (id, item)), item);
                check_query(&index, item, &all, all.len() / 3, &|| space.metric().reset());
            }
        }
        check_joins(&index, &metric, &live, radius);
    }
}

fn check_joins<T: Item + ?Sized, M: Metric<T>>(
    index: &dyn MetricIndex<Item = T, Distance = M::Distance>,
    metric: &M,
    items: &BTreeMap<usize, &T>,
    radius: M::Distance,
) {
    assert!(index.ids().eq(items.keys().copied()));
    let list = |item| oracle(metric, items.iter().map(|(&id, &item)| (id, item)), item);
    let lists: Vec<(usize, Vec<Hit>)> = items.iter().map(|(&id, item)| (id, list(item))).collect();
    let within = |(a, hits): (usize, &Vec<Hit>)| {
        let near = hits.iter().filter(|hit| hit.1 <= radius.to_f64());
        near.map(|&(b, distance)| Pair { a, b, distance: Distance::from_f64(distance) }).collect()
    };
    let both_ways: Vec<Vec<Pair<_>>> = lists.iter().map(|(a, hits)| within((*a, hits))).collect();
    let expected: Vec<_> = both_ways.into_iter().flatten().filter(|pair| pair.a < pair.b).collect();
    let pairs: Vec<_> = index.pairs(radius).map(Result::unwrap).collect();
    if !index.is_exact() {
        let mut rest = expected.iter();
        return assert!(pairs.iter().all(|pair| rest.any(|other| other == pair)), "false pairs");
    }
    assert_eq!(pairs, expected);
    assert_eq!(index.groups(radius).unwrap(), components(&expected));

    let queries: Vec<&T> = items.values().copied().take(40).collect();
    let between: Vec<_> =
        index.pairs_with::<T>(queries.iter().copied(), radius).map(Result::unwrap).collect();
    let of_queries = lists.iter().take(40).map(|(_, hits)| hits).enumerate().flat_map(within);
    assert_eq!(between, of_queries.collect::<Vec<_>>());

    let batch = index.search_batch(&queries, &Request::nearest(3)).unwrap();
    assert_eq!(batch.len(), queries.len());
    for (answer, (_, all)) in batch.iter().zip(&lists) {
        assert_eq!(plain(&answer.neighbors), all[..all.len().min(3)]);
    }
    let graph = index.neighbor_graph(2).unwrap();
    assert_eq!(graph.len(), lists.len());
    for (hits, (id, all)) in graph.iter().zip(&lists) {
        assert!(plain(hits).iter().eq(all.iter().filter(|hit| hit.0 != *id).take(2)), "item {id}");
    }
    if let Some(query) = queries.first() {
        let in_turn: Vec<_> = index.neighbors(query).map(Result::unwrap).collect();
        assert_eq!(plain(&in_turn), lists[0].1);
    }
}

/// The groups that the pairs connect, by spreading the least id until nothing changes.
fn components<D>(pairs: &[Pair<D>]) -> Vec<Vec<usize>> {
    let mut least: BTreeMap<usize, usize> =
        pairs.iter().flat_map(|pair| [(pair.a, pair.a), (pair.b, pair.b)]).collect();
    let mut changed = true;
    while std::mem::take(&mut changed) {
        for pair in pairs {
            let (a, b) = (least[&pair.a], least[&pair.b]);
            if a != b {
                least.extend([(pair.a, a.min(b)), (pair.b, a.min(b))]);
                changed = true;
            }
        }
    }
    let mut groups: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
    least.into_iter().for_each(|(id, least)| groups.entry(least).or_default().push(id));
    groups.into_values().collect()
}
