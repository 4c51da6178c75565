//! A grid whose cells hold equally many points, however they cluster. It gives the walk a near
//! start, and the points an order in which neighbors are close in memory.

use metric_core::algorithm::join;

use crate::transform::Point;

/// The maximum number of points in a cell.
const MAX_CELL_SIZE: usize = 8;
/// Halves of more points than this are split in parallel.
const MAX_SERIAL_SIZE: usize = 4096;

/// Median splits, as an implicit binary heap. A split is the bits of a coordinate, with the axis in
/// the lowest bit to save space. The lost bit is harmless, since a split only guides the start.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Grid {
    splits: Vec<u64>,
    point_count: usize,
}

impl Grid {
    /// Puts `sites` in the order of their cells.
    pub(crate) fn build<S: Send>(sites: &mut [(Point, S)]) -> Self {
        let depth = sites.len().div_ceil(MAX_CELL_SIZE).next_power_of_two().ilog2();
        Self { splits: split_sites(sites, depth).concat(), point_count: sites.len() }
    }

    /// The position of a point in the query's cell.
    #[inline]
    pub(crate) fn locate(&self, query: Point) -> u32 {
        let mut node_index = 0;
        let mut start = 0;
        let mut len = self.point_count;
        while let Some(&split) = self.splits.get(node_index) {
            let side = usize::from(query[split as usize & 1] >= f64::from_bits(split));
            node_index = 2 * node_index + 1 + side;
            start += side * (len / 2);
            len = (len + side) / 2;
        }
        (start + len / 2) as u32
    }

    pub(crate) fn point_count(&self) -> usize {
        self.point_count
    }

    pub(crate) fn heap_size(&self) -> usize {
        size_of_val(&*self.splits)
    }
}

/// Halves the sites across their longer side, `depth` times. Returns the splits of each level.
fn split_sites<S: Send>(sites: &mut [(Point, S)], depth: u32) -> Vec<Vec<u64>> {
    if depth == 0 {
        return Vec::new();
    }
    let compute_extent = |axis: usize| {
        let mut min = f64::MAX;
        let mut max = f64::MIN;
        for (point, _) in sites.iter() {
            min = min.min(point[axis]);
            max = max.max(point[axis]);
        }
        max - min
    };
    let axis = usize::from(compute_extent(1) > compute_extent(0));
    let middle = sites.len() / 2;
    sites.select_nth_unstable_by(middle, |(a, _), (b, _)| a[axis].total_cmp(&b[axis]));
    let (median, _) = sites[middle];

    let (lower_sites, upper_sites) = sites.split_at_mut(middle);
    let (mut levels, upper_levels) = if middle > MAX_SERIAL_SIZE {
        join(|| split_sites(lower_sites, depth - 1), || split_sites(upper_sites, depth - 1))
    } else {
        (split_sites(lower_sites, depth - 1), split_sites(upper_sites, depth - 1))
    };
    for (level, upper_level) in levels.iter_mut().zip(upper_levels) {
        level.extend(upper_level);
    }
    levels.insert(0, vec![median[axis].to_bits() & !1 | axis as u64]);
    levels
}
