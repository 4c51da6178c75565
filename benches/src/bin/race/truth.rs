//! The scan's answers, and how others compare with them.

use std::time::Instant;

use anyhow::{Result, ensure};
use rayon::prelude::*;

use crate::protocol::Ask;
use crate::threads;
use crate::workload::builder;
use crate::workload::{Hits, Question, Workload};

pub struct Truth {
    ask: Ask,
    /// How many queries there are. `hits` may hold only the first.
    pub queries: usize,
    pub hits: Vec<Hits>,
}

#[derive(Clone, Copy, Default)]
pub struct Score {
    pub wanted: usize,
    found: usize,
    /// Hits beyond the radius.
    pub strays: usize,
}

impl Score {
    pub fn recall(self) -> f64 {
        if self.wanted == 0 { 1.0 } else { self.found as f64 / self.wanted as f64 }
    }
}

impl Truth {
    /// The answers to as many queries as the scan gets through in `seconds`, on all threads.
    pub fn new(workload: &Workload, question: Question, seconds: f64) -> Result<Self> {
        let (scan, start) = (workload.build(&builder("scan")?)?, Instant::now());
        let (available, mut hits) = (workload.asked(question.ask).len(), Vec::new());
        loop {
            let next = hits.len()..available.min(hits.len() + 4 + hits.len() / 8);
            let answers = next.into_par_iter().map(|query| Ok(scan.answer(question, query)?.0));
            hits.extend(threads::all(|| answers.collect::<Result<Vec<_>>>())?);
            if hits.len() == available || start.elapsed().as_secs_f64() >= seconds {
                return Ok(Self { ask: question.ask, queries: available, hits });
            }
        }
    }

    /// The distance of the last hit, for the median query.
    pub fn median_reach(&self) -> f64 {
        let mut reaches: Vec<_> =
            self.hits.iter().filter_map(|hits| Some(hits.last()?.distance)).collect();
        reaches.sort_by(f64::total_cmp);
        reaches[reaches.len() / 2]
    }

    /// Refuses any difference from the scan, in ids, distances or order.
    pub fn demand(&self, answers: &[Hits]) -> Result<()> {
        for (query, (hits, truth)) in answers.iter().zip(&self.hits).enumerate() {
            ensure!(hits == truth, "query {query} gives {hits:?}, but the scan gives {truth:?}");
        }
        Ok(())
    }

    /// Scores the ids found for some queries. A hit as near as the true k-th counts.
    pub fn score(
        &self,
        workload: &Workload,
        answers: impl IntoIterator<Item = (usize, Vec<usize>)>,
    ) -> Score {
        let mut score = Score::default();
        for (query, mut ids) in answers {
            let truth = &self.hits[query];
            let reach = truth.last().map_or(-1.0, |hit| hit.distance);
            ids.sort_unstable();
            ids.dedup();
            let near = |&&id: &&usize| {
                workload
                    .space
                    .distance(workload.asked(self.ask), query, id)
                    .is_ok_and(|distance| distance <= reach)
            };
            let found = ids.iter().filter(near).count();
            score.wanted += truth.len();
            score.found += found.min(truth.len());
            if !matches!(self.ask, Ask::Nearest(_) | Ask::Graph(_)) {
                score.strays += ids.len() - found;
            }
        }
        score
    }
}

pub fn ids(hits: &Hits) -> Vec<usize> {
    hits.iter().map(|hit| hit.id).collect()
}
