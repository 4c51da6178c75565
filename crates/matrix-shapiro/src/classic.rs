//! The method as Shapiro published it (1977).

use metric_core::algorithm::{
    Bound, Build, Error, Flow, Id, Result, Search, VisitedSet, is_permutation,
};
use metric_core::engines::table::PivotMatrix;

use crate::cursor::Cursor;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct SortedMatrix {
    pub(crate) matrix: PivotMatrix,
    /// The items other than pivots, in ascending order of their distance to the first pivot.
    sorted_ids: Vec<Id>,
}

impl SortedMatrix {
    /// Returns [`Error::NoStructure`] if there is no pivot to sort by.
    pub(crate) fn build(build: &Build<'_>, pivot_count: Option<usize>) -> Result<Self> {
        let matrix = PivotMatrix::build(build, pivot_count)?;
        if matrix.pivots().is_empty() {
            return Err(Error::NoStructure);
        }
        let mut sorted_ids: Vec<Id> = build.ids().filter(|&id| !matrix.is_pivot(id)).collect();
        sorted_ids.sort_by_key(|&id| Bound::new(matrix.row(id)[0]));
        Ok(Self { matrix, sorted_ids })
    }

    pub(crate) fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let Self { matrix, sorted_ids } = self;
        let tolerance = search.tolerance();
        let pivot_distances = matrix.compute_pivot_distances(search)?;
        let query_key = pivot_distances[0];
        let start = sorted_ids.partition_point(|&id| matrix.row(id)[0] < query_key);
        let mut cursors = Cursor::create_pair(start);
        let mut min_distance = pivot_distances.iter().copied().fold(f64::INFINITY, f64::min);
        let mut visited = VisitedSet::new(search.ids().len());

        while cursors.iter().any(Option::is_some) {
            for side in 0..2 {
                let Some(cursor) = cursors[side].take() else { continue };
                let Some(&id) = sorted_ids.get(cursor.position) else { continue };
                // The first pivot's bound ends a side only if it grows in the cursor's direction.
                let key = matrix.row(id)[0];
                let side_bound = match cursor.is_ascending() {
                    true => tolerance.minus(key, query_key),
                    false => tolerance.minus(query_key, key),
                };
                if side_bound > search.pruning_radius() {
                    continue;
                }
                cursors[side] = Some(cursor.advance());

                if !visited.insert(id) || !search.query().passes_filter(id) {
                    continue;
                }
                let bound = matrix.compute_bound(&pivot_distances, id, search);
                if !search.can_prune(bound, id)
                    && let Some(distance) = search.distance_with_cutoff(id, bound, 0.0)?
                    && distance < min_distance
                {
                    min_distance = distance;
                    cursors = Cursor::create_pair(cursor.position);
                }
            }
        }
        Ok(())
    }

    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        let pivots = self.matrix.pivots();
        self.matrix.is_valid(item_count)
            && !pivots.is_empty()
            && is_permutation(self.sorted_ids.iter().chain(pivots).copied(), item_count)
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.matrix.heap_size() + size_of_val(&*self.sorted_ids)
    }
}
