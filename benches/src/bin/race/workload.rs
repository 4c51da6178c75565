//! A space and its queries, and how an index is asked them.

use std::fs::File;
use std::hint::black_box;
use std::io::{BufWriter, Write};
use std::path::Path;

use anyhow::{Context, Result};
use metric_core::QueryStats;
use metric_core::items::Store;
use metric_core::prelude::*;
use metric_search::any::{AnyIndex, AnySpace, Items};
use metric_search::catalogue::IndexEntry;
use metric_search::{Auto, AutoBuilder};

use crate::plain::Plain;
use crate::protocol::{Ask, Format};

pub type Hits = Vec<Neighbor<f64>>;

/// An [`Ask`], with the settings that no peer has.
#[derive(Clone, Copy)]
pub struct Question {
    pub ask: Ask,
    /// Admits one id in so many.
    pub every: usize,
    pub epsilon: f64,
    /// Asks this many queries in each call.
    pub batch: usize,
}

impl From<Ask> for Question {
    fn from(ask: Ask) -> Self {
        Self { ask, every: 1, epsilon: 0.0, batch: 1 }
    }
}

impl Question {
    fn request(self) -> Request<'static, f64> {
        let request = match self.ask {
            Ask::Nearest(k) | Ask::Graph(k) => Request::nearest(k),
            Ask::Within(radius) | Ask::Pairs(radius) => Request::within(radius),
        };
        let request = request.epsilon(self.epsilon);
        if self.every > 1 { request.filter(move |id| id % self.every == 0) } else { request }
    }
}

/// The builder for an index's name, perhaps with a setting: `laesa`, `laesa:pivots=64`, or with a
/// recall, `lsh:0.9`.
pub fn builder(text: &str) -> Result<AutoBuilder> {
    let (name, setting) = text.split_once(':').unwrap_or((text, ""));
    let builder = Auto::builder().index(IndexEntry::named(name)?.name);
    Ok(match setting.split_once('=') {
        Some(("radius", radius)) => builder.radius(radius.parse()?),
        Some((field, value)) => builder.setting(field, value.parse::<serde_json::Value>()?),
        None if setting.is_empty() => builder,
        None => builder.recall(setting.parse().with_context(|| format!("{setting} is no recall"))?),
    })
}

type Export = fn(&Items, &Path) -> Result<(Format, usize)>;

pub struct Workload {
    pub space: AnySpace,
    items: Items,
    queries: Items,
    export: Export,
}

impl Workload {
    pub fn new<T: Plain + ?Sized, M: Metric<T> + 'static>(
        [items, queries]: [Space<T, M>; 2],
    ) -> Self {
        let export: Export = |items, path| {
            let (items, mut file) = (items.store::<T>()?, BufWriter::new(File::create(path)?));
            (0..items.len()).try_for_each(|id| items.get(id).write(&mut file))?;
            file.flush()?;
            Ok((T::FORMAT, items.get(0).width()))
        };
        let space = AnySpace::new(items);
        Self {
            items: space.items(),
            space,
            queries: Items::new::<T>(queries.shared_items()),
            export,
        }
    }

    pub fn items(&self) -> usize {
        self.items.len()
    }

    pub fn asked(&self, ask: Ask) -> &Items {
        if ask.is_join() { &self.items } else { &self.queries }
    }

    pub fn build(&self, builder: &AutoBuilder) -> Result<Index> {
        let (items, queries) = (self.items.clone(), self.queries.clone());
        Ok(Index { built: self.space.build(builder)?, items, queries })
    }

    /// Writes the files for a peer, and gives their format and width.
    pub fn export(&self, items: &Path, queries: &Path) -> Result<(Format, usize)> {
        (self.export)(&self.queries, queries)?;
        (self.export)(&self.items, items)
    }
}

pub struct Index {
    pub built: AnyIndex,
    items: Items,
    queries: Items,
}

impl Index {
    pub fn answer(&self, question: Question, query: usize) -> Result<(Hits, QueryStats)> {
        let request = question.request();
        let answer = match question.ask {
            Ask::Pairs(_) => {
                self.built.search(&self.items, query, &request.filter(|id| id > query))?
            }
            Ask::Graph(_) => self.built.search(&self.items, query, &request)?,
            _ => self.built.search(&self.queries, query, &request)?,
        };
        Ok((answer.neighbors, answer.stats))
    }

    /// Answers the first `count` queries, for the clock. `answer` and `batch` report any error.
    pub fn pass(&self, question: Question, count: usize) {
        let request = question.request();
        if question.batch > 1 {
            let batches =
                (0..count).step_by(question.batch).map(|at| at..count.min(at + question.batch));
            return batches.for_each(|at| {
                drop(black_box(self.built.search_batch(&self.queries, at, &request)))
            });
        }
        for query in 0..count {
            let _ = black_box(self.built.search(&self.queries, query, &request));
        }
    }

    /// Answers the first `count` queries in one call.
    pub fn batch(&self, question: Question, count: usize) -> Result<Vec<Hits>> {
        let answers = self.built.search_batch(&self.queries, 0..count, &question.request())?;
        Ok((0..answers.len()).map(|row_index| answers.neighbors(row_index).collect()).collect())
    }

    /// Does a whole join, and keeps the hits of the first `kept` items.
    pub fn join(&self, ask: Ask, kept: usize) -> Result<Vec<Hits>> {
        match ask {
            Ask::Nearest(k) | Ask::Graph(k) => {
                let graph = self.built.neighbor_graph(k - 1)?;
                let with_own_item = |id| {
                    [Neighbor { id, distance: 0.0 }]
                        .into_iter()
                        .chain(graph.neighbors(id))
                        .collect()
                };
                Ok((0..kept.min(graph.len())).map(with_own_item).collect())
            }
            Ask::Within(radius) | Ask::Pairs(radius) => self.pairs(radius, kept),
        }
    }

    fn pairs(&self, radius: f64, kept: usize) -> Result<Vec<Hits>> {
        let mut hits = vec![Hits::new(); kept];
        for pair in self.built.pairs(radius)? {
            let Pair { a, b, distance } = pair?;
            if let Some(hits) = hits.get_mut(a) {
                hits.push(Neighbor { id: b, distance });
            }
        }
        Ok(hits)
    }
}
