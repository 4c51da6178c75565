//! The library's errors as exceptions, with their remedies spelled as keyword arguments.

use metric_search::Error;
use metric_search::input::{InputError, Setting};
use metric_search::metric_core::Need;
use pyo3::exceptions::{PyMemoryError, PyValueError};
use pyo3::prelude::*;

mod exceptions {
    pyo3::import_exception!(metric_search._types, InputError);
}

pub fn convert_error(error: impl Into<InputError>) -> PyErr {
    match error.into() {
        InputError::Index(error) => convert_index_error(error),
        error @ InputError::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        error => create_input_error(error.describe(format_settings)),
    }
}

pub fn create_input_error(message: impl Into<String>) -> PyErr {
    exceptions::InputError::new_err(message.into())
}

fn convert_index_error(error: Error) -> PyErr {
    match error {
        Error::InBatch { cause, .. } if matches!(*cause, Error::NotAMetric { .. }) => {
            convert_index_error(*cause)
        }
        Error::NotAMetric { items, evidence } => {
            let variables: Vec<String> = ('a'..)
                .zip(items)
                .map(|(variable, id)| format!("{variable} is item {id}"))
                .collect();
            PyValueError::new_err(format!(
                "the distance is not a metric: {evidence}, where {}. Pass is_metric=False to \
                 search it by linear scan",
                variables.join(", ")
            ))
        }
        Error::Unsupported { index, reason: Need::Metric } => PyValueError::new_err(format!(
            "algorithm {index:?} requires the triangle inequality; use \"auto\", or pass \
             is_metric=True for a callable that satisfies it"
        )),
        Error::OutOfMemory(_) => PyMemoryError::new_err(error.to_string()),
        Error::Io(error) => error.into(),
        _ => PyValueError::new_err(error.to_string()),
    }
}

fn format_settings(settings: &[Setting]) -> String {
    const MAX_LISTED_NAMES: usize = 12;
    let format_names = |columns: &[(usize, String)]| {
        let mut names: Vec<String> =
            columns.iter().take(MAX_LISTED_NAMES).map(|column| format!("{:?}", column.1)).collect();
        names.extend((columns.len() > MAX_LISTED_NAMES).then(|| "...".into()));
        format!("[{}]", names.join(", "))
    };
    let format_setting = |setting: &Setting| match setting {
        Setting::Columns(columns) => format!("columns={}", format_names(columns)),
        Setting::QueryColumns(columns) => format!("query_columns={}", format_names(columns)),
        Setting::Metric(name) => format!("metric={name:?}"),
        Setting::ItemType(item_type) => {
            format!("item_type={:?}", item_type.name().unwrap_or_default())
        }
        Setting::SkipInvalid => "skip_invalid=True to Index".into(),
    };
    settings.iter().map(format_setting).collect::<Vec<_>>().join(", ")
}
