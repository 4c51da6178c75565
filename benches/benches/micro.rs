//! Metrics, builds and queries on generated data: `cargo bench -p benches --bench micro`.

use std::hint::black_box;

use benches::generate;
use criterion::{Criterion, criterion_group, criterion_main};
use matrix_laesa::Laesa;
use matrix_tlaesa::Tlaesa;
use metric_core::algorithm::{Structure, TypedAlgorithm};
use metric_core::items::Item;
use metric_core::prelude::*;
use tree_kd::KdTree;

fn distance<T: Item + ?Sized, M: Metric<T>>(c: &mut Criterion, data: &str, space: Space<T, M>) {
    let metric = space.metric();
    c.bench_function(&format!("distance/{}/{data}", metric.name()), |bencher| {
        let mut pairs = space.iter().zip(space.iter().skip(1)).cycle();
        bencher.iter(|| pairs.next().map(|(a, b)| metric.distance(black_box(a), black_box(b))));
    });
}

fn metrics(c: &mut Criterion) {
    let rows = generate::clustered(256, 128);
    distance(c, "128", Space::vectors(&rows, Euclidean).unwrap());
    distance(c, "128", Space::vectors(&rows, Angular).unwrap());
    distance(c, "128", Space::vectors(&rows, JensenShannon).unwrap());
    distance(c, "256", Space::bits(generate::bit_strings(256, 32), Hamming).unwrap());
    distance(c, "tokens", Space::sets(generate::token_sets(256), Jaccard).unwrap());
    distance(c, "words", Space::strings(generate::words(256), Levenshtein).unwrap());
    distance(c, "proteins", Space::strings(generate::proteins(256), Levenshtein).unwrap());
}

fn index<T, M, B>(c: &mut Criterion, data: &str, builder: B, [items, queries]: &[Space<T, M>; 2])
where
    T: Item + ?Sized,
    M: Metric<T>,
    B: Builder<Structure: TypedAlgorithm<T, M>>,
{
    let (name, build) = (B::Structure::NAME, || builder.build(items.clone()).unwrap());
    c.bench_function(&format!("build/{name}/{data}"), |bencher| bencher.iter(build));
    let index = build();
    c.bench_function(&format!("nearest/{name}/{data}"), |bencher| {
        let mut queries = queries.iter().cycle();
        bencher.iter(|| queries.next().map(|query| index.nearest(query, 10).unwrap()));
    });
}

fn indexes(c: &mut Criterion) {
    const ITEMS: usize = 20_000;
    let words = generate::words(ITEMS + 1000);
    let words =
        [&words[..ITEMS], &words[ITEMS..]].map(|part| Space::strings(part, Levenshtein).unwrap());
    index(c, "words", Scan::builder(), &words);
    index(c, "words", Laesa::builder(), &words);
    index(c, "words", Tlaesa::builder(), &words);

    let rows = generate::tabular(ITEMS + 1000, 8);
    let rows =
        [&rows[..ITEMS], &rows[ITEMS..]].map(|part| Space::vectors(part, Euclidean).unwrap());
    index(c, "tabular", Scan::builder(), &rows);
    index(c, "tabular", Tlaesa::builder(), &rows);
    index(c, "tabular", KdTree::builder(), &rows);
}

criterion_group!(all, metrics, indexes);
criterion_main!(all);
