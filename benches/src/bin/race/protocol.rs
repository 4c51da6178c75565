//! What the race and its peers say to each other, and the clock that both sides use.
//!
//! A peer is a process whose argument is a [`Job`] as JSON. For each setting that it tries it prints
//! a [`Trial`] on one line, and reads a line that says whether the recall was reached.

use std::path::PathBuf;
use std::time::Instant;

use serde::{Deserialize, Serialize};

#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Ask {
    Nearest(usize),
    Within(f64),
    /// All pairs. Query `a` is item `a`, and its hits are the items after it within the radius.
    Pairs(f64),
    /// The k-NN graph. Query `a` is item `a`, which is itself the first of its `k` hits.
    Graph(usize),
}

impl Ask {
    /// Whether the items are the queries. The build is then on the clock.
    #[allow(dead_code, reason = "the peers share this file")]
    pub fn is_join(self) -> bool {
        matches!(self, Self::Pairs(_) | Self::Graph(_))
    }
}

/// How a file holds items: a line each, or rows of little-endian numbers.
#[derive(Clone, Copy, Debug, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Lines,
    Uint8,
    Float32,
    Float64,
}

#[derive(Serialize, Deserialize)]
pub struct Job {
    pub peer: String,
    pub metric: String,
    pub ask: Ask,
    pub format: Format,
    /// The elements in a row of numbers.
    pub width: usize,
    pub items: PathBuf,
    pub queries: PathBuf,
    /// How many queries' answers can be checked.
    pub checked: usize,
    /// The most time for one pass.
    pub seconds: f64,
}

#[derive(Serialize, Deserialize)]
pub struct Trial {
    pub setting: String,
    pub build_seconds: f64,
    pub bytes: Option<usize>,
    pub timing: Timing,
    /// The ids found, for a prefix of the queries.
    pub answers: Vec<Vec<usize>>,
}

#[derive(Clone, Copy, Serialize, Deserialize)]
pub struct Timing {
    pub queries: usize,
    /// The time for all of them.
    pub seconds: f64,
}

pub fn timed<R>(work: impl FnOnce() -> R) -> (R, f64) {
    let start = Instant::now();
    let result = work();
    (result, start.elapsed().as_secs_f64())
}

/// The least time of up to 25 passes, which stop once they have taken `seconds`.
pub fn best_of(seconds: f64, mut pass: impl FnMut()) -> f64 {
    let (start, mut best) = (Instant::now(), f64::INFINITY);
    for _ in 0..25 {
        best = best.min(timed(&mut pass).1);
        if start.elapsed().as_secs_f64() >= seconds {
            break;
        }
    }
    best
}

/// Times `pass` on the longest prefix of the queries that it can answer in about `seconds`.
pub fn time_prefix(available: usize, seconds: f64, mut pass: impl FnMut(usize)) -> Timing {
    let mut queries = available.min(4);
    let mut first = timed(|| pass(queries)).1;
    while queries < available && first < seconds / 2.0 {
        queries = available.min((queries as f64 * seconds / first) as usize);
        first = timed(|| pass(queries)).1;
    }
    Timing { queries, seconds: first.min(best_of(seconds / 2.0, || pass(queries))) }
}
