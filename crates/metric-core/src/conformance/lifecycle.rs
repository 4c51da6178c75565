//! Builds are the same on any number of threads, and can be cancelled.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicUsize, Ordering::Relaxed};

use super::Suite;
use super::random::cloud;
use crate::Error;
use crate::algorithm::Algorithm;
use crate::prelude::*;

impl<B: Builder<Structure: Algorithm>> Suite<B> {
    /// One seed gives one index on any number of threads.
    pub fn builds(&self) {
        let points = cloud(&mut self.rng(20), 2, self.at_most(6000));
        let space = Space::vectors(&points, Euclidean).unwrap();
        let fingerprint = || {
            let index = self.build(space.clone(), 0)?;
            let answers: Vec<_> = points[..20]
                .iter()
                .map(|query| index.search(query, &Request::nearest(5)).unwrap())
                .collect();
            Some((answers, index.bytes(), index.build_stats()))
        };
        let Some(expected) = fingerprint() else { return };
        for threads in [1, 3] {
            assert_eq!(
                on_threads(threads, fingerprint).as_ref(),
                Some(&expected),
                "on {threads} threads"
            );
        }
    }

    /// A flag that is raised in the middle of a build soon ends it, and it ends no other build.
    pub fn cancellation(&self) {
        let points = cloud(&mut self.rng(21), 2, self.at_most(40_000));
        if !(self.serves)(&Euclidean.profile(&points[0][..])) {
            return;
        }
        // The outcome and the work of a build whose flag is raised at a given step of that work.
        let run = |raise_at: usize| {
            let (flag, steps) = (Arc::new(AtomicBool::new(false)), Arc::new(AtomicUsize::new(0)));
            let (raised, counted) = (flag.clone(), steps.clone());
            let step = move || {
                raised.fetch_or(counted.fetch_add(1, Relaxed) == raise_at, Relaxed);
            };
            let space = Space::vectors(&points, Watched(step.clone())).unwrap();
            let builder = self.builder.clone().cancel_on(flag.clone()).on_progress(move |at| {
                assert!(at.done <= at.total, "{at:?}");
                step();
            });
            (builder.build(space), steps.load(Relaxed), flag)
        };
        let (built, total, flag) = run(usize::MAX);
        // The scan has nothing to cancel.
        if total > 100 {
            let (cancelled, steps, _) = run(total / 8);
            assert!(matches!(cancelled, Err(Error::Cancelled)));
            assert!(steps <= total * 3 / 4, "the build went on for {steps} steps of {total}");
        }

        let mut index = Updatable::new(built.unwrap());
        flag.store(true, Relaxed);
        index.insert(&points[0]).unwrap();
    }
}

/// Euclidean distance, which runs a callback for each distance and each point that it is asked for.
struct Watched<F>(F);

impl<F: Fn() + Send + Sync> Metric<[f64]> for Watched<F> {
    type Distance = f64;

    fn distance(&self, a: &[f64], b: &[f64]) -> f64 {
        self.0();
        Euclidean.distance(a, b)
    }

    fn profile(&self, typical: &[f64]) -> crate::Profile {
        Euclidean.profile(typical)
    }

    fn coordinates(&self, item: &[f64], point: &mut [f64]) {
        self.0();
        Euclidean.coordinates(item, point);
    }
}

#[cfg(feature = "rayon")]
fn on_threads<R: Send>(threads: usize, work: impl FnOnce() -> R + Send) -> R {
    rayon::ThreadPoolBuilder::new()
        .num_threads(threads)
        .build()
        .expect("threads start")
        .install(work)
}

#[cfg(not(feature = "rayon"))]
fn on_threads<R>(_: usize, work: impl FnOnce() -> R) -> R {
    work()
}
