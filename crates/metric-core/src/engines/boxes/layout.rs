//! How nodes and blocks lie in memory. Each is a sequence of cache lines.

use fearless_simd::{f32x16, prelude::*, u32x16};

use super::WIDTH;
use crate::buffer::CacheLine;

/// A line of coordinates whose lanes are all unused, and so lie infinitely far away.
pub(super) const FAR_LINE: CacheLine = CacheLine([f32::INFINITY.to_bits(); WIDTH]);

/// A line holds a number for each child of a node, or each point of a block: an integer, or the bits of an `f32`.
impl CacheLine {
    #[inline(always)]
    pub(super) fn load<S: Simd>(&self, simd: S) -> f32x16<S> {
        u32x16::load_array_ref(simd, &self.0).bitcast()
    }

    #[inline(always)]
    pub(super) fn get_float(&self, lane: usize) -> f32 {
        f32::from_bits(self.0[lane % WIDTH])
    }
}

/// The boxes and the links of the children of a node.
#[derive(Clone, Copy)]
pub(super) struct Node<'a> {
    /// For each axis, the low and the high sides of their boxes.
    pub(super) sides: &'a [[CacheLine; 2]],
    pub(super) links: Links<'a>,
}

impl<'a> Node<'a> {
    /// Gives the child in `lane` the minimum and the maximum value on each axis.
    pub(super) fn set_box(
        nodes: &mut [CacheLine],
        node: usize,
        lane: usize,
        extents: &[(f32, f32)],
    ) {
        let end = (node + 1) * Self::size(extents.len());
        let sides = nodes[end - 2 * extents.len()..end].as_chunks_mut().0;
        for ([low, high], (min, max)) in sides.iter_mut().zip(extents) {
            (low.0[lane], high.0[lane]) = (min.to_bits(), max.to_bits());
        }
    }

    /// The minimum and the maximum value on each axis, over all the children.
    pub(super) fn compute_extents(self) -> Vec<(f32, f32)> {
        let list_used =
            |line: &CacheLine| line.0.map(f32::from_bits).into_iter().filter(|x| x.is_finite());
        let compute_extent = |[low, high]: &[CacheLine; 2]| {
            (list_used(low).fold(f32::MAX, f32::min), list_used(high).fold(f32::MIN, f32::max))
        };
        self.sides.iter().map(compute_extent).collect()
    }

    /// The number of cache lines in a node.
    #[inline(always)]
    pub(super) fn size(dimension: usize) -> usize {
        2 * dimension + 3
    }

    #[inline(always)]
    pub(super) fn read(nodes: &'a [CacheLine], node: usize, dimension: usize) -> Self {
        let lines = get_record(nodes, node, Self::size(dimension));
        let (links, sides) = lines.split_first_chunk().expect("a node begins with its links");
        Self { sides: sides.as_chunks().0, links: Links(links) }
    }
}

/// Where a node's children are.
#[derive(Clone, Copy)]
pub(super) struct Links<'a>(&'a [CacheLine; 3]);

impl Links<'_> {
    /// The line with the number of each child's node, or of its first block if it is a leaf.
    pub(super) const TARGETS: usize = 0;
    /// The line with the number of points in each leaf, and 0 for each node.
    pub(super) const POINT_COUNTS: usize = 1;
    /// The line with the minimum id under each child.
    pub(super) const MIN_IDS: usize = 2;

    #[inline(always)]
    pub(super) fn get(self, line: usize, lane: usize) -> u32 {
        self.0[line].0[lane]
    }

    #[inline(always)]
    pub(super) fn prefetch(self) {
        prefetch_index::prefetch_index(self.0, Self::TARGETS);
        prefetch_index::prefetch_index(self.0, Self::POINT_COUNTS);
    }
}

/// A line for each axis, and the one that follows them: a block, or a node's spheres.
#[inline(always)]
pub(super) fn split_record(
    lines: &[CacheLine],
    index: usize,
    dimension: usize,
) -> (&[CacheLine], &CacheLine) {
    let lines = get_record(lines, index, dimension + 1);
    (&lines[..dimension], &lines[dimension])
}

/// The record at `index`, in a list of records of one size.
#[inline(always)]
pub(super) fn get_record<E>(list: &[E], index: usize, size: usize) -> &[E] {
    &list[index * size..][..size]
}
