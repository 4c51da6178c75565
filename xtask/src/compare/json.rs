//! The results, for programs.

use anyhow::Result;
use metric_search::catalogue::{INDEXES, IndexEntry};
use serde_json::{Value, json};

use super::advice::Advice;
use super::evaluator::{Accuracy, Measurements, Work};
use super::{Comparison, snippet};

pub fn render(comparison: &Comparison, advice: &Advice) -> Result<String> {
    let Comparison { invocation, common, expensive_choice, histogram, .. } = comparison;
    let results = INDEXES.iter().filter_map(|entry| render_result(entry, comparison));
    let document = json!({
        "data": invocation.data.name,
        "items": invocation.space.items().len(),
        "queries": invocation.queries().dataset.items().len(),
        "metric": invocation.metric().name(),
        "k": invocation.query.k,
        "radius": invocation.query.radius,
        "seed": common.seed,
        "intrinsic_dimension": histogram.dimension,
        "results": results.collect::<Value>(),
        "recommendation": {
            "index": advice.index,
            "reason": advice.paragraphs[0],
            "break_even_queries": advice.break_even_query_count,
            "if_costly": expensive_choice.entry.name,
            "if_costly_counts": {
                "built": expensive_choice.description,
                "build_distances": expensive_choice.build_distances,
                "distances_per_query": expensive_choice.distances_per_query,
            },
        },
    });
    Ok(serde_json::to_string_pretty(&document)? + "\n")
}

/// The object of one index, unless `--index` excluded it.
fn render_result(entry: &IndexEntry, comparison: &Comparison) -> Option<Value> {
    let measured = comparison.measured.iter().find(|measured| measured.name() == entry.name);
    let skipped = comparison.skipped.iter().find(|(name, _)| *name == entry.name);
    if measured.is_none() && skipped.is_none() {
        return None;
    }
    let own_work = measured.and_then(|measured| measured.own_work);
    let timed_work = measured.map(|measured| measured.timed_work);
    let accuracy = measured.map(|measured| &measured.accuracy);
    let approximate_accuracy =
        accuracy.filter(|_| measured.is_some_and(|measured| !measured.is_exact));
    Some(json!({
        "index": entry.name,
        "exact": entry.is_exact,
        "skipped": skipped.map(|(_, reason)| reason),
        "build_seconds": measured.map(|measured| measured.build_seconds),
        "build_distances": measured.map(|measured| measured.build_distances),
        "bytes": measured.map(|measured| measured.bytes),
        "query_microseconds": measured.map(|measured| measured.query_microseconds),
        "distances_per_query": own_work.map(Work::distances_per_query),
        "bounds_per_query": own_work.map(Work::bounds_per_query),
        "fallback_ratio": timed_work.map(Work::fallback_ratio),
        "timed_distances_per_query": timed_work.map(Work::distances_per_query),
        "fallback_distances_per_query": timed_work.map(Work::fallback_distances_per_query),
        "built": measured.map(|measured| &measured.description),
        "built_for_counts": measured.and_then(|measured| measured.forced_description.as_ref()),
        "queries": timed_work.map(|work| work.query_count),
        "recall": accuracy.map(Accuracy::recall),
        "distance_error": approximate_accuracy.map(Accuracy::distance_error),
        "miss_ratio": approximate_accuracy.map(Accuracy::miss_ratio),
        "fault": measured.and_then(Measurements::describe_mismatch),
        "dependency": measured.map(|_| snippet::render_dependencies(entry, comparison)),
        "snippet": measured.map(|_| snippet::render_program(entry, comparison)),
    }))
}
