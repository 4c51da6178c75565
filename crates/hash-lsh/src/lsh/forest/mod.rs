//! The default form: tables probed by ever shorter prefixes of the query's keys, until the probability
//! of a miss is small enough. That is the stopping rule of PUFFINN.

mod collision;
mod prober;

use metric_core::algorithm::{Error, Flow, Profile, Result, Search, check_available_memory};

use self::prober::Prober;
use super::functions::{GROUP_SIZE, HashFunctions, ItemSource, count_functions};
use super::keys::{KEY_BITS, KeyLayout};
use super::table::PrefixTable;
use super::{Family, LshBuilder};

/// The maximum number of bits by which a prefix shortens in one round, while the radius may shrink.
const MAX_DEPTH_STEP: u32 = 4;

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Forest {
    functions: HashFunctions,
    layout: KeyLayout,
    pub(super) tables: Vec<PrefixTable>,
    max_miss_probability: f64,
    pub(super) heap_size: usize,
}

impl Forest {
    pub(super) fn search(&self, query: Family<'_>, search: &mut Search<'_, '_>) -> Flow {
        let mut prober = Prober::new(self, query, search);
        let group_count = self.tables.len().div_ceil(GROUP_SIZE);
        let is_radius_fixed = search.query().k > search.ids().len();
        let mut depth = if is_radius_fixed { prober.compute_required_depth() } else { KEY_BITS };
        while depth > 0 {
            for group_index in 0..group_count {
                prober.shorten_prefix(group_index, depth, search);
                // Hits cannot shorten a range query, so it reads all its buckets together.
                if is_radius_fixed && group_index + 1 < group_count && !prober.reaches_recall() {
                    continue;
                }
                let first_group = if is_radius_fixed { 0 } else { group_index };
                prober.locate_entries(first_group..=group_index);
                while prober.has_pending_entries() {
                    if prober.prefers_scan() {
                        return search.scan(prober.visited_ids());
                    }
                    prober.read_chunk(search)?;
                }
                if prober.reaches_recall() {
                    return Ok(());
                }
            }
            let min_depth = depth.saturating_sub(MAX_DEPTH_STEP);
            depth = prober.compute_required_depth().clamp(min_depth, depth - 1);
        }
        // Every item shares the empty prefix.
        search.scan(prober.visited_ids())
    }

    /// The forest, or [`Error::NoStructure`] if no table fits the memory limit.
    pub(super) fn build<const CUSTOM: bool>(
        settings: &LshBuilder<CUSTOM>,
        source: &ItemSource<'_>,
    ) -> Result<Self> {
        let item_count = source.build.len();
        let rng = &mut source.build.rng();
        let mut functions = HashFunctions::fit(source, rng, false)?;
        let layout = KeyLayout::select(&mut functions, source, rng, settings.hashes)?;

        let compute_heap_size = |table_count: usize| {
            let function_count = count_functions(layout.hash_count(), table_count);
            PrefixTable::compute_heap_size(item_count)
                .saturating_mul(table_count)
                .saturating_add(functions.compute_heap_size(function_count))
        };
        let table_count = (1..=settings.get_table_count(item_count))
            .rfind(|&table_count| compute_heap_size(table_count) <= settings.max_bytes())
            .ok_or(Error::NoStructure)?;
        let heap_size = compute_heap_size(table_count);
        check_available_memory(heap_size)?;

        functions.draw(rng, count_functions(layout.hash_count(), table_count));
        let tables = PrefixTable::build_all(
            source,
            &functions,
            table_count,
            |input, group_index, buffer| layout.compute_keys(input, group_index, buffer),
        )?;
        let max_miss_probability = 1.0 - settings.target_recall();
        Ok(Self { functions, layout, tables, max_miss_probability, heap_size })
    }

    pub(super) fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        self.layout.is_valid()
            && self
                .functions
                .is_valid(count_functions(self.layout.hash_count(), self.tables.len()), profile)
            && !self.tables.is_empty()
            && self.tables.iter().all(|table| table.is_valid(item_count))
    }

    /// The tables that are hashed together. The last group may have fewer than [`GROUP_SIZE`].
    fn get_group(&self, group_index: usize) -> &[PrefixTable] {
        let tables = &self.tables[group_index * GROUP_SIZE..];
        &tables[..tables.len().min(GROUP_SIZE)]
    }
}
