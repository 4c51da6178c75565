//! Python values as typed, nullable columns. `_columns.py` reduces other containers to the ones here.

use metric_search::input::{Array, NumberArray, OwnedValue};
use metric_search::metric_core::items::{Push, Strings};
use numpy::{Element, PyArrayDyn, PyArrayMethods, PyUntypedArray, PyUntypedArrayMethods};
use pyo3::prelude::*;
use pyo3::sync::PyOnceLock;
use pyo3::types::{PyBool, PyBytes, PyFloat, PyFrozenSet, PyInt, PyList, PySet, PyString, PyTuple};

/// The number of levels of containers that are converted. Deeper ones, and cycles, are invalid values.
const MAX_DEPTH: usize = 10;

pub fn get_columns_module(py: Python<'_>) -> PyResult<&Bound<'_, PyModule>> {
    static MODULE: PyOnceLock<Py<PyModule>> = PyOnceLock::new();
    Ok(MODULE
        .get_or_try_init(py, || py.import("metric_search._columns").map(Bound::unbind))?
        .bind(py))
}

/// The column in a list, a tuple or a plain numeric array, or `None` for any other object.
pub fn convert_builtin_column(column: &Bound<'_, PyAny>) -> PyResult<Option<Array>> {
    if column.is_instance_of::<PyList>() || column.is_instance_of::<PyTuple>() {
        return convert_elements(column, 0).map(Some);
    }
    Ok(convert_numeric_array(column))
}

/// The column in any sequence.
pub fn convert_column(column: &Bound<'_, PyAny>) -> PyResult<Array> {
    if let Some(array) = convert_builtin_column(column)? {
        return Ok(array);
    }
    let column = get_columns_module(column.py())?.call_method1("normalize_sequence", (column,))?;
    // An empty sequence of strings is the only result that is not built in.
    Ok(convert_builtin_column(&column)?.unwrap_or(Array::Text(Strings::default())))
}

/// A copy of a C-contiguous, aligned array of one or two dimensions, in the native byte order.
fn convert_numeric_array(object: &Bound<'_, PyAny>) -> Option<Array> {
    fn copy_elements<E: Element + Copy>(array: &Bound<'_, PyUntypedArray>) -> Option<NumberArray>
    where
        NumberArray: From<Vec<E>>,
    {
        Some(array.cast::<PyArrayDyn<E>>().ok()?.to_vec().ok()?.into())
    }
    // A subclass, such as a masked array, may mean something else by its numbers.
    let array = object.cast_exact::<PyUntypedArray>().ok()?;
    let width = match *array.shape() {
        _ if !array.is_c_contiguous() || !array.is_aligned() => return None,
        [_] => None,
        [_, width] if width > 0 => Some(width),
        _ => return None,
    };
    let copy_functions = [
        copy_elements::<f32>,
        copy_elements::<f64>,
        copy_elements::<u8>,
        copy_elements::<bool>,
        copy_elements::<i64>,
        copy_elements::<u64>,
        copy_elements::<i32>,
        copy_elements::<u32>,
        copy_elements::<i16>,
        copy_elements::<u16>,
        copy_elements::<i8>,
    ];
    let elements = copy_functions.iter().find_map(|copy| copy(array))?;
    Some(match width {
        Some(width) => Array::Matrix { elements, width },
        None => Array::Numbers(elements),
    })
}

fn convert_elements(container: &Bound<'_, PyAny>, depth: usize) -> PyResult<Array> {
    let mut elements = container.try_iter()?;
    // Strings are by far the most common elements, and need no allocation of their own.
    let mut texts = Strings::default();
    let first_other = loop {
        let Some(element) = elements.next().transpose()? else {
            return Ok(if texts.iter().len() > 0 { Array::Text(texts) } else { Array::default() });
        };
        match element.cast::<PyString>().ok().and_then(|text| text.to_str().ok()) {
            Some(text) => texts.push(text),
            None => break element,
        }
    };
    let mut values: Vec<OwnedValue> =
        texts.iter().map(|text| OwnedValue::Text(text.into())).collect();
    values.push(convert_value(&first_other, depth)?);
    for element in elements {
        values.push(convert_value(&element?, depth)?);
    }
    Ok(Array::from_values(values))
}

pub fn convert_value(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<OwnedValue> {
    if let Some(converted) = convert_builtin_value(value, depth)? {
        return Ok(converted);
    }
    let module = get_columns_module(value.py())?;
    if let Some(converted) =
        convert_builtin_value(&module.call_method1("normalize_value", (value,))?, depth)?
    {
        return Ok(converted);
    }
    Ok(OwnedValue::Other(
        module.call_method1("format_value", (value,))?.str()?.to_string_lossy().into(),
    ))
}

fn convert_builtin_value(value: &Bound<'_, PyAny>, depth: usize) -> PyResult<Option<OwnedValue>> {
    Ok(if let Ok(number) = value.cast::<PyFloat>() {
        Some(OwnedValue::Float(number.value()))
    } else if let Ok(text) = value.cast::<PyString>() {
        text.to_str().ok().map(|text| OwnedValue::Text(text.into()))
    } else if let Ok(boolean) = value.cast::<PyBool>() {
        Some(OwnedValue::Boolean(boolean.is_true()))
    } else if value.is_instance_of::<PyInt>() {
        let integer = value.extract::<i64>().map(i128::from).or_else(|_| value.extract::<i128>());
        integer.ok().map(OwnedValue::Integer)
    } else if value.is_none() {
        Some(OwnedValue::Null)
    } else if let Ok(bytes) = value.cast::<PyBytes>() {
        Some(OwnedValue::Bytes(bytes.as_bytes().into()))
    } else if depth == MAX_DEPTH {
        None
    } else if value.is_instance_of::<PyList>() || value.is_instance_of::<PyTuple>() {
        Some(OwnedValue::List(convert_elements(value, depth + 1)?.into()))
    } else if is_set(value) {
        Some(OwnedValue::Set(convert_elements(value, depth + 1)?.into()))
    } else {
        let vector =
            convert_numeric_array(value).filter(|array| matches!(array, Array::Numbers(_)));
        vector.map(|vector| OwnedValue::List(vector.into()))
    })
}

fn is_set(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PySet>() || value.is_instance_of::<PyFrozenSet>()
}

/// Whether `value` is one of the built-in types that are always a single item.
pub fn is_builtin_scalar(value: &Bound<'_, PyAny>) -> bool {
    value.is_instance_of::<PyString>() || value.is_instance_of::<PyInt>() || is_set(value)
}
