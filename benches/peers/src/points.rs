//! Indexes of points in few dimensions.

use std::num::NonZero;

use anyhow::{Context, Result, bail};
use kiddo::{Eytzinger, SquaredEuclidean, VecOfArenasTree};
use metric_core::prelude::Haversine;
use spade::{DelaunayTriangulation, HasPosition, HierarchyHintGenerator, Point2, Triangulation};

use crate::bench::{build, numbers};
use crate::protocol::Job;

/// Races a tree of `$float`s on rows of `$row`. `$point` and `$distance` are on the clock.
/// A macro, because kiddo's bounds on a generic coordinate would take more lines than this.
macro_rules! kd_tree {
    ($job:expr, $row:ty => [$float:ty; $dimension:literal], $point:expr, $distance:expr) => {{
        kd_tree!($job, $row => [$float; $dimension], $point, $distance, 16);
        kd_tree!($job, $row => [$float; $dimension], $point, $distance, 32);
    }};
    ($job:expr, $row:ty => [$float:ty; $dimension:literal], $point:expr, $distance:expr, $bucket:literal) => {{
        let (items, queries) = (numbers::<$row>(&$job.items)?, numbers::<$row>(&$job.queries)?);
        let built = build(|| {
            let points: Vec<[$float; $dimension]> = items.iter().map($point).collect();
            Ok(VecOfArenasTree::<$float, u32, Eytzinger, $dimension, $bucket>::new_from_slice(&points)?)
        })?;
        let (tree, setting) = (&built.index, concat!(stringify!($float), ", buckets of ", $bucket));
        let k = NonZero::new($job.k()?).context("k is 0")?;
        if k.get() == 1 {
            let search = |query: &$row| {
                let hit =
                    tree.query(&$point(query)).nearest_one::<SquaredEuclidean<$float>>().execute();
                (hit.item, $distance(hit.distance))
            };
            $job.trial(setting, &built, queries, search, |hit| vec![hit.0 as usize])?;
        } else {
            let search = |query: &$row| {
                let mut hits =
                    tree.query(&$point(query)).nearest_n::<SquaredEuclidean<$float>>(k).execute();
                hits.iter_mut().for_each(|hit| hit.distance = $distance(hit.distance));
                hits
            };
            $job.trial(setting, &built, queries, search, |hits| {
                hits.iter().map(|hit| hit.item as usize).collect()
            })?;
        }
    }};
}

/// Races on the globe, from degrees to kilometres.
macro_rules! globe {
    ($job:expr, $float:ty) => {{
        let unit_vector = |place: &[f64; 2]| {
            let [lat, lon] = place.map(|degrees| (degrees as $float).to_radians().sin_cos());
            [lat.1 * lon.1, lat.1 * lon.0, lat.0]
        };
        let kilometres = |square: $float| 2.0 * Haversine::RADIUS as $float * (square.sqrt() / 2.0).asin();
        kd_tree!($job, [f64; 2] => [$float; 3], unit_vector, kilometres)
    }};
}

pub fn kiddo(job: &Job) -> Result<()> {
    match (job.metric.as_str(), job.width) {
        ("haversine", _) => {
            globe!(job, f32);
            globe!(job, f64);
        }
        ("euclidean", 8) => kd_tree!(job, [f32; 8] => [f32; 8], Clone::clone, f32::sqrt),
        (metric, dimension) => bail!("no tree is compiled for {metric} in {dimension} dimensions"),
    }
    Ok(())
}

struct Site(Point2<f32>, u32);

impl HasPosition for Site {
    type Scalar = f32;

    fn position(&self) -> Point2<f32> {
        self.0
    }
}

pub fn spade(job: &Job) -> Result<()> {
    type Hierarchy = DelaunayTriangulation<Site, (), (), (), HierarchyHintGenerator<f32>>;
    let items = numbers::<[f32; 2]>(&job.items)?;
    let sites = || items.iter().zip(0..).map(|(&point, id)| Site(point.into(), id)).collect();
    let built = build(|| Ok(Hierarchy::bulk_load(sites())?))?;
    let search =
        |&query: &[f32; 2]| built.index.nearest_neighbor(query.into()).map(|site| site.data().1);
    let ids = |id: Option<u32>| id.iter().map(|&id| id as usize).collect();
    job.trial("with its hierarchy", &built, numbers(&job.queries)?, search, ids).map(drop)
}
