#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{Indexed, Need, PlainBuilder};
use metric_core::engines::boxes::{BoxIndex, Group, SplitRule, WIDTH};

/// The maximum number of dimensions that a quadtree supports. A cell of that many has 256 children.
pub const MAX_DIMENSION: usize = 8;

/// The maximum number of points in a leaf.
const LEAF_SIZE: usize = 64;

/// The quadtree. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "octree"))]
pub type QuadTree<T, M> = Indexed<T, M, Quadrants>;

/// The settings of a [`QuadTree`].
pub type QuadTreeBuilder = PlainBuilder<Quadrants>;

/// What a [`QuadTree`] builds.
pub type Quadrants = BoxIndex<MidpointSplit>;

/// The rule of a [`QuadTree`]: split every axis at its middle.
#[derive(Debug)]
pub struct MidpointSplit;

impl SplitRule for MidpointSplit {
    type Builder = QuadTreeBuilder;
    const NAME: &'static str = "quad";

    fn select_leaf_size(_: &QuadTreeBuilder, dimension: usize) -> Result<usize> {
        if dimension > MAX_DIMENSION {
            let reason = Need::Dimension { most: MAX_DIMENSION, found: dimension };
            return Err(Error::Unsupported { index: Self::NAME, reason });
        }
        Ok(LEAF_SIZE)
    }

    /// Splits the axes of a cell at their middles, and keeps the children that have points.
    ///
    /// The cell is the minimum bounding box around its points, so each split separates some of them. A node has
    /// capacity for the children of four axes, so it takes the widest four and leaves the rest to the next.
    fn split_group(cell: Group<'_>, leaf_size: usize) -> Vec<Group<'_>> {
        let extents = cell.compute_extents().into_iter().enumerate();
        let mut axes: Vec<_> = extents.filter(|(_, (low, high))| low < high).collect();
        if axes.is_empty() {
            // The points are all equal, so split them by id.
            return cell
                .bisect(leaf_size, |part, middle| part.split_at_rank(0, middle, middle..=middle));
        }
        axes.sort_by(|(_, a), (_, b)| (b.1 - b.0).total_cmp(&(a.1 - a.0)));

        let mut children = vec![cell];
        for (axis, (low, high)) in axes.into_iter().take(WIDTH.ilog2() as usize) {
            // Between adjacent floats, the middle may round down to the lower.
            let middle = low.midpoint(high).max(low.next_up());
            let halves = children.into_iter().flat_map(|child| match child.len() {
                // Smaller parts would leave the blocks of the leaves mostly empty.
                ..=WIDTH => vec![child],
                _ => child.split_at_value(axis, middle).into(),
            });
            children = halves.filter(|half| !half.is_empty()).collect();
        }
        children
    }
}
