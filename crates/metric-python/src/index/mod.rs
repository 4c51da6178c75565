//! The class `Index`. Its doc comments are Python's docstrings.

#![expect(clippy::too_many_arguments, reason = "Python passes them by keyword")]

mod arguments;
mod state;

use std::path::PathBuf;
use std::sync::Arc;

use metric_search::Auto;
use metric_search::input::{ClusterOrder, DatasetIndex, InputError, Role};
use metric_search::metric_core::Answers;
use metric_search::metric_core::items::Store;
use metric_search::prelude::*;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyDict, PyTuple, PyType};
use pyo3::{PyTraverseError, PyVisit};

use self::arguments::{InputArguments, create_request, validate_id, validate_k};
use self::state::{Snapshot, State};
use crate::errors::{convert_error, create_input_error};
use crate::executor::{Execution, Monitor};
use crate::file::save_index;
use crate::input::{self, CallableMetric, Object, ObjectReader, Rows, read_column_names};
use crate::output::{HitMatrix, Ids, PairColumns, convert_item, create_ids, create_stats};

type Any<'a, 'py> = &'a Bound<'py, PyAny>;

/// An index of items under a metric. An item's id is its row position, from 0.
///
/// `items` is a 2-D array, a data frame, a sequence of strings, bytes, sets or hashes, or any objects
/// under a callable. `metric` is a name such as "euclidean", "cosine", "levenshtein" or "jaccard", or a
/// callable of two items; by default it follows from the items. A callable returns a symmetric
/// distance, and runs on the caller's thread. It is searched by linear scan, unless `is_metric=True`
/// declares that it satisfies the triangle inequality.
///
/// `algorithm` names an index. Answers are exact unless that is approximate, or `recall` is below 1.
/// `radius` is the largest that queries will typically have.
///
/// `columns` selects the columns of a frame that make an item, `keep` those that are stored for
/// `get_row`, and `block_on` a blocking key: only rows with equal keys match. `item_type` is "text",
/// "hex", "binary", "integer", "vector" or "set", where the values leave it ambiguous. `fold` ignores
/// case, diacritics and punctuation, and `tokens` ("words", "2grams" or "3grams") makes sets of strings.
/// With `skip_invalid`, null and invalid items are skipped and the others keep their ids, and such a
/// query has no hit. `tolerance` is the rounding error of a "precomputed" distance matrix.
///
/// Long calls take `progress`, which is called periodically with the completed steps and their total.
/// `among` restricts a call to some ids, given as a sequence or a mask.
#[pyclass(frozen, module = "metric_search")]
pub struct Index {
    state: State,
    /// Under a callable, the constructor's keywords. Such an index is pickled as these and its items.
    keywords: Py<PyDict>,
}

#[pymethods]
impl Index {
    /// `_partition` is the header and the first id of one partition of a Dask collection, and
    /// `_object_schema` the schema of a pickled index under a callable.
    #[new]
    #[pyo3(signature = (
        items, metric=None, algorithm="auto", recall=None, radius=None, *, columns=None, item_type=None,
        fold=false, tokens=None, skip_invalid=false, block_on=None, keep=None, tolerance=None,
        is_metric=false, seed=0, progress=None, _partition=None, _object_schema=None
    ))]
    fn new(
        items: Any<'_, '_>,
        metric: Option<Any<'_, '_>>,
        algorithm: &str,
        recall: Option<f64>,
        radius: Option<f64>,
        columns: Option<Any<'_, '_>>,
        item_type: Option<&str>,
        fold: bool,
        tokens: Option<&str>,
        skip_invalid: bool,
        block_on: Option<Any<'_, '_>>,
        keep: Option<Any<'_, '_>>,
        tolerance: Option<f64>,
        is_metric: bool,
        seed: i128,
        progress: Option<Py<PyAny>>,
        _partition: Option<(Option<String>, usize)>,
        _object_schema: Option<Py<PyAny>>,
    ) -> PyResult<Self> {
        let py = items.py();
        let mut settings = Auto::builder().index(algorithm).seed(seed as u64);
        if let Some(recall) = recall {
            settings = settings.recall(recall);
        }
        if let Some(radius) = radius {
            settings = settings.radius(radius);
        }
        let keywords = PyDict::new(py);

        if let Some(function) = metric.filter(|metric| metric.is_callable()) {
            let has_text_options = item_type.is_some() || fold || tokens.is_some();
            if has_text_options || block_on.is_some() || keep.is_some() || tolerance.is_some() {
                return Err(create_input_error(
                    "`item_type`, `fold`, `tokens`, `block_on`, `keep` and `tolerance` are not supported with a callable metric",
                ));
            }
            let is_unpickled = _object_schema.is_some();
            let schema = match _object_schema {
                Some(schema) => schema,
                None => py
                    .import("metric_search._items")?
                    .call_method1("ObjectSchema", (columns,))?
                    .unbind(),
            };
            let names = [
                "metric",
                "algorithm",
                "recall",
                "radius",
                "is_metric",
                "seed",
                "skip_invalid",
                "_object_schema",
            ];
            let values =
                (function, algorithm, recall, radius, is_metric, seed, skip_invalid, &schema)
                    .into_pyobject(py)?;
            names
                .into_iter()
                .zip(values)
                .try_for_each(|(name, value)| keywords.set_item(name, value))?;
            let function = Arc::new(function.clone().unbind());
            let reader = ObjectReader { schema, function: function.clone(), skip_invalid };
            let (objects, skipped_rows) = reader.read_items(items)?;
            if !is_unpickled {
                reader.reject_similarity(py, &objects)?;
            }
            let metric = CallableMetric { function, is_metric };
            let create_dataset = || metric.create_dataset(objects, &skipped_rows);
            let state = State::build(py, create_dataset, Some(reader), settings, progress)?;
            return Ok(Self { state, keywords: keywords.unbind() });
        }

        let arguments = InputArguments {
            metric,
            columns,
            item_type,
            fold,
            tokens,
            skip_invalid,
            block_on,
            keep,
            tolerance,
        };
        let dataset = arguments.read_items(items, _partition)?;
        let state = State::build(py, || Ok(dataset), None, settings, progress)?;
        Ok(Self { state, keywords: keywords.unbind() })
    }

    /// The distances and the ids of the `k` nearest items: one row for each query, or a 1-D array for a
    /// single query. Where there are fewer, within any `radius` or `similarity`, the rest are inf and -1.
    ///
    /// `budget` stops each query after so many distance computations, and `epsilon` allows the i-th hit to
    /// be 1 + epsilon times as far as the true i-th. `return_stats` appends a `QueryStats`.
    /// `query_columns` selects the columns of a frame whose names differ from those of the items.
    #[pyo3(signature = (
        queries, k=1, *, radius=None, similarity=None, among=None, budget=None, epsilon=0.0,
        query_columns=None, return_stats=false, progress=None
    ))]
    fn nearest<'py>(
        &self,
        queries: Any<'_, 'py>,
        k: i128,
        radius: Option<f64>,
        similarity: Option<f64>,
        among: Option<Any<'_, 'py>>,
        budget: Option<i128>,
        epsilon: f64,
        query_columns: Option<Any<'_, 'py>>,
        return_stats: bool,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let py = queries.py();
        let snapshot = self.state.snapshot();
        let k = validate_k(k, &snapshot)?;
        let radius = snapshot.resolve_radius(radius, similarity)?.unwrap_or(f64::INFINITY);
        let request = create_request(radius, budget, epsilon)?.k(k);
        let (rows, answers) =
            self.search(queries, snapshot, &request, among, query_columns, progress)?;
        let stats = return_stats.then(|| create_stats(py, &rows.dataset, &answers)).transpose()?;
        let get_position = |row_index| rows.dataset.get_position(row_index);
        let hits = HitMatrix::new(answers, rows.dataset.row_count(), k, get_position)?;
        PyTuple::new(
            py,
            hits.into_arrays(py, rows.is_single).into_iter().chain(stats).collect::<Vec<_>>(),
        )
    }

    /// All the items within a radius of each query, inclusive, as three flat arrays: the query's position,
    /// the id and the distance. They are ordered by query, distance and id. The other parameters are those
    /// of `nearest`.
    #[pyo3(signature = (
        queries, radius=None, *, similarity=None, among=None, budget=None, epsilon=0.0,
        query_columns=None, return_stats=false, progress=None
    ))]
    fn within<'py>(
        &self,
        queries: Any<'_, 'py>,
        radius: Option<f64>,
        similarity: Option<f64>,
        among: Option<Any<'_, 'py>>,
        budget: Option<i128>,
        epsilon: f64,
        query_columns: Option<Any<'_, 'py>>,
        return_stats: bool,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let py = queries.py();
        let snapshot = self.state.snapshot();
        let request =
            create_request(snapshot.require_radius(radius, similarity)?, budget, epsilon)?;
        let (rows, answers) =
            self.search(queries, snapshot, &request, among, query_columns, progress)?;
        let stats = return_stats.then(|| create_stats(py, &rows.dataset, &answers)).transpose()?;
        let pairs = PairColumns::from_answers(answers, &rows.dataset)?;
        PyTuple::new(py, pairs.into_arrays(py).into_iter().chain(stats).collect::<Vec<_>>())
    }

    /// Each pair of items within a radius, once, as three flat arrays: the smaller id, the larger id and
    /// the distance.
    #[pyo3(signature = (radius=None, *, similarity=None, among=None, progress=None))]
    fn pairs<'py>(
        &self,
        py: Python<'py>,
        radius: Option<f64>,
        similarity: Option<f64>,
        among: Option<Any<'_, 'py>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let radius = self.state.snapshot().require_radius(radius, similarity)?;
        let pairs = self.state.run_self_join(py, among, progress, |index, scope| {
            let mut pairs = PairColumns::default();
            index.for_each_pair(None, radius, scope, |pair| pairs.push(pair))?;
            Ok(pairs)
        })?;
        PyTuple::new(py, pairs.into_arrays(py))
    }

    /// The connected components of the pairs within a radius: an array of ids for each that has two or more.
    #[pyo3(signature = (radius=None, *, similarity=None, among=None, progress=None))]
    fn groups<'py>(
        &self,
        py: Python<'py>,
        radius: Option<f64>,
        similarity: Option<f64>,
        among: Option<Any<'_, 'py>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Ids<'py>>> {
        let radius = self.state.snapshot().require_radius(radius, similarity)?;
        let groups = self
            .state
            .run_self_join(py, among, progress, |index, scope| index.groups(radius, scope))?;
        Ok(groups.into_iter().map(|group| create_ids(py, group)).collect())
    }

    /// Leader clustering: each unassigned item in turn takes the unassigned ones within a radius. The
    /// leaders are tried by id, or in a given `order` of ids. With `order="neighbors"`, those with the most
    /// neighbors go first, which gives Butina's clusters.
    #[pyo3(signature = (radius=None, *, similarity=None, order=None, among=None, progress=None))]
    fn clusters<'py>(
        &self,
        py: Python<'py>,
        radius: Option<f64>,
        similarity: Option<f64>,
        order: Option<Any<'_, 'py>>,
        among: Option<Any<'_, 'py>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Vec<Ids<'py>>> {
        let snapshot = self.state.snapshot();
        let radius = snapshot.require_radius(radius, similarity)?;
        let order = match order {
            None => ClusterOrder::Rows,
            Some(order) if order.extract::<&str>().is_ok_and(|name| name == "neighbors") => {
                ClusterOrder::NeighborCount
            }
            Some(ids) => ClusterOrder::Positions(input::read_ids(ids, snapshot.row_count)?),
        };
        let clusters = self.state.run_self_join(py, among, progress, |index, scope| {
            index.clusters(radius, &order, scope)
        })?;
        Ok(clusters.into_iter().map(|cluster| create_ids(py, cluster)).collect())
    }

    /// The distances and the ids of each item's `k` nearest other items, in one row for each of `ids`.
    #[pyo3(signature = (k, *, among=None, progress=None))]
    fn neighbor_graph<'py>(
        &self,
        py: Python<'py>,
        k: i128,
        among: Option<Any<'_, 'py>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<Bound<'py, PyTuple>> {
        let k = validate_k(k, &self.state.snapshot())?;
        let graph = self
            .state
            .run_self_join(py, among, progress, |index, scope| index.neighbor_graph(k, scope))?;
        let row_count = graph.len();
        let hits = HitMatrix::new(graph, row_count, k, |row_index| row_index)?;
        PyTuple::new(py, hits.into_arrays(py, false))
    }

    /// Tunes an approximate graph so that queries like these reach its recall. It needs at least 16, and
    /// preferably a few hundred. The result is saved with the index, but a rebuild after `add`, `remove` or
    /// `compact` discards it. Other indexes are unchanged.
    fn tune(&self, queries: Any<'_, '_>) -> PyResult<()> {
        let role = Role::Queries(self.state.snapshot().reference);
        let rows = self.state.read_rows(queries, role, Vec::new())?;
        self.state.update(queries.py(), |index| index.tune(&rows.dataset))
    }

    /// The item with this id. Text is returned unfolded, a geographic point as its latitude and longitude,
    /// and a set as the 64-bit hashes of its tokens, which are all that is stored.
    fn get_item<'py>(&self, py: Python<'py>, id: i128) -> PyResult<Bound<'py, PyAny>> {
        let position = validate_id(id)?;
        if self.state.object_reader.is_none() {
            return convert_item(py, self.state.inspect(py, |index| index.get_item(position))?);
        }
        let items = self.state.inspect(py, |index| index.copy_item(position))?;
        Ok(items.store::<Object>().map_err(convert_error)?[0].bind(py).clone())
    }

    /// The text that is stored beside the item with this id: its "label", if the rows have labels, and each
    /// column that `keep` named.
    fn get_row<'py>(&self, py: Python<'py>, id: i128) -> PyResult<Bound<'py, PyDict>> {
        let position = validate_id(id)?;
        let fields = self.state.inspect(py, |index| {
            index.copy_item(position)?;
            let metadata = index.metadata();
            let labels = metadata.labels.iter().map(|labels| ("label", labels));
            let columns = labels.chain(
                metadata.output_columns.iter().map(|(name, values)| (name.as_str(), values)),
            );
            Ok::<Vec<_>, InputError>(
                columns
                    .map(|(name, values)| (name.to_owned(), values.get(position).to_owned()))
                    .collect(),
            )
        });
        pyo3::types::IntoPyDict::into_py_dict(fields?, py)
    }

    /// Adds items, and returns the ids of the valid ones. After an error none has been added.
    fn add<'py>(&self, items: Any<'_, 'py>) -> PyResult<Ids<'py>> {
        let role = Role::Additions(self.state.snapshot().reference);
        let rows = self.state.read_rows(items, role, Vec::new())?;
        if let Some(reader) = &self.state.object_reader
            && self.__len__() < 2
        {
            reader.reject_similarity(items.py(), rows.dataset.items())?;
        }
        let ids = self.state.update(items.py(), |index| index.add(&rows.dataset))?;
        Ok(create_ids(items.py(), ids))
    }

    /// Removes the items with these ids, which are never reused. If any is absent, none is removed.
    fn remove(&self, ids: Any<'_, '_>) -> PyResult<()> {
        let positions = input::read_ids(ids, self.state.snapshot().row_count)?;
        self.state.update(ids.py(), |index| index.remove(&positions))
    }

    /// Rebuilds an index that has been updated, for the fastest queries.
    fn compact(&self, py: Python<'_>) -> PyResult<()> {
        self.state.update(py, DatasetIndex::compact)
    }

    /// Atomically writes a file that `load` and the metric-search command can open.
    fn save(&self, py: Python<'_>, path: PathBuf) -> PyResult<()> {
        if self.state.object_reader.is_some() {
            return Err(create_input_error(
                "a file cannot hold a callable metric; pickle the index",
            ));
        }
        self.state.read(py, |index| save_index(index, &path))
    }

    /// Reads a file that `save` or the metric-search command wrote.
    #[classmethod]
    fn load(class: &Bound<'_, PyType>, path: Any<'_, '_>) -> PyResult<Self> {
        let path = class.py().import("pathlib")?.call_method1("Path", (path,))?;
        Self::_from_bytes(class, path.call_method0("read_bytes")?.extract()?)
    }

    /// Pickles refer to this by name.
    #[classmethod]
    fn _from_bytes(class: &Bound<'_, PyType>, bytes: &[u8]) -> PyResult<Self> {
        let py = class.py();
        let index =
            Monitor::default().run(py, Execution::ThreadPool, || DatasetIndex::load(bytes))?;
        Ok(Self { state: State::new(index, None), keywords: PyDict::new(py).unbind() })
    }

    fn __reduce__<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyTuple>> {
        let class = py.get_type::<Self>();
        if self.state.object_reader.is_none() {
            return (class.getattr("_from_bytes")?, (self.serialize(py)?,)).into_pyobject(py);
        }
        let dataset = self.state.read(py, DatasetIndex::to_dataset)?;
        let objects = dataset.items().store::<Object>().map_err(convert_error)?;
        let items: Vec<&Py<PyAny>> = objects.iter().map(|object| &**object).collect();
        let ids: Vec<usize> = (0..items.len()).map(|index| dataset.get_position(index)).collect();
        let rebuild = py.import("metric_search._items")?.getattr("rebuild")?;
        (rebuild, (class, items, ids, dataset.row_count(), &self.keywords)).into_pyobject(py)
    }

    /// The header, as JSON.
    #[getter]
    fn _header(&self) -> PyResult<String> {
        input::format_header(self.state.snapshot().reference.header())
    }

    /// The ids of the items, ascending.
    #[getter]
    fn ids<'py>(&self, py: Python<'py>) -> PyResult<Ids<'py>> {
        Ok(create_ids(py, self.state.inspect(py, |index| Ok(Vec::from_iter(index.positions())))?))
    }

    /// The name of the metric, or "custom".
    #[getter]
    fn metric(&self) -> &'static str {
        self.state.snapshot().metric().name()
    }

    /// Whether every answer with no `budget` or `epsilon` is that of a linear scan.
    #[getter]
    fn is_exact(&self, py: Python<'_>) -> PyResult<bool> {
        self.state.inspect(py, |index| Ok(index.is_exact()))
    }

    fn __len__(&self) -> usize {
        self.state.snapshot().item_count
    }

    fn __repr__(&self, py: Python<'_>) -> PyResult<String> {
        let description = self.state.inspect(py, |index| match index.is_blocked() {
            true => Ok("an index for each block".into()),
            false => Ok(index.inner().summary()),
        })?;
        Ok(format!(
            "<Index of {} items under {}; built {description}>",
            self.__len__(),
            self.metric()
        ))
    }

    fn __traverse__(&self, visit: PyVisit<'_>) -> Result<(), PyTraverseError> {
        visit.call(&self.keywords)?;
        self.state.traverse(&visit)
    }
}

impl Index {
    /// The queries, and the answer to each valid one.
    fn search(
        &self,
        queries: Any<'_, '_>,
        snapshot: Snapshot,
        request: &Request<'_, f64>,
        among: Option<Any<'_, '_>>,
        query_columns: Option<Any<'_, '_>>,
        progress: Option<Py<PyAny>>,
    ) -> PyResult<(Rows, Answers)> {
        let among = snapshot.read_ids(among)?;
        let rows = self.state.read_rows(
            queries,
            Role::Queries(snapshot.reference),
            read_column_names(query_columns)?,
        )?;
        let answers =
            self.state.search(queries.py(), &rows.dataset, request, among.as_deref(), progress)?;
        Ok((rows, answers))
    }

    fn serialize<'py>(&self, py: Python<'py>) -> PyResult<Bound<'py, PyBytes>> {
        let bytes = self.state.read(py, |index| {
            let mut bytes = Vec::new();
            index.save(&mut bytes).map(|()| bytes)
        })?;
        // Unlike `PyBytes::new`, this raises if the allocation fails.
        PyBytes::new_with(py, bytes.len(), |buffer| {
            buffer.copy_from_slice(&bytes);
            Ok(())
        })
    }
}
