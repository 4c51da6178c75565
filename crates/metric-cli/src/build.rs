//! A build with a progress bar and a timeout.

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use metric_core::{Builder, Progress};
use metric_search::AutoBuilder;

use crate::terminal::create_progress_bar;

/// How long a stage must run before its rate is used to estimate its end.
const WARM_UP: Duration = Duration::from_secs(1);
const REFRESH_INTERVAL: Duration = Duration::from_millis(100);

/// Calls `build` with `settings`, and returns its result and its duration. The build is cancelled as
/// soon as it is estimated to exceed `timeout`.
pub fn build_with_progress<R>(
    settings: AutoBuilder,
    name: &str,
    timeout: Duration,
    build: impl FnOnce(&AutoBuilder) -> R,
) -> (R, Duration) {
    let bar = create_progress_bar(name, "building", 1);
    let estimator = Arc::new(Mutex::new(EtaEstimator::new()));
    let is_cancelled = Arc::new(AtomicBool::new(false));
    let shared_estimator = estimator.clone();
    let on_progress = move |progress| shared_estimator.lock().unwrap().update(progress);
    let settings = settings.on_progress(on_progress).cancel_on(is_cancelled.clone());

    let (sender, receiver) = mpsc::channel::<()>();
    thread::scope(|scope| {
        scope.spawn(move || {
            while receiver.recv_timeout(REFRESH_INTERVAL) == Err(RecvTimeoutError::Timeout) {
                let estimator = *estimator.lock().unwrap();
                bar.set_message(estimator.stage);
                bar.update(|state| {
                    state.set_len(estimator.total_steps as u64);
                    state.set_pos(estimator.completed_steps as u64);
                });
                is_cancelled
                    .fetch_or(estimator.estimate_seconds() > timeout.as_secs_f64(), Relaxed);
            }
        });
        // Dropping the sender ends the thread, even if the build panics.
        let _sender = sender;
        let start = Instant::now();
        (build(&settings), start.elapsed())
    })
}

/// Estimates the duration of a build from the rate of its current stage.
#[derive(Clone, Copy)]
struct EtaEstimator {
    start: Instant,
    stage_start: Instant,
    stage: &'static str,
    completed_steps: usize,
    total_steps: usize,
}

impl EtaEstimator {
    fn new() -> Self {
        let now = Instant::now();
        Self { start: now, stage_start: now, stage: "building", completed_steps: 0, total_steps: 1 }
    }

    fn update(&mut self, progress: Progress) {
        if progress.stage != self.stage || progress.total != self.total_steps || progress.done == 0
        {
            self.stage_start = Instant::now();
        }
        self.stage = progress.stage;
        self.completed_steps = progress.done;
        self.total_steps = progress.total;
    }

    /// The seconds from the start of the build to the end of this stage.
    fn estimate_seconds(&self) -> f64 {
        let elapsed = self.stage_start.elapsed();
        let remaining_steps = self.total_steps.saturating_sub(self.completed_steps + 1) as f64;
        let remaining = elapsed.as_secs_f64() * remaining_steps / (self.completed_steps + 1) as f64;
        self.start.elapsed().as_secs_f64() + if elapsed < WARM_UP { 0.0 } else { remaining }
    }
}
