//! Items and their metric, validated when the space is created.

mod axioms;
mod erased;

use std::fmt;
use std::hash::Hash;
use std::sync::Arc;

pub(crate) use self::axioms::{DistanceMatrix, MAX_SAMPLE_DISTANCE_COUNT, calibrate};
pub(crate) use self::erased::{
    BlockFn, DistanceComputer, ErasedSpace, WithQueries, checked_distance,
};

use crate::error::{Error, ItemError, Resource, Result};
use crate::items::{Bits, Item, Push, Store, TokenSet, Vectors};
use crate::metric::{Calibration, Id, Metric, Profile, ScoreKind, length};

/// The random generator of every sample and build. It yields the same sequence on every platform.
pub type Rng = rand::rngs::Xoshiro256PlusPlus;

/// Items and the metric between them. An item's id is its position in the input.
///
/// Every constructor rejects items that are invalid for the metric, and validates a metric that is
/// not [trusted](Profile::trusted) on a sample, in at most 300 distance computations. Clones share
/// the items.
///
/// # Errors
///
/// Each constructor returns [`Error::Item`] for the first invalid item, and [`Error::NotAMetric`],
/// [`Error::Distance`] or [`Error::Metric`] if a custom distance fails on the sample.
pub struct Space<T: Item + ?Sized, M> {
    items: Arc<T::Store>,
    metric: Arc<M>,
    /// What the metric declares, with the calibrated tolerance unless it declares one.
    profile: Profile,
    /// See [`Calibration::typical_distance`].
    typical_distance: f64,
    /// The item that others are validated against.
    reference_id: usize,
}

impl<T: Send + Sync, M: Metric<T>> Space<T, M> {
    /// A space of any sized items. Queries are `&T`.
    pub fn new(items: impl IntoIterator<Item = T>, metric: M) -> Result<Self> {
        Self::from_store(items.into_iter().collect::<Vec<_>>(), metric)
    }
}

impl<M: Metric<str>> Space<str, M> {
    /// A space of strings. Queries are `&str`.
    pub fn strings(items: impl IntoIterator<Item: AsRef<str>>, metric: M) -> Result<Self> {
        Self::from_store(collect_store(items, |item| item.as_ref())?, metric)
    }
}

impl<E: Clone + Send + Sync, M: Metric<[E]>> Space<[E], M> {
    /// A space of vectors of one length. Queries are `&[E]`.
    pub fn vectors(rows: impl IntoIterator<Item: AsRef<[E]>>, metric: M) -> Result<Self> {
        Self::from_store(collect_store(rows, |row| row.as_ref())?, metric)
    }

    /// A space of the vectors stored contiguously in `elements`, taken without a copy.
    pub fn flat(elements: Vec<E>, dimension: usize, metric: M) -> Result<Self> {
        Self::from_store(Vectors::from_flat(elements, dimension)?, metric)
    }
}

impl<M: Metric<Bits>> Space<Bits, M> {
    /// A space of bit strings of one length. Queries are made by [`Bits::new`].
    pub fn bits(items: impl IntoIterator<Item: AsRef<[u8]>>, metric: M) -> Result<Self> {
        Self::from_store(collect_store(items, |bytes| Bits::new(bytes))?, metric)
    }
}

impl<M: Metric<TokenSet>> Space<TokenSet, M> {
    /// A space of sets of tokens. Queries are made by [`TokenSet::new`].
    pub fn sets(
        sets: impl IntoIterator<Item: IntoIterator<Item: Hash>>,
        metric: M,
    ) -> Result<Self> {
        Self::new(sets.into_iter().map(TokenSet::new), metric)
    }
}

fn collect_store<T, I>(items: I, as_item: impl Fn(&I::Item) -> &T) -> Result<T::Store>
where
    T: Item<Store: Push<T>> + ?Sized,
    I: IntoIterator,
{
    let mut store = T::Store::default();
    for (id, item) in items.into_iter().enumerate() {
        store.check(as_item(&item)).map_err(|cause| Error::Item { id, cause })?;
        store.push(as_item(&item));
    }
    Ok(store)
}

impl<T: Item + ?Sized, M: Metric<T>> Space<T, M> {
    /// A space of copies of these items, of any type.
    pub fn copied<'a>(items: impl IntoIterator<Item = &'a T>, metric: M) -> Result<Self>
    where
        T: Item<Store: Push<T>> + 'a,
    {
        Self::from_store(collect_store::<T, _>(items, |item| item)?, metric)
    }

    /// A space of items that are stored already, and perhaps shared with another space.
    pub fn from_store(items: impl Into<Arc<T::Store>>, metric: M) -> Result<Self> {
        let mut space = Self::from_unchecked_items(items.into(), Arc::new(metric))?;
        space.check_items()?;
        space.set_calibration(calibrate(&space, space.len(), &space.profile)?);
        Ok(space)
    }

    /// An uncalibrated space of other items, which are already validated, under this metric.
    pub(crate) fn with_items(&self, items: T::Store) -> Result<Self> {
        Self::from_unchecked_items(items.into(), self.metric.clone())
    }

    /// An uncalibrated space whose items are not validated.
    pub(crate) fn from_unchecked_items(items: Arc<T::Store>, metric: Arc<M>) -> Result<Self> {
        let profile = compute_profile(
            items.len(),
            &Profile::of::<M::Distance>(),
            M::IS_BUILT_IN,
            &|id| metric.profile(items.get(id)),
            &|id, point| metric.coordinates(items.get(id), point),
        )?;
        let reference_id = find_id(items.len(), &|id| !metric.is_untyped(items.get(id)));
        Ok(Self { items, metric, profile, typical_distance: 0.0, reference_id })
    }

    pub(crate) fn check_items(&self) -> Result<()> {
        for id in 0..self.len() {
            if let Err(cause) = self.check(self.items.get(id)) {
                return Err(Error::Item { id, cause });
            }
        }
        Ok(())
    }

    /// Rejects a query whose distance to the items is undefined.
    #[inline]
    pub fn check(&self, query: &T) -> Result<(), ItemError> {
        self.items.check(query)?;
        self.metric.check(query, self.get(self.reference_id).unwrap_or(query))
    }
}

/// The first id that satisfies `predicate`, or else 0.
fn find_id(item_count: usize, predicate: &dyn Fn(usize) -> bool) -> usize {
    (0..item_count).find(|&id| predicate(id)).unwrap_or(0)
}

/// The validated profile of a whole space: that of its first item, with the mean cost of a sample.
/// `default_profile` is that of the distance type.
fn compute_profile(
    item_count: usize,
    default_profile: &Profile,
    is_built_in: bool,
    get_item_profile: &dyn Fn(usize) -> Profile,
    write_coordinates: &dyn Fn(usize, &mut [f64]),
) -> Result<Profile> {
    const COST_SAMPLE_SIZE: usize = 64;

    if item_count >= Id::MAX as usize {
        return Err(Error::TooLarge {
            job: "the space".into(),
            unit: Resource::Items,
            needed: item_count as u64,
            limit: u64::from(Id::MAX - 1),
            advice: "split the items between several indexes".into(),
        });
    }
    if item_count == 0 {
        return default_profile.validated();
    }
    let sample = (0..item_count).step_by(item_count.div_ceil(COST_SAMPLE_SIZE));
    let total_cost: f64 = sample.clone().map(|id| get_item_profile(id).cost).sum();
    let mut profile = get_item_profile(0).cost(total_cost / sample.len() as f64);
    profile.integer = default_profile.integer;
    profile.is_built_in &= is_built_in;
    profile.has_declared_tolerance |=
        profile.tolerance != default_profile.tolerance && !profile.is_composite;
    if let Some(coordinates) = &mut profile.coordinates
        && let ScoreKind::Product { max_norm } = &mut coordinates.score_kind
    {
        let mut point = vec![0.0; coordinates.dimension];
        for id in 0..item_count {
            write_coordinates(id, &mut point);
            *max_norm = max_norm.max(length(&point));
        }
    }
    profile.validated()
}

impl<T: Item + ?Sized, M> Space<T, M> {
    /// The number of items.
    pub fn len(&self) -> usize {
        self.items.len()
    }

    /// Whether there are no items.
    pub fn is_empty(&self) -> bool {
        self.items.is_empty()
    }

    /// The item with this id.
    pub fn get(&self, id: usize) -> Option<&T> {
        (id < self.len()).then(|| self.items.get(id))
    }

    /// The items, in order of id.
    pub fn iter(&self) -> impl ExactSizeIterator<Item = &T> + Clone {
        (0..self.len()).map(|id| self.items.get(id))
    }

    /// The items, as they are stored.
    pub fn items(&self) -> &T::Store {
        &self.items
    }

    /// The items, to share with [another space](Self::from_store).
    pub fn shared_items(&self) -> Arc<T::Store> {
        self.items.clone()
    }

    /// The metric.
    pub fn metric(&self) -> &M {
        &self.metric
    }

    /// The properties of the metric on these items, with its effective tolerance.
    pub fn profile(&self) -> &Profile {
        &self.profile
    }

    pub(crate) fn calibration(&self) -> Calibration {
        Calibration { tolerance: self.profile.tolerance, typical_distance: self.typical_distance }
    }

    /// Adopts the result of validating the metric. A declared tolerance is kept.
    pub(crate) fn set_calibration(&mut self, calibration: Calibration) {
        if !self.profile.has_declared_tolerance {
            self.profile.tolerance = calibration.tolerance;
        }
        self.typical_distance = calibration.typical_distance;
    }
}

impl<T: Item + ?Sized, M> std::ops::Index<usize> for Space<T, M> {
    type Output = T;

    #[inline]
    fn index(&self, id: usize) -> &T {
        self.get(id).unwrap_or_else(|| panic!("no item {id} in a space of {}", self.len()))
    }
}

impl<T: Item + ?Sized, M> Clone for Space<T, M> {
    fn clone(&self) -> Self {
        Self { items: self.items.clone(), metric: self.metric.clone(), ..*self }
    }
}

impl<T: Item + ?Sized, M> fmt::Debug for Space<T, M> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Space").field("len", &self.len()).finish_non_exhaustive()
    }
}
