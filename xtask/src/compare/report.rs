//! The results as one self-contained page.

use anyhow::Result;
use askama::Template;

use super::advice::Advice;
use super::evaluator::Measurements;
use super::table::ResultTable;
use super::{Comparison, plots};

/// The template escapes every field but the plots, which hold none of the user's text.
#[derive(Template)]
#[template(path = "report.html")]
struct Page<'a> {
    data_name: &'a str,
    workload: String,
    advice: &'a Advice,
    table: ResultTable,
    skipped: Vec<(String, &'a str)>,
    plots: Vec<Plot>,
}

struct Plot {
    title: &'static str,
    svg: String,
    caption: String,
}

/// `recall_curves` holds each approximate index that ran, at several recalls.
pub fn render(
    comparison: &Comparison,
    advice: &Advice,
    recall_curves: &[Measurements],
) -> Result<String> {
    let Comparison { invocation, measured, histogram, .. } = comparison;
    let get_time = |measurements: &Measurements| Some(measurements.query_microseconds);
    let get_distances =
        |measurements: &Measurements| Some(measurements.own_work?.distances_per_query());
    let mut plots = vec![
        Plot {
            title: "Time per query",
            svg: plots::draw_ranking(measured, advice.index, "microseconds", get_time)?,
            caption: "One query to a call, on one thread. A hollow dot is an approximate index."
                .into(),
        },
        Plot {
            title: "Distances per query",
            svg: plots::draw_ranking(measured, advice.index, "distances", get_distances)?,
            caption:
                "Each algorithm's own distance computations and projections, with no fallback to \
                      the scan. The table shows how many of the timed queries fell back."
                    .into(),
        },
        Plot {
            title: "Distances between random items",
            svg: plots::draw_histogram(histogram)?,
            caption: format!(
                "{} It is μ²/2σ², for the mean and variance of these distances.",
                histogram.explain_dimension()
            ),
        },
    ];
    if !recall_curves.is_empty()
        && let Some(chosen) = measured.iter().find(|candidate| candidate.name() == advice.index)
    {
        plots.push(Plot {
            title: "Recall against time",
            svg: plots::draw_recall_curves(recall_curves, chosen)?,
            caption: format!(
                "Beside each dot is the requested recall. The vertical line is {}, which is exact.",
                chosen.name()
            ),
        });
    }
    let page = Page {
        data_name: &invocation.data.name,
        workload: comparison.describe_workload(),
        advice,
        table: ResultTable::new(comparison),
        skipped: comparison.group_skipped(),
        plots,
    };
    Ok(page.render()?)
}
