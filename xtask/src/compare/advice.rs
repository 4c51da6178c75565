//! Which index to choose, and why.

use super::evaluator::Measurements;
use super::expensive::DistanceCounts;
use super::quantity::{format_count, format_integer, format_number, format_seconds};
use super::{Comparison, DEFAULT_RECALL, MAX_TIE_RATIO, snippet};

/// How far an approximate index may fall below the requested recall, and still be suggested.
const RECALL_MARGIN: f64 = 0.02;

pub struct Advice {
    pub index: &'static str,
    /// The number of queries after which its build has paid for itself.
    pub break_even_query_count: Option<f64>,
    /// The reason comes first.
    pub paragraphs: Vec<String>,
    pub dependency: String,
    pub snippet: String,
}

/// The reason for a choice.
struct Justification {
    text: String,
    break_even_query_count: Option<f64>,
}

impl Advice {
    pub fn new(comparison: &Comparison) -> Self {
        let Comparison { invocation, expensive_choice, histogram, .. } = comparison;
        let entry;
        let justification;
        let mut remarks = Vec::new();
        if invocation.metric().is_precomputed() {
            entry = expensive_choice.entry;
            justification = justify_by_distances(expensive_choice, comparison.scan());
            remarks.push(
                "A matrix does not show what the metric costs, so this goes by counts.".into(),
            );
        } else {
            let fastest = select_fastest(comparison);
            entry = fastest.entry();
            justification = justify_by_time(fastest, comparison.scan());
            remarks.push(suggest_for_expensive_metric(comparison));
            remarks.extend(suggest_approximate(comparison, fastest));
        }
        remarks.push(histogram.explain_dimension());
        Self {
            index: entry.name,
            break_even_query_count: justification.break_even_query_count,
            paragraphs: [justification.text].into_iter().chain(remarks).collect(),
            dependency: snippet::render_dependencies(entry, comparison),
            snippet: snippet::render_program(entry, comparison),
        }
    }
}

/// Of the exact indexes that tie for the minimum query time, the scan or else the fastest to build.
fn select_fastest<'a>(comparison: &'a Comparison) -> &'a Measurements {
    let scan = comparison.scan();
    let candidates = comparison
        .measured
        .iter()
        .filter(|candidate| candidate.is_recommendable() && !candidate.is_effectively_scan(scan));
    let times = candidates.clone().map(|candidate| candidate.query_microseconds);
    let max_time = MAX_TIE_RATIO * times.fold(f64::INFINITY, f64::min);
    if scan.query_microseconds <= max_time {
        return scan;
    }
    candidates
        .filter(|candidate| candidate.query_microseconds <= max_time)
        .min_by(|a, b| a.build_seconds.total_cmp(&b.build_seconds))
        .unwrap_or(scan)
}

fn justify_by_time(chosen: &Measurements, scan: &Measurements) -> Justification {
    let time = format_number(chosen.query_microseconds);
    if chosen.is_scan() {
        let text = format!(
            "The scan is best: it takes {time} µs a query and needs no build, and no exact index \
             that ran was clearly faster."
        );
        return Justification { text, break_even_query_count: None };
    }
    let saved_microseconds = scan.query_microseconds - chosen.query_microseconds;
    let query_count = (chosen.build_seconds * 1e6 / saved_microseconds).ceil();
    let text = format!(
        "It takes {time} µs a query, which is {} times as fast as the scan, and no exact index was \
         clearly faster. Its build of {} pays for itself after {}; for fewer, use the scan.",
        format_number(scan.query_microseconds / chosen.query_microseconds),
        format_seconds(chosen.build_seconds),
        format_count(query_count, "query", "queries"),
    );
    Justification { text, break_even_query_count: Some(query_count) }
}

fn justify_by_distances(chosen: &DistanceCounts, scan: &Measurements) -> Justification {
    if chosen.entry.name == scan.name() {
        let text = "No exact index that ran computes clearly fewer distances than the scan, from \
                    distances alone and counting its build.";
        return Justification { text: text.into(), break_even_query_count: None };
    }
    let scan_distances = scan.timed_work.distances_per_query();
    let saved_distances = scan_distances - chosen.distances_per_query;
    let query_count = (chosen.build_distances as f64 / saved_distances).ceil().max(1.0);
    let text = format!(
        "From distances alone it builds {}, and computes {} distances a query where the scan computes \
         {}. The {} distances of its build pay for themselves after {}.",
        chosen.description,
        format_number(chosen.distances_per_query),
        format_integer(scan_distances),
        format_integer(chosen.build_distances as f64),
        format_count(query_count, "query", "queries"),
    );
    Justification { text, break_even_query_count: Some(query_count) }
}

fn suggest_for_expensive_metric(comparison: &Comparison) -> String {
    let chosen = &comparison.expensive_choice;
    let Justification { text, .. } = justify_by_distances(chosen, comparison.scan());
    match chosen.entry.name {
        "scan" => {
            format!("There is no index to suggest for an expensive distance of your own. {text}")
        }
        name => format!("For an expensive distance of your own on such data, use {name}. {text}"),
    }
}

/// A sentence on an approximate index that is clearly faster, at about the requested recall.
fn suggest_approximate(comparison: &Comparison, chosen: &Measurements) -> Option<String> {
    let min_recall = comparison.common.recall.unwrap_or(DEFAULT_RECALL) - RECALL_MARGIN;
    let approximate = comparison.measured.iter().find(|candidate| {
        !candidate.is_exact
            && !candidate.is_effectively_scan(comparison.scan())
            && candidate.accuracy.recall() >= min_recall
            && MAX_TIE_RATIO * candidate.query_microseconds < chosen.query_microseconds
    })?;
    Some(format!(
        "If a recall of {:.3} will do, {} is {} times as fast as {}.",
        approximate.accuracy.recall(),
        approximate.name(),
        format_number(chosen.query_microseconds / approximate.query_microseconds),
        chosen.name(),
    ))
}
