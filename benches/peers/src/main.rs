//! The Rust libraries of the race, each at its best. `protocol` says how they are run.

mod bench;
mod bits;
#[path = "../../src/bin/race/closures.rs"]
mod closures;
mod metric_trees;
mod points;
#[path = "../../src/bin/race/protocol.rs"]
mod protocol;
mod sets;
mod words;

use anyhow::{Context, Result, bail};

fn main() -> Result<()> {
    let job = std::env::args().nth(1).context("`cargo race` runs this, with a job")?;
    let job: protocol::Job = serde_json::from_str(&job)?;
    match job.peer.as_str() {
        "acap" | "vpsearch" => metric_trees::run(&job),
        "bk-tree" => words::bk_tree(&job),
        "fst" => words::fst(&job),
        "gaoya" => sets::gaoya(&job),
        "kiddo" => points::kiddo(&job),
        "mih-rs" => bits::mih(&job),
        "popcount" => bits::popcount(&job),
        "spade" => points::spade(&job),
        "symscan" => words::symscan(&job),
        "symspell" => words::symspell(&job),
        peer => bail!("no peer is called {peer}"),
    }
}
