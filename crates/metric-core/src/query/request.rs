//! The parameters of a search.

use std::sync::Arc;

use super::IdList;
use crate::error::{Error, Result};
use crate::metric::Distance;

/// A predicate on ids.
pub(crate) type IdFilter<'a> = dyn Fn(usize) -> bool + Send + Sync + 'a;

/// The search parameters. Settings combine freely. A hit must pass every [`filter`](Self::filter) and
/// be in every [`among`](Self::among) list; any other setting replaces its previous value.
///
/// ```
/// # use metric_core::prelude::*;
/// let index = Scan::new(Space::strings(["cat", "cot", "cut", "dog"], Levenshtein)?)?;
/// let answer = index.search("cat", &Request::nearest(5).radius(2).filter(|id| id % 2 == 1))?;
/// assert_eq!(answer.neighbors, [Neighbor { id: 1, distance: 1 }]);
/// # Ok::<(), metric_core::Error>(())
/// ```
#[derive(Clone)]
pub struct Request<'a, D> {
    pub(crate) k: usize,
    pub(crate) radius: D,
    pub(crate) filter: Option<Arc<IdFilter<'a>>>,
    pub(crate) allow_list: Option<Arc<IdList>>,
    pub(crate) budget: u64,
    pub(crate) epsilon: f64,
    pub(crate) allows_fallback: bool,
}

impl<'a, D: Distance> Request<'a, D> {
    /// The `k` nearest items.
    pub fn nearest(k: usize) -> Self {
        Self {
            k,
            radius: D::UNBOUNDED,
            filter: None,
            allow_list: None,
            budget: u64::MAX,
            epsilon: 0.0,
            allows_fallback: true,
        }
    }

    /// All the items within `radius`, inclusive.
    pub fn within(radius: D) -> Self {
        Self { radius, ..Self::nearest(usize::MAX) }
    }

    /// Only the `k` nearest.
    pub fn k(&self, k: usize) -> Self {
        Self { k, ..self.clone() }
    }

    /// Only items within `radius`, inclusive.
    pub fn radius(&self, radius: D) -> Self {
        Self { radius, ..self.clone() }
    }

    /// Only items whose id passes `predicate`. A metric of your own is given the others only where
    /// they guide the search.
    pub fn filter(&self, predicate: impl Fn(usize) -> bool + Send + Sync + 'a) -> Self {
        let filter: Arc<IdFilter<'a>> = match self.filter.clone() {
            Some(previous) => Arc::new(move |id| previous(id) && predicate(id)),
            None => Arc::new(predicate),
        };
        Self { filter: Some(filter), ..self.clone() }
    }

    /// Only the items in an allow-list of ids. A short list costs no more than evaluating its items,
    /// whereas a [`filter`](Self::filter) must be tested on every id. Ids of no item are ignored.
    pub fn among(&self, ids: impl IntoIterator<Item = usize>) -> Self {
        let is_allowed =
            |&id: &usize| self.allow_list.as_ref().is_none_or(|list| list.contains(id));
        let list = IdList::new(ids.into_iter().filter(is_allowed).collect());
        Self { allow_list: Some(Arc::new(list)), ..self.clone() }
    }

    /// Stops after this many distance computations, with the best hits so far.
    /// [`Answer::exact`](crate::Answer::exact) tells whether the search had finished.
    pub fn budget(&self, distance_count: u64) -> Self {
        Self { budget: distance_count, ..self.clone() }
    }

    /// Lets the i-th hit be up to `1 + epsilon` times as far as the true i-th, to finish sooner.
    pub fn epsilon(&self, epsilon: f64) -> Self {
        Self { epsilon, ..self.clone() }
    }

    /// Sets whether an index may fall back to a linear scan because that is faster. The default is
    /// `true`. Without the fallback, the statistics show the algorithm's own work.
    pub fn scan_fallback(&self, allows_fallback: bool) -> Self {
        Self { allows_fallback, ..self.clone() }
    }

    /// The same request for another type of distance, or the error that a search would return.
    #[inline]
    pub fn convert<E: Distance>(&self) -> Result<Request<'a, E>> {
        self.validate(|| !E::INTEGER)?;
        Ok(self.cast())
    }

    #[inline]
    pub(crate) fn cast<E: Distance>(&self) -> Request<'a, E> {
        let radius = match self.radius == D::UNBOUNDED {
            true => E::UNBOUNDED,
            false => E::from_f64(self.radius.to_f64()),
        };
        let Self { k, filter, allow_list, budget, epsilon, allows_fallback, .. } = self.clone();
        Request { k, radius, filter, allow_list, budget, epsilon, allows_fallback }
    }

    #[inline]
    pub(crate) fn get_radius(&self) -> f64 {
        if self.radius == D::UNBOUNDED { f64::INFINITY } else { self.radius.to_f64() }
    }

    #[inline]
    pub(crate) fn validate(&self, allows_negative_radius: impl FnOnce() -> bool) -> Result<()> {
        let radius = self.radius.to_f64();
        if !(radius >= 0.0 || radius < 0.0 && allows_negative_radius()) {
            return Err(Error::parameter("radius", self.radius, "a value >= 0"));
        }
        if !(0.0..=f64::MAX).contains(&self.epsilon) {
            return Err(Error::parameter("epsilon", self.epsilon, "a finite value >= 0"));
        }
        Ok(())
    }
}
