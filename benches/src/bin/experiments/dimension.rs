//! Where each index stops beating the scan, as the dimension grows.

use std::hint::black_box;
use std::path::Path;
use std::time::{Duration, Instant};

use anyhow::{Result, ensure};
use benches::generate;
use metric_core::Error;
use metric_core::prelude::*;
use metric_search::Auto;

use crate::plot::{Figure, Line, Panel, Scale};
use crate::print_table;

const ITEMS: usize = 10_000;
const QUERIES: usize = 100;
const K: usize = 10;
const DIMENSIONS: [usize; 8] = [2, 4, 8, 12, 16, 24, 32, 64];

const FAMILIES: [(&str, &[&str]); 3] = [
    ("matrix methods", &["laesa", "tlaesa", "aesa", "shapiro"]),
    ("walks and hashing", &["orchard", "satree", "delaunay", "lsh"]),
    ("trees", &["kd", "ball", "sr", "quad"]),
];

/// One index on one shape of data, at each dimension that it serves.
struct Record {
    microseconds: Line,
    distances: Line,
    recall: Line,
}

pub fn run(images: &Path) -> Result<()> {
    let uniform = sweep("uniform", generate::uniform)?;
    let clustered = sweep("clustered", generate::clustered)?;
    let shapes = [("Uniform", &uniform), ("Clustered", &clustered)];

    let draw = |file: &str, y_name, line: fn(&Record) -> &Line| {
        let mut panels = Vec::new();
        for (shape, records) in shapes {
            let mut lines = records.iter().map(|record| line(record).clone());
            let baseline = lines.next();
            panels.extend(FAMILIES.map(|(family, members)| Panel {
                title: format!("{shape}: {family}"),
                baseline: baseline.clone(),
                lines: lines.by_ref().take(members.len()).collect(),
            }));
        }
        let (x_scale, y_scale, columns) = (Scale::Log, Scale::Log, FAMILIES.len());
        let (x_name, x_ticks) = ("dimension", &DIMENSIONS[..]);
        Figure { x_name, y_name, x_scale, y_scale, x_ticks, columns, panels }
            .draw(&images.join(file))
    };
    draw("dimension-time.svg", "microseconds per query", |record| &record.microseconds)?;
    draw("dimension-distances.svg", "distances per query", |record| &record.distances)?;

    for (shape, records) in shapes {
        let print = |what, decimals, lines: Vec<Line>| {
            print_table(&format!("{shape}: {what}"), &DIMENSIONS, &lines, decimals);
        };
        print(
            "microseconds",
            1,
            records.iter().map(|record| record.microseconds.clone()).collect(),
        );
        print("distances", 0, records.iter().map(|record| record.distances.clone()).collect());
        let recalls = records.iter().map(|record| record.recall.clone());
        print("recall", 3, recalls.filter(|line| !line.points.is_empty()).collect());
    }
    Ok(())
}

/// The record of the scan, and then of each index.
fn sweep(shape: &str, generate: fn(usize, usize) -> Vec<Vec<f32>>) -> Result<Vec<Record>> {
    let indexes = ["scan"].iter().chain(FAMILIES.iter().flat_map(|family| family.1));
    let blank = |&name: &&'static str| Record {
        microseconds: Line::new(name),
        distances: Line::new(name),
        recall: Line::new(name),
    };
    let mut records: Vec<_> = indexes.clone().map(blank).collect();
    for dimension in DIMENSIONS {
        eprintln!("{shape}, {dimension} dimensions");
        let rows = generate(ITEMS + QUERIES, dimension);
        let (points, queries) = (Space::vectors(&rows[..ITEMS], Euclidean)?, &rows[ITEMS..]);
        let truth = Scan::new(points.clone())?.search_batch(queries, &Request::nearest(K))?;

        for (name, record) in indexes.clone().zip(&mut records) {
            let index = match Auto::builder().index(name).build(points.clone()) {
                Err(Error::Unsupported { .. }) => continue,
                built => built?,
            };
            let (mut distances, mut found) = (0, 0);
            for (answer, truth) in
                index.search_batch(queries, &Request::nearest(K))?.iter().zip(&truth)
            {
                let agrees = answer.neighbors == truth.neighbors;
                ensure!(agrees || !index.is_exact(), "{name} disagrees with the scan");
                let kth = truth.neighbors[K - 1].distance;
                found += answer.neighbors.iter().filter(|hit| hit.distance <= kth).count();
                distances += answer.stats.distances();
            }
            record.distances.points.push((dimension, distances as f64 / QUERIES as f64));
            record.microseconds.points.push((dimension, microseconds(&index, queries)?));
            if !index.is_exact() {
                record.recall.points.push((dimension, found as f64 / (K * QUERIES) as f64));
            }
        }
    }
    Ok(records)
}

/// The mean time of a query on one thread, in the best of the passes that fit in a moment.
fn microseconds(index: &Auto<[f32], Euclidean>, queries: &[Vec<f32>]) -> Result<f64> {
    let (start, mut best) = (Instant::now(), Duration::MAX);
    while start.elapsed() < Duration::from_millis(80) {
        let pass = Instant::now();
        for query in queries {
            black_box(index.nearest(query, K)?);
        }
        best = best.min(pass.elapsed());
    }
    Ok(best.as_secs_f64() * 1e6 / queries.len() as f64)
}
