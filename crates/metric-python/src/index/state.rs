//! What an `Index` holds, and how a job runs on it.

use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Mutex, PoisonError};

use metric_search::AutoBuilder;
use metric_search::any::DistanceType;
use metric_search::input::{
    ColumnSelector, Dataset, DatasetIndex, InputOptions, MetricSpec, Reference, Result, Role, Scope,
};
use metric_search::metric_core::Answers;
use metric_search::prelude::*;
use pyo3::prelude::*;
use pyo3::{PyTraverseError, PyVisit};

use crate::errors::{convert_error, create_input_error};
use crate::executor::{Execution, Monitor};
use crate::input::{self, Object, ObjectReader, Rows};
use crate::lock::InterruptibleLock;

/// A callable that takes the number of completed steps and their total.
pub type ProgressCallback = Option<Py<PyAny>>;

pub struct State {
    index: InterruptibleLock<DatasetIndex>,
    /// A copy of what a query needs before it takes that lock.
    snapshot: Mutex<Snapshot>,
    /// Present under a Python metric.
    pub object_reader: Option<ObjectReader>,
}

#[derive(Clone)]
pub struct Snapshot {
    pub reference: Reference,
    pub distance_type: DistanceType,
    pub item_count: usize,
    pub row_count: usize,
}

impl Snapshot {
    fn new(index: &DatasetIndex) -> Self {
        Self {
            reference: index.reference(),
            distance_type: index.distance_type(),
            item_count: index.inner().len(),
            row_count: index.row_count(),
        }
    }

    pub fn metric(&self) -> MetricSpec {
        self.reference.header().metric
    }

    /// The radius for a threshold that is given as such or as a similarity, if either is.
    pub fn resolve_radius(
        &self,
        radius: Option<f64>,
        similarity: Option<f64>,
    ) -> PyResult<Option<f64>> {
        self.metric().resolve_radius(radius, similarity, self.distance_type).map_err(convert_error)
    }

    pub fn require_radius(&self, radius: Option<f64>, similarity: Option<f64>) -> PyResult<f64> {
        let radius = self.resolve_radius(radius, similarity)?;
        radius.ok_or_else(|| create_input_error("pass either `radius` or `similarity`"))
    }

    pub fn read_ids(&self, ids: Option<&Bound<'_, PyAny>>) -> PyResult<Option<Vec<usize>>> {
        ids.map(|ids| input::read_ids(ids, self.row_count)).transpose()
    }
}

impl State {
    pub fn new(index: DatasetIndex, object_reader: Option<ObjectReader>) -> Self {
        let snapshot = Mutex::new(Snapshot::new(&index));
        Self { snapshot, index: InterruptibleLock::new(index), object_reader }
    }

    /// Builds an index of the dataset that `create_dataset` returns.
    pub fn build(
        py: Python<'_>,
        create_dataset: impl FnOnce() -> Result<Dataset> + Send,
        object_reader: Option<ObjectReader>,
        settings: AutoBuilder,
        callback: ProgressCallback,
    ) -> PyResult<Self> {
        let monitor = Monitor::new(callback, 1);
        let steps = monitor.steps.clone();
        let settings = settings.on_progress(move |stage| {
            steps.completed_count.store(stage.done, Relaxed);
            steps.total_count.store(stage.total, Relaxed);
        });
        let execution = select_execution(object_reader.as_ref());
        let index =
            monitor.run(py, execution, || DatasetIndex::build(&create_dataset()?, &settings))?;
        Ok(Self::new(index, object_reader))
    }

    pub fn snapshot(&self) -> Snapshot {
        self.snapshot.lock().unwrap_or_else(PoisonError::into_inner).clone()
    }

    fn execution(&self) -> Execution {
        select_execution(self.object_reader.as_ref())
    }

    /// Runs a short job under the read lock, with the GIL.
    pub fn inspect<R>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&DatasetIndex) -> Result<R>,
    ) -> PyResult<R> {
        self.index.read(py, |index| job(index).map_err(convert_error))
    }

    pub fn read<R: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&DatasetIndex) -> Result<R> + Send,
    ) -> PyResult<R> {
        self.index.read(py, |index| Monitor::default().run(py, self.execution(), || job(index)))
    }

    pub fn update<R: Send>(
        &self,
        py: Python<'_>,
        job: impl FnOnce(&mut DatasetIndex) -> Result<R> + Send,
    ) -> PyResult<R> {
        // The old snapshot may own Python objects, whose finalizers must not run under a lock.
        let (result, _old_snapshot) = self.index.write(py, |index| {
            let result = Monitor::default().run(py, self.execution(), || job(index));
            let mut snapshot = self.snapshot.lock().unwrap_or_else(PoisonError::into_inner);
            Ok((result, std::mem::replace(&mut *snapshot, Snapshot::new(index))))
        })?;
        result
    }

    /// Runs a job that has one query for each item in `among`.
    pub fn run_self_join<R: Send>(
        &self,
        py: Python<'_>,
        among: Option<&Bound<'_, PyAny>>,
        callback: ProgressCallback,
        job: impl FnOnce(&DatasetIndex, Scope<'_>) -> Result<R> + Send,
    ) -> PyResult<R> {
        let snapshot = self.snapshot();
        let among = snapshot.read_ids(among)?;
        let monitor = Monitor::new(callback, among.as_ref().map_or(snapshot.item_count, Vec::len));
        self.index.read(py, |index| {
            monitor.run(py, self.execution(), || job(index, Scope { among: among.as_deref() }))
        })
    }

    /// The answer to each valid query.
    pub fn search(
        &self,
        py: Python<'_>,
        queries: &Dataset,
        request: &Request<'_, f64>,
        among: Option<&[usize]>,
        callback: ProgressCallback,
    ) -> PyResult<Answers> {
        let query_count = queries.items().len();
        // Indexing a block uses the thread pool.
        let is_single = query_count == 1 && queries.metadata().blocking_keys.is_none();
        let execution = match self.execution() {
            Execution::ThreadPool if is_single => Execution::CallerDetached,
            execution => execution,
        };
        self.index.read(py, |index| {
            Monitor::new(callback, query_count).run(py, execution, || {
                index.search(queries, 0..query_count, request, Scope { among })
            })
        })
    }

    /// Shows the garbage collector each Python object that the index owns.
    pub fn traverse(&self, visit: &PyVisit<'_>) -> Result<(), PyTraverseError> {
        let Some(reader) = &self.object_reader else { return Ok(()) };
        visit.call(&reader.schema)?;
        visit.call(&*reader.function)?;
        // While a writer holds the lock, its caller keeps the index reachable.
        let Some(index) = self.index.try_read() else { return Ok(()) };
        let Ok(items) = index.inner().copy_items(&mut index.inner().ids()) else { return Ok(()) };
        items.store::<Object>().into_iter().flatten().try_for_each(|object| visit.call(&**object))
    }

    /// Reads queries or additions as the items were read.
    pub fn read_rows(
        &self,
        source: &Bound<'_, PyAny>,
        role: Role,
        query_columns: Vec<ColumnSelector>,
    ) -> PyResult<Rows> {
        if let Some(reader) = &self.object_reader {
            if !query_columns.is_empty() {
                return Err(create_input_error(
                    "`query_columns` is not supported with a callable metric",
                ));
            }
            return reader.read_rows(source, matches!(role, Role::Additions(_)));
        }
        let skip_invalid =
            role.reference().is_some_and(|reference| reference.header().skip_invalid);
        input::read_rows(
            source,
            &InputOptions { skip_invalid, query_columns, ..InputOptions::default() },
            role,
        )
    }
}

fn select_execution(object_reader: Option<&ObjectReader>) -> Execution {
    if object_reader.is_some() { Execution::CallerAttached } else { Execution::ThreadPool }
}
