//! The results as a table, and as text for the terminal.

use comfy_table::{CellAlignment, Table, presets};

use super::Comparison;
use super::advice::Advice;
use super::evaluator::{Measurements, Work};
use super::quantity::{format_bytes, format_number, format_percentage, format_seconds};

const TEXT_WIDTH: usize = 96;
const HEADINGS: [&str; 10] = [
    "index",
    "built",
    "build",
    "memory",
    "distances/query",
    "bounds/query",
    "fallbacks",
    "µs/query",
    "speed-up",
    "recall",
];
const APPROXIMATE_HEADINGS: [&str; 2] = ["distance error", "miss ratio"];

pub struct ResultTable {
    pub headings: Vec<&'static str>,
    /// A row for each index.
    pub rows: Vec<Vec<String>>,
    pub notes: Vec<String>,
}

impl ResultTable {
    pub fn new(comparison: &Comparison) -> Self {
        let mut headings = HEADINGS.to_vec();
        if comparison.measured.iter().any(|measurements| !measurements.is_exact) {
            headings.extend(APPROXIMATE_HEADINGS);
        }
        let format_padded_row = |measurements| {
            let mut row = format_row(measurements, comparison.scan());
            row.resize(headings.len(), String::new());
            row
        };
        let rows = comparison.measured.iter().map(format_padded_row).collect();
        Self { headings, rows, notes: list_notes(&comparison.measured) }
    }
}

fn format_row(measurements: &Measurements, scan: &Measurements) -> Vec<String> {
    let Measurements { accuracy, query_microseconds, own_work, timed_work, .. } = measurements;
    let note_marker = if measurements.forced_description.is_some() { "*" } else { "" };
    let format_own_work = |get_mean: fn(Work) -> f64| {
        own_work
            .map_or("-".into(), |work| format!("{note_marker}{}", format_number(get_mean(work))))
    };
    let mismatch_marker = measurements.describe_mismatch().map_or("", |_| " WRONG");
    let mut row = vec![
        measurements.name().into(),
        measurements.description.clone(),
        format_seconds(measurements.build_seconds),
        format_bytes(measurements.bytes),
        format_own_work(Work::distances_per_query),
        format_own_work(Work::bounds_per_query),
        format_percentage(timed_work.fallback_ratio()),
        format_number(*query_microseconds),
        format!("{}×", format_number(scan.query_microseconds / query_microseconds)),
        format!("{:.3}{mismatch_marker}", accuracy.recall()),
    ];
    if !measurements.is_exact {
        row.push(format!("{:.4}", accuracy.distance_error()));
        row.push(format!("{:.4}", accuracy.miss_ratio()));
    }
    row
}

fn list_notes(measured: &[Measurements]) -> Vec<String> {
    let mut notes = Vec::new();
    if measured.iter().any(|measurements| measurements.timed_work.fallback_ratio() > 0.0) {
        notes.push(
            "Distances and bounds are each algorithm's own, with the fallback to the scan disabled. \
             The times are with it enabled, and \"fallbacks\" is how many of the timed queries used it."
                .into(),
        );
    }
    if measured.iter().any(Measurements::lacks_structure) {
        notes.push("An index that built nothing scans every query.".into());
    }
    if measured.iter().any(|measurements| measurements.own_work.is_none()) {
        notes.push("A dash means that the index has no count of its own: it only scanned.".into());
    }
    let describe_forced_build = |measurements: &Measurements| {
        Some(format!("{} with {}", measurements.name(), measurements.forced_description.as_ref()?))
    };
    let forced_builds: Vec<_> = measured.iter().filter_map(describe_forced_build).collect();
    if !forced_builds.is_empty() {
        notes.push(format!("* Counted on a second build: {}.", forced_builds.join("; ")));
    }
    notes
}

pub fn render(comparison: &Comparison, advice: &Advice) -> String {
    let ResultTable { headings, rows, notes } = ResultTable::new(comparison);
    let mut table = Table::new();
    table.load_style(presets::NOTHING).set_header(headings).add_rows(rows);
    for (position, column) in table.column_iter_mut().enumerate() {
        column.set_padding(if position == 0 { (0, 0) } else { (2, 0) });
        let is_text = position <= 1;
        column.set_cell_alignment(if is_text { CellAlignment::Left } else { CellAlignment::Right });
    }

    let mut blocks = vec![comparison.describe_workload(), table.trim_fmt()];
    if !notes.is_empty() {
        let lines: Vec<_> = notes.iter().map(|note| textwrap::fill(note, TEXT_WIDTH)).collect();
        blocks.push(lines.join("\n"));
    }
    if !comparison.skipped.is_empty() {
        let options =
            textwrap::Options::new(TEXT_WIDTH).initial_indent("  ").subsequent_indent("    ");
        let format_group =
            |(names, reason)| textwrap::fill(&format!("{names}: {reason}"), &options);
        let lines: Vec<_> = comparison.group_skipped().into_iter().map(format_group).collect();
        blocks.push(format!("Skipped:\n{}", lines.join("\n")));
    }
    blocks.push(format!("Recommendation: {}", advice.index));
    blocks.extend(advice.paragraphs.iter().map(|paragraph| textwrap::fill(paragraph, TEXT_WIDTH)));
    blocks.push(format!("[dependencies]\n{}", advice.dependency));
    blocks.push(advice.snippet.clone());
    blocks.join("\n\n")
}
