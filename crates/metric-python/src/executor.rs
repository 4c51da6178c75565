//! Where a job runs, and how it reports progress and responds to Ctrl-C.

use std::cell::RefCell;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use metric_search::Error;
use metric_search::input::Result;
use metric_search::metric_core::JobContext;
use pyo3::exceptions::{PyException, PyRuntimeError};
use pyo3::prelude::*;
use rayon::{ThreadPool, ThreadPoolBuilder};

use crate::errors::convert_error;

pub const POLL_INTERVAL: Duration = Duration::from_millis(50);

thread_local! {
    /// The monitors of the jobs under Python metrics that this thread is running, innermost last.
    static MONITORS: RefCell<Vec<Arc<Monitor>>> = const { RefCell::new(Vec::new()) };
}

#[derive(Clone, Copy)]
pub enum Execution {
    /// On all threads, without the GIL.
    ThreadPool,
    /// On the caller's thread, without the GIL. It saves a single query the cost of starting a thread.
    CallerDetached,
    /// On the caller's thread, with the GIL, so that a Python metric sees the caller's thread-local state.
    CallerAttached,
}

/// The progress of a job.
#[derive(Default)]
pub struct Steps {
    pub completed_count: Arc<AtomicUsize>,
    pub total_count: AtomicUsize,
}

/// The exception that cancelled a job.
struct Interruption {
    exception: PyErr,
    /// Whether the job may recover from it, as `remove` does from a metric's exception in a rebuild.
    is_recoverable: bool,
}

/// Polls for signals and reports progress, on the caller's thread.
#[derive(Default)]
pub struct Monitor {
    /// A callable that takes the number of completed steps and their total.
    callback: Option<Py<PyAny>>,
    pub steps: Arc<Steps>,
    last_poll: Mutex<Option<Instant>>,
    interruption: OnceLock<Interruption>,
}

impl Monitor {
    pub fn new(callback: Option<Py<PyAny>>, step_count: usize) -> Self {
        let steps = Steps { total_count: step_count.into(), ..Steps::default() };
        Self { callback, steps: Arc::new(steps), ..Self::default() }
    }

    fn report(&self, py: Python<'_>, completed_count: usize) -> PyResult<()> {
        let Some(callback) = &self.callback else { return Ok(()) };
        let total_count = self.steps.total_count.load(Relaxed);
        callback.call1(py, (completed_count.min(total_count), total_count)).map(drop)
    }

    fn interrupt(&self, exception: PyErr, is_recoverable: bool) {
        self.interruption.get_or_init(|| Interruption { exception, is_recoverable });
    }

    fn is_interrupted(&self) -> bool {
        self.interruption.get().is_some()
    }

    fn poll(&self) {
        Python::attach(|py| {
            // A metric that is written in C never releases the GIL itself.
            py.detach(|| ());
            let completed_count = self.steps.completed_count.load(Relaxed);
            if let Err(exception) =
                py.check_signals().and_then(|()| self.report(py, completed_count))
            {
                self.interrupt(exception, false);
            }
        });
    }

    /// Polls at most once in each [`POLL_INTERVAL`], and returns whether the job must stop.
    fn poll_if_due(&self) -> bool {
        let now = Instant::now();
        let mut last_poll = self.last_poll.lock().unwrap_or_else(PoisonError::into_inner);
        if now - *last_poll.get_or_insert(now) >= POLL_INTERVAL && !self.is_interrupted() {
            self.poll();
            *last_poll = Some(Instant::now());
        }
        self.is_interrupted()
    }

    /// Runs `job`, which is cancelled if a signal handler, the progress callback or the metric raises.
    pub fn run<R: Send>(
        self,
        py: Python<'_>,
        execution: Execution,
        job: impl FnOnce() -> Result<R> + Send,
    ) -> PyResult<R> {
        let monitor = Arc::new(self);
        let result = match execution {
            Execution::ThreadPool => match get_pool()? {
                // Handing the job to a pool of one thread would only add two context switches.
                pool if pool.current_num_threads() == 1 => {
                    py.detach(|| run_on_current_thread(&monitor, job))
                }
                pool => py.detach(|| run_in_pool(&monitor, pool, job)),
            },
            Execution::CallerDetached => py.detach(|| run_on_current_thread(&monitor, job)),
            Execution::CallerAttached => {
                MONITORS.with_borrow_mut(|monitors| monitors.push(monitor.clone()));
                let result = run_on_current_thread(&monitor, job);
                MONITORS.with_borrow_mut(Vec::pop);
                result
            }
        };
        if let Some(Interruption { exception, is_recoverable }) = monitor.interruption.get()
            && (result.is_err() || !is_recoverable)
        {
            return Err(exception.clone_ref(py));
        }
        let output = result.map_err(convert_error)?;
        monitor.report(py, usize::MAX)?;
        Ok(output)
    }
}

fn run_on_current_thread<R>(monitor: &Arc<Monitor>, job: impl FnOnce() -> R) -> R {
    let counter = monitor.steps.completed_count.clone();
    let monitor = monitor.clone();
    JobContext::new(move || monitor.poll_if_due()).count_queries(counter).single_threaded().run(job)
}

fn run_in_pool<R: Send>(
    monitor: &Arc<Monitor>,
    pool: &ThreadPool,
    job: impl FnOnce() -> R + Send,
) -> R {
    let shared_monitor = monitor.clone();
    let context = JobContext::new(move || shared_monitor.is_interrupted())
        .count_queries(monitor.steps.completed_count.clone());
    let (sender, receiver) = mpsc::channel();
    pool.in_place_scope(|scope| {
        scope.spawn(move |_| drop(sender.send(context.run(job))));
        loop {
            match receiver.recv_timeout(POLL_INTERVAL) {
                Err(RecvTimeoutError::Timeout) if !monitor.is_interrupted() => monitor.poll(),
                Err(RecvTimeoutError::Timeout) => {}
                result => break result,
            }
        }
    })
    .expect("the scope resumes the panic of a job that sent no result")
}

fn get_pool() -> PyResult<&'static ThreadPool> {
    // A forked process has none of its parent's threads, so each process has its own pool.
    static POOL: Mutex<Option<(u32, &ThreadPool)>> = Mutex::new(None);
    let mut current_pool = POOL.lock().unwrap_or_else(PoisonError::into_inner);
    let process_id = std::process::id();
    if let Some((owner_id, pool)) = *current_pool
        && owner_id == process_id
    {
        return Ok(pool);
    }
    let pool = ThreadPoolBuilder::new().stack_size(8 << 20).build();
    let pool = pool.map_err(|error| PyRuntimeError::new_err(error.to_string()))?;
    let pool = &*Box::leak(Box::new(pool));
    *current_pool = Some((process_id, pool));
    Ok(pool)
}

/// Runs one call of a Python metric, in a job of [`Execution::CallerAttached`]. An exception cancels
/// the whole job, so that the other queries of a batch do not delay it.
pub fn call_metric(call: impl FnOnce(Python<'_>) -> PyResult<f64>) -> Result<f64, Error> {
    let monitor = MONITORS.with_borrow(|monitors| monitors.last().cloned());
    let monitor = monitor.expect("a Python metric runs on the caller's thread");
    if monitor.poll_if_due() {
        return Err(Error::Cancelled);
    }
    Python::attach(|py| {
        call(py).map_err(|exception| {
            let is_recoverable = exception.is_instance_of::<PyException>(py);
            monitor.interrupt(exception, is_recoverable);
            Error::Cancelled
        })
    })
}
