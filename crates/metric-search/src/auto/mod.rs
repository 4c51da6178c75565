//! The index that holds another, chosen at the build.

mod batch;
mod builder;
mod range_index;
mod selection;
mod trial;

use std::fmt;

use metric_core::algorithm::*;
#[cfg(doc)]
use metric_core::prelude;
use serde::{Deserialize, Deserializer, Serialize, Serializer, de, ser};
use serde_bytes::Bytes;

pub use self::builder::AutoBuilder;
use self::range_index::RangeIndex;
use self::selection::Selector;
use crate::catalogue::IndexEntry;

/// The index that suits the items and the metric. Its [`structure`](Indexed::structure) tells which
/// that is, and why.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "index"))]
pub type Auto<T, M> = Indexed<T, M, Choice>;

/// What an [`Auto`] has chosen and built. It displays as its name and its reason.
#[derive(Serialize, Deserialize)]
pub struct Choice {
    primary: BuiltIndex,
    /// Empty if the index was specified by name.
    reason: String,
    range_index: Option<RangeIndex>,
    /// Whether a batch is scanned if its first queries show that to be faster.
    shares_scan: bool,
}

/// An index of the catalogue, and its structure.
struct BuiltIndex {
    entry: &'static IndexEntry,
    structure: AnyStructure,
}

impl BuiltIndex {
    fn build(entry: &'static IndexEntry, builder: &AutoBuilder, build: &Build<'_>) -> Result<Self> {
        let mut settings = builder.settings.clone();
        if let Some(recall) = builder.recall.filter(|_| entry.takes_recall()) {
            settings.insert("recall".into(), recall.into());
        }
        if let Some(radius) = builder.radius.and_then(|radius| entry.radius_setting(radius)) {
            settings.entry("radius").or_insert(radius);
        }
        Ok(Self { entry, structure: entry.methods.build(settings, builder.memory_limit, build)? })
    }
}

impl Choice {
    /// Tunes a graph on sample queries. Other structures have nothing to tune.
    #[cfg(feature = "any")]
    pub(crate) fn tune(&mut self, build: &Build<'_>, query_ids: std::ops::Range<Id>) -> Result<()> {
        match self.primary.structure.downcast_mut::<walk_graph::TunedGraph>() {
            Some(graph) => graph.tune(build, query_ids),
            None => Ok(()),
        }
    }

    /// The index.
    pub fn index(&self) -> &'static IndexEntry {
        self.primary.entry
    }

    /// Why it was chosen.
    pub fn reason(&self) -> &str {
        if self.reason.is_empty() { "it was asked for by name" } else { &self.reason }
    }

    fn structures(&self) -> impl Iterator<Item = &AnyStructure> {
        let range_structure =
            self.range_index.as_ref().map(|range_index| &range_index.index.structure);
        [&self.primary.structure].into_iter().chain(range_structure)
    }
}

impl Structure for Choice {
    type Builder = AutoBuilder;
    const NAME: &'static str = "auto";
    const LAYOUT: u32 = 4;

    fn serves_non_metric(_: &Self::Builder, _: &Profile) -> bool {
        true
    }

    fn needs_triangle_inequality(&self) -> bool {
        self.structures().any(AnyStructure::needs_triangle_inequality)
    }

    fn is_exact(&self) -> bool {
        self.primary.entry.is_exact
    }

    fn preferred_batch_size(&self) -> usize {
        let min_size = if self.shares_scan { SCAN_BATCH_SIZE } else { 1 };
        self.structures().map(AnyStructure::preferred_batch_size).fold(min_size, usize::max)
    }

    fn order(&self) -> Vec<Id> {
        self.primary.structure.order()
    }

    fn bytes(&self) -> usize {
        self.structures().map(AnyStructure::bytes).sum()
    }

    fn summary(&self) -> String {
        let name = self.primary.entry.name;
        let summary = self.primary.structure.summary();
        match &self.range_index {
            Some(range_index) => {
                format!("{}, then {name}: {summary}", range_index.index.entry.name)
            }
            None if self.reason.is_empty() || summary == NO_STRUCTURE => summary,
            None => format!("{name}: {summary}"),
        }
    }

    fn is_valid(&self, items: usize, profile: &Profile) -> bool {
        self.structures().all(|structure| structure.is_valid(items, profile))
    }
}

impl Algorithm for Choice {
    fn build(settings: &AutoBuilder, build: &Build<'_>) -> Result<Self> {
        settings.validate(build)?;
        let selector = Selector { settings, build };
        match &settings.index {
            Some(name) => selector.select_by_name(name, ""),
            None => selector.select(),
        }
    }

    fn replan(&self, build: &Build<'_>) -> Result<Option<Self>> {
        if self.range_index.is_some() {
            return Ok(None);
        }
        let Some(structure) = self.primary.structure.replan(build)? else { return Ok(None) };
        let primary = BuiltIndex { entry: self.primary.entry, structure };
        Ok(Some(Self { primary, reason: self.reason.clone(), range_index: None, ..*self }))
    }

    fn retain(
        &self,
        settings: &AutoBuilder,
        build: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        let retain_index = |index: &BuiltIndex| match index.structure.retain(build, new_ids)? {
            Some(structure) => Ok(Some(BuiltIndex { entry: index.entry, structure })),
            // A new structure under a user's metric must be validated, as only a full build does.
            None if index.structure.needs_triangle_inequality() && !build.profile().trusted => {
                Ok(None)
            }
            None => BuiltIndex::build(index.entry, settings, build).map(Some),
        };
        let Some(primary) = retain_index(&self.primary)? else { return Ok(None) };
        let range_index = match &self.range_index {
            Some(range_index) => {
                retain_index(&range_index.index)?.map(|index| range_index.with_index(index))
            }
            None => None,
        };
        Ok(Some(Self { primary, reason: self.reason.clone(), range_index, ..*self }))
    }

    #[inline]
    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        if let Some(range_index) = &self.range_index {
            if range_index.covers(search.pruning_radius()) {
                return range_index.index.structure.search(search);
            }
            if range_index.prefilter(search)? {
                return Ok(());
            }
        }
        self.primary.structure.search(search)
    }

    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        self.route_batch(batch);
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let range_index =
            self.range_index.as_ref().filter(|index| index.covers(join.pruning_radius()));
        range_index
            .map_or(&self.primary, |range_index| &range_index.index)
            .structure
            .join_self(join)
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        self.primary.structure.build_knn_graph(graph)
    }
}

impl Serialize for BuiltIndex {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        let bytes = self.entry.methods.encode(&self.structure);
        let bytes = bytes.ok_or_else(|| ser::Error::custom("the structure cannot be encoded"))?;
        (self.entry.name, Bytes::new(&bytes)).serialize(serializer)
    }
}

impl<'de> Deserialize<'de> for BuiltIndex {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let (name, bytes) = <(&str, &[u8])>::deserialize(deserializer)?;
        let entry = IndexEntry::named(name).map_err(de::Error::custom)?;
        let structure = entry.methods.decode(bytes);
        let structure = structure.ok_or_else(|| de::Error::custom("the layout has changed"))?;
        Ok(Self { entry, structure })
    }
}

impl fmt::Display for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", self.primary.entry.name, self.reason())
    }
}

impl fmt::Debug for Choice {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        fmt::Display::fmt(self, f)
    }
}
