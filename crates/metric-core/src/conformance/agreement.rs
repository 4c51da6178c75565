//! The comparison of an index with the naive oracle.

use rand::SeedableRng;
use rand::seq::SliceRandom;

use super::Suite;
use crate::algorithm::{Rng, TypedAlgorithm};
use crate::items::{Item, Push};
use crate::prelude::*;
use crate::{Answer, Distance, Error, Indexed};

/// A hit as the tests write it: an id and a distance.
pub(super) type Hit = (usize, f64);

pub(super) fn plain<D: Distance>(hits: &[Neighbor<D>]) -> Vec<Hit> {
    hits.iter().map(|hit| (hit.id, hit.distance.to_f64())).collect()
}

/// Every item, by distance and then id.
pub(super) fn oracle<'a, T, M>(
    metric: &M,
    items: impl Iterator<Item = (usize, &'a T)>,
    query: &T,
) -> Vec<Hit>
where
    T: Item + ?Sized + 'a,
    M: Metric<T>,
{
    let mut all: Vec<Hit> =
        items.map(|(id, item)| (id, metric.distance(query, item).to_f64())).collect();
    sort(&mut all);
    all
}

/// What one query asks for.
#[derive(Clone, Copy, Debug)]
pub(super) struct Ask {
    k: usize,
    radius: f64,
    filtered: bool,
    budget: u64,
    epsilon: f64,
}

fn keep(id: usize) -> bool {
    id % 3 == 1
}

impl Ask {
    /// Each kind of query. Most radii are distances that occur, so that they test the boundary. The
    /// others exceed every distance, some of them even the way to the antipode of a sphere.
    fn all_kinds(all: &[Hit], held: u64) -> Vec<Self> {
        let any = Self {
            k: usize::MAX,
            radius: f64::INFINITY,
            filtered: false,
            budget: u64::MAX,
            epsilon: 0.0,
        };
        let at = |rank: usize| all.get(rank).or(all.last()).map_or(0.0, |hit| hit.1);
        let mut asks: Vec<Self> = [1, 2, 10, 70].map(|k| Self { k, ..any }).into();
        asks.extend([0.0, at(0), at(1), at(4), at(40)].map(|radius| Self { radius, ..any }));
        let farthest = at(usize::MAX);
        let wide = [1.12 * farthest, 1.25 * farthest, 3.5, 25_000.0, 1e30];
        asks.extend(wide.map(|radius| Self { radius, ..any }));
        asks.extend([
            Self { k: 5, radius: at(2), ..any },
            Self { k: 5, radius: at(20), ..any },
            Self { k: 4, filtered: true, ..any },
            Self { radius: at(12), filtered: true, ..any },
            Self { k: 3, epsilon: 0.5, ..any },
            Self { k: 3, budget: 0, ..any },
            Self { k: 3, budget: 25, ..any },
            Self { k: 3, budget: held, ..any },
        ]);
        asks
    }

    fn request<D: Distance>(self) -> Request<'static, D> {
        let request = Request::nearest(self.k)
            .radius(D::from_f64(self.radius))
            .budget(self.budget)
            .epsilon(self.epsilon);
        if self.filtered { request.filter(keep) } else { request }
    }

    fn judge<D: Distance>(self, answer: &Answer<D>, all: &[Hit], exact_index: bool, held: u64) {
        let allowed = all
            .iter()
            .copied()
            .filter(|&(id, distance)| distance <= self.radius && (!self.filtered || keep(id)));
        let expected: Vec<Hit> = allowed.clone().take(self.k).collect();
        let found = plain(&answer.neighbors);
        assert!(answer.stats.calls <= self.budget, "over budget: {self:?}");

        let enough_budget = self.budget >= held;
        if answer.exact || exact_index && enough_budget && self.epsilon == 0.0 {
            assert_eq!(found, expected, "{self:?}");
            assert!(answer.exact, "an exact answer does not say so: {self:?}");
        }
        // Even an inexact answer has true distances, in order, each item once.
        let mut rest = allowed;
        assert!(
            found.len() <= self.k && found.iter().all(|hit| rest.any(|other| other == *hit)),
            "{self:?}: {found:?}"
        );
        if exact_index && enough_budget {
            assert_eq!(found.len(), expected.len(), "{self:?}");
            let near_enough = |(found, best): (&Hit, &Hit)| {
                found.1 <= best.1 + (self.epsilon + 1e-12) * best.1.abs()
            };
            assert!(
                found.iter().zip(&expected).all(near_enough),
                "{self:?}: {found:?} for {expected:?}"
            );
        }
    }
}

/// Checks every kind of query against `all`, the oracle's list. `calls` returns the metric's count
/// of calls and resets it. The index may still hold `removed` items, and spend calls on them.
pub(super) fn check_query<T: Item + ?Sized, D: Distance>(
    index: &dyn MetricIndex<Item = T, Distance = D>,
    query: &T,
    all: &[Hit],
    removed: usize,
    calls: &dyn Fn() -> u64,
) {
    let held = (all.len() + removed) as u64;
    for mut ask in Ask::all_kinds(all, held) {
        ask.radius = D::from_f64(ask.radius).to_f64();
        calls();
        let answer =
            index.search(query, &ask.request()).unwrap_or_else(|error| panic!("{ask:?}: {error}"));
        assert_eq!(answer.stats.calls, calls(), "the index miscounts its calls: {ask:?}");
        ask.judge(&answer, all, index.is_exact(), held);
    }
}

/// Checks some rows of the algorithm's own self-join and k-NN graph, if it has them. `list_hits` gives
/// the oracle's list for an item.
fn check_hooks<T: Item + ?Sized, D: Distance>(
    index: &dyn MetricIndex<Item = T, Distance = D>,
    list_hits: &dyn Fn(usize) -> Vec<Hit>,
) {
    const K: usize = 3;
    if index.len() <= K {
        return;
    }
    // This radius is a distance that occurs, so it tests the boundary.
    let (_, radius) = list_hits(0)[K];
    let pairs = index.find_pairs_by_hook(radius).unwrap().map(|lists| lists.concat());
    let graph = index.find_graph_by_hook(K).unwrap();
    if pairs.is_none() && graph.is_none() {
        return;
    }
    for id in (0..index.len()).step_by(index.len().div_ceil(40)) {
        let all = list_hits(id);
        if let Some(pairs) = &pairs {
            let found =
                pairs.iter().filter(|pair| pair.a == id).map(|pair| (pair.b, pair.distance));
            let expected =
                all.iter().copied().filter(|&(b, distance)| b > id && distance <= radius);
            assert!(found.eq(expected), "the pairs of item {id} differ at radius {radius}");
        }
        if let Some(graph) = &graph {
            let found = graph.neighbors(id).map(|hit| (hit.id, hit.distance));
            let expected = all.iter().copied().filter(|&(b, _)| b != id).take(K);
            assert!(found.eq(expected), "the neighbors of item {id} differ");
        }
    }
}

impl<B: Builder> Suite<B> {
    pub(super) fn rng(&self, stream: u64) -> Rng {
        Rng::seed_from_u64(self.seed << 16 | stream)
    }

    /// The index, or `None` if it does not serve the space.
    pub(super) fn build<T, M>(
        &self,
        space: Space<T, M>,
        seed: u64,
    ) -> Option<Indexed<T, M, B::Structure>>
    where
        T: Item + ?Sized,
        M: Metric<T>,
        B::Structure: TypedAlgorithm<T, M>,
    {
        let built = self.try_build(space, seed)?;
        Some(built.unwrap_or_else(|error| panic!("the build failed: {error}")))
    }

    pub(super) fn try_build<T, M>(
        &self,
        space: Space<T, M>,
        seed: u64,
    ) -> Option<crate::Result<Indexed<T, M, B::Structure>>>
    where
        T: Item + ?Sized,
        M: Metric<T>,
        B::Structure: TypedAlgorithm<T, M>,
    {
        let is_served = space.is_empty() || (self.serves)(space.profile());
        match self.builder.clone().seed(self.seed + seed).build(space) {
            Err(Error::Unsupported { .. }) if !is_served => None,
            built if is_served => Some(built),
            _ => panic!("the index takes a metric that it does not declare"),
        }
    }

    /// Builds an index of `items` and checks every kind of query on it, for each of `queries`.
    /// An approximate index is held only to true distances, order and honest counts.
    pub fn agrees<T, M>(&self, metric: M, items: &[&T], queries: &[&T])
    where
        T: Item<Store: Push<T>> + ?Sized,
        M: Metric<T>,
        B::Structure: TypedAlgorithm<T, Counted<M>>,
    {
        let space = Space::copied(items.iter().copied(), Counted::new(metric)).unwrap();
        space.metric().reset();
        let Some(index) = self.build(space, items.len() as u64) else { return };
        let metric = index.space().metric();
        assert_eq!(index.build_stats().calls, metric.reset(), "the build miscounts its calls");
        for query in queries {
            let all = oracle(metric.inner(), items.iter().copied().enumerate(), query);
            check_query(&index, query, &all, 0, &|| metric.reset());
        }
        check_hooks(&index, &|id| {
            oracle(metric.inner(), items.iter().copied().enumerate(), items[id])
        });
    }

    /// Checks that a tiny input's nearest items are `expected`. Since it fits one block and reaches
    /// no pruning, checks it also among the `distant` items, in several orders.
    pub(super) fn case<T, M>(
        &self,
        metric: M,
        items: &[&T],
        distant: &[&T],
        query: &T,
        expected: &[Hit],
    ) where
        T: Item<Store: Push<T>> + ?Sized,
        M: Metric<T> + Clone,
        B::Structure: TypedAlgorithm<T, Counted<M>>,
    {
        let all = oracle(&metric, items.iter().copied().enumerate(), query);
        let matches = |(found, expected): (&Hit, &Hit)| {
            found.0 == expected.0 && (found.1 - expected.1).abs() <= 1e-7 * expected.1
        };
        assert!(
            all.len() >= expected.len() && all.iter().zip(expected).all(matches),
            "{all:?} for {expected:?}"
        );

        let queries = [&[query], items].concat();
        self.agrees(metric.clone(), items, &queries);
        let mut padded = [items, distant].concat();
        for order in 0..3 {
            self.agrees(metric.clone(), &padded, &queries[..queries.len().min(4)]);
            padded.shuffle(&mut self.rng(order));
        }
    }
}

pub(super) fn refs<T: ?Sized>(items: &[impl std::borrow::Borrow<T>]) -> Vec<&T> {
    items.iter().map(|item| item.borrow()).collect()
}

/// Apart from its generic caller, so that it is compiled once.
fn sort(hits: &mut [(usize, f64)]) {
    hits.sort_by(|a, b| a.1.total_cmp(&b.1).then(a.0.cmp(&b.0)));
}
