//! An index with its types erased, for the jobs whose queries are its own items, so that they compile once.

use super::scheduler::{BatchScheduler, Round};
use super::{Answers, Chunk, HitOutput, ItemJob, MetricIndex, Pair, Request};
use crate::error::Result;
use crate::metric::{Profile, Tolerance};

pub(super) trait ErasedIndex: Sync {
    fn search_items(
        &self,
        job: ItemJob,
        ids: &[usize],
        request: &Request<'_, f64>,
        answers: &mut Answers,
    ) -> Result<()>;
    fn create_scheduler(&self, output: HitOutput) -> BatchScheduler;
    fn run_join_hook(&self, radius: f64) -> Result<Option<Vec<Vec<Pair<f64>>>>>;
    fn list_ids(&self) -> Vec<usize>;
    fn contains(&self, id: usize) -> bool;
    fn get_profile(&self) -> &Profile;
    fn get_tolerance(&self) -> Tolerance;
    fn has_triangle_inequality(&self) -> bool;

    /// Runs one round of a job on the leading `ids`. An error names the id of its query.
    fn run_round(
        &self,
        scheduler: &mut BatchScheduler,
        job: ItemJob,
        ids: &[usize],
        request: &Request<'_, f64>,
    ) -> Round;
}

impl<I: MetricIndex + ?Sized> ErasedIndex for &I {
    fn search_items(
        &self,
        job: ItemJob,
        ids: &[usize],
        request: &Request<'_, f64>,
        answers: &mut Answers,
    ) -> Result<()> {
        self.search_chunk(Chunk::Items(job, ids), request, answers)
    }

    fn create_scheduler(&self, output: HitOutput) -> BatchScheduler {
        BatchScheduler::new(self.preferred_batch_size(), output)
    }

    fn run_join_hook(&self, radius: f64) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
        self.find_pairs_by_hook(radius)
    }

    fn list_ids(&self) -> Vec<usize> {
        self.ids().collect()
    }

    fn contains(&self, id: usize) -> bool {
        self.get(id).is_some()
    }

    fn get_profile(&self) -> &Profile {
        self.profile()
    }

    fn get_tolerance(&self) -> Tolerance {
        self.tolerance()
    }

    fn has_triangle_inequality(&self) -> bool {
        self.is_metric()
    }

    fn run_round(
        &self,
        scheduler: &mut BatchScheduler,
        job: ItemJob,
        ids: &[usize],
        request: &Request<'_, f64>,
    ) -> Round {
        let (answers, error) = scheduler.run_round(ids.len(), &|range, answers| {
            self.search_items(job, &ids[range], request, answers)
        });
        let error = error.map(|error| error.in_batch(ids.get(answers.len()).copied().unwrap_or(0)));
        (answers, error)
    }
}
