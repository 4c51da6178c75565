//! Queries over all the segments.

use std::fmt;

use super::Updatable;
use super::segment::{Segment, count_live_items, find_item, iterate_live_ids};
use crate::error::Result;
use crate::index::search::{search_chunk, search_one};
use crate::index::{Indexed, Structure, TypedAlgorithm};
use crate::items::Item;
use crate::metric::{Metric, Profile, Tolerance};
use crate::query::{Answer, Answers, Chunk, MetricIndex, Pair, Request};
use crate::search::IdMap;

impl<I> Updatable<I> {
    #[inline]
    fn iterate_segments(&self) -> impl Iterator<Item = (&I, IdMap<'_>)> + Clone {
        self.indexes.iter().zip(self.segments.iter().map(Segment::id_map))
    }

    /// The first segment, if it holds all the items. A hook sees only one.
    fn find_sole_segment(&self) -> Option<(&I, IdMap<'_>)> {
        self.iterate_segments().next().filter(|_| count_live_items(&self.segments[1..]) == 0)
    }
}

impl<T, M, S> MetricIndex for Updatable<Indexed<T, M, S>>
where
    T: Item + ?Sized,
    M: Metric<T>,
    S: TypedAlgorithm<T, M>,
{
    type Item = T;
    type Distance = M::Distance;

    fn search(&self, query: &T, request: &Request<'_, M::Distance>) -> Result<Answer<M::Distance>> {
        search_one(self, self.iterate_segments(), query, request)
    }

    fn search_chunk(
        &self,
        chunk: Chunk<'_, T>,
        request: &Request<'_, f64>,
        answers: &mut Answers,
    ) -> Result<()> {
        search_chunk(self, self.iterate_segments(), chunk, request, answers)
    }

    fn find_pairs_by_hook(&self, radius: f64) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
        let Some((index, id_map)) = self.find_sole_segment() else { return Ok(None) };
        index.run_join_hook(id_map, radius)
    }

    fn find_graph_by_hook(&self, k: usize) -> Result<Option<Answers>> {
        let Some((index, id_map)) = self.find_sole_segment() else { return Ok(None) };
        index.run_graph_hook(id_map, k)
    }

    fn preferred_batch_size(&self) -> usize {
        self.indexes[0].preferred_batch_size()
    }

    fn ids_in_locality_order(&self) -> Vec<usize> {
        let mut ids = Vec::with_capacity(self.len());
        for (index, segment) in self.indexes.iter().zip(&self.segments) {
            ids.append(&mut segment.to_live_ids(index.ids_in_locality_order()));
        }
        ids
    }

    fn len(&self) -> usize {
        count_live_items(&self.segments)
    }

    fn get(&self, id: usize) -> Option<&T> {
        let (segment_index, position) = find_item(&self.segments, id)?;
        self.indexes[segment_index].get(position)
    }

    fn ids(&self) -> Box<dyn Iterator<Item = usize> + '_> {
        iterate_live_ids(&self.segments)
    }

    fn is_exact(&self) -> bool {
        self.indexes.iter().all(Indexed::is_exact)
    }

    fn tolerance(&self) -> Tolerance {
        let mut widest = Tolerance::EXACT;
        for index in &self.indexes {
            widest.relative = widest.relative.max(index.tolerance().relative);
            widest.absolute = widest.absolute.max(index.tolerance().absolute);
        }
        widest
    }

    fn bytes(&self) -> usize {
        let mut heap_size = self.segments.iter().map(Segment::heap_size).sum();
        for index in &self.indexes {
            heap_size += index.bytes();
        }
        heap_size
    }

    fn summary(&self) -> String {
        self.indexes[0].summary()
    }

    fn profile(&self) -> &Profile {
        self.indexes[0].profile()
    }

    fn is_metric(&self) -> bool {
        self.indexes[0].is_metric()
    }
}

impl<T: Item + ?Sized, M, S: Structure> fmt::Debug for Updatable<Indexed<T, M, S>> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Updatable").field("segments", &self.indexes).finish_non_exhaustive()
    }
}
