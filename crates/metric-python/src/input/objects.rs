//! Arbitrary objects under a Python metric.

use std::sync::Arc;

use metric_search::any::{AnySpace, Items};
use metric_search::input::{Dataset, Result};
use metric_search::prelude::*;
use pyo3::prelude::*;

use super::Rows;
use super::values::convert_value;
use crate::errors::convert_error;
use crate::executor::call_metric;

/// An item under a Python metric.
pub type Object = Arc<Py<PyAny>>;

pub struct CallableMetric {
    pub function: Arc<Py<PyAny>>,
    /// Whether it satisfies the triangle inequality.
    pub is_metric: bool,
}

impl CallableMetric {
    /// The dataset of the `items`, which must be [`Object`]s. This samples the metric.
    pub fn create_dataset(self, items: Items, skipped_rows: &[usize]) -> Result<Dataset> {
        let Self { function, is_metric } = self;
        let compute_distance = move |a: &Object, b: &Object| {
            call_metric(|py| function.bind(py).call1((&**a, &**b))?.extract::<f64>())
        };
        let metric =
            if is_metric { metric_fn(compute_distance) } else { score_fn(compute_distance) };
        let space = AnySpace::new(Space::new(items.store::<Object>()?.clone(), metric)?);
        Ok(Dataset::from_objects(items, Some(space), skipped_rows))
    }
}

/// Reads the items and the queries of an index under a Python metric.
pub struct ObjectReader {
    /// An `_items.ObjectSchema`.
    pub schema: Py<PyAny>,
    /// The metric, which shares this one reference.
    pub function: Arc<Py<PyAny>>,
    pub skip_invalid: bool,
}

impl ObjectReader {
    /// The items of a new index, and the rows that were skipped.
    pub fn read_items(&self, source: &Bound<'_, PyAny>) -> PyResult<(Items, Vec<usize>)> {
        self.collect_objects(&self.schema.bind(source.py()).call_method1("read_items", (source,))?)
    }

    /// Raises if the metric is a similarity on a sample of the `items`.
    pub fn reject_similarity(&self, py: Python<'_>, items: &Items) -> PyResult<()> {
        const SAMPLE_SIZE: usize = 6;
        let objects = items.store::<Object>().map_err(convert_error)?;
        let step = objects.len().div_ceil(SAMPLE_SIZE).max(1);
        let sample: Vec<&Py<PyAny>> =
            objects.iter().step_by(step).map(|object| &**object).collect();
        py.import("metric_search._items")?
            .call_method1("reject_similarity", (&*self.function, sample))
            .map(drop)
    }

    /// Queries, or items to add.
    pub fn read_rows(&self, source: &Bound<'_, PyAny>, is_addition: bool) -> PyResult<Rows> {
        let rows =
            self.schema.bind(source.py()).call_method1("read_rows", (source, is_addition))?;
        let (objects, is_single): (Bound<'_, PyAny>, bool) = rows.extract()?;
        let (items, skipped_rows) = self.collect_objects(&objects)?;
        Ok(Rows { dataset: Dataset::from_objects(items, None, &skipped_rows), is_single })
    }

    fn collect_objects(&self, objects: &Bound<'_, PyAny>) -> PyResult<(Items, Vec<usize>)> {
        let mut items: Vec<Object> = Vec::new();
        let mut skipped_rows = Vec::new();
        for (row, object) in objects.try_iter()?.enumerate() {
            let object = object?;
            if self.skip_invalid && is_null(&object)? {
                skipped_rows.push(row);
            } else {
                items.push(Arc::new(object.unbind()));
            }
        }
        Ok((Items::new::<Object>(items), skipped_rows))
    }
}

fn is_null(object: &Bound<'_, PyAny>) -> PyResult<bool> {
    let is_container = object.hasattr("__iter__")?;
    Ok(!is_container && convert_value(object, 0)?.as_value().is_null())
}
