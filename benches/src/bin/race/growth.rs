//! How builds grow with ten times the items.

use anyhow::{Context, Result};
use benches::generate;
use metric_core::prelude::*;

use crate::Settings;
use crate::contest::measure;
use crate::data::{Loaded, Set};
use crate::markdown::{self, number, ratio};
use crate::protocol::{Ask, best_of, timed};
use crate::truth::Truth;
use crate::workload::builder;

pub struct Growth {
    pub name: &'static str,
    make: fn(usize) -> Loaded,
    sizes: [usize; 2],
    indexes: &'static str,
}

#[rustfmt::skip]
pub const GROWTHS: &[Growth] = &[
    Growth { name: "growth/plane", make: |n| points(n, 2), sizes: [100_000, 1_000_000], indexes: "delaunay quad" },
    Growth { name: "growth/tabular16", make: tabular, sizes: [50_000, 500_000], indexes: "laesa tlaesa shapiro satree kd ball sr lsh" },
    Growth { name: "growth/words", make: words, sizes: [30_000, 300_000], indexes: "laesa tlaesa shapiro satree ball" },
    Growth { name: "growth/ten-million-points", make: |n| points(n, 3), sizes: [1_000_000, 10_000_000], indexes: "tlaesa kd" },
    Growth { name: "growth/ten-million-codes", make: codes, sizes: [1_000_000, 10_000_000], indexes: "multi-index" },
];

fn points(count: usize, dimension: usize) -> Loaded {
    Set::made(count, |n| generate::uniform(n, dimension)).vectors(Euclidean)
}

fn tabular(count: usize) -> Loaded {
    Set::made(count, |n| generate::tabular(n, 16)).vectors(Euclidean)
}

fn words(count: usize) -> Loaded {
    Set::made(count, generate::words).strings(Levenshtein)
}

fn codes(count: usize) -> Loaded {
    Set::made(count, generate::codes).sized(Hamming)
}

pub fn run(growth: &Growth, settings: &Settings) -> Result<()> {
    let columns =
        ["Index", "Items", "Build, s", "Growth", "Bytes/item", "Growth in all", "µs/query"];
    markdown::table(
        &format!("{}: k = 1, with goals of at most 15× and 11×", growth.name),
        &columns,
    );
    let (question, seconds) = (Ask::Nearest(1).into(), settings.seconds / 4.0);
    let mut workloads = Vec::new();
    for size in growth.sizes {
        let workload = (growth.make)(size)?;
        workloads.push((Truth::new(&workload, question, 2.0 * seconds)?, workload));
    }
    for name in settings.indexes(growth.indexes) {
        let mut before = None;
        for (truth, workload) in &workloads {
            let build = || workload.build(&builder(name)?);
            let time = best_of(seconds, || drop(build()));
            let (index, last) = timed(build);
            let (index, time) = (index.with_context(|| name.to_owned())?, time.min(last));
            let (items, bytes) = (workload.items(), index.built.bytes() as f64);
            let grown =
                before.replace([time, bytes]).map(|[t, b]| [ratio(time / t), ratio(bytes / b)]);
            let [slower, larger] = grown.unwrap_or_default();
            let micros = measure(&index, question, truth, seconds)?.0.micros();
            let each = number(bytes / items as f64);
            markdown::row(&[
                name,
                &items.to_string(),
                &number(time),
                &slower,
                &each,
                &larger,
                &number(micros),
            ]);
        }
    }
    Ok(())
}
