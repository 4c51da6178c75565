//! A table made of distances that an index has computed already.

use super::projection::Projection;
use super::quantizer::{ScalarQuantizer, TrainingSample};
use super::{Table, check_pivot_count};
use crate::algorithm::{Build, Id, Result, Tolerance};
use crate::metric::Norm;

impl Table {
    /// Builds a table on these distinct pivots with no distance computation, or `None` if there are
    /// none. `get_distance` gives the distance from a pivot to an item, to within `tolerance`.
    pub fn from_pivots(
        build: &Build<'_>,
        pivots: Vec<Id>,
        tolerance: Tolerance,
        get_distance: impl Fn(Id, Id) -> f64,
    ) -> Result<Option<Self>> {
        let column_count = check_pivot_count(pivots.len(), build)?;
        if column_count == 0 {
            return Ok(None);
        }
        let read_distances =
            |id: Id| Vec::from_iter(pivots.iter().map(|&pivot| get_distance(pivot, id)));
        let rows: Vec<_> =
            build.sample(&mut build.rng(), 2048).into_iter().map(read_distances).collect();
        let grid = build.profile().integer.then_some(1.0);
        let sample = TrainingSample { rows: &rows, norm: Norm::LInfinity, grid, tolerance };
        let quantizer = ScalarQuantizer::fit(&sample, &Vec::from_iter(0..column_count), 0.0);

        let mut codes = vec![0; build.len() * column_count];
        let rows = build.ids().zip(codes.chunks_mut(column_count));
        let errors: Vec<f64> =
            rows.map(|(id, row)| quantizer.encode(&read_distances(id), row)).collect();
        let projection = Projection::Pivots(pivots, quantizer);
        let plan = super::Plan { item_count: build.len(), max_radius: f64::INFINITY };
        Self::assemble(build, projection, plan, &codes, &errors, false).map(Some)
    }
}
