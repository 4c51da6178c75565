//! The check of a loaded tree.

use super::layout::{FAR_LINE, Links, Node, get_record};
use super::transform::MIN_BYTE_DIMENSION;
use super::{BoxTree, WIDTH};
use crate::algorithm::{Id, Profile, is_permutation};
use crate::buffer::CacheLine;

impl BoxTree {
    /// Whether a search of `item_count` items would stay in bounds and end.
    pub(super) fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        let (dimension, is_bytes) = (self.transform.dimension(), self.transform.is_bytes);
        if !profile
            .coordinates
            .is_some_and(|coordinates| self.transform.is_valid(coordinates.dimension))
        {
            return false;
        }
        let node_count = self.nodes.len() / Node::size(dimension);
        let block_size = 1 + self.count_block_lines();
        let is_item = |&id: &Id| (id as usize) < item_count;
        let is_finite = |bits: u32| f32::from_bits(bits).is_finite();
        let is_sphere = |lines: &[CacheLine]| {
            lines[dimension].0.into_iter().all(is_finite)
                && lines.iter().flat_map(|line| line.0).all(|bits| !f32::from_bits(bits).is_nan())
        };
        let has_sizes = (1..=node_count).contains(&self.depth)
            && (!is_bytes || dimension >= MIN_BYTE_DIMENSION)
            && [0, node_count * (dimension + 1)].contains(&self.spheres.len())
            && self.spheres.chunks(dimension + 1).all(is_sphere);
        if !has_sizes {
            return false;
        }

        // Nodes are numbered level by level, so each link leads to the next that has no parent.
        let (mut levels, mut ids) = (vec![1], Vec::with_capacity(item_count));
        for node in 0..node_count {
            let Node { sides, links } = Node::read(&self.nodes, node, dimension);
            for lane in 0..WIDTH {
                let [target, point_count, min_id] =
                    [Links::TARGETS, Links::POINT_COUNTS, Links::MIN_IDS]
                        .map(|line| links.get(line, lane));
                let (target, point_count) = (target as usize, point_count as usize);
                let mut sides = sides.as_flattened().iter().map(|line| line.0[lane]);
                if sides.clone().all(|bits| bits == FAR_LINE.0[0]) {
                    continue;
                }
                let blocks = target..target + point_count.div_ceil(WIDTH);
                let is_linked = match point_count {
                    0 => target == levels.len() && node < target && target < node_count,
                    _ => blocks.end * block_size <= self.blocks.len() && ids.len() < item_count,
                };
                if !(is_linked && is_item(&min_id) && sides.all(is_finite)) {
                    return false;
                }
                levels.extend((point_count == 0).then(|| levels[node] + 1));
                let lanes = blocks.flat_map(|index| {
                    get_record(&self.blocks, index, block_size)[block_size - 1].0
                });
                if !lanes.clone().all(|id| is_item(&id)) {
                    return false;
                }
                ids.extend(lanes.take(point_count));
            }
        }
        levels.last() == Some(&self.depth) && is_permutation(ids, item_count)
    }
}
