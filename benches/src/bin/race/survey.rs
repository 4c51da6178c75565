//! Every index under every metric, with each kind of query at three sizes, beside the scan.

use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, mpsc};
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result};
use benches::generate::{self, clustered};
use metric_core::Error;
use metric_core::prelude::*;
use metric_search::catalogue::INDEXES;

use crate::contest::measure;
use crate::data::{Loaded, Set};
use crate::markdown::{self, number, ratio};
use crate::protocol::{Ask, timed};
use crate::truth::Truth;
use crate::workload::{Index, Question, Workload, builder};
use crate::{Settings, threads};

pub type Make = fn(usize) -> Loaded;

pub const METRICS: &[(&str, Make)] = &[
    ("survey/euclidean2", |n| points(n, 2).vectors(Euclidean)),
    ("survey/euclidean8", |n| points(n, 8).vectors(Euclidean)),
    ("survey/manhattan8", |n| points(n, 8).vectors(Manhattan)),
    ("survey/chebyshev8", |n| points(n, 8).vectors(Chebyshev)),
    ("survey/angular8", |n| points(n, 8).vectors(Angular)),
    ("survey/jensen-shannon8", |n| points(n, 8).vectors(JensenShannon)),
    ("survey/closure8", |n| points(n, 8).closure("city-block", crate::closures::city_block)),
    ("survey/haversine", |n| Set::made(n, generate::places).sized(Haversine)),
    ("survey/hamming64", |n| Set::made(n, generate::codes).sized(Hamming)),
    ("survey/jaccard256", |n| Set::made(n, |n| generate::bit_strings(n, 32)).bits(Jaccard)),
    ("survey/levenshtein", |n| Set::made(n, generate::words).strings(Levenshtein)),
    ("survey/damerau", |n| Set::made(n, generate::words).strings(Damerau)),
];

fn points(count: usize, dimension: usize) -> Set<Vec<f32>> {
    Set::made(count, |n| clustered(n, dimension))
}

pub fn run(name: &str, make: Make, settings: &Settings) -> Result<()> {
    let columns = [
        "Items",
        "Index",
        "Build, s",
        "Bytes/item",
        "k = 1",
        "k = 10",
        "Radius",
        "Filtered",
        "ε = 0.5",
    ];
    let title = "µs per query and lead over the scan, built on all threads";
    markdown::table(&format!("{name}: {title}"), &columns);
    let (limit, seconds) = (3.0 * settings.seconds, settings.seconds / 100.0);
    // Each index that is still in, with the least time that its next build can take.
    let all = INDEXES[1..].iter().filter(|index| index.calls.is_empty());
    let all = all.map(|index| index.name).collect::<Vec<_>>().join(" ");
    let mut names: Vec<_> = settings.indexes(&all).into_iter().map(|name| (name, 0.0)).collect();
    names.insert(0, ("scan", 0.0));
    for size in [100, 10_000, 1_000_000] {
        let workload = &make(size)?;
        let kinds = kinds(workload, 5.0 * seconds)?;
        let mut scan = Vec::new();
        for (name, least) in std::mem::take(&mut names) {
            let mut cells = vec![size.to_string(), name.to_owned()];
            let (built, time) = match least < limit {
                true => timed(|| build_within(workload, name, limit)),
                false => (Err(Error::Cancelled.into()), least),
            };
            match built {
                Ok(index) => {
                    cells.extend([number(time), number(index.built.bytes() as f64 / size as f64)]);
                    for (kind, (question, truth)) in kinds.iter().enumerate() {
                        let (timing, ..) = measure(&index, *question, truth, seconds)
                            .with_context(|| format!("{name} on {size} items"))?;
                        scan.extend((name == "scan").then_some(timing.micros()));
                        cells.push(format!(
                            "{} ({})",
                            number(timing.micros()),
                            ratio(scan[kind] / timing.micros())
                        ));
                    }
                    // Some of a small build's time is fixed.
                    names.push((name, 10.0 * time * f64::from(size > 100)));
                }
                Err(error) => match error.downcast_ref() {
                    Some(Error::Unsupported { .. }) => continue,
                    Some(Error::TooLarge { .. }) => cells.push("refused as too large".into()),
                    Some(Error::Cancelled) => cells.push(format!("over {}", number(limit))),
                    _ => return Err(error.context(name.to_owned())),
                },
            }
            cells.resize(columns.len(), String::new());
            markdown::row(&cells.iter().map(String::as_str).collect::<Vec<_>>());
        }
    }
    Ok(())
}

/// The kinds of query. The radius is that of the nearest neighbour, for the median query.
fn kinds(workload: &Workload, seconds: f64) -> Result<Vec<(Question, Truth)>> {
    let solve = |question| anyhow::Ok((question, Truth::new(workload, question, seconds)?));
    let (first, ten) = (solve(Ask::Nearest(1).into())?, Question::from(Ask::Nearest(10)));
    let within = Ask::Within(first.1.median_reach()).into();
    let rest = [ten, within, Question { every: 8, ..ten }, Question { epsilon: 0.5, ..ten }];
    [Ok(first)].into_iter().chain(rest.map(solve)).collect()
}

pub fn build_within(workload: &Workload, name: &str, seconds: f64) -> Result<Index> {
    let (cancel, (building, done)) = (Arc::<AtomicBool>::default(), mpsc::channel::<()>());
    let spec = builder(name)?.cancel_on(cancel.clone());
    thread::spawn(move || {
        let _ = done.recv_timeout(Duration::from_secs_f64(seconds));
        cancel.store(true, Ordering::Relaxed);
    });
    let index = threads::all(|| workload.build(&spec));
    drop(building);
    index
}
