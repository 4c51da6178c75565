//! A weighted combination of the distances of several fields.

use std::fmt;
use std::marker::PhantomData;
use std::sync::{Arc, OnceLock};

use super::closure::FallibleQuery;
use super::{Block, Coordinates, Distance, Metric, Norm, Prepared, Profile, Tolerance, is_valid};
use crate::error::{BoxError, Error, ItemError, Result};
use crate::items::Item;

/// The weighted mean of the distances between the fields of two records. It keeps the fields' bounds,
/// and is a metric if they all are.
///
/// ```
/// # use metric_core::prelude::*;
/// struct Person { name: String, town: String }
/// let person = |name: &str, town: &str| Person { name: name.into(), town: town.into() };
///
/// let metric = Record::new()
///     .field(|person: &Person| person.name.as_str(), JaroWinkler, 3.0)?
///     .field(|person: &Person| person.town.as_str(), NormalizedLevenshtein, 1.0)?;
/// let index = Scan::new(Space::new([person("ann", "york"), person("bob", "bath")], metric)?)?;
/// let hits = index.within(&person("bob", "bat"), Record::radius(0.9)?)?;
/// assert_eq!(hits, [Neighbor { id: 1, distance: 0.0625 }]);
/// # Ok::<(), metric_core::Error>(())
/// ```
#[doc(alias("record linkage", "entity resolution"))]
pub struct Record<T: ?Sized> {
    fields: Vec<WeightedField<T>>,
    total_weight: f64,
}

struct WeightedField<T: ?Sized> {
    metric: Arc<dyn FieldMetric<T>>,
    weight: f64,
    /// The length of this field's part of the signature. The first call of `profile` sets it.
    signature_len: OnceLock<usize>,
}

impl Record<()> {
    /// The radius that accepts a similarity of at least `similarity`, rounded outward, where the
    /// distance of each field is `1 - similarity`.
    pub fn radius(similarity: f64) -> Result<f64> {
        Ok(super::similarity_to_distance(similarity)? + 16.0 * f64::EPSILON)
    }
}

impl<T: ?Sized + 'static> Record<T> {
    /// A metric with no fields yet.
    pub fn new() -> Self {
        Self { fields: Vec::new(), total_weight: 0.0 }
    }

    /// Adds the field that `get` returns. Fields are evaluated in order until their sum exceeds the
    /// radius, so put the cheap and selective ones first. None may have negative distances.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] unless the weight is finite and above 0.
    pub fn field<F: Item + ?Sized + 'static>(
        mut self,
        get: impl Fn(&T) -> &F + Send + Sync + 'static,
        metric: impl Metric<F> + 'static,
        weight: f64,
    ) -> Result<Self> {
        self.total_weight += weight;
        if !(weight > 0.0 && self.total_weight.is_finite()) {
            return Err(Error::parameter("weight", weight, "a finite value > 0"));
        }
        let metric = Arc::new(ProjectedMetric { get, metric, field: PhantomData });
        self.fields.push(WeightedField { metric, weight, signature_len: OnceLock::new() });
        Ok(self)
    }
}

impl<T: ?Sized> Record<T> {
    /// Each field's metric, with its normalized weight.
    fn iterate_fields(&self) -> impl Iterator<Item = (&dyn FieldMetric<T>, f64)> {
        self.fields.iter().map(|field| (&*field.metric, field.weight / self.total_weight))
    }
}

impl<T: Item + ?Sized> Metric<T> for Record<T> {
    type Distance = f64;

    fn distance(&self, a: &T, b: &T) -> f64 {
        self.prepare(a).distance_with_cutoff(b, f64::INFINITY).unwrap_or(f64::INFINITY)
    }

    fn profile(&self, typical: &T) -> Profile {
        let mut profile = Profile::of::<f64>().cost(0.0).trusted().tolerance(0.0, 0.0);
        profile.is_composite = true;
        let mut dimension = 0;
        for field in &self.fields {
            let field_profile = field.metric.profile(typical);
            profile.cost += field_profile.cost;
            profile.summary += field.signature_len.get_or_init(|| field_profile.summary);
            profile.triangle &= field_profile.triangle;
            profile.trusted &= field_profile.trusted;
            profile.has_bound |= field_profile.has_bound;
            profile.has_declared_tolerance &= field_profile.has_declared_tolerance;
            let Tolerance { relative, absolute } = field_profile.tolerance;
            profile.tolerance.relative = profile.tolerance.relative.max(relative);
            profile.tolerance.absolute += absolute * field.weight / self.total_weight;
            dimension += field_profile.coordinates.map_or(0, |coordinates| coordinates.dimension);
        }
        profile.tolerance.relative += 2.0 * self.fields.len() as f64 * f64::EPSILON;
        profile.coordinates =
            (profile.triangle && dimension > 0).then(|| Coordinates::new(dimension, Norm::L1));
        profile
    }

    fn check(&self, item: &T, first: &T) -> Result<(), ItemError> {
        for (field_index, field) in self.fields.iter().enumerate() {
            if let Err(cause) = field.metric.check(item, first) {
                return Err(ItemError::Other(format!("has a field {field_index} that {cause}")));
            }
        }
        Ok(())
    }

    fn is_untyped(&self, item: &T) -> bool {
        self.fields.iter().any(|field| field.metric.is_untyped(item))
    }

    fn prepare<'a>(&'a self, query: &'a T) -> impl Prepared<T, f64> {
        let mut fields: Vec<_> =
            self.iterate_fields().map(|(metric, weight)| (metric.prepare(query), weight)).collect();
        FallibleQuery::<_, Result<f64, BoxError>>::new(move |item: &T, cutoff: f64| {
            let mut sum = 0.0;
            for (compute_distance, weight) in &mut fields {
                // The margin covers a field's rounding of its cutoff to `f32`.
                let remaining = cutoff * (1.0 + 1e-6) - sum;
                if remaining < 0.0 || remaining.is_nan() {
                    return Ok(None);
                }
                match compute_distance(item, remaining / *weight)? {
                    Some(distance) if is_valid(distance, false) => sum += *weight * distance,
                    pruned_or_invalid => return Ok(pruned_or_invalid),
                }
            }
            Ok(Some(sum))
        })
    }

    fn coordinates(&self, item: &T, mut point: &mut [f64]) {
        for (metric, weight) in self.iterate_fields() {
            let Some(Coordinates { dimension, norm, .. }) = metric.profile(item).coordinates else {
                continue;
            };
            let Some(field_point) = point.split_off_mut(..dimension) else { return };
            metric.coordinates(item, field_point);
            // The maximum ratio of a vector's L1 norm to its norm under the field's metric.
            let max_norm_ratio = match norm {
                Norm::L1 => 1.0,
                Norm::L2 => (dimension as f64).sqrt(),
                Norm::LInfinity => dimension as f64,
            };
            // Rounded down to a power of two, so that the products are exact.
            let factor = f64::from_bits((weight / max_norm_ratio).to_bits() >> 52 << 52);
            field_point.iter_mut().for_each(|x| *x *= factor);
        }
    }

    fn summarize(&self, item: &T, signature: &mut [u8]) {
        let mut start = 0;
        for field in &self.fields {
            if let Some(&len @ 1..) = field.signature_len.get() {
                field.metric.summarize(item, &mut signature[start..start + len]);
                start += len;
            }
        }
    }

    fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        let mut start = 0;
        let mut field_bounds = [0.0; Block::LANES];
        bounds.fill(0.0);
        for field in &self.fields {
            let Some(&len @ 1..) = field.signature_len.get() else { continue };
            let weight = (field.weight / self.total_weight) as f32;
            let range = start..start + len;
            let field_block = Block {
                low: &block.low[range.clone()],
                high: &block.high[range.clone()],
                limit: block.limit / weight,
            };
            field.metric.bounds(&query[range], field_block, &mut field_bounds);
            // Rounding must not raise the sum.
            let weight = weight * (1.0 - 1e-5);
            bounds.iter_mut().zip(&field_bounds).for_each(|(sum, bound)| *sum += weight * bound);
            if bounds.iter().fold(true, |all, &bound| all & (bound > block.limit)) {
                return;
            }
            start += len;
        }
    }

    fn bound(&self, query: &T, item: &T) -> f64 {
        self.iterate_fields().map(|(metric, weight)| weight * metric.bound(query, item)).sum()
    }
}

/// Takes a record and a cutoff, and computes the distance of one field from the query's.
type PreparedField<'a, T> = Box<dyn FnMut(&T, f64) -> Result<Option<f64>, BoxError> + 'a>;

/// The methods of [`Metric`] for one field, with its types erased.
trait FieldMetric<T: ?Sized>: Send + Sync {
    fn profile(&self, typical: &T) -> Profile;
    fn check(&self, item: &T, first: &T) -> Result<(), ItemError>;
    fn is_untyped(&self, item: &T) -> bool;
    fn prepare<'a>(&'a self, query: &'a T) -> PreparedField<'a, T>;
    fn coordinates(&self, item: &T, point: &mut [f64]);
    fn summarize(&self, item: &T, signature: &mut [u8]);
    fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]);
    fn bound(&self, query: &T, item: &T) -> f64;
}

/// A metric applied to the field that `get` returns.
struct ProjectedMetric<G, M, F: ?Sized> {
    get: G,
    metric: M,
    field: PhantomData<fn(&F)>,
}

impl<T: ?Sized, F: Item + ?Sized, G: Fn(&T) -> &F + Send + Sync, M: Metric<F>> FieldMetric<T>
    for ProjectedMetric<G, M, F>
{
    fn profile(&self, typical: &T) -> Profile {
        self.metric.profile((self.get)(typical))
    }

    fn check(&self, item: &T, first: &T) -> Result<(), ItemError> {
        let item = (self.get)(item);
        let first = (self.get)(first);
        // A vector field is not kept in `Vectors`, so nothing else checks its length.
        let get_dimension = |field| Some(self.metric.profile(field).coordinates?.dimension);
        match get_dimension(item).zip(get_dimension(first)) {
            Some((found, expected)) if found != expected => {
                Err(ItemError::Length { found, expected })
            }
            _ => self.metric.check(item, first),
        }
    }

    fn is_untyped(&self, item: &T) -> bool {
        self.metric.is_untyped((self.get)(item))
    }

    fn prepare<'a>(&'a self, query: &'a T) -> PreparedField<'a, T> {
        let mut prepared = self.metric.prepare((self.get)(query));
        Box::new(move |item, cutoff| {
            let distance =
                prepared.distance_with_cutoff((self.get)(item), Distance::from_f64(cutoff));
            prepared.take_error().map_or(Ok(distance.map(Distance::to_f64)), Err)
        })
    }

    fn coordinates(&self, item: &T, point: &mut [f64]) {
        self.metric.coordinates((self.get)(item), point);
    }

    fn summarize(&self, item: &T, signature: &mut [u8]) {
        self.metric.summarize((self.get)(item), signature);
    }

    fn bounds(&self, query: &[u8], block: Block<'_>, bounds: &mut [f32; Block::LANES]) {
        self.metric.bounds(query, block, bounds);
    }

    fn bound(&self, query: &T, item: &T) -> f64 {
        self.metric.bound((self.get)(query), (self.get)(item))
    }
}

impl<T: ?Sized + 'static> Default for Record<T> {
    fn default() -> Self {
        Self::new()
    }
}

impl<T: ?Sized> Clone for Record<T> {
    fn clone(&self) -> Self {
        let clone_field = |field: &WeightedField<T>| WeightedField {
            metric: field.metric.clone(),
            weight: field.weight,
            signature_len: field.signature_len.clone(),
        };
        let fields = self.fields.iter().map(clone_field).collect();
        Self { fields, total_weight: self.total_weight }
    }
}

impl<T: ?Sized> fmt::Debug for Record<T> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_struct("Record").field("fields", &self.fields.len()).finish_non_exhaustive()
    }
}
