//! Clustered data from a fixed seed.

use metric_core::algorithm::Rng;
use rand::{RngExt, SeedableRng};

/// The number of items that share a prototype.
const CLUSTER_SIZE: usize = 10;

/// Items that are each a prototype with one `mutate`, where consecutive items have different prototypes.
fn create_clustered<T: Clone>(
    count: usize,
    create_prototype: impl Fn(&mut Rng) -> T,
    mutate: impl Fn(&mut T, &mut Rng),
) -> Vec<T> {
    let rng = &mut Rng::seed_from_u64(1);
    let prototypes: Vec<T> = (0..count / CLUSTER_SIZE).map(|_| create_prototype(rng)).collect();
    let mut items: Vec<T> = prototypes.iter().cycle().take(count).cloned().collect();
    items.iter_mut().for_each(|item| mutate(item, rng));
    items
}

pub fn create_vectors(count: usize, dimension: usize) -> Vec<Vec<f32>> {
    create_clustered(
        count,
        |rng| (0..dimension).map(|axis| rng.random::<f32>() / (1 + axis / 4) as f32).collect(),
        |vector: &mut Vec<f32>, rng| {
            vector.iter_mut().for_each(|value| *value += 0.02 * rng.random::<f32>())
        },
    )
}

pub fn create_texts(count: usize, length: usize) -> Vec<String> {
    let texts = create_clustered(
        count,
        |rng| (0..length).map(|_| rng.random_range('a'..='z')).collect(),
        |text: &mut Vec<char>, rng| {
            text[rng.random_range(..length)] = if rng.random_ratio(1, 4) { 'é' } else { 'x' };
        },
    );
    texts.into_iter().map(String::from_iter).collect()
}

pub fn create_hashes(count: usize) -> Vec<u64> {
    let flip_bits = |hash: &mut u64, rng: &mut Rng| *hash ^= 5 << rng.random_range(0..60);
    create_clustered(count, |rng| rng.random(), flip_bits)
}

pub fn create_sets(count: usize) -> Vec<Vec<u32>> {
    create_clustered(
        count,
        |rng| (0..20).map(|_| rng.random_range(..2000_u32)).collect(),
        |set: &mut Vec<u32>, rng| set[rng.random_range(..20_usize)] = rng.random_range(..2000_u32),
    )
}
