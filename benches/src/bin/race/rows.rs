//! The rows of the race.

use benches::generate;
use metric_core::prelude::*;

use crate::closures::{city_block, frechet};
use crate::data::{Load, Set};
use crate::protocol::Ask::{self, Graph, Nearest, Pairs, Within};
use crate::workload::Question;

/// Rows that share their data, and so their builds.
pub struct Race {
    pub name: &'static str,
    pub load: Load,
    pub rows: Vec<Row>,
}

/// Contenders are named with spaces between them.
pub struct Row {
    pub ask: Ask,
    /// The fastest of these stands for us.
    pub ours: &'static str,
    pub rivals: &'static str,
    /// The lead that we aim at over the fastest rival.
    pub goal: f64,
    /// Reported, but not rivals: they do another job.
    pub beside: &'static str,
    /// What a peer's setting must reach. Exact peers are allowed their rounding.
    pub recall: f64,
    /// Whether a peer must reach the recall that we do, in place of that.
    pub matches_recall: bool,
    /// The time that the scan gets to find the true answers, as a multiple of `--seconds`.
    pub patience: f64,
    /// How many queries we ask in one call.
    pub batch: usize,
}

impl Row {
    pub fn name(&self, race: &Race) -> String {
        match self.ask {
            Nearest(k) if self.batch > 1 => format!("{}/k{k}-by{}", race.name, self.batch),
            Nearest(k) if self.matches_recall => format!("{}/k{k}-at{}", race.name, self.recall),
            Nearest(k) => format!("{}/k{k}", race.name),
            Graph(k) => format!("{}/graph{}", race.name, k - 1),
            Within(radius) => format!("{}/r{radius}", race.name),
            Pairs(radius) => format!("{}/pairs{radius}", race.name),
        }
    }

    pub fn question(&self) -> Question {
        Question { batch: self.batch, ..self.ask.into() }
    }

    fn by(self, batch: usize) -> Self {
        Self { batch, ..self }
    }

    fn beside(self, beside: &'static str) -> Self {
        Self { beside, ..self }
    }

    fn matched(self, recall: f64) -> Self {
        Self { matches_recall: true, ..self.recall(recall) }
    }

    /// A recall is measured on more queries than agreement needs.
    fn recall(self, recall: f64) -> Self {
        Self { recall, patience: 12.0, ..self }
    }
}

fn row(ask: Ask, ours: &'static str, goal: f64, rivals: &'static str) -> Row {
    Row {
        ask,
        ours,
        rivals,
        goal,
        beside: "",
        recall: 0.99,
        matches_recall: false,
        patience: 3.0,
        batch: 1,
    }
}

fn race<const N: usize>(name: &'static str, load: Load, rows: [Row; N]) -> Race {
    Race { name, load, rows: rows.into() }
}

fn cube(count: usize, dimension: usize) -> Set<Vec<f32>> {
    Set::made(count, |n| generate::uniform(n, dimension))
}

fn graph_rows() -> [Row; 3] {
    [
        row(Nearest(10), "graph:0.95", 1.5, "symphonyqg faiss-hnsw").matched(0.95),
        row(Nearest(100), "graph:0.95", 1.0, "symphonyqg faiss-hnsw").matched(0.95),
        row(Nearest(10), "graph:0.99", 1.0, "symphonyqg faiss-hnsw").matched(0.99),
    ]
}

fn similarity_rows() -> [Row; 2] {
    [row(Within(0.1), "auto", 20.0, "rapidfuzz"), row(Nearest(5), "auto", 2.0, "rapidfuzz")]
}

const PIVOTS: &str = "laesa tlaesa";
const TREES: &str = "kd ball sr quad";

#[rustfmt::skip]
pub fn races() -> Vec<Race> {
    vec![
        race("pivots/words-en", |files| files.lines("words-en")?.strings(Levenshtein), [
            row(Nearest(1), PIVOTS, 10.0, "rapidfuzz acap").beside("scan"),
            row(Nearest(10), PIVOTS, 2.0, "rapidfuzz acap").beside("scan"),
        ]),
        race("pivots/rrna16s", |files| files.sequences("rrna16s")?.strings(Levenshtein), [
            row(Nearest(1), PIVOTS, 8.0, "rapidfuzz").beside("scan"),
        ]),
        race("pivots/tilehist64-euclidean", |files| files.floats("tilehist64")?.vectors(Euclidean), [
            row(Nearest(10), PIVOTS, 7.0, "nmslib pynear scipy faiss-panorama faiss-ivf-panorama faiss-flat").beside("scan"),
        ]),
        race("pivots/tilehist64-manhattan", |files| files.floats("tilehist64")?.vectors(Manhattan), [
            row(Nearest(10), PIVOTS, 4.0, "nmslib pynear scipy").beside("scan"),
        ]),
        race("pivots/tilehist64-js", |files| files.floats("tilehist64")?.vectors(JensenShannon), [
            row(Nearest(10), PIVOTS, 5.0, "nmslib").beside("scan"),
        ]),
        race("pivots/fashion-mnist", |files| files.bytes("fashion-mnist")?.vectors(Euclidean), [
            row(Nearest(10), PIVOTS, 5.0, "faiss-flat faiss-panorama faiss-ivf-panorama").beside("scan"),
        ]),
        race("pivots/sift128", |files| files.bytes("sift128")?.vectors(Euclidean), [
            row(Nearest(10), PIVOTS, 2.0, "faiss-flat faiss-panorama faiss-ivf-panorama").beside("scan"),
        ]),
        race("pivots/glosses384", |files| files.floats("glosses384")?.vectors(Angular), [
            row(Nearest(10), PIVOTS, 2.0, "faiss-flat faiss-panorama faiss-ivf-panorama").beside("scan"),
        ]),

        race("strings/words-en", |files| files.lines("words-en")?.strings(Levenshtein), [
            row(Within(1.0), "auto:radius=1", 3.0, "symscan fst bk-tree").beside("symspell tlaesa"),
            row(Within(2.0), "auto:radius=2", 3.0, "symscan fst bk-tree").beside("symspell tlaesa"),
            row(Pairs(1.0), "auto:radius=1", 2.0, "symscan"),
            row(Pairs(2.0), "auto:radius=2", 2.0, "symscan"),
            row(Nearest(1), "auto", 10.0, "rapidfuzz").beside("tlaesa"),
        ]),
        race("strings/cdr3", |files| files.lines("cdr3")?.strings(Levenshtein), [
            row(Pairs(1.0), "auto:radius=1", 2.0, "symscan"),
            row(Pairs(2.0), "auto:radius=2", 2.0, "symscan"),
        ]),
        race("strings/packages", |files| files.lines("packages")?.strings(Levenshtein), [
            row(Within(4.0), "auto:radius=4", 50.0, "rapidfuzz"),
        ]),
        race("strings/words-de", |files| files.lines("words-de")?.strings(Levenshtein), [
            row(Within(1.0), "auto:radius=1", 3.0, "symscan"),
            row(Within(2.0), "auto:radius=2", 3.0, "symscan"),
        ]),
        race("strings/glosses", |files| files.lines("glosses")?.strings(Levenshtein), [
            row(Within(4.0), "auto:radius=4", 50.0, "rapidfuzz"),
        ]),
        race("sets/glosses", |files| files.lines("glosses")?.words(), [
            row(Pairs(0.2), "auto", 0.0, ""),
            row(Within(0.2), "auto", 100.0, "scan"),
            row(Nearest(10), "auto", 10.0, "scan"),
        ]),
        race("sets/token-sets", |_| Set::made(200_000, generate::token_sets).sets(), [
            row(Within(0.3), "auto", 2.0, "gaoya").recall(0.95),
        ]),
        race("sets/morgan2048", |files| files.bits("morgan2048")?.bits(Jaccard), [
            row(Within(0.3), "auto", 15.0, "scan popcount"),
            row(Nearest(10), "auto", 5.0, "scan popcount"),
        ]),

        race("batches/glosses384", |files| files.floats("glosses384")?.vectors(Angular), [
            row(Nearest(10), "auto", 4.0, "faiss-flat").by(1000).beside("scan"),
            row(Nearest(100), "auto", 2.0, "faiss-flat").by(1000),
            row(Nearest(10), "auto", 0.0, "").by(64),
            row(Nearest(10), "auto", 0.0, "").by(8),
            row(Nearest(10), "auto", 1.3, "faiss-flat"),
        ]),
        race("batches/packages384", |files| files.floats("packages384")?.vectors(Cosine), [
            row(Nearest(10), "auto", 3.0, "faiss-flat").by(1000),
            row(Graph(11), "auto", 4.0, "faiss-flat"),
            row(Pairs(0.1), "auto:radius=0.1", 15.0, "faiss-flat").beside("auto"),
        ]),
        race("batches/packages768", |files| files.floats("packages768")?.vectors(Cosine), [
            row(Nearest(10), "auto", 3.0, "faiss-flat").by(1000),
        ]),
        race("batches/million", |_| Set::made(1_000_000, |n| generate::embeddings(n, 128)).vectors(Euclidean), [
            row(Nearest(10), "auto", 4.0, "faiss-flat").by(1000),
        ]),
        race("batches/sift128", |files| files.bytes("sift128")?.vectors(Euclidean), [
            row(Nearest(10), "auto", 4.0, "faiss-flat").by(1000),
            row(Nearest(10), "auto", 0.0, "").by(64),
        ]),
        race("batches/fashion-mnist", |files| files.bytes("fashion-mnist")?.vectors(Euclidean), [
            row(Nearest(10), "auto", 6.0, "faiss-flat").by(1000),
            row(Nearest(10), "auto", 0.0, "").by(64),
        ]),
        race("batches/tilehist64", |files| files.floats("tilehist64")?.vectors(Euclidean), [
            row(Nearest(10), "auto", 0.0, "").by(1000),
            row(Nearest(10), "auto", 0.0, ""),
        ]),
        race("batches/orb256", |files| files.bits("orb256")?.bits(Hamming), [
            row(Nearest(2), "auto", 2.5, "faiss-binary").by(1000),
        ]),

        race("similar/glosses-levenshtein", |files| files.lines("glosses")?.strings(NormalizedLevenshtein), similarity_rows()),
        race("similar/glosses-indel", |files| files.lines("glosses")?.strings(NormalizedIndel), similarity_rows()),
        race("similar/glosses-jaro-winkler", |files| files.lines("glosses")?.strings(JaroWinkler), similarity_rows()),
        race("similar/cities-levenshtein", |files| files.names("cities")?.strings(NormalizedLevenshtein), similarity_rows()),
        race("similar/cities-indel", |files| files.names("cities")?.strings(NormalizedIndel), similarity_rows()),
        race("similar/cities-jaro-winkler", |files| files.names("cities")?.strings(JaroWinkler), similarity_rows()),
        race("similar/product", |files| files.floats("glosses384")?.lengthened().vectors(InnerProduct), [
            row(Nearest(10), "auto", 3.0, "faiss-flat").by(1000).beside("graph"),
        ]),
        race("similar/cosine", |files| files.floats("glosses384")?.vectors(Cosine), [
            row(Nearest(10), "auto", 4.0, "faiss-flat").by(1000).beside("graph"),
        ]),
        race("similar/records", |files| files.records(), [
            row(Within(0.15), "auto", 10.0, "scan"),
        ]),

        race("graphs/glosses384", |files| files.floats("glosses384")?.vectors(Angular), graph_rows()),
        race("graphs/sift128", |files| files.bytes("sift128")?.vectors(Euclidean), graph_rows()),
        race("graphs/fashion-mnist", |files| files.bytes("fashion-mnist")?.vectors(Euclidean), graph_rows()),
        race("graphs/all-of-glosses384", |files| files.floats("glosses384")?.vectors(Angular), [
            row(Graph(11), "graph:0.95", 3.0, "pynndescent").recall(0.95),
        ]),
        race("graphs/rrna16s", |files| files.sequences("rrna16s")?.strings(Levenshtein), [
            row(Nearest(10), "graph", 1.0, "tlaesa").recall(0.95),
        ]),
        race("graphs/costly-closure", |_| Set::made(50_000, generate::tracks).closure("frechet", frechet), [
            row(Nearest(10), "graph", 1.0, "tlaesa").recall(0.95),
        ]),
        race("graphs/orb256", |files| files.bits("orb256")?.bits(Hamming), [
            row(Nearest(10), "graph", 1.0, "lsh:0.95 tlaesa").recall(0.95).beside("auto:0.95"),
        ]),
        race("graphs/million", |_| Set::made(1_000_000, |n| generate::embeddings(n, 128)).vectors(Euclidean), [
            row(Nearest(10), "graph", 4.0, "faiss-hnsw").matched(0.95),
        ]),

        race("walks/words-en", |files| files.lines("words-en")?.strings(Levenshtein), [
            row(Nearest(1), "satree", 1.0, "vpsearch acap"),
            row(Nearest(10), "satree", 1.0, "vpsearch acap"),
        ]),
        race("walks/tilehist64", |files| files.floats("tilehist64")?.vectors(Euclidean), [
            row(Nearest(10), "satree", 1.0, "vpsearch acap pynear"),
        ]),
        race("walks/million-in-the-plane", |_| cube(1_000_000, 2).vectors(Euclidean), [
            row(Nearest(1), "delaunay", 1.0, "spade").beside("kd"),
        ]),
        race("quadratic/cube12", |_| cube(10_000, 12).vectors(Manhattan), [
            row(Nearest(1), "aesa", 0.0, "").beside("tlaesa scan"),
        ]),
        race("quadratic/plane-50000", |_| cube(50_000, 2).vectors(Euclidean), [
            row(Nearest(1), "orchard", 0.0, "").beside("scan"),
        ]),
        race("quadratic/plane-20000", |_| cube(20_000, 2).vectors(Euclidean), [
            row(Nearest(1), "orchard-hierarchical", 0.0, "").beside("orchard scan"),
        ]),

        race("hashing/phash64", |files| files.codes("phash64")?.sized(Hamming), [
            row(Within(8.0), "multi-index", 5.0, "mih-rs popcount faiss-binary").beside("tlaesa scan"),
            row(Nearest(1), "multi-index", 3.0, "mih-rs popcount pynear").beside("tlaesa scan"),
            row(Pairs(8.0), "multi-index", 5.0, "mih-rs"),
        ]),
        race("hashing/orb256", |files| files.bits("orb256")?.bits(Hamming), [
            row(Nearest(1), "lsh:0.9", 3.0, "faiss-multihash popcount").recall(0.9).beside("multi-index tlaesa scan"),
        ]),
        race("hashing/sift128", |files| files.bytes("sift128")?.vectors(Euclidean), [
            row(Nearest(10), "lsh:0.9", 2.0, "faiss-lsh").recall(0.9).beside("faiss-hnsw tlaesa"),
        ]),
        race("hashing/fashion-mnist", |files| files.bytes("fashion-mnist")?.vectors(Euclidean), [
            row(Nearest(10), "lsh:0.9", 2.0, "faiss-lsh").recall(0.9).beside("faiss-hnsw tlaesa"),
        ]),
        race("hashing/token-sets", |_| Set::made(200_000, generate::token_sets).sets(), [
            row(Within(0.3), "lsh:0.95", 2.0, "gaoya").recall(0.95).beside("tlaesa"),
        ]),

        race("trees/cities", |files| files.places("cities")?.sized(Haversine), [
            row(Nearest(1), "kd", 1.2, "kiddo").beside("quad sr tlaesa"),
            row(Nearest(10), "kd", 1.7, "kiddo").beside("quad sr tlaesa"),
            row(Graph(11), "auto", 4.0, "pykdtree"),
        ]),
        race("trees/clusters", |_| Set::made(56_000, |n| generate::gaussian_clusters(n, 3, 200, 0.03)).vectors(Euclidean), [
            row(Pairs(0.015), "auto", 2.0, "scipy"),
            row(Pairs(0.03), "auto", 2.0, "scipy"),
        ]),
        race("trees/ball-cities", |files| files.places("cities")?.sized(Haversine), [
            row(Nearest(10), "ball", 3.0, "sklearn"),
        ]),
        race("trees/ball-tilehist64", |files| files.floats("tilehist64")?.vectors(Euclidean), [
            row(Nearest(10), "ball", 3.0, "sklearn"),
        ]),
        race("trees/million-shuffled", |_| cube(1_000_000, 3).vectors(Euclidean), [
            row(Nearest(1), TREES, 0.0, ""),
        ]),
        race("trees/million-sorted", |_| cube(1_000_000, 3).sorted().vectors(Euclidean), [
            row(Nearest(1), TREES, 0.0, ""),
        ]),

        race("breadth/words-de", |files| files.lines("words-de")?.strings(Levenshtein), [
            row(Nearest(10), PIVOTS, 2.0, "rapidfuzz").beside("scan"),
        ]),
        race("breadth/proteins", |_| Set::made(10_000, generate::proteins).strings(Levenshtein), [
            row(Nearest(1), PIVOTS, 2.0, "rapidfuzz").beside("scan"),
        ]),
        race("breadth/uniprot", |files| files.sequences("uniprot")?.strings(Levenshtein), [
            row(Nearest(1), "auto", 2.0, "rapidfuzz").beside("scan"),
        ]),
        race("breadth/landsat36", |files| files.floats("landsat36")?.vectors(Manhattan), [
            row(Nearest(5), "auto", 2.0, "pynear scipy").beside("scan kd"),
        ]),
        race("breadth/tabular8", |_| Set::made(200_000, |n| generate::tabular(n, 8)).vectors(Euclidean), [
            row(Nearest(10), "laesa tlaesa kd", 2.0, "kiddo pynear scipy").beside("scan"),
        ]),
        race("breadth/tabular40", |_| Set::made(200_000, |n| generate::tabular(n, 40)).vectors(Euclidean), [
            row(Nearest(10), "laesa tlaesa kd", 2.0, "pynear scipy faiss-flat faiss-panorama faiss-ivf-panorama").beside("scan"),
        ]),
        race("breadth/costly-closure", |_| Set::made(50_000, generate::tracks).closure("frechet", frechet), [
            row(Nearest(10), PIVOTS, 2.0, "vpsearch acap").beside("scan"),
        ]),
        race("breadth/cheap-closure", |_| Set::made(200_000, |n| generate::tabular(n, 16)).closure("city-block", city_block), [
            row(Nearest(10), PIVOTS, 2.0, "vpsearch acap").beside("scan"),
        ]),

        race("uniform/laesa-euclidean64", |_| cube(50_000, 64).vectors(Euclidean), [
            row(Nearest(10), "laesa", LEVEL, "scan"),
        ]),
        race("uniform/tlaesa-euclidean64", |_| cube(50_000, 64).vectors(Euclidean), [
            row(Nearest(10), "tlaesa", LEVEL, "scan"),
        ]),
        race("uniform/laesa-manhattan64", |_| cube(50_000, 64).vectors(Manhattan), [
            row(Nearest(10), "laesa", LEVEL, "scan"),
        ]),
        race("uniform/tlaesa-manhattan64", |_| cube(50_000, 64).vectors(Manhattan), [
            row(Nearest(10), "tlaesa", LEVEL, "scan"),
        ]),
        race("uniform/lsh-euclidean64", |_| cube(50_000, 64).vectors(Euclidean), [
            row(Nearest(10), "lsh", LEVEL, "scan").recall(0.95),
        ]),
        race("uniform/lsh-hamming256", |_| Set::made(100_000, |n| generate::noise(n, 32)).bits(Hamming), [
            row(Nearest(10), "lsh", LEVEL, "scan").recall(0.95),
        ]),
        race("uniform/multi-index256", |_| Set::made(100_000, |n| generate::noise(n, 32)).bits(Hamming), [
            row(Nearest(10), "multi-index", LEVEL, "scan"),
        ]),

        race("defaults/words-de", |files| files.lines("words-de")?.first(100_000).strings(Levenshtein), [
            row(Nearest(1), "tlaesa", LEVEL, PICKED),
        ]),
        race("defaults/morgan2048", |files| files.bits("morgan2048")?.bits(Jaccard), [
            row(Nearest(10), "tlaesa", LEVEL, PICKED),
        ]),
        race("defaults/tabular40", |_| Set::made(100_000, |n| generate::tabular(n, 40)).vectors(Manhattan), [
            row(Nearest(10), "tlaesa", LEVEL, PICKED),
        ]),
        race("defaults/glosses384", |files| files.floats("glosses384")?.first(20_000).vectors(Angular), [
            row(Nearest(10), "tlaesa", LEVEL, PICKED),
        ]),
        race("defaults/costly-closure", |_| Set::made(20_000, generate::tracks).closure("frechet", frechet), [
            row(Nearest(10), "tlaesa", LEVEL, PICKED),
        ]),
    ]
}

/// The goal of taking at most 1.5 times as long.
const LEVEL: f64 = 1.0 / 1.5;
const PICKED: &str = "tlaesa:pivots=8 tlaesa:pivots=16 tlaesa:pivots=32 tlaesa:pivots=64 tlaesa:pivots=128 tlaesa:pivots=256";
