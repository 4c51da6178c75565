//! Divides the queries of a batch or a join into chunks for the executor, and merges their rows.

use std::collections::BTreeMap;
use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, MutexGuard, PoisonError};

use super::{Answers, HitOutput};
use crate::error::{Error, Result};
use crate::{executor, job};

/// The maximum number of queries in one round of a join.
pub(super) const MAX_ROUND_SIZE: usize = 4096;
/// The number of hits at which a round of a join ends early.
const MAX_BUFFERED_HITS: usize = 1 << 17;
/// The maximum number of hits for which a batch reserves memory before it has found them.
const MAX_RESERVED_HITS: usize = 1 << 24;
/// The size of a chunk whose queries share no work, if that leaves each thread enough chunks.
const UNSHARED_CHUNK_SIZE: usize = 64;
const MIN_CHUNKS_PER_THREAD: usize = 32;

/// Appends a row for each query in a range. After an error, it has appended those before the failed one.
pub(super) type ChunkSearch<'a> = &'a (dyn Fn(Range<usize>, &mut Answers) -> Result<()> + Sync);

/// The rows of a prefix of the queries, and the error of the next query, if it failed.
pub(super) type Round = (Answers, Option<Error>);

/// Schedules the queries of one job.
pub(super) struct BatchScheduler {
    preferred_batch_size: usize,
    output: HitOutput,
    /// The maximum number of hits of a query in the previous round.
    max_row_size: usize,
}

impl BatchScheduler {
    pub(super) fn new(preferred_batch_size: usize, output: HitOutput) -> Self {
        Self { preferred_batch_size, output, max_row_size: MAX_BUFFERED_HITS }
    }

    /// Answers all the queries, up to the first that fails. Each is expected to have `row_size` hits.
    pub(super) fn run_all(
        &self,
        query_count: usize,
        row_size: usize,
        search: ChunkSearch<'_>,
    ) -> Round {
        let chunk_size = self.compute_chunk_size(query_count);
        let mut answers = Answers::new(self.output);
        let hit_count = query_count.saturating_mul(row_size).min(MAX_RESERVED_HITS);
        if let Err(error) = answers.try_reserve(query_count, hit_count) {
            return (answers, Some(error));
        }
        run_prefix(answers, query_count, chunk_size, usize::MAX, search)
    }

    /// Answers as many of the leading queries as fit in bounded memory, and at least one.
    pub(super) fn run_round(&mut self, query_count: usize, search: ChunkSearch<'_>) -> Round {
        let max_chunk_size = MAX_BUFFERED_HITS / self.max_row_size;
        let chunk_size = self.compute_chunk_size(query_count).min(max_chunk_size).max(4);
        let answers = Answers::new(self.output);
        let (answers, error) =
            run_prefix(answers, query_count, chunk_size, MAX_BUFFERED_HITS, search);
        self.max_row_size =
            (0..answers.len()).map(|row| answers.range(row).len()).fold(1, usize::max);
        (answers, error)
    }

    /// The size of equal chunks that leave no thread idle. Even where queries share no work, a chunk
    /// has enough of them to hide its own cost.
    fn compute_chunk_size(&self, query_count: usize) -> usize {
        let thread_count = executor::get_thread_count();
        let min_size =
            (query_count / (MIN_CHUNKS_PER_THREAD * thread_count)).clamp(1, UNSHARED_CHUNK_SIZE);
        let chunk_count = query_count.div_ceil(self.preferred_batch_size.max(1));
        query_count.div_ceil(chunk_count.next_multiple_of(thread_count).max(1)).max(min_size)
    }
}

/// Answers the leading queries into `answers`, until they have `max_hit_count` hits.
fn run_prefix(
    answers: Answers,
    query_count: usize,
    chunk_size: usize,
    max_hit_count: usize,
    search: ChunkSearch<'_>,
) -> Round {
    let thread_count = executor::get_thread_count();
    let buffered_hit_count = AtomicUsize::new(0);
    let search_chunk = |queries: Range<usize>, answers: &mut Answers| {
        let previous_hit_count = answers.ids.len();
        search(queries.clone(), answers)?;
        job::add_completed_queries(queries.len());
        let new_hit_count = answers.ids.len() - previous_hit_count;
        let hit_count = buffered_hit_count.fetch_add(new_hit_count, Relaxed) + new_hit_count;
        Ok(if hit_count < max_hit_count {
            ControlFlow::Continue(())
        } else {
            ControlFlow::Break(())
        })
    };

    let answers = Mutex::new(answers);
    let result = if thread_count == 1 || query_count <= chunk_size {
        executor::run_chunks(query_count, chunk_size, &|_, queries| {
            search_chunk(queries, &mut lock(&answers))
        })
    } else {
        search_and_merge(&answers, query_count, chunk_size, search_chunk)
    };
    (answers.into_inner().unwrap_or_else(PoisonError::into_inner), result.err())
}

/// Searches the chunks on all threads, and appends their rows to `answers` in the order of their
/// queries, up to the first query that has none. Whichever thread finds `answers` unlocked does the
/// merging, so that it overlaps with the searches of the others.
fn search_and_merge(
    answers: &Mutex<Answers>,
    query_count: usize,
    chunk_size: usize,
    search_chunk: impl Fn(Range<usize>, &mut Answers) -> Result<ControlFlow<()>> + Sync,
) -> Result<()> {
    let output = lock(answers).output;
    // The rows of each chunk that is not merged yet, by its first query.
    let pending_chunks = Mutex::new(BTreeMap::<usize, Answers>::new());
    let free_buffers = Mutex::new(Vec::new());
    let merge_pending = |answers: &mut Answers| -> Result<()> {
        loop {
            let Some(mut rows) = lock(&pending_chunks).remove(&answers.len()) else {
                return Ok(());
            };
            (0..rows.len()).try_for_each(|row_index| answers.copy_row(&rows, row_index))?;
            rows.clear();
            lock(&free_buffers).push(rows);
        }
    };
    let result = executor::run_chunks(query_count, chunk_size, &|_, queries| {
        let mut rows = lock(&free_buffers).pop().unwrap_or_else(|| Answers::new(output));
        let result = search_chunk(queries.clone(), &mut rows);
        lock(&pending_chunks).insert(queries.start, rows);
        if let Ok(mut answers) = answers.try_lock() {
            merge_pending(&mut answers)?;
        }
        result
    });
    merge_pending(&mut lock(answers)).and(result)
}

fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}
