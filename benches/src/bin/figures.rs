//! Prints, as Markdown, the figures that are counts: the same on every machine and every run.
//!
//! `cargo run --release -p benches --bin figures -- DATA`, where the folder DATA holds
//! `rrna16s.base.fasta` and `rrna16s.queries.fasta`. Without it the genes are left out.

use std::path::{Path, PathBuf};

use anyhow::{Result, ensure};
use benches::files::read_file;
use benches::generate::uniform;
use clap::Parser;
use metric_core::items::Item;
use metric_core::prelude::*;
use metric_core::{Distance, Prepared, Profile, QueryStats};
use metric_search::Auto;
use rayon::prelude::*;

/// Prints the counted figures as Markdown, beside the published ones.
#[derive(Parser)]
struct Arguments {
    /// The folder that holds rrna16s.base.fasta and rrna16s.queries.fasta.
    data: Option<PathBuf>,
}

fn main() -> Result<()> {
    let genes = Arguments::parse().data.map(|folder| Genes::read(&folder)).transpose()?;
    println!("Distances are means per query: calls of the metric, and projections on axes.");
    println!("Every answer was checked against the scan's.");
    aesa()?;
    sa_tree()?;
    orchard()?;
    genes.map_or(Ok(()), Genes::race)
}

/// A space, its queries, and the scan's answer to each.
struct Trial<T: Item + ?Sized, M: Metric<T>> {
    space: Space<T, M>,
    queries: Space<T, M>,
    asks: Vec<Ask<M::Distance>>,
}

type Ask<D> = (Request<'static, D>, Vec<Vec<Neighbor<D>>>);

/// What one build of an index took.
struct Counts {
    bytes_per_item: f64,
    /// For each request, the means per query.
    calls: Vec<f64>,
    distances: Vec<f64>,
}

impl<T: Item + ?Sized, M: Metric<T>> Trial<T, M> {
    fn new(
        space: Space<T, M>,
        queries: Space<T, M>,
        requests: &[Request<'static, M::Distance>],
    ) -> Result<Self> {
        let (scan, all) = (Scan::new(space.clone())?, Vec::from_iter(queries.iter()));
        let mut asks = Vec::new();
        for request in requests {
            let answers = scan.search_batch(&all, request)?;
            asks.push((
                request.clone(),
                answers.into_iter().map(|answer| answer.neighbors).collect(),
            ));
        }
        Ok(Self { space, queries, asks })
    }

    fn count(&self, name: &str) -> Result<Counts> {
        self.count_seeded(name, 0)
    }

    fn count_seeded(&self, name: &str, seed: u64) -> Result<Counts> {
        let index = Auto::builder().index(name).seed(seed).build(self.space.clone())?;
        let (mut calls, mut distances) = (Vec::new(), Vec::new());
        for (request, expected) in &self.asks {
            let mut total = QueryStats::default();
            for (query, expected) in self.queries.iter().zip(expected) {
                let answer = index.search(query, request)?;
                ensure!(answer.neighbors == *expected, "an index disagrees with the scan");
                total += answer.stats;
            }
            calls.push(total.calls as f64 / expected.len() as f64);
            distances.push(total.distances() as f64 / expected.len() as f64);
        }
        Ok(Counts { bytes_per_item: index.bytes() as f64 / index.len() as f64, calls, distances })
    }
}

/// Uniform points in the unit cube, and more of them as queries.
fn cube<M: Metric<[f32], Distance = f32> + Clone>(
    (items, queries, dimension): (usize, usize, usize),
    metric: M,
    request: Request<'static, f32>,
) -> Result<Trial<[f32], M>> {
    let points = uniform(items + queries, dimension);
    let (items, queries) = points.split_at(items);
    Trial::new(Space::vectors(items, metric.clone())?, Space::vectors(queries, metric)?, &[request])
}

fn table(title: &str, note: &str, header: &[&str]) {
    println!("\n## {title}\n\n{note}\n\n| {} |", header.join(" | "));
    println!("|---{}|", "|--:".repeat(header.len() - 1));
}

fn aesa() -> Result<()> {
    table(
        "AESA",
        "The nearest of 10,000 uniform points, over 1,000 queries. The built-in metrics offer their \
         coordinates;\nthe closure offers only distances, and for L2 the promise of a Hilbert space.\n\
         The first reference figure is Barnes's (2016); the others are from a trial implementation.",
        &["Set-up", "Reference", "Classic", "Default", "Default, closure", "Bytes a cell"],
    );
    aesa_row("L2", 3, Euclidean, 5.3)?;
    aesa_row("L1", 12, Manhattan, 54.0)?;
    aesa_row("L2", 12, Euclidean, 108.0)
}

fn aesa_row(
    name: &str,
    dimension: usize,
    metric: impl Metric<[f32], Distance = f32> + Copy,
    reference: f64,
) -> Result<()> {
    let (shape, request) = ((10_000, 1000, dimension), Request::nearest(1));
    let built_in = cube(shape, metric, request.clone())?;
    let Profile { tolerance, hilbert, .. } = *built_in.space.profile();
    let closure = metric_fn(move |a: &[f32], b: &[f32]| metric.distance(a, b));
    let closure = closure.tolerance(tolerance.relative, tolerance.absolute);
    let closure = cube(shape, if hilbert { closure.hilbert() } else { closure }, request)?;

    let classic = built_in.count("aesa-classic")?.distances[0];
    let default = built_in.count("aesa")?;
    println!(
        "| D = {dimension}, {name} | {reference} | {classic:.1} | {:.1} | {:.1} | {:.2} |",
        default.distances[0],
        closure.count("aesa")?.distances[0],
        default.bytes_per_item / shape.0 as f64,
    );
    Ok(())
}

fn sa_tree() -> Result<()> {
    const ITEMS: usize = 100_000;
    const BUILDS: u64 = 10;
    table(
        "SA-tree",
        "Range queries on 100,000 uniform points under L2, as a share of the points: the mean of 10 \
         builds,\nover 200 queries. The published figures are Navarro's (2002, figure 12).",
        &["Set-up", "Published", "Classic", "Default"],
    );
    for (dimension, radius, published) in
        [(5, 0.118, 7.0), (10, 0.402, 22.6), (15, 0.668, 57.5), (20, 0.906, 86.1)]
    {
        // Under a budget the tree saves calls, and never gives up for a quicker scan.
        let trial =
            cube((ITEMS, 200, dimension), Euclidean, Request::within(radius).budget(ITEMS as u64))?;
        let share = |name: &str| -> Result<f64> {
            let count = |seed| Ok(trial.count_seeded(name, seed)?.distances[0]);
            let counts = (0..BUILDS).into_par_iter().map(count).collect::<Result<Vec<_>>>()?;
            Ok(100.0 * counts.iter().sum::<f64>() / (BUILDS as f64 * ITEMS as f64))
        };
        let (classic, default) = (share("satree-classic")?, share("satree")?);
        println!(
            "| D = {dimension}, radius {radius} | {published:.1}% | {classic:.1}% | {default:.2}% |"
        );
    }
    Ok(())
}

fn orchard() -> Result<()> {
    table(
        "Orchard",
        "The nearest of uniform points in the plane, over 1,000 queries.",
        &["Index", "Items", "Distances", "Bytes an item"],
    );
    let plane = |items| cube((items, 1000, 2), Euclidean, Request::nearest(1));
    let (small, medium, large) = (plane(5000)?, plane(20_000)?, plane(50_000)?);
    for (name, items, trial) in [
        ("orchard-classic", "5,000", &small),
        ("orchard-hierarchical-classic", "5,000", &small),
        ("orchard", "20,000", &medium),
        ("orchard-hierarchical", "20,000", &medium),
        ("orchard", "50,000", &large),
    ] {
        let counts = trial.count(name)?;
        println!(
            "| {name} | {items} | {:.1} | {:.0} |",
            counts.distances[0], counts.bytes_per_item
        );
    }
    Ok(())
}

/// Edit distance between genes, by number. Each pair is measured once, for all the indexes, which
/// see the profile and the coordinates of [`Levenshtein`] and so make the same calls as with it.
struct Genes {
    /// The items, and then the queries.
    texts: Vec<String>,
    /// From each gene to each item before it.
    distances: Vec<Vec<u32>>,
}

impl Genes {
    const ITEMS: usize = 2000;

    fn read(folder: &Path) -> Result<Self> {
        let read = |part: &str, limit| {
            let path = folder.join(format!("rrna16s.{part}.fasta"));
            let genes = read_file(&path, limit, str::to_owned)?;
            let min_count = limit.unwrap_or(1);
            ensure!(
                genes.len() >= min_count,
                "{} must hold at least {min_count} genes",
                path.display()
            );
            Ok(genes)
        };
        let texts = [read("base", Some(Self::ITEMS))?, read("queries", None)?].concat();
        let row = |(number, text): (usize, &String)| {
            let mut query = Levenshtein.prepare(text.as_str());
            let items = texts[..number.min(Self::ITEMS)].iter();
            items
                .map(|item| {
                    query.distance_with_cutoff(item, u32::UNBOUNDED).unwrap_or(u32::UNBOUNDED)
                })
                .collect()
        };
        Ok(Self { distances: texts.par_iter().enumerate().map(row).collect(), texts })
    }

    fn race(self) -> Result<()> {
        let queries = Self::ITEMS..self.texts.len();
        table(
            "Calls of a costly metric",
            &format!(
                "Edit distance on the first 2,000 rrna16s genes, over {} queries.",
                queries.len()
            ),
            &["Index", "Calls, k = 1", "Distances, k = 1", "Calls, k = 10", "Distances, k = 10"],
        );
        let (space, queries) = (Space::new(0..Self::ITEMS, &self)?, Space::new(queries, &self)?);
        let trial = Trial::new(space, queries, &[1, 10].map(Request::nearest))?;
        let papers =
            ["aesa", "laesa", "tlaesa", "shapiro", "orchard", "orchard-hierarchical", "satree"];
        let forms = papers.into_iter().flat_map(|name| [name.into(), format!("{name}-classic")]);
        for name in forms.chain(["ball", "scan"].map(String::from)) {
            let Counts { calls, distances, .. } = trial.count(&name)?;
            println!(
                "| {name} | {:.1} | {:.1} | {:.1} | {:.1} |",
                calls[0], distances[0], calls[1], distances[1]
            );
        }
        Ok(())
    }
}

impl Metric<usize> for &Genes {
    type Distance = u32;

    fn distance(&self, a: &usize, b: &usize) -> u32 {
        if a == b { 0 } else { self.distances[*a.max(b)][*a.min(b)] }
    }

    fn profile(&self, &typical: &usize) -> Profile {
        Levenshtein.profile(self.texts[typical].as_str())
    }

    fn coordinates(&self, &gene: &usize, point: &mut [f64]) {
        Levenshtein.coordinates(self.texts[gene].as_str(), point);
    }
}
