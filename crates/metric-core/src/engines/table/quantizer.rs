//! Columns that are an item's values, shifted, scaled and clamped. Clamping only weakens a bound.

use super::format::Format;
use crate::engines::codes::{OUTLIER_RATIO, compute_scale, quantile};
use crate::metric::{Norm, Tolerance};

#[derive(Clone, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct ScalarQuantizer {
    norm: Norm,
    is_narrow: bool,
    pub(super) scale: f64,
    /// For each column, the index of its value, and the value of code 0.
    columns: Vec<(usize, f64)>,
    /// The maximum error of one code.
    code_error: f64,
}

/// The values of some items, and what is known of all values.
pub(super) struct TrainingSample<'a> {
    pub(super) rows: &'a [Vec<f64>],
    pub(super) norm: Norm,
    /// A power of two that divides every value.
    pub(super) grid: Option<f64>,
    pub(super) tolerance: Tolerance,
}

impl ScalarQuantizer {
    /// A quantizer of the values at `value_indexes`, for queries of about this `radius`.
    pub(super) fn fit(sample: &TrainingSample<'_>, value_indexes: &[usize], radius: f64) -> Self {
        let ranges = fit_ranges(sample.rows, value_indexes);
        let mut width = compute_max_width(ranges.iter().copied());
        if sample.norm == Norm::L1 {
            // The sum saturates, so it needs a margin above the radius.
            width = width.max(4.0 * radius);
        }
        let grid = sample.grid.filter(|grid| width / grid < 65_535.0);
        let is_narrow = grid.is_some_and(|grid| width / grid < 255.0);
        let scale = grid.map_or_else(|| compute_scale(65_535.0, width), f64::recip);
        let origins = ranges
            .iter()
            .map(|&[start, _]| grid.map_or(start, |grid| (start / grid).floor() * grid));
        let columns = value_indexes.iter().copied().zip(origins).collect();

        let mut quantizer = Self { norm: sample.norm, is_narrow, scale, columns, code_error: 0.0 };
        // Past the greatest code, a computed value and its true value clamp alike.
        let max_origin =
            quantizer.columns.iter().map(|(_, origin)| origin.abs()).fold(0.0, f64::max);
        let max_value = max_origin + quantizer.max_code() / scale;
        let Tolerance { relative, absolute } = sample.tolerance;
        let rounding_error = if grid.is_some() { 0.0 } else { 0.501 };
        quantizer.code_error =
            rounding_error + scale * (relative * max_value + absolute) / (1.0 - relative);
        quantizer
    }

    pub(super) fn max_code(&self) -> f64 {
        if self.is_narrow { u8::MAX.into() } else { u16::MAX.into() }
    }

    pub(super) fn format(&self) -> Format {
        Format { norm: self.norm, is_narrow: self.is_narrow, column_count: self.columns.len() }
    }

    pub(super) fn error(&self) -> f64 {
        self.code_error * if self.norm == Norm::L1 { self.columns.len() as f64 } else { 1.0 }
    }

    pub(super) fn truncate(&mut self, column_count: usize) {
        self.columns.truncate(column_count);
    }

    /// Writes the codes of an item's values, and returns their error.
    pub(super) fn encode(&self, values: &[f64], codes: &mut [u16]) -> f64 {
        let max_code = self.max_code();
        for (code, exact_code) in codes.iter_mut().zip(self.encode_unclamped(values)) {
            *code = (exact_code.clamp(0.0, max_code) + 0.5) as u16;
        }
        self.error()
    }

    /// The codes of an item's values, before they are clamped and rounded.
    pub(super) fn encode_unclamped(&self, values: &[f64]) -> impl Iterator<Item = f64> {
        self.columns.iter().map(|&(index, origin)| (values[index] - origin) * self.scale)
    }

    pub(super) fn is_valid(&self, value_count: usize) -> bool {
        self.norm != Norm::L2 && self.columns.iter().all(|&(index, _)| index < value_count)
    }

    pub(super) fn heap_size(&self) -> usize {
        size_of_val(&*self.columns)
    }
}

fn compute_max_width(ranges: impl Iterator<Item = [f64; 2]>) -> f64 {
    ranges.map(|[start, end]| end - start).fold(0.0, f64::max)
}

/// For each column, a range that covers its sampled values and a little more, except for far outliers.
fn fit_ranges(rows: &[Vec<f64>], value_indexes: &[usize]) -> Vec<[f64; 2]> {
    let mut full_ranges = Vec::new();
    let mut inlier_ranges = Vec::new();
    let mut central_ranges = Vec::new();
    for &index in value_indexes {
        let mut values: Vec<f64> = rows.iter().map(|row| row[index]).collect();
        full_ranges.push([0.0, 1.0].map(|q| quantile(&mut values, q)));
        inlier_ranges.push([0.02, 0.98].map(|q| quantile(&mut values, q)));
        central_ranges.push([0.125, 0.875].map(|q| quantile(&mut values, q)));
    }
    let outlier_margin = OUTLIER_RATIO * compute_max_width(central_ranges.iter().copied());
    if outlier_margin > 0.0 {
        for ([start, end], [central_start, central_end]) in
            inlier_ranges.iter_mut().zip(central_ranges)
        {
            *start = start.max(central_start - outlier_margin);
            *end = end.min(central_end + outlier_margin);
        }
    }
    let mut inlier_width = compute_max_width(inlier_ranges.iter().copied());
    if inlier_width <= 0.0 {
        inlier_width = compute_max_width(full_ranges.iter().copied());
    }
    let widen_range = |([min, max], [start, end]): ([f64; 2], [f64; 2])| {
        let start = min.max(start - 2.0 * inlier_width) - 0.1 * inlier_width;
        [start, max.min(end + 2.0 * inlier_width) + 0.1 * inlier_width]
    };
    full_ranges.into_iter().zip(inlier_ranges).map(widen_range).collect()
}
