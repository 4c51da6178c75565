//! The build: groups are split from the top down, and boxes fitted from the bottom up.

use super::group::compute_extents;
use super::layout::{FAR_LINE, Links, Node};
use super::rows::Rows;
use super::transform::{CoordinateTransform, compute_rounding_error};
use super::{BoxTree, SplitFn, WIDTH};
use crate::algorithm::{Build, Id, Result};
use crate::buffer::{CacheLine, HugePageBuffer};
use crate::metric::{Coordinates, Norm};

impl BoxTree {
    /// Makes the nodes level by level, so that the stack does not grow with the depth. Each group of
    /// more than `leaf_size` points is split.
    pub(super) fn build(
        build: &Build<'_>,
        Coordinates { dimension, norm, .. }: Coordinates,
        has_spheres: bool,
        leaf_size: usize,
        split: SplitFn<'_>,
    ) -> Result<Self> {
        let (transform, mut values) = CoordinateTransform::fit(build, dimension)?;
        let mut ids: Vec<Id> = build.ids().collect();
        let mut tree = Self { transform, ..Self::default() };
        let node_size = Node::size(dimension);
        let mut nodes = Vec::new();
        let mut spheres = Vec::new();
        // The parent and the lane of each node but the root, and of each leaf.
        let mut parents = Vec::new();
        let mut leaves = Vec::new();
        let mut block_count = 0;
        let mut level = vec![vec![Rows { ids: &mut ids, values: &mut values }]];
        while !level.is_empty() {
            tree.depth += 1;
            let chunk_size = level.len().div_ceil(256);
            build.for_each_chunk("dividing points", &mut level, chunk_size, |_, chunk| {
                for children in chunk {
                    if let Some(rows) = children.pop_if(|rows| rows.len() > leaf_size) {
                        *children = rows.split(split);
                    }
                }
                Ok(())
            })?;
            for children in std::mem::take(&mut level) {
                if has_spheres {
                    build.check_cancelled()?;
                    spheres.extend(fit_spheres(&children, dimension, norm));
                }
                let node = nodes.len() / node_size;
                let mut links = [0, 0, Id::MAX].map(|value| CacheLine([value; WIDTH]));
                for (lane, child) in children.into_iter().enumerate() {
                    links[Links::MIN_IDS].0[lane] = child.ids[0];
                    if child.len() > leaf_size {
                        parents.push((node, lane));
                        links[Links::TARGETS].0[lane] = parents.len() as u32;
                        level.push(vec![child]);
                    } else {
                        links[Links::TARGETS].0[lane] = block_count as u32;
                        links[Links::POINT_COUNTS].0[lane] = child.len() as u32;
                        block_count += child.len().div_ceil(WIDTH);
                        leaves.push((node, lane, child));
                    }
                }
                nodes.extend(links);
                nodes.resize(nodes.len().next_multiple_of(node_size), FAR_LINE);
            }
        }

        let block_size = tree.count_block_lines() + 1;
        tree.blocks = HugePageBuffer::zeroed(block_count * block_size);
        let mut blocks = tree.blocks.chunks_mut(block_size);
        for (index, (node, lane, leaf)) in leaves.into_iter().enumerate() {
            if index % 64 == 0 {
                build.check_cancelled()?;
            }
            let chunks = leaf.ids.chunks(WIDTH).zip(leaf.values.chunks(WIDTH * dimension));
            for ((ids, values), block) in chunks.zip(&mut blocks) {
                write_block(ids, values, tree.transform.is_bytes, block);
            }
            Node::set_box(&mut nodes, node, lane, &compute_extents(leaf.points(), dimension));
        }
        // A node comes after its parent, so in reverse order its own boxes are complete.
        for (index, (parent, lane)) in parents.into_iter().enumerate().rev() {
            let extents = Node::read(&nodes, index + 1, dimension).compute_extents();
            Node::set_box(&mut nodes, parent, lane, &extents);
        }
        tree.nodes = HugePageBuffer::from_elements(nodes.into_iter());
        tree.spheres = HugePageBuffer::from_elements(spheres.into_iter());
        Ok(tree)
    }
}

/// Fills a block with up to [`WIDTH`] points, whose `values` are concatenated.
fn write_block(ids: &[Id], values: &[f32], is_bytes: bool, block: &mut [CacheLine]) {
    let [lines @ .., id_line] = block else { return };
    lines.fill(FAR_LINE);
    id_line.0.fill(ids[0]);
    id_line.0[..ids.len()].copy_from_slice(ids);
    for (lane, point) in values.chunks(values.len() / ids.len()).enumerate() {
        if is_bytes {
            for (line, bytes) in lines.iter_mut().zip(point.chunks(4)) {
                line.0[lane] = bytes.iter().rfold(0, |word, &x| word << 8 | x as u32);
            }
        } else {
            lines.iter_mut().zip(point).for_each(|(line, x)| line.0[lane] = x.to_bits());
        }
    }
}

/// The spheres of one node's children: a line of centers for each axis, and then the radii.
fn fit_spheres(children: &[Rows<'_>], dimension: usize, norm: Norm) -> Vec<CacheLine> {
    let mut lines = vec![FAR_LINE; dimension];
    let mut radii = CacheLine([0; WIDTH]);
    for (lane, child) in children.iter().enumerate() {
        let mut sums = vec![0.0; dimension];
        for point in child.points() {
            sums.iter_mut().zip(point).for_each(|(sum, &x)| *sum += f64::from(x));
        }
        let center: Vec<f32> = sums.iter().map(|sum| (sum / child.len() as f64) as f32).collect();
        let radius =
            child.points().map(|point| compute_distance(norm, &center, point)).fold(0.0, f64::max);
        lines.iter_mut().zip(center).for_each(|(line, x)| line.0[lane] = x.to_bits());
        radii.0[lane] = ((radius * (1.0 + compute_rounding_error(dimension))) as f32).to_bits();
    }
    lines.push(radii);
    lines
}

fn compute_distance(norm: Norm, a: &[f32], b: &[f32]) -> f64 {
    let gaps = a.iter().zip(b).map(|(&a, &b)| (f64::from(a) - f64::from(b)).abs());
    match norm {
        Norm::L1 => gaps.sum(),
        Norm::L2 => gaps.map(|gap| gap * gap).sum::<f64>().sqrt(),
        Norm::LInfinity => gaps.fold(0.0, f64::max),
    }
}
