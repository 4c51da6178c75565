//! The checksum that ties a saved structure to everything that it was built from.

use crc32fast::Hasher;

use crate::index::lifecycle::StaticIndex;
use crate::metric::{Coordinates, Id, Profile};

/// Increment it when a structure of the core, or the coordinates of a built-in metric, change.
const CORE_LAYOUT: u32 = 5;

/// A checksum of the encoded `items` and `structure`, the layout versions, and the behavior of the
/// metric. If it differs on loading, the structure is rebuilt.
pub(super) fn compute_fingerprint(
    index: &dyn StaticIndex,
    items: &[u8],
    structure: &[u8],
    layout: u32,
    build_distance_count: u64,
) -> u32 {
    let profile = index.metric_profile();
    let Profile { tolerance, integer, hilbert, trusted, coordinates, law, .. } = *profile;
    // A built-in metric is covered by `CORE_LAYOUT`. A custom one can change for a few items only,
    // so its output is hashed for every item.
    let hashed_count = if profile.is_built_in { 0 } else { index.item_count() };

    let hasher = &mut Hasher::new();
    hasher.update(items);
    hasher.update(structure);
    hash_numbers(hasher, &[CORE_LAYOUT.into(), layout.into()]);
    hash_numbers(hasher, &[tolerance.relative, tolerance.absolute]);
    hash_numbers(hasher, &[integer, hilbert, trusted, cfg!(target_endian = "big")].map(f64::from));
    hash_numbers(hasher, &[law.map_or(-1.0, |law| f64::from(law as u8))]);
    if let Some(Coordinates { dimension, norm, grid, sphere, tight, .. }) = coordinates {
        let norm = f64::from(norm as u8);
        hash_numbers(hasher, &[norm, grid.unwrap_or(0.0), sphere.unwrap_or(0.0), tight.into()]);
        let mut point = vec![0.0; dimension];
        for id in 0..hashed_count {
            index.compute_raw_coordinates(id, &mut point);
            hash_numbers(hasher, &point);
        }
    }
    hash_numbers(hasher, &[hash_signatures(index, hashed_count).into(), profile.triangle.into()]);

    let round_count = (build_distance_count / (20 * hashed_count.max(1) as u64)).clamp(1, 4);
    for round in 1..=round_count as usize {
        let offset = round * hashed_count / 9 + 1;
        let compute_distance = |id| index.compute_raw_distance(id, (id + offset) % hashed_count);
        hash_numbers(hasher, &(0..hashed_count).map(compute_distance).collect::<Vec<_>>());
    }
    for id in 0..hashed_count {
        hasher.update(index.erased_space().view(id as Id).as_bytes());
    }
    hasher.clone().finalize()
}

fn hash_numbers(hasher: &mut Hasher, numbers: &[f64]) {
    let bytes: Vec<_> = numbers.iter().map(|number| number.to_le_bytes()).collect();
    hasher.update(bytes.as_flattened());
}

/// The checksum of the signatures of the first `item_count` items.
fn hash_signatures(index: &dyn StaticIndex, item_count: usize) -> u32 {
    let mut hasher = Hasher::new();
    let mut signature = vec![0; index.metric_profile().summary];
    if !signature.is_empty() {
        for id in 0..item_count {
            signature.fill(0);
            index.erased_space().summarize(id as Id, &mut signature);
            hasher.update(&signature);
        }
    }
    hasher.finalize()
}
