//! A distance matrix as a metric.

use std::sync::Arc;

use metric_core::prelude::*;
use metric_core::{Distance, Error, ItemError, Profile, Tolerance};

use super::encode::create_element_error;
use super::error::ensure_input;
use super::extract::{Elements, RawVectors};
use super::{InputError, InputOptions, Result};
use crate::any::{AnySpace, Items};

/// The relative error of a matrix that was computed in `f32`, or printed with five digits.
const RELATIVE_ERROR: f64 = 1e-4;

/// An item or a query, as its distances to all the items.
#[derive(Clone)]
struct Row<D> {
    distances: Arc<[D]>,
    /// The item's own column. A query has none.
    column: Option<usize>,
    tolerance: Tolerance,
}

struct Precomputed {
    /// Whether the triangle inequality is assumed.
    is_metric: bool,
}

impl<D: Distance> Metric<Row<D>> for Precomputed {
    type Distance = D;

    fn distance(&self, a: &Row<D>, b: &Row<D>) -> D {
        match (a.column, b.column) {
            (_, Some(column)) => a.distances[column],
            (Some(column), None) => b.distances[column],
            (None, None) => unreachable!("queries are compared only with items"),
        }
    }

    fn profile(&self, typical: &Row<D>) -> Profile {
        let Tolerance { relative, absolute } = typical.tolerance;
        let profile = Profile::of::<D>().tolerance(relative, absolute);
        if self.is_metric { profile } else { profile.non_metric() }
    }
}

pub(super) fn create_space(items: &Items, is_metric: bool) -> metric_core::Result<AnySpace> {
    let metric = Precomputed { is_metric };
    match items.shared_store::<Row<u32>>() {
        Ok(rows) => Space::<Row<u32>, _>::from_store(rows, metric).map(AnySpace::new),
        Err(_) => Space::<Row<f64>, _>::from_store(items.shared_store::<Row<f64>>()?, metric)
            .map(AnySpace::new),
    }
}

pub(super) fn get_distances(items: &Items, id: usize) -> Result<Vec<f64>> {
    match items.store::<Row<u32>>() {
        Ok(rows) => Ok(rows[id].distances.iter().copied().map(f64::from).collect()),
        Err(_) => Ok(items.store::<Row<f64>>()?[id].distances.to_vec()),
    }
}

/// Whether vectors could also be a distance matrix: square, symmetric, and 0 on the diagonal.
pub(super) fn may_be_matrix(RawVectors { elements, dimension: size }: &RawVectors) -> bool {
    if *size < 3 || elements.len() != size * size {
        return false;
    }
    let get = |row: usize, column: usize| elements.get(row * size + column);
    let tolerance = 1e-3 * get(0, size - 1).max(get(0, 1));
    let is_symmetric = |a: usize, b: usize| (get(a, b) - get(b, a)).abs() <= tolerance;
    (0..*size).all(|a| get(a, a).abs() <= tolerance && (0..a).all(|b| is_symmetric(a, b)))
}

fn find_non_integer(elements: &Elements) -> Option<usize> {
    elements.position(|element| f64::from(element as u32) != element)
}

/// Validates a distance matrix, and converts its rows to items. Integers are taken as exact.
pub(super) fn encode_matrix(matrix: RawVectors, options: &InputOptions) -> Result<Items> {
    let column_count = matrix.dimension;
    let row_count = matrix.elements.len() / column_count;
    ensure_input!(
        row_count == column_count || options.row_limit.is_some() && row_count < column_count,
        "a distance matrix must be square, got {row_count} rows of {column_count} numbers; \
         leave out any row or column of ids"
    );
    if find_non_integer(&matrix.elements).is_none() {
        let tolerance = Tolerance::new(0.0, options.tolerance.unwrap_or(0.0));
        return encode_rows::<u32>(matrix, tolerance, true);
    }
    let estimate_error = || estimate_rounding(&matrix.elements).max(estimate_noise(&matrix));
    let tolerance =
        Tolerance::new(RELATIVE_ERROR, options.tolerance.unwrap_or_else(estimate_error));
    encode_rows::<f64>(matrix, tolerance, true)
}

/// Converts rows of distances to the `items`, as queries.
pub(super) fn encode_queries(queries: RawVectors, items: &Items) -> Result<Items> {
    if let Ok(rows) = items.store::<Row<u32>>() {
        if let Some(index) = find_non_integer(&queries.elements) {
            return Err(create_element_error(&queries, index, "an integer, as in the matrix"));
        }
        return encode_rows::<u32>(queries, get_tolerance(rows), false);
    }
    encode_rows::<f64>(queries, get_tolerance(items.store::<Row<f64>>()?), false)
}

fn get_tolerance<D: Distance>(rows: &[Row<D>]) -> Tolerance {
    rows.first().map_or(D::TOLERANCE, |row| row.tolerance)
}

/// A matrix of integers as floats, if the `queries` have fractions.
pub(super) fn widen_matrix(items: &Items, queries: &Elements) -> Option<Items> {
    let rows = items.store::<Row<u32>>().ok()?;
    find_non_integer(queries)?;
    let absolute_error = get_tolerance(rows).absolute.max(estimate_rounding(queries));
    let widen = |row: &Row<u32>| Row {
        distances: row.distances.iter().copied().map(f64::from).collect(),
        column: row.column,
        tolerance: Tolerance::new(RELATIVE_ERROR, absolute_error),
    };
    Some(Items::new::<Row<f64>>(Vec::from_iter(rows.iter().map(widen))))
}

fn encode_rows<D: Distance>(
    matrix: RawVectors,
    tolerance: Tolerance,
    has_columns: bool,
) -> Result<Items> {
    let clamp = |value: f64| if (-tolerance.absolute..0.0).contains(&value) { 0.0 } else { value };
    let distances = matrix.elements.map(|value| D::from_f64(clamp(value)));
    let mut rows: Vec<Row<D>> = Vec::new();
    for (id, distances) in distances.chunks(matrix.dimension).enumerate() {
        let row = Row { distances: distances.into(), column: has_columns.then_some(id), tolerance };
        check_row(&row, &rows).map_err(|flaw| InputError::from(Error::Item { id, cause: flaw }))?;
        rows.push(row);
    }
    Ok(Items::new::<Row<D>>(rows))
}

/// Checks a row's signs, diagonal and symmetry. A sample would miss a single wrong element.
fn check_row<D: Distance>(row: &Row<D>, previous_rows: &[Row<D>]) -> Result<(), ItemError> {
    let mut values = row.distances.iter().map(|distance| distance.to_f64()).enumerate();
    if let Some((position, value)) = values.find(|(_, value)| !(0.0..=f64::MAX).contains(value)) {
        return Err(ItemError::Number { position, value, expected: "finite and not negative" });
    }
    let Some(column) = row.column else { return Ok(()) };
    let diagonal = row.distances[column];
    if row.tolerance.low(diagonal.to_f64()) > 0.0 {
        return Err(ItemError::Other(format!("is at distance {diagonal} from itself, not 0")));
    }
    for (other_column, other) in previous_rows.iter().enumerate() {
        let forward = row.distances[other_column];
        let backward = other.distances[column];
        if row.tolerance.gap(forward.to_f64(), backward.to_f64()) > 0.0 {
            return Err(ItemError::Other(format!(
                "is at distance {forward} from item {other_column}, but the reverse distance is \
                 {backward}; the matrix must be symmetric"
            )));
        }
    }
    Ok(())
}

/// The largest magnitude on the diagonal or below zero, if it is small enough to be rounding error,
/// as from an arccosine in `f32`.
fn estimate_noise(matrix: &RawVectors) -> f64 {
    const MAX_RELATIVE_NOISE: f64 = 2e-3;
    let mut noise = 0.0_f64;
    let mut max_distance = 0.0_f64;
    for index in 0..matrix.elements.len() {
        let distance = matrix.elements.get(index);
        let is_diagonal = index % (matrix.dimension + 1) == 0;
        noise = noise.max(if is_diagonal { distance.abs() } else { -distance });
        max_distance = max_distance.max(distance);
    }
    if noise <= MAX_RELATIVE_NOISE * max_distance { noise } else { 0.0 }
}

/// Half a unit of the last decimal, if the distances were rounded to a few decimals. An overestimate
/// only costs some distance computations.
fn estimate_rounding(distances: &Elements) -> f64 {
    let divides_all = |&step: &f64| {
        let has_remainder =
            |value: f64| (value - (value / step).round() * step).abs() > 1e-7 * value;
        distances.position(has_remainder).is_none()
    };
    (1..=9).map(|decimals| 0.1_f64.powi(decimals)).find(divides_all).map_or(0.0, |step| step / 2.0)
}
