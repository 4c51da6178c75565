//! From Python's containers to datasets. The rules are those of `metric_search::input`.

mod objects;
mod values;

use std::ffi::CString;

use metric_search::input::{
    self, Array, Column, ColumnSelector, Dataset, DatasetBuilder, Header, InputOptions, ItemType,
    Layout, Note, Role, SAMPLE_ROW_COUNT, Table,
};
use numpy::{PyArray1, PyArrayMethods};
use pyo3::exceptions::{PyUserWarning, PyValueError};
use pyo3::prelude::*;

pub use self::objects::{CallableMetric, Object, ObjectReader};
use self::values::{
    convert_builtin_column, convert_column, convert_value, get_columns_module, is_builtin_scalar,
};
use crate::errors::{convert_error, create_input_error};

/// The number of rows from which the conversion releases the GIL.
const MIN_DETACHED_ROWS: usize = 256;

/// Rows from Python.
pub struct Rows {
    pub dataset: Dataset,
    /// Whether the argument was one item, not a sequence of them.
    pub is_single: bool,
}

pub fn read_rows(source: &Bound<'_, PyAny>, options: &InputOptions, role: Role) -> PyResult<Rows> {
    let py = source.py();
    let mut is_single = false;
    let column = match convert_builtin_column(source)? {
        Some(column) => column,
        None if is_builtin_scalar(source)
            || get_columns_module(py)?.call_method1("is_scalar", (source,))?.is_truthy()? =>
        {
            if matches!(role, Role::Items) {
                let type_name = source.get_type().name()?;
                return Err(create_input_error(format!(
                    "invalid `items`: expected a sequence, got {type_name}"
                )));
            }
            is_single = true;
            Array::Mixed(vec![convert_value(source, 0)?])
        }
        None => {
            let module = get_columns_module(py)?;
            let mut frame = module.call_method1("wrap_frame", (source,))?;
            if frame.is_none() && may_be_one_row(&role) {
                frame = module.call_method1("wrap_row", (source,))?;
                is_single = !frame.is_none();
            }
            if !frame.is_none() {
                return Ok(Rows { dataset: read_frame(&frame, options, role)?, is_single });
            }
            convert_column(source)?
        }
    };
    let mut table = Table::from_array(Layout::Sequence, column);
    if !is_single && let Role::Queries(reference) | Role::Additions(reference) = &role {
        is_single = reference.header().wrap_single_item(&mut table).map_err(convert_error)?;
    }
    let dataset = match table.row_count {
        ..MIN_DETACHED_ROWS => Dataset::from_table(table, options, role),
        _ => py.detach(|| Dataset::from_table(table, options, role)),
    };
    Ok(Rows { dataset: dataset.map_err(convert_error)?, is_single })
}

/// Whether a series of scalars can only be one item, and not several.
fn may_be_one_row(role: &Role) -> bool {
    let (Role::Queries(reference) | Role::Additions(reference)) = role else { return false };
    matches!(reference.header().schema.item_type, ItemType::Vector | ItemType::GeoPoint)
}

/// Reads a `_columns.Frame`. Only the first rows of the columns that are not needed are converted.
fn read_frame(frame: &Bound<'_, PyAny>, options: &InputOptions, role: Role) -> PyResult<Dataset> {
    let py = frame.py();
    let names: Vec<String> = frame.getattr("names")?.extract()?;
    let row_count: usize = frame.getattr("row_count")?.extract()?;
    let create_table = |row_count: usize, is_needed: &dyn Fn(usize) -> bool| -> PyResult<Table> {
        let mut columns = Vec::new();
        for (index, name) in names.iter().enumerate() {
            let values = match is_needed(index) {
                true => convert_column(&frame.call_method1("get_column", (index, row_count))?)?,
                false => Array::default(),
            };
            columns.push(Column::new(name, values));
        }
        Ok(Table { row_count, ..Table::new(Layout::Frame, columns) })
    };
    let is_pending = role.reference().is_some_and(|reference| reference.header().is_pending());
    let dataset = if row_count <= SAMPLE_ROW_COUNT || is_pending {
        Dataset::from_table(create_table(row_count, &|_| true)?, options, role)
    } else {
        let sample = create_table(SAMPLE_ROW_COUNT, &|_| true)?;
        let mut builder = DatasetBuilder::new(&sample, options, role).map_err(convert_error)?;
        let required_columns = builder.required_columns();
        let table =
            create_table(row_count, &|index| required_columns.binary_search(&index).is_ok())?;
        py.detach(|| builder.append(table).and_then(|()| builder.finish()))
    };
    let dataset = dataset.map_err(convert_error)?;
    for note in dataset.notes() {
        if let Note::Warning(message) = note {
            PyErr::warn(py, &py.get_type::<PyUserWarning>(), &CString::new(message.as_str())?, 1)?;
        }
    }
    Ok(dataset)
}

/// The columns that an argument names: one name, or a sequence of them.
pub fn read_column_names(names: Option<&Bound<'_, PyAny>>) -> PyResult<Vec<ColumnSelector>> {
    let Some(names) = names else { return Ok(Vec::new()) };
    let names: Vec<String> =
        get_columns_module(names.py())?.call_method1("normalize_names", (names,))?.extract()?;
    Ok(names.into_iter().map(ColumnSelector::Name).collect())
}

/// Ids, from one id, a collection of them, or a mask of `row_count` booleans.
pub fn read_ids(ids: &Bound<'_, PyAny>, row_count: usize) -> PyResult<Vec<usize>> {
    let ids = get_columns_module(ids.py())?.call_method1("normalize_ids", (ids, row_count))?;
    ids.cast_into::<PyArray1<usize>>()?
        .to_vec()
        .map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn parse_header(json: &str) -> PyResult<Header> {
    serde_json::from_str(json).map_err(|error| PyValueError::new_err(error.to_string()))
}

pub fn format_header(header: &Header) -> PyResult<String> {
    serde_json::to_string(header).map_err(|error| PyValueError::new_err(error.to_string()))
}

/// Among the headers of some partitions, the one that suits them all.
#[pyfunction]
pub fn select_partition_header(headers: Vec<String>) -> PyResult<Option<String>> {
    let headers: Vec<Header> =
        headers.iter().map(|json| parse_header(json)).collect::<PyResult<_>>()?;
    Header::select_most_general(headers).as_ref().map(format_header).transpose()
}

/// The index among `names` of each of the `expected` names, or `None` if no name matches.
#[pyfunction]
pub fn match_column_names(
    expected: Vec<String>,
    names: Vec<String>,
) -> PyResult<Option<Vec<usize>>> {
    let names: Vec<&str> = names.iter().map(String::as_str).collect();
    input::match_column_names(&expected, &names).map_err(convert_error)
}
