//! LSH as Gionis, Indyk and Motwani published it (1999).

use metric_core::algorithm::{
    Error, Flow, Profile, Resource, Result, ScratchVec, Search, VisitedSet,
};

use super::builder::MAX_HASH_COUNT;
use super::functions::{GROUP_SIZE, HashFunctions, ItemSource, count_functions};
use super::keys::{KEY_BITS, KeyLayout, compute_classic_keys};
use super::table::PrefixTable;
use super::{Family, LshBuilder};

/// The probability that the classic form finds an item, with `l` tables whose keys are `k` hashes,
/// if one hash gives it the query's value with probability `p`: 1 − (1 − pᵏ)ˡ.
/// The [crate's page](crate) gives `p` for each family.
///
/// ```
/// // 6 of 64 bits differ.
/// let probability = hash_lsh::collision_probability(1.0 - 6.0 / 64.0, 16, 10);
/// assert!((probability - 0.902).abs() < 0.001);
/// ```
pub fn collision_probability(p: f64, k: usize, l: usize) -> f64 {
    1.0 - (1.0 - p.powf(k as f64)).powf(l as f64)
}

#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub(super) struct Classic {
    functions: HashFunctions,
    hash_count: usize,
    pub(super) tables: Vec<PrefixTable>,
    bucket_capacity: Option<usize>,
    pub(super) heap_size: usize,
}

impl Classic {
    pub(super) fn build<const CUSTOM: bool>(
        settings: &LshBuilder<CUSTOM>,
        source: &ItemSource<'_>,
    ) -> Result<Self> {
        let item_count = source.build.len();
        let rng = &mut source.build.rng();
        let mut functions = HashFunctions::fit(source, rng, true)?;
        let hash_count = match settings.hashes {
            Some(hash_count) => hash_count,
            None => KeyLayout::select(&mut functions, source, rng, None)?.hash_count(),
        };
        let table_count = settings.get_table_count(item_count);
        let function_count = count_functions(hash_count, table_count);
        let heap_size = PrefixTable::compute_heap_size(item_count)
            .saturating_mul(table_count)
            .saturating_add(functions.compute_heap_size(function_count));
        if heap_size > settings.max_bytes() {
            return Err(Error::TooLarge {
                job: format!("classic LSH of {item_count} items in {table_count} tables"),
                unit: Resource::Bytes,
                needed: heap_size as u64,
                limit: settings.max_bytes() as u64,
                advice: "lower the builder's `tables`, or raise its `memory_limit`".into(),
            });
        }
        functions.draw(rng, function_count);
        let tables = PrefixTable::build_all(
            source,
            &functions,
            table_count,
            |input, group_index, buffer| {
                compute_classic_keys(input, group_index, hash_count, buffer)
            },
        )?;
        Ok(Self {
            functions,
            hash_count,
            tables,
            bucket_capacity: settings.bucket_capacity,
            heap_size,
        })
    }

    pub(super) fn search(&self, query: Family<'_>, search: &mut Search<'_, '_>) -> Flow {
        let query = self.functions.prepare_query(query, search);
        let mut candidates = VisitedSet::new(search.ids().len());
        let mut buffer = ScratchVec::new();
        for (group_index, tables) in self.tables.chunks(GROUP_SIZE).enumerate() {
            let keys = compute_classic_keys(&query, group_index, self.hash_count, &mut buffer);
            for (table, key) in tables.iter().zip(keys) {
                let bucket = table.get_ids(table.find_prefix(key, KEY_BITS));
                candidates.extend(bucket.take(self.bucket_capacity.unwrap_or(usize::MAX)));
                search.stats().pages += 1;
                search.stats().projections += query.count_projections(self.hash_count);
            }
        }
        search.evaluate_candidates(candidates.ids(), |_| 0.0)
    }

    pub(super) fn is_valid(&self, item_count: usize, profile: &Profile) -> bool {
        (1..=MAX_HASH_COUNT).contains(&self.hash_count)
            && self.functions.is_valid(count_functions(self.hash_count, self.tables.len()), profile)
            && self.tables.iter().all(|table| table.is_valid(item_count))
    }
}
