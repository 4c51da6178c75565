//! Routes a batch to the primary index, the range index or the linear scan.

use metric_core::NoStructure;
use metric_core::algorithm::{QueryBatch, Search, scan_batch};

use super::Choice;
use super::trial::estimate_query_cost;

/// The number of queries that are answered singly, to compare an index with the scan.
const SAMPLE_QUERY_COUNT: usize = 4;
/// The minimum batch size at which a scan repays both the sample and its own preparation.
const MIN_SCANNED_BATCH_SIZE: usize = 32;
/// The cost of a batched scan above which an index that has a batch algorithm of its own is preferred.
const MAX_COMPETITIVE_SCAN_COST: f64 = 60_000.0;
/// The ratio of an index's time in a batch to its estimated cost, which assumes a warm cache.
const INDEX_COST_RATIO: f64 = 1.5;

impl Choice {
    pub(super) fn route_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        if let Some(range_index) = &self.range_index
            && batch.iter().all(|search| range_index.covers(search.pruning_radius()))
        {
            return range_index.index.structure.search_batch(batch);
        }
        let batch = self.prefilter_batch(batch);
        if !self.should_sample(batch) {
            return self.primary.structure.search_batch(batch);
        }
        let (sample, rest) = batch.split_at_mut(SAMPLE_QUERY_COUNT);
        if sample.iter_mut().map(|search| self.measure_excess_cost(search)).sum::<f64>() > 0.0 {
            scan_batch(rest);
        } else {
            self.primary.structure.search_batch(rest);
        }
    }

    /// The searches that the range index's prefilter does not answer.
    fn prefilter_batch<'b, 'a, 'r>(
        &self,
        batch: &'b mut QueryBatch<'a, 'r>,
    ) -> &'b mut QueryBatch<'a, 'r> {
        let Some(range_index) = &self.range_index else { return batch };
        let mut unanswered_count = 0;
        for index in 0..batch.len() {
            if let Ok(false) = range_index.prefilter(&mut batch[index]) {
                batch.swap(unanswered_count, index);
                unanswered_count += 1;
            }
        }
        &mut batch[..unanswered_count]
    }

    fn should_sample(&self, batch: &QueryBatch<'_, '_>) -> bool {
        let has_own_batch = self.primary.structure.preferred_batch_size() > 1;
        let max_scan_cost = if has_own_batch { MAX_COMPETITIVE_SCAN_COST } else { f64::MAX };
        self.shares_scan
            && self.primary.structure.downcast::<NoStructure>().is_none()
            && batch.len() >= MIN_SCANNED_BATCH_SIZE
            && batch[0].query().batched_scan_cost() <= max_scan_cost
    }

    /// Answers a query by the primary index, and returns its cost minus that of a batched scan.
    fn measure_excess_cost(&self, search: &mut Search<'_, '_>) -> f64 {
        let structure = &self.primary.structure;
        let previous_stats = *search.stats();
        let _ = structure.search(search);
        let mut stats = *search.stats();
        stats.calls -= previous_stats.calls;
        stats.projections -= previous_stats.projections;
        stats.bounds -= previous_stats.bounds;
        stats.pages -= previous_stats.pages;
        let cost = estimate_query_cost(structure, &stats, search.profile(), search.ids().len());
        INDEX_COST_RATIO * cost - search.query().batched_scan_cost()
    }
}
