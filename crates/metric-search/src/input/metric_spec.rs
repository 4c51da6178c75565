//! A serializable metric, and the conversion of its thresholds.

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{InputError, Result, precomputed};
use crate::any::{AnySpace, DistanceType, Items, Kind};
use crate::catalogue::{METRICS, MetricEntry};

const PRECOMPUTED_NAME: &str = "precomputed";

/// The metric of a dataset.
#[derive(Clone, Copy, Debug)]
pub enum MetricSpec {
    /// A metric of the [catalogue](crate::catalogue).
    Registered(&'static MetricEntry),
    /// The items are the rows of a distance matrix.
    Precomputed,
    /// A function of the caller's, given to [`Dataset::from_objects`](super::Dataset::from_objects).
    Custom,
}

/// The content that a metric accepts, which guides the selection of columns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ExpectedContent {
    /// No metric has been specified.
    Any,
    /// Strings.
    Text,
    /// Vectors.
    Numbers,
    /// A latitude and a longitude.
    GeoPoints,
    /// The rows of a distance matrix.
    Matrix,
    /// Bit strings, or else text.
    Bits,
    /// Bit strings, sets, or else text.
    BitsOrSets,
}

impl ExpectedContent {
    /// Whether only numbers are accepted.
    pub fn is_numeric(self) -> bool {
        matches!(self, Self::Numbers | Self::GeoPoints | Self::Matrix)
    }

    /// Whether bit strings are accepted.
    pub fn accepts_bits(self) -> bool {
        matches!(self, Self::Bits | Self::BitsOrSets)
    }

    pub(super) fn from_kind(kind: Kind) -> Self {
        match kind {
            Kind::U8 | Kind::F32 | Kind::F64 => Self::Numbers,
            Kind::GeoPoint => Self::GeoPoints,
            Kind::Hash | Kind::Bits => Self::Bits,
            Kind::Text | Kind::Tokens => Self::Text,
        }
    }
}

impl MetricSpec {
    /// The names to list for users. [`from_name`](Self::from_name) accepts further aliases.
    pub fn names() -> impl Iterator<Item = &'static str> {
        METRICS.iter().map(|metric| metric.name).chain(["tanimoto", PRECOMPUTED_NAME])
    }

    /// The metric with this name or alias.
    pub fn from_name(name: &str) -> Result<Self> {
        match name {
            PRECOMPUTED_NAME => Ok(Self::Precomputed),
            _ => Ok(Self::Registered(MetricEntry::named(name)?)),
        }
    }

    /// The canonical name.
    pub fn name(self) -> &'static str {
        match self {
            Self::Registered(entry) => entry.name,
            Self::Precomputed => PRECOMPUTED_NAME,
            Self::Custom => "custom",
        }
    }

    /// The catalogue's entry, if there is one.
    pub fn entry(self) -> Option<&'static MetricEntry> {
        match self {
            Self::Registered(entry) => Some(entry),
            Self::Precomputed | Self::Custom => None,
        }
    }

    /// Whether the items are the rows of a distance matrix.
    pub fn is_precomputed(self) -> bool {
        matches!(self, Self::Precomputed)
    }

    /// Whether its results are conventionally quoted as similarities.
    pub fn is_similarity(self) -> bool {
        self.entry().is_some_and(|entry| entry.similarity.is_some() && entry.name != "angular")
    }

    /// The radius for a threshold that is given as a `radius` or as a minimum `similarity`.
    pub fn resolve_radius(
        self,
        radius: Option<f64>,
        similarity: Option<f64>,
        distance_type: DistanceType,
    ) -> Result<Option<f64>> {
        let Some(similarity) = similarity else { return Ok(radius) };
        match (radius, self.entry().and_then(|entry| entry.similarity)) {
            (None, Some(conversion)) => Ok(Some((conversion.radius)(similarity, distance_type)?)),
            (Some(_), _) => Err(InputError::new("pass either `radius` or `similarity`, not both")),
            (None, None) => Err(InputError::new(format!(
                "metric {:?} has no similarity; pass `radius` instead of `similarity`",
                self.name()
            ))),
        }
    }

    /// The similarity at `distance`, without the digits that are only rounding error.
    pub fn compute_similarity(self, distance: f64, distance_type: DistanceType) -> Option<f64> {
        let entry = self.entry()?;
        let digit_count = if distance_type == DistanceType::F32 { 6 } else { 12 };
        let similarity = (entry.similarity?.at)(distance);
        // Adding 0.0 turns -0.0 into 0.0.
        if entry.name == "inner-product" {
            // A product has any magnitude, so its rounding error is relative.
            return format!("{:.digit_count$e}", similarity + 0.0).parse().ok();
        }
        let scale = 10_f64.powi(digit_count as i32);
        Some((similarity * scale).round() / scale + 0.0)
    }

    pub(super) fn kinds(self) -> impl Iterator<Item = Kind> + Clone {
        self.entry().into_iter().flat_map(MetricEntry::kinds)
    }

    pub(super) fn expected_content(self) -> ExpectedContent {
        let has_sets = self.kinds().any(|kind| kind == Kind::Tokens);
        match self.kinds().next().map(ExpectedContent::from_kind) {
            Some(ExpectedContent::Bits) if has_sets => ExpectedContent::BitsOrSets,
            Some(content) => content,
            None => ExpectedContent::Matrix,
        }
    }

    pub(super) fn create_space(self, items: &Items) -> metric_core::Result<AnySpace> {
        match self {
            Self::Registered(entry) => entry.space(items),
            Self::Precomputed => precomputed::create_space(items, false),
            Self::Custom => {
                Err(metric_core::Error::parameter("metric", "custom", "a built-in metric"))
            }
        }
    }
}

/// The saved form. It is an object, so that it can gain fields.
#[derive(Serialize, Deserialize)]
struct SavedMetric {
    name: String,
}

impl Serialize for MetricSpec {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        SavedMetric { name: self.name().into() }.serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for MetricSpec {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Self::from_name(&SavedMetric::deserialize(deserializer)?.name).map_err(de::Error::custom)
    }
}
