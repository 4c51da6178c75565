//! A table without some of its items, made from its own rows.

use super::format::HEAD_SIZE;
use super::projection::Projection;
use super::{BLOCK, Table, order};
use crate::algorithm::{Build, Id, Result};

/// Filling the gaps of more than one in this many blocks would loosen their boxes noticeably.
const MIN_BLOCKS_PER_GAP: usize = 64;

impl Table {
    /// See [`Algorithm::retain`](crate::algorithm::Algorithm::retain). It is `None` if a pivot is removed. The table must be unsorted.
    pub fn retain(&self, build: &Build<'_>, new_ids: &[Option<Id>]) -> Result<Option<Self>> {
        let mut projection = self.projection.clone();
        if let Projection::Pivots(pivots, _) | Projection::Simplex(pivots, _) = &mut projection {
            let new_pivots = pivots.iter().map(|&id| new_ids[id as usize]).collect();
            let Some(new_pivots) = new_pivots else { return Ok(None) };
            *pivots = new_pivots;
        }

        let row_length = self.format.row_length();
        let mut codes = vec![0; build.len() * row_length];
        for (row, &old_id) in self.ids.iter().enumerate() {
            if let Some(id) = new_ids[old_id as usize] {
                let row_codes = &mut codes[id as usize * row_length..][..row_length];
                self.read_row(row, row_codes);
            }
        }
        // The last rows fill the gaps, so that no other row moves to another block.
        let mut ids = self.ids.clone();
        for row in (0..ids.len()).rev() {
            match new_ids[ids[row] as usize] {
                Some(id) => ids[row] = id,
                None => drop(ids.swap_remove(row)),
            }
        }
        if (self.ids.len() - ids.len()) * MIN_BLOCKS_PER_GAP > ids.len() / BLOCK {
            order::cluster_rows(build, &mut ids, &codes, self.format)?;
        }
        let outliers = self.outliers.iter().filter_map(|&id| new_ids[id as usize]).collect();
        Ok(Some(Self::pack(projection, self.plan, &codes, self.error, ids, outliers)))
    }

    fn read_row(&self, row: usize, codes: &mut [u16]) {
        let (head_codes, other_codes) = codes.split_at_mut(codes.len().min(HEAD_SIZE));
        for (column, code) in head_codes.iter_mut().enumerate() {
            *code = self.format.read_head(&self.head, row, column);
        }
        self.format.read_tail(&self.tail, row, other_codes);
        self.tiles.read_row(row, other_codes);
    }
}
