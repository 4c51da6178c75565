//! Searches of bit strings.

use anyhow::{Result, bail};

use crate::bench::{Best, build, numbers};
use crate::protocol::{Ask, Job, best_of};

pub fn mih(job: &Job) -> Result<()> {
    let (codes, queries) = (numbers::<u64>(&job.items)?, numbers::<u64>(&job.queries)?);
    let mut tried = Vec::new();
    for blocks in 3..=5 {
        let built = build(|| mih_rs::Index::with_blocks(codes.to_vec(), blocks))?;
        let mut search = searcher(&built.index, job.ask);
        let pilot = || queries.iter().take(200).for_each(|query| drop(search(query)));
        let seconds = best_of(job.seconds / 8.0, pilot);
        drop(search);
        tried.push((seconds, blocks, built));
    }
    let (_, blocks, built) =
        tried.iter().min_by(|a, b| a.0.total_cmp(&b.0)).expect("three were tried");
    let queries = if let Ask::Pairs(_) = job.ask { codes } else { queries };
    let ids = |ids: Vec<u32>| ids.iter().map(|&id| id as usize).collect();
    job.trial(format!("{blocks} blocks"), built, queries, searcher(&built.index, job.ask), ids)
        .map(drop)
}

fn searcher(index: &mih_rs::Index<u64>, ask: Ask) -> impl FnMut(&u64) -> Vec<u32> {
    let (mut nearest, mut within) = (index.topk_searcher(), index.range_searcher());
    move |&query| match ask {
        Ask::Nearest(k) | Ask::Graph(k) => nearest.run(query, k).to_vec(),
        Ask::Within(radius) | Ask::Pairs(radius) => within.run(query, radius as usize).to_vec(),
    }
}

/// A scan, with the length known to the compiler.
pub fn popcount(job: &Job) -> Result<()> {
    match (job.metric.as_str(), job.width) {
        ("hamming", 8) => scan::<1>(job, |a, _, b, _| ones(a, b, |a, b| a ^ b) as f32),
        ("hamming", 32) => scan::<4>(job, |a, _, b, _| ones(a, b, |a, b| a ^ b) as f32),
        ("jaccard", 256) => scan::<32>(job, |a, in_a, b, in_b| {
            let shared = ones(a, b, |a, b| a & b);
            (in_a + in_b - 2 * shared) as f32 / (in_a + in_b - shared).max(1) as f32
        }),
        (metric, bytes) => bail!("no loop for {metric} on {bytes} bytes"),
    }
}

#[inline(always)]
fn ones<const N: usize>(a: &[u64; N], b: &[u64; N], mix: impl Fn(u64, u64) -> u64) -> u32 {
    a.iter().zip(b).map(|(&a, &b)| mix(a, b).count_ones()).sum()
}

/// `distance` gets each string with its number of ones.
fn scan<const N: usize>(
    job: &Job,
    distance: impl Fn(&[u64; N], u32, &[u64; N], u32) -> f32,
) -> Result<()> {
    const BLOCK: usize = 128;
    let items = numbers::<[u64; N]>(&job.items)?;
    let weight = |bits: &[u64; N]| ones(bits, bits, |a, _| a);
    let built = build(|| Ok(items.iter().map(weight).collect::<Vec<_>>()))?;
    let search = |query: &[u64; N]| {
        let own = weight(query);
        let mut best = match job.ask {
            Ask::Nearest(k) | Ask::Graph(k) => Best::new(k),
            Ask::Within(radius) | Ask::Pairs(radius) => Best::within(radius as f32),
        };
        let mut distances = [0.0; BLOCK];
        for (block, (items, weights)) in
            items.chunks(BLOCK).zip(built.index.chunks(BLOCK)).enumerate()
        {
            let (reach, mut any) = (best.reach, false);
            for ((cell, item), &its) in distances.iter_mut().zip(items).zip(weights) {
                *cell = distance(query, own, item, its);
                any |= *cell < reach;
            }
            if any {
                let ids = block * BLOCK..block * BLOCK + items.len();
                ids.zip(distances).for_each(|(id, distance)| best.offer(distance, id));
            }
        }
        best
    };
    job.trial("a vectorised loop", &built, numbers(&job.queries)?, search, Best::ids).map(drop)
}
