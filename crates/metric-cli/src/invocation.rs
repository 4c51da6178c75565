//! The files and the query that one run of a command works on.

use std::fs::File;
use std::io::BufReader;
use std::path::Path;

use anyhow::{Context, Result, ensure};
use metric_core::Request;
use metric_search::any::AnySpace;
use metric_search::input::{Dataset, DatasetIndex, InputError, InputOptions, MetricSpec, Role};

use crate::cli::{CommonArgs, FileArgs};
use crate::read::{self, Format, ReadOptions};
use crate::terminal::{create_spinner, print_message};

/// The items and the queries of a command.
pub struct Invocation {
    pub data: InputFile,
    /// The items of a second file, if there is one.
    pub second: Option<InputFile>,
    /// The space of the items in `data`.
    pub space: AnySpace,
    /// The loaded index, if DATA is a saved one.
    pub saved_index: Option<DatasetIndex>,
    pub query: QuerySpec,
    pub shows_similarity: bool,
    options: InputOptions,
}

/// A dataset, and the name of its file in messages.
#[derive(Clone)]
pub struct InputFile {
    pub name: String,
    pub dataset: Dataset,
}

/// What each query asks for, in the units of the metric.
#[derive(Clone, Copy)]
pub struct QuerySpec {
    pub k: Option<usize>,
    pub radius: Option<f64>,
}

impl QuerySpec {
    pub fn to_request(self) -> Request<'static, f64> {
        Request::within(self.radius.unwrap_or(f64::INFINITY)).k(self.k.unwrap_or(usize::MAX))
    }
}

pub fn is_saved_index(path: &Path) -> bool {
    path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("index"))
}

impl InputFile {
    /// Reads a file, and prints the notes on how it was read.
    fn read(
        path: &Path,
        read_options: &ReadOptions,
        options: &InputOptions,
        role: Role,
        items_to_widen: Option<&mut Dataset>,
    ) -> Result<Self> {
        let spinner = create_spinner("reading");
        let (dataset, notes) = read::read_file(path, read_options, options, role, items_to_widen)?;
        drop(spinner);
        let name = path.display().to_string();
        notes.iter().for_each(|note| print_message(format_args!("{name}: {note}")));
        Ok(Self { name, dataset })
    }

    /// Rewrites an error about this file's items so that it names the file and the lines.
    pub fn explain_error(&self, error: impl Into<InputError>) -> anyhow::Error {
        match self.dataset.explain_error(error.into()) {
            error @ InputError::Invalid { .. } => {
                anyhow::Error::from(error).context(self.name.clone())
            }
            error => error.into(),
        }
    }
}

impl Invocation {
    /// Reads or loads DATA, and reads any second file.
    pub fn open(files: &FileArgs, second_path: Option<&Path>, common: &CommonArgs) -> Result<Self> {
        let paths =
            second_path.into_iter().chain([&*files.data]).filter(|path| !is_saved_index(path));
        let formats: Vec<Option<Format>> = paths.map(Format::from_path).collect();
        let has_table = formats.iter().any(|format| !format.is_some_and(Format::is_array));
        ensure!(
            common.columns.is_empty() && common.header.is_none() || has_table,
            "--columns and --header apply only to tables, such as .csv files"
        );
        ensure!(
            second_path.is_none_or(|path| path != "-" || files.data != *"-"),
            "only one file can be standard input"
        );

        let mut options = common.create_input_options(files);
        let mut saved_index = None;
        let data = if is_saved_index(&files.data) {
            let name = files.data.display().to_string();
            let index = load_index(&files.data, &options).context(name.clone())?;
            if options.output_columns.is_empty() {
                options.output_columns = index.header().schema.output_columns.clone();
            }
            let mut dataset = saved_index.insert(index).to_dataset()?;
            dataset.select_output_columns(&options.output_columns);
            InputFile { name, dataset }
        } else {
            // `--from` is for the files with no known extension or, if there is none, for DATA.
            let mut read_options = common.create_read_options();
            if Format::from_path(&files.data).is_some() && formats.contains(&None) {
                read_options.format = None;
            }
            InputFile::read(&files.data, &read_options, &options, Role::Items, None)?
        };
        let mut invocation = Self { saved_index, ..Self::new(data, options, common)? };
        if let Some(path) = second_path {
            invocation.second = Some(invocation.read_queries(path, common)?);
        }
        let datasets = [&invocation.data.dataset, &invocation.queries().dataset];
        common.create_input_options(files).check_output_columns(&datasets)?;
        Ok(invocation)
    }

    /// An invocation with no second file.
    pub fn new(data: InputFile, options: InputOptions, common: &CommonArgs) -> Result<Self> {
        let space = data.dataset.space().map_err(|error| data.explain_error(error))?;
        let metric = data.dataset.header().metric;
        let radius =
            metric.resolve_radius(common.radius, common.similarity, space.distance_type())?;
        Ok(Self {
            data,
            second: None,
            space,
            saved_index: None,
            query: QuerySpec { k: common.k.or(radius.is_none().then_some(1)), radius },
            shows_similarity: common.similarity.is_some() || metric.is_similarity(),
            options: InputOptions { row_limit: None, ..options },
        })
    }

    /// Reads a file as the items were read. Unless an index holds the items, they are converted to a
    /// wider element type if the queries need one.
    pub fn read_queries(&mut self, path: &Path, common: &CommonArgs) -> Result<InputFile> {
        let mut read_options = common.create_read_options();
        read_options.format.take_if(|_| Format::from_path(path).is_some());
        let role = Role::Queries(self.data.dataset.reference()?);
        let can_widen = self.saved_index.is_none() && self.second.is_none();
        let items = can_widen.then_some(&mut self.data.dataset);
        let queries = InputFile::read(path, &read_options, &self.options, role, items)?;
        self.space = self.data.dataset.space()?;
        let distance_type = self.space.distance_type();
        self.query.radius =
            self.metric().resolve_radius(common.radius, common.similarity, distance_type)?;
        Ok(queries)
    }

    pub fn metric(&self) -> MetricSpec {
        self.data.dataset.header().metric
    }

    /// The second file, or else the items themselves.
    pub fn queries(&self) -> &InputFile {
        self.second.as_ref().unwrap_or(&self.data)
    }

    /// Makes the items the queries, and the second file the items.
    pub fn swap_files(&mut self) -> Result<()> {
        let is_precomputed = self.metric().is_precomputed();
        let Some(second) = &mut self.second else { return Ok(()) };
        ensure!(
            !is_precomputed,
            "--against does not support metric \"precomputed\"; use search with --radius and --queries"
        );
        std::mem::swap(&mut self.data, second);
        self.space = self.data.dataset.space()?;
        self.saved_index = None;
        Ok(())
    }
}

fn load_index(path: &Path, options: &InputOptions) -> Result<DatasetIndex> {
    let _spinner = create_spinner("loading");
    let index = DatasetIndex::load(BufReader::new(File::open(path)?))?;
    index.header().check_options(options)?;
    Ok(index)
}
