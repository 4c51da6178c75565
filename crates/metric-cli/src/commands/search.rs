//! `search`: the nearest items to each query.

use anyhow::Result;
use metric_core::{Pair, QueryStats};
use metric_search::input::{DatasetIndex, Scope};

use super::printer::{Printer, SideColumns};
use crate::cli::{CommonArgs, SearchArgs};
use crate::invocation::Invocation;
use crate::output_file;
use crate::row_writer::RESULTS_SIGNATURE;
use crate::terminal::print_message;

/// The maximum number of hits that one batch of queries may hold.
const MAX_BUFFERED_HITS: usize = 1 << 20;

#[derive(Default)]
struct SearchStats {
    work: QueryStats,
    inexact_count: usize,
}

pub fn run_search(arguments: &SearchArgs, common: &CommonArgs) -> Result<()> {
    let files = &arguments.files;
    if let Some(path) = &files.output {
        let inputs = arguments.queries.iter().chain(&files.tune).chain([&files.data]);
        output_file::check_path(path, RESULTS_SIGNATURE, inputs)?;
    }
    let mut invocation = Invocation::open(files, arguments.queries.as_deref(), common)?;
    let query_count = invocation.queries().dataset.items().len();
    let index = super::open_index(&mut invocation, Some(query_count), files, common)?;

    let queries = invocation.queries();
    let sides = [
        SideColumns { prefix: "query_", ..SideColumns::new(queries, "query") },
        SideColumns { label: Some("label"), ..SideColumns::new(&invocation.data, "id") },
    ];
    let mut printer = Printer::new(&invocation, files, sides, true)?;
    let reported_count = if arguments.unmatched { query_count } else { 0 };
    // The queries that are printed even if they have no hit, and have not been printed yet.
    let mut pending =
        (0..reported_count).map(|index| queries.dataset.get_position(index)).peekable();
    let stats = for_each_hit(&index, &invocation, arguments, |Pair { a, b, distance }| {
        while let Some(position) = pending.next_if(|&position| position < a) {
            printer.print_row(position, None)?;
        }
        pending.next_if_eq(&a);
        printer.print_row(a, Some((b, distance)))
    })?;
    pending.try_for_each(|position| printer.print_row(position, None))?;
    printer.finish()?;

    if arguments.stats {
        let QueryStats { calls, projections, bounds, pages, .. } = stats.work;
        print_message(format_args!(
            "{query_count} queries, of which {} were not exact: {calls} distance computations, \
             {projections} projections, {bounds} bounds, {pages} pages",
            stats.inexact_count
        ));
    }
    Ok(())
}

/// Calls `consume` with the hits of each query, in order. In a self-search no item is its own hit.
fn for_each_hit(
    index: &DatasetIndex,
    invocation: &Invocation,
    arguments: &SearchArgs,
    mut consume: impl FnMut(Pair<f64>) -> Result<()>,
) -> Result<SearchStats> {
    let queries = &invocation.queries().dataset;
    let is_self_search = invocation.second.is_none();
    let is_hit = |pair: &Pair<f64>| !is_self_search || pair.a != pair.b;
    let mut stats = SearchStats::default();
    let needs_answers =
        arguments.stats || arguments.budget.is_some() || arguments.epsilon.is_some();
    if let (None, Some(radius), false) =
        (invocation.query.k, invocation.query.radius, needs_answers)
    {
        let consume_hit = |pair| if is_hit(&pair) { consume(pair) } else { Ok(()) };
        index.for_each_pair(Some(queries), radius, Scope::default(), consume_hit)?;
        return Ok(stats);
    }

    let k = invocation.query.k.unwrap_or(usize::MAX);
    let request = invocation.query.to_request().k(k.saturating_add(is_self_search.into()));
    let request = request
        .budget(arguments.budget.unwrap_or(u64::MAX))
        .epsilon(arguments.epsilon.unwrap_or(0.0));
    let query_count = queries.items().len();
    let batch_size = select_batch_size(index, query_count, k);
    for start in (0..query_count).step_by(batch_size) {
        let range = start..query_count.min(start + batch_size);
        let answers = index.search(queries, range.clone(), &request, Scope::default())?;
        for (row_index, query_index) in range.enumerate() {
            stats.work += answers.stats[row_index];
            stats.inexact_count += usize::from(!answers.exact[row_index]);
            let a = queries.get_position(query_index);
            let hits = answers.neighbors(row_index);
            let pairs = hits.map(|hit| Pair { a, b: hit.id, distance: hit.distance });
            pairs.filter(is_hit).take(k).try_for_each(&mut consume)?;
        }
    }
    Ok(stats)
}

/// A batch size that bounds memory, keeps every thread busy, and lets the progress bar advance.
fn select_batch_size(index: &DatasetIndex, query_count: usize, k: usize) -> usize {
    // Each batch would index the blocks again.
    if index.is_blocked() {
        return query_count.max(1);
    }
    let thread_count = rayon::current_num_threads();
    let max_size = MAX_BUFFERED_HITS / k.min(index.inner().len()).max(1);
    max_size.min((query_count / 50).max(512 * thread_count)).max(16 * thread_count)
}
