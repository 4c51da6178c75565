//! The pivot table as the papers have it.

use super::check_pivot_count;
use crate::algorithm::{Build, Flow, Id, Result, ScratchVec, Search, is_permutation};

/// The exact distance from every item to a few pivots, for the classic forms of the algorithms.
/// The defaults use the faster [`Table`](super::Table).
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct PivotMatrix {
    pivots: Vec<Id>,
    is_pivot: Vec<bool>,
    /// A row of distances for each item.
    rows: Vec<f64>,
}

impl PivotMatrix {
    /// Picks `count` pivots (16 by default), each with the greatest sum of distances to those
    /// before it, as Micó, Oncina and Vidal do.
    pub fn build(build: &Build<'_>, count: Option<usize>) -> Result<Self> {
        let count = check_pivot_count(count.unwrap_or(16), build)?;
        let mut matrix = Self {
            pivots: Vec::with_capacity(count),
            is_pivot: vec![false; build.len()],
            rows: vec![0.0; build.len() * count],
        };
        let mut sums = vec![0.0; build.len()];
        let mut next = build.sample(&mut build.rng(), 1).pop();
        while let Some(pivot) = next.filter(|_| matrix.pivots.len() < count) {
            let column = matrix.pivots.len();
            build.progress("computing pivot distances", column, count)?;
            for (id, distance) in
                build.distances_in_parallel(pivot, build.ids())?.into_iter().enumerate()
            {
                matrix.rows[id * count + column] = distance;
                sums[id] += distance;
            }
            matrix.pivots.push(pivot);
            matrix.is_pivot[pivot as usize] = true;
            let others = build.ids().filter(|&id| !matrix.is_pivot(id));
            next = others.max_by(|&a, &b| sums[a as usize].total_cmp(&sums[b as usize]));
        }
        Ok(matrix)
    }

    /// The pivots.
    pub fn pivots(&self) -> &[Id] {
        &self.pivots
    }

    /// Whether an item is a pivot, and so is evaluated by
    /// [`compute_pivot_distances`](Self::compute_pivot_distances).
    #[inline]
    pub fn is_pivot(&self, id: Id) -> bool {
        self.is_pivot[id as usize]
    }

    /// An item's distance to each pivot.
    #[inline]
    pub fn row(&self, id: Id) -> &[f64] {
        &self.rows[id as usize * self.pivots.len()..][..self.pivots.len()]
    }

    /// The query's distance to each pivot. Pivots are items too, so this may find hits.
    pub fn compute_pivot_distances(&self, search: &mut Search<'_, '_>) -> Flow<ScratchVec<f64>> {
        let mut distances = ScratchVec::from_elem(0.0, self.pivots.len());
        search.distances(&self.pivots, |_| 0.0, &mut distances)?;
        Ok(distances)
    }

    /// The greatest `|d(q, p) - d(p, x)|` over the pivots: a lower bound on `d(q, x)`.
    #[inline]
    pub fn compute_bound(
        &self,
        pivot_distances: &[f64],
        id: Id,
        search: &mut Search<'_, '_>,
    ) -> f64 {
        search.stats().bounds += 1;
        let tolerance = search.tolerance();
        let gaps = pivot_distances.iter().zip(self.row(id)).map(|(&q, &x)| tolerance.gap(q, x));
        gaps.fold(0.0, f64::max)
    }

    /// Whether it has a row for each of `item_count` items, and its pivots are among them.
    pub fn is_valid(&self, item_count: usize) -> bool {
        let others =
            (0..item_count as Id).filter(|&id| self.is_pivot.get(id as usize) == Some(&false));
        self.is_pivot.len() == item_count
            && is_permutation(others.chain(self.pivots.iter().copied()), item_count)
            && self.rows.len() == item_count * self.pivots.len()
    }

    /// A description in a few words.
    pub fn description(&self) -> String {
        format!("{} pivots", self.pivots.len())
    }

    /// Its heap size in bytes.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.pivots) + size_of_val(&*self.is_pivot) + size_of_val(&*self.rows)
    }
}
