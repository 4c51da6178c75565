//! Bulk selection: finds the hits in a row of keys, one for each item of a tile, mostly in SIMD.
//!
//! Inserting items into a top-k in the order of their ids takes about `k ln(n / k)` insertions, each
//! with mispredicted branches. Here the minimum of each SIMD lane gives an upper bound on the `k`-th
//! least key, and only the keys up to that bound, little more than `k`, reach the collector.

use fearless_simd::{i32x8, prelude::*, u32x8};

use super::{Flow, Search};
use crate::metric::{Id, Ids, distance_to_key};
use crate::scratch::ScratchVec;
use crate::simd::vectorized;

/// The number of lanes whose minima give the first threshold.
const LANE_COUNT: usize = 32;
/// The maximum `k` for which those minima give a tight threshold.
const MAX_LANE_RANK: usize = 24;
/// The number of keys that are compared for each branch.
const GROUP_SIZE: usize = 64;
/// The number of candidates after which they are evaluated and the key limit is refreshed.
const FLUSH_COUNT: usize = 32;
const MAX_CANDIDATE_COUNT: usize = FLUSH_COUNT + GROUP_SIZE;
/// The maximum number of hits that are sorted by rank, and so gain from being collected together.
const MAX_BULK_COUNT: usize = 32;
/// Flipping this bit turns an unsigned comparison into a signed one, which AVX2 has in one instruction.
const SIGN_BIT: u32 = 1 << 31;

/// Collects the hits among computed distances. `keys[position]` is [`distance_to_key`] of
/// `get_distance(position)`, which is the distance to the item `first_id + position`.
pub(super) fn select_by_distance(
    search: &mut Search<'_, '_>,
    first_id: Id,
    keys: &[u32],
    get_distance: Option<&dyn Fn(usize) -> f64>,
) -> Flow {
    search.state.consume_budget(keys.len());
    search.state.check_exit()?;
    let is_integer = search.profile().integer;
    let get_key_limit = |search: &Search<'_, '_>, min_id| {
        let must_be_nearer = is_integer && search.loses_ties(min_id);
        let radius = search.state.radius - f64::from(must_be_nearer);
        (radius >= 0.0).then(|| distance_to_key(radius, is_integer))
    };
    select(search, first_id, keys, get_key_limit, |search, ids| {
        let get_key = |id: Id| keys[(id - first_id) as usize];
        let ids = match get_distance {
            None => drop_tie_losers(ids, search.state.collector.k(), get_key),
            Some(_) => &*ids,
        };
        let mut distances = [0.0; MAX_CANDIDATE_COUNT];
        for (distance, id) in distances.iter_mut().zip(ids) {
            let position = (id - first_id) as usize;
            *distance = get_distance.map_or(keys[position].into(), |get| get(position));
        }
        search.state.collect_all(ids, &distances[..ids.len()]);
        search.state.check_exit()
    })
}

/// Drops those of the ascending `ids` that have the greatest key and follow the best `k`. Integer
/// distances tie so often that this halves the hits to sort.
#[inline(always)]
fn drop_tie_losers(ids: &mut [Id], k: usize, get_key: impl Fn(Id) -> u32) -> &[Id] {
    if ids.len() <= k {
        return ids;
    }
    let mut keys = [0; MAX_CANDIDATE_COUNT];
    let keys = &mut keys[..ids.len()];
    let mut max_key = 0;
    for (key, &id) in keys.iter_mut().zip(&*ids) {
        *key = get_key(id);
        max_key = max_key.max(*key);
    }
    let lesser_count = keys.iter().filter(|&&key| key < max_key).count();
    let max_tie_count = k.saturating_sub(lesser_count);
    let mut tie_count = 0;
    let mut count = 0;
    for (index, &key) in keys.iter().enumerate() {
        let is_tie = key == max_key;
        tie_count += usize::from(is_tie);
        ids[count] = ids[index];
        count += usize::from(!is_tie | (tie_count <= max_tie_count));
    }
    &ids[..count]
}

/// Evaluates the items whose lower bounds do not prune them. `keys[position]` bounds the item
/// `first_id + position`, and `to_key_limit` gives the maximum key within a pruning radius.
pub(super) fn select_by_bound(
    search: &mut Search<'_, '_>,
    first_id: Id,
    keys: &[u32],
    to_key_limit: impl Fn(f64) -> u32,
) -> Flow {
    search.stats().bounds += keys.len() as u64;
    let get_key_limit = |search: &Search<'_, '_>, min_id| {
        (!search.state.is_complete_before(min_id)).then(|| to_key_limit(search.pruning_radius()))
    };
    select(search, first_id, keys, get_key_limit, |search, ids| search.evaluate_likely_hits(ids))
}

impl Search<'_, '_> {
    /// Evaluates a few candidates that pass the filter. While there is no radius, it collects them in bulk.
    pub(crate) fn evaluate_likely_hits(&mut self, ids: &[Id]) -> Flow {
        let state = &mut *self.state;
        if state.radius < f64::INFINITY || ids.len() > MAX_BULK_COUNT {
            return self.evaluate_batch(Ids::List(ids));
        }
        let ids = &ids[..state.consume_budget(ids.len())];
        let mut distances = [f64::NAN; MAX_BULK_COUNT];
        self.computer.distance_batch(ids.into(), f64::INFINITY, &mut |position, distance| {
            distances[position] = distance;
            f64::INFINITY
        });
        state.collect_all(ids, &distances[..ids.len()]);
        state.check_exit()
    }
}

/// Calls `evaluate` with the ids that pass the filter and the key limit, those of the least keys first.
/// `get_key_limit` returns the maximum key of a hit from some id on, or `None` if there can be no hit.
#[inline(always)]
fn select(
    search: &mut Search<'_, '_>,
    first_id: Id,
    keys: &[u32],
    get_key_limit: impl Fn(&Search<'_, '_>, Id) -> Option<u32>,
    mut evaluate: impl FnMut(&mut Search<'_, '_>, &mut [Id]) -> Flow,
) -> Flow {
    let skipped_count = search.state.first_id.saturating_sub(first_id);
    let keys = &keys[skipped_count as usize..];
    let first_id = first_id + skipped_count;

    let missing_count = search.state.collector.missing_count();
    let threshold = match (1..keys.len()).contains(&missing_count) {
        true => find_threshold(keys, missing_count),
        false => u32::MAX,
    };
    let key_ranges = [Some((0, threshold)), threshold.checked_add(1).map(|min| (min, u32::MAX))];
    let mut ids = [0; MAX_CANDIDATE_COUNT];
    for (min_key, max_key) in key_ranges.into_iter().flatten() {
        let mut position = 0;
        while position < keys.len()
            && let Some(key_limit) = get_key_limit(search, first_id + position as Id)
            && let Some(key_span) = key_limit.min(max_key).checked_sub(min_key)
        {
            let mut count = find_keys(keys, &mut position, first_id, min_key, key_span, &mut ids);
            if search.state.has_filter() {
                count = retain_passing(search, &mut ids[..count]);
            }
            if count > 0 {
                evaluate(search, &mut ids[..count])?;
            }
        }
    }
    Ok(())
}

/// Moves the ids that pass the filter to the front, and returns their number.
fn retain_passing(search: &Search<'_, '_>, ids: &mut [Id]) -> usize {
    let mut count = 0;
    for index in 0..ids.len() {
        ids[count] = ids[index];
        count += usize::from(search.state.passes_filter(ids[index]));
    }
    count
}

/// A value that at least `count` of the keys do not exceed, and few more.
fn find_threshold(keys: &[u32], count: usize) -> u32 {
    if count > MAX_LANE_RANK {
        let mut copied_keys: ScratchVec<u32> = keys.iter().copied().collect();
        return *copied_keys.select_nth_unstable(count - 1).1;
    }
    vectorized!(simd => {
        let (rows, remainder) = keys.as_chunks::<LANE_COUNT>();
        let mut minima = [u32::MAX; LANE_COUNT];
        minima[..remainder.len()].copy_from_slice(remainder);
        let mut vectors = [u32x8::splat(simd, 0); LANE_COUNT / 8];
        for (vector, lanes) in vectors.iter_mut().zip(minima.as_chunks().0) {
            *vector = u32x8::load_array_ref(simd, lanes);
        }
        for row in rows {
            for (vector, lanes) in vectors.iter_mut().zip(row.as_chunks().0) {
                *vector = vector.min(u32x8::load_array_ref(simd, lanes));
            }
        }
        find_ranked_minimum(simd, vectors, count)
    })
}

/// The `count`-th least of the lanes: the greatest that fewer than `count` others are below.
#[inline(always)]
fn find_ranked_minimum<S: Simd>(simd: S, vectors: [u32x8<S>; LANE_COUNT / 8], count: usize) -> u32 {
    let zero = i32x8::splat(simd, 0);
    let mut signed_vectors = [zero; LANE_COUNT / 8];
    for (signed_vector, vector) in signed_vectors.iter_mut().zip(vectors) {
        *signed_vector = (vector ^ SIGN_BIT).cast_signed();
    }
    let lanes: [[i32; 8]; LANE_COUNT / 8] = signed_vectors.map(Into::into);
    let mut ranks = [zero; LANE_COUNT / 8];
    for &other in lanes.as_flattened() {
        for (rank, vector) in ranks.iter_mut().zip(signed_vectors) {
            *rank -= vector.simd_gt(other).select(i32x8::splat(simd, -1), zero);
        }
    }
    let mut threshold = zero.cast_unsigned();
    for (rank, vector) in ranks.into_iter().zip(vectors) {
        threshold = threshold.max(rank.simd_lt(count as i32).select(vector, zero.cast_unsigned()));
    }
    threshold.reduce_max()
}

/// Writes the ids of the keys in `min_key..=min_key + key_span`, from `position` on, until there are
/// [`FLUSH_COUNT`]. Advances `position`, and returns the number of ids.
fn find_keys(
    keys: &[u32],
    position: &mut usize,
    first_id: Id,
    min_key: u32,
    key_span: u32,
    ids: &mut [Id; MAX_CANDIDATE_COUNT],
) -> usize {
    vectorized!(simd => {
        let mut count = 0;
        let mut start = *position;
        while start < keys.len() && count < FLUSH_COUNT {
            let remaining_count = keys.len() - start;
            let mut mask = if let Some(group) = keys[start..].first_chunk() {
                compare_group(simd, group, min_key, key_span)
            } else if let Some(last_group) = keys.last_chunk() {
                compare_group(simd, last_group, min_key, key_span) >> (GROUP_SIZE - remaining_count)
            } else {
                let mut padded_group = [0; GROUP_SIZE];
                padded_group[..remaining_count].copy_from_slice(&keys[start..]);
                compare_group(simd, &padded_group, min_key, key_span) & ((1 << remaining_count) - 1)
            };
            while mask != 0 {
                ids[count] = first_id + start as Id + mask.trailing_zeros();
                count += 1;
                mask &= mask - 1;
            }
            start += GROUP_SIZE;
        }
        *position = start;
        count
    })
}

/// A bit for each key, which is set if the key is in `min_key..=min_key + key_span`.
#[inline(always)]
fn compare_group<S: Simd>(simd: S, keys: &[u32; GROUP_SIZE], min_key: u32, key_span: u32) -> u64 {
    let mut outside_mask = 0;
    for (index, lanes) in keys.as_chunks().0.iter().enumerate() {
        let offsets = u32x8::load_array_ref(simd, lanes) - (min_key ^ SIGN_BIT);
        let is_outside = offsets.cast_signed().simd_gt((key_span ^ SIGN_BIT).cast_signed());
        outside_mask |= is_outside.to_bitmask() << (8 * index);
    }
    !outside_mask
}

#[cfg(test)]
#[test]
fn threshold_covers_the_requested_count_at_each_simd_level() {
    use rand::RngExt;

    use crate::simd::testing::{at_each_level, seeded};

    let rng = &mut seeded(2);
    for key_count in [2, 31, 32, 33, 64, 100, 2048] {
        for max_key in [1, 20, u32::MAX] {
            let keys: Vec<u32> = (0..key_count).map(|_| rng.random_range(..=max_key)).collect();
            for count in [1, 10, MAX_LANE_RANK, 50].into_iter().filter(|&count| count < key_count) {
                let threshold = at_each_level(|| find_threshold(&keys, count));
                let covered_count = keys.iter().filter(|&&key| key <= threshold).count();
                assert!(covered_count >= count, "{key_count} keys, count {count}");
            }
        }
    }
}
