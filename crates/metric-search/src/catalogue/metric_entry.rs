//! An entry in the catalogue of metrics, which makes a space or loads an index by the metric's name.

use std::io::Read;

use metric_core::prelude::*;
use metric_core::{Error, Result};

use super::METRICS;
use crate::any::{AnyIndex, AnySpace, DistanceType, Items, Kind};

/// A metric of the catalogue.
#[derive(Debug)]
pub struct MetricEntry {
    /// Its name in options and saved files.
    pub name: &'static str,
    /// Its type, as source code.
    pub type_name: &'static str,
    /// The similarity that it stands for, if any.
    pub similarity: Option<Similarity>,
    pub(crate) forms: &'static [Form],
}

/// A metric on one kind of item.
#[derive(Debug)]
pub(crate) struct Form {
    pub(crate) kind: Kind,
    pub(crate) space: fn(&Items) -> Result<AnySpace>,
    pub(crate) load: fn(&mut dyn Read) -> Result<AnyIndex>,
}

/// The conversions between a distance and a similarity.
#[derive(Clone, Copy, Debug)]
pub struct Similarity {
    /// The radius that admits at least this similarity, rounded outward.
    pub radius: fn(f64, DistanceType) -> Result<f64>,
    /// The similarity at this distance.
    pub at: fn(f64) -> f64,
}

impl Similarity {
    pub(super) const ANGULAR: Self = Self {
        radius: |similarity, distance_type| match distance_type {
            DistanceType::F32 => Angular::radius::<f32>(similarity).map(f64::from),
            _ => Angular::radius(similarity),
        },
        at: Angular::similarity,
    };
    pub(super) const COSINE: Self = Self {
        radius: |similarity, distance_type| match distance_type {
            DistanceType::F32 => Cosine::radius::<f32>(similarity).map(f64::from),
            _ => Cosine::radius(similarity),
        },
        at: Cosine::similarity,
    };
    pub(super) const PRODUCT: Self = Self {
        radius: |similarity, _| InnerProduct::radius(similarity),
        at: InnerProduct::similarity,
    };
    pub(super) const STRINGS: Self = Self {
        radius: |similarity, _| JaroWinkler::radius(similarity),
        at: JaroWinkler::similarity,
    };
    pub(super) const JACCARD: Self =
        Self { radius: |similarity, _| Jaccard::radius(similarity), at: Jaccard::similarity };
}

impl MetricEntry {
    /// The metric of this name, or an error that lists the names. `tanimoto` is `jaccard`, and SciPy's
    /// and scikit-learn's names serve too.
    pub fn named(name: &str) -> Result<&'static Self> {
        let own = match name {
            "tanimoto" => "jaccard".into(),
            "cityblock" | "l1" => "manhattan".into(),
            "l2" => "euclidean".into(),
            "jensenshannon" => "jensen-shannon".into(),
            _ => name.replace('_', "-"),
        };
        METRICS.iter().find(|metric| metric.name == own).ok_or_else(|| {
            let names: Vec<_> = METRICS.iter().map(|metric| metric.name).collect();
            Error::parameter("metric", name, format!("one of {}", names.join(", ")))
        })
    }

    /// The kinds of item that it measures, the most compact first.
    pub fn kinds(&self) -> impl Iterator<Item = Kind> + Clone + use<> {
        self.forms.iter().map(|form| form.kind)
    }

    /// These items under this metric.
    ///
    /// # Errors
    ///
    /// [`Error::Parameter`] for another kind of item, and those of [`Space`].
    pub fn space(&self, items: &Items) -> Result<AnySpace> {
        (self.form(items.kind())?.space)(items)
    }

    pub(crate) fn form(&self, kind: Option<Kind>) -> Result<&'static Form> {
        self.forms.iter().find(|form| Some(form.kind) == kind).ok_or_else(|| {
            let descriptions: Vec<_> = self.kinds().map(Kind::description).collect();
            let expected = format!("{} for {}", descriptions.join(" or "), self.name);
            Error::parameter("items", kind.map_or("of another type", Kind::description), expected)
        })
    }
}

macro_rules! metrics {
    ($($name:literal => $metric:path: $($item:ty),+ $(=> $similarity:expr)?;)*) => {{
        use metric_core::prelude::*;

        use crate::any::{AnyIndex, AnySpace, Stored};

        &[$(MetricEntry {
            name: $name,
            type_name: stringify!($metric),
            similarity: metric_entry::metrics!(@option $($similarity)?),
            forms: &[$(metric_entry::Form {
                kind: <$item>::KIND,
                space: |items| AnySpace::registered::<$item, _>(items, $metric),
                load: |reader| AnyIndex::read_typed::<$item, _>(reader, $metric),
            }),+],
        }),*]
    }};
    (@option) => { None };
    (@option $value:expr) => { Some($value) };
}
pub(super) use metrics;
