//! A closure as a metric.

use std::fmt;
use std::marker::PhantomData;

use super::{Distance, Metric, Prepared, Profile, apply_cutoff};
use crate::error::BoxError;
use crate::items::Item;

/// Creates a metric from a function that returns a [`Distance`], or a `Result` of one. The build or
/// the query then returns such an error as [`Error::Metric`](crate::Error::Metric).
///
/// It is assumed to be expensive unless you declare its [`cost`](MetricFn::cost), and is validated
/// against the [axioms](Metric#laws).
///
/// ```
/// # use metric_core::prelude::*;
/// let hours = metric_fn(|a: &u32, b: &u32| a.abs_diff(*b).min(24 - a.abs_diff(*b))).cost(2.0);
/// let index = Scan::new(Space::new([1, 9, 20], hours)?)?;
/// assert_eq!(index.nearest(&23, 1)?, [Neighbor { id: 0, distance: 2 }]);
/// # Ok::<(), metric_core::Error>(())
/// ```
pub fn metric_fn<T: ?Sized, R: Outcome, F: Fn(&T, &T) -> R>(distance: F) -> MetricFn<F> {
    MetricFn {
        distance,
        cutoff: (),
        bound: (),
        profile: Profile::of::<R::Distance>(),
        name: "custom",
    }
}

/// Like [`metric_fn`], but never validated. If it is not a metric, an index may silently miss hits.
pub fn metric_fn_unchecked<T: ?Sized, R: Outcome, F: Fn(&T, &T) -> R>(distance: F) -> MetricFn<F> {
    let metric = metric_fn(distance);
    MetricFn { profile: metric.profile.trusted(), ..metric }
}

/// Like [`metric_fn`], for a non-metric distance, such as dynamic time warping. The score must
/// be 0 or more, and lower for a better match. Joins assume that it is symmetric. With a
/// [`bound`](MetricFn::bound), most items need no distance computation.
///
/// ```
/// # use metric_core::prelude::*;
/// let squared = score_fn(|a: &f64, b: &f64| (a - b) * (a - b));
/// let index = Scan::new(Space::new([0.0, 1.0, 2.0], squared)?)?;
/// assert_eq!(index.nearest(&4.0, 1)?, [Neighbor { id: 2, distance: 4.0 }]);
/// # Ok::<(), metric_core::Error>(())
/// ```
pub fn score_fn<T: ?Sized, R: Outcome, F: Fn(&T, &T) -> R>(score: F) -> MetricFn<F> {
    let metric = metric_fn(score);
    MetricFn { profile: metric.profile.non_metric(), ..metric }
}

/// What a [`metric_fn`] may return.
pub trait Outcome {
    /// The type of the distance.
    type Distance: Distance;
    /// Whether the function can return an error instead of a distance.
    const CAN_FAIL: bool;

    /// The distance, or the error.
    fn into_result(self) -> Result<Self::Distance, BoxError>;
}

impl<D: Distance> Outcome for D {
    type Distance = D;
    const CAN_FAIL: bool = false;

    #[inline]
    fn into_result(self) -> Result<D, BoxError> {
        Ok(self)
    }
}

impl<D: Distance, E: Into<BoxError>> Outcome for Result<D, E> {
    type Distance = D;
    const CAN_FAIL: bool = true;

    #[inline]
    fn into_result(self) -> Result<D, BoxError> {
        self.map_err(E::into)
    }
}

/// A function as a metric, created by [`metric_fn`]. To name its type, give it a function pointer, or a
/// `Box<dyn Fn>` if the closure captures something:
///
/// ```
/// # use metric_core::prelude::*;
/// struct Calendar {
///     days: Scan<u64, MetricFn<fn(&u64, &u64) -> u64>>,
/// }
/// let metric: MetricFn<fn(&u64, &u64) -> u64> = metric_fn(|a, b| a.abs_diff(*b));
/// let calendar = Calendar { days: Scan::new(Space::new([3, 40], metric)?)? };
/// assert_eq!(calendar.days.nearest(&30, 1)?, [Neighbor { id: 1, distance: 10 }]);
/// # Ok::<(), metric_core::Error>(())
/// ```
#[derive(Clone, Copy)]
pub struct MetricFn<F, C = (), B = ()> {
    distance: F,
    cutoff: C,
    bound: B,
    profile: Profile,
    name: &'static str,
}

impl<F, C, B> MetricFn<F, C, B> {
    /// Declares the approximate time of one distance, in nanoseconds. The default is 1,000.
    pub fn cost(self, nanoseconds: f64) -> Self {
        Self { profile: self.profile.cost(nanoseconds), ..self }
    }

    /// Declares that a distance `d` has an error of at most `relative * d + absolute`.
    /// The default is [`Distance::TOLERANCE`].
    pub fn tolerance(self, relative: f64, absolute: f64) -> Self {
        Self { profile: self.profile.tolerance(relative, absolute), ..self }
    }

    /// Declares that the space embeds in Hilbert space, as Euclidean and kernel distances do.
    pub fn hilbert(self) -> Self {
        Self { profile: self.profile.hilbert(), ..self }
    }

    /// Sets the name that a saved index records.
    pub fn named(self, name: &'static str) -> Self {
        Self { name, ..self }
    }

    /// Adds an early-exit form of the distance. It returns the same value, but may return `None` once
    /// that is known to exceed its third argument, the cutoff.
    pub fn cutoff<T: ?Sized, R: Outcome, G>(self, distance_with_cutoff: G) -> MetricFn<F, G, B>
    where
        F: Fn(&T, &T) -> R,
        G: Fn(&T, &T, R::Distance) -> Option<R::Distance>,
    {
        let Self { distance, bound, profile, name, .. } = self;
        MetricFn { distance, cutoff: distance_with_cutoff, bound, profile, name }
    }

    /// Adds a lower bound: a function of the query and an item that is far faster than the
    /// distance, and never exceeds it. A query fails if it finds a distance below its bound.
    pub fn bound<T: ?Sized, R: Outcome, G>(self, bound: G) -> MetricFn<F, C, G>
    where
        F: Fn(&T, &T) -> R,
        G: Fn(&T, &T) -> f64,
    {
        let Self { distance, cutoff, profile, name, .. } = self;
        MetricFn { distance, cutoff, bound, profile: profile.bounded(), name }
    }
}

/// An optional function of two items and further `Args`: a closure, or `()` if there is none.
pub trait OptionalFn<T: ?Sized, Args, R>: Send + Sync {
    /// Calls the function, or returns `None` if there is none.
    fn try_call(&self, a: &T, b: &T, args: Args) -> Option<R>;
}

impl<T: ?Sized, Args, R> OptionalFn<T, Args, R> for () {
    #[inline]
    fn try_call(&self, _: &T, _: &T, _: Args) -> Option<R> {
        None
    }
}

impl<T: ?Sized, R, G: Fn(&T, &T) -> R + Send + Sync> OptionalFn<T, (), R> for G {
    #[inline]
    fn try_call(&self, a: &T, b: &T, (): ()) -> Option<R> {
        Some(self(a, b))
    }
}

impl<T: ?Sized, A, R, G: Fn(&T, &T, A) -> R + Send + Sync> OptionalFn<T, (A,), R> for G {
    #[inline]
    fn try_call(&self, a: &T, b: &T, (argument,): (A,)) -> Option<R> {
        Some(self(a, b, argument))
    }
}

impl<T, R, F, C, B> Metric<T> for MetricFn<F, C, B>
where
    T: Item + ?Sized,
    R: Outcome,
    F: Fn(&T, &T) -> R + Send + Sync,
    C: OptionalFn<T, (R::Distance,), Option<R::Distance>>,
    B: OptionalFn<T, (), f64>,
{
    type Distance = R::Distance;

    /// If the function fails, this is [`Distance::UNBOUNDED`].
    #[inline]
    fn distance(&self, a: &T, b: &T) -> R::Distance {
        (self.distance)(a, b).into_result().unwrap_or(Distance::UNBOUNDED)
    }

    fn name(&self) -> &str {
        self.name
    }

    fn profile(&self, _: &T) -> Profile {
        self.profile
    }

    #[inline]
    fn prepare<'a>(&'a self, query: &'a T) -> impl Prepared<T, R::Distance> {
        FallibleQuery::<_, R>::new(
            #[inline(always)]
            move |item: &T, cutoff: R::Distance| {
                // The user's arithmetic need not handle an unbounded cutoff.
                let distance = if cutoff != R::Distance::UNBOUNDED
                    && let Some(distance) = self.cutoff.try_call(query, item, (cutoff,))
                {
                    distance
                } else {
                    Some((self.distance)(query, item).into_result()?)
                };
                Ok(distance.and_then(|distance| apply_cutoff(distance, cutoff)))
            },
        )
    }

    #[inline]
    fn bound(&self, query: &T, item: &T) -> f64 {
        self.bound.try_call(query, item, ()).unwrap_or(0.0)
    }
}

/// A prepared query whose distance function can return an error, if the [`Outcome`] `R` can.
pub(super) struct FallibleQuery<F, R> {
    compute_distance: F,
    error: Option<BoxError>,
    outcome_type: PhantomData<fn() -> R>,
}

impl<F, R> FallibleQuery<F, R> {
    #[inline]
    pub(super) fn new(compute_distance: F) -> Self {
        Self { compute_distance, error: None, outcome_type: PhantomData }
    }
}

impl<T, R, F> Prepared<T, R::Distance> for FallibleQuery<F, R>
where
    T: Item + ?Sized,
    R: Outcome,
    F: FnMut(&T, R::Distance) -> Result<Option<R::Distance>, BoxError>,
{
    const CAN_FAIL: bool = R::CAN_FAIL;

    #[inline]
    fn distance_with_cutoff(&mut self, item: &T, cutoff: R::Distance) -> Option<R::Distance> {
        (self.compute_distance)(item, cutoff).unwrap_or_else(|error| {
            self.error = Some(error);
            None
        })
    }

    fn take_error(&mut self) -> Option<BoxError> {
        self.error.take()
    }
}

impl<F, C, B> fmt::Debug for MetricFn<F, C, B> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("MetricFn").field("name", &self.name).finish_non_exhaustive()
    }
}
