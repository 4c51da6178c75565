//! Results, as NumPy arrays and Python values.

use metric_search::input::{Array, Dataset, InputError, NumberArray, OwnedValue};
use metric_search::metric_core::Answers;
use metric_search::metric_core::algorithm::check_available_memory;
use metric_search::prelude::*;
use numpy::ndarray::Array2;
use numpy::{IntoPyArray, PyArray1};
use pyo3::IntoPyObjectExt;
use pyo3::prelude::*;
use pyo3::types::{PyBytes, PyFrozenSet};

use crate::errors::convert_error;

/// The memory that must remain for the buffers of a join once its output is large.
const JOIN_HEADROOM_BYTES: usize = 64 << 20;

pub type Ids<'py> = Bound<'py, PyArray1<i64>>;

pub fn create_ids(py: Python<'_>, ids: impl IntoIterator<Item = usize>) -> Ids<'_> {
    PyArray1::from_iter(py, ids.into_iter().map(|id| id as i64))
}

/// The distances and the ids of `k` hits for each row, padded with infinity and -1.
pub struct HitMatrix {
    distances: Vec<f64>,
    ids: Vec<i64>,
    row_count: usize,
    k: usize,
}

impl HitMatrix {
    /// `get_position` maps each row of `answers` to its row in the matrix.
    pub fn new(
        answers: Answers,
        row_count: usize,
        k: usize,
        get_position: impl Fn(usize) -> usize,
    ) -> PyResult<Self> {
        let length = row_count.saturating_mul(k);
        if answers.ids.len() == length {
            // Every row is full, so NumPy takes the arrays as they are.
            let ids = cast_ids(answers.ids);
            return Ok(Self { distances: answers.distances, ids, row_count, k });
        }
        let mut distances = try_repeat(f64::INFINITY, length)?;
        let mut ids = try_repeat(-1, length)?;
        for row_index in 0..answers.len() {
            for (index, hit) in (get_position(row_index) * k..).zip(answers.neighbors(row_index)) {
                distances[index] = hit.distance;
                ids[index] = hit.id as i64;
            }
        }
        Ok(Self { distances, ids, row_count, k })
    }

    /// The distances and the ids. Those of a single query have one dimension.
    pub fn into_arrays(self, py: Python<'_>, is_single: bool) -> Vec<Bound<'_, PyAny>> {
        if is_single {
            return vec![
                PyArray1::from_slice(py, &self.distances).into_any(),
                PyArray1::from_slice(py, &self.ids).into_any(),
            ];
        }
        let shape = (self.row_count, self.k);
        let distances =
            Array2::from_shape_vec(shape, self.distances).expect("the length matches the shape");
        let ids = Array2::from_shape_vec(shape, self.ids).expect("the length matches the shape");
        vec![distances.into_pyarray(py).into_any(), ids.into_pyarray(py).into_any()]
    }
}

/// On a 64-bit target this reuses the allocation, and compiles to nothing.
fn cast_ids(ids: Vec<usize>) -> Vec<i64> {
    ids.into_iter().map(|id| id as i64).collect()
}

fn try_repeat<T: Clone>(value: T, length: usize) -> PyResult<Vec<T>> {
    let mut elements = Vec::new();
    elements.try_reserve_exact(length).map_err(convert_error)?;
    elements.resize(length, value);
    Ok(elements)
}

/// Pairs, stored column by column.
#[derive(Default)]
pub struct PairColumns {
    first_ids: Vec<i64>,
    second_ids: Vec<i64>,
    distances: Vec<f64>,
}

impl PairColumns {
    /// A pair for each hit of each of the `queries`.
    pub fn from_answers(answers: Answers, queries: &Dataset) -> PyResult<Self> {
        let mut first_ids = try_repeat(0, answers.ids.len())?;
        for row_index in 0..answers.len() {
            first_ids[answers.range(row_index)].fill(queries.get_position(row_index) as i64);
        }
        Ok(Self { first_ids, second_ids: cast_ids(answers.ids), distances: answers.distances })
    }

    pub fn push(&mut self, Pair { a, b, distance }: Pair<f64>) -> Result<(), InputError> {
        if self.distances.len() == self.distances.capacity() {
            self.first_ids.try_reserve(1)?;
            self.second_ids.try_reserve(1)?;
            self.distances.try_reserve(1)?;
            if size_of_val(&*self.distances) >= JOIN_HEADROOM_BYTES / 64 {
                check_available_memory(JOIN_HEADROOM_BYTES)?;
            }
        }
        self.first_ids.push(a as i64);
        self.second_ids.push(b as i64);
        self.distances.push(distance);
        Ok(())
    }

    pub fn into_arrays(self, py: Python<'_>) -> Vec<Bound<'_, PyAny>> {
        vec![
            self.first_ids.into_pyarray(py).into_any(),
            self.second_ids.into_pyarray(py).into_any(),
            self.distances.into_pyarray(py).into_any(),
        ]
    }
}

/// A `QueryStats` with one element for each row of `queries`. A skipped query did no work.
pub fn create_stats<'py>(
    py: Python<'py>,
    queries: &Dataset,
    answers: &Answers,
) -> PyResult<Bound<'py, PyAny>> {
    let mut counts = [(); 4].map(|()| vec![0_i64; queries.row_count()]);
    let mut is_exact = vec![true; queries.row_count()];
    for (row_index, (stats, exact)) in answers.stats.iter().zip(&answers.exact).enumerate() {
        let row = queries.get_position(row_index);
        for (column, count) in
            counts.iter_mut().zip([stats.calls, stats.projections, stats.bounds, stats.pages])
        {
            column[row] = count as i64;
        }
        is_exact[row] = *exact;
    }
    let [distances, projections, bounds, pages] = counts.map(|column| column.into_pyarray(py));
    let fields = (distances, projections, bounds, pages, is_exact.into_pyarray(py));
    py.import("metric_search._types")?.call_method1("QueryStats", fields)
}

/// A stored item as a Python value.
pub fn convert_item(py: Python<'_>, item: OwnedValue) -> PyResult<Bound<'_, PyAny>> {
    match item {
        OwnedValue::Text(text) => text.into_bound_py_any(py),
        OwnedValue::Integer(hash) => hash.into_bound_py_any(py),
        OwnedValue::Bytes(bytes) => Ok(PyBytes::new(py, &bytes).into_any()),
        OwnedValue::List(elements) | OwnedValue::Set(elements) => match *elements {
            Array::Numbers(NumberArray::Boolean(bits)) => Ok(bits.into_pyarray(py).into_any()),
            Array::Numbers(NumberArray::U8(bytes)) => Ok(bytes.into_pyarray(py).into_any()),
            Array::Numbers(NumberArray::F32(vector)) => Ok(vector.into_pyarray(py).into_any()),
            Array::Numbers(NumberArray::F64(vector)) => Ok(vector.into_pyarray(py).into_any()),
            Array::Numbers(NumberArray::U64(token_hashes)) => {
                Ok(PyFrozenSet::new(py, token_hashes)?.into_any())
            }
            elements => unreachable!("no item is stored as {elements:?}"),
        },
        item => unreachable!("no item is stored as {item:?}"),
    }
}
