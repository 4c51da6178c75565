//! `search`, `pairs` and `build`.

mod pairs;
mod printer;
mod search;

use std::io::BufWriter;
use std::time::Duration;

use anyhow::{Result, bail, ensure};
use clap::CommandFactory;
use metric_core::Builder;
use metric_search::input::DatasetIndex;
use metric_search::{Auto, AutoBuilder};

use crate::build::build_with_progress;
use crate::cli::{Cli, Command, CommonArgs, FileArgs};
use crate::invocation::{Invocation, is_saved_index};
use crate::output_file::{self, FileSignature, Sink};
use crate::terminal::{create_spinner, print_message};

const INDEX_SIGNATURE: FileSignature = FileSignature { extensions: &["index"], prefixes: &[] };

pub fn run_command(command: &Command, common: &CommonArgs) -> Result<()> {
    match command {
        Command::Search(arguments) => search::run_search(arguments, common),
        Command::Pairs(arguments) => pairs::run_pairs(arguments, common),
        Command::Build(files) => run_build(files, common),
        Command::Completions { shell } => {
            let mut script = Vec::new();
            clap_complete::generate(*shell, &mut Cli::command(), "metric-search", &mut script);
            output_file::write_atomically("-".as_ref(), &String::from_utf8(script)?)
        }
    }
}

fn run_build(files: &FileArgs, common: &CommonArgs) -> Result<()> {
    let Some(path) = files.output.as_deref().filter(|path| is_saved_index(path)) else {
        bail!("--output must end in .index, by which search and pairs recognize a saved index");
    };
    output_file::check_path(path, INDEX_SIGNATURE, files.tune.iter().chain([&files.data]))?;
    let mut invocation = Invocation::open(files, None, common)?;
    ensure!(!invocation.metric().is_precomputed(), "a distance matrix cannot be saved as an index");
    invocation.saved_index = None;
    let index = open_index(&mut invocation, None, files, common)?;

    let _spinner = create_spinner("saving");
    let mut writer = BufWriter::new(Sink::open(Some(path))?);
    index.save(&mut writer)?;
    Ok(writer.into_inner().map_err(|error| error.into_error())?.finish()?)
}

fn create_settings(
    invocation: &Invocation,
    query_count: Option<usize>,
    common: &CommonArgs,
) -> Result<AutoBuilder> {
    let mut settings = Auto::builder().seed(common.seed);
    match &common.index[..] {
        [] => {}
        [name] => settings = settings.index(name),
        _ => bail!("--index takes one name here; compare takes several"),
    }
    if let Some(radius) = invocation.query.radius {
        settings = settings.radius(radius);
    }
    if let Some(recall) = common.recall {
        settings = settings.recall(recall);
    }
    if let Some(query_count) = query_count {
        settings = settings.queries(query_count);
    }
    Ok(settings)
}

/// The index that `--index` names, or the saved one, or else `Auto`'s choice for `query_count` queries.
fn open_index(
    invocation: &mut Invocation,
    query_count: Option<usize>,
    files: &FileArgs,
    common: &CommonArgs,
) -> Result<DatasetIndex> {
    let tuning_queries =
        files.tune.as_ref().map(|path| invocation.read_queries(path, common)).transpose()?;
    let data = &invocation.data;
    // Blocks are indexed for each run, with that run's settings.
    let is_reusable = |index: &DatasetIndex| common.index.is_empty() && !index.is_blocked();
    let mut index = match invocation.saved_index.take().filter(is_reusable) {
        Some(index) => index,
        None => {
            let settings = create_settings(invocation, query_count, common)?;
            let build = |settings: &AutoBuilder| DatasetIndex::build(&data.dataset, settings);
            let (index, _) = build_with_progress(settings, "index", Duration::MAX, build);
            index.map_err(|error| data.explain_error(error))?
        }
    };
    if let Some(queries) = tuning_queries {
        let _spinner = create_spinner("tuning");
        index.tune(&queries.dataset)?;
    }
    if common.index.is_empty() && !index.is_blocked() {
        let name = index.inner().choice().map_or("scan", |choice| choice.index().name);
        print_message(format_args!("the index is {name}; --index sets another"));
    }
    if !index.is_exact() {
        print_message("the index is approximate, so it may miss some hits");
    }
    Ok(index)
}
