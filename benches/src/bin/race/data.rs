//! Data sets, read from files or generated, and then given a metric.

use std::path::PathBuf;

use anyhow::Result;
use benches::files::read_file;
use metric_cli::read::read_items;
use metric_core::prelude::*;
use metric_search::any::Storable;
use metric_search::input::InputOptions;

use crate::closures::Closure;
use crate::plain::Plain;
use crate::workload::Workload;

pub struct Set<I> {
    pub items: Vec<I>,
    pub queries: Vec<I>,
}

/// The folder that holds each `NAME.base.*` and `NAME.queries.*`.
pub struct Files(pub PathBuf);

impl Files {
    fn read<T: Storable + ?Sized, I>(
        &self,
        name: &str,
        extension: &str,
        convert: fn(&T) -> I,
    ) -> Result<Set<I>> {
        let read_part =
            |part| read_file(&self.0.join(format!("{name}.{part}.{extension}")), None, convert);
        Ok(Set { items: read_part("base")?, queries: read_part("queries")? })
    }

    pub fn lines(&self, name: &str) -> Result<Set<String>> {
        self.read(name, "txt", str::to_owned)
    }

    /// The labels of a table's rows.
    pub fn names(&self, name: &str) -> Result<Set<String>> {
        let part = |part| {
            let path = self.0.join(format!("{name}.{part}.csv"));
            let dataset = read_items(path, &InputOptions::default())?;
            let labels = dataset.metadata().labels.iter().flat_map(|labels| labels.iter());
            anyhow::Ok(labels.map(String::from).collect())
        };
        Ok(Set { items: part("base")?, queries: part("queries")? })
    }

    /// Rows of four real fields. Half of the queries are items with a letter lost from two fields.
    pub fn records(&self) -> Loaded {
        let (towns, words, german) = (
            self.names("cities")?.items,
            self.lines("words-en")?.items,
            self.lines("words-de")?.items,
        );
        let row = |at: usize| {
            [
                words[at % 3000].clone(),
                german[at].clone(),
                format!("{} {}", at % 199, words[20_000 + at]),
                towns[at % 5000].clone(),
            ]
        };
        let mut set = Set::made(50_000, |count| (0..count).map(row).collect());
        for (query, item) in set.queries.iter_mut().zip(&set.items).step_by(2) {
            *query = item.clone();
            query[1..3].iter_mut().for_each(|field| _ = field.pop());
        }
        let measure = Record::new()
            .field(|row: &[String; 4]| &*row[1], JaroWinkler, 3.0)?
            .field(|row| &*row[0], JaroWinkler, 2.0)?
            .field(|row| &*row[2], NormalizedIndel, 2.0)?
            .field(|row| &*row[3], NormalizedLevenshtein, 1.0)?;
        Ok(Workload::new(set.spaces(|rows| Space::new(rows, measure.clone()))?))
    }

    pub fn sequences(&self, name: &str) -> Result<Set<String>> {
        self.read(name, "fasta", str::to_owned)
    }

    pub fn floats(&self, name: &str) -> Result<Set<Vec<f32>>> {
        self.read(name, "npy", <[f32]>::to_vec)
    }

    pub fn bytes(&self, name: &str) -> Result<Set<Vec<u8>>> {
        self.read(name, "npy", <[u8]>::to_vec)
    }

    pub fn bits(&self, name: &str) -> Result<Set<Vec<u8>>> {
        self.read(name, "hex", |bits: &Bits| bits.as_bytes().to_vec())
    }

    /// The first byte of the file is the least significant.
    pub fn codes(&self, name: &str) -> Result<Set<u64>> {
        self.read(name, "hex", |hash: &u64| hash.swap_bytes())
    }

    pub fn places(&self, name: &str) -> Result<Set<LatLon>> {
        self.read(name, "csv", LatLon::clone)
    }
}

pub type Loaded = Result<Workload>;
pub type Load = fn(&Files) -> Loaded;

impl<I> Set<I> {
    /// Generates `count` items, and holds out 1,000 more as queries.
    pub fn made(count: usize, generate: impl FnOnce(usize) -> Vec<I>) -> Self {
        let mut items = generate(count + 1000);
        Self { queries: items.split_off(count), items }
    }

    pub fn first(mut self, count: usize) -> Self {
        self.items.truncate(count);
        self
    }

    /// Asks each query several times, for a batch that outlasts the waking of a thread.
    pub fn repeat(self, times: usize) -> Self
    where
        I: Copy,
    {
        Self { queries: self.queries.repeat(times), ..self }
    }

    pub fn spaces<T: Plain + ?Sized, M: Metric<T>>(
        self,
        space: impl Fn(Vec<I>) -> metric_core::Result<Space<T, M>>,
    ) -> Result<[Space<T, M>; 2]> {
        Ok([space(self.items)?, space(self.queries)?])
    }

    pub fn sized(self, metric: impl Metric<I> + Copy + 'static) -> Loaded
    where
        I: Plain + Send + Sync,
    {
        Ok(Workload::new(self.spaces(|items| Space::new(items, metric))?))
    }
}

impl Set<String> {
    pub fn words(self) -> Loaded {
        let words = |texts: Vec<String>| {
            Space::sets(texts.iter().map(|text| text.split_whitespace()), Jaccard)
        };
        Ok(Workload::new(self.spaces(words)?))
    }

    pub fn strings(self, metric: impl Metric<str> + Copy + 'static) -> Loaded {
        Ok(Workload::new(self.spaces(|items| Space::strings(items, metric))?))
    }
}

impl<E: Clone + Send + Sync> Set<Vec<E>> {
    pub fn vectors(self, metric: impl Metric<[E]> + Copy + 'static) -> Loaded
    where
        [E]: Plain,
    {
        Ok(Workload::new(self.spaces(|items| Space::vectors(items, metric))?))
    }
}

impl Set<Vec<f32>> {
    /// Scales the items by factors from 1 to 3.
    pub fn lengthened(mut self) -> Self {
        let factors = benches::generate::uniform(self.items.len(), 1);
        for (item, factor) in self.items.iter_mut().zip(factors) {
            item.iter_mut().for_each(|x| *x *= 1.0 + 2.0 * factor[0]);
        }
        self
    }

    pub fn sorted(mut self) -> Self {
        self.items.sort_by(|a, b| a[0].total_cmp(&b[0]));
        self
    }

    /// The name tells the peers which closure it is. Nothing else is declared.
    pub fn closure(self, name: &'static str, distance: Closure) -> Loaded {
        self.vectors(metric_fn(distance).named(name))
    }
}

impl Set<Vec<u8>> {
    pub fn bits(self, metric: impl Metric<Bits> + Copy + 'static) -> Loaded {
        Ok(Workload::new(self.spaces(|items| Space::bits(items, metric))?))
    }
}

impl Set<Vec<u32>> {
    pub fn sets(self) -> Loaded {
        Ok(Workload::new(self.spaces(|items| Space::sets(items, Jaccard))?))
    }
}
