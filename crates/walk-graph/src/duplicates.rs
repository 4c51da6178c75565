//! Duplicates, which share one node. As separate nodes they would use up each other's edges.

use fixedbitset::FixedBitSet;
use metric_core::algorithm::{Bound, Build, Id, Result};

/// Where most distances are equal, a round splits off few items, so the rounds must be limited.
/// Duplicates that are not found by then get nodes of their own.
const MAX_ROUND_COUNT: usize = 12;

/// Sorted pairs of an original and a duplicate of it. The original is the one with the least id.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Duplicates(pub(crate) Vec<(Id, Id)>);

impl Duplicates {
    /// Equal items are equally far from any other. So each round splits every group by the distance
    /// to a pivot, its first item, as in a BK-tree.
    pub(crate) fn find(build: &Build<'_>) -> Result<Self> {
        let round_count = if build.profile().has_copies() { MAX_ROUND_COUNT } else { 0 };
        let mut groups = vec![Vec::from_iter(build.ids())];
        let mut pairs = Vec::new();
        for _ in 0..round_count {
            groups.retain(|group| group.len() > 1);
            let sorted_groups = build.map("finding duplicates", groups.len(), |group_index| {
                let pivot = groups[group_index][0];
                let others = &groups[group_index][1..];
                let distances = build.distances_in_parallel(pivot, others)?;
                let mut others: Vec<_> =
                    distances.into_iter().map(Bound::new).zip(others.iter().copied()).collect();
                others.sort_unstable();
                Ok((pivot, others))
            })?;
            groups.clear();
            for (pivot, others) in sorted_groups {
                for group in others.chunk_by(|(a, _), (b, _)| a == b) {
                    let (distance, _) = group[0];
                    let ids = group.iter().map(|&(_, id)| id);
                    if distance.get() == 0.0 {
                        pairs.extend(ids.map(|id| (pivot, id)));
                    } else if group.len() > 1 {
                        groups.push(ids.collect());
                    }
                }
            }
        }
        pairs.sort_unstable();
        Ok(Self(pairs))
    }

    /// The duplicates of the item `id`.
    #[inline]
    pub(crate) fn get(&self, id: Id) -> impl Iterator<Item = Id> {
        let pairs = &self.0[self.0.partition_point(|&(original, _)| original < id)..];
        pairs.iter().map_while(move |&(original, duplicate)| (original == id).then_some(duplicate))
    }

    /// The items that get no node.
    pub(crate) fn ids(&self) -> impl Iterator<Item = Id> {
        self.0.iter().map(|&(_, duplicate)| duplicate)
    }

    /// The items that get a node.
    pub(crate) fn list_originals(&self, item_count: usize) -> Vec<Id> {
        let mut duplicates = FixedBitSet::with_capacity(item_count);
        duplicates.extend(self.ids().map(|id| id as usize));
        duplicates.zeroes().map(|id| id as Id).collect()
    }
}
