//! The executor: the only code that starts threads. Builds, batches and joins all run through
//! [`run_chunks`], which polls for cancellation and passes the job's context to each thread.
//!
//! Without the `rayon` feature, everything runs on the calling thread, with the same results.

use std::ops::{ControlFlow, Range};
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};
use std::sync::{Mutex, PoisonError};

use crate::error::{Error, Result};
use crate::job;

/// Processes a range of steps on the thread with the given index. `Break` ends the job early.
type ChunkFn<'a> = &'a (dyn Fn(usize, Range<usize>) -> Result<ControlFlow<()>> + Sync);

/// The number of tasks that can run at once.
pub(crate) fn get_thread_count() -> usize {
    #[cfg(feature = "rayon")]
    let get_pool_size = rayon::current_num_threads;
    #[cfg(not(feature = "rayon"))]
    let get_pool_size = || 1;
    if job::is_single_threaded() { 1 } else { get_pool_size() }
}

/// Calls `process` on consecutive chunks of `0..step_count`, with a thread index below
/// [`get_thread_count`].
///
/// Chunks start in order, and none starts after a `Break` or an error, so the processed chunks are a
/// prefix. The error is that of the earliest chunk, whatever the number of threads.
pub(crate) fn run_chunks(step_count: usize, chunk_size: usize, process: ChunkFn<'_>) -> Result<()> {
    let next_start = AtomicUsize::new(0);
    let is_stopped = AtomicBool::new(false);
    let errors = Mutex::new(Vec::new());
    let run_thread = |thread_index| {
        while !is_stopped.load(Relaxed) {
            let start = next_start.fetch_add(chunk_size, Relaxed);
            if start >= step_count {
                return;
            }
            let result = match job::poll_cancellation() {
                true => Err(Error::Cancelled),
                false => process(thread_index, start..step_count.min(start + chunk_size)),
            };
            if !matches!(result, Ok(ControlFlow::Continue(()))) {
                is_stopped.store(true, Relaxed);
            }
            if let Err(error) = result {
                errors.lock().unwrap_or_else(PoisonError::into_inner).push((start, error));
            }
        }
    };
    if step_count > 0 {
        run_on_threads(get_thread_count().min(step_count.div_ceil(chunk_size)), &run_thread);
    }
    let errors = errors.into_inner().unwrap_or_else(PoisonError::into_inner);
    match errors.into_iter().min_by_key(|&(start, _)| start) {
        Some((_, error)) => Err(error),
        None => Ok(()),
    }
}

fn run_on_threads(thread_count: usize, task: &(dyn Fn(usize) + Sync)) {
    #[cfg(feature = "rayon")]
    if thread_count > 1 {
        let context = job::get_current_context();
        return rayon::scope(|scope| {
            for thread_index in 1..thread_count {
                let context = context.clone();
                scope.spawn(move |_| job::run_in_context(context, || task(thread_index)));
            }
            job::run_in_context(context, || task(0));
        });
    }
    (0..thread_count).for_each(task);
}

/// Calls `process` with the start position and the elements of each chunk, on all threads.
pub(crate) fn for_each_chunk<E: Send>(
    elements: &mut [E],
    chunk_size: usize,
    process: impl Fn(usize, &mut [E]) -> Result<()> + Sync,
) -> Result<()> {
    let element_count = elements.len();
    let chunks: Vec<_> = elements.chunks_mut(chunk_size).map(Mutex::new).collect();
    run_chunks(element_count, chunk_size, &|_, range| {
        let chunk = chunks[range.start / chunk_size].lock();
        process(range.start, &mut chunk.unwrap_or_else(PoisonError::into_inner))?;
        Ok(ControlFlow::Continue(()))
    })
}

/// The results of `compute` on `0..count`, computed on all threads. The error is that of the least index.
pub fn map_in_parallel<R: Send>(
    count: usize,
    compute: impl Fn(usize) -> Result<R> + Sync,
) -> Result<Vec<R>> {
    map_in_chunks(count, compute, &|_| Ok(()))
}

/// Like [`map_in_parallel`]. It calls `on_chunk` with the size of each chunk that it has completed.
pub(crate) fn map_in_chunks<R: Send>(
    count: usize,
    compute: impl Fn(usize) -> Result<R> + Sync,
    on_chunk: &(dyn Fn(usize) -> Result<()> + Sync),
) -> Result<Vec<R>> {
    /// Enough chunks to balance the threads, and few enough to hide the cost of each.
    const MAX_CHUNK_COUNT: usize = 1024;
    let mut results: Vec<Option<R>> = (0..count).map(|_| None).collect();
    for_each_chunk(&mut results, count.div_ceil(MAX_CHUNK_COUNT).max(1), |start, chunk| {
        for (index, result) in (start..).zip(&mut *chunk) {
            *result = Some(compute(index)?);
        }
        on_chunk(chunk.len())
    })?;
    Ok(results.into_iter().flatten().collect())
}

/// Runs two tasks, in parallel where the `rayon` feature allows.
pub fn join<A: Send, B: Send>(
    first: impl FnOnce() -> A + Send,
    second: impl FnOnce() -> B + Send,
) -> (A, B) {
    #[cfg(feature = "rayon")]
    if get_thread_count() > 1 {
        let context = job::get_current_context();
        let second_context = context.clone();
        return rayon::join(
            || job::run_in_context(context, first),
            || job::run_in_context(second_context, second),
        );
    }
    (first(), second())
}
