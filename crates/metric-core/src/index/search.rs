//! Runs one query or one chunk over the segments of an index. A static index is a single segment.
//!
//! This is the last code that knows the item and metric types, and it is compiled for each pair of
//! them, so it does little more than prepare the queries.

use std::ops::Range;

use super::{Indexed, TypedAlgorithm};
use crate::error::{Error, Result};
use crate::hooks::{run_graph_hook, run_join_hook};
use crate::items::Item;
use crate::metric::{Metric, Profile, RowSink, View};
use crate::query::{Answer, Answers, Chunk, ItemJob, MetricIndex, Pair, Request, validate_request};
use crate::search::{IdMap, QueryBatch, QueryState, Search, scan_all};
use crate::space::{BlockFn, DistanceComputer};

/// Answers one query. `segments` starts with the largest, which leaves the others a small radius, and
/// which validates the query. There is at least one.
#[inline(always)]
pub(super) fn search_one<
    'a,
    T: Item + ?Sized + 'a,
    M: Metric<T> + 'a,
    S: TypedAlgorithm<T, M> + 'a,
>(
    index: &'a impl MetricIndex<Item = T, Distance = M::Distance>,
    segments: impl Iterator<Item = (&'a Indexed<T, M, S>, IdMap<'a>)> + Clone,
    query: &T,
    request: &'a Request<'a, M::Distance>,
) -> Result<Answer<M::Distance>> {
    check_query(segments.clone(), query)?;
    validate_request(index, request)?;
    let mut state = QueryState::new(request, 0, index.profile());
    for (segment, id_map) in segments {
        segment.search_segment(query, id_map, &mut state);
    }
    state.take_answer(index.is_exact())
}

/// See [`MetricIndex::search_chunk`].
pub(super) fn search_chunk<
    'a,
    T: Item + ?Sized + 'a,
    M: Metric<T> + 'a,
    S: TypedAlgorithm<T, M> + 'a,
>(
    index: &'a impl MetricIndex<Item = T>,
    segments: impl Iterator<Item = (&'a Indexed<T, M, S>, IdMap<'a>)> + Clone,
    chunk: Chunk<'_, T>,
    request: &'a Request<'a, f64>,
    answers: &mut Answers,
) -> Result<()> {
    let items: Vec<&T>;
    let (queries, job, ids) = match chunk {
        Chunk::Queries(queries) => (queries, ItemJob::Batch, &[][..]),
        Chunk::Items(job, ids) => {
            items = get_items(&|id| index.get(id), ids);
            (&items[..], job, ids)
        }
    };
    let search_range = |range: Range<usize>, states: &mut [QueryState<'a>]| {
        for (segment, id_map) in segments.clone() {
            match states {
                [state] => segment.search_segment(queries[range.start], id_map, state),
                _ => segment.search_segment_batch(&queries[range.clone()], id_map, states),
            }
        }
    };
    // The queries before an invalid one still get their rows.
    let (valid_count, check) = find_first_error(queries.len(), &|query_index| {
        check_query(segments.clone(), queries[query_index])
    });
    let is_batched = index.preferred_batch_size() > 1;
    let create_state = |query_index: usize| {
        let min_id = if job == ItemJob::SelfJoin { ids[query_index] + 1 } else { 0 };
        create_state(request, min_id, index.profile())
    };
    run_queries(valid_count, is_batched, index.is_exact(), &create_state, &search_range, answers)?;
    check
}

/// The number of leading indexes that pass `check`, and the error of the next.
fn find_first_error(count: usize, check: &dyn Fn(usize) -> Result<()>) -> (usize, Result<()>) {
    let first_error = (0..count).find_map(|index| Some((index, Err(check(index).err()?))));
    first_error.unwrap_or((count, Ok(())))
}

/// Keeps the constructor from being inlined for each type of item and metric.
#[inline(never)]
fn create_state<'r>(
    request: &'r Request<'r, f64>,
    min_id: usize,
    profile: &'r Profile,
) -> QueryState<'r> {
    QueryState::new(request, min_id, profile)
}

/// Appends a row for each query. `search_range` gets them all at once if `is_batched`, and else singly.
fn run_queries<'r>(
    query_count: usize,
    is_batched: bool,
    is_exact: bool,
    create_state: &dyn Fn(usize) -> QueryState<'r>,
    search_range: &dyn Fn(Range<usize>, &mut [QueryState<'r>]),
    answers: &mut Answers,
) -> Result<()> {
    if is_batched && query_count > 1 {
        let mut states: Vec<_> = (0..query_count).map(create_state).collect();
        search_range(0..query_count, &mut states);
        return states.iter_mut().try_for_each(|state| state.write_answer(is_exact, answers));
    }
    for query_index in 0..query_count {
        let mut state = create_state(query_index);
        search_range(query_index..query_index + 1, std::slice::from_mut(&mut state));
        state.write_answer(is_exact, answers)?;
    }
    Ok(())
}

fn get_items<'a, T: ?Sized>(
    get_item: &dyn Fn(usize) -> Option<&'a T>,
    ids: &[usize],
) -> Vec<&'a T> {
    ids.iter().map(|&id| get_item(id).expect("the job has validated its ids")).collect()
}

#[inline]
fn check_query<'a, T: Item + ?Sized + 'a, M: Metric<T> + 'a, S: TypedAlgorithm<T, M> + 'a>(
    mut segments: impl Iterator<Item = (&'a Indexed<T, M, S>, IdMap<'a>)>,
    query: &T,
) -> Result<()> {
    let (first_segment, _) = segments.next().expect("an index has a segment");
    first_segment.space.check(query).map_err(Error::Query)
}

impl<T: Item + ?Sized, M: Metric<T>, S: TypedAlgorithm<T, M>> Indexed<T, M, S> {
    /// Adds this segment's hits to `state`, which records the reason for any early exit.
    #[inline]
    fn search_segment<'r>(&'r self, query: &T, id_map: IdMap<'r>, state: &mut QueryState<'r>) {
        let space = &self.space;
        if space.is_empty() || !state.is_active() {
            return;
        }
        state.enter_segment(space.profile(), space.len(), id_map);
        let structure = self.structure.as_ref().filter(|_| !state.has_short_allow_list());
        let mut computer = space.prepare_query(query);
        let mut search = Search::new(&mut computer, space.metric().view(query), state);
        let _ = match structure {
            Some(structure) => structure.search_for(space, query, &mut search),
            None => search.scan_except(&[]),
        };
        state.attach_metric_error(&mut computer);
    }

    /// The same for a chunk of queries.
    fn search_segment_batch<'r>(
        &'r self,
        queries: &[&T],
        id_map: IdMap<'r>,
        states: &mut [QueryState<'r>],
    ) {
        let space = &self.space;
        let mut computers: Vec<_> =
            queries.iter().map(|query| space.prepare_query(query)).collect();
        let mut prepared = computers.iter_mut().zip(queries).map(|(computer, query)| {
            (computer as &mut dyn DistanceComputer, space.metric().view(query))
        });
        let block_fn = |selected: &[(usize, f64)], ids, sink: RowSink<'_>| {
            space.compute_block(queries, selected, ids, sink)
        };
        let segment = (space.profile(), space.len(), id_map);
        run_searches(segment, states, &mut prepared, &block_fn, &|batch| {
            let Some(structure) =
                self.structure.as_ref().filter(|_| !batch[0].has_short_allow_list())
            else {
                return scan_all(batch);
            };
            structure.search_batch_for(space, queries, batch);
        });
    }

    pub(super) fn run_join_hook(
        &self,
        id_map: IdMap<'_>,
        radius: f64,
    ) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
        let Some(structure) = &self.structure else { return Ok(None) };
        let space = &self.space;
        run_join_hook(space, space.len(), space.profile(), id_map, radius, &|join| {
            structure.join_self_on(join)
        })
    }

    pub(super) fn run_graph_hook(&self, id_map: IdMap<'_>, k: usize) -> Result<Option<Answers>> {
        let Some(structure) = &self.structure else { return Ok(None) };
        let space = &self.space;
        run_graph_hook(space, space.len(), space.profile(), id_map, k, &|graph| {
            structure.build_knn_graph_on(graph)
        })
    }
}

/// Calls `hook` with a search for each of the leading active `states`.
fn run_searches<'a, 'r: 'a>(
    (profile, item_count, id_map): (&'r Profile, usize, IdMap<'r>),
    states: &'a mut [QueryState<'r>],
    prepared: &mut dyn Iterator<Item = (&'a mut (dyn DistanceComputer + 'a), View<'a>)>,
    block_fn: BlockFn<'a>,
    hook: &dyn Fn(&mut QueryBatch<'_, '_>),
) {
    let mut searches = Vec::with_capacity(states.len());
    for (query_index, (state, (computer, view))) in states.iter_mut().zip(prepared).enumerate() {
        if item_count > 0 && state.is_active() {
            state.enter_segment(profile, item_count, id_map);
            searches.push(Search::new(computer, view, state).in_batch(query_index, block_fn));
        }
    }
    if searches.is_empty() {
        return;
    }
    hook(&mut searches);
    searches.iter_mut().for_each(Search::attach_metric_error);
}
