//! Races our indexes against other libraries, checks the answers, and prints Markdown.

mod cliffs;
mod closures;
mod contest;
mod data;
mod growth;
mod jobs;
#[cfg(target_arch = "x86_64")]
mod kernels;
mod markdown;
mod peers;
mod plain;
mod protocol;
mod recall;
mod rows;
mod survey;
mod threads;
mod truth;
mod workload;

use std::cell::RefCell;
use std::path::PathBuf;

use anyhow::{Result, ensure};
use clap::Parser;

use crate::contest::Meet;
use crate::data::Files;

/// Races our indexes against other libraries, checks the answers, and prints Markdown.
#[derive(Parser)]
struct Settings {
    /// The folder of data sets, which benches/datasets.py fills
    data: PathBuf,
    /// Run only the rows whose names contain one of these
    rows: Vec<String>,
    /// Print the rows' names, and run nothing
    #[arg(long)]
    list: bool,
    /// Run no peers
    #[arg(long)]
    ours: bool,
    /// Our indexes, in place of each row's own, such as laesa,tlaesa:pivots=64,lsh:0.9
    #[arg(long, value_delimiter = ',')]
    index: Vec<String>,
    /// The most time for one pass. A slow contender answers a prefix of the queries
    #[arg(long, default_value_t = 1.0)]
    seconds: f64,
    /// Where the peers are built and installed
    #[arg(long, default_value = concat!(env!("CARGO_MANIFEST_DIR"), "/../target/race"))]
    peers: PathBuf,
}

impl Settings {
    fn indexes<'a>(&'a self, usual: &'a str) -> Vec<&'a str> {
        if self.index.is_empty() {
            usual.split_whitespace().collect()
        } else {
            self.index.iter().map(String::as_str).collect()
        }
    }

    fn wants(&self, row: &str) -> bool {
        self.rows.is_empty() || self.rows.iter().any(|part| row.contains(part))
    }
}

/// A name, and the work that prints its table.
type Task<'a> = (String, Box<dyn Fn() -> Result<()> + 'a>);

fn task<'a>(name: impl Into<String>, work: impl Fn() -> Result<()> + 'a) -> Task<'a> {
    (name.into(), Box::new(work))
}

fn main() -> Result<()> {
    let settings = &Settings::parse();
    ensure!(settings.seconds > 0.0 && settings.seconds < 1e6, "--seconds must be a positive time");
    let (files, races) = (&Files(settings.data.clone()), rows::races());
    let meet = &RefCell::new(Meet::new(settings, files));

    let rows = races.iter().flat_map(|race| race.rows.iter().map(move |row| (race, row)));
    let mut tasks: Vec<_> = rows
        .map(|(race, row)| task(row.name(race), move || meet.borrow_mut().run(race, row)))
        .collect();
    tasks.push(task("jobs/batches", || jobs::batches(settings, files)));
    tasks.push(task("jobs/joins", || jobs::time_joins(settings, files)));
    #[cfg(target_arch = "x86_64")]
    tasks.push(task("kernels/", || kernels::compare_with_peak(settings, files)));
    tasks.push(task("jobs/updates", || jobs::updates(settings, files)));
    tasks.push(task("jobs/saving", || jobs::saving(settings, files)));
    tasks.extend(
        recall::FAMILIES
            .iter()
            .map(|&(name, load)| task(name, move || recall::run(name, load, files))),
    );
    tasks.extend(
        growth::GROWTHS.iter().map(|growth| task(growth.name, || growth::run(growth, settings))),
    );
    tasks.extend(
        survey::METRICS
            .iter()
            .map(|&(name, make)| task(name, move || survey::run(name, make, settings))),
    );
    tasks.extend(
        cliffs::SHAPES
            .iter()
            .map(|&(name, load)| task(name, move || cliffs::sweep(name, &load(files)?, settings))),
    );
    tasks.push(task("recall/unlike-queries", || recall::run_unlike_queries(files)));
    tasks.push(task("cliffs/jobs", || cliffs::jobs(files)));
    for part in &settings.rows {
        ensure!(tasks.iter().any(|task| task.0.contains(part)), "no row has {part:?} in its name");
    }

    threads::default_to_one()?;
    let mut failed = Vec::new();
    for (name, work) in tasks.iter().filter(|task| settings.wants(&task.0)) {
        if settings.list {
            println!("{name}");
            continue;
        }
        // A row that fails does not cost the others their run.
        match protocol::timed(work) {
            (Ok(()), seconds) => eprintln!("{name} took {seconds:.0} s"),
            (Err(error), _) => {
                eprintln!("{name} failed: {error:#}");
                failed.push(name.as_str());
            }
        }
    }
    meet.borrow().summarise();
    ensure!(failed.is_empty(), "these rows failed: {}", failed.join(", "));
    Ok(())
}
