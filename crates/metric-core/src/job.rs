//! Cancellation, progress and thread confinement for everything that a closure runs.

use std::cell::RefCell;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use crate::error::{Error, Result};

thread_local! {
    static CURRENT_CONTEXT: RefCell<Option<JobContext>> = const { RefCell::new(None) };
}

/// Controls the builds, updates, queries and joins that are started inside [`run`](Self::run).
///
/// They poll a callback every few milliseconds, on any of their threads. Once it has returned `true`,
/// they fail with [`Error::Cancelled`] and leave the index unchanged.
///
/// ```
/// # use metric_core::{Error, JobContext, prelude::*};
/// let index = Scan::new(Space::new(0..100_000_u64, Hamming)?)?;
/// let result = JobContext::new(|| true).run(|| index.nearest(&u64::MAX, 1));
/// assert!(matches!(result, Err(Error::Cancelled)));
/// # Ok::<(), Error>(())
/// ```
#[derive(Clone)]
pub struct JobContext {
    cancellation: Arc<Cancellation<dyn Fn() -> bool + Send + Sync>>,
    is_single_threaded: bool,
    completed_query_count: Option<Arc<AtomicUsize>>,
}

struct Cancellation<F: ?Sized> {
    was_observed: AtomicBool,
    is_requested: F,
}

impl JobContext {
    /// A context whose jobs are cancelled once `is_cancelled` returns `true`.
    pub fn new(is_cancelled: impl Fn() -> bool + Send + Sync + 'static) -> Self {
        let cancellation =
            Cancellation { was_observed: AtomicBool::new(false), is_requested: is_cancelled };
        Self {
            cancellation: Arc::new(cancellation),
            is_single_threaded: false,
            completed_query_count: None,
        }
    }

    /// Confines jobs to the thread that calls [`run`](Self::run), for a metric that depends on
    /// thread-local state.
    pub fn single_threaded(self) -> Self {
        Self { is_single_threaded: true, ..self }
    }

    /// Reports progress: batches and joins add their completed queries to `counter`.
    pub fn count_queries(self, counter: Arc<AtomicUsize>) -> Self {
        Self { completed_query_count: Some(counter), ..self }
    }

    /// Runs `job` in this context. The innermost context applies. Distances that `job` computes
    /// directly, not through an index, are unspecified after a cancellation.
    pub fn run<R>(self, job: impl FnOnce() -> R) -> R {
        run_in_context(Some(self), job)
    }
}

/// The context of the current thread, for the tasks that it hands to other threads.
pub(crate) fn get_current_context() -> Option<JobContext> {
    CURRENT_CONTEXT.with_borrow(Clone::clone)
}

/// Runs `task` in `context`, or in none.
pub(crate) fn run_in_context<R>(context: Option<JobContext>, task: impl FnOnce() -> R) -> R {
    struct RestoreOnDrop(Option<JobContext>);

    impl Drop for RestoreOnDrop {
        fn drop(&mut self) {
            CURRENT_CONTEXT.replace(self.0.take());
        }
    }

    let _previous_context = RestoreOnDrop(CURRENT_CONTEXT.replace(context));
    task()
}

/// Polls the callback of the current context.
#[cold]
pub(crate) fn poll_cancellation() -> bool {
    // The callback may start a job of its own, so the context must not stay borrowed.
    let Some(JobContext { cancellation, .. }) = get_current_context() else {
        return false;
    };
    if !cancellation.was_observed.load(Relaxed) && (cancellation.is_requested)() {
        cancellation.was_observed.store(true, Relaxed);
    }
    cancellation.was_observed.load(Relaxed)
}

/// Fails if an earlier poll observed a cancellation. The distances computed since then are invalid.
#[inline]
pub(crate) fn check_not_cancelled() -> Result<()> {
    let was_cancelled = CURRENT_CONTEXT.with_borrow(|context| {
        context.as_ref().is_some_and(|context| context.cancellation.was_observed.load(Relaxed))
    });
    if was_cancelled { Err(Error::Cancelled) } else { Ok(()) }
}

pub(crate) fn add_completed_queries(query_count: usize) {
    CURRENT_CONTEXT.with_borrow(|context| {
        if let Some(JobContext { completed_query_count: Some(counter), .. }) = context {
            counter.fetch_add(query_count, Relaxed);
        }
    });
}

pub(crate) fn is_single_threaded() -> bool {
    CURRENT_CONTEXT
        .with_borrow(|context| context.as_ref().is_some_and(|context| context.is_single_threaded))
}

/// Fails with [`Error::OutOfMemory`] unless `byte_count` bytes can be allocated. No page is touched.
///
/// A failed allocation aborts the process, so call this before a step that makes many, or large ones.
pub fn check_available_memory(byte_count: usize) -> Result<()> {
    let mut probe = Vec::<u8>::new();
    probe.try_reserve_exact(byte_count)?;
    std::hint::black_box(probe);
    Ok(())
}
