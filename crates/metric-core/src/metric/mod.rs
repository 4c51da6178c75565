//! For the author of a metric: the traits to implement, what a metric can declare, and wrappers.

mod batch;
mod block;
mod calibration;
mod closure;
mod coordinates;
mod counted;
mod distance;
mod distance_block;
mod profile;
mod record;
mod score;
mod view;

pub(crate) use self::batch::Sink;
pub use self::batch::{CandidateBatch, Id, Ids, is_permutation};
pub use self::block::{Block, Cells};
pub(crate) use self::calibration::Calibration;
pub use self::closure::{MetricFn, Outcome, metric_fn, metric_fn_unchecked, score_fn};
pub use self::coordinates::{Coordinates, Norm};
pub use self::counted::Counted;
pub use self::distance::{Bound, Distance, Tolerance};
pub(crate) use self::distance::{is_valid, similarity_to_distance};
pub use self::distance_block::DistanceBlock;
pub(crate) use self::distance_block::{RowSink, distance_to_key};
pub use self::profile::Profile;
pub use self::record::Record;
pub(crate) use self::score::{ScoreKind, ScoreTransform, length};
pub use self::view::{Law, View};
use crate::error::{BoxError, ItemError};
use crate::items::Item;

/// A distance between items of type `T`.
///
/// # Laws
///
/// Up to the declared tolerance, for all `a`, `b` and `c`:
///
/// - `d(a, a) = 0`, and `d(a, b) ≥ 0`. Distinct items may be at distance 0.
/// - `d(a, b) = d(b, a)`.
/// - `d(a, c) ≤ d(a, b) + d(b, c)`.
///
/// A [`Space`](crate::Space) validates these axioms on a sample, a build validates them on the
/// nearest pairs that it evaluates, and a query checks each distance against its lower bound. No
/// sample proves them, though. A distance that violates them declares that with
/// [`Profile::non_metric`], and is searched by its lower bounds alone.
///
/// Only [`distance`](Self::distance) is required; the rest make it faster.
#[diagnostic::on_unimplemented(
    message = "`{Self}` is not a metric on `{T}`",
    note = "`Space::new` takes items as they are: for `String`s use `Space::strings`, for `Vec`s or \
            arrays of numbers `Space::vectors`, for packed bits `Space::bits`, and for lists of \
            tokens `Space::sets`"
)]
pub trait Metric<T: Item + ?Sized>: Send + Sync {
    /// The type of a distance.
    type Distance: Distance;

    /// Whether this is one of this crate's metrics. It is a property of the type, so a wrapper does
    /// not acquire it by forwarding [`profile`](Self::profile) or [`name`](Self::name).
    #[doc(hidden)]
    const IS_BUILT_IN: bool = false;

    /// The distance between two items that pass [`check`](Self::check). It may panic on others.
    fn distance(&self, a: &T, b: &T) -> Self::Distance;

    /// The name that a saved index records, so that it is not loaded under another metric.
    fn name(&self) -> &str {
        "custom"
    }

    /// What an index may assume, for items like `typical`. Only the cost may vary between items.
    fn profile(&self, typical: &T) -> Profile {
        let _ = typical;
        Profile::of::<Self::Distance>()
    }

    /// Rejects an item or a query that is invalid, or incompatible with `first`, the first item.
    fn check(&self, item: &T, first: &T) -> Result<(), ItemError> {
        let _ = (item, first);
        Ok(())
    }

    /// Whether the item is unsuitable as a reference for others: an empty set, for example, does not
    /// show the type of the tokens. The `first` that [`check`](Self::check) gets is the first item
    /// that is not untyped.
    fn is_untyped(&self, item: &T) -> bool {
        let _ = item;
        false
    }

    /// Precomputes what all distances from `query` share.
    fn prepare<'a>(&'a self, query: &'a T) -> impl Prepared<T, Self::Distance> {
        move |item: &T, cutoff: Self::Distance| apply_cutoff(self.distance(query, item), cutoff)
    }

    /// Computes the distances from many queries to many items, for a metric that can share the work on
    /// an item between queries. The linear scan of a batch calls it.
    ///
    /// It returns `true` after it has reported every row, with the values of
    /// [`distance`](Self::distance). To decline a block, it reports none and returns `false`.
    fn distance_block(&self, block: DistanceBlock<'_, T, Self::Distance>) -> bool {
        let _ = block;
        false
    }

    /// Writes the item's point, if the [`profile`](Self::profile) offers coordinates.
    fn coordinates(&self, item: &T, point: &mut [f64]) {
        let _ = (item, point);
    }

    /// Exposes the item as text, bits or tokens, if the [`profile`](Self::profile) states a [`Law`].
    fn view<'a>(&'a self, item: &'a T) -> View<'a> {
        let _ = item;
        View::None
    }

    /// Writes the item's signature, a few bytes from which [`bounds`](Self::bounds) follow, if the
    /// [`profile`](Self::profile) declares a [summary](Profile::summary). The buffer is zeroed.
    fn summarize(&self, item: &T, summary: &mut [u8]) {
        let _ = (item, summary);
    }

    /// Writes for each lane a lower bound on the distance from a query with this signature, to any
    /// item whose signature bytes lie within that lane's ranges.
    fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        let _ = (query, block);
        bounds.fill(0.0);
    }

    /// A cheap lower bound on the distance, if the [`profile`](Self::profile) offers one.
    fn bound(&self, query: &T, item: &T) -> f64 {
        let _ = (query, item);
        0.0
    }
}

/// Drops a distance above the cutoff, but never an invalid one, which must become an error.
#[inline(always)]
pub(crate) fn apply_cutoff<D: Distance>(distance: D, cutoff: D) -> Option<D> {
    let exceeds_cutoff = distance > cutoff && is_valid(distance.to_f64(), D::INTEGER);
    (!exceeds_cutoff).then_some(distance)
}

/// A query that is prepared for many distance computations. Any closure with the signature of
/// [`distance_with_cutoff`](Self::distance_with_cutoff) implements it.
///
/// # Laws
///
/// Every distance returned equals that of [`Metric::distance`], bit for bit.
pub trait Prepared<T: Item + ?Sized, D: Distance> {
    /// Whether [`take_error`](Self::take_error) must be called after each distance computation.
    const CAN_FAIL: bool = false;

    /// The distance to `item`. It may be `None` instead if it exceeds `cutoff`.
    fn distance_with_cutoff(&mut self, item: &T, cutoff: D) -> Option<D>;

    /// Computes the distances to a batch of items, for a metric that can share work between them.
    fn distance_batch(&mut self, batch: CandidateBatch<'_, T, D>) {
        batch.for_each(|item, cutoff| self.distance_with_cutoff(item, cutoff));
    }

    /// The error of the last distance computation, if it failed.
    fn take_error(&mut self) -> Option<BoxError> {
        None
    }
}

impl<T: Item + ?Sized, D: Distance, F: FnMut(&T, D) -> Option<D>> Prepared<T, D> for F {
    #[inline]
    fn distance_with_cutoff(&mut self, item: &T, cutoff: D) -> Option<D> {
        self(item, cutoff)
    }
}
