//! The merge policy, and the calibration of a merged segment.

use super::segment::Segment;
use crate::error::Result;
use crate::index::lifecycle::StaticIndex;
use crate::metric::{Calibration, Profile};

/// A segment that is cheap to build is merged into its predecessor once that is less than this many
/// times as large, so that queries visit few segments. Other segments are merged at about equal
/// sizes, which rebuilds each item far less often.
const CHEAP_GROWTH_FACTOR: usize = 16;
/// A later segment of fewer items gets no structure, unless it is cheap to build.
const MIN_INDEXED_SIZE: usize = 256;
/// The metric is calibrated on the first segment, so that takes every insertion up to this size.
const MIN_FIRST_SEGMENT_SIZE: usize = 32;
/// Points of at most this dimension need no planning, and their queries are too fast to visit many
/// segments.
const MAX_CHEAP_DIMENSION: usize = 8;

/// Plans the insertion of `new_count` items. Returns the index from which the segments are merged
/// with them, and whether the result gets a structure.
pub(super) fn plan_insertion(
    segments: &[Segment],
    new_count: usize,
    profile: &Profile,
    defers_rebuilds: bool,
) -> (usize, bool) {
    let is_cheap_to_build =
        profile.coordinates.is_some_and(|coordinates| coordinates.dimension <= MAX_CHEAP_DIMENSION);
    let should_merge = |segment_index: usize, newer_count: usize| {
        let Segment { live_count, has_structure, .. } = segments[segment_index];
        let is_first = segment_index == 0;
        let is_buffer = !has_structure && !is_first;
        let is_within_growth_factor = live_count < CHEAP_GROWTH_FACTOR * newer_count;
        if defers_rebuilds {
            live_count == 0 || is_buffer && is_within_growth_factor
        } else if is_cheap_to_build || is_buffer {
            is_within_growth_factor
        } else {
            live_count <= newer_count + newer_count / 2
                || is_first && live_count < MIN_FIRST_SEGMENT_SIZE
        }
    };

    let mut start = segments.len();
    let mut merged_count = new_count;
    while start > 0 && should_merge(start - 1, merged_count) {
        start -= 1;
        merged_count += segments[start].live_count;
    }
    let is_too_small = start > 0 && merged_count < MIN_INDEXED_SIZE && !is_cheap_to_build;
    (start, !defers_rebuilds && !is_too_small)
}

/// Calibrates the metric of a merged segment before its structure is built. Only the first segment
/// is sure to have enough items for a sample, so the others inherit its calibration.
pub(super) fn calibrate_segment(
    index: &mut dyn StaticIndex,
    inherited: Calibration,
    is_first: bool,
    has_new_items: bool,
) -> Result<()> {
    if is_first && has_new_items {
        return index.calibrate();
    }
    // There has been no sample yet if all the items arrived while rebuilds were deferred.
    let needs_sample = !has_new_items && inherited.typical_distance == 0.0;
    if !needs_sample || index.calibrate().is_err() {
        index.set_calibration(inherited);
    }
    Ok(())
}
