//! Batches, updates and saving.

use std::fs::File;
use std::io::{BufReader, BufWriter, Write};

use anyhow::{Result, ensure};
use benches::generate;
use matrix_laesa::Laesa;
use matrix_tlaesa::Tlaesa;
use metric_core::Indexed;
use metric_core::algorithm::Algorithm;
use metric_core::items::{Item, Push};
use metric_core::prelude::*;
use rand::RngExt;
use tree_kd::KdTree;

use crate::data::Files;
use crate::markdown::{self, number, ratio};
use crate::protocol::{Ask, best_of, timed};
use crate::workload::builder;
use crate::{Settings, threads};

pub fn batches(settings: &Settings, files: &Files) -> Result<()> {
    let columns = ["Data", "Index", "One thread, µs/query", "Two threads", "Gain"];
    markdown::table("jobs/batches: k = 10, with a goal of 1.8×", &columns);
    let (pool, ask) = (threads::pool(2), Ask::Nearest(10));
    for (data, name, workload) in [
        ("words-en", "tlaesa", files.lines("words-en")?.strings(Levenshtein)?),
        ("sift128", "tlaesa", files.bytes("sift128")?.vectors(Euclidean)?),
        ("glosses384", "tlaesa", files.floats("glosses384")?.vectors(Angular)?),
        ("orb256", "scan", files.bits("orb256")?.bits(Hamming)?),
        ("cities", "kd", files.places("cities")?.repeat(100).sized(Haversine)?),
    ] {
        let (index, count) = (workload.build(&builder(name)?)?, workload.asked(ask).len());
        index.batch(ask.into(), count)?;
        let time = || {
            best_of(settings.seconds, || drop(index.batch(ask.into(), count))) * 1e6 / count as f64
        };
        let (one, two) = (time(), pool.install(time));
        markdown::row(&[data, name, &number(one), &number(two), &ratio(one / two)]);
    }
    Ok(())
}

pub fn time_joins(settings: &Settings, files: &Files) -> Result<()> {
    let columns = ["Data", "Job", "One thread, µs/item", "Two threads", "Speedup"];
    markdown::table("jobs/joins: without the build, with a goal of 1.8×", &columns);
    let pool = threads::pool(2);
    let embeddings = files.floats("packages384")?.vectors(Cosine)?;
    let words = files.lines("words-en")?.strings(Levenshtein)?;
    let cities = files.places("cities")?.sized(Haversine)?;
    for (data_name, workload, index_name, job) in [
        ("packages384", &embeddings, "auto", Ask::Graph(11)),
        ("packages384", &embeddings, "auto", Ask::Pairs(0.1)),
        ("words-en", &words, "auto:radius=2", Ask::Pairs(2.0)),
        ("cities", &cities, "auto", Ask::Graph(11)),
    ] {
        let index = workload.build(&builder(index_name)?)?;
        index.join(job, 0)?;
        let time_job = || {
            best_of(settings.seconds, || drop(index.join(job, 0))) * 1e6 / workload.items() as f64
        };
        let one_thread = time_job();
        let two_threads = pool.install(time_job);
        let speedup = ratio(one_thread / two_threads);
        markdown::row(&[
            data_name,
            &markdown::ask(job),
            &number(one_thread),
            &number(two_threads),
            &speedup,
        ]);
    }
    Ok(())
}

pub fn updates(settings: &Settings, files: &Files) -> Result<()> {
    let columns = ["Data", "Index", "µs/update", "Then µs/query", "Built afresh", "Slowdown"];
    markdown::table(
        "jobs/updates: k = 10 after 100,000 updates, with a goal of at most 3×",
        &columns,
    );
    let [items, queries] = &files.places("cities")?.spaces(|items| Space::new(items, Haversine))?;
    update("cities", Laesa::builder(), items, queries, settings)?;
    update("cities", Tlaesa::builder(), items, queries, settings)?;
    update("cities", KdTree::builder(), items, queries, settings)?;
    let [items, queries] =
        &files.lines("words-en")?.spaces(|items| Space::strings(items, Levenshtein))?;
    update("words-en", Laesa::builder(), items, queries, settings)?;
    update("words-en", Tlaesa::builder(), items, queries, settings)
}

/// Starts with half of the items, and then moves random ones in and out by turns.
fn update<T, M, B>(
    data: &str,
    builder: B,
    items: &Space<T, M>,
    queries: &Space<T, M>,
    settings: &Settings,
) -> Result<()>
where
    T: Item<Store: Push<T>> + ?Sized,
    M: Metric<T> + Copy,
    B: Builder<Structure: Algorithm>,
{
    const UPDATES: usize = 100_000;
    let build =
        |items: &[&T]| builder.build(Space::copied(items.iter().copied(), *queries.metric())?);
    let mut inside: Vec<_> = items.iter().collect();
    let mut outside = inside.split_off(items.len() / 2);
    let mut index = Updatable::new(build(&inside)?);
    let (mut ids, rng): (Vec<_>, _) = ((0..inside.len()).collect(), &mut generate::rng());
    let (outcome, seconds) = timed(|| {
        (0..UPDATES / 2).try_for_each(|_| {
            let (old, new) =
                (rng.random_range(0..inside.len()), rng.random_range(0..outside.len()));
            std::mem::swap(&mut inside[old], &mut outside[new]);
            index.remove(ids[old]);
            index.insert(inside[old]).map(|id| ids[old] = id)
        })
    });
    outcome?;

    let fresh = build(&inside)?;
    let micros = |index: &dyn MetricIndex<Item = T, Distance = M::Distance>| {
        let pass = || queries.iter().for_each(|query| drop(index.nearest(query, 10)));
        best_of(settings.seconds / 2.0, pass) * 1e6 / queries.len() as f64
    };
    for query in queries.iter() {
        let (after, afresh) = (index.nearest(query, 10)?, fresh.nearest(query, 10)?);
        let same = after.iter().map(|hit| hit.distance).eq(afresh.iter().map(|hit| hit.distance));
        ensure!(same, "{after:?} after the updates, but {afresh:?} when built afresh");
    }
    let (after, afresh, each) = (micros(&index), micros(&fresh), seconds * 1e6 / UPDATES as f64);
    markdown::row(&[
        data,
        name(&fresh),
        &number(each),
        &number(after),
        &number(afresh),
        &ratio(after / afresh),
    ]);
    Ok(())
}

fn name<T: Item + ?Sized, M, S: Algorithm>(_: &Indexed<T, M, S>) -> &'static str {
    S::NAME
}

pub fn saving(settings: &Settings, files: &Files) -> Result<()> {
    let columns =
        ["Build, s", "Save, s", "After a removal", "Load, s", "Loading's lead", "File ÷ memory"];
    markdown::table(
        "jobs/saving: TLAESA on fashion-mnist, with goals of 5× and at most 1.1",
        &columns,
    );
    let set = files.bytes("fashion-mnist")?;
    let (space, path) = (Space::vectors(&set.items, Euclidean)?, tempfile::NamedTempFile::new()?);
    let (index, build) = timed(|| Tlaesa::new(space));
    let index = index?;
    let mut file = BufWriter::new(File::create(&path)?);
    let (saved, save) = timed(|| anyhow::Ok((index.save(&mut file)?, file.flush()?)));
    saved?;

    let read =
        || anyhow::Ok(Tlaesa::<[u8], _>::load(BufReader::new(File::open(&path)?), Euclidean)?);
    let (loaded, load) = (read()?, best_of(settings.seconds, || drop(read())));
    for query in &set.queries {
        ensure!(
            loaded.nearest(query, 10)? == index.nearest(query, 10)?,
            "the loaded index differs"
        );
    }
    let memory = index.space().items().as_flat().len() + index.bytes();
    let size = path.as_file().metadata()?.len() as f64 / memory as f64;
    let mut index = Updatable::new(index);
    index.remove(0);
    let file = tempfile::tempfile()?;
    let (saved, save_after_removal) = timed(|| index.save(file));
    saved?;
    markdown::row(&[
        &number(build),
        &number(save),
        &number(save_after_removal),
        &number(load),
        &ratio(build / load),
        &number(size),
    ]);
    Ok(())
}
