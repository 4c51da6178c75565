//! Searches and joins, in terms of row positions.

use std::collections::HashMap;
use std::ops::Range;

use metric_core::prelude::*;
use metric_core::{Answers, Error};

use super::DatasetIndex;
use crate::any::DynIndex;
use crate::input::{Dataset, InputError, Result};

/// What a job may match.
#[derive(Clone, Copy, Default)]
pub struct Scope<'a> {
    /// An allow-list of row positions. Positions of no item are ignored.
    pub among: Option<&'a [usize]>,
}

/// The order in which items become the leaders of clusters.
#[derive(Clone, Debug)]
pub enum ClusterOrder {
    /// Row order.
    Rows,
    /// By descending neighbor count, which gives Butina's clusters.
    NeighborCount,
    /// Only the items at these positions, in this order.
    Positions(Vec<usize>),
}

impl DatasetIndex {
    /// The answers to the items of `queries` in `range`.
    pub fn search(
        &self,
        queries: &Dataset,
        range: Range<usize>,
        request: &Request<'_, f64>,
        scope: Scope<'_>,
    ) -> Result<Answers> {
        if range.is_empty() {
            request.convert::<f64>()?;
            return Ok(Answers::default());
        }
        if self.is_blocked() {
            return self.search_blocks(queries, range, request, scope);
        }
        let restricted_request = scope.among.map(|positions| {
            request.among(positions.iter().filter_map(|&position| self.positions.find_id(position)))
        });
        let request = restricted_request.as_ref().unwrap_or(request);
        let answers = self.index.search_batch(&queries.items, range.clone(), request);
        let mut answers = answers.map_err(|error| match error {
            Error::InBatch { cause, .. } if queries.row_count() == 1 => *cause,
            Error::InBatch { position, cause } => {
                Error::InBatch { position: queries.get_position(range.start + position), cause }
            }
            error => error,
        })?;
        if let Some(positions) = &self.positions.by_id {
            map_ids(&mut answers, |id| positions[id]);
        }
        Ok(answers)
    }

    fn search_blocks(
        &self,
        queries: &Dataset,
        range: Range<usize>,
        request: &Request<'_, f64>,
        scope: Scope<'_>,
    ) -> Result<Answers> {
        // A query whose key no item has is answered as if no item were allowed.
        let first_query = range.start..range.start + 1;
        let empty_answer =
            self.index.search_batch(&queries.items, first_query, &request.among([]))?;
        let blocks = self.map_blocks(Some((queries, range.clone())), scope, |block| {
            let mut answers =
                block.index.search_batch(block.queries, 0..block.queries.len(), request)?;
            map_ids(&mut answers, |id| block.positions[id]);
            Ok(vec![(block.query_indexes.to_vec(), answers)])
        })?;
        let mut rows = vec![(&empty_answer, 0); range.len()];
        for (query_indexes, answers) in &blocks {
            for (row_index, query_index) in query_indexes.iter().enumerate() {
                rows[query_index - range.start] = (answers, row_index);
            }
        }
        gather_rows(rows)
    }

    /// Calls `consume` with each pair within `radius`, ordered by `a`, distance and `b`.
    ///
    /// With `queries`, `a` is a query. Otherwise both are items, and `a` < `b`. Memory is bounded
    /// unless the index has a blocking key.
    pub fn for_each_pair<E: From<InputError>>(
        &self,
        queries: Option<&Dataset>,
        radius: f64,
        scope: Scope<'_>,
        mut consume: impl FnMut(Pair<f64>) -> Result<(), E>,
    ) -> Result<(), E> {
        if self.is_blocked() {
            return self.join_blocks(queries, radius, scope)?.into_iter().try_for_each(consume);
        }
        let query_positions = queries.map_or(&self.positions, |queries| &queries.positions);
        self.with_view(scope, |index| {
            let pairs = match queries {
                Some(queries) => index.pairs_with(&queries.items, radius),
                None => index.pairs(radius),
            };
            for pair in pairs.map_err(InputError::from)? {
                let Pair { a, b, distance } = pair.map_err(InputError::from)?;
                consume(Pair { a: query_positions.get(a), b: self.positions.get(b), distance })?;
            }
            Ok(())
        })
    }

    fn join_blocks(
        &self,
        queries: Option<&Dataset>,
        radius: f64,
        scope: Scope<'_>,
    ) -> Result<Vec<Pair<f64>>> {
        let all_queries = queries.map(|queries| (queries, 0..queries.items.len()));
        let mut pairs = self.map_blocks(all_queries, scope, |block| {
            let pairs = match queries {
                Some(_) => block.index.pairs_with(block.queries, radius)?,
                None => block.index.pairs(radius)?,
            };
            let map_pair = |Pair { a, b, distance }| {
                let a = match queries {
                    Some(queries) => queries.get_position(block.query_indexes[a]),
                    None => block.positions[a],
                };
                Pair { a, b: block.positions[b], distance }
            };
            pairs.map(|pair| pair.map(map_pair)).collect()
        })?;
        pairs.sort_by_key(|pair| pair.a);
        Ok(pairs)
    }

    /// The connected components of two or more items, under the pairs within `radius`.
    pub fn groups(&self, radius: f64, scope: Scope<'_>) -> Result<Vec<Vec<usize>>> {
        let mut groups = self.find_sets(scope, |index, _| index.groups(radius))?;
        groups.sort_unstable();
        Ok(groups)
    }

    /// Leader clustering: each unassigned item in `order` takes the unassigned ones within `radius`.
    /// A cluster starts with its leader.
    pub fn clusters(
        &self,
        radius: f64,
        order: &ClusterOrder,
        scope: Scope<'_>,
    ) -> Result<Vec<Vec<usize>>> {
        let mut ranks: HashMap<usize, usize> = HashMap::new();
        if let ClusterOrder::Positions(positions) = order {
            for (rank, &position) in positions.iter().enumerate() {
                self.get_id(position)?;
                ranks.entry(position).or_insert(rank);
            }
        }
        let mut clusters = self.find_sets(scope, |index, get_position| match order {
            ClusterOrder::Rows => index.clusters(radius, &mut index.ids()),
            ClusterOrder::NeighborCount => index.butina_clusters(radius),
            ClusterOrder::Positions(_) => {
                let rank_id = |id| Some((*ranks.get(&get_position(id))?, id));
                let mut leaders: Vec<(usize, usize)> = index.ids().filter_map(rank_id).collect();
                leaders.sort_unstable();
                index.clusters(radius, &mut leaders.into_iter().map(|(_, id)| id))
            }
        })?;
        if self.is_blocked() {
            clusters.sort_by_key(|cluster| (ranks.get(&cluster[0]).copied(), cluster[0]));
        }
        Ok(clusters)
    }

    /// Runs `job` on the index or on each block, and maps its sets of ids to positions. The job's second
    /// argument is that map.
    fn find_sets(
        &self,
        scope: Scope<'_>,
        job: impl Fn(&dyn DynIndex, &dyn Fn(usize) -> usize) -> metric_core::Result<Vec<Vec<usize>>>
        + Sync,
    ) -> Result<Vec<Vec<usize>>> {
        let run_job = |index: &dyn DynIndex, get_position: &dyn Fn(usize) -> usize| {
            let mut sets = job(index, get_position)?;
            sets.iter_mut().flatten().for_each(|id| *id = get_position(*id));
            Ok(sets)
        };
        if self.is_blocked() {
            return self
                .map_blocks(None, scope, |block| run_job(block.index, &|id| block.positions[id]));
        }
        Ok(self.with_view(scope, |index| run_job(index, &|id| self.positions.get(id)))?)
    }

    /// The `k` nearest other items of each item, in order of position.
    pub fn neighbor_graph(&self, k: usize, scope: Scope<'_>) -> Result<Answers> {
        if !self.is_blocked() {
            let mut graph = self.with_view(scope, |index| index.neighbor_graph(k))?;
            map_ids(&mut graph, |id| self.positions.get(id));
            return Ok(graph);
        }
        let blocks = self.map_blocks(None, scope, |block| {
            let mut graph = block.index.neighbor_graph(k)?;
            map_ids(&mut graph, |id| block.positions[id]);
            Ok(vec![(block.positions.to_vec(), graph)])
        })?;
        let mut rows = Vec::new();
        for (positions, graph) in &blocks {
            rows.extend(positions.iter().zip(0..).map(|(&position, row)| (position, graph, row)));
        }
        rows.sort_unstable_by_key(|&(position, ..)| position);
        gather_rows(rows.into_iter().map(|(_, graph, row_index)| (graph, row_index)))
    }

    /// Whether each id is in the scope's allow-list, if it has one.
    pub(super) fn create_filter(&self, scope: Scope<'_>) -> Option<Vec<bool>> {
        let positions = scope.among?;
        let mut is_allowed = vec![false; self.index.next_id()];
        for id in positions.iter().filter_map(|&position| self.find_id(position)) {
            is_allowed[id] = true;
        }
        Some(is_allowed)
    }

    fn with_view<R>(&self, scope: Scope<'_>, job: impl FnOnce(&dyn DynIndex) -> R) -> R {
        match self.create_filter(scope) {
            Some(is_allowed) => job(&*self.index.filtered(&|id| is_allowed[id])),
            None => job(&*self.index),
        }
    }
}

fn map_ids(answers: &mut Answers, get_position: impl Fn(usize) -> usize) {
    answers.ids.iter_mut().for_each(|id| *id = get_position(*id));
}

/// Copies rows, each given as its source and its index there.
fn gather_rows<'a>(rows: impl IntoIterator<Item = (&'a Answers, usize)>) -> Result<Answers> {
    let mut answers = Answers::default();
    for (source, row_index) in rows {
        answers.copy_row(source, row_index)?;
    }
    Ok(answers)
}
