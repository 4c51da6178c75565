//! All the tests, in one binary so that they compile once.

mod cases;
mod classic;
mod conformance;
mod recall;
mod settings;

use metric_core::algorithm::Rng;
use rand::{RngExt, SeedableRng};

fn create_rng(seed: u64) -> Rng {
    Rng::seed_from_u64(seed)
}

fn create_random_words(seed: u64, count: usize) -> Vec<u64> {
    let mut rng = create_rng(seed);
    (0..count).map(|_| rng.random()).collect()
}
