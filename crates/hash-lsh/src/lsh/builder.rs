//! The settings.

use metric_core::algorithm::{Builder, Error, Options, Result};

use super::LshTables;
use super::functions::GROUP_SIZE;

pub(super) const MAX_HASH_COUNT: usize = 4096;
const MAX_TABLE_COUNT: usize = 1024;
const DEFAULT_RECALL: f64 = 0.95;
const DEFAULT_MEMORY_LIMIT: usize = 2 << 30;

/// The settings of an [`Lsh`](super::Lsh). Most users set only the [`recall`](Self::recall).
#[derive(Clone, Debug, Default)]
#[cfg_attr(
    feature = "serde",
    derive(serde::Serialize, serde::Deserialize),
    serde(default = "LshBuilder::<CUSTOM>::default")
)]
pub struct LshBuilder<const CUSTOM: bool = false> {
    recall: Option<f64>,
    memory_limit: Option<usize>,
    pub(super) tables: Option<usize>,
    pub(super) hashes: Option<usize>,
    pub(super) bucket_capacity: Option<usize>,
    pub(super) classic: bool,
    options: Options,
}

impl<const CUSTOM: bool> LshBuilder<CUSTOM> {
    /// Sets the minimum probability with which a query finds each of its true hits: above 0 and
    /// below 1. The default is 0.95. The [classic](Self::classic) form promises no recall.
    pub fn recall(self, probability: f64) -> Self {
        Self { recall: Some(probability), ..self }
    }

    /// Limits the memory of the index, beyond the items, to `bytes`. The default is 2 GiB.
    /// The build needs about twice as much.
    ///
    /// The index keeps its recall with fewer tables, at the price of slower queries, and scans if
    /// none fits. The [classic](Self::classic) form returns an error instead.
    pub fn memory_limit(self, bytes: usize) -> Self {
        Self { memory_limit: Some(bytes), ..self }
    }

    /// Sets *l*, the number of tables, from 1 to 1,024. By default it grows with the items.
    pub fn tables(self, l: usize) -> Self {
        Self { tables: Some(l), ..self }
    }

    /// Sets *k*, the number of hashes in a key, from 1 to 4,096. By default it is chosen so that a
    /// bucket holds a few items. The [classic](Self::classic) form uses exactly this number. The
    /// default form uses the nearest number that it can pack into a key.
    pub fn hashes(self, k: usize) -> Self {
        Self { hashes: Some(k), ..self }
    }

    /// Builds the algorithm as its paper has it: a query reads one bucket of each table and
    /// nothing else, so it may find nothing. [`collision_probability`](crate::collision_probability)
    /// helps to choose [`hashes`](Self::hashes) and [`tables`](Self::tables).
    pub fn classic(self) -> Self {
        Self { classic: true, ..self }
    }

    /// Makes a [classic](Self::classic) bucket hold only its first `items`, as the paper's disk
    /// blocks do. By default it holds any number.
    pub fn bucket_capacity(self, items: usize) -> Self {
        Self { bucket_capacity: Some(items), ..self }
    }

    pub(super) fn validate(&self) -> Result<()> {
        let recall = self.target_recall();
        if !(recall > 0.0 && recall < 1.0) {
            let expected = "a value in (0, 1) (an exact index has a recall of 1)";
            return Err(Error::parameter("recall", recall, expected));
        }
        for (name, count, max_count) in
            [("tables", self.tables, MAX_TABLE_COUNT), ("hashes", self.hashes, MAX_HASH_COUNT)]
        {
            if let Some(count) = count
                && !(1..=max_count).contains(&count)
            {
                return Err(Error::parameter(name, count, format!("a value in [1, {max_count}]")));
            }
        }
        match self.bucket_capacity {
            Some(0) => Err(Error::parameter("bucket_capacity", 0, "a value >= 1")),
            Some(capacity) if !self.classic => Err(Error::parameter(
                "bucket_capacity",
                capacity,
                "no value unless `classic` is set",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn target_recall(&self) -> f64 {
        self.recall.unwrap_or(DEFAULT_RECALL)
    }

    pub(super) fn max_bytes(&self) -> usize {
        self.memory_limit.unwrap_or(DEFAULT_MEMORY_LIMIT)
    }

    /// More tables allow longer keys at the same recall, which a larger collection needs.
    pub(super) fn get_table_count(&self, item_count: usize) -> usize {
        let default_group_count = (item_count.ilog2().saturating_sub(7) as usize / 2).clamp(1, 4);
        self.tables.unwrap_or(GROUP_SIZE * default_group_count)
    }
}

impl<const CUSTOM: bool> Builder for LshBuilder<CUSTOM> {
    type Structure = LshTables<CUSTOM>;

    fn options(&mut self) -> &mut Options {
        &mut self.options
    }

    fn within_memory(self, bytes: u64) -> Self {
        self.memory_limit(usize::try_from(bytes).unwrap_or(usize::MAX))
    }
}
