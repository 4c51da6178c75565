//! Multi-index hashing (Norouzi, Punjani and Fleet 2012).

mod prober;
mod table;

use metric_core::algorithm::{
    Algorithm, Build, Builder, Error, Flow, Id, Indexed, Law, Need, Options, Profile, QueryStats,
    Result, Search, Structure, check_available_memory, cost,
};
#[cfg(doc)]
use metric_core::prelude;
use smallvec::SmallVec;

use self::prober::Prober;
use self::table::{BitPartition, DigestTable, MAX_TABLE_COUNT, compute_digest};

/// An exact index of bit strings under the Hamming distance. See the [crate's page](crate).
///
#[doc = metric_core::methods_by_task!()]
#[doc(alias("knn", "range query", "MIH", "Hamming search"))]
pub type MultiIndex<T, M> = Indexed<T, M, MultiIndexTables>;

/// The settings of a [`MultiIndex`].
#[derive(Clone, Debug, Default)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize), serde(default))]
pub struct MultiIndexBuilder {
    tables: Option<usize>,
    classic: bool,
    options: Options,
}

impl MultiIndexBuilder {
    /// Sets the number of tables, from 1 to 64. More suit a larger radius. By default it is chosen
    /// so that a bucket holds a few items.
    pub fn tables(self, count: usize) -> Self {
        Self { tables: Some(count), ..self }
    }

    /// Always probes, as the paper does, even where a scan would be faster.
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }
}

impl Builder for MultiIndexBuilder {
    type Structure = MultiIndexTables;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }
}

/// What a [`MultiIndex`] builds.
#[derive(Debug)]
#[cfg_attr(feature = "serde", derive(serde::Serialize, serde::Deserialize))]
pub struct MultiIndexTables {
    partition: BitPartition,
    tables: Vec<DigestTable>,
    allows_fallback: bool,
}

impl Structure for MultiIndexTables {
    type Builder = MultiIndexBuilder;
    const NAME: &'static str = "multi-index";

    fn needs_triangle_inequality(&self) -> bool {
        false
    }

    fn estimate_overhead(&self, stats: &QueryStats, _: &Profile) -> f64 {
        stats.pages as f64 * cost::BUCKET + stats.bounds as f64 * cost::ENTRY
    }

    fn bytes(&self) -> usize {
        self.tables.iter().map(DigestTable::heap_size).sum()
    }

    fn summary(&self) -> String {
        format!("{} hash tables", self.tables.len())
    }

    fn is_valid(&self, item_count: usize, _: &Profile) -> bool {
        let BitPartition { table_count, key_bits } = self.partition;
        (1..=MAX_TABLE_COUNT).contains(&table_count)
            && (1..32).contains(&key_bits)
            && self.tables.len() == table_count
            && self.tables.iter().all(|table| table.is_valid(key_bits, item_count))
    }
}

impl Algorithm for MultiIndexTables {
    fn build(settings: &MultiIndexBuilder, build: &Build<'_>) -> Result<Self> {
        if build.profile().law != Some(Law::BitHamming) && !build.is_empty() {
            let reason = Need::View("Hamming on bit strings");
            return Err(Error::Unsupported { index: Self::NAME, reason });
        }
        let strings: Vec<&[u8]> = build.ids().map(|id| build.view(id).as_bytes()).collect();
        let bit_count = strings.first().map_or(0, |string| 8 * string.len());
        let partition = BitPartition::new(bit_count, build.len(), settings.tables)?;
        let allows_fallback = !settings.classic;
        if allows_fallback && cost::scan(build.len(), build.profile()) < cost::MIN_QUERY {
            return Err(Error::NoStructure);
        }
        let entry_count = build.len() * partition.table_count;
        check_available_memory(entry_count * (size_of::<u64>() + size_of::<Id>()))?;
        let digests: Vec<u64> = strings.iter().map(|string| compute_digest(string)).collect();
        let tables = build.map("filling tables", partition.table_count, |table_index| {
            let keys: Vec<u32> =
                strings.iter().map(|string| partition.compute_key(string, table_index)).collect();
            Ok(DigestTable::new(partition.key_bits, &keys, &digests))
        })?;
        Ok(Self { partition, tables, allows_fallback })
    }

    fn search(&self, search: &mut Search<'_, '_>) -> Flow {
        let mut prober = Prober::new(self.partition, search);
        let is_answered = self.search_within(usize::MAX, &mut prober, search)?;
        if is_answered { Ok(()) } else { search.scan(prober.visited_ids()) }
    }

    fn search_nearby(&self, search: &mut Search<'_, '_>, radius: f64) -> Flow<bool> {
        self.search_within(radius as usize, &mut Prober::new(self.partition, search), search)
    }
}

impl MultiIndexTables {
    /// Probes within `max_radius`, unless a scan is cheaper. Returns whether the query is answered.
    ///
    /// An item that the first `radius + 1` steps all miss differs from the query in more than
    /// `radius` bits, since each step proves one more difference among its own table's bits.
    fn search_within<'a>(
        &'a self,
        max_radius: usize,
        prober: &mut Prober<'a>,
        search: &mut Search<'_, '_>,
    ) -> Flow<bool> {
        /// The size of a bucket above which the tables with smaller ones are probed first.
        const MAX_UNSORTED_BUCKET_SIZE: usize = 512;
        let query = search.query().view.as_bytes();
        // The index of each table and the query's key in it, in the order of probing.
        let mut keys = SmallVec::<(usize, u32), MAX_TABLE_COUNT>::new();
        let get_bucket_size = |&(table_index, key): &(usize, u32)| {
            self.tables[table_index].offsets.span(key, 1).len()
        };
        for radius in 0..=self.partition.max_radius() {
            if radius as f64 > search.pruning_radius() {
                break;
            }
            if radius > max_radius || self.allows_fallback && prober.prefers_scan(radius, search) {
                return Ok(false);
            }
            let position = radius % self.tables.len();
            let flip_count = radius / self.tables.len();
            if radius == keys.len() && flip_count == 0 {
                keys.push((position, self.partition.compute_key(query, position)));
                // Skewed bits can put most of the items in one bucket. Any order of the tables is exact.
                if self.allows_fallback
                    && get_bucket_size(&keys[position]) > MAX_UNSORTED_BUCKET_SIZE
                {
                    let other_tables = position + 1..self.tables.len();
                    keys.extend(
                        other_tables.map(|index| (index, self.partition.compute_key(query, index))),
                    );
                    keys[position..].sort_unstable_by_key(|key| (get_bucket_size(key), key.0));
                }
            }
            let (table_index, key) = keys[position];
            let table = &self.tables[table_index];
            if flip_count == 0
                && self.allows_fallback
                && prober.is_bucket_too_large(table, key, search)
            {
                return Ok(false);
            }
            prober.probe_buckets(table, key, flip_count, search)?;
        }
        prober.read_pending(search)?;
        Ok(true)
    }
}
