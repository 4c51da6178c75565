//! Reads a job's files, and measures builds and searches.

use std::alloc::System;
use std::hint::black_box;
use std::path::Path;
use std::{fs, io};

use anyhow::{Result, bail};
use bytemuck::Pod;
use cap::Cap;

use crate::protocol::{Ask, Job, Timing, Trial, best_of, time_prefix, timed};

#[global_allocator]
static HEAP: Cap<System> = Cap::new(System, usize::MAX);

pub struct Built<I> {
    pub index: I,
    seconds: f64,
    bytes: usize,
}

pub fn build<I>(make: impl FnOnce() -> Result<I>) -> Result<Built<I>> {
    let before = HEAP.allocated();
    let (index, seconds) = timed(make);
    Ok(Built { index: index?, seconds, bytes: HEAP.allocated().saturating_sub(before) })
}

pub fn lines(path: &Path) -> Result<Vec<&'static str>> {
    Ok(fs::read_to_string(path)?.leak().lines().collect())
}

pub fn numbers<E: Pod>(path: &Path) -> Result<&'static [E]> {
    Ok(bytemuck::pod_collect_to_vec(&fs::read(path)?).leak())
}

impl Job {
    pub fn k(&self) -> Result<usize> {
        let Ask::Nearest(k) = self.ask else { bail!("{} takes k-NN queries only", self.peer) };
        Ok(k)
    }

    pub fn radius(&self) -> Result<f64> {
        let Ask::Within(radius) = self.ask else { bail!("{} takes a radius only", self.peer) };
        Ok(radius)
    }

    /// Times `search`, and tells whether it reached the recall. `ids` is off the clock.
    pub fn trial<I, Q, R>(
        &self,
        setting: impl ToString,
        built: &Built<I>,
        queries: &[Q],
        mut search: impl FnMut(&Q) -> R,
        ids: impl Fn(R) -> Vec<usize>,
    ) -> Result<bool> {
        let mut pass = |count| {
            for query in &queries[..count] {
                black_box(search(black_box(query)));
            }
        };
        let join = matches!(self.ask, Ask::Pairs(_));
        let timing = if join {
            Timing { queries: queries.len(), seconds: timed(|| pass(queries.len())).1 }
        } else {
            time_prefix(queries.len(), self.seconds, pass)
        };
        let answer =
            |(a, query)| ids(search(query)).into_iter().filter(|&b| !join || b > a).collect();
        let answers =
            queries.iter().take(self.checked.min(timing.queries)).enumerate().map(answer).collect();
        report(setting, built, timing, answers)
    }

    /// Like [`trial`](Self::trial), for a library that takes all its queries in one call.
    pub fn trial_of_batch<I, Q, R>(
        &self,
        setting: impl ToString,
        built: &Built<I>,
        queries: &[Q],
        search: impl Fn(&[Q]) -> R,
        ids: impl Fn(R, usize) -> Vec<Vec<usize>>,
    ) -> Result<bool> {
        let seconds = best_of(self.seconds, || drop(black_box(search(queries))));
        let mut answers = ids(search(queries), queries.len());
        answers.truncate(self.checked);
        report(setting, built, Timing { queries: queries.len(), seconds }, answers)
    }
}

fn report<I>(
    setting: impl ToString,
    built: &Built<I>,
    timing: Timing,
    answers: Vec<Vec<usize>>,
) -> Result<bool> {
    let (setting, bytes) = (setting.to_string(), Some(built.bytes));
    let trial = Trial { setting, build_seconds: built.seconds, bytes, timing, answers };
    println!("{}", serde_json::to_string(&trial)?);
    Ok(io::stdin().lines().next().transpose()?.as_deref() == Some("true"))
}

/// The `k` best of the hits that are offered to it, nearest first.
pub struct Best {
    k: usize,
    /// The distance to beat.
    pub reach: f32,
    hits: Vec<(f32, usize)>,
}

impl Best {
    pub fn new(k: usize) -> Self {
        Self { k, reach: f32::INFINITY, hits: Vec::with_capacity(k + 1) }
    }

    pub fn within(radius: f32) -> Self {
        Self { k: usize::MAX, reach: radius.next_up(), hits: Vec::new() }
    }

    #[inline]
    pub fn offer(&mut self, distance: f32, id: usize) {
        if distance < self.reach {
            let place = self.hits.partition_point(|hit| hit.0 <= distance);
            self.hits.insert(place, (distance, id));
            self.hits.truncate(self.k);
            self.reach = self.hits.get(self.k - 1).map_or(self.reach, |hit| hit.0);
        }
    }

    pub fn ids(self) -> Vec<usize> {
        self.hits.iter().map(|hit| hit.1).collect()
    }
}
