//! The validation and conversion of arguments.

use metric_search::input::{ColumnSelector, Dataset, InputOptions, MetricSpec, Reference, Role};
use metric_search::prelude::*;
use pyo3::prelude::*;

use super::Any;
use super::state::Snapshot;
use crate::errors::{convert_error, create_input_error};
use crate::input::{parse_header, read_column_names, read_rows};

/// The constructor's arguments for the input layer.
pub struct InputArguments<'a, 'py> {
    pub metric: Option<Any<'a, 'py>>,
    pub columns: Option<Any<'a, 'py>>,
    pub item_type: Option<&'a str>,
    pub fold: bool,
    pub tokens: Option<&'a str>,
    pub skip_invalid: bool,
    pub block_on: Option<Any<'a, 'py>>,
    pub keep: Option<Any<'a, 'py>>,
    pub tolerance: Option<f64>,
}

impl InputArguments<'_, '_> {
    /// Reads the items of a new index. A `partition` has the header of its collection and its first id.
    pub fn read_items(
        &self,
        items: Any<'_, '_>,
        partition: Option<(Option<String>, usize)>,
    ) -> PyResult<Dataset> {
        let (partition_header, first_row_number) = partition.unwrap_or_default();
        let options = InputOptions { first_row_number, ..self.create_options()? };
        let mut role = Role::Items;
        if let Some(json) = partition_header {
            let mut header = parse_header(&json)?;
            header.skip_invalid = self.skip_invalid;
            role = Role::Partition(Reference::from_header(header));
        }
        let dataset = read_rows(items, &options, role)?.dataset;
        if !dataset.header().is_pending() {
            options.check_output_columns(&[&dataset]).map_err(convert_error)?;
        }
        Ok(dataset)
    }

    fn create_options(&self) -> PyResult<InputOptions> {
        let metric_name: Option<String> = self.metric.map(|name| name.extract()).transpose()?;
        let keeps_all =
            self.keep.is_some_and(|keep| keep.extract::<&str>().is_ok_and(|name| name == "all"));
        let mut blocking_keys = read_column_names(self.block_on)?;
        if blocking_keys.len() > 1 {
            return Err(create_input_error("invalid `block_on`: expected one column"));
        }
        Ok(InputOptions {
            metric: metric_name
                .as_deref()
                .map(MetricSpec::from_name)
                .transpose()
                .map_err(convert_error)?,
            tolerance: self.tolerance,
            columns: read_column_names(self.columns)?,
            item_type: self.item_type.map(str::parse).transpose().map_err(convert_error)?,
            fold: self.fold,
            tokens: self.tokens.map(str::parse).transpose().map_err(convert_error)?,
            skip_invalid: self.skip_invalid,
            output_columns: if keeps_all {
                vec![ColumnSelector::All]
            } else {
                read_column_names(self.keep)?
            },
            blocking_key: blocking_keys.pop(),
            ..InputOptions::default()
        })
    }
}

/// Each row is padded to `k` hits, so a huge `k` would only exhaust memory.
pub fn validate_k(k: i128, snapshot: &Snapshot) -> PyResult<usize> {
    const MAX_PADDED_K: usize = 10_000;
    let max_k = snapshot.item_count.max(MAX_PADDED_K);
    let valid_k = usize::try_from(k).ok().filter(|&k| k <= max_k);
    valid_k.ok_or_else(|| {
        create_input_error(format!("invalid `k`: expected a value from 0 to {max_k}, got {k}"))
    })
}

pub fn validate_id(id: i128) -> PyResult<usize> {
    usize::try_from(id).map_err(|_| create_input_error(format!("there is no item {id}")))
}

pub fn create_request(
    radius: f64,
    budget: Option<i128>,
    epsilon: f64,
) -> PyResult<Request<'static, f64>> {
    let budget = match budget {
        Some(budget @ ..0) => {
            return Err(create_input_error(format!(
                "invalid `budget`: expected a value >= 0, got {budget}"
            )));
        }
        budget => budget.and_then(|budget| u64::try_from(budget).ok()).unwrap_or(u64::MAX),
    };
    Ok(Request::within(radius).budget(budget).epsilon(epsilon))
}
