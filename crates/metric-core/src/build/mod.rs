//! One build, as an algorithm sees it.

mod bucket_offsets;
mod quadratic;
mod rounded_distance;
mod validation;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};

use rand::SeedableRng;

pub use self::bucket_offsets::BucketOffsets;
pub use self::quadratic::QuadraticLimits;
pub use self::rounded_distance::RoundedDistance;
pub(crate) use self::validation::{NearPairs, validate_triangle_inequality};
use crate::error::{Error, Operand, Result};
use crate::metric::{Id, Ids, Profile, ScoreKind, ScoreTransform, View};
use crate::query::{Answer, Request};
use crate::search::{Flow, IdMap, QueryState, Search, cost};
use crate::space::{ErasedSpace, Rng};
use crate::{executor, job};

/// The settings that every builder has. [`Builder`](crate::Builder) sets them.
#[derive(Clone, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct Options {
    pub(crate) seed: u64,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) on_progress: Option<Arc<dyn Fn(Progress) + Send + Sync>>,
    #[cfg_attr(feature = "serde", serde(skip))]
    pub(crate) cancel: Option<Arc<AtomicBool>>,
}

impl std::fmt::Debug for Options {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Options").field("seed", &self.seed).finish_non_exhaustive()
    }
}

/// The progress of one stage of a build.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Progress {
    /// What the build is doing, in a few words.
    pub stage: &'static str,
    /// The number of completed steps in this stage.
    pub done: usize,
    /// The total number of steps in this stage.
    pub total: usize,
}

/// A build in progress. It computes and counts distances, reports progress and polls for cancellation.
pub struct Build<'a> {
    pub(crate) space: &'a dyn ErasedSpace,
    len: usize,
    profile: &'a Profile,
    options: &'a Options,
    distance_count: AtomicU64,
    /// Collects near pairs, if the metric is to be validated on them.
    pub(crate) near_pairs: Option<&'a NearPairs>,
}

impl<'a> Build<'a> {
    pub(crate) fn new(
        space: &'a dyn ErasedSpace,
        len: usize,
        profile: &'a Profile,
        options: &'a Options,
    ) -> Self {
        Self { space, len, profile, options, distance_count: AtomicU64::new(0), near_pairs: None }
    }

    /// Runs `work` on a build of the first `len` items, whose distance computations count toward this one's.
    pub fn with_prefix<R>(&self, len: usize, work: impl FnOnce(&Build<'_>) -> R) -> R {
        let prefix = Build::new(self.space, len.min(self.len), self.profile, self.options);
        let result = work(&prefix);
        self.distance_count.fetch_add(prefix.calls(), Relaxed);
        result
    }

    /// The number of items.
    pub fn len(&self) -> usize {
        self.len
    }

    /// Whether there are no items. The structure of an empty space is built, but never searched.
    pub fn is_empty(&self) -> bool {
        self.len == 0
    }

    /// The ids of all the items.
    pub fn ids(&self) -> std::ops::Range<Id> {
        0..self.len as Id
    }

    /// What the metric declares. For an empty space it offers no coordinates.
    pub fn profile(&self) -> &'a Profile {
        self.profile
    }

    /// The number of distance computations so far.
    pub fn calls(&self) -> u64 {
        self.distance_count.load(Relaxed)
    }

    /// A new generator, seeded with the builder's seed.
    pub fn rng(&self) -> Rng {
        Rng::seed_from_u64(self.options.seed)
    }

    /// `count` distinct items in random order, or all of them if there are fewer.
    pub fn sample(&self, rng: &mut Rng, count: usize) -> Vec<Id> {
        let sample = rand::seq::index::sample(rng, self.len, count.min(self.len));
        sample.iter().map(|id| id as Id).collect()
    }

    /// Writes an item's point, if the [`profile`](Self::profile) offers coordinates.
    pub fn coordinates(&self, id: Id, point: &mut [f64]) {
        self.space.coordinates(id, point);
    }

    /// Writes the point that an item has as a query. It differs only under an inner product.
    pub fn query_coordinates(&self, id: Id, point: &mut [f64]) {
        self.space.with_computer(id, &mut |computer| computer.query_coordinates(point));
    }

    /// Writes an item's signature into a zeroed buffer, if the [`profile`](Self::profile) offers one.
    pub fn summarize(&self, id: Id, summary: &mut [u8]) {
        self.space.summarize(id, summary);
    }

    /// An item as text, bits or tokens, if the [`profile`](Self::profile) states a law.
    #[inline]
    pub fn view(&self, id: Id) -> View<'a> {
        self.space.view(id)
    }

    /// The distance between two items.
    pub fn distance(&self, a: Id, b: Id) -> Result<f64> {
        if self.profile.score_kind() != ScoreKind::Direct {
            return Ok(self.distances(a, b..b + 1)?[0]);
        }
        self.check_cancelled()?;
        self.distance_count.fetch_add(1, Relaxed);
        let distance = self.space.distance(a, b);
        job::check_not_cancelled()?;
        distance.inspect(|&distance| self.record_pair(a, b, distance))
    }

    /// The distances from one item to several, on this thread.
    pub fn distances<'i>(&self, from: Id, to: impl Into<Ids<'i>>) -> Result<Vec<f64>> {
        let to = to.into();
        let mut distances = vec![f64::INFINITY; to.len()];
        self.distances_with_cutoff(from, to, f64::INFINITY, |position, distance| {
            distances[position] = distance;
            f64::INFINITY
        })?;
        Ok(distances)
    }

    /// The distances from one item to several, on all threads.
    pub fn distances_in_parallel<'i>(&self, from: Id, to: impl Into<Ids<'i>>) -> Result<Vec<f64>> {
        let to = to.into();
        let chunk_size = self.distances_per_task();
        let mut distances = vec![0.0; to.len()];
        executor::for_each_chunk(&mut distances, chunk_size, |start, chunk| {
            chunk.copy_from_slice(&self.distances(from, to.slice(start..start + chunk.len()))?);
            Ok(())
        })?;
        Ok(distances)
    }

    /// Computes the distances from one item to several, on this thread. `report` receives the
    /// position in `to` and the distance of at least those within the cutoff, in any order, and
    /// returns the new cutoff.
    pub fn distances_with_cutoff<'i>(
        &self,
        from: Id,
        to: impl Into<Ids<'i>>,
        mut cutoff: f64,
        mut report: impl FnMut(usize, f64) -> f64,
    ) -> Result<()> {
        let to = to.into();
        let chunk_size = self.distances_per_task();
        let mut result = Ok(());
        self.space.with_computer(from, &mut |computer| {
            // Under a score transform, `report` returns its cutoffs as chords. The metric works in
            // its own units, so it gets no cutoff.
            let transform = computer.score_transform();
            let to_metric_cutoff =
                |cutoff| if transform.is_some() { f64::INFINITY } else { cutoff };
            result = to.chunks(chunk_size).enumerate().try_for_each(|(chunk_index, chunk)| {
                self.check_cancelled()?;
                self.distance_count.fetch_add(chunk.len() as u64, Relaxed);
                let mut first_invalid = None;
                computer.distance_batch(
                    chunk,
                    to_metric_cutoff(cutoff),
                    &mut |position, distance| {
                        if self.profile.is_valid_distance(distance) {
                            let distance = transform.map_or(distance, |transform| {
                                transform.to_embedding_distance(distance)
                            });
                            self.record_pair(from, chunk.at(position), distance + 0.0);
                            cutoff = report(chunk_index * chunk_size + position, distance + 0.0);
                        } else {
                            first_invalid.get_or_insert((chunk.at(position), distance));
                        }
                        to_metric_cutoff(cutoff)
                    },
                );
                job::check_not_cancelled()?;
                first_invalid.map_or(Ok(()), |(to, value)| {
                    let from = Operand::Item(from as usize);
                    let to = to as usize;
                    Err(Error::Distance { from, to, value }.caused_by(computer.take_error()))
                })
            });
        });
        result
    }

    /// Runs `work` as a search whose query is an item, so that a build can try its structure.
    pub fn search(
        &self,
        from: Id,
        request: &Request<'_, f64>,
        mut work: impl FnMut(&mut Search<'_, '_>) -> Flow,
    ) -> Result<Answer<f64>> {
        let (mut answer, transform) = self.search_in_metric_units(from, request, &mut work)?;
        if let Some(transform) = transform {
            for hit in &mut answer.neighbors {
                hit.distance = transform.to_embedding_distance(hit.distance);
            }
        }
        Ok(answer)
    }

    /// Like [`search`](Self::search), with the metric's own distances, and their conversion to an algorithm's.
    pub(crate) fn search_in_metric_units(
        &self,
        from: Id,
        request: &Request<'_, f64>,
        work: &mut dyn FnMut(&mut Search<'_, '_>) -> Flow,
    ) -> Result<(Answer<f64>, Option<ScoreTransform>)> {
        self.check_cancelled()?;
        let mut state = QueryState::new(request, 0, self.profile);
        let mut transform = None;
        self.space.with_computer(from, &mut |computer| {
            state.enter_segment(self.profile, self.len, IdMap::default());
            let _ = work(&mut Search::new(computer, self.view(from), &mut state));
            state.attach_metric_error(computer);
            transform = computer.score_transform();
        });
        self.distance_count.fetch_add(state.stats.calls, Relaxed);
        let from =
            if (from as usize) < self.len { Operand::Item(from as usize) } else { Operand::Query };
        let answer = state.take_answer(true).map_err(|error| match error {
            Error::Distance { to, value, .. } => Error::Distance { from, to, value },
            Error::Metric { to, source, .. } => Error::Metric { from, to, source },
            other => other,
        })?;
        Ok((answer, transform))
    }

    /// Runs `work` on chunks of `size` elements, on all threads, as one stage of progress.
    /// It receives the start position of each chunk, and the chunk.
    pub fn for_each_chunk<E: Send>(
        &self,
        stage: &'static str,
        elements: &mut [E],
        size: usize,
        work: impl Fn(usize, &mut [E]) -> Result<()> + Sync,
    ) -> Result<()> {
        let done = AtomicUsize::new(0);
        let total = elements.len().div_ceil(size);
        self.progress(stage, 0, total)?;
        executor::for_each_chunk(elements, size, |start, chunk| {
            work(start, chunk)?;
            self.progress(stage, done.fetch_add(1, Relaxed) + 1, total)
        })
    }

    /// The results of `work` on `0..count`, computed on all threads, as one stage of progress.
    pub fn map<R: Send>(
        &self,
        stage: &'static str,
        count: usize,
        work: impl Fn(usize) -> Result<R> + Sync,
    ) -> Result<Vec<R>> {
        self.progress(stage, 0, count)?;
        let done = AtomicUsize::new(0);
        executor::map_in_chunks(count, work, &|step_count| {
            self.progress(stage, done.fetch_add(step_count, Relaxed) + step_count, count)
        })
    }

    /// Reports progress, and fails if the build has been cancelled.
    pub fn progress(&self, stage: &'static str, done: usize, total: usize) -> Result<()> {
        if let Some(report) = &self.options.on_progress {
            report(Progress { stage, done, total });
        }
        self.check_cancelled()
    }

    /// Fails if the build has been cancelled.
    pub fn check_cancelled(&self) -> Result<()> {
        match &self.options.cancel {
            Some(flag) if flag.load(Relaxed) => Err(Error::Cancelled),
            _ if job::poll_cancellation() => Err(Error::Cancelled),
            _ => Ok(()),
        }
    }

    /// Enough to amortize the overhead of a task, and few enough to observe a cancellation soon.
    fn distances_per_task(&self) -> usize {
        match self.profile.cost {
            ..cost::STRICT_ORDER => 2048,
            // Lanes fill best from many strings, and these take ten milliseconds.
            cost if self.profile.has_lanes => (1e7 / cost).clamp(32.0, 512.0) as usize,
            _ => 32,
        }
    }

    #[inline]
    fn record_pair(&self, from: Id, to: Id, distance: f64) {
        if let Some(near_pairs) = self.near_pairs {
            near_pairs.insert(from, to, distance);
        }
    }
}
