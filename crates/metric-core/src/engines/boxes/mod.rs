//! A tree of boxes over a metric's [coordinates](crate::Coordinates): what the trees of points
//! share. They differ in their [`SplitRule`], which divides a [`Group`] of points.
//!
//! The tree keeps its own `f32` copy of the points. A node holds the boxes of up to 16 children,
//! and a block of a leaf holds 16 points, both axis by axis, so that a few vector instructions
//! give 16 distances. Those only select candidates: the metric itself accepts each hit.

mod build;
mod candidates;
mod group;
mod index;
mod join;
mod layout;
mod norms;
mod queue;
mod rows;
mod search;
mod transform;
mod validation;

pub use self::group::Group;
pub use self::index::{BoxIndex, SplitRule};
use self::transform::CoordinateTransform;
use crate::buffer::{CacheLine, HugePageBuffer};

/// The maximum number of children of a node, and the number of points in a block.
pub const WIDTH: usize = 16;

/// The tree. Its root is node 0, and unused lanes lie infinitely far away.
#[derive(Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct BoxTree {
    transform: CoordinateTransform,
    /// The number of levels of nodes.
    depth: usize,
    /// The lines of each [`Node`](layout::Node).
    nodes: HugePageBuffer<CacheLine>,
    /// For each node, if it has spheres: a line of centers for each axis, then one of radii.
    spheres: HugePageBuffer<CacheLine>,
    /// For each block: a line for each axis, or for each four that are bytes, then one of ids.
    blocks: HugePageBuffer<CacheLine>,
}

/// Divides a group into from 2 to [`WIDTH`] parts, none of them empty.
type SplitFn<'a> = &'a (dyn Fn(Group<'_>) -> Vec<Group<'_>> + Sync);

impl BoxTree {
    /// The number of lines of coordinates in a block.
    fn count_block_lines(&self) -> usize {
        let dimension = self.transform.dimension();
        if self.transform.is_bytes { dimension.div_ceil(4) } else { dimension }
    }

    /// The ids, leaf by leaf. Unused lanes repeat some.
    fn list_ids(&self) -> Vec<u32> {
        let line_count = self.count_block_lines();
        self.blocks.iter().skip(line_count).step_by(line_count + 1).flat_map(|ids| ids.0).collect()
    }

    fn heap_size(&self) -> usize {
        let line_count = self.nodes.len() + self.spheres.len() + self.blocks.len();
        self.transform.heap_size() + line_count * size_of::<CacheLine>()
    }
}
