//! The experiment of Gionis, Indyk and Motwani (1999), on other colour histograms.

use std::path::Path;

use anyhow::{Result, ensure};
use benches::files::read_file;
use hash_lsh::Lsh;
use metric_core::Answer;
use metric_core::prelude::*;
use tree_sr::SrTree;

use crate::plot::{Figure, Line, Panel, Scale};
use crate::print_table;

const KS: [usize; 2] = [1, 10];
const SIZES: [usize; 5] = [1000, 2000, 5000, 10_000, 19_000];
const TABLES: [usize; 11] = [1, 2, 3, 4, 5, 6, 7, 8, 10, 12, 16];
/// The bits of the unary code in a key.
const HASHES: usize = 700;
/// The items in a bucket, and in a page of the SR-tree.
const BLOCK: usize = 100;
/// The error at which misses and reads are compared.
const TARGET: f64 = 0.05;
/// Each figure of LSH is a mean over this many builds.
const SEEDS: u64 = 3;

pub fn run(data: &Path, images: &Path) -> Result<()> {
    let items = histograms(&data.join("tilehist64.base.npy"))?;
    let queries = histograms(&data.join("tilehist64.queries.npy"))?;
    let most = SIZES[SIZES.len() - 1];
    ensure!(items.len() >= most, "the experiment needs {most} histograms, not {}", items.len());

    let (mut errors, mut misses, mut reads) = (Vec::new(), Vec::new(), Vec::new());
    for (k, outcome) in KS.into_iter().zip(sweep(&items, &queries)?) {
        let title = format!("{k} nearest");
        let panel = |baseline, lines| Panel { title: title.clone(), baseline, lines };
        print_table(&format!("Error, {title}, by tables"), &TABLES, &outcome.errors, 3);
        print_table(&format!("Miss ratio, {title}, by items"), &SIZES, &outcome.misses, 3);
        let blocks = [outcome.buckets.clone(), outcome.pages.clone()];
        print_table(&format!("Blocks read, {title}, by items"), &SIZES, &blocks, 1);
        errors.push(panel(None, outcome.errors));
        misses.push(panel(None, outcome.misses.into()));
        reads.push(panel(Some(outcome.pages), vec![outcome.buckets]));
    }

    let draw = |file: &str, (x_name, x_scale, x_ticks), y_name, panels| {
        let figure =
            Figure { x_name, y_name, x_scale, y_scale: Scale::Linear, x_ticks, columns: 2, panels };
        figure.draw(&images.join(file))
    };
    let by_items = ("items", Scale::Log, &SIZES[..]);
    draw("hashing-error.svg", ("tables", Scale::Linear, &TABLES[..]), "error", errors)?;
    draw("hashing-misses.svg", by_items, "miss ratio", misses)?;
    draw("hashing-reads.svg", by_items, "blocks read per query", reads)
}

/// Rows that sum to 1, scaled to bytes.
fn histograms(path: &Path) -> Result<Vec<Vec<u8>>> {
    let scale = |row: &[f32]| row.iter().map(|fraction| (255.0 * fraction).round() as u8).collect();
    read_file(path, None, scale)
}

struct Outcome {
    /// For each size, by the number of tables.
    errors: Vec<Line>,
    /// With one table, and with the fewest that reach the target. This and the rest are by size.
    misses: [Line; 2],
    buckets: Line,
    pages: Line,
}

impl Outcome {
    fn new() -> Self {
        Self {
            errors: Vec::new(),
            misses: [Line::new("one table"), Line::new("at 5% error")],
            buckets: Line::new("LSH at 5% error"),
            pages: Line::new("SR-tree"),
        }
    }
}

/// The outcome for each `k`.
fn sweep(items: &[Vec<u8>], queries: &[Vec<u8>]) -> Result<[Outcome; 2]> {
    let mut outcomes = KS.map(|_| Outcome::new());
    for size in SIZES {
        eprintln!("{size} items");
        let space = Space::vectors(&items[..size], Manhattan)?;
        let tree = SrTree::builder().page_items(BLOCK).build(space.clone())?;
        let builder = Lsh::builder().classic().hashes(HASHES).bucket_capacity(BLOCK);
        let mut builds = Vec::new();
        for tables in TABLES {
            let build = |seed| builder.clone().tables(tables).seed(seed).build(space.clone());
            builds.push((tables, (0..SEEDS).map(build).collect::<Result<Vec<_>, _>>()?));
        }

        for (k, outcome) in KS.into_iter().zip(&mut outcomes) {
            // Under a budget no index gives up for a scan, which reads no pages.
            let request = Request::nearest(k).budget(u64::MAX - 1);
            let truth = tree.search_batch(queries, &request)?;
            outcome.pages.points.push((size, mean(truth.iter().map(blocks_read))));
            let mut errors = Line::new(size);
            for (tables, indexes) in &builds {
                let mut answers = Vec::new();
                for index in indexes {
                    answers.extend(index.search_batch(queries, &request)?);
                }
                let error = mean(answers.iter().zip(truth.iter().cycle()).flat_map(ratios)) - 1.0;
                let missed = mean(answers.iter().map(|found| f64::from(found.neighbors.len() < k)));
                errors.points.push((*tables, error));
                if *tables == 1 {
                    outcome.misses[0].points.push((size, missed));
                }
                if error <= TARGET && outcome.buckets.at(size).is_none() {
                    outcome.misses[1].points.push((size, missed));
                    outcome.buckets.points.push((size, mean(answers.iter().map(blocks_read))));
                }
            }
            outcome.errors.push(errors);
        }
    }
    Ok(outcomes)
}

/// The distance of each hit over that of the true hit of its rank, where that is not 0.
fn ratios<'a>((found, truth): (&'a Answer<f32>, &'a Answer<f32>)) -> impl Iterator<Item = f64> {
    let pairs = found.neighbors.iter().zip(&truth.neighbors).filter(|pair| pair.1.distance > 0.0);
    pairs.map(|(found, truth)| f64::from(found.distance / truth.distance))
}

fn blocks_read(answer: &Answer<f32>) -> f64 {
    answer.stats.pages as f64
}

fn mean(values: impl Iterator<Item = f64>) -> f64 {
    let (sum, count) = values.fold((0.0, 0.0), |(sum, count), value| (sum + value, count + 1.0));
    sum / count
}
