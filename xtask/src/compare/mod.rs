//! `compare`: benchmarks the indexes, checks them against the scan, and recommends one.

mod advice;
mod evaluator;
mod expensive;
mod histogram;
mod json;
mod plan;
mod plots;
mod quantity;
mod report;
mod sample;
mod snippet;
mod table;

use std::io::{self, Write};
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Result, ensure};
use clap::Args;
use metric_cli::cli::{CommonArgs, FileArgs};
use metric_cli::invocation::{Invocation, QuerySpec};
use metric_cli::output_file::{self, FileSignature};
use metric_search::catalogue::INDEXES;

use self::advice::Advice;
use self::evaluator::{Evaluator, Measurements};
use self::expensive::DistanceCounts;
use self::histogram::Histogram;
use self::plan::{BuildPlan, Limits};
use self::quantity::format_count;

/// The limits on each index, unless `--index` names the indexes.
const DEFAULT_LIMITS: Limits = Limits {
    build_timeout: Duration::from_secs(30),
    max_bytes: 500_000_000,
    query_timeout: Duration::from_secs(5),
};
/// The recall of an approximate index, unless `--recall` sets another.
const DEFAULT_RECALL: f64 = 0.95;
/// The recalls at which the report measures an index that takes one.
const CURVE_RECALLS: [f64; 5] = [0.5, 0.8, 0.9, 0.95, 0.99];
/// The maximum ratio of two times, or of two distance counts, that are considered a tie.
const MAX_TIE_RATIO: f64 = 1.15;

const JSON: FileSignature = FileSignature { extensions: &["json"], prefixes: &["{\n  \"data\":"] };
const REPORT: FileSignature =
    FileSignature { extensions: &["html", "htm"], prefixes: &["<!doctype html>"] };

#[derive(Args)]
pub struct CompareArgs {
    /// The items [default: a sample of English words, with typos as queries]
    pub data: Option<PathBuf>,
    /// The queries [default: some items, held out]
    #[arg(long, value_name = "FILE")]
    pub queries: Option<PathBuf>,
    /// Write the results as JSON
    #[arg(long, value_name = "FILE")]
    pub json: Option<PathBuf>,
    /// Write the results as a page with plots
    #[arg(long, value_name = "FILE.html")]
    pub report: Option<PathBuf>,
}

/// The results of one run.
pub struct Comparison<'a> {
    invocation: &'a Invocation,
    common: &'a CommonArgs,
    /// The scan comes first.
    measured: Vec<Measurements>,
    /// The name of each skipped index, and the reason.
    skipped: Vec<(&'static str, String)>,
    /// The index for an expensive metric.
    expensive_choice: DistanceCounts,
    histogram: Histogram,
}

pub fn run_comparison(arguments: &CompareArgs, common: &CommonArgs) -> Result<()> {
    let CompareArgs { data, queries, json, report } = arguments;
    let input_paths = data.iter().chain(queries);
    if let Some(path) = json {
        output_file::check_path(path, JSON, input_paths.clone())?;
    }
    if let Some(path) = report {
        output_file::check_path(path, REPORT, input_paths.chain(json))?;
    }
    let mut invocation = match data {
        Some(data) => Invocation::open(
            &FileArgs { data: data.clone(), ..FileArgs::default() },
            queries.as_deref(),
            common,
        )?,
        None => sample::create_invocation(queries.as_deref(), common)?,
    };
    if invocation.second.is_none() {
        sample::hold_out(&mut invocation, common.seed)?;
    }
    let mut evaluator = Evaluator::new(&invocation)?;
    let comparison = Comparison::run(&invocation, common, &mut evaluator)?;
    let advice = Advice::new(&comparison);

    // The files come first, since a closed pipe ends the printing.
    if let Some(path) = json {
        output_file::write_atomically(path, &json::render(&comparison, &advice)?)?;
    }
    if let Some(path) = report {
        let recall_curves = comparison.measure_recall_curves(&mut evaluator)?;
        output_file::write_atomically(
            path,
            &report::render(&comparison, &advice, &recall_curves)?,
        )?;
    }
    let print_result = io::stdout().write_all(table::render(&comparison, &advice).as_bytes());
    let mismatches: Vec<_> =
        comparison.measured.iter().filter_map(Measurements::describe_mismatch).collect();
    let hint =
        if invocation.metric().is_precomputed() { "; the matrix may not be a metric" } else { "" };
    ensure!(mismatches.is_empty(), "{}{hint}", mismatches.join("; "));
    Ok(print_result?)
}

impl<'a> Comparison<'a> {
    fn run(
        invocation: &'a Invocation,
        common: &'a CommonArgs,
        evaluator: &mut Evaluator,
    ) -> Result<Self> {
        let recall = common.recall.unwrap_or(DEFAULT_RECALL);
        let limits = common.index.is_empty().then_some(DEFAULT_LIMITS);
        let mut measured = Vec::new();
        let mut skipped = Vec::new();
        for index in INDEXES {
            let is_named = common.index.iter().any(|name| name == index.name);
            if index.name == "scan" || common.index.is_empty() || is_named {
                let plan = BuildPlan { index, seed: common.seed, recall, limits };
                match evaluator.measure_index(plan)? {
                    Ok(measurements) => measured.push(measurements),
                    Err(reason) => skipped.push((index.name, reason)),
                }
            }
        }
        let expensive_choice = expensive::select_index(invocation, &measured)?;
        let histogram = Histogram::sample(&invocation.space, common.seed)?;
        Ok(Self { invocation, common, measured, skipped, expensive_choice, histogram })
    }

    fn measure_recall_curves(&self, evaluator: &mut Evaluator) -> Result<Vec<Measurements>> {
        let mut points = Vec::new();
        for tunable in self.measured.iter().filter(|measured| measured.entry().takes_recall()) {
            for recall in CURVE_RECALLS {
                points.extend(evaluator.measure_index(BuildPlan { recall, ..tunable.plan })?.ok());
            }
        }
        Ok(points)
    }

    fn scan(&self) -> &Measurements {
        &self.measured[0]
    }

    /// What was compared, in a sentence.
    fn describe_workload(&self) -> String {
        let Invocation { space, data, query, .. } = self.invocation;
        let query_count = self.invocation.queries().dataset.items().len();
        let format_radius = |radius| space.distance_type().display(radius);
        let request = match *query {
            QuerySpec { k: Some(k), radius: Some(radius) } => {
                format!("the nearest {k} within {}", format_radius(radius))
            }
            QuerySpec { radius: Some(radius), .. } => {
                format!("all within {}", format_radius(radius))
            }
            QuerySpec { k, .. } => format!("the nearest {}", k.unwrap_or(1)),
        };
        let mut text = format!(
            "{} from {}, under {}; {} for {request}.",
            format_count(space.items().len() as f64, "item", "items"),
            data.name,
            self.invocation.metric().name(),
            format_count(query_count as f64, "query", "queries"),
        );
        let timed_out: Vec<_> = self
            .measured
            .iter()
            .filter(|measured| measured.timed_work.query_count < query_count)
            .map(|measured| format!("{} {}", measured.name(), measured.timed_work.query_count))
            .collect();
        if !timed_out.is_empty() {
            let seconds = DEFAULT_LIMITS.query_timeout.as_secs();
            text += &format!(
                "\nQueries answered in the {seconds} s allowed: {}.",
                timed_out.join(", ")
            );
        }
        text
    }

    /// The names of the skipped indexes, grouped by reason.
    fn group_skipped(&self) -> Vec<(String, &str)> {
        let mut groups: Vec<(String, &str)> = Vec::new();
        for (name, reason) in &self.skipped {
            match groups.iter_mut().find(|(_, group_reason)| group_reason == reason) {
                Some((names, _)) => *names += &format!(", {name}"),
                None => groups.push((name.to_string(), reason)),
            }
        }
        groups
    }
}
