//! MinHash.

use std::convert::identity;
use std::path::Path;

use anyhow::Result;
use gaoya::minhash::{MinHashIndex, MinHasher, MinHasher32, SmallVecContainer};
use metric_core::Prepared;
use metric_core::prelude::*;

use crate::bench::{build, lines};
use crate::protocol::Job;

fn read(path: &Path) -> Result<Vec<TokenSet>> {
    Ok(lines(path)?.iter().map(|line| line.split_whitespace().collect()).collect())
}

/// Its own test of a candidate is an estimate, which would need many more hashes to reach the
/// recall. So it passes every candidate, and our metric tests them.
pub fn gaoya(job: &Job) -> Result<()> {
    let (sets, queries, radius) = (read(&job.items)?, read(&job.queries)?, job.radius()?);
    for width in 2..=5 {
        for bands in [2, 3, 4, 5, 6, 7, 8, 10, 12, 14, 16, 20, 24, 32] {
            // No build is spent where even a set at half the radius is too likely to be missed.
            if (1.0 - (1.0 - radius / 2.0).powi(width as i32)).powi(bands as i32) > 0.02 {
                continue;
            }
            let hasher = MinHasher32::new(bands * width);
            let signature = |set: &TokenSet| hasher.create_signature(set.hashes().iter());
            let built = build(|| {
                let mut index =
                    MinHashIndex::<_, _, SmallVecContainer<u32, 4>>::new_index(bands, width, 0.0);
                sets.iter().zip(0..).for_each(|(set, id)| index.insert(id, signature(set)));
                index.shrink_to_fit();
                Ok(index)
            })?;
            let search = |query: &TokenSet| {
                let mut prepared = Jaccard.prepare(query);
                let ids = built.index.query(&signature(query)).into_iter().map(|&id| id as usize);
                ids.filter(|&id| {
                    prepared.distance_with_cutoff(&sets[id], radius).is_some_and(|d| d <= radius)
                })
                .collect()
            };
            if job.trial(format!("{bands} bands of {width}"), &built, &queries, search, identity)? {
                break;
            }
        }
    }
    Ok(())
}
