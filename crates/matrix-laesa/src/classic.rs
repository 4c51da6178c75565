//! LAESA as Micó, Oncina and Vidal published it (1994).

use std::cmp::Reverse;

use metric_core::algorithm::{Bound, Flow, ScratchHeap, Search};
use metric_core::engines::table::PivotMatrix;

pub(crate) fn search_matrix(matrix: &PivotMatrix, search: &mut Search<'_, '_>) -> Flow {
    let pivot_distances = matrix.compute_pivot_distances(search)?;

    let mut candidates = ScratchHeap::new();
    candidates.extend(search.ids().filter(|&id| !matrix.is_pivot(id)).filter_map(|id| {
        let bound = matrix.compute_bound(&pivot_distances, id, search);
        (!search.can_prune(bound, id)).then_some(Reverse((Bound::new(bound), id)))
    }));

    while let Some(Reverse((bound, id))) = candidates.pop()
        && bound.get() <= search.pruning_radius()
    {
        search.measure_bounded(id, bound.get())?;
    }
    Ok(())
}
