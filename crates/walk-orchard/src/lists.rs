//! Each item's neighbors, nearest first, in each of the nested samples that it belongs to.

use std::ops::Range;

use metric_core::algorithm::{Build, Id, Result, RoundedDistance};

/// Another item, and its distance from the owner of the list.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct Entry {
    pub(crate) distance: RoundedDistance,
    pub(crate) id: Id,
}

type List = Box<[Entry]>;

/// Level 0 is all the items, and each level above is a sample of the one below.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(crate) struct NeighborLists {
    /// For each item, a list for each of its levels.
    lists_by_item: Vec<Box<[List]>>,
    /// An item of the top level.
    pub(crate) start_id: Id,
}

impl NeighborLists {
    /// Builds lists of at most `max_length` entries.
    pub(crate) fn build(
        build: &Build<'_>,
        level_sizes: &[usize],
        max_length: usize,
    ) -> Result<Self> {
        let shuffled_ids = build.sample(&mut build.rng(), build.len());
        let mut top_levels = vec![0; build.len()];
        for (level, &size) in level_sizes.iter().enumerate() {
            for &id in &shuffled_ids[..size] {
                top_levels[id as usize] = level;
            }
        }

        let create_builders = |&top_level: &usize| {
            let sizes = level_sizes[..=top_level].iter();
            sizes.map(|&size| ListBuilder::new(size, max_length)).collect()
        };
        let mut builders: Vec<Vec<ListBuilder>> = top_levels.iter().map(create_builders).collect();
        build.compute_all_pairs(&mut builders, |item_builders, ids, distances| {
            for (level, builder) in item_builders.iter_mut().enumerate() {
                builder.extend(ids.clone(), distances, |id| top_levels[id as usize] >= level);
            }
        })?;
        build.for_each_chunk("sorting the lists", &mut builders, 64, |_, chunk| {
            chunk.iter_mut().flatten().for_each(ListBuilder::sort);
            Ok(())
        })?;

        let into_lists = |item_builders: Vec<ListBuilder>| {
            item_builders.into_iter().map(|builder| builder.entries.into()).collect()
        };
        Ok(Self {
            lists_by_item: builders.into_iter().map(into_lists).collect(),
            start_id: shuffled_ids.first().copied().unwrap_or(0),
        })
    }

    /// The peak memory of [`build`](Self::build), in bytes.
    pub(crate) fn estimate_peak_bytes(level_sizes: &[usize], max_length: usize) -> u64 {
        let estimate_level = |&size: &usize| {
            let capacity = ListBuilder::compute_capacity(size, max_length) as u64;
            let list_bytes = size_of::<ListBuilder>() as u64 + capacity * size_of::<Entry>() as u64;
            list_bytes.saturating_mul(size as u64)
        };
        level_sizes.iter().map(estimate_level).fold(0, u64::saturating_add)
    }

    pub(crate) fn level_count(&self) -> usize {
        self.lists_by_item[self.start_id as usize].len()
    }

    pub(crate) fn get(&self, id: Id, level: usize) -> &[Entry] {
        &self.lists_by_item[id as usize][level]
    }

    /// Whether every item in a list has a list of that level too.
    pub(crate) fn is_valid(&self, item_count: usize) -> bool {
        let has_list = |id: Id, level| {
            self.lists_by_item.get(id as usize).is_some_and(|lists| lists.len() > level)
        };
        let is_closed =
            |(level, list): (usize, &List)| list.iter().all(|entry| has_list(entry.id, level));
        self.lists_by_item.len() == item_count
            && has_list(self.start_id, 0)
            && self.lists_by_item.iter().all(|lists| !lists.is_empty())
            && self.lists_by_item.iter().all(|lists| lists.iter().enumerate().all(is_closed))
    }

    pub(crate) fn heap_size(&self) -> usize {
        let lists = self.lists_by_item.iter().flatten();
        size_of_val(&*self.lists_by_item)
            + lists.map(|list| size_of::<List>() + size_of_val(&**list)).sum::<usize>()
    }
}

/// Selects the nearest entries of one list, by truncating a buffer whenever it fills.
///
/// It is not a `TopK`, because all the lists are open at once: `memory_limit` needs their exact
/// capacity, and nothing needs the tight threshold for which `TopK` shifts keys on each insertion.
struct ListBuilder {
    entries: Vec<Entry>,
    max_length: usize,
    /// No item at this distance or more can enter the list.
    threshold: f64,
}

impl ListBuilder {
    fn new(level_size: usize, max_length: usize) -> Self {
        let entries = Vec::with_capacity(Self::compute_capacity(level_size, max_length));
        Self { entries, max_length, threshold: f64::INFINITY }
    }

    fn compute_capacity(level_size: usize, max_length: usize) -> usize {
        max_length.saturating_add(1).saturating_mul(2).min(level_size)
    }

    fn extend(&mut self, ids: Range<Id>, distances: &[f64], is_in_level: impl Fn(Id) -> bool) {
        for (id, &distance) in ids.zip(distances) {
            if distance < self.threshold && is_in_level(id) {
                self.entries.push(Entry { distance: RoundedDistance::new(distance), id });
                if self.entries.len() == self.entries.capacity() {
                    self.truncate();
                }
            }
        }
    }

    fn truncate(&mut self) {
        if self.entries.len() > self.max_length {
            let (_, first_excluded, _) = self.entries.select_nth_unstable(self.max_length);
            self.threshold = first_excluded.distance.high();
            self.entries.truncate(self.max_length);
        }
    }

    fn sort(&mut self) {
        self.truncate();
        self.entries.sort_unstable();
    }
}
