//! An order of the rows in which each block, and each group of blocks, holds similar items.

use super::BLOCK;
use super::format::{Format, HEAD_SIZE};
use crate::algorithm::{Build, Id, Result, join};

/// Orders `ids` as the leaves of a k-d tree over the head of their `codes`.
pub(super) fn cluster_rows(
    build: &Build<'_>,
    ids: &mut [Id],
    codes: &[u16],
    format: Format,
) -> Result<()> {
    build.progress("ordering rows", 0, 1)?;
    // A key is a code and then an id, so that equal items stay in order of id.
    let mut keys: Vec<u64> = ids.iter().map(|&id| id.into()).collect();
    let get_head = |key: u64| {
        &codes[key as Id as usize * format.row_length()..][..format.column_count.min(HEAD_SIZE)]
    };
    split_keys(build, &mut keys, &get_head)?;
    ids.iter_mut().zip(keys).for_each(|(id, key)| *id = key as Id);
    build.progress("ordering rows", 1, 1)
}

/// Neither side gets under a quarter of the units, so the depth is logarithmic.
fn split_keys<'a>(
    build: &Build<'_>,
    keys: &mut [u64],
    get_head: &(impl Fn(u64) -> &'a [u16] + Sync),
) -> Result<()> {
    if keys.len() <= BLOCK {
        keys.sort_unstable_by_key(|&key| key as Id);
        return Ok(());
    }
    build.check_cancelled()?;
    let (column, mean) = select_split_column(keys, get_head);
    let mut below_mean_count = 0;
    for key in keys.iter_mut() {
        let code = get_head(*key)[column];
        *key = u64::from(code) << 32 | u64::from(*key as Id);
        below_mean_count += usize::from(f32::from(code) < mean);
    }

    // The split is between blocks, or groups of blocks, so that no box straddles it.
    let unit_size = BLOCK.pow((keys.len() - 1).ilog(BLOCK));
    let unit_count = keys.len().div_ceil(unit_size);
    let min_unit_count = (unit_count / 4).max(1);
    let left_unit_count = (below_mean_count + unit_size / 2) / unit_size;
    let left_len = unit_size * left_unit_count.clamp(min_unit_count, unit_count - min_unit_count);
    keys.select_nth_unstable(left_len);

    let is_parallel = keys.len() > 4096;
    let (left, right) = keys.split_at_mut(left_len);
    if is_parallel {
        let (left_result, right_result) =
            join(|| split_keys(build, left, get_head), || split_keys(build, right, get_head));
        return left_result.and(right_result);
    }
    split_keys(build, left, get_head)?;
    split_keys(build, right, get_head)
}

/// The column with the greatest variance over a sample of the rows, and its mean.
fn select_split_column<'a>(keys: &[u64], get_head: impl Fn(u64) -> &'a [u16]) -> (usize, f32) {
    let sample = keys.iter().step_by(keys.len().div_ceil(128));
    let count = sample.len() as f32;
    let origins = get_head(keys[0]);
    let mut sums = [0.0_f32; HEAD_SIZE];
    let mut square_sums = [0.0_f32; HEAD_SIZE];
    for &key in sample {
        for (column, (&code, &origin)) in
            get_head(key).iter().zip(origins).enumerate().take(HEAD_SIZE)
        {
            let offset = f32::from(code) - f32::from(origin);
            sums[column] += offset;
            square_sums[column] += offset * offset;
        }
    }
    let get_variance = |column: usize| square_sums[column] - sums[column] * sums[column] / count;
    let columns = 0..origins.len();
    let column = columns.max_by(|&a, &b| get_variance(a).total_cmp(&get_variance(b))).unwrap_or(0);
    (column, f32::from(origins[column]) + sums[column] / count)
}
