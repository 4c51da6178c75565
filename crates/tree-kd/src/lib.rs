#![doc = include_str!("../README.md")]
#![forbid(unsafe_code)]

pub use metric_core::{self, Error, Result, prelude};

use metric_core::algorithm::{Indexed, PlainBuilder};
use metric_core::engines::boxes::{BoxIndex, Group, SplitRule, WIDTH};

/// The kd-tree. See the [crate's page](crate) for its costs, and when to choose it.
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "k-d tree"))]
pub type KdTree<T, M> = Indexed<T, M, KdNodes>;

/// The settings of a [`KdTree`].
pub type KdTreeBuilder = PlainBuilder<KdNodes>;

/// What a [`KdTree`] builds.
pub type KdNodes = BoxIndex<MedianSplit>;

/// The rule of a [`KdTree`]: split the widest axis near its median.
#[derive(Debug)]
pub struct MedianSplit;

impl SplitRule for MedianSplit {
    type Builder = KdTreeBuilder;
    const NAME: &'static str = "kd";

    fn select_leaf_size(_: &KdTreeBuilder, dimension: usize) -> Result<usize> {
        // With more axes a box prunes less and costs more, so larger leaves are faster.
        Ok(match dimension {
            ..=4 => WIDTH,
            5..=8 => 2 * WIDTH,
            _ => 4 * WIDTH,
        })
    }

    /// Makes one node from about four levels of the binary tree.
    fn split_group(group: Group<'_>, leaf_size: usize) -> Vec<Group<'_>> {
        group.bisect(leaf_size, |part, middle| {
            // Equal values stay together if they can, so that the two boxes do not touch.
            let axis = part.find_widest_axis();
            let min_size = (part.len() / 16).max(WIDTH / 2);
            let allowed_sizes = min_size..=part.len() - min_size;
            part.split_at_rank(axis, middle, allowed_sizes)
        })
    }
}
