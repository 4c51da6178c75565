//! The pivot table: a few small integers per item, from which a lower bound follows.
//!
//! The build tries each kind of column that the metric allows on a sample, and keeps the kind and
//! the count that have the least estimated cost:
//!
//! | Columns | For | Bound |
//! |---|---|---|
//! | distances to pivots | any metric | the greatest difference |
//! | a simplex on pivots | Hilbert metrics | Euclidean distance |
//! | principal axes | L2 coordinates | Euclidean distance |
//! | the coordinates that vary most | L1 and L∞ coordinates | their own norm |
//!
//! Rows are ordered so that a block of 32 holds similar items, and each block has a box around it.
//! A [`TableScanner`] gives the bounds for one query. The order of visiting blocks is the index's own.
//! Where each query would read much of a Euclidean table, it is stored as 7-bit tiles, which a batch
//! reads once for all its queries. A self-join or a k-NN graph then multiplies each pair of tiles once.

mod boxes;
mod far;
mod format;
mod frontier;
mod join;
mod kernels;
mod knn_graph;
mod known;
mod matrix;
mod order;
mod pivots;
mod plan;
mod projection;
mod quantizer;
mod retain;
mod scanner;
mod settings;
mod simplex;
#[cfg(test)]
mod tests;
mod tiles;
mod tuning;

use std::sync::OnceLock;

pub use self::boxes::Boxes;
use self::format::{Format, HEAD_SIZE};
pub use self::frontier::Frontier;
pub use self::matrix::PivotMatrix;
use self::plan::Plan;
use self::projection::Projection;
pub use self::scanner::{GroupBounds, TableScanner};
pub use self::settings::PivotSettings;
use self::tiles::{TILE_SIZE, Tiles};
use crate::algorithm::{
    Build, Error, Id, Profile, QueryStats, Result, check_available_memory, cost, is_permutation,
};
use crate::buffer::{CacheLine, HugePageBuffer};

/// The rows in a block, and the boxes in a group: as many as one vector instruction treats.
pub const BLOCK: usize = 32;
const MAX_PIVOT_COUNT: usize = 1024;

/// How a table is to be built. The default leaves every choice to the data.
#[derive(Clone, Copy, Debug, Default)]
#[non_exhaustive]
pub struct Layout {
    /// The number of columns: pivots, or the axes that replace them.
    pub column_count: Option<usize>,
    /// Whether the columns must be distances to pivots.
    pub real_pivots: bool,
    /// Whether to sort the rows by the first column, and not cluster them.
    pub sorted: bool,
    /// Whether to use only the metric's coordinates, so that projecting a query computes no distance.
    pub pivotless: bool,
    /// The radius of the typical query, if that is not one for the nearest few.
    pub radius: Option<f64>,
}

impl Layout {
    /// A table of `column_count` columns, or of as many as lower the estimated cost.
    pub fn new(column_count: Option<usize>) -> Self {
        Self { column_count, ..Self::default() }
    }

    /// Sets [`real_pivots`](Self::real_pivots).
    pub fn real_pivots(self, real_pivots: bool) -> Self {
        Self { real_pivots, ..self }
    }

    /// Uses real pivots, and sorts the rows by their distance to the first.
    pub fn sorted(self) -> Self {
        Self { real_pivots: true, sorted: true, ..self }
    }

    /// Uses only the metric's coordinates.
    pub fn pivotless(self) -> Self {
        Self { pivotless: true, ..self }
    }
}

/// The table. See the [module](self) for how it works.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Table {
    projection: Projection,
    plan: Plan,
    format: Format,
    /// The maximum error of a row, in units of a code.
    error: f64,
    /// The item in each row.
    ids: Vec<Id>,
    /// Items too far out to be encoded accurately. Like pivots, they have no row.
    outliers: Vec<Id>,
    /// The leading columns, block by block.
    head: HugePageBuffer<CacheLine>,
    /// The other columns, row by row and a line at a time, since ever fewer rows get that far.
    tail: Vec<HugePageBuffer<CacheLine>>,
    /// Empty unless the format [has tiles](Format::has_tiles).
    tiles: Tiles,
    blocks: Boxes,
    /// For each block, whether it has a row that may have been clamped.
    is_outer: Vec<bool>,
    /// The counterparts of `blocks` and `is_outer` for each level of the tree above them, upward.
    #[cfg_attr(feature = "serde", serde(skip))]
    upper_levels: OnceLock<Vec<(Boxes, Vec<bool>)>>,
}

impl Table {
    /// Builds a table, or `None` where a scan would be faster than any.
    pub fn build(build: &Build<'_>, mut layout: Layout) -> Result<Option<Self>> {
        layout.column_count =
            layout.column_count.map(|count| check_pivot_count(count, build)).transpose()?;
        if build.is_empty() || layout.column_count == Some(0) {
            return Ok(None);
        }
        let Some((projection, plan)) = plan::select_projection(build, layout)? else {
            return Ok(None);
        };
        let format = projection.format();
        // The rows exist unpacked, with their errors and keys, and then packed.
        check_available_memory(
            build.len() * (format.row_length() * (2 + format.code_bytes()) + 24),
        )?;
        let (codes, errors) = projection.encode_all(build)?;
        Self::assemble(build, projection, plan, &codes, &errors, layout.sorted).map(Some)
    }

    /// An unsorted table of other items with this one's columns, unless those no longer fit: they are
    /// pivots, the items have doubled since they were chosen, or many more lie outside their range.
    pub fn replan(&self, build: &Build<'_>) -> Result<Option<Self>> {
        let Self { projection, plan, .. } = self;
        if !projection.pivots().is_empty() || !(BLOCK..=2 * plan.item_count).contains(&build.len())
        {
            return Ok(None);
        }
        let (codes, errors) = projection.encode_all(build)?;
        let table = Self::assemble(build, projection.clone(), *plan, &codes, &errors, false)?;
        Ok((table.compute_outer_fraction() <= self.compute_outer_fraction() + 0.25)
            .then_some(table))
    }

    fn compute_outer_fraction(&self) -> f64 {
        self.is_outer.iter().filter(|&&is_outer| is_outer).count() as f64
            / self.is_outer.len() as f64
    }

    /// Orders and packs the row of every item. `codes` and `errors` are in order of id.
    fn assemble(
        build: &Build<'_>,
        projection: Projection,
        plan: Plan,
        codes: &[u16],
        errors: &[f64],
        is_sorted: bool,
    ) -> Result<Self> {
        let format = projection.format();
        let max_error = 4.0 * projection.typical_error();
        let mut is_pivot = vec![false; build.len()];
        projection.pivots().iter().for_each(|&id| is_pivot[id as usize] = true);
        let (mut ids, outliers): (Vec<Id>, Vec<Id>) = build
            .ids()
            .filter(|&id| !is_pivot[id as usize])
            .partition(|&id| errors[id as usize] <= max_error);
        let error = ids.iter().map(|&id| errors[id as usize]).fold(0.0, f64::max);
        if is_sorted {
            ids.sort_by_key(|&id| codes[id as usize * format.row_length()]);
        } else {
            order::cluster_rows(build, &mut ids, codes, format)?;
        }
        Ok(Self::pack(projection, plan, codes, error, ids, outliers))
    }

    /// Packs the rows of `codes`, which are in order of id, in the order of `ids`.
    fn pack(
        projection: Projection,
        plan: Plan,
        codes: &[u16],
        error: f64,
        ids: Vec<Id>,
        outliers: Vec<Id>,
    ) -> Self {
        let format = projection.format();
        let get_codes = |id: Id| &codes[id as usize * format.row_length()..][..format.row_length()];
        let get_row = |row: usize| get_codes(ids[row]);
        let tiles = match format.has_tiles() {
            true => Tiles::pack(ids.len(), format.column_count, |row| &get_row(row)[HEAD_SIZE..]),
            false => Tiles::default(),
        };
        let has_clamped_row =
            |ids: &[Id]| ids.iter().any(|&id| projection.may_be_clamped(get_codes(id)));
        Self {
            head: format.pack_heads(ids.len(), get_row),
            tail: format.pack_tails(ids.len(), get_row),
            tiles,
            blocks: Boxes::from_children(format, ids.len(), |row| {
                (get_row(row), get_row(row), ids[row])
            }),
            is_outer: ids.chunks(BLOCK).map(has_clamped_row).collect(),
            projection,
            plan,
            format,
            error,
            ids,
            outliers,
            upper_levels: OnceLock::new(),
        }
    }

    /// The box around each block of rows.
    pub fn blocks(&self) -> &Boxes {
        &self.blocks
    }

    #[inline(always)]
    fn get_block_ids(&self, block: usize) -> &[Id] {
        &self.ids[block * BLOCK..self.ids.len().min((block + 1) * BLOCK)]
    }

    /// The items that have no row: the pivots, and any far outliers. Every query evaluates them.
    pub fn unindexed_ids(&self) -> impl Iterator<Item = Id> {
        self.projection.pivots().iter().chain(&self.outliers).copied()
    }

    /// See [`Structure::estimate_overhead`](crate::algorithm::Structure::estimate_overhead).
    pub fn estimate_overhead(&self, stats: &QueryStats, profile: &Profile) -> f64 {
        let dimension = profile.coordinates.map_or(1, |coordinates| coordinates.dimension);
        let line_count = self.tail.len();
        let row_bytes = self.format.block_bytes() / BLOCK + line_count * size_of::<CacheLine>();
        cost::MIN_QUERY
            + stats.projections as f64 * cost::PROJECTION * dimension as f64
            + stats.bounds as f64 * (cost::ROW_IN_TREE + cost::ROW_BYTE * row_bytes as f64)
            + stats.pages as f64 * cost::TILE_STAGE
            + stats.calls.min(stats.bounds) as f64 * cost::SORT
    }

    /// The [cost]s of the rows that a single query with these `stats` has read, and of its part in a sweep
    /// of every tile for `query_count` queries.
    fn compare_with_sweep(&self, stats: &QueryStats, query_count: usize) -> [f64; 2] {
        let single_cost =
            stats.bounds as f64 * cost::ROW_IN_TREE + stats.pages as f64 * cost::TILE_STAGE;
        let stage_count = (stats.pages as usize).max(self.ids.len() / TILE_SIZE);
        let stage_cost = cost::SHARED_TILE_STAGE + cost::TILE_STAGE / query_count as f64;
        [single_cost, stage_count as f64 * stage_cost]
    }

    /// What the columns are, in a few words.
    pub fn description(&self) -> String {
        let column_count = self.format.column_count;
        match &self.projection {
            Projection::Pivots(..) => format!("{column_count} pivots"),
            Projection::Simplex(..) => format!("a simplex on {column_count} pivots"),
            Projection::Coordinates(_) => format!("{column_count} coordinates"),
            Projection::Pca(pca, _) => format!("{} axes", pca.column_count()),
        }
    }

    /// Whether it holds each of `item_count` items once, in arrays of the right sizes.
    pub fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        let format = self.format;
        let row_count = self.ids.len();
        let has_valid_tiles = match format.has_tiles() {
            true => self.tiles.is_valid(row_count, format.column_count),
            false => self.tiles.is_valid(0, 0),
        };
        self.projection.is_valid(profile)
            && format == self.projection.format()
            && (1..=MAX_PIVOT_COUNT).contains(&format.column_count)
            && is_permutation(self.unindexed_ids().chain(self.ids.iter().copied()), item_count)
            && self.head.len() == format.count_head_lines(row_count)
            && self.tail.len() == format.tail_line_count()
            && self.tail.iter().all(|lines| lines.len() == row_count)
            && has_valid_tiles
            && self.is_outer.len() == row_count.div_ceil(BLOCK)
            && self.are_valid_boxes(&self.blocks, row_count.div_ceil(BLOCK))
    }

    /// Whether these are `box_count` boxes that this table's scanner can bound.
    pub fn are_valid_boxes(&self, boxes: &Boxes, box_count: usize) -> bool {
        let item_count = self.ids.len() + self.unindexed_ids().count();
        let line_count = self.format.count_head_lines(box_count);
        boxes.format == self.format
            && boxes.len() == box_count
            && boxes.min_ids.iter().all(|&id| (id as usize) < item_count)
            && boxes.low.len() == line_count
            && boxes.high.len() == line_count
    }

    /// Its heap size in bytes.
    pub fn heap_size(&self) -> usize {
        size_of_val(&*self.ids)
            + size_of_val(&*self.outliers)
            + size_of_val(&*self.head)
            + self.tail.iter().map(|lines| size_of_val(&**lines)).sum::<usize>()
            + self.tiles.heap_size()
            + self.blocks.heap_size()
            + self.projection.heap_size()
    }
}

/// The number of pivots to use when `count` are asked for.
fn check_pivot_count(count: usize, build: &Build<'_>) -> Result<usize> {
    match count.min(build.len()) {
        pivot_count @ ..=MAX_PIVOT_COUNT => Ok(pivot_count),
        _ => Err(Error::parameter("pivots", count, format!("a value <= {MAX_PIVOT_COUNT}"))),
    }
}
