//! Blocking: an index for each value of the blocking key.

use std::collections::HashMap;
use std::ops::Range;

use metric_core::algorithm::map_in_parallel;
use metric_core::items::Store;

use super::{DatasetIndex, Scope};
use crate::any::{DynIndex, Items};
use crate::input::{Dataset, InputError, Result};

/// The ids of the items with each key, ascending.
pub(super) type Blocks = HashMap<String, Vec<usize>>;

/// The items and the queries that share a key.
pub(super) struct Block<'a> {
    /// An index of the items, whose ids count them from 0.
    pub index: &'a dyn DynIndex,
    /// The row position of each item.
    pub positions: &'a [usize],
    /// The queries, which in a self-join are the items.
    pub queries: &'a Items,
    /// The index of each query in its dataset. It is empty in a self-join.
    pub query_indexes: &'a [usize],
}

impl DatasetIndex {
    fn get_blocks(&self) -> &Blocks {
        self.blocks.get_or_init(|| {
            let keys = self.metadata.blocking_keys.as_ref().expect("the index is blocked");
            let mut blocks = Blocks::new();
            for id in self.index.ids() {
                blocks.entry(keys.get(self.positions.get(id)).into()).or_default().push(id);
            }
            blocks
        })
    }

    /// Runs `job` on each block that has some of the `queries`, or on every block if there are none.
    /// The results are concatenated in no particular order.
    pub(super) fn map_blocks<R: Send>(
        &self,
        queries: Option<(&Dataset, Range<usize>)>,
        scope: Scope<'_>,
        job: impl Fn(&Block<'_>) -> metric_core::Result<Vec<R>> + Sync,
    ) -> Result<Vec<R>> {
        let blocks = self.get_blocks();
        let mut tasks: Vec<(&Vec<usize>, Vec<usize>)> = match &queries {
            None => blocks.values().map(|ids| (ids, Vec::new())).collect(),
            Some((dataset, range)) => {
                let groups = group_by_key(dataset, range.clone())?.into_iter();
                groups.filter_map(|(key, indexes)| Some((blocks.get(key)?, indexes))).collect()
            }
        };
        tasks.sort_unstable();
        let is_allowed = self.create_filter(scope);

        let run_task = |(ids, query_indexes): &(&Vec<usize>, Vec<usize>)| -> Result<Vec<R>> {
            let mut ids = ids.to_vec();
            ids.retain(|&id| is_allowed.as_ref().is_none_or(|mask| mask[id]));
            let items = self.index.copy_items(&mut ids.iter().copied())?;
            let queries = match &queries {
                Some((dataset, _)) => dataset.items.select(query_indexes)?,
                None => items.clone(),
            };
            let settings = self.settings.clone().queries(queries.len());
            let index = self.header().metric.create_space(&items)?.build(&settings)?;
            let positions: Vec<usize> = ids.iter().map(|&id| self.positions.get(id)).collect();
            let index = &*index;
            Ok(job(&Block { index, positions: &positions, queries: &queries, query_indexes })?)
        };
        let results = map_in_parallel(tasks.len(), |index| Ok(run_task(&tasks[index])))?;
        let results: Result<Vec<Vec<R>>> = results.into_iter().collect();
        Ok(results?.into_iter().flatten().collect())
    }
}

fn group_by_key(queries: &Dataset, range: Range<usize>) -> Result<HashMap<&str, Vec<usize>>> {
    let mut groups: HashMap<&str, Vec<usize>> = HashMap::new();
    for index in range {
        let keys = queries.metadata.blocking_keys.as_ref();
        let keys = keys.ok_or_else(|| InputError::new("the queries have no blocking key"))?;
        groups.entry(keys.get(queries.get_position(index))).or_default().push(index);
    }
    Ok(groups)
}
