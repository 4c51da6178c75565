#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod classic;
mod wide;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Flow, Id, Indexed, KnnGraph, Profile, QueryBatch, QueryStats, Search,
    SelfJoin, Structure, cost,
};
use metric_core::engines::table::{PivotSettings, Table};

use crate::classic::BisectorTree;
use crate::wide::WideTree;

/// The TLAESA index. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type Tlaesa<T, M> = Indexed<T, M, TlaesaTree>;

/// The settings of a [`Tlaesa`].
pub type TlaesaBuilder = PivotSettings<TlaesaTree>;

/// What a [`Tlaesa`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct TlaesaTree(Variant);

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Variant {
    Wide(Box<WideTree>),
    Classic(BisectorTree),
}

impl TlaesaTree {
    fn from_table(table: Table) -> Self {
        Self(Variant::Wide(WideTree::from_table(table).into()))
    }
}

impl Structure for TlaesaTree {
    type Builder = TlaesaBuilder;
    const NAME: &'static str = "tlaesa";

    fn serves_non_metric(settings: &Self::Builder, profile: &Profile) -> bool {
        settings.needs_no_pivots(profile)
    }

    fn preferred_batch_size(&self) -> usize {
        match &self.0 {
            Variant::Wide(tree) => tree.table.preferred_batch_size(),
            Variant::Classic(_) => 1,
        }
    }

    fn estimate_overhead(&self, stats: &QueryStats, profile: &Profile) -> f64 {
        match &self.0 {
            Variant::Wide(tree) => tree.table.estimate_overhead(stats, profile),
            Variant::Classic(_) => stats.bounds as f64 * cost::TREE_NODE,
        }
    }

    fn bytes(&self) -> usize {
        match &self.0 {
            Variant::Wide(tree) => tree.heap_size(),
            Variant::Classic(tree) => tree.heap_size(),
        }
    }

    fn summary(&self) -> String {
        match &self.0 {
            Variant::Wide(tree) => tree.table.description(),
            Variant::Classic(tree) => tree.matrix.description(),
        }
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        match &self.0 {
            Variant::Wide(tree) => tree.is_valid(item_count, profile),
            Variant::Classic(tree) => tree.is_valid(item_count),
        }
    }
}

impl Algorithm for TlaesaTree {
    fn build(settings: &TlaesaBuilder, build: &Build<'_>) -> Result<Self> {
        if settings.is_classic() {
            let tree = BisectorTree::build(build, settings.layout().column_count)?;
            return Ok(Self(Variant::Classic(tree)));
        }
        Table::build(build, settings.layout())?.map(Self::from_table).ok_or(Error::NoStructure)
    }

    fn replan(&self, build: &Build<'_>) -> Result<Option<Self>> {
        let Variant::Wide(tree) = &self.0 else { return Ok(None) };
        Ok(tree.table.replan(build)?.map(Self::from_table))
    }

    fn retain(
        &self,
        _: &Self::Builder,
        build: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        let Variant::Wide(tree) = &self.0 else { return Ok(None) };
        Ok(tree.table.retain(build, new_ids)?.map(Self::from_table))
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        match &self.0 {
            Variant::Wide(tree) => tree.search(search),
            Variant::Classic(tree) => tree.search(search),
        }
    }

    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        match &self.0 {
            Variant::Wide(tree) => tree.table.search_batch(batch, |search| tree.search(search)),
            Variant::Classic(tree) => batch.iter_mut().for_each(|search| drop(tree.search(search))),
        }
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let Variant::Wide(tree) = &self.0 else { return Ok(false) };
        tree.table.join_self(join, &|search| tree.search(search))
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        let Variant::Wide(tree) = &self.0 else { return Ok(false) };
        tree.table.build_knn_graph(graph, &|search| tree.search(search))
    }
}
