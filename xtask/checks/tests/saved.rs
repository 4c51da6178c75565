//! Files saved in each format still load and answer. Never rewrite one.

use std::fmt::Debug;
use std::path::Path;

use metric_core::algorithm::{Rng, TypedAlgorithm};
use metric_core::items::{Item, Push};
use metric_core::{Indexed, prelude::*};
use rand::{RngExt, SeedableRng};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// The same numbers for ever, which no library's generator promises.
fn codes() -> impl Iterator<Item = u64> {
    (1..=60_u64).map(|i| (i * i).wrapping_mul(0x9e37_79b9_7f4a_7c15).rotate_left(i as u32))
}

fn words<M: Metric<str>>(metric: M) -> Space<str, M> {
    Space::strings(codes().map(|code| format!("é{:o}", code >> 50)), metric).unwrap()
}

fn points<E: From<u8> + Clone + Send + Sync, M: Metric<[E]>>(
    dimension: usize,
    metric: M,
) -> Space<[E], M> {
    let point = |code: u64| code.to_be_bytes().map(E::from)[..dimension].to_vec();
    Space::vectors(codes().map(point), metric).unwrap()
}

fn bits<M: Metric<Bits>>(metric: M) -> Space<Bits, M> {
    Space::bits(codes().map(u64::to_le_bytes), metric).unwrap()
}

fn sets() -> Space<TokenSet, Jaccard> {
    let tokens = |code: u64| code.to_le_bytes().map(|byte| (byte % 20).to_string());
    Space::sets(codes().map(tokens), Jaccard).unwrap()
}

/// Enough items, under a costly enough metric, for a graph to be built.
fn line() -> Space<f64, impl Metric<f64> + Copy> {
    Space::new(
        (0..500).map(|x| f64::from(x * x)),
        metric_fn_unchecked(|a: &f64, b: &f64| (a - b).abs()),
    )
    .unwrap()
}

fn places() -> Space<LatLon, Haversine> {
    let place = |code| LatLon { lat: (code % 180) as f64 - 90.0, lon: (code >> 56) as f64 - 128.0 };
    Space::new(codes().map(place), Haversine).unwrap()
}

/// The kept file of each format that had this index. With `ADD_SAVED_FILES` set, `save` makes one in
/// today's format if it is missing.
fn kept(name: &str, save: impl Fn(&mut Vec<u8>)) -> Vec<Vec<u8>> {
    let path = |format| {
        Path::new(env!("CARGO_MANIFEST_DIR")).join(format!("tests/format-{format}/{name}.index"))
    };
    if std::env::var_os("ADD_SAVED_FILES").is_some() && !path(2).exists() {
        let mut file = Vec::new();
        save(&mut file);
        std::fs::write(path(2), file).unwrap();
    }
    let first =
        if ["auto", "deletions", "graph", "inverted", "refine"].contains(&name) { 2 } else { 1 };
    (first..=2).map(|format| std::fs::read(path(format)).expect(name)).collect()
}

/// Gives `load` the file with random changes behind a right checksum. It may fail, but not panic.
fn fuzz(file: &[u8], load: &dyn Fn(&[u8])) {
    let number = |name| std::env::var(name).ok().map(|value| value.parse().expect(name));
    let rng = &mut Rng::seed_from_u64(number("CONFORMANCE_SEED").unwrap_or(0));
    for _ in 0..number("FUZZ_ROUNDS").unwrap_or(200) {
        let mut forged = file[..file.len() - 4].to_vec();
        for _ in 0..rng.random_range(1..4) {
            // The names and settings come first, and would be hit too seldom.
            let end = forged.len().min([200, usize::MAX][rng.random_range(0..2)]);
            let (start, byte) = (rng.random_range(12..end), [0, 0xff, b'9', rng.random()]);
            let length = [1, 1, 9][rng.random_range(0..3)];
            forged[start..end.min(start + length)].fill(byte[rng.random_range(0..4)]);
        }
        forged.extend(crc32fast::hash(&forged).to_le_bytes());
        load(&forged);
    }
}

fn check<T, M, B>(name: &str, builder: B, space: Space<T, M>)
where
    T: Item<Store: Push<T> + Serialize + DeserializeOwned> + PartialEq + Debug + ?Sized,
    M: Metric<T> + Copy,
    B: Builder + Serialize + DeserializeOwned + Debug,
    B::Structure: TypedAlgorithm<T, M> + Serialize + DeserializeOwned,
{
    let (builder, metric) = (builder.seed(7), *space.metric());
    let load = |file: &[u8]| Indexed::<T, M, B::Structure>::load(file, metric);
    for file in kept(name, |file| builder.build(space.clone()).unwrap().save(file).unwrap()) {
        let index = load(&file).unwrap();
        assert!(index.space().iter().eq(space.iter()), "the items differ");
        assert_eq!(format!("{:?}", index.settings()), format!("{builder:?}"));
        let (scan, k) = (Scan::new(space.clone()).unwrap(), if index.is_exact() { 5 } else { 1 });
        for query in space.iter() {
            assert_eq!(index.nearest(query, k).unwrap(), scan.nearest(query, k).unwrap());
        }
        fuzz(&file, &|forged| drop(load(forged).and_then(|index| index.nearest(&space[0], 5))));
    }
}

macro_rules! saved {
    ($($name:ident: $builder:expr, $space:expr;)+) => {
        $(#[test]
        fn $name() {
            check(stringify!($name), $builder, $space);
        })+
    };
}

saved! {
    scan: Scan::builder(), bits(Jaccard);
    laesa: matrix_laesa::Laesa::builder().pivots(8), words(Levenshtein);
    tlaesa: matrix_tlaesa::Tlaesa::builder().pivots(4), points::<f32, _>(8, Euclidean);
    aesa: matrix_aesa::Aesa::builder(), words(Levenshtein);
    shapiro: matrix_shapiro::Shapiro::builder().pivots(4), points::<u8, _>(8, Manhattan);
    orchard: walk_orchard::Orchard::builder().list_length(6), words(Levenshtein);
    hierarchical_orchard: walk_orchard::HierarchicalOrchard::builder().list_length(6), places();
    satree: walk_satree::SaTree::builder(), sets();
    delaunay: walk_delaunay::Delaunay::builder(), points::<f64, _>(2, Euclidean);
    graph: walk_graph::Graph::builder().recall(0.9), line();
    lsh: hash_lsh::Lsh::builder().recall(0.9), sets();
    multi_index: hash_lsh::MultiIndex::builder(), Space::new(codes(), Hamming).unwrap();
    deletions: hash_deletion::Deletions::builder().radius(1), words(Levenshtein);
    inverted: list_inverted::Inverted::builder(), sets();
    refine: list_refine::Refine::builder(), words(JaroWinkler);
    auto: metric_search::Auto::builder().radius(0.5), places();
    kd: tree_kd::KdTree::builder(), places();
    ball: tree_ball::BallTree::builder(), words(Damerau);
    sr: tree_sr::SrTree::builder(), points::<f32, _>(3, Euclidean);
    quad: tree_quad::QuadTree::builder(), points::<f64, _>(2, Euclidean);
}

#[test]
fn updatable() {
    type Index = Updatable<matrix_laesa::Laesa<str, Levenshtein>>;
    let space = words(Levenshtein);
    let files = kept("updatable", |file| {
        let mut index = Index::new(matrix_laesa::Laesa::new(space.clone()).unwrap());
        index.extend(["kept", "removed"]).unwrap();
        assert!(index.remove(3) && index.remove(61));
        index.save(file).unwrap();
    });

    for file in files {
        let mut index = Index::load(&file[..], Levenshtein).unwrap();
        assert!(index.ids().eq((0..=60).filter(|&id| id != 3)));
        assert!((0..60).all(|id| index.get(id) == space.get(id).filter(|_| id != 3)));
        assert_eq!(index.nearest("kelp", 1).unwrap(), [Neighbor { id: 60, distance: 2 }]);
        assert_eq!(index.insert("new").unwrap(), 62);
        fuzz(&file, &|forged| {
            drop(Index::load(forged, Levenshtein).and_then(|it| it.nearest("a", 5)))
        });
    }
}

/// The distance samples in these files have the prefix bonus at a Jaro similarity of exactly 0.7.
#[test]
fn jaro_winkler_files_load_with_the_corrected_distance() {
    let expected = [Neighbor { id: 0, distance: 0.0 }, Neighbor { id: 1, distance: 1.0 - 0.7 }];
    let file = include_bytes!("format-2/jaro-threshold.index");
    let index = Scan::<str, _>::load(&file[..], JaroWinkler).unwrap();
    assert_eq!(index.nearest("martin", 2).unwrap(), expected);

    let file = include_bytes!("format-2/jaro-threshold-record.index");
    let record = Record::new().field(|name: &String| name.as_str(), JaroWinkler, 1.0).unwrap();
    let index = Scan::<String, _>::load(&file[..], record).unwrap();
    assert_eq!(index.nearest(&"martin".into(), 2).unwrap(), expected);
}
