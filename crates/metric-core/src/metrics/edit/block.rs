//! Levenshtein distances from many queries to many short strings, by Myers's algorithm with an item
//! in each SIMD lane.
//!
//! The items are the patterns, so their match masks are computed once for all the queries. Each
//! character of a query then takes one load and one step for a whole vector of items.

use fearless_simd::{prelude::*, u8x32, u16x16, u32x8};

use super::pattern::Pattern;
use super::steps::{Steps, Word};
use crate::items::Store;
use crate::metric::DistanceBlock;
use crate::metrics::letters::Letters;
use crate::scratch::ScratchVec;
use crate::simd::vectorized;

/// The number of independent vectors in a group, which hide the latency of a step.
const VECTOR_COUNT: usize = 4;
/// The lanes hold characters below this code point, which covers the alphabetic scripts.
const CODE_POINT_LIMIT: usize = 0x800;
/// The maximum length of a query in bytes. A longer one is better served by its own cutoff.
const MAX_QUERY_LENGTH: usize = 128;
/// A block is declined if more than one in this many of its items fit no lane.
const MIN_ITEMS_PER_UNPACKED_ITEM: usize = 5;
/// The number of items in a group of 16-bit lanes, and in a group of 32-bit lanes.
const NARROW_GROUP_SIZE: usize = 16 * VECTOR_COUNT;
const WIDE_GROUP_SIZE: usize = 8 * VECTOR_COUNT;
/// The maximum number of lanes in a block. A power of two lets a mask replace a bounds check.
const MAX_LANE_COUNT: usize = 4096;
/// Keeps the score in a lane non-negative, so that it can be widened as unsigned.
const SCORE_OFFSET: u8 = 32;

/// The match masks of a group of items for one character.
type GroupMasks = [[u32; 8]; VECTOR_COUNT];

/// See [`Metric::distance_block`](crate::Metric::distance_block).
pub(super) fn fill_block<T: Letters + ?Sized>(mut block: DistanceBlock<'_, T, u32>) -> bool {
    let (items, ids) = (block.items(), block.ids());
    let is_too_long = |query: &T| query.view().as_bytes().len() > MAX_QUERY_LENGTH;
    if ids.len() > MAX_LANE_COUNT / 2 || block.queries().any(is_too_long) {
        return false;
    }
    let Some(tile) = Tile::new(ids.clone().map(|id| items.get(id))) else { return false };

    let mut lane_distances = [0; MAX_LANE_COUNT];
    let mut distances = ScratchVec::from_elem(0, ids.len());
    let mut query_rows = ScratchVec::new();
    for (row_index, query) in block.queries().enumerate() {
        query_rows.clear();
        query_rows.extend(query.letters().map(|character| tile.get_row(character)));
        tile.compute_distances(&query_rows, &mut lane_distances[..tile.lane_count]);
        for (distance, &lane) in distances.iter_mut().zip(tile.lanes.iter()) {
            *distance = lane_distances[usize::from(lane) % MAX_LANE_COUNT];
        }
        if !tile.unpacked_positions.is_empty() {
            let mut pattern = Pattern::new(query);
            let cutoff = block.cutoff(row_index);
            for &position in tile.unpacked_positions.iter() {
                let distance = pattern.distance(items.get(ids.start + position), cutoff);
                distances[position] = distance.unwrap_or(u32::MAX);
            }
        }
        block.report_row(row_index, &distances);
    }
    true
}

/// The match masks of the items of a block.
struct Tile {
    /// The lane of each item. The 16-bit lanes come first.
    lanes: ScratchVec<u16>,
    narrow_lane_count: usize,
    lane_count: usize,
    /// The row of each code point. Row 0 is all zeros, for the characters that no item has.
    rows_by_code_point: ScratchVec<u16>,
    row_count: usize,
    /// For each group, a row for each character and then a row that masks the length of each item.
    masks: ScratchVec<GroupMasks>,
    /// The items that are too long for a lane, or have a character past the limit.
    unpacked_positions: ScratchVec<usize>,
}

impl Tile {
    /// Returns `None` if too many items fit no lane.
    fn new<'a, T: Letters + ?Sized>(items: impl Iterator<Item = &'a T> + Clone) -> Option<Self> {
        let mut rows_by_code_point = ScratchVec::from_elem(0, CODE_POINT_LIMIT);
        let mut row_count = 1;
        let mut add_characters = |item: &T| {
            let mut length = 0;
            for character in item.letters().take(33) {
                let row = rows_by_code_point.get_mut(character as usize)?;
                if *row == 0 {
                    *row = row_count as u16;
                    row_count += 1;
                }
                length += 1;
            }
            Some(length)
        };
        let lengths: ScratchVec<usize> =
            items.clone().map(|item| add_characters(item).unwrap_or(usize::MAX)).collect();
        let count_items =
            |max_length| lengths.iter().filter(|&&length| length <= max_length).count();
        let packed_count = count_items(32);
        if (lengths.len() - packed_count) * MIN_ITEMS_PER_UNPACKED_ITEM > lengths.len() {
            return None;
        }
        // The short items that would not fill a narrow group go to the wide ones, unless that takes more groups.
        let count_groups = |narrow_lane_count: usize| {
            let wide_count = packed_count - narrow_lane_count.min(count_items(16));
            (narrow_lane_count / NARROW_GROUP_SIZE, wide_count.div_ceil(WIDE_GROUP_SIZE))
        };
        let filled_lane_count = count_items(16) / NARROW_GROUP_SIZE * NARROW_GROUP_SIZE;
        let layouts = [filled_lane_count, filled_lane_count + NARROW_GROUP_SIZE].map(count_groups);
        let (narrow_group_count, wide_group_count) =
            layouts.into_iter().min_by_key(|(narrow, wide)| narrow + wide)?;

        let narrow_lane_count = narrow_group_count * NARROW_GROUP_SIZE;
        let mask_count = (narrow_group_count + wide_group_count) * (row_count + 1);
        let mut tile = Self {
            lanes: ScratchVec::from_elem(0, lengths.len()),
            narrow_lane_count,
            lane_count: narrow_lane_count + wide_group_count * WIDE_GROUP_SIZE,
            rows_by_code_point,
            row_count,
            masks: ScratchVec::from_elem(GroupMasks::default(), mask_count),
            unpacked_positions: ScratchVec::new(),
        };
        let mut narrow_lanes = 0..narrow_lane_count;
        let mut wide_lanes = narrow_lane_count..;
        for (position, (item, &length)) in items.zip(lengths.iter()).enumerate() {
            let lane = match length {
                ..=16 => narrow_lanes.next().or_else(|| wide_lanes.next())?,
                17..=32 => wide_lanes.next()?,
                _ => {
                    tile.unpacked_positions.push(position);
                    continue;
                }
            };
            tile.lanes[position] = lane as u16;
            for (bit, character) in item.letters().enumerate() {
                tile.set_bits(lane, tile.get_row(character), 1 << bit);
            }
            tile.set_bits(lane, row_count, u32::MAX.unbounded_shr(32 - length as u32));
        }
        Some(tile)
    }

    #[inline(always)]
    fn get_row(&self, character: char) -> usize {
        self.rows_by_code_point[..].get(character as usize).map_or(0, |&row| row.into())
    }

    #[inline(always)]
    fn set_bits(&mut self, lane: usize, row: usize, bits: u32) {
        let row_count = self.row_count + 1;
        if let Some(wide_lane) = lane.checked_sub(self.narrow_lane_count) {
            let group = self.narrow_lane_count / NARROW_GROUP_SIZE + wide_lane / WIDE_GROUP_SIZE;
            self.masks[group * row_count + row].as_flattened_mut()[wide_lane % WIDE_GROUP_SIZE] |=
                bits;
        } else {
            let masks = self.masks[lane / NARROW_GROUP_SIZE * row_count + row].as_flattened_mut();
            bytemuck::cast_slice_mut::<u32, u16>(masks)[lane % NARROW_GROUP_SIZE] |= bits as u16;
        }
    }

    /// Writes the distance from a query, given as the row of each of its characters, to each lane.
    fn compute_distances(&self, query_rows: &[usize], distances: &mut [u32]) {
        let mut groups = self.masks.chunks_exact(self.row_count + 1);
        let (narrow_distances, wide_distances) = distances.split_at_mut(self.narrow_lane_count);
        let narrow_distances = narrow_distances.as_chunks_mut::<NARROW_GROUP_SIZE>().0;
        let wide_distances = wide_distances.as_chunks_mut::<WIDE_GROUP_SIZE>().0;
        let base = (query_rows.len() as u32).wrapping_sub(SCORE_OFFSET.into());
        vectorized!(simd => {
            for (distances, group) in narrow_distances.iter_mut().zip(&mut groups) {
                let scores = compute_scores::<_, u16x16<_>>(simd, group, query_rows);
                for (scores, lanes) in scores.into_iter().zip(distances.as_chunks_mut::<16>().0) {
                    let (low, high) = scores.widen();
                    (low + base).store_slice(&mut lanes[..8]);
                    (high + base).store_slice(&mut lanes[8..]);
                }
            }
            for (distances, group) in wide_distances.iter_mut().zip(groups) {
                let scores = compute_scores::<_, u32x8<_>>(simd, group, query_rows);
                for (scores, lanes) in scores.into_iter().zip(distances.as_chunks_mut::<8>().0) {
                    (scores + base).store_slice(lanes);
                }
            }
        });
    }
}

/// For each lane of a group, its distance from the query, minus the query's length, plus [`SCORE_OFFSET`].
#[inline(always)]
fn compute_scores<S: Simd, V>(
    simd: S,
    group: &[GroupMasks],
    query_rows: &[usize],
) -> [V; VECTOR_COUNT]
where
    V: Word + SimdInt<S, Element: From<u8>, ByteVector = u8x32<S>>,
{
    let [zero, offset] = [0, SCORE_OFFSET].map(|value| V::splat(simd, value.into()));
    let mut columns = [Steps { up: !zero, down: zero }; VECTOR_COUNT];
    for &row in query_rows {
        for (column, masks) in columns.iter_mut().zip(&group[row]) {
            column.advance_from_edge(u32x8::load_array_ref(simd, masks).bitcast());
        }
    }
    let mut scores = [zero; VECTOR_COUNT];
    for ((score, column), length_masks) in
        scores.iter_mut().zip(columns).zip(&group[group.len() - 1])
    {
        let length_masks: V = u32x8::load_array_ref(simd, length_masks).bitcast();
        *score = offset + (column.up & length_masks).count_ones()
            - (column.down & length_masks).count_ones();
    }
    scores
}
