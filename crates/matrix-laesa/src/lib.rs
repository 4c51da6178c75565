#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod classic;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{
    Algorithm, Build, Flow, Id, Indexed, KnnGraph, Profile, QueryBatch, ScratchVec, Search,
    SelfJoin, Structure,
};
use metric_core::engines::table::{Frontier, PivotMatrix, PivotSettings, Table};

/// The LAESA index. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "pivot table"))]
pub type Laesa<T, M> = Indexed<T, M, LaesaTable>;

/// The settings of a [`Laesa`].
pub type LaesaBuilder = PivotSettings<LaesaTable>;

/// What a [`Laesa`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct LaesaTable(Variant);

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Variant {
    Blocked(Box<Table>),
    Classic(PivotMatrix),
}

impl LaesaTable {
    fn from_table(table: Table) -> Self {
        Self(Variant::Blocked(table.into()))
    }
}

impl Structure for LaesaTable {
    type Builder = LaesaBuilder;
    const NAME: &'static str = "laesa";

    fn serves_non_metric(settings: &Self::Builder, profile: &Profile) -> bool {
        settings.needs_no_pivots(profile)
    }

    fn preferred_batch_size(&self) -> usize {
        match &self.0 {
            Variant::Blocked(table) => table.preferred_batch_size(),
            Variant::Classic(_) => 1,
        }
    }

    fn bytes(&self) -> usize {
        match &self.0 {
            Variant::Blocked(table) => table.heap_size(),
            Variant::Classic(matrix) => matrix.heap_size(),
        }
    }

    fn summary(&self) -> String {
        match &self.0 {
            Variant::Blocked(table) => table.description(),
            Variant::Classic(matrix) => matrix.description(),
        }
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        match &self.0 {
            Variant::Blocked(table) => table.is_valid(item_count, profile),
            Variant::Classic(matrix) => matrix.is_valid(item_count),
        }
    }
}

impl Algorithm for LaesaTable {
    fn build(settings: &LaesaBuilder, build: &Build<'_>) -> Result<Self> {
        if settings.is_classic() {
            let matrix = PivotMatrix::build(build, settings.layout().column_count)?;
            return Ok(Self(Variant::Classic(matrix)));
        }
        Table::build(build, settings.layout())?.map(Self::from_table).ok_or(Error::NoStructure)
    }

    fn replan(&self, build: &Build<'_>) -> Result<Option<Self>> {
        let Variant::Blocked(table) = &self.0 else { return Ok(None) };
        Ok(table.replan(build)?.map(Self::from_table))
    }

    fn retain(
        &self,
        _: &Self::Builder,
        build: &Build<'_>,
        new_ids: &[Option<Id>],
    ) -> Result<Option<Self>> {
        let Variant::Blocked(table) = &self.0 else { return Ok(None) };
        Ok(table.retain(build, new_ids)?.map(Self::from_table))
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        match &self.0 {
            Variant::Blocked(table) => search_blocks(table, search),
            Variant::Classic(matrix) => classic::search_matrix(matrix, search),
        }
    }

    fn search_batch(&self, batch: &mut QueryBatch<'_, '_>) {
        match &self.0 {
            Variant::Blocked(table) => {
                table.search_batch(batch, |search| search_blocks(table, search))
            }
            Variant::Classic(_) => batch.iter_mut().for_each(|search| drop(self.search(search))),
        }
    }

    fn join_self(&self, join: &mut SelfJoin<'_>) -> Result<bool> {
        let Variant::Blocked(table) = &self.0 else { return Ok(false) };
        table.join_self(join, &|search| search_blocks(table, search))
    }

    fn build_knn_graph(&self, graph: &mut KnnGraph<'_>) -> Result<bool> {
        let Variant::Blocked(table) = &self.0 else { return Ok(false) };
        table.build_knn_graph(graph, &|search| search_blocks(table, search))
    }
}

/// Blocks enter the frontier as groups, so that only the blocks of the nearest groups are ever ordered.
#[derive(Clone, Copy)]
enum FrontierNode {
    /// An index in the list of the groups that are within the limit.
    Group(u32),
    Block(u32),
}

/// The paper's loop, on blocks of rows: compute every bound, and then visit the least first.
fn search_blocks(table: &Table, search: &mut Search<'_, '_>) -> Flow {
    let blocks = table.blocks();
    let mut scanner = table.create_scanner(search)?;
    let mut frontier = Frontier::new();
    let mut groups = ScratchVec::new();
    for group in 0..blocks.group_count() {
        let bounds = scanner.compute_block_bounds(blocks, group);
        if let Some(min_bound) = bounds.min_bound() {
            frontier.push(min_bound, FrontierNode::Group(groups.len() as u32));
            groups.push(bounds);
        }
    }

    while let Some((bound, node)) = frontier.pop(scanner.limit()) {
        match node {
            FrontierNode::Group(index) => {
                for (bound, block) in groups[index as usize].iter_within(scanner.limit()) {
                    frontier.push(bound, FrontierNode::Block(block as u32));
                }
            }
            FrontierNode::Block(block) if scanner.can_prune(bound, blocks, block as usize) => {}
            FrontierNode::Block(block) => {
                if let Some(FrontierNode::Block(next_block)) = frontier.peek() {
                    scanner.prefetch_block(next_block as usize);
                }
                scanner.visit_block(block as usize)?;
            }
        }
    }
    scanner.finish()
}
