//! Vantage-point trees. They get our distance code, prepared queries included.

use std::cell::RefCell;
use std::path::Path;

use acap::vp::FlatVpTree;
use acap::{NearestNeighbors, Proximity};
use anyhow::{Result, bail};
use metric_core::items::Item;
use metric_core::prelude::*;
use metric_core::{Distance, Prepared};
use vpsearch::{BestCandidate, MetricSpace};

use crate::bench::{Best, build, lines, numbers};
use crate::closures::{Closure, city_block, frechet};
use crate::protocol::Job;

pub fn run(job: &Job) -> Result<()> {
    let floats = |path: &Path| Ok(numbers::<f32>(path)?.chunks(job.width).collect());
    let bits = |path: &Path| Ok(numbers::<u8>(path)?.chunks(job.width).map(Bits::new).collect());
    match job.metric.as_str() {
        "levenshtein" => race(job, lines, Levenshtein),
        "euclidean" => race(job, floats, Euclidean),
        "jaccard" => race(job, bits, Jaccard),
        "frechet" => race(job, floats, metric_fn(frechet as Closure)),
        "city-block" => race(job, floats, metric_fn(city_block as Closure)),
        metric => bail!("no tree is compiled for {metric}"),
    }
}

fn race<T: Item + ?Sized + 'static, M: Metric<T> + Copy + 'static>(
    job: &Job,
    read: impl Fn(&Path) -> Result<Vec<&'static T>>,
    metric: M,
) -> Result<()> {
    let (items, queries, k) = (read(&job.items)?, read(&job.queries)?, job.k()?);
    let points = || items.iter().zip(0..).map(|(&item, id)| Point { item, id, metric });
    let metric: &'static M = Box::leak(metric.into());
    let prepare = |query: &'static T| {
        let mut prepared = metric.prepare(query);
        let distance = move |item: &T| {
            prepared.distance_with_cutoff(item, Distance::UNBOUNDED).map_or(f32::MAX, narrow)
        };
        Query(RefCell::new(Box::new(distance)))
    };
    if job.peer == "acap" {
        let built = build(|| Ok(FlatVpTree::balanced(points())))?;
        let search = |query: &&'static T| built.index.k_nearest(&prepare(query), k);
        job.trial("flat VP-tree", &built, &queries, search, |hits| {
            hits.iter().map(|hit| hit.item.id as usize).collect()
        })?;
    } else {
        let built = build(|| {
            Ok(vpsearch::Tree::new_with_user_data_ref(&points().collect::<Vec<_>>(), &None))
        })?;
        let search = |&item: &&'static T| {
            let needle = Point { item, id: 0, metric: *metric };
            built.index.find_nearest_custom(&needle, &Some(prepare(item)), Best::new(k))
        };
        job.trial("VP-tree", &built, &queries, search, Best::ids)?;
    }
    Ok(())
}

fn narrow(distance: impl Distance) -> f32 {
    distance.to_f64() as f32
}

struct Point<T: ?Sized + 'static, M> {
    item: &'static T,
    id: u32,
    metric: M,
}

type Measure<T> = Box<dyn FnMut(&T) -> f32>;

struct Query<T: ?Sized>(RefCell<Measure<T>>);

impl<T: ?Sized, M: Copy> Clone for Point<T, M> {
    fn clone(&self) -> Self {
        Self { ..*self }
    }
}

impl<T: Item + ?Sized, M: Metric<T>> Proximity for Point<T, M> {
    type Distance = f32;

    fn distance(&self, other: &Self) -> f32 {
        narrow(self.metric.distance(self.item, other.item))
    }
}

impl<T: ?Sized, M> Proximity<Point<T, M>> for Query<T> {
    type Distance = f32;

    fn distance(&self, point: &Point<T, M>) -> f32 {
        self.0.borrow_mut()(point.item)
    }
}

impl<T: Item + ?Sized, M: Metric<T>> acap::Metric for Point<T, M> {}
impl<T: ?Sized, M> acap::Metric<Point<T, M>> for Query<T> {}

impl<T: Item + ?Sized, M: Metric<T>> MetricSpace for Point<T, M> {
    /// The query, once the tree is built.
    type UserData = Option<Query<T>>;
    type Distance = f32;

    fn distance(&self, other: &Self, query: &Self::UserData) -> f32 {
        query
            .as_ref()
            .map_or_else(|| Proximity::distance(self, other), |query| query.distance(other))
    }
}

impl<T: Item + ?Sized, M: Metric<T> + Copy> BestCandidate<Point<T, M>, ()> for Best {
    type Output = Self;

    fn consider(&mut self, _: &Point<T, M>, distance: f32, id: usize, _: &Option<Query<T>>) {
        self.offer(distance, id);
    }

    fn distance(&self) -> f32 {
        self.reach
    }

    fn result(self, _: &Option<Query<T>>) -> Self {
        self
    }
}
