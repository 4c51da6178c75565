//! Neighbors one at a time, by searching again with `k` doubled.

use super::{MetricIndex, Neighbor, Request};
use crate::error::Result;

const FIRST_K: usize = 8;

pub(super) fn iterate_neighbors<I: MetricIndex + ?Sized>(
    index: &I,
    query: &I::Item,
) -> impl Iterator<Item = Result<Neighbor<I::Distance>>> {
    let mut next_k = Some(FIRST_K);
    let mut last_key = None;
    let rounds = std::iter::from_fn(move || {
        let k = next_k.take()?;
        let hits = match index.search(query, &Request::nearest(k)) {
            Ok(answer) => answer.neighbors,
            Err(error) => return Some(vec![Err(error)]),
        };
        next_k = (hits.len() == k).then(|| k.saturating_mul(2));
        // An approximate index may revise its earlier hits, so they are skipped by key and not by count.
        let get_key = |hit: &Neighbor<I::Distance>| Some((hit.distance, hit.id));
        let new_hits = &hits[hits.partition_point(|hit| get_key(hit) <= last_key)..];
        last_key = new_hits.last().map_or(last_key, get_key);
        Some(new_hits.iter().copied().map(Ok).collect())
    });
    rounds.flatten()
}
