//! The experiments of docs/experiments.md. Each draws its plots and prints its figures as Markdown.

mod dimension;
mod hashing;
mod plot;

use std::path::PathBuf;

use anyhow::Result;
use clap::{Parser, Subcommand};

/// Runs an experiment, draws SVG plots, and prints Markdown.
#[derive(Parser)]
struct Settings {
    #[command(subcommand)]
    experiment: Experiment,
    /// Where the plots go
    #[arg(long, global = true, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../docs/images"))]
    images: PathBuf,
}

#[derive(Subcommand)]
enum Experiment {
    /// Time and distances per query against dimension, for every family of index
    Dimension,
    /// Classic LSH against the SR-tree on colour histograms, after Gionis, Indyk and Motwani
    Hashing {
        /// The folder that holds tilehist64.base.npy and tilehist64.queries.npy
        data: PathBuf,
    },
}

fn main() -> Result<()> {
    let Settings { experiment, images } = Settings::parse();
    std::fs::create_dir_all(&images)?;
    match experiment {
        Experiment::Dimension => dimension::run(&images),
        Experiment::Hashing { data } => hashing::run(&data, &images),
    }
}

/// Prints a Markdown table with a row for each line, and a column for each `x`.
fn print_table(title: &str, xs: &[usize], lines: &[plot::Line], decimals: usize) {
    let cells = |cell: &dyn Fn(usize) -> String| xs.iter().map(|&x| cell(x)).collect::<String>();
    println!("\n| {title} |{}", cells(&|x| format!(" {x} |")));
    println!("|---|{}", "---:|".repeat(xs.len()));
    for line in lines {
        let cell = |x| line.at(x).map_or(" |".into(), |y| format!(" {y:.decimals$} |"));
        println!("| {} |{}", line.name, cells(&cell));
    }
}
