//! The settings of `Auto`.

#[cfg(feature = "any")]
use metric_core::NoStructure;
use metric_core::algorithm::*;
use serde::{Deserialize, Serialize};
use serde_json::{Map, Value};

use super::Choice;

/// The settings of an [`Auto`](super::Auto).
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
pub struct AutoBuilder {
    pub(super) radius: Option<f64>,
    pub(super) recall: Option<f64>,
    /// Not saved, since a loaded index will get more queries than were planned at its build.
    #[serde(skip)]
    pub(super) queries: Option<usize>,
    pub(super) index: Option<String>,
    pub(super) settings: Map<String, Value>,
    pub(super) memory_limit: Option<u64>,
    options: Options,
}

impl AutoBuilder {
    /// Declares the largest radius of typical queries. Other queries are still answered exactly.
    pub fn radius(self, radius: f64) -> Self {
        Self { radius: Some(radius), ..self }
    }

    /// Allows an approximate index, which finds this fraction of the true hits, where that is faster.
    /// It is above 0 and at most 1, which asks for an exact index.
    pub fn recall(self, recall: f64) -> Self {
        Self { recall: Some(recall), ..self }
    }

    /// Declares the total number of queries, so that no build costs more than it saves.
    pub fn queries(self, count: usize) -> Self {
        Self { queries: Some(count), ..self }
    }

    /// Builds the index of this name in the [catalogue](crate::catalogue). The default is `"auto"`.
    pub fn index(self, name: &str) -> Self {
        Self { index: (name != Choice::NAME).then(|| name.into()), ..self }
    }

    /// Sets a field, such as `pivots`, in the builder of the index that [`index`](Self::index) names.
    pub fn setting(mut self, name: &str, value: impl Into<Value>) -> Self {
        self.settings.insert(name.into(), value.into());
        self
    }

    /// Whether an index other than the scan has been specified by name.
    #[cfg(feature = "any")]
    pub(crate) fn names_metric_index(&self) -> bool {
        self.index.as_ref().is_some_and(|name| name != NoStructure::NAME)
    }

    /// Whether these settings can only build an exact index.
    pub(crate) fn is_exact(&self) -> bool {
        match &self.index {
            Some(name) => {
                crate::catalogue::IndexEntry::named(name).is_ok_and(|entry| entry.is_exact)
            }
            None => self.recall.is_none_or(|recall| recall >= 1.0),
        }
    }

    pub(super) fn validate(&self, build: &Build<'_>) -> Result<()> {
        match (self.radius, self.recall) {
            (Some(radius), _)
                if radius.is_nan()
                    || radius < 0.0 && !build.profile().is_signed() && !build.is_empty() =>
            {
                Err(Error::parameter("radius", radius, "a value >= 0"))
            }
            (_, Some(recall)) if !(recall > 0.0 && recall <= 1.0) => {
                Err(Error::parameter("recall", recall, "a value in (0, 1]"))
            }
            _ => Ok(()),
        }
    }
}

impl Builder for AutoBuilder {
    type Structure = Choice;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn within_memory(self, bytes: u64) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }
}
