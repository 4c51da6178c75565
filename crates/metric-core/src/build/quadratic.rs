//! Builds that compute all pairwise distances, and their limits.

use std::ops::Range;
use std::sync::{Mutex, PoisonError};

use super::Build;
use crate::error::{Error, Resource, Result};
use crate::metric::Id;

/// The resource limits above which a quadratic build is rejected.
#[derive(Clone, Copy, Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct QuadraticLimits {
    /// The maximum memory. A builder sets it by a method named `memory_limit`.
    pub bytes: u64,
    /// The maximum distance count. A builder sets it by a method named `call_limit`.
    /// The default is 3 billion, or 25 minutes at the metric's declared cost if that is fewer.
    pub calls: Option<u64>,
}

impl Default for QuadraticLimits {
    fn default() -> Self {
        Self { bytes: 2 << 30, calls: None }
    }
}

impl QuadraticLimits {
    /// Rejects a build of `index` whose pairwise distances, or whose size in `bytes`, exceed a limit.
    pub fn admit(&self, index: &str, build: &Build<'_>, bytes: u64) -> Result<()> {
        let item_count = build.len() as u64;
        let check_limit = |needed: u64, limit: u64, unit: Resource, setter: &str| {
            if needed <= limit {
                return Ok(());
            }
            let job = format!("building index {index:?} on {item_count} items");
            let advice = format!(
                "raise it with the builder's `{setter}`, or use an index whose build is linear"
            );
            Err(Error::TooLarge { job, unit, needed, limit, advice })
        };
        check_limit(bytes, self.bytes, Resource::Bytes, "memory_limit")?;

        let pair_count = item_count * item_count.saturating_sub(1) / 2;
        let default_limit = (25.0 * 60e9 / build.profile().cost).min(3e9) as u64;
        check_limit(pair_count, self.calls.unwrap_or(default_limit), Resource::Calls, "call_limit")
    }
}

impl Build<'_> {
    /// Computes the distance of each pair of items once, on all threads, and reports it to the rows
    /// of both.
    ///
    /// `rows` has an entry for each item. `report` receives an entry, a range of other items, and the
    /// distances to them. The ranges come in any order, and cover every other item once.
    pub fn compute_all_pairs<R: Send>(
        &self,
        rows: &mut [R],
        report: impl Fn(&mut R, Range<Id>, &[f64]) + Sync,
    ) -> Result<()> {
        // A square tile keeps its items in the cache, and a small one keeps all threads busy.
        let tile_size = (self.len() / 32).clamp(4, 128);
        let bands: Vec<_> = rows.chunks_mut(tile_size).map(Mutex::new).collect();
        let get_band_ids =
            |band: usize| (band * tile_size) as Id..self.len().min((band + 1) * tile_size) as Id;
        let lock_band = |band: usize| bands[band].lock().unwrap_or_else(PoisonError::into_inner);

        let tile_count = bands.len() * (bands.len() + 1) / 2;
        self.map("computing pairwise distances", tile_count, |tile| {
            // The tiles enumerate the lower triangle row by row.
            let row_band = ((8 * tile + 1).isqrt() - 1) / 2;
            let column_band = tile - row_band * (row_band + 1) / 2;
            let row_ids = get_band_ids(row_band);
            let column_ids = get_band_ids(column_band);
            let get_lower_ids = |id: Id| column_ids.start..column_ids.end.min(id);
            let compute_row = |id| self.distances(id, get_lower_ids(id));
            let tile_rows = row_ids.clone().map(compute_row).collect::<Result<Vec<_>>>()?;
            for ((row, id), distances) in
                lock_band(row_band).iter_mut().zip(row_ids.clone()).zip(&tile_rows)
            {
                report(row, get_lower_ids(id), distances);
            }

            let mut column = Vec::with_capacity(tile_size);
            for (row, id) in lock_band(column_band).iter_mut().zip(column_ids.clone()) {
                let column_index = (id - column_ids.start) as usize;
                let higher_ids = row_ids.start.max(id + 1)..row_ids.end;
                let higher_rows = &tile_rows[tile_rows.len() - higher_ids.len()..];
                column.clear();
                column.extend(higher_rows.iter().map(|distances| distances[column_index]));
                report(row, higher_ids, &column);
            }
            Ok(())
        })?;
        Ok(())
    }
}
