//! The recall of the graph and of each family of LSH, on three kinds of query that its tuning never saw.

use anyhow::Result;
use benches::files::read_file;
use benches::generate;
use metric_core::prelude::*;
use metric_search::Auto;

use crate::data::{Files, Load, Set};
use crate::markdown;
use crate::protocol::{Ask, timed};
use crate::threads;
use crate::truth::{Truth, ids};
use crate::workload::builder;

/// The queries of each kind.
const EACH: usize = 300;

#[rustfmt::skip]
pub const FAMILIES: &[(&str, Load)] = &[
    ("recall/bit-sampling-orb256", |files| mixed(files.bits("orb256")?).bits(Hamming)),
    ("recall/unary-sift128", |files| mixed(files.bytes("sift128")?).vectors(Manhattan)),
    ("recall/unary-tilehist64", |files| mixed(files.floats("tilehist64")?).vectors(Manhattan)),
    ("recall/euclidean-sift128", |files| mixed(files.bytes("sift128")?).vectors(Euclidean)),
    ("recall/angular-glosses384", |files| mixed(files.floats("glosses384")?).vectors(Angular)),
    ("recall/minhash-morgan2048", |files| mixed(files.bits("morgan2048")?).bits(Jaccard)),
    ("recall/graph-glosses384", |files| mixed(files.floats("glosses384")?).vectors(Angular)),
    ("recall/graph-sift128", |files| mixed(files.bytes("sift128")?).vectors(Euclidean)),
    ("recall/graph-fashion-mnist", |files| mixed(files.bytes("fashion-mnist")?).vectors(Euclidean)),
    ("recall/graph-tilehist64", |files| mixed(files.floats("tilehist64")?).vectors(Manhattan)),
    ("recall/graph-orb256", |files| mixed(files.bits("orb256")?).bits(Hamming)),
    ("recall/graph-morgan2048", |files| mixed(files.bits("morgan2048")?).bits(Jaccard)),
    ("recall/minhash-token-sets", |_| mixed(Set::made(10_000, generate::token_sets)).sets()),
];

/// At most 50,000 items, with near-duplicates, held-out items and strangers as the queries.
fn mixed<E: Copy>(set: Set<Vec<E>>) -> Set<Vec<E>> {
    let Set { items, queries } = set.first(50_000);
    let (near, far) = (generate::near_duplicates(&items, EACH), generate::strangers(&items, EACH));
    Set { queries: [&near, &queries[..EACH], &far].concat(), items }
}

pub fn run(name: &str, load: Load, files: &Files) -> Result<()> {
    let workload = &load(files)?;
    let truth =
        |ask: Ask| Truth::new(workload, ask.into(), f64::INFINITY).map(|truth| (ask, truth));
    let (first, tenth) = (truth(Ask::Nearest(1))?, truth(Ask::Nearest(10))?);
    let hundredth = truth(Ask::Nearest(100))?;
    let within = truth(Ask::Within(first.1.median_reach()))?;

    let columns =
        ["Asked for", "Query", "Near-duplicates", "Held out", "Far away", "Distances", "Met"];
    markdown::table(&format!("{name}: {} items", workload.items()), &columns);
    let index = if name.contains("graph") { "graph" } else { "lsh" };
    for recall in [0.8, 0.95, 0.99] {
        let index = threads::all(|| workload.build(&builder(&format!("{index}:{recall}"))?))?;
        for (ask, truth) in [&first, &tenth, &hundredth, &within] {
            let (mut cells, mut met, mut distances) = (Vec::new(), true, 0);
            for kind in 0..3 {
                let mut answers = Vec::new();
                for query in kind * EACH..(kind + 1) * EACH {
                    let (hits, stats) = index.answer((*ask).into(), query)?;
                    answers.push((query, ids(&hits)));
                    distances += stats.distances() as usize;
                }
                let score = truth.score(workload, answers);
                met &= score.recall() >= recall - 0.02;
                cells.push(format!("{:.3} of {}", score.recall(), score.wanted));
            }
            let (asked, distances) = (recall.to_string(), (distances / (3 * EACH)).to_string());
            let met = markdown::verdict(met);
            markdown::row(&[
                &asked,
                &markdown::ask(*ask),
                &cells[0],
                &cells[1],
                &cells[2],
                &distances,
                met,
            ]);
        }
    }
    Ok(())
}

/// The graph, asked for 0.95, on real questions and descriptions, on hits in other clusters, and on the items' own kind.
pub fn run_unlike_queries(files: &Files) -> Result<()> {
    const CLUSTER_COUNT: usize = 200;
    markdown::table(
        "recall/unlike-queries: asked for 0.95",
        &["Items", "Queries", "Request", "Recall", "µs"],
    );
    let nearest = |k: usize| (format!("k = {k}"), Request::nearest(k));

    let Set { items, queries: held_out } = files.floats("glosses384")?;
    let questions = read_file(&files.0.join("questions384.queries.npy"), None, <[f32]>::to_vec)?;
    let descriptions = files.floats("packages384")?.queries;
    let compute_midpoint =
        |pair: &[Vec<f32>]| pair[0].iter().zip(&pair[1]).map(|(a, b)| (a + b) / 2.0).collect();
    let midpoints: Vec<Vec<f32>> = held_out.windows(2).map(compute_midpoint).collect();
    let index =
        threads::all(|| Auto::builder().index("graph").build(Space::vectors(items, Angular)?))?;
    for (name, queries) in [
        ("held out", &held_out),
        ("questions", &questions),
        ("software descriptions", &descriptions),
        ("midpoints of two", &midpoints),
    ] {
        print_recalls(["glosses384", name], &index, queries, [1, 10, 100].map(nearest))?;
    }

    let Set { items, queries } =
        Set::made(40_000, |count| generate::gaussian_clusters(count, 128, CLUSTER_COUNT, 0.5));
    let index = Auto::builder().index("graph").build(Space::vectors(items, Euclidean)?)?;
    let in_half = Request::nearest(10).filter(|id| id % CLUSTER_COUNT < CLUSTER_COUNT / 2);
    let requests = [
        nearest(10),
        nearest(300),
        nearest(500),
        ("k = 10, in half of the clusters".into(), in_half),
    ];
    print_recalls(["200 clusters", "held out"], &index, &queries, requests)?;
    let far = generate::gaussian_clusters(EACH, 128, 1, 3.0);
    let radius = Scan::new(index.space().clone())?.nearest(&far[0], 20)?[19].distance;
    print_recalls(
        ["200 clusters", "far outside"],
        &index,
        &far,
        [("a radius".into(), Request::within(radius))],
    )
}

fn print_recalls<'a, M: Metric<[f32], Distance = f32>>(
    [items_name, queries_name]: [&str; 2],
    index: &Auto<[f32], M>,
    queries: &[Vec<f32>],
    requests: impl IntoIterator<Item = (String, Request<'a, f32>)>,
) -> Result<()> {
    let scan = Scan::new(index.space().clone())?;
    for (request_name, request) in requests {
        let (answers, seconds) = timed(|| index.search_batch(queries, &request));
        let mut found_count = 0;
        let mut expected_count = 0;
        for (answer, expected) in
            answers?.iter().zip(threads::all(|| scan.search_batch(queries, &request))?)
        {
            let radius = expected.neighbors.last().map_or(0.0, |hit| hit.distance);
            found_count += answer.neighbors.partition_point(|hit| hit.distance <= radius);
            expected_count += expected.neighbors.len();
        }
        let recall = format!("{:.3}", found_count as f64 / expected_count as f64);
        let microseconds = markdown::number(1e6 * seconds / queries.len() as f64);
        markdown::row(&[items_name, queries_name, &request_name, &recall, &microseconds]);
    }
    Ok(())
}
