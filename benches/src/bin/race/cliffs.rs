//! Every index on hostile data, queries, radii and filters. Only the slow cases are printed.

use anyhow::Result;
use benches::generate::{self, clustered, uniform};
use matrix_tlaesa::Tlaesa;
use metric_core::conformance::DirtyData;
use metric_core::prelude::*;
use metric_search::catalogue::INDEXES;

use crate::Settings;
use crate::closures::city_block;
use crate::contest::measure;
use crate::data::{Files, Load, Set};
use crate::markdown::{self, number, ratio};
use crate::protocol::{Ask, best_of, timed};
use crate::survey::build_within;
use crate::truth::Truth;
use crate::workload::{Index, Question, Workload};

const ITEMS: usize = 30_000;

#[rustfmt::skip]
pub const SHAPES: &[(&str, Load)] = &[
    ("cliffs/plane", |_| points(uniform, 2).vectors(Euclidean)),
    ("cliffs/far-queries", |_| far(points(uniform, 3)).vectors(Euclidean)),
    ("cliffs/far-closure", |_| far(points(uniform, 3)).closure("city-block", city_block)),
    ("cliffs/one-huge", |_| spoilt(points(uniform, 3), ITEMS, 1e30).vectors(Euclidean)),
    ("cliffs/missing", |files| spoilt(files.floats("tilehist64")?, 33, -9999.0).vectors(Euclidean)),
    ("cliffs/missing-manhattan", |_| spoilt(points(clustered, 16), 33, -9999.0).vectors(Manhattan)),
    ("cliffs/nine-values", |_| Set::made(ITEMS, nine_values).vectors(Euclidean)),
    ("cliffs/uniform", |_| points(uniform, 48).vectors(Euclidean)),
    ("cliffs/hashes", |_| Set::made(100_000, |n| generate::noise(n, 8)).bits(Hamming)),
    ("cliffs/words", |files| files.lines("words-en")?.first(ITEMS).strings(Levenshtein)),
    ("cliffs/sentences", |files| files.lines("glosses")?.first(10_000).strings(Levenshtein)),
    ("cliffs/sets", |files| files.lines("glosses")?.first(ITEMS).words()),
    ("cliffs/half-identical", |_| create_dirty(40_000, |data, count| data.create_half_identical(count)).vectors(Euclidean)),
    ("cliffs/heavy-tails", |_| create_dirty(50_000, |data, count| data.create_heavy_tailed(count)).vectors(InnerProduct)),
    ("cliffs/sentinels", |_| create_dirty(50_000, |data, count| data.create_with_sentinels(count)).vectors(Euclidean)),
    ("cliffs/descriptors", |files| files.bits("orb256")?.bits(Hamming)),
    ("cliffs/sparse-bits", |_| create_dirty(200_000, |data, count| data.create_sparse_bits(count)).bits(Hamming)),
    ("cliffs/urls", |files| add_affixes(files.lines("words-en")?, "https://example.org/item/", "").strings(Levenshtein)),
    ("cliffs/addresses", |files| add_affixes(files.lines("words-en")?, "", "@example.com").strings(Levenshtein)),
    ("cliffs/product-codes", |_| create_dirty(50_000, |data, count| data.create_product_codes(count)).strings(Levenshtein)),
    ("cliffs/sorted-words", |files| sort_items(files.lines("words-de")?).strings(Levenshtein)),
];

fn create_dirty<I>(count: usize, create: fn(&mut DirtyData<'_>, usize) -> Vec<I>) -> Set<I> {
    Set::made(count, |count| create(&mut DirtyData(&mut generate::rng()), count))
}

fn add_affixes(words: Set<String>, prefix: &str, suffix: &str) -> Set<String> {
    let mut set = words.first(50_000);
    set.items
        .iter_mut()
        .chain(&mut set.queries)
        .for_each(|word| *word = format!("{prefix}{word}{suffix}"));
    set
}

/// The first 50,000 in alphabetical order, which share their beginnings, and are unlike most queries.
fn sort_items(mut set: Set<String>) -> Set<String> {
    set.items.sort_unstable();
    set.first(50_000)
}

fn points(make: fn(usize, usize) -> Vec<Vec<f32>>, dimension: usize) -> Set<Vec<f32>> {
    Set::made(ITEMS, |count| make(count, dimension))
}

fn far(mut set: Set<Vec<f32>>) -> Set<Vec<f32>> {
    set.queries.iter_mut().for_each(|query| query[0] = 3.0);
    set
}

/// Puts a value in one of every so many items.
fn spoilt(mut set: Set<Vec<f32>>, every: usize, value: f32) -> Set<Vec<f32>> {
    set.items.iter_mut().step_by(every).enumerate().for_each(|(at, item)| item[at % 2] = value);
    set
}

fn nine_values(count: usize) -> Vec<Vec<f32>> {
    let values = uniform(9, 24);
    uniform(count, 1).iter().map(|x| values[(9.0 * x[0]) as usize].clone()).collect()
}

pub fn sweep(name: &str, workload: &Workload, settings: &Settings) -> Result<()> {
    let seconds = settings.seconds / 100.0;
    let solve = |question| anyhow::Ok((question, Truth::new(workload, question, 2.0 * seconds)?));
    let (first, ten) = (solve(Ask::Nearest(1).into())?, Question::from(Ask::Nearest(10)));
    let (near, wide) = (first.1.median_reach(), solve(Ask::Nearest(300).into())?.1.median_reach());
    let mut questions = vec![first];
    for question in [
        ten,
        Ask::Within(near / 8.0).into(),
        Ask::Within(near).into(),
        Ask::Within((near + wide) / 2.0).into(),
        Ask::Within(wide).into(),
        Question { every: 10, ..ten },
        Question { every: 1000, ..ten },
    ] {
        questions.push(solve(question)?);
    }

    // The catalogue begins with the scan, and then `Auto`.
    let time = |built: &Index, at: usize| {
        anyhow::Ok(measure(built, questions[at].0, &questions[at].1, seconds)?.0.micros())
    };
    let mut times = Vec::new();
    for index in INDEXES.iter().filter(|index| index.calls.is_empty()) {
        let Ok(built) = build_within(workload, index.name, settings.seconds) else { continue };
        let own = (0..questions.len()).map(|at| time(&built, at)).collect::<Result<Vec<_>>>()?;
        times.push((index, own, built));
    }
    let title = format!(
        "{name}: of {} cases, those over 2× the scan, or over 3× the best for auto",
        times.len() * questions.len()
    );
    markdown::table(&title, &["Query", "Index", "µs", "Against", "Slowdown"]);
    let mut worst_auto_ratio = 0.0_f64;
    for (at, (question, _)) in questions.iter().enumerate() {
        let exact = times.iter().filter(|it| it.0.is_exact);
        let best = exact.min_by(|a, b| a.1[at].total_cmp(&b.1[at])).unwrap_or(&times[0]);
        let against_scan = times.iter().map(|entry| (entry, &times[0], 2.0));
        for (entry, rival, most) in against_scan.chain(times.get(1).map(|auto| (auto, best, 3.0))) {
            let (mut own, mut other) = (entry.1[at], rival.1[at]);
            // The machine's speed drifts, so a suspect and its rival are timed again, in turns.
            for _ in 0..if own > 0.6 * most * other { 3 } else { 0 } {
                (own, other) = (own.min(time(&entry.2, at)?), other.min(time(&rival.2, at)?));
            }
            if entry.0.name == "auto" {
                worst_auto_ratio = worst_auto_ratio.max(own / other);
            }
            if own > most * other {
                let query = format!("{}, 1 in {}", markdown::ask(question.ask), question.every);
                markdown::row(&[
                    &query,
                    entry.0.name,
                    &number(own),
                    rival.0.name,
                    &ratio(own / other),
                ]);
            }
        }
    }
    markdown::row(&["the worst for auto", "auto", "", "the best", &ratio(worst_auto_ratio)]);
    Ok(())
}

/// Whole jobs that can go quadratic, each beside what it should be near.
pub fn jobs(files: &Files) -> Result<()> {
    markdown::table("cliffs/jobs", &["Job", "Seconds", "Beside", "Seconds", "Ratio"]);
    let row = |job, seconds: f64, beside, other: f64| {
        markdown::row(&[job, &number(seconds), beside, &number(other), &ratio(seconds / other)]);
    };
    let build = |points: &[Vec<f32>]| anyhow::Ok(Tlaesa::new(Space::vectors(points, Euclidean)?)?);

    let (small, large) = (build(&nine_values(ITEMS / 10))?, build(&nine_values(ITEMS))?);
    let graph = |index: &Tlaesa<_, _>| timed(|| index.neighbor_graph(5)).1;
    row("a k-NN graph of 30,000 copies of 9 points", graph(&large), "3,000", graph(&small));

    let index = build(&uniform(40_000, 16))?;
    let (groups, pairs) = (timed(|| index.groups(0.95)).1, timed(|| index.pairs(0.95).count()).1);
    row("the groups of 40,000 points that are one", groups, "their pairs", pairs);

    let space = Space::vectors(generate::noise(1200, 50_000), Euclidean)?;
    let scan = Scan::new(space.clone())?;
    let once = best_of(0.1, || drop(scan.nearest(&space[0], 10)));
    row("TLAESA on 1,200 × 50,000 bytes", timed(|| Tlaesa::new(space)).1, "a scan", once);

    let items = files.floats("glosses384")?.first(5000).items;
    let mut index = Updatable::new(build(&[])?);
    let (inserted, seconds) =
        timed(|| items.iter().try_for_each(|item| index.insert(item).map(drop)));
    inserted?;
    row("5,000 insertions of embeddings", seconds, "one build", timed(|| build(&items)).1);

    let names = files.names("cities")?.items;
    let time_join = |count: usize| {
        let index = metric_search::Auto::new(Space::strings(&names[..count], JaroWinkler)?)?;
        anyhow::Ok(timed(|| index.pairs(0.05).count()).1)
    };
    row(
        "the Jaro-Winkler pairs at 0.95 of 200,000 names",
        time_join(200_000)?,
        "20,000",
        time_join(20_000)?,
    );

    let long = files.lines("glosses")?.items[..900].concat();
    let edited = format!("x{}", long.replacen("th", "ht", 3));
    let (swaps, plain) = (
        Scan::new(Space::strings([&long], Damerau)?)?,
        Scan::new(Space::strings([&long], Levenshtein)?)?,
    );
    row(
        "Damerau within 8, on 50,000 letters",
        timed(|| swaps.within(&edited, 8)).1,
        "Levenshtein",
        timed(|| plain.within(&edited, 8)).1,
    );
    Ok(())
}
