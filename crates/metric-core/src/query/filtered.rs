//! A subset of the items of an index, as an index.

use super::{Answer, Answers, Chunk, MetricIndex, Request};
use crate::error::Result;
use crate::metric::{Profile, Tolerance};

/// What [`Queries::filtered`](super::Queries::filtered) returns.
pub struct Filtered<'a, I: ?Sized, F> {
    pub(super) index: &'a I,
    pub(super) predicate: F,
}

impl<I: MetricIndex + ?Sized, F: Fn(usize) -> bool + Send + Sync> MetricIndex
    for Filtered<'_, I, F>
{
    type Item = I::Item;
    type Distance = I::Distance;

    fn search(
        &self,
        query: &I::Item,
        request: &Request<'_, I::Distance>,
    ) -> Result<Answer<I::Distance>> {
        self.index.search(query, &request.filter(&self.predicate))
    }

    fn search_chunk(
        &self,
        chunk: Chunk<'_, I::Item>,
        request: &Request<'_, f64>,
        answers: &mut Answers,
    ) -> Result<()> {
        self.index.search_chunk(chunk, &request.filter(&self.predicate), answers)
    }

    fn preferred_batch_size(&self) -> usize {
        self.index.preferred_batch_size()
    }

    fn len(&self) -> usize {
        self.ids().count()
    }

    fn get(&self, id: usize) -> Option<&I::Item> {
        self.index.get(id).filter(|_| (self.predicate)(id))
    }

    fn ids(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        Box::new(self.index.ids().filter(|&id| (self.predicate)(id)))
    }

    fn is_exact(&self) -> bool {
        self.index.is_exact()
    }

    fn tolerance(&self) -> Tolerance {
        self.index.tolerance()
    }

    fn bytes(&self) -> usize {
        self.index.bytes()
    }

    fn summary(&self) -> String {
        self.index.summary()
    }

    fn profile(&self) -> &Profile {
        self.index.profile()
    }

    fn is_metric(&self) -> bool {
        self.index.is_metric()
    }
}
