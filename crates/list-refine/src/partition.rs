//! The division of the items into blocks, as the leaves of a k-d tree on their signatures.

use metric_core::algorithm::{Block, Build, Id, Result};

const MAX_SAMPLE_SIZE: usize = 256;
/// Each side of a split gets at least one in this many of the items, so the depth is logarithmic.
const MAX_IMBALANCE: usize = 8;

/// Reorders `ids` into blocks, and appends the end offset of each.
pub(crate) fn partition(
    build: &Build<'_>,
    ids: &mut [Id],
    signatures: &[u8],
    offsets: &mut Vec<u32>,
) -> Result<()> {
    if ids.len() <= Block::LANES {
        let start = offsets.last().copied().unwrap_or(0);
        offsets.extend((!ids.is_empty()).then_some(start + ids.len() as u32));
        return Ok(());
    }
    build.check_cancelled()?;
    let width = build.profile().summary;
    let get_row = |id: Id| &signatures[id as usize * width..][..width];
    let sample: Vec<&[u8]> =
        ids.iter().step_by(ids.len().div_ceil(MAX_SAMPLE_SIZE)).map(|&id| get_row(id)).collect();
    let mut left_count = (ids.len() / 2).next_multiple_of(Block::LANES);
    if let Some((column, threshold)) = select_split(&sample) {
        // A cut between two values keeps the boxes of the sides disjoint.
        let min_count = ids.len() / MAX_IMBALANCE;
        left_count = ids.iter().filter(|&&id| get_row(id)[column] <= threshold).count();
        left_count = left_count.clamp(min_count, ids.len() - min_count);
        ids.select_nth_unstable_by_key(left_count, |&id| (get_row(id)[column], id));
    }
    let (left, right) = ids.split_at_mut(left_count);
    partition(build, left, signatures, offsets)?;
    partition(build, right, signatures, offsets)
}

/// The column with the greatest variance, and the greatest value of the left side. It is `None` if all
/// the rows are equal.
fn select_split(sample: &[&[u8]]) -> Option<(usize, u8)> {
    let count = sample.len() as u64;
    let mut moments = vec![(0, 0); sample[0].len()];
    for row in sample {
        for ((sum, square_sum), &code) in moments.iter_mut().zip(*row) {
            *sum += u64::from(code);
            *square_sum += u64::from(code).pow(2);
        }
    }
    let get_variance = |column: usize| count * moments[column].1 - moments[column].0.pow(2);
    let column = (0..moments.len()).max_by_key(|&column| get_variance(column))?;
    (get_variance(column) > 0).then(|| (column, (moments[column].0 / count) as u8))
}
