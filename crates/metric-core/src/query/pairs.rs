//! Joins, which stream their pairs in rounds of bounded memory.

use std::iter::{once, once_with};
use std::rc::Rc;

use super::erased::ErasedIndex;
use super::scheduler::{MAX_ROUND_SIZE, Round};
use super::{Answers, HitOutput, ItemJob, Request};
use crate::error::{Error, Result};
use crate::job;
use crate::metric::Distance;

/// The size of the first round. Rounds start small, so that the first pairs come soon.
const FIRST_ROUND_SIZE: usize = 16;

/// The fraction of the items that a self-join queries before it tries the hook, which yields nothing
/// until it has finished.
const QUERIED_FRACTION: f64 = 1.0 / 256.0;

/// The pairs of a join, in consecutive lists.
type PairLists<'a> = Box<dyn Iterator<Item = Result<Vec<Pair<f64>>>> + 'a>;

/// Two items within a radius of each other.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Pair<D> {
    /// The lesser id, or the position of the query in a join of two sets.
    pub a: usize,
    /// The other id.
    pub b: usize,
    /// Their distance.
    pub distance: D,
}

impl<D: Distance> Pair<D> {
    /// The same pair, with its distance as an `f64`.
    #[inline]
    pub fn widen(self) -> Pair<f64> {
        Pair { a: self.a, b: self.b, distance: self.distance.to_f64() }
    }
}

/// The pairs of a self-join: the first by queries, and the others by the algorithm's hook if it has one.
pub(super) fn join_self<'a>(
    index: Rc<dyn ErasedIndex + 'a>,
    request: Result<Request<'static, f64>>,
) -> PairLists<'a> {
    let request = match request {
        Ok(request) => request,
        Err(error) => return Box::new(once(Err(error))),
    };
    let mut leading_ids = index.list_ids();
    let other_ids = leading_ids.split_off((QUERIED_FRACTION * leading_ids.len() as f64) as usize);
    let leading_lists = query_items(index.clone(), leading_ids, request.clone());
    let find_other_lists = move || -> PairLists<'a> {
        match index.run_join_hook(request.radius) {
            Ok(Some(lists)) => {
                job::add_completed_queries(other_ids.len());
                Box::new(lists.into_iter().map(move |mut pairs| {
                    pairs.drain(..pairs.partition_point(|pair| pair.a < other_ids[0]));
                    Ok(pairs)
                }))
            }
            Ok(None) => query_items(index, other_ids, request),
            Err(error) => Box::new(once(Err(error))),
        }
    };
    Box::new(leading_lists.chain(once_with(find_other_lists).flatten()))
}

/// The pairs of each of `ids` with the later items, by range queries.
fn query_items<'a>(
    index: Rc<dyn ErasedIndex + 'a>,
    ids: Vec<usize>,
    request: Request<'static, f64>,
) -> PairLists<'a> {
    let mut scheduler = index.create_scheduler(HitOutput::Sorted);
    Box::new(run_rounds(ids.into_iter().map(|id| (id, ())), None, move |ids, _| {
        index.run_round(&mut scheduler, ItemJob::SelfJoin, ids, &request)
    }))
}

/// All the pairs by the algorithm's hook, unless a sample of the items has many neighbors. A job that
/// skips the items that it has finished with is then faster by queries.
pub(super) fn find_sparse_pairs(
    index: &dyn ErasedIndex,
    ids: &[usize],
    request: &Request<'_, f64>,
) -> Result<Option<Vec<Vec<Pair<f64>>>>> {
    const SAMPLE_SIZE: usize = 16;
    const MIN_ITEM_COUNT: usize = 128 * SAMPLE_SIZE;
    const MAX_MEAN_HIT_COUNT: usize = 16;
    if ids.len() < MIN_ITEM_COUNT {
        return Ok(None);
    }
    let mut answers = Answers::new(HitOutput::Count);
    for &id in ids.iter().step_by(ids.len().div_ceil(SAMPLE_SIZE)) {
        index
            .search_items(ItemJob::Batch, &[id], request, &mut answers)
            .map_err(|error| error.in_batch(id))?;
        if answers.offsets[answers.len()] > SAMPLE_SIZE * MAX_MEAN_HIT_COUNT {
            return Ok(None);
        }
    }
    let pairs = index.run_join_hook(request.radius)?;
    job::add_completed_queries(if pairs.is_some() { ids.len() } else { 0 });
    Ok(pairs)
}

/// A list for each round, with a pair for each hit of each query, or else the request's `error`.
///
/// Each query comes with the `a` of its pairs. `run_round` answers a prefix of the queries that it is
/// given, and its error must name the failed one.
pub(super) fn run_rounds<Q>(
    mut queries: impl Iterator<Item = (usize, Q)>,
    mut error: Option<Error>,
    mut run_round: impl FnMut(&[usize], &[Q]) -> Round,
) -> impl Iterator<Item = Result<Vec<Pair<f64>>>> {
    let mut pending: (Vec<usize>, Vec<Q>) = Default::default();
    let mut round_size = FIRST_ROUND_SIZE;
    std::iter::from_fn(move || {
        if let Some(error) = error.take() {
            return Some(Err(error));
        }
        pending.extend(queries.by_ref().take(round_size - pending.0.len()));
        if pending.0.is_empty() {
            return None;
        }
        round_size = MAX_ROUND_SIZE.min(2 * round_size);
        let answers;
        (answers, error) = run_round(&pending.0, &pending.1);
        pending.1.drain(..answers.len());
        Some(convert_to_pairs(&answers, pending.0.drain(..answers.len()).as_slice()))
    })
}

fn convert_to_pairs(answers: &Answers, query_ids: &[usize]) -> Result<Vec<Pair<f64>>> {
    let mut pairs = Vec::new();
    pairs.try_reserve_exact(answers.ids.len())?;
    for (row_index, &a) in query_ids.iter().enumerate() {
        pairs.extend(answers.neighbors(row_index).map(|hit| Pair {
            a,
            b: hit.id,
            distance: hit.distance,
        }));
    }
    Ok(pairs)
}

/// The pairs of each list in turn, up to the first error.
#[inline]
pub(super) fn flatten_lists<D: Distance>(
    lists: impl Iterator<Item = Result<Vec<Pair<f64>>>>,
) -> impl Iterator<Item = Result<Pair<D>>> {
    let mut lists = Some(lists);
    let mut pairs = Vec::new().into_iter();
    std::iter::from_fn(move || {
        loop {
            if let Some(Pair { a, b, distance }) = pairs.next() {
                return Some(Ok(Pair { a, b, distance: D::from_f64(distance) }));
            }
            match lists.as_mut()?.next()? {
                Ok(list) => pairs = list.into_iter(),
                Err(error) => {
                    lists = None;
                    return Some(Err(error));
                }
            }
        }
    })
}

/// For each item, the number of other items within the radius. Each pair is evaluated once.
pub(super) fn count_neighbors(
    index: &dyn ErasedIndex,
    request: &Request<'_, f64>,
) -> Result<Vec<usize>> {
    let ids = index.list_ids();
    let mut counts = vec![0; ids.last().map_or(0, |last| last + 1)];
    let mut scheduler = index.create_scheduler(HitOutput::Unsorted);
    let mut remaining_ids = &ids[..];
    if let Some(lists) = index.run_join_hook(request.radius)? {
        for pair in lists.iter().flatten() {
            counts[pair.a] += 1;
            counts[pair.b] += 1;
        }
        job::add_completed_queries(ids.len());
        remaining_ids = &[];
    }
    while !remaining_ids.is_empty() {
        let round_ids = &remaining_ids[..remaining_ids.len().min(MAX_ROUND_SIZE)];
        let (answers, error) =
            index.run_round(&mut scheduler, ItemJob::SelfJoin, round_ids, request);
        error.map_or(Ok(()), Err)?;
        for (row_index, &a) in round_ids[..answers.len()].iter().enumerate() {
            counts[a] += answers.range(row_index).len();
        }
        for &b in &answers.ids {
            counts[b] += 1;
        }
        remaining_ids = &remaining_ids[answers.len()..];
    }
    Ok(ids.into_iter().map(|id| counts[id]).collect())
}
