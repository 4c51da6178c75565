//! The build: each ball is split between two items that lie far apart.

use std::cmp::Ordering;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

use metric_core::algorithm::{Bound, Build, Id, Result, join};

use crate::{Entry, MAX_LEAF_SIZE};

/// The minimum size of a ball that reports progress, and whose children are built in parallel.
const MIN_PARALLEL_SIZE: usize = 2048;

pub(crate) fn build_tree(build: &Build<'_>) -> Result<Vec<Entry>> {
    let mut entries: Vec<_> = build.ids().map(|id| Entry { id, ..Entry::default() }).collect();
    if !entries.is_empty() {
        build_ball(build, &mut entries, &AtomicUsize::new(0))?;
    }
    Ok(entries)
}

/// Arranges the entries as a ball. A child has at most three quarters of them, so the depth of
/// the recursion is logarithmic for any data.
fn build_ball(build: &Build<'_>, ball: &mut [Entry], completed_count: &AtomicUsize) -> Result<()> {
    let size = ball.len();
    ball.swap(0, select_center(build, ball)?);
    let min_id = ball.iter().map(|entry| entry.id).fold(Id::MAX, Id::min);
    let Some((center, members)) = ball.split_first_mut() else { return Ok(()) };
    let ids: Vec<Id> = members.iter().map(|entry| entry.id).collect();
    let center_distances = build.distances_in_parallel(center.id, &ids)?;
    center.distance = center_distances.iter().copied().fold(0.0, f64::max);
    center.min_id = min_id;
    if size <= MAX_LEAF_SIZE {
        set_distances(members, center_distances);
        members.sort_unstable_by(compare_entries);
        return Ok(());
    }

    let left_distances = build.distances_in_parallel(ids[argmax(&center_distances)], &ids)?;
    let right_distances = build.distances_in_parallel(ids[argmax(&left_distances)], &ids)?;
    let distance_pairs = left_distances.into_iter().zip(right_distances);
    set_distances(members, distance_pairs.map(|(left, right)| left - right));
    drop(ids);
    drop(center_distances);

    // Each item goes to the nearer of the two. Ties are divided to balance the children.
    let nearer_left_count = members.iter().filter(|entry| entry.distance < 0.0).count();
    let tie_count = members.iter().filter(|entry| entry.distance == 0.0).count();
    let left_size = (size / 2)
        .clamp(nearer_left_count, nearer_left_count + tie_count)
        .clamp(size / 4, size - 1 - size / 4);
    members.select_nth_unstable_by(left_size, compare_entries);
    center.left_size = left_size as u32;

    let (left, right) = members.split_at_mut(left_size);
    if size < MIN_PARALLEL_SIZE {
        build_ball(build, left, completed_count)?;
        return build_ball(build, right, completed_count);
    }
    let build_child = |child: &mut [Entry]| {
        build_ball(build, child, completed_count)?;
        let unreported_count = if child.len() < MIN_PARALLEL_SIZE { child.len() } else { 0 };
        let previous_count = completed_count.fetch_add(unreported_count, Relaxed);
        build.progress("splitting balls", previous_count + unreported_count, build.len())
    };
    let (left_result, right_result) = join(|| build_child(left), || build_child(right));
    left_result.and(right_result)
}

/// The position of an item near the middle of the ball: the member of a sample that covers the
/// sample with the minimum radius.
fn select_center(build: &Build<'_>, ball: &[Entry]) -> Result<usize> {
    let stride = ball.len().div_ceil((2 * ball.len()).isqrt());
    let sample: Vec<Id> = ball.iter().step_by(stride).map(|entry| entry.id).collect();
    let mut radii = vec![0.0_f64; sample.len()];
    for (row, &id) in sample.iter().enumerate().skip(1) {
        for (column, distance) in build.distances(id, &sample[..row])?.into_iter().enumerate() {
            radii[row] = radii[row].max(distance);
            radii[column] = radii[column].max(distance);
        }
    }
    Ok(stride * (0..radii.len()).min_by_key(|&index| Bound::new(radii[index])).unwrap_or(0))
}

fn argmax(distances: &[f64]) -> usize {
    (0..distances.len()).max_by_key(|&index| Bound::new(distances[index])).unwrap_or(0)
}

fn set_distances(entries: &mut [Entry], distances: impl IntoIterator<Item = f64>) {
    for (entry, distance) in entries.iter_mut().zip(distances) {
        entry.distance = distance;
    }
}

/// Orders by distance and then id, so that the first of many duplicates share a ball.
fn compare_entries(a: &Entry, b: &Entry) -> Ordering {
    a.distance.total_cmp(&b.distance).then(a.id.cmp(&b.id))
}
