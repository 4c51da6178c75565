//! The results of one query, and the flat results of a batch.

use std::ops::{AddAssign, Range};

use crate::error::Result;
use crate::metric::Distance;

/// A hit.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct Neighbor<D> {
    /// The item's id: its position in the input, from 0, or the id that its insertion returned.
    pub id: usize,
    /// Its distance from the query.
    pub distance: D,
}

/// The search result of one query: its hits, and the work that they took.
#[derive(Clone, Debug, PartialEq)]
#[non_exhaustive]
pub struct Answer<D> {
    /// The hits, ordered by distance and then id.
    pub neighbors: Vec<Neighbor<D>>,
    /// Whether these are proven to be the scan's hits.
    pub exact: bool,
    /// The work done.
    pub stats: QueryStats,
}

/// The work of a query. The counts are the same on every run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
#[non_exhaustive]
pub struct QueryStats {
    /// Distance computations, including those that stopped at a cutoff.
    pub calls: u64,
    /// Other steps that cost about as much: projections of the query on an axis or a hash direction,
    /// and comparisons with a tree's own copy of a point.
    pub projections: u64,
    /// Cheap lower bounds computed, for items and for groups of them.
    pub bounds: u64,
    /// Pages or buckets read, by the indexes that have them.
    pub pages: u64,
    /// The number of queries that the index completed by falling back to a linear scan.
    pub fallbacks: u64,
    /// The part of `calls` that those scans made.
    pub fallback_calls: u64,
}

/// What a batch keeps of each query's hits.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(crate) enum HitOutput {
    #[default]
    Sorted,
    /// For a range query whose consumer needs no order.
    Unsorted,
    /// Only the offsets, for a range query.
    Count,
}

/// The search results of a batch, in flat arrays with a row for each query, as in a CSR matrix.
///
/// The hits of row `i` are at `offsets[i]..offsets[i + 1]`, ordered by distance and then id.
#[derive(Clone, Debug, PartialEq)]
pub struct Answers {
    /// The start of each row, and then the end of the last.
    pub offsets: Vec<usize>,
    /// The id of each hit.
    pub ids: Vec<usize>,
    /// The distance of each hit. An `f64` holds every type of distance exactly.
    pub distances: Vec<f64>,
    /// The work of each row.
    pub stats: Vec<QueryStats>,
    /// Whether each row is proven to hold the scan's hits.
    pub exact: Vec<bool>,
    pub(crate) output: HitOutput,
}

impl Default for Answers {
    fn default() -> Self {
        Self::new(HitOutput::Sorted)
    }
}

impl Answers {
    pub(crate) fn new(output: HitOutput) -> Self {
        Self {
            offsets: vec![0],
            ids: Vec::new(),
            distances: Vec::new(),
            stats: Vec::new(),
            exact: Vec::new(),
            output,
        }
    }

    /// The number of rows.
    pub fn len(&self) -> usize {
        self.stats.len()
    }

    /// Whether there are no rows.
    pub fn is_empty(&self) -> bool {
        self.stats.is_empty()
    }

    /// The positions of a row's hits in [`ids`](Self::ids) and [`distances`](Self::distances).
    #[inline]
    pub fn range(&self, row_index: usize) -> Range<usize> {
        self.offsets[row_index]..self.offsets[row_index + 1]
    }

    /// The hits of a row.
    #[inline]
    pub fn neighbors(&self, row_index: usize) -> impl ExactSizeIterator<Item = Neighbor<f64>> {
        let range = self.range(row_index);
        let hits = self.ids[range.clone()].iter().zip(&self.distances[range]);
        hits.map(|(&id, &distance)| Neighbor { id, distance })
    }

    /// A copy of a row, with distances of type `D`.
    pub fn to_answer<D: Distance>(&self, row_index: usize) -> Answer<D> {
        let convert = |Neighbor { id, distance }| Neighbor { id, distance: D::from_f64(distance) };
        let neighbors = self.neighbors(row_index).map(convert).collect();
        Answer { neighbors, exact: self.exact[row_index], stats: self.stats[row_index] }
    }

    /// Appends a copy of a row of `source`.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory).
    pub fn copy_row(&mut self, source: &Self, row_index: usize) -> Result<()> {
        let range = source.range(row_index);
        let (stats, exact) = (source.stats[row_index], source.exact[row_index]);
        if source.output == HitOutput::Count {
            return self.push_count(range.len(), stats, exact);
        }
        let ids = source.ids[range.clone()].iter().copied();
        self.push(ids, source.distances[range].iter().copied(), stats, exact)
    }

    /// Appends a row, given the ids and the distances of its hits.
    ///
    /// # Errors
    ///
    /// [`OutOfMemory`](crate::Error::OutOfMemory).
    #[inline]
    pub fn push(
        &mut self,
        ids: impl ExactSizeIterator<Item = usize>,
        distances: impl ExactSizeIterator<Item = f64>,
        stats: QueryStats,
        exact: bool,
    ) -> Result<()> {
        let hit_count = ids.len();
        if self.output != HitOutput::Count {
            self.ids.try_reserve(hit_count)?;
            self.distances.try_reserve(hit_count)?;
            self.ids.extend(ids);
            self.distances.extend(distances);
        }
        self.push_count(hit_count, stats, exact)
    }

    /// Removes all the rows, and keeps their memory.
    pub(crate) fn clear(&mut self) {
        self.offsets.truncate(1);
        self.ids.clear();
        self.distances.clear();
        self.stats.clear();
        self.exact.clear();
    }

    #[inline]
    fn push_count(&mut self, hit_count: usize, stats: QueryStats, exact: bool) -> Result<()> {
        self.try_reserve(1, 0)?;
        self.offsets.push(self.offsets[self.len()] + hit_count);
        self.stats.push(stats);
        self.exact.push(exact);
        Ok(())
    }

    #[inline]
    pub(crate) fn try_reserve(&mut self, row_count: usize, hit_count: usize) -> Result<()> {
        self.offsets.try_reserve(row_count)?;
        self.stats.try_reserve(row_count)?;
        self.exact.try_reserve(row_count)?;
        self.ids.try_reserve(hit_count)?;
        Ok(self.distances.try_reserve(hit_count)?)
    }
}

impl<D: Distance> Neighbor<D> {
    /// The same hit, with its distance as an `f64`.
    #[inline]
    pub fn widen(self) -> Neighbor<f64> {
        Neighbor { id: self.id, distance: self.distance.to_f64() }
    }
}

impl<D: Distance> Answer<D> {
    /// The same answer, with its distances as `f64`.
    #[inline]
    pub fn widen(self) -> Answer<f64> {
        let Self { neighbors, exact, stats } = self;
        Answer { neighbors: neighbors.into_iter().map(Neighbor::widen).collect(), exact, stats }
    }
}

impl QueryStats {
    /// Distance computations plus projections: the fair figure for comparing indexes.
    pub fn distances(&self) -> u64 {
        self.calls + self.projections
    }
}

impl AddAssign for QueryStats {
    fn add_assign(&mut self, other: Self) {
        self.calls += other.calls;
        self.projections += other.projections;
        self.bounds += other.bounds;
        self.pages += other.pages;
        self.fallbacks += other.fallbacks;
        self.fallback_calls += other.fallback_calls;
    }
}
