//! The edges of the Delaunay triangulation, from spade.

use std::cmp::Reverse;

use metric_core::algorithm::{Build, Result};
use rand::RngExt;
use spade::{DelaunayTriangulation, Point2, Triangulation};

use crate::transform::Point;

/// The edges between these points. They must be distinct and transformed, and should be
/// ordered so that near ones are close together.
pub(crate) fn compute_edges(build: &Build<'_>, points: &[Point]) -> Result<Vec<[u32; 2]>> {
    // Rounds of random samples, each eight times the last, keep the flips few on any input, and
    // the order within a round keeps each search short. spade's bulk load is quadratic on points
    // that are mostly in a line.
    let rng = &mut build.rng();
    let mut order = Vec::from_iter(0..points.len() as u32);
    order.sort_by_cached_key(|_| Reverse(rng.random::<u32>().trailing_zeros() / 3));

    let mut triangulation = DelaunayTriangulation::<Point2<f64>>::with_capacity(
        points.len(),
        3 * points.len(),
        2 * points.len(),
    );
    let get_point = |site: u32| Point2::from(points[site as usize]);
    for inserted_count in 0..order.len() {
        // Insertions are slow until there is a triangle, so the third point must make one.
        if inserted_count == 2
            && let Some(edge) = triangulation.directed_edges().next()
        {
            match order.iter().position(|&site| !edge.side_query(get_point(site)).is_on_line()) {
                Some(apex) => order.swap(2, apex),
                None => return Ok(connect_collinear(points, order)),
            }
        }
        if inserted_count % 4096 == 0 {
            build.progress("triangulating", inserted_count, order.len())?;
        }
        triangulation
            .insert(get_point(order[inserted_count]))
            .expect("the transform keeps points in range");
    }
    // Vertices are numbered in order of insertion.
    let edges = triangulation.undirected_edges();
    Ok(edges.map(|edge| edge.vertices().map(|vertex| order[vertex.index()])).collect())
}

/// The edges between points on one line.
fn connect_collinear(points: &[Point], mut sites: Vec<u32>) -> Vec<[u32; 2]> {
    sites.sort_unstable_by(|&a, &b| {
        let a = points[a as usize];
        let b = points[b as usize];
        a[0].total_cmp(&b[0]).then(a[1].total_cmp(&b[1]))
    });
    sites.array_windows().copied().collect()
}
