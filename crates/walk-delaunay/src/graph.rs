//! The Delaunay graph of the distinct points, which are called sites.

use metric_core::ItemError;
use metric_core::algorithm::{Build, Error, Id, Resource, Result, is_permutation};
use prefetch_index::prefetch_index;

use crate::grid::Grid;
use crate::transform::{CoordinateTransform, Point};
use crate::triangulate::compute_edges;

/// Each item adds up to seven entries to the lists, whose offsets are `u32`.
const MAX_ITEM_COUNT: usize = 600_000_000;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Graph {
    pub(crate) transform: CoordinateTransform,
    grid: Grid,
    /// The sites, and then a sentinel that marks the end of the last one's lists.
    sites: Vec<Site>,
    /// For each site, its neighbors and then its item ids, so that one cache miss loads both.
    lists: Vec<u32>,
}

#[derive(Clone, Copy, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
struct Site {
    point: Point,
    neighbor_offset: u32,
    item_offset: u32,
}

impl Graph {
    pub(crate) fn build(build: &Build<'_>) -> Result<Self> {
        let points = read_points(build)?;
        let transform = CoordinateTransform::from_points(&points);
        let mut items: Vec<(Point, Id)> =
            points.into_iter().map(|point| transform.apply(point)).zip(0..).collect();
        items.sort_unstable_by_key(|&(point, id)| (point.map(f64::to_bits), id));
        let groups = items.chunk_by(|(a, _), (b, _)| a == b);
        let mut groups: Vec<_> = groups.map(|duplicates| (duplicates[0].0, duplicates)).collect();
        let grid = Grid::build(&mut groups);
        let edges = compute_edges(build, &Vec::from_iter(groups.iter().map(|&(point, _)| point)))?;

        let mut degrees = vec![0; groups.len()];
        for &site in edges.as_flattened() {
            degrees[site as usize] += 1;
        }
        let mut sites = Vec::with_capacity(groups.len() + 1);
        let mut lists = Vec::with_capacity(2 * edges.len() + items.len());
        for ((point, duplicates), degree) in groups.into_iter().zip(degrees) {
            lists.resize(lists.len() + degree, 0);
            let offset = lists.len() as u32;
            sites.push(Site { point, neighbor_offset: offset, item_offset: offset });
            lists.extend(duplicates.iter().map(|&(_, id)| id));
        }
        sites.push(Site { neighbor_offset: lists.len() as u32, ..Site::default() });
        // Each list of neighbors fills from its end.
        for (from, to) in edges.into_iter().flat_map(|[a, b]| [(a, b), (b, a)]) {
            let offset = &mut sites[from as usize].neighbor_offset;
            *offset -= 1;
            lists[*offset as usize] = to;
        }
        Ok(Self { transform, grid, sites, lists })
    }

    /// A site near the query. Those around it are prefetched, since the walk needs them next.
    #[inline]
    pub(crate) fn find_start_site(&self, query: Point) -> u32 {
        let site = self.grid.locate(query) as usize;
        for nearby_site in (site.saturating_sub(12)..site + 12).step_by(2) {
            prefetch_index(&self.sites, nearby_site);
        }
        let offset = self.sites[site].neighbor_offset as usize;
        for nearby_offset in (offset.saturating_sub(64)..offset + 80).step_by(16) {
            prefetch_index(&self.lists, nearby_offset);
        }
        site as u32
    }

    #[inline]
    pub(crate) fn point(&self, site: u32) -> Point {
        self.sites[site as usize].point
    }

    /// The sites whose Voronoi cells touch this one's.
    #[inline]
    pub(crate) fn neighbors(&self, site: u32) -> &[u32] {
        let Site { neighbor_offset, item_offset, .. } = self.sites[site as usize];
        &self.lists[neighbor_offset as usize..item_offset as usize]
    }

    /// The ids of the items at a site, ascending. There is at least one.
    #[inline]
    pub(crate) fn item_ids(&self, site: u32) -> &[Id] {
        let start = self.sites[site as usize].item_offset;
        let end = self.sites[site as usize + 1].neighbor_offset;
        &self.lists[start as usize..end as usize]
    }

    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        let sites = 0..self.sites.len().saturating_sub(1) as u32;
        let is_in_order = |[site, next]: &[Site; 2]| {
            site.neighbor_offset <= site.item_offset && site.item_offset < next.neighbor_offset
        };
        let mut neighbors = sites.clone().flat_map(|site| self.neighbors(site));
        self.grid.point_count() == sites.len()
            && self.sites.array_windows().all(is_in_order)
            && self.sites.last().is_some_and(|end| end.neighbor_offset as usize == self.lists.len())
            && neighbors.all(|neighbor| sites.contains(neighbor))
            && is_permutation(sites.flat_map(|site| self.item_ids(site)).copied(), item_count)
    }

    pub(crate) fn heap_size(&self) -> usize {
        self.grid.heap_size() + size_of_val(&*self.sites) + size_of_val(&*self.lists)
    }
}

fn read_points(build: &Build<'_>) -> Result<Vec<Point>> {
    if build.len() > MAX_ITEM_COUNT {
        return Err(Error::TooLarge {
            job: "the Delaunay graph".into(),
            unit: Resource::Items,
            needed: build.len() as u64,
            limit: MAX_ITEM_COUNT as u64,
            advice: "split the points between several indexes".into(),
        });
    }
    let read_point = |id: Id| {
        build.check_cancelled()?;
        let mut point = [0.0; 2];
        build.coordinates(id, &mut point);
        let Some(position) = point.iter().position(|x| !x.is_finite()) else { return Ok(point) };
        let cause = ItemError::Number { position, value: point[position], expected: "finite" };
        Err(Error::Item { id: id as usize, cause })
    };
    build.ids().map(read_point).collect()
}
