//! The k-NN graph of the items.

use super::erased::ErasedIndex;
use super::{Answers, HitOutput, ItemJob, Request};
use crate::error::Result;
use crate::scratch::ScratchVec;

/// Queries for the `k` nearest other items of each of `ids`, which are in locality order. The rows
/// are in order of id.
pub(super) fn query_each_item(index: &dyn ErasedIndex, ids: &[usize], k: usize) -> Result<Answers> {
    // The item itself is usually one of its hits, but duplicates with lesser ids can displace it.
    let request = Request::nearest(k.saturating_add(1));
    let scheduler = index.create_scheduler(HitOutput::Sorted);
    let (answers, error) =
        scheduler.run_all(ids.len(), request.k.min(ids.len()), &|range, answers| {
            index.search_items(ItemJob::Batch, &ids[range], &request, answers)
        });
    if let Some(error) = error {
        return Err(error.in_batch(ids.get(answers.len()).copied().unwrap_or(0)));
    }

    let mut rows_by_id: Vec<(usize, usize)> = ids.iter().copied().zip(0..).collect();
    rows_by_id.sort_unstable();
    let mut graph = Answers::default();
    graph.try_reserve(ids.len(), answers.ids.len().min(ids.len().saturating_mul(k)))?;
    let mut positions = ScratchVec::new();
    for (id, row_index) in rows_by_id {
        positions.clear();
        let others = answers.range(row_index).filter(|&position| answers.ids[position] != id);
        positions.extend(others.take(k));
        graph.push(
            positions.iter().map(|&position| answers.ids[position]),
            positions.iter().map(|&position| answers.distances[position]),
            answers.stats[row_index],
            answers.exact[row_index],
        )?;
    }
    Ok(graph)
}
