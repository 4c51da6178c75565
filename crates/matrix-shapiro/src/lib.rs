#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

mod classic;
mod cursor;

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{Algorithm, Build, Flow, Indexed, Profile, Search, Structure};
use metric_core::engines::table::{Boxes, PivotSettings, Table};

use crate::classic::SortedMatrix;
use crate::cursor::Cursor;

/// Shapiro's index. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query"))]
pub type Shapiro<T, M> = Indexed<T, M, ShapiroTable>;

/// The settings of a [`Shapiro`].
pub type ShapiroBuilder = PivotSettings<ShapiroTable>;

/// What a [`Shapiro`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct ShapiroTable(Variant);

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
enum Variant {
    Blocked(Box<Table>),
    Classic(SortedMatrix),
}

impl Structure for ShapiroTable {
    type Builder = ShapiroBuilder;
    const NAME: &'static str = "shapiro";

    fn bytes(&self) -> usize {
        match &self.0 {
            Variant::Blocked(table) => table.heap_size(),
            Variant::Classic(sorted) => sorted.heap_size(),
        }
    }

    fn summary(&self) -> String {
        match &self.0 {
            Variant::Blocked(table) => table.description(),
            Variant::Classic(sorted) => sorted.matrix.description(),
        }
    }

    fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        match &self.0 {
            Variant::Blocked(table) => table.is_valid(item_count, profile),
            Variant::Classic(sorted) => sorted.is_valid(item_count),
        }
    }
}

impl Algorithm for ShapiroTable {
    fn build(settings: &ShapiroBuilder, build: &Build<'_>) -> Result<Self> {
        if settings.is_classic() {
            let sorted = SortedMatrix::build(build, settings.layout().column_count)?;
            return Ok(Self(Variant::Classic(sorted)));
        }
        let table = Table::build(build, settings.layout().sorted())?.ok_or(Error::NoStructure)?;
        Ok(Self(Variant::Blocked(table.into())))
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        match &self.0 {
            Variant::Blocked(table) => search_blocks(table, search),
            Variant::Classic(sorted) => sorted.search(search),
        }
    }
}

/// The paper's loop, on blocks of rows: move outward in both directions from the query's position.
fn search_blocks(table: &Table, search: &mut Search<'_, '_>) -> Flow {
    let blocks = table.blocks();
    let mut scanner = table.create_scanner(search)?;
    let query_code = scanner.first_code();
    let mut cursors = Cursor::create_pair(find_start_block(blocks, query_code));

    while cursors.iter().any(Option::is_some) {
        for side in &mut cursors {
            let Some(cursor) = side.take() else { continue };
            // The first pivot's bound only grows in the cursor's direction, so it ends the side.
            if cursor.position < blocks.len()
                && compute_side_bound(blocks, cursor.position, query_code) <= scanner.limit()
            {
                scanner.visit_block(cursor.position)?;
                *side = Some(cursor.advance());
            }
        }
    }
    scanner.finish()
}

/// The first block whose maximum code in the first column is at least `query_code`, by binary search.
fn find_start_block(blocks: &Boxes, query_code: u16) -> usize {
    let mut range = 0..blocks.len();
    while !range.is_empty() {
        let middle = range.start.midpoint(range.end);
        let [_, max_code] = blocks.get_extent(middle, 0);
        range = if max_code < query_code { middle + 1..range.end } else { range.start..middle };
    }
    range.start
}

/// The lower bound that the first pivot gives for a block, in the table's units.
#[inline]
fn compute_side_bound(blocks: &Boxes, block: usize, query_code: u16) -> u32 {
    let [min_code, max_code] = blocks.get_extent(block, 0);
    min_code.saturating_sub(query_code).max(query_code.saturating_sub(max_code)).into()
}
