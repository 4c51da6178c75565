//! `pairs`: the pairs within a radius, or their connected components or leader clusters.

use anyhow::{Result, ensure};
use metric_core::Pair;
use metric_search::input::{ClusterOrder, DatasetIndex, Scope};

use super::printer::{Printer, SideColumns};
use crate::cli::{CommonArgs, Order, PairsArgs};
use crate::invocation::Invocation;
use crate::output_file;
use crate::row_writer::RESULTS_SIGNATURE;
use crate::terminal::create_spinner;

pub fn run_pairs(arguments: &PairsArgs, common: &CommonArgs) -> Result<()> {
    let PairsArgs { files, against, .. } = arguments;
    ensure!(common.k.is_none(), "pairs takes no -k; for each item's nearest, use search");
    ensure!(common.radius.or(common.similarity).is_some(), "pairs needs --radius or --similarity");
    if let Some(path) = &files.output {
        let inputs = against.iter().chain(&files.tune).chain([&files.data]);
        output_file::check_path(path, RESULTS_SIGNATURE, inputs)?;
    }
    let mut invocation = Invocation::open(files, against.as_deref(), common)?;
    // The items of DATA become the queries, so that the pairs are ordered by `a`.
    invocation.swap_files()?;
    let query_count = invocation.queries().dataset.items().len();
    let index = super::open_index(&mut invocation, Some(query_count), files, common)?;
    let radius = invocation.query.radius.unwrap_or(f64::INFINITY);
    if arguments.groups || arguments.clusters {
        return print_sets(arguments, &invocation, &index, radius);
    }

    let sides = [
        SideColumns {
            label: Some("label_a"),
            suffix: "_a",
            ..SideColumns::new(invocation.queries(), "a")
        },
        SideColumns {
            label: Some("label_b"),
            suffix: "_b",
            ..SideColumns::new(&invocation.data, "b")
        },
    ];
    let mut printer = Printer::new(&invocation, files, sides, true)?;
    let queries = invocation.second.as_ref().map(|file| &file.dataset);
    index.for_each_pair(queries, radius, Scope::default(), |Pair { a, b, distance }| {
        printer.print_row(a, Some((b, distance)))
    })?;
    printer.finish()
}

/// Prints groups or clusters, each named by its first item.
fn print_sets(
    arguments: &PairsArgs,
    invocation: &Invocation,
    index: &DatasetIndex,
    radius: f64,
) -> Result<()> {
    let spinner = create_spinner("grouping");
    let sets = match arguments.order {
        _ if arguments.groups => index.groups(radius, Scope::default()),
        Some(Order::Neighbors) => {
            index.clusters(radius, &ClusterOrder::NeighborCount, Scope::default())
        }
        _ => index.clusters(radius, &ClusterOrder::Rows, Scope::default()),
    };
    drop(spinner);
    let data = &invocation.data;
    let sets = sets.map_err(|error| data.explain_error(error))?;
    let sides = [
        SideColumns::new(data, if arguments.groups { "group" } else { "cluster" }),
        SideColumns { label: Some("label"), ..SideColumns::new(data, "id") },
    ];
    let mut printer = Printer::new(invocation, &arguments.files, sides, false)?;
    for set in sets {
        set.iter().try_for_each(|&position| printer.print_row(set[0], Some((position, 0.0))))?;
    }
    printer.finish()
}
